"""End-to-end times of short commands, on one image and on catalogs of up to a million images."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness import print_heading, print_result, time_best_runs
from benchmarks.synthetic import build_synthetic_catalog
from tools.datasets import list_images, parse_data_directory

COLORCAT, PYLETTE = (Path(sys.executable).with_name(name) for name in ("colorcat", "pylette"))
EMPTY_APP = "import click; click.command()(lambda: None)()"
# A forked child's peak memory starts at its parent's, so a small process does the measuring.
PEAK_MEMORY_SCRIPT = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
)
# Every synthetic catalog has this image. No file is at the path, so its stored palette is used.
CATALOGED_PATH = "/photos/0000/IMG_0000500.jpg"
QUERIES = {
    "similar IMAGE": ["similar", CATALOGED_PATH],
    "similar FIVE-COLORS": ["similar", "#264653 #2a9d8f #e9c46a #f4a261 #e76f51"],
    "search red": ["search", "red"],
    "search blue@top": ["search", "blue@top"],
    "list -n 10": ["list", "-n", 10],
}

type Command = Callable[[], object]


def prepare_command(cache_directory: str, *arguments: object) -> Command:
    """Run `arguments` once to cache bytecode in `cache_directory`, and return that command."""
    run_command = partial(
        subprocess.run,
        list(map(str, arguments)),
        env=os.environ | {"PYTHONPYCACHEPREFIX": cache_directory, "PYTHONDONTWRITEBYTECODE": ""},
        check=True,
        capture_output=True,
    )
    run_command()
    return run_command


def format_timings(colorcat_seconds: float, baseline_seconds: float) -> str:
    return f"{colorcat_seconds * 1000:.0f} ms against {baseline_seconds * 1000:.0f} ms"


def report_time_ratio(
    figure: str, command: Command, baseline: Command, *, maximum: float | None = None
) -> None:
    seconds, baseline_seconds = time_best_runs(command, baseline, rounds=5)
    detail = format_timings(seconds, baseline_seconds)
    print_result(figure, seconds / baseline_seconds, maximum=maximum, detail=detail)


def report_peak_memory(figure: str, *arguments: object, maximum: float) -> None:
    command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, COLORCAT, *map(str, arguments)]
    megabytes = float(subprocess.run(command, capture_output=True, check=True).stdout)
    print_result(figure, megabytes, " MB", maximum=maximum)


def report_palette_command(prepare: Callable[..., Command], data_directory: Path) -> None:
    for dataset in "wang", "camera":
        image = list_images(data_directory / dataset)[0]
        seconds, baseline_seconds = time_best_runs(
            prepare(COLORCAT, "palette", image), prepare(PYLETTE, image), rounds=5
        )
        print_result(
            f"The whole `palette` command on one `{dataset}` image, speed against Pylette's",
            baseline_seconds / seconds,
            minimum=2,
            detail=format_timings(seconds, baseline_seconds),
        )


def report_query_commands(prepare: Callable[..., Command], data_directory: Path) -> None:
    small_db, medium_db, large_db = (
        build_synthetic_catalog(data_directory, image_count)
        for image_count in (1000, 20_000, 1_000_000)
    )
    report_time_ratio(
        "`similar IMAGE` on 1,000: time over importing numpy, SQLAlchemy and click",
        prepare(COLORCAT, *QUERIES["similar IMAGE"], "--db", small_db),
        prepare(sys.executable, "-c", "import numpy, sqlalchemy, click"),
        maximum=1.4,
    )
    new_image = list_images(data_directory / "wang")[0]  # Its analysis loads numba and a decoder.
    for name, arguments in (QUERIES | {"similar NEW-FILE": ["similar", new_image]}).items():
        report_time_ratio(
            f"`{name}` on 1,000,000: time over the same command on 1,000",
            prepare(COLORCAT, *arguments, "--db", large_db),
            prepare(COLORCAT, *arguments, "--db", small_db),
            maximum=1.3,
        )
        report_peak_memory(
            f"`{name}` on 1,000,000: memory", *arguments, "--db", large_db, maximum=150
        )
    report_time_ratio(
        "`cluster` on 20,000: time over `similar IMAGE`",
        prepare(COLORCAT, "cluster", "--db", medium_db),
        prepare(COLORCAT, *QUERIES["similar IMAGE"], "--db", medium_db),
        maximum=2,
    )
    report_peak_memory("`cluster` on 1,000,000: memory", "cluster", "--db", large_db, maximum=2000)


def main() -> None:
    data_directory = parse_data_directory(__doc__)
    print_heading("Short commands")
    with tempfile.TemporaryDirectory() as cache_directory:
        prepare = partial(prepare_command, cache_directory)
        report_time_ratio(
            "`--help`: time over an empty click command's",
            prepare(COLORCAT, "--help"),
            prepare(sys.executable, "-c", EMPTY_APP, "--help"),
        )
        report_palette_command(prepare, data_directory)
        report_query_commands(prepare, data_directory)


if __name__ == "__main__":
    main()
