import os
import re
import shlex
import shutil
from pathlib import Path
from unittest.mock import ANY

import pytest
from PIL import Image

from tests.support.library import FILE_COUNT, SHADE_COUNT, write_test_image


def assert_valid_colors(colors):
    weights = [color["weight"] for color in colors]
    assert weights == sorted(weights, reverse=True)
    assert sum(weights) == pytest.approx(1)
    assert all(re.fullmatch("#[0-9a-f]{6}", color["hex"]) and color["name"] for color in colors)


def test_palette_prints_size_and_colors(run_cli, red_image_path, library):
    image, transparent_image = run_cli(
        "palette", red_image_path, library.path("other/clear.png"), "--json"
    ).json

    assert (image["path"], image["width"], image["height"]) == (red_image_path, 40, 30)
    assert_valid_colors(image["colors"])
    assert transparent_image["colors"] == []
    assert run_cli("palette", red_image_path).rows[0] == [
        "#c81e1e",
        "0.7500",
        "red",
        red_image_path,
    ]


def test_trace_prints_iterations_on_stderr(run_cli, sample_directory):
    kmeans_options = "--space", "RGB", "--init", "random", "--seed", 3, "--trace"
    result = run_cli("palette", sample_directory / "cat.jpg", "-k", 3, *kmeans_options, "--json")

    distortion_texts = re.findall(r"iteration \d+  J = (\S+)  (?:#\w{6} ?){3}\n", result.stderr)
    assert len(distortion_texts) > 2
    assert list(map(float, distortion_texts)) == sorted(map(float, distortion_texts), reverse=True)
    assert len(result.json[0]["colors"]) == 3


def test_preview_writes_one_file_per_k(run_cli, sample_directory, tmp_path):
    options = "-k", "2, 3", "-k", 16, "--max-size", 64, "--format", "gif", "-o", "out"
    written_rows = run_cli("preview", sample_directory / "cat.jpg", *options).rows

    for (path,), k in zip(written_rows, (2, 3, 16), strict=True):
        assert Path(path).samefile(tmp_path / f"out/cat-k{k:02}.gif")
        with Image.open(path) as image:
            assert (image.width, len(image.getcolors())) == (64, k)


def test_similar_and_compare_print_same_distance(run_cli, red_image_path):
    matches = run_cli("similar", red_image_path, "-n", 3, "--json").json
    comparison = run_cli("compare", red_image_path, matches[2]["path"], "--json").json

    assert_valid_colors(matches[0]["colors"])
    assert comparison["distance"] == pytest.approx(matches[2]["distance"])
    flows = comparison["flows"]
    flow_distances = [flow.pop("distance") for flow in flows]
    assert flows[0] == {"from": "#c81e1e", "to": "#d42a2a", "weight": 0.75}
    total_distance = sum(flow_distances) + comparison["texture_distance"]
    assert total_distance == pytest.approx(comparison["distance"])
    assert run_cli("similar", red_image_path, "-n", 3).rows == [
        [f"{match['distance']:.4f}", match["path"], *match["other_paths"]] for match in matches
    ]
    assert run_cli("compare", red_image_path, red_image_path).rows[0] == ["0.0000"]


def test_search_without_matches_suggests_similar(run_cli):
    assert {match["main_color"] for match in run_cli("search", "Blue", "--json").json} == {"blue"}
    result = run_cli("search", "blue", "--without", "pink", "--json", "--color", "red")
    message, hint = result.stderr.splitlines()
    assert (result.json, message) == ([], "No image is close to blue without pink.")
    assert hint == "For the nearest: colorcat similar blue --color red"
    assert len(run_cli(*shlex.split(hint)[4:]).rows) == 6


def test_cluster_prints_members_and_summary(run_cli, library):
    result = run_cli("cluster", "-k", 4, "--json")

    assert [len(group["members"]) for group in result.json] == [
        group["size"] for group in result.json
    ]
    assert_valid_colors(result.json[0]["colors"])
    assert result.stderr.startswith(
        f"4 groups of {FILE_COUNT - 1} images in {library.directory}; 1 with no"
    )
    for row, group in zip(run_cli("cluster", "-k", 4, "-n", 2).rows, result.json, strict=True):
        hex_codes = " ".join(color["hex"] for color in group["colors"])
        assert row == [group["name"], str(group["size"]), hex_codes, *group["members"][:2]]


def test_list_applies_filters_and_pagination(run_cli, red_image_path, library):
    assert len(run_cli("list", "--json").json) == FILE_COUNT
    assert run_cli("list", "--color", "RED", "--offset", 1, "-n", 1).rows == [
        [red_image_path, "40", "30", "red", "color", "#c81e1e #a01818", "red"]
    ]
    assert (
        len(run_cli("list", "--color", "green, blue", "--color", "grey").rows)
        == 2 * SHADE_COUNT + 1
    )
    transparent_image, translucent_image = run_cli("list", "--transparent", "--json").json
    assert (
        transparent_image["main_color"],
        transparent_image["colors"],
        translucent_image["main_color"],
    ) == (
        None,
        [],
        "yellow",
    )
    assert [image["set"] for image in run_cli("list", "--duplicates", "--json").json] == [1, 1]


