"""Palettes as files for other programs: CSS, GIMP, Adobe Swatch Exchange and a PNG card.

A card has one band for each color, with a height proportional to its weight. Other colors cover
almost no area, so a card is a valid query for `similar`.
"""

from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
from PIL import Image

from colorcat.enums import PreviewFormat
from colorcat.errors import InvalidValueError
from colorcat.palette import Palette
from colorcat.palette_formats.ase import write_ase
from colorcat.palette_formats.css import write_css
from colorcat.palette_formats.gpl import write_gpl
from colorcat.quantization.comparison_sheet import (
    BACKGROUND_COLOR,
    MARGIN,
    TEXT_COLOR,
    draw_text,
    load_font,
)
from colorcat.quantization.encoding import encode_image

type NamedPalettes = Sequence[tuple[str, Palette]]

CARD_COMMENT = b"colorcat swatch card"  # in the metadata of every card
_WRITERS = {"css": write_css, "gpl": write_gpl, "ase": write_ase}
_MAX_TITLE_LENGTH = 200
_MAX_CARD_TITLE_LENGTH = 48
_MIN_LIGHTNESS_CONTRAST = 45  # CIELAB L*, between text and its band

# Sizes in pixels.
_CARD_WIDTH = 900
_PALETTE_HEIGHT = 900  # before thin bands are enlarged
_MAX_CARD_HEIGHT = 65_535  # Many viewers cannot open a taller image.
_MIN_BAND_HEIGHT = 22
_FONT_SIZE = 14
_TEXT_OFFSET_Y = (_MIN_BAND_HEIGHT - _FONT_SIZE) // 2 - 1


def render_palettes(palettes: NamedPalettes, format: str) -> bytes:
    """Encode `palettes` as one file.

    Args:
        palettes: Pairs of an image's path, whose stem becomes the title, and its palette.
        format: "css", "gpl", "ase" or "png".

    Raises:
        InvalidValueError: `format` is unknown, or a PNG card would be too tall.
    """
    palettes = [(_derive_title(path), palette) for path, palette in palettes]
    if format == "png":
        return encode_image(_draw_card(palettes), PreviewFormat.PNG, CARD_COMMENT)
    if format not in _WRITERS:
        formats = ", ".join([*_WRITERS, "png"])
        raise InvalidValueError(f"format must be one of {formats}, got {format!r}")
    return _WRITERS[format]([(title, palette.to_named_colors()) for title, palette in palettes])


def _derive_title(path: str) -> str:
    """Return the stem of `path` as one line of valid Unicode."""
    stem = PurePath(path).stem[:_MAX_TITLE_LENGTH]
    return "".join(character if character.isprintable() else "_" for character in stem) or "palette"


def _draw_card(palettes: NamedPalettes) -> Image.Image:
    palette_heights = [
        max(sum(_compute_band_heights(palette)), _MIN_BAND_HEIGHT) + MARGIN
        for _, palette in palettes
    ]
    if sum(palette_heights) > _MAX_CARD_HEIGHT:
        raise InvalidValueError("too many colors for one card: give fewer images or a lower k")
    card = Image.new("RGB", (_CARD_WIDTH, max(sum(palette_heights) - MARGIN, 1)), BACKGROUND_COLOR)
    top_y = 0
    for (title, palette), height in zip(palettes, palette_heights, strict=True):
        _draw_palette(card, title[:_MAX_CARD_TITLE_LENGTH], palette, top_y)
        top_y += height
    return card


def _compute_band_heights(palette: Palette) -> list[int]:
    return [max(round(swatch.weight * _PALETTE_HEIGHT), _MIN_BAND_HEIGHT) for swatch in palette]


def _draw_palette(card: Image.Image, title: str, palette: Palette, top_y: int) -> None:
    if not palette:
        draw_text(card, (MARGIN, top_y + _TEXT_OFFSET_Y), f"{title}: no visible pixels", _FONT_SIZE)
        return
    band_heights, text_colors = _compute_band_heights(palette), _choose_text_colors(palette)
    y = top_y
    for swatch, height, text_color in zip(palette, band_heights, text_colors, strict=True):
        card.paste(swatch.hex, (0, y, _CARD_WIDTH, y + height))
        for x, text in (0, swatch.hex), (80, f"{swatch.weight:.1%}"), (140, swatch.name):
            draw_text(card, (MARGIN + x, y + _TEXT_OFFSET_Y), text, _FONT_SIZE, text_color)
        y += height
    title_x = _CARD_WIDTH - MARGIN - round(load_font(_FONT_SIZE).getlength(title))
    draw_text(card, (title_x, top_y + _TEXT_OFFSET_Y), title, _FONT_SIZE, text_colors[0])


def _choose_text_colors(palette: Palette) -> list[str]:
    """Return a text color for each swatch: the most contrasting color in `palette`.

    The color is black or white if the contrast is below _MIN_LIGHTNESS_CONTRAST.
    """
    lightness, swatches = palette.lab[:, 0], palette.colors
    text_colors = []
    for band_lightness in lightness:
        contrasts = np.abs(lightness - band_lightness)
        if contrasts.max() >= _MIN_LIGHTNESS_CONTRAST:
            text_colors.append(swatches[contrasts.argmax()].hex)
        else:
            text_colors.append(TEXT_COLOR if band_lightness > 50 else BACKGROUND_COLOR)
    return text_colors
