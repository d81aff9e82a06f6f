"""Inserting and deleting the rows of the tables `analyses` and `signatures`."""

from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, exists, func, insert, select

from colorcat.palette import ALGORITHM_VERSION
from colorcat.storage.driver import PreparedStatement
from colorcat.storage.records import ImageFile
from colorcat.storage.schema import ANALYSIS_COLUMNS, analyses, files, signatures

_DELETE_UNUSED = delete(analyses).where(~exists().where(files.c.analysis_id == analyses.c.id))
_DELETE_IF_UNUSED = PreparedStatement(_DELETE_UNUSED.where(analyses.c.id == bindparam("id")))
_SELECT_BY_HASH = PreparedStatement(
    select(*analyses.c["k", "algorithm_version", "id"]).where(
        analyses.c.content_hash == bindparam("content_hash")
    )
)


class AnalysisIds(NamedTuple):
    """The ids of the analyses of one file's content."""

    current_id: int
    preexisting_ids: list[int]  # stored by earlier transactions, with any k or algorithm version


def save_analyses(connection: Connection, images: Sequence[ImageFile]) -> list[AnalysisIds]:
    """Insert the analyses of `images` that are not stored yet, and return each image's ids."""
    new_ids = count((connection.scalar(select(func.max(analyses.c.id))) or 0) + 1)
    ids_by_key: dict[tuple[bytes, int], AnalysisIds] = {}
    analysis_rows, signature_rows = [], []
    for image in images:
        if (image.content_hash, image.k) in ids_by_key:
            continue
        rows = _SELECT_BY_HASH.execute(connection, content_hash=image.content_hash)
        stored_ids = {(k, version): analysis_id for k, version, analysis_id in rows}
        if (analysis_id := stored_ids.get((image.k, ALGORITHM_VERSION))) is None:
            analysis_id = next(new_ids)
            analysis_rows.append(
                {column.key: getattr(image.analysis, column.key) for column in ANALYSIS_COLUMNS}
                | {"id": analysis_id, "content_hash": image.content_hash, "k": image.k}
            )
            if signature := image.analysis.signature:
                signature_rows.append({"analysis_id": analysis_id, "signature": signature})
        ids_by_key[image.content_hash, image.k] = AnalysisIds(analysis_id, [*stored_ids.values()])
    if analysis_rows:
        statement = insert(analyses).values(algorithm_version=ALGORITHM_VERSION)
        connection.execute(statement, analysis_rows)
    if signature_rows:
        connection.execute(insert(signatures), signature_rows)
    return [ids_by_key[image.content_hash, image.k] for image in images]


def delete_unused_analyses(connection: Connection, ids: Iterable[int] | None = None) -> None:
    """Delete the analyses among `ids` that no file references. None selects all analyses."""
    if ids is None:
        connection.execute(_DELETE_UNUSED)
    for analysis_id in ids or ():
        _DELETE_IF_UNUSED.execute(connection, id=analysis_id)
