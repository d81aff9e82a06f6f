"""Checking whether a root is currently online, and whether a file was deleted."""

import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np

from colorcat.indexing.roots import RootSet, read_directory_id, read_roots
from colorcat.sources.fingerprint import SourceType
from colorcat.sources.local import has_placeholder
from colorcat.sources.locations import directory_to_prefix, is_url, redact_credentials, split_member
from colorcat.storage.file_repository import FileRepository
from colorcat.storage.image_repository import ImageRepository
from colorcat.storage.records import Root

# File managers create such files even in the mount point of an unmounted drive.
_SYSTEM_FILE_PATTERN = re.compile(r"\..*|thumbs\.db|desktop\.ini", re.IGNORECASE)


@dataclass(frozen=True)
class RootSummary:
    """A directory or archive that the catalog scans.

    Attributes:
        path: The root's location, with credentials redacted.
        k: The palette size of the root's images.
        exclude: The exclusion patterns.
        offline: True if the root is currently unavailable.
        images: The number of active images in the root.
    """

    path: str
    k: int
    exclude: tuple[str, ...]
    offline: bool
    images: int


def summarize_roots(repository: ImageRepository) -> list[RootSummary]:
    """Return a summary of each directory and archive root in `repository`, ordered by path."""
    with repository.database.connect_reader() as connection:
        file_repository = FileRepository(connection)
        roots = read_roots(file_repository, include_single_files=False)
        checker = AvailabilityChecker(file_repository, roots)
        online_paths = {path for path, root in roots.items() if checker.is_online(root)}
    columns = repository.read_columns("listed", "folder")
    image_counts_by_directory = np.bincount(columns["folder"][columns["listed"]])
    summaries = []
    for root in roots.values():
        directory_ids = repository.find_directory_ids(root.path)
        directory_ids = directory_ids[directory_ids < len(image_counts_by_directory)]
        image_count = int(image_counts_by_directory[directory_ids].sum())
        is_empty_directory = image_count == 0 and os.path.isdir(root.path)
        is_offline = root.path not in online_paths and not is_empty_directory
        summaries.append(
            RootSummary(
                redact_credentials(root.path), root.k, root.exclude, is_offline, image_count
            )
        )
    return summaries


def is_offline(repository: ImageRepository, location: str) -> bool:
    """Return True if `location` belongs to a root of `repository` that is currently offline."""
    with repository.database.connect_reader() as connection:
        file_repository = FileRepository(connection)
        roots = read_roots(file_repository)
        root = roots.find_owner(location)
        return root is not None and not AvailabilityChecker(file_repository, roots).is_online(root)


def is_file_missing(location: str) -> bool:
    """Return True if `location` is a local path at which a regular file is confirmed absent."""
    if is_url(location) or split_member(location)[1] is not None:
        return False
    try:
        return not stat.S_ISREG(os.lstat(location).st_mode)
    except FileNotFoundError, NotADirectoryError:
        return not has_placeholder(location)
    except OSError:
        return False


class AvailabilityChecker:
    """File system checks of the state of `roots`, cached for the lifetime of the instance."""

    def __init__(self, file_repository: FileRepository, roots: RootSet) -> None:
        self._file_repository, self._roots = file_repository, roots
        self._is_directory_online = cache(self._check_directory_root)
        self._has_user_files = cache(_has_user_files)
        self._has_cataloged_files = cache(self._check_cataloged_files)

    def is_online(self, root: Root) -> bool:
        """Return True if the storage of `root` is attached.

        A directory root is online if one of its cataloged images exists. A deleted file root has
        the state of its directory. A URL has the state of the last scan, as requests are slow.
        """
        if is_url(root.path):
            return not root.offline
        if root.source_type == SourceType.DIRECTORY:
            return os.access(root.path, os.R_OK) and self._is_directory_online(root)
        if os.path.isfile(root.path):
            return True
        directory = os.path.dirname(root.path)
        if root.source_type != SourceType.FILE or not self._has_user_files(directory):
            return False
        return root.is_linked or self._has_cataloged_files(directory)

    def is_attached(self, root: Root, *, has_new_images: bool, unseen_count: int = 0) -> bool:
        """Return True if a scan shows that `root` is online, so its absent files were deleted.

        Args:
            root: The scanned root.
            has_new_images: True if the scan found a new or changed image in `root`.
            unseen_count: The number of active images in `root` that the scan did not find.
        """
        if is_url(root.path):
            image_count = len(self._file_repository.list_active_image_ids(root.path))
            return has_new_images or unseen_count < image_count
        return (has_new_images and _is_original_directory(root)) or self.is_online(root)

    def is_obsolete(self, root: Root) -> bool:
        """Return True if `root` is absent from the disk and has no active image in the catalog."""
        return not (
            os.path.lexists(root.path)
            or self._file_repository.list_active_image_ids(root.path)
            or any(self._file_repository.find_entry(root.path))
        )

    def _check_cataloged_files(self, directory: str) -> bool:
        """Return False if `directory` has two or more cataloged images, all missing."""
        missing_count = 0
        for image in self._file_repository.list_images(directory):
            if not is_file_missing(image.location):
                return True
            missing_count += 1
        return missing_count < 2

    def _check_directory_root(self, root: Root) -> bool:
        """Return True if `root` contains an image that was indexed before the root went offline.

        Online nested roots also count. A root without such image records needs only a user file.
        """
        first_offline_id = None if _is_original_directory(root) else root.first_offline_image_id
        nested_roots = self._list_nested_roots(root)
        nested_prefixes = tuple(directory_to_prefix(nested.path) for nested in nested_roots)
        max_image_id = 0
        for directory_id, prefix in self._file_repository.iter_directories(root.path):
            if prefix.startswith(nested_prefixes):
                continue
            directory_exists = os.path.isdir(prefix)
            for image in self._file_repository.list_directory_images(directory_id):
                if first_offline_id is None or image.id < first_offline_id:
                    max_image_id = max(max_image_id, image.id)
                    if not directory_exists:
                        break
                    if os.path.lexists(image.location) or has_placeholder(image.location):
                        return True
        if not max_image_id:
            return any(map(self.is_online, nested_roots)) or _has_user_files(root.path)
        # A root that the user added later may have been created on the unmounted mount point.
        return any(
            self.is_online(nested_root)
            for nested_root in nested_roots
            if nested_root.discovered_from or self._has_older_image(nested_root, max_image_id)
        )

    def _list_nested_roots(self, parent: Root) -> list[Root]:
        prefix = directory_to_prefix(parent.path)
        return [
            root
            for path, root in self._roots.items()
            if root.source_type != SourceType.FILE
            and path.startswith(prefix)
            and path != parent.path
        ]

    def _has_older_image(self, root: Root, image_id: int) -> bool:
        return any(image.id < image_id for image in self._file_repository.list_images(root.path))


def _is_original_directory(root: Root) -> bool:
    """Return True if `root` is the directory that was last online, and is not a mount point.

    Any image in such a directory shows that its storage is attached. A mount point is excluded
    because another drive can be mounted there with the same device and inode numbers.
    """
    if root.directory_id is None or root.directory_id != read_directory_id(root.path):
        return False
    return not os.path.ismount(root.path)


def _has_user_files(directory: str) -> bool:
    """Return True if `directory` contains an entry that is neither hidden nor a system file."""
    with suppress(OSError), os.scandir(directory) as entries:
        return any(not _SYSTEM_FILE_PATTERN.fullmatch(entry.name) for entry in entries)
    return False
