import os
import shutil
from datetime import datetime

import pytest

from colorcat import Catalog
from tests.support.indexing import GOLD, list_active_images, run_sql, write_sidecar, write_test_file

ORIGINAL_TIME, CORRECTED_TIME = datetime(1987, 5, 4, 23, 30), datetime(1988, 1, 2, 3, 4, 5)


def assert_dates(harness, expected):
    """Assert that the records, SQL view and date filter of `harness` match `expected`.

    `expected` maps relative paths to capture times.
    """
    images = list_active_images(harness.repository)
    assert {
        harness.to_relative_path(image.path): image.taken for image in images if image.taken
    } == expected
    rows = run_sql(harness.repository, "SELECT path, taken FROM images WHERE taken IS NOT NULL")
    assert {
        harness.to_relative_path(path): datetime.fromisoformat(text) for path, text in rows
    } == expected
    with Catalog.open(harness.repository.database.path) as catalog:
        assert (
            set(map(harness.to_relative_path, catalog.list(until=1990).paths())) == expected.keys()
        )


@pytest.mark.parametrize("sidecar_name", ["red.bmp.xmp", "red.XMP"])
@pytest.mark.parametrize(("target", "exclude"), [("", ()), ("red.bmp", ()), ("", ["*.xmp"])])
def test_index_tracks_added_edited_and_deleted_sidecar(
    harness, root_directory, sidecar_name, target, exclude
):
    shutil.copy(root_directory / "red.bmp", root_directory / "copy.bmp")
    harness.index(root_directory / target, exclude=exclude)

    for capture_time in (ORIGINAL_TIME, CORRECTED_TIME):
        write_sidecar(root_directory / sidecar_name, capture_time.isoformat())
        harness.index()
        assert_dates(harness, {"album/red.bmp": capture_time})
    (root_directory / sidecar_name).unlink()
    harness.index()
    assert_dates(harness, {})
    assert not harness.decoded_paths


@pytest.mark.parametrize("sidecar_name", ["red.bmp.xmp", "red.XMP"])
@pytest.mark.parametrize("is_image_changed", [False, True])
def test_index_of_changed_file_reads_sidecar_without_listing_directory(
    harness, root_directory, sidecar_name, is_image_changed, monkeypatch
):
    harness.index(root_directory)
    path = write_sidecar(root_directory / sidecar_name, ORIGINAL_TIME.isoformat())
    if is_image_changed:
        path = write_test_file(root_directory / "red.bmp", GOLD)

    with monkeypatch.context() as patch:
        patch.setattr(os, "listdir", None)
        harness.index(changed_paths=[str(path)])
    assert_dates(harness, {"album/red.bmp": ORIGINAL_TIME})


def test_sidecar_date_survives_edit_unplugging_and_column_rebuild(harness, root_directory):
    write_sidecar(root_directory / "red.bmp.xmp", ORIGINAL_TIME.isoformat())
    harness.index(root_directory)
    write_test_file(root_directory / "red.bmp", GOLD)
    harness.index()
    root_directory.rename(root_directory.with_name("unplugged"))
    harness.index()
    run_sql(harness.repository, "DELETE FROM blocks")

    assert_dates(harness, {"album/red.bmp": ORIGINAL_TIME})


def test_sidecar_date_does_not_follow_renamed_image(harness, root_directory):
    write_sidecar(root_directory / "red.bmp.xmp", ORIGINAL_TIME.isoformat())
    harness.index(root_directory)
    (root_directory / "red.bmp").rename(root_directory / "renamed.bmp")

    assert harness.index()["moved"] == 1
    assert_dates(harness, {})


def test_index_writes_nothing_when_sidecars_are_unchanged(harness, root_directory):
    write_sidecar(root_directory / "red.bmp.xmp", ORIGINAL_TIME.isoformat())
    harness.index(root_directory)
    generation = harness.repository.get_generation()

    harness.index()
    assert harness.repository.get_generation() == generation
