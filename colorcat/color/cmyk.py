"""A model of printed color, for CMYK files that have no ICC profile.

This is the Neugebauer model: halftone dots overlap at random, so a tint is a mixture of the 16
solid overprints. Mixing in CIELAB gives the Yule-Nielsen form with n = 3. `tools/fit_cmyk.py`
fitted the constants to Artifex's SWOP profile.
"""

import struct
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from colorcat.array_types import Float64Array
from colorcat.color.conversions import lab_to_xyz, xyz_to_lab

# CIELAB (D50) of each overprint. The bits of its index are C, M, Y and K.
OVERPRINTS = [
    [100.0, 0.0, 0.0],
    [22.6, 0.6, -0.5],
    [94.8, -6.0, 89.5],
    [20.6, -2.5, 12.3],
    [53.6, 75.5, -7.9],
    [13.9, 16.1, -0.6],
    [53.2, 70.3, 44.6],
    [14.6, 12.0, 5.9],
    [63.7, -41.7, -47.8],
    [17.0, -8.5, -10.1],
    [59.0, -67.1, 27.7],
    [17.0, -13.4, 4.5],
    [30.9, 19.5, -47.9],
    [10.4, 7.8, -9.4],
    [29.0, 0.9, -0.6],
    [10.2, 0.7, 1.9],
]
# The dot gain of each ink in L, a and b.
DOT_GAINS = [[0.3, -0.08, 0.29], [0.17, -0.07, 0.21], [0.32, 0.56, 0.06], [-0.08, -0.2, -0.21]]
# The luminance of the darkest print, where paper is 1.
BLACK_LUMINANCE = 0.0222
_D50 = (0.9642, 1.0, 0.8249)


def cmyk_to_lab(
    cmyk: Float64Array, overprints: ArrayLike = OVERPRINTS, dot_gains: ArrayLike = DOT_GAINS
) -> Float64Array:
    """Convert `cmyk` of shape (n, 4), in [0, 1], to CIELAB (D50) of shape (n, 3).

    `overprints` and `dot_gains` are the model parameters, which `tools/fit_cmyk.py` varies.
    """
    ink_fractions = cmyk.T[:, :, None]
    coverages = ink_fractions + np.asarray(dot_gains)[:, None] * ink_fractions * (1 - ink_fractions)
    mixture = np.asarray(overprints, np.float64).reshape(2, 2, 2, 2, 1, 3)
    for coverage in coverages:
        mixture = mixture[0] * (1 - coverage) + mixture[1] * coverage
    return mixture


def compensate_black_point(lab: Float64Array) -> Float64Array:
    """Rescale the printed colors `lab`, of shape (n, 3), so that BLACK_LUMINANCE maps to 0."""
    return xyz_to_lab((lab_to_xyz(lab) - BLACK_LUMINANCE) / (1 - BLACK_LUMINANCE))


@cache
def build_cmyk_profile() -> bytes:
    """Return the Neugebauer model encoded as an ICC profile (ICC.1:2001-04)."""
    grid_point_count = 9
    cmyk = np.indices((grid_point_count,) * 4).reshape(4, -1).T / (grid_point_count - 1)
    lab = compensate_black_point(cmyk_to_lab(cmyk))
    lookup_table = (lab + np.array([0, 128, 128])) * [652.8, 256, 256]
    lut_fields = b"mft2", 4, 3, grid_point_count, _encode_s15_fixed16(np.eye(3)), 2, 2
    lut_header = struct.pack(">4s4x3Bx36s2H", *lut_fields)
    identity_curve = _encode_uint16([0, 65535])
    lut = lut_header + identity_curve * 4 + _encode_uint16(lookup_table) + identity_curve * 3
    tag_offset = 144  # past the header, and a table of one tag
    header_fields = tag_offset + len(lut), 2, b"scnrCMYKLab ", b"acsp", _encode_s15_fixed16(_D50)
    tag_table = struct.pack(">I4sII", 1, b"A2B0", tag_offset, len(lut))
    return struct.pack(">I4xB3x12s12x4s28x12s48x", *header_fields) + tag_table + lut


def _encode_s15_fixed16(values: ArrayLike) -> bytes:
    return np.array(np.rint(np.asarray(values) * 65536), ">i4").tobytes()


def _encode_uint16(values: ArrayLike) -> bytes:
    return np.array(np.rint(np.clip(np.asarray(values), 0, 65535)), ">u2").tobytes()
