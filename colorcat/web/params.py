"""The routes' parameters. Field names are the public HTTP names in docs/gallery.md."""

import os
import re
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from fastapi import HTTPException
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, create_model

from colorcat.api.catalog import Catalog
from colorcat.api.filters import FILTERS, Filters, FilterType
from colorcat.enums import GroupBy
from colorcat.errors import InvalidValueError
from colorcat.sources.locations import is_url
from colorcat.storage.records import CatalogImage

MAX_LIMIT = 1000
MAX_RANK_OFFSET = 10_000  # The matches before an offset are ranked and loaded too.
MAX_CLUSTERS = 100
MAX_SELECTION_SIZE = 5000
MAX_ZOOM_DEPTH = 32

_FIELD_DEFINITIONS: dict[FilterType, Any] = {
    FilterType.PATHS: (tuple[str, ...], ()),
    FilterType.CHOICES: (tuple[str, ...], ()),
    FilterType.TEXT: (str | None, None),
    FilterType.BOOLEAN: (bool | None, None),
}

_NEGATED_TERM_PATTERN = re.compile(r"(?<![^\s,])-([#A-Za-z][^\s,]*)")
_REGION_PATTERN = r"^[0-9]{1,4}((-[0-9]{1,4}){3}|x[0-9]{1,4}@[0-9]{1,12})$"
MosaicRegion = Annotated[str, StringConstraints(pattern=_REGION_PATTERN)]


def get_image_or_404(catalog: Catalog, image_id: int) -> CatalogImage:
    """Return the image with `image_id` in `catalog`, or raise an HTTPException with status 404."""
    image = catalog.image(image_id)
    if image is None:
        raise HTTPException(404, "this picture is not in the catalog")
    return image


class DownloadFormat(StrEnum):
    """The values of the `download` parameter."""

    ZIP = "zip"
    CSV = "csv"
    PATHS = "paths"
    HTML = "html"
    SUMMARY = "summary"  # JSON with the total and offline image counts


class StrictParams(BaseModel):
    """Hashable parameters that reject unknown names."""

    model_config = ConfigDict(frozen=True, extra="forbid")


if TYPE_CHECKING:  # mypy cannot subclass a model that is created at run time.
    _FilterFields = StrictParams
else:
    _FilterFields = create_model(
        "FilterFields",
        __base__=StrictParams,
        **{name: _FIELD_DEFINITIONS[spec.filter_type] for name, spec in FILTERS.items()},
    )


class FilterParams(_FilterFields):
    """One parameter for each entry of FILTERS."""

    @property
    def filters(self) -> Filters:
        """The filter keywords. `within` must be absolute, as clients have no working directory."""
        filter_values = {name: getattr(self, name) for name in FILTERS}
        for path in filter_values["within"]:
            if not (is_url(path) or os.path.isabs(os.path.expanduser(path))):
                raise InvalidValueError(
                    f"choose a folder from the list or give its full path, not {path!r}"
                )
        return cast(Filters, filter_values)


class DownloadParams(StrictParams):
    """The parameters that request a file download instead of JSON."""

    download: DownloadFormat | None = None


class SelectionParams(DownloadParams):
    """The parameters of /selection."""

    id: tuple[int, ...] = Field(max_length=MAX_SELECTION_SIZE)


class RankingParams(FilterParams, DownloadParams):
    """The parameters that every ranking accepts."""

    offset: int = Field(0, ge=0, le=MAX_RANK_OFFSET)
    limit: int = Field(10, ge=1, le=MAX_LIMIT)
    subject: bool = False
    distinct: bool = False


class SimilarParams(RankingParams):
    """The parameters of the /similar routes."""

    farthest: bool = False
    colors_only: bool = False


class SearchParams(RankingParams):
    """The parameters of /search and /terms."""

    term: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    nearest: bool = False

    def split_terms(self) -> tuple[list[str], list[str]]:
        """Return the included and the excluded terms. In `term`, -red excludes red."""
        include_terms = [_NEGATED_TERM_PATTERN.sub("", text) for text in self.term]
        negated_terms = [term for text in self.term for term in _NEGATED_TERM_PATTERN.findall(text)]
        return [text for text in include_terms if text.strip(", ")], [*self.without, *negated_terms]


class RevisionParams(StrictParams):
    """The parameters that select a cached result by catalog revision."""

    revision: int | None = None  # the first response's revision, for stable paging


class PageParams(RevisionParams):
    """The parameters that select a slice of a cached result."""

    offset: int = Field(0, ge=0)
    limit: int = Field(100, ge=1, le=MAX_LIMIT)


class ListingKey(FilterParams):
    """The parameters that identify a cached listing."""

    sort: str = "path"


class ClusteringKey(FilterParams):
    """The parameters that identify a cached clustering."""

    k: int | None = Field(None, ge=1, le=MAX_CLUSTERS)
    by: str = GroupBy.PALETTE
    subject: bool = False


class ClusterKey(ClusteringKey):
    """The parameters that identify one cluster of a clustering."""

    id: str | None = None  # takes precedence over `name` and `member`
    name: str | None = None
    member: int | None = None  # the ID of an image in the cluster, used if `name` is unknown


class MosaicKey(ClusterKey):
    """The parameters that identify a cached mosaic."""

    aspect: float = Field(1.6, ge=0.1, le=10)
    zoom: tuple[MosaicRegion, ...] = Field((), max_length=MAX_ZOOM_DEPTH)


class DuplicatesKey(FilterParams):
    """The parameters that identify cached sets of duplicates."""

    bursts: bool = False


class ListParams(ListingKey, PageParams, DownloadParams):
    """The parameters of /images."""


class ClusterListParams(ClusteringKey, PageParams):
    """The parameters of /groups. `limit` applies to each cluster."""

    limit: int = Field(3, ge=1, le=10)


class ClusterPageParams(ClusterKey, PageParams, DownloadParams):
    """The parameters of /group."""


class MosaicParams(MosaicKey, RevisionParams, DownloadParams):
    """The parameters of /wall."""

    anchor: int | None = None  # an image ID whose tile index is returned


class DuplicatesParams(DuplicatesKey, PageParams):
    """The parameters of /duplicates. `offset` and `limit` count sets."""

    limit: int = Field(20, ge=1, le=100)
    download: Literal["paths"] | None = None


class MetadataEdit(StrictParams):
    """The body of PATCH /metadata. A value of None deletes the corresponding key."""

    ids: list[Annotated[int, Field(ge=0, lt=2**63)]] = Field(
        min_length=1, max_length=MAX_SELECTION_SIZE
    )
    values: dict[str, str | None] = Field(min_length=1)
