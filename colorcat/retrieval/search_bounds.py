"""Lower bounds on the costs of search terms, which prune most rows before they are scored."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from colorcat.array_types import Column, Float32Array, UInt8Array, UInt64Array
from colorcat.color.basic_terms import (
    COARSE_BIN_COUNT,
    MIN_MEMBERSHIP,
    WEIGHT_SCALE,
    get_coarse_bin_ids,
)
from colorcat.enums import ColorClass
from colorcat.retrieval.query_parser import QueryTerm
from colorcat.retrieval.regions import get_region_area
from colorcat.retrieval.search_columns import BIN_BITMASK_COLUMNS, pack_bin_bitmasks
from colorcat.retrieval.top_k import Stage

_COLOR_INDICES: dict[ColorClass | None, int] = {
    color: index for index, color in enumerate(ColorClass)
}
_BOUND_MARGIN = 1.0001  # prevents rounding errors from lifting a score above its bound
_BLOCK_SIZE = 48_000  # The columns are narrow, so this many rows fit the CPU cache.


def build_bound_stages(
    memberships: Mapping[QueryTerm, Float32Array], columns: Mapping[str, Column], *, subject: bool
) -> list[Stage]:
    """Return stages that bound the total cost of a query's terms from below.

    Args:
        memberships: For each term, the membership of each Lab bin in the term's color.
        columns: The search columns, by name.
        subject: Bound the costs of the subject's colors only.
    """
    build_stage = partial(Stage, is_lower_bound=True, block_size=_BLOCK_SIZE)
    stages = []
    if basic_terms := [term for term in memberships if term.color.basic_color]:
        bound_function = partial(_compute_weight_bounds, basic_terms)
        basic_color_weights = columns["subject_amounts" if subject else "amounts"]
        stages.append(build_stage(bound_function, [basic_color_weights]))
    if specific_terms := memberships.keys() - basic_terms:
        bitmasks = [_pack_coarse_bins(memberships[term]) for term in specific_terms]
        bound_function = partial(_compute_presence_bounds, bitmasks)
        stages.append(build_stage(bound_function, [columns[name] for name in BIN_BITMASK_COLUMNS]))
    return stages


def _compute_weight_bounds(
    terms: Sequence[QueryTerm], basic_color_weights: UInt8Array
) -> Float32Array:
    """Return a lower bound on the total cost of `terms` for each row of `basic_color_weights`.

    A term's score is at most its color's weight, divided by the least weight that can score 1.
    """
    max_scores = np.ones(len(basic_color_weights), np.float32)
    for term in terms:
        if term.weight:
            saturation_weight = term.weight * MIN_MEMBERSHIP
        else:
            saturation_weight = get_region_area(term.region) if term.region else 1
        weights = basic_color_weights[:, _COLOR_INDICES[term.color.basic_color]]
        scores = weights.astype(np.float32) * (_BOUND_MARGIN / (WEIGHT_SCALE * saturation_weight))
        max_scores *= scores.clip(0, _BOUND_MARGIN, out=scores)
    with np.errstate(divide="ignore"):
        return -np.log(max_scores)


def _pack_coarse_bins(membership: Float32Array) -> UInt64Array:
    """Return the bitmasks of the coarse bins in which `membership` is nonzero."""
    coarse_bin_ids = get_coarse_bin_ids()[membership > 0]
    return pack_bin_bitmasks(np.bincount(coarse_bin_ids, minlength=COARSE_BIN_COUNT) > 0)


def _compute_presence_bounds(
    required_bitmasks: list[UInt64Array], *blocks: UInt64Array
) -> Float32Array:
    """Return 0 for each row of `blocks` that overlaps all `required_bitmasks`, else infinity."""
    has_all_colors, buffer = np.ones((2, len(blocks[0])), np.bool_)
    for color_bitmasks in required_bitmasks:
        has_color = np.zeros_like(buffer)
        for block, bitmask in zip(blocks, color_bitmasks, strict=True):
            if bitmask:
                has_color |= np.bitwise_and(block, bitmask, out=buffer, casting="unsafe")
        has_all_colors &= has_color
    with np.errstate(divide="ignore"):
        return np.asarray(1 / has_all_colors.astype(np.float32) - 1, np.float32)
