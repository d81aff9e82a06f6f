"""Validation and parsing of the public API's arguments. Few imports keep `--help` fast."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from enum import StrEnum
from numbers import Integral
from typing import Any, NamedTuple
lazy from calendar import monthrange, timegm

from colorcat.errors import InvalidValueError
lazy from colorcat._utils.parallel import get_core_count
lazy from colorcat.sources.locations import PathOrUrl

type PathsOrUrls = PathOrUrl | Iterable[PathOrUrl]

_MAX_JOBS = 64  # or the core count if that is higher; extra workers hide network latency
_SECONDS_PER_DAY = 24 * 60 * 60
_SIZE_PATTERN = re.compile(r"(\d{1,9})\s*[x×*]\s*(\d{1,9})\s*(?:px)?", re.IGNORECASE)
_PERIOD_PATTERN = re.compile(r"(\d{4})(?:[-/.:](\d\d?)(?:[-/.:](\d\d?))?)?")


class ImageSize(NamedTuple):
    """Dimensions in pixels."""

    width: int
    height: int


def ensure_list(values: object) -> list[Any]:
    """Return `values` as a list: [] for None, and [values] for a string or a scalar."""
    if values is None:
        return []
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(values)
    return [values]


def validate_integer(
    name: str,
    value: int | None,
    *,
    minimum: int = 1,
    maximum: int | None = None,
    required: bool = False,
) -> None:
    """Raise InvalidValueError unless `value` is an integer from `minimum` to `maximum`.

    None is accepted unless `required` is True. `name` is the parameter name in the error message.
    """
    if value is None and not required:
        return
    if not (isinstance(value, Integral) and minimum <= int(value) <= (maximum or math.inf)):
        bounds_text = f">= {minimum}" if maximum is None else f"from {minimum} to {maximum}"
        raise InvalidValueError(f"{name} must be an integer {bounds_text}, got {value!r}")


def validate_job_count(jobs: int | None) -> None:
    """Raise InvalidValueError if `jobs` is below 1 or above the limit that bounds memory use."""
    validate_integer("jobs", jobs, maximum=max(_MAX_JOBS, get_core_count()))


def parse_choice[Choice: StrEnum](choices: type[Choice], text: str, name: str) -> Choice:
    """Return the member of `choices` for `text`, ignoring case and accepting "grey" for "gray".

    Raises:
        InvalidValueError: No member matches. The message names the parameter `name`.
    """
    try:
        return choices(str(text).strip().lower().replace("grey", "gray"))
    except ValueError:
        raise InvalidValueError(
            f"{name} must be one of {', '.join(choices)}, got {text!r}"
        ) from None


def parse_size(size: object) -> ImageSize:
    """Parse `size`, a (width, height) pair or text such as "1920x1080" or "1920×1080 px".

    Raise InvalidValueError if `size` is malformed.
    """
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    if not (match := _SIZE_PATTERN.fullmatch(text.strip())):
        raise InvalidValueError(f"size must be WIDTHxHEIGHT, such as 1920x1080, got {size!r}")
    return ImageSize(int(match[1]), int(match[2]))


def parse_period(period: object) -> range:
    """Return the range of timestamps in `period`, which is a year, month, day or datetime.

    A timestamp counts seconds since 1970 in wall-clock time, without time zone conversion.

    Raises:
        InvalidValueError: `period` has another form, or is not a calendar date.
    """
    if isinstance(period, datetime):
        timestamp = timegm(period.timetuple())
        return range(timestamp, timestamp + 1)
    if match := _PERIOD_PATTERN.fullmatch(str(period).strip()):
        with suppress(ValueError):
            year, month, day = match.groups()
            first_day = date(int(year), int(month or 1), int(day or 1))
            last_month = int(month or 12)
            _, month_length = monthrange(first_day.year, last_month)
            last_day = date(first_day.year, last_month, int(day or month_length))
            stop_timestamp = timegm(last_day.timetuple()) + _SECONDS_PER_DAY
            return range(timegm(first_day.timetuple()), stop_timestamp)
    raise InvalidValueError(f"date must have the form 2024, 2024-06 or 2024-06-30, got {period!r}")
