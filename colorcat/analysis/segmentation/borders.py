"""Detection of borders: mats, letterbox bars and the margins of a scan.

A border consists of uniform strips with a straight inner edge. Skies, backgrounds and the stripes
of a flag are uniform too, so a wide strip counts only if the opposite side has a matching one, and
no strip counts around flat artwork.

A color difference is the maximum over red, green and blue, in 8-bit sRGB values.
"""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from colorcat._utils.jit import inline, kernel
from colorcat.array_types import UInt8Array, UInt32Array
from colorcat.imaging.sample import pack_pixels

type Window = tuple[slice, slice]  # rows and columns
type _Box = tuple[int, int, int, int]  # top, bottom, left and right, as slice bounds
# One side of a box in a flattened image: the index of its first pixel, the stride and the number of
# the lines parallel to it, and the stride and the number of the pixels in each line
type Side = tuple[int, int, int, int, int]
type _Depths = tuple[int, ...]  # at the top, bottom, left and right; empty if there is no border

_COLOR_TOLERANCE = 24  # Colors that differ by no more than this are the same.
_OUTLIER_THRESHOLD = 2 * _COLOR_TOLERANCE

_SAMPLES_PER_LINE = 48
_MAX_OUTLIER_COUNT = 2  # samples of a uniform line that may have another color
_NOISE_THRESHOLD, _MAX_NOISE = 3, 8
# Compression leaves ringing beside an edge, over this many lines and up to this fraction of the
# edge's contrast.
_RINGING_WIDTH, _RINGING_RATIO = 12, 0.12
_MAX_STRIP_FRACTION, _MAX_SKEW = 0.38, 0.025  # fractions of the image's size
_GRID_SIZE = 24  # samples per axis, for flatness

_MIN_CONTENT_SIZE = 16  # pixels
_MAX_NESTED_BORDERS = 3  # such as bars around a mat around a keyline
_MAX_SCAN_MARGIN = 0.07  # fraction of the image's longer side
_MAX_SINGLE_MARGIN = 0.05  # fraction of the shorter side; a margin on one side only may be a sky
_MIN_CONTENT_FRACTION = 0.35  # of the area inside a mat
_MAX_DEPTH_RATIO = 5  # admits an instant print's bottom margin, but not a sky opposite a keyline
_MAX_LIGHT_BAR_FRACTION = 0.6  # both bars together
_COMPLETE_EDGE, _STRONG_EDGE, _PARTIAL_EDGE = 0.9, 0.7, 0.25  # values of `edge_fraction`
_MAX_FLATNESS, _MAX_RIM_UNIFORMITY = 0.75, 0.55
_MAX_NEUTRAL_RANGE, _MAX_BLACK_VALUE = 48, 24  # 8-bit sRGB values

# numba compiles another copy of a kernel for each narrower integer type it receives.
_to_int64 = cast(Callable[[object], int], np.int64)


class _Strip(NamedTuple):
    """The uniform lines along one side of a box."""

    uniform_depth: int  # the number of uniform lines
    depth: int  # the first line of content, past a blurred or slanted edge
    edge_fraction: float  # of the inner edge that differs from the strip; 0 for a gradient
    rgb: bytes


def find_content_window(pixels: UInt8Array) -> Window:
    """Return the slices of RGBA `pixels`, (rows, columns, 4), that are inside any border."""
    packed_pixels = pack_pixels(pixels)
    box = 0, len(packed_pixels), 0, packed_pixels.shape[1]
    for _ in range(_MAX_NESTED_BORDERS):
        strips = _measure_strips(packed_pixels, box)
        if all(strip.edge_fraction < _PARTIAL_EDGE for strip in strips):
            break
        depths = (
            _find_mat(packed_pixels, box, strips)
            or _find_bars(box, strips)
            or _find_scan_margins(box, strips)
        )
        inner_box = _inset_box(box, depths)
        if (
            inner_box == box
            or min(_get_shape(inner_box)) < _MIN_CONTENT_SIZE
            or _measure_flatness(pixels[_to_window(inner_box)]) > _MAX_FLATNESS
        ):
            break
        box = inner_box
    return _to_window(box)


