import pickle

import numpy as np
import pytest

from colorcat import extract_palette
from colorcat.errors import InvalidValueError
from colorcat.palette import Palette


def test_from_colors_accepts_hex_names_and_rgb_with_equal_weights():
    palette = Palette.from_colors(["#264653", "E9C46A", "#f00", "navy", (1, 2, 3)])

    hex_values = [swatch.hex for swatch in palette]
    assert hex_values == ["#264653", "#e9c46a", "#ff0000", "#01153e", "#010203"]
    np.testing.assert_allclose(palette.weights, 0.2)


def test_from_colors_normalizes_and_sorts_weights():
    palette = Palette.from_colors(np.array(["#0000ff", "#ff0000"]), [1, 3])

    assert palette == Palette.from_colors([[255, 0, 0], [0, 0, 255]], [75, 25])


@pytest.mark.parametrize(
    ("colors", "weights"),
    [
        ("#ff0000", None),
        (["#ff00f"], None),
        ([[256, 0, 0]], None),
        ([[-1, 0, 0]], None),
        ([[1, 2]], None),
        ([[1, 2, 3], [4, 5]], None),
        ([1, 2, 3], None),
        (["red"], [0]),
        (["red"], [np.inf]),
        (["red"], [np.nan]),
        (["red"], [1, 2]),
    ],
)
def test_from_colors_rejects_invalid_colors_and_weights(colors, weights):
    with pytest.raises(InvalidValueError):
        Palette.from_colors(colors, weights)


@pytest.mark.parametrize(
    ("field", "values"),
    [("weight", [0.5, 0.6]), ("weight", [1.5, -0.5]), ("weight", [1, np.nan]), ("subject", [0, 0])],
)
def test_palette_rejects_invalid_swatch_fields(field, values):
    swatches = Palette.from_colors(["red", "blue"]).swatches.copy()
    swatches[field] = values

    with pytest.raises(InvalidValueError):
        Palette(swatches.tobytes())


@pytest.mark.parametrize("packed", [b"truncated", "0123456789abcdef", ["#ff0000"]])
def test_palette_rejects_values_that_are_not_swatch_records(packed):
    with pytest.raises(InvalidValueError, match="from_colors"):
        Palette(packed)


def test_is_user_defined_is_false_for_extracted_and_empty_palettes():
    assert Palette(Palette.from_colors(["red"]).packed).is_user_defined
    assert not extract_palette(np.full((9, 9, 3), 200, np.uint8)).is_user_defined
    assert not Palette(b"").is_user_defined


def test_parse_and_read_return_same_palette(tmp_path):
    (tmp_path / "brand.txt").write_text("navy:60\ngold:20\n")
    expected = Palette.from_colors(["#01153e", "#dbb40c"], [3, 1])

    assert Palette.parse("navy:60, gold:20") == Palette.read(tmp_path / "brand.txt") == expected


def test_palette_supports_pickle_repr_and_html():
    palette = Palette.from_colors([[0, 0, 255], [255, 0, 0]], [1, 3])

    assert pickle.loads(pickle.dumps(palette)) == palette
    assert repr(palette) == "Palette(#ff0000 75.0%, #0000ff 25.0%)"
    assert "flex:0.7500;min-width:4px;background:#ff0000" in palette._repr_html_()
