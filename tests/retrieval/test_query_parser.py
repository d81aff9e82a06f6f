import pytest

from colorcat.errors import InvalidValueError
from colorcat.retrieval.query_parser import parse_query


@pytest.mark.parametrize(
    ("terms", "weights"),
    [
        (["navy:60", "gold:20%"], [0.6, 0.2]),
        (["navy: 60 %,", "gold"], [0.6, None]),
        (["navy:0.6", "gold:.2"], [0.6, 0.2]),
        (["navy:60", "gold:0,5"], [0.6, 0.005]),
        (["navy:0.5%"], [0.005]),
        (["navy:1"], [0.01]),
        (["navy:90", "gold:60"], [0.6, 0.4]),
        (["navy:20", "Navy:30", "gold", "gold"], [0.5, None]),
        (["rgb(27, 42, 73):40"], [0.4]),
    ],
)
def test_parse_query_accepts_weight_notations(terms, weights):
    assert [term.weight for term in parse_query(terms).include_terms] == pytest.approx(weights)


@pytest.mark.parametrize(
    "terms",
    [
        ["navy:60@top-left", "dusty rose", "warm"],
        ["navy:60@top-left dusty rose warm"],
        ["navy@TopLeft:60%, dusty rose, Warm"],
        ["navy 60% @ upper left and dusty rose; warm"],
        ["navy:60@left_top", "dusty", "rose", "warm"],
    ],
)
def test_parse_query_accepts_one_or_several_strings(terms):
    query = parse_query(terms)
    parsed_terms = [(term.text, term.weight, term.region) for term in query.include_terms]
    assert parsed_terms == [("navy", 0.6, "top-left"), ("dusty rose", None, None)]
    assert query.include_moods == ("warm",)
    assert query.to_palette_text() == "navy:60%, dusty rose"


def test_parse_query_keeps_two_word_name_together():
    assert [term.text for term in parse_query(["dark blue"]).include_terms] == ["dark blue"]
    assert (
        parse_query(["dark", "blue"]).include_moods
        == parse_query(["dark, blue"]).include_moods
        == ("dark",)
    )


@pytest.mark.parametrize(
    ("terms", "without", "message"),
    [
        ([], [], "at least one color"),
        *[([f"red:{weight}"], [], "above 0") for weight in ("", "0", "-5", "101", "nan", "1:2")],
        ([":50"], [], "unknown color"),
        (["red"], ["RED"], "both"),
        (["red"], ["blue:5"], "takes no weight"),
        (["red"], ["blue@top"], "no weight or region"),
        (["red@up"], [], "unknown region 'up'"),
        (["navy -gold"], [], "search without gold"),
        (["red@"], [], "unknown region"),
        (["pastel:50"], [], "is a mood"),
        (["dark"], ["Dark"], "both"),
        (["navy glod"], [], "did you mean gold"),
        (["dusty", "roze"], [], "unknown color 'dusty'"),
        (["red"] * 13, [], "at most 12"),
    ],
)
def test_parse_query_rejects_invalid_terms(terms, without, message):
    with pytest.raises(InvalidValueError, match=message):
        parse_query(terms, without)
