"""The filters that every query accepts, declared once for Python, HTTP and the CLI.

Heavy imports are lazy, so that `--help` can list the filters without loading numpy.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from enum import Enum, StrEnum, auto
from functools import reduce
from operator import or_
from typing import Annotated, Any, TypedDict, get_type_hints

lazy import numpy as np

from colorcat.api.conditions import Conditions, format_conditions, match_conditions
from colorcat.api.validation import (
    ImageSize,
    PathsOrUrls,
    ensure_list,
    parse_choice,
    parse_period,
    parse_size,
)
from colorcat.enums import ColorClass, Mood, Shape, Tone, encode_bitmask
from colorcat.errors import CatalogError
lazy from colorcat.sources.locations import canonicalize_location
lazy from colorcat.storage.column_store import NO_DATE
lazy from colorcat.storage.image_repository import ImageRepository

type Choices = str | Iterable[str] | None
type Period = str | int | date | None
type Array = np.typing.NDArray[Any]
type ValueParser = Callable[[Any, ImageRepository], Any]

_MAX_SQUARE_ASPECT_RATIO = 1.05
_MIN_PANORAMA_ASPECT_RATIO = 2


class FilterType(Enum):
    """The type of value that a filter accepts."""

    PATHS = auto()  # any number of directories
    CHOICES = auto()  # any number of values, which `Filter.choices` may restrict
    TEXT = auto()  # one value
    BOOLEAN = auto()


@dataclass(frozen=True, kw_only=True)
class Filter:
    """The definition of one filter."""

    filter_type: FilterType
    help: str
    columns: tuple[str, ...]
    predicate: Callable[..., Array]  # maps the parsed value and `columns` to a mask
    list_values: Callable[[Any], list[Any]] = ensure_list  # converts the argument to a list
    parse_value: ValueParser = lambda value, _: value
    choices: type[StrEnum] | None = None
    metavar: str = "NAME"
    flag: str | None = None  # the CLI flag, if it is not derived from the filter's name
    required_data: str | None = None  # for the warning about images from a 0001 catalog


def _define_choice_filter(
    label: str, choices: type[StrEnum], predicate: Callable[..., Array], *columns: str
) -> Filter:
    return Filter(
        filter_type=FilterType.CHOICES,
        help=f"{label}: {', '.join(choices)}.",
        columns=columns,
        predicate=predicate,
        choices=choices,
    )


def _define_date_filter(help_text: str, predicate: Callable[..., Array]) -> Filter:
    return Filter(
        filter_type=FilterType.TEXT,
        help=help_text,
        columns=("date",),
        predicate=predicate,
        parse_value=lambda period, _: parse_period(period),
        metavar="DATE",
        required_data="the date taken",
    )


def _find_directory_ids(paths: PathsOrUrls, repository: ImageRepository) -> Array:
    id_arrays = []
    for location in map(canonicalize_location, ensure_list(paths)):
        id_arrays.append(repository.find_directory_ids(location))
        if not len(id_arrays[-1]) and not os.path.isdir(location):
            raise CatalogError(f"{location}: no such directory, on disk or in the catalog")
    return np.concatenate(id_arrays)


def _match_directories(requested_ids: Array, directory_ids: Array) -> Array:
    """Return a mask of the `directory_ids` that are in `requested_ids`, in one pass.

    Ids beyond the lookup table are clipped to the last entry, which is False.
    """
    is_requested = np.zeros(requested_ids.max(initial=0) + 2, np.bool_)
    is_requested[requested_ids] = True
    return is_requested.take(directory_ids, mode="clip")


def _match_members(
    requested_values: tuple[StrEnum, ...], member_indices: Array, is_visible: Array
) -> Array:
    enum_members = list(type(requested_values[0]))
    requested_indices = map(enum_members.index, requested_values)
    return _union_masks(member_indices == index for index in requested_indices) & is_visible


def _match_bitmasks(requested_values: tuple[StrEnum, ...], bitmasks: Array) -> Array:
    return (bitmasks & encode_bitmask(requested_values)).astype(bool)


def _match_shapes(requested_values: tuple[Shape, ...], widths: Array, heights: Array) -> Array:
    is_wide = widths > heights * _MAX_SQUARE_ASPECT_RATIO
    is_tall = heights > widths * _MAX_SQUARE_ASPECT_RATIO
    is_panorama = widths >= heights * _MIN_PANORAMA_ASPECT_RATIO
    masks = {
        Shape.LANDSCAPE: is_wide & ~is_panorama,
        Shape.PORTRAIT: is_tall,
        Shape.SQUARE: ~(is_wide | is_tall),
        Shape.PANORAMA: is_panorama,
    }
    return _union_masks(masks[shape] for shape in requested_values)


def _match_min_size(min_size: ImageSize, widths: Array, heights: Array) -> Array:
    return (widths >= min_size.width) & (heights >= min_size.height)


def _match_since(period: range, dates: Array) -> Array:
    return dates >= period.start


def _match_until(period: range, dates: Array) -> Array:
    return (dates < period.stop) & (dates > NO_DATE)


def _union_masks(masks: Iterable[Array]) -> Array:
    return reduce(or_, masks)


class Filters(TypedDict, total=False):
    """The filter keywords. Filters combine with AND, and the values of one filter with OR."""

    within: Annotated[
        PathsOrUrls | None,
        Filter(
            filter_type=FilterType.PATHS,
            help="Only images under a directory.",
            columns=("folder",),
            predicate=_match_directories,
            parse_value=_find_directory_ids,
            metavar="DIRECTORY",
            flag="--in",
        ),
    ]
    color: Annotated[
        Choices,
        _define_choice_filter("Main color", ColorClass, _match_members, "main_color", "visible"),
    ]
    has: Annotated[
        Choices,
        _define_choice_filter("Any of its color names", ColorClass, _match_bitmasks, "color_names"),
    ]
    mood: Annotated[Choices, _define_choice_filter("Mood", Mood, _match_bitmasks, "moods")]
    tone: Annotated[Choices, _define_choice_filter("Tone", Tone, _match_members, "tone", "visible")]
    shape: Annotated[
        Choices, _define_choice_filter("Shape", Shape, _match_shapes, "width", "height")
    ]
    min_size: Annotated[
        str | tuple[int, int] | None,
        Filter(
            filter_type=FilterType.TEXT,
            help="At least this wide and high, as in 1920x1080.",
            columns=("width", "height"),
            predicate=_match_min_size,
            parse_value=lambda size, _: parse_size(size),
            metavar="WxH",
        ),
    ]
    since: Annotated[
        Period, _define_date_filter("Taken in or after 2024, 2024-06 or 2024-06-30.", _match_since)
    ]
    until: Annotated[Period, _define_date_filter("Taken in or before such a period.", _match_until)]
    transparent: Annotated[
        bool | None,
        Filter(
            filter_type=FilterType.BOOLEAN,
            help="With or without transparency.",
            columns=("transparent",),
            predicate=lambda requested, transparent: transparent if requested else ~transparent,
            flag="--transparent/--opaque",
        ),
    ]
    where: Annotated[
        Conditions,
        Filter(
            filter_type=FilterType.CHOICES,
            help="By your own metadata, as in artist=Monet. Also !=, <, <=, > and >=.",
            columns=(),
            predicate=lambda mask: mask,
            list_values=format_conditions,
            parse_value=match_conditions,
            metavar="KEY=VALUE",
        ),
    ]


FILTERS: dict[str, Filter] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Filters, include_extras=True).items()
}


def parse_filters(filters: Mapping[str, Any], repository: ImageRepository) -> dict[str, Any]:
    """Return each predicate's argument by filter name, omitting empty values of `filters`.

    Raises:
        TypeError: A key of `filters` is not a filter.
        InvalidValueError: A value cannot be parsed.
        CatalogError: A directory in `within` is neither on disk nor in `repository`.
    """
    parsed_filters = {}
    for name, value in filters.items():
        if name not in FILTERS:
            raise TypeError(f"{name} is not a filter; expected one of {', '.join(FILTERS)}")
        definition = FILTERS[name]
        if definition.choices:
            texts = (text for entry in ensure_list(value) for text in str(entry).split(","))
            value = tuple(parse_choice(definition.choices, text, name) for text in texts) or None
        elif definition.filter_type in (FilterType.PATHS, FilterType.CHOICES):
            value = definition.list_values(value) or None
        if value is not None:
            parsed_filters[name] = definition.parse_value(value, repository)
    return parsed_filters
