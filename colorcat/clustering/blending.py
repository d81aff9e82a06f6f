"""The joint palette of many images.

This uses the numpy k-means of this package, not the kernels in `analysis`, because loading numba
would double the run time of `cluster` and `stats` on a small catalog.
"""

import numpy as np

from colorcat.array_types import Float64Array, UInt8Array
from colorcat.clustering.kmeans import assign_points, init_centers_by_bisection, run_lloyd
from colorcat.color.conversions import perceptual_to_srgb, srgb_to_perceptual
from colorcat.palette import Palette, PaletteBatch

_MIN_SAMPLE_SIZE, _SAMPLES_PER_COLOR = 1024, 128  # Half as many raise the color error by 1%.
_MAX_ITERATIONS, _TOLERANCE = 10, 0.01


def merge_palettes(batch: PaletteBatch, k: int, *, subject: bool = False) -> Palette:
    """Return up to `k` dominant colors of `batch`, weighting each palette equally.

    If `subject` is True, background swatches are excluded.
    """
    swatch_weights = batch.compute_weights(subject=subject)
    is_included = swatch_weights > 0
    rgb = batch.swatches["rgb"][is_included]
    _, first_indices, color_indices = np.unique(
        rgb @ [65536, 256, 1], return_index=True, return_inverse=True
    )
    rgb, weights = rgb[first_indices], np.bincount(color_indices, swatch_weights[is_included])
    if len(rgb) > k:
        rgb, weights = _reduce_colors(rgb, weights, k)
    return Palette.from_colors(rgb, weights)


def _reduce_colors(
    rgb: UInt8Array, weights: Float64Array, k: int
) -> tuple[UInt8Array, Float64Array]:
    """Reduce `rgb` to at most `k` colors, and return each with the sum of its members' `weights`.

    k-means runs on a systematic sample that is drawn in proportion to `weights`.
    """
    points = srgb_to_perceptual(rgb).astype(np.float32)
    sample_size = max(_MIN_SAMPLE_SIZE, _SAMPLES_PER_COLOR * k)
    quantiles = (np.arange(sample_size) + 0.5) / sample_size
    sample = points[weights.cumsum().searchsorted(quantiles * weights.sum())]
    initial_centers = init_centers_by_bisection(sample, k)
    labels = run_lloyd(sample, initial_centers, _MAX_ITERATIONS, _TOLERANCE).labels
    # Unlike a mean, a median keeps a dominant flat color, such as a white background, exact.
    clusters = (np.sort(sample[labels == label], axis=0) for label in np.unique(labels))
    medians = np.array([members[len(members) // 2] for members in clusters])
    colors = np.unique(perceptual_to_srgb(medians), axis=0)
    centers = srgb_to_perceptual(colors).astype(np.float32)
    color_weights = np.bincount(assign_points(points, centers).labels, weights, len(colors))
    return colors[color_weights > 0], color_weights[color_weights > 0]
