"""Fixed-width search columns, with SLOT_COUNT (Lab bin, weight) pairs per palette."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from colorcat.array_types import BoolArray, Float32Array, Float64Array, UInt8Array, UInt64Array
from colorcat.color.basic_terms import (
    COARSE_BIN_COUNT,
    WEIGHT_SCALE,
    get_bin_membership,
    get_coarse_bin_ids,
    rgb_to_lab_bin,
)
from colorcat.enums import ColorClass
from colorcat.palette import PaletteBatch
from colorcat.retrieval.regions import REGION_COLUMNS, compute_region_columns
lazy from colorcat.analysis.fitting import fit_colors

SLOT_COUNT = 16
# One bit per coarse Lab bin, 64 per column, set if the palette has a color in that bin
BIN_BITMASK_COLUMNS = tuple(f"presence{index}" for index in range(COARSE_BIN_COUNT // 64))
SEARCH_COLUMNS = {
    "codes": np.dtype(("<u2", SLOT_COUNT)),  # each slot's Lab bin id
    "shares": np.dtype(("u1", SLOT_COUNT)),  # each slot's weight; 0 if the slot is unused
    "subject_shares": np.dtype(("u1", SLOT_COUNT)),
    "amounts": np.dtype(("u1", len(ColorClass))),  # each basic color's weight, rounded up
    "subject_amounts": np.dtype(("u1", len(ColorClass))),
    **dict.fromkeys(REGION_COLUMNS, np.dtype(("u1", SLOT_COUNT))),
    **dict.fromkeys(BIN_BITMASK_COLUMNS, np.dtype("<u8")),
}

MIN_SLOT_WEIGHT = 0.0005  # A weight of at least this is never rounded down to 0.
_EMPTY_LAYOUT = b"\xff" * 64


def get_weight_column(*, subject: bool) -> str:
    """Return the name of the slot weight column, which excludes backgrounds if `subject`."""
    return "subject_shares" if subject else "shares"


def compute_search_columns(
    palettes: PaletteBatch, layouts: Sequence[bytes | None] = ()
) -> dict[str, NDArray[Any]]:
    """Return an array for each name in SEARCH_COLUMNS, with one row for each of `palettes`.

    Args:
        palettes: Any palette with more than SLOT_COUNT swatches is reduced to that many.
        layouts: For each palette, the index of the dominant swatch in each of 64 grid cells.
            A palette without a layout matches no region.
    """
    palette_indices, rgb = palettes.palette_indices, palettes.swatches["rgb"].copy()
    slot_indices = np.arange(len(palette_indices)) - palettes.offsets[palette_indices]
    layout_bytes = b"".join(layout or _EMPTY_LAYOUT for layout in layouts or [None] * len(palettes))
    layout_grids = np.frombuffer(layout_bytes, np.uint8).reshape(-1, 64).copy()
    for palette_index in np.flatnonzero(np.diff(palettes.offsets) > SLOT_COUNT):
        swatch_slice = slice(*palettes.offsets[palette_index : palette_index + 2])
        areas = palettes.swatches["weight"][swatch_slice].astype(np.float64)
        colors, labels = fit_colors(rgb[swatch_slice], areas, SLOT_COUNT, keep_accents=True)
        rgb[swatch_slice], slot_indices[swatch_slice] = colors[labels], labels
        grid = layout_grids[palette_index]
        grid[grid < 255] = labels[grid[grid < 255]]

    bin_ids = np.zeros(len(palettes), SEARCH_COLUMNS["codes"])
    bin_ids[palette_indices, slot_indices] = swatch_bin_ids = rgb_to_lab_bin(rgb)
    is_occupied = np.zeros((len(palettes), COARSE_BIN_COUNT), np.bool_)
    is_occupied[palette_indices, get_coarse_bin_ids()[swatch_bin_ids]] = True

    def quantize_weights(swatch_weights: Float64Array) -> UInt8Array:
        sums = np.bincount(
            palette_indices * SLOT_COUNT + slot_indices, swatch_weights, bin_ids.size
        )
        slot_weights = np.maximum(np.rint(sums * WEIGHT_SCALE), sums >= MIN_SLOT_WEIGHT)
        return np.asarray(slot_weights, np.uint8).reshape(bin_ids.shape)

    weights = quantize_weights(palettes.compute_weights())
    subject_weights = quantize_weights(palettes.compute_weights(subject=True))
    memberships = _get_membership_table().take(bin_ids, axis=0)
    basic_weights = np.stack([weights, subject_weights], axis=1, dtype="f4") @ memberships
    basic_weights = np.minimum(np.ceil(basic_weights), WEIGHT_SCALE).astype(np.uint8)
    return {
        "codes": bin_ids,
        "shares": weights,
        "subject_shares": subject_weights,
        "amounts": basic_weights[:, 0],
        "subject_amounts": basic_weights[:, 1],
        **compute_region_columns(layout_grids, SLOT_COUNT),
        **dict(zip(BIN_BITMASK_COLUMNS, pack_bin_bitmasks(is_occupied).T, strict=True)),
    }


def pack_bin_bitmasks(is_occupied: BoolArray) -> UInt64Array:
    """Pack the last axis of `is_occupied` into one uint64 for each of BIN_BITMASK_COLUMNS."""
    return np.packbits(is_occupied, axis=-1).view("<u8")


@cache
def _get_membership_table() -> Float32Array:
    """Return each Lab bin's membership in each basic color, rounded up so that sums are exact."""
    memberships = np.column_stack([get_bin_membership(color) for color in ColorClass])
    return np.asarray(np.ceil(memberships * 256) / 256, np.float32)
