"""The columns that queries scan, stored as blocks of rows. Row i describes the image with id i.

Columns are derived from the tables and written in the same transaction. A block's checksum also
covers the algorithm version and the column types, so a missing, corrupt or outdated block is
detected. All blocks of its row group, a range of ROW_GROUP_SIZE ids, are then rebuilt.
"""

import json
import logging
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sqlalchemy import Connection, LargeBinary, bindparam, cast, delete, insert, select
from xxhash import xxh3_64_digest, xxh3_64_intdigest

from colorcat.palette import ALGORITHM_VERSION
from colorcat.retrieval.columns import COLUMNS, derive_columns
from colorcat.sources.fingerprint import FileFingerprint
from colorcat.storage.driver import PreparedStatement
from colorcat.storage.schema import (
    ANALYSIS_COLUMNS,
    CAPTURE_TIME,
    FILE_FINGERPRINT_COLUMNS,
    IS_ACTIVE,
    REQUESTED_IDS,
    analyses,
    blocks,
    files,
)
from colorcat.storage.status import read_status
lazy from colorcat.analysis.result import Analysis

type Columns = dict[str, NDArray[Any]]

ROW_GROUP_SIZE = 4096
NO_DATE = np.iinfo(np.int64).min
DTYPES: dict[str, np.dtype[Any]] = {
    "listed": np.dtype(np.bool_),  # True for an active image
    "folder": np.dtype("<i4"),  # the directory id
    "transparent": np.dtype(np.bool_),
    "width": np.dtype("<i4"),
    "height": np.dtype("<i4"),
    "date": np.dtype("<i8"),  # see `encode_date`
    "complete": np.dtype(np.bool_),  # False until an image of a 0001 catalog is read again
    **COLUMNS,
}

# Reading or writing one row costs a complete block. Smaller blocks would slow a full scan.
_MAX_BLOCK_BYTES = 16_384
_CHECKSUM_SEED = xxh3_64_intdigest(repr((ALGORITHM_VERSION, _MAX_BLOCK_BYTES, DTYPES)).encode())
_PROGRESS_INTERVAL_SECONDS = 3

# Corruption can turn a blob into undecodable text, hence the casts.
_CHECKSUMS = select(blocks.c.first_id, cast(blocks.c.checksum, LargeBinary)).where(
    blocks.c.name == bindparam("name")
)
_SELECT_CHECKSUMS = PreparedStatement(_CHECKSUMS)
_SELECT_BLOCKS = PreparedStatement(
    _CHECKSUMS.add_columns(cast(blocks.c.data, LargeBinary)).where(
        blocks.c.first_id.in_(select(REQUESTED_IDS.c.value))
    )
)
_REPLACE_BLOCK = PreparedStatement(insert(blocks).prefix_with("OR REPLACE"))

log = logging.getLogger(__name__)


class Block(NamedTuple):
    """Consecutive rows of the column `name`, from `first_id` on. Rows after `data` are zero."""

    name: str
    first_id: int
    data: bytes
    checksum: bytes

    def pad_data(self) -> bytes:
        """Return `data`, extended with zeros to the full size of a block."""
        return self.data.ljust(get_block_size(self.name) * DTYPES[self.name].itemsize, b"\0")


@cache
def get_block_size(name: str) -> int:
    """Return the row count of a block in the column `name`, a divisor of ROW_GROUP_SIZE."""
    return min(ROW_GROUP_SIZE, _MAX_BLOCK_BYTES >> (DTYPES[name].itemsize - 1).bit_length())


def list_first_ids(name: str, row_count: int) -> range:
    """Return the first id of each block of the column `name`, which has `row_count` rows.

    Row 0 alone needs no block, because image ids start at 1.
    """
    return range(0, row_count if row_count > 1 else 0, get_block_size(name))


