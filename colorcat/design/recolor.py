"""Transfer of a palette's colors to an image, through a smooth 3D lookup table.

The mapping depends only on color, which prevents halos, and is smooth and slope-limited, which
prevents banding. Colors are sRGB in [0, 1], of shape (3, n).

The module avoids scipy, whose import would add half to the run time of the command.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image, ImageFilter

from colorcat.analysis.fitting import DEFAULT_KMEANS_OPTIONS, fit_colors
from colorcat.array_types import Float32Array, Float64Array, UInt8Array
from colorcat.color.conversions import srgb_to_lab
from colorcat.errors import InvalidValueError
from colorcat.palette import Palette
from colorcat.quantization.quantizer import compute_sample_histogram

_LUT_SIZE = 33  # the usual size in video editors

_FIT_SIZE = 17  # The mapping is smooth, so it is fitted on a coarser grid.
_SWATCH_COUNT = 40
# Orthonormal axes: the gray axis, then two of chroma.
_OPPONENT_AXES = np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]]) / np.sqrt([[3], [2], [6]])
_SWATCH_VARIANCE = 1e-4  # within a swatch; keeps a gray palette's covariance invertible

# The entropic regularization of the transport plan, in squared CIELAB units. It decreases by steps,
# because Sinkhorn's iteration converges slowly from a small initial value.
_REGULARIZATION_SCHEDULE, _SINKHORN_ITERATION_COUNT = np.geomspace(2000, 2, 10), 30

# The remaining constants were chosen by inspecting recolored images and gradients.
_MAX_ITERATION_COUNT = 10
_MAX_ERROR_FRACTION = 0.33  # of the initial error. A closer fit looks posterized.
_BANDWIDTH = 0.08  # A narrower kernel fits better, but adds color contours.
_RESAMPLING_BLUR = 0.4  # in cells of the coarse grid
_GAMUT_MARGIN = 0.03  # A displacement fades out over at least this distance from 0 and 1.
_LUMA_GAIN_RANGE, _MAX_CHROMA_GAIN = (0.75, 1.4), 2.5
# The (min, max) slope along each of _OPPONENT_AXES, for each direction of the RGB cube. Shading
# runs along the gray axis, where a high slope makes bands of a gradient's 8-bit steps, and a low
# slope of luma (√3 if unchanged) erases detail. Along one channel, a high slope amplifies noise,
# and a negative slope of luma would swap dark and light.
_SLOPE_LIMITS = {
    **dict.fromkeys(
        [(1, 0, 0), (0, 1, 0), (0, 0, 1)], np.array([(0, 2.5), (-4, 4), (-4, 4)], np.float32)
    ),
    (1, 1, 1): np.array([(0.5, 3.8), (-2.2, 2.2), (-2.2, 2.2)], np.float32),
}
_FINAL_RELAXATION_COUNT = 6

type _Colors = Float32Array


def summarize_colors(pixels: UInt8Array) -> Palette:
    """Return a palette of RGB or RGBA `pixels` for `fit_lut`, with no preference for accents."""
    histogram = compute_sample_histogram(pixels, _SWATCH_COUNT)
    rgb, labels = fit_colors(
        histogram.rgb, histogram.weights, _SWATCH_COUNT, DEFAULT_KMEANS_OPTIONS
    )
    return Palette.from_colors(rgb, np.bincount(labels, histogram.weights))


def fit_lut(source: Palette, reference: Palette, strength: float = 1.0) -> Float32Array:
    """Return the lookup table that maps the `source` palette toward the `reference` palette.

    Args:
        source: The palette of the image to recolor.
        reference: The palette of another image, or a list of colors.
        strength: From 0, for no change, to 1.

    Returns:
        sRGB values in [0, 1], indexed by [blue, green, red, channel], with 33 nodes per axis.

    Raises:
        InvalidValueError: A palette is empty, or `strength` is out of range.
    """
    if not (source and reference):
        raise InvalidValueError("cannot recolor: the image or the reference has no visible pixels")
    if not 0 <= strength <= 1:
        raise InvalidValueError(f"strength must be from 0 to 1, got {strength}")
    grid = _create_identity_lut(_FIT_SIZE).reshape(3, -1)
    interpolation_matrix = _compute_interpolation_matrix(_normalize_colors(source))
    regression_matrix = _compute_regression_matrix(source, grid)

    colors = _apply_displacement(grid, _compute_moment_displacement(grid, source, reference))
    targets = _compute_targets(colors @ interpolation_matrix, source.weights, reference)
    max_error = _MAX_ERROR_FRACTION * _measure_error(
        _normalize_colors(source), targets, source.weights
    )
    for _ in range(_MAX_ITERATION_COUNT):  # Each iteration fits the remaining residual.
        displacement = (targets - colors @ interpolation_matrix) @ regression_matrix
        colors = _limit_slopes(_apply_displacement(colors, displacement), 1)
        if _measure_error(colors @ interpolation_matrix, targets, source.weights) <= max_error:
            break
    colors = _limit_slopes(colors, _FINAL_RELAXATION_COUNT)

    identity_lut = _create_identity_lut(_LUT_SIZE)
    table = np.clip(identity_lut + _resample_field(colors - grid), 0, 1)
    table = identity_lut + np.float32(strength) * (table - identity_lut)
    return np.ascontiguousarray(np.moveaxis(table, 0, -1))


def apply_lut(image: Image.Image, lut: Float32Array) -> Image.Image:
    """Return a copy of the RGB or RGBA `image` with `lut` applied. Alpha is unchanged."""
    return image.filter(ImageFilter.Color3DLUT(len(lut), lut))


def format_cube(lut: Float32Array) -> str:
    """Return `lut` in the .cube format, in which red varies fastest."""
    rows = (f"{r:.6f} {g:.6f} {b:.6f}\n" for r, g, b in lut.reshape(-1, 3).tolist())
    return f"LUT_3D_SIZE {len(lut)}\n{''.join(rows)}"


def _create_identity_lut(grid_size: int) -> Float32Array:
    """Return a table with `grid_size` nodes per axis, indexed by [channel, blue, green, red]."""
    return np.indices((grid_size,) * 3, np.float32)[::-1] / np.float32(grid_size - 1)


def _normalize_colors(palette: Palette) -> _Colors:
    return np.asarray(palette.rgb.T / 255, np.float32)


def _compute_moment_displacement(colors: _Colors, source: Palette, reference: Palette) -> _Colors:
    """Return the displacement of `colors` that maps the moments of `source` to `reference`.

    Gains are limited. The result initializes the optimal transport.
    """
    source_mean, source_covariance = _compute_moments(source)
    reference_mean, reference_covariance = _compute_moments(reference)
    gains = np.zeros((3, 3))
    luma_gain = np.sqrt(reference_covariance[0, 0] / source_covariance[0, 0])
    gains[0, 0] = np.clip(luma_gain, *_LUMA_GAIN_RANGE)

    # The optimal linear map between two Gaussians (Pitié and Kokaram 2007), with limited gain.
    covariance_sqrt = _map_eigenvalues(source_covariance[1:, 1:], np.sqrt)
    inverse_sqrt = np.linalg.inv(covariance_sqrt)
    product = covariance_sqrt @ reference_covariance[1:, 1:] @ covariance_sqrt
    chroma_map = inverse_sqrt @ _map_eigenvalues(product, np.sqrt) @ inverse_sqrt
    gains[1:, 1:] = _map_eigenvalues(chroma_map, partial(np.minimum, _MAX_CHROMA_GAIN))

    matrix = (_OPPONENT_AXES.T @ gains @ _OPPONENT_AXES).astype(np.float32)
    return np.asarray(matrix @ (colors - source_mean) + reference_mean - colors, np.float32)


def _map_eigenvalues(
    matrix: Float64Array, function: Callable[[Float64Array], Float64Array]
) -> Float64Array:
    """Return the symmetric `matrix` with `function` applied to its eigenvalues."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    return np.asarray(eigenvectors * function(eigenvalues) @ eigenvectors.T)


