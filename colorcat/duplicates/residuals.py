"""Statistics of the difference between two aligned images that a global edit does not explain."""

from typing import NamedTuple

import numpy as np

from colorcat.array_types import Float32Array, IndexArray
from colorcat.duplicates.alignment import GRID_SIZE, extract_detail

_BLOCK_SIZE = 4
_BLOCK_COUNT = (GRID_SIZE // _BLOCK_SIZE) ** 2
_INLIER_BLOCK_COUNT = _BLOCK_COUNT * 5 // 8  # A diagonal watermark covers the remainder.
_NOISE_ENERGY = 0.02  # of the detail of one pixel, from rounding and compression
_TEXTURE_ENERGY = 0.25  # A block with more detail than this is evidence of a match.
_CHROMA_OFFSET = 20  # levels; bounds the relative error of neutral colors
_OUTLIER_SCALE = 3  # luma levels


class LumaResiduals(NamedTuple):
    """Luma residual statistics per pair. Each error is residual energy divided by detail energy."""

    error: Float32Array
    inlier_error: Float32Array  # `error` without the blocks that have the largest residuals
    perspective_error: Float32Array  # the part that rotation, shear or perspective explains
    matching_block_count: IndexArray  # the number of blocks with equal, nonzero detail
    max_residual: Float32Array  # largest residual, in luma levels
    max_central_residual: Float32Array  # `max_residual` in the central half of each axis
    skew: Float32Array  # in [-1, 1]; 1 if the target is lighter at every large residual
    added_detail: Float32Array  # in [-1, 1]; positive if the residual is detail of the target
    tone_change: Float32Array  # largest relative change of the tone curve
    brightness_change: Float32Array  # median of target minus source, in luma levels
    highlight_change: Float32Array  # absolute change of the 90th percentile, in luma levels


class ColorResiduals(NamedTuple):
    """Chroma residual statistics per pair. Each error is relative to the local chroma."""

    error: Float32Array  # the maximum over all pixels
    central_error: Float32Array  # the maximum in the central half of each axis
    cast: Float32Array  # change of white balance, in chroma per unit of luma


def measure_luma_residuals(source: Float32Array, target: Float32Array) -> LumaResiduals:
    """Return the residuals of `source` and `target` luma after fitting a tone curve.

    `source` and `target` have shape (n, GRID_SIZE, GRID_SIZE).
    """
    brightness_change = np.median((target - source)[:, ::3, ::3], axis=(1, 2))
    # Clipped highlights can be predicted from the darker image, but not the reverse.
    is_brighter = (brightness_change >= 0)[:, None, None]
    darker_luma = np.where(is_brighter, source, target)
    brighter_luma = np.where(is_brighter, target, source)
    predicted_luma = _fit_tone_curve(darker_luma, brighter_luma)
    residual = brighter_luma - predicted_luma
    cubed_residual = residual * residual * residual
    tone_changes = np.abs(predicted_luma - darker_luma) / (np.abs(darker_luma) + 40)

    predicted_detail, brighter_detail = map(extract_detail, (predicted_luma, brighter_luma))
    errors = _average_blocks((brighter_detail - predicted_detail) ** 2)
    predicted_energies = _average_blocks(predicted_detail**2)
    brighter_energies = _average_blocks(brighter_detail**2)
    energies = np.asarray((predicted_energies + brighter_energies) / 2 + _NOISE_ENERGY, np.float32)
    is_inlier = errors <= np.sort(errors, axis=1)[:, _INLIER_BLOCK_COUNT - 1, None]
    added_detail = np.vecdot(errors, (brighter_energies - predicted_energies) / (2 * energies))
    perspective_energy = _measure_perspective(predicted_detail, brighter_detail)
    highlight_luma = np.percentile([source[:, ::3, ::3], target[:, ::3, ::3]], 90, axis=(2, 3))
    signs = np.where(is_brighter[:, 0, 0], 1, -1)
    return LumaResiduals(
        error=errors.sum(axis=1) / energies.sum(axis=1),
        inlier_error=np.vecdot(errors, is_inlier) / np.vecdot(energies, is_inlier),
        perspective_error=perspective_energy / energies.mean(axis=1),
        matching_block_count=((energies > _TEXTURE_ENERGY) & (errors < 0.1 * energies)).sum(axis=1),
        max_residual=np.abs(residual).max(axis=(1, 2)),
        max_central_residual=np.abs(_crop_center(residual)).max(axis=(1, 2)),
        skew=signs * cubed_residual.sum((1, 2)) / (np.abs(cubed_residual).sum((1, 2)) + 1e-6),
        added_detail=signs * added_detail / (errors.sum(axis=1) + 1e-6),
        tone_change=tone_changes.max(axis=(1, 2)),
        brightness_change=brightness_change,
        highlight_change=np.abs(highlight_luma[1] - highlight_luma[0]),
    )


def measure_color_residuals(source: Float32Array, target: Float32Array) -> ColorResiduals:
    """Return the residuals of `source` and `target` after fitting exposure and white balance.

    `source` and `target` are YCbCr, of shape (n, 3, size, size).
    """
    exposure = (target[:, 0].mean(axis=(1, 2)) + 1) / (source[:, 0].mean(axis=(1, 2)) + 1)
    gain: Float32Array = np.sqrt(np.abs(exposure))[:, None, None, None]
    # A change of exposure scales chroma, and an offset of brightness does not.
    scaled_errors, scaled_cast = _fit_color_cast(source * gain, np.asarray(target / gain))
    errors, cast = _fit_color_cast(source, target)
    is_scaled = scaled_errors.mean(axis=(1, 2)) < errors.mean(axis=(1, 2))
    errors = np.where(is_scaled[:, None, None], scaled_errors, errors)
    return ColorResiduals(
        error=errors.max(axis=(1, 2)),
        central_error=_crop_center(errors).max(axis=(1, 2)),
        cast=np.where(is_scaled, scaled_cast, cast),
    )


def _fit_color_cast(
    source: Float32Array, target: Float32Array
) -> tuple[Float32Array, Float32Array]:
    """Fit a cast from `source` to `target`. Return relative chroma errors and cast magnitudes."""
    luma = (source[:, :1] + target[:, :1]) / 2
    chroma_change = target[:, 1:] - source[:, 1:]
    cast = (chroma_change * luma).sum(axis=(2, 3)) / ((luma * luma).sum(axis=(2, 3)) + 1)
    residual = np.linalg.norm(chroma_change - cast[..., None, None] * luma, axis=1)
    chroma = np.linalg.norm([source[:, 1:], target[:, 1:]], axis=2).max(axis=0)
    return residual / (chroma + _CHROMA_OFFSET), np.linalg.norm(cast, axis=1)


def _measure_perspective(source: Float32Array, target: Float32Array) -> Float32Array:
    """Return the mean squared difference of `source` and `target` explained by camera motion."""
    luma_sum, shape = source + target, (len(source), 1, (GRID_SIZE - 2) ** 2)
    dy = (luma_sum[:, 2:, 1:-1] - luma_sum[:, :-2, 1:-1]).reshape(shape)
    dx = (luma_sum[:, 1:-1, 2:] - luma_sum[:, 1:-1, :-2]).reshape(shape)
    residual = (target - source)[:, 1:-1, 1:-1].reshape(shape).mT
    y, x = np.indices((GRID_SIZE - 2,) * 2, np.float32).reshape(2, -1) / (GRID_SIZE - 3) - 0.5
    motion_basis = np.stack([np.ones_like(x), x, y, x * y, x * x, y * y])
    jacobian = np.concatenate([dx * motion_basis, dy * motion_basis], axis=1)
    gram = jacobian @ jacobian.mT
    gram += np.eye(12, dtype=np.float32) * (1e-5 * gram.max(axis=(1, 2), keepdims=True) + 1e-3)
    projections = jacobian @ residual
    explained_energy = (projections * np.linalg.solve(gram, projections)).sum(axis=(1, 2))
    return np.asarray(explained_energy / shape[2], np.float32)


def _fit_tone_curve(inputs: Float32Array, outputs: Float32Array) -> Float32Array:
    """Predict `outputs` by a cubic in `inputs`, with iteratively reweighted least squares."""
    shape = len(inputs), GRID_SIZE**2
    x, luma_change = inputs.reshape(shape), (outputs - inputs).reshape(shape)
    x = x - x.mean(axis=1, keepdims=True)
    x /= np.abs(x).max(axis=1, keepdims=True) + 1
    powers = np.stack([np.ones_like(x), x, x * x, x * x * x], axis=1)
    fitted_change = np.median(luma_change[:, ::7], axis=1, keepdims=True)
    for scale in 4 * _OUTLIER_SCALE, _OUTLIER_SCALE, _OUTLIER_SCALE:
        weights = scale**2 / (scale**2 + (luma_change - fitted_change) ** 2)
        weighted_powers = powers * weights[:, None]
        gram = weighted_powers @ powers.mT + np.eye(4, dtype=np.float32) / 100
        coefficients = np.linalg.solve(gram, weighted_powers @ luma_change[..., None])
        fitted_change = (coefficients.mT @ powers)[:, 0]
    return np.asarray(inputs + fitted_change.reshape(inputs.shape), np.float32)


def _crop_center(images: Float32Array) -> Float32Array:
    margin = (images.shape[-1] + 2) // 4
    return images[:, margin:-margin, margin:-margin]


def _average_blocks(images: Float32Array) -> Float32Array:
    """Return the (n, _BLOCK_COUNT) means of the square blocks of `images`."""
    pooling_matrix = np.eye(GRID_SIZE // _BLOCK_SIZE, dtype=np.float32).repeat(_BLOCK_SIZE, axis=1)
    means = np.asarray(pooling_matrix @ images @ pooling_matrix.T / _BLOCK_SIZE**2, np.float32)
    return means.reshape(len(images), _BLOCK_COUNT)
