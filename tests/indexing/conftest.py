from contextlib import closing

import pytest

from colorcat.indexing import pipeline
from colorcat.workers.dispatcher import create_batch
from colorcat.workers.pool import ProcessPool
from colorcat.workers.tasks import analyze_files
from tests.support.indexing import (
    BLUE,
    GREEN,
    RED,
    IndexHarness,
    RecordingPool,
    create_fault_environment,
    write_test_file,
)


@pytest.fixture(scope="session")
def shared_pool():
    """Yield a process pool that all tests share, because pool startup dominates a small run."""
    with closing(ProcessPool(2)) as pool:
        pool.submit(create_batch(analyze_files, [])).result()
        yield pool


@pytest.fixture
def harness(tmp_path, shared_pool, monkeypatch):
    pool = RecordingPool(shared_pool)
    monkeypatch.setattr(pipeline, "ProcessPool", lambda size: pool)
    harness = IndexHarness(tmp_path, pool)
    yield harness
    harness.repository.close()


@pytest.fixture
def root_directory(tmp_path):
    """Return a directory of three solid-color images."""
    write_test_file(tmp_path / "album/red.bmp", RED)
    write_test_file(tmp_path / "album/trip/green.bmp", GREEN)
    write_test_file(tmp_path / "album/trip/blue.bmp", BLUE)
    return tmp_path / "album"


@pytest.fixture(scope="session")
def fault_environment(tmp_path_factory):
    return create_fault_environment(tmp_path_factory.mktemp("inject_fault"))
