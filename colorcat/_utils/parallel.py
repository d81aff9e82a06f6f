"""Data-parallel loops on a shared thread pool."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise


def get_core_count() -> int:
    """Return the number of cores that this process may run on."""
    return os.process_cpu_count() or 1


def map_slices[Result](
    function: Callable[[slice], Result], length: int, *, min_chunk_size: int
) -> list[Result]:
    """Return the results of `function` on consecutive slices of range(`length`), one per core.

    `function` should release the GIL. No slice is shorter than `min_chunk_size`, so a small input
    is processed on the calling thread.
    """
    chunk_count = max(1, min(get_core_count(), length // min_chunk_size))
    bounds = [length * index // chunk_count for index in range(chunk_count + 1)]
    first_chunk, *other_chunks = (slice(start, stop) for start, stop in pairwise(bounds))
    futures = [_get_thread_pool(os.getpid()).submit(function, chunk) for chunk in other_chunks]
    return [function(first_chunk), *(future.result() for future in futures)]


@cache
def _get_thread_pool(_pid: int) -> ThreadPoolExecutor:
    """Return the thread pool of process `_pid`.

    A forked child inherits no threads from its parent.
    """
    return ThreadPoolExecutor(get_core_count(), thread_name_prefix="colorcat")
