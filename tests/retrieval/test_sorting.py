import numpy as np
import pytest

from colorcat import Palette
from colorcat.color.conversions import srgb_to_perceptual
from colorcat.enums import SortOrder
from colorcat.retrieval.sorting import argsort_integers, compute_color_statistics, sort_by_color
from tests.support.search import build_color_columns, build_columns


def test_compute_color_statistics_returns_weighted_means():
    rgb, weights = np.array([[200, 30, 30], [20, 40, 220]]), np.array([0.75, 0.25])

    statistics = compute_color_statistics(*build_color_columns([rgb], [weights]))

    assert np.ravel(statistics[:3]) == pytest.approx(weights @ srgb_to_perceptual(rgb), abs=1.5)


def test_sort_by_color_rainbow_runs_from_red_to_pink():
    colors = ["e01818", "a03030", "905850", "f08010", "2040e0", "e02070", "808080"]
    rgb = [[list(bytes.fromhex(color))] for color in reversed(colors)]

    rows = sort_by_color(SortOrder.RAINBOW, *build_color_columns(rgb, [[1]] * len(rgb)))

    assert [colors[-1 - row] for row in rows] == colors


@pytest.mark.parametrize(
    ("order", "colors"),
    [
        (
            SortOrder.RAINBOW,
            "e02020 f08010 f0e020 20b030 20b0c0 2040e0 9030c0 f0f0f0 808080 101010",
        ),
        (SortOrder.LIGHTNESS, "ffffff f0e020 808080 2040e0 000000"),
        (SortOrder.COLORFULNESS, "ff0000 c06060 908080 404040"),
    ],
)
def test_sort_by_color_returns_expected_order(order, colors):
    palettes = [Palette.from_colors([list(bytes.fromhex(rgb))], [1]) for rgb in colors.split()]
    permutation = np.random.default_rng(0).permutation(len(palettes))
    columns = build_columns([palettes[index] for index in permutation])

    sorted_indices = permutation[sort_by_color(order, columns["codes"], columns["shares"])].tolist()

    assert sorted_indices == list(range(len(palettes)))


@pytest.mark.parametrize("key_count", [0, 1, 1000])
def test_argsort_integers_matches_stable_argsort(key_count):
    keys = np.random.default_rng(0).integers(0, 20, key_count) << 28

    np.testing.assert_array_equal(argsort_integers(keys), keys.argsort(kind="stable"))
