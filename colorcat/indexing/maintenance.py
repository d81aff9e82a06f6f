"""Pruning missing files from a catalog, and relocating directories that have moved."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, partial

from colorcat.errors import InvalidValueError
from colorcat.indexing.availability import AvailabilityChecker, is_file_missing
from colorcat.indexing.change_detection import has_same_size_and_version, is_unmodified_copy
from colorcat.indexing.report import sort_for_report
from colorcat.indexing.roots import RootSet, read_roots
from colorcat.sources.fingerprint import NO_FINGERPRINT, SourceType, read_local_fingerprint
from colorcat.sources.locations import (
    PathOrUrl,
    canonicalize_location,
    directory_to_prefix,
    iter_ancestors,
    split_location,
)
from colorcat.sources.opening import get_source_type
from colorcat.storage.file_repository import FileRepository
from colorcat.storage.image_repository import ImageRepository
from colorcat.storage.records import Root
from colorcat.storage.schema import FileState
from colorcat.storage.writer import CatalogWriter, open_writer


@dataclass(frozen=True)
class PruneReport:
    """The records that a prune deleted from the catalog, or would delete in a dry run.

    Attributes:
        files: The deleted images.
        roots: The offline roots that were deleted on the caller's request.
        offline: The offline roots that were kept.
        kept: The missing images that were kept because they have metadata.
    """

    files: list[str]
    roots: list[str]
    offline: list[str]
    kept: list[str]


def prune_catalog(
    repository: ImageRepository,
    roots: Iterable[PathOrUrl] = (),
    *,
    dry_run: bool = False,
    forget_metadata: bool = False,
) -> PruneReport:
    """Delete the catalog's records of missing files.

    Args:
        repository: The catalog.
        roots: If given, the only locations to prune. An offline root in `roots` is deleted.
        dry_run: If True, the catalog is not modified.
        forget_metadata: If True, images that have metadata are deleted too.

    Raises:
        InvalidValueError: One of `roots` is not in the catalog.
    """
    requested_paths = {canonicalize_location(root) for root in roots}
    if dry_run:
        with repository.database.connect_reader() as connection:
            return _PrunePlan(
                FileRepository(connection), requested_paths, forget_metadata=forget_metadata
            ).report
    with open_writer(repository) as writer:
        plan = _PrunePlan(writer.files, requested_paths, forget_metadata=forget_metadata)
        with writer.transaction():
            writer.mark_missing(plan.locations, delete=True, forget_metadata=forget_metadata)
            writer.set_roots(plan.remaining_roots)
            writer.delete_orphans()
        writer.erase_deleted_rows()  # A deleted URL may contain a secret.
    return plan.report


class _PrunePlan:
    """The records to prune, computed from the current file system state, not the last scan."""

    def __init__(
        self, file_repository: FileRepository, requested_paths: set[str], *, forget_metadata: bool
    ) -> None:
        self._file_repository, self._requested_paths = file_repository, requested_paths
        self._roots = read_roots(file_repository)
        self._is_online = cache(AvailabilityChecker(file_repository, self._roots).is_online)
        self._find_parent = cache(self._roots.find_parent)
        for path in requested_paths - self._roots.keys():
            if not file_repository.contains_location(path):
                raise InvalidValueError(f"{path} is not in the catalog; see colorcat stats")
        image_ids_by_location = {
            image.location: image.id
            for image in file_repository.list_images()
            if self._should_prune(image.location, is_stale=image.state == FileState.MISSING)
        }
        retained_locations = {
            location
            for location, image_id in image_ids_by_location.items()
            if not forget_metadata and file_repository.has_metadata(image_id)
        }
        self.locations = {*image_ids_by_location, *self._list_pruned_failures()}
        offline_paths = {
            path
            for path, root in self._roots.items()
            if root.source_type != SourceType.FILE and not self._is_online(root)
        }
        deleted_root_paths = {
            path
            for path in offline_paths & requested_paths
            if not any(
                os.path.isfile(image.location) for image in file_repository.list_images(path)
            )
        }
        self.remaining_roots = [
            root
            for path, root in self._roots.items()
            if path not in deleted_root_paths
            if root.source_type != SourceType.FILE or path not in self.locations
        ]
        self.report = PruneReport(
            files=sort_for_report(image_ids_by_location.keys() - retained_locations),
            roots=sort_for_report(deleted_root_paths),
            offline=sort_for_report(offline_paths - requested_paths),
            kept=sort_for_report(retained_locations),
        )

    def _list_pruned_failures(self) -> list[str]:
        locations = []
        for failure in self._file_repository.list_read_failures():
            was_never_reached = (
                failure.fingerprint == NO_FINGERPRINT
                and not failure.is_permanent
                and not self._file_repository.find_entry(failure.location)[0]
            )
            if self._should_prune(failure.location, is_stale=was_never_reached):
                locations.append(failure.location)
        return locations

    def _should_prune(self, location: str, *, is_stale: bool) -> bool:
        requested_paths = self._requested_paths
        if requested_paths and requested_paths.isdisjoint([location, *iter_ancestors(location)]):
            return False
        root = self._roots.get(location) or self._find_parent(split_location(location)[0] + "*")
        if root and not self._is_online(root):
            is_requested = root.path in requested_paths or (
                root.source_type == SourceType.FILE and bool(requested_paths)
            )
            return is_requested and not os.path.isfile(location)  # An existing file is kept.
        return is_stale or is_file_missing(location)


def relocate_directory(repository: ImageRepository, old: PathOrUrl, new: PathOrUrl) -> int:
    """Change the path prefix `old` to `new` in `repository`, without reading any image.

    Returns:
        The number of active images that were under `old`.

    Raises:
        InvalidValueError: `old` is not in the catalog, or `new` does not exist.
    """
    new_path = canonicalize_location(new)
    try:
        get_source_type(new_path)
    except OSError:
        raise InvalidValueError(f"{new_path} does not exist; give the current path") from None
    with open_writer(repository) as writer:
        # `old` may have become a link to `new`, so its unresolved path is tried first.
        for old_path in (os.path.abspath(old), canonicalize_location(old)):
            if writer.files.contains_location(old_path):
                return _relocate_records(writer, old_path, new_path)
    raise InvalidValueError(f"{old_path} is not in the catalog; see colorcat stats")


def follow_moved_roots(writer: CatalogWriter) -> None:
    """Relocate each root whose path is now a symbolic link, so that it has the target's path."""
    for root in writer.files.list_roots(include_single_files=False):
        if os.path.exists(root.path) and (path := canonicalize_location(root.path)) != root.path:
            _relocate_records(writer, root.path, path)


