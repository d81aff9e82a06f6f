"""The pixel sample of an image, from which its palette is extracted."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np

from colorcat.array_types import Float64Array, UInt8Array, UInt32Array


@dataclass(frozen=True, eq=False)
class ColorCounts:
    """The exact color histogram of an image that has few distinct colors."""

    rgb: UInt8Array  # (n, 3), sRGB, distinct, n <= 256
    weights: Float64Array  # (n,), positive: the pixel count, each pixel times its alpha


class Compression(NamedTuple):
    """Measures of an image's compression loss. An unknown value is NaN."""

    quantization_step: float  # the mean of a JPEG's luma table; 0 if the pixels are exact
    bits_per_pixel: float = math.nan  # of a JPEG's scans, without its metadata


LOSSLESS, UNKNOWN_LOSS = Compression(0), Compression(math.nan)


@dataclass(frozen=True, eq=False)
class Sample:
    """A small upright grid of pixels sampled from an image, in sRGB."""

    pixels: UInt8Array  # (rows, columns, 4), RGBA, C-contiguous, read-only
    width: int  # at full resolution, as displayed
    height: int
    transparent: bool = False  # Some pixel is not fully opaque.
    color_counts: ColorCounts | None = None
    capture_time: datetime | None = None  # naive local time
    # The mean color of each cell of `pixels`. None if each cell is one decoded pixel.
    averaged_pixels: UInt8Array | None = None
    compression: Compression = LOSSLESS

    def __post_init__(self) -> None:
        for grid in self.pixels, self.averaged_pixels:
            if grid is not None:
                grid.flags.writeable = False  # Kernels compile once for each array type.


def pack_pixels(pixels: UInt8Array) -> UInt32Array:
    """Return a read-only view of (..., 4) RGBA `pixels` as one little-endian uint32 each."""
    packed_pixels: UInt32Array = np.ascontiguousarray(pixels).view("<u4")[..., 0]
    packed_pixels.flags.writeable = False  # Kernels compile once for each array type.
    return packed_pixels
