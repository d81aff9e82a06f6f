"""Optimal transport between two palettes, for finding color correspondences."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

from colorcat.array_types import Float64Array
from colorcat.color.conversions import srgb_to_perceptual
from colorcat.palette import Palette, PaletteBatch
from colorcat.retrieval.descriptors import srgb_to_transport_space

# Costs between lists saturate on this scale, in approximate CIEDE2000 units. With linear costs, one
# replaced color would dominate the distance.
_SATURATION_DIFFERENCE = 30
# The part of a cost that depends on the weights. Chosen with benchmarks/color_fidelity.py.
_TRANSPORT_FRACTION = 0.3


class TransportPlan(NamedTuple):
    """Transported weights and unit costs, each of shape (source colors, target colors)."""

    weights: Float64Array  # The total is 1.
    costs: Float64Array  # per unit of weight

    @property
    def total_cost(self) -> float:
        """The sum of the elementwise product of `costs` and `weights`."""
        return float(np.vdot(self.weights, self.costs))


def match_color_lists(a: Palette, b: Palette) -> TransportPlan:
    """Return the optimal transport plan from the user-defined palette `a` to `b`.

    The plan's `total_cost` is the distance between the palettes. Most of a pair's cost is each
    color's difference from its nearest color in the opposite palette, so a changed color costs
    more than a changed weight.
    """
    differences = cdist(srgb_to_perceptual(a.rgb), srgb_to_perceptual(b.rgb))
    pair_costs = -np.expm1(-differences / _SATURATION_DIFFERENCE)
    nearest_costs = (pair_costs.min(axis=1, keepdims=True) + pair_costs.min(axis=0)) / 2
    costs = _TRANSPORT_FRACTION * pair_costs + (1 - _TRANSPORT_FRACTION) * nearest_costs
    return TransportPlan(solve_transport(a.weights, b.weights, costs), costs)


def match_images(a: Palette, b: Palette) -> TransportPlan:
    """Return the optimal plan from image palette `a` to `b`, excluding borders.

    The embedding's transport part approximates the plan's cost.
    """
    costs = cdist(srgb_to_transport_space(a.rgb), srgb_to_transport_space(b.rgb), "sqeuclidean")
    weights = PaletteBatch.from_palettes([a, b]).compute_weights()
    return TransportPlan(solve_transport(weights[: len(a)], weights[len(a) :], costs), costs)


def solve_transport(
    source_weights: Float64Array, target_weights: Float64Array, costs: Float64Array
) -> Float64Array:
    """Return the optimal plan for `costs`, with marginals `source_weights` and `target_weights`."""
    row_count, column_count = costs.shape
    row_sums = sparse.kron(sparse.eye_array(row_count), np.ones((1, column_count)), "coo")
    column_sums = sparse.kron(np.ones((1, row_count)), sparse.eye_array(column_count), "coo")
    solution = linprog(
        costs.ravel(),
        A_eq=sparse.vstack([row_sums, column_sums]),
        b_eq=np.concatenate([source_weights, target_weights]),
        method="highs-ds",
        # Presolve reports infeasibility if a swatch's weight is below its tolerance.
        options={"presolve": False},
    )
    return np.asarray(solution.x).reshape(costs.shape)
