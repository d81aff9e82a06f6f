"""Types and helper functions shared by the palette readers and writers."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from colorcat.color.conversions import rgb_to_hex
from colorcat.color.css import FUNCTION_NAME, NUMBER, Rgb, fractions_to_rgb
from colorcat.color.tokenizer import ColorToken, parse_token_weights, parse_weight
from colorcat.errors import InvalidValueError

# CMYK and HSV functions are unsupported. They are matched so that they raise an error.
COLOR_FUNCTION = rf"(?:{FUNCTION_NAME}|(?:device-)?cmyk|hs[bv]a?)"

_CONTROL_CHARACTERS_PATTERN = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+")
_TRAILING_PERCENTAGE_PATTERN = re.compile(r"(?<![\d.])(\d{1,3}\.\d%)\s*\Z")
_KEY_WORD_PATTERN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_COLOR_WORD_PATTERN = re.compile(r"rgba?|colou?rs?|palettes?|swatch(?:es)?")
# Themes store these quantities beside their colors, often as three numbers.
_DIMENSION_WORD_PATTERN = re.compile(
    r"(?:spac(?:e|ing|er)|siz(?:e|ing)|scale|step|gap|gutter|margin|padding|inset|width|height"
    r"|dimension|radius|radii|breakpoint|screen|column|row|grid|font|weight|duration|delay|easing"
    r"|opacity|opacities|elevation|index|indices|position|offset|rotation|ratio|shape|version|date"
    r"|id|count)s?"
)


@dataclass(frozen=True)
class NamedColor:
    """An sRGB color with its weight and name: the output of readers and the input of writers."""

    rgb: Rgb
    weight: float  # The weights of a palette sum to 1.
    name: str  # the name in the file, or else the hex value


type TitledPalettes = Sequence[tuple[str, Sequence[NamedColor]]]


@dataclass(frozen=True)
class ColorEntry:
    """One occurrence of a color in a file, before duplicates are merged."""

    rgb: Rgb
    name: str = ""
    weight_text: str | None = None  # The unit depends on all entries of the file.
    channels: tuple[float, ...] = ()  # set if the file gives bare numbers, which have no scale

    def __post_init__(self) -> None:
        if self.weight_text is not None:  # Validated here so that the error has a line number.
            parse_weight(self.weight_text, self.name or rgb_to_hex(self.rgb), math.inf)


def parse_bare_channels(text: str) -> tuple[float, ...]:
    """Return the numbers in `text` if it is three numbers with no unit or function, else ()."""
    numbers = re.split(r"[\s,;]+", text.strip().lower())
    is_bare = len(numbers) == 3 and all(re.fullmatch(NUMBER, number) for number in numbers)
    return tuple(map(float, numbers)) if is_bare else ()


def normalize_entries(entries: Sequence[ColorEntry]) -> list[NamedColor]:
    """Merge duplicate colors in `entries`, and return colors whose weights sum to 1.

    Colors without a weight divide the remainder equally. If there is no remainder, each such color
    has the smallest explicit weight.

    Raises:
        InvalidValueError: `entries` is empty.
    """
    if not entries:
        raise InvalidValueError("contains no colors")
    tokens = [ColorToken(entry.name, entry.weight_text) for entry in entries]
    fractions = parse_token_weights(tokens, max_weight=math.inf)
    # `1,0,0` is red in a file where no channel exceeds 1, and nearly black in any other.
    has_unit_scale = all(channel <= 1 for entry in entries for channel in entry.channels)
    weights_by_rgb: dict[Rgb, float] = {}
    names_by_rgb: dict[Rgb, str] = {}
    for entry, fraction in zip(entries, fractions, strict=True):
        rgb = fractions_to_rgb(entry.channels) if entry.channels and has_unit_scale else entry.rgb
        weights_by_rgb[rgb] = weights_by_rgb.get(rgb, 0) + (fraction or 0)
        name = _CONTROL_CHARACTERS_PATTERN.sub(" ", entry.name).strip()
        names_by_rgb[rgb] = names_by_rgb.get(rgb) or name
    explicit_weights = list(filter(None, weights_by_rgb.values()))
    remainder = 1 - sum(explicit_weights)
    implicit_count = len(weights_by_rgb) - len(explicit_weights)
    default_weight = (
        remainder / max(implicit_count, 1) if remainder > 1e-6 else min(explicit_weights)
    )
    total = sum(explicit_weights) + default_weight * implicit_count
    return [
        NamedColor(rgb, (weight or default_weight) / total, names_by_rgb[rgb] or rgb_to_hex(rgb))
        for rgb, weight in weights_by_rgb.items()
    ]


def apply_comment_weights(entries: list[ColorEntry], comments: Sequence[str]) -> list[ColorEntry]:
    """Return `entries` with weights parsed from `comments` such as "navy 12.5%".

    The percentages must sum to a multiple of 100, because a tint can be named "Cyan 12.5%" too.
    """
    percentages = [
        match[1] for match in map(_TRAILING_PERCENTAGE_PATTERN.search, comments) if match
    ]
    total_percentage = sum(float(percentage[:-1]) for percentage in percentages)
    rounding_error = abs(math.remainder(total_percentage, 100))
    if len(percentages) < len(entries) or rounding_error > 0.05 * len(percentages) + 1e-6:
        return entries
    return [
        replace(
            entry,
            name=entry.name.removesuffix(percentage).strip(),
            weight_text=percentage if percentage != "0.0%" else "0.03%",
        )
        for entry, percentage in zip(entries, percentages, strict=True)
    ]


def name_entries_by_path(entries: Sequence[tuple[Sequence[str], ColorEntry]]) -> list[ColorEntry]:
    """Return `entries`, naming each unnamed entry by the shortest unique suffix of its key path.

    A numeric key keeps its parent, so the path ("color", "blue", "500") gives "blue 500".
    """
    paths_by_suffix = defaultdict(set)
    for path, _ in entries:
        for start in range(len(path)):
            paths_by_suffix[tuple(path[start:])].add(tuple(path))

    def get_name(path: Sequence[str]) -> str:
        for start in reversed(range(len(path))):
            if not path[start].isdigit() and len(paths_by_suffix[tuple(path[start:])]) == 1:
                return " ".join(path[start:])
        return " ".join(path)

    return [replace(entry, name=entry.name or get_name(path)) for path, entry in entries]


def split_key(key: str) -> list[str]:
    """Split `key`, such as "brandColors" or "font-size", into lowercase words."""
    return [word.lower() for word in _KEY_WORD_PATTERN.findall(key)]


def is_color_key(key: str) -> bool:
    """Return True if `key` declares its value to be a color or a list of colors."""
    return any(map(_COLOR_WORD_PATTERN.fullmatch, split_key(key)))


def is_dimension_key(key: str) -> bool:
    """Return True if `key` names a quantity that is not a color, such as `spacing`."""
    last_word = "".join(split_key(key)[-1:])
    return _DIMENSION_WORD_PATTERN.fullmatch(last_word) is not None and not is_color_key(key)


@contextmanager
def prefix_errors(location: str) -> Iterator[None]:
    """Prefix the message of any InvalidValueError with `location`, such as "line 3"."""
    try:
        yield
    except InvalidValueError as error:
        raise InvalidValueError(f"{location}: {error}") from None