def _replace_prefix(old_path: str, new_path: str, location: str) -> str:
    """Return `location` as it would be after moving `old_path` to `new_path`."""
    if location.startswith(old_prefix := directory_to_prefix(old_path)):
        return directory_to_prefix(new_path) + location.removeprefix(old_prefix)
    return new_path if location == old_path else location


def _relocate_records(writer: CatalogWriter, old_path: str, new_path: str) -> int:
    file_repository, map_path = writer.files, partial(_replace_prefix, old_path, new_path)
    single_image, _ = file_repository.find_entry(old_path)
    images = [*file_repository.list_images(old_path), *([single_image] if single_image else [])]
    active_count = sum(image.state == FileState.ACTIVE for image in images)
    if old_path == new_path:
        return active_count
    # A record that is already at the new path takes precedence.
    target_locations = (entry.location for entry in file_repository.list_all_entries(new_path))
    occupied_locations = {
        location for location in target_locations if map_path(location) == location
    }
    failures = [
        failure._replace(location=location)
        for failure in file_repository.list_read_failures(old_path)
        if (location := map_path(failure.location)) not in occupied_locations
    ]
    stored_fingerprints = {map_path(image.location): image.fingerprint for image in images}
    stored_fingerprints |= {failure.location: failure.fingerprint for failure in failures}
    copy_fingerprints = [
        (location, current_fingerprint)
        for location in stored_fingerprints.keys() - occupied_locations
        if (current_fingerprint := read_local_fingerprint(location))
        and is_unmodified_copy(stored_fingerprints[location], current_fingerprint)
    ]
    roots = _relocate_roots(read_roots(file_repository), old_path, new_path)
    with writer.transaction():
        writer.set_roots(roots.values())
        writer.move_images({image.id: map_path(image.location) for image in images})
        writer.delete_read_failures(old_path)
        writer.save_read_failures(failures)
        writer.update_fingerprints(copy_fingerprints)
        writer.delete_orphans()
    return active_count


def _relocate_roots(roots: RootSet, old_path: str, new_path: str) -> RootSet:
    relocated_roots, map_path = RootSet(), partial(_replace_prefix, old_path, new_path)
    # The roots that do not move come last, so they take precedence.
    for root in sorted(roots.values(), key=lambda root: map_path(root.path) == root.path):
        if (path := map_path(root.path)) != root.path:
            root = _move_root(root, path)
        link_path = root.discovered_from and map_path(root.discovered_from)
        relocated_roots[path] = replace(root, discovered_from=link_path)
    parent_root = roots.find_parent(old_path)
    if (
        parent_root
        and new_path not in relocated_roots
        and not relocated_roots.find_traversing_root(new_path)
    ):
        # The directory has left the root that covered it.
        relocated_roots[new_path] = Root(new_path, get_source_type(new_path), parent_root.k)
    return relocated_roots


def _move_root(root: Root, path: str) -> Root:
    if root.fingerprint and (fingerprint := read_local_fingerprint(path)):
        # Moving an archive changes its ctime.
        is_unchanged = has_same_size_and_version(root.fingerprint, fingerprint)
        root = replace(root, fingerprint=fingerprint) if is_unchanged else root
    return replace(root, path=path, offline=False, first_offline_image_id=None, directory_id=None)
