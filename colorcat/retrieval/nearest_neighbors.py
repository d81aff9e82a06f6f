"""The storage layout of palette vectors, and exact nearest-neighbor search."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from colorcat.array_types import BoolArray, Column, Float32Array, Float64Array, Int8Array
from colorcat.retrieval.top_k import Ranking, Stage, find_top_k

DIMENSIONS = 128
TRANSPORT_DIMENSIONS = 22  # The transport part comes first, then the presence part.
COLOR_DIMENSIONS = 58  # These two parts depend only on the colors and their weights.
TEXTURE_START = 70  # The subject's basic colors lie between COLOR_DIMENSIONS and this index.
STEPS_PER_LAB_UNIT = 2.5  # the finest quantization at which no sRGB palette saturates int8
DISTANCE_SCALE = 40 * STEPS_PER_LAB_UNIT  # the Euclidean length of a distance of 1

# The distance along a few principal axes is a lower bound that prunes most rows, and more axes
# prune nearly all remaining rows. A lower-bound vector holds the rounded coordinates, then their
# squared norm as two base-128 digits. Truncating that norm only lowers the bound.
BOUND_AXIS_COUNTS = 6, 30
_NORM_DIGIT_VALUES = np.array([128 * 8, 8])
_MAX_ROUNDING_ERROR = 0.51  # of one coordinate, with a margin for float32
# For any x and e, and 0 < t < 1, (x − e)² ≥ (1 − t) x² − (1/t − 1) e². This t suits near neighbors.
_BOUND_TOLERANCE = 0.07
_BLOCK_BYTES = 384_000  # the size of one block of rows; small enough to keep BLAS single-threaded


def get_vector_dtypes(name: str) -> dict[str, np.dtype[Any]]:
    """Return the dtypes of the vector column `name`, its squared norms and its lower bounds."""
    return {
        name: np.dtype((np.int8, DIMENSIONS)),
        f"{name}_squares": np.dtype(("<f4", 2)),  # before and after COLOR_DIMENSIONS
        **{
            f"{name}_bound{axis_count}": np.dtype((np.int8, axis_count + len(_NORM_DIGIT_VALUES)))
            for axis_count in BOUND_AXIS_COUNTS
        },
    }


def compute_vector_columns(name: str, vectors: Int8Array) -> dict[str, NDArray[Any]]:
    """Return the vector column `name`, its squared norms and its lower bounds for `vectors`."""
    coordinates = np.rint(_project_on_bound_axes(name, vectors))
    columns: list[NDArray[Any]] = [vectors, _compute_squared_norms(vectors)]
    for axis_count in BOUND_AXIS_COUNTS:
        squared_norms = np.square(coordinates[:, :axis_count]).sum(axis=1, keepdims=True)
        norm_digits = squared_norms // _NORM_DIGIT_VALUES % 128
        columns.append(np.hstack([coordinates[:, :axis_count], norm_digits]).astype(np.int8))
    return dict(zip(get_vector_dtypes(name), columns, strict=True))


def rank_by_vector(
    columns: Mapping[str, Column],
    name: str,
    query: Int8Array,
    mask: BoolArray,
    limit: int,
    *,
    farthest: bool = False,
    colors_only: bool = False,
) -> Ranking:
    """Rank rows by their Euclidean distance from `query`, divided by DISTANCE_SCALE.

    Args:
        columns: Must include the columns of `get_vector_dtypes(name)`.
        name: "vector" or "subject_vector".
        query: Vector of shape (DIMENSIONS,).
        mask: True for each row that may be returned.
        limit: Maximum number of rows.
        farthest: Return the largest distances first.
        colors_only: Compare only the first COLOR_DIMENSIONS dimensions.
    """
    vectors, squared_norms, *bound_columns = (columns[key] for key in get_vector_dtypes(name))
    part_weights = np.array([1, not colors_only], np.float32)
    masked_query = query * part_weights.repeat([COLOR_DIMENSIONS, DIMENSIONS - COLOR_DIMENSIONS])
    coefficients, constant_term = -2 * masked_query, masked_query @ masked_query
    sign = -1 if farthest else 1
    block_size = _BLOCK_BYTES // DIMENSIONS

    # |v − q|² = |v|² − 2 v·q + |q|². Each term is an integer below 2^24, so float32 is exact.
    def compute_costs(block: Int8Array, block_norms: Float32Array | None = None) -> Float32Array:
        if block_norms is None:
            block_norms = _compute_squared_norms(block)
        costs = block.astype(np.float32) @ coefficients + block_norms @ part_weights + constant_term
        return np.asarray(sign * costs, np.float32)

    # The lower bounds apply only to nearest neighbors, and only if their axes lie within the
    # compared dimensions.
    if farthest or (colors_only and _load_bound_axes(name)[:, COLOR_DIMENSIONS:].any()):
        stages = [Stage(compute_costs, [vectors, squared_norms], block_size=block_size)]
    else:
        coordinates = _project_on_bound_axes(name, query)
        stages = [_build_bound_stage(coordinates, column) for column in bound_columns]
        # For the few remaining rows, computing the norms is faster than reading them from disk.
        stages.append(Stage(compute_costs, [vectors], block_size=block_size))
    rows, costs = find_top_k(stages, mask, limit)
    return Ranking(rows, np.sqrt(np.abs(costs)) / DISTANCE_SCALE)


def _compute_squared_norms(vectors: Int8Array) -> Float32Array:
    parts = np.split(vectors.astype(np.float32), [COLOR_DIMENSIONS], axis=1)
    return np.column_stack([np.vecdot(part, part) for part in parts])


def _build_bound_stage(query_coordinates: Float64Array, bound_vectors: Column) -> Stage:
    """Return a Stage with a lower bound on each row's squared distance to `query_coordinates`.

    The bound allows for the rounding error in `bound_vectors`.
    """
    row_size = bound_vectors.shape[1]
    query = query_coordinates[: row_size - len(_NORM_DIGIT_VALUES)]
    rounding_margin = (1 / _BOUND_TOLERANCE - 1) * len(query) * _MAX_ROUNDING_ERROR**2
    factor = 1 - _BOUND_TOLERANCE
    coefficients = (factor * np.append(-2 * query, _NORM_DIGIT_VALUES)).astype(np.float32)
    constant_term = np.float32(factor * query @ query - rounding_margin)

    def compute_bounds(block: Int8Array) -> Float32Array:
        return np.asarray(block.astype(np.float32) @ coefficients + constant_term)

    block_size = _BLOCK_BYTES // row_size
    return Stage(compute_bounds, [bound_vectors], is_lower_bound=True, block_size=block_size)


def _project_on_bound_axes(name: str, vectors: Int8Array) -> Float64Array:
    """Project `vectors` on the lower-bound axes of column `name`, clipped to the int8 range.

    Clipping never increases a distance, so the bounds remain valid.
    """
    # Unlike a BLAS product, einsum rounds a row the same way in any batch.
    coordinates = np.einsum("...d,ad->...a", vectors.astype(np.float64), _load_bound_axes(name))
    return np.asarray(coordinates.clip(-127, 127))


@cache
def _load_bound_axes(name: str) -> Float64Array:
    """Load the orthonormal axes of the column `name`, which tools/fit_basis.py writes."""
    image_axes, subject_axes = np.load(Path(__file__).with_name("bound_axes.npy"))
    return np.asarray(subject_axes if name == "subject_vector" else image_axes, np.float64)
