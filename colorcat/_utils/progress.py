"""The notice and the progress callback for kernel compilation. This module imports no numba."""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache

log = logging.getLogger(__name__)

# The callback's arguments are the number of compiled stages and the total number of stages.
compilation_progress: ContextVar[Callable[[int, int], None]] = ContextVar(
    "compilation_progress", default=lambda completed_count, total_count: None
)


@cache
def log_compilation_notice() -> None:
    """Log, once per process, that kernels are being compiled."""
    log.info("Compiling for this machine. This happens once for each feature.")
