"""A persistent cache that lets `tag` skip parsing the sidecars that are up to date.

A digest covers every input of an update, including the sidecar's bytes. A lost or outdated digest
therefore costs only time.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from importlib import metadata

from platformdirs import user_cache_path
from xxhash import xxh3_64_intdigest

from colorcat._utils.user_databases import open_user_database

# The busy timeout, in milliseconds, is short because a locked cache delays every directory.
_SCHEMA = """
    PRAGMA busy_timeout = 10;
    CREATE TABLE IF NOT EXISTS digests (directory PRIMARY KEY, digests_by_name);
"""

_get_version = cache(metadata.version)


def open_digest_cache() -> AbstractContextManager[sqlite3.Connection]:
    """Open sidecars.db in the user's cache directory, for `edit_digests`."""
    return open_user_database(user_cache_path("colorcat", appauthor=False) / "sidecars.db", _SCHEMA)


@contextmanager
def edit_digests(
    database: sqlite3.Connection, directory: str, *, dry_run: bool
) -> Iterator[dict[str, int]]:
    """Yield the digests of `directory` in `database`, by sidecar name.

    Changes to the dict are saved on exit, unless `dry_run` is True.
    """
    key, stored_digests = os.fsencode(directory), {}
    with suppress(sqlite3.Error, ValueError):
        if row := database.execute("SELECT * FROM digests WHERE directory = ?", [key]).fetchone():
            stored_digests = json.loads(row[1])
    yield (digests := dict(stored_digests))
    if digests != stored_digests and not dry_run:
        with suppress(sqlite3.Error):
            database.execute("REPLACE INTO digests VALUES (?, ?)", [key, json.dumps(digests)])


def compute_digest(sidecar_bytes: bytes, image_states: object) -> int:
    """Hash `sidecar_bytes`, the `repr` of `image_states`, and the version of colorcat."""
    return xxh3_64_intdigest(
        ascii((_get_version("colorcat"), image_states)).encode() + sidecar_bytes
    )
