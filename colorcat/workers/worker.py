"""The worker process: its request loop, batch timeouts and shared locks."""

import ctypes
import faulthandler
import gc
import pickle
import signal
import sys
import threading
import time
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import IO, Any, NamedTuple

lazy from numba.core import event

from colorcat._utils.subprocesses import open_reply_pipe, send_message
from colorcat.errors import ColorcatError
from colorcat.imaging.limits import DecodeResources
from colorcat.workers.tasks import Job, JobResult, Task, hash_files

_COMPILE_TIMEOUT_SECONDS = 900.0  # for one kernel
_PR_SET_PDEATHSIG = 1

_current_batch: ContextVar[Batch | None] = ContextVar("current_batch", default=None)
_deadlines_by_thread: dict[int, float] = {}
_deadlines_lock = threading.Lock()


class LockRequest(Enum):
    """A worker's message to its parent about the lock for huge decodes."""

    ACQUIRE = auto()
    RELEASE = auto()


class CompilationRequiredError(ColorcatError):
    """A batch requires an uncached kernel, and `Batch.may_compile` is False."""


class Batch(NamedTuple):
    """A task, its jobs, and the timeout after which the worker is terminated."""

    task: Task
    jobs: list[Job]
    timeout_seconds: float
    may_compile: bool = True

    def run_task(self, huge_decode_lock: AbstractContextManager[Any]) -> list[JobResult]:
        """Run the task with `huge_decode_lock`. Compilation does not count toward the timeout.

        Raises:
            CompilationRequiredError: A kernel is not cached, and `may_compile` is False.
        """
        if self.task is not hash_files:
            _register_compile_listener()
        _set_watchdog_timeout(self.timeout_seconds)
        try:
            with _current_batch.set(self):
                return self.task(self.jobs, DecodeResources(huge_decode_lock, thread_count=1))
        except _BatchAborted:
            raise CompilationRequiredError from None
        finally:
            _set_watchdog_timeout(None)


def serve_requests() -> None:
    """Run the batches that a ProcessPool sends on standard input, until end of file."""
    requests, responses = sys.stdin.buffer, open_reply_pipe()
    if sys.platform == "linux":  # Elsewhere an orphaned worker exits after its batch.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    gc.set_threshold(500_000)  # numba creates many objects and little garbage.
    lock = _LockProxy(requests, responses)
    while requests.peek():  # type: ignore[union-attr]
        try:
            send_message(responses, pickle.load(requests).run_task(lock))
        except ColorcatError as error:
            send_message(responses, error)
        except Exception as error:
            send_message(responses, ColorcatError(f"a worker failed: {error!r}"))


@dataclass(frozen=True)
class _LockProxy:
    """A proxy for the parent process's lock, which serializes huge decodes."""

    requests: IO[bytes]
    responses: IO[bytes]

    def __enter__(self) -> None:
        remaining_seconds = _set_watchdog_timeout(None)  # Waiting for a lock is not a hang.
        send_message(self.responses, LockRequest.ACQUIRE)
        pickle.load(self.requests)
        _set_watchdog_timeout(remaining_seconds)

    def __exit__(self, *_: object) -> None:
        send_message(self.responses, LockRequest.RELEASE)


class _BatchAborted(BaseException):
    """An exception that aborts a batch, and bypasses the handlers that record a read failure."""


@cache
def _register_compile_listener() -> None:
    class CompileListener(event.Listener):  # type: ignore[misc]
        def __init__(self) -> None:
            self._paused_timeouts: list[float | None] = []  # guarded by numba's compiler lock

        def on_start(self, compilation: Any) -> None:
            if batch := _current_batch.get():
                self._paused_timeouts.append(_set_watchdog_timeout(_COMPILE_TIMEOUT_SECONDS))
                if not batch.may_compile:
                    raise _BatchAborted

        def on_end(self, compilation: Any) -> None:
            if _current_batch.get():
                _set_watchdog_timeout(self._paused_timeouts.pop())

    event.register("numba:compile", CompileListener())


def _set_watchdog_timeout(timeout_seconds: float | None) -> float | None:
    """Terminate this process after `timeout_seconds`; None cancels this thread's timer.

    Returns:
        The seconds that remained on this thread's previous timer, or None if it had none.
    """
    with _deadlines_lock:
        now = time.monotonic()
        previous_deadline = _deadlines_by_thread.pop(threading.get_ident(), None)
        if timeout_seconds is not None:
            _deadlines_by_thread[threading.get_ident()] = now + timeout_seconds
        faulthandler.cancel_dump_traceback_later()
        if _deadlines_by_thread:  # faulthandler's timer fires even while a decoder holds the GIL.
            delay_seconds = max(min(_deadlines_by_thread.values()) - now, 0.001)
            faulthandler.dump_traceback_later(delay_seconds, file=2, exit=True)
    return previous_deadline and previous_deadline - now
