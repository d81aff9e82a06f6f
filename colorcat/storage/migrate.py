"""Upgrading a catalog to the current revision. Import this module lazily: Alembic loads slowly.

A migration imports no product code. Values that depend on the current release, such as color names
and redacted URLs, are computed afterward in the same transaction.
"""

import logging
import os
import sqlite3
import threading
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, NullPool, bindparam, create_engine, func, select, update

from colorcat.analysis.result import Analysis
from colorcat.errors import CatalogError, InvalidValueError
from colorcat.palette import PaletteBatch
from colorcat.retrieval.columns import add_tones_and_moods
from colorcat.sources.locations import redact_credentials
from colorcat.storage.column_store import ROW_GROUP_SIZE, log_progress, rebuild_row_groups
from colorcat.storage.driver import get_driver_connection
from colorcat.storage.schema import (
    ANALYSIS_COLUMNS,
    APPLICATION_ID,
    analyses,
    blocks,
    directories,
    escape_undecodable,
    files,
)
lazy from colorcat.analysis.color_naming.classifier import predict_color_names

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_WHEEL_MIGRATIONS = _PACKAGE_DIRECTORY / "migrations"
MIGRATIONS_DIRECTORY = (
    _WHEEL_MIGRATIONS if _WHEEL_MIGRATIONS.is_dir() else _PACKAGE_DIRECTORY.parent / "migrations"
)

log = logging.getLogger(__name__)

_alembic_lock = threading.Lock()  # Alembic keeps the connection in a global.


def list_revisions() -> list[str]:
    """Return the bundled migration revisions, newest first."""
    return [script.revision for script in ScriptDirectory(MIGRATIONS_DIRECTORY).walk_revisions()]


def upgrade_catalog(connection: Connection) -> None:
    """Run the pending migrations on `connection` and compute derived values, in one transaction."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%"))
    with connection.begin():
        connection.exec_driver_sql("PRAGMA cache_size = -65536")  # KiB, for rebuilding indexes
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # The driver runs DDL in autocommit mode.
        connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
        with _alembic_lock:
            command.upgrade(config, "head")
        blocks.create(connection, checkfirst=True)
        _redact_displayed_urls(connection)
        _backfill_analyses(connection)
        rebuild_row_groups(connection)


def create_upgraded_copy(source_connection: sqlite3.Connection) -> TemporaryDirectory[str]:
    """Return a temporary directory whose catalog.db is an upgraded copy of `source_connection`."""
    log.info("The catalog is read-only, so a temporary copy is used. A writable one opens faster.")
    directory = TemporaryDirectory(prefix="colorcat-", ignore_cleanup_errors=True)
    url = URL.create("sqlite", database=str(Path(directory.name, "catalog.db")))
    with create_engine(url, poolclass=NullPool).connect() as connection:
        source_connection.backup(get_driver_connection(connection))
        upgrade_catalog(connection)
    return directory


def _backfill_analyses(connection: Connection) -> None:
    """Compute the missing tones and moods, and the color names that format 0001 omitted."""
    is_pending = analyses.c.moods.is_(None)
    max_id = connection.scalar(select(func.max(analyses.c.id)).where(is_pending)) or 0
    query = select(analyses.c.id, *ANALYSIS_COLUMNS).where(is_pending)
    for first_id in log_progress("Classifying the colors", range(1, max_id + 1, ROW_GROUP_SIZE)):
        is_in_batch = analyses.c.id.between(first_id, first_id + ROW_GROUP_SIZE - 1)
        try:
            rows = connection.execute(query.where(is_in_batch))
            batch = {analysis_id: Analysis(*fields) for analysis_id, *fields in rows}
        except InvalidValueError:
            raise CatalogError(
                "the catalog is corrupt and was left unchanged; restore or rebuild it"
            ) from None
        if batch:
            _store_classifications(connection, batch)


def _store_classifications(connection: Connection, analyses_by_id: dict[int, Analysis]) -> None:
    unnamed_palettes = {
        analysis_id: analysis.palette
        for analysis_id, analysis in analyses_by_id.items()
        if analysis.palette and not analysis.color_names
    }
    if unnamed_palettes:
        names = predict_color_names(PaletteBatch.from_palettes(list(unnamed_palettes.values())))
        for analysis_id, color_names in zip(unnamed_palettes, names, strict=True):
            analyses_by_id[analysis_id] = replace(
                analyses_by_id[analysis_id], color_names=color_names
            )
    classified_analyses = add_tones_and_moods(list(analyses_by_id.values()))
    rows = [
        {
            "row_id": analysis_id,
            "color_names": analysis.color_names,
            "tone": analysis.tone,
            "moods": analysis.moods,
        }
        for analysis_id, analysis in zip(analyses_by_id, classified_analyses, strict=True)
    ]
    connection.execute(update(analyses).where(analyses.c.id == bindparam("row_id")), rows)


def _redact_displayed_urls(connection: Connection) -> None:
    """Redact the credentials of stored URLs in the display text of the SQL views."""
    url_directory_ids = select(directories.c.id).where(func.instr(directories.c.prefix, "://") > 0)
    query = select(files.c.id, files.c.directory_id, directories.c.prefix, files.c.name)
    query = query.join_from(files, directories).where(files.c.directory_id.in_(url_directory_ids))
    display_prefixes, display_names = {}, {}
    for row in connection.execute(query):
        url = row.prefix + row.name
        if (redacted_url := _escape_location(redact_credentials(url))) != _escape_location(url):
            prefix = _escape_location(redact_credentials(row.prefix))
            display_prefixes[row.directory_id] = prefix
            # A secret that contains a slash starts in the prefix and ends in the name.
            has_prefix = redacted_url.startswith(prefix)
            display_names[row.id] = redacted_url.removeprefix(prefix) if has_prefix else "***"
    for table, display_texts in (directories, display_prefixes), (files, display_names):
        if display_texts:
            connection.execute(
                update(table).where(table.c.id == bindparam("row_id")),
                [{"row_id": id, "display_text": text} for id, text in display_texts.items()],
            )


def _escape_location(location: str) -> str:
    location_bytes = os.fsencode(location)
    return escape_undecodable(location_bytes) or location_bytes.decode()
