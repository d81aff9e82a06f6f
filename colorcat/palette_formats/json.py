"""JSON palettes: design tokens, color records, color lists and name-to-color maps."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

from colorcat.color.css import FUNCTION_NAME, convert_to_rgb, get_keyword_hex, is_transparent
from colorcat.color.parser import find_color, parse_color
from colorcat.errors import InvalidValueError
from colorcat.palette_formats.entries import (
    COLOR_FUNCTION,
    ColorEntry,
    is_color_key,
    is_dimension_key,
    name_entries_by_path,
    parse_bare_channels,
    prefix_errors,
    split_key,
)

type KeyPath = tuple[str, ...]

_COLOR_LITERAL_PATTERN = re.compile(
    rf"\s*(?:#\w+|0x[0-9a-f]{{6}}|{COLOR_FUNCTION}\(.*)[\s;]*", re.I
)
_MALFORMED_HEX_PATTERN = re.compile(r"(?=.*\d)(?=.*[a-f])[0-9a-f]{5,8}", re.IGNORECASE)
_MAX_MAGNITUDE = 1e9  # Also excludes NaN, and integers that overflow a float.
_BARE_HEX_PATTERN = re.compile(r"\s*[0-9a-f]{6}\s*", re.IGNORECASE)
_COMMENT_LINE_PATTERN = re.compile(r"^[ \t]*//.*", re.MULTILINE)  # Editor themes allow comments.
_INDIRECT_VALUE_PATTERN = re.compile(r"[{$]|var\(|gradient\(")
_NON_RGB_MODELS = (
    "oklch", "oklab", "lab", "lch", "hsl", "hsla", "hwb", "hsb", "hsv", "cmyk", "xyz",
)  # fmt: skip
# The fields that can hold a record's color, in order of preference.
_VALUE_FIELDS = ("hex", "rgb", "rgba", "color", "colour", "value", *_NON_RGB_MODELS)
_UNTYPED_FIELDS = ("color", "colour", "value")
_NAME_FIELDS = ("name", "label", "title")
_METADATA_WORDS = frozenset({
    *_NAME_FIELDS, "names", "description", "comment", "path", "file", "url", "href", "id", "author",
    "type", "tags", "keywords", "category", "group", "family", "moods", "tone",
})  # fmt: skip
_DERIVED_KEYS = ("main_color",)  # in colorcat's own output, a name for colors listed elsewhere


@dataclass(frozen=True)
class _ColorMatch:
    """A color found at `path` in the document."""

    path: KeyPath
    entry: ColorEntry
    is_inferred: bool = False  # three numbers under a key that does not declare a color

    def replace_name(self, name: str) -> _ColorMatch:
        return replace(self, entry=replace(self.entry, name=name))


def is_json(text: str) -> bool:
    """Return True if `text` starts like a JSON object, or an array of anything but numbers."""
    return re.match(r'\s*(?:\{|\[\s*[\[{"\]])', _COMMENT_LINE_PATTERN.sub("", text)) is not None


def read_json(text: str) -> list[ColorEntry]:
    """Return the colors at any depth of the JSON document `text`.

    Raises:
        InvalidValueError: The syntax is invalid, or a color is invalid or ambiguous.
    """
    try:
        matches = list(_find_colors(json.loads(_COMMENT_LINE_PATTERN.sub("", text)), (), None))
    except json.JSONDecodeError as error:
        raise InvalidValueError(f"line {error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InvalidValueError("nested too deeply to be a palette") from None
    except ValueError as error:  # An InvalidValueError, or an integer with thousands of digits.
        raise InvalidValueError(str(error)) from None
    if not all(match.entry.channels for match in matches):
        _reject_ambiguous_triples(matches)
    return name_entries_by_path([(match.path, match.entry) for match in matches])


def _reject_ambiguous_triples(matches: list[_ColorMatch]) -> None:
    """Raise InvalidValueError if an inferred triple in `matches` ascends like a list of sizes."""
    for match in matches:
        if match.is_inferred and list(match.entry.channels) == sorted(match.entry.channels):
            raise InvalidValueError(
                f"{_format_path(match.path)}: cannot tell whether {list(match.entry.rgb)} is a "
                f'color; write it as "rgb{match.entry.rgb}", or remove it'
            )


def _find_colors(node: object, path: KeyPath, token_type: object) -> Iterator[_ColorMatch]:
    """Yield the colors in the `node` at `path`. `token_type` is the inherited `$type`."""
    if isinstance(node, dict):
        yield from _read_object(node, path, node.get("$type", token_type))
    elif _is_number_list(node):
        yield from _read_number_list(node, path)
    elif isinstance(node, list):
        yield from _read_array(node, path, token_type)
    elif _is_color_literal(node):
        yield from _read_value(node, path)


def _read_object(node: dict[str, Any], path: KeyPath, token_type: object) -> Iterator[_ColorMatch]:
    if "$value" in node or ("value" in node and "type" in node):
        yield from _read_token(node, path, node.get("type", token_type))
        return
    fields = {_normalize_field(key): value for key, value in reversed(node.items())}
    name = next((str(fields[key]) for key in _NAME_FIELDS if _is_scalar(fields.get(key))), "")
    children = {
        key: value
        for key, value in node.items()
        if (key == "$root" or not key.startswith("$")) and not _is_metadata(key, value)
    }
    with prefix_errors(name or _format_path(path)):
        entry = _parse_record(fields)
        if entry and (weight := fields.get("weight", fields.get("share"))) is not None:
            entry = replace(entry, weight_text=str(weight))
    if entry:
        yield _ColorMatch(path, replace(entry, name=name))
        for key, value in children.items():
            # Another notation repeats the record's color, up to rounding.
            is_alternate_notation = _normalize_field(key) in _VALUE_FIELDS and str(value)[:1] != "#"
            if not (is_alternate_notation or _is_number_list(value) or key in _NAME_FIELDS):
                child_matches = _find_colors(value, (*path, key), token_type)
                yield from (match for match in child_matches if match.entry.rgb != entry.rgb)
        return
    matches = list(_read_children(children, path, token_type))
    # A named object that wraps one color, such as a Figma variable, gives the color its name.
    is_wrapper = len({match.entry.rgb for match in matches}) == 1
    should_rename = is_wrapper and not any(map(is_color_key, children))
    for match in matches:
        yield match.replace_name(match.entry.name or name) if should_rename else match


def _read_children(
    children: dict[str, Any], path: KeyPath, token_type: object
) -> Iterator[_ColorMatch]:
    strings = [value for value in children.values() if isinstance(value, str)]
    has_color_key = any(map(is_color_key, path[-1:]))
    is_color_map = (  # Bare hex values and names are colors only in such a map.
        has_color_key
        or any(map(_is_color_literal, strings))
        or _are_bare_hex_values(strings)
        or all(get_keyword_hex(str(value)) for value in filter(_is_scalar, children.values()))
    )
    for key, value in children.items():
        child_path = path if key in ("DEFAULT", "$root") else (*path, key)
        is_implicit_color = isinstance(value, str) and (
            get_keyword_hex(value)
            or _BARE_HEX_PATTERN.fullmatch(value)
            or (has_color_key and _is_color_name(value))
        )
        if is_implicit_color and is_color_map and not is_dimension_key(key):
            yield from _read_value(value, child_path)
        else:
            yield from _find_colors(value, child_path, token_type)


def _read_token(node: dict[str, Any], path: KeyPath, token_type: object) -> Iterator[_ColorMatch]:
    """Yield the color of the design token `node` at `path`, unless `token_type` excludes it."""
    value = node.get("$value", node.get("value"))
    is_color = str(token_type).lower() == "color"
    if is_color or (token_type is None and not any(map(is_dimension_key, path))):
        is_alias = isinstance(value, dict) and "$ref" in value
        is_explicit_color = (
            _is_color_literal(value) or isinstance(value, dict) or get_keyword_hex(str(value))
        )
        if not is_alias and (is_color or is_explicit_color):
            for match in _read_value(value, path, is_required=is_color):
                yield match.replace_name(str(node.get("name", "")))
    elif _is_color_literal(value):  # In a plain record, `type` can be "primary" or "spot".
        record = {key: item for key, item in node.items() if key not in ("type", "$value")}
        yield from _read_object(record, path, None)


def _read_array(items: list[Any], path: KeyPath, token_type: object) -> Iterator[_ColorMatch]:
    strings = [item for item in items if isinstance(item, str)]
    has_color_key = not path or is_color_key(path[-1])
    is_color_list = (has_color_key or not is_dimension_key(path[-1])) and (
        any(map(_is_color_literal, strings))
        or _are_bare_hex_values(strings)
        or all(map(_is_color_name, strings))
        or (has_color_key and any(map(find_color, strings)))
    )
    for item in items:
        if not isinstance(item, str):
            for match in _find_colors(item, path, token_type):
                # The array's key would give all of its items the same name.
                yield match if len(match.path) > len(path) else replace(match, path=())
        elif _is_color_literal(item) or is_color_list:
            with prefix_errors(_format_path(path)):
                color = None if _is_absent(item) else parse_color(item)
            if color:
                yield _ColorMatch((), ColorEntry(color.rgb, item if color.name else ""))


def _read_number_list(numbers: list[float], path: KeyPath) -> Iterator[_ColorMatch]:
    if any(word in _NON_RGB_MODELS for key in path for word in split_key(key)):
        return
    has_color_key = not path or is_color_key(path[-1])
    if has_color_key and len(numbers) in (3, 4):
        yield from _read_value(numbers, path)
    elif len(numbers) == 3 and not any(map(is_dimension_key, path)):
        is_in_palette = any(map(is_color_key, path))
        if is_in_palette or all(0 <= number <= 255 for number in numbers):
            for match in _read_value(numbers, path):
                yield replace(match, is_inferred=not is_in_palette)


def _read_value(value: Any, path: KeyPath, *, is_required: bool = True) -> Iterator[_ColorMatch]:
    """Yield the color of the `value` at `path`. If `is_required`, a non-color is an error."""
    if _is_absent(value):
        return
    with prefix_errors(_format_path(path)):
        if isinstance(value, str):  # A CSS keyword takes precedence over other color names.
            entry = _parse_value(get_keyword_hex(value.strip()) or value, "hex")
        else:
            entry = _parse_value(value, "value")
        if entry is None and is_required:
            raise InvalidValueError(f"{json.dumps(value)[:80]} is not a color")
    if entry:
        yield _ColorMatch(path, entry)


def _parse_record(fields: dict[str, Any]) -> ColorEntry | None:
    """Return the color defined by an object's `fields`, or None if the object is a group."""
    if "space" in fields and isinstance(components := fields.get("components"), list):
        space, arguments = str(fields["space"]), " ".join(map(str, components))
        is_function = re.fullmatch(FUNCTION_NAME, space)
        function_text = f"{space}({arguments})" if is_function else f"color({space} {arguments})"
        return ColorEntry(parse_color(function_text).rgb)
    if any(_is_color_literal(value) for key, value in fields.items() if key not in _NON_RGB_MODELS):
        fields = {key: value for key, value in fields.items() if key not in _NON_RGB_MODELS}
    for keys in ("rgb", ("red", "green", "blue"), "hsl", "hsv", "hsb", "lab", "cmyk"):
        if _is_number_list(numbers := [fields.get(key) for key in keys]):
            return _parse_numbers(numbers, "".join(key[0] for key in keys))
    entries = (_parse_value(fields[key], key) for key in _VALUE_FIELDS if key in fields)
    return next(filter(None, entries), None)


