"""Rendering of a decoded image as upright sRGB at a given size."""

import numpy as np
from PIL import Image

from colorcat.array_types import UInt8Array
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
from colorcat.imaging.pixels import Raster, get_size, is_rgba_array, view_as_image
from colorcat.imaging.subsampling import resize_nearest

_OVERSAMPLING_FACTOR = 4  # Raster samples kept per output pixel along each axis


def render_array(decoded: DecodedImage, max_size: int) -> UInt8Array:
    """Return `decoded` as an upright sRGB array, with no edge longer than `max_size` pixels.

    An array that needs no conversion is returned without a copy.
    """
    pixels = decoded.pixels
    is_upright_srgb = decoded.orientation == 1 and not needs_conversion(decoded.profile)
    if isinstance(pixels, np.ndarray) and is_upright_srgb and max(pixels.shape[:2]) <= max_size:
        return pixels
    return np.asarray(render_pil_image(decoded, max_size))


def render_pil_image(decoded: DecodedImage, max_size: int) -> Image.Image:
    """Return `decoded` as upright sRGB, with no edge longer than `max_size` pixels."""
    width, height = get_size(decoded.pixels)
    scale = min(1, max_size / max(width, height))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    reduction_factor = min(width // size[0], height // size[1])
    if isinstance(decoded.pixels, Raster) and reduction_factor > _OVERSAMPLING_FACTOR:
        oversampled_size = _OVERSAMPLING_FACTOR * size[0], _OVERSAMPLING_FACTOR * size[1]
        decoded.pixels = resize_nearest(decoded.pixels, oversampled_size)
    image, profile = prepare_for_resampling(decoded)
    if size != image.size:
        image = image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
    return apply_orientation(to_srgb(image, profile), decoded.orientation)


def prepare_for_resampling(decoded: DecodedImage) -> tuple[Image.Image, ColorProfile]:
    """Return `decoded` in a mode that Pillow can resample, and the color profile still to apply."""
    pixels = decoded.pixels
    if is_rgba_array(pixels) and (decoded.lossy or is_opaque(pixels)):
        return view_as_image(pixels, "RGBX"), decoded.profile
    image, profile = to_pil_image(pixels, decoded.profile)
    if image.mode == "LAB":  # Pillow would blend its signed channels as unsigned.
        return to_srgb(image, profile), None
    image = normalize_mode(image)
    if image.mode.endswith("A") and is_opaque(image):
        image = image.convert(image.mode.removesuffix("A"))
    return image, profile
