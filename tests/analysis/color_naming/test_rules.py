"""Tests that a main color name matches colors that occur in the subject."""

import numpy as np
import pytest

from colorcat.analysis.color_naming.classifier import classify_colors
from colorcat.analysis.color_naming.features import WeightedColors

FOLIAGE, SKY = (50, 90, 30), (50, 110, 200)


def get_main_color(subject_rgb, background_rgb, subject_fraction=0.4):
    """Return the main color name for shades of `subject_rgb` on shades of `background_rgb`.

    `subject_fraction` is the subject's fraction of the total weight.
    """
    shades = np.linspace(0.8, 1, 8)[:, None]
    rgb = np.uint8(np.vstack([shades * subject_rgb, shades * background_rgb]))
    weights = np.float32([[subject_fraction] * 3] * 8 + [[1 - subject_fraction, 0, 0]] * 8)
    all_false = np.array([False])
    return classify_colors(WeightedColors(rgb, weights, np.array([0, 16]), all_false, all_false))[
        0
    ][0]


@pytest.mark.parametrize("rgb", [(235, 230, 15), (240, 238, 20), (245, 235, 10)])
def test_classify_colors_names_lemon_yellow_subject_on_foliage_yellow(rgb):
    assert get_main_color(rgb, FOLIAGE) == "yellow"


def test_classify_colors_names_lime_subject_green():
    assert get_main_color((140, 220, 30), (120, 120, 120)) == "green"


@pytest.mark.parametrize("rgb", [(190, 185, 175), (225, 225, 225), (150, 150, 150)])
def test_classify_colors_rejects_sky_color_for_neutral_subject(rgb):
    assert get_main_color(rgb, SKY, 0.15) in {"white", "gray", "brown"}


def test_classify_colors_names_white_subject_in_skylight_white():
    assert get_main_color((205, 218, 242), FOLIAGE) == "white"
