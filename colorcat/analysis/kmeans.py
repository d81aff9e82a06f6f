"""Weighted k-means and geometric medians in three dimensions.

Points have shape (3, n), one row per axis, so that the loops over them compile to SIMD. Centers
have shape (k, 3).
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from colorcat._utils.jit import inline, kernel
from colorcat.array_types import Float32Array, Float64Array, Int32Array

type _Index = int | np.integer
type _CostAndIndex = tuple[np.float32, int]
type _Point = tuple[np.float32, np.float32, np.float32]

MAX_ITERATIONS = 50
TOLERANCE = 0.001  # Stop when the relative decrease of the distortion J is below this value.

_TILE_SIZE = 1024  # points that stay in the L1 cache during a pass over all centers
_BLOCK_SIZE = 64  # points whose costs are summed at a time in a cumulative search
_CANDIDATE_COUNT = 4  # per center, in greedy k-means++
_MAX_SQUARED_DISTANCE = 1e6  # greater than that of any two colors
_WEISZFELD_ITERATIONS = 2
_WEISZFELD_EPSILON = np.float32(1)  # squared distance; avoids division by zero at a center


class KMeansResult(NamedTuple):
    """The final labels of a k-means run, and the centers and distortion of each iteration."""

    labels: Int32Array  # (n,), each point's nearest final center
    center_history: Float32Array  # (iterations, k, 3)
    distortions: Float64Array  # (iterations,), J = Σ w‖x − μ‖²


def run_lloyd(
    points: Float32Array, weights: Float32Array, initial_centers: Float32Array
) -> KMeansResult:
    """Cluster `points` by Lloyd's algorithm, weighted by `weights`, from `initial_centers`.

    There must be at least as many points as centers. An empty cluster restarts at the point with
    the highest weighted squared distance.
    """
    k, distortions = len(initial_centers), np.empty(MAX_ITERATIONS)
    center_history = np.empty((MAX_ITERATIONS + 1, k, 3), np.float32)
    center_history[0] = initial_centers
    labels = np.full(len(weights), k, np.int32)
    iteration_count = _run_lloyd(
        points, weights, labels, np.zeros((k + 1, 5)), center_history, distortions
    )
    return KMeansResult(labels, center_history[:iteration_count], distortions[:iteration_count])


def init_kmeans_plusplus(
    points: Float32Array, weights: Float32Array, k: int, seed: int
) -> Float32Array:
    """Choose `k` of `points` as centers by greedy k-means++ (Arthur and Vassilvitskii 2007).

    `weights` scales each point's cost, and `seed` determines the random draws.
    """
    centers, costs = np.empty((k, 3), np.float32), weights * _MAX_SQUARED_DISTANCE
    _choose_centers(points, weights, _get_random_draws(k, seed), costs, costs.sum(), centers)
    return centers


def find_nearest_centers(points: Float32Array, centers: Float32Array) -> Int32Array:
    """Return the index of the nearest of `centers` for each of `points`, the lowest on a tie."""
    labels = np.empty(points.shape[1], np.int32)
    _assign_points(points, centers, labels, np.empty(len(labels), np.float32))
    return labels


def compute_geometric_medians(
    points: Float32Array, weights: Float32Array, labels: Int32Array, means: Float32Array
) -> Float32Array:
    """Approximate each cluster's geometric median by Weiszfeld's iteration, starting at `means`.

    `labels` and `weights` give the cluster and the weight of each of `points`. Unlike a mean, a
    median is robust to outliers. A point with over half of its cluster's weight is the median.
    """
    centers, sums = means.copy(), np.zeros((_WEISZFELD_ITERATIONS, len(means), 5))
    _run_weiszfeld(points, weights, labels, centers, sums)
    return centers


@kernel
def _run_weiszfeld(
    points: Float32Array,
    weights: Float32Array,
    labels: Int32Array,
    centers: Float32Array,
    sums_by_iteration: Float64Array,
) -> None:
    # A row of sums holds ux, uy, uz, u and w, where u = w / ‖x − μ‖.
    for iteration in range(len(sums_by_iteration)):
        sums = sums_by_iteration[iteration]
        for index in range(len(labels)):
            label, point = np.uint32(labels[index]), _get_point(points, index)
            center = _get_center(centers, np.int64(label))
            squared_distance = _compute_squared_distance(point, center)
            step_weight = weights[index] / np.sqrt(squared_distance + _WEISZFELD_EPSILON)
            _add_point(sums, label, point, np.float64(step_weight), np.float64(weights[index]))
        for index in range(len(centers)):
            _set_center(centers, index, _get_mean(sums, index))
    for index in range(len(labels)):
        if weights[index] > 0.5001 * sums_by_iteration[0, np.uint32(labels[index]), 4]:
            _set_center(centers, np.int64(labels[index]), _get_point(points, index))


@kernel
def _run_lloyd(
    points: Float32Array,
    weights: Float32Array,
    labels: Int32Array,
    sums: Float64Array,
    center_history: Float32Array,
    distortions: Float64Array,
) -> int:
    """Run Lloyd's algorithm from `center_history[0]`, and return the iteration count.

    Fills `labels`, `center_history` and `distortions`. `sums` holds each cluster's running sums of
    wx, wy, wz, w and 1 over `points` and `weights`, updated only when a label changes. The extra
    last row of `sums` is for the initial `labels`, which are all k.
    """
    point_count, k = len(labels), len(sums) - 1
    new_labels = np.empty(point_count, np.int32)
    squared_distances = np.empty(point_count, np.float32)
    iteration = restart_count = 0
    while iteration < MAX_ITERATIONS:
        centers, next_centers = center_history[iteration], center_history[iteration + 1]
        _assign_points(points, centers, new_labels, squared_distances)
        for index in range(point_count):
            old_label, new_label = np.uint32(labels[index]), np.uint32(new_labels[index])
            if new_label != old_label:
                point, weight = _get_point(points, index), np.float64(weights[index])
                _add_point(sums, old_label, point, -weight, -1.0)
                _add_point(sums, new_label, point, weight, 1.0)
                labels[index] = new_label

        empty_index = -1
        for center_index in range(k):
            if sums[center_index, 4] == 0:
                empty_index, next_center = center_index, _get_center(centers, center_index)
            else:
                next_center = _get_mean(sums, center_index)
            _set_center(next_centers, center_index, next_center)
        if empty_index >= 0 and restart_count < k:
            restart_count += 1
            max_cost_index = _find_max_cost_index(weights, squared_distances)
            _set_center(centers, empty_index, _get_point(points, max_cost_index))
            continue

        distortion = 0.0
        for index in range(point_count):
            distortion += weights[index] * squared_distances[index]
        distortions[iteration] = distortion
        iteration, restart_count = iteration + 1, 0
        if iteration > 1 and distortion >= (1 - TOLERANCE) * distortions[iteration - 2]:
            break
    return iteration


@inline
def _add_point(
    sums: Float64Array, label: np.uint32, point: _Point, weight: float, count: float
) -> None:
    """Add (`weight` × `point`, `weight`, `count`) to row `label` of `sums`."""
    increments = weight * point[0], weight * point[1], weight * point[2], weight, count
    for column in range(5):
        sums[label, column] += increments[column]


@inline
def _get_mean(sums: Float64Array, label: int) -> _Point:
    x, y, z, weight = sums[label, 0], sums[label, 1], sums[label, 2], sums[label, 3]
    return np.float32(x / weight), np.float32(y / weight), np.float32(z / weight)


@inline
def _find_max_cost_index(weights: Float32Array, squared_distances: Float32Array) -> int:
    max_cost, max_index = np.float32(0), 0
    for index in range(len(weights)):
        cost = weights[index] * squared_distances[index]
        if cost > max_cost:
            max_cost, max_index = cost, index
    return max_index


@lru_cache(maxsize=16)
def _get_random_draws(k: int, seed: int) -> Float64Array:
    return np.sort(np.random.default_rng(seed).random((k, _CANDIDATE_COUNT)))


@kernel
def _choose_centers(
    points: Float32Array,
    weights: Float32Array,
    random_draws: Float64Array,
    costs: Float32Array,
    total_cost: np.float32,
    centers: Float32Array,
) -> None:
    # `costs` tracks each point's w‖x − μ‖² to its nearest center so far.
    candidates = np.empty((_CANDIDATE_COUNT, 3), np.float32)
    for center_index in range(len(centers)):
        candidate_index, cumulative_cost = 0, 0.0
        for trial_index in range(random_draws.shape[1]):
            target_cost = random_draws[center_index, trial_index] * total_cost
            candidate_index, cumulative_cost = _search_cumulative_cost(
                target_cost, costs, candidate_index, cumulative_cost
            )
            _set_center(candidates, trial_index, _get_point(points, candidate_index))
        # The four candidates are unrolled so that one SIMD pass over the points evaluates all.
        a, b = _get_center(candidates, 0), _get_center(candidates, 1)
        c, d = _get_center(candidates, 2), _get_center(candidates, 3)
        cost_a = cost_b = cost_c = cost_d = np.float32(0)
        for index in range(len(costs)):
            point, weight, cost = _get_point(points, index), weights[index], costs[index]
            cost_a += min(weight * _compute_squared_distance(point, a), cost)
            cost_b += min(weight * _compute_squared_distance(point, b), cost)
            cost_c += min(weight * _compute_squared_distance(point, c), cost)
            cost_d += min(weight * _compute_squared_distance(point, d), cost)
        total_cost, best_index = _select_min_pair(
            _select_min_pair((cost_a, 0), (cost_b, 1)), _select_min_pair((cost_c, 2), (cost_d, 3))
        )
        center = _get_center(candidates, best_index)
        _set_center(centers, center_index, center)
        for index in range(len(costs)):
            cost = weights[index] * _compute_squared_distance(_get_point(points, index), center)
            costs[index] = min(cost, costs[index])


@inline
def _search_cumulative_cost(
    target_cost: float, costs: Float32Array, point_index: int, cumulative_cost: float
) -> tuple[int, float]:
    """Find the first index at which the cumulative sum of `costs` exceeds `target_cost`.

    The search resumes at `point_index`, where the earlier costs sum to `cumulative_cost`. Returns
    the updated `point_index` and `cumulative_cost`.
    """
    while point_index + _BLOCK_SIZE < len(costs):
        block_cost = np.float32(0)
        for offset in range(_BLOCK_SIZE):
            block_cost += costs[np.uint64(point_index + offset)]
        if cumulative_cost + block_cost > target_cost:
            break
        point_index += _BLOCK_SIZE
        cumulative_cost += np.float64(block_cost)
    while point_index + 1 < len(costs) and cumulative_cost + costs[point_index] <= target_cost:
        cumulative_cost += costs[point_index]
        point_index += 1
    return point_index, cumulative_cost


@kernel
def _assign_points(
    points: Float32Array, centers: Float32Array, labels: Int32Array, squared_distances: Float32Array
) -> None:
    """Assign `points` to the nearest `centers`, filling `labels` and `squared_distances`."""
    for start in range(0, len(labels), _TILE_SIZE):
        # Four centers per pass keep the running minimum in registers. The last center may repeat.
        for label in range(0, len(centers), 4):
            a, b = _get_center(centers, label), _get_center(centers, label + 1)
            c, d = _get_center(centers, label + 2), _get_center(centers, label + 3)
            for offset in range(min(_TILE_SIZE, len(labels) - start)):
                index = np.uint64(start + offset)
                point = _get_point(points, index)
                nearest = squared_distances[index] if label else np.float32(np.inf), labels[index]
                nearest = _select_nearer_center(nearest, point, a, label)
                nearest = _select_nearer_center(nearest, point, b, label + 1)
                nearest = _select_nearer_center(nearest, point, c, label + 2)
                nearest = _select_nearer_center(nearest, point, d, label + 3)
                squared_distances[index], labels[index] = nearest


@inline
def _select_nearer_center(
    nearest: tuple[np.float32, np.int32], point: _Point, center: _Point, label: int
) -> tuple[np.float32, np.int32]:
    """Return (squared distance, `label`) if `center` is nearer to `point` than `nearest` is.

    Otherwise, return `nearest`, which is a pair of the same form.
    """
    squared_distance = _compute_squared_distance(point, center)
    return (squared_distance, np.int32(label)) if squared_distance < nearest[0] else nearest


@inline
def _select_min_pair(pair_a: _CostAndIndex, pair_b: _CostAndIndex) -> _CostAndIndex:
    return pair_b if pair_b[0] < pair_a[0] else pair_a


@inline
def _get_point(points: Float32Array, index: _Index) -> _Point:
    return points[0, index], points[1, index], points[2, index]


@inline
def _get_center(centers: Float32Array, index: _Index) -> _Point:
    """Return row `index` of `centers`, or the last row if `index` is past the end."""
    index = index if index < len(centers) else len(centers) - 1
    return centers[index, 0], centers[index, 1], centers[index, 2]


@inline
def _set_center(centers: Float32Array, index: _Index, center: _Point) -> None:
    centers[index, 0], centers[index, 1], centers[index, 2] = center


@inline
def _compute_squared_distance(point_a: _Point, point_b: _Point) -> np.float32:
    dx, dy, dz = point_a[0] - point_b[0], point_a[1] - point_b[1], point_a[2] - point_b[2]
    return dx * dx + dy * dy + dz * dz
