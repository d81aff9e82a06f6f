"""Natural sorting of paths, in which numbers compare by value: 2.jpg precedes 10.jpg."""

import json
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, LargeBinary, cast, func, select

from colorcat.array_types import BoolArray, Int64Array
from colorcat.storage.driver import PreparedStatement
from colorcat.storage.schema import REQUESTED_IDS, directories, files

_ZERO_DIGIT = ord("0")
_DIRECTORIES_PER_BATCH = 16  # Building keys takes several times their size in memory.

_PACKED_DIRECTORIES = (
    select(
        directories.c.prefix,
        cast(func.group_concat(files.c.id), LargeBinary),
        cast(func.group_concat(files.c.name, "/"), LargeBinary),
    )
    .join_from(directories, files)
    .group_by(directories.c.prefix)
)
_SELECT_ALL_PACKED = PreparedStatement(_PACKED_DIRECTORIES)
_SELECT_PACKED_BY_ID = PreparedStatement(
    _PACKED_DIRECTORIES.where(directories.c.id.in_(select(REQUESTED_IDS.c.value)))
)
_SELECT_PREFIXES = PreparedStatement(select(directories.c.prefix, directories.c.id))


class PackedDirectory(NamedTuple):
    """All files of one directory, packed into one row because fetching many rows is slow."""

    prefix: bytes
    ids: bytes  # decimal, separated by commas
    names: bytes  # separated by slashes


def read_packed_directories(connection: Connection) -> list[PackedDirectory]:
    """Return the packed files, in any FileState, of every directory."""
    return list(map(PackedDirectory._make, _SELECT_ALL_PACKED.execute(connection)))


def find_first_ids(
    connection: Connection, is_selected: BoolArray, directory_ids: set[int], limit: int
) -> Int64Array:
    """Return the first `limit` selected ids in path order, reading only the first directories.

    Args:
        connection: A connection in a read transaction.
        is_selected: A mask by image id.
        directory_ids: The directories that contain a selected image.
        limit: The maximum number of ids.
    """
    rows = [row for row in _SELECT_PREFIXES.execute(connection) if row[1] in directory_ids]
    prefix_keys = _build_sort_keys([prefix for prefix, _ in rows])
    sorted_directories = sorted(zip(prefix_keys, (id for _, id in rows), strict=False))
    directory_count = 1
    while True:
        first_directory_ids = [id for _, id in sorted_directories[:directory_count]]
        cursor = _SELECT_PACKED_BY_ID.execute(connection, ids=json.dumps(first_directory_ids))
        # A directory's files can sort after a later directory that is its subdirectory.
        stop_key = next((key for key, _ in sorted_directories[directory_count:]), None)
        ids = sort_ids_by_path(list(map(PackedDirectory._make, cursor)), stop_key)
        ids = ids[ids < len(is_selected)]
        if len(ids := ids[is_selected[ids]]) >= limit or stop_key is None:
            return ids[:limit]
        directory_count *= 8


def sort_ids_by_path(
    packed_directories: Sequence[PackedDirectory], stop_key: bytes | None = None
) -> Int64Array:
    """Return the ids of the files in `packed_directories`, in the natural order of their paths.

    If `stop_key` is given, return only the files whose sort key is less than `stop_key`.
    """
    sort_keys = np.array(list(_iter_path_keys(packed_directories)), object)
    sort_order = np.argsort(sort_keys, kind="stable")
    if stop_key is not None:
        sort_order = sort_order[sort_keys[sort_order] < np.array(stop_key, object)]
    joined_ids = b",".join(directory.ids for directory in packed_directories)
    return np.fromstring(joined_ids, np.int64, sep=",")[sort_order]


def _iter_path_keys(packed_directories: Sequence[PackedDirectory]) -> Iterator[bytes]:
    for batch in batched(packed_directories, _DIRECTORIES_PER_BATCH, strict=False):
        keys = _build_sort_keys([text for prefix, _, names in batch for text in (prefix, names)])
        for prefix_key, name_keys in batched(keys, 2, strict=True):
            yield from (prefix_key + name_keys.replace(b"/", b"\0" + prefix_key)).split(b"\0")


def _build_sort_keys(texts: Sequence[bytes]) -> list[bytes]:
    """Return a natural sort key for each of `texts`, or one empty key if `texts` is empty.

    Each number is rewritten as "0", a byte for its digit count, and its significant digits. That
    byte is never NUL or a slash, so both remain usable as separators.
    """
    text_bytes = np.frombuffer(b"\0".join(texts), np.uint8)
    is_digit = text_bytes - _ZERO_DIGIT < 10
    boundaries = np.flatnonzero(np.diff(is_digit, prepend=False, append=False))
    number_starts, number_stops = boundaries.reshape(-1, 2).T

    # Each pass strips one leading zero from the numbers that still have one.
    digit_starts, is_retained = number_starts.copy(), np.ones(len(text_bytes), np.bool_)
    indices = np.arange(len(number_starts))
    while len(indices := indices[number_stops[indices] - digit_starts[indices] > 1]):
        indices = indices[text_bytes[digit_starts[indices]] == _ZERO_DIGIT]
        is_retained[digit_starts[indices]] = False
        digit_starts[indices] += 1

    headers = np.full((len(number_starts), 2), _ZERO_DIGIT)
    headers[:, 1] = np.minimum(_ZERO_DIGIT + number_stops - digit_starts, 255)
    header_offsets = digit_starts - np.cumsum(digit_starts - number_starts)
    key_bytes = np.insert(text_bytes[is_retained], header_offsets.repeat(2), headers.ravel())
    return key_bytes.tobytes().split(b"\0")
