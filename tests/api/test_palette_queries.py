import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest
from PIL import Image, ImageOps

import colorcat
from colorcat import Catalog, ColorcatError, Palette
from colorcat.export.palette_files import render_palettes
from colorcat.retrieval.swatch_cards import detect_user_palette
from colorcat.sources.fingerprint import FileFingerprint
from colorcat.storage.image_repository import ImageRepository
from colorcat.storage.records import ImageFile
from colorcat.storage.writer import open_writer
from tests.support.library import make_analyses

BRAND_COLORS = "#264653 #2a9d8f #e9c46a #e76f51"
IMAGE_COLORS = {
    "all": BRAND_COLORS,
    "foreign": f"{BRAND_COLORS} #c030c0:50",
    "half": "#264653 #2a9d8f",
    "off": "#c030c0 #7020e0",
    "sky": "#7ab0d8",
    "mostly-ink": "#264653:80 #e9c46a:20",
    "mostly-sand": "#264653:20 #e9c46a:80",
}


def draw_noisy_bands(palette_text, noise=6):
    """Return horizontal bands of the colors in `palette_text`, with Gaussian `noise`."""
    palette, rng = Palette.parse(palette_text), np.random.default_rng(0)
    rows = palette.rgb.repeat(np.rint(palette.weights * 80).astype(int), axis=0)[:, None]
    return Image.fromarray(
        (rows + rng.normal(0, noise, (len(rows), 80, 1))).clip(0, 255).astype("u1")
    )


@pytest.fixture(scope="module")
def band_catalog(tmp_path_factory):
    directory = tmp_path_factory.mktemp("shop").resolve()
    for name, palette_text in IMAGE_COLORS.items():
        draw_noisy_bands(palette_text).save(directory / f"{name}.png")
    with Catalog.open(tmp_path_factory.mktemp("db") / "catalog.db") as catalog:
        catalog.index(directory, jobs=1)
        yield catalog


def get_stems(matches):
    return [match.path.rpartition("/")[2].removesuffix(".png") for match in matches]


def test_similar_ranks_exact_palette_first(band_catalog):
    stems = get_stems(band_catalog.similar(BRAND_COLORS, None))
    assert (stems[:2], stems[-1], len(stems)) == (["all", "foreign"], "off", len(IMAGE_COLORS))
    assert get_stems(band_catalog.similar(BRAND_COLORS, None, farthest=True)) == stems[::-1]


def test_similar_respects_palette_weights(band_catalog):
    assert get_stems(band_catalog.similar("#264653:75, #e9c46a", 1)) == ["mostly-ink"]
    assert get_stems(band_catalog.similar("#264653:25, #e9c46a", 1)) == ["mostly-sand"]


def test_similar_gives_same_result_for_each_palette_format(band_catalog, tmp_path):
    palette = Palette.from_colors(BRAND_COLORS.split())
    expected = band_catalog.similar(palette)
    assert (
        band_catalog.similar(BRAND_COLORS)
        == band_catalog.similar(BRAND_COLORS.replace(" #", "-")[1:])
        == expected
    )
    for format in "ase", "gpl", "css":
        (tmp_path / f"brand.{format}").write_bytes(render_palettes([("brand", palette)], format))
        assert band_catalog.similar(tmp_path / f"brand.{format}") == expected


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_similar_treats_swatch_card_as_palette(band_catalog, tmp_path, suffix):
    (tmp_path / "drawn").write_bytes(
        render_palettes([("brand", Palette.parse(BRAND_COLORS))], "png")
    )
    Image.open(tmp_path / "drawn").convert("RGB").save(tmp_path / f"card.{suffix}")
    card_matches, text_matches = (
        band_catalog.similar(tmp_path / f"card.{suffix}"),
        band_catalog.similar(BRAND_COLORS),
    )
    assert get_stems(card_matches)[:2] == get_stems(text_matches)[:2]
    assert [match.distance for match in card_matches] == pytest.approx(
        [match.distance for match in text_matches], abs=0.03
    )


