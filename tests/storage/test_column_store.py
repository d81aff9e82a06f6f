import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime

import numpy as np
import pytest

from colorcat import Catalog
from colorcat.sources.fingerprint import FileFingerprint
from colorcat.storage import column_store
from colorcat.storage.column_store import ROW_GROUP_SIZE
from colorcat.storage.writer import open_writer
from tests.support.indexing import assert_catalog_consistent, open_repository, run_sql
from tests.support.storage import make_image_file, make_image_files, save_images


def test_read_columns_reflects_changes_across_blocks(repository):
    assert not repository.read_columns("listed", "vector")["listed"].any()
    for seed_count in (5, ROW_GROUP_SIZE - 1, ROW_GROUP_SIZE, 2 * ROW_GROUP_SIZE + 9):
        save_images(
            repository,
            make_image_files(range(seed_count - 5, seed_count))
            + make_image_files(range(seed_count // 2, seed_count - 5)),
        )
        assert_catalog_consistent(repository)
    save_images(repository, [make_image_file(repository.read_paths([3])[0], seed=10**6, k=3)])
    with open_writer(repository) as writer:
        writer.mark_missing(repository.read_paths([4, ROW_GROUP_SIZE]))
    assert_catalog_consistent(repository)
    assert_catalog_consistent(open_repository(repository.database.path, create=False))


def test_small_addition_rewrites_only_last_block(repository):
    save_images(repository, make_image_files(range(ROW_GROUP_SIZE)))
    (max_rowid,) = run_sql(repository, "SELECT max(rowid) FROM blocks")[0]
    save_images(repository, make_image_files(range(5000, 5100)))

    assert run_sql(repository, f"SELECT DISTINCT number FROM blocks WHERE rowid > {max_rowid}") == [
        (ROW_GROUP_SIZE,)
    ]
    max_bytes_per_image = 1200 + 128  # The second term is the two vectors for clustering.
    image_count = len(repository.list_ids_by_path())
    assert repository.database.path.stat().st_size < max_bytes_per_image * image_count


def test_read_columns_returns_complete_rows_during_writes(repository):
    def add_images():
        with open_writer(repository) as writer:
            for first_seed in range(0, 1500, 50):
                writer.save_images(make_image_files(range(first_seed, first_seed + 50)))

    (thread := threading.Thread(target=add_images)).start()
    while thread.is_alive():
        columns = repository.read_columns("listed", "vector")
        ids = np.flatnonzero(columns["listed"])
        assert len(ids) % 50 == 0
        assert columns["vector"][ids].any(axis=1).all()
        assert len(repository.read_paths(ids)) == len(ids)
    assert len(repository.list_ids_by_path()) == 1500


CORRUPTING_STATEMENTS = [
    "DELETE FROM blocks",
    "DELETE FROM blocks WHERE name = 'vector'",
    "UPDATE blocks SET data = x'01'",
    "UPDATE blocks SET data = zeroblob(length(data)) WHERE name = 'vector'",
    "UPDATE blocks SET data = CAST(x'ff' AS TEXT), checksum = CAST(x'ff' AS TEXT)",
    "UPDATE blocks SET data = 7 WHERE name = 'listed'",
]
SELECT_BLOCKS = "SELECT * FROM blocks ORDER BY name, number"


@pytest.mark.parametrize("statement", CORRUPTING_STATEMENTS)
@pytest.mark.parametrize(
    "operation",
    [
        assert_catalog_consistent,
        lambda repository: save_images(
            repository, [image._replace(content_hash=b"new") for image in make_image_files([3])]
        ),
    ],
)
def test_query_or_write_rebuilds_invalid_blocks(repository, statement, operation):
    save_images(repository, make_image_files(range(20)))
    expected = run_sql(repository, SELECT_BLOCKS)
    run_sql(repository, statement)

    operation(repository)
    assert run_sql(repository, SELECT_BLOCKS) == expected


def test_read_columns_derives_in_memory_while_locked(repository):
    save_images(repository, make_image_files(range(20)))
    run_sql(repository, "DELETE FROM blocks")
    original_bytes = repository.database.path.read_bytes()

    with repository.database.lock_for_writing():
        assert_catalog_consistent(repository)
    assert repository.database.path.read_bytes() == original_bytes


def test_blocks_are_rebuilt_when_column_declarations_change(repository, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(column_store, "_CHECKSUM_SEED", 1)
        save_images(repository, make_image_files(range(5)))
    run_sql(repository, "UPDATE blocks SET name = 'obsolete' WHERE name = 'moods'")
    original_tones = run_sql(repository, "SELECT tone FROM images")

    assert repository.read_column("width").tolist() == [0, *[40] * 5]
    assert run_sql(repository, "SELECT tone FROM images") == original_tones
    assert not run_sql(repository, "SELECT * FROM blocks WHERE name = 'obsolete'")
    assert_catalog_consistent(repository)


@pytest.mark.parametrize("statement", ["", *CORRUPTING_STATEMENTS])
def test_open_columns_reads_same_rows_as_read_column(repository, statement):
    save_images(repository, make_image_files(range(600)))
    expected = repository.read_column("vector")
    expected_blocks = run_sql(repository, SELECT_BLOCKS)
    run_sql(repository, statement)
    ids = np.array([599, 0, 3, 599, 127])

    with closing(open_repository(repository.database.path)) as reader, reader.open_snapshot():
        column = reader.open_columns("vector")["vector"]
        assert not isinstance(column, np.ndarray)
        assert (len(column), column.shape, column.dtype) == (601, expected.shape, expected.dtype)
        with ThreadPoolExecutor(1) as executor:
            np.testing.assert_array_equal(
                executor.submit(column.take, ids, 0).result(), expected[ids]
            )
        np.testing.assert_array_equal(column.take(ids[:0], axis=0), expected[:0])
        for row_slice in slice(None), slice(127, 129), slice(130, 999), slice(5, 5), slice(9, 4):
            np.testing.assert_array_equal(column[row_slice], expected[row_slice])
        np.testing.assert_array_equal(column, expected)
    assert run_sql(repository, SELECT_BLOCKS) == expected_blocks


def test_read_rows_reads_only_needed_blocks_until_second_query(repository):
    save_images(repository, make_image_files(range(300)))
    is_last_block = "name = 'vector' AND number = 256"
    run_sql(repository, f"DELETE FROM blocks WHERE {is_last_block}")

    for expected_block_count in 0, 1:
        assert repository.read_rows("vector", np.array([1, 100])).any(axis=1).all()
        blocks = run_sql(repository, f"SELECT * FROM blocks WHERE {is_last_block}")
        assert len(blocks) == expected_block_count


def test_date_column_falls_back_to_mtime(repository):
    capture_time, modification_time = datetime(1965, 3, 4, 5, 6, 7), datetime(2020, 7, 1, 0, 30)
    fingerprint = FileFingerprint(1, int(modification_time.timestamp()) * 10**9, 3, 4)
    undated_file = make_image_file("https://host/c.jpg", 3)._replace(
        fingerprint=FileFingerprint(1, 12345)
    )
    save_images(
        repository,
        [
            undated_file,
            make_image_file("/a.jpg", 1)._replace(fingerprint=fingerprint),
            make_image_file("/b.jpg", 2, capture_time=capture_time),
        ],
    )

    assert repository.read_columns("date")["date"][1:].astype("M8[s]").tolist() == [
        None,
        modification_time,
        capture_time,
    ]
    assert [image.taken for image in repository.read_images([2, 3])] == [None, capture_time]
    assert Catalog.open(repository.database.path).list("taken").ids.tolist() == [3, 2, 1]


def test_open_recreates_dropped_blocks_table(repository):
    save_images(repository, make_image_files(range(20)))
    run_sql(repository, "DROP TABLE blocks")
    assert_catalog_consistent(open_repository(repository.database.path, create=False))


def test_read_columns_result_is_unchanged_by_later_commits(repository):
    images = make_image_files(range(3))
    save_images(repository, images)
    columns = repository.read_columns("listed", "vector")
    expected = {name: column.copy() for name, column in columns.items()}

    save_images(repository, [make_image_file(images[0].location, seed=99)])
    with open_writer(repository) as writer:
        writer.mark_missing([images[1].location])

    for name, column in repository.read_columns("listed", "vector").items():
        assert not np.array_equal(column, expected[name])
        np.testing.assert_array_equal(columns[name], expected[name])
