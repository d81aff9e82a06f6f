"""Timing, CPU affinity and result tables for the benchmarks."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


def time_best_runs(*functions: Callable[[], object], rounds: int = 3) -> list[float]:
    """Return the minimum seconds of each of `functions` over `rounds` interleaved runs."""
    min_seconds = [float("inf")] * len(functions)
    for _ in range(rounds):
        for index, function in enumerate(functions):
            start = time.perf_counter()
            function()
            min_seconds[index] = min(min_seconds[index], time.perf_counter() - start)
    return min_seconds


@contextmanager
def limit_cores(core_count: int) -> Iterator[None]:
    """Restrict this process's threads and child processes to `core_count` cores (Linux)."""
    original_cores = os.sched_getaffinity(0)
    _set_affinity(set(sorted(original_cores)[:core_count]))
    try:
        # BLAS threads that outnumber the cores spin on each other, and take 20 times as long.
        with threadpool_limits(core_count):
            yield
    finally:
        _set_affinity(original_cores)


def _set_affinity(cores: set[int]) -> None:
    for thread_id in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread_id), cores)


def print_heading(title: str) -> None:
    print(f"\n### {title}\n\n| Figure | Measured | Target | From |\n|---|---|---|---|", flush=True)


def print_result(
    figure: str,
    value: float,
    unit: str = "×",
    *,
    minimum: float | None = None,
    maximum: float | None = None,
    detail: str = "",
) -> None:
    """Print a Markdown table row with `figure`, its `value` in `unit`, the target and `detail`.

    The row is marked as missed if `value` is below `minimum` or above `maximum`.
    """
    target, meets_target = "", True
    if minimum is not None:
        target, meets_target = f"≥ {minimum:g}{unit}", value >= minimum
    if maximum is not None:
        target, meets_target = f"≤ {maximum:g}{unit}", value <= maximum
    value_text = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    marker = "" if meets_target else " (missed)"
    print(f"| {figure} | {value_text}{unit}{marker} | {target} | {detail} |", flush=True)
