"""The gallery's ASGI application: middleware, routes, static files and error handling."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import anyio
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from colorcat._utils.filenames import replace_undecodable
from colorcat.api.catalog import Catalog
from colorcat.errors import CatalogError, ColorcatError, UnavailableImageError, UnreadableImageError
from colorcat.web.auth import AccessPolicy
from colorcat.web.downloads import Downloader
from colorcat.web.indexer import BackgroundIndexer
from colorcat.web.middleware import API_PREFIX, AuthMiddleware
from colorcat.web.query_cache import QueryCache
from colorcat.web.routes.browsing import create_browsing_router
from colorcat.web.routes.catalog import create_editing_router, create_status_router
from colorcat.web.routes.images import create_image_router
from colorcat.web.routes.palettes import create_palette_router
from colorcat.web.routes.search import create_search_router
from colorcat.web.serializers import build_json_response
from colorcat.web.thumbnail_cache import DiskCache

MAX_QUERY_THREADS = 4
_STATUS_CODES: dict[type, int] = {
    UnavailableImageError: 503,
    UnreadableImageError: 422,
    CatalogError: 409,
    ColorcatError: 400,
}
_HANDLED_ERRORS = ColorcatError, RequestValidationError, HTTPException, ClientDisconnect, Exception


class ErrorResponse(BaseModel):
    """The body of a JSON error response."""

    error: str


def create_app(
    catalog: Catalog,
    policy: AccessPolicy,
    cache: DiskCache,
    indexer: BackgroundIndexer | None = None,
    serve_command: str | None = None,
) -> ASGIApp:
    """Create the gallery application.

    Args:
        catalog: The catalog to serve.
        policy: The access policy that every request is checked against.
        cache: The storage for thumbnails.
        indexer: The background indexer whose progress /api/status reports.
        serve_command: The command that the page displays when the server is unreachable.
    """
    # On Windows, the registry often maps .js to a media type that browsers reject.
    mimetypes.add_type("text/javascript", ".js")
    app = FastAPI(
        title="colorcat",
        version=version("colorcat"),
        openapi_url=f"{API_PREFIX}/openapi.json",
        docs_url=None,  # Both documentation pages load scripts from a CDN.
        redoc_url=None,
        dependencies=[Depends(HTTPBearer(auto_error=False))],  # for the OpenAPI schema only
        responses={"4XX": {"model": ErrorResponse, "description": "The cause of the error"}},
        lifespan=_limit_query_threads,
    )
    downloader = Downloader(catalog, policy)
    query_cache = QueryCache(catalog)
    for router in (
        create_status_router(catalog, policy, indexer, serve_command),
        create_browsing_router(catalog, query_cache, downloader),
        create_editing_router(catalog, query_cache, policy),
        create_search_router(catalog, downloader),
        create_image_router(catalog, cache, downloader),
        create_palette_router(catalog),
    ):
        app.include_router(router, prefix=API_PREFIX)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    for error_type in _HANDLED_ERRORS:
        app.add_exception_handler(error_type, _handle_error)
    return AuthMiddleware(app, policy)


@asynccontextmanager
async def _limit_query_threads(_: FastAPI) -> AsyncIterator[None]:
    anyio.to_thread.current_default_thread_limiter().total_tokens = MAX_QUERY_THREADS
    yield


async def _handle_error(_: Request, error: Exception) -> Response:
    """Convert `error` to a response with the body {"error": message}."""
    headers = None
    match error:
        case ColorcatError():
            status_code = next(filter(None, map(_STATUS_CODES.get, type(error).__mro__)))
            message = replace_undecodable(str(error))
        case RequestValidationError():
            first_error = error.errors()[0]
            status_code, message = 400, f"{first_error['loc'][-1]}: {first_error['msg'].lower()}"
        case HTTPException():
            status_code, message, headers = error.status_code, error.detail, error.headers
        case ClientDisconnect():
            status_code, message = 400, "the client disconnected"
        case _:
            status_code, message = 500, "the server failed; its terminal shows why"
    response = build_json_response(status_code, error=message)
    response.headers.update(headers or {})
    return response
