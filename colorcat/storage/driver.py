"""Direct use of the sqlite3 driver, and translation of its errors.

Statements are written with SQLAlchemy Core. The driver is used for transaction control and pragmas,
which Core cannot express, and for `PreparedStatement` on hot paths.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

from sqlalchemy import ClauseElement, Connection
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError
from sqlalchemy.sql.compiler import SQLCompiler

from colorcat.errors import CatalogError

BUSY_TIMEOUT_SECONDS = 120  # for a commit to finish, or for the readers that block a commit
CORRUPT_MESSAGE = "is corrupt; restore it from a backup, or index into a new catalog"

_DIALECT = sqlite.dialect(paramstyle="named")
_MESSAGES_BY_ERROR_CODE = {
    sqlite3.SQLITE_CORRUPT: CORRUPT_MESSAGE,
    sqlite3.SQLITE_NOTADB: "is not a colorcat catalog, or is corrupt; specify another file",
    sqlite3.SQLITE_FULL: "cannot grow because the disk is full; free some space and try again",
    sqlite3.SQLITE_IOERR: "cannot be read or written; check whether its disk is full or unplugged",
    sqlite3.SQLITE_READONLY: "is read-only; copy it to a writable directory",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened or written; check its directory and permissions",
    sqlite3.SQLITE_BUSY: "is locked by another program; try again when that has finished",
}


class ReadOnlyCatalogError(CatalogError):
    """The catalog file or its directory is not writable."""


class PreparedStatement:
    """A Core statement that is compiled once and executed on the driver.

    Use this on hot paths that execute a statement or fetch a row for each file, where Core takes
    longer than SQLite. Column types convert nothing: parameters and results are SQLite values, so
    a path is bytes.
    """

    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement

    def execute(self, connection: Connection, **parameters: object) -> sqlite3.Cursor:
        """Execute the statement with a value for each of its bind parameters."""
        driver_connection = get_driver_connection(connection)
        return driver_connection.execute(
            self._compiled_statement.string, self._literal_parameters | parameters
        )

    def execute_many(
        self,
        connection: Connection,
        rows: Iterable[dict[str, Any]],
        shared_parameters: dict[str, Any],
    ) -> int:
        """Execute the statement for each of `rows`, and return the number of changed rows.

        `shared_parameters` are bound in every execution.
        """
        parameters = map((self._literal_parameters | shared_parameters).__or__, rows)
        driver_connection = get_driver_connection(connection)
        return driver_connection.executemany(self._compiled_statement.string, parameters).rowcount

    @cached_property
    def _compiled_statement(self) -> SQLCompiler:
        return cast(SQLCompiler, self._statement.compile(dialect=_DIALECT))

    @cached_property
    def _literal_parameters(self) -> dict[str, Any]:
        names_by_bind = self._compiled_statement.bind_names
        return {name: bind.value for bind, name in names_by_bind.items() if not bind.required}


def get_driver_connection(connection: Connection) -> sqlite3.Connection:
    """Return the sqlite3 connection that `connection` wraps."""
    return cast(sqlite3.Connection, connection.connection.dbapi_connection)


def connect_driver(path: Path, uri_query: str) -> sqlite3.Connection:
    """Connect to `path` in autocommit mode, with the options in `uri_query`, such as "mode=ro"."""
    uri = f"file:{quote(os.fsencode(path), safe='')}?{uri_query}"
    driver_connection = sqlite3.connect(
        uri, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )
    driver_connection.execute("PRAGMA foreign_keys = ON")
    return driver_connection


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    """Convert SQLite errors to a CatalogError that names the catalog `path` and a remedy."""
    try:
        yield
    except (sqlite3.Error, DBAPIError) as error:
        cause = error.orig if isinstance(error, DBAPIError) else error
        error_code = getattr(cause, "sqlite_errorcode", 0) & 0xFF  # the primary result code
        is_read_only = error_code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
        error_type = ReadOnlyCatalogError if is_read_only else CatalogError
        message = _MESSAGES_BY_ERROR_CODE.get(error_code, f"cannot be used: {cause}")
        raise error_type(f"{path} {message}") from error
