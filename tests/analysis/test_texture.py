import numpy as np

from colorcat.analysis.texture import measure_cells
from tests.support.analysis import compute_image_palette


def test_texture_features_detect_noise_and_are_mirror_invariant():
    pixels = np.full((128, 192, 3), (40, 90, 200), np.uint8)
    pixels[:, 120:] = np.random.default_rng(0).integers(0, 60, (128, 72, 1)) + np.array(
        [150, 60, 0]
    )

    features, mirrored_features = (
        compute_image_palette(variant, 2).swatches["traits"]
        for variant in (pixels, pixels[:, ::-1])
    )

    assert features[0, 0] < 5 < 100 < features[1, 0]
    np.testing.assert_allclose(features, mirrored_features, atol=1)


def test_measure_cells_matches_brute_force_when_each_cell_is_a_pixel():
    rng = np.random.default_rng(0)
    bins, bin_labels = rng.integers(-1, 20, (40, 50), np.int32), np.arange(20, dtype=np.int32) % 3
    saliency_weights = rng.choice(np.uint8([0, 0, 1, 90, 255]), bins.shape)
    pixel_weights = np.dstack(
        [np.full(bins.shape, 255), 255 * (saliency_weights > 0), saliency_weights]
    )
    pixels = rng.integers(0, 256, (*bins.shape, 4), np.uint8)

    means, bin_weights = measure_cells(pixels, saliency_weights, bins, bin_labels, 3)

    expected_weights = [pixel_weights[bins == index].sum(axis=0) for index in range(20)]
    expected_means = [
        pixel_weights[(bins >= 0) & (bins % 3 == label)].mean(axis=0) for label in range(3)
    ]
    np.testing.assert_array_equal(bin_weights, expected_weights)
    np.testing.assert_allclose(means[:, :2], np.array(expected_means)[:, 1:], atol=0.5)
