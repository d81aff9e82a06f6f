"""The common name of an sRGB color, from a lookup table that tools/build_names.py writes."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from colorcat.array_types import UInt8Array

NAMES_FILE = Path(__file__).parent / "tables" / "names.npz"
BITS_PER_CHANNEL = 6  # high bits that index the table


def get_color_name(rgb: Sequence[int] | UInt8Array) -> str:
    """Return the common name of the sRGB color `rgb`, such as "navy"."""
    names, name_indices = _load_name_table()
    red, green, blue = rgb.tolist() if isinstance(rgb, np.ndarray) else rgb
    shift = 8 - BITS_PER_CHANNEL
    return names[name_indices.item(red >> shift, green >> shift, blue >> shift)]


def find_name_indices(rgb: UInt8Array) -> UInt8Array:
    """Return the index in `get_all_names()` of each color in `rgb`. Maps (n, 3) to (n,)."""
    return np.asarray(_load_name_table()[1][tuple(rgb.T >> (8 - BITS_PER_CHANNEL))])


def get_all_names() -> list[str]:
    """Return the names that `get_color_name` can return, in table order."""
    return _load_name_table()[0]


@cache
def _load_name_table() -> tuple[list[str], UInt8Array]:
    with np.load(NAMES_FILE) as table:
        return table["names"].tolist(), table["places"]
