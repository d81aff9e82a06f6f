"""Fixed-length descriptors of weighted swatches: soft histograms and color quantiles.

The arithmetic is float64, so that a palette's quantized vector does not depend on its batch. Each
matrix product covers one palette, which keeps BLAS single-threaded.
"""

from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from colorcat.array_types import Float64Array, IndexArray, UInt8Array
from colorcat.color.basic_terms import rgb_to_lab_bin
from colorcat.color.conversions import srgb_to_lab, srgb_to_perceptual
from colorcat.palette import PaletteBatch

type Basis = Mapping[str, Float64Array]

MAX_Z_SCORE = 2.5  # Standardized texture features are clipped to this magnitude.

# Standard deviations of the soft assignment to anchors
_COLOR_SIGMA, _COARSE_COLOR_SIGMA, _TEXTURE_SIGMA = 3.0, 6.0, 1.2
_DIRECTION_COUNT = 12
_QUANTILE_COUNT = 16  # A swatch below 1/16 still counts, since each quantile is a bin's mean.
_PALETTE_SORT_OFFSET = 1000  # exceeds the range of a projection in transport space


class SwatchFeatures:
    """The features of the swatches of `palettes`, computed once for several weightings.

    Each `weights` parameter holds one weight per swatch, and sums to 1 within each palette.
    """

    def __init__(self, palettes: PaletteBatch, basis: Basis | None = None) -> None:
        self.palettes = palettes
        self.lab = srgb_to_lab(palettes.swatches["rgb"])
        self.bin_ids = rgb_to_lab_bin(palettes.swatches["rgb"])
        self._basis = basis or load_basis()
        swatch_counts = np.diff(palettes.offsets)
        self._is_swatch = np.arange(swatch_counts.max(initial=0)) < swatch_counts[:, None]

    def compute_means(
        self, weights: Float64Array, swatch_rows: NDArray[np.floating]
    ) -> Float64Array:
        """Return each palette's mean of the per-swatch `swatch_rows`, weighted by `weights`."""
        return self._compute_weighted_sums(weights, self._pad_swatches(swatch_rows))

    def compute_color_histograms(self, weights: Float64Array) -> Float64Array:
        """Return each palette's histogram of `weights` over the color anchors."""
        return self._compute_weighted_sums(weights, self._color_assignments)

    def compute_texture_histograms(self, weights: Float64Array) -> Float64Array:
        """Return each palette's histogram of `weights` over the texture anchors."""
        return self._compute_weighted_sums(weights, self._texture_assignments)

    def compute_texture_by_color(self, weights: Float64Array) -> Float64Array:
        """Return each palette's mean texture z-scores near each coarse color anchor.

        Each mean is scaled by the fourth root of the anchor's total weight in `weights`.
        """
        weighted_scores = self._pad_swatches(weights)[..., None] * self._z_scores
        score_sums = weighted_scores.mT @ self._coarse_color_assignments
        histograms = self._compute_weighted_sums(weights, self._coarse_color_assignments) + 1e-6
        score_sums *= (np.sqrt(np.sqrt(histograms)) / histograms)[:, None]
        return np.asarray(score_sums.reshape(len(score_sums), -1))

    def compute_quantiles(self, weights: Float64Array) -> Float64Array:
        """Return each palette's sliced Wasserstein descriptor (Rabin et al. 2011) for `weights`.

        In one dimension, the cost of optimal transport is the Euclidean distance between quantile
        functions, so distances between the quantiles along many directions approximate that cost.
        """
        swatch_indices, projections = self._sorted_projections
        # One running sum covers all palettes and directions, so one NaN would spread to all.
        sorted_weights = np.nan_to_num(weights).take(swatch_indices)
        cumulative_weights = np.cumulative_sum(sorted_weights, include_initial=True)
        integrals = np.cumulative_sum(sorted_weights * projections, include_initial=True)
        direction_offsets = len(weights) * np.arange(_DIRECTION_COUNT)[:, None]
        limits = cumulative_weights[direction_offsets + self.palettes.offsets]
        bin_edges = np.linspace(limits[:, :-1], limits[:, 1:], _QUANTILE_COUNT + 1, axis=-1)
        bin_integrals = np.diff(np.interp(bin_edges, cumulative_weights, integrals))
        # This scale preserves the distance between two one-color palettes.
        bin_integrals *= np.sqrt(3 * _QUANTILE_COUNT / _DIRECTION_COUNT)
        return np.concatenate(bin_integrals, axis=1)

    @cached_property
    def _sorted_projections(self) -> tuple[IndexArray, Float64Array]:
        """The swatch indices and projections, sorted by direction, palette and projection."""
        colors = srgb_to_transport_space(self.palettes.swatches["rgb"])
        projections = _get_directions() @ colors.T
        order = np.argsort(projections + _PALETTE_SORT_OFFSET * self.palettes.palette_indices)
        return order.ravel(), np.take_along_axis(projections, order, axis=1).ravel()

    @cached_property
    def _anchor_coordinates(self) -> Float64Array:
        return self._pad_swatches(srgb_to_anchor_space(self.palettes.swatches["rgb"]))

    @cached_property
    def _z_scores(self) -> Float64Array:
        deviations = self.palettes.swatches["traits"] - self._basis["feature_means"]
        z_scores = deviations / self._basis["feature_deviations"]
        return self._pad_swatches(z_scores.clip(-MAX_Z_SCORE, MAX_Z_SCORE))

    @cached_property
    def _color_assignments(self) -> Float64Array:
        anchors = self._basis["color_anchors"]
        return _compute_soft_assignments(self._anchor_coordinates, anchors, _COLOR_SIGMA)

    @cached_property
    def _coarse_color_assignments(self) -> Float64Array:
        anchors = self._basis["coarse_color_anchors"]
        return _compute_soft_assignments(self._anchor_coordinates, anchors, _COARSE_COLOR_SIGMA)

    @cached_property
    def _texture_assignments(self) -> Float64Array:
        anchors = self._basis["texture_anchors"]
        return _compute_soft_assignments(self._z_scores, anchors, _TEXTURE_SIGMA)

    def _pad_swatches(self, swatch_rows: NDArray[np.floating]) -> Float64Array:
        """Return `swatch_rows` with shape (palette_count, max_length, ...), padded with zeros."""
        padded_rows = np.zeros(self._is_swatch.shape + swatch_rows.shape[1:])
        padded_rows[self._is_swatch] = swatch_rows
        return padded_rows

    def _compute_weighted_sums(
        self, weights: Float64Array, padded_rows: Float64Array
    ) -> Float64Array:
        return np.asarray(np.vecmat(self._pad_swatches(weights), padded_rows))