def get_sides(box: _Box, row_stride: int) -> tuple[Side, Side, Side, Side]:
    """Return the top, bottom, left and right of `box`, in an image with `row_stride` columns."""
    (height, width), origin = _get_shape(box), box[0] * row_stride + box[2]
    return (
        (origin, row_stride, height, 1, width),
        (origin + (height - 1) * row_stride, -row_stride, height, 1, width),
        (origin, 1, width, row_stride, height),
        (origin + width - 1, -1, width, row_stride, height),
    )


def _find_mat(packed_pixels: UInt32Array, box: _Box, strips: list[_Strip]) -> _Depths:
    """Return the depths of `strips` if they form a one-color mat inside `box`, or () otherwise.

    If the depths are unequal, the content in `packed_pixels` must have a multicolored rim, which
    distinguishes it from a product on a background.
    """
    vertical_depths = _match_opposite_strips(*strips[:2])
    horizontal_depths = _match_opposite_strips(*strips[2:])
    if not (vertical_depths and horizontal_depths and _have_same_color(strips[0], strips[2])):
        return ()
    depths = vertical_depths + horizontal_depths
    (height, width), inner_shape = _get_shape(box), _get_shape(inner_box := _inset_box(box, depths))
    inner_fraction = math.prod(inner_shape) / (height * width)
    if min(inner_shape) < _MIN_CONTENT_SIZE or inner_fraction < _MIN_CONTENT_FRACTION:
        return ()
    edge_fractions = sorted(strip.edge_fraction for strip in strips)
    even_depths = min(vertical_depths), min(vertical_depths) * width / height
    if any(_is_nearly_equal(depth, min(horizontal_depths)) for depth in even_depths):
        min_fractions = 0, _PARTIAL_EDGE, _STRONG_EDGE, _COMPLETE_EDGE
        is_mat = all(map(operator.ge, edge_fractions, min_fractions, strict=True))
    else:  # A rectangular product also has unequal margins, but a rim of one color.
        is_mat = (
            edge_fractions[0] >= _STRONG_EDGE
            and _measure_rim_uniformity(packed_pixels, inner_box) < _MAX_RIM_UNIFORMITY
        )
    return depths if is_mat else ()


