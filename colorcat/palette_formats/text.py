"""Plain text: lines of colors, or one color value on each line with its name and weight."""

import re
from contextlib import suppress
from typing import NamedTuple

from colorcat.color.css import FUNCTION_NAME
from colorcat.color.parser import QUOTES, find_color, parse_color
from colorcat.color.tokenizer import MAX_LINE_LENGTH, is_similar_to_name, tokenize_color_line
from colorcat.errors import InvalidValueError
from colorcat.palette_formats.entries import ColorEntry, parse_bare_channels, prefix_errors

_PAINT_NET_ARGB_PATTERN = re.compile(r"ff([0-9a-f]{6})", re.IGNORECASE)
# This also matches a horizontal rule and a heading.
_COMMENT_PATTERN = re.compile(r"#(?:\s|#|$)|//|/\*.*\*/$|;|[\W_]*$|[^#]*:$")
_BULLET_PATTERN = re.compile(r"^(?:[-*•]|\d+[.)])\s+")
_CHANNEL = r"(?:[01]\.\d+|\d{1,3})"
# The notations of a value within other text, least ambiguous first
_VALUE_PATTERNS = [
    re.compile(r"#[0-9a-f]{3,8}\b|\b0x[0-9a-f]{6}\b", re.IGNORECASE),
    re.compile(rf"\b{FUNCTION_NAME}\s*\([^()]*\)", re.IGNORECASE),
    re.compile(r"(?<![\w#.])[0-9a-f]{6}(?![\w.])", re.IGNORECASE),
    re.compile(rf"(?<![\w#.]){_CHANNEL}(?:[\s,;]+{_CHANNEL}){{2,9}}(?![\w.%])"),
]
_MALFORMED_VALUE_PATTERN = re.compile(rf"#\w*\d|\b{FUNCTION_NAME}\(|^\d[\d\s,]*$", re.IGNORECASE)
_PERCENTAGE_PATTERN = re.compile(r"(?<![\w.])\d+(?:[.,]\d+)?\s*%")
_WEIGHT_CELL_PATTERN = re.compile(
    rf"[{QUOTES}]?\s*[,;:\t][\s{QUOTES}]*(\d+(?:[.,]\d+)?)(?![\w.,]|\s*[;\t]\s*\d)"
)
_NON_RGB_MODEL_PATTERN = re.compile(r"\b(hs[lvb]|hwb|(?:ok)?l(?:ab|ch)|cmyk)\W*$", re.IGNORECASE)
_PUNCTUATION = f" \t,;:=|()#/–—-{QUOTES}"


class _Line(NamedTuple):
    number: int
    text: str


def parse_typed_line(line: str) -> list[ColorEntry]:
    """Parse `line`, such as "navy:60, gold:20" or "Ink #264653 Sand #e9c46a", into entries.

    Raises:
        InvalidValueError: A color is invalid or has a region such as `@top`.
    """
    entries = []
    for token in tokenize_color_line(line):
        color = parse_color(token.color)
        if token.region is not None:
            raise InvalidValueError(
                f"a palette has no regions; only search accepts {token.color}@{token.region}"
            )
        name = token.label or (token.color if color.name else "")
        entries.append(ColorEntry(color.rgb, name, token.weight))
    return entries


def read_text(text: str) -> list[ColorEntry]:
    """Return the colors on the lines of `text`. Title lines may precede the first value.

    Raises:
        InvalidValueError: A line has an invalid color, or `text` is prose that contains numbers.
    """
    stripped_lines = (_BULLET_PATTERN.sub("", line.strip()) for line in text.split("\n"))
    lines = [
        _Line(*line) for line in enumerate(stripped_lines, 1) if not _COMMENT_PATTERN.match(line[1])
    ]
    if len(lines) == 1:
        with suppress(InvalidValueError):
            return parse_typed_line(lines[0].text)
    lines = _join_label_lines(lines)
    first_value_number = next((line.number for line in lines if _find_color_values(line.text)), 0)
    entries = []
    for line in lines:
        try:
            with prefix_errors(f"line {line.number}"):
                entries += _read_line(line.text)
        except InvalidValueError:
            is_title = not entries and line.number < first_value_number
            if not is_title or _MALFORMED_VALUE_PATTERN.search(line.text):
                raise
    _reject_prose(lines, entries)
    return entries


