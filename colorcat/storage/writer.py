"""The write transactions on a catalog's images and roots. There is one writer at a time."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from enum import Enum, auto

from numpy.typing import ArrayLike
from sqlalchemy import Connection, bindparam, delete, exists, insert, select, update

from colorcat.sources.fingerprint import FileFingerprint
from colorcat.sources.locations import is_url
from colorcat.storage.analysis_table import AnalysisIds, delete_unused_analyses, save_analyses
from colorcat.storage.column_store import (
    ROW_GROUP_SIZE,
    compute_file_columns,
    encode_date,
    rebuild_row_groups,
    update_rows,
)
from colorcat.storage.database import Database
from colorcat.storage.feature_rows import unpack_features
from colorcat.storage.file_repository import FileRepository
from colorcat.storage.file_table import FileKey, FileRecord, FileTable
from colorcat.storage.image_repository import ImageRepository
from colorcat.storage.metadata import copy_metadata, delete_unused_keys
from colorcat.storage.records import ImageFile, ReadFailure, Root, SidecarDate
from colorcat.storage.schema import (
    CAPTURE_TIME,
    FILE_FINGERPRINT_COLUMNS,
    FileState,
    analyses,
    catalog,
    directories,
    files,
    read_failures,
    roots,
)
from colorcat.storage.status import advance_generation


class ChangeType(Enum):
    """The effect of saving one image."""

    ADDED = auto()
    UPDATED = auto()
    MOVED = auto()
    UNCHANGED = auto()


@contextmanager
def open_writer(repository: ImageRepository) -> Iterator[CatalogWriter]:
    """Acquire the writer lock of `repository`, and yield a CatalogWriter.

    Raises:
        CatalogBusyError: Another process is writing.
    """
    database = repository.database
    with database.connect_writer() as connection:
        rebuild_row_groups(connection, begin_write=database.begin_write)
        writer = CatalogWriter(database, connection)
        yield writer
        writer.delete_replaced_analyses()


class CatalogWriter:
    """A catalog's write operations. Outside `transaction`, each method is one transaction."""

    def __init__(self, database: Database, connection: Connection) -> None:
        self.database, self.files = database, FileRepository(connection)
        self._connection = connection
        self._roots = set(self.files.list_roots())
        self._moved_ids: set[int] = set()
        # Deletion is deferred, because the same content may still be found at another path.
        self._replaced_analysis_ids: set[int] = set()
        self._table: FileTable | None = None  # None outside a transaction
        self._has_image_changes = False

    @contextmanager
    def transaction(self) -> Iterator[FileTable]:
        """Commit the enclosed changes together. A nested call joins the outer transaction."""
        if self._table:
            yield self._table
            return
        self._table, self._has_image_changes = FileTable(self._connection), False
        try:
            with self.database.begin_write(self._connection):
                yield self._table
                self._update_columns(self._table.deactivated_ids, listed=False)
                counter_names = ["image_generation"] if self._has_image_changes else []
                advance_generation(self._connection, *counter_names)
        finally:
            self._table = None

    def save_images(self, images: Sequence[ImageFile]) -> Counter[ChangeType]:
        """Store `images`, and return the count of each type of change.

        An image that has the content of a missing file takes that file's id.
        """
        change_counts = Counter[ChangeType]()
        ids, directory_ids, images_with_new_analysis = [], [], {}
        with self.transaction() as table:
            next_id = self.files.get_next_id()
            for image, analysis_ids in zip(
                images, save_analyses(self._connection, images), strict=True
            ):
                key = table.get_key(image.location)
                record, change_type = self._find_previous_record(table, key, image, analysis_ids)
                image_id = record.id if record else next_id
                next_id = max(next_id, image_id + 1)
                table.delete_failure(key)
                table.upsert_image(image_id, key, image, analysis_ids.current_id)
                if not record or record.analysis_id != analysis_ids.current_id:
                    images_with_new_analysis[image_id] = image
                    self._replaced_analysis_ids.update([record.analysis_id] if record else [])
                ids.append(image_id)
                directory_ids.append(key["directory_id"])
                change_counts[change_type] += 1
            file_columns = compute_file_columns(
                [image.analysis for image in images], [image.fingerprint for image in images]
            )
            self._update_columns(ids, listed=True, folder=directory_ids, **file_columns)
            feature_columns = unpack_features([*images_with_new_analysis.values()])
            self._update_columns(images_with_new_analysis, **feature_columns)
            self._connection.execute(update(catalog).values(next_id=next_id))
        return change_counts

    def save_read_failures(self, failures: Iterable[ReadFailure]) -> None:
        """Store `failures`, and mark the images at their locations as unreadable.

        After a transient failure, an active image stays active if its location is a URL, or if its
        size and version token are unchanged.
        """
        with self.transaction() as table:
            for failure in failures:
                table.save_failure(key := table.get_key(failure.location), failure)
                if record := table.find_by_key(key):
                    is_unchanged = is_url(failure.location) or (
                        record.size == failure.fingerprint.size
                        and record.version_token == failure.fingerprint.version_token
                    )
                    if failure.is_permanent or record.state != FileState.ACTIVE or not is_unchanged:
                        table.deactivate_file(record, FileState.UNREADABLE)

    def update_fingerprints(self, fingerprints: Collection[tuple[str, FileFingerprint]]) -> None:
        """Store `fingerprints`, the (location, fingerprint) pairs of unchanged files."""
        if fingerprints:
            with self.transaction() as table:
                for location, fingerprint in fingerprints:
                    table.set_fingerprint(table.get_key(location), fingerprint)

    def save_sidecar_dates(self, dates: Sequence[SidecarDate]) -> None:
        """Store a non-empty batch of sidecar `dates`, and update the `date` column."""
        statement = update(files).where(files.c.id == bindparam("image_id"))
        statement = statement.values(
            sidecar_fingerprint=bindparam("fingerprint"),
            sidecar_capture_time=bindparam("capture_time"),
        )
        query = select(files.c.id, CAPTURE_TIME, *FILE_FINGERPRINT_COLUMNS).join(analyses)
        query = query.where(files.c.id.in_([date.image_id for date in dates]))
        with self.transaction():
            self._connection.execute(statement, [date._asdict() for date in dates])
            encoded_dates = {
                image_id: encode_date(capture_time, FileFingerprint(*fingerprint_fields))
                for image_id, capture_time, *fingerprint_fields in self._connection.execute(query)
            }
            self._update_columns(encoded_dates, date=list(encoded_dates.values()))

    def mark_missing(
        self, locations: Collection[str], *, delete: bool = False, forget_metadata: bool = False
    ) -> list[int]:
        """Mark the images at `locations` as missing, or delete the images if `delete` is True.

        Read failures and unreadable images at `locations` are deleted in both cases. An image with
        metadata is deleted only if `forget_metadata` is True, and is otherwise marked as missing.

        Returns:
            The ids of the images whose state changed to missing.
        """
        marked_ids: list[int] = []
        if not locations:
            return marked_ids
        with self.transaction() as table:
            for key in map(table.get_key, locations):
                table.delete_failure(key)
                if not (record := table.find_by_key(key)):
                    continue
                if (delete or record.state == FileState.UNREADABLE) and (
                    forget_metadata or not self.files.has_metadata(record.id)
                ):
                    self._delete_file(table, record)
                elif record.state != FileState.MISSING:
                    table.deactivate_file(record, FileState.MISSING)
                    marked_ids.append(record.id)
        return marked_ids

    def delete_read_failures(self, container: str) -> None:
        """Delete the read failures in the directory or archive `container`."""
        with self.transaction():
            for directory_id in self.files.list_directories(container):
                is_in_directory = read_failures.c.directory_id == directory_id
                self._connection.execute(delete(read_failures).where(is_in_directory))

    def move_images(self, locations_by_id: dict[int, str]) -> None:
        """Move each image in `locations_by_id`, or merge it into the image at the new location."""
        with self.transaction() as table:
            for image_id in locations_by_id:
                table.release_key(image_id)
            keys = list(map(table.get_key, locations_by_id.values()))
            for image_id, key in zip(locations_by_id, keys, strict=True):
                if not table.move_file(image_id, key) and (record := table.find_by_key(key)):
                    self.merge_image(image_id, record.id)
            self._update_columns(locations_by_id, folder=[key["directory_id"] for key in keys])
        self._moved_ids.update(locations_by_id)

    def copy_metadata(self, source_id: int, target_id: int) -> None:
        """Copy the metadata of image `source_id` to `target_id`, without overwriting values."""
        with self.transaction():
            copy_metadata(self._connection, source_id, target_id)

    def merge_image(self, source_id: int, target_id: int) -> None:
        """Copy the metadata of image `source_id` to `target_id`, and delete `source_id`."""
        with self.transaction() as table:
            if record := table.find_by_id(source_id):
                self.copy_metadata(source_id, target_id)
                self._delete_file(table, record)

    def set_roots(self, new_roots: Iterable[Root]) -> None:
        """Replace the catalog's roots with `new_roots`. Skip the write if nothing changed."""
        new_roots = set(new_roots)
        if new_roots == self._roots:
            return
        with self.transaction():
            if old_paths := [{"old_path": root.path} for root in self._roots - new_roots]:
                statement = delete(roots).where(roots.c.path == bindparam("old_path"))
                self._connection.execute(statement, old_paths)
            if added_roots := new_roots - self._roots:
                self._connection.execute(insert(roots), list(map(asdict, added_roots)))
        self._roots = new_roots

    def delete_orphans(self) -> None:
        """Delete the analyses, directories, keys and row groups that no file references."""
        is_unused = (
            ~exists().where(child_table.c.directory_id == directories.c.id)
            for child_table in (files, read_failures)
        )
        with self.transaction() as table:
            delete_unused_analyses(self._connection)
            self._connection.execute(delete(directories).where(*is_unused))
            delete_unused_keys(self._connection)
            changed_groups = {image_id // ROW_GROUP_SIZE for image_id in table.deactivated_ids}
            used_groups = self._connection.scalars(select(files.c.id // ROW_GROUP_SIZE).distinct())
            rebuild_row_groups(self._connection, changed_groups.difference(used_groups))

    def erase_deleted_rows(self) -> None:
        """Remove the bytes of deleted rows from the file. Must be called outside `transaction`."""
        self.database.vacuum(self._connection)

    def delete_replaced_analyses(self) -> None:
        """Delete the analyses that this writer replaced and that no file references."""
        if self._replaced_analysis_ids:
            with self.transaction():
                delete_unused_analyses(self._connection, self._replaced_analysis_ids)

    def _find_previous_record(
        self, table: FileTable, key: FileKey, image: ImageFile, analysis_ids: AnalysisIds
    ) -> tuple[FileRecord | None, ChangeType]:
        """Return the record whose id `image` takes (None for a new id), and the type of change.

        If `image` is a missing file that was moved onto another file, the record at `key` is merged
        into the missing file's record.
        """
        record = table.find_by_key(key)
        current_id, preexisting_ids = analysis_ids
        if (not record or record.analysis_id not in preexisting_ids) and (
            missing_copy := table.find_missing_copy(key, image.fingerprint, preexisting_ids)
        ):
            if record:
                self.merge_image(record.id, missing_copy.id)
            return missing_copy, ChangeType.MOVED
        if not record or record.state != FileState.ACTIVE:
            return record, ChangeType.ADDED
        if record.id in self._moved_ids:
            return record, ChangeType.MOVED
        is_unchanged = record.analysis_id == current_id
        return record, ChangeType.UNCHANGED if is_unchanged else ChangeType.UPDATED

    def _delete_file(self, table: FileTable, record: FileRecord) -> None:
        table.delete_file(record.id)
        self._replaced_analysis_ids.add(record.analysis_id)

    def _update_columns(self, ids: Collection[int], **columns: ArrayLike) -> None:
        if ids:
            update_rows(self._connection, list(ids), **columns)
            self._has_image_changes = True
