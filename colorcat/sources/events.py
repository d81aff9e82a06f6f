"""Debounced file system events."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from colorcat.errors import describe_os_error
from colorcat.sources.locations import iter_ancestors

_HAS_CLOSE_EVENTS = sys.platform == "linux"

DEBOUNCE_SECONDS = 1.0 if _HAS_CLOSE_EVENTS else 3.0  # time without events before a file is read
STALL_SECONDS = 60.0  # time without events before a file that is still open is read

_EVENT_TYPES: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileMovedEvent, events.FileDeletedEvent),
    *(events.DirCreatedEvent, events.DirMovedEvent, events.DirDeletedEvent),
    *(events.FileModifiedEvent, events.FileAttribEvent, events.FileClosedEvent),
    events.EventsLostEvent,
]

logger = logging.getLogger(__name__)


class _Change(NamedTuple):
    event_time: float
    is_open: bool = False  # True until a close event arrives
    size: int | None = None  # at the last event that found the file complete

    def is_debounced(self, now: float) -> bool:
        return now - self.event_time >= (STALL_SECONDS if self.is_open else DEBOUNCE_SECONDS)


class ChangeMonitor(events.FileSystemEventHandler):
    """A collector of the changed paths in watched directories for which `is_relevant` is True."""

    def __init__(self, is_relevant: Callable[[str], bool]) -> None:
        self._is_relevant = is_relevant
        self._pending_changes: dict[str, _Change] = {}
        self._lock = threading.Lock()
        self._watches: dict[str, ObservedWatch] = {}
        self._observer = Observer()
        self._observer.start()

    def close(self) -> None:
        """Stop the observer thread."""
        self._observer.stop()
        self._observer.join()

    def remove_watch(self, directory: str) -> None:
        """Remove the watch on `directory`, if any."""
        if watch := self._watches.pop(directory, None):
            with suppress(KeyError):
                self._observer.unschedule(watch)

    def add_watch(self, directory: str) -> None:
        """Watch `directory` recursively, discarding its existing watch and pending change."""
        self.remove_watch(directory)
        with self._lock:
            self._pending_changes.pop(directory, None)
        if not os.path.isdir(directory):
            return
        try:
            watch = self._observer.schedule(
                self, directory, recursive=True, event_filter=_EVENT_TYPES
            )
            self._watches[directory] = watch
        except OSError as error:
            logger.warning(
                "%s cannot be watched and is only rescanned periodically: %s",
                directory,
                describe_os_error(error),
            )

    def collect_changes(self) -> tuple[list[str], list[str]]:
        """Return (debounced paths, pending paths), and dequeue the debounced paths."""
        now = time.monotonic()
        with self._lock:
            ready_paths = [
                path for path, change in self._pending_changes.items() if change.is_debounced(now)
            ]
            for path in ready_paths:
                del self._pending_changes[path]
            return ready_paths, list(self._pending_changes)

    def add_change(self, path: str, *, delay_seconds: float = 0) -> None:
        """Record a change to `path`, whose debounce interval starts after `delay_seconds`."""
        with self._lock:
            self._pending_changes[path] = _Change(time.monotonic() + delay_seconds)

    def on_moved(self, event: events.DirMovedEvent | events.FileMovedEvent) -> None:
        """Queue a rescan of watched ancestors if `event` moves a directory with pending changes.

        inotify watches are added by path, so the newest subdirectories may have no watch.
        """
        if event.is_directory and not event.is_synthetic:
            prefix = os.path.join(os.fsdecode(event.src_path), "")
            with self._lock:
                was_changing = any(path.startswith(prefix) for path in self._pending_changes)
            if was_changing:
                for directory in filter(self._watches.__contains__, iter_ancestors(prefix)):
                    self.add_change(directory)

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        """Record the paths of `event`. The path of an EventsLostEvent is the watched directory."""
        paths = map(os.fsdecode, filter(None, (event.src_path, event.dest_path)))
        for path in filter(self._is_relevant, paths):
            with self._lock:
                change = self._pending_changes[path] = _apply_event(
                    event, path, self._pending_changes.get(path)
                )
                # Activity in a new directory restarts the directory's debounce interval.
                for directory in filter(self._pending_changes.__contains__, iter_ancestors(path)):
                    self._pending_changes[directory] = _Change(change.event_time)


def _apply_event(
    event: events.FileSystemEvent, path: str, previous_change: _Change | None
) -> _Change:
    """Return the state of `path` after `event`, given its `previous_change` state."""
    now = time.monotonic()
    if event.is_directory or not _HAS_CLOSE_EVENTS:
        return _Change(now)
    try:
        file_size = os.lstat(path).st_size
    except OSError:
        return _Change(now)
    was_open = previous_change is not None and previous_change.is_open
    has_new_size = previous_change is None or previous_change.size != file_size
    match event:
        case events.FileCreatedEvent():  # A move or link has no close event.
            return _Change(now, is_open=file_size == 0 or was_open)
        case events.FileAttribEvent():
            return _Change(now, is_open=was_open, size=file_size)
        case events.FileModifiedEvent() if has_new_size:  # Otherwise only the mtime was set.
            return _Change(now, is_open=True)
    return _Change(now, size=file_size)
