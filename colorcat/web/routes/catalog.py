"""The routes that report the catalog's status, and the routes that edit the catalog."""

import shlex
from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from colorcat._utils.filenames import replace_undecodable
from colorcat.api.catalog import Catalog
from colorcat.web.auth import AccessPolicy
from colorcat.web.indexer import BackgroundIndexer
from colorcat.web.params import MAX_LIMIT, ClusteringKey, MetadataEdit, get_image_or_404
from colorcat.web.query_cache import QueryCache
from colorcat.web.routes.palettes import MAX_UPLOAD_BYTES
from colorcat.web.serializers import build_json_response
from colorcat.web.threads import BlockingRunner

MAX_EDIT_BYTES = 2**20


def create_status_router(
    catalog: Catalog,
    policy: AccessPolicy,
    indexer: BackgroundIndexer | None,
    serve_command: str | None,
) -> APIRouter:
    """Create the routes /status, /unreadable and /images/ID/state for `catalog`.

    /status includes the permissions of `policy`, the progress of `indexer` and `serve_command`.
    """
    router = APIRouter()
    runner = BlockingRunner(max_threads=2)  # These routes access drives, which may stall.
    count_failures = lru_cache(1)(lambda _revision: len(catalog.list_failures()))

    def read_status() -> Response:
        return build_json_response(
            catalog=replace_undecodable(str(catalog.path)),
            revision=catalog.get_image_revision(),
            images=catalog.count(),
            unreadable=count_failures(catalog.revision()),
            offline=[replace_undecodable(root.path) for root in catalog.roots() if root.offline],
            indexing=indexer and indexer.progress,
            originals=policy.allows_originals,
            editable=policy.allows_edits,
            upload_limit=MAX_UPLOAD_BYTES,
            serve_command=serve_command and replace_undecodable(serve_command),
            index_command=replace_undecodable(
                f"colorcat index FOLDER --db {shlex.quote(str(catalog.path))}"
            ),
        )

    def read_file_state(image_id: int) -> Response:
        return build_json_response(
            state=catalog.get_file_state(get_image_or_404(catalog, image_id))
        )

    @router.get("/status")
    async def get_status(request: Request) -> Response:
        return await runner.run_handler(request, read_status)

    @router.get("/unreadable")
    def list_unreadable_files() -> Response:
        failures = catalog.list_failures()
        files = [
            {"path": replace_undecodable(failure.path), "reason": failure.reason}
            for failure in failures[:MAX_LIMIT]
        ]
        return build_json_response(total=len(failures), files=files)

    @router.get("/images/{id}/state")
    async def get_file_state(request: Request, id: int) -> Response:
        return await runner.run_handler(request, lambda: read_file_state(id))

    return router


def create_editing_router(catalog: Catalog, cache: QueryCache, policy: AccessPolicy) -> APIRouter:
    """Create the routes that edit metadata and regroup. They return 403 if `policy` forbids it."""

    def require_permission() -> None:
        if not policy.allows_edits:
            raise HTTPException(403, "the gallery is read-only; start it with --editable")

    router = APIRouter(dependencies=[Depends(require_permission)], max_body_size=MAX_EDIT_BYTES)

    @router.patch("/metadata")
    def set_metadata(edit: MetadataEdit) -> Response:
        return build_json_response(images=catalog.set_metadata(edit.ids, edit.values))

    @router.post("/groups", status_code=204)
    def regroup_images(params: Annotated[ClusteringKey, Query()]) -> None:
        cache.regroup_images(params)

    return router
