"""The color histogram that k-means clusters, and the extra weights of its vivid bins."""

from dataclasses import dataclass

import numpy as np

from colorcat._utils.jit import kernel
from colorcat.array_types import (
    Float32Array,
    Float64Array,
    Int32Array,
    Int64Array,
    UInt8Array,
    UInt32Array,
)
from colorcat.imaging.sample import pack_pixels

_MIN_BITS = 5  # per channel; 4 bits would raise a palette's error by about 1%

_HUE_SECTOR_COUNT = 36
_MUTED_CHROMA, _VIVID_CHROMA_RANGE = 17.0, 9.0  # Vividness rises from 0 to 1 over this range.
_TARGET_HUE_FRACTION = 0.04  # A rare hue is weighted as if it covered this fraction of the image.
_MAX_GAIN = 8.0  # limits the weight of a hue that is so rare that it is probably noise
# A color's weight doubles at the first chroma, and stops increasing at the second.
_DOUBLING_CHROMA, _MAX_WEIGHTED_CHROMA = 19.0, 31.0


@dataclass(frozen=True, eq=False)
class Histogram:
    """The nonempty bins of a uniform grid over the RGB cube."""

    rgb: UInt8Array  # (n, 3), the mean color of each bin
    weights: Float64Array  # (n,), the sum of the opacities of each bin's pixels
    bins: Int32Array  # (rows, columns), each pixel's bin index, or -1 for an invisible pixel


def compute_histogram(pixels: UInt8Array, *, bits: int = _MIN_BITS, min_bins: int = 0) -> Histogram:
    """Bin RGBA `pixels`, (rows, columns, 4), by the high `bits` (5 to 8) of each channel.

    `bits` is increased, up to 8, until there are at least `min_bins` bins.
    """
    packed_pixels = pack_pixels(pixels).ravel()
    bins, bin_count = np.zeros(len(packed_pixels), np.int32), 1
    for total_bits in range(_MIN_BITS, 9):
        added_bits = _MIN_BITS if total_bits == _MIN_BITS else 1
        number_by_key = np.zeros((bin_count << 3 * added_bits) + 1, np.int32)
        bin_count = _split_bins(packed_pixels, bins, number_by_key, 8 - total_bits, added_bits)
        if total_bits >= bits and bin_count >= min_bins:
            break
    rgb, weights = np.empty((bin_count, 3), np.uint8), np.empty(bin_count)
    _average_bins(packed_pixels, bins, np.zeros((bin_count + 1, 4), np.int64), rgb, weights)
    return Histogram(rgb, weights, bins.reshape(pixels.shape[:2]))


@kernel
def _split_bins(
    packed_pixels: UInt32Array, bins: Int32Array, number_by_key: Int32Array, shift: int, bits: int
) -> int:
    """Subdivide `bins` in place by `bits` more bits per channel, and return the new bin count.

    A pixel's key is its old bin index followed by the `bits` bits above `shift` of each channel in
    `packed_pixels`, plus 1. An invisible pixel has key 0. `number_by_key` must be zeroed, and
    receives each key's bin index plus 2, so that 0 marks an unseen key.
    """
    mask, bits, shift = np.uint32((1 << bits) - 1), bits & 7, shift & 7  # allows 32-bit lanes
    for index in range(len(bins)):  # This loop is separate so that it vectorizes.
        pixel = np.uint32(packed_pixels[index] >> shift)
        key = np.uint32(np.uint32(bins[index]) << bits | pixel & mask)
        key = np.uint32(key << bits | pixel >> 8 & mask)
        key = np.uint32(key << bits | pixel >> 16 & mask)
        bins[index] = np.uint32(key + 1) if packed_pixels[index] >> 24 else np.uint32(0)
    number_by_key[0] = last_number = 1
    for index in range(len(bins)):
        key = np.uint32(bins[index])
        number = number_by_key[key]
        if number == 0:
            last_number += 1
            number_by_key[key] = number = last_number
        bins[index] = number - 2
    return last_number - 1


@kernel
def _average_bins(
    packed_pixels: UInt32Array,
    bins: Int32Array,
    sums: Int64Array,
    rgb: UInt8Array,
    weights: Float64Array,
) -> None:
    # Row i + 1 of the zeroed `sums` accumulates bin i. Row 0 is for invisible pixels.
    for index in range(len(bins)):
        pixel, row = np.int64(packed_pixels[index]), np.uint32(bins[index] + 1)
        alpha = pixel >> 24
        sums[row, 0] += alpha * (pixel & 255)
        sums[row, 1] += alpha * (pixel >> 8 & 255)
        sums[row, 2] += alpha * (pixel >> 16 & 255)
        sums[row, 3] += alpha
    for index in range(len(weights)):
        weights[index] = sums[index + 1, 3] / 255
        for channel in range(3):
            rgb[index, channel] = sums[index + 1, channel] / sums[index + 1, 3] + 0.5


@kernel
def emphasize_vivid(points: Float32Array, weights: Float32Array, strength: float) -> Float32Array:
    """Return `weights` increased for high chroma and for rare hues.

    Unweighted k-means averages vivid colors away, because most pixels have low chroma.

    Args:
        points: Colors in the perceptual space, (3, n).
        weights: The weight of each color, (n,).
        strength: The scale of the increase for chroma, in [0, 1].
    """
    point_count, total_weight = len(weights), 0.0
    vividness, hue_sectors = np.empty(point_count, np.float32), np.empty(point_count, np.uint32)
    new_weights = np.empty(point_count, np.float32)
    for index in range(point_count):
        a, b, weight = points[1, index], points[2, index], weights[index]
        chroma = float(np.sqrt(a * a + b * b))
        vividness[index] = min(max((chroma - _MUTED_CHROMA) / _VIVID_CHROMA_RANGE, 0.0), 1.0)
        relative_chroma = min(chroma, _MAX_WEIGHTED_CHROMA) / _DOUBLING_CHROMA
        new_weights[index] = weight * (1 + strength * relative_chroma**4)
        # A diamond angle in (0, 4) orders hues as atan2 does, and is far cheaper.
        normalized_a = a / (abs(a) + abs(b) + 1e-6)
        angle = 1 - normalized_a if b >= 0 else 3 + normalized_a
        hue_sectors[index] = min(angle * (_HUE_SECTOR_COUNT / 4), _HUE_SECTOR_COUNT - 1.0)
        total_weight += weight

    # Each color counts toward its own sector and both adjacent sectors.
    sector_weights = np.empty(_HUE_SECTOR_COUNT, np.float32)
    extra_gains = np.empty(_HUE_SECTOR_COUNT, np.float32)
    for index in range(_HUE_SECTOR_COUNT):
        sector_weights[index] = 1e-9
    for index in range(point_count):
        sector_weights[hue_sectors[index]] += vividness[index] * weights[index]
    for index in range(_HUE_SECTOR_COUNT):
        hue_weight = sector_weights[index - 2] + sector_weights[index - 1] + sector_weights[index]
        gain = _TARGET_HUE_FRACTION * total_weight / hue_weight
        extra_gains[index - 1] = min(max(gain, 1.0), _MAX_GAIN) - 1
    for index in range(point_count):
        new_weights[index] *= 1 + vividness[index] * extra_gains[hue_sectors[index]]
    return new_weights
