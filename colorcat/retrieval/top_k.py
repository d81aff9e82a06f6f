"""Exact selection of the k lowest-cost rows of a catalog's columns.

Rows are scored in stages. After each stage, the rows with the lowest partial costs are scored in
full. The k-th lowest total cost is an upper bound that prunes the remaining rows. The scans
use numpy, because importing numba takes longer than the slowest scan of a million rows.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from colorcat._utils.parallel import map_slices
from colorcat.array_types import BoolArray, Column, Float32Array, Float64Array, IndexArray

_MIN_DENSE_FRACTION = 0.4  # Above this, scoring every row is faster than gathering those selected.
_MIN_ROWS_PER_RESULT = 50  # With fewer rows, tightening the cost bound takes more than it saves.
_MIN_BLOCKS_PER_THREAD = 8
_QUANTILE_SAMPLE_SIZE = 8000
_MAX_FINITE_COST = float(np.finfo(np.float32).max)


class Ranking(NamedTuple):
    """Row indices and their distances or costs, best first."""

    rows: IndexArray
    distances: Float64Array


class Stage(NamedTuple):
    """One term of a row's cost, or a lower bound on the total cost.

    Attributes:
        cost_function: Takes one block of rows from each of `columns`, and returns their costs.
            Only the first term may be negative. A row may be scored twice, so its cost must not
            depend on which block contains the row.
        columns: Arrays with one row per image.
        is_lower_bound: If True, the costs only prune rows. Lower bounds must precede all terms.
        block_size: Rows per call. The default fits the CPU cache and keeps BLAS single-threaded.
    """

    cost_function: Callable[..., Float32Array]
    columns: Sequence[Column]
    is_lower_bound: bool = False
    block_size: int = 7000

    def compute_costs(self, rows: IndexArray | None) -> Float32Array:
        """Return the cost of each of `rows`, or of every row if `rows` is None."""
        costs = np.empty(len(self.columns[0] if rows is None else rows), np.float32)
        block_starts = range(0, len(costs), self.block_size)

        def score_blocks(block_slice: slice) -> None:
            for start in block_starts[block_slice]:
                row_slice = slice(start, start + self.block_size)
                costs[row_slice] = self.cost_function(
                    *(
                        column[row_slice] if rows is None else column.take(rows[row_slice], axis=0)
                        for column in self.columns
                    )
                )

        map_slices(score_blocks, len(block_starts), min_chunk_size=_MIN_BLOCKS_PER_THREAD)
        return costs


def find_top_k(stages: Sequence[Stage], mask: BoolArray, limit: int) -> Ranking:
    """Return up to `limit` rows of `mask`, in ascending order of their total cost over `stages`.

    Rows with an infinite cost are omitted, and ties go to the lower row index.
    """
    if not stages:
        first_rows = np.flatnonzero(mask)[:limit]
        return Ranking(first_rows, np.zeros(len(first_rows)))
    # Allocating and freeing a large array raises glibc's mmap threshold. Without this, the
    # temporary arrays of each block would be mapped and page-faulted again.
    np.empty(2**22, np.uint8)
    is_dense = np.count_nonzero(mask) > _MIN_DENSE_FRACTION * len(mask)
    rows = None if is_dense else np.flatnonzero(mask)
    costs = stages[0].compute_costs(rows)
    if is_dense:
        costs[np.flatnonzero(~mask)] = np.inf
    return _finish_stages(stages, rows, costs, limit, _MAX_FINITE_COST)


def _finish_stages(
    stages: Sequence[Stage],
    rows: IndexArray | None,
    costs: Float32Array,
    limit: int,
    max_cost: float,
) -> Ranking:
    """Run the remaining `stages` on `rows`, and return up to `limit` rows within `max_cost`.

    `costs` holds each row's cost up to and including `stages[0]`. If `rows` is None, `costs`
    covers every row of the columns.
    """
    stage, *later_stages = stages

    def rank_candidates(indices: IndexArray) -> Ranking:
        candidate_rows = indices if rows is None else rows[indices]
        if not (later_stages and len(indices)):
            order = costs[indices].argsort(kind="stable")[:limit]
            return Ranking(candidate_rows[order], costs[indices[order]].astype(np.float64))
        next_costs = later_stages[0].compute_costs(candidate_rows)
        if not stage.is_lower_bound:
            next_costs += costs[indices]
        return _finish_stages(later_stages, candidate_rows, next_costs, limit, max_cost)

    if len(costs) > _MIN_ROWS_PER_RESULT * limit:
        seed_costs = rank_candidates(_select_seed_indices(costs, limit, max_cost)).distances
        if len(seed_costs) == limit:
            max_cost = float(seed_costs[-1])
    return rank_candidates(np.flatnonzero(costs <= max_cost))


def _select_seed_indices(costs: Float32Array, limit: int, max_cost: float) -> IndexArray:
    """Return the indices of about sqrt(`limit` × len(`costs`)) low costs, none above `max_cost`.

    That count balances the cost of scoring these rows against the pruning that they allow. The
    selection affects only the speed of the search, not its result.
    """
    sample = costs[:: 1 + len(costs) // _QUANTILE_SAMPLE_SIZE]
    sample_rank = int(len(sample) * math.sqrt(limit / len(costs))) + 1
    cost_limit = min(np.partition(sample, sample_rank)[sample_rank], max_cost)
    # If many rows tie at `cost_limit`, a prefix of `costs` has enough of them.
    low_cost_count = int(np.count_nonzero(sample <= cost_limit))
    prefix_length = 2 * len(costs) * sample_rank // max(low_cost_count, 1)
    return np.flatnonzero(costs[:prefix_length] <= cost_limit)
