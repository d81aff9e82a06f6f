"""Store complete analyses, move read failures to a separate table, and add the views.

A released migration never changes its result, so this module imports nothing from colorcat, and
omits the derived values: the columns, the tones, the color names and the redacted form of URLs.
The caller computes these values with the current code, in the same transaction.
"""

import json
import logging
import re
import sqlite3
from typing import cast

from alembic import op

revision = "0002"
down_revision = "0001"

log = logging.getLogger("colorcat.migrations")

_OLD_SWATCH_SIZE = 16
_FINGERPRINT_COLUMNS = "size INTEGER NOT NULL, version INTEGER NOT NULL, changed INTEGER NOT NULL"

_CREATE_TABLES = f"""
DROP TABLE blocks;
DROP INDEX files_by_path;
DROP INDEX files_by_palette;
DROP INDEX files_by_inode;
DROP INDEX palettes_by_content;
ALTER TABLE files RENAME TO old_files;
ALTER TABLE roots RENAME TO old_roots;
ALTER TABLE catalog RENAME TO old_catalog;
ALTER TABLE folders ADD COLUMN readable TEXT;

CREATE TABLE catalog (generation INTEGER NOT NULL, next_id INTEGER NOT NULL);
CREATE TABLE roots (
    path BLOB NOT NULL PRIMARY KEY, kind TEXT NOT NULL, k INTEGER NOT NULL, exclude TEXT NOT NULL,
    via BLOB, offline BOOLEAN NOT NULL, first_stray INTEGER, mark TEXT, stamp TEXT,
    is_read BOOLEAN NOT NULL
) WITHOUT ROWID;
CREATE TABLE analyses (
    id INTEGER NOT NULL PRIMARY KEY, content BLOB NOT NULL, k INTEGER NOT NULL,
    method INTEGER NOT NULL, tone INTEGER NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL,
    transparent BOOLEAN NOT NULL, color_names TEXT NOT NULL, taken DATETIME, layout BLOB,
    palette BLOB NOT NULL
);
CREATE TABLE files (
    id INTEGER NOT NULL PRIMARY KEY, folder_id INTEGER NOT NULL REFERENCES folders (id),
    name BLOB NOT NULL, readable TEXT,
    {_FINGERPRINT_COLUMNS}, inode INTEGER NOT NULL,
    state INTEGER NOT NULL, analysis_id INTEGER NOT NULL REFERENCES analyses (id),
    k INTEGER NOT NULL, method INTEGER NOT NULL
);
CREATE TABLE rejections (
    folder_id INTEGER NOT NULL REFERENCES folders (id), name BLOB NOT NULL,
    {_FINGERPRINT_COLUMNS}, inode INTEGER NOT NULL,
    reason TEXT, lasting BOOLEAN NOT NULL, decoders TEXT NOT NULL, PRIMARY KEY (folder_id, name)
) WITHOUT ROWID;
CREATE TABLE blocks (
    name TEXT NOT NULL, number INTEGER NOT NULL, checksum BLOB NOT NULL, data BLOB NOT NULL,
    PRIMARY KEY (name, number)
);
CREATE TABLE ranks (rank INTEGER NOT NULL PRIMARY KEY)
"""

# No decoder's version is known for an old read failure, so the next scan retries each file.
_COPY_ROWS = """
INSERT INTO catalog SELECT generation + 1, next_id FROM old_catalog;
INSERT INTO roots
    SELECT location, kind, k, exclude, via, offline, NULL,
        CASE kind WHEN 'folder' THEN parse_mark(mark, 2) END,
        CASE kind WHEN 'archive' THEN parse_mark(mark, 4) END, 0
    FROM old_roots;
UPDATE folders SET readable = escape_name(prefix);
INSERT INTO analyses
        (id, content, k, method, width, height, transparent, palette, color_names, tone)
    SELECT id, content, k, method, width, height, transparent,
        add_frame_bytes(CAST(swatches AS BLOB)), '', 0
    FROM palettes WHERE id > 0;
INSERT INTO files
    SELECT f.id, folder_id, name, escape_name(name), size, modified, changed, inode, state,
        a.id, a.k, a.method
    FROM old_files AS f CROSS JOIN analyses AS a ON a.id = palette_id
        CROSS JOIN folders ON folders.id = folder_id
    WHERE f.id > 0;
INSERT INTO rejections
    SELECT folder_id, name, size, modified, changed, inode, CAST(reason AS TEXT), 0, ''
    FROM old_files WHERE state = 2 OR reason IS NOT NULL;
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 256)
    INSERT INTO ranks SELECT n FROM numbers;
DROP TABLE old_files;
DROP TABLE palettes;
DROP TABLE old_roots;
DROP TABLE old_catalog;
CREATE UNIQUE INDEX analyses_by_content ON analyses (content, k, method);
CREATE UNIQUE INDEX files_by_path ON files (folder_id, name);
CREATE INDEX files_by_analysis ON files (analysis_id, state);
CREATE INDEX files_by_inode ON files (inode)
"""


