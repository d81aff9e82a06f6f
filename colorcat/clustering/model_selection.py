"""Selection of cluster centers and of the cluster count.

Centers are fitted to a sample, so the k-means iterations never scan the full catalog. Most
collections have no well-separated clusters, and many partitions have about the same inertia. Among
such partitions, the one that changes least when images are added is preferred.
"""

import math

import numpy as np

from colorcat.array_types import Float32Array, IndexArray, Int8Array
from colorcat.clustering.centers import THEME_SCALES, Centers, round_centers
from colorcat.clustering.kmeans import (
    KMeansResult,
    assign_points,
    compute_centroids,
    init_centers_by_bisection,
    iter_ward_merges,
    run_lloyd,
)
from colorcat.enums import ColorClass
from colorcat.errors import InvalidValueError
from colorcat.retrieval.cluster_features import find_dominant_colors
from colorcat.retrieval.nearest_neighbors import DISTANCE_SCALE
from colorcat.retrieval.pairwise import compute_squared_distances
from colorcat.retrieval.sorting import argsort_integers

MAX_CLUSTER_COUNT = 1000

_MAX_AUTOMATIC_K = 40
# The default k is this factor times the cube root of the image count, up to the maximum. The
# factor is high, because clusters that get the same name are merged afterward.
_DEFAULT_K_FACTOR, _MAX_DEFAULT_K = 1.6, 22
_MAX_RELATIVE_SIZE = 1.9  # of a cluster, over the mean size
# The number of images that justifies a separate cluster, for each ColorClass and for grayscale
_MIN_MINORITY_SIZES = np.array([10] * len(ColorClass) + [2])
_MIN_MISASSIGNED_FRACTION = 0.2  # of the images of one color, for that color to get another center
_LOW_CHROMA_INDICES = np.flatnonzero(np.isin(list(ColorClass), ["white", "gray", "black", "brown"]))

_EXTRA_CENTER_COUNT = 30  # initial centers beyond k, which are then merged
_RESTART_COUNT = 8
_STABLE_ITERATIONS = 6  # More would reduce inertia little, and amplify small changes in the input.
_MAX_INERTIA_RATIO = 0.98  # A randomized fit replaces the stable fit only below this ratio.

_THEME_SAMPLE_SIZE = 3000
_MIN_SILHOUETTE = 0.45  # for themes to count as well separated
_K_PENALTY = 0.05  # subtracted from the silhouette per unit of |log(k / default_k)|
# Differences far below this are invisible, and must not make clusters appear well separated.
_MIN_CLUSTER_SPREAD = 0.15 * DISTANCE_SCALE  # after scaling by THEME_SCALES


def find_centers(vectors: Int8Array, k: int | None = None, *, seed: int = 0) -> Centers:
    """Fit centers to `vectors` from `compute_cluster_vectors`.

    Args:
        vectors: Array of shape (n, CLUSTER_DIMENSIONS).
        k: The number of centers. Duplicate vectors can give fewer. None selects the number,
            and adds centers for minority colors.
        seed: 0 prefers a fit that is stable when rows are added. Other values give random fits.

    Raises:
        InvalidValueError: `k` or `seed` is out of range.
    """
    if k is not None and (k < 1 or min(k, len(vectors)) > MAX_CLUSTER_COUNT):
        raise InvalidValueError(f"k must be from 1 to {MAX_CLUSTER_COUNT}, got {k}")
    if seed < 0:
        raise InvalidValueError(f"seed must be >= 0, got {seed}")
    if not len(vectors):
        return Centers(vectors)
    rng = np.random.default_rng(seed)
    points = _sample_points(vectors, max(12_000, min(200 * (k or 0), 30_000)), seed)
    if k is not None:
        return Centers(round_centers(_fit_centers(points, k, seed, rng)))
    default_k = min(_DEFAULT_K_FACTOR * len(vectors) ** (1 / 3), _MAX_DEFAULT_K)
    if (theme_centers := _find_themes(points[:_THEME_SAMPLE_SIZE], default_k, rng)) is not None:
        centers = Centers(round_centers(theme_centers), are_themes=True)
        if len(vectors) <= _THEME_SAMPLE_SIZE:  # The sample cannot have missed a minority.
            return centers
    else:
        fitted_centers = _fit_centers(points, max(2, round(default_k)), seed, rng)
        centers = Centers(round_centers(_split_large_clusters(points, fitted_centers)))
        # Refit with the minority centers. A minority whose center drifts is added again below.
        initial_centers = _add_minority_centers(vectors, centers).vectors.astype(np.float32)
        centers = Centers(round_centers(_refine_centers(points, initial_centers).centers))
    return _add_minority_centers(vectors, centers)


