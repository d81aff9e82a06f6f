import pytest

from colorcat.color.conversions import rgb_to_hex
from colorcat.errors import InvalidValueError
from colorcat.palette_formats.reader import decode_palette


def read_colors(text):
    return [(color.name, rgb_to_hex(color.rgb)) for color in decode_palette(text.encode())]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("navy", "#000080"),
        ("DarkGrey", "#a9a9a9"),
        ("#E9C46A !important", "#e9c46a"),
        ("hwb(120 20% 40%)", "#339933"),
        ("hsl(-60 100% 50%)", "#ff00ff"),
        ("hsl(\n  0.5turn 100% 50%\n)", "#00ffff"),
        ("color(srgb 0.2 0.4 0.6)", "#336699"),
        ("rgb(300 -5 0)", "#ff0000"),
        ("rgb(51 102 153 / var(--opacity))", "#336699"),
        ("51, 102, 153", "#336699"),
        ("210 50% 40%", "#336699"),
        ("62.796% 0.25768 29.234", "#ff0000"),
        ("0.62796 0.25768 29.234", "#ff0000"),
        ("100% 0 0", "#ffffff"),
    ],
)
def test_read_css_converts_each_notation(value, expected):
    assert read_colors(f":root {{ --brand: {value}; }}") == [("brand", expected)]


@pytest.mark.parametrize(
    "declaration",
    [
        "--spacing: 4 8 16",
        "$breakpoints: 480, 768, 1024",
        "--shadow: 0 1px 2px #000",
        "--rings: 0 0 #000, 0 0 #111",
        "--overlay: rgb(0 0 0 / 0)",
        "--link: var(--ink, #fff)",
        "--tint: oklch(from navy l c h)",
        "--blend: color-mix(in srgb, var(--ink), #fff)",
        "$hover: darken($ink, 10%)",
        '$selector: "#main; {"',
        "--font: Tomato, serif",
        "--#{$prefix}ink: #{$ink}",
    ],
)
def test_read_css_ignores_non_colors_and_derived_values(declaration):
    assert read_colors(f"a {{ {declaration}; --ink: #264653 }}") == [("ink", "#264653")]


@pytest.mark.parametrize(
    "template", ["a {{ --x: {}; --ink: #264653 }}", "a {{ color: {}; fill: #264653 }}"]
)
@pytest.mark.parametrize(
    ("value", "is_computed"),
    [
        ("color-mix(in srgb, rgb(var(--ink)), #fff)", True),
        ("darken(#336699, 10%)", True),
        ("color.adjust($ink, $lightness: 5%)", True),
        ("tint-color(red, 20%)", True),
        ("oklch(from navy l c h)", True),
        ("hsl(var(--hue) 50% 40%)", True),
        ("var(--ink)", False),
        ("calc(2 * var(--gap))", False),
        ("saturate(180%)", False),
    ],
)
def test_read_css_logs_the_count_of_computed_colors(template, value, is_computed, caplog):
    assert [hex_color for _, hex_color in read_colors(template.format(value))] == ["#264653"]
    expected = f"Skipped computed colors in the style sheet, such as {value!r}: 1"
    assert caplog.messages == [expected] * is_computed


def test_read_css_wraps_bare_components_in_function_that_uses_them():
    text = ":root { --a: 120 20% 40% } a { color: hwb(var(--a) / 0.5) }"
    assert read_colors(text) == [("a", "#339933")]


def test_read_css_flattens_scss_maps_and_lists():
    text = """
        $theme: (
          "ink": #264653, // dark
          'sea': (100: rgb(42, 157, 143), 900: navy),
          gap: 4px,
          sand: (light: #e9c46a), clay: (light: #e76f51),
        ) !default;
        $chart: #111, #222;
    """
    assert read_colors(text) == [
        ("ink", "#264653"),
        ("sea 100", "#2a9d8f"),
        ("sea 900", "#000080"),
        ("sand light", "#e9c46a"),
        ("clay light", "#e76f51"),
        ("chart", "#111111"),
        ("chart", "#222222"),
    ]


def test_read_css_reads_less_maps():
    text = "@accent: #111;\n@theme: {\n ink: #264653;\n}\na { color: #fff }"
    assert read_colors(text) == [("accent", "#111111"), ("ink", "#264653")]


def test_read_css_keeps_last_declaration_in_each_block():
    text = "$ink: hsla(197%, 37%, 24%, 1);\n$ink: rgba(38, 70, 83, 1);\n$ink: red !default;"
    assert read_colors(text) == [("ink", "#264653")]
    themes_css = ":root { --page: #fff } .dark { --page: #000 }"
    assert read_colors(themes_css) == [("page", "#ffffff"), ("page", "#000000")]


@pytest.mark.parametrize(
    "value", ["#12", "hwb(1 2)", "color(acme 1 0 0)", "device-cmyk(0 0 0 1)", "rgb(1, 2, 3"]
)
def test_read_css_names_invalid_color_and_its_line(value):
    with pytest.raises(InvalidValueError, match="line 3") as error_info:
        read_colors(f":root {{\n  --ink: #264653;\n  --sea: {value};\n}}")
    assert value in str(error_info.value)
