"""Reduction of weighted colors to k colors, for palettes and previews."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from colorcat.analysis.histogram import emphasize_vivid
from colorcat.analysis.kmeans import (
    compute_geometric_medians,
    find_nearest_centers,
    init_kmeans_plusplus,
    run_lloyd,
)
from colorcat.array_types import Float32Array, Float64Array, Int32Array, UInt8Array
from colorcat.color.conversions import perceptual_to_srgb, srgb_to_perceptual_planes
from colorcat.enums import KMeansInit, KMeansSpace
from colorcat.palette import validate_k

# A palette with k up to this value gets the full emphasis on vivid colors, and several restarts,
# because it is the most sensitive to the initialization.
_MAX_SMALL_K = 8
_RESTART_COUNT = 3
_AREA_DISCOUNT_EXPONENT = 0.07  # reduces the swatch count of a large area, such as a sky


@dataclass(frozen=True)
class KMeansOptions:
    """The k-means settings, as validated by `api.palettes.parse_kmeans_options`."""

    space: KMeansSpace = KMeansSpace.PERCEPTUAL
    init: KMeansInit = KMeansInit.KMEANS_PLUS_PLUS
    seed: int = 0

    def to_coordinates(self, rgb: UInt8Array) -> Float32Array:
        """Convert the sRGB colors `rgb` to coordinates in `space`, with shape (n, 3)."""
        if self.space == KMeansSpace.RGB:
            return rgb.astype(np.float32)
        return srgb_to_perceptual_planes(rgb, np.float32).T

    def to_rgb(self, coordinates: Float32Array) -> UInt8Array:
        """Convert `coordinates` in `space`, (n, 3), to sRGB colors."""
        if self.space == KMeansSpace.RGB:
            return np.rint(coordinates).astype(np.uint8)
        return perceptual_to_srgb(coordinates)

    def find_nearest_colors(self, rgb: UInt8Array, candidates: UInt8Array) -> Int32Array:
        """Return the index of the nearest of `candidates` for each color in `rgb`."""
        points = np.ascontiguousarray(self.to_coordinates(rgb).T)
        return find_nearest_centers(points, np.ascontiguousarray(self.to_coordinates(candidates)))


DEFAULT_KMEANS_OPTIONS = KMeansOptions()


@dataclass(frozen=True, eq=False)
class KMeansStep:
    """One k-means iteration: its centers in sRGB, and their distortion J = Σ‖x − μ‖²."""

    iteration: int
    distortion: float
    rgb: UInt8Array


type TraceCallback = Callable[[KMeansStep], None]


def fit_colors(
    rgb: UInt8Array,
    weights: Float64Array,
    k: int,
    options: KMeansOptions = DEFAULT_KMEANS_OPTIONS,
    *,
    keep_accents: bool = False,
    trace: TraceCallback | None = None,
) -> tuple[UInt8Array, Int32Array]:
    """Reduce weighted colors to `k` distinct colors with k-means.

    Args:
        rgb: Distinct sRGB colors, (n, 3). If n <= k, `rgb` is returned unchanged.
        weights: The weight of each color, (n,).
        k: The number of colors to return.
        options: The color space, initialization and seed.
        keep_accents: Give vivid and rare hues extra weight. Otherwise, minimize the distortion.
        trace: A function that is called with each iteration of the best run.

    Returns:
        The colors, (k, 3), and the index of the one that represents each input color, (n,).
    """
    validate_k(k)
    if len(rgb) <= k:
        if trace:
            trace(KMeansStep(0, 0.0, rgb))
        return rgb, np.arange(len(rgb), dtype=np.int32)

    points = np.ascontiguousarray(options.to_coordinates(rgb).T)
    fit_weights = weights.astype(np.float32)
    seeds = [options.seed]
    if keep_accents and options.space == KMeansSpace.PERCEPTUAL:
        fit_weights = emphasize_vivid(points, fit_weights, min(1.0, _MAX_SMALL_K / k) ** 2)
        if k <= _MAX_SMALL_K:
            fit_weights /= weights**_AREA_DISCOUNT_EXPONENT
            if options.init == KMeansInit.KMEANS_PLUS_PLUS:
                seeds = [options.seed * _RESTART_COUNT + index for index in range(_RESTART_COUNT)]
    runs = (
        run_lloyd(points, fit_weights, _initialize_centers(points, fit_weights, k, options, seed))
        for seed in seeds
    )
    best_run = min(runs, key=lambda run: run.distortions[-1])
    if trace:
        for iteration, centers in enumerate(best_run.center_history):
            distortion = float(best_run.distortions[iteration])
            trace(KMeansStep(iteration, distortion, options.to_rgb(centers)))

    centers = best_run.center_history[-1]
    if options.space == KMeansSpace.PERCEPTUAL:
        centers = compute_geometric_medians(points, fit_weights, best_run.labels, centers)
    colors = options.to_rgb(centers)
    if len(set(map(tuple, colors.tolist()))) < k:
        # Some centers rounded to the same color, so use each cluster's highest-weight color.
        weight_order = np.argsort(-weights, kind="stable")
        colors = rgb[weight_order[np.unique(best_run.labels[weight_order], return_index=True)[1]]]
    return colors, best_run.labels


def _initialize_centers(
    points: Float32Array, weights: Float32Array, k: int, options: KMeansOptions, seed: int
) -> Float32Array:
    if options.init == KMeansInit.KMEANS_PLUS_PLUS:
        return init_kmeans_plusplus(points, weights, k, seed)
    # The textbook initialization: uniform in the RGB cube. Some clusters start empty.
    random_colors = np.random.default_rng(seed).integers(0, 256, (k, 3), np.uint8)
    return np.ascontiguousarray(options.to_coordinates(random_colors))
