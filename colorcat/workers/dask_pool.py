"""The worker pool that runs batches on a Dask cluster."""

import asyncio
import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

lazy from distributed import Client, KilledWorker, Security, connect

from colorcat.errors import ColorcatError, MissingExtraError
from colorcat.palette import ALGORITHM_VERSION
from colorcat.sources.locations import strip_credentials
from colorcat.workers.pool import WorkerDiedError
from colorcat.workers.tasks import JobResult
from colorcat.workers.worker import Batch, CompilationRequiredError

CONNECT_TIMEOUT_SECONDS = 10
_WORKER_TIMEOUT_SECONDS = 60  # for the first worker to join the cluster
_RECOUNT_INTERVAL_SECONDS = 5

log = logging.getLogger(__name__)

_client_log = logging.getLogger("distributed.client")
_huge_decode_lock = threading.Lock()  # shared by the threads of one Dask worker


class DaskPool:
    """A WorkerPool on the Dask scheduler at `address`, which resubmits a dead worker's batches."""

    def __init__(self, address: str) -> None:
        if find_spec("distributed") is None:
            raise MissingExtraError("--scheduler", "dask")
        self._address = strip_credentials(address)
        try:
            with ThreadPoolExecutor(1) as executor:  # A notebook's thread has an event loop.
                executor.submit(asyncio.run, _check_handshake(address)).result()
            self._client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ColorcatError(
                f"cannot connect to a Dask scheduler at {self._address}; expected tcp://HOST:PORT"
            ) from error
        _client_log.addFilter(self._is_below_error_level)
        self._thread_count, self._last_count_time = 0, -float("inf")
        self._checked_workers: set[str] = set()

    @property
    def size(self) -> int:
        if time.monotonic() - self._last_count_time > _RECOUNT_INTERVAL_SECONDS:
            self._thread_count, self._last_count_time = self._count_threads(), time.monotonic()
        return self._thread_count

    def submit(self, batch: Batch) -> Future[list[JobResult]]:
        local_future: Future[Any] = Future()
        with self._translate_errors():
            # For a pure task, Dask would return a cached result although the files changed.
            remote_future = self._client.submit(_RemoteBatch(batch), pure=False)
            remote_future.add_done_callback(local_future.set_result)
        return local_future

    def get_results(self, future: Future[Any]) -> list[JobResult]:
        with self._translate_errors(), suppress(KilledWorker):
            if isinstance(response := future.result().result(), CompilationRequiredError):
                raise response
            return list(response)
        raise WorkerDiedError(has_crashed=False)  # Dask reports no cause.

    def close(self) -> None:
        with suppress(ColorcatError), self._translate_errors():
            self._client.close()
        _client_log.removeFilter(self._is_below_error_level)

    def _is_below_error_level(self, record: logging.LogRecord) -> bool:
        return record.levelno < logging.ERROR  # A lost connection is raised as an error instead.

    def _count_threads(self) -> int:
        with self._translate_errors():
            if not self._client.nthreads():
                log.info("Waiting for a worker to join %s.", self._address)
                try:
                    self._client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
                except TimeoutError:
                    raise ColorcatError(
                        f"{self._address} has no workers; run dask worker {self._address}"
                    ) from None
            thread_counts = self._client.nthreads()
            self._check_installation(thread_counts.keys() - self._checked_workers)
            return max(1, sum(thread_counts.values()))

    def _check_installation(self, new_workers: set[str]) -> None:
        """Raise ColorcatError unless the scheduler and `new_workers` can import colorcat.

        Scheduler and workers unpickle each batch, and Dask's unpickling error omits the cause.
        """
        if not new_workers:
            return
        module_specs = self._client.run(
            find_spec, "colorcat", workers=[*new_workers], on_error="ignore"
        )
        processes_without_colorcat = [
            f"worker {address}" for address in sorted(module_specs) if module_specs[address] is None
        ]
        if self._client.run_on_scheduler(find_spec, "colorcat") is None:
            processes_without_colorcat.insert(0, f"scheduler {self._address}")
        if processes_without_colorcat:
            raise ColorcatError(
                f"colorcat is not installed on the Dask {processes_without_colorcat[0]}; "
                "install this release on the scheduler and on every worker"
            )
        self._checked_workers |= new_workers

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except ColorcatError:
            raise
        except (Exception, asyncio.CancelledError) as error:  # Dask has no single connection error.
            raise ColorcatError(
                f"lost the connection to {self._address}; run the command again to resume"
            ) from error


async def _check_handshake(address: str) -> None:
    """Test the handshake with `address`, as a Client hangs on a port with another protocol."""
    pending_connection = connect(address, **Security().get_connection_args("client"))
    await (await asyncio.wait_for(pending_connection, CONNECT_TIMEOUT_SECONDS)).close()


class _RemoteBatch:
    """A callable wrapper for a batch. Dask would search a tuple for futures, which is slow."""

    __name__ = "colorcat"  # the task's name in Dask

    def __init__(self, batch: Batch) -> None:
        self._batch, self._algorithm_version = batch, ALGORITHM_VERSION

    def __call__(self) -> list[JobResult] | CompilationRequiredError:
        if self._algorithm_version != ALGORITHM_VERSION:
            raise ColorcatError("a Dask worker has a different colorcat release; install this one")
        try:
            return self._batch.run_task(_huge_decode_lock)
        except CompilationRequiredError as error:
            return error  # Dask would log a raised error as a failed task.
