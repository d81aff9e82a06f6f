"""Indexing: speed compared with peers, rescan time, memory, and catalog size."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import fast_colorthief
import psutil
from PIL import Image

from benchmarks.file_trees import index_into_new_catalog, write_distinct_copies, write_tiny_files
from benchmarks.harness import limit_cores, print_heading, print_result, time_best_runs
from benchmarks.synthetic import build_synthetic_catalog
from colorcat import Catalog
from tools.datasets import list_images

LARGE_FILE_COUNT = 100_000
OCTREE_PEER = "Pillow's `draft` and octree"
SPEED_TARGETS = {("wang", OCTREE_PEER): 0.7}
MAX_BYTES_PER_IMAGE = 1200 + 600 + 128  # including the signature and two cluster vectors


def extract_with_octree(file: Path) -> object:
    with Image.open(file) as image:
        image.draft("RGB", (128, 128))
        return image.convert("RGB").quantize(16, Image.Quantize.FASTOCTREE).getpalette()


def extract_with_colorthief(file: Path) -> object:
    return fast_colorthief.get_palette(str(file), 16)


def extract_all(extract: Callable[[Path], object], files: list[Path]) -> list[object]:
    return list(map(extract, files))


def benchmark_speed(data_directory: Path, scratch_directory: Path) -> None:
    """Time index runs on `data_directory`, including commits, against peers that store nothing.

    The files are written to `scratch_directory`.
    """
    print_heading("Indexing, with start-up, hashing and storing")
    index_into_new_catalog(data_directory / "camera", jobs=1)  # This compiles the kernels.
    for name, set_name, copy_count in ("384×256", "wang", 4), ("camera", "camera", 30):
        images = list_images(data_directory / set_name)
        directory = write_distinct_copies(images, copy_count, scratch_directory / set_name)
        sampled_images = images[:: 1 + len(images) // 200]
        with limit_cores(1):
            one_core_seconds, octree_seconds, colorthief_seconds = time_best_runs(
                partial(index_into_new_catalog, directory, jobs=1),
                partial(extract_all, extract_with_octree, images),
                partial(extract_all, extract_with_colorthief, sampled_images),
                rounds=2,
            )
        with limit_cores(2):
            (two_core_seconds,) = time_best_runs(
                partial(index_into_new_catalog, directory, jobs=2), rounds=2
            )
        file_count = len(images) * copy_count
        seconds_by_peer = {
            OCTREE_PEER: octree_seconds / len(images),
            "fast-colorthief": colorthief_seconds / len(sampled_images),
        }
        for peer, seconds in seconds_by_peer.items():
            one_core_ms = 1000 * one_core_seconds / file_count
            detail = f"{one_core_ms:.2f} ms against {1000 * seconds:.2f} ms an image"
            print_result(
                f"{file_count:,} {name}, one core, speed over {peer}",
                seconds * file_count / one_core_seconds,
                minimum=SPEED_TARGETS.get((set_name, peer)),
                detail=detail,
            )
        print_result(
            f"{file_count:,} {name}, 2 cores over 1",
            one_core_seconds / two_core_seconds,
            detail=f"{two_core_seconds:.1f} s against {one_core_seconds:.1f} s",
        )


def stat_all_files(directory: str) -> None:
    with os.scandir(directory) as entries:
        for entry in entries:
            if entry.is_dir():
                stat_all_files(entry.path)
            else:
                entry.stat()


def measure_peak_megabytes(db: Path, directory: Path) -> tuple[float, float]:
    """Index `directory` into `db`, and return the parent's and largest worker's peak megabytes."""
    command = [sys.executable, "-m", "colorcat", "index", directory, "--db", db]
    peak_megabytes_by_pid = {}
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as parent:
        while parent.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):
                for process in [parent, *parent.children()]:
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    peak_megabytes_by_pid[process.pid] = (
                        int(status.split("VmHWM:")[1].split()[0]) / 1024
                    )
            time.sleep(0.1)
    assert parent.returncode == 0
    return peak_megabytes_by_pid.pop(parent.pid), max(peak_megabytes_by_pid.values())


def benchmark_large_catalog(
    data_directory: Path, scratch_directory: Path, file_count: int = LARGE_FILE_COUNT
) -> None:
    directory = write_tiny_files(data_directory, file_count, scratch_directory / "files")
    db = scratch_directory / "files.db"
    parent_megabytes, worker_megabytes = measure_peak_megabytes(db, directory)
    with Catalog.open(db) as catalog:
        assert catalog.index().unchanged == file_count
        rescan_seconds, walk_seconds = time_best_runs(
            catalog.index, partial(stat_all_files, str(directory)), rounds=5
        )

    print_heading(f"A catalog of {file_count:,} files")
    detail = f"{rescan_seconds:.2f} s against {walk_seconds:.2f} s"
    print_result(
        "unchanged rescan over `scandir` and `stat`",
        rescan_seconds / walk_seconds,
        maximum=3,
        detail=detail,
    )
    print_result("peak memory of the parent", parent_megabytes, " MB", maximum=300)
    print_result("peak memory of a worker", worker_megabytes, " MB")
    print_result(
        "catalog size an image", db.stat().st_size / file_count, " B", maximum=MAX_BYTES_PER_IMAGE
    )


def benchmark_growth_with_file_count(data_directory: Path, scratch_directory: Path) -> None:

    def time_commands(file_count: int) -> list[float]:
        directory = write_tiny_files(
            data_directory, file_count, scratch_directory / f"{file_count}"
        )
        db = directory.with_suffix(".db")
        moved_directory = directory.with_name(f"moved-{file_count}")

        def run_command(*arguments: object) -> None:
            command = [sys.executable, "-m", "colorcat", *arguments]
            subprocess.run(command, capture_output=True, check=True)

        return time_best_runs(
            lambda: run_command("index", directory, "--db", db),
            lambda: run_command("classify", directory, "--examples", data_directory / "wang"),
            lambda: run_command(
                "relocate", directory, directory.rename(moved_directory), "--db", db
            ),
            rounds=1,
        )

    print_heading(f"{LARGE_FILE_COUNT:,} files over {LARGE_FILE_COUNT // 10:,}")
    times = time_commands(LARGE_FILE_COUNT // 10), time_commands(LARGE_FILE_COUNT)
    for name, small_seconds, large_seconds in zip(
        ("index", "classify", "relocate"), *times, strict=True
    ):
        print_result(
            f"`{name}`",
            large_seconds / small_seconds,
            maximum=11,
            detail=f"{large_seconds:.2f} s against {small_seconds:.2f} s",
        )


def benchmark_incremental_index(data_directory: Path, scratch_directory: Path) -> None:
    images = list_images(data_directory / "wang")[::10]
    directories = [
        write_distinct_copies(images, 1, scratch_directory / f"new-{index}", salt=index)
        for index in range(3)
    ]

    def time_addition(file_count: int) -> float:
        with Catalog.open(
            shutil.copy(
                build_synthetic_catalog(data_directory, file_count), scratch_directory / "add.db"
            )
        ) as catalog:
            os.sync()
            catalog.similar(images[0])
            directory_iterator = iter(directories)
            return time_best_runs(
                lambda: (catalog.index([next(directory_iterator)]), catalog.similar(images[0]))
            )[0]

    small_seconds, large_seconds = time_addition(1000), time_addition(1_000_000)
    print_heading("Adding 100 images, then a query")
    print_result(
        "to 1,000,000 over to 1,000",
        large_seconds / small_seconds,
        detail=f"{large_seconds:.2f} s against {small_seconds:.2f} s",
    )
    bytes_per_image = (scratch_directory / "add.db").stat().st_size / 1_000_000
    print_result(
        "catalog size an image, at 1,000,000", bytes_per_image, " B", maximum=MAX_BYTES_PER_IMAGE
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="directory that holds wang/, camera/ and the others"
    )
    parser.add_argument(
        "--long", action="store_true", help="100,000 files, and the growth of run times"
    )
    options = parser.parse_args()
    size_benchmarks = (
        [benchmark_large_catalog, benchmark_growth_with_file_count, benchmark_incremental_index]
        if options.long
        else [partial(benchmark_large_catalog, file_count=20_000)]
    )
    for benchmark in (benchmark_speed, *size_benchmarks):
        with tempfile.TemporaryDirectory() as scratch_directory:
            benchmark(options.data.resolve(), Path(scratch_directory))
