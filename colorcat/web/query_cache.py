"""A cache of query results, which makes paging fast and stable."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from fastapi import HTTPException

from colorcat.api.catalog import Catalog
from colorcat.api.clustering import Group
from colorcat.api.duplicates import DuplicateSets
from colorcat.api.query_warnings import query_warnings
from colorcat.api.results import Images
from colorcat.enums import SortOrder
from colorcat.web.params import (
    ClusteringKey,
    ClusterKey,
    DuplicatesKey,
    ListingKey,
    MosaicKey,
    RevisionParams,
    StrictParams,
)

MAX_MOSAIC_TILES = 2500
_MAX_CACHED_RESULTS = 8


@dataclass(frozen=True)
class Mosaic:
    """A grid of tiles, each of which represents one or more of `images`."""

    images: Images
    rows: list[Images]
    tile_count: int

    def find_tile_index(self, image_id: int) -> int | None:
        """Return the row-major index of the tile that represents `image_id`, or None if absent."""
        tile_id = self.images.find_tile_id(image_id, self.tile_count)
        if tile_id is None:
            return None
        return [id for row in self.rows for id in row.ids].index(tile_id)

    def get_region_images(self, region: str) -> Images:
        """Return the images that the tiles in `region` represent.

        `region` is LEFT-TOP-RIGHT-BOTTOM, or WIDTHxHEIGHT@ID for the cells around an image.
        If the image with that ID is no longer in the mosaic, all of `images` are returned.
        """
        size_text, _, image_id_text = region.partition("@")
        if not image_id_text:
            left, top, right, bottom = map(int, region.split("-"))
        elif (tile_index := self.find_tile_index(int(image_id_text))) is None:
            return self.images
        else:
            width, height = map(int, size_text.split("x"))
            center_row, center_column = divmod(tile_index, len(self.rows[0]))
            left, top = max(center_column - width // 2, 0), max(center_row - height // 2, 0)
            right, bottom = left + width, top + height
        tile_ids = [id for row in self.rows[top:bottom] for id in row.ids[left:right]]
        return self.images.behind(tile_ids, self.tile_count)


class QueryCache:
    """Computes each result once per combination of parameters and catalog revision."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.get_listing = _memoize_query(ListingKey, self._list_images)
        self.get_duplicates = _memoize_query(DuplicatesKey, self._find_duplicates)
        self._reset_cluster_caches()
        self._clustering_lock = threading.Lock()  # A single clustering uses every core.

    def resolve_revision(self, params: RevisionParams) -> int:
        """Return `params.revision`, or the catalog's current revision if that is unset."""
        return self._catalog.get_image_revision() if params.revision is None else params.revision

    def get_clusters(self, params: ClusteringKey, revision: int) -> list[Group]:
        """Return the clusters for `params` at `revision`, from the cache if possible."""
        with self._clustering_lock:
            return self._get_cached_clusters(params, revision)

    def regroup_images(self, params: ClusteringKey) -> None:
        """Replace the saved clusters for `params`."""
        with self._clustering_lock:
            self._load_clusters(params, regroup=True)
            self._reset_cluster_caches()  # Regrouping does not change the revision.

    def find_cluster(self, params: ClusterKey, revision: int) -> Group:
        """Return the cluster that `params` identifies at `revision`.

        `params.id` takes precedence over `params.name`, and the name over `params.member`.

        Raises:
            HTTPException: There is no such cluster (status 404).
        """
        clusters = self.get_clusters(params, revision)
        if params.id:
            matches = [cluster for cluster in clusters if cluster.id == params.id]
        else:
            matches = [cluster for cluster in clusters if cluster.name == params.name] or [
                cluster for cluster in clusters if params.member in cluster.members.ids
            ]
        if not matches:
            raise HTTPException(404, f"there is no group {params.id or params.name or ''!r}")
        return matches[0]

    def _reset_cluster_caches(self) -> None:
        self.get_mosaic = _memoize_query(MosaicKey, self._build_mosaic)
        self._get_cached_clusters = _memoize_query(
            ClusteringKey, lambda params, _revision: self._load_clusters(params)
        )

    def _list_images(self, params: ListingKey, _revision: int) -> Images:
        if params.sort == "newest":
            return self._catalog.list(SortOrder.TAKEN, **params.filters).sort_newest_first()
        return self._catalog.list(params.sort, **params.filters)

    def _find_duplicates(self, params: DuplicatesKey, _revision: int) -> DuplicateSets:
        return self._catalog.find_duplicates(bursts=params.bursts, **params.filters)

    def _load_clusters(self, params: ClusteringKey, *, regroup: bool = False) -> list[Group]:
        return self._catalog.load_groups(
            params.k, by=params.by, subject=params.subject, regroup=regroup, **params.filters
        )

    def _build_mosaic(self, params: MosaicKey, revision: int) -> Mosaic:
        if params.zoom:
            parent_mosaic = self.get_mosaic(
                params.model_copy(update={"zoom": params.zoom[:-1]}), revision
            )
            images = parent_mosaic.get_region_images(params.zoom[-1])
        elif params.id or params.name:
            images = self.find_cluster(params, revision).members
        else:
            images = self._catalog.list(**params.filters)
        tile_count = max(1, min(len(images), MAX_MOSAIC_TILES))
        column_count = max(1, min(round(math.sqrt(tile_count * params.aspect)), tile_count))
        if tile_count < len(images):
            tile_count -= tile_count % column_count  # A sampled mosaic has no partial last row.
        return Mosaic(images, images.wall(column_count, tile_count), tile_count)


def _memoize_query[Params: StrictParams, Result](
    key_type: type[Params], compute: Callable[[Params, int], Result]
) -> Callable[[Params, int], Result]:
    """Memoize the result and warnings of `compute`, by revision and the fields of `key_type`."""

    @lru_cache(_MAX_CACHED_RESULTS)
    def compute_with_warnings(params: Params, revision: int) -> tuple[Result, frozenset[str]]:
        return compute(params, revision), query_warnings.get()

    def get_result(params: Params, revision: int) -> Result:
        cache_key = key_type(**params.model_dump(include=set(key_type.model_fields)))
        result, warnings = compute_with_warnings(cache_key, revision)
        query_warnings.set(warnings)
        return result

    return get_result
