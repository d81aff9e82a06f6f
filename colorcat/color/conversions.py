"""Conversions between sRGB, CIELAB (D65) and the space in which colorcat compares colors.

Colors have shape (..., 3). sRGB is 8-bit.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from colorcat.array_types import Float64Array, UInt8Array

# IEC 61966-2-1, with each row scaled to sum to 1 so that a gray has a = b = 0.
_XYZ_FROM_LINEAR = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_XYZ_FROM_LINEAR /= _XYZ_FROM_LINEAR.sum(axis=1, keepdims=True)
_LINEAR_FROM_XYZ = np.linalg.inv(_XYZ_FROM_LINEAR)

# CIE 15: the cube root of X, Y and Z, with a linear segment below this value of the root.
_LINEAR_THRESHOLD = 6 / 29
_LAB_FROM_ROOTS = np.array([[0.0, 116, 0], [500, -500, 0], [0, 200, -200]])
_ROOTS_FROM_LAB = np.linalg.inv(_LAB_FROM_ROOTS)

# CIEDE2000 divides a chroma difference by 1 + 0.045 C, and stretches a* by up to 1.5 near gray
# (Sharma, Wu and Dalal 2005, equations 4 and 19). Integrating the first gives a logarithm.
_CHROMA_RATE = 0.045
_A_AXIS_SCALE = 1.25


def srgb_to_linear(signal: Float64Array) -> Float64Array:
    """Decode the sRGB-encoded `signal`, in [0, 1], to linear values."""
    return np.where(signal > 0.04045, ((signal + 0.055) / 1.055) ** 2.4, signal / 12.92)


_LINEAR_FROM_8_BIT = srgb_to_linear(np.arange(256) / 255)
_ROUNDING_THRESHOLDS = srgb_to_linear((np.arange(255) + 0.5) / 255)
_TABLES_BY_DTYPE: dict[type, list[NDArray[Any]]] = {
    dtype: [
        table.astype(dtype) for table in (_LINEAR_FROM_8_BIT, _XYZ_FROM_LINEAR, _LAB_FROM_ROOTS)
    ]
    for dtype in (np.float32, np.float64)
}


def lab_to_xyz(lab: ArrayLike) -> Float64Array:
    """Convert `lab` from CIELAB to XYZ, normalized so that the white point is (1, 1, 1)."""
    roots: Float64Array = np.dot(lab, _ROOTS_FROM_LAB.T) + 4 / 29
    linear_segment = (roots - 4 / 29) * (3 * _LINEAR_THRESHOLD**2)
    return np.asarray(np.where(roots > _LINEAR_THRESHOLD, roots * roots * roots, linear_segment))


def xyz_to_lab(xyz: Float64Array) -> Float64Array:
    """Convert `xyz`, normalized to a white point of (1, 1, 1), to CIELAB."""
    return _interleave_planes(_xyz_to_lab_planes(xyz.reshape(-1, 3).T.copy()), xyz.shape)


def srgb_to_lab(rgb: ArrayLike) -> Float64Array:
    """Convert the 8-bit sRGB colors `rgb` to CIELAB."""
    return _interleave_planes(_srgb_to_lab_planes(rgb, np.float64), np.shape(rgb))


def lab_to_srgb(lab: ArrayLike) -> UInt8Array:
    """Convert `lab` from CIELAB to 8-bit sRGB, clipping colors that are out of gamut."""
    linear_rgb = lab_to_xyz(lab).dot(_LINEAR_FROM_XYZ.T)
    return np.asarray(_ROUNDING_THRESHOLDS.searchsorted(linear_rgb), np.uint8)


def srgb_to_perceptual(rgb: ArrayLike, *, chroma_rate: float = _CHROMA_RATE) -> Float64Array:
    """Convert `rgb` to chroma-compressed CIELAB, whose distances approximate CIEDE2000.

    A higher `chroma_rate` compresses the distances between vivid colors more than CIEDE2000 does.
    """
    planes = srgb_to_perceptual_planes(rgb, np.float64, chroma_rate)
    return _interleave_planes(planes, np.shape(rgb))


def srgb_to_perceptual_planes[Float: np.floating](
    rgb: ArrayLike, dtype: type[Float], chroma_rate: float = _CHROMA_RATE
) -> NDArray[Float]:
    """Return `srgb_to_perceptual` of `rgb` at `chroma_rate`, with shape (3, n) and `dtype`."""
    planes = _srgb_to_lab_planes(rgb, dtype)
    planes[1] *= _A_AXIS_SCALE
    chroma = _compute_scaled_chroma(planes[1], planes[2], chroma_rate)
    planes[1:] *= np.log(1 + chroma) / chroma
    return planes


def perceptual_to_srgb(colors: ArrayLike) -> UInt8Array:
    """Convert `colors` from the space of `srgb_to_perceptual` to 8-bit sRGB."""
    lab = np.array(colors, np.float64)
    chroma = _compute_scaled_chroma(lab[..., 1:2], lab[..., 2:], _CHROMA_RATE)
    lab[..., 1:] *= np.expm1(chroma) / chroma
    lab[..., 1] /= _A_AXIS_SCALE
    return lab_to_srgb(lab)


def _srgb_to_lab_planes[Float: np.floating](rgb: ArrayLike, dtype: type[Float]) -> NDArray[Float]:
    linear_from_8_bit, xyz_from_linear, _ = _TABLES_BY_DTYPE[dtype]
    channel_values = (
        np.asarray(rgb).reshape(-1, 3).T.astype(np.intp, order="C", casting="same_kind")
    )
    return _xyz_to_lab_planes(xyz_from_linear.dot(linear_from_8_bit.take(channel_values)))


def _xyz_to_lab_planes[Float: np.floating](xyz: NDArray[Float]) -> NDArray[Float]:
    """Convert the XYZ planes `xyz`, of shape (3, n), to CIELAB planes. Overwrites `xyz`."""
    # numpy has SIMD for exp and log on every processor, but for cbrt and log1p only on a few.
    cube_roots = np.maximum(xyz, _LINEAR_THRESHOLD**3)
    xyz -= cube_roots  # the part in the linear segment
    np.log(cube_roots, out=cube_roots)
    np.exp(np.multiply(cube_roots, 1 / 3, out=cube_roots), out=cube_roots)
    cube_roots += np.multiply(xyz, 1 / (3 * _LINEAR_THRESHOLD**2), out=xyz)
    cube_roots -= 4 / 29
    *_, lab_from_roots = _TABLES_BY_DTYPE[xyz.dtype.type]
    return np.asarray(lab_from_roots.dot(cube_roots))


def _interleave_planes(planes: Float64Array, shape: tuple[int, ...]) -> Float64Array:
    return np.ascontiguousarray(planes.T).reshape(shape)


def _compute_scaled_chroma[Float: np.floating](
    a: NDArray[Float], b: NDArray[Float], chroma_rate: float
) -> NDArray[Float]:
    return np.asarray(chroma_rate * np.sqrt(a * a + b * b + 1e-12), a.dtype)


def rgb_to_hex(rgb: ArrayLike) -> str:
    """Format the sRGB color `rgb` as #rrggbb."""
    return "#" + np.asarray(rgb, np.uint8).tobytes().hex()
