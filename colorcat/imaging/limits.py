"""Limits on image size and decoder resources, and bounded buffering of non-seekable input."""

import errno
import io
import os
import stat
import threading
import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

from colorcat.errors import UnreadableImageError

MAX_PIXELS = 300_000_000
MAX_FILE_SIZE = 2 * 2**30
MAX_DECODE_BYTES = 16 * 2**30  # Only an image with very many channels reaches it.
MAX_SVG_SIZE = 256 * 2**20  # bytes, after decompression
MAX_RENDER_BYTES = 4 * 2**30  # enough for a vector file that embeds an image of MAX_PIXELS
RENDER_TIMEOUT_SECONDS = 30.0  # below a worker's timeout, so that the worker survives
LARGE_DECODE_BYTES = 256 * 2**20  # Decodes that need more memory run one at a time.
_PIPE_TIMEOUT_SECONDS = 2.0  # allows for a writer that starts at the same time as the reader


@dataclass(frozen=True)
class DecodeResources:
    """The resources that concurrent decodes share."""

    lock: AbstractContextManager[Any]  # held during a decode that exceeds LARGE_DECODE_BYTES
    thread_count: int | None = None  # per decode; None uses every core


DEFAULT_RESOURCES = DecodeResources(threading.Lock())


def check_file_size(name: str, file_size: int) -> None:
    """Raise UnreadableImageError for the file `name` if `file_size` exceeds MAX_FILE_SIZE."""
    if file_size > MAX_FILE_SIZE:
        reason = f"too large: the limit is {MAX_FILE_SIZE >> 30} GiB a file"
        raise UnreadableImageError(name, reason)


def open_file(path: str | os.PathLike[str]) -> BinaryIO:
    """Open `path` as a seekable binary file. A named pipe is buffered in memory.

    Raises:
        OSError: The file cannot be opened, or the pipe has no writer within the timeout.
    """
    if os.name == "nt" or not stat.S_ISFIFO(os.stat(path).st_mode):
        return open(path, "rb")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        os.set_blocking(pipe.fileno(), True)  # Now a read waits only while there is a writer.
        deadline = time.monotonic() + _PIPE_TIMEOUT_SECONDS
        while not pipe.peek(1):
            if time.monotonic() > deadline:
                raise OSError(errno.ENXIO, "nothing is writing to this pipe", os.fspath(path))
            time.sleep(0.02)
        return buffer_pipe(pipe)


def ensure_seekable(stream: BinaryIO) -> BinaryIO:
    """Rewind and return `stream`, or return a buffered copy if `stream` is not a seekable file."""
    with suppress(AttributeError):
        if stream.seekable():
            stream.seek(0)
            with suppress(io.UnsupportedOperation):
                stream.fileno()  # Pillow calls it, and a tar member raises AttributeError.
            return stream
    return buffer_pipe(stream)


def buffer_pipe(pipe: BinaryIO) -> BinaryIO:
    """Copy `pipe` into a seekable buffer, stopping once the buffer exceeds MAX_FILE_SIZE."""
    buffer = io.BytesIO()
    while buffer.tell() <= MAX_FILE_SIZE and (chunk := pipe.read(2**20)):
        buffer.write(chunk)
    buffer.seek(0)
    return buffer
