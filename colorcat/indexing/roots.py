"""The catalog's roots: the locations to scan and their settings."""

import os
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property

from colorcat.enums import DEFAULT_K
from colorcat.errors import (
    InvalidValueError,
    MissingDecoderError,
    NotAnImageError,
    describe_os_error,
)
from colorcat.imaging.formats import HEADER_SIZE, has_image_extension, require_format
from colorcat.sources.exclusions import (
    Exclusions,
    ExportReader,
    is_in_ignored_directory,
    normalize_pattern,
    read_exported_files,
)
from colorcat.sources.fingerprint import SourceType
from colorcat.sources.locations import (
    PathOrUrl,
    canonicalize_location,
    directory_to_prefix,
    is_http_url,
    is_url,
    iter_ancestors,
    split_member,
    strip_credentials,
)
from colorcat.sources.opening import get_source_type
from colorcat.storage.file_repository import FileRepository
from colorcat.storage.records import DirectoryId, Failure, Root


class RootSet(dict[str, Root]):
    """A catalog's roots by path. A file belongs to the innermost root that contains it."""

    @cached_property
    def export_reader(self) -> ExportReader:
        """A `read_exported_files` that reads each directory once in this instance's lifetime."""
        return cache(read_exported_files)

    def find_owner(self, location: str) -> Root | None:
        """Return the root at `location`, else the innermost root above `location`, else None."""
        return self.get(location) or self.find_parent(location)

    def find_parent(self, location: str) -> Root | None:
        """Return the innermost root that is a proper ancestor of `location`, or None."""
        return next((self[path] for path in iter_ancestors(location) if path in self), None)

    def find_traversing_root(self, location: str) -> Root | None:
        """Return the root whose traversal reaches `location`, ignoring exclusions, or None."""
        root = self.find_parent(location)
        if root is None or root.source_type != SourceType.DIRECTORY:
            return None
        prefix = directory_to_prefix(root.path)
        relative_path = location.removeprefix(prefix).replace(os.sep, "/")
        if os.path.isdir(location):
            relative_path += "/"
        return None if is_in_ignored_directory(prefix, relative_path, self.export_reader) else root

    def find_covering_root(self, location: str) -> Root | None:
        """Return the root whose traversal reaches `location`, applying exclusions, or None."""
        root = self.find_traversing_root(location)
        if root and root.exclude and Exclusions(root.path, root.exclude).is_excluded(location):
            return None
        return root

    def resolve_alias(self, location: str) -> str:
        """Return the path under an existing root that `location` aliases, or else `location`.

        A directory has two real paths under a bind mount or on a case-insensitive file system.
        """
        if self.find_owner(location):
            return location
        paths_by_id = {
            root.directory_id: root.path
            for root in self.values()
            if root.source_type == SourceType.DIRECTORY and root.directory_id
        }
        for ancestor in (location, *iter_ancestors(location)):
            directory_id = read_directory_id(ancestor)
            root_path = directory_id and paths_by_id.get(directory_id)
            if root_path and read_directory_id(root_path) == directory_id:
                return root_path + location.removeprefix(ancestor)
        return location


def read_roots(file_repository: FileRepository, *, include_single_files: bool = True) -> RootSet:
    """Return the roots in `file_repository`. Omit file roots unless `include_single_files`."""
    roots = file_repository.list_roots(include_single_files=include_single_files)
    return RootSet({root.path: root for root in roots})


def read_directory_id(directory: str) -> DirectoryId | None:
    """Return the device and inode of `directory`, or None if `os.stat` fails."""
    try:
        stat_result = os.stat(directory)
    except OSError:
        return None
    return DirectoryId(stat_result.st_dev, stat_result.st_ino)


def resolve_sources(
    paths: Iterable[PathOrUrl], list_entries: Iterable[str], roots: RootSet
) -> tuple[dict[str, SourceType | None], list[Failure]]:
    """Determine the canonical location and the type of each of `paths` and `list_entries`.

    Returns:
        The type of each location, and a Failure for each invalid list entry and for each of
        `paths` that needs a missing extra. The type is None for a location that is absent but
        contains one of `roots`.

    Raises:
        InvalidValueError: One of `paths` is invalid or inaccessible.
    """
    source_types, failures = {}, []
    for path in paths:
        location, source_type = _resolve_source(path, roots)
        if source_type == SourceType.DIRECTORY:
            location = roots.resolve_alias(location)
        if source_type == SourceType.FILE and (failure := _detect_missing_decoder(location)):
            failures.append(failure)
        else:
            source_types[location] = source_type
    for entry in list_entries:
        try:
            source_types.update([_resolve_source(entry, roots)])
        except InvalidValueError as error:
            display_path = strip_credentials(entry) if is_url(entry) else entry
            failures.append(Failure(display_path, str(error).removeprefix(f"{display_path}: ")))
    return source_types, failures


def _detect_missing_decoder(location: str) -> Failure | None:
    """Return a Failure if the file `location` needs a missing decoder, or else None.

    Only a file without an image extension is checked, because a scan would skip that file.
    """
    if has_image_extension(location) or not os.path.isfile(location):
        return None
    try:
        with open(location, "rb") as file:
            require_format(location, file.read(HEADER_SIZE))
    except MissingDecoderError as error:
        return Failure(location, error.reason)
    except NotAnImageError, OSError:
        pass  # The scan reports the file.
    return None


