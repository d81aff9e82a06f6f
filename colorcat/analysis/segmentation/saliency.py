"""Inference for a small convolutional network that predicts an image's subject.

tools/saliency trains the network. Feature maps are float32 arrays of shape (images, size, size,
channels).
"""

from collections.abc import Sequence
from functools import cache
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np

from colorcat._utils.jit import inline, kernel
from colorcat.analysis.segmentation.simd import (
    LANE_COUNT,
    broadcast,
    load_broadcast,
    load_vector,
    maximum,
    multiply_add,
    store_vector,
)
from colorcat.array_types import Float32Array, UInt8Array, UInt32Array
from colorcat.imaging.sample import pack_pixels

WEIGHTS_FILE = Path(__file__).with_name("saliency.npz")
OUTPUT_SIZE = 32  # The input is resampled to twice this size.

_BATCH_SIZE = 4  # images whose feature maps fit in the CPU cache together
_RESIDUAL_COUNTS = (1, 2, 3)  # blocks after each downsampling step
_COORDINATES = np.linspace(-1, 1, OUTPUT_SIZE)
# The input channels are the red, green and blue of four pixels, then the row and the column.
_EMPTY_PATCHES = np.zeros((1, OUTPUT_SIZE, OUTPUT_SIZE, 14), np.float32)
_EMPTY_PATCHES[..., 12], _EMPTY_PATCHES[..., 13] = _COORDINATES[:, None], _COORDINATES
_RELU, _LINEAR = 0.0, -np.inf  # lower bounds of a layer's output
# Global average pooling of the 4×4 bottleneck. The mean is repeated in 2×2 cells, because
# `_apply_conv` processes four cells at a time.
_POOLING_WEIGHTS = np.full((2 * 2, 4 * 4), 1 / 16, np.float32)
_NO_SUBJECT_LOGITS = np.full((3, OUTPUT_SIZE, OUTPUT_SIZE), -20, np.float32)
_CACHE_LINE_SIZE = 64  # bytes


class Saliency(NamedTuple):
    """The saliency network's output logits."""

    # Three planes of (OUTPUT_SIZE, OUTPUT_SIZE): subject, skin (including the head) and paint.
    # Paint is the surface that determines an object's color name, such as a car's body but not its
    # wheels. The skin and paint planes are valid only inside the subject.
    pixel_logits: Float32Array
    scene_logit: float  # high if the image has no distinct subject
    sunset_logit: float


def predict_saliency(
    images: Sequence[UInt8Array], max_scene_logit: float = np.inf
) -> list[Saliency]:
    """Return the network's logits for each of the RGBA `images`, (rows, columns, 4).

    If an image's scene logit exceeds `max_scene_logit`, the decoder is skipped and the pixel logits
    indicate no subject.
    """
    batches = batched(images, _BATCH_SIZE, strict=False)
    return [saliency for batch in batches for saliency in _run_network(batch, max_scene_logit)]


def _run_network(images: Sequence[UInt8Array], max_scene_logit: float) -> list[Saliency]:
    get_next_layer = iter(_load_layers()).__next__

    def apply_pointwise(feature_maps: Float32Array, min_output: float = _RELU) -> Float32Array:
        panels = get_next_layer()  # With a stride of 0, the depthwise panels are ignored.
        return _apply_conv(feature_maps, panels, 0, panels, min_output)

    def apply_separable(feature_maps: Float32Array, stride: int = 1) -> Float32Array:
        return _apply_conv(feature_maps, get_next_layer(), stride, get_next_layer(), _RELU)

    def add_residual(feature_maps: Float32Array) -> None:
        feature_maps += apply_pointwise(apply_separable(feature_maps), _LINEAR)

    patches = _EMPTY_PATCHES.repeat(len(images), axis=0)
    for index, pixels in enumerate(images):
        _fill_patch_colors(pack_pixels(pixels), patches[index])
    feature_maps = apply_pointwise(patches)
    skip_connections = []
    for residual_count in _RESIDUAL_COUNTS:
        skip_connections.append(feature_maps)
        feature_maps = apply_separable(feature_maps, stride=2)
        for _ in range(residual_count):
            add_residual(feature_maps)
    channel_means = _POOLING_WEIGHTS @ feature_maps.reshape(len(images), 4 * 4, -1)
    context = apply_pointwise(channel_means.reshape(len(images), 2, 2, -1))
    image_logits = apply_pointwise(context, _LINEAR)[:, 0, 0, :2].tolist()

    # The decoder runs only for the images that may have a subject.
    indices = [index for index, logits in enumerate(image_logits) if logits[0] <= max_scene_logit]
    pixel_logits = {}
    if indices:
        feature_maps = apply_separable((feature_maps + context[:, :1, :1]).take(indices, axis=0))
        for level, all_skip_maps in enumerate(reversed(skip_connections)):
            skip_maps = all_skip_maps.take(indices, axis=0)
            _add_upsampled_maps(skip_maps, feature_maps)
            if level == 0:
                add_residual(skip_maps)
            feature_maps = apply_separable(skip_maps)
        planes = apply_pointwise(feature_maps, _LINEAR).transpose(0, 3, 1, 2)[:, :3].copy()
        pixel_logits = dict(zip(indices, planes, strict=True))
    return [
        Saliency(pixel_logits.get(index, _NO_SUBJECT_LOGITS), *logits)
        for index, logits in enumerate(image_logits)
    ]


