"""Incremental indexing driven by file system events, with a periodic full rescan."""

import os
import threading
import time
from collections.abc import Callable, Collection, Container, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from colorcat.enums import RESCAN_INTERVAL_SECONDS
from colorcat.errors import InvalidValueError
from colorcat.indexing.pipeline import index_sources
from colorcat.indexing.report import IndexReport, ProgressCallback
from colorcat.indexing.roots import RootSet, read_directory_id, read_roots
from colorcat.sources.events import ChangeMonitor
from colorcat.sources.exclusions import MANIFEST_FILENAME, collect_exported_names, is_system_file
from colorcat.sources.fingerprint import FileFingerprint, read_local_fingerprint
from colorcat.sources.locations import (
    PathOrUrl,
    canonicalize_location,
    is_url,
    iter_ancestors,
    split_location,
)
from colorcat.storage.database import CatalogBusyError
from colorcat.storage.file_repository import FileRepository
from colorcat.storage.image_repository import ImageRepository
from colorcat.storage.records import DirectoryId, Root

EVENT_POLL_SECONDS = 0.25
ROOT_POLL_SECONDS = 3.0  # between checks for a mounted or unmounted drive

type _StatSignature = DirectoryId | FileFingerprint | None


class _StopRequestedError(Exception):
    """An exception that aborts an index run. Committed results are preserved."""


def watch_sources(
    repository: ImageRepository,
    paths: Sequence[PathOrUrl],
    *,
    k: int | None = None,
    exclude: Sequence[str] = (),
    jobs: int | None = None,
    stop: threading.Event | None = None,
    progress: ProgressCallback | None = None,
    on_report: Callable[[IndexReport], None] | None = None,
    rescan_every: float = RESCAN_INTERVAL_SECONDS,
) -> None:
    """Index `paths` (all roots if empty), and then index changes until `stop` is set.

    `on_report` receives the first report, and each later report that contains a change.
    `rescan_every` is the interval between full rescans, in seconds. `repository`, `k`, `exclude`,
    `jobs` and `progress` are passed to `index_sources`.

    Raises:
        InvalidValueError: `rescan_every` is not positive, or one of `paths` does not exist.
    """
    if not rescan_every > 0:
        raise InvalidValueError(f"the time between rescans must be > 0, got {rescan_every}")
    stop, on_report = stop or threading.Event(), on_report or (lambda report: None)

    def report_progress(finished_count: int, total_count: int | None) -> None:
        if stop.is_set():
            raise _StopRequestedError
        if progress:
            progress(finished_count, total_count)

    def run_index(sources: Sequence[PathOrUrl], **options: Any) -> IndexReport:
        while not stop.is_set():
            with suppress(CatalogBusyError):  # Each attempt waits briefly for the writer lock.
                return index_sources(
                    repository, sources, jobs=jobs, progress=report_progress, **options
                )
        raise _StopRequestedError

    with suppress(_StopRequestedError), closing(_WatchSet(repository, paths)) as watch_set:
        report = run_index(paths, k=k, exclude=exclude)
        watch_set.update_roots()
        on_report(report)
        report_filter, last_rescan_time = _ReportFilter(report), time.monotonic()
        while not stop.wait(EVENT_POLL_SECONDS):
            changed_paths, busy_paths = watch_set.collect_changes()
            if time.monotonic() - last_rescan_time > rescan_every:
                urls, local_paths = watch_set.list_rescan_targets()
                report = run_index(urls, changed_paths=local_paths, busy_paths=busy_paths)
                last_rescan_time, changed_paths = time.monotonic(), [*watch_set.signatures]
            elif changed_paths:
                report = run_index((), changed_paths=changed_paths, busy_paths=busy_paths)
            else:
                continue
            watch_set.update_roots()
            if new_report := report_filter.filter_report(report, changed_paths):
                on_report(new_report)


