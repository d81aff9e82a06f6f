"""The image regions that a search term can name, and each swatch's fraction in each region."""

import re
from enum import StrEnum
from functools import cache

import numpy as np

from colorcat.array_types import Float32Array, UInt8Array
from colorcat.errors import InvalidValueError

# Each column packs two regions, at four bits per palette slot.
REGION_COLUMNS = tuple(f"places{index}" for index in range(5))
REGION_FRACTION_SCALE = 15  # the stored value of a slot that lies entirely in a region

# The weight of each of the layout's eight rows or columns
_EDGE_PROFILE = np.array([1, 1, 1, 0.5, 0, 0, 0, 0], np.float32)
_CENTER_PROFILE = np.array([0, 0.25, 1, 1, 1, 1, 0.25, 0], np.float32)
_SIDES = "top", "left", "bottom", "right"  # counterclockwise

_SYNONYMS = {"upper": "top", "lower": "bottom", "centre": "center", "middle": "center"}
_MIN_CONCENTRATION = 0.05  # A uniformly distributed color still matches, but ranks last.
_MIN_RELATIVE_DENSITY = 0.5  # Below this multiple of a uniform density, a color does not match.


class ImageRegion(StrEnum):
    """A region of an image in its display orientation."""

    TOP = "top"
    BOTTOM = "bottom"
    LEFT = "left"
    RIGHT = "right"
    CENTER = "center"
    TOP_LEFT = "top-left"
    TOP_RIGHT = "top-right"
    BOTTOM_LEFT = "bottom-left"
    BOTTOM_RIGHT = "bottom-right"


def parse_region(text: str) -> ImageRegion:
    """Parse `text` as a region, accepting variants such as "upper left", "TopLeft" and "centre".

    Raises:
        InvalidValueError: `text` names no region.
    """
    tokens = re.findall(r"top|upper|bottom|lower|left|right|[^\W_]+", text.lower())
    normalized_tokens = sorted(_SYNONYMS.get(token, token) for token in tokens)
    for region in ImageRegion:
        if normalized_tokens == sorted(region.split("-")):
            return region
    raise InvalidValueError(f"unknown region {text[:20]!r}: use one of {', '.join(ImageRegion)}")


def compute_region_columns(layouts: UInt8Array, slot_count: int) -> dict[str, UInt8Array]:
    """Return the REGION_COLUMNS for `layouts`, each with shape (n, `slot_count`).

    `layouts` has shape (n, 64), and holds the dominant slot of each grid cell. A slot that
    dominates no cell is in no region.
    """
    is_dominant = layouts[:, None] == np.arange(slot_count, dtype=np.uint8)[:, None]
    # The extra mask counts each slot's cells, and pads the nine regions to five pairs.
    region_masks = np.array([*map(_get_region_mask, ImageRegion), np.ones(64, np.float32)])
    region_sums = is_dominant.astype(np.float32) @ region_masks.T
    region_sums[..., :-1] *= REGION_FRACTION_SCALE / np.maximum(region_sums[..., -1:], 1)
    fractions = np.rint(region_sums).astype(np.uint8).transpose(2, 0, 1)
    fractions[-1] = 0
    return dict(zip(REGION_COLUMNS, fractions[::2] | fractions[1::2] << 4, strict=True))


def get_region_column(region: ImageRegion) -> str:
    """Return the name of the column that stores `region`."""
    return REGION_COLUMNS[list(ImageRegion).index(region) // 2]


def unpack_region_fractions(region: ImageRegion, column_rows: UInt8Array) -> UInt8Array:
    """Return each slot's fraction in `region`, from 0 to REGION_FRACTION_SCALE.

    `column_rows` holds rows of the column that `get_region_column` names.
    """
    is_high_nibble = list(ImageRegion).index(region) % 2
    return np.asarray(column_rows // 16 if is_high_nibble else column_rows & 15, np.uint8)


@cache
def get_region_area(region: ImageRegion) -> float:
    """Return the fraction of the image that `region` covers."""
    return float(_get_region_mask(region).sum()) / 64


def score_concentration(
    region: ImageRegion, fractions: Float32Array, color_areas: Float32Array | None = None
) -> Float32Array:
    """Score how concentrated a color is in `region`, from 0 to 1.

    `fractions` holds, for each image, the fraction of the color's area that lies in `region`.
    Without `color_areas`, a color that lies entirely in `region` scores 1, and a uniformly spread
    color scores near 0. With `color_areas`, a color too large for `region` scores 1 if it fills it.
    """
    region_area = get_region_area(region)
    if color_areas is None:
        scores = np.maximum((fractions - region_area) / (1 - region_area), _MIN_CONCENTRATION)
    else:
        scores = np.minimum(fractions * np.maximum(color_areas / region_area, 1), 1)
    return np.asarray(scores**2 * (fractions > _MIN_RELATIVE_DENSITY * region_area))


@cache
def _get_region_mask(region: ImageRegion) -> Float32Array:
    """Return the weight of each of the 64 layout cells in `region`, in row-major order."""
    if region == ImageRegion.CENTER:
        return np.outer(_CENTER_PROFILE, _CENTER_PROFILE).ravel()
    top_mask = np.outer(_EDGE_PROFILE, np.ones(8, np.float32))
    side_masks = {side: np.rot90(top_mask, turns) for turns, side in enumerate(_SIDES)}
    return np.asarray(np.prod([side_masks[side] for side in region.split("-")], axis=0).ravel())
