"""Clustering of cataloged images into named groups."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_hexdigest

from colorcat.api.results import Images
from colorcat.api.selection import Selection, select_images
from colorcat.api.validation import validate_integer
from colorcat.array_types import IndexArray, Int8Array
from colorcat.clustering.centers import Centers, round_centers
from colorcat.clustering.kmeans import sort_by_distance_from_mean
from colorcat.clustering.partition import CANDIDATE_COUNT, partition_images, sort_by_diversity
from colorcat.enums import ColorClass, GroupBy
from colorcat.errors import InvalidValueError
from colorcat.palette import Palette, Swatch
from colorcat.storage.cluster_repository import FILTERED_KEY_PREFIX, ClusteringRecord, ClusterRecord

_NO_IDS = np.empty(0, np.intp)
# Groups that were fitted early in a first index run would not describe the finished catalog.
_MAX_GROWTH_FACTOR = 2


@dataclass(frozen=True)
class Group:
    """A named cluster of images with similar colors.

    Attributes:
        name: A description of the colors, unique among the groups of one result.
        palette: The members' merged palette.
        members: The images, most typical first. The leading images are from distinct bursts.
        center: The serialized center, for `Catalog.assign`. None if grouped by main color.
        id: The persistent identifier of a group from `Catalog.load_groups`, or else None.
    """

    name: str
    palette: Palette
    members: Images
    center: str | None
    id: str | None = field(default=None, compare=False)

    @property
    def size(self) -> int:
        """The number of members."""
        return len(self.members)

    @property
    def colors(self) -> list[Swatch]:
        """The swatches of `palette`."""
        return self.palette.colors


class SavedClusters(NamedTuple):
    """The serialized centers and member ids of an earlier result, by group name."""

    centers: Mapping[str, str | None]
    members: Mapping[str, Sequence[int]]


class Clusterer:
    """The clustering operations on `selection`. If `subject` is True, only subjects count."""

    def __init__(self, selection: Selection, *, subject: bool) -> None:
        self._selection = selection
        self._repository = selection.repository
        self._subject = subject
        self._column_name = "subject_cluster_vector" if subject else "cluster_vector"

    def cluster_images(self, k: int | None, by: GroupBy, seed: int = 0) -> list[Group]:
        """Return new groups, largest first. See `Catalog.cluster` for `k`, `by` and `seed`."""
        validate_integer("k", k)
        validate_integer("seed", seed, minimum=0, required=True)
        if by == GroupBy.COLOR and k is not None:
            raise InvalidValueError("k cannot be given when grouping by color")
        ids, vectors = self._read_vectors()
        if by == GroupBy.COLOR:
            return self._group_by_main_color(ids, vectors)
        read_palettes = self._repository.read_palettes
        names, centers, clusters = partition_images(
            vectors, lambda rows: read_palettes(ids[rows]), k, subject=self._subject, seed=seed
        )
        return [
            self._build_group(name, self._order_members(ids[rows]), center)
            for name, center, rows in zip(names, centers.encode(), clusters, strict=True)
        ]

    def assign_images(self, centers: Mapping[str, str]) -> list[Group]:
        """Return a group, possibly empty, for each name and serialized center in `centers`."""
        return [
            self._build_group(name, self._order_members(ids), centers[name])
            for name, ids in self._find_nearest_ids(centers).items()
        ]

    def update_clusters(self, saved_clusters: SavedClusters, by: GroupBy) -> list[Group]:
        """Keep the members of `saved_clusters`, and add each new image to the nearest group.

        If no saved center is usable, the new images are grouped from scratch as `by` specifies.
        Unselected images and empty groups are omitted.
        """
        saved_ids = {name: np.asarray(ids, np.intp) for name, ids in saved_clusters.members.items()}
        centers = {
            name: center and self.restore_center(center, saved_ids[name])
            for name, center in saved_clusters.centers.items()
        }
        is_new = self._selection.mask.copy()
        for ids in saved_ids.values():
            is_new[self._selection.filter_ids(ids)] = False
        if usable_centers := {name: center for name, center in centers.items() if center}:
            nearest_ids = self._find_nearest_ids(usable_centers) if is_new.any() else {}
        else:
            new_groups = self.cluster_images(None, by)
            centers |= {group.name: group.center for group in new_groups}
            nearest_ids = {group.name: group.members.ids for group in new_groups}

        groups = []
        for name, center in centers.items():
            ids = nearest_ids.get(name, _NO_IDS)
            retained_ids = self._selection.filter_ids(saved_ids.get(name, _NO_IDS))
            if len(member_ids := np.append(retained_ids, ids[is_new[ids]])):
                groups.append(self._build_group(name, member_ids, center))
        return groups

    def restore_center(self, center: str, member_ids: IndexArray) -> str | None:
        """Return the serialized `center` if it is valid, or else the mean of `member_ids`.

        Return None if `center` is invalid and none of `member_ids` is an active, visible image.
        """
        with suppress(InvalidValueError):
            Centers.decode([center])
            return center
        ids = select_images(self._repository).exclude_invisible().filter_ids(member_ids)
        if not len(ids):
            return None
        mean_vector = self._repository.read_rows(self._column_name, ids).mean(axis=0)
        return Centers(round_centers([mean_vector])).encode()[0]

    def load_groups(self, k: int | None, by: GroupBy, *, regroup: bool) -> list[Group]:
        """Return the saved groups for `k` and `by`. See `Catalog.load_groups` for `regroup`."""
        validate_integer("k", k)
        filters, image_count = self._selection.filters, len(self._selection)
        key = (FILTERED_KEY_PREFIX if filters else "") + _hash_json(
            [[k, by, self._subject], filters]
        )
        clustering = None if regroup else self._repository.clusters.load_clustering(key)
        if clustering and image_count <= _MAX_GROWTH_FACTOR * clustering.initial_image_count:
            saved_clusters = SavedClusters(
                {record.name: record.center for record in clustering.clusters},
                {record.name: record.member_ids for record in clustering.clusters},
            )
            groups = self.update_clusters(saved_clusters, by)
        else:
            groups, clustering = self.cluster_images(k, by), ClusteringRecord(image_count, [])

        records = {record.name: record for record in clustering.clusters}
        for group in groups:
            records[group.name] = _update_record(records.get(group.name), group, key)
        if records and by != GroupBy.COLOR:  # Groups by main color are the same each time.
            clustering = clustering._replace(clusters=list(records.values()))
            self._repository.clusters.save_clustering(key, clustering)
        return [replace(group, id=records[group.name].id) for group in groups]

    def _read_vectors(self) -> tuple[IndexArray, Int8Array]:
        """Return the selected ids and their vectors, in path order for reproducibility."""
        ids = self._selection.to_images().ids
        return ids, self._repository.read_rows(self._column_name, ids)

    def _find_nearest_ids(self, centers: Mapping[str, str]) -> dict[str, IndexArray]:
        """Map each name in `centers` to the selected ids for which its center is the nearest."""
        ids, vectors = self._read_vectors()
        clusters = Centers.decode(centers.values()).group_rows(vectors)
        return {name: ids[rows] for name, rows in zip(centers, clusters, strict=True)}

    def _group_by_main_color(self, ids: IndexArray, vectors: Int8Array) -> list[Group]:
        color_indices = self._repository.read_rows("main_color", ids)
        groups = []
        for color_index, color in enumerate(ColorClass):
            if len(rows := np.flatnonzero(color_indices == color_index)):
                member_ids = ids[rows[sort_by_distance_from_mean(vectors[rows])]]
                groups.append(self._build_group(color.value, self._order_members(member_ids), None))
        return sorted(groups, key=lambda group: -group.size)

    def _order_members(self, ids: IndexArray) -> IndexArray:
        """Return `ids`, reordered so that the leading images are from distinct bursts."""
        table = self._repository.read_table(ids[:CANDIDATE_COUNT])
        candidates = Images(self._repository, np.array(table.ids, np.intp))
        capture_times = np.array(table.capture_times, "datetime64[s]")
        order = sort_by_diversity(candidates.vectors(), capture_times)
        return np.append(candidates.ids[order], ids[CANDIDATE_COUNT:])

    def _build_group(self, name: str, member_ids: IndexArray, center: str | None) -> Group:
        members = Images(self._repository, member_ids)
        return Group(name, members.blend(subject=self._subject), members, center)


def _update_record(
    record: ClusterRecord | None, group: Group, clustering_key: str
) -> ClusterRecord:
    """Return `record` with the center and new members of `group`, removing no member.

    If `record` is None, return a new record whose id hashes `clustering_key` and `group`.
    """
    member_ids = group.members.ids.tolist()
    if record is None:
        group_id = _hash_json([clustering_key, group.name, group.center and sorted(member_ids)])
        return ClusterRecord(group_id, group.name, group.center, member_ids)
    member_ids = list(dict.fromkeys(record.member_ids + member_ids))
    return record._replace(center=group.center, member_ids=member_ids)


def _hash_json(value: object) -> str:
    return xxh3_64_hexdigest(json.dumps(value, sort_keys=True, default=str).encode())
