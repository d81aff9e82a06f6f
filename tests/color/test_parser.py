import pytest
from PIL import ImageColor

from colorcat.color.css import get_keyword_hex
from colorcat.color.parser import load_survey_colors, parse_color
from colorcat.enums import ColorClass
from colorcat.errors import InvalidValueError


@pytest.mark.parametrize(
    "text",
    [
        "#1b2a49",
        "1B2A49",
        " #1B2A49; ",
        "0x1b2a49",
        "#1b2a49ff",
        "'#1b2a49'",
        "“#1b2a49”",
        "rgb(27, 42, 73)",
        "RGB(27,42,73)",
        "rgb(27 42 73)",
        "rgba(27, 42, 73, 0.5)",
        "rgb(27 42 73 / 50%)",
        "rgb(10.6%, 16.5%, 28.6%)",
        "27, 42, 73",
        "hsl(220deg, 46%, 19.6%)",
    ],
)
def test_parse_color_accepts_equivalent_value_notations(text):
    color = parse_color(text)
    assert color.rgb == (27, 42, 73)
    assert color.name is None


@pytest.mark.parametrize(
    ("text", "rgb"),
    [
        ("lab(29.2345% 39.3825 20.0664)", (125, 35, 41)),
        ("lch(54.29 106.84 40.85deg)", (255, 0, 0)),
        ("oklab(0.8664 -0.2339 0.1795)", (0, 255, 0)),
        ("oklch(45.2% 0.3132 264.05 / 0.5)", (0, 0, 255)),
        ("oklch(1 0 none)", (255, 255, 255)),
        ("hsl(-30 50% 50%)", (191, 64, 128)),
        ("hsl(0.5turn 100% 50%)", (0, 255, 255)),
        ("hsl(200grad 100 50)", (0, 255, 255)),
        ("hsla(120%, 100%, 25%, 1)", (0, 128, 0)),
        ("hwb(120 20% 40%)", (51, 153, 51)),
        ("rgb(1e2 +2 none)", (100, 2, 0)),
        ("color(srgb 0.2 40% 0.6 / 0.5)", (51, 102, 153)),
        ("color(srgb-linear 0.2159 0 1)", (128, 0, 255)),
        ("color(display-p3 0.9175 0.2003 0.1386)", (255, 0, 0)),
    ],
)
def test_parse_color_converts_css_color_4_functions(text, rgb):
    assert parse_color(text).rgb == pytest.approx(rgb, abs=1)


def test_parse_color_expands_short_hex():
    assert parse_color("#abc") == parse_color("ABC") == parse_color("#aabbcc")


@pytest.mark.parametrize(
    "spellings",
    [
        ["gray", "Grey", " GRAY "],
        ["dusty rose", "Dusty-Rose", "dusty_rose", "dustyrose", "dusty\u00a0 rose"],
        ["light gray", "LightGrey", "light-grey"],
        ["robin's egg blue", "robins egg blue", "Robin\u2019s Egg Blue"],
    ],
)
def test_parse_color_normalizes_name_spelling(spellings):
    assert len({parse_color(spelling) for spelling in spellings}) == 1


def test_parse_color_prefers_basic_term_then_survey_then_css():
    assert [parse_color(term).basic_color for term in ColorClass] == list(ColorClass)
    assert parse_color("navy").rgb == ImageColor.getrgb(load_survey_colors()["navy"]) == (1, 21, 62)
    assert parse_color("dusty rose").rgb == (0xC0, 0x73, 0x7A)
    assert parse_color("papayawhip").rgb == ImageColor.getrgb("papayawhip")


@pytest.mark.parametrize("name", ["chocolate", "plum", "indian red"])
def test_parse_color_gives_dark_color_where_css_is_light(name):
    assert max(parse_color(name).rgb) < 140 < max(ImageColor.getrgb(name.replace(" ", "")))


def test_get_keyword_hex_matches_pillow():
    for name in ImageColor.colormap:
        assert parse_color(get_keyword_hex(name)).rgb == ImageColor.getrgb(name)
        assert parse_color(name).name


def test_parse_color_accepts_all_survey_names():
    assert len(load_survey_colors()) == 949
    assert all(parse_color(name).name for name in load_survey_colors())


def test_parse_color_distinguishes_dark_gray_from_css_darkgray():
    assert max(parse_color("dark grey").rgb) < 80 < min(parse_color("darkgray").rgb)


@pytest.mark.parametrize(
    ("text", "expected_hint"),
    [
        ("gren", "did you mean green"),
        ("purpel", "did you mean purple"),
        ("dusty roze", "did you mean dusty rose"),
        ("#12345", "3 or 6"),
        ("#ggg", "3 or 6"),
        ("12345", "3 or 6"),
        ("rgb(1, 2)", r"like rgb\("),
        ("rgb(-1, 2, 3)", r"like rgb\("),
        ("rgb(300, 0, 0)", "out of range"),
        ("navy and gold", "its own term: navy gold"),
        ("", "use a name"),
        ("qqqq\n", "use a name"),
        ("9" * 10_000, "too long"),
    ],
    ids=lambda value: value[:16],
)
def test_parse_color_error_has_single_line_hint(text, expected_hint):
    with pytest.raises(InvalidValueError, match=expected_hint) as error:
        parse_color(text)
    assert "\n" not in str(error.value)


def test_parse_color_accepts_but_never_suggests_offensive_names():
    assert parse_color("puke green").name == "pukegreen"
    with pytest.raises(InvalidValueError) as error:
        parse_color("puce green")
    assert "puke" not in str(error.value)
