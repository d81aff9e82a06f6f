import numpy as np
import pytest
from PIL import ImageColor

from colorcat.color.names import find_name_indices, get_all_names, get_color_name
from colorcat.color.parser import parse_color

CORNERS = np.array(list(np.ndindex(2, 2, 2))) * 255
COLORS = np.vstack([CORNERS, np.random.default_rng(0).integers(0, 256, (20_000, 3))]).astype("u1")
GRAYS = np.arange(256, dtype=np.uint8).repeat(3).reshape(-1, 3)


def look_up_names(rgb):
    return np.array(get_all_names())[find_name_indices(rgb)]


@pytest.mark.parametrize(
    "name", ["red", "orange", "yellow", "green", "teal", "blue", "purple", "pink", "white", "gray"]
)
def test_get_color_name_returns_basic_term_for_its_css_color(name):
    assert get_color_name(ImageColor.getrgb(name)) == name


@pytest.mark.parametrize(
    ("value", "name"), [("#1b2a49", "navy"), ("#d4af37", "gold"), ("#000", "black")]
)
def test_get_color_name_returns_common_name(value, name):
    assert get_color_name(ImageColor.getrgb(value)) == name


def test_gray_ramp_has_only_neutral_names():
    names = ["black", "charcoal", "dark gray", "gray", "silver", "light gray", "off white", "white"]
    assert list(dict.fromkeys(look_up_names(GRAYS))) == names


def test_find_name_indices_matches_get_color_name():
    assert look_up_names(COLORS[:500]).tolist() == [get_color_name(rgb) for rgb in COLORS[:500]]


def test_color_names_are_parsable_and_not_offensive():
    for name in set(look_up_names(COLORS)):
        assert parse_color(name).name
        assert not {"puke", "shit", "poop", "vomit", "ugly", "snot"} & set(name.split())
