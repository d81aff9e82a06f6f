"""One metadata key's values in memory, and their comparison with an operand."""

import math
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from functools import cache, cached_property, lru_cache
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from colorcat.array_types import BoolArray, Float64Array, IndexArray, Int64Array

_NUMBER_PATTERN = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*", re.ASCII)
# A number with a leading zero or an exponent, such as 007 or 12E3, is probably an identifier.
_QUANTITY_PATTERN = re.compile(r"\s*[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)\s*", re.ASCII)
_DATE_PATTERN = re.compile(r"\d{4}-\d\d(-\d\d([ T].*)?)?", re.ASCII)
_COMPARISON_BY_SYMBOL = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MAX_CACHED_MASKS = 16  # A gallery repeats its filter with each page and each query.


class MetadataColumn:
    """The values of one key, in Unicode NFC. An image without a value has the value "".

    A mask has one element per image id up to the highest id with a value, and then one element
    that applies to all higher ids.

    Args:
        ids: The images that have a value.
        joined_values: The value of each of `ids`, separated by NUL.
    """

    def __init__(self, ids: Int64Array, joined_values: str) -> None:
        self._values = np.array(normalize("NFC", "\0" + joined_values).split("\0"), "T")
        self._value_indices = np.zeros(ids.max(initial=0) + 2, np.intp)
        self._value_indices[ids] = np.arange(1, len(ids) + 1)
        self.compare_values = lru_cache(_MAX_CACHED_MASKS)(self._compare_values)

    def get_values(self, ids: IndexArray) -> list[str]:
        """Return the value of each of the images `ids`."""
        values: list[str] = self._values[self._value_indices.take(ids, mode="clip")].tolist()
        return values

    def _compare_values(self, operator_symbol: str, operand: str) -> tuple[BoolArray, BoolArray]:
        """Return a mask of the matching images, and a mask of images with incomparable values.

        `operator_symbol` is =, <, <=, > or >=. If `operand` is a number or an ISO date, only values
        of that type are comparable in order. Other text is compared by code point.
        """
        operand = normalize("NFC", operand)
        has_value = is_comparable = np.arange(len(self._values)) > 0
        if operator_symbol == "=":
            is_match = self._match_equal(operand)
        elif _NUMBER_PATTERN.fullmatch(operand):
            is_comparable = ~np.isnan(self._numbers)
            is_match = _COMPARISON_BY_SYMBOL[operator_symbol](self._numbers, float(operand))
        else:
            is_comparable = self._is_date if _DATE_PATTERN.fullmatch(operand) else has_value
            is_match = is_comparable & _COMPARISON_BY_SYMBOL[operator_symbol](self._values, operand)
        return is_match[self._value_indices], (has_value & ~is_comparable)[self._value_indices]

    def _match_equal(self, operand: str) -> BoolArray:
        """Return True for each value that equals `operand` as text, or as a quantity."""
        if not _QUANTITY_PATTERN.fullmatch(operand):
            return np.asarray(self._values == operand)
        # A float keeps only 15 digits, so its matches are confirmed as decimals.
        is_match: BoolArray = self._numbers == float(operand)
        is_match[is_match] = _map_distinct_texts(
            lambda text: bool(
                _QUANTITY_PATTERN.fullmatch(text) and Decimal(text) == Decimal(operand)
            ),
            self._values[is_match],
            np.bool_,
        )
        return is_match

    @cached_property
    def _is_date(self) -> BoolArray:
        return _map_distinct_texts(
            lambda text: bool(_DATE_PATTERN.fullmatch(text)), self._values, np.bool_
        )

    @cached_property
    def _numbers(self) -> Float64Array:
        return _map_distinct_texts(
            lambda text: float(text) if _NUMBER_PATTERN.fullmatch(text) else math.nan,
            self._values,
            np.float64,
        )


def _map_distinct_texts(
    function: Callable[[str], object], texts: NDArray[Any], dtype: type
) -> NDArray[Any]:
    """Apply `function` to `texts`, once per distinct text, and return an array of `dtype`."""
    return np.fromiter(map(cache(function), texts.tolist()), dtype, len(texts))
