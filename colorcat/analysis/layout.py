"""The spatial layout of a palette: the dominant swatch in each cell of a grid."""

import numpy as np

from colorcat._utils.jit import kernel
from colorcat.array_types import Int32Array, UInt8Array

_GRID_SIZE = 8
_NO_SWATCH = 255
_SAMPLES_PER_AXIS = 4  # in each cell


def compute_layout(bins: Int32Array, bin_labels: Int32Array) -> bytes:
    """Return the index of the dominant swatch in each cell of an 8×8 grid, in row-major order.

    The value for a mostly invisible cell is 255, which is also the last index of 256 swatches.

    Args:
        bins: Each pixel's histogram bin index, or -1 for an invisible pixel, (rows, columns).
        bin_labels: The swatch index of each bin.
    """
    dominant_labels = np.full(_GRID_SIZE**2, _NO_SWATCH, np.uint8)
    counts = np.zeros((_GRID_SIZE**2, _NO_SWATCH + 1), np.uint8)
    _find_dominant_labels(bins, bin_labels, counts, dominant_labels)
    return dominant_labels.tobytes()


@kernel
def _find_dominant_labels(
    bins: Int32Array, bin_labels: Int32Array, counts: UInt8Array, dominant_labels: UInt8Array
) -> None:
    sample_count = _GRID_SIZE * _SAMPLES_PER_AXIS
    for y in range(sample_count):
        row = (2 * y + 1) * bins.shape[0] // (2 * sample_count)
        for x in range(sample_count):
            bin_index = bins[row, (2 * x + 1) * bins.shape[1] // (2 * sample_count)]
            label = bin_labels[bin_index] if bin_index >= 0 else _NO_SWATCH
            cell_index = y // _SAMPLES_PER_AXIS * _GRID_SIZE + x // _SAMPLES_PER_AXIS
            counts[cell_index, label] += 1
            if counts[cell_index, label] > counts[cell_index, dominant_labels[cell_index]]:
                dominant_labels[cell_index] = label
