"""The reversible encoding of metadata keys and values in an exported CSV.

The CSV writer escapes control characters and puts an apostrophe before a formula. Text that already
has such an escape or apostrophe is escaped again here, which makes both steps reversible.
"""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

FORMULA_PATTERN = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\n\r]")
ESCAPE_PATTERN = re.compile(r"\\(?:x([0-9a-f]{2})|u(20[0-9a-f]{2}))")

# The values that `classify` set, as JSON. A metadata cell that differs was corrected by the user.
PREDICTED_COLUMN = "predicted_metadata"

_KEY_PREFIX = "metadata."
_REQUIRED_COLUMNS = {"name", "path", "width", "height", "main_color", "tone", "colors"}
_IMAGE_COLUMNS = _REQUIRED_COLUMNS | {"other_paths", "color_names", "moods", "taken"}
_DUPLICATE_COLUMNS = {"set", "keep", "removable", "differences", "file_size"}
_QUERY_COLUMNS = _DUPLICATE_COLUMNS | {"rank", "distance", "group"}  # the columns before `name`
_BUILT_IN_COLUMNS = _IMAGE_COLUMNS | _QUERY_COLUMNS | {PREDICTED_COLUMN}
_QUOTED_FORMULA_PATTERN = re.compile(f"'+(?:{FORMULA_PATTERN.pattern})")


def is_export_header(names: Collection[str]) -> bool:
    """Return True if `names` are the columns of a CSV of cataloged images."""
    return _REQUIRED_COLUMNS.issubset(names)


def is_built_in_column(names: Sequence[str], index: int) -> bool:
    """Return True if column `index` of `names` is built in, and False for a metadata column."""
    if names[index] in _QUERY_COLUMNS:
        return index < names.index("name")
    return names[index] in _BUILT_IN_COLUMNS


def encode_key(key: str) -> str:
    """Return the column name for `key`, prefixed with _KEY_PREFIX if `key` is ambiguous."""
    is_ambiguous = key.lower() in _BUILT_IN_COLUMNS or key.startswith(_KEY_PREFIX)
    return _encode_value(_KEY_PREFIX + key if is_ambiguous else key)


def decode_key(name: str) -> str:
    """Return the key that was exported as the column `name`."""
    return decode_value(name).removeprefix(_KEY_PREFIX)


def encode_values(values: Sequence[str]) -> Sequence[str]:
    """Return the CSV cell of each of the metadata `values`."""
    text = "".join(values)
    return list(map(_encode_value, values)) if "'" in text or "\\" in text else values


def decode_value(cell: str) -> str:
    """Return the value that was exported as `cell`."""
    if "\\" in cell:
        cell = ESCAPE_PATTERN.sub(lambda match: chr(int(match[1] or match[2], 16)), cell)
    return cell[1:] if _QUOTED_FORMULA_PATTERN.match(cell) else cell


def encode_predicted(values: Mapping[str, str]) -> str:
    """Return the cell of PREDICTED_COLUMN for an image's predicted `values`."""
    return json.dumps(values)


def decode_predicted(cell: str) -> dict[str, str]:
    """Return the predicted values in `cell`, or {} if `cell` is not a JSON object."""
    with suppress(ValueError):
        if cell and isinstance(values := json.loads(cell), dict):
            return values
    return {}


def _encode_value(value: str) -> str:
    if _QUOTED_FORMULA_PATTERN.match(value):
        value = f"'{value}"
    return ESCAPE_PATTERN.sub(lambda match: rf"\x5c{match[0][1:]}", value)
