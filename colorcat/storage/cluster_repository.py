"""The clusterings that are saved in a catalog."""

import json
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, literal_column, select

from colorcat.errors import CatalogError
from colorcat.storage.database import Database
from colorcat.storage.schema import groupings

FILTERED_KEY_PREFIX = "filtered:"

# Filters have unlimited combinations, so only the latest clusterings of filtered images are kept.
_MAX_FILTERED_CLUSTERINGS = 32


class ClusterRecord(NamedTuple):
    """One saved cluster, serialized as a JSON array. The field order must not change."""

    id: str
    name: str
    center: str | None
    member_ids: list[int]


class ClusteringRecord(NamedTuple):
    """The clusters for one set of parameters, and the image count at the time of fitting."""

    initial_image_count: int
    clusters: list[ClusterRecord]


class ClusterRepository:
    """Saved clusterings by key. A clustering stays in memory if `database` cannot be written."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._unwritten_json_by_key: dict[str, str] = {}

    def load_clustering(self, key: str) -> ClusteringRecord | None:
        """Return the clustering saved under `key`, or None if the record is absent or corrupt."""
        if clustering_json := self._unwritten_json_by_key.get(key) or self._read_json(key):
            with suppress(ValueError, TypeError):
                image_count, clusters = json.loads(clustering_json)
                return ClusteringRecord(image_count, list(map(ClusterRecord._make, clusters)))
        return None

    def save_clustering(self, key: str, clustering: ClusteringRecord) -> None:
        """Store `clustering` under `key`, unless the stored record is equal."""
        clustering_json = json.dumps(clustering, separators=(",", ":"))
        try:
            if clustering_json != self._read_json(key):
                with self._database.begin_short_write() as connection:
                    _replace_row(connection, key, clustering_json)
        except CatalogError:  # The catalog is read-only or locked, or the disk is full.
            self._unwritten_json_by_key[key] = clustering_json
        else:
            self._unwritten_json_by_key.pop(key, None)

    def _read_json(self, key: str) -> str | None:
        with self._database.connect_reader() as connection:
            clustering_json: str | None = connection.scalar(
                select(groupings.c.data).where(groupings.c.key == key)
            )
            return clustering_json


def _replace_row(connection: Connection, key: str, clustering_json: str) -> None:
    connection.execute(
        insert(groupings).prefix_with("OR REPLACE").values(key=key, data=clustering_json)
    )
    evicted_keys = (
        select(groupings.c.key)
        .where(groupings.c.key.startswith(FILTERED_KEY_PREFIX))
        .order_by(literal_column("rowid").desc())  # A replaced row gets the highest rowid.
        .offset(_MAX_FILTERED_CLUSTERINGS)
    )
    connection.execute(delete(groupings).where(groupings.c.key.in_(evicted_keys)))
