import json
import random

import pytest

from colorcat.color.conversions import rgb_to_hex
from colorcat.errors import InvalidValueError
from colorcat.palette_formats.reader import decode_palette


def read_colors(document):
    colors = decode_palette(json.dumps(document).encode())
    return [(color.name, rgb_to_hex(color.rgb)) for color in colors]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"colorSpace": "srgb", "components": [1, 0, 1]}, "#ff00ff"),
        ({"colorSpace": "srgb", "components": [0.2, 0.4, 0.6], "hex": "#336699"}, "#336699"),
        ({"colorSpace": "hsl", "components": [210, 50, 40], "alpha": 0.5}, "#336699"),
        ({"colorSpace": "hsl", "components": ["none", 0, 100]}, "#ffffff"),
        ({"colorSpace": "oklch", "components": [0.62796, 0.25768, 29.234]}, "#ff0000"),
        ({"colorSpace": "display-p3", "components": [0.9175, 0.2003, 0.1386]}, "#ff0000"),
        ("#336699cc", "#336699"),
        ("navy", "#000080"),
    ],
)
def test_read_json_names_design_token_by_its_key(value, expected):
    document = {"color": {"$type": "color", "brand": {"$value": value, "$description": "#fff"}}}
    assert read_colors(document) == [("brand", expected)]


def test_read_json_ignores_aliases_and_tokens_of_other_types():
    document = {
        "ink": {"$type": "color", "$value": "#264653"},
        "link": {"$type": "color", "$value": "{ink}"},
        "text": {"$type": "color", "$value": {"$ref": "#/ink/$value"}},
        "icon": {"$ref": "#/ink"},
        "heavy": {"$type": "fontWeight", "$value": "black"},
        "card": {"$type": "shadow", "$value": {"color": "#000000", "blur": "4px"}},
        "ease": {"$type": "cubicBezier", "$value": [0, 0, 1, 1]},
        "bold": {"type": "fontWeights", "value": "700"},
        "layer": {"value": "100"},
    }
    assert read_colors(document) == [("ink", "#264653")]


def test_read_json_qualifies_numeric_and_repeated_keys():
    document = {
        "colors": {
            "blue": {"500": "#0000ff", "DEFAULT": "#0000aa"},
            "text": {"primary": {"value": "#111111"}},
            "page": {"primary": {"value": "#eeeeee"}},
        }
    }
    names = [name for name, _ in read_colors(document)]
    assert names == ["blue 500", "blue", "text primary", "page primary"]


@pytest.mark.parametrize(
    "document",
    [
        [{"Name": "Ink", "Hex": "#336699"}],
        [{"colorName": "Ink", "hexCode": "336699"}],
        [{"name": "Ink", "hex": "336699", "rgb": [51, 102, 153], "cmyk": [67, 33, 0, 40]}],
        [{"name": "Ink", "rgb": [51, 102, 153], "hsl": [210, 51, 41]}],
        [{"name": "Ink", "hsl": [210, 50, 40]}],
        [{"name": "Ink", "rgb": "51, 102, 153"}],
        [{"name": "Ink", "r": 51, "g": 102, "b": 153}],
        [{"name": "Ink", "type": "spot", "value": "#336699"}],
        [{"name": "Ink", "valuesByMode": {"1:0": {"r": 0.2, "g": 0.4, "b": 0.6, "a": 1}}}],
        {"Ink": {"hex": "#336699", "hsl": [210, 51, 41], "tags": ["ocean"]}},
        {"Ink": "#336699", "hsl": [210, 51, 41], "ink_cmyk": [67, 33, 0]},
        {"Ink": {"rgb": {"red": 51, "green": 102, "blue": 153}}},
        {"Ink": "#336699 ", "spacing": [4, 8, 16], "fontWeight": "black", "tags": ["sand"]},
        {"name": "#1 theme", "colors": {"Ink": [51, 102, 153]}, "version": [1, 0, 2]},
    ],
    ids=str,
)
def test_read_json_reads_one_color_from_each_record(document):
    assert read_colors(document) == [("Ink", "#336699")]


def test_read_json_reads_bare_hex_values_and_keywords_in_color_map():
    expected = [("Ink", "#264653"), ("Sea", "#2a9d8f")]
    assert read_colors({"Ink": "264653", "Sea": "2a9d8f"}) == expected
    assert read_colors({"Ink": "#264653", "Sun": "gold"})[1] == ("Sun", "#ffd700")


def test_read_json_uses_one_channel_scale_for_whole_file():
    assert read_colors([[1, 0, 0], [0.2, 0.4, 0.6]])[0][1] == "#ff0000"
    assert read_colors([[1, 0, 0], [51, 102, 153]])[0][1] == "#010000"


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"ink": "#264653", "sea": "#2a9d8"}, "'sea'.*#2a9d8"),
        ({"ink": "#264653", "ramp": [4, 8, 16]}, r"'ramp'.*\[4, 8, 16\]"),
        ({"sea": {"$type": "color", "$value": {"colorSpace": "x", "components": [1]}}}, "'sea'"),
        ({"sea": {"$type": "color", "$value": 7}}, "'sea': 7 is not a color"),
        ([{"name": "Sea", "hex": "n/a"}, {"hex": "#264653"}], "Sea.*n/a"),
        ([{"name": "Sea", "cmyk": [70, 0, 9, 38]}], "Sea.*cmyk"),
        ([{"name": "Sea", "value": "2a9d8"}, {"value": "264653"}], "Sea.*2a9d8"),
        ({"ink": "#264653", "sea": "cmyk(70, 0, 9, 38)"}, "'sea'.*cmyk"),
        ({"invoice": "204518", "spacing": [4, 8, 16]}, "no colors"),
    ],
    ids=str,
)
def test_read_json_names_invalid_or_ambiguous_value(document, message):
    with pytest.raises(InvalidValueError, match=message):
        read_colors(document)


def test_read_json_ignores_derived_names_in_own_output():
    colors = [{"hex": "#264653", "weight": 1, "name": "slate"}]
    record = {"width": 3, "main_color": "red", "color_names": ["red"], "moods": ["dark"]}
    assert read_colors([{"path": "#1", **record, "colors": colors}]) == [("slate", "#264653")]


def test_read_json_returns_colors_or_invalid_value_error_for_random_documents():
    keys = [*"rgb", "hex", "hsl", "hsv", "name", "type", "value", "$value", "$type", "colors", ""]
    keys += ["colorSpace", "components", "weight", "color", "lab"]
    leaf_values = [
        None,
        True,
        0,
        -1,
        0.5,
        1e308,
        10**400,
        float("nan"),
        "",
        "color",
        "srgb",
        "#abc",
    ]
    leaf_values += [
        "navy",
        "1, 2, 3",
        [1, 2, 3],
        [0.5, 1e308, 9],
        [10**400, 1, 1],
        [float("nan")] * 3,
    ]
    rng = random.Random(0)

    def generate_node(depth):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice(leaf_values)
        children = [generate_node(depth - 1) for _ in range(rng.randrange(5))]
        if rng.random() < 0.3:
            return children
        return {rng.choice(keys): child for child in children}

    palette_count = 0
    for _ in range(1500):
        try:
            colors = decode_palette(json.dumps({"theme": generate_node(3)}).encode())
        except InvalidValueError:
            continue
        assert sum(color.weight for color in colors) == pytest.approx(1)
        palette_count += 1
    assert palette_count > 50
