"""Error diffusion (Floyd and Steinberg 1976), in serpentine order."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from colorcat._utils.jit import inline, kernel
from colorcat.analysis.kmeans import find_nearest_centers
from colorcat.array_types import Float32Array, Int32Array, UInt8Array

_TABLE_BITS = 6  # Per channel. The lookup error is diffused with the quantization error.
_CHANNEL_SHIFT = 8 - _TABLE_BITS


def dither_pixels(pixels: UInt8Array, palette: UInt8Array) -> UInt8Array:
    """Return (height, width) palette indices whose local average approximates `pixels`.

    Distance is measured in RGB, like the error. In any other space, the error that accumulates
    outside the gamut of `palette` produces a wrong hue, such as red in a black that is too dark.
    """
    lookup_table = find_nearest_centers(_compute_cell_centers(), palette.astype(np.float32))
    height, width, _ = pixels.shape
    indices = np.empty((height, width), np.uint8)
    row_errors = np.zeros((width + 2) * 3, np.int32)  # in sixteenths, with one pixel of padding
    rows, palette_values = pixels.reshape(height, -1), palette.astype(np.int32).ravel()
    _diffuse_errors(rows, lookup_table.astype(np.uint8), palette_values, row_errors, indices)
    return indices


@cache
def _compute_cell_centers() -> Float32Array:
    cell_origins = np.indices((2**_TABLE_BITS,) * 3, np.float32).reshape(3, -1) * 2**_CHANNEL_SHIFT
    return np.asarray(cell_origins + 2**_CHANNEL_SHIFT // 2, np.float32)


@inline
def _load_triple(channel_values: NDArray[np.integer], offset: int) -> tuple[int, int, int]:
    index = np.uint64(offset)  # An unsigned index skips the wraparound check.
    red, green = channel_values[index], channel_values[index + np.uint64(1)]
    return int(red), int(green), int(channel_values[index + np.uint64(2)])


@inline
def _add_error(channel_value: int, previous_error: int, upper_sixteenths: int) -> int:
    return min(max(channel_value + (7 * previous_error + upper_sixteenths + 8 >> 4), 0), 255)


@kernel
def _diffuse_errors(
    rows: UInt8Array,
    lookup_table: UInt8Array,
    palette_values: Int32Array,
    row_errors: Int32Array,
    indices: UInt8Array,
) -> None:
    height, width = indices.shape
    channel_count = rows.shape[1] // width
    for y in range(height):
        row, row_indices = rows[y], indices[y]
        x, x_step = (width - 1, -1) if y % 2 else (0, 1)
        previous_error = earlier_error = (0, 0, 0)  # of the last two pixels
        for _ in range(width):
            color, upper_error = (
                _load_triple(row, x * channel_count),
                _load_triple(row_errors, 3 * x + 3),
            )
            red = _add_error(color[0], previous_error[0], upper_error[0])
            green = _add_error(color[1], previous_error[1], upper_error[1])
            blue = _add_error(color[2], previous_error[2], upper_error[2])
            cell = (red >> _CHANNEL_SHIFT << _TABLE_BITS | green >> _CHANNEL_SHIFT) << _TABLE_BITS
            index = lookup_table[np.uint64(cell | blue >> _CHANNEL_SHIFT)]
            row_indices[np.uint64(x)] = index
            entry = _load_triple(palette_values, 3 * index)
            error = red - entry[0], green - entry[1], blue - entry[2]
            if channel_count == 4 and row[np.uint64(4 * x + 3)] == 0:
                error = (0, 0, 0)  # A transparent pixel must not affect visible pixels.
            for channel in range(3):  # The pixel below the previous pixel has all of its error now.
                row_errors[np.uint64(3 * (x - x_step) + 3 + channel)] = (
                    3 * error[channel] + 5 * previous_error[channel] + earlier_error[channel]
                )
            earlier_error, previous_error = previous_error, error
            x += x_step
        for channel in range(3):
            last_offset = 3 * (x - x_step) + 3 + channel
            row_errors[last_offset] = 5 * previous_error[channel] + earlier_error[channel]
