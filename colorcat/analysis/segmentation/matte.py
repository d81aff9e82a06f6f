"""Upsampling of a subject mask to an alpha matte, for previews."""

import numpy as np
from PIL import Image
lazy from scipy.ndimage import uniform_filter

from colorcat.array_types import BoolArray, Float32Array, UInt8Array

_GUIDED_FILTER_SIZE = 5  # mask pixels
_MIN_EDGE_CONTRAST = 0.03  # of the full range; the filter smooths over lower contrast
_ALPHA_GAIN = 4  # narrows the band of semitransparent pixels


def compute_alpha_matte(pixels: UInt8Array, mask: BoolArray) -> UInt8Array:
    """Upsample `mask` to an 8-bit alpha channel that follows the edges of `pixels`.

    This is the fast guided filter (He and Sun, 2015). In each window, it fits the mask as a linear
    function of color, and applies that function at full resolution.

    Args:
        pixels: RGB or RGBA pixels at the output size, (rows, columns, 3 or 4).
        mask: The subject mask, at any size.
    """
    if mask.all():
        return np.full(pixels.shape[:2], 255, np.uint8)
    guide = [np.asarray(pixels[..., channel] / 255, np.float32) for channel in range(3)]
    small_guide = np.dstack(
        [_resize_plane(plane, mask.shape, Image.Resampling.BOX) for plane in guide]
    )
    target_alpha = mask.astype(np.float32)[..., None]
    mean_color, mean_target = _apply_box_filter(small_guide), _apply_box_filter(target_alpha)
    covariance = (
        _apply_box_filter(_compute_outer_products(small_guide))
        - _compute_outer_products(mean_color)
        + _MIN_EDGE_CONTRAST**2 * np.eye(3)
    )
    cross_covariance = _apply_box_filter(small_guide * target_alpha) - mean_color * mean_target
    slopes = np.linalg.solve(covariance, cross_covariance[..., None])[..., 0]
    intercepts = mean_target - (slopes * mean_color).sum(axis=2, keepdims=True)
    coefficients = np.moveaxis(_apply_box_filter(np.dstack([slopes, intercepts])), 2, 0)
    alpha = _resize_plane(coefficients[3], pixels.shape[:2]).copy()
    for coefficient, plane in zip(coefficients, guide, strict=False):
        alpha += _resize_plane(coefficient, plane.shape) * plane
    return np.asarray(np.clip(128 + 255 * _ALPHA_GAIN * (alpha - 0.5), 0, 255), np.uint8)


def _compute_outer_products(colors: Float32Array) -> Float32Array:
    return colors[..., :, None] * colors[..., None, :]


def _apply_box_filter(planes: Float32Array) -> Float32Array:
    return np.asarray(uniform_filter(planes, _GUIDED_FILTER_SIZE, axes=(0, 1)), np.float32)


def _resize_plane(
    plane: Float32Array,
    shape: tuple[int, ...],
    resampling: Image.Resampling = Image.Resampling.BILINEAR,
) -> Float32Array:
    return np.asarray(Image.fromarray(plane).resize((shape[1], shape[0]), resampling))
