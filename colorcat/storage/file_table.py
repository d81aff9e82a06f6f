"""Changing single rows of the tables `files`, `read_failures` and `directories`."""

from collections.abc import Iterable
from os import fsencode
from typing import Any, NamedTuple, TypedDict, cast

from sqlalchemy import ColumnElement, Connection, Table, Update, bindparam, delete, select, update
from sqlalchemy.dialects.sqlite import insert

from colorcat.palette import ALGORITHM_VERSION
from colorcat.sources.fingerprint import FileFingerprint
from colorcat.sources.locations import split_location
from colorcat.storage.driver import PreparedStatement
from colorcat.storage.file_repository import get_decoder_signature
from colorcat.storage.metadata import delete_metadata
from colorcat.storage.records import ImageFile, ReadFailure
from colorcat.storage.schema import FileState, directories, escape_undecodable, files, read_failures

_MAX_COMPARED_COPIES = 256  # Without a limit, moving many identical files takes quadratic time.


def _build_key_conditions(table: Table) -> list[ColumnElement[bool]]:
    return [column == bindparam(column.key) for column in table.c["directory_id", "name"]]


def _build_update(table: Table, *column_keys: str) -> Update:
    return update(table).values({key: bindparam(key) for key in column_keys})


_HAS_ID = files.c.id == bindparam("id")
_SELECT_RECORDS = select(*files.c["id", "state", "analysis_id", "size", "version_token"])
_MISSING_COPY_IDS = (
    select(files.c.id)
    .where(files.c.analysis_id == bindparam("analysis_id"), files.c.state == FileState.MISSING)
    .limit(_MAX_COMPARED_COPIES)
)

_SELECT_DIRECTORY = PreparedStatement(
    select(directories.c.id).where(directories.c.prefix == bindparam("prefix"))
)
_INSERT_DIRECTORY = PreparedStatement(insert(directories))
_SELECT_BY_KEY = PreparedStatement(_SELECT_RECORDS.where(*_build_key_conditions(files)))
_SELECT_BY_ID = PreparedStatement(_SELECT_RECORDS.where(_HAS_ID))
# Identical files can have different metadata, so the likeliest previous record is sorted first.
_SELECT_MISSING_COPY = PreparedStatement(
    _SELECT_RECORDS.where(files.c.id.in_(_MISSING_COPY_IDS.correlate(None))).order_by(
        *(column != bindparam(column.key) for column in files.c["inode", "version_token", "name"])
    )
)
# Unlike REPLACE, an upsert deletes no row, so references to an image survive an edit or a move.
_UPSERT_FILE = PreparedStatement(
    insert(files).on_conflict_do_update(
        index_elements=[files.c.id],
        set_={column.key: column for column in insert(files).excluded if column.key != "id"},
    )
)
_MOVE_FILE = PreparedStatement(
    _build_update(files, "directory_id", "name", "display_text")
    .prefix_with("OR IGNORE")
    .where(_HAS_ID)
)
_SET_NAME = PreparedStatement(_build_update(files, "name").where(_HAS_ID))
_SET_STATE = PreparedStatement(_build_update(files, "state").where(_HAS_ID))
_DELETE_FILE = PreparedStatement(delete(files).where(_HAS_ID))
_REPLACE_FAILURE = PreparedStatement(insert(read_failures).prefix_with("OR REPLACE"))
_DELETE_FAILURE = PreparedStatement(
    delete(read_failures).where(*_build_key_conditions(read_failures))
)
_SET_FINGERPRINTS = [
    PreparedStatement(
        _build_update(table, *FileFingerprint._fields).where(*_build_key_conditions(table))
    )
    for table in (files, read_failures)
]


class FileKey(TypedDict):
    """The key of a location in the tables `files` and `read_failures`."""

    directory_id: int
    name: bytes


class FileRecord(NamedTuple):
    """The columns of a row of `files` that determine the effect of a write."""

    id: int
    state: int  # a FileState value
    analysis_id: int
    size: int
    version_token: int


