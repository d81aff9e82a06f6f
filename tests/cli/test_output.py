import csv
import io
import os
import shutil
import sys
from pathlib import Path

import pyarrow.parquet
import pytest
from PIL import Image

from colorcat import Catalog
from tests.support.library import write_test_image

QUERIES = [
    ["similar", "query.png"],
    ["search", "purple"],
    ["cluster", "-k", "3"],
    ["list", "--sort", "rainbow"],
    ["list", "--duplicates"],
]


def parse_csv(result):
    return list(csv.DictReader(io.StringIO(result.stdout.decode("utf-8-sig"), newline="")))


def parse_nul_separated(result):
    return list(map(os.fsdecode, result.stdout.split(b"\0")[:-1]))


@pytest.mark.parametrize("query", QUERIES, ids=" ".join)
def test_output_formats_list_same_images_in_same_order(run_cli, library, query):
    write_test_image(Path("query.png"), (90, 60, 190))
    options = "--json", "--link", "links", "--copy", "copies", "--html", "sheet.html"
    options += "--parquet", "all.parquet"
    json_records = run_cli(*query, *options).json
    paths = [
        path
        for json_record in json_records
        for path in json_record.get("members") or [json_record["path"]]
    ]

    assert paths
    assert [row["path"] for row in parse_csv(run_cli(*query, "--csv"))] == paths
    assert parse_nul_separated(run_cli(*query, "-0")) == paths
    assert pyarrow.parquet.read_table("all.parquet")["path"].to_pylist() == paths
    assert [str(link.resolve()) for link in sorted(Path("links").rglob("*.png"))] == paths
    copy_paths = sorted(Path("copies").rglob("*.png"))
    assert list(map(Path.read_bytes, copy_paths)) == [Path(path).read_bytes() for path in paths]
    sheet_html = Path("sheet.html").read_text("utf-8")
    assert sheet_html.count('<img class="picture"') == len(paths)
    assert str(library.directory) not in sheet_html


def test_csv_escapes_formula_in_file_name(run_cli):
    assert parse_csv(run_cli("list", "--color", "purple", "--csv"))[0]["name"] == "'=1+1.png"


def test_index_ignores_exported_links(run_cli, library):
    shutil.copytree(library.directory / "red", "photos")
    run_cli("index", "photos", "--db", "my.db")
    run_cli("cluster", "--link", "photos/groups", "--db", "my.db")

    assert list(Path("photos/groups").glob("01-*/01-*.png"))
    assert run_cli("index", "photos", "--db", "my.db", "--json").json["added"] == 0


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse some of these names")
def test_output_formats_preserve_special_file_names(run_cli, tmp_path):
    names = ["a b", "é日本", "new\nline", "a\ttab", "\udcff", "[bold]", "\x1b[2J", "-n", "a\\b"]
    directory = tmp_path.resolve() / "odd\udce9"
    paths = sorted(
        write_test_image(directory / f"{name}.png", (20 * index, 9, 9))
        for index, name in enumerate(names)
    )
    db_options = "--db", "odd\udce9.db"
    run_cli("index", directory, *db_options)

    assert sorted(image["path"] for image in run_cli("list", "--json", *db_options).json) == paths
    assert (
        sorted(parse_nul_separated(run_cli("list", "-0", "--in", directory, *db_options))) == paths
    )
    assert (
        len(parse_csv(run_cli("list", "--csv", "--copy", "out", "--html", "o.html", *db_options)))
        == 9
    )
    assert sorted(path.name[3:-4] for path in Path("out").glob("*.png")) == sorted(names)
    assert run_cli("list", "--parquet", "o.parquet", *db_options).stdout == b""
    parquet_paths = pyarrow.parquet.read_table("o.parquet")["path"].to_pylist()
    assert f"{directory.parent}/odd\\xe9/\\xff.png" in parquet_paths
    tsv_stems = [Path(row[0]).stem for row in run_cli("list", *db_options).rows]
    assert {"new\\nline", "a\\ttab", "\udcff", "\\x1b[2J"} < set(tsv_stems)
    for path in paths:
        assert len(run_cli("similar", path, *db_options).rows) == len(names) - 1


def test_palette_writes_format_to_stdout_or_file(run_cli, red_image_path):
    assert b"#c81e1e" in run_cli("palette", red_image_path, "--format", "css").stdout
    for name in ["card.PNG", "swatches.ase"] * 2:
        assert run_cli("palette", red_image_path, "-o", name).status == 0
    with Image.open("card.PNG") as card:
        assert (200, 30, 30) in dict(map(reversed, card.getcolors(2**24)))
    assert Path("swatches.ase").read_bytes().startswith(b"ASEF")


