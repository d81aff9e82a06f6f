"""The catalog's tables. `migrations/` creates the tables and views; see docs/catalog.md.

SQL names are fixed by the stored format. For a nonstandard SQL name, the variable or the
column's `key` gives the name that Python code uses.
"""

import json
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from operator import attrgetter
from os import fsdecode, fsencode
from typing import Any

from sqlalchemy import (
    Column,
    Dialect,
    ForeignKey,
    Index,
    MetaData,
    Table,
    bindparam,
    cast,
    column,
    func,
)
from sqlalchemy.dialects.sqlite import DATETIME
from sqlalchemy.types import Boolean, Integer, LargeBinary, Text, TypeDecorator

from colorcat.enums import ColorClass, Tone, decode_moods, encode_bitmask
from colorcat.palette import Palette
from colorcat.sources.fingerprint import FileFingerprint, SourceType
from colorcat.storage.records import DirectoryId

REVISION = "0003"  # the latest migration
APPLICATION_ID = int.from_bytes(b"CCat")  # identifies a SQLite file as a catalog

TONES_BY_CODE = (Tone.COLOR, Tone.GRAYSCALE, Tone.TONED, None)  # The `images` view decodes these.


class FileState(IntEnum):
    """The state of an image's file at the last scan."""

    ACTIVE = 0
    MISSING = 1
    UNREADABLE = 2  # The file exists but cannot be read.


def escape_undecodable(name: bytes) -> str | None:
    """Return `name` with invalid UTF-8 escaped for the SQL views, or None if `name` is valid."""
    text = name.decode(errors="backslashreplace")
    return None if text.encode() == name else text


@cache
def decode_color_names(text: str) -> tuple[ColorClass, ...]:
    """Parse `text`, a value of `analyses.color_names`, into color classes."""
    return tuple(map(ColorClass, text.split()))


def _define_type(
    base_type: Any,
    encode: Callable[[Any], Any],
    decode: Callable[[Any], Any],
    *,
    encodes_none: bool = False,
) -> Any:
    """Return a column type that is stored as `base_type`, converted by `encode` and `decode`.

    None is stored as NULL unless `encodes_none` is True.
    """

    class ConvertedType(TypeDecorator[Any]):
        impl = base_type
        cache_ok = True

        def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
            return encode(value) if encodes_none or value is not None else None

        def process_result_value(self, value: Any, dialect: Dialect) -> Any:
            return None if value is None else decode(value)

    return ConvertedType()


def _define_json_type(from_list: Callable[[Any], Any]) -> Any:
    return _define_type(Text, json.dumps, lambda text: from_list(json.loads(text)))


def _define_fingerprint_columns() -> list[Column[int]]:
    return [
        Column("size", Integer, nullable=False),
        Column("version", Integer, key="version_token", nullable=False),
        Column("changed", Integer, key="ctime_ns", nullable=False),
        Column("inode", Integer, nullable=False),
    ]


# File names need not be valid UTF-8.
_LOCATION_TYPE = _define_type(LargeBinary, fsencode, fsdecode)
_PALETTE_TYPE = _define_type(LargeBinary, attrgetter("packed"), Palette)
_COLOR_NAMES_TYPE = _define_type(Text, " ".join, decode_color_names)
_TONE_TYPE = _define_type(
    Integer, TONES_BY_CODE.index, TONES_BY_CODE.__getitem__, encodes_none=True
)
_MOODS_TYPE = _define_type(Integer, encode_bitmask, decode_moods)
_DATETIME_TYPE = DATETIME(truncate_microseconds=True)  # type: ignore[no-untyped-call]

metadata = MetaData()

catalog = Table(  # a single row
    "catalog",
    metadata,
    Column("generation", Integer, nullable=False),  # increases with each commit
    Column("next_id", Integer, nullable=False),  # Image ids are never reused.
    # The generations of the last change to an image and of the last change to metadata.
    Column("image_generation", Integer, nullable=False, server_default="0"),
    Column("metadata_generation", Integer, nullable=False, server_default="0"),
)

roots = Table(  # The keys are the fields of Root.
    "roots",
    metadata,
    Column("path", _LOCATION_TYPE, primary_key=True),
    Column("kind", _define_type(Text, str, SourceType), key="source_type", nullable=False),
    Column("k", Integer, nullable=False),
    Column("exclude", _define_json_type(tuple), nullable=False),
    Column("via", _LOCATION_TYPE, key="discovered_from"),
    Column("offline", Boolean, nullable=False),
    Column("first_stray", Integer, key="first_offline_image_id"),
    Column("mark", _define_json_type(DirectoryId._make), key="directory_id"),
    Column("stamp", _define_json_type(FileFingerprint._make), key="fingerprint"),
    Column("is_read", Boolean, key="is_fully_read", nullable=False),
    sqlite_with_rowid=False,
)

