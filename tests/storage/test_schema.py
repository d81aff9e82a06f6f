from dataclasses import fields
from datetime import datetime

import pytest

from colorcat import Catalog
from colorcat.analysis.result import Analysis
from colorcat.errors import CatalogError
from colorcat.storage.schema import ANALYSIS_COLUMNS
from colorcat.storage.writer import open_writer
from tests.support.indexing import list_active_images, open_repository, run_sql
from tests.support.storage import make_image_file, make_image_files, save_images


def assert_views_match_images(repository):
    images = sorted(list_active_images(repository), key=lambda image: image.id)
    assert run_sql(repository, "SELECT * FROM images ORDER BY id") == [
        (
            image.id,
            image.path,
            image.width,
            image.height,
            image.main_color,
            image.tone,
            image.taken and str(image.taken),
        )
        for image in images
    ]
    assert run_sql(repository, "SELECT * FROM swatches ORDER BY image_id, rank") == [
        (image.id, rank, color.hex, pytest.approx(color.weight, rel=1e-6))
        for image in images
        for rank, color in enumerate(image.colors, 1)
    ]


def test_analysis_columns_match_order_of_analysis_fields():
    column_keys = [column.key for column in ANALYSIS_COLUMNS]
    assert [field.name for field in fields(Analysis)] == [*column_keys, "signature"]


def test_views_match_indexed_images(library):
    assert_views_match_images(open_repository(library.db))


def test_views_support_any_k_and_omit_missing_files(repository):
    capture_time = datetime(2024, 6, 30, 23, 59, 1)
    save_images(
        repository,
        [make_image_file(f"/é/写真 {k}.jpg", k, k, capture_time) for k in (1, 2, 16, 256)],
    )
    with open_writer(repository) as writer:
        writer.mark_missing(["/é/写真 2.jpg"])

    assert_views_match_images(repository)
    assert run_sql(repository, "SELECT DISTINCT typeof(path), date(taken) FROM images") == [
        ("text", "2024-06-30")
    ]


def test_images_view_escapes_invalid_utf8(repository):
    save_images(repository, [make_image_file("/a\udce9/b\udcff.jpg", 1)])

    assert run_sql(repository, "SELECT path FROM images") == [("/a\\xe9/b\\xff.jpg",)]
    assert repository.read_paths([1]) == ["/a\udce9/b\udcff.jpg"]


def test_foreign_keys_are_enforced(repository):
    save_images(repository, make_image_files([1]))

    with (
        pytest.raises(CatalogError, match="FOREIGN KEY"),
        repository.database.connect_reader() as connection,
    ):
        connection.exec_driver_sql("DELETE FROM analyses")
    assert Catalog.open(repository.database.path).count() == 1
