"""Pairwise distances between vectors, for clustering and classification."""

import numpy as np
from numpy.typing import NDArray

# OpenBLAS starts threads above this number of multiplications. Many small threaded products are
# far slower than unthreaded ones when another process occupies a core.
_MAX_UNTHREADED_SIZE = 2**18
_MIN_BLOCK_ROWS = 16  # Smaller blocks are inefficient, so one threaded product replaces them.


def compute_squared_distances[Float: (np.float32, np.float64)](
    points: NDArray[Float], centers: NDArray[Float]
) -> NDArray[Float]:
    """Return the squared distance from each of `points` (rows) to each of `centers` (columns).

    The result is exact if the coordinates are integers and the dtype represents every squared
    norm and squared distance exactly.
    """
    block_rows = _MAX_UNTHREADED_SIZE // centers.size
    if block_rows < _MIN_BLOCK_ROWS:
        block_rows = max(len(points), 1)
    squared_distances = np.empty((len(points), len(centers)), points.dtype)
    coefficients = np.ascontiguousarray(-2 * centers.T)
    for start in range(0, len(points), block_rows):
        rows = slice(start, start + block_rows)
        np.matmul(points[rows], coefficients, out=squared_distances[rows])
    squared_distances += np.vecdot(centers, centers)
    squared_distances += np.vecdot(points, points)[:, None]
    return squared_distances.clip(0, np.inf, out=squared_distances)
