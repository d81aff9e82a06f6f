"""The routes that list images, clusters, mosaics and duplicates."""

from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query, Response

from colorcat._utils.filenames import replace_undecodable
from colorcat.api.catalog import Catalog
from colorcat.api.filters import FILTERS
from colorcat.errors import ColorcatError
from colorcat.sources.locations import prefix_to_directory, split_location
from colorcat.web.downloads import Downloader, stream_paths
from colorcat.web.params import (
    ClusterListParams,
    ClusterPageParams,
    DuplicatesParams,
    FilterParams,
    ListParams,
    MosaicParams,
    SelectionParams,
    get_image_or_404,
)
from colorcat.web.query_cache import QueryCache
from colorcat.web.serializers import (
    build_json_response,
    serialize_cluster,
    serialize_duplicate_set,
    serialize_images,
    serialize_mosaic,
    serialize_page,
)

_MAX_SUGGESTED_DIRECTORIES = 500


def create_browsing_router(
    catalog: Catalog, cache: QueryCache, downloader: Downloader
) -> APIRouter:
    """Create the routes that list the contents of `catalog`. Pages are served from `cache`."""
    router = APIRouter()

    @router.get("/images")
    def list_images(params: Annotated[ListParams, Query()]) -> Response:
        revision = cache.resolve_revision(params)
        images = cache.get_listing(params, revision)
        if params.download:
            return downloader.stream_result(images, params.download, "Pictures", params.filters)
        page = serialize_page(images, params.offset, params.limit)
        return build_json_response(revision=revision, **page)

    @router.get("/images/{id}")
    def get_image_details(id: int) -> Response:
        image = get_image_or_404(catalog, id)
        [record] = serialize_images([image], include_subject=True)
        prefix, _ = split_location(image.path)
        return build_json_response(
            **record,
            date=next(iter(catalog.images([id]).get_dates().tolist()), None),
            predicted_keys=sorted(image.predicted_keys),
            folder=replace_undecodable(prefix_to_directory(prefix)),
            other_paths=[replace_undecodable(path) for path in catalog.copies(image)],
        )

    @router.get("/selection")
    def list_selected_images(params: Annotated[SelectionParams, Query()]) -> Response:
        images = catalog.images(params.id)
        if params.download:
            return downloader.stream_result(images, params.download, "Selected pictures", {})
        return build_json_response(**serialize_page(images, offset=0, limit=len(images)))

    @router.get("/folders")
    def list_directories() -> Response:
        root_paths = [root.path for root in catalog.roots()]
        largest_directories = (
            islice(catalog.list().folders(), _MAX_SUGGESTED_DIRECTORIES) if root_paths else []
        )
        directories = dict.fromkeys([*root_paths, *largest_directories])
        return build_json_response(folders=[replace_undecodable(path) for path in directories])

    @router.get("/metadata")
    def list_metadata_keys() -> Response:
        return build_json_response(keys=catalog.metadata_keys())

    @router.get("/filters")
    def validate_filters(params: Annotated[FilterParams, Query()]) -> Response:
        """Return an error message for each filter that has an invalid value."""
        errors = {}
        for name in FILTERS:
            try:
                if value := getattr(params, name):
                    catalog.count(**FilterParams(**{name: value}).filters)
            except ColorcatError as error:
                errors[name] = replace_undecodable(str(error))
        return build_json_response(errors=errors)

    @router.get("/groups")
    def list_clusters(params: Annotated[ClusterListParams, Query()]) -> Response:
        revision = cache.resolve_revision(params)
        clusters = cache.get_clusters(params, revision)
        image_count = catalog.count(**params.filters)
        return build_json_response(
            revision=revision,
            groups=[serialize_cluster(cluster, params) for cluster in clusters],
            ungrouped=max(image_count - sum(cluster.size for cluster in clusters), 0),
        )

    @router.get("/group")
    def get_cluster(params: Annotated[ClusterPageParams, Query()]) -> Response:
        revision = cache.resolve_revision(params)
        cluster = cache.find_cluster(params, revision)
        if params.download:
            return downloader.stream_result(
                cluster.members, params.download, cluster.name, params.filters
            )
        return build_json_response(revision=revision, **serialize_cluster(cluster, params))

    @router.get("/wall")
    def get_mosaic(params: Annotated[MosaicParams, Query()]) -> Response:
        revision = cache.resolve_revision(params)
        mosaic = cache.get_mosaic(params, revision)
        cluster_name = (
            cache.find_cluster(params, revision).name if params.id or params.name else None
        )
        if params.download:
            return downloader.stream_result(
                mosaic.images, params.download, cluster_name or "Pictures", params.filters
            )
        anchor_index = None if params.anchor is None else mosaic.find_tile_index(params.anchor)
        return build_json_response(
            revision=revision,
            name=cluster_name,
            anchor_index=anchor_index,
            **serialize_mosaic(mosaic),
        )

    @router.get("/duplicates")
    def list_duplicates(params: Annotated[DuplicatesParams, Query()]) -> Response:
        revision = cache.resolve_revision(params)
        duplicate_sets = cache.get_duplicates(params, revision)
        if params.download:
            paths = (
                path
                for duplicate_set in duplicate_sets
                for path in duplicate_set.list_removable_paths()
            )
            return stream_paths(f"colorcat {'bursts' if params.bursts else 'duplicates'}", paths)
        page = duplicate_sets[params.offset :][: params.limit]
        return build_json_response(
            revision=revision,
            total=len(duplicate_sets),
            removable=sum(duplicate_set.removable_count for duplicate_set in duplicate_sets),
            removable_bytes=duplicate_sets.removable_bytes,
            uncompared=duplicate_sets.uncompared_count,
            sets=[serialize_duplicate_set(duplicate_set) for duplicate_set in page],
        )

    return router
