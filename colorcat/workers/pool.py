"""The interface of a worker pool, and the pool of local processes."""

import pickle
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, Protocol

from colorcat._utils.subprocesses import CRASH_EXIT_CODES, PythonProcess
from colorcat.workers.tasks import JobResult
from colorcat.workers.worker import Batch, LockRequest, serve_requests


class WorkerDiedError(Exception):
    """A worker exited during a batch. `has_crashed` is False after a timeout or a kill."""

    def __init__(self, *, has_crashed: bool) -> None:
        self.has_crashed = has_crashed


class WorkerPool(Protocol):
    """An executor of batches."""

    @property
    def size(self) -> int:
        """The number of batches that can run concurrently."""

    def submit(self, batch: Batch) -> Future[list[JobResult]]:
        """Schedule `batch`, and return a future to pass to `get_results` after completion."""

    def get_results(self, future: Future[list[JobResult]]) -> list[JobResult]:
        """Return a completed `future`'s results, or raise WorkerDiedError or ColorcatError."""

    def close(self) -> None:
        """Cancel all batches and release the workers."""


class ProcessPool:
    """A pool of up to `size` local processes, each started on demand and managed by one thread."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._executor = ThreadPoolExecutor(size, thread_name_prefix="colorcat-worker")
        self._processes_by_thread: dict[int, PythonProcess] = {}
        self._huge_decode_lock = threading.Lock()
        self._startup_lock = threading.Lock()
        self._is_closed = False

    def submit(self, batch: Batch) -> Future[list[JobResult]]:
        return self._executor.submit(self._run_batch, batch)

    def get_results(self, future: Future[list[JobResult]]) -> list[JobResult]:
        return future.result()

    def close(self) -> None:
        with self._startup_lock:
            self._is_closed = True
            for process in self._processes_by_thread.values():
                process.kill()
        self._executor.shutdown(cancel_futures=True)
        for process in self._processes_by_thread.values():
            process.close()

    def _run_batch(self, batch: Batch) -> list[JobResult]:
        process = self._ensure_process()
        try:
            response = self._exchange_messages(process, batch)
        except EOFError, OSError, pickle.UnpicklingError:
            raise WorkerDiedError(has_crashed=process.close() in CRASH_EXIT_CODES) from None
        if isinstance(response, Exception):
            raise response
        return list(response)

    def _ensure_process(self) -> PythonProcess:
        """Return this thread's process, starting one if none is running."""
        with self._startup_lock:
            if self._is_closed:
                raise WorkerDiedError(has_crashed=False)
            process = self._processes_by_thread.get(threading.get_ident())
            if process is None or process.poll() is not None:
                process = PythonProcess(serve_requests)
                self._processes_by_thread[threading.get_ident()] = process
            return process

    def _exchange_messages(self, process: PythonProcess, batch: Batch) -> Any:
        """Send `batch` to `process`, handle lock requests, and return the worker's response."""
        with ExitStack() as held_lock:
            process.send_message(batch)
            while isinstance(message := process.receive_message(), LockRequest):
                if message is LockRequest.ACQUIRE:
                    held_lock.enter_context(self._huge_decode_lock)
                    process.send_message(None)
                else:
                    held_lock.close()
            return message