directories = Table(
    "folders",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("prefix", _LOCATION_TYPE, nullable=False),  # includes the trailing separator
    Column("readable", Text, key="display_text"),  # for the views; NULL if equal to `prefix`
    Index("folders_by_prefix", "prefix", unique=True),
)

analyses = Table(
    "analyses",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("content", LargeBinary, key="content_hash", nullable=False),
    Column("k", Integer, nullable=False),
    Column("method", Integer, key="algorithm_version", nullable=False),
    # The other columns are the fields of Analysis.
    Column("tone", _TONE_TYPE, nullable=False),
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("transparent", Boolean, nullable=False),
    Column("color_names", _COLOR_NAMES_TYPE, nullable=False),
    Column("taken", _DATETIME_TYPE),
    Column("layout", LargeBinary),
    Column("palette", _PALETTE_TYPE, nullable=False),
    Column("moods", _MOODS_TYPE),  # NULL only inside a migration, until it is backfilled
    Index("analyses_by_content", "content_hash", "k", "algorithm_version", unique=True),
)

signatures = Table(  # In `analyses`, these blobs would slow listings and waste page space.
    "signatures",
    metadata,
    Column("analysis_id", ForeignKey("analyses.id", ondelete="CASCADE"), primary_key=True),
    Column("signature", LargeBinary, nullable=False),
)

files = Table(  # the locations that hold or have held an image
    "files",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("folder_id", ForeignKey("folders.id"), key="directory_id", nullable=False),
    Column("name", _LOCATION_TYPE, nullable=False),
    Column("readable", Text, key="display_text"),
    *_define_fingerprint_columns(),
    Column("state", Integer, nullable=False),
    Column("analysis_id", ForeignKey("analyses.id"), nullable=False),
    # `k` and `method` are copied from the analysis, so that a scan needs no join.
    Column("k", Integer, nullable=False),
    Column("method", Integer, key="algorithm_version", nullable=False),
    # Copies share an analysis, but each path has its own sidecars. Both are NULL if it has none.
    Column("sidecar_fingerprint", Integer),
    Column("sidecar_capture_time", _DATETIME_TYPE),
    Index("files_by_path", "directory_id", "name", unique=True),
    Index("files_by_analysis", "analysis_id", "state"),
    Index("files_by_inode", "inode"),
    Index(
        "files_with_sidecar",
        "directory_id",
        sqlite_where=column("sidecar_fingerprint").is_not(None),
    ),
)

read_failures = Table(  # the locations whose last read produced no image
    "rejections",
    metadata,
    Column("folder_id", ForeignKey("folders.id"), key="directory_id", primary_key=True),
    Column("name", _LOCATION_TYPE, primary_key=True),
    *_define_fingerprint_columns(),
    Column("reason", Text),
    Column("lasting", Boolean, key="is_permanent", nullable=False),
    Column("decoders", Text, key="decoder_signature", nullable=False),
    sqlite_with_rowid=False,
)

metadata_keys = Table(
    "metadata_keys",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("generation", Integer, nullable=False),  # of the last commit that set one of its values
    Index("metadata_keys_by_name", "name", unique=True),
)

metadata_values = Table(  # The values of one key are adjacent, so that a filter reads only those.
    "metadata_values",
    metadata,
    Column("key_id", ForeignKey("metadata_keys.id"), primary_key=True),
    Column("image_id", Integer, primary_key=True),  # A foreign key would need a second index.
    Column("value", Text, nullable=False),
    Column("is_predicted", Boolean, nullable=False),  # set by `classify`, not by the user
    sqlite_with_rowid=False,
)

groupings = Table(  # saved clusterings
    "groupings",
    metadata,
    Column("key", Text, primary_key=True),
    Column("data", Text, nullable=False),  # JSON
)

blocks = Table(  # see column_store.py
    "blocks",
    metadata,
    Column("name", Text, primary_key=True),
    Column("number", Integer, key="first_id", primary_key=True),
    Column("checksum", LargeBinary, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

# The integers from 1 to 256, for the `swatches` view.
ranks = Table("ranks", metadata, Column("rank", Integer, primary_key=True))

ANALYSIS_COLUMNS = [  # the positional arguments of Analysis, without the signature
    *analyses.c["palette", "width", "height", "transparent", "color_names"],
    *analyses.c["layout", "taken", "tone", "moods"],
]
FILE_FINGERPRINT_COLUMNS = list(files.c[FileFingerprint._fields])
FILE_LOCATION = cast(directories.c.prefix.op("||")(files.c.name), LargeBinary)
CAPTURE_TIME = func.coalesce(files.c.sidecar_capture_time, analyses.c.taken)
IS_ACTIVE = files.c.state == FileState.ACTIVE
# The elements of the JSON array `ids`. An outer join from this table keeps their order.
REQUESTED_IDS = func.json_each(bindparam("ids")).table_valued("value")
