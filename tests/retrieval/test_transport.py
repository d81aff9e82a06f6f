import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance_nd

from colorcat.analysis.pipeline import compute_palette
from colorcat.color.conversions import srgb_to_perceptual
from colorcat.imaging.reader import read_sample
from colorcat.palette import Palette
from colorcat.retrieval.transport import match_color_lists, solve_transport


def test_solve_transport_moves_all_weight_at_minimum_cost(sample_directory):
    source_palette, target_palette = (
        compute_palette(read_sample(file)) for file in sorted(sample_directory.glob("*.jpg"))[:2]
    )
    coordinates = srgb_to_perceptual(source_palette.rgb), srgb_to_perceptual(target_palette.rgb)

    transport_plan = solve_transport(
        source_palette.weights, target_palette.weights, cdist(*coordinates)
    )

    np.testing.assert_allclose(transport_plan.sum(axis=1), source_palette.weights, atol=1e-7)
    np.testing.assert_allclose(transport_plan.sum(axis=0), target_palette.weights, atol=1e-7)
    min_cost = wasserstein_distance_nd(*coordinates, source_palette.weights, target_palette.weights)
    assert (transport_plan * cdist(*coordinates)).sum() == pytest.approx(min_cost)


def test_match_color_lists_handles_tiny_weight():
    source_palette = Palette.from_colors([[250, 0, 0], [0, 0, 250], [9, 9, 9]], [6e7, 4e7, 1])
    target_palette = Palette.from_colors([[0, 0, 200], [200, 0, 0]], [4, 6])

    expected = [[0.6, 0], [0, 0.4], [0, 0]]
    np.testing.assert_allclose(
        match_color_lists(source_palette, target_palette).weights, expected, atol=1e-6
    )


def test_match_color_lists_penalizes_color_change_more_than_weight_change():
    original_palette = Palette.parse("#264653 #e9c46a #e76f51")
    reweighted_palette = Palette.parse("#264653:55 #e9c46a:30 #e76f51:15")
    recolored_palette = Palette.parse("#264653 #e9c46a #c05080")

    assert (
        0
        < match_color_lists(original_palette, reweighted_palette).total_cost
        < match_color_lists(original_palette, recolored_palette).total_cost
    )
