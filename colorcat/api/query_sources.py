"""Loading of a query's palette from an image, a Palette, a palette file or text."""

import os
import re
from pathlib import PurePath

from colorcat.errors import ColorcatError, InvalidValueError, UnavailableImageError
from colorcat.palette import Palette
from colorcat.sources.locations import canonicalize_location, redact_credentials
lazy from colorcat.api.palettes import read_palette
lazy from colorcat.imaging.reader import ImageSource
lazy from colorcat.palette_formats.entries import NamedColor
lazy from colorcat.palette_formats.reader import MAX_FILE_SIZE, SUFFIXES, decode_palette
lazy from colorcat.sources.opening import open_location

type QuerySource = ImageSource | Palette

_PATH_PATTERN = re.compile(r"[/\\]|\.[a-z]\w*\s*\Z", re.IGNORECASE)
# Color notations that can contain a slash or a dot, and so would match _PATH_PATTERN
_COLOR_SYNTAX_PATTERN = re.compile(r"\([^()]*\)|(?:https?://)?coolors\.co/[\w/-]*\Z")


def is_palette_text(source: object) -> bool:
    """Return True if `source` is a string that neither names a file nor resembles a path."""
    if not isinstance(source, str) or _PATH_PATTERN.search(_COLOR_SYNTAX_PATTERN.sub("", source)):
        return False
    return not os.path.lexists(source) or os.path.isdir(source)


def is_image_path(source: str) -> bool:
    """Return True if `source` is neither palette text nor the path of a palette file."""
    return not is_palette_text(source) and not _is_palette_file(canonicalize_location(source))


def load_query_palette(source: QuerySource, k: int) -> Palette:
    """Return the palette of `source`. For an image, extract `k` colors.

    Raises:
        ColorcatError: `source` cannot be read or parsed, or has no visible pixels.
    """
    if isinstance(source, Palette):
        return require_visible(source, None)
    if isinstance(source, str) and is_palette_text(source):
        return _parse_palette_text(source)
    if isinstance(source, str | os.PathLike) and _is_palette_file(canonicalize_location(source)):
        return Palette.from_named_colors(load_palette_file(source))
    image_palette = read_palette(source, k)
    return require_visible(image_palette.palette, image_palette.path)


def load_palette_file(path: str | os.PathLike[str]) -> list[NamedColor]:
    """Read the palette file at `path`, which may also be a URL or an archive member."""
    location = canonicalize_location(path)
    with open_location(location) as file:
        return decode_palette(file.read(MAX_FILE_SIZE + 1), redact_credentials(location))


def require_visible(palette: Palette, path: str | None) -> Palette:
    """Return `palette`. Raise a ColorcatError that names `path` if `palette` is empty."""
    if not palette:
        raise ColorcatError(f"{path or 'the image'} has no visible pixels")
    return palette


def _is_palette_file(location: str) -> bool:
    return PurePath(location).suffix.lower() in SUFFIXES


def _parse_palette_text(text: str) -> Palette:
    try:
        return Palette.parse(text)
    except InvalidValueError as error:
        cause = "is a directory" if os.path.isdir(text) else "no such file"
        raise UnavailableImageError(
            repr(text[:80]), f"{cause}, and not a palette: {error}"
        ) from None
