"""Construction of a Sample from a decoded image."""

import math
from dataclasses import replace

import numpy as np
from PIL import Image

from colorcat.array_types import UInt8Array, UInt32Array
from colorcat.enums import MAX_K
from colorcat.imaging.color_management.rgb_spaces import ColorProfile
from colorcat.imaging.color_management.srgb import (
    is_opaque,
    needs_conversion,
    normalize_mode,
    to_pil_image,
    to_srgb,
)
from colorcat.imaging.decoding import DecodedImage
from colorcat.imaging.exif import apply_orientation
from colorcat.imaging.fringes import remove_color_fringes
from colorcat.imaging.pixels import Pixels, get_size, has_alpha, is_rgba_array
from colorcat.imaging.rendering import prepare_for_resampling
from colorcat.imaging.sample import LOSSLESS, UNKNOWN_LOSS, ColorCounts, Sample
from colorcat.imaging.subsampling import (
    MAX_UNSAMPLED_PIXELS,
    SAMPLE_PIXELS,
    compute_grid_size,
    resize_nearest,
    subsample_to_grid,
)

MIN_SAMPLE_PIXELS = 128 * 128  # A decoder may downscale an image to this pixel count.
_MIN_VISIBLE_CELLS = SAMPLE_PIXELS // 50
_MAX_OVERSAMPLING_FACTOR = 3  # the most pixels that are averaged along each axis of a cell


def build_sample(decoded: DecodedImage) -> Sample:
    """Sample one pixel of `decoded` per grid cell, and count its colors if at most MAX_K exist."""
    width, height = decoded.displayed_size
    decoded.size = max(decoded.size, get_size(decoded.pixels))  # A vector icon is enlarged.
    sampled_region, grid, is_transparent = decoded, sample_grid(decoded), False
    if has_alpha(decoded.pixels) and not decoded.lossy:
        is_transparent = bool(grid[..., 3].min() < 255) or not is_opaque(decoded.pixels)
        is_subsampled = math.prod(decoded.size) > MAX_UNSAMPLED_PIXELS
        if is_subsampled and np.count_nonzero(grid[..., 3]) < _MIN_VISIBLE_CELLS:
            sampled_region = _crop_to_visible(decoded)
            grid = sample_grid(sampled_region)
    defringed_pixels = None if is_transparent else remove_color_fringes(decoded, grid)
    if defringed_pixels is not None:
        grid = sample_grid(replace(decoded, pixels=defringed_pixels))
    has_exact_colors = not decoded.lossy and defringed_pixels is None
    return Sample(
        grid,
        width,
        height,
        transparent=is_transparent,
        color_counts=_count_colors(decoded, grid) if has_exact_colors else None,
        capture_time=decoded.capture_time,
        averaged_pixels=_compute_cell_means(sampled_region),
        compression=decoded.compression or (UNKNOWN_LOSS if decoded.lossy else LOSSLESS),
    )


def sample_grid(decoded: DecodedImage) -> UInt8Array:
    """Subsample `decoded`, and convert the result to upright sRGB with alpha."""
    pixels = subsample_to_grid(decoded.pixels, decoded.size)
    return _to_upright_rgba(pixels, decoded.profile, decoded.orientation)


def _to_upright_rgba(pixels: Pixels, profile: ColorProfile, orientation: int) -> UInt8Array:
    if is_rgba_array(pixels) and orientation == 1 and not needs_conversion(profile):
        return np.ascontiguousarray(pixels).view()  # The array itself may be the caller's.
    return np.asarray(apply_orientation(to_srgb(pixels, profile), orientation).convert("RGBA"))


def _compute_cell_means(decoded: DecodedImage) -> UInt8Array | None:
    """Estimate the mean color of each grid cell of `decoded`.

    Return None if the image is small enough that each cell is one pixel.
    """
    pixel_count = math.prod(get_size(decoded.pixels))
    if pixel_count <= MAX_UNSAMPLED_PIXELS:
        return None
    columns, rows = compute_grid_size(decoded.size, SAMPLE_PIXELS)
    factor = min(math.isqrt(pixel_count // SAMPLE_PIXELS), _MAX_OVERSAMPLING_FACTOR)
    if factor > 1:  # Pillow averages by an integer factor several times faster.
        oversampled_pixels = resize_nearest(decoded.pixels, (factor * columns, factor * rows))
        image, profile = prepare_for_resampling(replace(decoded, pixels=oversampled_pixels))
        image = image.reduce(factor)
    else:
        image, profile = prepare_for_resampling(decoded)
        image = image.resize((columns, rows), Image.Resampling.BOX)
    means = np.asarray(image) if image.mode == "RGBX" else image
    return _to_upright_rgba(means, profile, decoded.orientation)


def _crop_to_visible(decoded: DecodedImage) -> DecodedImage:
    """Crop the transparent margins of `decoded` if that at least halves its pixel count.

    Otherwise, small content on a large canvas would cover too few grid cells.
    """
    image, profile = to_pil_image(decoded.pixels, decoded.profile)
    image = normalize_mode(image)
    left, top, right, bottom = image.getchannel("A").getbbox() or (0, 0, 1, 1)
    margin = 1 + min(right - left, bottom - top) // 16
    cropped_size = right - left + 2 * margin, bottom - top + 2 * margin
    if 2 * cropped_size[0] * cropped_size[1] <= image.width * image.height:
        image = image.crop((left - margin, top - margin, right + margin, bottom + margin))
    return replace(decoded, pixels=image, size=image.size, profile=profile)


def _count_colors(decoded: DecodedImage, grid: UInt8Array) -> ColorCounts | None:
    """Return the histogram of visible colors in `decoded`, whose RGBA sample is `grid`.

    Return None if the image has no visible color, or more than MAX_K colors.
    """
    if not has_few_colors(grid):
        return None
    image, profile = to_pil_image(decoded.pixels, decoded.profile)
    # An antialiased edge gives each color up to 256 values of alpha.
    histogram = image.getcolors(MAX_K * 256 if image.has_transparency_data else MAX_K)
    if histogram is None:
        return None
    pixel_counts, pixel_values = zip(*histogram, strict=True)
    color_row = image.crop((0, 0, len(pixel_values), 1))
    color_row.putdata(pixel_values)
    rgba = np.asarray(to_srgb(color_row, profile).convert("RGBA"))[0]
    weights = np.array(pixel_counts) * (rgba[:, 3] / 255)
    rgba, weights = rgba[weights > 0], weights[weights > 0]
    packed_colors, color_indices = np.unique(_pack_rgb(rgba), return_inverse=True)
    if not 0 < len(packed_colors) <= MAX_K:
        return None
    rgb = packed_colors.view(np.uint8).reshape(-1, 4)[:, :3].copy()
    return ColorCounts(rgb, np.bincount(color_indices, weights).astype(np.float64))


def has_few_colors(grid: UInt8Array) -> bool:
    """Return True if the RGBA `grid` has at most MAX_K distinct visible colors."""
    visible_colors = np.sort(_pack_rgb(grid)[grid[..., 3] > 0])
    return bool(np.count_nonzero(np.diff(visible_colors)) < MAX_K)


def _pack_rgb(rgba: UInt8Array) -> UInt32Array:
    """Pack the RGB channels of each pixel in `rgba` into one integer, ignoring alpha."""
    packed_rgb: UInt32Array = rgba.view("<u4")[..., 0] & 0xFFFFFF
    return packed_rgb
