"""Walking a local directory tree."""

import os
import stat
from collections.abc import Container, Iterable, Iterator
from operator import attrgetter

from colorcat.sources.exclusions import (
    MANIFEST_FILENAME,
    Exclusions,
    collect_exported_names,
    is_ignored_directory,
    is_system_file,
    read_exported_files,
)
from colorcat.sources.fingerprint import Listing, fingerprint_from_stat
from colorcat.sources.locations import directory_to_prefix, get_disk_spelling

MAX_LISTING_LENGTH = 256  # Longer listings increase garbage collection time.

_ICLOUD_STUB_SUFFIX = ".icloud"  # Older macOS leaves ".a.jpg.icloud" in place of a.jpg.
# Windows: FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS, FILE_ATTRIBUTE_RECALL_ON_OPEN and offline.
_PLACEHOLDER_ATTRIBUTES = 0x400000 | 0x40000 | stat.FILE_ATTRIBUTE_OFFLINE

type _DirectoryEntries = list[os.DirEntry[str]]


class EmptyDirectoryError(OSError):
    """An error for an empty start directory, which may be an unmounted mount point."""


class DirectoryWalker:
    """A single traversal of a directory tree.

    Iteration yields the regular files and records every other entry in the attributes. The walker
    does not follow symlinks or cross mount points.
    """

    def __init__(
        self, start_directory: str, exclusions: Exclusions, skip_paths: Container[str]
    ) -> None:
        self.start_directory = start_directory
        self.exclusions = exclusions
        self.skip_paths = skip_paths  # locations that the caller handles itself
        self.links: list[str] = []
        self.mount_points: list[str] = []  # including the directories in `skip_paths`
        self.placeholders: list[str] = []  # files whose content is only in the cloud
        self.unreadable: dict[str, OSError] = {}
        self.ignored: list[str] = []  # hidden, trash, cache and export directories
        self.excluded_count = 0  # files and directories
        self.skipped_count = 0  # pipes, devices, system files and exported files
        self._exported_names: dict[str, frozenset[str]] = {}  # by directory

    def __iter__(self) -> Iterator[Listing]:
        pending_directories = [self.start_directory]
        while pending_directories:
            directory = pending_directories.pop()
            try:
                yield from self._list_directory(directory, pending_directories)
            except OSError as error:
                self.unreadable[directory] = error

    def _list_directory(self, directory: str, pending_directories: list[str]) -> Iterable[Listing]:
        device_id = os.stat(directory).st_dev
        if directory == self.start_directory:
            self._start_device_id = device_id
        elif device_id != self._start_device_id:
            self.mount_points.append(directory)
            return
        with os.scandir(directory) as directory_iterator:
            entries = sorted(directory_iterator, key=attrgetter("name"))
        if directory == self.start_directory and not entries:
            raise EmptyDirectoryError
        entries = self._filter_exported(directory, self._filter_excluded(entries))
        prefix = os.path.join(directory, "")
        while entries:
            listing = self._classify_entries(
                prefix, entries[-MAX_LISTING_LENGTH:], pending_directories
            )
            del entries[-MAX_LISTING_LENGTH:]  # Each entry caches a large stat result.
            if listing.names:
                yield listing

    def _filter_excluded(self, entries: _DirectoryEntries) -> _DirectoryEntries:
        if not self.exclusions.patterns:
            return entries
        included_entries = [entry for entry in entries if entry.path not in self.exclusions]
        self.excluded_count += len(entries) - len(included_entries)
        return included_entries

    def _filter_exported(self, directory: str, entries: _DirectoryEntries) -> _DirectoryEntries:
        if directory == self.start_directory:
            exported_names = collect_exported_names(self.exclusions.root, directory)
        else:
            exported_names = self._exported_names.get(os.path.dirname(directory), frozenset())
            if MANIFEST_FILENAME in map(attrgetter("name"), entries):
                exported_names |= read_exported_files(directory).names
        if not exported_names:
            return entries
        self._exported_names[directory] = exported_names
        user_entries = [entry for entry in entries if entry.name not in exported_names]
        self.skipped_count += len(entries) - len(user_entries)
        return user_entries

    def _classify_entries(
        self, prefix: str, entries: _DirectoryEntries, pending_directories: list[str]
    ) -> Listing:
        listing = Listing(prefix, [], [])
        for entry in entries:
            try:
                stat_result = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            except OSError as error:
                self.unreadable[entry.path] = error
                continue
            name = entry.name
            if not stat.S_ISREG(stat_result.st_mode):
                self._classify_non_file(prefix, entry, stat_result, pending_directories)
            elif is_placeholder(stat_result):
                self.placeholders.append(entry.path)
            elif name[0] == "." and name.endswith(_ICLOUD_STUB_SUFFIX):
                self.placeholders.append(prefix + name[1:].removesuffix(_ICLOUD_STUB_SUFFIX))
            elif is_system_file(name):
                self.skipped_count += 1
            elif entry.path not in self.skip_paths:
                listing.names.append(name)
                listing.fingerprints.append(fingerprint_from_stat(stat_result))
        return listing

    def _classify_non_file(
        self,
        prefix: str,
        entry: os.DirEntry[str],
        stat_result: os.stat_result,
        pending_directories: list[str],
    ) -> None:
        is_link = stat.S_ISLNK(stat_result.st_mode) or entry.is_junction()
        is_directory = os.path.isdir(entry.path) if is_link else stat.S_ISDIR(stat_result.st_mode)
        is_ignored = is_ignored_directory(prefix, entry.name) or _is_hidden(stat_result)
        if is_directory and (is_ignored or read_exported_files(entry.path).has_only_exports):
            self.ignored.append(entry.path)
        elif is_link and not is_ignored:
            self.links.append(entry.path)
        elif is_directory:
            self._add_subdirectory(entry.path, pending_directories)
        else:
            self.skipped_count += 1

    def _add_subdirectory(self, location: str, pending_directories: list[str]) -> None:
        if location in self.skip_paths:
            self.mount_points.append(location)
        else:
            pending_directories.append(location)