def _select_byte(offset: int) -> str:
    """Return SQL for the byte at `offset` in a 17-byte swatch. SQLite has no cast for this."""
    return (
        f"(instr(x'{bytes(range(256)).hex()}', substr(palette, rank * 17 - {16 - offset}, 1)) - 1)"
    )


# A weight is a little-endian float32 in bytes 3 to 6 of its swatch.
_WEIGHT_BITS = (
    f"{_select_byte(3)} | ({_select_byte(4)} << 8)"
    f" | ({_select_byte(5)} << 16) | ({_select_byte(6)} << 24)"
)
_CREATE_VIEWS = f"""
CREATE VIEW images (id, path, width, height, main_color, tone, taken) AS
    SELECT files.id,
        coalesce(folders.readable, CAST(prefix AS TEXT))
            || coalesce(files.readable, CAST(name AS TEXT)),
        width, height,
        nullif(substr(color_names, 1, instr(color_names || ' ', ' ') - 1), ''),
        CASE WHEN length(palette) > 0 THEN
            CASE tone WHEN 0 THEN 'color' WHEN 1 THEN 'grayscale' ELSE 'toned' END
        END,
        CAST(taken AS TEXT)
    FROM files JOIN folders ON folders.id = folder_id JOIN analyses ON analyses.id = analysis_id
    WHERE state = 0;
CREATE VIEW swatches (image_id, rank, hex, weight) AS
    SELECT id, rank, '#' || lower(hex(substr(palette, rank * 17 - 16, 3))),
        (1 + (bits & 8388607) / 8388608.0) / (1 << min(127 - (bits >> 23), 62))
    FROM (
        SELECT files.id, rank, palette,
            {_WEIGHT_BITS} AS bits
        FROM files JOIN analyses ON analyses.id = analysis_id
            CROSS JOIN ranks ON rank <= length(palette) / 17
        WHERE state = 0
    )
"""


def upgrade() -> None:
    driver = cast(sqlite3.Connection, op.get_bind().connection.dbapi_connection)
    driver.create_function("add_frame_bytes", 1, _add_frame_bytes)
    driver.create_function("escape_name", 1, _escape_name)
    driver.create_function("parse_mark", 2, _parse_root_identity)
    if driver.execute("SELECT 1 FROM palettes").fetchone():
        log.info("Bringing the catalog to this release's format.")
    for script in (_CREATE_TABLES, _COPY_ROWS, _CREATE_VIEWS):
        for statement in script.split(";"):  # executescript would end the transaction.
            driver.execute(statement)


def _add_frame_bytes(swatches: bytes) -> bytes:
    """Append a `frame` field of zero to each record in `swatches`."""
    offsets = range(0, len(swatches), _OLD_SWATCH_SIZE)
    return b"".join([swatches[offset : offset + _OLD_SWATCH_SIZE] + b"\0" for offset in offsets])


def _escape_name(name: bytes) -> str | None:
    """Return `name` with its invalid UTF-8 escaped, or None if it is valid."""
    text = name.decode(errors="backslashreplace")
    return None if text.encode() == name else text


def _parse_root_identity(identity_text: str, length: int) -> str | None:
    """Return the first two numbers in `identity_text` as a JSON array, zero-padded to `length`.

    The text is a directory's "device:inode" or an archive's "(size, version)...". The result is
    None if the text has no number.
    """
    numbers = [int(number) for number in re.findall(r"\d+", identity_text)[:2]]
    return json.dumps([*numbers, 0, 0][:length]) if numbers else None
