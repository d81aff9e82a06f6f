"""A standalone script that repeatedly kills an index run and checks the catalog."""

import os
import random
import signal
import time
from concurrent.futures import Future
from contextlib import closing, nullcontext

from colorcat.imaging.limits import DecodeResources
from colorcat.indexing import pipeline, processor
from colorcat.storage.writer import CatalogWriter
from colorcat.workers import dispatcher, tasks
from tests.support.indexing import (
    assert_catalog_consistent,
    encode_noise_png,
    list_active_images,
    list_images_without_ids,
    open_repository,
    write_test_file,
)


class InlinePool:
    """A pool that runs batches in this process, so that most kills occur during catalog writes."""

    size = 1

    def submit(self, batch):
        future = Future()
        future.set_result(batch.task(batch.jobs, DecodeResources(nullcontext())))
        return future

    def get_results(self, future):
        return future.result()

    def close(self):
        pass


def index_and_log_commits(db, directory, write_fd):
    """Index `directory` into `db`, write each committed path to `write_fd`, and exit."""
    save_images = CatalogWriter.save_images

    def save_and_log(writer, images):
        changes = save_images(writer, images)
        os.write(write_fd, "".join(f"{image.location}\n" for image in images).encode())
        return changes

    CatalogWriter.save_images = save_and_log
    os.write(write_fd, b"\n")
    pipeline.index_sources(open_repository(db, create=False), [directory])
    os._exit(0)


def run_and_kill_index(db, directory, delay_seconds):
    """Index `directory` into `db` in a child process.

    SIGKILL is sent `delay_seconds` after the first commit.
    Return the committed paths, and True if the process was killed before completion.
    """
    read_fd, write_fd = os.pipe()
    if not (pid := os.fork()):
        index_and_log_commits(db, directory, write_fd)
    os.close(write_fd)
    with open(read_fd) as commit_log:
        lines = [commit_log.readline(), commit_log.readline()]  # Wait for the first commit.
        time.sleep(delay_seconds)
        os.kill(pid, signal.SIGKILL)
        was_killed = os.WIFSIGNALED(os.waitpid(pid, 0)[1])
        return set("".join([*lines, *commit_log]).split()), was_killed


def main(base_directory, remaining_kills):
    pipeline.ProcessPool = lambda size: InlinePool()
    processor.COMMIT_INTERVAL_SECONDS, dispatcher.MAX_BATCH_FILES = 0, 4
    rng, directory, db = random.Random(0), base_directory / "images", base_directory / "catalog.db"
    write_test_file(directory / "first.png", encode_noise_png(0))
    with closing(open_repository(db)) as repository:
        pipeline.index_sources(repository, [directory])
    tasks.index_files([], DecodeResources(nullcontext()))  # The forked children inherit imports.
    committed_paths, file_count = set(), 0
    while remaining_kills:
        while file_count < len(committed_paths) + 200:
            file_count += 1
            write_test_file(
                directory / f"{file_count % 7}/{file_count}.png", encode_noise_png(file_count)
            )
        paths, was_killed = run_and_kill_index(db, directory, rng.uniform(0, 0.02))
        committed_paths |= paths
        remaining_kills -= was_killed
        with closing(open_repository(db, create=False)) as repository:
            assert_catalog_consistent(repository)
            stored_paths = {image.path for image in list_active_images(repository)}
        assert committed_paths <= stored_paths
        committed_paths = stored_paths
    repository = open_repository(db, create=False)
    fresh_repository = open_repository(base_directory / "fresh.db")
    assert pipeline.index_sources(repository).unchanged == len(committed_paths)
    pipeline.index_sources(fresh_repository, [directory])
    assert list_images_without_ids(repository) == list_images_without_ids(fresh_repository)
