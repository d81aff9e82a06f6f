import pytest

from colorcat.color.conversions import rgb_to_hex
from colorcat.errors import InvalidValueError
from colorcat.palette_formats.reader import decode_palette, parse_palette
from colorcat.retrieval.query_parser import parse_query


@pytest.mark.parametrize(
    "text",
    [
        "Navy #1b2a49 Old Gold #c9a227",
        "Navy #1b2a49\nOld Gold #c9a227",
        "Navy #1b2a49, Old Gold #c9a227",
        "Navy: #1b2a49; Old Gold:c9a227",
        "Navy (#1b2a49) Old Gold (#c9a227)",
        "Navy - #1b2a49 Old Gold = #c9a227",
        "- Navy \u2013 #1b2a49 - Old Gold \u2013 #c9a227",
        "Navy\t1B2A49 Old Gold\tC9A227",
        "#1b2a49 Navy #c9a227 Old Gold",
        "Navy rgb(27, 42, 73) Old Gold: rgb(201, 162, 39)",
    ],
)
def test_labeled_values_are_one_color_each_in_palette_file_and_search(text):
    expected = [("Navy", "#1b2a49"), ("Old Gold", "#c9a227")]
    for colors in (parse_palette(text), decode_palette(text.encode())):
        assert [(color.name, rgb_to_hex(color.rgb)) for color in colors] == expected
    assert [rgb_to_hex(term.rgb) for term in parse_query([text]).include_terms] == [
        "#1b2a49",
        "#c9a227",
    ]


@pytest.mark.parametrize(
    ("text", "color_count"),
    [
        ("Navy #1b2a49", 1),
        ("Blue 500 #2196f3", 1),
        ("Charcoal 333333", 1),
        ("navy #c9a227", 2),
        ("navy, #1b2a49", 2),
        ("navy:60 #c9a227:20 white:10 #ff0000:10", 4),
        ("navy gold #ffffff", 3),
    ],
)
def test_parse_palette_distinguishes_labels_from_separate_colors(text, color_count):
    assert len(parse_palette(text)) == color_count


def test_parse_palette_keeps_weights_of_labeled_values():
    colors = parse_palette("Ink #264653 75% Sand #e9c46a 25%")
    assert {color.name: color.weight for color in colors} == {"Ink": 0.75, "Sand": 0.25}


def test_parse_query_keeps_mood_before_value():
    query = parse_query(["dark #1b2a49"])
    assert (query.include_moods, len(query.include_terms)) == (("dark",), 1)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        (["pastle"], "did you mean pastel"),
        (["vivd red"], "'vivd': did you mean vivid"),
        (["nevy gold"], "'nevy': did you mean navy"),
        (["dusy rose gold"], "'dusy rose': did you mean dusty rose"),
        (["nevy", "#c9a227"], "did you mean navy"),
        (["-red"], "search without red"),
    ],
)
def test_parse_query_suggests_correction(terms, message):
    with pytest.raises(InvalidValueError, match=message):
        parse_query(terms)


@pytest.mark.parametrize(
    "text",
    [
        "Please pay invoice 204518",
        "Dear Sam,\nPlease pay invoice 204518",
        "Invoice 204518\nCustomer 100234",
        "A decade of work",
        "Rooms 10, 11, 12 are free",
    ],
)
def test_palette_reader_rejects_prose(text):
    with pytest.raises(InvalidValueError):
        decode_palette(text.encode())
    with pytest.raises(InvalidValueError):
        parse_palette(text)


@pytest.mark.parametrize(
    "text",
    [
        "name,r,g,b\nRed,1,0,0\nSteel,0.2,0.4,0.6",
        "name;r;g;b\nRed;1;0;0\nSteel;0,2;0,4;0,6",
        "Red,1,0,0\nSteel,0.2,0.4,0.6",
    ],
)
def test_integer_row_among_fractions_is_read_as_fractions(text):
    assert [rgb_to_hex(color.rgb) for color in decode_palette(text.encode())] == [
        "#ff0000",
        "#336699",
    ]
