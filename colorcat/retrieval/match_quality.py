"""Quality labels for match distances. The limits depend on the type of query."""

from enum import StrEnum
from typing import NamedTuple

from colorcat.palette import Palette, PaletteBatch


class MatchQuality(StrEnum):
    """The quality label of a match, derived from its distance."""

    CLOSE = "close"  # the same colors, in similar amounts
    RELATED = "related"  # some of the main colors, or other shades of them
    FILLER = "filler"  # listed only because no closer image remains


class QualityScale(NamedTuple):
    """The exclusive upper distance limits for CLOSE and RELATED matches."""

    close_limit: float
    related_limit: float

    def classify_distance(self, distance: float) -> MatchQuality:
        """Return the quality of a match at `distance`."""
        if distance < self.close_limit:
            return MatchQuality.CLOSE
        return MatchQuality.RELATED if distance < self.related_limit else MatchQuality.FILLER


# The limits were read from contact sheets of ranked photographs and products (model-labelled).
PALETTE_SCALE = QualityScale(0.28, 0.42)
_IMAGE_SCALE = QualityScale(0.35, 0.55)
_COLORS_ONLY_FACTOR = 0.8  # keeps the number of close pairs about the same without texture
_WHITE_BACKGROUND_DISCOUNT = 0.55  # the relative reduction of the limits for an all-white image
_MIN_WHITE_VALUE = 215  # in each channel


def get_image_scale(query: Palette, *, subject: bool, colors_only: bool) -> QualityScale:
    """Return the QualityScale for distances from the image palette `query`.

    The limits are lower if `colors_only` is True. Unless `subject` is True, a white background
    also lowers the limits, because it reduces the distances between images that have one.
    """
    limit_factor = _COLORS_ONLY_FACTOR if colors_only else 1
    if not subject:
        is_white = query.rgb.min(axis=1) >= _MIN_WHITE_VALUE
        is_background = is_white & (query.swatches["subject"] < 128)
        background_area = PaletteBatch.from_palettes([query]).compute_weights() @ is_background
        limit_factor *= 1 - _WHITE_BACKGROUND_DISCOUNT * float(background_area)
    return QualityScale(*(limit_factor * limit for limit in _IMAGE_SCALE))
