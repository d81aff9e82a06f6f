"""Duplicate groups: files with identical content, and RAW files with their same-named JPEGs."""

from collections.abc import Iterable, Iterator
from os import fsdecode, fsencode
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from colorcat.imaging.formats import has_raw_extension
from colorcat.storage.driver import PreparedStatement
from colorcat.storage.schema import IS_ACTIVE, analyses, files

# Cameras save these formats beside RAW files.
_PAIRED_EXTENSIONS = (".jpg", ".jpeg", ".heic", ".heif", ".hif")

_ACTIVE_FILES = (
    select(files.c.id, files.c.directory_id, files.c.name, analyses.c.content_hash)
    .join_from(files, analyses)
    .where(IS_ACTIVE)
)
# Hot paths: these run for each match of a query, or fetch a row for each file.
_SELECT_NAMES = PreparedStatement(select(files.c.id, files.c.name))
_SELECT_BY_ID = PreparedStatement(_ACTIVE_FILES.where(files.c.id == bindparam("id")))
_SELECT_BY_HASH = PreparedStatement(
    _ACTIVE_FILES.where(analyses.c.content_hash == bindparam("content_hash"))
)
_SELECT_BY_NAME_RANGE = PreparedStatement(
    _ACTIVE_FILES.where(
        files.c.directory_id == bindparam("directory_id"),
        files.c.name.between(bindparam("min_name"), bindparam("max_name")),
    )
)


class _FileRow(NamedTuple):
    id: int
    directory_id: int
    name: bytes
    content_hash: bytes


def iter_duplicate_groups(connection: Connection, ids: Iterable[int]) -> Iterator[list[int]]:
    """Yield the sorted ids of each distinct group that contains an active image in `ids`."""
    visited_ids: set[int] = set()
    for image_id in ids:
        if image_id not in visited_ids:
            for file in _select_files(connection, _SELECT_BY_ID, id=image_id):
                group = _collect_group(connection, file.content_hash)
                visited_ids.update(group)
                yield group


def list_duplicate_groups(connection: Connection) -> list[list[int]]:
    """Return the image ids of each duplicate group that has two or more files."""
    name_rows = _SELECT_NAMES.execute(connection)
    raw_ids = [image_id for image_id, name in name_rows if has_raw_extension(fsdecode(name))]
    query = select(func.min(files.c.id)).join(analyses).where(IS_ACTIVE)
    copy_ids = connection.scalars(query.group_by(analyses.c.content_hash).having(func.count() > 1))
    groups = iter_duplicate_groups(connection, [*copy_ids, *raw_ids])
    return sorted(group for group in groups if len(group) > 1)


def _collect_group(connection: Connection, first_hash: bytes) -> list[int]:
    group_ids = []
    content_hashes = [first_hash]
    for content_hash in content_hashes:  # This is a breadth-first search, so the list grows.
        for file in _select_files(connection, _SELECT_BY_HASH, content_hash=content_hash):
            group_ids.append(file.id)
            content_hashes.extend(_find_paired_hashes(connection, file).difference(content_hashes))
    return sorted(group_ids)


def _find_paired_hashes(connection: Connection, file: _FileRow) -> set[bytes]:
    name = fsdecode(file.name)
    stem = fsencode(name.rpartition(".")[0])
    candidates = _select_files(
        connection,
        _SELECT_BY_NAME_RANGE,
        directory_id=file.directory_id,
        min_name=stem + b".",
        max_name=stem + b"/",  # the byte after "."
    )
    return {
        candidate.content_hash
        for candidate in candidates
        if _is_raw_jpeg_pair(name, fsdecode(candidate.name))
    }


def _is_raw_jpeg_pair(*names: str) -> bool:
    return (
        len({name.rpartition(".")[0] for name in names}) == 1
        and any(map(has_raw_extension, names))
        and any(name.lower().endswith(_PAIRED_EXTENSIONS) for name in names)
    )


def _select_files(
    connection: Connection, statement: PreparedStatement, **parameters: object
) -> list[_FileRow]:
    return list(map(_FileRow._make, statement.execute(connection, **parameters)))
