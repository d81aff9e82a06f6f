"""Daemon threads for file system I/O, which may block indefinitely on a stalled drive.

Unlike the threads of a ThreadPoolExecutor, daemon threads do not delay interpreter exit.
"""

import asyncio
import socket
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from typing import BinaryIO, cast

from fastapi import Request, Response
from starlette.requests import ClientDisconnect

_CHUNK_BYTES = 2**20


class BlockingRunner:
    """Runs blocking request handlers, at most `max_threads` at a time."""

    def __init__(self, max_threads: int) -> None:
        self._semaphore = asyncio.Semaphore(max_threads)

    async def run_handler(self, request: Request, handler: Callable[[], Response]) -> Response:
        """Run `handler` in a thread, and return the response.

        Raises:
            ClientDisconnect: The client disconnected while `request` was queued.
        """
        async with self._semaphore:
            if await request.is_disconnected():  # The image was scrolled out of view.
                raise ClientDisconnect
            return await asyncio.wrap_future(run_in_thread(handler))


async def stream_output(write_content: Callable[[BinaryIO], object]) -> AsyncIterator[bytes]:
    """Yield the bytes that `write_content` writes in a background thread.

    Writes block while the client is slow, and fail after the client disconnects.
    """
    read_socket, write_socket = socket.socketpair()

    def write_to_socket() -> None:
        with write_socket, write_socket.makefile("wb") as output:
            write_content(cast(BinaryIO, output))

    future = run_in_thread(write_to_socket)
    with read_socket:
        read_socket.setblocking(False)
        while chunk := await asyncio.get_running_loop().sock_recv(read_socket, _CHUNK_BYTES):
            yield chunk
    # Re-raising aborts the connection, so that the client can detect a truncated download.
    await asyncio.wrap_future(future)


def run_in_thread[Result](function: Callable[[], Result]) -> Future[Result]:
    """Call `function` in a new daemon thread, and return a future of the result."""

    def set_outcome() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()
    threading.Thread(target=set_outcome, daemon=True).start()
    return future
