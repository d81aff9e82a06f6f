from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from colorcat.retrieval.nearest_neighbors import (
    COLOR_DIMENSIONS,
    DIMENSIONS,
    DISTANCE_SCALE,
    _load_bound_axes,
    compute_vector_columns,
    rank_by_vector,
)
from tests.support.search import LARGE_ROW_COUNT


@pytest.mark.parametrize(
    ("row_count", "limit"), [(0, 5), (3, 10), (900, 900), (LARGE_ROW_COUNT, 10)]
)
@pytest.mark.parametrize("mask_density", [0, 0.0001, 0.5, 0.9])
def test_rank_by_vector_matches_brute_force(row_count, limit, mask_density):
    rng = np.random.default_rng(row_count)
    max_magnitudes = rng.choice([3, 30, 127], (row_count // 30 + 1, 1))
    unique_vectors = rng.integers(
        -max_magnitudes, max_magnitudes + 1, (len(max_magnitudes), DIMENSIONS)
    ).astype(np.int8)
    indices, query = rng.integers(0, len(unique_vectors), row_count), unique_vectors[0]
    columns = {
        name: rows[indices]
        for name, rows in compute_vector_columns("vector", unique_vectors).items()
    }
    mask = rng.random(row_count) < mask_density
    for farthest, colors_only in np.ndindex(2, 2):
        dimension_slice = slice(COLOR_DIMENSIONS if colors_only else None)
        true_distances = (
            cdist(unique_vectors[:, dimension_slice], query[None, dimension_slice])[indices, 0]
            / DISTANCE_SCALE
        )
        order = np.argsort(true_distances[mask] * (-1 if farthest else 1), kind="stable")
        expected = np.flatnonzero(mask)[order][:limit]

        rows, distances = rank_by_vector(
            columns, "vector", query, mask, limit, farthest=farthest, colors_only=colors_only
        )

        np.testing.assert_array_equal(rows, expected)
        np.testing.assert_allclose(distances, true_distances[expected])


@pytest.mark.parametrize("name", ["vector", "subject_vector"])
@pytest.mark.parametrize("spread", [2, 20, 200])
def test_rank_by_vector_is_exact_when_lower_bounds_are_tight(name, spread):
    rng = np.random.default_rng(spread)
    vectors = rng.normal(0, spread, (20_000, 4)) @ _load_bound_axes(name)[:4]
    vectors = np.rint(vectors).clip(-127, 127).astype(np.int8)
    columns, mask = compute_vector_columns(name, vectors), np.ones(len(vectors), bool)

    for query, colors_only in product(vectors[:4], [False, True]):
        ranking = rank_by_vector(columns, name, query, mask, 300, colors_only=colors_only)

        dimension_slice = slice(COLOR_DIMENSIONS if colors_only else None)
        true_distances = cdist(vectors[:, dimension_slice], query[None, dimension_slice])[:, 0]
        np.testing.assert_array_equal(ranking.rows, true_distances.argsort(kind="stable")[:300])
