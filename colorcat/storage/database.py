"""Transactions and locks on a catalog.

The catalog uses SQLite's rollback journal, which, unlike WAL, is safe on a network share and works
on a read-only disk. A reader therefore blocks a commit, so read transactions must be short.
"""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import cached_property, partial
from pathlib import Path

from sqlalchemy import Connection

from colorcat.array_types import Column
from colorcat.errors import CatalogError
from colorcat.storage.catalog_file import CatalogFile
from colorcat.storage.driver import get_driver_connection, translate_errors
from colorcat.storage.status import advance_generation, read_status

WRITER_LOCK_TIMEOUT_SECONDS = 2
# How long a query may block a commit while it computes, decodes an image or waits for a server.
SHARED_TRANSACTION_TIMEOUT_SECONDS = 1.0
WRITER_READ_RENEWAL_SECONDS = 0.25  # how long an index run's reads may block a short write


class CatalogBusyError(CatalogError):
    """Another colorcat process holds the catalog's writer lock."""


class Database(CatalogFile):
    """A catalog file with transactions. Any number of threads may share an instance."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._lock_path = self.real_path + "-lock"
        self._thread_state = _ThreadState()

    @property
    def database_files(self) -> tuple[str, str, str]:
        """The paths of the catalog, its journal and its lock file."""
        return self.real_path, self.real_path + "-journal", self._lock_path

    def connect_reader(self) -> AbstractContextManager[Connection]:
        """Return a context that yields a connection in a read transaction.

        The transaction is that of this thread's open Snapshot, if there is one.
        """
        snapshot = self._thread_state.snapshot
        return snapshot.connect() if snapshot else self._begin_read()

    @contextmanager
    def open_snapshot(self) -> Iterator[Snapshot]:
        """Yield a Snapshot that this thread's reads share. A nested call yields the outer one."""
        if self._thread_state.snapshot:
            yield self._thread_state.snapshot
            return
        with closing(Snapshot(self.path, self._begin_read)) as self._thread_state.snapshot:
            try:
                yield self._thread_state.snapshot
            finally:
                self._thread_state.snapshot = None

    @contextmanager
    def lock_for_writing(self, timeout: float = WRITER_LOCK_TIMEOUT_SECONDS) -> Iterator[None]:
        """Hold the writer lock, which the operating system releases if the process dies.

        Raises:
            CatalogBusyError: Another writer still holds the lock after `timeout` seconds.
        """
        with (
            translate_errors(self.path),
            closing(sqlite3.connect(self._lock_path, timeout=timeout)) as lock_connection,
        ):
            try:
                lock_connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                raise CatalogBusyError(
                    f"another colorcat is writing to {self.path}; try again when it has finished"
                ) from None
            yield

    @contextmanager
    def connect_writer(self) -> Iterator[Connection]:
        """Hold the writer lock, and yield a reader connection for `begin_write`.

        A thread renews the read transaction periodically, so that a long scan does not block
        `begin_short_write`. Reads stay consistent, as no other connection changes images.

        Raises:
            CatalogBusyError: Another writer holds the lock.
        """
        with self.lock_for_writing(), self.connect_reader() as connection:
            stop_event = threading.Event()
            lock = _get_transaction_lock(connection)
            renew_reads = partial(_renew_reads, get_driver_connection(connection), lock, stop_event)
            thread = threading.Thread(target=renew_reads, daemon=True)
            thread.start()
            try:
                yield connection
            finally:
                stop_event.set()
                thread.join()

    @contextmanager
    def begin_short_write(self) -> Iterator[Connection]:
        """Yield a connection in a write transaction that does not need the writer lock.

        The transaction can commit during an index run, so it must not change images or roots.
        """
        with self.connect_reader() as connection, self.begin_write(connection):
            yield connection
            advance_generation(connection)

    @contextmanager
    def begin_write(self, connection: Connection) -> Iterator[None]:
        """Run a write transaction on `connection`, which must come from `connect_reader`."""
        self.check_before_write(connection)
        with _suspend_read(connection) as driver_connection:
            # Spilling the cache to the file would block readers before the commit.
            driver_connection.execute("PRAGMA cache_spill = OFF")
            driver_connection.execute("BEGIN IMMEDIATE")
            with driver_connection:
                yield

    def vacuum(self, connection: Connection) -> None:
        """Run VACUUM on `connection` to erase deleted rows. The caller holds the writer lock."""
        with _suspend_read(connection) as driver_connection:
            # Otherwise the whole file is held in memory.
            driver_connection.execute("PRAGMA cache_spill = ON")
            driver_connection.execute("VACUUM")

    @contextmanager
    def _begin_read(self) -> Iterator[Connection]:
        self.open(create=False)
        with translate_errors(self.path), self.engine.connect() as connection:
            get_driver_connection(connection).execute("BEGIN")  # The pool rolls it back.
            yield connection