def test_detect_user_palette_rejects_gradient_solid_and_noisy_images():
    sky = np.linspace([[40, 90, 180]] * 300, [[190, 215, 240]] * 300, 200).astype(np.uint8)
    for image in sky, draw_noisy_bands("navy", noise=0), draw_noisy_bands(BRAND_COLORS):
        assert detect_user_palette(colorcat.extract_palette(image, 16)) is None


@pytest.mark.parametrize("subject", [False, True])
def test_compare_returns_ranking_distance(band_catalog, subject):
    for match in band_catalog.similar(BRAND_COLORS, None, subject=subject):
        for pair in (BRAND_COLORS, match.palette), (match.palette, BRAND_COLORS):
            assert colorcat.compare(*pair, subject=subject).distance == pytest.approx(
                match.distance
            )


def test_compare_is_symmetric_for_palettes():
    assert colorcat.compare(BRAND_COLORS, BRAND_COLORS).distance == 0
    assert (
        colorcat.compare("navy", BRAND_COLORS).distance
        == colorcat.compare(BRAND_COLORS, "navy").distance
        > 0.3
    )


@pytest.mark.parametrize("subject", [False, True])
def test_compare_parts_sum_to_distance(sample_directory, subject):
    images = [
        colorcat.extract_palette(sample_directory / "cat.jpg", 16),
        colorcat.extract_palette(sample_directory / "dahlia.jpg", 40),
    ]

    for a, b in product([*images, "navy gold", "red:3 white:1"], repeat=2):
        comparison = colorcat.compare(a, b, subject=subject)

        distance_terms = [comparison.texture_distance, comparison.extra_color_distance]
        distance_terms += [flow.distance for flow in comparison.flows]
        assert sum(distance_terms) == pytest.approx(comparison.distance, abs=1e-4)
        assert sum(flow.weight for flow in comparison.flows) == pytest.approx(1)
        assert {flow.target for flow in comparison.flows} <= set(comparison.b)


def test_compare_attributes_distance_to_missing_color():
    image = draw_noisy_bands("#264653 #e9c46a")

    flows = colorcat.compare("#264653 #e9c46a #c030c0", image).flows
    reversed_flows = colorcat.compare(image, "#264653 #e9c46a #c030c0").flows

    distances = {flow.source.hex: flow.distance for flow in flows}
    assert distances["#c030c0"] > 10 * (distances["#264653"] + distances["#e9c46a"])
    assert {flow.target.hex: flow.distance for flow in reversed_flows} == distances


def test_similar_marks_close_matches_and_filler(band_catalog):
    matches = band_catalog.similar(BRAND_COLORS, None)
    qualities = dict(zip(get_stems(matches), (match.quality for match in matches), strict=True))

    assert (qualities["all"], qualities["off"], qualities["sky"]) == ("close", "filler", "filler")


def test_search_marks_weight_mismatch_as_related(band_catalog):
    matches = band_catalog.search("#264653:80")

    assert (get_stems(matches)[0], matches[0].quality) == ("mostly-ink", "close")
    assert {match.quality for match in matches[1:]} == {"close", "related"}


def test_search_nearest_never_marks_image_without_a_color_as_close(band_catalog):
    terms = "#264653:78 #e9c46a:20 #20e020:2"
    assert band_catalog.search(terms) == []
    assert band_catalog.similar(terms, 1)[0].quality == "close"

    matches = band_catalog.search(terms, nearest=True)

    assert (get_stems(matches)[0], matches[0].quality) == ("mostly-ink", "related")
    assert matches[-1].quality == "filler"


@pytest.mark.parametrize("nearest", [False, True])
def test_search_with_region_ranks_by_weight(tmp_path, nearest):
    for weight in 15, 30, 50, 60, 78:
        bands = [("#01153e", weight), ("#dbb40c", 20), ("#e0e0e0", 80 - weight)]
        image = Image.new("RGB", (100, 100))
        for (color, height), top in zip(bands, (0, weight, weight + 20), strict=True):
            image.paste(color, (0, top, 100, top + height))
        noise = np.random.default_rng(0).normal(0, 3, (100, 100, 1))
        Image.fromarray((image + noise).clip(0, 255).astype("u1")).save(tmp_path / f"{weight}.png")
    with Catalog.open(tmp_path / "catalog.db") as catalog:
        catalog.index(tmp_path, jobs=1)

        for weight in "30", "60", "78":
            matches = catalog.search(f"navy:{weight}@top gold:20", 1, nearest=nearest)
            assert get_stems(matches) == [weight]