def test_stats_prints_roots_and_failures(run_cli, library):
    corrupt_path = library.path("other/broken.jpg")
    stats = run_cli("stats", "--json").json

    assert stats["failed"] == [{"path": corrupt_path, "reason": "empty file"}]
    assert sum(stats["color_shares"].values()) == pytest.approx(1)
    assert ["root", str(library.directory), str(FILE_COUNT), "16", "online"] in run_cli(
        "stats"
    ).rows


def test_classify_fails_only_for_explicit_file(run_cli, library, red_image_path):
    example_options = "--examples", library.directory
    result = run_cli("classify", red_image_path, *example_options, "--json", "--link", "out")

    assert [(record["path"], record["label"]) for record in result.json] == [
        (red_image_path, "red")
    ]
    assert "broken.jpg: empty file" in result.stderr
    assert Path("out/red/01-0.png").samefile(red_image_path)
    failed_result = run_cli("classify", red_image_path, "typo.jpg", *example_options)
    assert (failed_result.status, failed_result.stdout.count(b"\n")) == (1, 1)
    assert ["label", "blue", "1.0000"] in run_cli("classify", "--evaluate", *example_options).rows


def test_catalog_commands_track_moves_and_deletions(run_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    db_option, root_directory = "--db=~/new/my.db", tmp_path.resolve()
    for name in "kept", "gone", "draft":
        write_test_image(root_directory / f"old/{name}.png", (len(name) * 40, 9, ord(name[0])))
    (root_directory / "old/empty.jpg").touch()

    report = run_cli("index", "~/old", "--exclude", "draft*", "-k", 1, db_option, "--json").json
    assert (report["added"], report["updated"], report["moved"]) == (2, 0, 0)
    assert report["failed"] == [
        {"path": str(root_directory / "old/empty.jpg"), "reason": "empty file"}
    ]

    os.rename("old", "moved")
    assert run_cli("relocate", "old", "moved", db_option).rows == [["relocated", "2"]]
    os.remove("moved/gone.png")
    counts = {row[0]: row[1] for row in run_cli("index", db_option).rows}
    assert (counts["unchanged"], counts["missing"]) == ("1", "1")
    for options in ["--dry-run"], []:
        assert run_cli("prune", db_option, *options).rows == [
            [str(root_directory / "moved/gone.png")]
        ]
    assert run_cli("prune", db_option, "--json").json["files"] == []

    shutil.rmtree("moved")
    assert "offline and kept" in run_cli("prune", db_option).stderr
    run_cli("prune", "moved", db_option)
    assert run_cli("list", db_option, "--json").json == []
    for command in "list", "stats", "cluster":
        assert "is empty; run colorcat index" in run_cli(command, db_option).stderr


def test_index_reads_path_list_with_bom_and_crlf(run_cli, red_image_path):
    Path("list.txt").write_bytes(f"\ufeff{red_image_path}\r\n\r\ntypo.jpg\r\n".encode())
    report = run_cli("index", "--from", "list.txt", "--db", "new.db", "--json").json
    assert (report["added"], len(report["failed"])) == (1, 1)


def test_serve_forwards_options(run_cli, monkeypatch):
    calls = []
    monkeypatch.setattr(
        "colorcat.web.server.serve_gallery", lambda *args, **kwargs: calls.append((args, kwargs))
    )
    run_cli("serve", "photos", "--port", 8123, "--no-open", "--db", "my.db")
    options = {"host": "127.0.0.1", "port": 8123, "originals": False, "open_browser": False}
    assert calls == [
        ((Path("my.db"), ("photos",)), options | {"editable": False, "on_report": ANY})
    ]


def test_wildcards_expand_in_arguments_but_not_options(run_cli, library, monkeypatch):
    monkeypatch.setattr("colorcat.cli.command._SHELL_EXPANDS_WILDCARDS", False)
    monkeypatch.setenv("COLORCAT_DB", os.path.abspath("new.db"))
    monkeypatch.chdir(library.directory / "red")

    assert len(run_cli("palette", "*.png", "--json").json) == 6
    assert run_cli("index", "..", "--exclude", "[0-4].png", "--json").json["added"] == 7
    assert run_cli("stats", "--json").json["roots"][0]["exclude"] == ["[0-4].png"]


def test_classify_sanitizes_labels_as_directory_names(run_cli, library):
    Path("shop.gpl").write_text("GIMP Palette\n200 30 30 ../Cherry\n30 70 200 ..\n")
    directories = library.directory / "red", library.directory / "blue"

    rows = run_cli("classify", *directories, "--palette", "shop.gpl", "--link", "out").rows

    assert [row[0] for row in rows] == ["../Cherry"] * 6 + [".."] * 6
    assert sorted(os.listdir()) == ["out", "shop.gpl"]
    assert [len(os.listdir(directory)) for directory in Path("out").glob("*/")] == [6, 6]