class Snapshot:
    """The read transaction of one query, which any thread of that query may use.

    A slow query must not block `index`, so a timer ends the transaction after
    SHARED_TRANSACTION_TIMEOUT_SECONDS, and the next read begins another. That read sees later
    commits, but `row_count` and the arrays in `columns` stay fixed.

    Attributes:
        columns: The columns that the query has opened, by name.
    """

    def __init__(
        self, path: Path, begin_read: Callable[[], AbstractContextManager[Connection]]
    ) -> None:
        self.columns: dict[str, Column] = {}
        self._path = path
        self._begin_read = begin_read
        self._connection: Connection | None = None
        self._exit_stack = ExitStack()
        self._lock = threading.RLock()  # The timer's thread waits here while a read is running.

    @cached_property
    def row_count(self) -> int:
        """The length of every column, which is the catalog's next id at the first access."""
        with self.connect() as connection:
            return read_status(connection).next_id

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Yield the connection to one thread at a time, beginning a transaction if none is open."""
        with self._lock, translate_errors(self._path):
            if self._connection is None:
                self._connection = self._exit_stack.enter_context(self._begin_read())
                timer = threading.Timer(SHARED_TRANSACTION_TIMEOUT_SECONDS, self._end_transaction)
                timer.daemon = True
                self._exit_stack.callback(timer.cancel)
                timer.start()
            yield self._connection

    def close(self) -> None:
        """End the transaction and release the columns."""
        self.columns.clear()
        self._end_transaction()

    def _end_transaction(self) -> None:
        with self._lock:
            self._connection = None
            self._exit_stack.close()


class _ThreadState(threading.local):
    snapshot: Snapshot | None = None


@contextmanager
def _suspend_read(connection: Connection) -> Iterator[sqlite3.Connection]:
    """End the read transaction of `connection`, and begin a new one on exit."""
    driver_connection = get_driver_connection(connection)
    with _get_transaction_lock(connection):
        driver_connection.rollback()
        try:
            yield driver_connection
        finally:
            driver_connection.rollback()  # An interrupt may have left a write transaction open.
            # Outside a transaction, each read would lock the file again.
            driver_connection.execute("BEGIN")


def _get_transaction_lock(connection: Connection) -> threading.RLock:
    """Return the lock that guards ending a transaction of `connection`."""
    lock: threading.RLock = connection.info.setdefault("transaction_lock", threading.RLock())
    return lock


def _renew_reads(
    driver_connection: sqlite3.Connection, lock: threading.RLock, stop_event: threading.Event
) -> None:
    """Restart the read transaction of `driver_connection` periodically until `stop_event` is set.

    A restart is skipped while another thread holds `lock`.
    """
    while not stop_event.wait(WRITER_READ_RENEWAL_SECONDS):
        if lock.acquire(blocking=False):
            try:
                driver_connection.commit()
                driver_connection.execute("BEGIN")
            finally:
                lock.release()