def test_distinct_omits_copies_and_fills_limit(sample_directory, tmp_path):
    for name in "cat", "coffee", "dahlia":
        image = Image.open(sample_directory / f"{name}.jpg")
        for size in 200, 240, 280:
            ImageOps.contain(image, (size, size)).save(tmp_path / f"{name}-{size}.png")
    with Catalog.open(tmp_path / "catalog.db") as catalog:
        catalog.index(tmp_path, jobs=1)
        queries = (
            partial(catalog.similar, sample_directory / "cat.jpg"),
            partial(catalog.search, "brown", nearest=True),
        )

        for query, (distinct, scene_count) in product(queries, [(False, 1), (True, 3)]):
            stems = get_stems(query(3, distinct=distinct))
            assert (len(stems), len({stem.split("-")[0] for stem in stems})) == (3, scene_count)


def test_similar_with_colors_only_ignores_texture(band_catalog):
    shuffled_pixels = np.random.default_rng(0).permutation(
        np.reshape(draw_noisy_bands(BRAND_COLORS), (-1, 3))
    )
    query = shuffled_pixels.reshape(80, 80, 3)
    (match,) = band_catalog.similar(query, 1, colors_only=True)
    assert get_stems([match]) == ["all"]
    assert match.distance < 0.1 < band_catalog.similar(query, 1)[0].distance


def test_similar_prefers_file_but_not_directory_over_color_name(
    band_catalog, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    draw_noisy_bands(IMAGE_COLORS["off"]).save("teal", "PNG")
    (tmp_path / "skyblue").mkdir()
    assert get_stems(band_catalog.similar("teal", 1)) == ["off"]
    assert get_stems(band_catalog.similar("skyblue", 1)) == ["sky"]


@pytest.mark.parametrize(
    "name", ["red.jpg", "./red", "blue/green", "brand.ase", "IMG_0042", "beach"]
)
def test_similar_rejects_missing_file(band_catalog, name):
    with pytest.raises(ColorcatError, match="no such file"):
        band_catalog.similar(name)


def test_similar_suggests_color_for_typo(band_catalog):
    with pytest.raises(ColorcatError, match="did you mean gold"):
        band_catalog.similar("navy, glod")


def test_search_with_region_warns_about_missing_layouts(tmp_path, caplog):
    blue_palette = Palette.parse("blue")
    image_files = [
        ImageFile(
            f"/sky/{name}",
            FileFingerprint(1, 1, 1, 1),
            name.encode(),
            16,
            replace(analysis, layout=layout),
        )
        for analysis in make_analyses([blue_palette])
        for name, layout in {"a": None, "b": None, "c": bytes(64)}.items()
    ]
    with closing(ImageRepository(tmp_path / "catalog.db")) as repository:
        repository.database.open(create=True)
        with open_writer(repository) as writer:
            writer.save_images(image_files)
    with Catalog.open(tmp_path / "catalog.db") as catalog, caplog.at_level("INFO", "colorcat"):
        assert (len(catalog.search("blue")), caplog.text) == (3, "")
        assert get_stems(catalog.search("blue@top")) == ["c"]
    assert "2 images lack the layout" in caplog.text


def test_queries_import_no_decoder_or_compiler(band_catalog, tmp_path):
    (tmp_path / "brand.txt").write_text(BRAND_COLORS)
    script = """
import sys, colorcat
catalog = colorcat.Catalog.open(sys.argv[1])
assert all(map(catalog.similar, ["navy gold", *sys.argv[2:]])) and catalog.search("cool, blue@top")
assert not {"numba", "PIL", "scipy"} & set(sys.modules)
"""
    queries = band_catalog.list()[0].path, tmp_path / "brand.txt"
    subprocess.run([sys.executable, "-c", script, band_catalog.path, *queries], check=True)
