"""k-means on cluster vectors, whose 64 dimensions make matrix products the fastest method."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from colorcat._utils.parallel import map_slices
from colorcat.array_types import BoolArray, Float32Array, IndexArray, Int8Array
from colorcat.retrieval.pairwise import compute_squared_distances
from colorcat.retrieval.sorting import argsort_integers

_CHUNK_SIZE = 3072  # rows that stay in the CPU cache from their conversion to their last use
_MIN_ROWS_PER_THREAD = 25_000


class KMeansResult(NamedTuple):
    """Cluster centers, and each point's label and squared distance to the nearest center."""

    centers: Float32Array
    labels: IndexArray
    squared_distances: Float32Array

    @property
    def inertia(self) -> np.float32:
        """The sum of the squared distances."""
        return self.squared_distances.sum()

    @property
    def cluster_sizes(self) -> IndexArray:
        """The number of points that are nearest to each center."""
        return np.bincount(self.labels, minlength=len(self.centers))


class _Bisection(NamedTuple):
    """A cluster's points, partitioned at the mean along the principal axis."""

    points: Float32Array
    is_above_mean: BoolArray
    sum_of_squares: float  # along the principal axis


def assign_points(points: Int8Array | Float32Array, centers: Float32Array) -> KMeansResult:
    """Assign each of `points` to the nearest of `centers`, in chunks to bound memory use."""
    labels, min_distances = np.empty(len(points), np.intp), np.empty(len(points), np.float32)

    def assign_slice(row_slice: slice) -> None:
        for start in range(row_slice.start, row_slice.stop, _CHUNK_SIZE):
            rows = slice(start, min(start + _CHUNK_SIZE, row_slice.stop))
            distances = compute_squared_distances(np.asarray(points[rows], np.float32), centers)
            labels[rows] = distances.argmin(axis=1)
            row_offsets = np.arange(0, distances.size, len(centers))
            min_distances[rows] = distances.take(row_offsets + labels[rows])

    map_slices(assign_slice, len(points), min_chunk_size=_MIN_ROWS_PER_THREAD)
    return KMeansResult(centers, labels, min_distances)


def group_by_nearest_center(
    vectors: Int8Array | Float32Array, centers: Int8Array | Float32Array
) -> list[IndexArray]:
    """Return the row indices of `vectors` assigned to each of `centers`, in ascending distance.

    All coordinates must be integers. Ties go to the lower row index.
    """
    if not len(centers):
        return []
    assignment = assign_points(vectors, centers.astype(np.float32))
    distances = assignment.squared_distances.astype(np.intp)
    sorted_rows = argsort_integers(assignment.labels * (distances.max(initial=0) + 1) + distances)
    return np.split(sorted_rows, assignment.cluster_sizes.cumsum()[:-1])


def sort_by_distance_from_mean(vectors: Int8Array) -> IndexArray:
    """Return the row indices of the nonempty `vectors`, in ascending distance from the mean."""
    mean = vectors.mean(axis=0, keepdims=True).astype(np.float32)
    return np.argsort(assign_points(vectors, mean).squared_distances, kind="stable")


def compute_centroids(points: Float32Array, labels: IndexArray) -> Float32Array:
    """Return the mean of `points` for each value that occurs in `labels`, in ascending order."""
    sorted_points = points.take(labels.astype(np.uint16).argsort(kind="stable"), axis=0)
    cluster_sizes = np.bincount(labels)
    cluster_sizes = cluster_sizes[cluster_sizes > 0]
    offsets = [0, *cluster_sizes.cumsum().tolist()]
    sums = [np.einsum("nd->d", sorted_points[start:stop]) for start, stop in pairwise(offsets)]
    return np.asarray(sums / cluster_sizes[:, None], np.float32)


def run_lloyd(
    points: Float32Array, centers: Float32Array, max_iterations: int, tolerance: float = 2e-4
) -> KMeansResult:
    """Refine the initial `centers` on `points` with Lloyd's algorithm, dropping empty clusters.

    Stop after `max_iterations`, or when inertia decreases by at most the fraction `tolerance`.
    """
    fit = assign_points(points, centers)
    for _ in range(max_iterations):
        previous_inertia = fit.inertia
        fit = assign_points(points, compute_centroids(points, fit.labels))
        if fit.inertia >= previous_inertia * (1 - tolerance):
            break
    return fit


def init_centers_by_bisection(points: Float32Array, k: int) -> Float32Array:
    """Return up to `k` initial centers of `points` by repeated bisection.

    Each step splits the cluster with the largest sum of squares along its principal axis. The
    method is deterministic, so adding a few points rarely moves the centers far.
    """
    clusters = [_bisect_points(points)]
    while len(clusters) < k:
        index = int(np.argmax([cluster.sum_of_squares for cluster in clusters]))
        members, is_above_mean, _ = clusters[index]
        if is_above_mean.all() or not is_above_mean.any():
            break
        halves = members[is_above_mean], members[~is_above_mean]
        clusters[index : index + 1] = map(_bisect_points, halves)
    return np.array([cluster.points.mean(axis=0) for cluster in clusters])


def _bisect_points(points: Float32Array) -> _Bisection:
    centered_points = points - points.mean(axis=0)
    eigenvalues, eigenvectors = np.linalg.eigh(centered_points.T @ centered_points)
    return _Bisection(points, centered_points @ eigenvectors[:, -1] > 0, float(eigenvalues[-1]))


def iter_ward_merges(
    points: Float32Array, k: int, rng: np.random.Generator
) -> Iterator[Float32Array]:
    """Yield up to `k` centers of `points`, then the centers after each merge by Ward's criterion.

    The first centers are sampled with `rng`. Merging an excess of centers rarely misses a cluster.
    """
    fit = run_lloyd(points, _init_kmeans_plusplus(points, k, rng), max_iterations=2)
    is_occupied = fit.cluster_sizes > 0
    centers, sizes = fit.centers[is_occupied], fit.cluster_sizes[is_occupied].astype(np.float32)
    yield centers
    while len(centers) > 1:
        merge_costs = compute_squared_distances(centers, centers) / (1 / sizes + 1 / sizes[:, None])
        np.fill_diagonal(merge_costs, np.inf)
        is_merged = np.zeros(len(centers), np.bool_)
        is_merged[list(divmod(int(merge_costs.argmin()), len(centers)))] = True
        merged_size = sizes[is_merged].sum()
        merged_center = sizes[is_merged] @ centers[is_merged] / merged_size
        centers = np.vstack([centers[~is_merged], merged_center])
        sizes = np.append(sizes[~is_merged], merged_size)
        yield centers


def _init_kmeans_plusplus(points: Float32Array, k: int, rng: np.random.Generator) -> Float32Array:
    """Return `k` of `points`, sampled by k-means++ with `rng`, or fewer if fewer are distinct.

    The coordinates must be integers, so that the distance between duplicates is exactly 0.
    """
    squared_norms, min_distances = np.vecdot(points, points), np.full(len(points), 1e12)
    rows: list[int] = []
    while len(rows) < k and min_distances.any():
        cumulative_sums = min_distances.cumsum()
        row = int(cumulative_sums.searchsorted(rng.random() * cumulative_sums[-1], side="right"))
        rows.append(row)
        squared_distances = squared_norms - 2 * (points @ points[row]) + squared_norms[row]
        min_distances = np.minimum(min_distances, squared_distances)
    return points[rows]
