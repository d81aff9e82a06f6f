"""Selecting and ordering the images that pass a query's filters."""

from dataclasses import dataclass, replace
from typing import Any, Self, Unpack

import numpy as np

from colorcat.api.filters import FILTERS, Filters, parse_filters
from colorcat.api.query_warnings import add_query_warning
from colorcat.api.results import Images
from colorcat.array_types import BoolArray, IndexArray
from colorcat.enums import SortOrder
from colorcat.storage.column_store import NO_DATE
from colorcat.storage.image_repository import ImageRepository
lazy from colorcat.retrieval.sorting import sort_by_color

# Boolean indexing takes a third of the time of `compress` if all ids are selected, and three times
# as long if a random half are.
_MIN_DENSE_FRACTION = 0.8


@dataclass(eq=False)
class Selection:
    """The images that pass a query's filters. A Selection is valid only inside its snapshot.

    Attributes:
        mask: True for each selected image id. Do not modify the array.
        filters: The filter keywords that have a non-empty value.
    """

    repository: ImageRepository
    mask: BoolArray
    filters: dict[str, Any]

    def __len__(self) -> int:
        return int(np.count_nonzero(self.mask))

    def exclude_invisible(self) -> Self:
        """Return a copy without the fully transparent images, which have no colors to match."""
        return replace(self, mask=self.mask & self.repository.read_column("visible"))

    def to_images(self, limit: int | None = None) -> Images:
        """Return the first `limit` images (None for all) in natural path order."""
        if limit is not None:
            return Images(self.repository, self.repository.list_first_ids_by_path(self.mask, limit))
        ids = self.repository.list_ids_by_path()
        is_selected = self.mask[ids]
        is_dense = np.count_nonzero(is_selected) > _MIN_DENSE_FRACTION * len(ids)
        return Images(self.repository, ids[is_selected] if is_dense else ids.compress(is_selected))

    def filter_ids(self, ids: IndexArray) -> IndexArray:
        """Return the selected ids among `ids`, in order. Unknown ids are omitted."""
        ids = ids[ids < len(self.mask)]
        return ids[self.mask[ids]]

    def warn_incomplete(self, required_data: str) -> None:
        """Warn if selected images come from a 0001 catalog, which lacked `required_data`."""
        if image_count := np.count_nonzero(self.mask & ~self.repository.read_column("complete")):
            count_phrase = "1 image lacks" if image_count == 1 else f"{image_count:,} images lack"
            add_query_warning(
                f"{count_phrase} {required_data}, which older catalogs did not store; "
                "colorcat index will add it."
            )


def select_images(repository: ImageRepository, **filters: Unpack[Filters]) -> Selection:
    """Return the active images that pass `filters`. Call inside `repository.open_snapshot`."""
    parsed_filters = parse_filters(filters, repository)
    used_filters = {name: value for name, value in filters.items() if name in parsed_filters}
    selection = Selection(repository, repository.read_column("listed"), used_filters)
    for required_data in filter(None, {FILTERS[name].required_data for name in parsed_filters}):
        selection.warn_incomplete(required_data)
    for name, parsed_value in parsed_filters.items():
        columns = map(repository.read_column, FILTERS[name].columns)
        selection.mask = selection.mask & FILTERS[name].predicate(parsed_value, *columns)
    return selection


def list_images(selection: Selection, order: SortOrder, limit: int | None) -> Images:
    """Return the images of `selection`, sorted by `order` and then by path.

    Undated or fully transparent images, for which `order` is undefined, come last. The result may
    omit the images after the first `limit`, which saves sorting every path.
    """
    if order == SortOrder.PATH:
        return selection.to_images(limit)
    repository, ids = selection.repository, selection.to_images().ids
    if order == SortOrder.TAKEN:
        selection.warn_incomplete("the date taken")
        dates = repository.read_rows("date", ids)
        return Images(repository, ids[np.lexsort((dates, dates == NO_DATE))])
    is_visible = repository.read_rows("visible", ids)
    visible_ids = ids[is_visible]
    bin_ids, weights = (repository.read_rows(name, visible_ids) for name in ("codes", "shares"))
    sorted_ids = visible_ids[sort_by_color(order, bin_ids, weights)]
    return Images(repository, np.concatenate([sorted_ids, ids[~is_visible]]))


def list_duplicates(selection: Selection) -> list[Images]:
    """Return, in path order, the duplicate groups that have a member in `selection`."""
    repository = selection.repository
    sorted_ids = repository.list_ids_by_path()
    path_ranks = np.zeros(len(selection.mask), np.intp)
    path_ranks[sorted_ids] = np.arange(len(sorted_ids))
    groups = [
        ids[np.argsort(path_ranks[ids])]
        for ids in map(np.array, repository.list_duplicate_groups())
        if len(selection.filter_ids(ids))
    ]
    return [Images(repository, ids) for ids in sorted(groups, key=lambda ids: path_ranks[ids[0]])]