def _reject_prose(lines: list[_Line], entries: list[ColorEntry]) -> None:
    """Raise InvalidValueError if all values in `lines` are numbers or words inside prose.

    "invoice 204518" and "a decade" contain six hex digits, but are not colors. The values are
    accepted if any of `entries` has a name that resembles its color.
    """
    values = [(line, match[0]) for line in lines for match in _find_color_values(line.text)]
    if not values or sum(bool(parse_bare_channels(value)) for _, value in values) > 1:
        return
    for line, value in values:
        is_ambiguous = value.isalpha() or value.isdigit() or parse_bare_channels(value)
        if not is_ambiguous or not re.search(r"[^\W\d]", line.text.replace(value, "")):
            return
    if not any(is_similar_to_name(entry.rgb, entry.name) for entry in entries):
        line, value = values[0]
        notation = f"rgb({value})" if parse_bare_channels(value) else f"#{value}"
        raise InvalidValueError(
            f"line {line.number}: {line.text[:60]!r} is not a color; if it is one, write {notation}"
        )


def _join_label_lines(lines: list[_Line]) -> list[_Line]:
    """Merge each name with the next line, if `lines` alternate between names and bare values."""
    values = [_find_color_values(line.text) for line in lines]
    indices = [index for index, matches in enumerate(values) if matches]
    is_alternating = (
        len(indices) > 1
        and indices[0] > 0
        and indices[::-1] == list(range(len(lines) - 1, indices[0] - 1, -2))
        and all(values[index][0][0] == lines[index].text for index in indices)
    )
    if not is_alternating:
        return lines
    return [
        lines[index]._replace(text=f"{lines[index - 1].text}\t{lines[index].text}")
        for index in indices
    ]


def _read_line(line: str) -> list[ColorEntry]:
    if match := _PAINT_NET_ARGB_PATTERN.fullmatch(line):
        return parse_typed_line(match[1])
    value_matches = _find_color_values(line)
    if len(value_matches) == 1:
        return [_read_labeled_value(line, value_matches[0])]
    if value_matches:
        with suppress(InvalidValueError):
            return parse_typed_line(line)
        return parse_typed_line(line[value_matches[0].start() :])  # after a cell such as "Spring,"
    label, _, color_name = line.partition(":")
    if not color_name.strip().isdigit() and (color := find_color(color_name)):
        return [ColorEntry(color.rgb, label)]
    return parse_typed_line(line)


def _read_labeled_value(line: str, value_match: re.Match[str]) -> ColorEntry:
    """Parse `value_match` as a color, with the name and weight that surround it in `line`."""
    prefix, value, suffix = line[: value_match.start()], value_match[0], line[value_match.end() :]
    if value[0].isdigit() and len(re.split(r"[\s,;]+", value)) > 3:
        raise InvalidValueError(f"which of {value!r} are the channels? Add a header, such as r,g,b")
    if value[0].isdigit() and (model_match := _NON_RGB_MODEL_PATTERN.search(prefix)):
        model = model_match[1]
        raise InvalidValueError(f"write {model} values as in CSS: {model.lower()}(...)")
    # Several percentages repeat the color in HSL or CMYK, and are not weights.
    percentages, weight_text = _PERCENTAGE_PATTERN.findall(f"{prefix} {suffix}"), None
    if match := _WEIGHT_CELL_PATTERN.match(suffix):
        weight_text, suffix = match[1], suffix[match.end() :]
    if len(percentages) == 1:
        weight_text = percentages[0]
        prefix = prefix.replace(weight_text, "")
        suffix = suffix.replace(weight_text, "").lstrip(" %")
    cells = (cell.strip(_PUNCTUATION) for cell in re.split(r"[,;\t|]", f"{prefix},{suffix}"))
    name = next((cell for cell in cells if re.search(r"[^\W\d]", cell)), "")
    rgb = parse_color(value.replace(";", ",")).rgb
    return ColorEntry(rgb, name, weight_text, parse_bare_channels(value))


def _find_color_values(line: str) -> list[re.Match[str]]:
    """Return the matches in `line` of the first matching pattern in _VALUE_PATTERNS, or []."""
    match_lists = (list(pattern.finditer(line[:MAX_LINE_LENGTH])) for pattern in _VALUE_PATTERNS)
    return next(filter(None, match_lists), [])
