import os
from pathlib import Path

import pytest

from colorcat import CatalogError
from colorcat.enums import SortOrder
from tests.support.library import SHADE_COUNT, THEMES


def test_list_returns_paths_in_order(catalog, library):
    images = catalog.list()
    expected = sorted(map(str, library.directory.rglob("*.png")))

    assert list(images.paths()) == [os.fspath(image) for image in images] == expected
    assert images[-1].path == expected[-1]
    assert list(catalog.list(offset=3, limit=4).paths()) == expected[3:7]
    assert len(catalog.list(offset=10**12)) == 0


@pytest.mark.parametrize("order", list(SortOrder))
def test_list_returns_every_image_in_each_order(catalog, order):
    assert sorted(catalog.list(order).paths()) == list(catalog.list().paths())


def test_rainbow_order_keeps_themes_contiguous(catalog):
    colors = [image.main_color for image in catalog.list("rainbow", color=list(THEMES))]
    assert colors == ["red"] * (SHADE_COUNT + 1) + ["green"] * SHADE_COUNT + ["blue"] * SHADE_COUNT


@pytest.mark.parametrize("within", [[], ["red"], ["other", "blue"], [""]])
@pytest.mark.parametrize("color", [[], ["red"], ["gray", "blue"]])
@pytest.mark.parametrize(("tone", "transparent"), [([], None), (["color"], False), ([], True)])
def test_filters_match_brute_force(catalog, library, within, color, tone, transparent):
    directories = [library.directory / name for name in within]
    expected = [
        image
        for image in catalog.list()
        if (not directories or any(map(Path(image.path).is_relative_to, directories)))
        and (not color or image.main_color in color)
        and (not tone or image.tone in tone)
        and transparent in (None, image.transparent)
    ]
    filters = {"within": directories, "color": color, "tone": tone, "transparent": transparent}

    assert list(catalog.list(**filters)) == expected
    assert catalog.count(**filters) == len(expected)


def test_within_rejects_unknown_directory_and_allows_unindexed(catalog, library, tmp_path):
    assert len(catalog.list(within=tmp_path)) == 0
    with pytest.raises(CatalogError, match="no such directory"):
        catalog.list(within=library.directory / "re")


def test_duplicates_returns_complete_groups(catalog, library):
    expected = [[library.path("other/1.png"), library.path("red/1.png")]]
    for filters in {}, {"within": library.directory / "red"}:
        assert [list(images.paths()) for images in catalog.duplicates(**filters)] == expected
    assert catalog.duplicates(color="blue") == []


def test_queries_return_empty_results_for_empty_selection(catalog, library):
    stats = catalog.stats(color="pink")
    assert (stats.images, len(stats.palette), stats.unusual) == (0, 0, [])
    assert catalog.cluster(color="pink") == catalog.cluster(by="color", color="pink") == []
    assert catalog.similar(library.path("red/0.png"), color="pink") == []
    assert len(catalog.list("rainbow", color="pink")) == 0
