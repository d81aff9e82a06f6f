"""Warnings about a query's result, such as the images that a filter could not test."""

import logging
from contextvars import ContextVar

log = logging.getLogger(__name__)

# The warnings of this context's queries, for a caller that returns them with its results.
query_warnings: ContextVar[frozenset[str]] = ContextVar("query_warnings", default=frozenset())


def add_query_warning(message: str) -> None:
    """Log `message` and record it in `query_warnings`."""
    query_warnings.set(query_warnings.get() | {message})
    log.info(message)