def _find_bars(box: _Box, strips: list[_Strip]) -> _Depths:
    """Return the depths of a letterbox or pillarbox among the `strips` of `box`, or () if none."""
    for index in 0, 2:
        strip_a, strip_b = strips[index : index + 2]
        adjacent_strips = strips[2 - index : 4 - index]
        bar_depths = _match_opposite_strips(strip_a, strip_b)
        if not (bar_depths and _is_nearly_equal(*bar_depths) and _is_neutral(strip_a)):
            continue
        # White or gray may be the background of an object that spans the image.
        if max(strip_a.rgb) <= _MAX_BLACK_VALUE or (
            max(strip_a.edge_fraction, strip_b.edge_fraction) >= _COMPLETE_EDGE
            and sum(bar_depths) <= _MAX_LIGHT_BAR_FRACTION * _get_shape(box)[index // 2]
            and not any(_have_same_color(strip_a, strip) for strip in adjacent_strips)
        ):
            return (0, 0, *bar_depths) if index else (*bar_depths, 0, 0)
    return ()


def _find_scan_margins(box: _Box, strips: list[_Strip]) -> _Depths:
    """Return the depth of each of the `strips` of `box`, or 0 if it is not a thin scan margin."""
    is_scan = sum(strip.edge_fraction >= _STRONG_EDGE for strip in strips) >= 2
    shape = _get_shape(box)
    max_depth = _MAX_SCAN_MARGIN * max(shape) if is_scan else _MAX_SINGLE_MARGIN * min(shape)
    wide_strips = [strip for strip in strips if strip.uniform_depth > max_depth]

    def is_border(strip: _Strip) -> bool:
        is_background = any(_have_same_color(strip, wide_strip) for wide_strip in wide_strips)
        has_edge = strip.edge_fraction >= (_PARTIAL_EDGE if is_scan else _STRONG_EDGE)
        return has_edge and _is_neutral(strip) and not is_background

    return tuple(strip.depth if is_border(strip) else 0 for strip in strips)


def _match_opposite_strips(strip_a: _Strip, strip_b: _Strip) -> _Depths:
    """Return the depths of `strip_a` and `strip_b`, or () unless both belong to one border.

    If the content has the border's color at one edge, the opposite strip's depth is used twice.
    """
    weaker_strip, stronger_strip = sorted((strip_a, strip_b), key=lambda strip: strip.edge_fraction)
    if not _have_same_color(strip_a, strip_b):
        return ()
    depths = strip_a.depth, strip_b.depth
    if weaker_strip.edge_fraction >= _STRONG_EDGE:
        return depths if max(depths) <= _MAX_DEPTH_RATIO * min(depths) else ()
    if weaker_strip.edge_fraction >= _PARTIAL_EDGE and _is_nearly_equal(*depths):
        return depths
    if (
        stronger_strip.edge_fraction >= _STRONG_EDGE
        and weaker_strip.uniform_depth >= stronger_strip.uniform_depth - 2
    ):
        return stronger_strip.depth, stronger_strip.depth
    return ()


def _to_window(box: _Box) -> Window:
    return slice(*box[:2]), slice(*box[2:])


def _get_shape(box: _Box) -> tuple[int, int]:
    return box[1] - box[0], box[3] - box[2]


def _inset_box(box: _Box, depths: _Depths) -> _Box:
    return box[0] + depths[0], box[1] - depths[1], box[2] + depths[2], box[3] - depths[3]


def _is_nearly_equal(depth_a: float, depth_b: float) -> bool:
    return abs(depth_a - depth_b) <= 2 + 0.05 * max(depth_a, depth_b)


def _have_same_color(strip_a: _Strip, strip_b: _Strip) -> bool:
    channel_pairs = zip(strip_a.rgb, strip_b.rgb, strict=True)
    return min(strip_a.uniform_depth, strip_b.uniform_depth) > 0 and all(
        abs(channel_a - channel_b) <= _COLOR_TOLERANCE for channel_a, channel_b in channel_pairs
    )


def _is_neutral(strip: _Strip) -> bool:
    return max(strip.rgb) - min(strip.rgb) <= _MAX_NEUTRAL_RANGE


def _measure_flatness(pixels: UInt8Array) -> float:
    """Return the fraction of RGBA `pixels` that is invisible or smoother than sensor noise."""
    step = max(1, min(pixels.shape[:2]) // _GRID_SIZE)
    y, x = (np.arange(_GRID_SIZE) * (length - step) // _GRID_SIZE for length in pixels.shape[:2])
    samples, neighbors = pixels[y][:, x].astype(np.int16), pixels[y + step][:, x + step]
    is_flat = (np.abs(samples - neighbors)[..., :3] <= 1).all(axis=2)
    return float(np.mean(is_flat | (samples[..., 3] == 0)))


def _measure_rim_uniformity(packed_pixels: UInt32Array, box: _Box) -> float:
    """Return the fraction of the perimeter of `box` in `packed_pixels` with its dominant color."""
    pixels, sides = packed_pixels.ravel(), get_sides(box, packed_pixels.shape[1])
    midpoint_colors = (
        int(pixels[origin + depth_stride + length // 2 * stride])
        for origin, depth_stride, _, stride, length in sides
    )
    return max(
        1 - sum(_compare_line(pixels, side, 1, color, _COLOR_TOLERANCE)[0] for side in sides) / 4
        for color in midpoint_colors
    )


def _measure_strips(packed_pixels: UInt32Array, box: _Box) -> list[_Strip]:
    """Return the top, bottom, left and right strips of `box` in `packed_pixels`.

    The list is empty if no side has a uniform line.
    """
    pixels, row_stride = packed_pixels.ravel(), packed_pixels.shape[1]
    runs = [_find_uniform_run(pixels, side) for side in get_sides(box, row_stride)]
    top, bottom, left, right = [depth for depth, _, _ in runs]
    if not (top or bottom or left or right):
        return []
    # An edge extends only between the strips of the two adjacent sides.
    edge_sides = (
        *get_sides(_inset_box(box, (0, 0, left, right)), row_stride)[:2],
        *get_sides(_inset_box(box, (top, bottom, 0, 0)), row_stride)[2:],
    )
    search_depth = 1 + int(_MAX_SKEW * max(_get_shape(box)))
    return [
        _build_strip(pixels, side, search_depth, *run)
        for side, run in zip(edge_sides, runs, strict=True)
    ]


def _build_strip(
    pixels: UInt32Array,
    side: Side,
    search_depth: int,
    uniform_depth: int,
    color: int,
    tolerance: int,
) -> _Strip:
    # The inner edge is where the difference from `color` stops increasing.
    rgb = color.to_bytes(4, "little")[:3]
    outlier_fractions, differences = [], []  # of each line after the uniform lines
    for depth in range(uniform_depth, uniform_depth + search_depth + 3 if uniform_depth else 0):
        outlier_fraction, difference = _compare_line(pixels, side, depth, color, tolerance)
        outlier_fractions.append(outlier_fraction)
        differences.append(difference)
        if len(differences) >= 3 and differences[-3] >= 0.85 * difference:
            edge_fraction = max(outlier_fractions[-3:-1])
            # A slanted edge must be nearly complete, or any round object would be accepted as one.
            is_straight = len(differences) <= 5 or edge_fraction >= 0.85
            return _Strip(uniform_depth, depth - 1, edge_fraction if is_straight else 0.0, rgb)
    return _Strip(uniform_depth, uniform_depth, 0.0, rgb)


@kernel
def _find_uniform_run(pixels: UInt32Array, side: Side) -> tuple[int, int, int]:
    """Return the depth, packed color and color tolerance of the uniform lines along `side`.

    `pixels` is the flat, packed image. All three values are 0 if there is no uniform line.
    """
    for start_depth in range(2):  # A keyline or an outer border may make line 0 nonuniform.
        depth, color, noise = _extend_run(pixels, side, start_depth)
        if depth > 2 * start_depth:
            return depth, color, _to_int64(2 * _NOISE_THRESHOLD + 3 * noise)
    return 0, 0, 0


@inline
def _extend_run(pixels: UInt32Array, side: Side, start_depth: int) -> tuple[int, int, float]:
    """Scan the lines of `pixels` inward from `side`, from `start_depth`, while they are uniform.

    Return the depth of the first nonuniform line, limited by _MAX_STRIP_FRACTION, with the run's
    packed color and noise.
    """
    color, noise, depth = 0, 255.0, start_depth
    for sample_index in range(_SAMPLES_PER_LINE // 6, _SAMPLES_PER_LINE, _SAMPLES_PER_LINE // 3):
        candidate = _sample_line(pixels, side, depth, sample_index)
        _, candidate_noise = _compare_line(pixels, side, depth, candidate, _OUTLIER_THRESHOLD)
        if candidate_noise < noise:
            color, noise = candidate, candidate_noise
    max_depth = _to_int64(_MAX_STRIP_FRACTION * side[2])
    while depth < max_depth and noise <= _MAX_NOISE and color >> 24 == 255:
        outlier_fraction, difference = _compare_line(pixels, side, depth, color, _OUTLIER_THRESHOLD)
        if outlier_fraction > _MAX_OUTLIER_COUNT / _SAMPLES_PER_LINE:
            break
        # A larger difference is accepted if it can be ringing from an edge at a greater depth.
        max_difference, edge_depth = _NOISE_THRESHOLD + noise, depth + 2
        max_edge_depth = min(depth + _RINGING_WIDTH, max_depth + 2)
        while difference > max_difference and edge_depth < max_edge_depth:
            _, edge_contrast = _compare_line(pixels, side, edge_depth, color, _OUTLIER_THRESHOLD)
            max_difference, edge_depth = _RINGING_RATIO * edge_contrast, edge_depth + 2
        if difference > max_difference:
            break
        depth += 1
    return depth, color, noise


@kernel
def _compare_line(
    pixels: UInt32Array, side: Side, depth: int, color: int, tolerance: int
) -> tuple[float, float]:
    """Compare the line of the flat `pixels` at `depth` from `side` with the packed `color`.

    Returns the fraction of samples that differ by more than `tolerance`, and the mean difference.
    """
    outlier_count = difference_sum = 0
    for sample_index in range(_SAMPLES_PER_LINE):
        pixel, difference = _sample_line(pixels, side, depth, sample_index), 0
        for shift in range(0, 24, 8):
            difference = max(difference, abs((pixel >> shift & 255) - (color >> shift & 255)))
        outlier_count += difference > tolerance
        difference_sum += difference
    return outlier_count / _SAMPLES_PER_LINE, difference_sum / _SAMPLES_PER_LINE


@inline
def _sample_line(pixels: UInt32Array, side: Side, depth: int, sample_index: int) -> int:
    origin, depth_stride, depth_count, stride, length = side
    position = (2 * sample_index + 1) * length // (2 * _SAMPLES_PER_LINE)
    index = origin + min(depth, depth_count - 1) * depth_stride + position * stride
    return _to_int64(pixels[np.uint64(index)])