def split_by_block(name: str, sorted_ids: NDArray[Any]) -> dict[int, slice]:
    """Return the slice of `sorted_ids` that lies in each block of `name`, by first id."""
    first_ids = sorted_ids - sorted_ids % get_block_size(name)
    starts = np.flatnonzero(np.diff(first_ids, prepend=-1)).tolist()
    slices = map(slice, starts, [*starts[1:], None], strict=False)
    return dict(zip(first_ids[starts].tolist(), slices, strict=True))


def read_checksums(connection: Connection, name: str) -> dict[int, bytes]:
    """Return the stored checksum of each block of the column `name`, by first id."""
    return dict(_SELECT_CHECKSUMS.execute(connection, name=name))


def iter_blocks(connection: Connection, name: str, first_ids: Iterable[int]) -> Iterator[Block]:
    """Yield the blocks of the column `name` at `first_ids`, omitting missing and invalid blocks."""
    rows = _SELECT_BLOCKS.execute(connection, name=name, ids=json.dumps(list(first_ids)))
    for first_id, checksum, block_bytes in rows:
        if block_bytes is not None and checksum == _compute_checksum(first_id, block_bytes):
            yield Block(name, first_id, block_bytes, checksum)


def update_rows(connection: Connection, ids: ArrayLike, **columns: ArrayLike) -> None:
    """Store `columns` in the rows `ids`, after the tables have changed. A scalar is broadcast."""
    row_count = read_status(connection).next_id
    row_ids = np.asarray(ids, np.int64)
    sort_order = np.argsort(row_ids, kind="stable")
    row_ids = row_ids[sort_order]
    invalid_group_numbers = set()
    for name, values in columns.items():
        rows = np.broadcast_to(values, (len(row_ids), *DTYPES[name].shape))[sort_order]
        slices = split_by_block(name, row_ids)
        old_bytes = {block.first_id: block.data for block in iter_blocks(connection, name, slices)}
        for first_id, row_slice in slices.items():
            if first_id in old_bytes or first_id not in list_first_ids(name, row_count):
                block = _replace_rows(
                    name,
                    first_id,
                    old_bytes.get(first_id, b""),
                    row_ids[row_slice],
                    rows[row_slice],
                )
                _REPLACE_BLOCK.execute(connection, **block._asdict())
            else:
                invalid_group_numbers.add(first_id // ROW_GROUP_SIZE)
    rebuild_row_groups(connection, invalid_group_numbers)


def rebuild_row_groups(
    connection: Connection,
    group_numbers: Collection[int] | None = None,
    begin_write: Callable[[Connection], AbstractContextManager[Any]] = nullcontext,
) -> None:
    """Recompute the blocks of row groups from the tables, and store the blocks.

    Args:
        connection: A connection that may write.
        group_numbers: Each group's first id divided by ROW_GROUP_SIZE. None selects the groups
            whose `listed` block is missing or outdated.
        begin_write: Begins a transaction per group. The default uses the caller's transaction.
    """
    if group_numbers is None:
        first_ids = set(list_first_ids("listed", read_status(connection).next_id))
        first_ids -= {block.first_id for block in iter_blocks(connection, "listed", first_ids)}
        group_numbers = [first_id // ROW_GROUP_SIZE for first_id in first_ids]
    for group_number in log_progress("Rebuilding the columns", sorted(group_numbers)):
        new_blocks = derive_row_group(connection, group_number)
        with begin_write(connection):
            connection.execute(
                delete(blocks).where(blocks.c.first_id // ROW_GROUP_SIZE == group_number)
            )
            for block in new_blocks:
                _REPLACE_BLOCK.execute(connection, **block._asdict())


def derive_row_group(connection: Connection, group_number: int) -> list[Block]:
    """Compute every column's blocks in the row group `group_number` from the tables."""
    group_ids = range(group_number * ROW_GROUP_SIZE, (group_number + 1) * ROW_GROUP_SIZE)
    ids, columns = _derive_rows(connection, group_ids)
    stop_id = min(group_ids.stop, read_status(connection).next_id)
    new_blocks = []
    for name in DTYPES:
        slices = split_by_block(name, ids)
        new_blocks += [
            _replace_rows(name, first_id, b"", ids[row_slice], columns[name][row_slice])
            for first_id, row_slice in slices.items()
        ]
        new_blocks += [
            _create_block(name, first_id, b"")
            for first_id in range(group_ids.start, stop_id, get_block_size(name))
            if first_id not in slices
        ]
    return new_blocks


def compute_file_columns(
    image_analyses: Sequence[Analysis], fingerprints: Sequence[FileFingerprint]
) -> dict[str, Any]:
    """Return the columns that copy fields of `image_analyses` and `fingerprints`, by name."""
    capture_times = (analysis.taken for analysis in image_analyses)
    return {
        "transparent": [analysis.transparent for analysis in image_analyses],
        "width": [analysis.width for analysis in image_analyses],
        "height": [analysis.height for analysis in image_analyses],
        "date": list(map(encode_date, capture_times, fingerprints, strict=True)),
        "complete": [analysis.layout is not None for analysis in image_analyses],
    }


def encode_date(capture_time: datetime | None, fingerprint: FileFingerprint) -> int:
    """Return a value for the `date` column, in seconds since 1970 on the local clock.

    If `capture_time` is None, return the mtime in `fingerprint`, or NO_DATE for a remote file.
    """
    if capture_time:
        return (capture_time - datetime(1970, 1, 1)) // timedelta(seconds=1)
    if not fingerprint.is_local:
        return NO_DATE
    mtime_seconds = fingerprint.version_token // 10**9
    return mtime_seconds + time.localtime(mtime_seconds).tm_gmtoff


def log_progress(label: str, steps: Collection[int]) -> Iterator[int]:
    """Yield `steps`, and log `label` with the completed percentage every few seconds."""
    last_log_time = time.monotonic()
    for index, step in enumerate(steps):
        if time.monotonic() - last_log_time > _PROGRESS_INTERVAL_SECONDS:
            log.info(f"{label}: {index / len(steps):.0%}")
            last_log_time = time.monotonic()
        yield step


def _derive_rows(connection: Connection, id_range: range) -> tuple[NDArray[Any], dict[str, Any]]:
    """Return the ascending ids of the files in `id_range`, and their values in each column."""
    analysis_columns = {column.key: column for column in ANALYSIS_COLUMNS} | {"taken": CAPTURE_TIME}
    query = select(
        files.c.id,
        IS_ACTIVE.label("is_active"),
        files.c.directory_id,
        *FILE_FINGERPRINT_COLUMNS,
        *analysis_columns.values(),
    ).join_from(files, analyses)
    query = query.where(files.c.id.between(id_range[0], id_range[-1])).order_by(files.c.id)
    if not (rows := connection.execute(query).all()):
        return np.zeros(0, np.int64), {}
    ids, is_active, directory_ids, *fields = zip(*rows, strict=True)
    fingerprints = list(map(FileFingerprint, *fields[: len(FILE_FINGERPRINT_COLUMNS)], strict=True))
    image_analyses = list(map(Analysis, *fields[len(FILE_FINGERPRINT_COLUMNS) :], strict=True))
    return np.array(ids), {
        "listed": is_active,
        "folder": directory_ids,
        **compute_file_columns(image_analyses, fingerprints),
        **derive_columns(image_analyses),
    }


def _replace_rows(
    name: str, first_id: int, block_bytes: bytes, sorted_ids: NDArray[Any], rows: ArrayLike
) -> Block:
    offsets = sorted_ids - first_id
    buffer = bytearray(block_bytes.ljust((offsets[-1] + 1) * DTYPES[name].itemsize, b"\0"))
    np.frombuffer(buffer, DTYPES[name])[offsets] = rows
    return _create_block(name, first_id, bytes(buffer))


def _create_block(name: str, first_id: int, block_bytes: bytes) -> Block:
    return Block(name, first_id, block_bytes, _compute_checksum(first_id, block_bytes))


def _compute_checksum(first_id: int, block_bytes: bytes) -> bytes:
    return xxh3_64_digest(block_bytes, _CHECKSUM_SEED ^ first_id)
