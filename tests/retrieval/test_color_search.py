import numpy as np
import pytest

from colorcat.color.basic_terms import WEIGHT_SCALE, rgb_to_lab_bin
from colorcat.color.names import get_color_name
from colorcat.color.parser import parse_color
from colorcat.enums import decode_moods
from colorcat.palette import Palette, PaletteBatch
from colorcat.retrieval import color_search
from colorcat.retrieval.color_search import compute_color_membership
from colorcat.retrieval.query_parser import parse_query
from colorcat.retrieval.search_columns import compute_search_columns
from tests.support.search import (
    LARGE_ROW_COUNT,
    build_columns,
    make_palette,
    search_palettes,
    search_rows,
)


def test_search_matches_basic_name_broadly_and_hex_value_narrowly():
    palette_texts = ["#008000:1", "#6b8e23:1", "#98fb98:1", "#2c4a28:1", "red:1", "gray:1"]
    assert sorted(search_rows(palette_texts, "green")) == [0, 1, 2, 3]
    assert search_rows(palette_texts, "#008000") == [0]


def test_search_ranks_hex_value_by_distance():
    rows, distances = search_palettes(
        [make_palette(f"{color}:1") for color in ("#2a3c62", "#1b2a49", "#223255")], ["1b2a49"]
    )
    assert rows.tolist() == [1, 2, 0]
    assert distances[0] == 0


def test_search_ranks_by_area_and_finds_accent():
    palette_texts = [f"red:{weight} gray:{100 - weight}" for weight in (0.4, 60, 10)]
    assert search_rows([*palette_texts, "gray:1"], "red") == [1, 2, 0]


def test_search_requires_all_colors():
    palette_texts = ["red:1", "red:95 blue:5", "red:50 blue:50", "blue:50 white:50"]
    assert search_rows(palette_texts, "red blue") == [2, 1]


def test_search_ranks_by_requested_weights():
    weights = [(20, 60), (79, 20), (60, 20), (45, 20), (2, 20)]
    palette_texts = [f"navy:{navy} gold:{gold} white:{100 - navy - gold}" for navy, gold in weights]
    assert search_rows(palette_texts, "navy:60 gold:20") == [2, 1, 3, 0]
    assert search_rows(palette_texts, "blue:45% gold")[:2] == [0, 3]


def test_search_omits_excluded_colors():
    palette_texts = ["blue:60 red:40", "blue:30 white:70", "blue:98 red:2", "white:1"]
    assert search_rows(palette_texts, "blue", without="red") == [1]
    assert search_rows(palette_texts, "blue", without="red white") == []
    assert search_rows(palette_texts, "", without="red") == [1, 3]


def test_search_allows_overlapping_included_and_excluded_colors():
    palette_texts = ["navy:1", "skyblue:1", "navy:1 skyblue:1"]
    assert search_rows(palette_texts, "blue", without="navy") == [1]
    assert search_rows(palette_texts, "navy", without="blue") == [0]


def test_search_returns_nothing_without_match():
    assert search_rows(["red:1", "gray:1 white:1"], "green") == []
    assert search_palettes([Palette(b"")], ["black"]).rows.size == 0
    assert search_palettes([], ["black"]).rows.size == 0


def test_search_finds_swatch_by_its_name():
    colors = np.random.default_rng(0).integers(0, 256, (300, 3))
    match_counts = [
        search_palettes([Palette.from_colors([rgb], [1])], [get_color_name(rgb)]).rows.size
        for rgb in colors
    ]
    assert np.mean(match_counts) > 0.95


def test_search_of_subject_ignores_background():
    swatches = make_palette("white:80 red:20").swatches.copy()
    swatches["subject"][0] = 0
    palettes = [Palette(swatches.tobytes())]
    assert search_palettes(palettes, ["white"]).rows.size == 1
    assert search_palettes(palettes, ["white"], subject=True).rows.size == 0


