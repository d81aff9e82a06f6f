import numpy as np
import pytest
from skimage.color import deltaE_ciede2000

from colorcat.color.basic_terms import (
    LAB_BIN_COUNT,
    get_bin_centers,
    get_bin_membership,
    get_flat_vote_fractions,
    rgb_to_lab_bin,
)
from colorcat.color.conversions import srgb_to_lab
from colorcat.color.parser import TYPICAL_RGB
from colorcat.enums import ColorClass

CORNERS = np.array(list(np.ndindex(2, 2, 2))) * 255
COLORS = np.vstack([CORNERS, np.random.default_rng(0).integers(0, 256, (20_000, 3))]).astype("u1")
GRAYS = np.arange(256, dtype=np.uint8).repeat(3).reshape(-1, 3)


def test_rgb_to_lab_bin_returns_bin_with_nearby_center():
    bin_ids = rgb_to_lab_bin(COLORS)
    errors = deltaE_ciede2000(srgb_to_lab(COLORS), get_bin_centers()[bin_ids])
    assert bin_ids.max() < LAB_BIN_COUNT
    assert errors.mean() < 1.6
    assert errors.max() < 5


def test_get_bin_membership_covers_all_srgb_colors():
    bin_ids = rgb_to_lab_bin(np.vstack([COLORS, GRAYS]))
    assert np.max([get_bin_membership(term)[bin_ids] for term in ColorClass], axis=0).min() > 0
    vote_fractions = np.delete(get_flat_vote_fractions(), list(ColorClass).index("teal"), axis=0)
    np.testing.assert_allclose(vote_fractions[:, bin_ids].sum(axis=0), 1, atol=0.05)


@pytest.mark.parametrize("term", ColorClass)
def test_get_bin_membership_includes_only_matching_typical_color(term):
    member_terms = {
        candidate
        for candidate, rgb in TYPICAL_RGB.items()
        if get_bin_membership(term)[rgb_to_lab_bin(rgb)]
    }
    assert term in member_terms
    assert member_terms <= ({term, "teal"} if term in ("green", "blue") else {term})
