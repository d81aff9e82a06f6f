"""Per-swatch means of the subject mask, the saliency weight and seven texture features.

The means are taken over a grid of at most about 6,000 cells, so an image and its
thumbnail have similar features. Texture is computed from luma and is invariant to mirroring.
"""

from functools import lru_cache

import numpy as np

from colorcat._utils.jit import inline, kernel
from colorcat.array_types import Float32Array, Int32Array, UInt8Array, UInt32Array
from colorcat.imaging.sample import pack_pixels
from colorcat.palette import TEXTURE_FEATURE_COUNT

_CELL_COUNT = 96 * 64
_TAP_COUNT = 3  # per axis, in the resampling filter
_MARGIN = 2  # cells; the radius of the texture neighborhood
_FIELD_COUNT = 2 + TEXTURE_FEATURE_COUNT  # a swatch's `subject`, `focus` and `traits`
_DEFAULT_MEANS = (255, 128, 0, 0, 128, 128, 128, 0, 128)  # of a swatch that is in no cell


def measure_cells(
    pixels: UInt8Array,
    saliency_weights: UInt8Array,
    bins: Int32Array,
    bin_labels: Int32Array,
    k: int,
) -> tuple[UInt8Array, Int32Array]:
    """Summarize the cells of an image by swatch and by histogram bin.

    Args:
        pixels: RGBA pixels, (rows, columns, 4).
        saliency_weights: Each pixel's weight, which is 0 in the background.
        bins: Each pixel's histogram bin index, or -1 for an invisible pixel.
        bin_labels: The swatch index of each bin.
        k: The number of swatches.

    Returns:
        Each swatch's `subject`, `focus` and `traits` fields, (k, 9), and each bin's area, area
        inside the subject and saliency-weighted area, (bins, 3).
    """
    grid_shape = _get_grid_shape(bins.shape)
    row_taps, column_taps = map(_compute_filter_taps, bins.shape, grid_shape, strict=True)
    luma = np.empty((len(row_taps[0]), len(column_taps[0])), np.float32)
    _resample_luma(pack_pixels(pixels), *row_taps, *column_taps, luma)
    features = np.empty((2, *grid_shape), np.uint32)
    _compute_texture_features(luma, features)
    sums, means = np.zeros((k, _FIELD_COUNT + 1), np.int32), np.empty((k, _FIELD_COUNT), np.uint8)
    bin_weights = np.zeros((len(bin_labels), 3), np.int32)
    saliency_weights, bins = np.ascontiguousarray(saliency_weights), np.ascontiguousarray(bins)
    feature_bytes = features.view(np.uint8)
    _sum_cells(feature_bytes, saliency_weights, bins, bin_labels, sums, means, bin_weights)
    return means, bin_weights


def _get_grid_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    scale = min(1.0, (_CELL_COUNT / (shape[0] * shape[1])) ** 0.5)
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


@lru_cache(maxsize=256)
def _compute_filter_taps(pixel_count: int, cell_count: int) -> tuple[UInt32Array, Float32Array]:
    """Return the indices and weights of a box filter from `pixel_count` to `cell_count` samples.

    The first and last cells are repeated _MARGIN times.
    """
    pixels_per_cell = pixel_count / cell_count
    # Pixels on a cell's boundary blur it, so the filter is narrower than the cell.
    filter_width = np.clip(pixels_per_cell**2 - 2, 1, (_TAP_COUNT - 1) ** 2) ** 0.5
    centers = np.arange(-_MARGIN, cell_count + _MARGIN).clip(0, cell_count - 1)[:, None] + 0.5
    filter_starts = centers * pixels_per_cell - filter_width / 2
    indices = np.floor(filter_starts) + np.arange(_TAP_COUNT)
    filter_ends = filter_starts + filter_width
    overlaps = np.minimum(indices + 1, filter_ends) - np.maximum(indices, filter_starts)
    weights = overlaps.clip(0) / filter_width
    return indices.clip(0, pixel_count - 1).astype(np.uint32), weights.astype(np.float32)


@kernel
def _resample_luma(
    packed_pixels: UInt32Array,
    row_indices: UInt32Array,
    row_weights: Float32Array,
    column_indices: UInt32Array,
    column_weights: Float32Array,
    luma: Float32Array,
) -> None:
    row_luma = np.empty(packed_pixels.shape[1], np.float32)
    for row in range(len(row_indices)):
        source_rows = row_indices[row, 0], row_indices[row, 1], row_indices[row, 2]
        weights = row_weights[row, 0], row_weights[row, 1], row_weights[row, 2]
        for x in range(len(row_luma)):
            row_luma[x] = (
                weights[0] * _compute_luma_over_gray(packed_pixels[source_rows[0], x])
                + weights[1] * _compute_luma_over_gray(packed_pixels[source_rows[1], x])
                + weights[2] * _compute_luma_over_gray(packed_pixels[source_rows[2], x])
            )
        for column in range(len(column_indices)):
            weighted_sum = np.float32(0)
            for tap in range(_TAP_COUNT):
                weighted_sum += column_weights[column, tap] * row_luma[column_indices[column, tap]]
            luma[row, column] = weighted_sum


@inline
def _compute_luma_over_gray(pixel: np.uint32) -> np.float32:
    """Return the luma of the packed `pixel` composited on mid gray, relative to that gray."""
    channel_sum = np.int32((pixel & 255) + (pixel >> 7 & 510) + (pixel >> 16 & 255))
    return np.float32(np.int32((channel_sum - 512) * np.int32(pixel >> 24))) * np.float32(1 / 1020)