def _parse_value(value: Any, field: str) -> ColorEntry | None:
    """Parse `value` from `field`, one of _VALUE_FIELDS.

    Return None if there is no color. Non-color text raises InvalidValueError unless `field` is
    in _UNTYPED_FIELDS.
    """
    is_untyped = field in _UNTYPED_FIELDS
    if isinstance(value, dict):
        fields = {_normalize_field(key): item for key, item in value.items()}
        is_group = field != "value" and is_untyped and any(map(_is_color_literal, value.values()))
        return None if is_group and "hex" not in fields else _parse_record(fields)
    if _is_number_list(value):
        is_color = not is_untyped or len(value) in (3, 4)
        return _parse_numbers(value, "rgb" if is_untyped else field) if is_color else None
    if not isinstance(value, str) or _is_absent(value):
        return None
    if not is_untyped and field != "hex" and re.fullmatch(r"[-\d\s.,%°]+", value):
        numbers = [float(number) for number in re.findall(r"-?\d*\.?\d+", value)]
        return _parse_numbers(numbers, field)
    is_color_text = (
        _is_color_literal(value)
        or _MALFORMED_HEX_PATTERN.fullmatch(value)
        or _BARE_HEX_PATTERN.fullmatch(value)
        or _is_color_name(value)
        or parse_bare_channels(value)
    )
    return ColorEntry(parse_color(value).rgb) if is_color_text or not is_untyped else None


