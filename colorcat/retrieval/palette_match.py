"""The distance from a user-defined palette to an image.

A user-defined palette is not a histogram: an accent may weigh as much as a dominant color. So the
distance is mainly each palette color's difference from the image's nearest swatch. Smaller
penalties are added for colors with too little area, and for image colors outside the palette.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from colorcat.array_types import (
    BoolArray,
    Column,
    Float32Array,
    Float64Array,
    IndexArray,
    UInt8Array,
    UInt16Array,
)
from colorcat.color.basic_terms import LAB_BIN_COUNT, get_bin_coordinates, rgb_to_lab_bin
from colorcat.enums import MAX_K
from colorcat.errors import InvalidValueError
from colorcat.palette import Palette, PaletteBatch
from colorcat.retrieval.search_columns import (
    MIN_SLOT_WEIGHT,
    compute_search_columns,
    get_weight_column,
)
from colorcat.retrieval.top_k import Ranking, Stage, find_top_k

# Differences and costs are in approximate CIEDE2000 units.
_MATCH_AXIS_WEIGHTS = 0.6, 1.0, 1.5  # of lightness, chroma and hue
# A lighter or duller shade of a palette color is barely penalized as an extra color.
_SHADE_AXIS_WEIGHTS = 0.3, 0.7, 1.5
_MAX_GRAY_DIFFERENCE = 6  # caps the penalty for a gray that is not in the palette
# With smaller penalties, an image ranks high for a few pixels of each color. With larger ones, a
# designer's palette retrieves its source image less often (benchmarks/searching.py).
_EXTRA_COLOR_WEIGHT = 0.3  # relative to the weight of missing colors
_MAX_AREA_PENALTY = 12  # for a color whose area is close to 0
_AREA_RADIUS = 24  # A swatch's contribution to a color's area falls to 0 at this difference.
_MIN_RELATIVE_AREA = 0.9  # With this multiple of its weight, a color has no area penalty.
_COST_PER_DISTANCE = 40  # the cost that corresponds to a distance of 1
_TABLE_SCALE = 2  # steps per unit in the uint8 table of differences
_PAIRS_PER_BLOCK = 48_000  # pairs of a row and a palette color that fit the CPU cache
_WEIGHT_RESOLUTION = 2**15  # Weights are rounded to multiples of 1 / _WEIGHT_RESOLUTION.


class PaletteFit(NamedTuple):
    """The distance from a user-defined palette to an image, with its components for each color."""

    distance: float
    nearest_indices: IndexArray  # of each palette color's nearest swatch in the image
    color_distances: Float64Array  # each palette color's difference and area penalty
    extra_distance: float  # the penalty for image colors outside the palette


def rank_by_palette(
    palette: Palette,
    bin_ids: Column,
    weights: Column,
    mask: BoolArray,
    limit: int,
    *,
    farthest: bool = False,
) -> Ranking:
    """Rank rows by their distance from the user-defined `palette`.

    Args:
        palette: The colors to match.
        bin_ids: The search column of Lab bins, shape (n, SLOT_COUNT).
        weights: A search column of slot weights, with the same shape.
        mask: True for each row that may be returned.
        limit: Maximum number of rows.
        farthest: Return the largest distances first.

    Raises:
        InvalidValueError: `palette` has more than MAX_K colors.
    """
    scorer, columns = _PaletteScorer(palette), [np.asarray(bin_ids), np.asarray(weights)]
    block_size = _PAIRS_PER_BLOCK // max(len(palette), 8)
    build_stage = partial(Stage, columns=columns, block_size=block_size)
    if farthest:
        stages = [
            build_stage(lambda *slots: -scorer.compute_upper_bounds(*slots), is_lower_bound=True),
            build_stage(lambda *slots: -scorer.compute_total_costs(*slots)),
        ]
    else:
        stages = list(map(build_stage, scorer.cost_functions))
    rows, costs = find_top_k(stages, mask, limit)
    return Ranking(rows, np.abs(costs) / _COST_PER_DISTANCE)


def explain_palette_distance(
    palette: Palette, image_palette: Palette, *, subject: bool = False
) -> PaletteFit:
    """Return the `rank_by_palette` distance from `palette` to `image_palette`, and its terms.

    If `subject` is True, the image's background is excluded.
    """
    scorer, batch = _PaletteScorer(palette), PaletteBatch.from_palettes([image_palette])
    columns = compute_search_columns(batch)
    bin_ids, weights = columns["codes"], columns[get_weight_column(subject=subject)]
    differences = scorer.get_differences(bin_ids[weights > 0]).min(axis=0)
    area_penalties = scorer.compute_area_penalties(bin_ids, weights)[0]
    # Slots are merged swatches if there are more than SLOT_COUNT, so look up the swatches again.
    swatch_indices = np.flatnonzero(batch.compute_weights(subject=subject) >= MIN_SLOT_WEIGHT)
    swatch_differences = scorer.get_differences(rgb_to_lab_bin(image_palette.rgb[swatch_indices]))
    return PaletteFit(
        distance=float(scorer.compute_total_costs(bin_ids, weights)[0]) / _COST_PER_DISTANCE,
        nearest_indices=swatch_indices[swatch_differences.argmin(axis=0)],
        color_distances=palette.weights * (differences + area_penalties) / _COST_PER_DISTANCE,
        extra_distance=float(scorer.compute_extra_costs(bin_ids, weights)[0]) / _COST_PER_DISTANCE,
    )


class _PaletteScorer:
    """Lookup tables that score images against one user-defined palette.

    Each `compute_` method takes `bin_ids` and `weights`, the same rows of the Lab bin column and
    a slot weight column. Both have shape (row_count, SLOT_COUNT).
    """

    def __init__(self, palette: Palette) -> None:
        color_count = len(palette)
        if color_count > MAX_K:
            raise InvalidValueError(
                f"a query palette has at most {MAX_K} colors, got {color_count}"
            )
        bin_ids, self._weights = rgb_to_lab_bin(palette.rgb), palette.weights.astype(np.float32)

        row_size = 1 << (color_count - 1).bit_length()  # A power of two is fastest to look up.
        differences = _compute_bin_differences(bin_ids, _MATCH_AXIS_WEIGHTS)
        self._differences = np.zeros((LAB_BIN_COUNT, row_size), np.uint8)
        self._differences.T[:color_count] = np.minimum(differences * _TABLE_SCALE + 0.5, 255)
        self._differences[0] = 255  # No color maps to bin 0, so it marks an unused slot.

        # Sums of binary fractions are exact, so a row's cost does not depend on its block.
        integer_weights = np.rint(self._weights * _WEIGHT_RESOLUTION)
        self._coefficients = np.zeros(row_size, np.float32)
        self._coefficients[:color_count] = integer_weights / (_WEIGHT_RESOLUTION * _TABLE_SCALE)

        sqrt_weights = np.sqrt(self._weights)
        self._min_areas = _MIN_RELATIVE_AREA * sqrt_weights / sqrt_weights.sum()
        shade_differences = _compute_bin_differences(bin_ids, _SHADE_AXIS_WEIGHTS).min(axis=0)
        max_differences = get_bin_coordinates()[3] + _MAX_GRAY_DIFFERENCE
        self._extra_costs = _EXTRA_COLOR_WEIGHT * np.minimum(shade_differences, max_differences)
        self._max_penalty = self._extra_costs.max() + _MAX_AREA_PENALTY + np.float32(0.01)
        # The terms of a row's cost. The first prunes most rows, and the last is the slowest.
        self.cost_functions = (
            self.compute_nearest_costs,
            self.compute_extra_costs,
            self.compute_area_costs,
        )

    def get_differences(self, bin_ids: UInt16Array) -> Float64Array:
        """Return the difference between each of `bin_ids` (rows) and each palette color."""
        return self._differences[bin_ids, : len(self._weights)] / _TABLE_SCALE

    def compute_total_costs(self, bin_ids: UInt16Array, weights: UInt8Array) -> Float32Array:
        return np.asarray(sum(function(bin_ids, weights) for function in self.cost_functions))

    def compute_upper_bounds(self, bin_ids: UInt16Array, weights: UInt8Array) -> Float32Array:
        return np.asarray(self.compute_nearest_costs(bin_ids, weights) + self._max_penalty)

    def compute_nearest_costs(self, bin_ids: UInt16Array, weights: UInt8Array) -> Float32Array:
        """Return the weighted mean difference from the palette's colors to their nearest slots."""
        used_bin_ids = bin_ids * (weights > 0)
        differences = self._differences.take(used_bin_ids.T, axis=0, mode="wrap").min(axis=0)
        return np.asarray(differences.astype(np.float32) @ self._coefficients, np.float32)

    def compute_extra_costs(self, bin_ids: UInt16Array, weights: UInt8Array) -> Float32Array:
        """Return each row's penalty for image colors that are not in the palette."""
        areas, total_areas = _compute_salient_areas(weights)
        extra_costs = self._extra_costs.take(bin_ids, mode="wrap")
        return np.asarray(np.einsum("ns,ns->n", extra_costs, areas) / total_areas)

    def compute_area_costs(self, bin_ids: UInt16Array, weights: UInt8Array) -> Float32Array:
        penalties = self.compute_area_penalties(bin_ids, weights)
        return np.asarray(np.einsum("nc,c->n", penalties, self._weights))

    def compute_area_penalties(self, bin_ids: UInt16Array, weights: UInt8Array) -> Float32Array:
        """Return the penalty for insufficient area, with shape (row_count, color_count)."""
        areas, total_areas = _compute_salient_areas(weights)
        radius = _AREA_RADIUS * _TABLE_SCALE
        similarities = radius - np.minimum(self._differences.take(bin_ids, axis=0), radius)
        color_areas = (areas[:, None] @ similarities.astype(np.float32))[:, 0, : len(self._weights)]
        coverage = np.minimum(color_areas / (radius * total_areas[:, None] * self._min_areas), 1)
        return np.asarray(_MAX_AREA_PENALTY * (1 - np.sqrt(coverage)))


def _compute_salient_areas(weights: UInt8Array) -> tuple[Float32Array, Float32Array]:
    """Return sqrt(`weights`), which emphasizes accent colors, and its row sums (at least 1)."""
    areas = np.sqrt(weights, dtype=np.float32)
    return areas, np.maximum(np.einsum("ns->n", areas), 1)


def _compute_bin_differences(bin_ids: UInt16Array, axis_weights: Sequence[float]) -> Float32Array:
    """Return the difference from each of `bin_ids` to each Lab bin, weighted by `axis_weights`."""
    lightness, chroma, hue = np.square(axis_weights)
    # The coordinates are L, a, b and C, and Δa² + Δb² = ΔC² + ΔH².
    axis_factors = np.array([lightness, hue, hue, chroma - hue], np.float32)
    coordinates = get_bin_coordinates()
    squared_differences = [
        np.einsum("a,ac->c", axis_factors, (coordinates - coordinates[:, [bin_id]]) ** 2)
        for bin_id in bin_ids
    ]
    return np.sqrt(np.maximum(squared_differences, 0))
