import os
import shutil
import sqlite3
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from colorcat.errors import CatalogError
from colorcat.storage import catalog_file, migrate, schema
from tests.support.indexing import open_repository, start_python
from tests.support.storage import make_image_files, save_images


def execute_script(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def assert_rejected_and_unchanged(path, message):
    original_contents = {file: file.read_bytes() for file in path.parent.iterdir()}
    for create in (False, True):
        with pytest.raises(CatalogError, match=message):
            open_repository(path, create=create)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == original_contents


def test_migrations_create_the_declared_schema(repository):
    engine = create_engine(f"sqlite:///{repository.database.path}")
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
    engine.dispose()
    assert migrate.list_revisions()[0] == schema.REVISION


def test_open_creates_file_only_on_request(tmp_path):
    path = tmp_path / "new directory/100% é?#.db"
    with pytest.raises(CatalogError, match="no catalog"):
        open_repository(path, create=False)
    assert not path.parent.exists()

    open_repository(path).close()
    assert list(path.parent.iterdir()) == [path]
    with pytest.raises(CatalogError, match="is a directory"):
        open_repository(path.parent)


def test_open_rejects_newer_revision(repository):
    execute_script(repository.database.path, "UPDATE alembic_version SET version_num = '9999'")
    assert_rejected_and_unchanged(repository.database.path, "newer colorcat")


@pytest.mark.parametrize("mode", ["DELETE", "WAL"])
def test_open_rejects_foreign_database(tmp_path, mode):
    with closing(sqlite3.connect(tmp_path / "live.db")) as connection:
        connection.executescript(f"PRAGMA journal_mode = {mode}; CREATE TABLE files (name)")
        shutil.copytree(tmp_path, tmp_path / "crashed", ignore=shutil.ignore_patterns("crashed"))
    assert_rejected_and_unchanged(tmp_path / "crashed/live.db", "not a colorcat catalog")


def test_open_rejects_non_sqlite_file(tmp_path, sample_directory):
    assert_rejected_and_unchanged(
        Path(shutil.copy(sample_directory / "cat.jpg", tmp_path)), "not a colorcat"
    )


@pytest.mark.parametrize("corruption", ["truncated", "overwritten"])
def test_open_and_write_reject_corrupt_catalog(repository, corruption, monkeypatch):
    save_images(repository, make_image_files(range(500)))
    path, file_bytes = repository.database.path, repository.database.path.read_bytes()
    half_length = len(file_bytes) // 2
    tail = b"" if corruption == "truncated" else b"x" * 9000 + file_bytes[half_length + 9000 :]
    path.write_bytes(file_bytes[:half_length] + tail)

    assert_rejected_and_unchanged(path, "corrupt")
    monkeypatch.setattr(catalog_file, "MAX_SIZE_CHECKED_ON_OPEN", 0)  # as for a large catalog
    original_bytes = path.read_bytes()
    with pytest.raises(CatalogError, match="corrupt"):
        save_images(open_repository(path), make_image_files([501]))
    assert path.read_bytes() == original_bytes


@pytest.mark.parametrize("last_line", ["pass", "op.execute('SELECT * FROM nowhere')"])
def test_migration_is_atomic(repository, tmp_path, monkeypatch, last_line):
    save_images(repository, make_image_files(range(3)))
    migrations_directory = shutil.copytree(migrate.MIGRATIONS_DIRECTORY, tmp_path / "100%")
    (migrations_directory / "versions/next.py").write_text(
        f"from alembic import op\nrevision, down_revision = 'next', '{schema.REVISION}'\n"
        f"def upgrade():\n op.execute('CREATE TABLE more (x)')\n {last_line}\n"
    )
    monkeypatch.setattr(migrate, "MIGRATIONS_DIRECTORY", migrations_directory)
    monkeypatch.setattr(catalog_file, "REVISION", "next")

    if last_line == "pass":
        with closing(
            open_repository(repository.database.path, create=False)
        ) as upgraded_repository:
            assert len(upgraded_repository.list_ids_by_path()) == 3
        execute_script(repository.database.path, "SELECT x FROM more")
    else:
        original_bytes = repository.database.path.read_bytes()
        with pytest.raises(CatalogError, match="nowhere"):
            open_repository(repository.database.path, create=False)
        assert repository.database.path.read_bytes() == original_bytes


def test_open_allows_concurrent_creation_by_processes(tmp_path):
    code = (
        "import sys; from tests.support.indexing import open_repository;"
        "open_repository(sys.argv[1]).list_missing_paths()"
    )
    for process in [start_python(code, tmp_path / "catalog.db") for _ in range(2)]:
        assert process.communicate() == ("", "")


def test_open_allows_concurrent_creation_by_threads(tmp_path):
    def create_catalog(catalog_index):
        with closing(open_repository(tmp_path / f"{catalog_index}.db")) as repository:
            return repository.list_missing_paths()

    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(create_catalog, range(8))) == [[]] * 8


READ_THEN_WRITE_SCRIPT = """
import os, sys
from tests.support.storage import make_image_files, save_images
from tests.support.indexing import open_repository
images = make_image_files([9])
save_images(open_repository(sys.argv[2]), images)  # Resolve the lazy imports.
if os.geteuid() == 0:  # Root may write anywhere.
    os.seteuid(65534)
repository = open_repository(sys.argv[1], create=False)
is_active = repository.read_columns("listed")["listed"]
print(len(repository.read_images(repository.list_ids_by_path())), is_active.sum())
try:
    save_images(repository, images)
except Exception as error:
    print(repr(error))
"""


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX permissions")
@pytest.mark.parametrize("statement", ["", "DELETE FROM blocks", "DROP TABLE blocks"])
def test_read_only_catalog_allows_queries_and_rejects_writes(repository, tmp_path, statement):
    save_images(repository, make_image_files(range(3)))
    execute_script(repository.database.path, statement)
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(path := shutil.copy(repository.database.path, directory), 0o444)
        os.chmod(directory, 0o555)
        stdout, stderr = start_python(
            READ_THEN_WRITE_SCRIPT, path, tmp_path / "writable.db"
        ).communicate()

    assert stdout.startswith("3 3\nReadOnlyCatalogError"), stderr
    assert "permissions" in stdout


def test_catalog_uses_rollback_journal(repository):
    save_images(repository, make_image_files(range(3)))
    with closing(sqlite3.connect(repository.database.path)) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)
