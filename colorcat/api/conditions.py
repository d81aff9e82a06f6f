"""The conditions of the `where` filter, such as "artist=Monet" and "year>=1900"."""

import re
from collections.abc import Iterable, Mapping
from functools import reduce
from operator import and_

lazy import numpy as np

from colorcat.api.query_warnings import add_query_warning
from colorcat.api.validation import ensure_list
from colorcat.errors import InvalidValueError
lazy from colorcat.array_types import BoolArray, IndexArray
lazy from colorcat.storage.image_repository import ImageRepository
lazy from colorcat.storage.metadata import validate_text
lazy from colorcat.storage.metadata_column import MetadataColumn

type Conditions = str | Iterable[str] | Mapping[str, object] | None

_OPERATOR_PATTERN = re.compile(r" *(!=|<=|>=|==?|<|>) *")


def format_conditions(conditions: Conditions) -> list[str]:
    """Return `conditions` as strings. A mapping yields one "KEY=VALUE" string per value."""
    if not isinstance(conditions, Mapping):
        return list(map(str, ensure_list(conditions)))
    return [
        f"{key}={value}"
        for key, values in conditions.items()
        for value in ensure_list(values) or [""]
    ]


def parse_condition(text: str, keys: Iterable[str]) -> tuple[str, str, str]:
    """Return the key, the operator (=, !=, <, <=, > or >=) and the operand in `text`.

    The key is the longest of `keys` that an operator follows, or else ends at the first operator.

    Raises:
        InvalidValueError: `text` has no operator.
    """
    text = text.lstrip()
    for key in sorted(filter(text.startswith, keys), key=len, reverse=True):
        if match := _OPERATOR_PATTERN.match(text, len(key)):
            break
    else:
        match = _OPERATOR_PATTERN.search(text)
    if not match:
        raise InvalidValueError(
            f"where must have the form KEY=VALUE, or use !=, <, <=, > or >=, got {text!r}"
        )
    return text[: match.start()], match[1].replace("==", "="), text[match.end() :]


def match_conditions(texts: Iterable[str], repository: ImageRepository) -> BoolArray:
    """Return a mask, by id, of the images in `repository` that meet the conditions `texts`.

    Equality conditions on the same key are combined with OR, and all others with AND.

    Raises:
        InvalidValueError: A condition is malformed or has an unknown key.
    """
    is_active = repository.read_column("listed")
    keys = repository.metadata.list_keys()
    masks, equality_masks_by_key = [], dict[str, BoolArray]()
    for key, operator, operand in (parse_condition(text, keys) for text in texts):
        validate_text(f"the operand {operand[:40]!r}", operand)
        column = repository.metadata.read_column(key)
        is_match, is_incomparable = column.compare_values(operator.removeprefix("!"), operand)
        is_match = _resize_mask(is_match, len(is_active))
        if operator == "=":
            equality_masks_by_key[key] = equality_masks_by_key.get(key, is_match) | is_match
        else:
            masks.append(~is_match if operator == "!=" else is_match)
        if is_incomparable.any():
            ids = np.flatnonzero(_resize_mask(is_incomparable, len(is_active)) & is_active)
            _warn_incomparable(column, key, operand, ids)
    return reduce(and_, [*masks, *equality_masks_by_key.values()])


def _resize_mask(mask: BoolArray, row_count: int) -> BoolArray:
    """Truncate `mask` to `row_count` elements, or extend it by repeating its last element."""
    if len(mask) >= row_count:
        return mask[:row_count]
    return np.pad(mask, (0, row_count - len(mask)), "edge")


def _warn_incomparable(column: MetadataColumn, key: str, operand: str, ids: IndexArray) -> None:
    if len(ids):
        count_phrase = "1 image is" if len(ids) == 1 else f"{len(ids):,} images are"
        example = column.get_values(ids[:1])[0][:40]
        add_query_warning(
            f"{count_phrase} left out because a value of {key!r} such as {example!r} "
            f"cannot be compared with {operand}. Write numbers as 1234.5, dates as 2024-06-30."
        )
