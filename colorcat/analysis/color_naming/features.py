"""The input features of the color naming model: soft histograms of an image's colors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from colorcat._utils.jit import inline, kernel
from colorcat.array_types import (
    BoolArray,
    Float32Array,
    Float64Array,
    Int32Array,
    Int64Array,
    UInt8Array,
    UInt16Array,
)
from colorcat.color.basic_terms import (
    LAB_BIN_COUNT,
    get_bin_centers,
    get_flat_vote_fractions,
    rgb_to_lab_bin,
)
from colorcat.enums import ColorClass
from colorcat.palette import PaletteBatch

TERMS = list(ColorClass)
TERM_COUNT, TEAL = len(TERMS), TERMS.index(ColorClass.TEAL)
MIN_TEAL_RATIO = 0.6  # of the votes for green or blue, which overlap teal

_GRAY_STEP_COUNT = 11
_LIGHTNESS_NODE_COUNT, _HUE_NODE_COUNT = 6, 14  # of a polar grid over CIELAB
_RING_CHROMAS = (1.5, 8, 20, 40, 70)
_VIVID_CHROMA, _MAX_VIVIDNESS = 40, 1.5
_MIN_BIN_FRACTION = 1 / 200  # of the image and its subject; smaller bins are subsampled
_MAX_FLAT_EDGE_DENSITY = 20.0  # of 255
_MAX_FLAT_DEVIATION = 3  # of CIELAB lightness; one color with noise
_MIN_SUBJECT_FRACTION = 0.01  # of the image; a smaller subject does not determine the name
_MAX_SUBJECT_FRACTION = 0.995  # of the image; a larger subject is a scene

# A feature row starts with two summaries: the saliency-weighted subject and the background. Each
# has the terms' votes, the votes weighted by chroma, and a lightness histogram of the grays.
VOTES = slice(0, TERM_COUNT)
VIVID_VOTES = slice(TERM_COUNT, 2 * TERM_COUNT)
GRAYS = slice(2 * TERM_COUNT, None)
SUMMARY_SIZE = 2 * TERM_COUNT + _GRAY_STEP_COUNT
BACKGROUND_VOTES = slice(SUMMARY_SIZE, SUMMARY_SIZE + TERM_COUNT)
_SUMMARY_ENTRY_COUNT = 2 * TERM_COUNT + 2  # One color adds to two steps of the gray histogram.
# The remaining columns are the subject's fraction of the image, a flag for a scene with no distinct
# subject, the fraction of the subject where each term has the most votes, and the subject's polar
# grid.
SUBJECT_FRACTION = 2 * SUMMARY_SIZE
IS_SCENE = SUBJECT_FRACTION + 1
LEADING_FRACTIONS = slice(IS_SCENE + 1, IS_SCENE + 1 + TERM_COUNT)
_GRID_START = LEADING_FRACTIONS.stop
FEATURE_COUNT = _GRID_START + _LIGHTNESS_NODE_COUNT * (len(_RING_CHROMAS) - 1) * _HUE_NODE_COUNT


@dataclass(frozen=True, eq=False)
class WeightedColors:
    """The concatenated colors of several images: their swatches or their histogram bins."""

    rgb: UInt8Array  # (n, 3)
    weights: Float32Array  # (n, 3): area, area inside the subject, and saliency-weighted area
    offsets: Int64Array  # Image i has the colors offsets[i] : offsets[i + 1].
    is_flat: BoolArray  # per image: the subject has no texture
    is_sunset: BoolArray  # per image; always False for colors from a palette

    @classmethod
    def from_palettes(cls, batch: PaletteBatch) -> Self:
        """Create weighted colors from the swatches of each palette in `batch`."""
        swatches, is_flat = batch.swatches, _find_flat_subjects(batch)
        fractions = np.column_stack(
            [255 - swatches["frame"], swatches["subject"], swatches["focus"]]
        )
        weights = fractions * swatches["weight"][:, None]
        return cls(swatches["rgb"].copy(), weights, batch.offsets, is_flat, np.zeros_like(is_flat))

    @classmethod
    def from_bins(
        cls,
        bin_colors: Sequence[UInt8Array],
        bin_weights: Sequence[Int32Array],
        batch: PaletteBatch,
        is_sunset: BoolArray,
    ) -> Self:
        """Create weighted colors from the histograms of several images.

        `bin_colors`, `bin_weights`, `is_sunset` and the palette `batch` have one element per image.
        Low-weight bins are subsampled, and the retained weights are scaled up to compensate.
        """
        rgb, weights = np.concatenate(bin_colors), np.concatenate(bin_weights, dtype=np.float32)
        offsets = np.cumsum([0, *map(len, bin_colors)])
        retained_count = _subsample_colors(rgb, weights, offsets)
        is_flat = _find_flat_subjects(batch)
        return cls(rgb[:retained_count], weights[:retained_count], offsets, is_flat, is_sunset)


class _LookupTables(NamedTuple):
    """The features of each Lab bin, as a sparse matrix with a fixed number of entries per row."""

    row_by_color: UInt16Array  # indexed by 6 bits each of red, green and blue
    columns: UInt16Array  # (rows, entries)
    values: Float32Array  # (rows, entries)


def compute_naming_features(colors: WeightedColors) -> tuple[Float32Array, BoolArray]:
    """Return the features of `colors`, (images, FEATURE_COUNT), and a mask of flat-color images."""
    features = np.zeros((len(colors.is_flat), FEATURE_COUNT + 2), np.float32)
    _add_features(features, colors.rgb, colors.weights, colors.offsets, *_build_lookup_tables())
    mean_lightness, mean_squared_lightness = features[:, FEATURE_COUNT:].T
    has_one_color = mean_squared_lightness - mean_lightness**2 < _MAX_FLAT_DEVIATION**2
    return features[:, :FEATURE_COUNT], colors.is_flat | has_one_color


def compute_vividness(chroma: Float64Array) -> Float64Array:
    """Return the factor by which a color of CIELAB `chroma` scales its vivid votes."""
    return np.minimum(chroma / _VIVID_CHROMA, _MAX_VIVIDNESS)


def _find_flat_subjects(batch: PaletteBatch) -> BoolArray:
    swatches = batch.swatches
    excess_density = swatches["subject"] * (swatches["traits"][:, 0] - _MAX_FLAT_EDGE_DENSITY)
    return np.bincount(batch.palette_indices, swatches["weight"] * excess_density, len(batch)) < 0


@kernel
def _subsample_colors(rgb: UInt8Array, weights: Float32Array, offsets: Int64Array) -> int:
    """Compact `rgb` and `weights` to a systematic sample of each image's colors, in place.

    Updates the images' `offsets`, and returns the number of retained colors.
    """
    retained_count = stop = 0
    for image_index in range(len(offsets) - 1):
        start, stop = stop, offsets[image_index + 1]
        total_area, _, total_saliency = _sum_weights(weights, start, stop)
        cumulative_probability = 0.5
        for index in range(start, stop):
            fraction = (weights[index, 0] / total_area + 3 * weights[index, 2] / total_saliency) / 4
            probability = min(fraction / _MIN_BIN_FRACTION, 1.0)
            cumulative_probability += probability
            if cumulative_probability >= 1:
                for column in range(3):
                    rgb[retained_count, column] = rgb[index, column]
                    weights[retained_count, column] = weights[index, column] / probability
                retained_count += 1
                cumulative_probability -= 1
        offsets[image_index + 1] = retained_count
    return retained_count


@inline
def _sum_weights(weights: Float32Array, start: int, stop: int) -> tuple[float, float, float]:
    """Sum each column of `weights` from row `start` to `stop`, plus an epsilon to avoid zero."""
    total_area = subject_area = total_saliency = 1e-12
    for index in range(start, stop):
        total_area += weights[index, 0]
        subject_area += weights[index, 1]
        total_saliency += weights[index, 2]
    return total_area, subject_area, total_saliency


@kernel
def _add_features(
    features: Float32Array,
    rgb: UInt8Array,
    weights: Float32Array,
    offsets: Int64Array,
    row_by_color: UInt16Array,
    columns: UInt16Array,
    values: Float32Array,
) -> None:
    for image_index in range(len(features)):
        start, stop = offsets[image_index], offsets[image_index + 1]
        total_area, subject_area, total_saliency = _sum_weights(weights, start, stop)
        is_tiny_subject = subject_area < _MIN_SUBJECT_FRACTION * total_area or total_saliency < 1e-9
        is_scene = is_tiny_subject or subject_area > _MAX_SUBJECT_FRACTION * total_area
        if stop > start:  # An image with no colors keeps a row of zeros.
            subject_fraction = 1 if is_tiny_subject else subject_area / total_area
            features[image_index, SUBJECT_FRACTION] = subject_fraction
            features[image_index, IS_SCENE] = is_scene
        for index in range(start, stop):
            row = row_by_color[rgb[index, 0] >> 2, rgb[index, 1] >> 2, rgb[index, 2] >> 2]
            area = weights[index, 0]
            saliency_fraction = weights[index, 2] / total_saliency
            subject_weight = area / total_area if is_tiny_subject else saliency_fraction
            if subject_weight > 0:
                for entry_index in range(columns.shape[1]):
                    increment = np.float32(subject_weight) * values[row, entry_index]
                    features[image_index, columns[row, entry_index]] += increment
            background_area = area - weights[index, 1]
            if background_area > 0 and not is_scene:
                background_weight = np.float32(background_area / (total_area - subject_area))
                for entry_index in range(_SUMMARY_ENTRY_COUNT):
                    column = np.uint64(SUMMARY_SIZE + columns[row, entry_index])
                    features[image_index, column] += background_weight * values[row, entry_index]


@cache
def _build_lookup_tables() -> _LookupTables:
    """Tabulate each color's features, and its lightness and squared lightness as extra columns."""
    channel_values = np.arange(2, 256, 4, dtype=np.uint8)
    colors = np.stack(np.meshgrid(*[channel_values] * 3, indexing="ij"), axis=-1)
    # Converting one slice at a time keeps the temporary arrays in the CPU cache.
    bin_ids = np.array([rgb_to_lab_bin(color_slice) for color_slice in colors])
    is_in_gamut = np.bincount(bin_ids.ravel(), minlength=LAB_BIN_COUNT) > 0
    lightness, a, b = get_bin_centers()[is_in_gamut].T
    votes, chroma = get_flat_vote_fractions()[:, is_in_gamut], np.hypot(a, b)
    ring = np.interp(chroma, _RING_CHROMAS, range(len(_RING_CHROMAS)))
    hue = np.arctan2(b, a) / (2 * np.pi) % 1 * _HUE_NODE_COUNT
    is_teal = votes[TEAL] > MIN_TEAL_RATIO * votes.max(axis=0)

    # Each entry is a pair of a feature column and its value, both broadcast over the Lab bins.
    entries: list[tuple[ArrayLike, ArrayLike]] = [
        *enumerate([*votes, *votes * compute_vividness(chroma)]),
        *(
            (GRAYS.start + node, fraction * np.maximum(1 - ring / 2, 0))
            for node, fraction in _interpolate_nodes(lightness / 10, _GRAY_STEP_COUNT)
        ),
        (LEADING_FRACTIONS.start + np.where(is_teal, TEAL, votes.argmax(axis=0)), 1),
        (FEATURE_COUNT, lightness),
        (FEATURE_COUNT + 1, lightness**2),
    ]
    lightness_position = (lightness - 10) / 80 * (_LIGHTNESS_NODE_COUNT - 1)
    for corner in product(
        _interpolate_nodes(ring, len(_RING_CHROMAS)),
        _interpolate_nodes(lightness_position, _LIGHTNESS_NODE_COUNT),
        _interpolate_nodes(hue, _HUE_NODE_COUNT + 1),
    ):
        (ring_node, lightness_node, hue_node), fractions = zip(*corner, strict=True)
        circle_index = np.maximum(ring_node - 1, 0) * _LIGHTNESS_NODE_COUNT + lightness_node
        column = _GRID_START + circle_index * _HUE_NODE_COUNT + hue_node % _HUE_NODE_COUNT
        entries.append((column, np.prod(fractions, axis=0) * (ring_node > 0)))  # Ring 0 is gray.
    columns, values = np.empty((2, len(lightness), len(entries)), np.float32)
    for index, entry in enumerate(entries):
        columns[:, index], values[:, index] = entry
    row_by_color = (is_in_gamut.cumsum() - 1).astype(np.uint16).take(bin_ids)
    return _LookupTables(row_by_color, columns.astype(np.uint16), values.copy())


def _interpolate_nodes(
    positions: Float64Array, node_count: int
) -> list[tuple[Int64Array, Float64Array]]:
    """Return the lower and upper (node index, weight) that linearly interpolate `positions`.

    `positions` is clipped to a grid of `node_count` nodes at the integers from 0.
    """
    positions = positions.clip(0, node_count - 1)
    lower_nodes = np.minimum(positions.astype(np.int64), node_count - 2)
    return [(lower_nodes, lower_nodes + 1 - positions), (lower_nodes + 1, positions - lower_nodes)]
