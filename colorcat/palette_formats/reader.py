"""Palette reading from text, bytes or a file, with format detection."""

import os
import re
from pathlib import Path, PurePath

lazy from bs4 import UnicodeDammit

from colorcat.errors import InvalidValueError, describe_os_error
from colorcat.palette_formats.entries import (
    ColorEntry,
    NamedColor,
    normalize_entries,
    prefix_errors,
)
lazy from colorcat.palette_formats import ase, css, csv, gpl, json
lazy from colorcat.palette_formats.text import parse_typed_line, read_text

SUFFIXES = (".ase", ".gpl", ".css", ".scss", ".less", ".json", ".csv", ".tsv", ".txt", ".hex")
MAX_FILE_SIZE = 4_000_000  # bytes

_ENCODINGS = ("utf-8", "windows-1252")  # for a file with no byte order mark
_CODE_FENCE_PATTERN = re.compile(r"^```\w*$", re.MULTILINE)  # around text copied from Markdown


def parse_palette(text: str) -> list[NamedColor]:
    """Parse `text`: a color list such as "navy:60, gold:20", or the content of a palette file.

    Raises:
        InvalidValueError: `text` has no colors, or has a value that is not a valid color.
    """
    if len(text) > MAX_FILE_SIZE:
        raise InvalidValueError(f"{text[:20]!r}... is too long to be a list of colors")
    is_document = "\n" in text.strip() or json.is_json(text) or css.is_css(text)
    return normalize_entries(_read_document(text) if is_document else parse_typed_line(text))


def decode_palette(content: bytes, name: str = "the palette") -> list[NamedColor]:
    """Decode a palette file, detecting the format from `content`.

    Args:
        content: The file's content. Callers need not read more than MAX_FILE_SIZE + 1 bytes.
        name: The file name used in error messages.

    Returns:
        The distinct colors in file order, with weights that sum to 1.

    Raises:
        InvalidValueError: `content` is too large, has no colors, or has an invalid color.
    """
    with prefix_errors(name):
        if len(content) > MAX_FILE_SIZE:
            raise InvalidValueError(f"a palette file has at most {MAX_FILE_SIZE // 10**6} MB")
        if content.startswith(ase.MAGIC_BYTES) or PurePath(name).suffix.lower() == ".ase":
            return normalize_entries(ase.read_ase(content))
        text = UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup
        if text is None or "\0" in text:
            raise InvalidValueError(
                "not a palette; use ASE, GPL, CSS, JSON, CSV or a list of colors"
            )
        return normalize_entries(_read_document(text))


def read_palette_file(path: str | os.PathLike[str]) -> list[NamedColor]:
    """Return the colors of the local palette file at `path`, as `decode_palette` does."""
    try:
        with Path(path).expanduser().open("rb") as file:
            return decode_palette(file.read(MAX_FILE_SIZE + 1), os.fspath(path))
    except OSError as error:
        raise InvalidValueError(f"{os.fspath(path)}: {describe_os_error(error)}") from None


def _read_document(text: str) -> list[ColorEntry]:
    text = _CODE_FENCE_PATTERN.sub("", "\n".join(text.splitlines()))
    if gpl.is_gpl(text):
        return gpl.read_gpl(text)
    if json.is_json(text):
        return json.read_json(text)
    if css.is_css(text):
        return css.read_css(text)
    table_entries = csv.read_csv(text)
    return read_text(text) if table_entries is None else table_entries
