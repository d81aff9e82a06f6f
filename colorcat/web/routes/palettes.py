"""The routes that convert an uploaded image or palette file to a URL-safe palette string.

An upload is never stored, and neither its content nor its name is interpreted as a path.
"""

import base64
import io
import re
from contextlib import suppress

import anyio
from fastapi import APIRouter, HTTPException, Request, Response

from colorcat.api.catalog import Catalog
from colorcat.enums import MAX_K
from colorcat.errors import InvalidValueError, UnreadableImageError
from colorcat.export.thumbnails import encode_thumbnail, load_thumbnail, to_data_url
from colorcat.palette import Palette
from colorcat.palette_formats.reader import SUFFIXES, decode_palette
from colorcat.web.serializers import build_json_response, serialize_colors

MAX_UPLOAD_BYTES = 200 * 2**20
_MAX_CONCURRENT_UPLOADS = 2
_UPLOAD_TIMEOUT_SECONDS = 300
_THUMBNAIL_SIZE = 400
# An encoded palette, as opposed to misspelled color names
_BASE64_PATTERN = re.compile(r"(?=.*[A-Z])[\w-]{22,}")


def create_palette_router(catalog: Catalog) -> APIRouter:
    """Create the routes under /palettes. An uploaded image gets the palette size of `catalog`."""
    router = APIRouter()
    semaphore = anyio.Semaphore(_MAX_CONCURRENT_UPLOADS)

    @router.post("/palettes")
    async def upload_file(request: Request, name: str | None = None) -> Response:
        _validate_upload_size(int(request.headers.get("content-length", 0)))
        is_text = request.headers.get("content-type", "").startswith("text/")
        async with semaphore:
            content = await _read_body(request)
            return await anyio.to_thread.run_sync(
                lambda: _analyze_upload(catalog, content, name, is_text=is_text)
            )

    @router.get("/palettes/{palette}")
    def get_palette(palette: str) -> Response:
        return _build_palette_response(parse_palette_text(palette), palette=palette)

    return router


def _analyze_upload(
    catalog: Catalog, content: bytes, name: str | None, *, is_text: bool
) -> Response:
    try:
        palette = catalog.palette_for(content)
        thumbnail = to_data_url(encode_thumbnail(load_thumbnail(content, _THUMBNAIL_SIZE)))
    except UnreadableImageError as image_error:
        try:
            palette, thumbnail = _decode_palette_file(content, name), None
        except InvalidValueError:
            # The content is neither type, so report the error for the type that was declared.
            if is_text or (name or "").lower().endswith(SUFFIXES):
                raise
            raise UnreadableImageError(name or image_error.name, image_error.reason) from None
    return _build_palette_response(palette, thumbnail=thumbnail)


def _decode_palette_file(content: bytes, name: str | None) -> Palette:
    colors = decode_palette(content, name or "the text")
    if len(colors) > MAX_K:
        raise InvalidValueError(f"a palette has at most {MAX_K} colors, not {len(colors):,}")
    return Palette.from_named_colors(colors)


def _build_palette_response(palette: Palette, /, **overrides: object) -> Response:
    fields = {
        "palette": encode_palette_text(palette),
        "chosen": palette.is_user_defined,
        **overrides,
    }
    return build_json_response(**fields, **serialize_colors(palette, include_subject=True))


async def _read_body(request: Request) -> bytes:
    """Return the body of `request`. Check the size per chunk, as Content-Length may be absent."""
    body = io.BytesIO()
    with anyio.move_on_after(_UPLOAD_TIMEOUT_SECONDS):
        async for chunk in request.stream():
            _validate_upload_size(body.tell() + len(chunk))
            body.write(chunk)
        return body.getvalue()
    raise HTTPException(408, "the upload timed out")


def _validate_upload_size(byte_count: int) -> None:
    if byte_count > MAX_UPLOAD_BYTES:
        reason = f"the image is larger than the limit of {MAX_UPLOAD_BYTES >> 20} MB"
        raise HTTPException(413, reason, {"Connection": "close"})


def encode_palette_text(palette: Palette) -> str:
    """Return the packed bytes of `palette` as unpadded, URL-safe Base64."""
    return base64.urlsafe_b64encode(palette.packed).decode().rstrip("=")


def parse_palette_text(text: str) -> Palette:
    """Parse the output of `encode_palette_text`, or a list of colors such as "navy, gold".

    Raises:
        InvalidValueError: `text` is in neither format.
    """
    with suppress(ValueError):
        palette = Palette(base64.urlsafe_b64decode(text + "=="))
        if 0 < len(palette) <= MAX_K:
            return palette
    try:
        return Palette.parse(text)
    except InvalidValueError:
        if not _BASE64_PATTERN.fullmatch(text):
            raise
    raise InvalidValueError("the palette in this address is damaged; match the image again")
