"""Decoding of in-memory sources: numpy arrays and PIL images."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from colorcat.errors import InvalidValueError
from colorcat.imaging.color_management.rgb_spaces import (
    ColorProfile,
    create_cicp_space,
    create_gamma_space,
)
from colorcat.imaging.decoding import DecodedImage, DecodeOptions
from colorcat.imaging.exif import Exif, apply_exif, read_exif
from colorcat.imaging.pixels import Pixels, apply_color_key, wrap_samples

_SAMPLE_EDGE_LENGTH = 256  # The value range is estimated from about this many rows and columns.
_MAX_OVERSHOOT = 0.25  # of full scale; resampling and sharpening stay within it
_MAX_NEGATIVE_FRACTION = 0.01
_MAX_HIGHLIGHT_FRACTION = 0.25
_MAX_STANDARD_SCORE = 8  # Normalized values stay below it, and an image in 0 to 255 exceeds it.


def validate_image_array(array: NDArray[Any]) -> None:
    """Validate that `array` has exactly one interpretation as an image.

    Raises:
        InvalidValueError: `array` has an invalid shape or dtype, may be a list of colors, or
            appears to be normalized by a mean and a standard deviation.
    """
    has_image_shape = array.ndim == 2 or (array.ndim == 3 and 1 <= array.shape[2] <= 4)
    if not has_image_shape or array.dtype.kind not in "buif":
        raise InvalidValueError(
            "an image array holds numbers in the shape (height, width) or (height, width, 1 to 4), "
            f"not {array.dtype} in {array.shape}"
        )
    if array.ndim == 2 and array.shape[1] in (3, 4):
        raise InvalidValueError(
            f"an array of shape {array.shape} is ambiguous: pass array[None] for a list of "
            "colors, or array[..., None] for a grayscale image"
        )
    if array.dtype.kind in "if":
        _validate_value_range(array)


def _validate_value_range(array: NDArray[Any]) -> None:
    row_step, column_step = (
        math.ceil(length / _SAMPLE_EDGE_LENGTH) or 1 for length in array.shape[:2]
    )
    sampled_values = np.atleast_3d(array)[::row_step, ::column_step, :3]
    sampled_values = sampled_values[np.isfinite(sampled_values)]
    if not sampled_values.size:
        return
    min_value, max_value = float(sampled_values.min()), float(sampled_values.max())
    is_small_scale = max_value < _MAX_STANDARD_SCORE
    negative_limit = -_MAX_OVERSHOOT * (1 if is_small_scale else max_value)
    is_centered = np.mean(sampled_values < negative_limit) > _MAX_NEGATIVE_FRACTION
    # A bright image has no negative values after normalization, but many between 1 and 3.
    is_between_scales = (
        array.dtype.kind == "f"
        and is_small_scale
        and np.mean(sampled_values > 1 + _MAX_OVERSHOOT) > _MAX_HIGHLIGHT_FRACTION
    )
    if is_centered or is_between_scales:
        raise InvalidValueError(
            f"the image array's values span {min_value:.3g} to {max_value:.3g}, "
            "not 0 to 1 or 0 to 255: "
            "undo any normalization (array * std + mean), or scale and clip the values"
        )


def decode_pil_image(image: Image.Image, options: DecodeOptions) -> DecodedImage:
    """Load the current frame, profile and EXIF of `image`, within the limits of `options`."""
    # Load before reading EXIF: loading a TIFF applies its orientation and removes the tag.
    pixels = load_frame(image, options)
    exif = Exif()
    with suppress(Exception):
        exif = read_exif(image.getexif().tobytes())
    is_lossy = image.format in ("JPEG", "MPO")
    decoded = DecodedImage(pixels, image.size, _get_color_profile(image), lossy=is_lossy)
    return apply_exif(decoded, exif)


def load_frame(image: Image.Image, options: DecodeOptions, *, white: int | None = None) -> Pixels:
    """Load the current frame of `image`, within the limits of `options`.

    `white` is the maximum value of high-bit-depth gray. None infers it from the samples.
    """
    is_high_bit_depth = image.mode.startswith(("I", "F"))
    options.check_limits(image.size, 12 if is_high_bit_depth else 4)
    image.load()
    if not is_high_bit_depth:
        return image
    gray_samples, color_key = np.atleast_3d(np.asarray(image)), image.info.get("transparency")
    if color_key is None:
        return wrap_samples(gray_samples, white)
    return apply_color_key(gray_samples, [color_key], 65535)


def decode_array(array: NDArray[Any], options: DecodeOptions) -> DecodedImage:
    """Wrap the gray or RGB `array` without copying it, within the limits of `options`."""
    validate_image_array(array)
    height, width = array.shape[:2]
    options.check_limits((width, height), 8)
    return DecodedImage(wrap_samples(array), (width, height))


def _get_color_profile(image: Image.Image) -> ColorProfile:
    profile = image.info.get("icc_profile")
    if profile and isinstance(profile, bytes):
        return profile
    if nclx := image.info.get("nclx_profile"):  # from pillow-heif
        return create_cicp_space(nclx["color_primaries"], nclx["transfer_characteristics"])
    if image.format == "PNG" and "srgb" not in image.info:
        return create_gamma_space(image.info.get("gamma", 0), image.info.get("chromaticity", ()))
    return None
