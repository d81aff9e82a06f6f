"""The routes that serve an image's pixels. Images are addressed by ID, never by path."""

import io
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePath
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from PIL import Image

from colorcat.api.catalog import Catalog
from colorcat.api.previews import quantize
from colorcat.api.themes import create_theme
from colorcat.enums import MAX_K
from colorcat.errors import UnreadableImageError
from colorcat.export.serializers import serialize_palette
from colorcat.export.thumbnails import (
    detect_media_type,
    encode_thumbnail,
    get_display_name,
    load_thumbnail,
    to_data_url,
)
from colorcat.quantization.quantizer import get_indexed_palette
from colorcat.storage.records import CatalogImage
from colorcat.web.downloads import Downloader, build_disposition_header
from colorcat.web.params import get_image_or_404
from colorcat.web.serializers import build_json_response
from colorcat.web.threads import BlockingRunner
from colorcat.web.thumbnail_cache import DiskCache, ThumbnailCache, get_thumbnail_key

# Edge lengths, in pixels.
GRID_TILE_SIZE = 400
MOSAIC_TILE_SIZE = 64
LARGE_IMAGE_SIZE = 1600

MAX_RENDER_THREADS = 4
MAX_TILES_PER_REQUEST = 100


def create_image_router(catalog: Catalog, cache: DiskCache, downloader: Downloader) -> APIRouter:
    """Create the routes that read the image files of `catalog`. Thumbnails go into `cache`."""
    router = APIRouter()
    renderer = ImageRenderer(catalog, cache)
    runner = BlockingRunner(MAX_RENDER_THREADS)  # A slow drive must not block the query threads.

    async def run_with_image(
        request: Request, image_id: int, handler: Callable[[CatalogImage], Response]
    ) -> Response:
        return await runner.run_handler(
            request, lambda: handler(get_image_or_404(catalog, image_id))
        )

    @router.get("/images/{id}/thumbnail")
    async def get_thumbnail(request: Request, id: int) -> Response:
        etag = request.headers.get("if-none-match")
        return await run_with_image(
            request, id, lambda image: renderer.render_thumbnail(image, etag)
        )

    @router.get("/tiles")
    async def get_tiles(
        request: Request, id: Annotated[list[int], Query(max_length=MAX_TILES_PER_REQUEST)]
    ) -> Response:
        return await runner.run_handler(request, lambda: renderer.render_tiles(id))

    @router.get("/images/{id}/picture")
    async def get_large_image(request: Request, id: int) -> Response:
        return await run_with_image(request, id, renderer.render_large_image)

    @router.get("/images/{id}/preview")
    @router.get("/images/{id}/preview.png")
    async def get_preview(
        request: Request, id: int, k: Annotated[int, Query(ge=1, le=MAX_K)], subject: bool = False
    ) -> Response:
        as_file = request.url.path.endswith(".png")
        return await run_with_image(
            request,
            id,
            lambda image: renderer.render_preview(image, k, subject=subject, as_file=as_file),
        )

    @router.get("/images/{id}/theme")
    async def get_theme(request: Request, id: int) -> Response:
        return await run_with_image(request, id, _build_theme_response)

    @router.get("/images/{id}/file")
    async def get_original(request: Request, id: int) -> Response:
        return await run_with_image(request, id, downloader.stream_original)

    return router


class ImageRenderer:
    """Builds the responses that contain scaled or quantized copies of cataloged images."""

    def __init__(self, catalog: Catalog, cache: DiskCache) -> None:
        self._catalog = catalog
        self._thumbnail_cache = ThumbnailCache(catalog, cache)
        # Dragging the preview slider requests the same image many times.
        self._load_cached_image = lru_cache(2)(
            lambda image: load_thumbnail(image, LARGE_IMAGE_SIZE)
        )

    def render_thumbnail(self, image: CatalogImage, client_etag: str | None) -> Response:
        """Return the grid thumbnail of `image`, or status 304 if `client_etag` is current."""
        etag = f'"{get_thumbnail_key(image, GRID_TILE_SIZE)}"'
        if client_etag == etag and not self._catalog.has_changed(image):
            return Response(status_code=304, headers={"ETag": etag})
        thumbnail = self._thumbnail_cache.get_thumbnail(image, GRID_TILE_SIZE)
        headers = {"ETag": etag} if thumbnail.is_cacheable else None
        return _build_image_response(thumbnail.content, headers)

    def render_tiles(self, image_ids: list[int]) -> Response:
        """Return a mosaic tile as a data URL for each of `image_ids` whose file is readable."""
        urls_by_image_id = {}
        for image in self._catalog.images(image_ids):
            with suppress(UnreadableImageError):
                thumbnail = self._thumbnail_cache.get_thumbnail(image, MOSAIC_TILE_SIZE)
                urls_by_image_id[image.id] = to_data_url(thumbnail.content)
        return build_json_response(tiles=urls_by_image_id)

    def render_large_image(self, image: CatalogImage) -> Response:
        """Return `image` scaled to at most LARGE_IMAGE_SIZE pixels per edge."""
        # Pillow stores encoder options on the image object, which other threads share.
        image_bytes = encode_thumbnail(self._load_large_image(image).copy(), quality=92)
        suffix = ".jpg" if detect_media_type(image_bytes) == "image/jpeg" else ".webp"
        headers = build_disposition_header(_get_stem(image) + suffix, "inline")
        return _build_image_response(image_bytes, headers)

    def render_preview(
        self, image: CatalogImage, k: int, *, subject: bool, as_file: bool
    ) -> Response:
        """Return `image` quantized to `k` colors, with a transparent background if `subject`.

        The response is a PNG attachment if `as_file` is True, and otherwise JSON with a data URL.
        """
        preview = quantize(self._load_large_image(image), k, subject=subject)
        preview.save(png_buffer := io.BytesIO(), "PNG", compress_level=2)
        file_name = f"{_get_stem(image)}{'-subject' if subject else ''}-k{k:02}.png"
        if as_file:
            return _build_image_response(png_buffer.getvalue(), build_disposition_header(file_name))
        return build_json_response(
            picture=to_data_url(png_buffer.getvalue()),
            file_name=file_name,
            colors=serialize_palette(get_indexed_palette(preview)),
        )

    def _load_large_image(self, image: CatalogImage) -> Image.Image:
        if self._catalog.has_changed(image):
            return load_thumbnail(image, LARGE_IMAGE_SIZE)
        return self._load_cached_image(image)


def _build_theme_response(image: CatalogImage) -> Response:
    try:
        themes = create_theme(image.path)
    except UnreadableImageError:  # The drive may be offline.
        themes = create_theme(image.palette)
    return build_json_response(**themes.to_dict(), css=themes.to_css())


def _get_stem(image: CatalogImage) -> str:
    return PurePath(get_display_name(image.path)).stem


def _build_image_response(image_bytes: bytes, headers: dict[str, str] | None) -> Response:
    return Response(image_bytes, headers=headers, media_type=detect_media_type(image_bytes))
