"""Parsing of one color: a name, a hex value, RGB channels or a CSS function."""

import re
import string
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
lazy import difflib

import numpy as np

from colorcat.color.css import CSS_COLORS, NUMBER, Rgb, fractions_to_rgb, parse_function
from colorcat.enums import ColorClass
from colorcat.errors import InvalidValueError

# A representative color for each basic term, for uses that need a single value.
TYPICAL_RGB: dict[ColorClass, Rgb] = {
    ColorClass.RED: (214, 32, 39),
    ColorClass.ORANGE: (245, 130, 24),
    ColorClass.YELLOW: (250, 222, 40),
    ColorClass.GREEN: (62, 150, 58),
    ColorClass.TEAL: (16, 150, 150),
    ColorClass.BLUE: (36, 98, 208),
    ColorClass.PURPLE: (126, 52, 164),
    ColorClass.PINK: (247, 140, 184),
    ColorClass.WHITE: (255, 255, 255),
    ColorClass.GRAY: (140, 140, 140),
    ColorClass.BLACK: (0, 0, 0),
    ColorClass.BROWN: (122, 78, 38),
}

# The xkcd survey's value of a name takes precedence over CSS's, with these exceptions: its light
# grays are tinted, its ivory is yellow, its turquoise matches greens, and its crimson and sea green
# get other names as swatches.
_CSS_PREFERRED_NAMES = ("crimson", "ivory", "lightgray", "seagreen", "silver", "turquoise")

_CHANNELS_PATTERN = re.compile(
    rf"\(?\s*({NUMBER}%?(?:[\s,]+{NUMBER}%?){{2}})(?:[\s,/]+{NUMBER}%?)?\s*\)?"
)
_HEX_PATTERN = re.compile(r"(?:#|0x)?([0-9a-f]{3}|[0-9a-f]{6})|#([0-9a-f]{4}|[0-9a-f]{8})")
_OFFENSIVE_WORD_PATTERN = re.compile(
    r"puke|shit|poo|vomit|barf|piss|snot|booger|diarrhea|bile|ugly|nasty|gross"
)
QUOTES = "'\"\u2018\u2019\u201c\u201d"
_IGNORED_PUNCTUATION = str.maketrans("", "", f"_/-{QUOTES}")
_MAX_COLOR_LENGTH = 128  # characters; fits color() with three double-precision numbers


@dataclass(frozen=True)
class ParsedColor:
    """A parsed color: `rgb`, and the normalized `name` if the input was a color name."""

    rgb: Rgb
    name: str | None = None  # in lower case, with no spaces; None for an exact value

    @property
    def basic_color(self) -> ColorClass | None:
        """The basic color term that `name` denotes, or None."""
        return next((term for term in ColorClass if term == self.name), None)


def parse_color(text: str, keywords: Collection[str] = ()) -> ParsedColor:
    """Parse `text` as a color name, a hex value, three RGB channels or a CSS function.

    Args:
        text: The color as typed.
        keywords: Other words that the caller accepts, to suggest for a misspelled `text`.

    Raises:
        InvalidValueError: `text` is not a color. The message suggests a correction.
    """
    if len(text) > _MAX_COLOR_LENGTH:
        raise InvalidValueError(f"{text[:20]!r}... is too long to be a color")
    if color := find_color(text):
        return color
    hint = _format_correction_hint(_normalize_text(text), keywords)
    raise InvalidValueError(f"unknown color {text!r}: {hint}")


def find_color(text: str) -> ParsedColor | None:
    """Return the color that `text` denotes, or None.

    A name is looked up among the basic terms, then in the xkcd survey, then in CSS.
    """
    if len(text) > _MAX_COLOR_LENGTH:
        return None
    normalized_text = _normalize_text(text)
    if color := _find_named_color(normalized_text):
        return color
    if hex_match := _HEX_PATTERN.fullmatch(normalized_text):
        return ParsedColor(_parse_hex(hex_match[1] or hex_match[2]))
    channels_match = _CHANNELS_PATTERN.fullmatch(normalized_text)
    rgb = _parse_channels(channels_match[1]) if channels_match else parse_function(normalized_text)
    return ParsedColor(rgb) if rgb else None