def _compute_moments(palette: Palette) -> tuple[_Colors, Float64Array]:
    """Return the mean color of `palette`, (3, 1), and the covariance along _OPPONENT_AXES."""
    colors = _normalize_colors(palette)
    mean = (colors @ palette.weights)[:, None]
    centered_colors = _OPPONENT_AXES @ (colors - mean)
    covariance = centered_colors * palette.weights @ centered_colors.T
    return mean.astype(np.float32), covariance + _SWATCH_VARIANCE * np.eye(3)


def _compute_targets(colors: _Colors, weights: Float64Array, reference: Palette) -> _Colors:
    """Return the mean destination of each of `colors` in the transport plan to `reference`.

    `weights` are the masses of `colors`. The plan is computed by Sinkhorn's iteration.
    """
    costs = np.square(_convert_to_lab(colors)[:, None] - reference.lab).sum(axis=2)
    for regularization in _REGULARIZATION_SCHEDULE:
        # Subtracting row and column minima leaves the plan unchanged, and prevents underflow.
        costs -= costs.min(axis=1, keepdims=True)
        costs -= costs.min(axis=0)
        kernel, column_scales = np.exp(-costs / regularization), np.ones(len(reference))
        for _ in range(_SINKHORN_ITERATION_COUNT):
            row_scales = weights / kernel.dot(column_scales)
            column_scales = reference.weights / row_scales.dot(kernel)
        costs -= regularization * np.log(column_scales)
    plan = kernel * column_scales
    return np.asarray(_normalize_colors(reference) @ plan.T / plan.sum(axis=1), np.float32)


