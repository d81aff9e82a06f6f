from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from colorcat import Catalog
from colorcat.sources.fingerprint import NO_FINGERPRINT, SourceType
from colorcat.storage import catalog_file, database
from colorcat.storage.records import ReadFailure, Root
from colorcat.storage.writer import open_writer
from tests.support.indexing import open_repository
from tests.support.storage import make_image_files, save_images


def test_reader_sees_only_committed_writes(repository):
    save_images(repository, make_image_files(range(3)))
    reader = open_repository(repository.database.path, create=False)

    with open_writer(repository) as writer, writer.transaction():
        writer.mark_missing([make_image_files([0])[0].location], delete=True)
        assert reader.read_columns("listed")["listed"].sum() == len(reader.list_ids_by_path()) == 3
    assert reader.read_columns("listed")["listed"].sum() == len(reader.list_ids_by_path()) == 2


QUERIES = {
    "similar": lambda catalog, path: catalog.similar(path),
    "search": lambda catalog, path: catalog.search("red", since=1990),
    "cluster": lambda catalog, path: catalog.cluster(3),
    "list": lambda catalog, path: catalog.list("rainbow", color="red"),
    "duplicates": lambda catalog, path: catalog.duplicates(),
    "stats": lambda catalog, path: catalog.stats(),
    "image": lambda catalog, path: catalog.image(path),
}


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_query_runs_in_one_transaction(library, monkeypatch, query):
    statements = []

    def connect_with_trace(*arguments, connect=catalog_file.connect_driver):
        connection = connect(*arguments)
        connection.set_trace_callback(statements.append)
        return connection

    monkeypatch.setattr(catalog_file, "connect_driver", connect_with_trace)
    monkeypatch.setattr(database, "SHARED_TRANSACTION_TIMEOUT_SECONDS", 600)
    with Catalog.open(library.db) as catalog:
        statements.clear()
        assert query(catalog, library.path("red/1.png"))

    assert statements[0] == "BEGIN"
    assert statements.count("BEGIN") == 1
    assert "ROLLBACK" not in statements[:-1]


def test_snapshot_lets_writer_commit_after_timeout_and_keeps_its_ids(repository, monkeypatch):
    monkeypatch.setattr(database, "SHARED_TRANSACTION_TIMEOUT_SECONDS", 0.01)
    save_images(repository, make_image_files(range(3)))

    with closing(open_repository(repository.database.path)) as reader:
        with reader.open_snapshot(), ThreadPoolExecutor(1) as executor:
            executor.submit(save_images, repository, make_image_files(range(3, 9))).result()

            assert reader.read_columns("listed")["listed"].tolist() == [False, True, True, True]
            assert len(reader.read_columns("vector")["vector"]) == 4
            assert reader.list_ids_by_path().tolist() == [1, 2, 3]
        assert len(reader.list_ids_by_path()) == 9


def test_snapshot_is_consistent_during_writes(repository, monkeypatch):
    monkeypatch.setattr(database, "SHARED_TRANSACTION_TIMEOUT_SECONDS", 600)

    def add_and_delete_images():
        with open_writer(repository) as writer:
            for first_seed in range(0, 200, 10):
                images = make_image_files(range(first_seed, first_seed + 10))
                writer.save_images(images)
                writer.mark_missing([image.location for image in images[::2]], delete=True)

    with ThreadPoolExecutor(1) as executor:
        write_future = executor.submit(add_and_delete_images)
        while not write_future.done():
            with repository.open_snapshot():
                active_count = repository.read_columns("listed")["listed"].sum()
                assert len(repository.read_paths(range(201))) == active_count
                assert len(repository.list_ids_by_path()) == active_count
        write_future.result()
    assert len(repository.list_ids_by_path()) == 100


IMAGE_PATH = make_image_files([0])[0].location
OFFLINE_ROOT = Root("/photos", SourceType.DIRECTORY, k=16, offline=True)
FAILURE = ReadFailure("/photos/bad.jpg", NO_FINGERPRINT, "truncated", is_permanent=True)


@pytest.mark.parametrize(
    ("write", "changes_images"),
    [
        (lambda writer: writer.set_roots([OFFLINE_ROOT]), False),
        (lambda writer: writer.save_read_failures([FAILURE]), False),
        (lambda writer: writer.update_fingerprints([(IMAGE_PATH, NO_FINGERPRINT)]), False),
        (lambda writer: writer.save_images(make_image_files([1])), True),
        (lambda writer: writer.save_read_failures([FAILURE._replace(location=IMAGE_PATH)]), True),
        (lambda writer: writer.mark_missing([IMAGE_PATH]), True),
        (lambda writer: writer.move_images({1: "/photos/0/renamed.jpg"}), True),
    ],
)
def test_image_revision_changes_only_with_images(repository, write, changes_images):
    save_images(repository, make_image_files([0]))
    with Catalog.open(repository.database.path) as catalog:
        revision, image_revision = catalog.revision(), catalog.get_image_revision()
        with open_writer(repository) as writer:
            write(writer)

        assert catalog.revision() != revision
        assert (catalog.get_image_revision() != image_revision) == changes_images
