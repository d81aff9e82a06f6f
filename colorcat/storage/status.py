"""The counters in the `catalog` table, by which caches detect changes."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, func, select, update

from colorcat.storage.driver import PreparedStatement
from colorcat.storage.schema import catalog

_SELECT_STATUS = PreparedStatement(select(catalog))


class CatalogStatus(NamedTuple):
    """The row of the `catalog` table."""

    generation: int
    next_id: int  # also the length of every column
    image_generation: int
    metadata_generation: int


def read_status(connection: Connection) -> CatalogStatus:
    """Return the catalog's generation counters and next image id."""
    return CatalogStatus._make(_SELECT_STATUS.execute(connection).fetchone())


def advance_generation(connection: Connection, *counter_names: str) -> None:
    """Increase the catalog's generation, and copy the new value to the columns `counter_names`."""
    # The current time is a lower bound, so that a rebuilt or restored catalog repeats no value.
    generation = func.max(catalog.c.generation + 1, time.time_ns() // 1000)
    counters = dict.fromkeys(["generation", *counter_names], generation)
    connection.execute(update(catalog).values(counters))