def _parse_numbers(numbers: list[float], model: str) -> ColorEntry:
    """Convert `numbers` in the color `model` to an entry. A fourth number (alpha) is ignored."""
    if len(numbers) not in (3, 4) or model in ("hex", "cmyk", "xyz"):
        raise InvalidValueError(f"cannot read {model} {numbers[:8]}; add a hex or rgb value")
    channels = numbers[:3]
    if model.startswith("h") and max(channels[1:]) <= 1:  # fractions in place of percentages
        channels[1:] = (channel * 100 for channel in channels[1:])
    if model in ("hsb", "hsv"):
        hue, saturation, brightness = channels
        return ColorEntry(convert_to_rgb("hsv", [hue, saturation / 100, brightness / 100]))
    text = " ".join(map(str, channels))
    if model in ("rgb", "rgba"):
        return ColorEntry(parse_color(text).rgb, channels=parse_bare_channels(text))
    return ColorEntry(parse_color(f"{model}({text})").rgb)


def _normalize_field(key: str) -> str:
    """Return the canonical field name of `key`: "hexCode" is "hex", and "color_name" is "name"."""
    words = split_key(key)
    if len(words) > 1 and words[0] in ("color", "colour"):
        del words[0]
    if len(words) == 2 and words[1] in ("code", "value", "string", "color"):
        return words[0] if words[0] in _VALUE_FIELDS else key
    return words[0] if len(words) == 1 and not re.search(r"[^A-Za-z_ -]", key) else key


