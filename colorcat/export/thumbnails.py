"""Thumbnails and file names for web pages. A thumbnail is upright sRGB without metadata."""

import base64
import io
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.parse import unquote

from PIL import Image, ImageOps

from colorcat._utils.filenames import replace_undecodable
from colorcat._utils.parallel import get_core_count
from colorcat.api.palettes import open_image_source
from colorcat.errors import UnreadableImageError
from colorcat.imaging.reader import ImageSource, read_pil_image
from colorcat.sources.locations import is_http_url, split_location, strip_credentials
from colorcat.storage.records import CatalogImage

_MAX_CROPPED_ASPECT_RATIO = 2.2  # A more elongated image is letterboxed in its tile.
_MAX_THREAD_COUNT = 4
_MAX_PENDING_TILES = 64  # bounds the memory of the thumbnails that are not yet consumed


class Tile(NamedTuple):
    """A cataloged image and its thumbnail, which is None if the file is unreadable."""

    image: CatalogImage
    thumbnail: Image.Image | None


def load_thumbnail(image: ImageSource, max_size: int) -> Image.Image:
    """Decode `image`, downscaled so that its longer edge is at most `max_size` pixels."""
    with open_image_source(image) as (source, name):
        return read_pil_image(source, max_size=max_size, name=name)


def load_tiles(images: Sequence[CatalogImage], tile_size: int) -> Iterator[Tile]:
    """Yield a tile of `tile_size` pixels for each of `images`, in order, decoding in threads."""

    def load_tile(image: CatalogImage) -> Tile:
        try:
            thumbnail = load_thumbnail(image, compute_fill_size(image, tile_size))
        except UnreadableImageError:
            return Tile(image, None)
        square_size = (min(thumbnail.size),) * 2
        return Tile(image, ImageOps.fit(thumbnail, square_size) if is_cropped(image) else thumbnail)

    with ThreadPoolExecutor(min(get_core_count(), _MAX_THREAD_COUNT)) as executor:
        yield from executor.map(load_tile, images, buffersize=_MAX_PENDING_TILES)


def is_cropped(image: CatalogImage) -> bool:
    """Return True if `image` is center-cropped in a square tile, or False if letterboxed."""
    return not image.transparent and _compute_aspect_ratio(image) <= _MAX_CROPPED_ASPECT_RATIO


def compute_fill_size(image: CatalogImage, tile_size: int) -> int:
    """Return the longer edge at which `image` needs no upscaling in a tile of `tile_size`."""
    return round(tile_size * _compute_aspect_ratio(image)) if is_cropped(image) else tile_size


def encode_thumbnail(thumbnail: Image.Image, quality: int = 85) -> bytes:
    """Encode `thumbnail` at `quality`: as WebP for mode RGBA, else as JPEG, which is faster."""
    buffer = io.BytesIO()
    if thumbnail.mode == "RGBA":
        thumbnail.save(buffer, "WEBP", quality=quality, method=1)
    else:
        thumbnail.save(buffer, "JPEG", quality=quality, optimize=True)
    return buffer.getvalue()


def detect_media_type(image_bytes: bytes) -> str:
    """Return the media type of the WebP, PNG or JPEG image in `image_bytes`."""
    return {b"RI": "image/webp", b"\x89P": "image/png"}.get(image_bytes[:2], "image/jpeg")


def to_data_url(image_bytes: bytes) -> str:
    """Return the encoded image `image_bytes` as a base64 data URL."""
    return f"data:{detect_media_type(image_bytes)};base64,{base64.b64encode(image_bytes).decode()}"


def get_display_name(location: str) -> str:
    """Return the file name in `location`, without its directory or any credentials."""
    if is_http_url(location):
        return unquote(replace_undecodable(split_location(strip_credentials(location))[1]))
    return replace_undecodable(split_location(location)[1])


def _compute_aspect_ratio(image: CatalogImage) -> float:
    return max(image.width, image.height) / min(image.width, image.height)
