"""Persistence of clusters and their subdirectories across exports."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from posixpath import basename, dirname
from typing import NamedTuple

from colorcat._utils.filenames import sanitize_filename
from colorcat.api.catalog import Catalog
from colorcat.api.clustering import Group, SavedClusters
from colorcat.api.filters import Filters
from colorcat.api.results import Images
from colorcat.export.directory_sync.manifest import Clustering, Entry, SavedCluster
from colorcat.export.directory_sync.plans import Plan, build_ranked_path, prefix_rank
from colorcat.export.directory_sync.sync import DirectoryReport, DirectorySync


class ClusterExport(NamedTuple):
    """The clusters that `export_clusters` exported, with a report for each directory."""

    groups: list[Group]
    reports: list[DirectoryReport]


def plan_cluster_exports(
    catalog: Catalog,
    requested_clustering: Clustering,
    filters: Filters,
    directories: Iterable[Path],
    *,
    regroup: bool,
) -> tuple[list[Group], dict[DirectorySync, Plan]]:
    """Cluster the images of `catalog` that pass `filters`, once for each of `directories`.

    Saved clusters that match `requested_clustering` are updated, unless `regroup` is True.

    Returns:
        The clusters of the first directory, or new clusters if `directories` is empty, and
        the plan for each directory.
    """
    compute_clusters = partial(
        catalog.cluster,
        requested_clustering.k,
        by=requested_clustering.by,
        subject=requested_clustering.subject,
        seed=requested_clustering.seed,
        **filters,
    )
    first_clusters, plan_by_sync = None, {}
    for sync in map(DirectorySync, directories):
        planner = _ClusterPlanner(sync, requested_clustering, regroup=regroup)
        saved_clusters = planner.load_saved_clusters(catalog.list(**filters))
        clusters = (
            compute_clusters(earlier=saved_clusters)
            if saved_clusters or not first_clusters
            else first_clusters
        )
        plan_by_sync[sync] = planner.build_plan(clusters)
        first_clusters = first_clusters or clusters
    return compute_clusters() if first_clusters is None else first_clusters, plan_by_sync


class _ClusterPlanner:
    """A planner for one export directory, based on its saved clusters and the user's moves."""

    def __init__(
        self, sync: DirectorySync, requested_clustering: Clustering, *, regroup: bool
    ) -> None:
        self._sync = sync
        self._requested_clustering = requested_clustering
        saved_clustering = sync.manifest.clustering
        is_reusable = saved_clustering and _is_compatible(saved_clustering, requested_clustering)
        self._saved_clustering = saved_clustering if is_reusable and not regroup else None
        self._entry_by_image_id: dict[int, Entry] = {}
        if saved_clustering:
            self._apply_user_changes(saved_clustering)

    def load_saved_clusters(self, images: Images) -> SavedClusters | None:
        """Return the saved clusters with their members among `images`, or None to recluster."""
        if not self._saved_clustering:
            return None
        self._entry_by_image_id = self._match_entries(images, self._saved_clustering)
        member_ids: dict[str, list[int]] = {name: [] for name in self._saved_clustering.clusters}
        for image_id, entry in sorted(
            self._entry_by_image_id.items(), key=lambda pair: basename(pair[1].actual_path)
        ):
            member_ids[str(entry.cluster_name)].append(image_id)
        centers = {
            name: cluster.center for name, cluster in self._saved_clustering.clusters.items()
        }
        return SavedClusters(centers, member_ids)

    def build_plan(self, clusters: Sequence[Group]) -> Plan:
        """Plan `clusters`, keeping the paths of saved members and ranking new members last."""
        clustering = self._saved_clustering or replace(self._requested_clustering, clusters={})
        entries = []
        for cluster in clusters:
            if cluster.name not in clustering.clusters:
                name = prefix_rank(len(clustering.clusters) + 1, len(clusters), cluster.name)
                clustering.clusters[cluster.name] = SavedCluster(
                    sanitize_filename(name), cluster.center, initial_size=cluster.size, last_rank=0
                )
            saved_cluster = clustering.clusters[cluster.name]
            saved_cluster.center = cluster.center
            for image in cluster.members:
                entry = self._entry_by_image_id.get(image.id)
                if not entry or entry.cluster_name != cluster.name:
                    saved_cluster.last_rank += 1
                    path = build_ranked_path(
                        saved_cluster.directory,
                        saved_cluster.last_rank,
                        saved_cluster.initial_size,
                        image.path,
                    )
                elif self._sync.existing_entries.get(entry.actual_path) is entry:
                    path = entry.planned_path
                else:
                    path = posixpath.join(saved_cluster.directory, basename(entry.planned_path))
                entries.append(
                    Entry(image.path, path, cluster_name=cluster.name, content_hash=image.content)
                )
        return Plan(entries, clustering)

    def _apply_user_changes(self, saved_clustering: Clustering) -> None:
        """Update `saved_clustering` for renamed subdirectories and moved images."""
        member_entries = [
            entry for entry in self._sync.existing_entries.values() if entry.cluster_name
        ]
        directory_counts: dict[str | None, Counter[str]] = defaultdict(Counter)
        for entry in member_entries:
            directory_counts[entry.cluster_name][dirname(entry.actual_path)] += 1
        name_by_directory: dict[str, str] = {}
        for name, cluster in saved_clustering.clusters.items():
            if directory_counts[name] and not (self._sync.directory / cluster.directory).is_dir():
                [(cluster.directory, _)] = directory_counts[name].most_common(1)
                # The user may have merged two clusters. The target cluster keeps the directory.
                name_by_directory.setdefault(cluster.directory, name)
                self._sync.manifest.subdirectories.append(cluster.directory)
            else:
                name_by_directory[cluster.directory] = name
        for entry in member_entries:
            entry.cluster_name = name_by_directory.get(
                dirname(entry.actual_path), entry.cluster_name
            )

    def _match_entries(self, images: Images, saved_clustering: Clustering) -> dict[int, Entry]:
        """Map the IDs of `images` to the entries that are members of `saved_clustering`.

        Entries match by source path, or by content hash if the original has moved.
        """
        entry_by_source = {  # Of several entries with one source, the newest is the last.
            entry.source: entry
            for entry in self._sync.manifest.entries
            if entry.cluster_name in saved_clustering.clusters
        }
        entry_by_image_id, unmatched_hashes = {}, {}
        for image in images:
            if entry := entry_by_source.pop(image.path, None):
                entry_by_image_id[image.id] = entry
            else:
                unmatched_hashes[image.id] = image.content
        orphans_by_hash = defaultdict(list)
        for entry in entry_by_source.values():
            orphans_by_hash[entry.content_hash].append(entry)
        for image_id, content_hash in unmatched_hashes.items():
            if orphans := orphans_by_hash[content_hash]:
                entry_by_image_id[image_id] = orphans.pop(0)
        return entry_by_image_id


def _is_compatible(saved_clustering: Clustering, requested_clustering: Clustering) -> bool:
    """Return True if `saved_clustering` is non-empty and has the requested parameters.

    A `requested_clustering.k` of None matches any saved `k`.
    """
    return (
        bool(saved_clustering.clusters)
        and (saved_clustering.by, saved_clustering.subject, saved_clustering.seed)
        == (requested_clustering.by, requested_clustering.subject, requested_clustering.seed)
        and requested_clustering.k in (None, saved_clustering.k, len(saved_clustering.clusters))
    )
