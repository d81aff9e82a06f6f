"""Small SQLite databases in the user's directories, which hold no irreplaceable data."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

_PRIVATE_MODE = 0o600  # The rows contain file names.


@contextmanager
def open_user_database(path: Path, schema: str) -> Iterator[sqlite3.Connection]:
    """Yield an autocommit connection to `path`, after executing the SQL script `schema`.

    If `path` is unusable, as in a read-only home directory, the database is empty and in memory.
    """
    with ExitStack() as stack:

        def open_connection(location: Path | str) -> sqlite3.Connection:
            connection = sqlite3.connect(location, isolation_level=None)
            stack.callback(connection.close)
            connection.executescript(f"{schema}; PRAGMA synchronous = OFF")
            return connection

        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(_PRIVATE_MODE)
            path.chmod(_PRIVATE_MODE)  # An existing file may have a wider mode.
            database = open_connection(path)
        except OSError, sqlite3.Error:
            database = open_connection(":memory:")
        yield database
