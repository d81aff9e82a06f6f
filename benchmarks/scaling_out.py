"""Indexing archives and on Dask compared with a local run, and the writer's throughput."""

import logging
import tarfile
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from distributed import Client, LocalCluster

from benchmarks.file_trees import index_into_new_catalog, write_distinct_copies
from benchmarks.harness import print_heading, print_result, time_best_runs
from colorcat._utils.parallel import get_core_count
from tools.datasets import list_images, parse_data_directory


def benchmark_archive(data_directory: Path, scratch_directory: Path) -> None:
    with tarfile.open(data_directory / "thumbnails.tar.gz") as thumbnails:
        thumbnails.extractall(scratch_directory / "unpacked", filter="data")
    archive_seconds, directory_seconds = time_best_runs(
        partial(index_into_new_catalog, data_directory / "thumbnails.tar.gz"),
        partial(index_into_new_catalog, scratch_directory / "unpacked"),
        rounds=1,
    )
    detail = f"{archive_seconds:.2f} s against {directory_seconds:.2f} s"
    print_result(
        "`thumbnails.tar.gz` over its directory",
        archive_seconds / directory_seconds,
        maximum=1.5,
        detail=detail,
    )


def benchmark_cluster(data_directory: Path, scratch_directory: Path) -> None:
    camera_images, small_images = (
        list_images(data_directory / name) for name in ("camera", "wang")
    )
    camera_directory = write_distinct_copies(camera_images, 40, scratch_directory / "camera")
    small_image_directory = write_distinct_copies(small_images, 5, scratch_directory / "small")
    startup_directory = write_distinct_copies(small_images[:12], 1, scratch_directory / "startup")
    with LocalCluster(
        n_workers=get_core_count(),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.ERROR,
    ) as cluster:
        address = cluster.scheduler_address
        dask_seconds, dask_startup_seconds, local_seconds, local_startup_seconds = time_best_runs(
            *(
                partial(index_into_new_catalog, directory, scheduler=scheduler)
                for scheduler in (address, None)
                for directory in (camera_directory, startup_directory)
            ),
            rounds=2,
        )
        dask_seconds -= dask_startup_seconds
        local_seconds -= local_startup_seconds
        print_result(
            "Dask over the local pool on `camera`, start-up aside",
            dask_seconds / local_seconds,
            maximum=1.3,
            detail=f"{dask_seconds:.2f} s against {local_seconds:.2f} s",
        )
        report_workers_served("camera JPEGs", camera_directory, startup_directory, address)
        report_workers_served("384×256 JPEGs", small_image_directory, startup_directory, address)


def measure_writer_seconds(directory: Path, address: str) -> float:
    """Index `directory` on the scheduler at `address`, and return this process's CPU seconds."""
    start_seconds = time.process_time()
    index_into_new_catalog(directory, scheduler=address)
    return time.process_time() - start_seconds


def report_workers_served(
    name: str, directory: Path, startup_directory: Path, address: str
) -> None:
    """Print the workers' CPU time for each image of `directory` over the writer's, labeled `name`.

    The ratio is the number of workers that would saturate the writer, so it can be measured on
    fewer cores. The cost of indexing `startup_directory` is subtracted. `address` is the scheduler.
    """
    with ProcessPoolExecutor(1, get_context("spawn")) as writer_pool, Client(address) as client:

        def measure_cpu_seconds(path: Path) -> tuple[float, float]:
            start_seconds = sum(client.run(time.process_time).values())
            writer_seconds = writer_pool.submit(measure_writer_seconds, path, address).result()
            return writer_seconds, sum(client.run(time.process_time).values()) - start_seconds

        measure_cpu_seconds(startup_directory)  # This resolves the writer's lazy imports.
        image_count = len(list_images(directory)) - len(list_images(startup_directory))
        writer_ms, worker_ms = (
            1000 * (seconds - startup_seconds) / image_count
            for seconds, startup_seconds in zip(
                measure_cpu_seconds(directory), measure_cpu_seconds(startup_directory), strict=True
            )
        )
    print_result(
        f"workers that one writer can serve, {name}",
        worker_ms / writer_ms,
        "",
        minimum=8,
        detail=f"CPU time an image: {worker_ms:.2f} ms in a worker, {writer_ms:.3f} ms in the "
        f"writer; measured with {get_core_count()} workers",
    )


if __name__ == "__main__":
    data_directory = parse_data_directory(__doc__)
    print_heading("Archives and Dask")
    for benchmark in (benchmark_archive, benchmark_cluster):
        with tempfile.TemporaryDirectory() as scratch_directory:
            benchmark(data_directory, Path(scratch_directory))
