import numpy as np
import pytest

from colorcat.analysis.histogram import compute_histogram


@pytest.mark.parametrize("bits", [5, 6, 7, 8])
def test_compute_histogram_matches_brute_force(bits):
    rng = np.random.default_rng(bits)
    pixels = rng.integers(90, 130, (70, 90, 4), np.uint8)
    pixels[..., 3] = rng.choice([0, 3, 128, 255], (70, 90))
    is_visible = pixels[..., 3] > 0
    rgb, alpha = pixels[is_visible, :3], pixels[is_visible, 3] / 255
    expected_bins = np.unique(rgb >> (8 - bits), axis=0, return_inverse=True)[1]
    expected_weights = np.bincount(expected_bins, alpha)
    expected_means = np.stack(
        [np.bincount(expected_bins, alpha * channel) / expected_weights for channel in rgb.T],
        axis=1,
    )

    histogram = compute_histogram(pixels, bits=bits)

    assert len(histogram.weights) == len(expected_weights)
    assert np.all(histogram.bins[~is_visible] == -1)
    np.testing.assert_allclose(
        histogram.weights[histogram.bins[is_visible]], expected_weights[expected_bins]
    )
    np.testing.assert_allclose(
        histogram.rgb[histogram.bins[is_visible]], expected_means[expected_bins], atol=0.5001
    )


@pytest.mark.parametrize(
    ("min_bins", "expected_count"), [(0, 4), (4, 4), (5, 8), (9, 16), (99, 32)]
)
def test_compute_histogram_adds_bits_until_min_bins(min_bins, expected_count):
    pixels = np.full((1, 32, 4), 255, np.uint8)
    pixels[0, :, 1] = range(32)

    assert len(compute_histogram(pixels, min_bins=min_bins).rgb) == expected_count
