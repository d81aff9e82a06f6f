"""Parsing files that list paths and URLs."""

import csv
import io
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from colorcat._utils.filenames import replace_undecodable
from colorcat.errors import InvalidValueError, describe_os_error
from colorcat.sources.locations import redact_credentials
from colorcat.sources.metadata_csv import (
    ESCAPE_PATTERN,
    PREDICTED_COLUMN,
    decode_key,
    decode_predicted,
    decode_value,
    is_built_in_column,
    is_export_header,
)

# Column names, in order of precedence.
_PATH_COLUMN_NAMES = ("path", "filepath", "url", "imagepath", "imageurl", "file", "filename")
_MAX_HEADER_ROWS = 10  # rows that are searched for a CSV header


@dataclass(frozen=True)
class PathList:
    """The contents of a list file. Only a CSV table sets fields other than `name` and `paths`."""

    name: str  # the file's name in error messages
    paths: list[str]  # empty for a row without a path
    line_numbers: list[int] = field(default_factory=list)
    row_errors: dict[int, str] = field(default_factory=dict)  # by row index; the path is usable
    columns: dict[str, list[str]] = field(default_factory=dict)  # the metadata cells, by key
    predicted_values: list[dict[str, str]] = field(default_factory=list)  # only in an export


class _Header(NamedTuple):
    offset: int  # in characters
    line_index: int
    delimiter: str
    is_padded: bool  # A space follows each delimiter.
    path_index: int


class _Row(NamedTuple):
    line_number: int
    cells: list[str]
    has_valid_quoting: bool = True

    def get_cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


def parse_path_list(file: str | os.PathLike[str]) -> PathList:
    """Return the paths and URLs listed in a UTF-8 file, and a table's metadata columns.

    Args:
        file: A file with one location per line, or a CSV table with a column such as `path` or
            `url`. `-` means standard input.

    Raises:
        InvalidValueError: `file` is unreadable, contains null bytes or is malformed CSV.
    """
    if not (name := redact_credentials(os.fspath(file))):
        raise InvalidValueError("the path of the list file is empty; pass a file, or - for stdin")
    try:
        content = sys.stdin.buffer.read() if file == "-" else Path(file).expanduser().read_bytes()
    except OSError as error:
        reason = describe_os_error(error)
        raise InvalidValueError(f"cannot read the list {name}: {reason}") from None
    if b"\0" in content:
        raise InvalidValueError(
            f"{name} is not a list in UTF-8; save it as UTF-8, one path per line"
        )
    text = content.decode("utf-8-sig", "surrogateescape")
    try:
        if header := _find_header(text):
            return _read_table(name, text, header)
    except csv.Error as error:
        raise InvalidValueError(f"{name} is not a valid CSV table: {error}") from None
    lines = filter(str.strip, _to_path(text).replace("\r", "\n").split("\n"))
    return PathList(name, [path for line in lines for path in _parse_line(line)])


def _find_existing_path(*candidates: str) -> str | None:
    """Return the first of `candidates` that exists, as given or in NFC or NFD, or None."""
    normalized_paths = (
        normalize(normal_form, path) for path in candidates for normal_form in ("NFC", "NFD")
    )
    return next(filter(os.path.lexists, chain(candidates, normalized_paths)), None)


def _find_header(text: str) -> _Header | None:
    """Return the CSV header that names a path column, or None if `text` has none."""
    lines = io.StringIO(text, newline="")
    for line_index in range(_MAX_HEADER_ROWS):
        offset, line = lines.tell(), lines.readline()
        if "://" in line or os.path.lexists(line.strip()):
            break
        for delimiter in ",;\t|":
            is_padded = line.count(delimiter) == line.count(f"{delimiter} ")
            lines.seek(offset)  # A quoted name can span lines.
            cells = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [])
            column_names = [re.sub(r"[\s_\"'-]", "", cell).lower() for cell in cells]
            for path_column_name in filter(column_names.__contains__, _PATH_COLUMN_NAMES):
                # In a table of one column, a comma belongs to the name.
                delimiter = delimiter if len(column_names) > 1 else "\0"
                return _Header(
                    offset, line_index, delimiter, is_padded, column_names.index(path_column_name)
                )
        lines.seek(offset + len(line))
    return None


