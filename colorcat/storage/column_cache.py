"""Reading the catalog's columns, either completely into a cache or block by block on demand."""

import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray
from sqlalchemy import Connection

from colorcat.array_types import Column
from colorcat.errors import CatalogError
from colorcat.storage.column_store import (
    DTYPES,
    ROW_GROUP_SIZE,
    Block,
    derive_row_group,
    get_block_size,
    iter_blocks,
    list_first_ids,
    log_progress,
    read_checksums,
    rebuild_row_groups,
    split_by_block,
)
from colorcat.storage.database import Database, Snapshot
from colorcat.storage.status import CatalogStatus, read_status

_MAX_EAGER_ROW_BYTES = 4  # A column this narrow is cheap to load completely.
# A query that needs a larger fraction of a column's blocks loads and caches the whole column.
_MAX_SPARSE_FRACTION = 0.5


class StaleResultError(CatalogError):
    """The catalog was replaced by a smaller one, so earlier image ids are out of range."""

    def __init__(self, message: str = "the catalog has been rebuilt; repeat the query") -> None:
        super().__init__(message)


class ColumnCache:
    """A cache that loads columns on demand, and reloads only changed blocks after a commit."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._columns = {name: _CachedColumn(name) for name in DTYPES}
        self._requested_names: set[str] = set()
        # To avoid a deadlock with a writer, acquire SQLite's read lock before this lock, and do
        # not commit while holding this lock.
        self._lock = threading.Lock()

    def open_column(self, snapshot: Snapshot, name: str) -> Column:
        """Return the column `name`, with one row for each image id of `snapshot`.

        A wide column is cached only from the second snapshot that requests it, because a command
        runs one query, which needs few of the rows.
        """
        if name not in snapshot.columns:
            if name in self._requested_names or DTYPES[name].itemsize <= _MAX_EAGER_ROW_BYTES:
                return self.read_column(snapshot, name)
            self._requested_names.add(name)
            snapshot.columns[name] = _StoredColumn(self, snapshot, name)
        return snapshot.columns[name]

    def read_column(self, snapshot: Snapshot, name: str) -> NDArray[Any]:
        """Return the column `name` of `snapshot` as an array that later commits do not modify.

        Invalid blocks are rebuilt in the catalog, or in memory if the catalog cannot be written.
        """
        if isinstance(column := snapshot.columns.get(name), np.ndarray):
            return column
        self._requested_names.add(name)
        with snapshot.connect() as connection:
            row_count = snapshot.row_count  # The transaction may time out after this block.
            array = self._load_or_repair_column(connection, name)
        if len(array) < row_count:
            raise StaleResultError
        snapshot.columns[name] = array = array[:row_count]
        return array

    def _load_or_repair_column(self, connection: Connection, name: str) -> NDArray[Any]:
        column, status = self._columns[name], read_status(connection)
        with self._lock:
            if not (invalid_group_numbers := column.load_blocks(connection, status)):
                return column.share_rows(status.next_id)
        with suppress(CatalogError), self._database.lock_for_writing(timeout=0):
            rebuild_row_groups(connection, invalid_group_numbers, self._database.begin_write)
        status = read_status(connection)
        with self._lock:
            if column.load_blocks(connection, status):
                self._derive_in_memory(connection, status)
            return column.share_rows(status.next_id)

    def _derive_in_memory(self, connection: Connection, status: CatalogStatus) -> None:
        # All columns are loaded, so that each invalid row group is derived only once.
        invalid_group_numbers = set().union(
            *(column.load_blocks(connection, status) for column in self._columns.values())
        )
        for group_number in log_progress("Rebuilding the columns", invalid_group_numbers):
            for block in derive_row_group(connection, group_number):
                self._columns[block.name].set_block(block)
        for column in self._columns.values():
            column.generation = status.generation


class _CachedColumn:
    """A growable, copy-on-write array. Appending within its capacity copies no rows."""

    def __init__(self, name: str) -> None:
        self.generation: int | None = None
        self._name = name
        self._dtype = DTYPES[name]
        self._block_byte_count = get_block_size(name) * self._dtype.itemsize
        self._checksums: dict[int, bytes] = {}  # The key is a loaded block's first id.
        self._buffer = memoryview(b"")
        self._shared_byte_count = 0  # Callers may hold views of these bytes.

    def load_blocks(self, connection: Connection, status: CatalogStatus) -> Collection[int]:
        """Load the changed blocks, and return the numbers of the row groups with invalid blocks."""
        if self.generation == status.generation:
            return ()
        if len(self._buffer) < (status.next_id + ROW_GROUP_SIZE) * self._dtype.itemsize:
            self._reallocate_buffer(
                (status.next_id * 3 // 2 + ROW_GROUP_SIZE) * self._dtype.itemsize
            )
        pending_ids = set(list_first_ids(self._name, status.next_id))
        if self._checksums:
            unchanged = self._checksums.items() & read_checksums(connection, self._name).items()
            pending_ids -= {first_id for first_id, _ in unchanged}
        for block in iter_blocks(connection, self._name, pending_ids):
            self.set_block(block)
            pending_ids.remove(block.first_id)
        if not pending_ids:
            self.generation = status.generation
        return {first_id // ROW_GROUP_SIZE for first_id in pending_ids}

    def set_block(self, block: Block) -> None:
        block_bytes = block.pad_data()
        start = block.first_id * self._dtype.itemsize
        stop = start + len(block_bytes)
        if not block_bytes.startswith(self._buffer[start : min(stop, self._shared_byte_count)]):
            self._reallocate_buffer(len(self._buffer))
        self._buffer[start:stop] = block_bytes
        self._checksums[block.first_id] = block.checksum

    def share_rows(self, row_count: int) -> NDArray[Any]:
        """Return a view of the first `row_count` rows, which `set_block` will not modify."""
        self._shared_byte_count = max(self._shared_byte_count, row_count * self._dtype.itemsize)
        return np.frombuffer(self._buffer, self._dtype, row_count)

    def _reallocate_buffer(self, byte_count: int) -> None:
        last_block_offset = max(self._checksums, default=0) * self._dtype.itemsize
        loaded_bytes = self._buffer[: last_block_offset + self._block_byte_count]
        self._buffer = np.zeros(byte_count, np.uint8).data  # Unwritten pages use no memory.
        self._buffer[: len(loaded_bytes)] = loaded_bytes
        self._shared_byte_count = 0


class _StoredColumn:
    """A Column that reads only the blocks of the requested rows, and caches nothing.

    If a block is invalid, all rows are loaded instead, which repairs the block.
    """

    def __init__(self, cache: ColumnCache, snapshot: Snapshot, name: str) -> None:
        self.shape = snapshot.row_count, *DTYPES[name].shape
        self.dtype = DTYPES[name].base
        self._cache = cache
        self._snapshot = snapshot
        self._name = name
        self._block_size = get_block_size(name)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._cache.read_column(self._snapshot, self._name), dtype, copy=copy)

    def __getitem__(self, row_slice: slice) -> NDArray[Any]:
        start, stop, _ = row_slice.indices(len(self))
        offset = start % self._block_size
        first_ids = range(start - offset, stop, self._block_size)
        block_bytes = {block.first_id: block.pad_data() for block in self._iter_blocks(first_ids)}
        if len(block_bytes) < len(first_ids):
            return np.asarray(self)[row_slice]
        rows = np.frombuffer(b"".join(map(block_bytes.__getitem__, first_ids)), DTYPES[self._name])
        return rows[offset:][: max(stop - start, 0) : row_slice.step]

    def take(self, ids: NDArray[Any], axis: Literal[0]) -> NDArray[Any]:
        block_count = np.count_nonzero(np.bincount(ids // self._block_size))
        if block_count * self._block_size <= _MAX_SPARSE_FRACTION * len(self):
            sorted_ids, indices = np.unique(ids, return_inverse=True)
            slices, offsets = split_by_block(self._name, sorted_ids), sorted_ids % self._block_size
            rows = np.empty(len(sorted_ids), dtype := DTYPES[self._name])
            for block in self._iter_blocks(list(slices)):
                row_slice = slices.pop(block.first_id)
                rows[row_slice] = np.frombuffer(block.pad_data(), dtype).take(offsets[row_slice], 0)
            if not slices:
                return rows.take(indices, axis)
        return np.asarray(self).take(ids, axis)

    def _iter_blocks(self, first_ids: Iterable[int]) -> Iterator[Block]:
        """Yield the valid blocks at `first_ids`, or no block once the column is cached."""
        if self._snapshot.columns.get(self._name) is self:
            with self._snapshot.connect() as connection:
                yield from iter_blocks(connection, self._name, first_ids)
