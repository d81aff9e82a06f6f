"""Segmentation of an image's subject, from the saliency network and the fitted background."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from colorcat._utils.jit import inline, kernel
from colorcat.analysis.color_naming.features import TERMS, compute_vividness
from colorcat.analysis.segmentation.background import (
    MAX_STUDIO_NOISE,
    find_background,
    segment_foreground,
)
from colorcat.analysis.segmentation.saliency import OUTPUT_SIZE, Saliency
from colorcat.array_types import BoolArray, Float32Array, UInt8Array, UInt16Array, UInt32Array
from colorcat.color.basic_terms import get_bin_centers, get_flat_vote_fractions, rgb_to_lab_bin
from colorcat.imaging.sample import pack_pixels

_MIN_VISIBLE_PIXEL = 1 << 24  # Alpha is the high byte of a packed pixel.
_COLOR_BIN_COUNT = 1 << 12  # four bits per channel
_SPARSE_SAMPLING_SIZE = 12_000  # pixels; a larger sample has a larger sampling stride
# A missing part of the subject is worse than a fringe of background.
_MIN_SUBJECT_LOGIT = np.float32(-0.25)
# The weight of each color logit in a 3×3 window, relative to the network's logit
_COLOR_WEIGHT = np.float32(1.5 / 9)

# An image has a subject if the odds of a scene are below this value times the subject's area in
# cells. A small subject therefore needs a lower scene logit, which excludes distant people.
_MAX_SCENE_ODDS_PER_CELL = 0.0015
MAX_SCENE_LOGIT = math.log(_MAX_SCENE_ODDS_PER_CELL * OUTPUT_SIZE**2)  # for a subject of any size
# The network was trained mostly on synthetic sunsets and underrates real ones.
_MIN_SUNSET_LOGIT = -4
_MIN_INTERIOR_PROBABILITY = 0.85
_MIN_CONFIRMING_IOU = 0.85  # between an exact mask and the network's
_SMALL_SUBJECT_FRACTION = 0.1  # of the image; the network may miss a smaller subject
# The range of the skin fraction of a fashion model. A portrait has more skin.
_MIN_SKIN_FRACTION, _MAX_SKIN_FRACTION = 0.03, 0.6

# Scenery is green, blue, brown or neutral. These colors, when vivid, usually belong to an object.
_OBJECT_TERMS = ("red", "orange", "yellow", "pink", "purple")
# These thresholds were chosen by viewing images of subjects in front of vivid colors. The network
# outlines an object on a red cloth with more confidence than a car's wheel or a flower's center.
_MIN_VIVID_VOTES = 0.55
_MIN_MASK_CONFIDENCE = 0.88
_MIN_OBJECT_FRACTION = 0.1  # of the image


class Subject(NamedTuple):
    """The result of subject segmentation."""

    saliency_weights: UInt8Array  # (rows, columns): 0 for background, otherwise 1 to 255
    is_sunset: bool = False


class _ExactMask(NamedTuple):
    """A mask from a smooth background or from the alpha channel."""

    mask: BoolArray
    is_reliable: bool  # True if the mask needs no confirmation by the network


def find_subject(pixels: UInt8Array, prediction: Saliency) -> Subject:
    """Segment the subject of RGBA `pixels`, (rows, columns, 4), given the network's `prediction`.

    In a scene with no distinct subject, every visible pixel belongs to the subject.
    """
    packed_pixels, shape = pack_pixels(pixels), pixels.shape[:2]
    subject_logits, skin_logits, paint_logits = prediction.pixel_logits
    subject_map = _compute_sigmoid(subject_logits)
    subject_area = float(subject_map.sum())
    max_scene_odds = _MAX_SCENE_ODDS_PER_CELL * subject_area
    has_subject = subject_area > 1 and prediction.scene_logit < math.log(max_scene_odds)

    exact_mask, network_mask = _find_exact_mask(packed_pixels), None
    if has_subject and not (exact_mask and exact_mask.is_reliable):
        logits = resize_bilinear(subject_logits, *shape)
        network_mask, color_counts = _refine_mask(packed_pixels, logits)

    if exact_mask and (exact_mask.is_reliable or _is_confirmed(exact_mask.mask, network_mask)):
        mask, skin_map = exact_mask.mask, _compute_skin_map(skin_logits, subject_map, subject_area)
        if skin_map.any():
            clothing_mask = mask & (resize_bilinear(skin_map, *shape) < 0.5)
            mask = clothing_mask if clothing_mask.any() else mask
        cell_weights = 1 - skin_map
    elif network_mask is None or is_closeup_detail(network_mask, subject_map, color_counts):
        saliency_weights = _get_scene_weights(*shape) * (packed_pixels >= _MIN_VISIBLE_PIXEL)
        return Subject(saliency_weights, is_sunset=prediction.sunset_logit > _MIN_SUNSET_LOGIT)
    else:
        mask, skin_map = network_mask, _compute_skin_map(skin_logits, subject_map, subject_area)
        cell_weights = subject_map * subject_map * (1 - 0.9 * skin_map)
    if has_subject:
        cell_weights *= _compute_paint_weights(paint_logits, subject_map)
    return Subject(_compute_saliency_weights(mask, resize_bilinear(cell_weights, *shape)))


def is_closeup_detail(
    mask: BoolArray, subject_map: Float32Array, color_counts: Float32Array
) -> bool:
    """Return True if the subject `mask` is only a detail of a vivid object that fills the image.

    Args:
        mask: The subject mask from the saliency network.
        subject_map: The network's subject probability for each of its cells.
        color_counts: The counts of background and subject pixels per color bin, (2, bins).
    """
    is_large = np.count_nonzero(mask) >= _MIN_OBJECT_FRACTION * mask.size
    if is_large and np.vdot(subject_map, subject_map) >= _MIN_MASK_CONFIDENCE * subject_map.sum():
        return False
    background_count, subject_count = color_counts.sum(axis=1).tolist()
    max_votes = _get_vivid_votes().dot(color_counts[0]).max()
    return bool(
        2 * background_count >= subject_count and max_votes > _MIN_VIVID_VOTES * background_count
    )


@cache
def _get_vivid_votes() -> Float32Array:
    """Return the votes for `_OBJECT_TERMS` weighted by chroma, (terms, color bins)."""
    blue, green, red = 16 * np.indices((16, 16, 16)).reshape(3, -1) + 8
    bin_ids = rgb_to_lab_bin(np.column_stack([red, green, blue]))
    _, a, b = get_bin_centers()[bin_ids].T
    votes = get_flat_vote_fractions()[np.isin(TERMS, _OBJECT_TERMS)][:, bin_ids]
    return np.ascontiguousarray(votes * compute_vividness(np.hypot(a, b)), np.float32)


def _find_exact_mask(packed_pixels: UInt32Array) -> _ExactMask | None:
    """Return the subject mask if `packed_pixels` has a smooth or transparent background."""
    background = find_background(packed_pixels)
    if background and (mask := segment_foreground(packed_pixels, background)) is not None:
        # A gradient or a noisy background may be a wall, a sky or blur, so it needs confirmation.
        is_studio = background.is_flat and background.noise < MAX_STUDIO_NOISE
        return _ExactMask(mask, is_reliable=is_studio)
    if min(packed_pixels[0, 0], packed_pixels[-1, -1]) >= _MIN_VISIBLE_PIXEL:
        return None
    alpha = packed_pixels >> 24
    # The threshold excludes semitransparent shadows.
    return _ExactMask(np.asarray(alpha > alpha.max() // 2), is_reliable=True)


def _is_confirmed(mask: BoolArray, network_mask: BoolArray | None) -> bool:
    if network_mask is None:
        return bool(np.count_nonzero(mask) < _SMALL_SUBJECT_FRACTION * mask.size)
    intersection_area = np.count_nonzero(mask & network_mask)
    return bool(intersection_area > _MIN_CONFIRMING_IOU * np.count_nonzero(mask | network_mask))


def _refine_mask(
    packed_pixels: UInt32Array, logits: Float32Array
) -> tuple[BoolArray | None, Float32Array]:
    """Align the network's subject `logits` to the color edges of `packed_pixels`.

    Where a logit is near 0, the pixel is classified by its color.

    Returns:
        The subject mask, or None if the mask is empty, and the sampled counts of background and
        subject pixels per color bin, (2, bins).
    """
    color_bins = np.empty(logits.shape, np.uint16)
    color_counts = np.zeros((2, _COLOR_BIN_COUNT + 1), np.float32)
    stride = 3 if logits.size < _SPARSE_SAMPLING_SIZE else 7
    _count_colors(packed_pixels.ravel(), logits.ravel(), stride, color_bins.ravel(), color_counts)
    color_logits = np.log((color_counts[1] + 1) / (color_counts[0] + 1))
    color_logits[_COLOR_BIN_COUNT] = 0
    mask = np.empty(logits.shape, np.bool_)
    _threshold_logits(logits, color_bins, color_logits, mask)
    return mask if np.count_nonzero(mask) else None, color_counts[:, :_COLOR_BIN_COUNT]


@kernel
def _count_colors(
    packed_pixels: UInt32Array,
    logits: Float32Array,
    stride: int,
    color_bins: UInt16Array,
    color_counts: Float32Array,
) -> None:
    # The extra bin _COLOR_BIN_COUNT is for invisible pixels.
    for index in range(len(packed_pixels)):
        pixel = packed_pixels[index]
        color_bin = pixel >> 4 & 0xF | pixel >> 8 & 0xF0 | pixel >> 12 & 0xF00
        color_bins[index] = color_bin if pixel >> 24 else _COLOR_BIN_COUNT
    for index in range(0, len(packed_pixels), stride):
        color_counts[np.uint8(logits[index] > 0), color_bins[index]] += np.float32(1)


@kernel
def _threshold_logits(
    logits: Float32Array, color_bins: UInt16Array, color_logits: Float32Array, mask: BoolArray
) -> None:
    """Fill `mask` by thresholding `logits` plus the color logits of each pixel's 3×3 window.

    A pixel's color logit is `color_logits` indexed by `color_bins`. Summing over a window
    suppresses isolated pixels.
    """
    row_count, column_count = logits.shape
    padded_row = np.empty(column_count + 2, np.float32)
    row_sums = np.empty(logits.shape, np.float32)
    for y in range(row_count):
        for x in range(column_count):
            padded_row[x + 1] = color_logits[color_bins[y, x]]
        padded_row[0], padded_row[-1] = padded_row[1], padded_row[-2]
        for x in range(column_count):
            row_sums[y, x] = padded_row[x] + padded_row[x + 1] + padded_row[x + 2]
    for y in range(row_count):
        above, below = max(y - 1, 0), min(y + 1, row_count - 1)
        for x in range(column_count):
            window_sum = row_sums[above, x] + row_sums[y, x] + row_sums[below, x]
            is_subject = logits[y, x] + window_sum * _COLOR_WEIGHT > _MIN_SUBJECT_LOGIT
            mask[y, x] = is_subject & (color_bins[y, x] < _COLOR_BIN_COUNT)


def _compute_sigmoid(logits: Float32Array) -> Float32Array:
    return np.asarray(1 / (1 + np.exp(np.minimum(-logits, 80))))  # The limit prevents overflow.


def _compute_paint_weights(paint_logits: Float32Array, subject_map: Float32Array) -> Float32Array:
    """Return the squared probabilities of `paint_logits`, normalized to a maximum of 1.

    The maximum is taken over the cells where `subject_map` exceeds 0.5.
    """
    paint_map = _compute_sigmoid(paint_logits)
    max_paint = max(float((paint_map * (subject_map > 0.5)).max()), 1e-6)
    return np.asarray(np.minimum(paint_map / max_paint, 1) ** 2)


def _compute_skin_map(
    skin_logits: Float32Array, subject_map: Float32Array, subject_area: float
) -> Float32Array:
    """Return the skin probability of each cell, or zeros unless the subject is a fashion model.

    `subject_area` is the sum of `subject_map`. The probabilities from `skin_logits` are dilated
    along the subject's outline, to cover the skin's fringe pixels.
    """
    skin_fraction = np.vdot(subject_map, skin_logits > 0) / (subject_area + 1)
    if not _MIN_SKIN_FRACTION < skin_fraction < _MAX_SKIN_FRACTION:
        return np.zeros_like(subject_map)
    skin_map = _compute_sigmoid(skin_logits)
    dilated_skin = skin_map * (subject_map > 0.5)
    for _ in range(2):  # a separable 3×3 maximum filter
        padded_skin = np.concatenate([dilated_skin[:1], dilated_skin, dilated_skin[-1:]])
        dilated_skin = np.maximum(np.maximum(padded_skin[:-2], padded_skin[2:]), dilated_skin).T
    is_interior = subject_map > _MIN_INTERIOR_PROBABILITY
    return np.where(is_interior, skin_map, np.maximum(skin_map, dilated_skin)).copy(order="C")


@lru_cache(maxsize=64)
def _get_scene_weights(*shape: int) -> UInt8Array:
    return _compute_saliency_weights(np.ones(shape, np.bool_), np.ones(shape, np.float32))


@kernel
def _compute_saliency_weights(mask: BoolArray, pixel_weights: Float32Array) -> UInt8Array:
    """Multiply `pixel_weights` by a Gaussian fitted to the centroid and spread of `mask`.

    The result is from 1 to 255 inside `mask`, and 0 outside.
    """
    row_count, column_count = mask.shape
    area, x_sum, xx_sum, y_sum, yy_sum = 1e-9, 0.0, 0.0, 0.0, 0.0
    for y in range(row_count):
        row_area = row_x_sum = row_xx_sum = np.float32(0)
        for x in range(column_count):
            coverage, position = np.float32(mask[y, x]), np.float32(np.int32(x))
            row_area += coverage
            row_x_sum += coverage * position
            row_xx_sum += coverage * position * position
        x_sum, xx_sum = x_sum + np.float64(row_x_sum), xx_sum + np.float64(row_xx_sum)
        pixel_count = np.float64(row_area)
        area += pixel_count
        y_sum, yy_sum = y_sum + pixel_count * y, yy_sum + pixel_count * y * y
    column_weights = np.empty(column_count, np.float32)
    for x in range(column_count):
        column_weights[x] = _evaluate_gaussian(x, x_sum / area, xx_sum / area)
    saliency_weights = np.empty((row_count, column_count), np.uint8)
    for y in range(row_count):
        row_weight = np.float32(254) * _evaluate_gaussian(y, y_sum / area, yy_sum / area)
        for x in range(column_count):
            weight = np.int32(row_weight * column_weights[x] * pixel_weights[y, x])
            saliency_weights[y, x] = (1 + weight) * mask[y, x]
    return saliency_weights


@inline
def _evaluate_gaussian(position: int, mean: float, mean_square: float) -> np.float32:
    """Evaluate at `position` a unit-peak Gaussian with the moments `mean` and `mean_square`."""
    variance = abs(mean_square - mean * mean) + 1
    return np.float32(math.exp(np.float32(-0.5 * (position - mean) * (position - mean) / variance)))


@kernel
def resize_bilinear(plane: Float32Array, row_count: int, column_count: int) -> Float32Array:
    """Resize a square `plane` to (`row_count`, `column_count`) by bilinear interpolation."""
    input_size = len(plane)
    resized_rows = np.empty((input_size, column_count), np.float32)
    for x in range(column_count):
        left, right, fraction = _get_interpolation_taps(x, column_count, input_size)
        for y in range(input_size):
            left_value = plane[y, left]
            resized_rows[y, x] = left_value + fraction * (plane[y, right] - left_value)
    resized_plane = np.empty((row_count, column_count), np.float32)
    for y in range(row_count):
        top, bottom, fraction = _get_interpolation_taps(y, row_count, input_size)
        for x in range(column_count):
            top_value = resized_rows[top, x]
            resized_plane[y, x] = top_value + fraction * (resized_rows[bottom, x] - top_value)
    return resized_plane


@inline
def _get_interpolation_taps(
    index: int, output_size: int, input_size: int
) -> tuple[np.uint64, np.uint64, np.float32]:
    """Return the two input indices around output `index`, and the weight of the second.

    The axis is resized from `input_size` to `output_size`.
    """
    position = max((index + 0.5) * input_size / output_size - 0.5, 0.0)
    lower_index = int(position)
    upper_index = min(lower_index + 1, input_size - 1)
    return np.uint64(lower_index), np.uint64(upper_index), np.float32(position - lower_index)
