"""Ranking of images by a color query.

Each term gives an image a score from 0 to 1, and the image's distance is 1 minus the geometric
mean of its scores. A term's cost is the negative logarithm of its score, so costs are additive.
"""

from collections.abc import Callable, Mapping
from functools import cache, partial, reduce
from statistics import geometric_mean

import numpy as np

from colorcat.analysis.moods import get_mood_membership
from colorcat.array_types import (
    BoolArray,
    Column,
    Float32Array,
    IndexArray,
    UInt8Array,
    UInt16Array,
)
from colorcat.color.basic_terms import (
    LAB_BIN_COUNT,
    MIN_MEMBERSHIP,
    WEIGHT_SCALE,
    get_bin_colors,
    get_bin_coordinates,
    get_bin_membership,
    rgb_to_lab_bin,
)
from colorcat.color.names import find_name_indices, get_all_names
from colorcat.color.parser import ParsedColor, normalize_color_name
from colorcat.enums import encode_bitmask
from colorcat.retrieval.match_quality import QualityScale
from colorcat.retrieval.query_parser import ColorQuery, QueryTerm
from colorcat.retrieval.regions import (
    REGION_FRACTION_SCALE,
    get_region_area,
    get_region_column,
    score_concentration,
    unpack_region_fractions,
)
from colorcat.retrieval.search_bounds import build_bound_stages
from colorcat.retrieval.search_columns import BIN_BITMASK_COLUMNS
from colorcat.retrieval.top_k import Ranking, Stage, find_top_k

type ScoreFunction = Callable[..., Float32Array]

# Match radii, in approximate CIEDE2000 units. A name is less precise than a numeric value.
_VALUE_RADIUS, _NAME_RADIUS = 12, 16
_LIGHTNESS_WEIGHT = 0.8  # Shading changes an object's lightness more than its hue.
_DECAY_RATE = 2.5  # The membership at the radius is exp(-_DECAY_RATE).
_MIN_SAME_NAME_MEMBERSHIP = 0.5

_MIN_AREA = 0.001  # A color that covers a smaller fraction of the image counts as absent.
_MIN_RELATIVE_AREA = 0.1  # A color with less than this multiple of its requested weight fails.
_MAX_EXCLUDED_AREA = 0.006  # the fraction of the image that excluded colors may cover
# A close match has this score for a term, or this area of a color with no weight or region.
_CLOSE_SCORE, _CLOSE_AREA = 0.3, 0.05


def list_query_columns(query: ColorQuery, *, subject: bool) -> list[str]:
    """Return the names of the columns that `rank_by_color_query` reads for `query`.

    If `subject` is True, the subject's columns replace the whole image's columns.
    """
    column_prefix = "subject_" if subject else ""
    return [
        "codes",
        *(column_prefix + name for name in ("shares", "moods", "amounts")),
        *BIN_BITMASK_COLUMNS,
        *map(get_region_column, query.regions),
    ]


def rank_by_color_query(
    query: ColorQuery,
    columns: Mapping[str, Column],
    mask: BoolArray,
    limit: int,
    *,
    subject: bool = False,
) -> Ranking:
    """Rank the rows that satisfy every term of `query`, with distances from 0 to 1.

    Args:
        query: The parsed search terms.
        columns: Must include the columns of `list_query_columns`.
        mask: True for each row that may be returned.
        limit: Maximum number of rows.
        subject: Score the subject's colors only.
    """
    column_prefix = "subject_" if subject else ""
    if query.include_moods or query.exclude_moods:
        required_bits = encode_bitmask(query.include_moods)
        tested_bits = required_bits | encode_bitmask(query.exclude_moods)
        mask = mask & (np.asarray(columns[f"{column_prefix}moods"]) & tested_bits == required_bits)

    def build_stage(
        score_function: ScoreFunction, membership: Float32Array, *extra_column_names: str
    ) -> Stage:
        column_names = "codes", f"{column_prefix}shares", *extra_column_names
        cost_function = partial(_compute_costs, score_function, membership)
        return Stage(cost_function, [columns[name] for name in column_names])

    # The most selective terms go first: terms with a weight or region, then saturated colors.
    terms = sorted(
        query.include_terms, key=lambda term: (not (term.weight or term.region), -np.ptp(term.rgb))
    )
    memberships = {term: compute_color_membership(term.color) for term in terms}
    stages = build_bound_stages(memberships, columns, subject=subject)
    for term in terms:
        region_columns = [get_region_column(term.region)] if term.region else []
        stages.append(build_stage(partial(_score_term, term), memberships[term], *region_columns))
    for mood in query.include_moods:
        stages.append(build_stage(_compute_area, get_mood_membership(mood)))
    if query.exclude_terms:
        stages.append(build_stage(_score_absence, _compute_excluded_membership(query)))

    rows, costs = find_top_k(stages, mask, limit)
    term_count = max(len(terms) + len(query.include_moods), 1)
    return Ranking(rows, 1 - np.exp(-costs / term_count))


def get_search_scale(query: ColorQuery) -> QualityScale:
    """Return the QualityScale for `query`, with an infinite `related_limit` (no FILLER matches)."""
    scores = [
        _CLOSE_SCORE if term.weight or term.region else _CLOSE_AREA for term in query.include_terms
    ]
    scores += [_CLOSE_SCORE] * len(query.include_moods)
    return QualityScale(1 - geometric_mean(scores or [_CLOSE_SCORE]), np.inf)