@cache
def load_basis() -> Basis:
    """Load the anchors and projection axes that tools/fit_basis.py writes."""
    with np.load(Path(__file__).with_name("basis.npz")) as arrays:
        return {name: array.astype(np.float64, order="C") for name, array in arrays.items()}


def srgb_to_anchor_space(rgb: UInt8Array) -> Float64Array:
    """Convert `rgb`, of shape (n, 3), to the coordinates of the color anchors."""
    # Exposure and shading change lightness, so it weighs less than hue.
    return srgb_to_perceptual(rgb, chroma_rate=0.1) * (0.32, 1, 1)


def srgb_to_transport_space(rgb: UInt8Array) -> Float64Array:
    """Convert `rgb`, of shape (n, 3), to transport space, whose origin is mid gray."""
    # Chroma is compressed mildly, so that two vivid reds are closer than red and brown.
    return (srgb_to_perceptual(rgb, chroma_rate=0.01) - (50, 0, 0)) * (0.5, 1, 1)


def _compute_soft_assignments(
    points: Float64Array, anchors: Float64Array, sigma: float
) -> Float64Array:
    """Return normalized Gaussian weights from the padded `points` to each column of `anchors`.

    With t = distance² / (2 `sigma`²), exp(−t) is approximated by (1 − t/16)^16. One matrix product
    computes 1 − t/16.
    """
    rate = 1 / (32 * sigma**2)
    point_terms = np.dstack([points, np.vecdot(points, points), np.ones(points.shape[:2])])
    anchor_constants = np.full(anchors.shape[1], -rate), 1 - rate * np.square(anchors).sum(axis=0)
    weights: Float64Array = point_terms @ np.vstack([2 * rate * anchors, *anchor_constants])
    np.maximum(weights, 0, out=weights)
    for _ in range(4):
        np.square(weights, out=weights)
    weights *= 1 / (weights @ np.ones((anchors.shape[1], 1)) + 1e-12)
    return weights


@cache
def _get_directions() -> Float64Array:
    """Return _DIRECTION_COUNT nearly unit vectors on a Fibonacci spiral over a hemisphere."""
    spiral_positions = np.arange(_DIRECTION_COUNT) + 0.5
    heights = spiral_positions / _DIRECTION_COUNT
    angles, radii = spiral_positions * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - heights**2)
    directions = np.column_stack([heights, radii * np.cos(angles), radii * np.sin(angles)])
    # Whitening makes the mean squared projection the same along every color axis.
    left_vectors, _, right_vectors = np.linalg.svd(directions, full_matrices=False)
    return np.asarray(left_vectors @ right_vectors * np.sqrt(_DIRECTION_COUNT / 3))
