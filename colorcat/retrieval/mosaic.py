"""Grid layout of images in which neighbors have similar colors.

The method follows FLAS (Barthel, Hezel, Jung and Schall, 2023): blur the grid, move each image to a
cell whose blurred color is closer to the image's color, and repeat with a smaller radius. Here each
round compares all pairs of cells at one random offset, which takes a few array operations.
"""

import math

import numpy as np

from colorcat.array_types import Float32Array, IndexArray, Int64Array
from colorcat.retrieval.sorting import ColorStatistics, argsort_integers

# With these values, the layout is about as smooth as that of FLAS (benchmarks/wall.py).
_RADIUS_STEP_COUNT = 18
_SWAP_ROUNDS_PER_STEP = 15

_HUE_WEIGHT = 1.5  # At tile size, a hue mismatch is more visible than a lightness mismatch.
_CHROMA_OFFSET = 10.0  # keeps a small accent from dominating the features of a gray image
_Z_ORDER_BITS = 7  # per axis


def compute_mosaic_layout(
    statistics: ColorStatistics, column_count: int, max_tiles: int
) -> IndexArray:
    """Return the image index of each tile, in row-major order for `column_count` columns.

    If `statistics` has more than `max_tiles` images, the layout contains only the representatives
    from `find_representatives`.
    """
    representatives = find_representatives(statistics, max_tiles)
    image_indices = np.flatnonzero(representatives == np.arange(len(representatives)))
    features = compute_layout_features(statistics)[image_indices]
    return image_indices[_sort_grid(features, min(column_count, len(features)))]


def find_representatives(statistics: ColorStatistics, max_tiles: int) -> IndexArray:
    """Return, for each image of `statistics`, the index of the image that represents it.

    The images are sorted along a Z-order curve through color space and split into at most
    `max_tiles` runs of nearly equal length. The middle image of each run represents the run.
    """
    image_count = len(statistics.lightness)
    if image_count <= max_tiles:
        return np.arange(image_count)
    sorted_indices = argsort_integers(_compute_z_order(statistics))
    run_offsets = np.arange(max_tiles + 1) * image_count // max_tiles
    middle_indices = sorted_indices[(run_offsets[:-1] + run_offsets[1:]) // 2]
    representatives = np.empty(image_count, np.intp)
    representatives[sorted_indices] = middle_indices.repeat(np.diff(run_offsets))
    return representatives


def compute_layout_features(statistics: ColorStatistics) -> Float32Array:
    """Return the layout features of `statistics`, with shape (n, 5) and lightness in column 0."""
    vivid_components = np.stack([statistics.vivid_a, statistics.vivid_b])
    vivid_components /= statistics.chroma + _CHROMA_OFFSET
    a, b = statistics.a * _HUE_WEIGHT, statistics.b * _HUE_WEIGHT
    return np.stack([statistics.lightness, a, b, *vivid_components], axis=1)


def _compute_z_order(statistics: ColorStatistics) -> Int64Array:
    """Return the Morton code of each image's mean color in `statistics`."""
    axis_values = np.arange(2**_Z_ORDER_BITS)
    dilated_values = sum((axis_values >> bit & 1) << 3 * bit for bit in range(_Z_ORDER_BITS))
    axes = (
        statistics.lightness,
        statistics.a + axis_values.mean(),
        statistics.b + axis_values.mean(),
    )
    lightness, a, b = (np.take(dilated_values, axis.astype(np.intp), mode="clip") for axis in axes)
    return np.asarray(a << 2 | b << 1 | lightness)


def _sort_grid(features: Float32Array, column_count: int) -> IndexArray:
    """Return a row index of `features` for each cell of a grid with `column_count` columns.

    The first feature tends to decrease from top to bottom.
    """
    order = np.argsort(-features[:, 0], kind="stable")
    if len(order) < 3:
        return order
    # One column per cell: the features of its image, then the image's index
    tiles = np.array([*features[order].T, order], np.float32)
    rng, row_count = np.random.default_rng(0), math.ceil(len(order) / column_count)
    radii = np.geomspace(max(column_count, row_count) / 2, 1, _RADIUS_STEP_COUNT)
    for radius in radii.astype(int).tolist():
        targets = _blur_grid(tiles[:-1], column_count, radius)
        max_offsets = np.minimum(radius, [row_count - 1, column_count - 1])
        offsets = rng.integers(-max_offsets, max_offsets + 1, (_SWAP_ROUNDS_PER_STEP, 2))
        for stride in np.abs(offsets @ [column_count, 1]).clip(1, len(order) - 1).tolist():
            _swap_pairs(tiles, targets, stride)
    return np.asarray(tiles[-1], np.intp)


def _blur_grid(planes: Float32Array, column_count: int, radius: int) -> Float32Array:
    """Apply a box filter of `radius` to `planes`, which has shape (feature_count, cell_count).

    The cells are in row-major order. The last row may have fewer than `column_count` cells.
    """
    feature_count, cell_count = planes.shape
    # The extra plane counts the occupied cells.
    grid_size = math.ceil(cell_count / column_count) * column_count
    cells = np.zeros((feature_count + 1, grid_size), np.float32)
    cells[:-1, :cell_count], cells[-1, :cell_count] = planes, 1
    sums: Float32Array = cells.reshape(feature_count + 1, -1, column_count)
    for axis in 1, 2:
        prefix_sums = np.cumulative_sum(sums, axis=axis, include_initial=True)
        indices = np.arange(sums.shape[axis])
        sums = prefix_sums.take(indices + radius + 1, axis, mode="clip")
        sums -= prefix_sums.take(indices - radius, axis, mode="clip")
    sums = sums.reshape(feature_count + 1, -1)[:, :cell_count]
    return np.asarray(sums[:-1] / sums[-1])


def _swap_pairs(tiles: Float32Array, targets: Float32Array, stride: int) -> None:
    """Swap, in place, disjoint pairs of `tiles` that are `stride` cells apart.

    A pair is swapped only if that reduces its squared distance to the cells' `targets`.
    """
    tile_differences = tiles[:-1, stride:] - tiles[:-1, :-stride]
    gains = np.einsum("fc,fc->c", tile_differences, targets[:, :-stride] - targets[:, stride:])
    # Of two pairs that share a cell, only the one with the higher gain may swap.
    is_swapped, is_later_better = gains > 0, gains[stride:] > gains[:-stride]
    is_swapped[stride:] &= is_later_better
    is_swapped[:-stride] &= ~is_later_better
    cells = np.flatnonzero(is_swapped)
    first_tiles, second_tiles = tiles.take(cells, axis=1), tiles.take(cells + stride, axis=1)
    tiles[:, cells], tiles[:, cells + stride] = second_tiles, first_tiles
