"""Streaming TSV, CSV and JSON writers that escape control characters and spreadsheet formulas."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, BinaryIO

lazy import numpy as np

from colorcat.sources.metadata_csv import FORMULA_PATTERN

type Row = Sequence[str | int | float]
type Columns = Mapping[str, Sequence[Any]]  # a batch of rows, by column name

JSON_ITEM_SEPARATOR = ",\n "

# Control characters, line and paragraph separators, and bidirectional overrides.
_CONTROL_CHARACTERS = "\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069"
_SURROGATES = "\ud800-\udfff"  # the undecodable bytes of a file name

_CONTROL_PATTERN = re.compile(f"[{_CONTROL_CHARACTERS}]")
_UNPRINTABLE_PATTERN = re.compile(f"[{_CONTROL_CHARACTERS}{_SURROGATES}]")
_UNSAFE_IN_CELL_PATTERN = re.compile(f"(?![\t\n\r])[{_CONTROL_CHARACTERS}{_SURROGATES}]")


class TrustedCells(list[str]):
    """A CSV column that contains no user text, so `write_csv` skips the check for escaping."""


class EncodedJsonItems(bytes):
    """Array items that are already encoded as JSON and joined by JSON_ITEM_SEPARATOR."""


def write_lines(stream: BinaryIO, rows: Iterable[Row]) -> None:
    """Write `rows` to `stream` as TSV in the file system encoding. Escape control characters."""
    for row in rows:
        stream.write(os.fsencode("\t".join(map(_format_tsv_field, row)) + "\n"))


def write_paths(stream: BinaryIO, paths: Iterable[str]) -> None:
    """Write each of `paths` to `stream` as NUL-terminated raw bytes, for `xargs -0`."""
    for path in paths:
        stream.write(os.fsencode(path) + b"\0")


def write_csv(stream: BinaryIO, batches: Iterable[Columns]) -> None:
    """Write `batches` to `stream` as CSV, with the byte-order mark that Excel needs for UTF-8.

    The first batch that has rows, or else the last batch, supplies the header. The `csv` module is
    not used because its per-cell processing would dominate the time of a large export.
    """
    batches = iter(batches)
    for first_batch in batches:
        if any(first_batch.values()):
            break
    column_names = list(first_batch)
    stream.write(f"{','.join(map(_format_csv_name, column_names))}\r\n".encode("utf-8-sig"))
    for batch in chain([first_batch], batches):
        if row_count := len(batch[column_names[0]]):
            # Another process may add or remove a metadata key between two batches.
            columns = [batch.get(name) or [""] * row_count for name in column_names]
            stream.write(_format_csv_rows(columns).encode())


def write_json(stream: BinaryIO, json_value: object) -> None:
    """Write `json_value` to `stream` as ASCII. An iterator becomes an array, one item per line."""
    encode_json = json.JSONEncoder(default=list).encode
    if not isinstance(json_value, Iterator):
        stream.write(f"{encode_json(json_value)}\n".encode())
        return
    stream.write(b"[")
    for index, item in enumerate(json_value):
        stream.write(JSON_ITEM_SEPARATOR.encode() if index else b"")
        stream.write(item if isinstance(item, EncodedJsonItems) else encode_json(item).encode())
    stream.write(b"]\n")


def escape_unprintable(text: str) -> str:
    r"""Escape the control characters and undecodable bytes in `text`, as in \x1b and \xff."""
    return _UNPRINTABLE_PATTERN.sub(_escape_character, text)


def format_count(item_count: int, noun: str) -> str:
    """Format `item_count` with the singular or plural `noun`: "1 image", "1,000 directories"."""
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{item_count:,} {noun if item_count == 1 else plural}"


def _format_tsv_field(cell: str | int | float) -> str:
    if isinstance(cell, float):
        return f"{cell:.4f}"
    return _CONTROL_PATTERN.sub(_escape_character, str(cell))


def _format_csv_name(name: str) -> str:
    return name if name.isidentifier() else f'"{_escape_csv_text(name)}"'


def _format_csv_rows(columns: Sequence[Sequence[Any]]) -> str:
    """Return the CSV lines of `columns`, which must be nonempty and of equal length."""
    # Text is always quoted, since some spreadsheets also split on semicolons.
    template = ",".join('"%s"' if isinstance(cells[0], str) else "%s" for cells in columns) + "\r\n"
    fields: list[object] = [None] * (len(columns) * len(columns[0]))
    for index, cells in enumerate(columns):
        fields[index :: len(columns)] = _format_csv_column(cells)
    return template * len(columns[0]) % tuple(fields)


def _format_csv_column(cells: Sequence[Any]) -> Sequence[Any]:
    if isinstance(cells[0], float):
        return [round(cell, 4) for cell in cells]
    is_user_text = isinstance(cells[0], str) and not isinstance(cells, TrustedCells)
    if is_user_text and _may_need_escaping(cells):
        return list(map(_escape_csv_text, cells))
    return cells


def _may_need_escaping(texts: Sequence[str]) -> bool:
    """Return False only if `_escape_csv_text` would change none of `texts`, checking in bulk."""
    quoted_text = '"' + '"'.join(texts)
    byte_values = np.frombuffer(quoted_text.encode(errors="surrogatepass"), np.uint8)
    is_quote = byte_values == ord('"')
    is_printable = (
        byte_values.min() >= ord(" ") and byte_values.max() <= ord("~")
    ) or quoted_text.isprintable()
    if not is_printable or np.count_nonzero(is_quote) > len(texts):
        return True
    first_bytes = set(byte_values[1:][is_quote[:-1]].tobytes())
    return any(byte > ord("~") or FORMULA_PATTERN.match(f"{byte:c}=") for byte in first_bytes)


def _escape_csv_text(text: str) -> str:
    """Escape the control characters and quotes in `text`, and prefix a formula with `'`."""
    prefix = "'" if FORMULA_PATTERN.match(text) else ""
    return prefix + _UNSAFE_IN_CELL_PATTERN.sub(_escape_character, text).replace('"', '""')


def _escape_character(match: re.Match[str]) -> str:
    character = match[0]
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) - 0xDC00:02x}"
    return character.encode("unicode_escape").decode()
