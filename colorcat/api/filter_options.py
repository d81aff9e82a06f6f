"""Filter values as text: command-line options, and the titles of exported results."""

from collections.abc import Iterator, Mapping
from typing import Any

from colorcat.api.filters import FILTERS, FilterType
lazy from colorcat.sources.locations import canonicalize_location, split_location


def get_filter_flag(name: str) -> str:
    """Return the command-line flag of the filter `name`."""
    return FILTERS[name].flag or f"--{name.replace('_', '-')}"


def iter_filter_options(filters: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield a (flag, value) pair for each value in `filters`. A boolean flag's value is ""."""
    for name, values in filters.items():
        for value in FILTERS[name].list_values(values):
            if FILTERS[name].filter_type == FilterType.BOOLEAN:
                true_flag, false_flag = get_filter_flag(name).split("/")
                yield true_flag if value else false_flag, ""
            else:
                yield get_filter_flag(name), str(value)


def format_result_title(title: str, filters: Mapping[str, Any]) -> str:
    """Append `filters` to `title`. Directories are reduced to their base names, for privacy."""
    parts = [title]
    for flag, value in iter_filter_options(filters):
        if flag == get_filter_flag("within"):
            _, value = split_location(canonicalize_location(value))
        parts.append(f"{flag.replace('-', ' ')} {value}".strip())
    return ", ".join(parts)