def _measure_error(colors: _Colors, targets: _Colors, weights: Float64Array) -> float:
    """Return the RMS CIELAB distance from `colors` to `targets`, weighted by `weights`."""
    errors = _convert_to_lab(colors) - _convert_to_lab(targets)
    return float(np.sqrt(weights @ np.vecdot(errors, errors)))


def _convert_to_lab(colors: _Colors) -> Float64Array:
    return srgb_to_lab(np.rint(colors.T * 255).astype(np.uint8))


def _compute_interpolation_matrix(colors: _Colors) -> Float32Array:
    """Return the matrix, (node, color), that samples the coarse grid trilinearly at `colors`."""
    offsets = colors[:, None] * (_FIT_SIZE - 1) - np.arange(_FIT_SIZE, dtype=np.float32)[:, None]
    red, green, blue = np.maximum(1 - np.abs(offsets), 0)
    return np.asarray(blue[:, None, None] * green[:, None] * red).reshape(_FIT_SIZE**3, -1)


def _compute_regression_matrix(palette: Palette, grid: _Colors) -> Float32Array:
    """Return the (swatch, node) kernel regression matrix from `palette` to `grid`."""
    squared_distances = np.square(_normalize_colors(palette)[..., None] - grid[:, None]).sum(axis=0)
    # A heavy tail keeps the field smooth far from every swatch, where a Gaussian makes steps.
    falloff = 1 + squared_distances / _BANDWIDTH**2
    kernel = palette.weights.astype(np.float32)[:, None] / (falloff * falloff * falloff)
    return np.asarray(kernel / kernel.sum(axis=0))


def _apply_displacement(colors: _Colors, displacement: _Colors) -> _Colors:
    """Add `displacement` to `colors`, attenuated near the gamut boundary to prevent clipping."""
    headroom = np.where(displacement > 0, 1 - colors, colors)
    scale = headroom / np.sqrt(headroom**2 + (np.abs(displacement) + _GAMUT_MARGIN) ** 2)
    return np.asarray(np.clip(colors + scale * displacement, 0, 1), np.float32)


def _limit_slopes(colors: _Colors, relaxation_count: int) -> _Colors:
    """Relax the slopes between grid `colors` toward `_SLOPE_LIMITS`, `relaxation_count` times.

    Luma and chroma are limited separately, so that a limit on contrast does not shift hues.
    """
    axes = _OPPONENT_AXES.astype(np.float32)
    table = (axes @ colors).reshape(3, _FIT_SIZE, _FIT_SIZE, _FIT_SIZE)
    for _ in range(relaxation_count):
        for direction, slopes in _SLOPE_LIMITS.items():
            min_step, max_step = slopes.T[..., None, None, None] / (_FIT_SIZE - 1)
            starts = table[:, *(slice(_FIT_SIZE - offset) for offset in direction)]
            ends = table[:, *(slice(offset, None) for offset in direction)]
            steps = ends - starts
            correction = (steps - np.minimum(np.maximum(steps, min_step), max_step)) / 2
            starts += correction
            ends -= correction
    return np.asarray(np.clip(axes.T @ table.reshape(3, -1), 0, 1), np.float32)


def _resample_field(displacement: _Colors) -> Float32Array:
    """Resample the coarse grid's `displacement` to _LUT_SIZE, with Gaussian smoothing."""
    offsets = np.linspace(0, _FIT_SIZE - 1, _LUT_SIZE)[:, None] - np.arange(_FIT_SIZE)
    kernel = np.exp(-0.5 * (offsets / _RESAMPLING_BLUR) ** 2, dtype=np.float32)
    kernel /= kernel.sum(axis=1, keepdims=True)
    field = displacement.reshape(3, _FIT_SIZE, _FIT_SIZE, _FIT_SIZE)
    for _ in range(3):
        field = np.tensordot(field, kernel, (1, 1))
    return field