@pytest.mark.parametrize("output_name", ["a.png", "a.html", "link.html", "notes.txt", "my.db", "."])
def test_export_preserves_existing_user_file(run_cli, library, red_image_path, output_name):
    shutil.copy(red_image_path, "a.png")
    shutil.copy(red_image_path, "a.html")
    shutil.copy(library.db, "my.db")
    Path("link.html").symlink_to("a.png")
    Path("notes.txt").write_text("mine")
    original_contents = {path: path.read_bytes() for path in Path().iterdir()}

    assert run_cli("list", "--html", output_name).status == 1
    assert run_cli("palette", "a.png", "--format", "png", "-o", output_name).status == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == original_contents


@pytest.mark.parametrize(
    "command_line",
    [
        "palette RED -o style.css",
        "palette RED -o brand.gpl",
        "list --html index.html",
        "list --parquet a.pq",
    ],
)
def test_export_replaces_user_file_only_with_force(run_cli, red_image_path, command_line):
    arguments = [
        red_image_path if argument == "RED" else argument for argument in command_line.split()
    ]
    output_path = Path(arguments[-1])
    output_path.write_bytes(b"mine")

    result = run_cli(*arguments)

    assert (result.status, "--force" in result.stderr, output_path.read_bytes()) == (
        1,
        True,
        b"mine",
    )
    assert [run_cli(*arguments, "--force").status, run_cli(*arguments).status] == [0, 0]
    assert output_path.read_bytes() != b"mine"


def test_incomplete_contact_sheet_replaces_export_only_with_force(run_cli, library):
    shutil.copytree(library.directory / "red", "drive")
    run_cli("index", "drive", "--db", "my.db")
    command_line = "list", "--html", "sheet.html", "--db", "my.db"
    run_cli(*command_line)
    complete_sheet = Path("sheet.html").read_bytes()
    os.rename("drive", "unplugged")

    result = run_cli(*command_line)

    assert (result.status, "6 images" in result.stderr) == (1, True)
    assert Path("sheet.html").read_bytes() == complete_sheet
    assert run_cli(*command_line, "--force").status == 0


def test_json_and_parquet_match_python_attributes(run_cli, library):
    json_records = run_cli("list", "--json", "--parquet", "all.parquet").json
    with Catalog.open(library.db) as catalog:
        images = catalog.list()
        rows = pyarrow.parquet.read_table("all.parquet").drop_columns("rank").to_pylist()
        assert rows == images.to_arrow().to_pylist()
        for image, *records in zip(images, json_records, rows, strict=True):
            colors = [
                vars(swatch) | {"weight": pytest.approx(swatch.weight)} for swatch in image.colors
            ]
            for record in records:
                names = record.keys() - {"colors", "color_names", "moods", "metadata"}
                assert dict(record["metadata"]) == image.metadata  # Arrow maps are lists of pairs.
                assert all(record[name] == getattr(image, name) for name in names)
                assert (record["colors"], record["moods"]) == (colors, list(image.moods))
                assert record["color_names"] == list(image.color_names)


@pytest.mark.parametrize(
    "command", [["list"], ["list", "--duplicates"], ["cluster"], ["search", "red"]]
)
def test_empty_result_has_columns(run_cli, command):
    result = run_cli(*command, "--min-size", "9999x9999", "--csv", "--parquet", "none.parquet")
    assert b",main_color," in result.stdout
    assert pyarrow.parquet.read_table("none.parquet")["colors"].to_pylist() == []


def test_palette_csv_has_one_row_per_image_in_directory(run_cli, library, caplog):
    caplog.set_level("INFO", "colorcat")
    shutil.copytree(library.directory / "red", "photos/red")
    Path("photos/notes.txt").write_text("not an image")

    result = run_cli("palette", "photos", "--csv", "--parquet", "all.parquet")

    assert result.status == 0
    assert f"Skipped non-image files in {os.path.abspath('photos')}: 1" in caplog.messages
    assert [row["name"] for row in parse_csv(result)] == [f"{shade}.png" for shade in range(6)]
    assert parse_csv(result)[0]["colors"] == "#c81e1e #a01818"
    assert len(pyarrow.parquet.read_table("all.parquet")) == 6


def test_export_preserves_images_from_another_machine(run_cli, red_image_path, monkeypatch):
    command_lines = (
        ["preview", red_image_path, "-k", 2],
        ["palette", red_image_path, "-o", "card.png", "--force"],
    )
    for state_directory, expected in ("one", [0, 0]), ("one", [0, 0]), ("two", [0, 1]):
        monkeypatch.setenv("XDG_STATE_HOME", os.path.abspath(state_directory))
        assert [run_cli(*command_line).status for command_line in command_lines] == expected
    names = sorted(path.name for path in Path().glob("*.png"))
    assert names == ["0-2-k02.png", "0-k02.png", "card.png"]