@kernel
def _compute_texture_features(luma: Float32Array, features: UInt32Array) -> None:
    """Fill `features`, (2, rows, columns), with the texture of `luma`, one feature per byte."""
    for y in range(features.shape[1]):
        for x in range(features.shape[2]):
            center = luma[y + 2, x + 2]
            west, east = luma[y + 2, x + 1] - center, luma[y + 2, x + 3] - center
            north, south = luma[y + 1, x + 2] - center, luma[y + 3, x + 2] - center
            northwest, southeast = luma[y + 1, x + 1] - center, luma[y + 3, x + 3] - center
            northeast, southwest = luma[y + 1, x + 3] - center, luma[y + 3, x + 1] - center
            outer_change = abs(luma[y + 2, x] - center) + abs(luma[y + 2, x + 4] - center)
            outer_change += abs(luma[y, x + 2] - center) + abs(luma[y + 4, x + 2] - center)

            # The absolute change along each direction
            horizontal, vertical = abs(west) + abs(east), abs(north) + abs(south)
            diagonal = abs(northwest) + abs(southeast)
            antidiagonal = abs(northeast) + abs(southwest)
            axial_change = horizontal + vertical
            total_change = axial_change + diagonal + antidiagonal
            net_change = west + east + north + south + northwest + southeast + northeast + southwest
            min_change = min(min(horizontal, vertical), min(diagonal, antidiagonal))
            max_difference = max(
                max(max(abs(west), abs(east)), max(abs(north), abs(south))),
                max(max(abs(northwest), abs(southeast)), max(abs(northeast), abs(southwest))),
            )
            vertical_bias = _compute_ratio(horizontal - vertical, axial_change, 0, 6)
            diagonal_bias = _compute_ratio(diagonal - antidiagonal, diagonal + antidiagonal, 0, 6)

            # Edge density is 0 in flat areas and along straight edges.
            edge_density = _compute_ratio(min_change, min_change, 0, 8)
            squared_change = total_change * total_change
            contrast = _compute_ratio(squared_change, squared_change, 0, 57_600)
            # The blob response is high at spots and low on gradients.
            blob_response = _compute_ratio(abs(net_change), total_change, 4, 8)
            uniformity = _compute_ratio(total_change, np.float32(8) * max_difference, 4, 8)
            fine_scale_ratio = _compute_ratio(axial_change, axial_change + outer_change, 2, 4)
            verticality = max(vertical_bias, np.float32(0))
            axis_alignment = _compute_ratio(
                abs(vertical_bias) - abs(diagonal_bias), np.float32(0), 1, 2
            )

            features[0, y, x] = _pack_bytes(edge_density, contrast, blob_response, uniformity)
            features[1, y, x] = _pack_bytes(
                fine_scale_ratio, verticality, axis_alignment, np.float32(0)
            )


@inline
def _compute_ratio(
    numerator: np.float32, denominator: np.float32, bias: int, damping: int
) -> np.float32:
    """Return (`numerator` + `bias`) / (`denominator` + `damping`) in single precision."""
    return (numerator + np.float32(bias)) / (denominator + np.float32(damping))


@inline
def _pack_bytes(a: np.float32, b: np.float32, c: np.float32, d: np.float32) -> np.uint32:
    """Scale `a`, `b`, `c` and `d` from [0, 1] to bytes, and pack them with `a` lowest."""
    return np.uint32(_to_byte(a) | _to_byte(b) << 8 | _to_byte(c) << 16 | _to_byte(d) << 24)


@inline
def _to_byte(fraction: np.float32) -> np.int32:
    return np.int32(fraction * np.float32(255) + np.float32(0.5))


@kernel
def _sum_cells(
    feature_bytes: UInt8Array,
    saliency_weights: UInt8Array,
    bins: Int32Array,
    bin_labels: Int32Array,
    sums: Int32Array,
    means: UInt8Array,
    bin_weights: Int32Array,
) -> None:
    # `sums` and `bin_weights` start at zero. The last column of `sums` counts the cells.
    row_count, column_count = feature_bytes.shape[1], feature_bytes.shape[2] // 4
    # Each step is a quarter of a cell, in 16.16 fixed-point pixels.
    row_step, column_step = (len(bins) << 14) // row_count, (bins.shape[1] << 14) // column_count
    for row in range(row_count):
        for column in range(column_count):
            # The sampled pixel's position in a cell alternates, to reduce aliasing with patterns.
            y = np.uint64((4 * row + 1 + 2 * (column & 1)) * row_step >> 16)
            x = np.uint64((4 * column + 1 + 2 * (row & 1)) * column_step >> 16)
            if bins[y, x] < 0:
                continue
            bin_index, saliency = np.uint32(bins[y, x]), saliency_weights[y, x]
            label, subject_area = np.uint32(bin_labels[bin_index]), 255 if saliency else 0
            bin_weights[bin_index, 0] += 255
            bin_weights[bin_index, 1] += subject_area
            bin_weights[bin_index, 2] += saliency
            sums[label, 0] += subject_area
            sums[label, 1] += saliency
            for index in range(TEXTURE_FEATURE_COUNT):
                byte_index = np.uint64(4 * column + (index & 3))
                sums[label, 2 + index] += feature_bytes[index >> 2, row, byte_index]
            sums[label, _FIELD_COUNT] += 1
    for swatch_index in range(len(means)):
        cell_count = sums[swatch_index, _FIELD_COUNT]
        for index in range(means.shape[1]):
            mean = sums[swatch_index, index] / cell_count + 0.5
            means[swatch_index, index] = mean if cell_count else _DEFAULT_MEANS[index]
