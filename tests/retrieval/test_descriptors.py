import numpy as np
from scipy.spatial.distance import cdist

from colorcat.palette import Palette, PaletteBatch
from colorcat.retrieval.descriptors import (
    _COLOR_SIGMA,
    SwatchFeatures,
    _get_directions,
    load_basis,
    srgb_to_anchor_space,
    srgb_to_transport_space,
)

PIXEL_COUNT = 160


def make_features():
    """Return the features of a random palette between two other palettes, and its pixels."""
    rng = np.random.default_rng(0)
    rgb = rng.integers(0, 256, (7, 3), np.uint8)
    rgb[1] = rgb[0]
    pixel_counts = rng.multinomial(PIXEL_COUNT, np.ones(7) / 7)
    palettes = [Palette.parse("red navy"), Palette.from_colors(rgb, pixel_counts), Palette(b"")]
    return SwatchFeatures(PaletteBatch.from_palettes(palettes)), rgb.repeat(pixel_counts, axis=0)


def test_compute_quantiles_matches_sorted_pixels():
    features, pixels = make_features()
    projections = np.sort(_get_directions() @ srgb_to_transport_space(pixels).T)
    weights = features.palettes.compute_weights()
    weights[:2] = np.nan  # as for a palette that lies entirely in the border

    quantiles = features.compute_quantiles(weights)

    np.testing.assert_allclose(quantiles[1], projections.reshape(-1, 10).mean(1) / 8, atol=1e-4)
    assert not quantiles[2].any()


def test_compute_color_histograms_matches_per_pixel_assignment():
    features, pixels = make_features()
    distances = cdist(srgb_to_anchor_space(pixels), load_basis()["color_anchors"].T)
    affinities = (1 - distances**2 / (32 * _COLOR_SIGMA**2)).clip(0) ** 16
    expected = (affinities / affinities.sum(axis=1, keepdims=True)).mean(axis=0)

    histograms = features.compute_color_histograms(features.palettes.compute_weights())

    np.testing.assert_allclose(histograms[1], expected, atol=1e-6)
