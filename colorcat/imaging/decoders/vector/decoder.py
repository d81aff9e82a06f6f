"""SVG and PDF decoding in a renderer process.

A small vector file can consume unbounded time and memory, and only a process can be terminated.
PDFium is also not thread-safe. Processes are reused, because startup takes as long as ten renders.
"""

import atexit
import errno
import faulthandler
import os
import pickle
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import BinaryIO
lazy import resource

from colorcat._utils.subprocesses import (
    CRASH_EXIT_CODES,
    PythonProcess,
    open_reply_pipe,
    send_message,
)
from colorcat.imaging.decoders.vector.options import RenderOptions
from colorcat.imaging.decoding import DecodedImage, DecodeOptions
from colorcat.imaging.failures import CORRUPT_REASON, DecodeError
from colorcat.imaging.limits import MAX_RENDER_BYTES, RENDER_TIMEOUT_SECONDS
lazy from colorcat.imaging.decoders.vector.pdf import render_pdf
lazy from colorcat.imaging.decoders.vector.svg import render_svg

type _RenderFunction = Callable[[bytes, RenderOptions], DecodedImage]

_OUT_OF_MEMORY_REASON = f"too large: rendering it would take over {MAX_RENDER_BYTES >> 30} GiB"


def decode_svg(file: BinaryIO, options: DecodeOptions) -> DecodedImage:
    """Render the SVG `file`, which may be compressed with gzip, at the size `options` requests."""
    return _render_in_process(render_svg, file, options)


def decode_pdf(file: BinaryIO, options: DecodeOptions) -> DecodedImage:
    """Render the first page of the PDF or Illustrator `file`, at the size `options` requests."""
    return _render_in_process(render_pdf, file, options)


def _render_in_process(
    render: _RenderFunction, file: BinaryIO, options: DecodeOptions
) -> DecodedImage:
    request = render, file.read(), RenderOptions.from_decode_options(options)
    process, deadline = _acquire_process(), time.monotonic() + RENDER_TIMEOUT_SECONDS
    try:
        process.send_message((*request, RENDER_TIMEOUT_SECONDS))
        reply: DecodedImage | Exception = process.receive_message()
    except EOFError, OSError, pickle.UnpicklingError:
        exit_code = process.close()
        raise _classify_exit(exit_code, timed_out=time.monotonic() >= deadline) from None
    except BaseException:
        process.close(0)
        raise
    _get_idle_processes(os.getpid()).append(process)
    if isinstance(reply, Exception):
        raise reply
    return reply


def _classify_exit(exit_code: int, *, timed_out: bool) -> Exception:
    if timed_out:
        return DecodeError(f"took more than {RENDER_TIMEOUT_SECONDS:g} seconds to render")
    if exit_code in CRASH_EXIT_CODES or exit_code == -signal.SIGABRT:
        return DecodeError("too large or too complex: it crashed the renderer")
    return OSError(errno.ECHILD, "its renderer was killed or could not start")


@cache
def _get_idle_processes(_pid: int) -> list[PythonProcess]:
    """Return the idle renderer processes. The cache key `_pid` gives each fork a separate list."""
    processes: list[PythonProcess] = []
    atexit.register(lambda: [process.close(0) for process in processes])
    return processes


def _acquire_process() -> PythonProcess:
    with suppress(IndexError):
        while (process := _get_idle_processes(os.getpid()).pop()).poll() is not None:
            process.close(0)
        return process
    return PythonProcess(_serve_requests)


def _serve_requests() -> None:
    """Render each request from standard input and send a reply, until end of file."""
    reply_pipe = open_reply_pipe()
    if sys.platform == "linux":
        with suppress(ValueError):  # The inherited limit is lower.
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_RENDER_BYTES, MAX_RENDER_BYTES))
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        render, file_bytes, options, timeout_seconds = pickle.load(sys.stdin.buffer)
        # This timer fires even while the renderer holds the GIL, or after the parent was killed.
        faulthandler.dump_traceback_later(timeout_seconds, exit=True)
        reply = _try_render(render, file_bytes, options)
        faulthandler.cancel_dump_traceback_later()
        send_message(reply_pipe, reply)


def _try_render(
    render: _RenderFunction, file_bytes: bytes, options: RenderOptions
) -> DecodedImage | Exception:
    try:
        return render(file_bytes, options)
    except (DecodeError, EOFError, ImportError, OSError) as error:
        return error
    except MemoryError:
        return DecodeError(_OUT_OF_MEMORY_REASON)
    except BaseException:  # A Rust panic is not an Exception, and lxml's errors cannot be pickled.
        return DecodeError(CORRUPT_REASON)