def compute_color_membership(color: ParsedColor) -> Float32Array:
    """Return each Lab bin's membership in `color`, from 0 to 1, with shape (LAB_BIN_COUNT,)."""
    if color.basic_color:
        return get_bin_membership(color.basic_color)
    coordinates = get_bin_coordinates()[:3]
    offsets = coordinates - coordinates[:, rgb_to_lab_bin(color.rgb), None]
    offsets[0] *= _LIGHTNESS_WEIGHT
    radius = _NAME_RADIUS if color.name else _VALUE_RADIUS
    squared_distances = np.einsum("ac,ac->c", offsets, offsets) / np.float32(radius**2)
    membership = np.zeros(LAB_BIN_COUNT, np.float32)
    near_bins = np.flatnonzero(squared_distances < 1)
    membership[near_bins] = np.exp(-_DECAY_RATE * squared_distances[near_bins] ** 0.75)
    # A swatch that is labeled "navy" must match "navy", even if it is outside the radius.
    if color.name:
        named_bins, min_membership = _find_bins_by_name(color.name), _MIN_SAME_NAME_MEMBERSHIP
        membership[named_bins] = min_membership + (1 - min_membership) * membership[named_bins]
    return membership


@cache
def _find_bins_by_name(normalized_name: str) -> IndexArray:
    for index, name in enumerate(get_all_names()):
        if normalize_color_name(name) == normalized_name:
            return np.flatnonzero(find_name_indices(get_bin_colors()) == index)
    return np.arange(0)


def _compute_excluded_membership(query: ColorQuery) -> Float32Array:
    """Return each Lab bin's maximum membership in `query.exclude_terms`.

    A bin is exempt if an included color has a higher priority there, so that both "navy without
    blue" and "blue without navy" have results.
    """
    excluded_membership = np.zeros(LAB_BIN_COUNT, np.float32)
    priorities = (_compute_priority(term.color) for term in query.include_terms)
    include_priority = reduce(np.maximum, priorities, excluded_membership)
    for term in query.exclude_terms:
        has_priority = _compute_priority(term.color) >= include_priority
        membership = compute_color_membership(term.color) * has_priority
        excluded_membership = np.maximum(excluded_membership, membership)
    return excluded_membership


def _compute_priority(color: ParsedColor) -> Float32Array:
    """Return the priority of `color` in each Lab bin. A specific color outranks a basic color."""
    membership = compute_color_membership(color)
    return membership if color.basic_color else membership + (membership >= MIN_MEMBERSHIP)


def _compute_costs(
    score_function: ScoreFunction,
    membership: Float32Array,
    bin_ids: UInt16Array,
    weights: UInt8Array,
    *extra_blocks: UInt8Array,
) -> Float32Array:
    slot_memberships = membership.take(bin_ids, mode="wrap")
    with np.errstate(divide="ignore"):
        return -np.log(score_function(slot_memberships, weights.astype(np.float32), *extra_blocks))


def _score_term(
    term: QueryTerm,
    memberships: Float32Array,
    weights: Float32Array,
    packed_regions: UInt8Array | None = None,
) -> Float32Array:
    """Return each row's score for `term`, from 0 to 1.

    `memberships` and `weights` have one value per palette slot. `packed_regions` holds the same
    rows of the region column, or is None if `term` has no region.
    """
    scores = soft_area = _compute_area(memberships, weights)
    if term.weight:
        area = _compute_area(memberships.clip(0, MIN_MEMBERSHIP), weights, MIN_MEMBERSHIP)
        area_ratio = np.minimum(area, term.weight) / np.maximum(area, term.weight)
        purity = np.minimum(soft_area / np.maximum(area, _MIN_AREA), 1)
        is_sufficient = area >= _MIN_RELATIVE_AREA * term.weight
        scores = np.asarray(area_ratio * (0.5 + 0.5 * purity) * is_sufficient, np.float32)
    if term.region and packed_regions is not None:
        region_weights = weights * unpack_region_fractions(term.region, packed_regions)
        area_in_region = _compute_area(memberships, region_weights, REGION_FRACTION_SCALE)
        if not term.weight:
            scores = np.minimum(area_in_region / get_region_area(term.region), 1)
        fraction_in_region = np.minimum(area_in_region / np.maximum(soft_area, _MIN_AREA), 1)
        color_areas = area if term.weight else None
        scores = scores * score_concentration(term.region, fraction_in_region, color_areas)
    return scores * (soft_area >= _MIN_AREA)


def _score_absence(memberships: Float32Array, weights: Float32Array) -> Float32Array:
    relative_area = _compute_area(memberships, weights) / _MAX_EXCLUDED_AREA
    return np.where(relative_area < 1, 1 - relative_area / 2, 0)


def _compute_area(
    memberships: Float32Array, weights: Float32Array, scale: float = 1
) -> Float32Array:
    """Return each row's sum of `memberships` × `weights` / `scale`, as a fraction of the image."""
    areas = np.einsum("ns,ns->n", memberships, weights) / (WEIGHT_SCALE * scale)
    return np.asarray(np.minimum(areas, 1))
