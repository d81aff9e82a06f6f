import shutil

import pytest

from colorcat import Catalog
from tests.support.library import FILE_COUNT, SHADE_COUNT, write_test_image


def test_stats_applies_filters(catalog, library):
    stats = catalog.stats(unusual=3)
    assert (stats.images, stats.roots[0].images) == (FILE_COUNT, FILE_COUNT)
    assert stats.color_shares["blue"] == pytest.approx(SHADE_COUNT / (FILE_COUNT - 1))
    assert [failure.path for failure in stats.failures] == [library.path("other/broken.jpg")]
    assert len(stats.unusual) == 3

    green_stats = catalog.stats(within=library.directory / "green")
    assert (green_stats.images, green_stats.color_shares["green"], green_stats.failures) == (
        SHADE_COUNT,
        1,
        [],
    )
    assert all("green" in swatch.name for swatch in green_stats.palette)


def test_stats_within_excludes_files_named_as_prefix_of_directory(tmp_path):
    write_test_image(tmp_path / "p/trip2/a.png", (9, 9, 200))
    shutil.copy(write_test_image(tmp_path / "p/b.png", (200, 9, 9)), tmp_path / "p/trip")
    with Catalog.open(tmp_path / "catalog.db") as catalog:
        catalog.index(tmp_path / "p")
        (tmp_path / "p/trip").unlink()
        catalog.index()

        assert catalog.stats(within=tmp_path / "p").missing == [str(tmp_path / "p/trip")]
        assert catalog.stats(within=tmp_path / "p/trip2").missing == []
