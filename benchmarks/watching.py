"""The CPU time of `--watch`, idle and for one new file, in small and in large catalogs."""

import queue
import shutil
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.file_trees import get_child_cpu_seconds
from benchmarks.harness import print_heading, print_result
from benchmarks.synthetic import build_synthetic_catalog
from colorcat import Catalog
from tools.datasets import list_images, parse_data_directory

CATALOG_SIZES = 1000, 100_000, 1_000_000
DIRECTORY_SIZES = 100, 50_000
NEW_FILE_COUNT = 4
IDLE_SECONDS = 4  # longer than the watcher's root polling interval
MAX_RATIO = 1.3


class WatchCost(NamedTuple):
    """CPU times in milliseconds."""

    idle_ms: float  # per second
    new_file_ms: float  # in the watcher and its worker process
    watcher_ms: float  # the watcher's part of `new_file_ms`


def measure_watch(db: Path, directory: Path, new_images: list[Path]) -> WatchCost:
    """Watch `directory` with the catalog `db`, and copy `new_images` into it one at a time."""
    reports, stop_event = queue.Queue(), threading.Event()
    with Catalog.open(db) as catalog, ThreadPoolExecutor(1) as executor:
        future = executor.submit(catalog.watch, directory, stop=stop_event, on_report=reports.put)
        future.add_done_callback(lambda _: reports.put(None))
        try:
            assert reports.get(), future.exception()
            start_seconds = time.process_time()
            time.sleep(IDLE_SECONDS)
            idle_seconds = (time.process_time() - start_seconds) / IDLE_SECONDS
            total_seconds, watcher_seconds = [], []
            for image in new_images:
                start_seconds, start_child_seconds = time.process_time(), get_child_cpu_seconds()
                shutil.copy(image, directory / f"new-{image.name}")
                assert reports.get().added == 1
                watcher_seconds.append(time.process_time() - start_seconds)
                child_seconds = get_child_cpu_seconds() - start_child_seconds
                total_seconds.append(watcher_seconds[-1] + child_seconds)
        finally:
            stop_event.set()
    return WatchCost(1000 * idle_seconds, 1000 * min(total_seconds), 1000 * min(watcher_seconds))


def print_costs(figure: str, cost: WatchCost, baseline: WatchCost) -> None:
    print_result(
        f"idle, {figure}",
        cost.idle_ms / baseline.idle_ms,
        detail=f"{cost.idle_ms:.2f} ms against {baseline.idle_ms:.2f} ms of CPU a second",
    )
    print_result(
        f"one new file, {figure}",
        cost.new_file_ms / baseline.new_file_ms,
        maximum=MAX_RATIO,
        detail=f"{cost.new_file_ms:.0f} ms against {baseline.new_file_ms:.0f} ms of CPU; "
        f"without the worker, {cost.watcher_ms:.0f} ms against {baseline.watcher_ms:.0f} ms",
    )


def main(data_directory: Path) -> None:
    old_image, *new_images = list_images(data_directory / "wang")[: NEW_FILE_COUNT + 1]

    def measure_cost(catalog_size: int, directory_size: int) -> WatchCost:
        with tempfile.TemporaryDirectory() as scratch_directory:
            source_db = build_synthetic_catalog(data_directory, catalog_size)
            db = shutil.copy(source_db, Path(scratch_directory, "catalog.db"))
            (directory := Path(scratch_directory, "images")).mkdir()
            for index in range(directory_size):
                shutil.copyfile(old_image, directory / f"{index}.jpg")
            return measure_watch(db, directory, new_images)

    print_heading("`--watch`, between its periodic rescans")
    min_catalog_size, *catalog_sizes = CATALOG_SIZES
    min_directory_size, max_directory_size = DIRECTORY_SIZES
    baseline = measure_cost(min_catalog_size, min_directory_size)
    for catalog_size in catalog_sizes:
        cost = measure_cost(catalog_size, min_directory_size)
        print_costs(f"{catalog_size:,} cataloged images over {min_catalog_size:,}", cost, baseline)
    cost = measure_cost(min_catalog_size, max_directory_size)
    figure = f"{max_directory_size:,} files in the directory over {min_directory_size:,}"
    print_costs(figure, cost, baseline)


if __name__ == "__main__":
    main(parse_data_directory(__doc__))