def _resolve_source(path: PathOrUrl, roots: RootSet) -> tuple[str, SourceType | None]:
    location = canonicalize_location(path)
    root = roots.get(location)
    if root and (is_url(location) or not os.path.exists(location)):
        return location, root.source_type
    try:
        source_type = get_source_type(location)
    except OSError as error:
        prefix = directory_to_prefix(location)
        if not has_image_extension(location) and any(
            root_path.startswith(prefix) for root_path in roots
        ):
            return location, None
        if split_member(location)[1] is not None:
            raise InvalidValueError(f"{location}: is in an archive; name the archive") from None
        reason = describe_os_error(error)
        if isinstance(error, FileNotFoundError | NotADirectoryError) and error.errno:
            reason = "no such file or directory; check the path"
        raise InvalidValueError(f"{os.fspath(path)}: {reason}") from None
    is_index_page = is_http_url(location) and os.fspath(path) == location + "/"
    return location, SourceType.DIRECTORY if is_index_page else source_type


def plan_scan(
    roots: RootSet, sources: Mapping[str, SourceType | None], k: int | None, exclude: Sequence[str]
) -> list[Root]:
    """Add `sources` to `roots` with the settings `k` and `exclude`, and return the scan's targets.

    The settings also apply to the roots inside a source. A source that an existing root covers
    with the same settings is scanned without becoming a root.
    """
    nested_roots = [
        root for path, root in roots.items() if path not in sources and _is_inside(path, sources)
    ]
    targets = []
    for location, source_type in sorted(sources.items()):
        is_excluded = source_type == SourceType.FILE and _is_file_excluded(location, exclude)
        if source_type is not None and not is_excluded:
            root = _register_source(roots, location, source_type, k, exclude)
            if location in roots or not _is_inside(location, sources):
                targets.append(root)
    for root in nested_roots:
        root = roots[root.path] = _apply_settings(root, k, exclude)
        if _is_redundant(root, roots):
            del roots[root.path]
        elif root.discovered_from is None:  # A discovered root is scanned during a traversal.
            targets.append(root)
    return targets


def _is_inside(location: str, directories: Container[str]) -> bool:
    return any(ancestor in directories for ancestor in iter_ancestors(location))


def _is_file_excluded(path: str, exclude: Sequence[str]) -> bool:
    return bool(exclude) and path in Exclusions(os.path.dirname(path), exclude)


def _register_source(
    roots: RootSet, location: str, source_type: SourceType, k: int | None, exclude: Sequence[str]
) -> Root:
    """Return the scan target for `location`, with `source_type` and the settings `k` and `exclude`.

    The target is added to `roots`, unless an existing root covers it with the same settings.
    """
    if existing_root := roots.get(location):
        named_root = replace(existing_root, source_type=source_type, discovered_from=None)
        roots[location] = _apply_settings(named_root, k, exclude)
        return roots[location]
    parent_root, covering_root = roots.find_parent(location), roots.find_covering_root(location)
    default_root = Root(location, source_type, parent_root.k if parent_root else DEFAULT_K)
    root = _apply_settings(default_root, k, exclude)
    if covering_root is None or source_type == SourceType.ARCHIVE or root != default_root:
        root = roots[location] = _inherit_exclusions(root, covering_root) if covering_root else root
    return root


def _is_redundant(root: Root, roots: RootSet) -> bool:
    """Return True if `root` is a link target or a single file that one of `roots` covers."""
    if not root.is_linked and root.source_type != SourceType.FILE:
        return False
    covering_root = roots.find_covering_root(root.path)
    return covering_root is not None and (root.is_linked or covering_root.k == root.k)


def _apply_settings(root: Root, k: int | None, exclude: Sequence[str]) -> Root:
    """Return `root` with `k`, and with `exclude` appended. An empty pattern clears the list."""
    patterns = list(root.exclude)
    for pattern in exclude if root.source_type != SourceType.FILE else ():
        patterns = [*patterns, normalize_pattern(pattern, root.path)] if pattern else []
    updated_root = replace(root, k=k or root.k, exclude=tuple(dict.fromkeys(patterns)))
    return root if updated_root == root else replace(updated_root, is_fully_read=False)


def _inherit_exclusions(root: Root, parent_root: Root) -> Root:
    """Return `root` with the exclusions of `parent_root` that apply below `root.path`."""
    if root.source_type != SourceType.DIRECTORY:
        return root
    relative_root_path = "/" + root.path.removeprefix(
        directory_to_prefix(parent_root.path)
    ).replace(os.sep, "/")
    inherited_patterns = [
        pattern.removeprefix(relative_root_path) if pattern.startswith("/") else pattern
        for pattern in parent_root.exclude
        if not pattern.startswith("/") or pattern.startswith(relative_root_path + "/")
    ]
    return replace(root, exclude=tuple(dict.fromkeys([*inherited_patterns, *root.exclude])))