def _is_metadata(key: str, value: object) -> bool:
    """Return True if `key` is a metadata key and `value` is non-color text or a list of scalars.

    For example, `"name": "#1 Blue"` is metadata, but `"label": "#333333"` is not.
    """
    if key not in _DERIVED_KEYS and _METADATA_WORDS.isdisjoint(split_key(key)[-1:]):
        return False
    if isinstance(value, str):
        return not (_is_color_literal(value) and find_color(value))
    return isinstance(value, list) and all(map(_is_scalar, value))


def _is_absent(value: object) -> bool:
    """Return True if `value` is empty, transparent, a gradient or a reference to a color."""
    if isinstance(value, dict):
        return value.get("alpha") == 0
    if not isinstance(value, str):
        return value is None
    text = value.strip().lower()
    is_keyword = text in ("", "none", "inherit", "currentcolor")
    return is_keyword or is_transparent(text) or bool(_INDIRECT_VALUE_PATTERN.search(text))


def _is_color_literal(value: object) -> bool:
    return isinstance(value, str) and _COLOR_LITERAL_PATTERN.fullmatch(value) is not None


def _is_color_name(text: str) -> bool:
    color = find_color(text) if "(" not in text and text[:1].isalpha() else None
    return color is not None and color.name is not None


def _is_scalar(value: object) -> bool:
    return isinstance(value, str | int | float) and value != ""


def _is_number_list(value: object) -> TypeGuard[list[float]]:
    if not isinstance(value, list) or not value:
        return False
    return all(type(item) in (int, float) and abs(item) < _MAX_MAGNITUDE for item in value)


def _are_bare_hex_values(strings: list[str]) -> bool:
    """Return True if all `strings` are six hex digits, and at least one contains a letter."""
    return all(map(_BARE_HEX_PATTERN.fullmatch, strings)) and not all(map(str.isdigit, strings))


def _format_path(path: KeyPath) -> str:
    return repr(".".join(path)[-80:]) if path else "the top level"