class FileTable:
    """The row operations of one write transaction on `connection`."""

    def __init__(self, connection: Connection) -> None:
        self.deactivated_ids: set[int] = set()  # the images whose `listed` value must be cleared
        self._connection = connection
        self._directory_ids: dict[str, int] = {}  # by prefix

    def get_key(self, location: str) -> FileKey:
        """Return the key of `location`, inserting a row for the parent directory if absent."""
        prefix, name = split_location(location)
        if prefix not in self._directory_ids:
            self._directory_ids[prefix] = self._ensure_directory(fsencode(prefix))
        return {"directory_id": self._directory_ids[prefix], "name": fsencode(name)}

    def find_by_key(self, key: FileKey) -> FileRecord | None:
        return self._find_record(_SELECT_BY_KEY, **key)

    def find_by_id(self, image_id: int) -> FileRecord | None:
        return self._find_record(_SELECT_BY_ID, id=image_id)

    def find_missing_copy(
        self, key: FileKey, fingerprint: FileFingerprint, analysis_ids: Iterable[int]
    ) -> FileRecord | None:
        """Return a missing file that has one of `analysis_ids`, or None if there is none.

        A file with the inode or version token of `fingerprint`, or the name in `key`, is preferred.
        """
        for analysis_id in analysis_ids:
            if record := self._find_record(
                _SELECT_MISSING_COPY, analysis_id=analysis_id, **key, **fingerprint._asdict()
            ):
                return record
        return None

    def upsert_image(self, image_id: int, key: FileKey, image: ImageFile, analysis_id: int) -> None:
        """Store `image` as the active file `image_id`, with `key` and `analysis_id`."""
        _UPSERT_FILE.execute(
            self._connection,
            id=image_id,
            **key,
            display_text=escape_undecodable(key["name"]),
            **image.fingerprint._asdict(),
            state=FileState.ACTIVE.value,
            analysis_id=analysis_id,
            k=image.k,
            algorithm_version=ALGORITHM_VERSION,
            sidecar_fingerprint=None,  # NULL makes the scan read the sidecars again.
            sidecar_capture_time=None,
        )
        self.deactivated_ids.discard(image_id)

    def release_key(self, image_id: int) -> None:
        """Give the file `image_id` a temporary name, so that another file can move to its key."""
        _SET_NAME.execute(self._connection, id=image_id, name=b"/%d" % image_id)

    def move_file(self, image_id: int, key: FileKey) -> bool:
        """Move the file `image_id` to `key`. Return False and do nothing if `key` is in use."""
        display_text = escape_undecodable(key["name"])
        cursor = _MOVE_FILE.execute(self._connection, id=image_id, display_text=display_text, **key)
        return cursor.rowcount > 0

    def deactivate_file(self, record: FileRecord, state: FileState) -> None:
        _SET_STATE.execute(self._connection, id=record.id, state=state)
        if record.state == FileState.ACTIVE:
            self.deactivated_ids.add(record.id)

    def delete_file(self, image_id: int) -> None:
        """Delete the file `image_id` and its metadata."""
        _DELETE_FILE.execute(self._connection, id=image_id)
        delete_metadata(self._connection, image_id)
        self.deactivated_ids.add(image_id)

    def set_fingerprint(self, key: FileKey, fingerprint: FileFingerprint) -> None:
        """Store `fingerprint` for the file and the read failure at `key`, where they exist."""
        for statement in _SET_FINGERPRINTS:
            statement.execute(self._connection, **key, **fingerprint._asdict())

    def save_failure(self, key: FileKey, failure: ReadFailure) -> None:
        _REPLACE_FAILURE.execute(
            self._connection,
            **key,
            **failure.fingerprint._asdict(),
            reason=failure.reason and failure.reason.encode(errors="backslashreplace").decode(),
            is_permanent=failure.is_permanent,
            decoder_signature=get_decoder_signature(),
        )

    def delete_failure(self, key: FileKey) -> None:
        _DELETE_FAILURE.execute(self._connection, **key)

    def _ensure_directory(self, prefix: bytes) -> int:
        if row := _SELECT_DIRECTORY.execute(self._connection, prefix=prefix).fetchone():
            return int(row[0])
        cursor = _INSERT_DIRECTORY.execute(
            self._connection, id=None, prefix=prefix, display_text=escape_undecodable(prefix)
        )
        return cast(int, cursor.lastrowid)

    def _find_record(self, statement: PreparedStatement, **parameters: Any) -> FileRecord | None:
        row = statement.execute(self._connection, **parameters).fetchone()
        return FileRecord._make(row) if row else None
