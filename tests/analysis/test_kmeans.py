import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial import KDTree
from sklearn.cluster import KMeans

from colorcat.analysis.kmeans import (
    MAX_ITERATIONS,
    TOLERANCE,
    compute_geometric_medians,
    find_nearest_centers,
    init_kmeans_plusplus,
    run_lloyd,
)


def make_weighted_points(seed, point_count=3000):
    rng = np.random.default_rng(seed)
    blob_centers = rng.uniform(0, 100, (12, 3))[rng.integers(0, 12, point_count)]
    points = (blob_centers + rng.normal(0, 9, (point_count, 3))).astype(np.float32)
    return np.ascontiguousarray(points.T), rng.integers(1, 20, point_count).astype(np.float32)


@pytest.mark.parametrize("k", [1, 2, 5, 16, 64])
def test_run_lloyd_matches_scikit_learn_from_same_initial_centers(k):
    points, weights = make_weighted_points(k)
    initial_centers = init_kmeans_plusplus(points, weights, k, seed=0)

    actual = run_lloyd(points, weights, initial_centers)
    reference_model = KMeans(
        k, init=initial_centers, n_init=1, max_iter=len(actual.center_history) - 1, tol=0
    )
    reference_model.fit(points.T.astype(np.float64), sample_weight=weights)

    np.testing.assert_allclose(
        actual.center_history[-1], reference_model.cluster_centers_, atol=1e-3
    )
    np.testing.assert_array_equal(actual.labels, reference_model.labels_)
    assert actual.distortions[-1] == pytest.approx(reference_model.inertia_, rel=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_run_lloyd_stops_when_distortion_decrease_is_below_tolerance(seed):
    points, weights = make_weighted_points(seed)

    distortions = run_lloyd(
        points, weights, init_kmeans_plusplus(points, weights, 16, seed)
    ).distortions

    *relative_decreases, last_decrease = 1 - distortions[1:] / distortions[:-1]
    assert len(distortions) <= MAX_ITERATIONS
    assert min(relative_decreases) > TOLERANCE >= last_decrease >= 0


def test_run_lloyd_restarts_empty_clusters():
    points, weights = make_weighted_points(0)

    result = run_lloyd(points, weights, np.full((8, 3), 1000, np.float32))

    assert np.isfinite(result.center_history).all()
    assert set(result.labels) == set(range(8))
    assert np.all(np.diff(result.distortions) <= 0)


def test_run_lloyd_terminates_with_fewer_distinct_points_than_centers():
    points = np.float32([[0, 0, 0], [9, 9, 9]]).repeat(5, axis=0).T.copy()

    result = run_lloyd(points, np.ones(10, np.float32), np.full((4, 3), 1000, np.float32))

    assert np.isfinite(result.center_history).all()
    np.testing.assert_array_equal(result.center_history[-1][result.labels], points.T)


def test_init_kmeans_plusplus_reaches_scikit_learn_distortion():
    points, weights = make_weighted_points(3)
    actual_distortions, reference_distortions = [], []
    for seed in range(10):
        actual_distortions.append(
            run_lloyd(points, weights, init_kmeans_plusplus(points, weights, 12, seed)).distortions[
                -1
            ]
        )
        reference_distortions.append(
            KMeans(12, random_state=seed).fit(points.T, sample_weight=weights).inertia_
        )

    assert np.mean(actual_distortions) < 1.05 * np.mean(reference_distortions)


def test_find_nearest_centers_matches_kd_tree():
    points, _ = make_weighted_points(1)
    centers = np.ascontiguousarray(make_weighted_points(2, 256)[0].T)

    np.testing.assert_array_equal(
        find_nearest_centers(points, centers), KDTree(centers).query(points.T)[1]
    )


def test_compute_geometric_medians_approaches_exact_median():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal(0, 3, (400, 3)), rng.normal(30, 3, (100, 3))]).astype(np.float32)
    mean = points.mean(axis=0, keepdims=True)
    median = minimize(lambda point: np.linalg.norm(points - point, axis=1).sum(), np.ones(3)).x

    center = compute_geometric_medians(
        points.T.copy(), np.ones(500, np.float32), np.zeros(500, np.int32), mean
    )

    assert np.linalg.norm(center - median) < 0.2 * np.linalg.norm(mean - median)
