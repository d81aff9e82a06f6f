"""Python subprocesses that exchange pickled messages over their standard input and output.

Unlike a multiprocessing.Process, such a subprocess does not run the caller's script again, can be
started by a daemon process, and needs no shared memory.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

# SIGILL, SIGFPE, SIGSEGV and Windows's access violation. SIGABRT is omitted, because Rust and C++
# also abort when an allocation fails.
CRASH_EXIT_CODES = -4, -8, -11, 0xC0000005

# Each process has one core, so its libraries should start no threads.
_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class PythonProcess(subprocess.Popen[bytes]):
    """A subprocess that runs the module-level function `main`, with the caller's `sys.path`.

    The subprocess receives no SIGINT from the terminal, and its standard error is discarded.
    """

    stdin: IO[bytes]
    stdout: IO[bytes]

    def __init__(self, main: Callable[[], None]) -> None:
        # The import system ignores an entry of sys.path that is not a str, such as a Path.
        path_entries = (entry for entry in sys.path if isinstance(entry, str))
        python_path = os.pathsep.join(
            entry or str(Path(__file__).parents[2]) for entry in path_entries
        )
        script = f"from {main.__module__} import {main.__name__} as main; main()"
        super().__init__(
            # With -P, a data set's random.py is not imported from the working directory.
            [sys.executable, "-P", "-W", "ignore", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _SINGLE_THREAD_ENVIRONMENT | {"PYTHONPATH": python_path},
            process_group=None if os.name == "nt" else 0,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def send_message(self, message: object) -> None:
        send_message(self.stdin, message)

    def receive_message(self) -> Any:
        return pickle.load(self.stdout)

    def close(self, timeout_seconds: float = 1) -> int:
        """Kill the process if still running after `timeout_seconds`. Return the exit code."""
        with suppress(subprocess.TimeoutExpired):
            self.wait(timeout_seconds)
        self.kill()
        with suppress(OSError):
            self.__exit__(None, None, None)
        return self.wait()


def open_reply_pipe() -> IO[bytes]:
    """Return a duplicate of stdout for replies, and redirect all other stdout output to stderr."""
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return pipe


def send_message(pipe: IO[bytes], message: object) -> None:
    """Pickle `message` to `pipe`, and flush `pipe`."""
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()
