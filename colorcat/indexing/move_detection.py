"""Detecting moved and renamed files, so that an image keeps its id and its metadata."""

from collections.abc import Iterable, Iterator

import numpy as np

from colorcat.indexing.availability import AvailabilityChecker, is_file_missing
from colorcat.indexing.roots import RootSet
from colorcat.sources.fingerprint import FileFingerprint
from colorcat.sources.locations import directory_to_prefix
from colorcat.storage.file_repository import FileRepository, StoredImage
from colorcat.storage.records import ImageFile
from colorcat.storage.schema import FileState
from colorcat.storage.writer import CatalogWriter
from colorcat.workers.tasks import Job
lazy from colorcat.duplicates.grouping import find_version_sets
lazy from colorcat.storage.signatures import build_signature_table, read_file_records

# Content with more copies is checked only once, as a check per new copy would take quadratic time.
_MAX_RECHECKED_COPIES = 8


class MoveDetector:
    """A detector that distinguishes a moved file from a copy of a file in an offline root."""

    def __init__(self, file_repository: FileRepository, roots: RootSet) -> None:
        self.source_roots: set[str] = set()  # the paths of the roots that files have moved out of
        self._file_repository, self._roots = file_repository, roots
        self._availability_checker = AvailabilityChecker(file_repository, roots)
        self._is_first_run = file_repository.get_next_id() == 1
        self._checked_hashes: set[bytes] = set()
        # By content hash and version token: the images of offline roots, each with its root's path.
        self._offline_copies: dict[tuple[bytes, int], dict[StoredImage, str]] = {}

    def find_previous_locations(self, images: Iterable[ImageFile]) -> Iterator[str]:
        """Yield the cataloged locations that had the content of `images` and no longer exist."""
        if self._is_first_run:
            return
        for image in images:
            if image.content_hash not in self._checked_hashes:
                yield from self._find_deleted_copies(image.content_hash)
            yield from self._find_moved_offline_copies(image)

    def _find_deleted_copies(self, content_hash: bytes) -> Iterator[str]:
        """Yield the locations of missing files with `content_hash`, except in offline roots.

        Missing files in offline roots are recorded in `_offline_copies`.
        """
        copies = self._file_repository.find_copies(content_hash)
        if len(copies) > _MAX_RECHECKED_COPIES:
            self._checked_hashes.add(content_hash)
        for copy in copies:
            if not is_file_missing(copy.location):
                continue
            root = self._roots.find_owner(copy.location)
            if root and not self._availability_checker.is_online(root):
                copy_key = content_hash, copy.fingerprint.version_token
                self._offline_copies.setdefault(copy_key, {})[copy] = root.path
            else:
                self.source_roots.update([root.path] if root else [])
                yield copy.location

    def _find_moved_offline_copies(self, image: ImageFile) -> Iterator[str]:
        """Yield the locations of offline copies of `image` that have moved.

        A copy has moved if it has the file ID of `image`, or if the copy's root contains `image`.
        """
        copies = self._offline_copies.get((image.content_hash, image.fingerprint.version_token), {})
        for copy, root_path in list(copies.items()):
            is_same_file = _get_file_id(copy.fingerprint) == _get_file_id(image.fingerprint)
            if is_same_file or image.location.startswith(directory_to_prefix(root_path)):
                self.source_roots.add(copies.pop(copy))
                yield copy.location


def _get_file_id(fingerprint: FileFingerprint) -> int:
    """Return a rename-invariant ID from `fingerprint`: the inode, or creation time on Windows."""
    return fingerprint.inode or fingerprint.ctime_ns


class RenameTracker:
    """A tracker of the renames in one index run that content hashes cannot detect.

    The tracker only preserves metadata, so it has no effect on a catalog without metadata.
    """

    def __init__(self, writer: CatalogWriter) -> None:
        self._writer, self._file_repository = writer, writer.files
        self._first_new_id = self._file_repository.get_next_id()
        self._ids_by_previous_location: dict[str, int] = {}

    def move_displaced_records(self, jobs: Iterable[Job]) -> None:
        """Move the records of renamed files whose previous location now holds another file.

        Otherwise, swapping or renumbering files would count as editing each location.

        Args:
            jobs: The files that are about to be indexed, as an iterable that supports two passes.
        """
        if not self._file_repository.has_any_metadata():
            return
        replaced_records = {
            job.location: image
            for job in jobs
            if (image := self._file_repository.find_entry(job.location)[0])
            and _get_fingerprint_key(image.fingerprint) != _get_fingerprint_key(job.fingerprint)
        }
        displaced_records = {
            _get_fingerprint_key(image.fingerprint): image for image in replaced_records.values()
        }
        new_locations_by_id = {}
        for job in jobs if displaced_records else ():
            fingerprint_key = _get_fingerprint_key(job.fingerprint)
            # A record that matches its file is that of a hard link, not the target of a rename.
            if fingerprint_key in displaced_records and (
                job.location in replaced_records
                or not self._file_repository.find_entry(job.location)[0]
            ):
                image = displaced_records.pop(fingerprint_key)
                new_locations_by_id[image.id] = job.location
                self._ids_by_previous_location[image.location] = image.id
        if not new_locations_by_id:
            return
        with self._writer.transaction():
            for image_id, location in new_locations_by_id.items():
                replaced_image = replaced_records.get(location)
                if replaced_image and replaced_image.id not in new_locations_by_id:
                    self._writer.merge_image(replaced_image.id, image_id)
            self._writer.move_images(new_locations_by_id)

    def transfer_metadata(self, missing_ids: Iterable[int]) -> int:
        """Copy metadata to edited images, and return how many of `missing_ids` were merged."""
        # An editor that renames the original to a backup saves the edit at the previous location.
        for location, original_id in self._ids_by_previous_location.items():
            image, _ = self._file_repository.find_entry(location)
            if image and image.id >= self._first_new_id and image.state == FileState.ACTIVE:
                self._writer.copy_metadata(original_id, image.id)
        id_pairs = self._match_edited_images(missing_ids)
        for missing_id, new_id in id_pairs:
            self._writer.merge_image(missing_id, new_id)
        return len(id_pairs)

    def _match_edited_images(self, missing_ids: Iterable[int]) -> list[tuple[int, int]]:
        """Return (missing id, new id) pairs of near duplicates.

        An image in `missing_ids` is paired only if it has metadata and exactly one near duplicate,
        which this run added.
        """
        missing_ids = sorted(filter(self._file_repository.has_metadata, missing_ids))
        new_ids = range(self._first_new_id, self._file_repository.get_next_id())
        if not missing_ids or not new_ids:
            return []
        records = read_file_records(self._writer.database, np.array([*missing_ids, *new_ids]))
        records = records[records["has_signature"]]
        if len(records) < 2:
            return []
        id_lists = (
            sorted(records["id"][[version_set.keep, *version_set.duplicates]].tolist())
            for version_set in find_version_sets(build_signature_table(records))
        )
        return [
            (ids[0], ids[1])
            for ids in id_lists
            if len(ids) == 2 and ids[0] not in new_ids and ids[1] in new_ids
        ]


def _get_fingerprint_key(fingerprint: FileFingerprint) -> FileFingerprint:
    """Return the part of `fingerprint` that a rename leaves unchanged."""
    return fingerprint._replace(ctime_ns=0)
