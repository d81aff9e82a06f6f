"""A mosaic of images as one large image file."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from PIL import Image

from colorcat.api.results import MAX_TILE_COUNT, Images
from colorcat.errors import InvalidValueError
from colorcat.export.overwrite_policy import write_thumbnail_export
from colorcat.export.thumbnails import load_tiles
from colorcat.sources.locations import PathOrUrl
from colorcat.storage.records import CatalogImage

_FORMAT_BY_SUFFIX = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".webp": "WEBP"}
_ASPECT_RATIO = 3 / 2
_MAX_WIDTH = 7200  # pixels: 60 cm at 300 dpi
_MAX_TILE_SIZE = 480  # pixels
_BACKGROUND_COLOR = "#f2f2f2"


def write_wall(
    images: Images,
    path: PathOrUrl,
    *,
    force: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> int:
    """Draw `images` as one mosaic, and write the mosaic to `path`.

    Args:
        images: The return value of `Catalog.list`.
        path: The file to write. The extension selects JPEG, PNG or WebP.
        force: Whether to replace an export although some images are unreadable.
        progress: Called with the number of tiles drawn and the total.

    Returns:
        The number of images that could not be read. Each is drawn as a solid tile.

    Raises:
        InvalidValueError: `images` is empty, or the extension is not supported.
        ColorcatError: `path` may not be replaced or cannot be written.
    """
    if not (format := _FORMAT_BY_SUFFIX.get(Path(path).suffix.lower())):
        raise InvalidValueError(f"{path} must end in one of {', '.join(_FORMAT_BY_SUFFIX)}")
    return write_thumbnail_export(
        Path(path), lambda file: _write_mosaic(file, images, format, progress), force=force
    )


def _write_mosaic(
    stream: BinaryIO, images: Images, format: str, progress: Callable[[int, int], None] | None
) -> int:
    if not (tile_count := min(len(images), MAX_TILE_COUNT)):
        raise InvalidValueError("there are no images to draw")
    column_count = _choose_column_count(tile_count)
    row_count = math.ceil(tile_count / column_count)
    tile_size = min(_MAX_WIDTH // column_count, _MAX_TILE_SIZE)
    arranged_images = [image for row in images.wall(column_count) for image in row]
    poster = Image.new("RGB", (column_count * tile_size, row_count * tile_size), _BACKGROUND_COLOR)
    unreadable_count = 0
    for index, (image, thumbnail) in enumerate(load_tiles(arranged_images, tile_size)):
        row, column = divmod(index, column_count)
        poster.paste(_draw_tile(image, thumbnail, tile_size), (column * tile_size, row * tile_size))
        unreadable_count += thumbnail is None
        if progress:
            progress(index + 1, len(arranged_images))
    poster.save(stream, format, quality=90, dpi=(300, 300))
    return unreadable_count


def _choose_column_count(tile_count: int) -> int:
    """Return the column count that leaves the fewest empty cells for `tile_count` tiles.

    Candidates are within about 15% of the count that gives _ASPECT_RATIO.
    """
    ideal_count = math.sqrt(tile_count * _ASPECT_RATIO)
    candidates = range(math.ceil(0.85 * ideal_count - 0.5), math.ceil(1.15 * ideal_count) + 1)
    return min(
        candidates,
        key=lambda column_count: (-tile_count % column_count, abs(column_count - ideal_count)),
    )


def _draw_tile(image: CatalogImage, thumbnail: Image.Image | None, tile_size: int) -> Image.Image:
    """Return a square of `tile_size` with `thumbnail` centered on the first color of `image`.

    The fill is _BACKGROUND_COLOR if the thumbnail is transparent or the palette is empty.
    """
    shows_background = not image.palette or (image.transparent and thumbnail is not None)
    fill_color = _BACKGROUND_COLOR if shows_background else image.colors[0].hex
    tile = Image.new("RGB", (tile_size, tile_size), fill_color)
    if thumbnail is not None:
        scale = tile_size / max(thumbnail.size)
        thumbnail = thumbnail.resize([max(1, round(length * scale)) for length in thumbnail.size])
        origin = (tile_size - thumbnail.width) // 2, (tile_size - thumbnail.height) // 2
        tile.paste(thumbnail, origin, thumbnail if thumbnail.mode == "RGBA" else None)
    return tile
