import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from colorcat.clustering.blending import merge_palettes
from colorcat.color.conversions import srgb_to_perceptual
from colorcat.palette import Palette, PaletteBatch


def make_random_batch(seed, palette_count):
    rng = np.random.default_rng(seed)
    palettes = [
        Palette.from_colors(rng.integers(0, 256, (16, 3)), rng.random(16) + 0.01)
        for _ in range(palette_count)
    ]
    return PaletteBatch.from_palettes(palettes)


def test_merge_palettes_weights_palettes_equally():
    palettes = [Palette.parse("#ff0000"), Palette.parse("#ff0000 #0000ff"), Palette(b"")]

    merged_palette = merge_palettes(PaletteBatch.from_palettes(palettes), 5)

    assert {swatch.hex: swatch.weight for swatch in merged_palette} == pytest.approx(
        {"#ff0000": 0.75, "#0000ff": 0.25}
    )
    assert len(merge_palettes(PaletteBatch.from_palettes([]), 5)) == 0


@pytest.mark.parametrize(("k", "palette_count"), [(1, 3), (3, 50), (8, 2), (8, 200), (40, 100)])
def test_merge_palettes_error_is_close_to_scikit_learn_kmeans(k, palette_count):
    batch = make_random_batch(k, palette_count)
    points, weights = srgb_to_perceptual(batch.swatches["rgb"]), batch.compute_weights()
    expected_centers = KMeans(k, random_state=0).fit(points, sample_weight=weights).cluster_centers_

    merged_palette = merge_palettes(batch, k)

    distances = cdist(points, srgb_to_perceptual(merged_palette.rgb))
    expected_error = weights @ cdist(points, expected_centers).min(axis=1)
    assert len(merged_palette) == k
    assert weights @ distances.min(axis=1) < 1.1 * expected_error
    expected_weights = np.bincount(distances.argmin(axis=1), weights) / palette_count
    np.testing.assert_allclose(merged_palette.weights, expected_weights, atol=0.002)


@pytest.mark.parametrize("background_rgb", [(255, 255, 255), (0, 0, 0), (27, 42, 73)])
def test_merge_palettes_keeps_flat_background_exact(background_rgb):
    rng = np.random.default_rng(0)
    palettes = [
        Palette.from_colors([background_rgb, *rng.integers(0, 256, (7, 3))], [10, *[1] * 7])
        for _ in range(50)
    ]

    merged_palette = merge_palettes(PaletteBatch.from_palettes(palettes), 4)

    assert tuple(merged_palette.rgb[0]) == background_rgb
