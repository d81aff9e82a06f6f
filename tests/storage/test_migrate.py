"""Tests of migrations, on catalog-0001.db, which the format 0001 release built from data/.

That catalog's roots were relocated to /photos, which excludes "private", and to /archives/set.zip.
catalog-0001-migrated.sql is its dump after the released migration 0002. Never regenerate the dump.
"""

import ast
import logging
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import NullPool, create_engine

from colorcat import Catalog, CatalogError
from colorcat.analysis.tone import classify_tones
from colorcat.enums import Tone, decode_moods
from colorcat.palette import PaletteBatch
from colorcat.storage import column_store, migrate
from colorcat.storage.records import Failure
from tests.support.indexing import (
    assert_catalog_consistent,
    get_nonzero_counts,
    open_repository,
    run_sql,
    start_python,
)
from tests.support.storage import CATALOG_0001, CATALOG_0002

GOLDEN_DUMP = Path(__file__).with_name("catalog-0001-migrated.sql")
SWATCH_DTYPE_0001 = np.dtype([("rgb", "u1", 3), ("weight", "<f4"), ("rest", "u1", 9)])
posix_only = pytest.mark.skipif(os.name != "posix", reason="uses signals, limits and permissions")


@pytest.fixture
def catalog_path(tmp_path):
    return Path(shutil.copy(CATALOG_0001, tmp_path / "old.db"))


def read_released_images():
    query = """SELECT files.id, CAST(prefix || name AS BLOB), width, height, swatches FROM files
        JOIN folders ON folders.id = folder_id JOIN palettes ON palettes.id = palette_id
        WHERE state = 0"""
    with closing(sqlite3.connect(f"{CATALOG_0001.as_uri()}?immutable=1", uri=True)) as connection:
        return connection.execute(query).fetchall()


def assert_migrated(catalog_path):
    with Catalog.open(catalog_path) as catalog:
        assert catalog.count() == len(read_released_images()) == 29
        for image_id, path, width, height, swatch_bytes in read_released_images():
            image = catalog.image(image_id)
            expected = np.frombuffer(swatch_bytes, SWATCH_DTYPE_0001)
            assert (os.fsencode(image.path), image.width, image.height) == (path, width, height)
            np.testing.assert_array_equal(image.palette.rgb, expected["rgb"])
            np.testing.assert_allclose(image.palette.weights, expected["weight"], rtol=1e-5)
            assert image.color_names[0] == image.main_color
    with closing(open_repository(catalog_path)) as repository:
        assert_catalog_consistent(repository)


def upgrade_schema(catalog_path, revision):
    """Migrate `catalog_path` to `revision`, without computing the derived values."""
    with create_engine(f"sqlite:///{catalog_path}", poolclass=NullPool).begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(migrate.MIGRATIONS_DIRECTORY))
        command.upgrade(config, revision)


@pytest.fixture
def golden_connection():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(GOLDEN_DUMP.read_text())
        yield connection