def find_outliers(vectors: Int8Array, limit: int) -> IndexArray:
    """Return the `limit` rows of `vectors` that are farthest from any large cluster."""
    if not len(vectors):
        return np.empty(0, np.intp)
    sample = _sample_points(vectors, 4000, seed=0)
    k = min(48, 1 + len(sample) // 12)
    initial_centers = next(iter_ward_merges(sample, k, np.random.default_rng(0)))
    fit = run_lloyd(sample, initial_centers, max_iterations=5)
    # Small clusters are ignored, because an outlier can be its own center.
    centers = fit.centers[fit.cluster_sizes >= fit.cluster_sizes.mean() / 3]
    return np.argsort(-assign_points(vectors, centers).squared_distances, kind="stable")[:limit]


def _sample_points(vectors: Int8Array, sample_size: int, seed: int) -> Float32Array:
    """Return up to `sample_size` of `vectors`, in the order of a hash that depends on `seed`.

    Unlike a random sample, this one changes little when rows are added.
    """
    multipliers = np.random.default_rng(seed).integers(0, 2**63, 3, np.uint64) * 2 + 1
    packed_vectors = np.ascontiguousarray(vectors).view(np.uint64)
    hashes = packed_vectors[:, 0] * multipliers[0] + packed_vectors[:, 2] * multipliers[1]
    rows = argsort_integers((hashes >> 32).astype(np.intp))
    hashes = hashes[rows]
    # Duplicate rows are numbered, or else either all of them or none would be sampled.
    indices = np.arange(len(hashes), dtype=np.uint64)
    run_starts = np.maximum.accumulate(indices * (np.diff(hashes, prepend=hashes[:1]) != 0))
    hashes = (hashes ^ hashes >> 32) * multipliers[0] + (indices - run_starts) * multipliers[2]
    sample_indices = hashes.argpartition(min(sample_size, len(hashes)) - 1)[:sample_size]
    sample_indices = sample_indices[hashes[sample_indices].argsort()]
    return np.asarray(vectors[rows[sample_indices]], np.float32)


def _fit_centers(points: Float32Array, k: int, seed: int, rng: np.random.Generator) -> Float32Array:
    """Return up to `k` centers of `points`, from a deterministic or a randomized fit.

    The randomized fit draws from `rng`. It is used if `seed` is nonzero, if `k` exceeds
    _MAX_AUTOMATIC_K, or if its inertia is clearly lower.
    """
    restarts = (
        _fit_ward_centers(points[: max(1500, 10 * k)], k, rng) for _ in range(_RESTART_COUNT)
    )
    best_restart = min(restarts, key=lambda fit: fit.inertia)
    randomized_fit = run_lloyd(points, best_restart.centers, max_iterations=12)
    if not seed and k <= _MAX_AUTOMATIC_K:
        deterministic_fit = _refine_centers(points, init_centers_by_bisection(points, k))
        if randomized_fit.inertia >= _MAX_INERTIA_RATIO * deterministic_fit.inertia:
            return deterministic_fit.centers
    return randomized_fit.centers


def _refine_centers(points: Float32Array, centers: Float32Array) -> KMeansResult:
    return run_lloyd(points, centers, _STABLE_ITERATIONS, tolerance=0)


def _fit_ward_centers(points: Float32Array, k: int, rng: np.random.Generator) -> KMeansResult:
    merged_center_sets = iter_ward_merges(points, k + _EXTRA_CENTER_COUNT, rng)
    initial_centers = next(centers for centers in merged_center_sets if len(centers) <= k)
    return run_lloyd(points, initial_centers, max_iterations=10)


def _find_themes(
    points: Float32Array, default_k: float, rng: np.random.Generator
) -> Float32Array | None:
    """Return the centers of well-separated clusters of `points`, preferring about `default_k`.

    The initial centers are sampled with `rng`. Return None if the best partition has several
    clusters and a silhouette below _MIN_SILHOUETTE.
    """
    scaled_points = points * THEME_SCALES
    max_k = min(_MAX_AUTOMATIC_K, max(2, len(points) - 1))

    def score_centers(centers: Float32Array) -> float:
        penalty = _K_PENALTY * abs(math.log(len(centers) / default_k))
        return _compute_silhouette(scaled_points, centers) - penalty

    candidate_centers = (
        run_lloyd(scaled_points, centers, max_iterations=2).centers
        for centers in iter_ward_merges(scaled_points, max_k + _EXTRA_CENTER_COUNT, rng)
        if len(centers) <= max_k
    )
    best_centers = max(candidate_centers, key=score_centers)
    if len(best_centers) > 1 and _compute_silhouette(scaled_points, best_centers) < _MIN_SILHOUETTE:
        return None
    return compute_centroids(points, assign_points(scaled_points, best_centers).labels)


def _compute_silhouette(points: Float32Array, centers: Float32Array) -> float:
    """Return the silhouette of `points` for `centers`, computed from RMS distances.

    RMS distances require only each cluster's center and variance.
    """
    squared_distances = compute_squared_distances(points, centers)
    labels, rows = squared_distances.argmin(axis=1), np.arange(len(points))
    sizes = np.bincount(labels, minlength=len(centers))
    if np.count_nonzero(sizes) == 1:
        return 0.0
    variances = np.bincount(labels, squared_distances[rows, labels], len(centers)) / sizes.clip(1)
    mean_squares = np.where(sizes > 0, squared_distances + variances, np.inf)
    cohesion = np.sqrt(mean_squares[rows, labels] * (sizes / (sizes - 1).clip(1))[labels])
    cohesion = np.maximum(cohesion, _MIN_CLUSTER_SPREAD)
    mean_squares[rows, labels] = np.inf
    separation = np.sqrt(mean_squares.min(axis=1))
    silhouettes = (separation - cohesion) / np.maximum(cohesion, separation)
    return float(np.mean(silhouettes * (sizes[labels] > 1)))


def _split_large_clusters(points: Float32Array, centers: Float32Array) -> Float32Array:
    """Return `centers` refitted to `points` after bisecting each oversized cluster.

    k-means tends to merge low-chroma images into one cluster.
    """
    labels = assign_points(points, centers).labels
    max_size = _MAX_RELATIVE_SIZE * len(points) / len(centers)
    clusters = (points[labels == label] for label in np.unique(labels))
    split_centers = [
        init_centers_by_bisection(members, 2 if len(members) > max_size else 1)
        for members in clusters
    ]
    return _refine_centers(points, np.vstack(split_centers)).centers


def _add_minority_centers(vectors: Int8Array, centers: Centers) -> Centers:
    """Return `centers` with one more center for each minority color in `vectors`.

    A minority is a hue, or grayscale, with many images in clusters of another color. k-means
    minimizes the total error, so it ignores a few dozen red images among thousands. All of
    `vectors` are examined, because a sample could also miss such a minority.
    """
    dominant_colors = find_dominant_colors(vectors)
    center_color_indices = find_dominant_colors(centers.vectors)
    is_misassigned = ~np.isin(dominant_colors, center_color_indices)
    for color_index, rows in zip(center_color_indices, centers.group_rows(vectors), strict=True):
        is_misassigned[rows] |= color_index in _LOW_CHROMA_INDICES
    is_misassigned &= ~np.isin(dominant_colors, _LOW_CHROMA_INDICES)
    color_counts = np.bincount(dominant_colors, minlength=len(_MIN_MINORITY_SIZES))
    min_counts = np.maximum(_MIN_MINORITY_SIZES, _MIN_MISASSIGNED_FRACTION * color_counts)
    misassigned_counts = np.bincount(dominant_colors, is_misassigned, len(color_counts))
    minority_centers = [
        vectors[is_misassigned & (dominant_colors == color_index)].mean(axis=0)
        for color_index in np.flatnonzero(misassigned_counts >= min_counts)
    ]
    return centers._replace(vectors=round_centers([*centers.vectors, *minority_centers]))