@pytest.mark.parametrize("term_count", [1, 4, 5, 7])
def test_search_distances_match_brute_force(term_count):
    terms = ["green", "blue", "purple", "pink", "brown", "red", "teal"][:term_count]
    rng = np.random.default_rng(term_count)
    weights = rng.dirichlet(np.full(16, 5), 2500)
    palettes = [Palette.from_colors(rng.integers(0, 256, (16, 3)), row) for row in weights]
    mask = rng.random(2500) < 0.8
    columns = compute_search_columns(PaletteBatch.from_palettes(palettes))
    memberships = np.array(
        [compute_color_membership(term.color) for term in parse_query(terms).include_terms]
    )
    areas = (memberships[:, columns["codes"]] * columns["shares"] / WEIGHT_SCALE).sum(axis=2)
    scores = areas.prod(axis=0) ** (1 / term_count)

    rows, distances = search_palettes(palettes, terms, mask=mask)

    assert sorted(rows) == np.flatnonzero(mask & (scores > 0)).tolist() != []
    np.testing.assert_allclose(distances, 1 - scores[rows], atol=0.003)
    assert np.all(np.diff(distances) >= 0)


def test_color_membership_of_navy_excludes_violet():
    membership = compute_color_membership(parse_color("navy"))
    for navy in [(27, 42, 73), (20, 30, 70), (0, 31, 63)]:
        assert membership[rgb_to_lab_bin(navy)] > 0.5
    for violet in [(59, 31, 122), (75, 0, 130), (60, 30, 150)]:
        assert membership[rgb_to_lab_bin(violet)] < 0.1


def compute_moods(palette):
    return decode_moods(int(build_columns([palette])["moods"][0]))


@pytest.mark.parametrize(
    ("colors", "moods"),
    [
        ("red:1 yellow:1 orange:1", "vivid warm"),
        ("blue:1 #00a0e0:1", "vivid cool"),
        ("red:1 blue:1", "vivid"),
        ("#ffd1dc:1 #c3e6fc:1 #d5f5c9:1", "pastel light"),
        ("#8a9a8b:1 #a08c8c:1 #708090:1", "muted"),
        ("black:9 white:1", "dark"),
        ("#101840:1", "dark cool"),
        ("white:9 black:1", "light"),
        ("black:1 gray:1 white:1", ""),
    ],
)
def test_mood_column_matches_unambiguous_palettes(colors, moods):
    assert compute_moods(make_palette(colors)) == tuple(moods.split())


def test_mood_column_is_empty_for_invisible_image():
    assert compute_moods(Palette(b"")) == ()


def test_search_ranks_by_mood_strength():
    palette_texts = [
        "black:7 gray:3",
        "black:1",
        "#1b2431:1 white:1",
        "pink:1",
        "deeppink:1",
        "azure:1",
    ]
    assert search_rows(palette_texts, "dark") == [1, 0]
    assert search_rows(palette_texts, "pastel pink") == [3]
    assert search_rows(palette_texts, "pink", without="pastel") == [4]
    assert search_rows(palette_texts, "", without="dark light") == [2, 4]


def test_search_uses_subject_moods():
    swatches = make_palette("white:90 red:10").swatches.copy()
    swatches["subject"][0] = 0
    palettes = [Palette(swatches.tobytes())]
    assert search_palettes(palettes, ["vivid"]).rows.size == 0
    assert search_palettes(palettes, ["vivid"], subject=True).rows.size == 1


@pytest.mark.parametrize(
    "query_text",
    [
        "red",
        "green, blue, purple, pink",
        "green:20 blue:20 purple:10",
        "#1b2a49 olive",
        "blue@top",
        "green:30@bottom-right plum@center",
        "vivid, blue",
    ],
)
def test_rank_by_color_query_is_unchanged_by_pruning(columns, query_text, monkeypatch):
    query, mask = parse_query([query_text]), np.ones(LARGE_ROW_COUNT, bool)
    rankings = {
        limit: color_search.rank_by_color_query(query, columns, mask, limit)
        for limit in (1, 50, LARGE_ROW_COUNT)
    }
    monkeypatch.setattr(color_search, "build_bound_stages", lambda *_, **__: [])
    unpruned_ranking = np.array(
        color_search.rank_by_color_query(query, columns, mask, LARGE_ROW_COUNT)
    )

    assert unpruned_ranking.shape[1] > 50
    for limit, ranking in rankings.items():
        np.testing.assert_array_equal(ranking, unpruned_ranking[:, :limit])
