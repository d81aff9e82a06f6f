"""Short unit vectors that describe an image's coarse structure, for each crop and orientation.

An orientation is an integer in [0, 8): transpose if bit 2 is set, then flip horizontally if bit 0
is set and vertically if bit 1 is set. In the DCT domain a flip negates the odd frequencies.
"""

from functools import cache
from itertools import product

import numpy as np

from colorcat.array_types import BoolArray, Float32Array, IndexArray

_FLIP_X, _FLIP_Y, TRANSPOSE = 1, 2, 4
INVERSE_ORIENTATIONS = np.array([0, 1, 2, 3, 4, 6, 5, 7])

# Every crop that keeps 80% of an axis is within 0.045 per edge of one of these intervals.
_CROP_INTERVALS = (0, 1), (0.09, 1), (0, 0.91), (0.18, 1), (0.09, 0.91), (0, 0.82)
# (top, bottom, left, right). The first is the whole image, and the last removes a wide border.
CROP_WINDOWS = np.array(
    [(*rows, *columns) for rows, columns in product(_CROP_INTERVALS, repeat=2)] + [(0.14, 0.86) * 2]
)
CROP_LOG_ASPECTS = np.log(
    (CROP_WINDOWS[:, 3] - CROP_WINDOWS[:, 2]) / (CROP_WINDOWS[:, 1] - CROP_WINDOWS[:, 0])
).astype(np.float32)

_MAX_ORDER = 7  # of u + v; higher orders decorrelate between adjacent crop windows
_INPUT_SIZE = 14  # frequencies per axis that contribute to the orders up to _MAX_ORDER
_MARGIN = 0.04  # of each edge, ignored because a border may remain there
_AXIS_WEIGHT = 1.2  # offsets the amplitude normalization of u = 0 and v = 0 in part

_V, _U = np.array(
    [(v, order - v) for order in range(1, _MAX_ORDER + 1) for v in range(order + 1)]
).T
ORDERS = _U + _V  # of each descriptor component; the first two are (v, u) = (0, 1) and (1, 0)
DESCRIPTOR_SIZE = len(ORDERS)
_TRANSPOSED_COMPONENTS = np.arange(DESCRIPTOR_SIZE) + _U - _V
_FLIP_SIGNS = np.array([(-1) ** (_U * x + _V * y) for y in (0, 1) for x in (0, 1)], np.float32)


def describe_images(luma: Float32Array) -> Float32Array:
    """Return the (n, DESCRIPTOR_SIZE) descriptors of the uncropped `luma` amplitudes."""
    return _project_amplitudes(luma, _build_projection()[:, :DESCRIPTOR_SIZE])[:, 0]


def describe_crops(luma: Float32Array) -> Float32Array:
    """Return the (n, len(CROP_WINDOWS), DESCRIPTOR_SIZE) descriptors of the crops of `luma`."""
    return _project_amplitudes(luma, _build_projection())


def expand_orientations(descriptors: Float32Array) -> Float32Array:
    """Return `descriptors` in every orientation, as (n, 8, DESCRIPTOR_SIZE)."""
    descriptor_variants = descriptors, descriptors[:, _TRANSPOSED_COMPONENTS]
    return np.concatenate([rows[:, None] * _FLIP_SIGNS for rows in descriptor_variants], axis=1)


def orient_amplitudes(amplitudes: Float32Array, orientations: IndexArray) -> Float32Array:
    """Return `amplitudes`, (n, ..., size, size), with the n `orientations` applied."""
    orientations = orientations.reshape(-1, *[1] * (amplitudes.ndim - 1))
    signs = (-1) ** np.arange(amplitudes.shape[-1], dtype=np.float32)
    oriented_amplitudes = np.where(orientations & TRANSPOSE, amplitudes.mT, amplitudes)
    oriented_amplitudes *= np.where(orientations & _FLIP_X, signs, 1)
    oriented_amplitudes *= np.where(orientations & _FLIP_Y, signs[:, None], 1)
    return np.ascontiguousarray(oriented_amplitudes)


def canonicalize_descriptors(descriptors: Float32Array) -> tuple[Float32Array, BoolArray]:
    """Orient (..., DESCRIPTOR_SIZE) `descriptors` so that component 0 >= component 1 >= 0.

    Returns:
        The oriented descriptors as (n, DESCRIPTOR_SIZE), and a mask of the transposed rows.
    """
    rows = descriptors.reshape(-1, DESCRIPTOR_SIZE).copy()
    is_transposed = np.abs(rows[:, 1]) > np.abs(rows[:, 0])
    rows[is_transposed] = rows[is_transposed].take(_TRANSPOSED_COMPONENTS, axis=1)
    rows *= _FLIP_SIGNS.take((rows[:, 0] < 0) * _FLIP_X + (rows[:, 1] < 0) * _FLIP_Y, axis=0)
    return rows, is_transposed


def _project_amplitudes(luma: Float32Array, projection: Float32Array) -> Float32Array:
    flat_amplitudes = luma[:, :_INPUT_SIZE, :_INPUT_SIZE].reshape(len(luma), _INPUT_SIZE**2)
    crop_count = projection.shape[1] // DESCRIPTOR_SIZE
    descriptors = (flat_amplitudes @ projection).reshape(len(luma), crop_count, DESCRIPTOR_SIZE)
    norms = np.sqrt(np.einsum("ncd,ncd->nc", descriptors, descriptors))
    descriptors /= norms[..., None] + np.float32(1e-3)
    return descriptors


@cache
def _build_projection() -> Float32Array:
    """Return the linear map from an image's amplitudes to the whitened amplitudes of its crops."""
    weights = np.hypot(_U, _V) * np.where(_U * _V == 0, _AXIS_WEIGHT / 2, 1)
    blocks = [
        np.einsum(
            "dv,du,d->vud",
            _build_crop_matrix(top, bottom)[_V],
            _build_crop_matrix(left, right)[_U],
            weights,
        ).reshape(_INPUT_SIZE**2, DESCRIPTOR_SIZE)
        for top, bottom, left, right in CROP_WINDOWS
    ]
    return np.concatenate(blocks, axis=1, dtype=np.float32)


def _build_crop_matrix(start: float, stop: float) -> Float32Array:
    """Return the matrix that maps amplitudes on [0, 1] to [`start`, `stop`], inset by _MARGIN."""
    positions = (np.arange(64) + 0.5) / 64
    source_positions = start + (stop - start) * (_MARGIN + (1 - 2 * _MARGIN) * positions)
    synthesis_matrix = np.cos(np.pi * np.outer(source_positions, np.arange(_INPUT_SIZE)))
    analysis_matrix = np.cos(np.pi * np.outer(np.arange(_MAX_ORDER + 1), positions)) / 32
    return np.asarray(analysis_matrix @ synthesis_matrix, np.float32)
