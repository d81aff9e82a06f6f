"""Ranking cataloged images by similarity to an image or a palette, or by a color query."""

import math
import os
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from colorcat.api.matches import Match, Ranker
from colorcat.api.query_sources import (
    QuerySource,
    is_palette_text,
    load_query_palette,
    require_visible,
)
from colorcat.api.selection import Selection
from colorcat.array_types import BoolArray, Float64Array
from colorcat.errors import InvalidValueError, UnavailableImageError
from colorcat.palette import Palette
from colorcat.retrieval.match_quality import PALETTE_SCALE, MatchQuality, get_image_scale
from colorcat.retrieval.nearest_neighbors import get_vector_dtypes, rank_by_vector
from colorcat.retrieval.palette_match import rank_by_palette
from colorcat.retrieval.search_columns import get_weight_column
from colorcat.retrieval.swatch_cards import detect_user_palette
from colorcat.retrieval.top_k import Ranking
from colorcat.sources.locations import canonicalize_location
from colorcat.storage.image_repository import ImageRepository
from colorcat.storage.records import CatalogImage
lazy from colorcat.indexing.change_detection import is_analysis_current
lazy from colorcat.retrieval.color_search import (
    get_search_scale,
    list_query_columns,
    rank_by_color_query,
)
lazy from colorcat.retrieval.embedding import embed_palettes
lazy from colorcat.retrieval.query_parser import ColorQuery


class ResolvedQuery(NamedTuple):
    """The palette of a query, and its relation to the catalog."""

    palette: Palette
    image_id: int | None = None  # the cataloged image at the query's path
    is_stored: bool = False  # True if `palette` is the stored palette of `image_id`


def create_similarity_ranker(
    selection: Selection,
    source: QuerySource,
    *,
    subject: bool,
    max_distance: float | None,
    farthest: bool,
    colors_only: bool,
) -> Ranker:
    """Return a Ranker of `selection` by distance from `source`.

    See `Catalog.similar` for `subject`, `max_distance`, `farthest` and `colors_only`.
    """
    if max_distance is not None and not max_distance >= 0:
        raise InvalidValueError(f"max_distance must be >= 0, got {max_distance}")
    if max_distance is not None and farthest:
        raise InvalidValueError("max_distance cannot be combined with farthest")
    repository = selection.repository
    query = resolve_query(repository, source)
    if user_palette := detect_user_palette(query.palette):
        bin_ids, weights = repository.open_columns(
            "codes", get_weight_column(subject=subject)
        ).values()
        rank_rows = partial(rank_by_palette, user_palette, bin_ids, weights, farthest=farthest)
        quality_scale = PALETTE_SCALE
    else:
        column_name = "subject_vector" if subject else "vector"
        if query.is_stored:
            (vector,) = repository.read_rows(column_name, np.array([query.image_id]))
        else:
            (vector,) = embed_palettes([query.palette], subject=subject)
        columns = repository.open_columns(*get_vector_dtypes(column_name))
        rank_rows = partial(
            rank_by_vector, columns, column_name, vector, farthest=farthest, colors_only=colors_only
        )
        quality_scale = get_image_scale(query.palette, subject=subject, colors_only=colors_only)
    max_distance = math.inf if max_distance is None else max_distance
    return Ranker(selection, rank_rows, quality_scale, max_distance, query.image_id)


def search_colors(
    selection: Selection,
    query: ColorQuery,
    limit: int | None,
    *,
    subject: bool,
    nearest: bool,
    distinct: bool,
) -> list[Match]:
    """Return up to `limit` images of `selection` that best match `query`.

    With `nearest`, the colors of `query` are matched as a palette, so that a missing color is
    tolerated. Moods and excluded colors still filter, and terms with a region add their search
    distance. An image that fails a term of `query` is then never a close match. See
    `Catalog.search` for `subject` and `distinct`.
    """
    if query.regions:
        selection.warn_incomplete("the layout that a region needs")
    columns = selection.repository.open_columns(*list_query_columns(query, subject=subject))
    if not (nearest and (palette_text := query.to_palette_text())):
        rank_by_query = partial(rank_by_color_query, query, columns, subject=subject)
        ranker = Ranker(selection, rank_by_query, get_search_scale(query))
        return ranker.find_matches(limit, distinct=distinct)
    mask, row_count = selection.mask, len(selection.mask)

    def compute_distances(subquery: ColorQuery, is_candidate: BoolArray) -> Float64Array:
        """Return each image's distance from `subquery`: infinity if rejected or not a candidate."""
        ranking = rank_by_color_query(subquery, columns, is_candidate, row_count, subject=subject)
        distances = np.full(row_count, np.inf)
        distances[ranking.rows] = ranking.distances
        return distances

    if query.exclude_terms or query.include_moods or query.exclude_moods:
        is_allowed = np.isfinite(compute_distances(replace(query, include_terms=()), mask))
        # An included color overrides an overlapping exclusion, as in "navy" without "blue".
        is_allowed |= np.isfinite(compute_distances(query, mask & ~is_allowed))
        selection = replace(selection, mask=is_allowed)
    region_penalties = np.zeros(row_count)
    if query.regions:
        region_query = ColorQuery(tuple(term for term in query.include_terms if term.region))
        region_penalties = np.minimum(compute_distances(region_query, selection.mask), 1)
    palette, weights = Palette.parse(palette_text), columns[get_weight_column(subject=subject)]

    def rank_rows(is_candidate: BoolArray, max_row_count: int) -> Ranking:
        # Region penalties can reorder any rows, so only a query without regions is pruned.
        row_limit = row_count if query.regions else max_row_count
        ids, distances = rank_by_palette(
            palette, columns["codes"], weights, is_candidate, row_limit
        )
        distances = distances + region_penalties[ids]
        order = np.argsort(distances, kind="stable")[:max_row_count]
        return Ranking(ids[order], distances[order])

    matches = Ranker(selection, rank_rows, PALETTE_SCALE).find_matches(limit, distinct=distinct)
    is_match = np.zeros(row_count, np.bool_)
    is_match[[match.id for match in matches]] = True
    is_strict_match = np.isfinite(compute_distances(query, is_match))
    return [
        replace(match, quality=MatchQuality.RELATED)
        if match.quality == MatchQuality.CLOSE and not is_strict_match[match.id]
        else match
        for match in matches
    ]


def resolve_query(repository: ImageRepository, source: QuerySource) -> ResolvedQuery:
    """Return the palette of `source`. An unchanged or offline file has its stored palette."""
    if not isinstance(source, str | os.PathLike):
        return ResolvedQuery(load_query_palette(source, repository.get_default_k()))
    is_text = is_palette_text(source)
    location = os.path.abspath(source) if is_text else canonicalize_location(source)
    image_id = repository.find_image_id(location)
    stored_palettes = repository.read_palettes([image_id] if image_id else [])
    stored_palette = Palette(stored_palettes.swatches.tobytes())
    if isinstance(source, CatalogImage):
        palette = require_visible(source.palette, source.path)
        return ResolvedQuery(palette, image_id, is_stored=palette == stored_palette)
    if not (len(stored_palettes) and (is_text or is_analysis_current(repository, location))):
        try:
            return ResolvedQuery(load_query_palette(source, repository.get_default_k()), image_id)
        except UnavailableImageError:
            if not len(stored_palettes):
                raise
    return ResolvedQuery(require_visible(stored_palette, location), image_id, is_stored=True)
