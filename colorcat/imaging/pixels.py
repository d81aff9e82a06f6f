"""The three forms of decoded pixels: a PIL image, an 8-bit array and a Raster."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from colorcat.array_types import Float32Array, UInt8Array
from colorcat.imaging.color_management.rgb_spaces import RgbColorSpace

type Samples = NDArray[Any]  # (height, width, channels), with any dtype and strides
type Size = tuple[int, int]  # width, height
type Pixels = Image.Image | Raster | UInt8Array  # An array is RGB or RGBA.

_BAND_PIXELS = 2**14  # Small enough for the temporaries to stay in the CPU cache.


@dataclass(frozen=True, eq=False)
class Raster:
    """A decoder's samples at their original bit depth.

    Conversion to 8 bits is deferred until after subsampling, and then happens in the same step as
    the transfer function.
    """

    samples: Samples  # the channels of `mode`, optionally followed by alpha
    mode: str  # L, RGB, CMYK or LAB
    white: float  # the sample value of full intensity, or of full ink coverage
    black: float = 0  # exceeds `white` in an inverted image
    premultiplied: bool = False

    @property
    def max_alpha(self) -> float:
        """The sample value of full opacity."""
        is_float = self.samples.dtype.kind == "f"
        return infer_full_scale(self.samples[..., -1:]) if is_float else max(self.white, self.black)

    def to_uint8(self, space: RgbColorSpace | None) -> UInt8Array:
        """Return the samples as uint8, converted from `space` to sRGB if `space` is given."""
        is_standard_range = (self.black, self.white, self.premultiplied) == (0, 255, False)
        if self.samples.dtype == np.uint8 and is_standard_range and space is None:
            return self.samples
        output = np.empty(self.samples.shape, np.uint8)
        band_height, max_alpha = max(1, _BAND_PIXELS // self.samples.shape[1]), self.max_alpha
        for y in range(0, len(output), band_height):
            rows = slice(y, y + band_height)
            self._convert_band(self.samples[rows], output[rows], space, max_alpha)
        return output

    @np.errstate(all="ignore")
    def _convert_band(
        self, band: Samples, output: UInt8Array, space: RgbColorSpace | None, max_alpha: float
    ) -> None:
        color_channel_count, black, white = len(self.mode), self.black, self.white
        if space and space.limited_range:
            code_value_step = (white + 1) / 256 if white >= 255 else white / 255
            black, white = 16 * code_value_step, 235 * code_value_step
        signal = band[..., :color_channel_count].astype(np.float32)
        signal -= black
        signal *= 1 / (white - black)
        if band.shape[2] > color_channel_count:
            alpha = band[..., color_channel_count:].astype(np.float32)
            opacity = _clip_to_unit_range(alpha / np.float32(max_alpha))
            output[..., color_channel_count:] = opacity * 255 + 0.5
            if self.premultiplied:
                signal /= opacity
        signal = _clip_to_unit_range(signal)
        output[..., :color_channel_count] = space.to_srgb(signal) if space else signal * 255 + 0.5


def wrap_samples(
    samples: Samples, white: float | None = None, *, premultiplied: bool = False
) -> UInt8Array | Raster:
    """Wrap gray or RGB `samples`, with optional alpha, as Pixels.

    Args:
        samples: Array of shape (height, width) or (height, width, 1 to 4).
        white: The sample value of full intensity. None infers it from `samples`.
        premultiplied: Whether the color channels are multiplied by alpha.
    """
    samples = np.atleast_3d(samples)
    mode = "RGB" if samples.shape[2] >= 3 else "L"
    white = white or infer_full_scale(samples[..., : len(mode)])
    is_rgb8 = samples.dtype == np.uint8 and (mode, white, premultiplied) == ("RGB", 255, False)
    return samples if is_rgb8 else Raster(samples, mode, white, premultiplied=premultiplied)


def apply_color_key(samples: Samples, color_key: list[int], white: int) -> UInt8Array | Raster:
    """Add an alpha channel to gray or RGB `samples`, whose full-scale value is `white`.

    Pixels that equal `color_key` become transparent, and all other pixels are opaque.
    """
    alpha = (samples != color_key).any(axis=2, keepdims=True) * samples.dtype.type(white)
    return wrap_samples(np.concatenate([samples, alpha], axis=2), white)


def infer_full_scale(samples: Samples) -> float:
    """Return the value that represents full intensity in `samples`.

    The value is the dtype's maximum for uint8 and uint16, and 1 for floats unless most samples
    exceed 2. Otherwise it is the maximum of the smallest common integer range that holds `samples`.
    """
    dtype = samples.dtype
    if dtype.kind == "b":
        return 1
    if dtype.kind == "u" and dtype.itemsize <= 2:
        return int(np.iinfo(dtype).max)
    stride = max(1, min(samples.shape[:2]) // 256)
    positive_values = samples[::stride, ::stride]
    positive_values = positive_values[np.isfinite(positive_values) & (positive_values > 0)]
    if dtype.kind == "f" and 2 * np.count_nonzero(positive_values > 2) <= len(positive_values):
        return 1
    max_value = positive_values.max(initial=0)
    common_scales = 255, 65535, 2**31 - 1, 2**32 - 1
    return next((scale for scale in common_scales if max_value <= scale), float(max_value))


def _clip_to_unit_range(signal: Float32Array) -> Float32Array:
    return np.fmin(np.fmax(signal, 0, out=signal), 1, out=signal)  # NaN becomes 0.


def get_size(pixels: Pixels) -> Size:
    """Return the width and height of `pixels`."""
    if isinstance(pixels, Image.Image):
        return pixels.size
    height, width = (pixels.samples if isinstance(pixels, Raster) else pixels).shape[:2]
    return width, height


def view_as_image(pixels: UInt8Array, mode: str) -> Image.Image:
    """Return `pixels` as a PIL image in `mode` (L, RGBX or CMYK), sharing memory if contiguous."""
    return Image.frombuffer(mode, get_size(pixels), np.ascontiguousarray(pixels), "raw", mode, 0, 1)


def is_rgba_array(pixels: Pixels) -> TypeGuard[UInt8Array]:
    """Return True if `pixels` is an array with four channels."""
    return isinstance(pixels, np.ndarray) and pixels.shape[2] == 4


def has_alpha(pixels: Pixels) -> bool:
    """Return True if `pixels` has an alpha channel or a transparent color, even if unused."""
    if isinstance(pixels, Image.Image):
        return pixels.has_transparency_data
    if isinstance(pixels, Raster):
        return bool(pixels.samples.shape[2] > len(pixels.mode))
    return is_rgba_array(pixels)


def map_samples(pixels: Samples | Raster, transform: Callable[[Samples], Samples]) -> Pixels:
    """Apply `transform` to the sample array of `pixels`, keeping a Raster's other fields."""
    if isinstance(pixels, Raster):
        return replace(pixels, samples=transform(pixels.samples))
    return transform(pixels)
