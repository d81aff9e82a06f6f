"""Background indexing for `colorcat serve PATH`."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from colorcat.api.catalog import Catalog
from colorcat.indexing.report import IndexReport
from colorcat.web.threads import run_in_thread

_STARTUP_TIMEOUT_SECONDS = 1  # enough for an invalid path to fail before a browser opens
_SHUTDOWN_TIMEOUT_SECONDS = 5  # A stalled drive must not block the exit.


class BackgroundIndexer:
    """Indexes and watches `paths` in a thread.

    Attributes:
        progress: The `done` and `total` file counts of the current run, or None when idle.
    """

    def __init__(
        self, catalog_path: Path, paths: Sequence[str], on_report: Callable[[IndexReport], None]
    ) -> None:
        self.progress: dict[str, int | None] | None = {"done": 0, "total": None}
        self._catalog_path = catalog_path
        self._paths = paths
        self._on_report = on_report
        self._started_event = threading.Event()
        self._stop_event = threading.Event()

    @contextmanager
    def run_in_background(self, on_exit: Callable[[], None]) -> Iterator[None]:
        """Index for the duration of the `with` block, and re-raise any error of the thread.

        Args:
            on_exit: Called when the thread ends, with or without an error.
        """
        future = run_in_thread(self._watch_paths)
        future.add_done_callback(lambda _: self._started_event.set())
        future.add_done_callback(lambda _: on_exit())
        try:
            self._started_event.wait(_STARTUP_TIMEOUT_SECONDS)
            if future.done():
                future.result()
            yield
        finally:
            self._stop_event.set()
            with suppress(TimeoutError):
                future.result(_SHUTDOWN_TIMEOUT_SECONDS)

    def _watch_paths(self) -> None:
        with Catalog.open(self._catalog_path) as catalog:
            catalog.watch(
                self._paths,
                stop=self._stop_event,
                progress=self._update_progress,
                on_report=self._handle_report,
            )

    def _update_progress(self, finished_count: int, total_count: int | None) -> None:
        self.progress = (
            None
            if finished_count == total_count
            else {"done": finished_count, "total": total_count}
        )
        self._started_event.set()

    def _handle_report(self, report: IndexReport) -> None:
        self.progress = None
        self._started_event.set()
        self._on_report(report)
