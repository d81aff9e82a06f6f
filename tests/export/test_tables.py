import csv
import io
import json
import os
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from colorcat.export.tables import (
    escape_unprintable,
    write_csv,
    write_json,
    write_lines,
    write_paths,
)

special_characters = st.sampled_from("\n\r\t\x1b\x85\x9b\u2028\u202e\"',;= é日\\\udcff")
names = st.text(special_characters | st.characters(codec="utf-8", exclude_characters="\0"))
DETERMINISTIC_SETTINGS = settings(derandomize=True, deadline=None)


def capture_output(writer, *arguments):
    stream = io.BytesIO()
    writer(stream, *arguments)
    return stream.getvalue()


def parse_csv(csv_bytes):
    return list(csv.reader(io.StringIO(csv_bytes.decode("utf-8-sig"), newline="")))


@DETERMINISTIC_SETTINGS
@given(st.lists(names))
def test_json_and_nul_separated_paths_round_trip(paths):
    assert json.loads(capture_output(write_json, iter(paths)).decode("ascii")) == paths
    assert capture_output(write_paths, paths).split(b"\0")[:-1] == list(map(os.fsencode, paths))


@DETERMINISTIC_SETTINGS
@given(names)
def test_write_lines_keeps_name_in_one_field(name):
    (line,) = os.fsdecode(capture_output(write_lines, [(0.5, name, 7)])).splitlines()
    assert line.split("\t")[::2] == ["0.5000", "7"]
    assert "\x1b" not in line


@DETERMINISTIC_SETTINGS
@given(names)
def test_escape_unprintable_removes_controls_and_surrogates(name):
    assert {"Cc", "Cs", "Zl", "Zp"}.isdisjoint(map(unicodedata.category, escape_unprintable(name)))
    assert "\u202e" not in escape_unprintable(name)


@DETERMINISTIC_SETTINGS
@given(names)
def test_write_csv_keeps_name_in_one_cell(name):
    _, row = parse_csv(capture_output(write_csv, [{"a": [name], "b": [1]}]))
    assert row[1:] == ["1"]


@pytest.mark.parametrize("name", ["=1+1.jpg", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1"])
def test_write_csv_escapes_formula(name):
    assert parse_csv(capture_output(write_csv, [{"name": ["plain", name]}]))[2] == ["'" + name]


@DETERMINISTIC_SETTINGS
@given(
    st.lists(
        st.text(st.sampled_from("a.=-@ \"'\t\x7f\xa0\u3000\uff1dé\udcff"), max_size=3), min_size=1
    )
)
def test_write_csv_bulk_check_agrees_with_escaping_each_cell(cells):
    # The quote in the last row forces the per-cell path.
    escaped_csv = capture_output(write_csv, [{"name": [*cells, '"']}])
    assert capture_output(write_csv, [{"name": cells}]) + b'""""\r\n' == escaped_csv


def test_write_csv_uses_bom_quotes_and_crlf():
    csv_bytes = capture_output(
        write_csv, [{"rank": [1], "name": ["été;=1.jpg"]}, {"rank": [0.123456], "name": ["a\nb"]}]
    )
    assert csv_bytes.decode() == '\ufeffrank,name\r\n1,"été;=1.jpg"\r\n0.1235,"a\nb"\r\n'


def test_write_json_streams_iterator():
    stream = io.BytesIO()

    def generate_items():
        yield {"members": iter("ab")}
        assert stream.getvalue().endswith(b'["a", "b"]}')

    write_json(stream, generate_items())
    assert json.loads(stream.getvalue()) == [{"members": ["a", "b"]}]
