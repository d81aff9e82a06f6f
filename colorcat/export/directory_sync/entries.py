"""Creation and lookup of the links and copies in an export directory.

No function here overwrites a file. Paths are strings, which are much faster than `Path`.
"""

import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from posixpath import basename

from colorcat._utils.atomic_write import reserve_temporary_path
from colorcat._utils.filenames import generate_unique_names, split_filename
from colorcat.errors import ColorcatError, UnreadableImageError, describe_os_error
from colorcat.export.directory_sync.manifest import Entry, EntryFingerprint
from colorcat.sources.archives import sort_by_archive_order
from colorcat.sources.exclusions import MANIFEST_FILENAME
from colorcat.sources.locations import is_local_path, is_url, split_member
from colorcat.sources.opening import open_location

_READ_BLOCK_BYTES = 2**20
_ERROR_PRIVILEGE_NOT_HELD = 1314  # Windows: a symbolic link outside developer mode


def get_entry_path(directory: Path, entry: Entry) -> str:
    """Return the path of `entry` in the export `directory`."""
    return f"{directory}/{entry.actual_path}"


def resolve_actual_path(directory: Path, entry: Entry) -> bool:
    """Set `entry.actual_path` to the first of NAME, NAME-2... that is unused or matches `entry`.

    Returns:
        True if the link or copy already exists at that path in `directory`.
    """
    parent, separator, name = entry.planned_path.rpartition("/")
    stem, extension = split_filename(name)
    candidate_paths = generate_unique_names(f"{parent}{separator}{stem}", extension)
    while True:
        entry.actual_path = next(candidate_paths)
        path = get_entry_path(directory, entry)
        if not os.path.lexists(path):
            return False
        if os.path.islink(path):
            if entry.is_link and _is_link_to(path, entry.source):
                return True
        elif _accepts_regular_file(entry, path) and is_identical_copy(path, entry.source):
            return True


def create_entry(directory: Path, entry: Entry) -> None:
    """Create the link or copy of `entry` in `directory`. A non-local source is always copied."""
    path = get_entry_path(directory, entry)
    if entry.is_link and _can_link_to(entry.source):
        _create_link(entry.source, path)
    else:
        _create_copy(entry.source, path, temporary_directory=directory)


def mark_created(directory: Path, entry: Entry) -> None:
    """Set the inode of `entry` from its file in `directory`, and the fingerprints of a copy."""
    path = get_entry_path(directory, entry)
    entry.inode = os.lstat(path).st_ino
    if not os.path.islink(path):
        entry.fingerprint = read_entry_fingerprint(path)
        entry.source_fingerprint = read_entry_fingerprint(entry.source)


def locate_entries(directory: Path, entries: list[Entry]) -> dict[str, Entry]:
    """Return the `entries` that exist in `directory`, by actual path.

    An entry that the user moved, or that an interrupted export created, is updated in place.
    """
    existing_entries: dict[str, Entry] = {}
    missing_entries = []
    for entry in sort_entries_for_reading(entry for entry in entries if entry.inode is None):
        if resolve_actual_path(directory, entry):
            mark_created(directory, entry)
            existing_entries[entry.actual_path] = entry
        else:
            missing_entries.append(entry)
    for entry in entries:
        path = entry.actual_path
        if entry.inode is not None and existing_entries.get(path) is not entry:
            if path not in existing_entries and _matches_entry(f"{directory}/{path}", entry):
                existing_entries[path] = entry
            else:
                missing_entries.append(entry)
    if missing_entries:
        _locate_moved_entries(directory, missing_entries, existing_entries)
    return existing_entries


def read_entry_fingerprint(path: str) -> EntryFingerprint | None:
    """Return the size and mtime of the local file `path`, or None if `os.stat` fails."""
    with suppress(OSError):
        stat_result = os.stat(path)
        return stat_result.st_size, stat_result.st_mtime_ns
    return None


def is_identical_copy(path: str, source: str) -> bool:
    """Return True if `source` is readable, and `path` is another file with the same bytes."""
    with suppress(OSError, UnreadableImageError):
        if not os.path.isfile(path) or os.path.realpath(path) == os.path.realpath(source):
            return False
        with open_location(source) as original_file, open(path, "rb") as copy_file:
            while (block := original_file.read(_READ_BLOCK_BYTES)) == copy_file.read(
                _READ_BLOCK_BYTES
            ):
                if not block:
                    return True
    return False


def find_shared_stems(directory: Path) -> set[str]:
    """Return the case-folded stems shared by two or more file names in `directory`.

    A shared stem indicates an editor's sidecar: a.xmp and a.jpg.dop both have the stem "a".
    """
    split_names = (name.casefold().split(".") for name in os.listdir(directory))
    stem_counts = Counter(
        ".".join(parts[:length]) for parts in split_names for length in range(1, len(parts) + 1)
    )
    return {stem for stem, name_count in stem_counts.items() if name_count > 1}


