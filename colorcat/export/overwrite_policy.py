"""The rules for replacing a file with an export, so that a mistyped path destroys no user data.

A database in the user's state directory stores the hash of each export. The hash distinguishes an
unchanged export from a user's file, and from an export that was edited.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from hashlib import file_digest
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_state_path
from xxhash import xxh3_128

from colorcat._utils.atomic_write import open_atomic
from colorcat._utils.user_databases import open_user_database
from colorcat.errors import ColorcatError
from colorcat.export.tables import format_count
lazy from colorcat.imaging.formats import HEADER_SIZE, has_image_extension, has_image_signature

_SQLITE_SIGNATURE = b"SQLite format 3\0"

# In `written`, `place` is the hash of a real path and `content` is the hash of its bytes.
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS written (place PRIMARY KEY, content) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS sources (token PRIMARY KEY, location UNIQUE) WITHOUT ROWID;
"""


def open_export(path: Path, *, force: bool = False) -> AbstractContextManager[BinaryIO]:
    """Call `validate_output_path` with `path` and `force`, then `open_tracked_file`."""
    return open_tracked_file(validate_output_path(path, force=force))


@contextmanager
def open_tracked_file(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that atomically replaces `path` without validation, then record the hash."""
    with open_atomic(path) as file:
        yield file
    with open_state_database() as database:
        database.execute("REPLACE INTO written VALUES (?, ?)", _hash_path_and_content(path))


def write_thumbnail_export(
    path: Path, render_export: Callable[[BinaryIO], int], *, force: bool
) -> int:
    """Write the output of `render_export` to `path`, and return its count of unreadable images.

    Raises:
        ColorcatError: `path` may not be replaced. Without `force`, that includes an export
            whose replacement would lack some images.
    """
    path = path.expanduser()
    with open_export(path, force=force) as file:
        unreadable_count = render_export(file)
        if unreadable_count and path.exists() and not force:
            raise ColorcatError(
                f"{describe_unreadable(unreadable_count)}, so {path} was not replaced; "
                "connect the drive, run colorcat index, or add --force"
            )
    return unreadable_count


def describe_unreadable(image_count: int) -> str:
    """Format `image_count` as a message such as "2 images could not be read"."""
    return f"{format_count(image_count, 'image')} could not be read"


def validate_output_path(path: Path, *, force: bool = False) -> Path:
    """Check that `path` may be written, and return its real path.

    An existing file must be empty or an unchanged export. `force` permits any other file but an
    image or a database.

    Raises:
        ColorcatError: `path` may not be replaced, or its directory does not exist.
    """
    if path.exists() and not path.is_file():
        raise ColorcatError(f"cannot write {path}: it is a directory or a device; name a file")
    real_path = Path(os.path.realpath(path))
    if not real_path.parent.is_dir():
        raise ColorcatError(f"cannot write {path}: there is no directory {real_path.parent}")
    if not real_path.exists() or not real_path.stat().st_size or is_unchanged_export(real_path):
        return real_path
    with real_path.open("rb") as file:
        header_bytes = file.read(HEADER_SIZE)
    if has_image_extension(real_path.name) or has_image_signature(header_bytes):
        raise ColorcatError(f"{path} is an image, which is never replaced; choose another name")
    if header_bytes.startswith(_SQLITE_SIGNATURE):  # A catalog's metadata cannot be rebuilt.
        raise ColorcatError(f"{path} is a database, which is never replaced; choose another name")
    if not force:
        raise ColorcatError(
            f"{path} exists, and is not as colorcat wrote it; choose another name, or add --force"
        )
    return real_path


def is_unchanged_export(path: Path) -> bool:
    """Return True if the content hash of `path` matches its record in the state database."""
    with open_state_database() as database:
        query = "SELECT 1 FROM written WHERE place = ? AND content = ?"
        return database.execute(query, _hash_path_and_content(path)).fetchone() is not None
    return False  # The query failed.


@contextmanager
def open_state_database() -> Iterator[sqlite3.Connection]:
    """Yield a connection to the user's export state database, suppressing OS and SQLite errors.

    If the database is unavailable, no file is recognized as an export, which is the safe default.
    """
    path = user_state_path("colorcat", appauthor=False) / "written.db"
    with open_user_database(path, _SCHEMA) as connection, suppress(OSError, sqlite3.Error):
        yield connection


def _hash_path_and_content(path: Path) -> tuple[bytes, bytes]:
    path_hash = xxh3_128(os.fsencode(os.path.realpath(path)))
    with path.open("rb") as file:
        return path_hash.digest(), file_digest(file, xxh3_128).digest()
