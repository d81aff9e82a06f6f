"""Per-image color statistics, and sorting by hue, lightness or chroma."""

from functools import cache
from typing import NamedTuple

import numpy as np

from colorcat.array_types import Float32Array, IndexArray, UInt8Array, UInt16Array
from colorcat.color.basic_terms import get_bin_colors
from colorcat.color.conversions import srgb_to_perceptual
from colorcat.enums import SortOrder

_BATCH_SIZE = 2048  # images whose swatches fit in the CPU cache
_MAX_GRAY_CHROMA = 4.0  # An image with a lower mean chroma is sorted with the grays.
_START_HUE_DEGREES = 19  # crimson; pinks have smaller angles and are sorted last
_RED_SPAN_DEGREES = 18  # from the start hue to orange
_MIN_BAND_COUNT, _MAX_BAND_COUNT = 12, 48


class ColorStatistics(NamedTuple):
    """Area-weighted means in the perceptual color space, each with one value per image."""

    lightness: Float32Array
    a: Float32Array
    b: Float32Array
    chroma: Float32Array
    # a and b times chroma, so that saturated colors dominate, as they do perceptually
    vivid_a: Float32Array
    vivid_b: Float32Array


def compute_color_statistics(bin_ids: UInt16Array, weights: UInt8Array) -> ColorStatistics:
    """Return the statistics of each row of the slot columns `bin_ids` and `weights`.

    Every statistic of an empty palette is 0.
    """
    bin_statistics = _get_bin_statistics()
    weighted_sums = np.empty((len(bin_ids), 1, bin_statistics.shape[1]), np.float32)
    for start in range(0, len(bin_ids), _BATCH_SIZE):
        rows = slice(start, start + _BATCH_SIZE)
        slot_statistics = bin_statistics.take(bin_ids[rows], axis=0)
        np.matmul(weights[rows, None].astype(np.float32), slot_statistics, out=weighted_sums[rows])
    *statistic_sums, total_weights, _ = weighted_sums[:, 0].T
    return ColorStatistics(*(sums / total_weights.clip(1) for sums in statistic_sums))


@cache
def _get_bin_statistics() -> Float32Array:
    """Return one row per Lab bin: the ColorStatistics fields, followed by two columns of 1.

    The first extra column accumulates the total weight, and the second pads the row to 32 bytes.
    """
    lightness, a, b = srgb_to_perceptual(get_bin_colors()).T
    chroma, ones = np.hypot(a, b), np.ones_like(a)
    columns = [lightness, a, b, chroma, a * chroma, b * chroma, ones, ones]
    return np.stack(columns, axis=1, dtype=np.float32)


def sort_by_color(order: SortOrder, bin_ids: UInt16Array, weights: UInt8Array) -> IndexArray:
    """Return the row indices of the slot columns `bin_ids` and `weights`, sorted by `order`.

    Lightness and chroma are sorted in descending order.
    """
    statistics = compute_color_statistics(bin_ids, weights)
    if order == SortOrder.RAINBOW:
        return _sort_by_hue(statistics)
    sort_keys = statistics.lightness if order == SortOrder.LIGHTNESS else statistics.chroma
    return np.argsort(-sort_keys, kind="stable")


def argsort_integers(keys: IndexArray) -> IndexArray:
    """Return a stable argsort of the non-negative `keys`, several times faster than numpy's.

    The product of the largest key and `len(keys)` must fit an int64.
    """
    return np.sort(keys * len(keys) + np.arange(len(keys))) % len(keys)


def _sort_by_hue(statistics: ColorStatistics) -> IndexArray:
    """Return the image indices of `statistics` sorted by hue band, with the grays last.

    The red band is sorted by descending chroma. Later bands are sorted by lightness in alternating
    directions, so that the last band ends in black.
    """
    band_indices = _assign_hue_bands(statistics)
    band_ranks = (np.bincount(band_indices) > 0).cumsum()[band_indices]  # skips empty bands
    is_descending = (band_ranks.max(initial=0) - band_ranks) % 2 == 0
    sort_keys = np.where(is_descending, -statistics.lightness, statistics.lightness)
    vividness = np.sqrt(np.hypot(statistics.vivid_a, statistics.vivid_b))
    sort_keys = np.where(band_indices == 0, -vividness, sort_keys)
    return np.argsort(1000 * band_ranks + sort_keys, kind="stable")


def _assign_hue_bands(statistics: ColorStatistics) -> IndexArray:
    """Return the hue band index of each image in `statistics`: 0 for red, the highest for gray."""
    band_count = int(np.clip(np.sqrt(len(statistics.chroma)), _MIN_BAND_COUNT, _MAX_BAND_COUNT))
    hues = np.degrees(np.arctan2(statistics.vivid_b, statistics.vivid_a))
    hues = (hues - _START_HUE_DEGREES) % 360
    band_indices = np.ceil((hues - _RED_SPAN_DEGREES).clip(0) * (band_count / 360)).astype(np.intp)
    return np.where(statistics.chroma < _MAX_GRAY_CHROMA, band_count + 1, band_indices)