def sort_entries_for_reading(entries: Iterable[Entry]) -> list[Entry]:
    """Order `entries` so that each source archive is read in one pass."""
    entries = list(entries)
    return [entries[index] for index in sort_by_archive_order([entry.source for entry in entries])]


def _accepts_regular_file(entry: Entry, path: str) -> bool:
    """Return True if the regular file `path` has the type that `entry` requires.

    A link requires a hard link, unless the source cannot be linked. A copy requires a separate
    file.
    """
    is_hard_link = os.path.isfile(entry.source) and os.path.samefile(path, entry.source)
    if entry.is_link:
        return is_hard_link or not _can_link_to(entry.source)
    return not is_hard_link


def _can_link_to(source: str) -> bool:
    """Return True if `source` is a local file, or is on a drive that is offline."""
    return is_local_path(source) and (
        os.path.isfile(source) or not os.path.isdir(os.path.dirname(source))
    )


def _is_link_to(link: str, source: str) -> bool:
    return os.readlink(link).removeprefix("\\\\?\\") == source  # Windows adds that prefix.


def _create_link(source: str, path: str) -> None:
    try:
        os.symlink(source, path)
    except OSError as error:
        if getattr(error, "winerror", None) != _ERROR_PRIVILEGE_NOT_HELD:
            reason = describe_os_error(error)
            raise ColorcatError(
                f"cannot create links in {os.path.dirname(path)}: {reason}; try --copy"
            ) from error
        _create_hard_link(source, path)


def _create_hard_link(source: str, path: str) -> None:
    try:
        os.link(source, path)
    except OSError as error:
        raise ColorcatError(
            f"cannot link to {source}: Windows allows symbolic links only in developer mode, and "
            "hard links only within one NTFS drive; use --copy"
        ) from error


def _create_copy(source: str, path: str, *, temporary_directory: Path) -> None:
    with (
        open_location(source) as original_file,
        reserve_temporary_path(temporary_directory) as temporary_path,
    ):
        temporary_path.touch(_get_copy_mode(source), exist_ok=False)
        with temporary_path.open("wb") as copy_file:
            shutil.copyfileobj(original_file, copy_file)
        with suppress(OSError):  # The source may not be local, or the file system may refuse.
            stat_result = os.stat(source)
            os.utime(temporary_path, ns=(stat_result.st_atime_ns, stat_result.st_mtime_ns))
        shutil.move(temporary_path, path)


def _get_copy_mode(source: str) -> int:
    """Return a file mode that grants other users no more access than the mode of `source`.

    The mode of an archive member is the archive's mode. For a URL, return 0o666.
    """
    if is_url(source):
        return 0o666
    return os.stat(split_member(source)[0]).st_mode & 0o066 | 0o600


def _locate_moved_entries(
    directory: Path, missing_entries: list[Entry], existing_entries: dict[str, Entry]
) -> None:
    """Search `directory` for `missing_entries` by inode, then by name.

    Update each entry that is found, and add the entry to `existing_entries`.
    """
    paths_by_name, path_by_inode = defaultdict(list), {}
    for path in _iter_relative_paths(directory):
        if path not in existing_entries:
            paths_by_name[basename(path)].append(path)
            path_by_inode[os.lstat(f"{directory}/{path}").st_ino] = path
    for entry in sorted(missing_entries, key=lambda entry: entry.inode is None):
        candidate_paths = paths_by_name[basename(entry.actual_path)]
        renamed_path = path_by_inode.get(entry.inode or -1)
        # Inodes are reused, so the fingerprint must match too.
        fingerprint = renamed_path and read_entry_fingerprint(f"{directory}/{renamed_path}")
        if renamed_path and entry.fingerprint in (None, fingerprint):
            candidate_paths = [renamed_path, *candidate_paths]
        for path in candidate_paths:
            if path not in existing_entries and _matches_entry(f"{directory}/{path}", entry):
                entry.actual_path = entry.planned_path = path
                entry.is_moved = entry.cluster_name is None  # A cluster tracks its own members.
                if entry.inode is None:
                    mark_created(directory, entry)
                existing_entries[path] = entry
                break


def _matches_entry(path: str, entry: Entry) -> bool:
    """Return True if `path` is the link of `entry`, or a possibly edited copy for `entry`."""
    if os.path.islink(path):
        return entry.fingerprint is None and _is_link_to(path, entry.source)
    if entry.inode is None:  # An interrupted export may have created the file.
        return not entry.is_link and is_identical_copy(path, entry.source)
    return entry.fingerprint is not None and os.path.isfile(path)


def _iter_relative_paths(directory: Path) -> Iterator[str]:
    for parent, subdirectories, file_names in os.walk(directory):
        if MANIFEST_FILENAME in file_names and parent != str(directory):
            subdirectories.clear()  # This subtree is another export directory.
        else:
            relative_parent = Path(parent).relative_to(directory).as_posix()
            yield from (f"{relative_parent}/{name}".removeprefix("./") for name in file_names)