def _iter_rows(text: str, header: _Header) -> Iterator[_Row]:
    """Yield the row at `header` and each later non-blank row of `text`.

    Raises:
        csv.Error: A row with invalid quoting spans lines, and may contain other rows.
    """
    lines = io.StringIO(text[header.offset :], newline="").readlines()
    create_reader = partial(
        csv.reader, delimiter=header.delimiter, skipinitialspace=header.is_padded
    )
    reader = create_reader(lines, strict=True)
    while (row_start_index := reader.line_num) < len(lines):
        line_number = header.line_index + row_start_index + 1
        try:
            row = _Row(line_number, next(reader))
        except csv.Error as error:
            if reader.line_num > row_start_index + 1:
                raise csv.Error(f"line {line_number}: {error}") from None
            row = _Row(
                line_number, next(create_reader([lines[row_start_index]])), has_valid_quoting=False
            )
        if "".join(row.cells).strip():
            yield row


def _read_table(name: str, text: str, header: _Header) -> PathList:
    (_, column_names, _), *rows = _iter_rows(text, header)
    row_errors = [_find_row_error(row, column_names, header) for row in rows]
    table = PathList(
        name,
        [_resolve_cell(row.get_cell(header.path_index)) for row in rows],
        [row.line_number for row in rows],
        {row_index: error for row_index, error in enumerate(row_errors) if error},
    )
    column_names = [replace_undecodable(name.strip()) for name in column_names]
    is_export = is_export_header(column_names)
    for index, key in enumerate(column_names):
        cells = [
            "" if error else row.get_cell(index)
            for row, error in zip(rows, row_errors, strict=True)
        ]
        if is_export and key == PREDICTED_COLUMN:
            table.predicted_values[:] = map(decode_predicted, cells)
        is_built_in = index == header.path_index or (
            is_export and is_built_in_column(column_names, index)
        )
        if is_built_in or not (key or any(cells)):
            continue
        if is_export:
            key, cells = decode_key(key), list(map(decode_value, cells))
        if not key or table.columns.setdefault(key, cells) != cells:
            table.columns[f"column {index + 1}"] = cells
    return table


def _find_row_error(row: _Row, column_names: list[str], header: _Header) -> str | None:
    """Return why `row` is invalid for `column_names` and `header`, or None if `row` is valid."""
    if not row.has_valid_quoting:
        return "has an unpaired quote"
    if "".join(row.cells[len(column_names) :]).strip():
        return f"has more cells than the header; quote values that contain {header.delimiter!r}"
    metadata_cells = row.cells[: header.path_index] + row.cells[header.path_index + 1 :]
    try:
        "".join(column_names + metadata_cells).encode()
    except UnicodeEncodeError:
        return "or the header is not UTF-8; save the file as CSV UTF-8"
    return None


def _to_path(text: str) -> str:
    """Return the path whose bytes are the UTF-8 of `text`, in any file system encoding."""
    return os.fsdecode(text.encode(errors="surrogateescape"))


def _resolve_cell(cell: str) -> str:
    cell = _to_path(cell)
    return _find_existing_path(cell, *_unescape_cell(cell.strip())) or cell.strip()


def _unescape_cell(cell: str) -> tuple[str, str]:
    """Return two decodings of the escapes in `cell`: as raw bytes and as code points."""
    return (
        ESCAPE_PATTERN.sub(lambda match: os.fsdecode(bytes.fromhex(match[1] or "")), cell),
        ESCAPE_PATTERN.sub(lambda match: chr(int(match[1] or match[2], 16)), cell),
    )


def _parse_line(line: str) -> list[str]:
    """Return the paths on `line`, without surrounding whitespace or CSV or shell quoting."""
    if os.path.lexists(line):
        return [line]
    line = line.strip()
    is_quoted = len(line) > 2 and line[0] == line[-1] and line[0] in "\"'"
    unquoted_line = line[1:-1].replace(line[0] * 2, line[0]) if is_quoted else line
    if path := _find_existing_path(unquoted_line):
        return [path]
    with suppress(ValueError):
        tokens = shlex.split(line)
        if any(map(os.path.lexists, tokens)) and (is_quoted or len(tokens) == 1):
            return tokens
    return [unquoted_line]
