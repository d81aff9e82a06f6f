"""Synchronizing an export directory with a plan. Only files in the manifest are ever changed."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from posixpath import dirname
from typing import NamedTuple

from colorcat._utils.atomic_write import remove_temporary_files
from colorcat.errors import ColorcatError, UnreadableImageError, describe_os_error
from colorcat.export.directory_sync.entries import (
    create_entry,
    find_shared_stems,
    get_entry_path,
    is_identical_copy,
    locate_entries,
    mark_created,
    read_entry_fingerprint,
    resolve_actual_path,
    sort_entries_for_reading,
)
from colorcat.export.directory_sync.manifest import Entry, read_manifest, write_manifest
from colorcat.export.directory_sync.plans import Plan, get_label_directory

type ErrorHandler = Callable[[ColorcatError], None]


class DirectoryReport(NamedTuple):
    """The changes that an export made to a directory of links or copies."""

    directory: Path
    exported: int  # images of the result that are in the directory
    removed: int
    kept: int  # copies outside the result that have a sidecar or no identical original
    moved: int  # labeled images that stay where the user moved them


class DirectorySync:
    """A synchronizer for one export directory, with its `manifest` and `existing_entries`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.manifest = read_manifest(directory)
        self.existing_entries = locate_entries(directory, self.manifest.entries)
        self._find_shared_stems = cache(find_shared_stems)

    def apply_plan(
        self, plan: Plan, *, link: bool, on_error: ErrorHandler | None = None
    ) -> DirectoryReport:
        """Create, rename and remove entries to match `plan`. The next call recovers from a crash.

        Args:
            plan: The target state.
            link: Whether to create links instead of copies.
            on_error: Called with the error of each unreadable image. None raises the error.

        Raises:
            ColorcatError: The directory cannot be written.
        """
        try:
            return self._synchronize_entries(plan, link=link, on_error=on_error)
        except OSError as error:
            reason = describe_os_error(error)
            raise ColorcatError(f"cannot write in {self.directory}: {reason}") from error

    def _synchronize_entries(
        self, plan: Plan, *, link: bool, on_error: ErrorHandler | None
    ) -> DirectoryReport:
        sources = {entry.source for entry in plan.entries}
        self._update_moved_sources(plan)
        self._apply_user_moves(plan, sources)
        up_to_date_entries, pending_entries, stale_entries = self._diff_entries(plan, link=link)
        planned_entries = up_to_date_entries + pending_entries
        omitted_entries = self._find_omitted_entries(plan, sources)
        if not self._keeps_clustering(plan):
            for entry in stale_entries:
                entry.cluster_name = None
        self._prepare_directory(plan, pending_entries)
        if pending_entries:
            self._save_manifest(omitted_entries, stale_entries + planned_entries)

        renamable_copies = self._find_renamable_copies(stale_entries, pending_entries)
        obsolete_entries = [
            entry for entry in stale_entries if renamable_copies.get(entry.source) is not entry
        ]
        retained_entries = [
            entry
            for entry in sort_entries_for_reading(obsolete_entries)
            if not self._remove_entry(entry, sources)
        ]
        for entry in sort_entries_for_reading(pending_entries):
            try:
                self._add_entry(entry, renamable_copies.pop(entry.source, None))
            except UnreadableImageError as error:
                if on_error is None:
                    raise
                on_error(error)

        exported_paths = {entry.actual_path for entry in planned_entries if entry.inode is not None}
        retained_entries = [
            entry for entry in retained_entries if entry.actual_path not in exported_paths
        ]
        self._remove_empty_subdirectories(plan)
        self._save_manifest(omitted_entries, retained_entries + planned_entries)
        return DirectoryReport(
            self.directory,
            exported=len(exported_paths),
            removed=len(obsolete_entries) - len(retained_entries),
            kept=len(retained_entries),
            moved=sum(entry.is_moved for entry in plan.entries),
        )

    def _update_moved_sources(self, plan: Plan) -> None:
        """Update the source of each copy whose original moved to a path in `plan`, for reuse."""
        copies = [entry for entry in self.existing_entries.values() if entry.source_fingerprint]
        orphan_by_fingerprint = {
            copy.source_fingerprint: copy for copy in copies if not os.path.exists(copy.source)
        }
        copied_sources = {copy.source for copy in copies}
        for source in (entry.source for entry in plan.entries):
            if orphan_by_fingerprint and source not in copied_sources:
                orphan = orphan_by_fingerprint.get(read_entry_fingerprint(source))
                if orphan and is_identical_copy(self._get_path(orphan), source):
                    orphan.source = source

    def _apply_user_moves(self, plan: Plan, sources: set[str]) -> None:
        """Set the paths that the user chose in `plan`, which exports `sources`.

        If `plan.keeps_moves` is False, clear `is_moved` in the manifest instead.
        """
        moved_entries = [entry for entry in self.manifest.entries if entry.is_moved]
        if not plan.keeps_moves:
            for entry in moved_entries:
                entry.is_moved = False
            return
        moved_paths = {entry.source: entry.planned_path for entry in moved_entries}
        orphan_paths = {
            entry.content_hash: entry.planned_path
            for entry in moved_entries
            if entry.content_hash and entry.source not in sources
            if not os.path.exists(entry.source)
        }
        for entry in plan.entries:
            is_manual = entry.source in plan.manual_sources
            if is_manual and entry.content_hash in orphan_paths:
                moved_paths.setdefault(entry.source, orphan_paths.pop(entry.content_hash))
            if path := moved_paths.get(entry.source):
                has_same_label = get_label_directory(path) == get_label_directory(
                    entry.planned_path
                )
                if has_same_label or not is_manual:
                    entry.planned_path, entry.is_moved = path, True

    def _diff_entries(self, plan: Plan, *, link: bool) -> tuple[list[Entry], ...]:
        """Compare `plan` with the existing entries whose `is_link` equals `link`.

        Returns:
            Three lists: the up-to-date entries, the entries to create, and the stale entries.
        """
        entry_by_key = {
            (entry.source, entry.planned_path): entry
            for entry in self.existing_entries.values()
            if entry.is_link == link
        }
        stale_entry_by_path = dict(self.existing_entries)
        up_to_date_entries, pending_entries = [], []
        for planned_entry in plan.entries:
            entry = entry_by_key.get((planned_entry.source, planned_entry.planned_path))
            if entry and not self._has_source_changed(entry):
                entry.cluster_name = planned_entry.cluster_name
                entry.content_hash = planned_entry.content_hash
                up_to_date_entries.append(entry)
                stale_entry_by_path.pop(entry.actual_path, None)
            else:
                planned_entry.actual_path, planned_entry.is_link = planned_entry.planned_path, link
                pending_entries.append(planned_entry)
        return up_to_date_entries, pending_entries, list(stale_entry_by_path.values())

    def _find_omitted_entries(self, plan: Plan, sources: set[str]) -> list[Entry]:
        """Return the entries outside `plan` and `sources` whose cluster or path must persist."""
        keeps_clustering = self._keeps_clustering(plan)
        planned_paths = {entry.planned_path for entry in plan.entries}
        return [
            entry
            for entry in self.manifest.entries
            if entry.is_moved or (keeps_clustering and entry.cluster_name)
            if entry.source not in sources and entry.planned_path not in planned_paths
        ]

    def _find_renamable_copies(
        self, stale_entries: list[Entry], pending_entries: list[Entry]
    ) -> dict[str, Entry]:
        """Return, by source, the `stale_entries` that can be renamed to `pending_entries`."""
        pending_sources = {(entry.source, entry.is_link) for entry in pending_entries}
        pending_paths = {entry.planned_path for entry in pending_entries}
        return {
            entry.source: entry
            for entry in stale_entries
            if (entry.source, entry.is_link) in pending_sources
            and entry.planned_path not in pending_paths
            and self._is_unedited_copy(entry)
            and read_entry_fingerprint(entry.source) in (None, entry.source_fingerprint)
            and not self._has_sidecar(entry)
        }

    def _prepare_directory(self, plan: Plan, pending_entries: list[Entry]) -> None:
        """Create the export directory, and update the manifest in memory.

        Record `plan.clustering`, and the new subdirectories that `pending_entries` need.
        """
        parent_directories = {dirname(entry.planned_path) for entry in pending_entries}
        for subdirectory in sorted(parent_directories - set(self.manifest.subdirectories)):
            if not self._has_subdirectory(subdirectory):
                self.manifest.subdirectories.append(subdirectory)
        self.manifest.clustering = plan.clustering
        self.directory.mkdir(parents=True, exist_ok=True)
        remove_temporary_files(self.directory)

    def _add_entry(self, entry: Entry, renamable_copy: Entry | None) -> None:
        if not resolve_actual_path(self.directory, entry):
            if not os.path.isdir(parent_directory := os.path.dirname(self._get_path(entry))):
                os.makedirs(parent_directory)
            if renamable_copy:
                os.rename(self._get_path(renamable_copy), self._get_path(entry))
            else:
                create_entry(self.directory, entry)
        elif renamable_copy:
            self._remove_entry(renamable_copy, protected_paths=set())
        mark_created(self.directory, entry)
        if renamable_copy:
            entry.source_fingerprint = renamable_copy.source_fingerprint

    def _remove_entry(self, entry: Entry, protected_paths: set[str]) -> bool:
        """Delete the file of `entry` if that loses no data. Return True if the file was deleted.

        A symbolic link is always removable. A copy must be identical to its source, have no sidecar
        and not be in `protected_paths`.
        """
        path = self._get_path(entry)
        is_removable = os.path.islink(path) or (
            os.path.realpath(path) not in protected_paths
            and not self._has_sidecar(entry)
            and is_identical_copy(path, entry.source)
        )
        if is_removable:
            os.unlink(path)
        return is_removable

    def _remove_empty_subdirectories(self, plan: Plan) -> None:
        clusters = plan.clustering.clusters.values() if plan.clustering else ()
        subdirectories = self.manifest.subdirectories
        cluster_directories = {cluster.directory for cluster in clusters}
        for subdirectory in set(subdirectories) - cluster_directories - {""}:
            with suppress(OSError):  # The subdirectory is not empty.
                (self.directory / subdirectory).rmdir()
        self.manifest.subdirectories = list(filter(self._has_subdirectory, subdirectories))

    def _save_manifest(self, omitted_entries: list[Entry], entries: list[Entry]) -> None:
        """Write `entries` to the manifest, with placeholders for the other `omitted_entries`."""
        entry_ids = set(map(id, entries)) if omitted_entries else set()
        placeholders = [
            replace(entry, inode=None, fingerprint=None, source_fingerprint=None)
            for entry in omitted_entries
            if id(entry) not in entry_ids
        ]
        self.manifest.entries = placeholders + entries
        write_manifest(self.directory, self.manifest)

    def _has_source_changed(self, entry: Entry) -> bool:
        """Return True if `entry` is an unedited copy whose source now has different content."""
        if entry.source_fingerprint is None:
            return False
        fingerprint = read_entry_fingerprint(entry.source)
        if fingerprint not in (None, entry.source_fingerprint) and self._is_unedited_copy(entry):
            if not is_identical_copy(self._get_path(entry), entry.source):
                return True
            entry.source_fingerprint = fingerprint
        return False

    def _keeps_clustering(self, plan: Plan) -> bool:
        return plan.clustering is not None and plan.clustering is self.manifest.clustering

    def _is_unedited_copy(self, entry: Entry) -> bool:
        fingerprint = entry.fingerprint
        return fingerprint is not None and fingerprint == read_entry_fingerprint(
            self._get_path(entry)
        )

    def _has_sidecar(self, entry: Entry) -> bool:
        path = Path(self._get_path(entry))
        return path.stem.casefold() in self._find_shared_stems(path.parent)

    def _has_subdirectory(self, subdirectory: str) -> bool:
        return (self.directory / subdirectory).is_dir()

    def _get_path(self, entry: Entry) -> str:
        return get_entry_path(self.directory, entry)
