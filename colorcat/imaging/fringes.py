"""Removal of the color fringes of subpixel-antialiased text.

A screen's red and blue subpixels lie a third of a pixel to either side of the green one. Text that
is rendered for them has orange and blue edges in a screenshot, which the screen does not show.
"""

import numpy as np

from colorcat.array_types import UInt8Array
from colorcat.imaging.color_management.srgb import normalize_mode, to_pil_image
from colorcat.imaging.decoding import DecodedImage
from colorcat.imaging.pixels import get_size
from colorcat.imaging.sample import pack_pixels
from colorcat.imaging.subsampling import sample_neighborhoods

_FILTER_RADIUS = 3  # pixels; it spans a stem of body text and both of its fringes
_NEIGHBOR_OFFSETS = np.arange(-_FILTER_RADIUS, _FILTER_RADIUS + 1)[:, None]
_MIN_UNIFORM_FRACTION = 0.25  # of grid cells equal to their left neighbor; text has a background
_MIN_EDGE_STEP = 48  # in green, across two pixels; well above noise and JPEG ringing
_MIN_EDGE_COUNT = 40  # With fewer edge pixels, the correlation can arise by chance.
_MIN_EDGE_VALUE_COUNT = 6  # distinct greens at edges; the hard edges of flat art have fewer
_MIN_CORRELATION = 0.4  # Black text has about 0.9, colored text 0.55, and most other images 0.
_MIN_SLOPE = 0.15  # of fringe value against gradient; chromatic aberration gives a lower slope
_SAMPLED_ROW_COUNT, _MIN_ROW_STEP = 96, 3  # Detection reads only some rows, which bounds its cost.


def remove_color_fringes(decoded: DecodedImage, grid: UInt8Array) -> UInt8Array | None:
    """Resample `decoded` without the color fringes of its subpixel-antialiased text.

    Args:
        decoded: The image. None is returned if the decoder downscaled its pixels.
        grid: The image's RGBA sample, used to reject images that have no uniform background.

    Returns:
        The sampled pixels before orientation and color conversion, or None if `decoded` has no
        subpixel-antialiased text.
    """
    if get_size(decoded.pixels) != decoded.size or not _has_uniform_background(grid):
        return None
    pixels = decoded.pixels
    if not isinstance(pixels, np.ndarray):
        image = normalize_mode(to_pil_image(pixels, decoded.profile)[0])
        if not image.mode.startswith("RGB"):
            return None
        pixels = np.asarray(image)
    subpixel_order = _detect_subpixel_order(pixels)
    if not subpixel_order:
        return None
    neighborhoods = sample_neighborhoods(pixels, _FILTER_RADIUS)
    samples = neighborhoods[:, :, _FILTER_RADIUS].copy()
    background = np.median(samples[..., :3], axis=(0, 1)).astype(np.uint8)
    samples[..., :3] = _align_channels(neighborhoods[..., :3], subpixel_order / 3, background)
    return samples


def _has_uniform_background(grid: UInt8Array) -> bool:
    packed_pixels = pack_pixels(grid)
    uniform_count = np.count_nonzero(packed_pixels[:, 1:] == packed_pixels[:, :-1])
    return bool(uniform_count > _MIN_UNIFORM_FRACTION * packed_pixels.size)


def _detect_subpixel_order(pixels: UInt8Array) -> int:
    """Return 1 if `pixels` show text rendered for RGB subpixels, -1 for BGR, and otherwise 0.

    At the edges of such text, blue minus red is proportional to the horizontal gradient.
    """
    sampled_rows = pixels[:: max(_MIN_ROW_STEP, len(pixels) // _SAMPLED_ROW_COUNT)]
    green = sampled_rows[..., 1].astype(np.int16)
    gradients = (green[:, 2:] - green[:, :-2])[:, _FILTER_RADIUS - 1 : 1 - _FILTER_RADIUS]
    edge_indices = np.flatnonzero(np.abs(gradients) > _MIN_EDGE_STEP)
    if len(edge_indices) < _MIN_EDGE_COUNT:
        return 0
    center_indices = edge_indices + (2 * (edge_indices // gradients.shape[1]) + 1) * _FILTER_RADIUS
    blue_minus_red = np.subtract(sampled_rows[..., 2], sampled_rows[..., 0], dtype=np.float32)
    neighbors = blue_minus_red.take(center_indices + _NEIGHBOR_OFFSETS)
    fringe_values = neighbors[_FILTER_RADIUS] - neighbors.mean(axis=0)
    edge_gradients = gradients.take(edge_indices).astype(np.float32)
    covariance = float(fringe_values @ edge_gradients)
    fringe_norm, gradient_norm = np.linalg.norm(fringe_values), np.linalg.norm(edge_gradients)
    has_fringes = (
        abs(covariance) > _MIN_CORRELATION * fringe_norm * gradient_norm
        and abs(covariance) > _MIN_SLOPE * gradient_norm**2
        and len(np.unique(green.take(center_indices))) >= _MIN_EDGE_VALUE_COUNT
    )
    return int(np.sign(covariance)) if has_fringes else 0


def _align_channels(
    neighborhoods: UInt8Array, subpixel_offset: float, background: UInt8Array
) -> UInt8Array:
    """Return the center pixel of each of `neighborhoods` as a blend of `background` and text color.

    `subpixel_offset` is the horizontal shift of the red and blue channels, in pixels.
    """
    # With each channel low-pass filtered around the same screen position, opposite fringes cancel.
    distances = _NEIGHBOR_OFFSETS + subpixel_offset * np.array([-1, 0, 1])
    filter_weights = np.cos(np.pi / 2 * np.clip(distances / _FILTER_RADIUS, -1, 1)) ** 2
    filter_weights /= filter_weights.sum(axis=0)
    filtered_rgb = np.einsum("yxnc,nc->yxc", neighborhoods, filter_weights)
    # The filter also lowers contrast, so restore it along the background-to-text color axis.
    center_pixels, text_axis = neighborhoods[:, :, _FILTER_RADIUS], filtered_rgb - background
    squared_norms = np.vecdot(text_axis, text_axis) + 1
    gain = np.vecdot(center_pixels - filtered_rgb, text_axis) / squared_norms
    corrected_rgb = (filtered_rgb + gain[..., None] * text_axis).round().clip(0, 255)
    is_fringe = np.ptp(corrected_rgb, axis=2) < np.ptp(center_pixels, axis=2)  # Never add chroma.
    return np.where(is_fringe[..., None], corrected_rgb, center_pixels).astype(np.uint8)
