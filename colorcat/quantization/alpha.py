"""Transparency in indexed images: masking the background, and fitting alpha into the palette."""

import numpy as np
from numpy.typing import NDArray

from colorcat.array_types import IndexArray, UInt8Array
from colorcat.imaging.sample import Sample
lazy from colorcat.analysis.pipeline import find_subject_inside_border
lazy from colorcat.analysis.segmentation.matte import compute_alpha_matte

_MAX_ENTRY_COUNT = 256
_MIN_TRANSLUCENT_ENTRY_COUNT = 32  # More are reserved as the translucent pixel fraction grows.
_PIXELS_PER_CHUNK = 2**20  # Bounds the temporary array of np.bincount.
_MIN_VISIBLE_FRACTION = 0.05  # For a sparser image, a sample may cover only a part.


def remove_background(pixels: UInt8Array, sample: Sample) -> UInt8Array:
    """Return `pixels` as read-only RGBA, with alpha 0 outside the subject detected in `sample`."""
    original_alpha = pixels[..., 3] if pixels.shape[2] == 4 else np.uint8(255)
    if np.mean(original_alpha > 0) < _MIN_VISIBLE_FRACTION:
        return pixels
    subject_mask = find_subject_inside_border(sample.pixels).saliency_weights > 0
    alpha = np.minimum(compute_alpha_matte(pixels, subject_mask), original_alpha)
    masked_pixels = np.dstack([pixels[..., :3], alpha])
    masked_pixels.flags.writeable = False
    return masked_pixels


def compute_max_color_count(alpha: UInt8Array) -> int:
    """Return the largest k that leaves enough palette entries for the values in `alpha`."""
    alpha_counts = _count_values(alpha, 256)
    translucent_fraction = alpha_counts[1:-1].sum() / max(int(alpha_counts[1:].sum()), 1)
    reserved_count = min(
        _MIN_TRANSLUCENT_ENTRY_COUNT + int(_MAX_ENTRY_COUNT * translucent_fraction),
        _MAX_ENTRY_COUNT // 2,
    )
    return _MAX_ENTRY_COUNT - min(int(np.count_nonzero(alpha_counts)) - 1, reserved_count)


def merge_alpha(
    indices: UInt8Array, palette: UInt8Array, alpha: UInt8Array
) -> tuple[UInt8Array, UInt8Array]:
    """Merge `alpha` into the indexed image defined by `indices` and `palette`.

    Alpha values of 0 and 255 are preserved. Intermediate values are exact if 256 entries suffice.

    Returns:
        The new indices, of shape (height, width), and the RGBA palette, of shape (n, 4).
    """
    packed_keys = (indices * (alpha > 0)).astype(np.uint16) << 8 | alpha
    pixel_counts = _count_values(packed_keys, 256 * len(palette))
    used_keys = np.flatnonzero(pixel_counts)
    rgba = np.column_stack([palette[used_keys >> 8], used_keys & 255]).astype(np.uint8)
    selected_rows, entry_indices = _select_entries(rgba, pixel_counts[used_keys], used_keys >> 8)
    entry_by_key = np.zeros(len(pixel_counts), np.uint8)
    entry_by_key[used_keys] = entry_indices
    return entry_by_key[packed_keys], rgba[selected_rows]


def _count_values(values: NDArray[np.integer], bin_count: int) -> IndexArray:
    rows_per_chunk = 1 + _PIXELS_PER_CHUNK // values.shape[1]
    counts = np.zeros(bin_count, np.intp)
    for start in range(0, len(values), rows_per_chunk):
        counts += np.bincount(values[start : start + rows_per_chunk].ravel(), minlength=bin_count)
    return counts


def _select_entries(
    rgba: UInt8Array, pixel_counts: IndexArray, color_indices: IndexArray
) -> tuple[IndexArray, IndexArray]:
    """Return the rows of `rgba` that become palette entries, and each row's nearest entry.

    The transparent row and the most opaque row for each of `color_indices` are selected first. Each
    further row has the largest error, weighted by `pixel_counts`.
    """
    if len(rgba) <= _MAX_ENTRY_COUNT:
        return np.arange(len(rgba)), np.arange(len(rgba))
    opacity = rgba[:, 3] / np.float32(255)
    premultiplied_rgb = rgba[:, :3].T * opacity
    rgb_over_white = premultiplied_rgb + 255 * (1 - opacity)
    composites = np.ascontiguousarray(np.vstack([premultiplied_rgb, rgb_over_white]))
    required_rows = np.flatnonzero((np.diff(color_indices, append=-1) != 0) | (opacity == 0))
    selected_rows, entry_indices = np.empty(_MAX_ENTRY_COUNT, np.intp), np.empty(len(rgba), np.intp)
    min_errors = np.full(len(rgba), np.inf, np.float32)
    for entry_index in range(_MAX_ENTRY_COUNT):
        is_required = entry_index < len(required_rows)
        row = required_rows[entry_index] if is_required else np.argmax(min_errors * pixel_counts)
        selected_rows[entry_index] = row
        squared_errors = np.square(composites - composites[:, row, None]).sum(axis=0)
        entry_indices[squared_errors < min_errors] = entry_index
        np.minimum(min_errors, squared_errors, out=min_errors)
    return selected_rows, entry_indices
