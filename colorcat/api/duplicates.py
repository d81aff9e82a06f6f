"""Detection of duplicate sets and bursts from stored catalog data.

Files with the same content hash are copies of one content. Signatures identify the contents that
are versions of one image, and file names identify RAW+JPEG pairs.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain, groupby, pairwise
from typing import NamedTuple, Unpack

import numpy as np

from colorcat.api.filters import Filters
from colorcat.api.results import Images
from colorcat.api.selection import select_images
from colorcat.api.validation import ensure_list
from colorcat.array_types import BoolArray, IndexArray
from colorcat.duplicates.grouping import find_version_sets, merge_components
from colorcat.duplicates.ranking import Difference
from colorcat.duplicates.scenes import find_bursts
from colorcat.errors import ColorcatError, InvalidValueError
from colorcat.imaging.formats import has_raw_extension
from colorcat.sources.locations import (
    PathOrUrl,
    canonicalize_location,
    directory_to_prefix,
    redact_credentials,
    split_member,
)
from colorcat.storage.image_repository import ImageRepository
from colorcat.storage.records import CatalogImage
from colorcat.storage.signatures import FileRecords, build_signature_table, read_file_records
from colorcat.xmp.sidecar_files import is_in_managed_library
lazy from colorcat.indexing.availability import is_offline
lazy from colorcat.indexing.change_detection import has_file_changed
lazy from colorcat.sources.opening import read_fingerprint

# Like a RAW file, these formats may hold more than the compared image: layers, pages or frames.
_CONTAINER_EXTENSIONS = {".ai", ".apng", ".gif", ".pdf", ".psb", ".psd", ".svg", ".svgz", ".tif"}
_EXTENSION_ALIASES = {".jpeg": ".jpg", ".tiff": ".tif", ".heif": ".heic"}


@dataclass(frozen=True, kw_only=True)
class DuplicateImage(CatalogImage):
    """A member of a set of duplicates, or of a burst."""

    differences: tuple[Difference, ...]  # from the image to keep; empty for that image
    file_size: int  # bytes
    is_removable: bool  # False for the image to keep, and for a file that is unsafe to delete

    @property
    def label(self) -> str:
        """A description such as "keep", "smaller, mirrored" or "hard link (keep)"."""
        if not self.differences:
            return "keep"
        return ", ".join(self.differences) + ("" if self.is_removable else " (keep)")


class _FileStatus(Enum):
    UNCHANGED = auto()
    OFFLINE = auto()
    STALE = auto()  # changed or deleted after indexing


@dataclass(frozen=True)
class DuplicateSet:
    """The versions of one image, or the images of one burst."""

    members: list[DuplicateImage]  # best first
    removable_bytes: int  # total size of the removable members, counting hard links once
    is_ambiguous: bool  # True if a member other than `keep` may be the original, and is retained
    _repository: ImageRepository = field(repr=False, compare=False)

    @property
    def keep(self) -> DuplicateImage:
        """The highest-quality member."""
        return self.members[0]

    @property
    def removable_count(self) -> int:
        """The number of removable members."""
        return sum(member.is_removable for member in self.members)

    def list_removable_paths(self) -> list[str]:
        """Return the paths of the removable members whose files are unchanged or offline.

        The result is empty if a retained file is modified or missing. If a retained file is
        offline, the result has only offline members.
        """
        retained_paths = [member.path for member in self.members if not member.is_removable]
        retained_statuses = set(map(self._read_file_status, retained_paths))
        if _FileStatus.STALE in retained_statuses:
            return []
        retained_file_ids = set(map(_read_file_id, retained_paths)) - {None}
        allowed_statuses = {_FileStatus.OFFLINE}
        if _FileStatus.OFFLINE not in retained_statuses:
            allowed_statuses.add(_FileStatus.UNCHANGED)
        return [
            member.path
            for member in self.members
            if member.is_removable
            and self._read_file_status(member.path) in allowed_statuses
            and _read_file_id(member.path) not in retained_file_ids
        ]

    def _read_file_status(self, path: str) -> _FileStatus:
        try:
            read_fingerprint(split_member(path)[0])
        except OSError, ColorcatError:
            return _FileStatus.OFFLINE if is_offline(self._repository, path) else _FileStatus.STALE
        has_changed = has_file_changed(self._repository, path)
        return _FileStatus.STALE if has_changed else _FileStatus.UNCHANGED


class DuplicateSets(list[DuplicateSet]):
    """Disjoint sets of images, with totals."""

    uncompared_count = 0  # images that an older version indexed, which have no signature

    @property
    def removable_bytes(self) -> int:
        """The total size in bytes of the removable members of all sets."""
        return sum(duplicate_set.removable_bytes for duplicate_set in self)

    @property
    def ambiguous_count(self) -> int:
        """The number of sets whose original cannot be determined."""
        return sum(duplicate_set.is_ambiguous for duplicate_set in self)


def _read_file_id(path: str) -> tuple[int, int] | None:
    """Return the device and inode of the file that `path` resolves to, or None on OSError."""
    try:
        stat_result = os.stat(path)
    except OSError:
        return None
    return stat_result.st_dev, stat_result.st_ino


class _Member(NamedTuple):
    row: int  # in the file records
    differences: tuple[Difference, ...]
    is_removable: bool
    is_ambiguous: bool = False


def find_duplicates(
    repository: ImageRepository,
    *,
    between: Sequence[PathOrUrl] | None = None,
    bursts: bool = False,
    **filters: Unpack[Filters],
) -> DuplicateSets:
    """Return the duplicate sets among the images of `repository` that match `filters`.

    If `bursts` is True, the sets are bursts. If `between` names two directories, each returned set
    has a member in both.
    """
    directory_masks = (
        [] if between is None else _select_directory_masks(repository, ensure_list(between))
    )
    ids = select_images(repository, **filters).to_images().ids
    records = read_file_records(repository.database, ids)
    uncompared_count = int(np.count_nonzero(~records["has_signature"]))
    if bursts:
        records = records[~np.isnan(records["capture_time"])]
    graph = _VersionGraph(records, repository.list_duplicate_groups())
    groups = [
        group
        for group in (graph.list_bursts(repository) if bursts else graph.list_sets())
        if all(any(mask[records["id"][member.row]] for member in group) for mask in directory_masks)
    ]
    duplicate_sets = DuplicateSets(_build_sets(repository, records, groups))
    duplicate_sets.uncompared_count = uncompared_count
    return duplicate_sets


class _VersionGraph:
    """A graph whose connected components are the versions of one image.

    Identical files share one content row, which is the row of the oldest copy.

    Args:
        records: The files, in path order.
        exact_groups: The image ids of each group of identical files and RAW+JPEG pairs.
    """

    def __init__(self, records: FileRecords, exact_groups: list[list[int]]) -> None:
        self._records = records
        rows = np.arange(len(records))
        self._content_rows = _find_oldest_copies(records)
        self._component_labels = rows.copy()  # the connected component of each row
        merge_components(self._component_labels, rows, self._content_rows)

        rows_by_id = dict(zip(records["id"].tolist(), rows.tolist(), strict=True))
        id_pairs = chain.from_iterable(
            pairwise(filter(rows_by_id.__contains__, group)) for group in exact_groups
        )
        edges = [
            (rows_by_id[source_id], rows_by_id[target_id]) for source_id, target_id in id_pairs
        ]
        content_edges = self._content_rows[np.array(edges, np.intp).reshape(-1, 2)]
        is_pair = content_edges[:, 0] != content_edges[:, 1]
        self._paired_content_rows = set(content_edges[is_pair].ravel().tolist())

        # The contents that have a better version, best first within each set.
        self._differences_by_content_row: dict[int, tuple[Difference, ...]] = {}
        self._replaceable_content_rows: set[int] = set()
        self._ambiguous_content_rows: set[int] = set()
        comparable_rows = rows[(self._content_rows == rows) & records["has_signature"]].tolist()
        for version_set in find_version_sets(build_signature_table(records[comparable_rows])):
            keep_row = comparable_rows[version_set.keep]
            # A RAW file does not record how it was developed, so the best rendering is retained.
            has_rendering = not self._is_raw(keep_row)
            for index, differences in version_set.duplicates.items():
                row = comparable_rows[index]
                self._differences_by_content_row[row] = differences
                edges.append((row, keep_row))
                if has_rendering and index not in version_set.irreplaceable_rows:
                    self._replaceable_content_rows.add(row)
                if index in version_set.ambiguous_rows:
                    self._ambiguous_content_rows.add(row)
                has_rendering |= not self._is_raw(row)
        self._replaceable_content_rows -= self._paired_content_rows
        self._rank_by_content_row = {
            content_row: rank for rank, content_row in enumerate(self._differences_by_content_row)
        }
        merge_components(self._component_labels, *np.array(edges, np.intp).reshape(-1, 2).T)

    def list_sets(self) -> list[list[_Member]]:
        """Return the components with several files, sorted by the path of the retained file."""
        rows = np.flatnonzero(np.bincount(self._component_labels)[self._component_labels] > 1)
        rows = rows[np.argsort(self._component_labels[rows], kind="stable")]
        components = groupby(rows.tolist(), self._component_labels.item)
        return sorted(self._describe_members(component) for _, component in components)

    def list_bursts(self, repository: ImageRepository) -> list[list[_Member]]:
        """Return the bursts in `repository` in time order. A component counts as one shot."""
        members_by_label = {
            self._component_labels.item(members[0].row): members for members in self.list_sets()
        }
        is_shot = self._component_labels == np.arange(len(self._component_labels))
        for label, members in members_by_label.items():
            is_shot[label], is_shot[members[0].row] = False, True
        rows = np.flatnonzero(is_shot & self._records["has_signature"])
        vectors = Images(repository, self._records["id"][rows]).vectors()
        bursts = []
        for indices in find_bursts(build_signature_table(self._records[rows]), vectors):
            sharpest_members, *other_members = (
                members_by_label.get(self._component_labels.item(row))
                or self._describe_members([row])
                for row in rows[indices].tolist()
            )
            bursts.append(
                [
                    member._replace(is_removable=False, is_ambiguous=False)
                    for member in sharpest_members
                ]
                + [
                    _Member(member.row, (Difference.BLURRIER,), is_removable=True)
                    for member in chain.from_iterable(other_members)
                ]
            )
        return bursts

    def _describe_members(self, rows: Iterable[int]) -> list[_Member]:
        retained_row, *other_rows = sorted(rows, key=self._get_sort_key)
        return [_Member(retained_row, (), is_removable=False)] + [
            _Member(
                row,
                self._list_differences(row, retained_row),
                self._is_removable(row),
                is_ambiguous=row in self._ambiguous_content_rows,
            )
            for row in other_rows
        ]

    def _get_sort_key(self, row: int) -> tuple[int, ...]:
        content_row = self._content_rows.item(row)
        return (
            self._rank_by_content_row.get(content_row, -1),
            not self._is_raw(content_row),
            content_row,
            row != content_row,
            row,
        )

    def _list_differences(self, row: int, retained_row: int) -> tuple[Difference, ...]:
        content_row = self._content_rows.item(row)
        if content_row == retained_row:
            return (Difference.HARD_LINK if self._is_hard_link(row) else Difference.IDENTICAL,)
        differences = self._differences_by_content_row.get(content_row, ())
        if content_row in self._paired_content_rows:
            return *differences, Difference.PAIRED
        if self._get_extension(row) != self._get_extension(retained_row):
            return *differences, Difference.CONVERTED
        return differences or (Difference.RESAVED,)

    def _is_removable(self, row: int) -> bool:
        """Return True if a better version or a separate retained copy replaces file `row`."""
        content_row = self._content_rows.item(row)
        is_container = (
            self._is_raw(content_row) or self._get_extension(content_row) in _CONTAINER_EXTENSIONS
        )
        if content_row in self._replaceable_content_rows and not is_container:
            return True
        return row != content_row and not self._is_hard_link(row)

    def _is_hard_link(self, row: int) -> bool:
        inodes = self._records["inode"]
        return bool(inodes[row] and inodes[row] == inodes[self._content_rows[row]])

    def _is_raw(self, row: int) -> bool:
        return has_raw_extension(os.fsdecode(self._records["name"][row]))

    def _get_extension(self, row: int) -> str:
        extension = os.path.splitext(os.fsdecode(self._records["name"][row]))[1].lower()
        return _EXTENSION_ALIASES.get(extension, extension)


def _find_oldest_copies(records: FileRecords) -> IndexArray:
    """Return the row of the oldest copy of each of `records`. The shortest name breaks ties."""
    _, content_indices = np.unique(records["content_hash"], return_inverse=True)
    name_lengths = np.fromiter(map(len, records["name"]), np.intp)
    order = np.lexsort((name_lengths, records["mtime_ns"], content_indices))
    return order[np.searchsorted(content_indices[order], content_indices)]


def _select_directory_masks(
    repository: ImageRepository, directories: list[PathOrUrl]
) -> list[BoolArray]:
    """Return a mask of the images of `repository` in each of two `directories`.

    If the directories are nested, the outer mask excludes the images of the inner directory.
    """
    prefixes = sorted({directory_to_prefix(canonicalize_location(path)) for path in directories})
    if len(directories) != 2 or len(prefixes) != 2:
        redacted_paths = [redact_credentials(os.fspath(path)) for path in directories]
        raise InvalidValueError(f"between needs two different directories, got {redacted_paths}")
    outer_mask, inner_mask = (select_images(repository, within=prefix).mask for prefix in prefixes)
    return [outer_mask & ~inner_mask, inner_mask]


def _build_sets(
    repository: ImageRepository, records: FileRecords, groups: list[list[_Member]]
) -> Iterator[DuplicateSet]:
    ids = records["id"][[member.row for member in chain.from_iterable(groups)]]
    images_by_id = {image.id: image for image in Images(repository, ids)}
    file_records = records[["id", "size", "inode"]]
    for group in groups:
        members, sizes_by_inode = [], dict[tuple[str, int], int]()
        for row, differences, is_replaceable, _ in group:
            image_id, file_size, inode = file_records[row].item()
            if image := images_by_id.get(image_id):
                is_removable = is_replaceable and not is_in_managed_library(image.path)
                members.append(
                    DuplicateImage(
                        **vars(image),
                        differences=differences,
                        file_size=file_size,
                        is_removable=is_removable,
                    )
                )
                sizes_by_inode.setdefault(
                    (image.content, inode or -image_id), file_size * is_removable
                )
        if len(members) == len(group):  # Otherwise a member was pruned during the query.
            is_ambiguous = any(member.is_ambiguous for member in group)
            yield DuplicateSet(members, sum(sizes_by_inode.values()), is_ambiguous, repository)