@cache
def _load_layers() -> list[Float32Array]:
    with np.load(WEIGHTS_FILE) as file:
        return [_pack_weights(weights) for weights in file.values()]


def _pack_weights(weights: Float32Array) -> Float32Array:
    """Rearrange (taps, outputs) `weights` into aligned panels: (panels, taps, LANE_COUNT).

    A convolution then reads each panel sequentially. The last panel is padded with zeros.
    """
    padded_weights = np.pad(weights, [(0, 0), (0, -weights.shape[1] % LANE_COUNT)])
    buffer = np.empty(4 * padded_weights.size + _CACHE_LINE_SIZE, np.uint8)
    aligned_buffer = buffer[-buffer.ctypes.data % _CACHE_LINE_SIZE :][: 4 * padded_weights.size]
    panels = aligned_buffer.view(np.float32).reshape(-1, len(weights), LANE_COUNT)
    panels[...] = padded_weights.reshape(len(weights), -1, LANE_COUNT).swapaxes(0, 1)
    return panels


@kernel
def _fill_patch_colors(packed_pixels: UInt32Array, patches: Float32Array) -> None:
    """Fill `patches` with 2×2 blocks of `packed_pixels`, composited on white and resampled.

    Each resampled pixel is the mean of four source pixels, scaled to [-2, 2].
    """
    row_count, column_count = packed_pixels.shape
    columns = np.empty(4 * OUTPUT_SIZE, np.uint32)
    resampled_row = np.empty(2 * OUTPUT_SIZE, np.float32)
    taps = np.empty((4, 2 * OUTPUT_SIZE), np.uint32)
    for index in range(len(columns)):
        columns[index] = (2 * index + 1) * column_count // (8 * OUTPUT_SIZE)
    for y in range(2 * OUTPUT_SIZE):
        for tap in range(4):
            row = np.uint64((4 * y + (tap & 2) + 1) * row_count // (8 * OUTPUT_SIZE))
            for x in range(2 * OUTPUT_SIZE):
                taps[tap, x] = packed_pixels[row, columns[2 * x + (tap & 1)]]
        for channel in range(3):
            for x in range(2 * OUTPUT_SIZE):
                darkness = _get_darkness(taps[0, x], channel) + _get_darkness(taps[1, x], channel)
                darkness += _get_darkness(taps[2, x], channel) + _get_darkness(taps[3, x], channel)
                resampled_row[x] = np.float32(2) - darkness * np.float32(1 / 255**2)
            for x in range(2 * OUTPUT_SIZE):
                input_channel = np.uint64(4 * channel + 2 * (y & 1) + (x & 1))
                patches[y >> 1, x >> 1, input_channel] = resampled_row[x]


@inline
def _get_darkness(pixel: np.uint32, channel: int) -> np.float32:
    """Return the complement of one `channel` of the packed `pixel`, times the pixel's alpha."""
    return np.float32(np.uint8(~pixel >> 8 * channel)) * np.float32(np.uint8(pixel >> 24))


@kernel
def _apply_conv(
    feature_maps: Float32Array,
    depthwise_panels: Float32Array,
    stride: int,
    panels: Float32Array,
    min_output: float,
) -> Float32Array:
    """Return the 1×1 convolution of `feature_maps` with `panels`, clamped below at `min_output`.

    Unless `stride` is 0, a convolution with `depthwise_panels` comes first. The first tap of each
    of `panels` is the bias. Four cells are accumulated at a time.
    """
    if stride:
        feature_maps = _apply_depthwise_conv(feature_maps, depthwise_panels, stride)
    image_count, map_size, _, input_count = feature_maps.shape
    panel_count, tap_count, _ = panels.shape
    output_count, lower_bound = panel_count * LANE_COUNT, broadcast(np.float32(min_output))
    output = np.empty((image_count, map_size, map_size, output_count), np.float32)
    for panel_index in range(panel_count):
        weight_index = panel_index * tap_count * LANE_COUNT
        for block_index in range(image_count * map_size * map_size // 4):
            sum_a = sum_b = sum_c = sum_d = load_vector(panels, weight_index)
            for channel in range(input_count):
                weights = load_vector(panels, weight_index + (channel + 1) * LANE_COUNT)
                index = 4 * block_index * input_count + channel
                input_a = load_broadcast(feature_maps, index)
                input_b = load_broadcast(feature_maps, index + input_count)
                input_c = load_broadcast(feature_maps, index + 2 * input_count)
                input_d = load_broadcast(feature_maps, index + 3 * input_count)
                sum_a = multiply_add(input_a, weights, sum_a)
                sum_b = multiply_add(input_b, weights, sum_b)
                sum_c = multiply_add(input_c, weights, sum_c)
                sum_d = multiply_add(input_d, weights, sum_d)
            index = 4 * block_index * output_count + panel_index * LANE_COUNT
            store_vector(output, index, maximum(sum_a, lower_bound))
            store_vector(output, index + output_count, maximum(sum_b, lower_bound))
            store_vector(output, index + 2 * output_count, maximum(sum_c, lower_bound))
            store_vector(output, index + 3 * output_count, maximum(sum_d, lower_bound))
    return output


@inline
def _apply_depthwise_conv(
    feature_maps: Float32Array, panels: Float32Array, stride: int
) -> Float32Array:
    """Return the zero-padded 3×3 convolution of `feature_maps` with `panels`, at `stride`."""
    image_count, map_size, _, channel_count = feature_maps.shape
    output_size, zeros = map_size // stride, broadcast(np.float32(0))
    output = np.empty((image_count, output_size, output_size, channel_count), np.float32)
    for y in range(image_count * output_size):  # The images are stacked vertically.
        top = y % output_size * stride - 1
        for x in range(output_size):
            left = x * stride - 1
            is_inner = (top >= 0) & (left >= 0) & (top + 2 < map_size) & (left + 2 < map_size)
            for panel_index in range(len(panels)):
                channel, accumulator = panel_index * LANE_COUNT, zeros
                for tap_index in range(9):
                    dy, column = tap_index // 3, left + tap_index % 3
                    if is_inner or (0 <= top + dy < map_size and 0 <= column < map_size):
                        cell_index = (y * stride - 1 + dy) * map_size + column
                        inputs = load_vector(feature_maps, cell_index * channel_count + channel)
                        weights = load_vector(panels, 9 * channel + tap_index * LANE_COUNT)
                        accumulator = multiply_add(inputs, weights, accumulator)
                store_vector(output, (y * output_size + x) * channel_count + channel, accumulator)
    return output


@kernel
def _add_upsampled_maps(target: Float32Array, feature_maps: Float32Array) -> None:
    """Add `feature_maps`, upsampled bilinearly by a factor of 2, to `target` in place."""
    image_count, map_size, _, channel_count = feature_maps.shape
    for y in range(2 * map_size * image_count):  # The images are stacked vertically.
        first_row = y // (2 * map_size) * map_size
        last_row = first_row + map_size - 1
        for x in range(2 * map_size):
            # The directions, -1 or 1, from the nearest input cell to the second nearest
            y_direction, x_direction = 2 * (y & 1) - 1, 2 * (x & 1) - 1
            for channel in range(0, channel_count, LANE_COUNT):
                target_index = (y * 2 * map_size + x) * channel_count + channel
                accumulator = load_vector(target, target_index)
                for tap_index in range(4):  # The first tap is the nearest cell.
                    dy, dx = tap_index >> 1, tap_index & 1
                    row = min(max((y + dy * y_direction) >> 1, first_row), last_row)
                    column = min(max((x + dx * x_direction) >> 1, 0), map_size - 1)
                    cell_index = row * map_size + column
                    inputs = load_vector(feature_maps, cell_index * channel_count + channel)
                    weight = broadcast(np.float32((3 - 2 * dy) * (3 - 2 * dx) / 16))
                    accumulator = multiply_add(inputs, weight, accumulator)
                store_vector(target, target_index, accumulator)