def is_placeholder(stat_result: os.stat_result) -> bool:
    """Return True if `stat_result` describes a cloud placeholder, which is downloaded on read."""
    return bool(
        getattr(stat_result, "st_file_attributes", 0) & _PLACEHOLDER_ATTRIBUTES
        or getattr(stat_result, "st_flags", 0) & stat.SF_DATALESS
    )


def has_placeholder(path: str) -> bool:
    """Return True if an iCloud stub exists for the missing file at `path`."""
    directory, name = os.path.split(path)
    return os.path.exists(os.path.join(directory, f".{name}{_ICLOUD_STUB_SUFFIX}"))


def _is_hidden(stat_result: os.stat_result) -> bool:
    return bool(
        getattr(stat_result, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_HIDDEN
        or getattr(stat_result, "st_flags", 0) & stat.UF_HIDDEN
    )


def list_files(directory: str) -> list[str]:
    """Return the sorted real paths of the files under `directory`, following symlinks.

    Unreadable directories are included, so that the caller can report their errors.
    """
    paths: set[str] = set()
    start_directories = [directory]
    for start_directory in start_directories:  # Links and mount points extend the list.
        walker = DirectoryWalker(start_directory, Exclusions(start_directory, ()), ())
        paths.update(listing.prefix + name for listing in walker for name in listing.names)
        for path, error in walker.unreadable.items():
            if not isinstance(error, EmptyDirectoryError):
                paths.add(path)
        paths.update(walker.placeholders)
        targets = [*walker.mount_points, *filter(None, map(resolve_link, walker.links))]
        paths.update(filter(os.path.isfile, targets))
        start_directories.extend(set(filter(os.path.isdir, targets)) - set(start_directories))
    return sorted(paths)


def resolve_link(link: str) -> str | None:
    """Return the real path of `link`, or None if the target is an ancestor of `link`."""
    target = get_disk_spelling(os.path.realpath(link))
    return None if link.startswith(directory_to_prefix(target)) else target
