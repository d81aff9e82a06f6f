"""Partitioning of images into clusters with distinct names and diverse representatives."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from colorcat.array_types import Float32Array, IndexArray, Int8Array
from colorcat.clustering.centers import Centers, round_centers
from colorcat.clustering.model_selection import find_centers
from colorcat.clustering.naming import (
    ClusterSummary,
    name_clusters,
    select_names,
    split_words,
    summarize_cluster,
)
from colorcat.palette import PaletteBatch

CANDIDATE_COUNT = 200  # the most typical members, from which the representatives are chosen

_NAMING_SAMPLE_SIZE = 200  # members of each cluster
_REPRESENTATIVE_COUNT = 12
_BURST_DISTANCE = 0.25  # Below this distance, two photographs usually show one scene.
_BURST_INTERVAL = np.timedelta64(120, "s")


class Partition(NamedTuple):
    """Non-empty clusters by descending size, with `rows` sorted by distance to the center."""

    names: list[str]
    centers: Centers
    rows: list[IndexArray]


def partition_images(
    vectors: Int8Array,
    read_palettes: Callable[[IndexArray], PaletteBatch],
    k: int | None = None,
    *,
    subject: bool = False,
    seed: int = 0,
) -> Partition:
    """Cluster `vectors` and name the clusters.

    Args:
        vectors: The result of `compute_cluster_vectors`.
        read_palettes: Returns the palettes of the given rows of `vectors`.
        k: The number of clusters. None selects the number, and merges clusters with equal names.
        subject: True if `vectors` describe the subjects only.
        seed: See `find_centers`.
    """
    centers = find_centers(vectors, k, seed=seed)
    while True:
        clusters = centers.group_rows(vectors)
        cluster_sizes = np.array([len(rows) for rows in clusters], np.intp)
        order = np.argsort(-cluster_sizes, kind="stable")[: np.count_nonzero(cluster_sizes)]
        centers = centers._replace(vectors=centers.vectors[order])
        clusters = [clusters[index] for index in order]
        samples = (rows[:: 1 + len(rows) // _NAMING_SAMPLE_SIZE] for rows in clusters)
        summaries = [summarize_cluster(read_palettes(rows), subject=subject) for rows in samples]
        merged_clusters = _merge_clusters_by_name(clusters, summaries)
        if k is not None or len(merged_clusters) == len(clusters):
            return Partition(name_clusters(summaries), centers, clusters)
        mean_vectors = [vectors[rows].mean(axis=0) for rows in merged_clusters]
        centers = centers._replace(vectors=round_centers(mean_vectors))


def _merge_clusters_by_name(
    clusters: list[IndexArray], summaries: list[ClusterSummary]
) -> list[IndexArray]:
    """Return `clusters`, merged so that every name from `summaries` is unique.

    A cluster without a unique name joins the cluster that was assigned its preferred name.
    """
    clusters_by_words = defaultdict(list)
    for rows, summary, name in zip(clusters, summaries, select_names(summaries), strict=True):
        clusters_by_words[split_words(name or summary.names[0])].append(rows)
    return [np.concatenate(row_arrays) for row_arrays in clusters_by_words.values()]


def sort_by_diversity(vectors: Float32Array, capture_times: NDArray[np.datetime64]) -> IndexArray:
    """Return a permutation of `vectors` that starts with images from different bursts.

    Args:
        vectors: The result of `Images.vectors`, most typical image first.
        capture_times: The capture time of each image, or NaT.
    """
    is_available = np.ones(len(vectors), np.bool_)
    is_representative = np.zeros(len(vectors), np.bool_)
    while is_available.any() and is_representative.sum() < _REPRESENTATIVE_COUNT:
        row = is_available.argmax()
        is_representative[row] = True
        is_available &= np.linalg.norm(vectors - vectors[row], axis=1) >= _BURST_DISTANCE
        is_available &= ~(np.abs(capture_times - capture_times[row]) < _BURST_INTERVAL)
    return np.argsort(~is_representative, kind="stable")
