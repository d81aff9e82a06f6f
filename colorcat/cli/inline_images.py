"""Thumbnails in terminals that support Sixel or the Kitty graphics protocol."""

import logging
import os
import sys
from collections.abc import Sequence
from functools import cache
from itertools import batched

lazy from PIL import Image, ImageOps
lazy from textual_image import renderable  # The import queries the terminal.

from colorcat.cli.terminal import TerminalRenderer
lazy from colorcat.export.thumbnails import Tile, get_display_name, load_tiles
lazy from colorcat.storage.records import CatalogImage

GALLERY_HINT = "To browse these, add --html results.html or run colorcat serve."

_TILE_WIDTH = 16  # in cells, including the gap to the next tile
_TILE_SIZE, _TILE_PITCH = 180, 192  # in pixels, without and with a gap of one cell
_PLACEHOLDER_COLOR = "#808080"  # for an unreadable file


def print_thumbnails(
    terminal: TerminalRenderer, images: Sequence[CatalogImage], *, max_rows: int = 1
) -> None:
    """Draw thumbnails of `images` in up to `max_rows` rows, if `terminal` supports graphics."""
    column_count = terminal.width // _TILE_WIDTH
    if not (images and column_count and terminal.has_color and _supports_graphics()):
        return
    images = images[: column_count * max_rows]
    captions = [get_display_name(image.path) for image in images]
    tile_rows = batched(load_tiles(images, _TILE_SIZE), column_count, strict=False)
    caption_rows = batched(captions, column_count, strict=False)
    for tiles, row_captions in zip(tile_rows, caption_rows, strict=False):
        row_width = len(tiles) * _TILE_WIDTH
        terminal.print_renderable(renderable.Image(_join_tiles(tiles), row_width, "auto"))
        caption_cells = [terminal.format_text(caption, "dim") for caption in row_captions]
        for cell in caption_cells:
            cell.truncate(_TILE_WIDTH - 2, overflow="ellipsis", pad=True)
        terminal.print_line(*caption_cells)


@cache
def _supports_graphics() -> bool:
    """Return True if the terminal can be queried and reports Sixel or Kitty graphics support."""
    if not (os.isatty(0) and os.isatty(1) and all(os.get_terminal_size(1))):
        return False
    if sys.platform != "win32" and not _is_foreground_process():
        return False
    if os.environ.get("TERM_PROGRAM") == "Apple_Terminal":  # It would print the query as text.
        return False
    logging.getLogger("textual_image").setLevel(logging.ERROR)  # No response means no graphics.
    return renderable.Image in (renderable.SixelImage, renderable.TGPImage)


def _is_foreground_process() -> bool:
    """Return False in a background job, where reading the terminal would suspend the process."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:  # The terminal does not control this process.
        return False


def _join_tiles(tiles: Sequence[Tile]) -> Image.Image:
    """Concatenate `tiles` horizontally into one image, since Sixel images cannot share a line."""
    row_image = Image.new("RGBA", (len(tiles) * _TILE_PITCH, _TILE_SIZE))
    tile_size = _TILE_SIZE, _TILE_SIZE
    for index, tile in enumerate(tiles):
        thumbnail = tile.thumbnail or Image.new("RGB", tile_size, _PLACEHOLDER_COLOR)
        row_image.paste(
            ImageOps.pad(thumbnail.convert("RGBA"), tile_size), (index * _TILE_PITCH, 0)
        )
    return row_image
