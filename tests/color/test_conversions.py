import numpy as np
from skimage.color import deltaE_ciede2000, rgb2lab

from colorcat.color.conversions import (
    lab_to_srgb,
    perceptual_to_srgb,
    rgb_to_hex,
    srgb_to_lab,
    srgb_to_perceptual,
    srgb_to_perceptual_planes,
)

GRAYS = np.repeat(np.arange(256, dtype=np.uint8)[:, None], 3, axis=1)
COLORS = np.vstack([np.random.default_rng(0).integers(0, 256, (20_000, 3), np.uint8), GRAYS])


def test_srgb_to_lab_matches_scikit_image():
    np.testing.assert_allclose(srgb_to_lab(COLORS), rgb2lab(COLORS), atol=0.01)


def test_lab_and_perceptual_conversions_round_trip_exactly():
    np.testing.assert_array_equal(lab_to_srgb(srgb_to_lab(COLORS)), COLORS)
    coordinates = srgb_to_perceptual(COLORS).astype(np.float32)
    np.testing.assert_array_equal(perceptual_to_srgb(coordinates), COLORS)


def test_srgb_to_perceptual_gives_grays_zero_chroma():
    np.testing.assert_allclose(srgb_to_perceptual(GRAYS)[:, 1:], 0, atol=1e-9)


def test_srgb_to_perceptual_preserves_leading_dimensions():
    assert srgb_to_perceptual([1, 2, 3]).shape == (3,)
    assert srgb_to_perceptual(np.zeros((2, 0, 3), np.uint8)).shape == (2, 0, 3)


def test_perceptual_distance_correlates_with_ciede2000_better_than_cielab():
    offsets = np.random.default_rng(1).integers(-12, 13, COLORS.shape)
    perturbed_colors = np.clip(COLORS + offsets, 0, 255).astype(np.uint8)
    expected = deltaE_ciede2000(rgb2lab(COLORS), rgb2lab(perturbed_colors))

    def compute_correlation(convert):
        return np.corrcoef(
            np.linalg.norm(convert(COLORS) - convert(perturbed_colors), axis=1), expected
        )[0, 1]

    assert compute_correlation(srgb_to_perceptual) > max(
        0.93, compute_correlation(srgb_to_lab) + 0.1
    )


def test_rgb_to_hex_is_lowercase_and_zero_padded():
    assert rgb_to_hex([0, 150, 209]) == "#0096d1"


def test_srgb_to_perceptual_planes_float32_matches_float64():
    rgb = np.random.default_rng(0).integers(256, size=(5000, 3), dtype=np.uint8)
    rgb[:256] = np.arange(256)[:, None]

    planes = srgb_to_perceptual_planes(rgb, np.float32)

    assert planes.dtype == np.float32
    np.testing.assert_allclose(planes.T, srgb_to_perceptual(rgb), atol=1e-3)
