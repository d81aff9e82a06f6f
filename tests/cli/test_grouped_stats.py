import os
from datetime import datetime
from pathlib import Path

import pytest
from PIL import ExifTags, Image

import colorcat

MARKUP = "<img src=x>\x1b[2J"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    directory = tmp_path_factory.mktemp("grouped")
    file_specs = [  # path, color, date, whether the date is in EXIF, size
        ("a/0.png", "red", datetime(2019, 12, 31, 23), True, "10"),
        ("a/1.png", "blue", datetime(2021, 6, 1), True, "9"),
        ("b/2.png", "red", datetime(2021, 7, 2), False, "9"),
        ("b/3.png", "#00000000", datetime(2021, 7, 3), False, MARKUP),
        ("b/4.png", "red", datetime(2021, 7, 4), True, None),
    ]
    for name, color, date, has_exif, _ in file_specs:
        (path := directory / name).parent.mkdir(exist_ok=True)
        exif = Image.Exif()
        if has_exif:
            exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{date:%Y:%m:%d %X}"
        Image.new("RGBA", (8, 8), color).save(path, exif=exif.tobytes())
        if not has_exif:
            os.utime(path, (date.timestamp(),) * 2)
    with colorcat.Catalog.open(directory / "catalog.db") as catalog:
        catalog.index(directory, jobs=1)
        for name, *_, size in file_specs:
            catalog.set_metadata([directory / name], {"size": size})
    return catalog.path


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("year", [("2019", 1), ("2021", 4)]),
        ("month", [("2019-12", 1), ("2021-06", 1), ("2021-07", 3)]),
        ("size", [("9", 2), ("10", 1), (MARKUP, 1), (None, 1)]),
    ],
)
def test_stats_by_counts_each_value_in_order(run_cli, db, by, expected):
    groups = run_cli("stats", "--db", db, "--by", by, "--json").json
    assert [(group["value"], group["images"]) for group in groups] == expected
    assert list(groups[0]) == ["value", "images", "colors", "color_shares"]


def test_stats_by_directory_equals_stats_within_it(run_cli, db):
    groups = run_cli("stats", "--db", db, "--by", "directory", "--json").json
    assert [Path(group["value"]).name for group in groups] == ["a", "b"]
    for group in groups:
        expected = run_cli("stats", "--db", db, "--in", group.pop("value"), "--json").json
        assert group == {name: expected[name] for name in group}


def test_stats_by_year_counts_file_dates_under_filters(run_cli, db):
    assert "2 images were dated only" in run_cli("stats", "--db", db, "--by", "year").stderr
    result = run_cli("stats", "--db", db, "--by", "year", "--color", "blue")
    assert (result.rows, result.stderr) == ([["2021", "1", "#0000ff", "blue:1.0000"]], "")


def test_stats_by_unknown_key_lists_choices(run_cli, db):
    assert "year, month, directory, size" in run_cli("stats", "--db", db, "--by", "sise").stderr


def test_stats_html_escapes_values_and_keeps_user_file(run_cli, db):
    arguments = "stats", "--db", db, "--by", "size", "--html", "chart.html"
    assert b"\x1b" not in run_cli(*arguments).stdout
    page_html = Path("chart.html").read_text()
    assert "&lt;img src=x&gt;" in page_html
    assert 'aria-label="50% red, 50% blue"' in page_html

    Path("chart.html").write_text("edited")
    assert run_cli(*arguments).status == 1
    assert Path("chart.html").read_text() == "edited"
