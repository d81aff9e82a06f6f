import numpy as np
import pytest
from scipy.spatial.distance import cdist

from colorcat.retrieval.pairwise import compute_squared_distances


@pytest.mark.parametrize("point_count", [0, 1, 700])
@pytest.mark.parametrize("center_count", [1, 22, 300])
def test_compute_squared_distances_is_exact_for_int8_coordinates(point_count, center_count):
    rng = np.random.default_rng(0)
    points = rng.integers(-127, 128, (point_count, 64)).astype(np.float32)
    centers = rng.integers(-127, 128, (center_count, 64)).astype(np.float32)

    squared_distances = compute_squared_distances(points, centers)

    np.testing.assert_array_equal(squared_distances, cdist(points, centers, "sqeuclidean"))
