"""Tests of queries whose read transaction times out while another connection commits."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from colorcat import Catalog
from colorcat.storage import column_cache, database
from tests.support.indexing import open_repository
from tests.support.storage import make_image_file, make_image_files, save_images

QUERIES = {
    "similar": lambda catalog: catalog.similar("/photos/1/IMG_00001.jpg"),
    "similar_distinct": lambda catalog: catalog.similar("/photos/1/IMG_00001.jpg", distinct=True),
    "search": lambda catalog: catalog.search("red", nearest=True),
    "duplicates": lambda catalog: list(map(list, catalog.duplicates())),
    "image": lambda catalog: catalog.image("/copies/2.jpg"),
    "list": lambda catalog: list(catalog.list(limit=20)),
    "stats": lambda catalog: catalog.stats(),
    "cluster": lambda catalog: catalog.cluster(2),
}


@pytest.fixture
def writer_repository(tmp_path):
    with closing(open_repository(tmp_path / "catalog.db")) as repository:
        save_images(repository, [*make_image_files(range(6)), make_image_file("/copies/0.jpg", 0)])
        yield repository


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_query_ignores_images_added_after_timeout(writer_repository, monkeypatch, query):
    copies = [make_image_file(f"/copies/{seed}.jpg", seed) for seed in range(1, 6)]
    with Catalog.open(writer_repository.database.path) as catalog:
        expected = query(catalog)

    monkeypatch.setattr(database, "SHARED_TRANSACTION_TIMEOUT_SECONDS", 0.01)
    with Catalog.open(catalog.path) as catalog, catalog._repository.open_snapshot():
        with ThreadPoolExecutor(1) as executor:
            executor.submit(save_images, writer_repository, copies).result()
        assert query(catalog) == expected


def test_query_tolerates_commit_after_loading_first_column(writer_repository, monkeypatch):
    has_loaded_column = threading.Event()

    def load_column(*arguments, load=column_cache.ColumnCache._load_or_repair_column):
        has_loaded_column.set()
        return load(*arguments)

    def connect_after_commit(snapshot, connect=database.Snapshot.connect):
        if has_loaded_column.is_set():
            monkeypatch.undo()
            snapshot._end_transaction()  # as the timer does after a slow load
            save_images(writer_repository, make_image_files([6]))
        return connect(snapshot)

    with Catalog.open(writer_repository.database.path) as catalog:
        monkeypatch.setattr(column_cache.ColumnCache, "_load_or_repair_column", load_column)
        monkeypatch.setattr(database.Snapshot, "connect", connect_after_commit)
        assert len(catalog.list()) == 7
        assert len(catalog.list()) == 8
