"""Indexing on loopback Dask clusters, including failures of workers and of the scheduler."""

import os
import re
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from colorcat.errors import ColorcatError
from colorcat.workers import dask_pool, dispatcher
from colorcat.workers.dask_pool import DaskPool
from colorcat.workers.worker import Batch
from tests.support.indexing import (
    GOLD,
    IndexHarness,
    RecordingPool,
    create_fault_environment,
    encode_noise_png,
    write_test_file,
)

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

CLUSTER_SCRIPT = """
import time, distributed
settings = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "protocol": "tcp://"}
cluster = distributed.LocalCluster(host="127.0.0.1", dashboard_address=None, **settings)

def block_batches(dask_worker):
    from colorcat.workers import worker
    worker.Batch.run_task = lambda *_: print("running", flush=True) or time.sleep(600)

distributed.Client(cluster).run(block_batches)
print(cluster.scheduler_address, flush=True)
time.sleep(600)
"""

SHORT_TIMEOUT_CLI_SCRIPT = """
from colorcat.cli.main import main
from colorcat.workers import dask_pool
dask_pool.CONNECT_TIMEOUT_SECONDS = 3
main()
"""


@pytest.fixture
def harness(tmp_path):
    harness = IndexHarness(tmp_path, RecordingPool(None))
    with closing(harness.repository):
        yield harness


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Yield a Dask client of a local cluster with two workers, started with `dask worker`."""
    cluster_options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with ExitStack() as stack:
        # The timeout limits Dask's retries of a dead worker that held a result.
        stack.enter_context(dask.config.set({"distributed.comm.timeouts.connect": "2s"}))
        cluster = stack.enter_context(
            distributed.LocalCluster(**cluster_options, scheduler_kwargs={"dashboard": False})
        )
        client = stack.enter_context(distributed.Client(cluster, set_as_default=False))
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address]
        options = "--nworkers 2 --nthreads 1 --host 127.0.0.1 --no-dashboard"
        worker_process = stack.enter_context(
            subprocess.Popen(
                [*command, *options.split(), "--dashboard-address", "127.0.0.1:0"],
                env=create_fault_environment(tmp_path_factory.mktemp("inject_fault")),
                stderr=subprocess.DEVNULL,
            )
        )
        stack.callback(kill_process_tree, worker_process.pid)
        cluster.scheduler.allowed_failures = 1
        client.wait_for_workers(2, timeout=90)
        yield client


def kill_process_tree(pid):
    for process in [parent := psutil.Process(pid), *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def test_dask_index_matches_local_palettes_after_worker_is_killed(
    harness, client, tmp_path, monkeypatch
):
    for seed in range(300):
        write_test_file(tmp_path / f"images/{seed}.png", encode_noise_png(seed))
    target_pids = list(client.run(os.getpid).values())[:1]

    def kill_worker_during_run(finished_count, total_count):
        if target_pids and 0 < finished_count < total_count:
            psutil.Process(target_pids.pop()).kill()

    address = client.scheduler.address
    with monkeypatch.context() as patch:
        patch.setattr("colorcat.indexing.pipeline.ProcessPool", None)
        counts = harness.index(
            tmp_path / "images", scheduler=address, progress=kill_worker_during_run
        )
    assert (counts, target_pids) == ({"added": 300}, [])
    local_library = IndexHarness(tmp_path, harness.pool, "local.db")
    with closing(local_library.repository):
        local_library.index(tmp_path / "images", jobs=1)
        assert harness.get_palettes() == local_library.get_palettes()
    write_test_file(tmp_path / "images/0.png", GOLD)
    assert harness.index(scheduler=address) == {"updated": 1, "unchanged": 299}
    assert harness.get_colors()["images/0.png"] == GOLD


def test_dask_index_fails_only_file_that_times_out(harness, client, tmp_path, monkeypatch):
    write_test_file(tmp_path / "images/hang.bmp", GOLD)
    for seed in range(3):
        write_test_file(tmp_path / f"images/{seed}.png", encode_noise_png(seed))
    monkeypatch.setattr(
        dispatcher,
        "create_batch",
        lambda task, jobs: Batch(task, jobs, 0.3 if "hang.bmp" in str(jobs) else 60),
    )
    monkeypatch.setattr(dispatcher, "MAX_BATCH_FILES", 1)

    counts = harness.index(tmp_path / "images", scheduler=client.scheduler.address)
    assert counts == {"added": 3, "failed": 1}
    assert list(harness.get_failure_reasons()) == ["images/hang.bmp"]


@pytest.mark.parametrize("scheme", ["http", "tcp"])
def test_dask_index_rejects_address_without_scheduler(harness, tmp_path, scheme, monkeypatch):
    monkeypatch.setattr(dask_pool, "CONNECT_TIMEOUT_SECONDS", 0.2)

    with ThreadingHTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            with pytest.raises(ColorcatError, match="cannot connect to a Dask scheduler"):
                harness.index(tmp_path, scheduler=f"{scheme}://127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()


def test_index_prints_one_line_error_when_scheduler_dies(tmp_path):
    directory = write_test_file(tmp_path / "pictures/a.png", encode_noise_png(0)).parent
    with ExitStack() as stack:

        def start_process(*arguments, stderr):
            options = {"stdout": subprocess.PIPE, "stderr": stderr, "text": True}
            process = stack.enter_context(subprocess.Popen([sys.executable, *arguments], **options))
            stack.callback(process.kill)
            return process

        cluster_process = start_process("-c", CLUSTER_SCRIPT, stderr=subprocess.DEVNULL)
        address = cluster_process.stdout.readline().strip()
        command = "index", directory, "--db", tmp_path / "catalog.db", "--scheduler", address
        index_process = start_process(
            "-c", SHORT_TIMEOUT_CLI_SCRIPT, *command, stderr=subprocess.PIPE
        )
        assert cluster_process.stdout.readline() == "running\n"
        cluster_process.kill()
        _, stderr_text = index_process.communicate(timeout=60)

    assert index_process.returncode == 1
    assert re.fullmatch(r".*lost the connection to tcp://127\.0\.0\.1:\d+; .*\n", stderr_text), (
        stderr_text
    )


def test_dask_pool_error_names_process_without_colorcat(monkeypatch):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=1, **options) as local_cluster,
        distributed.Client(local_cluster, set_as_default=False) as client,
        closing(DaskPool(local_cluster.scheduler_address)) as pool,
    ):
        client.run(exec, "import sys; sys.modules['colorcat'] = None", {})
        with pytest.raises(ColorcatError, match="not installed on the Dask worker tcp://127"):
            _ = pool.size
        monkeypatch.setitem(sys.modules, "colorcat", None)  # The scheduler runs in this process.
        with pytest.raises(ColorcatError, match="not installed on the Dask scheduler tcp://127"):
            _ = pool.size
