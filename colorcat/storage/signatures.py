"""Queries for the signatures and file attributes that duplicate detection needs."""

import json
from collections.abc import Iterator
from os import fsdecode
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Integer, case, cast, func, select

from colorcat.array_types import IndexArray
from colorcat.duplicates.signature import SIGNATURE_DTYPE, SIGNATURE_SIZE
from colorcat.duplicates.table import SignatureTable
from colorcat.imaging.formats import has_raw_extension
from colorcat.storage.database import Database
from colorcat.storage.driver import PreparedStatement
from colorcat.storage.schema import CAPTURE_TIME, REQUESTED_IDS, analyses, files, signatures

type FileRecords = NDArray[np.void]  # (n,), with the fields of `_RECORD_FIELDS`

_BATCH_SIZE = 5000  # A longer read would delay the writer's commits.
_RENDERED_EXTENSIONS = (".ai", ".pdf", ".svg", ".svgz")
_IS_LOCAL = files.c.ctime_ns != 0

# Each field's dtype and column. NULL becomes NaN.
_RECORD_FIELDS: dict[str, tuple[str, Any]] = {
    "id": ("i8", files.c.id),
    "name": ("O", files.c.name),  # bytes
    "size": ("i8", files.c.size),
    "inode": ("i8", files.c.inode),  # 0 if unknown
    "mtime_ns": ("f8", case((_IS_LOCAL, files.c.version_token))),
    "content_hash": ("S16", analyses.c.content_hash),
    "width": ("i8", analyses.c.width),
    "height": ("i8", analyses.c.height),
    "capture_time": ("f8", cast(func.strftime("%s", CAPTURE_TIME), Integer)),  # seconds
    "has_signature": ("?", signatures.c.signature.is_not(None)),
    "signature": (f"S{SIGNATURE_SIZE}", func.coalesce(signatures.c.signature, b"")),
}
_RECORD_DTYPE = np.dtype([(name, dtype) for name, (dtype, _) in _RECORD_FIELDS.items()])

_SELECT_RECORDS = PreparedStatement(
    select(*(column for _, column in _RECORD_FIELDS.values())).select_from(
        REQUESTED_IDS.outerjoin(files, files.c.id == REQUESTED_IDS.c.value)
        .outerjoin(analyses)
        .outerjoin(signatures)
    )
)


def read_file_records(database: Database, ids: IndexArray) -> FileRecords:
    """Return a record for each of `ids` that is in `database`, in the order of `ids`."""
    return np.fromiter(_iter_rows(database, ids), _RECORD_DTYPE)


def build_signature_table(records: FileRecords) -> SignatureTable:
    """Convert `records` to a table for duplicate detection. A missing signature is all zeros."""
    names = [fsdecode(name).lower() for name in records["name"]]
    return SignatureTable(
        signatures=records["signature"].copy().view(SIGNATURE_DTYPE),
        widths=records["width"].copy(),
        heights=records["height"].copy(),
        file_sizes=records["size"].copy(),
        capture_times=records["capture_time"].copy(),
        modification_times=records["mtime_ns"] / 1e9,
        is_raw=np.fromiter(map(has_raw_extension, names), bool),
        is_rendered=np.array([name.endswith(_RENDERED_EXTENSIONS) for name in names], bool),
    )


def _iter_rows(database: Database, ids: IndexArray) -> Iterator[tuple[Any, ...]]:
    for start in range(0, len(ids), _BATCH_SIZE):
        ids_json = json.dumps(ids[start : start + _BATCH_SIZE].tolist())
        with database.connect_reader() as connection:
            rows = _SELECT_RECORDS.execute(connection, ids=ids_json).fetchall()
        yield from (row for row in rows if row[0] is not None)
