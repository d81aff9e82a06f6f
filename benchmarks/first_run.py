"""Compilation time on two cores: a first `index` of data/, and the commands that follow it."""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir, closing
from functools import partial
from pathlib import Path
from unittest.mock import patch

from PIL import Image

from benchmarks.file_trees import get_child_cpu_seconds
from benchmarks.gallery import ApiConnection, run_server
from benchmarks.harness import limit_cores, print_heading, print_result
from tools.datasets import list_images, parse_data_directory

REPOSITORY = Path(__file__).parents[1]
SAMPLE_DIRECTORY = REPOSITORY / "data"
LATER_RUN_COUNT = 3
MAX_STALL_SECONDS = 3
AUDIT_FAILED_STATUS = 3
GALLERY_PATHS = (
    *("images", "images/1/thumbnail", "images/1/similar", "search?term=navy", "groups", "wall"),
    *("duplicates", "images/1/theme", "images/1/preview?k=5"),
)


def install_copy(directory: Path) -> None:
    """Copy the package to `directory` as an installer does: with bytecode, but no kernels."""
    for name in "colorcat", "migrations":
        ignore_bytecode = shutil.ignore_patterns("__pycache__")
        shutil.copytree(REPOSITORY / name, directory / name, ignore=ignore_bytecode)
    compileall.compile_dir(directory, quiet=1)


def time_command(*arguments: object) -> tuple[float, float]:
    """Run colorcat with `arguments`, and return the elapsed seconds and the CPU seconds."""
    start_time, start_cpu_seconds = time.perf_counter(), get_child_cpu_seconds()
    command = [sys.executable, "-m", "colorcat", *arguments]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode in (0, AUDIT_FAILED_STATUS), process.stderr
    return time.perf_counter() - start_time, get_child_cpu_seconds() - start_cpu_seconds


def benchmark_first_index() -> None:
    time_index = partial(time_command, "index", SAMPLE_DIRECTORY, "--db")
    first_seconds, first_cpu_seconds = time_index("first.db")
    later_seconds, later_cpu_seconds = min(
        time_index(f"later-{run}.db") for run in range(LATER_RUN_COUNT)
    )
    print_result(
        "A first `index` of data/, time over a later one",
        first_seconds / later_seconds,
        maximum=5,
        detail=f"{first_seconds:.1f} s against {later_seconds:.1f} s; "
        f"CPU time {first_cpu_seconds:.1f} s against {later_cpu_seconds:.1f} s",
    )


def time_with_fresh_files(*arguments: object) -> dict[str, float]:
    """Run the command `arguments` on a copy of the first catalog, and return its time by name."""
    shutil.copy("first.db", os.environ["COLORCAT_DB"])
    shutil.rmtree("output", ignore_errors=True)
    Path("output").mkdir()
    return {str(arguments[0]): time_command(*arguments)[0]}


def time_gallery_requests() -> dict[str, float]:
    """Start a gallery, and return the elapsed seconds of each of GALLERY_PATHS."""
    request_seconds = {}
    with (
        tempfile.TemporaryDirectory() as cache_directory,
        run_server(shutil.copy("first.db", "gallery.db"), cache_directory) as (url, _),
        closing(ApiConnection(url)) as connection,
    ):
        for path in GALLERY_PATHS:
            start_time = time.perf_counter()
            connection.fetch_path(path)
            request_seconds[path] = time.perf_counter() - start_time
    return request_seconds


def report_stall(name: str, time_steps: Callable[[], dict[str, float]]) -> None:
    """Call `time_steps` twice, and print the largest decrease in a step's time, labeled `name`.

    The new kernels are deleted afterward, so that each command starts from the first index's cache.
    """
    old_kernel_files = set(Path().rglob("*.kernel"))
    first_times, later_times = time_steps(), time_steps()
    step = max(first_times, key=lambda step: first_times[step] - later_times[step])
    first_seconds, later_seconds = first_times[step], later_times[step]
    new_kernel_files = set(Path().rglob("*.kernel")) - old_kernel_files
    print_result(
        f"Compilation in the first {name}",
        max(first_seconds - later_seconds, 0) if new_kernel_files else 0,
        " s",
        maximum=MAX_STALL_SECONDS,
        detail=f"`{step}`: {first_seconds:.1f} s against {later_seconds:.1f} s; "
        f"{len(new_kernel_files)} kernels",
    )
    for path in new_kernel_files:
        path.unlink()


def benchmark_later_commands(data_directory: Path) -> None:
    new_image, reference_image = list_images(data_directory / "wang")[:2]
    sample_images = sorted(SAMPLE_DIRECTORY.glob("*.jpg"))
    for label, image in zip(("a", "a", "b", "b"), sample_images, strict=False):
        Path("examples", label).mkdir(parents=True, exist_ok=True)
        shutil.copy(image, Path("examples", label))
    with Image.open(sample_images[0]) as image:
        image.reduce(2).save("duplicate.jpg")
    time_command("index", "duplicate.jpg", "--db", "first.db")
    Path("brand.css").write_text(":root { --navy: #264653; --gold: #e9c46a; }")
    commands = {
        "`index` of a PNG": ("index", list_images(data_directory / "kodak")[0]),
        "`index` of camera JPEGs": ("index", data_directory / "camera"),
        "`similar` on a new file": ("similar", new_image),
        "`search`": ("search", "navy:60", "gold:20"),
        "`cluster`": ("cluster", "-k", "4"),
        "`preview`": ("preview", new_image, "-k", "5", "-o", "output"),
        "`duplicates`": ("duplicates",),
        "`classify`": ("classify", new_image, "--examples", "examples"),
        "`recolor`": ("recolor", new_image, "--like", reference_image, "-o", "output/new.jpg"),
        "`audit`": ("audit", new_image, "--palette", "brand.css"),
        "`theme`": ("theme", new_image),
    }
    for name, arguments in commands.items():
        report_stall(name, partial(time_with_fresh_files, *arguments))
    report_stall("request to `serve`, slowest route", time_gallery_requests)


def main(data_directory: Path) -> None:
    print_heading("The first run")
    with limit_cores(2), tempfile.TemporaryDirectory() as directory, chdir(directory):
        install_copy(Path(directory))
        environment = {name: value for name, value in os.environ.items() if "NUMBA_" not in name}
        environment |= {"PYTHONPATH": directory, "COLORCAT_DB": f"{directory}/catalog.db"}
        with patch.dict(os.environ, environment, clear=True):
            benchmark_first_index()
            benchmark_later_commands(data_directory)


if __name__ == "__main__":
    main(parse_data_directory(__doc__).resolve())
