"""Delimited tables whose header row identifies the columns."""

import csv
import io
import re
from dataclasses import replace

from colorcat.color.parser import find_color, parse_color
from colorcat.errors import InvalidValueError
from colorcat.palette_formats.entries import ColorEntry, parse_bare_channels, prefix_errors
from colorcat.palette_formats.text import parse_typed_line

type ColumnIndices = dict[str, int]

_MAX_HEADER_LINE = 20  # Title lines may precede the header.
_DELIMITERS = ",;\t|"
_HEADER_PATTERNS = {
    "hex": r"(?:colou?r)?(?:hex\w*|html)",
    "red": "r|red",
    "green": "g|green",
    "blue": "b|blue",
    "value": "(?:colou?r)?(?:value|code|rgb)|colou?rs",
    "color": "colou?r|swatch",  # holds the name if another column holds the value
    "name": "(?:colou?r|swatch)?(?:name|label|title)",
    "weights": "weights",  # of the several colors in one cell
    "weight": "weight|share|percent(?:age)?|pct|proportion|amount|%",
}
_CHANNEL_COLUMNS = ("red", "green", "blue")
_HEX_CELL_PATTERN = re.compile(r'[\s"]*#[0-9a-f]{3,8}[\s"]*', re.IGNORECASE)
_NON_DATA_ROW_PATTERN = re.compile(r"# |(?:total|sum)\s*$", re.IGNORECASE)
_THREE_NUMBERS_PATTERN = re.compile(r"\d[^\w\n]+\d+[^\w\n]+\d")


def read_csv(text: str) -> list[ColorEntry] | None:
    """Return the colors in the rows of `text`, or None if there is no header row.

    Raises:
        InvalidValueError: A row has no valid color, or no column holds the colors.
    """
    lines = text.split("\n")
    for line_number, header in enumerate(lines[:_MAX_HEADER_LINE], start=1):
        if header.startswith(";") and ":" in header:  # a Paint.NET comment
            continue
        delimiter, body = max(_DELIMITERS, key=header.count), "\n".join(lines[line_number:])
        if column_indices := _identify_columns(header.split(delimiter), body):
            return _read_rows(body, delimiter, column_indices, line_number)
    return None


def _identify_columns(headers: list[str], body: str) -> ColumnIndices:
    """Return the index of each column type in `headers`, or {} unless they describe `body`."""
    normalized_headers = [
        re.sub(r"[^a-z]", "", header.lower()) or header.strip(' "') for header in headers
    ]
    columns = {
        column_type: index
        for index, key in reversed(list(enumerate(normalized_headers)))
        for column_type, pattern in _HEADER_PATTERNS.items()
        if re.fullmatch(pattern, key)
    }
    if not (columns.keys() >= set(_CHANNEL_COLUMNS) and _THREE_NUMBERS_PATTERN.search(body)):
        columns = {key: index for key, index in columns.items() if key not in _CHANNEL_COLUMNS}
    if columns.keys() - {"weight"} in ({"name"}, {"color"}) and len(headers) > len(columns):
        columns |= _find_hex_column(len(headers), columns, body)
    is_data_row = any("#" in header and find_color(header) for header in headers)
    return {} if is_data_row or columns.keys() <= {"weight", "weights"} else columns


def _find_hex_column(column_count: int, column_indices: ColumnIndices, body: str) -> ColumnIndices:
    """Return {"hex": index} for the first column of `body` that contains a hex value.

    Only the first `column_count` columns are searched. Return {} if none has a hex value, or if
    `column_indices` already has that column as "color".
    """
    rows = [re.split(f"[{_DELIMITERS}]", line) for line in body.split("\n")]
    for index in range(min(column_count, max(map(len, rows)))):
        if any(_HEX_CELL_PATTERN.fullmatch(row[index]) for row in rows if index < len(row)):
            return {} if index == column_indices.get("color") else {"hex": index}
    if _THREE_NUMBERS_PATTERN.search(body):
        raise InvalidValueError("no column is headed hex, or r, g and b")
    return {}


def _read_rows(
    body: str, delimiter: str, column_indices: ColumnIndices, header_line_number: int
) -> list[ColorEntry]:
    rows, entries = csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=True), []
    try:
        for row in rows:
            if re.search(r"\w", "".join(row)) and not _NON_DATA_ROW_PATTERN.match(row[0]):
                with prefix_errors(f"line {header_line_number + rows.line_num}"):
                    entries += _read_row(row, column_indices)
    except csv.Error as error:
        raise InvalidValueError(f"line {header_line_number + rows.line_num}: {error}") from None
    return entries


def _read_row(row: list[str], column_indices: ColumnIndices) -> list[ColorEntry]:
    cells_by_index = {index: cell.strip() for index, cell in enumerate(row)}
    cells_by_type = {
        key: cell for key, index in column_indices.items() if (cell := cells_by_index.get(index))
    }
    if cells_by_type.keys() >= set(_CHANNEL_COLUMNS):
        channel_text = " ".join(map(cells_by_type.pop, _CHANNEL_COLUMNS))
        cells_by_type["channels"] = channel_text.replace(",", ".")  # a decimal comma
    if column_indices.keys() & {"hex", "red", "value"}:
        value_keys = ["hex", "channels", "value"]
    else:
        value_keys = ["color" if "color" in column_indices else "name"]
    if (value_key := next((key for key in value_keys if key in cells_by_type), None)) is None:
        raise InvalidValueError("this row has no color")
    value = cells_by_type.pop(value_key)
    if value.count("#") > 1:
        return _read_palette_cell(value, cells_by_type.get("weights", "").split())
    if value.isdigit() and len(value) != 6:
        raise InvalidValueError(f"{value!r} may have lost its leading zeros; write it with a #")
    color = parse_color(value)
    name = cells_by_type.get("name") or cells_by_type.get("color") or (value if color.name else "")
    return [ColorEntry(color.rgb, name, cells_by_type.get("weight"), parse_bare_channels(value))]


def _read_palette_cell(value: str, weight_texts: list[str]) -> list[ColorEntry]:
    """Parse a multi-color cell `value` and its `weight_texts`, as written by `list --csv`."""
    entries = parse_typed_line(value)
    if len(weight_texts) != len(entries):
        return entries
    weighted_entries = zip(entries, weight_texts, strict=True)
    return [
        replace(entry, weight_text=weight_text)
        for entry, weight_text in weighted_entries
        if weight_text.strip("0.")
    ]