class _WatchSet:
    """The watched paths: the requested `paths`, and the roots that `paths` contain or link to."""

    def __init__(self, repository: ImageRepository, paths: Sequence[PathOrUrl]) -> None:
        self.signatures: dict[str, _StatSignature] = {}  # of each watched path, at its last check
        self._repository = repository
        self._requested_paths = list(map(canonicalize_location, paths))
        self._roots = RootSet()
        self._last_poll_time = time.monotonic()
        self._monitor = ChangeMonitor(self._is_relevant)
        self.update_roots(is_initial=True)  # A change during the first run must not be lost.

    def close(self) -> None:
        self._monitor.close()

    def update_roots(self, *, is_initial: bool = False) -> None:
        """Reload the roots and update the watches. Rescan new roots unless `is_initial`."""
        with self._repository.database.connect_reader() as connection:
            self._roots = read_roots(FileRepository(connection), include_single_files=False)
        watched_paths = set(self._requested_paths or self._roots)
        while nested_paths := [
            path for path, root in self._roots.items() if _is_newly_reachable(root, watched_paths)
        ]:
            watched_paths.update(nested_paths)
        for path in self.signatures.keys() - watched_paths:
            del self.signatures[path]
            self._monitor.remove_watch(path)
        for path in watched_paths - self.signatures.keys():
            self._renew_watch(path)
            if not is_initial:  # The root may have changed between the scan and the new watch.
                self._monitor.add_change(path)

    def list_rescan_targets(self) -> tuple[list[str], list[str] | None]:
        """Return the `paths` and `changed_paths` arguments of `index_sources` for a full rescan."""
        if not self._requested_paths:
            return [], None
        paths = [
            path
            for path in self.signatures
            if path not in self._roots or not self._roots[path].discovered_from
        ]
        return list(filter(is_url, paths)), [path for path in paths if not is_url(path)]

    def collect_changes(self) -> tuple[list[str], list[str]]:
        """Return (paths that are ready to scan, paths of files that are still being written)."""
        if time.monotonic() - self._last_poll_time > ROOT_POLL_SECONDS:
            self._poll_signatures()
        changed_paths, busy_paths = self._monitor.collect_changes()
        self._roots = RootSet(self._roots)  # A new instance has no outdated manifests.
        list_exported_names = cache(
            partial(collect_exported_names, read_exports=self._roots.export_reader)
        )
        scan_paths = {
            self._get_scan_path(path)
            for path in changed_paths
            if path in self.signatures or self._is_visited_by_rescan(path, list_exported_names)
        }
        for path in self.signatures.keys() & scan_paths:
            self._renew_watch(path)  # The path is scanned next, so no change is lost.
        return sorted(scan_paths), [path for path in busy_paths if not os.path.isdir(path)]

    def _renew_watch(self, path: str) -> None:
        self.signatures[path] = _read_stat_signature(path)
        self._monitor.add_watch(path)

    def _get_scan_path(self, changed_path: str) -> str:
        """Return the path of the offline root that owns `changed_path`, or else `changed_path`.

        Only a full scan restores an offline root.
        """
        root = self._roots.find_owner(changed_path)
        return root.path if root and root.offline else changed_path

    def _poll_signatures(self) -> None:
        """Poll `signatures` for changes without events: mounts, unmounts and single-file edits."""
        self._last_poll_time = time.monotonic()
        for path, signature in self.signatures.items():
            if _read_stat_signature(path) != signature:
                self._renew_watch(path)
                is_file = isinstance(self.signatures[path], FileFingerprint)
                self._monitor.add_change(path, delay_seconds=ROOT_POLL_SECONDS if is_file else 0)

    def _is_relevant(self, path: str) -> bool:
        _, name = split_location(path)
        is_catalog_file = path in self._repository.database.database_files
        return not (is_catalog_file or name.startswith(MANIFEST_FILENAME) or is_system_file(name))

    def _is_visited_by_rescan(
        self, path: str, list_exported_names: Callable[[str, str], Container[str]]
    ) -> bool:
        root = self._roots.find_covering_root(path)
        directory, name = os.path.split(path)
        return root is not None and name not in list_exported_names(root.path, directory)


def _is_newly_reachable(root: Root, watched_paths: Container[str]) -> bool:
    """Return True if `root` is unwatched, and its path or link is below one of `watched_paths`."""
    ancestors = iter_ancestors(root.discovered_from or root.path)
    return root.path not in watched_paths and any(path in watched_paths for path in ancestors)


def _read_stat_signature(location: str) -> _StatSignature:
    if is_url(location):
        return None
    if os.path.isdir(location):
        return read_directory_id(location)
    return read_local_fingerprint(location)


class _ReportFilter:
    """A filter that reports each failure and offline root only once."""

    def __init__(self, first_report: IndexReport) -> None:
        self._failures = set(first_report.failed)
        self._offline_paths = set(first_report.offline)

    def filter_report(
        self, report: IndexReport, scanned_paths: Collection[str]
    ) -> IndexReport | None:
        """Return `report` without previously reported failures, or None if it contains no change.

        An offline root in `scanned_paths` is online again unless `report` lists the root.
        """
        new_failures = [failure for failure in report.failed if failure not in self._failures]
        offline_paths = self._offline_paths.difference(scanned_paths).union(report.offline)
        change_counts = report.added, report.updated, report.moved, report.missing
        has_changes = any(change_counts) or new_failures or offline_paths != self._offline_paths
        self._failures.update(new_failures)
        self._offline_paths = offline_paths
        return replace(report, failed=new_failures) if has_changes else None
