"""GIMP palettes, which Inkscape, Krita and Aseprite also write."""

import re

from colorcat.color.parser import parse_color
from colorcat.errors import InvalidValueError
from colorcat.palette_formats.entries import (
    ColorEntry,
    TitledPalettes,
    apply_comment_weights,
    prefix_errors,
)

_SIGNATURE = "GIMP Palette"
_HEADER_PREFIXES = ("#", _SIGNATURE, "Name:", "Columns:", "Channels:")
_COLOR_LINE_PATTERN = re.compile(r"(\d+\s+\d+\s+\d+)(?:\s+(.*))?")


def is_gpl(text: str) -> bool:
    """Return True if `text` starts with the signature of a GIMP palette."""
    return text.lstrip().startswith(_SIGNATURE)


def read_gpl(text: str) -> list[ColorEntry]:
    """Return the colors of the GIMP palette `text`.

    Raises:
        InvalidValueError: A line is neither a header, a comment nor three channel values.
    """
    entries, has_alpha = [], False
    for line_number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        has_alpha |= line.startswith("Channels: RGBA")  # Aseprite's extension
        if not line or line.startswith(_HEADER_PREFIXES):
            continue
        with prefix_errors(f"line {line_number}"):
            if not (match := _COLOR_LINE_PATTERN.fullmatch(line)):
                raise InvalidValueError(f"expected three values from 0 to 255, got {line[:40]!r}")
            name = (match[2] or "").lstrip("0123456789" if has_alpha else "").strip()
            rgb = parse_color(" ".join(match[1].split())).rgb
            entries.append(ColorEntry(rgb, "" if name == "Untitled" else name))
    return apply_comment_weights(entries, [entry.name for entry in entries])


def write_gpl(palettes: TitledPalettes) -> bytes:
    """Return one GIMP palette with the colors of all `palettes`, each name ending in its weight."""
    is_single_palette = len(palettes) == 1
    palette_name = palettes[0][0] if is_single_palette else "colorcat"
    lines = [_SIGNATURE, f"Name: {palette_name}", "Columns: 0", "#"]
    for title, colors in palettes:
        for color in colors:
            red, green, blue = color.rgb
            label = color.name if is_single_palette else f"{title}: {color.name}"
            lines.append(f"{red:3} {green:3} {blue:3}\t{label} {color.weight:.1%}")
    return "".join(f"{line}\n" for line in lines).encode()
