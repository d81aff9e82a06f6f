"""Detecting whether a file differs from its catalog record."""

from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from colorcat.errors import ColorcatError
from colorcat.indexing.roots import read_directory_id, read_roots
from colorcat.palette import ALGORITHM_VERSION
from colorcat.sources.fingerprint import FileFingerprint
from colorcat.sources.locations import is_url, split_member
from colorcat.sources.opening import open_location, read_fingerprint
from colorcat.storage.file_repository import FileRepository
from colorcat.storage.image_repository import ImageRepository
from colorcat.storage.records import DirectoryId
from colorcat.storage.schema import FileState
from colorcat.workers.hashing import compute_content_hash, is_hash_sampled

# exFAT's resolution. FAT, SFTP and tar keep whole seconds.
_COARSE_MTIME_RESOLUTION_NS = 10_000_000


class RootIds(NamedTuple):
    """The directory IDs of a file's root in the previous scan and the current scan."""

    stored: DirectoryId | None = None
    current: DirectoryId | None = None


NO_ROOT_IDS = RootIds()


class FingerprintComparison(Enum):
    """The result of comparing a file's stored and current fingerprints."""

    UNCHANGED = auto()
    NEEDS_HASH = auto()  # The file has changed if its content hash has changed.
    NEEDS_DECODE = auto()  # The file was modified in place, and its sampled hash may miss an edit.


def compare_fingerprints(
    location: str, stored: FileFingerprint, current: FileFingerprint, root_ids: RootIds
) -> FingerprintComparison:
    """Compare the `stored` and `current` fingerprints of `location` without I/O.

    `root_ids` identifies a remount or restore. The result states how much of the file must be read
    to detect a change.
    """
    if stored == current or is_remounted_or_restored(stored, current, root_ids):
        return FingerprintComparison.UNCHANGED
    has_same_times = (
        stored.version_token == current.version_token and stored.ctime_ns == current.ctime_ns
    )
    if (
        stored.size == current.size
        and not has_same_times
        and is_hash_sampled(location, stored.size)
    ):
        return FingerprintComparison.NEEDS_DECODE
    return FingerprintComparison.NEEDS_HASH


def is_remounted_or_restored(
    stored: FileFingerprint, current: FileFingerprint, root_ids: RootIds
) -> bool:
    """Return True if `stored` and `current` differ only because of a remount or a restore.

    Programs can set a file's mtime, but any edit or replacement changes its ctime. Device and
    inode numbers may change whenever a drive is mounted.
    """
    if not has_same_size_and_version(stored, current):
        return False
    # File systems with a coarse clock have no stable inodes.
    has_coarse_clock = current.version_token % _COARSE_MTIME_RESOLUTION_NS == 0
    if stored.ctime_ns == current.ctime_ns:
        return has_coarse_clock or (
            root_ids.stored is not None and root_ids.stored != root_ids.current
        )
    if root_ids.stored is None or root_ids.current is None or has_coarse_clock:
        return False
    # The whole tree was replaced. Two mtimes agree to the nanosecond only if one file is a copy.
    return root_ids.stored.inode != root_ids.current.inode and stored.inode != current.inode


def is_archive_unchanged(stored: FileFingerprint, current: FileFingerprint) -> bool:
    """Return True if `current` matches `stored` in size, version token and any stored ctime."""
    return has_same_size_and_version(stored, current) and stored.ctime_ns in (0, current.ctime_ns)


def is_unmodified_copy(stored: FileFingerprint, current: FileFingerprint) -> bool:
    """Return True if `current` describes a copy of `stored`, with the same size and mtime.

    A file that kept its inode is not a copy, and its new ctime may be the result of an edit.
    """
    is_same_file = current.inode != 0 and current.inode == stored.inode
    return has_same_size_and_version(stored, current) and not is_same_file


def has_file_changed(repository: ImageRepository, location: str) -> bool:
    """Return True if the image at `location` is reachable and differs from its `repository` record.

    A local file is hashed if its fingerprint is inconclusive. A URL, an archive member and a RAW
    file that `index` would have to download or decode again count as changed.
    """
    file_location, member_name = split_member(location)
    try:
        current_fingerprint = read_fingerprint(file_location)
    except OSError, ColorcatError:
        return False
    with repository.database.connect_reader() as connection:
        file_repository = FileRepository(connection)
        image, _ = file_repository.find_entry(location)
        if not image or image.state != FileState.ACTIVE or image.fingerprint == current_fingerprint:
            return False
        root = read_roots(file_repository, include_single_files=False).find_parent(location)
        stored_hash = file_repository.get_content_hash(image.id)
    if member_name is not None:
        return bool(
            root
            and root.fingerprint
            and not is_archive_unchanged(root.fingerprint, current_fingerprint)
        )
    if is_url(location):
        return not has_same_size_and_version(image.fingerprint, current_fingerprint)
    root_ids = RootIds(root.directory_id, read_directory_id(root.path)) if root else NO_ROOT_IDS
    comparison = compare_fingerprints(location, image.fingerprint, current_fingerprint, root_ids)
    if comparison is FingerprintComparison.UNCHANGED:
        return False
    if (
        comparison is FingerprintComparison.NEEDS_DECODE
        or image.fingerprint.size != current_fingerprint.size
    ):
        return True
    try:
        return _hash_file(location, current_fingerprint) != stored_hash
    except OSError, ColorcatError:
        return False


def is_analysis_current(repository: ImageRepository, location: str) -> bool:
    """Return True if `location` is unchanged and has a current-version analysis in `repository`."""
    image = repository.find_active_image(location)
    if image is None or image.algorithm_version != ALGORITHM_VERSION:
        return False
    return not has_file_changed(repository, location)


@lru_cache(maxsize=4096)  # The gallery checks an image on every request.
def _hash_file(path: str, fingerprint: FileFingerprint) -> bytes:
    with open_location(path) as file:
        return compute_content_hash(file, path, fingerprint.size)


def has_same_size_and_version(stored: FileFingerprint, current: FileFingerprint) -> bool:
    """Return True if `stored` and `current` have the same size and version token."""
    return (stored.size, stored.version_token) == (current.size, current.version_token)
