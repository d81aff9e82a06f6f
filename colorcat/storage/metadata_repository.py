"""Access to a catalog's metadata, for queries and for edits that do not wait for an index run."""

import json
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from sqlalchemy import and_, func, select

from colorcat.errors import InvalidValueError
from colorcat.storage.database import Database
from colorcat.storage.driver import PreparedStatement
from colorcat.storage.metadata import (
    HAS_KEY_ID,
    MetadataUpdate,
    UpdateCounts,
    apply_updates,
    read_keys,
)
from colorcat.storage.records import MetadataTable
from colorcat.storage.schema import REQUESTED_IDS, metadata_values
lazy from colorcat.storage.metadata_column import MetadataColumn

# Values are fetched as aggregates, which is several times faster than as rows.
_SELECT_COLUMN = PreparedStatement(
    select(
        func.group_concat(metadata_values.c.image_id),
        func.group_concat(metadata_values.c.value, "\0"),
    ).where(HAS_KEY_ID)
)
_SELECT_CELLS = PreparedStatement(
    select(
        func.json_group_array(func.coalesce(metadata_values.c.value, "")),
        func.json_group_array(REQUESTED_IDS.c.value).filter(metadata_values.c.is_predicted),
    ).outerjoin_from(
        REQUESTED_IDS,
        metadata_values,
        and_(HAS_KEY_ID, metadata_values.c.image_id == REQUESTED_IDS.c.value),
    )
)


class MetadataRepository:
    """The metadata in `database`. Any number of threads may share an instance."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._cached_columns: dict[str, tuple[int, MetadataColumn]] = {}  # each with its generation

    def list_keys(self) -> list[str]:
        """Return the keys that have a value, in order of creation."""
        with self._database.connect_reader() as connection:
            return list(read_keys(connection))

    def read_table(self, ids: ArrayLike, keys: Iterable[str] | None = None) -> MetadataTable:
        """Return the values of the images `ids` for the known `keys`. None selects all keys."""
        image_ids = np.asarray(ids, np.int64).tolist()
        table, ids_json = MetadataTable(len(image_ids), {}, {}), json.dumps(image_ids)
        with self._database.connect_reader() as connection:
            stored_keys = read_keys(connection)
            for key in filter(stored_keys.__contains__, stored_keys if keys is None else keys):
                cursor = _SELECT_CELLS.execute(connection, key_id=stored_keys[key].id, ids=ids_json)
                table.values[key], predicted_ids = map(json.loads, cursor.fetchone())
                if predicted_ids:
                    table.is_predicted[key] = np.isin(image_ids, predicted_ids).tolist()
        return table

    def read_column(self, key: str) -> MetadataColumn:
        """Return the column for `key`, which is cached until a value of `key` changes.

        Raises:
            InvalidValueError: No image has `key`. The message lists the known keys.
        """
        with self._database.connect_reader() as connection:
            if key not in (keys := read_keys(connection)):
                hint = f"the keys are {', '.join(keys)}" if keys else "the catalog has no metadata"
                raise InvalidValueError(f"unknown metadata key {key!r}; {hint}")
            generation, column = self._cached_columns.get(key, (None, None))
            if column and generation == keys[key].generation:
                return column
            ids, values = _SELECT_COLUMN.execute(connection, key_id=keys[key].id).fetchone()
        column = MetadataColumn(np.fromstring(ids or "", np.int64, sep=","), values or "")
        self._cached_columns[key] = keys[key].generation, column
        return column

    def apply_updates(self, updates: Iterable[MetadataUpdate]) -> UpdateCounts:
        """Write `updates` atomically, even while another process is indexing.

        Raises:
            InvalidValueError: A key or a value is invalid, or there would be too many keys.
        """
        with self._database.begin_short_write() as connection:
            return apply_updates(connection, updates)
