"""Color statistics of a catalog, in total or by date, directory or metadata key."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from colorcat.api.results import Images
from colorcat.api.selection import Selection
from colorcat.api.validation import ensure_list
from colorcat.array_types import BoolArray, IndexArray, UInt8Array
from colorcat.clustering.model_selection import find_outliers
from colorcat.enums import ColorClass, Tone
from colorcat.errors import InvalidValueError
from colorcat.indexing.availability import RootSummary, summarize_roots
from colorcat.palette import Palette
from colorcat.sources.locations import canonicalize_location, directory_to_prefix
from colorcat.storage.column_store import NO_DATE
from colorcat.storage.image_repository import ImageRepository
from colorcat.storage.records import CatalogImage, Failure

MAX_GROUP_COUNT = 50_000  # Each group's palette takes a k-means run.

_DATE_DTYPES = {"year": "datetime64[Y]", "month": "datetime64[M]"}
_NUMBER_PATTERN = re.compile(r"[-+]?\d+(?:\.\d+)?")
_DIGITS_PATTERN = re.compile(r"(\d{1,30})")


@dataclass(frozen=True)
class Stats:
    """The result of `Catalog.stats`. Only `within` filters `roots`, `missing` and `failures`."""

    images: int
    palette: Palette
    color_shares: dict[ColorClass, float]  # fractions of the images that have visible pixels
    tone_shares: dict[Tone, float]
    unusual: list[CatalogImage]  # the outliers, most extreme first
    roots: list[RootSummary]
    missing: list[str]
    failures: list[Failure]


@dataclass(frozen=True)
class GroupStats:
    """The statistics of one group in the result of `Catalog.stats_by`."""

    value: str | None  # None for the images that have no date or no value
    images: int
    palette: Palette
    color_shares: dict[ColorClass, float]  # fractions of the images that have visible pixels
    dated_by_file: int | None = None  # images dated by their mtime; None unless grouped by date


def compute_stats(selection: Selection, outlier_count: int) -> Stats:
    """Summarize the images of `selection`, with up to `outlier_count` outliers."""
    repository, images = selection.repository, selection.exclude_invisible().to_images()
    outlier_indices = find_outliers(repository.read_rows("vector", images.ids), outlier_count)
    directories = map(canonicalize_location, ensure_list(selection.filters.get("within")))
    prefixes = tuple(map(directory_to_prefix, directories)) or ("",)

    def overlaps_directories(path: str) -> bool:
        prefix = directory_to_prefix(path)
        return prefix.startswith(prefixes) or any(scope.startswith(prefix) for scope in prefixes)

    return Stats(
        images=len(selection),
        palette=images.blend(),
        color_shares=_compute_fractions(ColorClass, repository.read_rows("main_color", images.ids)),
        tone_shares=_compute_fractions(Tone, repository.read_rows("tone", images.ids)),
        unusual=repository.read_images(images.ids[outlier_indices]),
        roots=[root for root in summarize_roots(repository) if overlaps_directories(root.path)],
        missing=[path for path in repository.list_missing_paths() if path.startswith(prefixes)],
        failures=[
            failure for failure in repository.list_failures() if overlaps_directories(failure.path)
        ],
    )


def compute_group_stats(selection: Selection, by: str) -> list[GroupStats]:
    """Summarize the images of `selection` for each value of `by`, in natural order."""
    repository, ids = selection.repository, selection.to_images().ids
    values, group_indices = _encode_values(repository, ids, by)
    if len(values) > MAX_GROUP_COUNT:
        raise InvalidValueError(
            f"{by!r} has {len(values):,} values; the limit is {MAX_GROUP_COUNT:,}, "
            "so add a filter or choose another key"
        )
    is_by_date = by in _DATE_DTYPES and by not in repository.metadata.list_keys()
    has_mtime_date = _find_mtime_dates(repository) if is_by_date else None
    is_visible, color_indices = map(repository.read_column, ["visible", "main_color"])

    sorted_ids = ids[np.argsort(group_indices, kind="stable")]
    offsets = np.cumsum([0, *np.bincount(group_indices)])
    groups = []
    for value, (start, stop) in zip(values, pairwise(offsets), strict=True):
        member_ids = sorted_ids[start:stop]
        visible_ids = member_ids[is_visible[member_ids]]
        palette = Images(repository, visible_ids).blend()
        color_fractions = _compute_fractions(ColorClass, color_indices[visible_ids])
        mtime_count = None if has_mtime_date is None else int(has_mtime_date[member_ids].sum())
        groups.append(GroupStats(value, len(member_ids), palette, color_fractions, mtime_count))
    return sorted(groups, key=lambda group: _get_sort_key(group.value))


def _compute_fractions[Member: (ColorClass, Tone)](
    members: type[Member], indices: UInt8Array
) -> dict[Member, float]:
    """Return the relative frequency in `indices` of each member of the enum `members`."""
    counts = np.bincount(indices, minlength=len(members))
    return dict(zip(members, (counts / max(len(indices), 1)).tolist(), strict=True))


def _encode_values(
    repository: ImageRepository, ids: IndexArray, by: str
) -> tuple[Sequence[str | None], IndexArray]:
    """Return the distinct values of `by` among `ids`, and the index of each image's value."""
    if by in (metadata_keys := repository.metadata.list_keys()):
        values = repository.metadata.read_column(by).get_values(ids)
        indices_by_value = {value: index for index, value in enumerate(sorted(set(values)))}
        indices = np.fromiter(map(indices_by_value.get, values), np.intp)
        return [value or None for value in indices_by_value], indices
    if by in _DATE_DTYPES:
        dates = Images(repository, ids).get_dates().astype(_DATE_DTYPES[by])
        periods, indices = np.unique(dates, return_inverse=True)
        return [None if np.isnat(period) else str(period) for period in periods], indices
    if by == "directory":
        directory_ids, indices = np.unique(repository.read_rows("folder", ids), return_inverse=True)
        return repository.read_directory_paths(directory_ids), indices
    choices = ", ".join(dict.fromkeys([*_DATE_DTYPES, "directory", *metadata_keys]))
    raise InvalidValueError(f"by must be one of {choices}, got {by!r}")


def _find_mtime_dates(repository: ImageRepository) -> BoolArray:
    """Return a mask, by id, of the images whose date is their file's modification time."""
    has_date = repository.read_column("date") != NO_DATE
    has_capture_time = np.isin(np.arange(len(has_date)), repository.list_ids_with_capture_time())
    return np.asarray(has_date & ~has_capture_time)


def _get_sort_key(value: str | None) -> tuple[Any, ...]:
    """Return a sort key for `value`: numbers first, then text in natural order, then None."""
    if value is None:
        return (2,)
    if _NUMBER_PATTERN.fullmatch(value):
        return 0, float(value)
    parts = enumerate(_DIGITS_PATTERN.split(value.casefold()))
    return 1, [int(part) if index % 2 else part for index, part in parts]
