"""A grid of bins over CIELAB, and each bin's membership in the basic color terms.

The grid maps each color to a 15-bit bin ID for table lookups. Bins are smallest near gray, where a
small difference changes a color's name.

tools/fit_terms.py writes the vote tables, which have a row per ColorClass and a column per bin.
Teal overlaps green and blue, so a column can sum to more than 1.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from colorcat.array_types import Float32Array, Float64Array, UInt8Array, UInt16Array
from colorcat.color.conversions import lab_to_srgb, srgb_to_lab, srgb_to_perceptual
from colorcat.enums import ColorClass

TERMS_FILE = Path(__file__).parent / "tables" / "terms.npz"
VOTE_SCALE = 100  # stored value of a vote fraction of 1
WEIGHT_SCALE = 255  # stored value of a bin's weight when the bin covers the entire image
MIN_MEMBERSHIP = 0.35  # lower bound of a nonzero membership

_MIN_RELATIVE_VOTES = 0.6  # A term applies if it has this fraction of the leading term's votes.
_SHADED_WEIGHT = 0.8  # of the shaded votes in a membership; the flat votes have the remainder

_BINS_PER_AXIS = 32
LAB_BIN_COUNT = _BINS_PER_AXIS**3
COARSE_BIN_COUNT = 256

_LIGHTNESS_STEP = 100 / (_BINS_PER_AXIS - 1)
_NEUTRAL_INDEX = _BINS_PER_AXIS // 2
# Along a and b, bins are 2 units wide at gray and about 16 at the edge of the sRGB gamut.
_LOG_OFFSET = 12.5
_BINS_PER_LOG_UNIT = 6.8
_COARSE_BIN_EDGES = [9, 12, 15, 18, 20, 23, 26]  # The neutral axis is at a coarse bin's center.


def rgb_to_lab_bin(rgb: ArrayLike) -> UInt16Array:
    """Return the bin ID of each sRGB color in `rgb`. Maps shape (..., 3) to (...)."""
    lab = srgb_to_lab(rgb)
    indices = _NEUTRAL_INDEX + np.copysign(
        np.log1p(abs(lab) / _LOG_OFFSET) * _BINS_PER_LOG_UNIT, lab
    )
    indices[..., 0] = lab[..., 0] / _LIGHTNESS_STEP
    return np.asarray(np.rint(indices) @ [_BINS_PER_AXIS**2, _BINS_PER_AXIS, 1], np.uint16)


@cache
def get_bin_centers() -> Float64Array:
    """Return the CIELAB bin centers, (LAB_BIN_COUNT, 3), including out-of-gamut bins."""
    indices = np.arange(_BINS_PER_AXIS)
    offsets = indices - _NEUTRAL_INDEX
    opponent_axis = np.copysign(np.expm1(abs(offsets) / _BINS_PER_LOG_UNIT) * _LOG_OFFSET, offsets)
    axes = np.meshgrid(indices * _LIGHTNESS_STEP, opponent_axis, opponent_axis, indexing="ij")
    return np.stack(axes, axis=-1).reshape(-1, 3)


@cache
def get_bin_colors() -> UInt8Array:
    """Return the sRGB color of each bin, (LAB_BIN_COUNT, 3)."""
    return lab_to_srgb(get_bin_centers())


@cache
def get_bin_coordinates() -> Float32Array:
    """Return each bin's perceptual lightness, a, b and chroma, (4, LAB_BIN_COUNT)."""
    lightness, a, b = srgb_to_perceptual(get_bin_colors()).T.astype(np.float32)
    return np.array([lightness, a, b, np.sqrt(a * a + b * b)])


@cache
def get_coarse_bin_ids() -> UInt8Array:
    """Return each bin's ID in a coarser grid of 4 lightness steps and 8 steps in a and b."""
    indices = np.arange(_BINS_PER_AXIS)
    lightness, opponent_axis = indices // 8, np.digitize(indices, _COARSE_BIN_EDGES)
    coarse_ids = lightness[:, None, None] * 64 + opponent_axis[:, None] * 8 + opponent_axis
    return coarse_ids.astype(np.uint8).ravel()


@cache
def get_flat_vote_fractions() -> Float32Array:
    """Return the fraction of voters who choose each term for a flat patch, (terms, bins)."""
    return _load_vote_table("plain")


@cache
def get_shaded_vote_fractions() -> Float32Array:
    """Return each term's probability for an object, given its pixel's bin, (terms, bins).

    The table corrects for illumination, which turns white and black objects gray and reduces
    chroma.
    """
    return _load_vote_table("shaded")


@cache
def get_bin_membership(term: ColorClass) -> Float32Array:
    """Return each bin's membership in `term`, in [0, 1], or 0 where another term dominates."""
    row, flat_votes = list(ColorClass).index(term), get_flat_vote_fractions()
    shaded_votes = get_shaded_vote_fractions()
    membership = _SHADED_WEIGHT * shaded_votes[row] + (1 - _SHADED_WEIGHT) * flat_votes[row]
    is_inside = flat_votes[row] > _MIN_RELATIVE_VOTES * flat_votes.max(axis=0)
    return np.asarray(np.clip(membership, MIN_MEMBERSHIP, 1) * is_inside, np.float32)


def _load_vote_table(table_name: str) -> Float32Array:
    with np.load(TERMS_FILE) as tables:
        return np.asarray(tables[table_name] / np.float32(VOTE_SCALE))
