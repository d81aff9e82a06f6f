import csv
import os
import re
import shlex
import unicodedata

import pytest

from colorcat.errors import InvalidValueError
from colorcat.export.tables import write_csv
from colorcat.sources.path_lists import parse_path_list


def test_parse_path_list_handles_bom_newlines_and_whitespace(tmp_path):
    (trailing_space_path := tmp_path / "ends in a space ").touch()
    text = f'\ufeffa.jpg\r\n\r\n  s3://b/é.jpg \n"c, d.jpg"\r{trailing_space_path}\n \t\n'
    (tmp_path / "list").write_bytes(text.encode() + b"\xff.jpg")

    expected = [
        "a.jpg",
        "s3://b/é.jpg",
        "c, d.jpg",
        str(trailing_space_path),
        os.fsdecode(b"\xff.jpg"),
    ]
    assert parse_path_list(tmp_path / "list").paths == expected


def test_parse_path_list_rejects_missing_or_utf16_file(tmp_path):
    with pytest.raises(InvalidValueError, match="cannot read the list"):
        parse_path_list(tmp_path / "list")
    (tmp_path / "list").write_text("a.jpg", "utf-16")
    with pytest.raises(InvalidValueError, match="save it as UTF-8"):
        parse_path_list(tmp_path / "list")


def test_parse_path_list_rejects_empty_path():
    with pytest.raises(InvalidValueError, match="path of the list file is empty"):
        parse_path_list("")


NAMES = ["it's here.jpg", 'a, "b"; c.jpg', "é.jpg"]


@pytest.fixture
def paths(tmp_path):
    for name in NAMES:
        (tmp_path / name).touch()
    return [str(tmp_path / name) for name in NAMES]


@pytest.mark.parametrize(
    "format_path",
    [
        shlex.quote,
        lambda path: f"'{path}' ",
        lambda path: "'{}'".format(path.replace("'", "'\\''")),
        lambda path: '"{}"'.format(path.replace('"', '""')),
        lambda path: re.sub(r"""([ '",;])""", r"\\\1", path),
        lambda path: unicodedata.normalize("NFD", path),
    ],
    ids=["shlex", "bare quotes", "GNOME's terminal", "Excel", "macOS's terminal", "NFD"],
)
def test_parse_path_list_unquotes_lines(tmp_path, paths, format_path):
    (tmp_path / "list").write_text("\n".join(map(format_path, paths)))

    assert parse_path_list(tmp_path / "list").paths == paths


def test_parse_path_list_reads_colorcat_csv(tmp_path, paths):
    for name in ("two\nlines.jpg", os.fsdecode(b"\xff.jpg"), "esc\x1b\x85.jpg"):
        (tmp_path / name).touch()
        paths.append(str(tmp_path / name))
    with open(tmp_path / "list", "wb") as file:
        write_csv(file, [{"name": ["a.jpg"] * len(paths), "path": paths}])

    assert parse_path_list(tmp_path / "list").paths == paths


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("header", [["File name", "Path"], ["id", " image_url"]])
def test_parse_path_list_reads_spreadsheet_csv(tmp_path, paths, delimiter, header):
    rows = [["Selects", ""], [], header, ["", ""], *(["x", path] for path in paths)]
    with open(tmp_path / "list", "w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)

    assert parse_path_list(tmp_path / "list").paths == paths


def test_parse_path_list_ignores_column_name_after_first_path(tmp_path, paths):
    (tmp_path / "list").write_text("\n".join(lines := [paths[0], "file", paths[2]]))

    assert parse_path_list(tmp_path / "list").paths == lines
