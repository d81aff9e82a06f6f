"""Converting a ranking of image ids to matches, with one match per duplicate group or scene."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from colorcat.api.results import Images
from colorcat.api.selection import Selection
from colorcat.api.validation import validate_integer
from colorcat.array_types import BoolArray, Float64Array, IndexArray
from colorcat.errors import InvalidValueError
from colorcat.retrieval.match_quality import MatchQuality, QualityScale
from colorcat.retrieval.top_k import Ranking
from colorcat.storage.records import CatalogImage
lazy from colorcat.duplicates.scenes import select_scenes
lazy from colorcat.storage.signatures import build_signature_table, read_file_records

MAX_DISTINCT_COUNT = 2000  # The running time is quadratic in the result count.

_POOL_FACTORS = 3, 12, 50, 200  # matches to examine for each result, until there are enough scenes
_MAX_POOL_SIZE = 20_000
_BATCH_SIZE = 2000  # images whose duplicates are looked up in one read


@dataclass(frozen=True)
class Match(CatalogImage):
    """A cataloged image in the result of a query.

    Attributes:
        distance: 0 for a perfect match, and 1 or more for no color in common.
        quality: The label for `distance`, on the scale for the type of query.
        other_paths: The identical files, and the RAW or JPEG file with the same name.
    """

    distance: float
    quality: MatchQuality
    other_paths: tuple[str, ...]


class _RankedGroup(NamedTuple):
    """A duplicate group, represented by its best-ranked image."""

    image_id: int
    distance: float
    copy_ids: list[int]


@dataclass(frozen=True)
class Ranker:
    """A ranking query on the images of `selection`.

    Attributes:
        rank_rows: Takes a mask of candidate ids and a limit, and returns the best candidates.
        query_id: The query image, which is omitted from matches and their `other_paths`.
    """

    selection: Selection
    rank_rows: Callable[[BoolArray, int], Ranking]
    quality_scale: QualityScale
    max_distance: float = math.inf
    query_id: int | None = None

    def find_matches(self, limit: int | None, *, distinct: bool) -> list[Match]:
        """Return up to `limit` matches, one per duplicate group, or one per scene if `distinct`.

        Raises:
            InvalidValueError: `limit` is invalid, or `distinct` is True and there would be more
                than MAX_DISTINCT_COUNT matches.
        """
        validate_integer("limit", limit)
        if distinct:
            return self._create_matches(self._rank_scenes(limit))
        return self._create_matches(self._rank_groups(limit or len(self.selection.mask)))

    def _rank_groups(self, limit: int) -> list[_RankedGroup]:
        repository, is_candidate = self.selection.repository, self.selection.mask.copy()
        if self.query_id is not None:
            is_candidate[self.query_id] = False
        limit = min(limit, len(is_candidate))
        page_size = 2 * limit + 1  # enough if every JPEG has a RAW duplicate
        groups: list[_RankedGroup] = []
        while len(groups) < limit:
            ids, distances = self.rank_rows(is_candidate, page_size)
            is_in_range = distances <= self.max_distance
            ranked_pairs = self._sort_ties_by_path(ids[is_in_range], distances[is_in_range])
            while batch := dict(islice(ranked_pairs, min(limit - len(groups), _BATCH_SIZE))):
                for image_id, copy_ids in repository.find_copy_ids(list(batch)).items():
                    if is_candidate[image_id]:
                        is_candidate[copy_ids] = False
                        groups.append(_RankedGroup(image_id, batch[image_id], copy_ids))
            if np.count_nonzero(is_in_range) < page_size:
                break
            is_candidate[ids] = False
            page_size *= 2
        return groups

    def _rank_scenes(self, limit: int | None) -> list[_RankedGroup]:
        """Return the best duplicate group of each scene, in rank order.

        If there are fewer than `limit` scenes, images that share only their colors with a result
        are added, up to `limit`. Copies and nearly identical shots are never added.
        """
        repository, scene_count = self.selection.repository, limit
        if scene_count is None or scene_count > MAX_DISTINCT_COUNT:
            scene_count = len(self._rank_groups(MAX_DISTINCT_COUNT + 1))
        if scene_count > MAX_DISTINCT_COUNT:
            raise InvalidValueError(
                f"distinct needs a limit of at most {MAX_DISTINCT_COUNT:,}, got {limit}"
            )
        for pool_factor in _POOL_FACTORS:
            pool_size = min(pool_factor * max(scene_count, 1), _MAX_POOL_SIZE)
            groups = {group.image_id: group for group in self._rank_groups(pool_size)}
            records = read_file_records(repository.database, np.array(list(groups), np.intp))
            vectors = Images(repository, records["id"]).vectors()
            signatures = build_signature_table(records)
            rows, fallback_rows = select_scenes(signatures, vectors, scene_count)
            if len(rows) == scene_count or len(groups) < pool_size:
                break
        if limit is not None:
            rows = sorted(rows + fallback_rows)
        return [groups[image_id] for image_id in records["id"][rows].tolist()]

    def _sort_ties_by_path(
        self, ids: IndexArray, distances: Float64Array
    ) -> Iterator[tuple[int, float]]:
        """Yield the pairs of `ids` and `distances`, with equal distances sorted by path."""
        paths = self.selection.repository.read_paths_by_id(ids)
        pairs = zip(ids.tolist(), distances.tolist(), strict=True)
        for _, tied_pairs in groupby((pair for pair in pairs if pair[0] in paths), itemgetter(1)):
            yield from sorted(tied_pairs, key=lambda pair: paths[pair[0]])

    def _create_matches(self, groups: list[_RankedGroup]) -> list[Match]:
        groups_by_id = {group.image_id: group for group in groups}
        images = Images(self.selection.repository, np.array(list(groups_by_id), np.intp))
        return [self._create_match(image, groups_by_id[image.id]) for image in images]

    def _create_match(self, image: CatalogImage, group: _RankedGroup) -> Match:
        copy_ids = [copy_id for copy_id in group.copy_ids if copy_id != self.query_id]
        return Match(
            **vars(image),
            distance=group.distance,
            quality=self.quality_scale.classify_distance(group.distance),
            other_paths=tuple(sorted(self.selection.repository.read_paths(copy_ids))),
        )