@lru_cache(maxsize=256)
def is_misspelled_name(text: str) -> bool:
    """Return True if `text` differs from a color name by about one letter in seven."""
    normalized_name = normalize_color_name(text.lower())
    return bool(difflib.get_close_matches(normalized_name, _get_hex_by_name(), 1, 0.85))


def normalize_color_name(name: str) -> str:
    """Remove spaces and punctuation from a lowercase `name`, and spell "grey" as "gray"."""
    return "".join(name.split()).translate(_IGNORED_PUNCTUATION).replace("grey", "gray")


@cache
def load_survey_colors() -> dict[str, str]:
    """Return the xkcd survey's hex values by name, in descending order of frequency."""
    lines = (Path(__file__).parent / "tables" / "xkcd.tsv").read_text("utf-8").splitlines()
    return dict(line.replace("grey", "gray").split("\t") for line in lines)


def _parse_channels(text: str) -> Rgb:
    """Parse `text` as three channels: integers up to 255, percentages, or decimals up to 1."""
    channel_texts = text.replace(",", " ").split()
    channel_values = [float(channel_text.removesuffix("%")) for channel_text in channel_texts]
    scale = 1 if "." in text and max(channel_values) <= 1 else 255
    fractions = np.divide(channel_values, [100 if "%" in part else scale for part in channel_texts])
    if fractions.min() < 0 or fractions.max() > 1:
        raise InvalidValueError(f"{text!r} is out of range: channels are from 0 to 255")
    return fractions_to_rgb(fractions)


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip(string.whitespace + QUOTES + ";").lower()


@cache
def _get_hex_by_name() -> dict[str, str]:
    survey_colors = {
        normalize_color_name(name): hex_color
        for name, hex_color in reversed(load_survey_colors().items())
    }
    preferred_css_colors = {name: CSS_COLORS[name] for name in _CSS_PREFERRED_NAMES}
    basic_terms = {term.value: bytes(rgb).hex() for term, rgb in TYPICAL_RGB.items()}
    return CSS_COLORS | survey_colors | preferred_css_colors | basic_terms


def _parse_hex(hex_color: str) -> Rgb:
    digits = hex_color.removeprefix("#")
    full_digits = digits if len(digits) > 4 else "".join(digit * 2 for digit in digits)
    red, green, blue, *_ = bytes.fromhex(full_digits)
    return red, green, blue


def _find_named_color(text: str) -> ParsedColor | None:
    name = normalize_color_name(text)
    is_css_name = name == "darkgray" and text.isalpha()  # As one word, this is CSS's light gray.
    hex_color = (CSS_COLORS if is_css_name else _get_hex_by_name()).get(name)
    return ParsedColor(_parse_hex(hex_color), name) if hex_color else None


def _format_correction_hint(text: str, keywords: Collection[str]) -> str:
    if text.startswith("#") or re.fullmatch(r"[0-9a-f]*\d[0-9a-f]*", text):
        return "a hex value has 3 or 6 of the digits 0-9 and a-f, like #1b2a49"
    if "(" in text:
        return "write it like rgb(27, 42, 73) or hsl(220, 46%, 20%)"
    words = [word for word in re.split(r"[\s,+&]+", text) if word != "and"]
    if len(words) > 1 and all(map(_find_named_color, words)):
        return f"for several colors, give each as its own term: {' '.join(words)}"
    if suggestions := _suggest_names(normalize_color_name(text), keywords):
        return f"did you mean {' or '.join(suggestions)}?"
    return 'use a name like red or "dusty rose", a hex value, or rgb(27, 42, 73)'


def _suggest_names(normalized_name: str, keywords: Collection[str]) -> list[str]:
    """Return up to three names close to `normalized_name`, `keywords` and basic terms first."""
    names = [*CSS_COLORS, *reversed(load_survey_colors())]
    spelling_by_name = {
        normalize_color_name(name): name
        for name in names
        if not _OFFENSIVE_WORD_PATTERN.search(name)
    }
    matches = [
        *difflib.get_close_matches(normalized_name, list(map(str, keywords)), 1, 0.75),
        *difflib.get_close_matches(normalized_name, [term.value for term in ColorClass], 1, 0.65),
        *difflib.get_close_matches(normalized_name, spelling_by_name, 3, 0.7),
    ]
    return [spelling_by_name.get(match, match) for match in dict.fromkeys(matches)][:3]