@pytest.mark.parametrize("revision", ["0001", "0002", "0003"])
def test_migration_imports_no_product_code(revision):
    (script_path,) = migrate.MIGRATIONS_DIRECTORY.glob(f"versions/{revision}_*.py")
    imports = [
        ast.unparse(node)
        for node in ast.walk(ast.parse(script_path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
    ]

    assert "from alembic import op" in imports
    assert not [statement for statement in imports if "colorcat" in statement]


def test_migration_0002_matches_released_schema_and_rows(catalog_path, golden_connection):
    upgrade_schema(catalog_path, "0002")
    golden_connection.execute("UPDATE analyses SET color_names = ''")  # The next test covers these.

    with closing(sqlite3.connect(catalog_path)) as migrated_connection:
        assert list(migrated_connection.iterdump()) == list(golden_connection.iterdump())


def test_open_derives_same_color_names_as_released_migration(catalog_path, golden_connection):
    query = "SELECT id, color_names FROM analyses ORDER BY id"

    with closing(open_repository(catalog_path)) as repository:
        assert run_sql(repository, query) == golden_connection.execute(query).fetchall()


@pytest.mark.parametrize("swatches", ["zeroblob(16)", "x'0102'", "'text'", "7"])
def test_open_rejects_corrupt_palette_and_changes_nothing(catalog_path, swatches):
    with closing(sqlite3.connect(catalog_path)) as connection, connection:
        connection.execute(f"UPDATE palettes SET swatches = {swatches} WHERE id = 3")
    original_bytes = catalog_path.read_bytes()

    with pytest.raises(CatalogError, match="corrupt"):
        Catalog.open(catalog_path)
    assert catalog_path.read_bytes() == original_bytes


@pytest.mark.parametrize("revision", ["0001", "0002"])
@pytest.mark.parametrize(
    ("prefix", "name", "expected"),
    [
        ("https://example.org/", "a.jpg?w=9&key=hunter2", "https://example.org/a.jpg?w=9&key=***"),
        ("https://example.org/a?token=hunter/", "2", "https://example.org/a?token=***"),
        ("https://example.org/", "a.jpg?w=9", "https://example.org/a.jpg?w=9"),
        ("https://example.org/", "a.jpg?t=xoxe-1111-2222", "https://example.org/a.jpg?t=***"),
        ("/saved/", "a.jpg?key=1", "/saved/a.jpg?key=1"),
    ],
)
def test_open_redacts_credentials_in_images_view(catalog_path, revision, prefix, name, expected):
    upgrade_schema(catalog_path, revision)
    with closing(sqlite3.connect(catalog_path)) as connection, connection:
        connection.execute("INSERT INTO folders (id, prefix) VALUES (99, ?)", [prefix.encode()])
        (image_id,) = connection.execute("SELECT max(id) FROM files WHERE state = 0").fetchone()
        update_statement = "UPDATE files SET folder_id = 99, name = ? WHERE id = ?"
        connection.execute(update_statement, [name.encode(), image_id])

    with closing(open_repository(catalog_path)) as repository:
        assert run_sql(repository, f"SELECT path FROM images WHERE id = {image_id}") == [
            (expected,)
        ]


def test_migration_preserves_images_roots_and_failures(catalog_path):
    assert_migrated(catalog_path)

    with Catalog.open(catalog_path) as catalog:
        stats = catalog.stats()
    assert [tuple(vars(root).values()) for root in stats.roots] == [
        ("/archives/set.zip", 5, (), True, 1),
        ("/photos", 16, ("private",), True, 28),
    ]
    assert stats.missing == ["/photos/bricks.jpg"]
    assert stats.failures == [Failure("/photos/cut.jpg", "cut short")]


def test_migration_backfills_tones_and_moods_of_format_0002(tmp_path):
    path = shutil.copy(CATALOG_0002, tmp_path)
    with closing(sqlite3.connect(path)) as connection:
        query = "SELECT data FROM blocks WHERE name = 'moods'"
        (released_bitmasks,) = connection.execute(query).fetchone()

    with Catalog.open(path) as catalog:
        images = list(catalog.list())
    tone_indices = classify_tones(PaletteBatch.from_palettes([image.palette for image in images]))

    assert any(image.moods for image in images)
    for image, tone_index in zip(images, tone_indices, strict=True):
        assert image.moods == decode_moods(released_bitmasks[image.id])
        assert image.tone == (list(Tone)[tone_index] if image.palette else None)
    with closing(open_repository(path)) as repository:
        assert_catalog_consistent(repository)


def test_migration_fills_views(catalog_path):
    with closing(open_repository(catalog_path)) as repository:
        assert run_sql(repository, "SELECT count(main_color) FROM images") == [(29,)]
        assert run_sql(repository, "SELECT tone FROM images WHERE path LIKE '%/coins.jpg'") == [
            ("grayscale",)
        ]
        assert run_sql(repository, "SELECT id FROM images WHERE path = '/photos/trip/caf\\xe9.jpg'")


def test_migrated_catalog_supports_queries_while_offline(catalog_path, sample_directory, caplog):
    caplog.set_level(logging.INFO)
    with Catalog.open(catalog_path) as catalog:
        assert get_nonzero_counts(catalog.index()) == {"offline": 2}
        for name in ("dahlia.jpg", "sunset.jpg", "parakeet.jpg"):
            assert catalog.similar(sample_directory / name)[0].path == f"/photos/{name}"
        assert "/photos/rocket.jpg" in [match.path for match in catalog.search("navy", 5)]
        assert catalog.is_offline(catalog.image("/photos/cat.jpg"))
        assert len(catalog.list("taken")) == 29
    assert "29 images lack the date taken" in caplog.text


def test_index_reanalyzes_migrated_images_under_same_ids(catalog_path, sample_directory, tmp_path):
    drive = shutil.copytree(
        sample_directory, tmp_path / "drive", ignore=shutil.ignore_patterns("[!c]*")
    )
    shutil.copytree(drive, drive / "private")
    with Catalog.open(catalog_path) as catalog:
        old_image = catalog.image("/photos/cat.jpg")
        catalog.relocate("/photos", drive)
        report = catalog.index(drive, jobs=1)
        new_image = catalog.image(drive / "cat.jpg")

    assert (report.updated, report.added, report.excluded) == (5, 0, 1)
    assert (new_image.id, old_image.layout, len(new_image.layout)) == (old_image.id, None, 64)


def test_migration_logs_progress(catalog_path, caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(column_store, "_PROGRESS_INTERVAL_SECONDS", -1)
    Catalog.open(catalog_path).close()

    assert [message for message in caplog.messages if message.endswith("%")] == [
        "Classifying the colors: 0%",
        "Rebuilding the columns: 0%",
    ]


KILL_BEFORE_COMMIT_SCRIPT = """
import os, sys, colorcat
from colorcat.storage import migrate

def rebuild_and_kill(connection, rebuild=migrate.rebuild_row_groups):
    connection.exec_driver_sql("PRAGMA cache_size = 1")  # Changes reach the file before the commit.
    rebuild(connection)
    os.kill(os.getpid(), 9)

migrate.rebuild_row_groups = rebuild_and_kill
colorcat.Catalog.open(sys.argv[1])
"""


@posix_only
def test_migration_survives_kill(catalog_path):
    with start_python(KILL_BEFORE_COMMIT_SCRIPT, catalog_path) as process:
        assert process.wait() == -9
    assert catalog_path.read_bytes() != CATALOG_0001.read_bytes()

    assert_migrated(catalog_path)


@posix_only
@pytest.mark.parametrize("free_bytes", [0, 8192])
def test_migration_survives_full_disk(catalog_path, free_bytes):
    import resource

    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(
        resource.RLIMIT_FSIZE, (catalog_path.stat().st_size + free_bytes, original_limits[1])
    )
    try:
        with pytest.raises(CatalogError, match="full"):
            Catalog.open(catalog_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
    assert_migrated(catalog_path)


READ_ONLY_SCRIPT = """
import os, sys, colorcat
colorcat.Catalog.open(sys.argv[2]).prune(dry_run=True)  # Resolve the lazy imports.
colorcat.Catalog.open(sys.argv[2]).search("green")
from colorcat.storage import migrate
migrate.MIGRATIONS_DIRECTORY = sys.argv[3]
if os.geteuid() == 0:  # Root may write anywhere.
    os.seteuid(65534)
with colorcat.Catalog.open(sys.argv[1]) as catalog:
    print(len(catalog.list()), len(catalog.search("green", 3)))
    try:
        catalog.prune("/photos")
    except colorcat.CatalogError:
        print("refused", catalog.count())
"""


@posix_only
@pytest.mark.parametrize("directory_mode", [0o555, 0o777])
def test_read_only_catalog_is_migrated_in_temporary_copy(catalog_path, directory_mode):
    with tempfile.TemporaryDirectory() as directory:
        migrations_directory = shutil.copytree(
            Path(__file__).parents[2] / "migrations", f"{directory}/m"
        )
        os.chmod(path := shutil.copy(CATALOG_0001, directory), 0o444)
        os.chmod(directory, directory_mode)
        stdout, stderr = start_python(
            READ_ONLY_SCRIPT, path, catalog_path, migrations_directory
        ).communicate()

        assert stdout == "29 3\nrefused 29\n", stderr
        assert Path(path).read_bytes() == CATALOG_0001.read_bytes()
