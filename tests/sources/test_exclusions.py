import os
from unicodedata import normalize

import pytest

from colorcat.sources.exclusions import Exclusions, normalize_pattern
from tests.support.sources import walk_directory, write_files


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("*.png", "a/b.png", True),
        ("raw", "2020/raw/x.jpg", True),
        ("raw", "draw/x.jpg", False),
        ("[old]", "[old]/x.jpg", True),
        ("/a", "b/a/x.jpg", False),
        ("photos", "x.jpg", False),
    ],
)
def test_exclusions_match_complete_path_components_below_root(pattern, path, expected):
    assert Exclusions("/photos", [pattern]).is_excluded(f"/photos/{path}") is expected


@pytest.mark.parametrize("disk_form", ["NFC", "NFD"])
@pytest.mark.parametrize("pattern_form", ["NFC", "NFD"])
@pytest.mark.parametrize("pattern", ["privé", "priv?", "{}/privé"])
def test_exclusions_match_in_either_unicode_form(tmp_path, disk_form, pattern_form, pattern):
    root = write_files(
        tmp_path / normalize(disk_form, "été"), {normalize(disk_form, "privé/a.png"): b""}
    )
    pattern = normalize_pattern(normalize(pattern_form, pattern.format(root)), str(root))

    walker, locations = walk_directory(root, [pattern])
    assert (locations, walker.excluded_count) == ([], 1)


def test_exclusions_ignore_case_where_the_file_system_does(tmp_path, monkeypatch):
    write_files(tmp_path, {"A.PNG": b""})
    if not (tmp_path / "a.png").exists():
        assert walk_directory(tmp_path, ["*.png"])[0].excluded_count == 0
        monkeypatch.setattr(os.path, "lexists", lambda path: path.lower().endswith("a.png"))
    assert walk_directory(tmp_path, ["*.png"])[0].excluded_count == 1
