"""CIEDE2000 and nearest-color searches on arrays. coloraide compares only one pair in each call."""

import numpy as np
from scipy.spatial import KDTree

from colorcat.array_types import Float32Array, Float64Array, IndexArray, Int32Array, UInt8Array
from colorcat.color.conversions import srgb_to_lab, srgb_to_perceptual

_CANDIDATE_COUNT = 3  # The perceptual space approximates CIEDE2000, so few candidates suffice.


def compute_ciede2000(lab1: Float64Array, lab2: Float64Array) -> Float64Array:
    """Return the CIEDE2000 of `lab1` and `lab2`, (..., 3) (Sharma, Wu and Dalal, 2005)."""
    (l1, a1, b1), (l2, a2, b2) = np.moveaxis(lab1, -1, 0), np.moveaxis(lab2, -1, 0)
    a_scale = 1.5 - _compute_chroma_weight((np.hypot(a1, b1) + np.hypot(a2, b2)) / 2) / 2
    c1, c2 = np.hypot(a_scale * a1, b1), np.hypot(a_scale * a2, b2)
    h1, h2 = np.arctan2(b1, a_scale * a1), np.arctan2(b2, a_scale * a2)
    hue_difference = (h2 - h1 + np.pi) % (2 * np.pi) - np.pi
    hue, chroma = (h1 + hue_difference / 2) % (2 * np.pi), (c1 + c2) / 2
    hue_weight = (
        1
        - 0.17 * np.cos(hue - np.radians(30))
        + 0.24 * np.cos(2 * hue)
        + 0.32 * np.cos(3 * hue + np.radians(6))
        - 0.20 * np.cos(4 * hue - np.radians(63))
    )
    squared_offset = ((l1 + l2) / 2 - 50) ** 2
    delta_l = (l2 - l1) / (1 + 0.015 * squared_offset / np.sqrt(20 + squared_offset))
    delta_c = (c2 - c1) / (1 + 0.045 * chroma)
    delta_h = 2 * np.sqrt(c1 * c2) * np.sin(hue_difference / 2) / (1 + 0.015 * chroma * hue_weight)
    angle = np.radians(60) * np.exp(-(((np.degrees(hue) - 275) / 25) ** 2))
    rotation = -2 * _compute_chroma_weight(chroma) * np.sin(angle)
    return np.asarray(np.sqrt(delta_l**2 + delta_c**2 + delta_h**2 + rotation * delta_c * delta_h))


def find_nearest_colors(rgb: UInt8Array, colors: UInt8Array) -> tuple[IndexArray, Float64Array]:
    """Return, for each of `rgb`, (..., 3), the nearest index in `colors` and its CIEDE2000."""
    distinct_rgb, _, inverse = count_colors(rgb)
    ranks = list(range(1, min(_CANDIDATE_COUNT, len(colors)) + 1))
    tree = KDTree(srgb_to_perceptual(colors))
    candidates = np.asarray(tree.query(srgb_to_perceptual(distinct_rgb), ranks)[1])
    differences = compute_ciede2000(
        srgb_to_lab(distinct_rgb)[:, None], srgb_to_lab(colors)[candidates]
    )
    nearest_indices = candidates[np.arange(len(candidates)), differences.argmin(axis=1)]
    return nearest_indices[inverse], differences.min(axis=1)[inverse]


def count_colors(rgb: UInt8Array) -> tuple[UInt8Array, IndexArray, Int32Array]:
    """Return the distinct colors of `rgb`, (..., 3), the count of each, and the inverse indices."""
    red, green, blue = np.moveaxis(rgb, -1, 0).astype(np.int32)
    packed_rgb = red << 16 | green << 8 | blue
    distinct_values, counts = np.unique(packed_rgb, return_counts=True)
    index_by_value = np.empty(2**24, np.int32)  # This is several times as fast as `return_inverse`.
    index_by_value[distinct_values] = np.arange(len(distinct_values))
    distinct_rgb = (distinct_values[:, None] >> np.array([16, 8, 0])).astype(np.uint8)
    return distinct_rgb, counts, index_by_value[packed_rgb]


def find_nearest_blends(rgb: Float32Array, start: Float32Array, ends: UInt8Array) -> Float32Array:
    """Return the mixture of `start` and one of `ends`, (k, 3), that is nearest to each of `rgb`.

    `rgb` has shape (n, 3), and `start` has shape (3,) or (n, 3). Distance is Euclidean in sRGB.
    """
    segment_vectors, offsets = ends - start[..., None, :], (rgb - start)[:, None]
    squared_lengths = np.maximum(np.vecdot(segment_vectors, segment_vectors), 1)
    fractions = np.vecdot(offsets, segment_vectors) / squared_lengths
    residuals = offsets - np.clip(fractions, 0, 1)[..., None] * segment_vectors
    nearest_indices = np.vecdot(residuals, residuals).argmin(axis=1)
    return np.asarray(rgb - residuals[np.arange(len(rgb)), nearest_indices], np.float32)


def _compute_chroma_weight(chroma: Float64Array) -> Float64Array:
    seventh_power = np.square(np.square(chroma) * chroma) * chroma
    return np.sqrt(seventh_power / (seventh_power + 25.0**7))
