"""Classification of a palette's tone: color, grayscale or toned."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from colorcat.array_types import BoolArray, Float64Array, Int64Array, UInt8Array
from colorcat.color.conversions import srgb_to_lab
from colorcat.enums import Tone
from colorcat.palette import PaletteBatch

type _TintArray = NDArray[np.complex128]  # CIELAB's a + bi

# Thresholds of chroma and lightness are in CIELAB units.
_MAX_GRAY_MEAN_CHROMA, _MAX_GRAY_CHROMA = 2.0, 5.0  # added by scanners and compression
_MAX_TONED_MEAN_CHROMA, _MAX_TONED_CHROMA = 32, 55  # A deep cyanotype's mean is up to 30.
_MIN_LIGHTNESS_RANGE = 35  # A smaller range is a uniform surface, not a toned print.
_MIN_LIGHTNESS_DEVIATION = 5  # mean absolute deviation; 99% of toned images exceed 6
# Toned images seldom exceed this residual, whereas half of the one-hue color images do.
_MAX_TINT_RESIDUAL, _RESIDUAL_PER_CHROMA = 0.2, 0.04
_MAX_HUE_DEVIATION = np.pi / 3  # radians from the mean tint, for a swatch that is clearly colored
_MAX_HUE_VARIANCE = 0.1  # circular variance
_CURVATURE_TOLERANCE = 0.3  # residual allowed per unit of lightness between swatches
_MAX_GRAY_BACKGROUND_FRACTION = 0.4  # A higher fraction indicates a colored object on gray.
_MIN_SWATCH_COUNT = 4
_MAX_SKY_FRACTION = 0.55
_MIN_SKY_LIGHTNESS, _MIN_DETAIL_CONTRAST = 35, 20  # lightness
_MAX_SKY_EDGE_DENSITY = 60  # of 255


def classify_tones(batch: PaletteBatch) -> UInt8Array:
    """Return the `Tone` index of each palette in `batch`. An empty palette is grayscale.

    In a toned image, such as a sepia print, a pixel's color is a function of its lightness.
    """
    palette_indices, lab = batch.palette_indices, srgb_to_lab(batch.swatches["rgb"])
    order = np.argsort(palette_indices * 101 + lab[:, 0])  # by palette, then by lightness
    lightness, tint = lab[order, 0], lab[order, 1] + 1j * lab[order, 2]
    chroma = np.abs(tint)
    weights = batch.compute_weights()[order]
    swatch_counts = np.diff(batch.offsets)
    sum_by_palette = partial(np.bincount, palette_indices, minlength=len(batch))

    mean_chroma = sum_by_palette(weights * chroma)
    mean_tint = sum_by_palette(weights * tint.real) + 1j * sum_by_palette(weights * tint.imag)
    hue_deviation = np.abs(np.angle(tint * mean_tint[palette_indices].conj()))
    is_hue_outlier = (chroma > 2 * _MAX_GRAY_CHROMA) & (hue_deviation > _MAX_HUE_DEVIATION)
    mean_lightness = sum_by_palette(weights * lightness)[palette_indices]
    lightness_deviation = sum_by_palette(weights * np.abs(lightness - mean_lightness))
    lightness_steps = np.diff(lightness, prepend=0) * (np.diff(palette_indices, prepend=-1) == 0)
    background_weights = weights * (1 - batch.swatches["subject"][order] / 255)
    gray_background_weights = background_weights * (chroma < 2 * _MAX_GRAY_MEAN_CHROMA)
    # The subject gets extra weight, so that a small colored one is not averaged away.
    residual_weights = (weights + batch.compute_weights(subject=True)[order]) / 2
    residuals = _compute_tint_residuals(lightness, tint, palette_indices)
    mean_residual = sum_by_palette(residual_weights * residuals)
    is_smooth = batch.swatches["traits"][order, 0] < _MAX_SKY_EDGE_DENSITY
    has_colored_swatch = sum_by_palette(chroma > _MAX_GRAY_CHROMA) > 0
    is_gray = (mean_chroma < _MAX_GRAY_MEAN_CHROMA) & ~has_colored_swatch
    is_toned = (
        (swatch_counts >= _MIN_SWATCH_COUNT)
        & (sum_by_palette(lightness_steps) >= _MIN_LIGHTNESS_RANGE)
        & (sum_by_palette(chroma > _MAX_TONED_CHROMA) == 0)
        & (mean_chroma <= _MAX_TONED_MEAN_CHROMA)
        & (lightness_deviation >= _MIN_LIGHTNESS_DEVIATION)
        & (sum_by_palette(is_hue_outlier) == 0)
        & (np.abs(mean_tint) >= (1 - _MAX_HUE_VARIANCE) * mean_chroma)
        & (mean_residual <= _MAX_TINT_RESIDUAL + _RESIDUAL_PER_CHROMA * mean_chroma)
        & (sum_by_palette(gray_background_weights) < _MAX_GRAY_BACKGROUND_FRACTION)
        & ~_is_mostly_sky(lightness, tint, is_smooth, weights, palette_indices, len(batch))
    )
    get_index = list(Tone).index
    tone_indices = np.where(is_toned, get_index(Tone.TONED), get_index(Tone.COLOR))
    return np.where(is_gray, get_index(Tone.GRAYSCALE), tone_indices).astype(np.uint8)


def _is_mostly_sky(
    lightness: Float64Array,
    tint: _TintArray,
    is_smooth: BoolArray,
    weights: Float64Array,
    palette_indices: Int64Array,
    palette_count: int,
) -> BoolArray:
    # Unlike a sky, a cyanotype has more chroma in its dark details than in its smooth areas.
    sum_by_palette = partial(np.bincount, palette_indices, minlength=palette_count)
    chroma = np.abs(tint)
    is_cool = (tint.real + tint.imag < -2 * _MAX_GRAY_MEAN_CHROMA) | (tint.imag < -_MAX_GRAY_CHROMA)
    sky_weights = weights * (is_cool & is_smooth & (lightness > _MIN_SKY_LIGHTNESS))
    sky_fraction = sum_by_palette(sky_weights) + 1e-9
    sky_lightness = (sum_by_palette(sky_weights * lightness) / sky_fraction)[palette_indices]
    sky_chroma = (sum_by_palette(sky_weights * chroma) / sky_fraction)[palette_indices]
    is_dark_detail = ~is_smooth & (lightness < sky_lightness - _MIN_DETAIL_CONTRAST)
    is_toned_detail = is_dark_detail & (chroma > sky_chroma)
    return np.asarray((sky_fraction > _MAX_SKY_FRACTION) & (sum_by_palette(is_toned_detail) == 0))


def _compute_tint_residuals(
    lightness: Float64Array, tint: _TintArray, palette_indices: Int64Array
) -> Float64Array:
    """Return each `tint`'s distance from the interpolation of its neighbors, minus a tolerance.

    The swatches are sorted by `palette_indices`, then by `lightness`. The residual is 0 for the
    first and last swatch of each palette.
    """
    steps = np.abs(np.diff(lightness)) + 0.1
    lower_steps, upper_steps = steps[:-1], steps[1:]
    expected_tint = (tint[:-2] * upper_steps + tint[2:] * lower_steps) / (lower_steps + upper_steps)
    tolerances = _CURVATURE_TOLERANCE * np.minimum(lower_steps, upper_steps)
    excess_distance = np.abs(tint[1:-1] - expected_tint) - tolerances
    residuals = np.zeros(len(tint))
    residuals[1:-1] = np.maximum(excess_distance, 0) * (palette_indices[:-2] == palette_indices[2:])
    return residuals
