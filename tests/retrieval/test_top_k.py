import numpy as np
import pytest

from colorcat.retrieval.top_k import _QUANTILE_SAMPLE_SIZE, Stage, find_top_k
from tests.support.search import LARGE_ROW_COUNT


@pytest.mark.parametrize("limit", [1, 20, LARGE_ROW_COUNT])
@pytest.mark.parametrize("mask_density", [0, 0.01, 0.9])
@pytest.mark.parametrize("distinct_cost_count", [1, 3, 10_000])
def test_find_top_k_matches_stable_sort(limit, mask_density, distinct_cost_count):
    rng = np.random.default_rng(limit)
    terms = rng.integers(distinct_cost_count, size=(3, LARGE_ROW_COUNT)).astype(np.float32)
    lower_bounds = terms[0] + terms[2] // 2
    terms[1, rng.random(LARGE_ROW_COUNT) < 0.3] = np.inf
    mask = rng.random(LARGE_ROW_COUNT) < mask_density
    stages = [Stage(np.asarray, [lower_bounds], is_lower_bound=True)]
    stages += [Stage(np.asarray, [term]) for term in terms]
    total_costs = terms.sum(axis=0)
    eligible_rows = np.flatnonzero(mask & np.isfinite(total_costs))
    expected_rows = eligible_rows[total_costs[eligible_rows].argsort(kind="stable")[:limit]]

    ranking = find_top_k(stages, mask, limit)

    np.testing.assert_array_equal(ranking, [expected_rows, total_costs[expected_rows]])


@pytest.mark.parametrize("row_count", [0, 50, 51, 8000, 16_001])
@pytest.mark.parametrize("sampled_cost", [-1000, 1000, np.inf])
@pytest.mark.parametrize("limit", [1, 100, 10**12])
def test_find_top_k_is_exact_when_sample_is_unrepresentative(row_count, sampled_cost, limit):
    terms = np.random.default_rng(0).integers(50, size=(2, row_count)).astype(np.float32)
    terms[0, :: 1 + row_count // _QUANTILE_SAMPLE_SIZE] = sampled_cost
    total_costs = terms.sum(axis=0)
    expected_rows = total_costs.argsort(kind="stable")[: np.isfinite(total_costs).sum()][:limit]
    stages = [Stage(np.asarray, [term]) for term in terms]

    ranking = find_top_k(stages, np.ones(row_count, bool), limit)

    np.testing.assert_array_equal(ranking, [expected_rows, total_costs[expected_rows]])
