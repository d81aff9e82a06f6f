"""Creation, validation and migration of the catalog file before the first query."""

import os
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path
lazy from tempfile import TemporaryDirectory

from sqlalchemy import Connection, QueuePool, column, create_engine, select, table
lazy from platformdirs import user_data_path

from colorcat.errors import CatalogError, describe_os_error
from colorcat.sources.fingerprint import FileFingerprint, read_local_fingerprint
from colorcat.storage.driver import (
    CORRUPT_MESSAGE,
    ReadOnlyCatalogError,
    connect_driver,
    get_driver_connection,
    translate_errors,
)
from colorcat.storage.schema import APPLICATION_ID, REVISION, blocks
lazy from colorcat.storage.migrate import create_upgraded_copy, list_revisions, upgrade_catalog

# File sizes in bytes. Checking every page of a larger file would slow each query or small write.
MAX_SIZE_CHECKED_ON_OPEN = 4 * 2**20
MAX_SIZE_CHECKED_ON_WRITE = 256 * 2**20

_SELECT_SCHEMA_NAMES = select(table("sqlite_master", column("name")))
_SELECT_REVISION = select(table("alembic_version", column("version_num")))


def get_default_path() -> Path:
    """Return the path of the catalog in the user's data directory."""
    return user_data_path("colorcat", appauthor=False) / "catalog.db"


class CatalogFile:
    """The SQLite file at `path`, which need not exist, and a pool of connections to that file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.real_path = os.path.realpath(path)
        self.engine = create_engine(
            "sqlite://", creator=self._open_connection, poolclass=QueuePool, max_overflow=-1
        )
        self._open_lock = threading.RLock()
        self._validated_fingerprint: FileFingerprint | None = None
        self._inode_checked_for_write: int | None = None
        self._temporary_copy: TemporaryDirectory[str] | None = None  # of a read-only catalog

    def open(self, *, create: bool) -> None:
        """Validate and, if necessary, migrate the file. If `create` is True, create an absent file.

        Validation repeats whenever the fingerprint changes, as the file may have been replaced.

        Raises:
            CatalogError: The file is corrupt, not a catalog or from a newer release, or it does
                not exist and `create` is False.
        """
        fingerprint = read_local_fingerprint(self.real_path)
        if fingerprint and fingerprint == self._validated_fingerprint:
            return
        with self._open_lock, translate_errors(self.path):
            if self.path.is_dir():
                raise CatalogError(f"{self.path} is a directory; specify the catalog's file")
            if create:
                self._create_empty_file()
            fingerprint = read_local_fingerprint(self.real_path)
            if fingerprint is None or fingerprint != self._validated_fingerprint:
                old_inode = self._validated_fingerprint and self._validated_fingerprint.inode
                self.close()
                is_same_file = fingerprint is not None and fingerprint.inode == old_inode
                self._validate_and_migrate(create=create, is_same_file=is_same_file)
                self._validated_fingerprint = fingerprint

    def close(self) -> None:
        """Close the pooled connections and delete any temporary copy. A later read reconnects."""
        self.engine.dispose()
        if self._temporary_copy:
            self._temporary_copy.cleanup()
            self._temporary_copy = self._validated_fingerprint = None

    def check_before_write(self, connection: Connection) -> None:
        """Check the file's integrity through `connection`, and raise CatalogError if corrupt.

        Each inode is checked once. A file above MAX_SIZE_CHECKED_ON_WRITE is not checked.
        """
        if self._inode_checked_for_write != (inode := os.stat(self.real_path).st_ino):
            self._check_integrity(connection, max_size=MAX_SIZE_CHECKED_ON_WRITE)
            self._inode_checked_for_write = inode

    def _validate_and_migrate(self, *, create: bool, is_same_file: bool) -> None:
        revision = self._read_revision() if os.path.exists(self.real_path) else None
        if revision is None and not create:
            raise CatalogError(f"there is no catalog at {self.path}; run colorcat index DIRECTORY")
        # `blocks` is derived, so a user may have dropped the table to save space.
        if revision != REVISION or blocks.name not in self._read_schema_names():
            self._migrate_file(revision)
        elif not is_same_file:
            with self.engine.connect() as connection:
                self._check_integrity(connection, max_size=MAX_SIZE_CHECKED_ON_OPEN)

    def _migrate_file(self, revision: str | None) -> None:
        with self.engine.connect() as connection:
            self._check_integrity(connection, max_size=MAX_SIZE_CHECKED_ON_WRITE)
        if revision is not None and revision not in list_revisions():
            raise CatalogError(f"{self.path} was made by a newer colorcat; upgrade to use it")
        try:
            with translate_errors(self.path), self.engine.connect() as connection:
                upgrade_catalog(connection)
        except ReadOnlyCatalogError:
            if revision is None:
                raise
            self.close()
            with closing(self._open_connection()) as source_connection:
                self._temporary_copy = create_upgraded_copy(source_connection)

    def _check_integrity(self, connection: Connection, *, max_size: int) -> None:
        """Raise CatalogError if the file has at most `max_size` bytes and is corrupt."""
        if os.path.getsize(self.real_path) <= max_size:
            cursor = get_driver_connection(connection).execute("PRAGMA quick_check(1)")
            if cursor.fetchone() != ("ok",):
                raise CatalogError(f"{self.path} {CORRUPT_MESSAGE}")

    def _create_empty_file(self) -> None:
        """Create the file if absent. Only a file at the default path gets a private mode."""
        # SQLite gives the journal the mode of the database file.
        is_private = self.path == get_default_path()
        directory_mode, file_mode = (0o700, 0o600) if is_private else (0o777, 0o666)
        try:
            self.path.parent.mkdir(directory_mode, parents=True, exist_ok=True)
            with suppress(FileExistsError):
                Path(self.real_path).touch(file_mode, exist_ok=False)
        except OSError as error:
            raise CatalogError(f"cannot create {self.path}: {describe_os_error(error)}") from None

    def _read_revision(self) -> str | None:
        """Return the catalog's Alembic revision, or None if the file has no tables."""
        if os.path.getsize(self.real_path) and self._read_application_id() != APPLICATION_ID:
            raise CatalogError(f"{self.path} is not a colorcat catalog; specify another file")
        if not self._read_schema_names():
            return None
        with self.engine.connect() as connection:
            revision = connection.scalar(_SELECT_REVISION)
        if revision is None:
            raise CatalogError(f"{self.path} {CORRUPT_MESSAGE}")
        return str(revision)

    def _read_schema_names(self) -> set[str]:
        with self.engine.connect() as connection:
            return set(connection.scalars(_SELECT_SCHEMA_NAMES))

    def _read_application_id(self) -> int:
        """Read application_id without locking, to avoid rolling back another program's journal."""
        with closing(connect_driver(Path(self.real_path), "immutable=1")) as driver_connection:
            # Tolerate a half-written commit.
            driver_connection.execute("PRAGMA writable_schema = ON")
            return int(driver_connection.execute("PRAGMA application_id").fetchone()[0])

    def _open_connection(self) -> sqlite3.Connection:
        """Connect without creating the file. SQLite opens an unwritable file as read-only."""
        if self._temporary_copy:
            return connect_driver(Path(self._temporary_copy.name, "catalog.db"), "mode=ro")
        return connect_driver(Path(self.real_path), "mode=rw")
