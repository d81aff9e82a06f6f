import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import colorcat
from colorcat import Catalog, ColorcatError
from tests.support.library import FILE_COUNT, write_test_image


def get_paths(matches):
    return [match.path for match in matches]


@pytest.mark.parametrize("subject", [False, True])
def test_similar_matches_pairwise_compare(catalog, sample_directory, subject):
    query = colorcat.extract_palette(sample_directory / "brushes.jpg", 16)
    images_by_hash = {image.content: image for image in catalog.list() if image.palette}
    expected = {
        content_hash: colorcat.compare(query, image.path, subject=subject).distance
        for content_hash, image in images_by_hash.items()
    }

    matches = catalog.similar(sample_directory / "brushes.jpg", 1000, subject=subject)

    assert {match.content: match.distance for match in matches} == pytest.approx(expected)
    assert [match.distance for match in matches] == pytest.approx(sorted(expected.values()))


def test_similar_excludes_query_but_not_its_duplicate(catalog, library):
    query = library.path("red/1.png")
    for source in query, library.path("blue/../red/1.png"), catalog.list(color="red")[2]:
        matches = catalog.similar(source, FILE_COUNT)
        assert (matches[0].path, matches[0].distance) == (library.path("other/1.png"), 0)
        assert all(query not in (match.path, *match.other_paths) for match in matches)


def test_queries_return_identical_files_as_one_match(catalog, library):
    image_bytes = Path(library.path("red/1.png")).read_bytes()
    for matches in catalog.similar(image_bytes, 6), catalog.search("red", 6):
        assert len({match.content for match in matches}) == 6
        (duplicated_match,) = [match for match in matches if match.other_paths]
        assert (duplicated_match.path, *duplicated_match.other_paths) == tuple(
            map(library.path, ["other/1.png", "red/1.png"])
        )


def test_similar_does_not_count_duplicates_toward_limit(tmp_path):
    directory = tmp_path.resolve() / "in"
    for index in range(40):
        write_test_image(directory / f"copy{index:02}.png", (200, 30, 30))
    write_test_image(directory / "pair.jpg", (200, 50, 30))
    write_test_image(directory / "pair.dng", (200, 60, 30))
    write_test_image(directory / "far.png", (30, 30, 200))
    with Catalog.open(tmp_path / "catalog.db") as catalog:
        catalog.index(directory)
        matches = catalog.similar(Image.new("RGB", (8, 8), (200, 30, 30)), 3)

    assert [len(match.other_paths) for match in matches] == [39, 1, 0]


def test_queries_apply_filters_before_limit(catalog, library):
    red_path = library.path("red/0.png")
    assert {match.main_color for match in catalog.similar(red_path, 3, color="blue")} == {"blue"}
    assert len(catalog.similar(red_path, 3, within=library.directory / "green")) == 3
    assert get_paths(catalog.similar(red_path, 1, tone="Greyscale")) == [
        library.path("other/gray.png")
    ]
    assert get_paths(catalog.search("red", within=library.directory / "other")) == [
        library.path("other/1.png")
    ]


def test_similar_includes_match_at_max_distance(catalog, library):
    matches = catalog.similar(library.path("red/0.png"), FILE_COUNT)
    assert (
        catalog.similar(library.path("red/0.png"), max_distance=matches[2].distance) == matches[:3]
    )


def test_queries_return_all_matches_without_limit(catalog, library):
    red_path = library.path("red/0.png")
    assert catalog.similar(red_path, None) == catalog.similar(red_path, FILE_COUNT)
    assert catalog.search("red", None) == catalog.search("red", FILE_COUNT)


@pytest.mark.parametrize("colors_only", [False, True])
def test_similar_with_farthest_reverses_ranking(catalog, library, colors_only):
    def get_distances(limit, *, farthest):
        red_path = library.path("red/0.png")
        matches = catalog.similar(red_path, limit, farthest=farthest, colors_only=colors_only)
        return [match.distance for match in matches]

    assert get_distances(3, farthest=True) == get_distances(None, farthest=False)[::-1][:3]


def test_queries_exclude_and_reject_invisible_image(catalog, library):
    transparent_path = library.path("other/clear.png")
    assert transparent_path not in get_paths(catalog.similar(library.path("red/0.png"), 10**12))
    for function in catalog.similar, lambda image: colorcat.compare(image, image):
        with pytest.raises(ColorcatError, match="no visible pixels"):
            function(transparent_path)


def test_similar_reads_current_file_or_else_stored_palette(sample_directory, tmp_path):
    directory = tmp_path.resolve() / "in"
    directory.mkdir()
    for name, stem in {"query": "fig", "fig": "fig", "cat": "cat"}.items():
        shutil.copy(sample_directory / f"{stem}.jpg", directory / f"{name}.jpg")
    with Catalog.open(tmp_path / "catalog.db") as catalog:
        catalog.index(directory, k=4)

        shutil.copy(sample_directory / "cat.jpg", directory / "query.jpg")
        edited_match = catalog.similar(directory / "query.jpg")[0]
        os.rename(directory, tmp_path / "unplugged")
        offline_match = catalog.similar(directory / "query.jpg")[0]

        assert len(catalog.palette_for(sample_directory / "cat.jpg")) == 4
    assert (Path(edited_match.path).stem, edited_match.distance) == ("cat", 0)
    assert (Path(offline_match.path).stem, offline_match.distance) == ("fig", 0)


def test_extract_palette_is_equal_for_all_source_types(library):
    path = Path(library.path("blue/2.png"))
    with path.open("rb") as file, Image.open(path) as image:
        sources = str(path), path.as_uri(), path.read_bytes(), file, image, np.asarray(image)
        palettes = {colorcat.extract_palette(source) for source in sources}
    assert palettes == {colorcat.extract_palette(path)}


def test_compare_flows_sum_to_swatch_weights(sample_directory):
    comparison = colorcat.compare(sample_directory / "cat.jpg", sample_directory / "fig.jpg")
    for palette, attribute in (comparison.a, "source"), (comparison.b, "target"):
        for swatch in palette:
            flow_weights = [
                flow.weight for flow in comparison.flows if getattr(flow, attribute) == swatch
            ]
            assert sum(flow_weights) == pytest.approx(swatch.weight, abs=1e-6)
