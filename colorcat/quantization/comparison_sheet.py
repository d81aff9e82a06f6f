"""An image that shows an original beside its previews and their palettes."""

import math
import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from colorcat.array_types import UInt8Array
from colorcat.imaging.reader import read_pil_image
from colorcat.palette import Palette
lazy from colorcat.quantization.quantizer import get_indexed_palette

BACKGROUND_COLOR, TEXT_COLOR, _BORDER_COLOR = "#ffffff", "#1c1c1e", "#d1d1d6"
_MAX_PANELS_PER_ROW = 6

# Sizes in pixels.
MARGIN = 24
_MAX_PANEL_SIZE = 640
_MIN_COLUMN_WIDTH = 120  # Fits a caption above a narrow image.
_CAPTION_HEIGHT, _CAPTION_FONT_SIZE = 30, 20
_BAR_HEIGHT, _BAR_SPACING = 36, 8


class _Panel(NamedTuple):
    caption: str
    thumbnail: Image.Image
    palette: Palette | None


class ComparisonSheet:
    """A grid of the original image and its previews. Only thumbnails are kept, to bound memory."""

    def __init__(self, original: UInt8Array) -> None:
        self._panels = [_Panel("Original", _render_thumbnail(original), None)]

    def add_preview(self, caption: str, preview: Image.Image) -> None:
        """Append a panel with `caption` and the indexed image `preview`."""
        palette = get_indexed_palette(preview)
        self._panels.append(_Panel(caption, _render_thumbnail(preview), palette))

    def render_image(self) -> Image.Image:
        """Return all panels as one RGB image."""
        width, height = self._panels[0].thumbnail.size
        width = max(width, _MIN_COLUMN_WIDTH)
        bar_offset = _CAPTION_HEIGHT + height + _BAR_SPACING
        step_x, step_y = width + MARGIN, bar_offset + _BAR_HEIGHT + MARGIN
        row_count = math.ceil(len(self._panels) / _MAX_PANELS_PER_ROW)
        column_count = math.ceil(len(self._panels) / row_count)
        canvas_size = MARGIN + column_count * step_x, MARGIN + row_count * step_y
        canvas = Image.new("RGB", canvas_size, BACKGROUND_COLOR)
        for index, panel in enumerate(self._panels):
            row, column = divmod(index, column_count)
            x, y = MARGIN + column * step_x, MARGIN + row * step_y
            draw_text(canvas, (x, y), panel.caption, _CAPTION_FONT_SIZE)
            _paste_with_border(canvas, panel.thumbnail, x, y + _CAPTION_HEIGHT)
            if panel.palette:
                palette_bar = _render_palette_bar(panel.palette, width)
                _paste_with_border(canvas, palette_bar, x, y + bar_offset)
        return canvas


@cache
def load_font(font_size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Return Pillow's built-in font at `font_size` pixels."""
    return ImageFont.load_default(font_size)


def draw_text(
    canvas: Image.Image, origin: tuple[int, int], text: str, font_size: int, color: str = TEXT_COLOR
) -> None:
    """Draw `text` on `canvas` at `origin`, with the given `font_size` and `color`.

    Accents are removed, and any other character outside printable ASCII is drawn as "?".
    """
    ascii_text = "".join(
        character if " " <= character <= "~" else "?"
        for character in unicodedata.normalize("NFKD", text)
        if not unicodedata.combining(character)
    )
    ImageDraw.Draw(canvas).text(origin, ascii_text, color, load_font(font_size))


def _paste_with_border(canvas: Image.Image, image: Image.Image, x: int, y: int) -> None:
    """Paste `image` on `canvas` at (`x`, `y`), with a 1-pixel border for contrast with white."""
    canvas.paste(_BORDER_COLOR, (x - 1, y - 1, x + image.width + 1, y + image.height + 1))
    canvas.paste(image, (x, y))


def _render_palette_bar(palette: Palette, width: int) -> Image.Image:
    swatch_indices = np.searchsorted(palette.weights.cumsum(), (np.arange(width) + 0.5) / width)
    row = Image.fromarray(palette.rgb[None, swatch_indices])
    return row.resize((width, _BAR_HEIGHT), Image.Resampling.NEAREST)


def _render_thumbnail(source: Image.Image | UInt8Array) -> Image.Image:
    """Return an RGB thumbnail of `source`, composited over a checkerboard."""
    thumbnail = read_pil_image(source, max_size=_MAX_PANEL_SIZE).convert("RGBA")
    y, x = np.indices(thumbnail.size[::-1]) // 8
    checkerboard = Image.fromarray(np.where((x + y) % 2, 225, 255).astype(np.uint8))
    return Image.alpha_composite(checkerboard.convert("RGBA"), thumbnail).convert("RGB")
