"""Tests of partial scans of changed paths, and of the counts that a scan reports."""

import os
import shutil

from tests.support.indexing import GOLD, RED, encode_noise_png, write_test_file


def scan_paths(harness, *paths, busy_paths=()):
    return harness.index(changed_paths=list(map(str, paths)), busy_paths=list(map(str, busy_paths)))


def test_partial_scan_visits_only_changed_paths(harness, root_directory, tmp_path):
    harness.index(root_directory, k=4)
    new_path, unlisted_path = (
        write_test_file(root_directory / "new.png", encode_noise_png(1)),
        write_test_file(root_directory / "unnamed.bmp", GOLD),
    )
    outside_path = write_test_file(tmp_path / "outside.bmp", GOLD)

    assert scan_paths(harness, new_path, outside_path, root_directory / "came and went.tmp") == {
        "added": 1
    }
    assert len(harness.get_palettes()["album/new.png"]) == 4
    assert scan_paths(harness) == {}
    assert scan_paths(harness, root_directory, unlisted_path) == {"added": 1, "unchanged": 4}
    assert list(harness.get_roots()) == ["album"]


def test_partial_scan_detects_deleted_and_moved_paths(harness, root_directory):
    harness.index(root_directory)
    (root_directory / "trip").rename(root_directory / "2024")
    assert scan_paths(
        harness, root_directory / "trip", root_directory / "2024", root_directory / "2024/blue.bmp"
    ) == {"moved": 2}

    (root_directory / "2024/blue.bmp").unlink()
    assert scan_paths(harness, root_directory / "2024/blue.bmp") == {"missing": 1}
    (root_directory / "2024/green.bmp").unlink()
    assert scan_paths(harness, root_directory / "2024") == {"missing": 1}


def test_partial_scan_handles_file_replaced_by_directory(harness, root_directory):
    harness.index(root_directory)
    (path := root_directory / "red.bmp").unlink()
    write_test_file(path / "gold.bmp", GOLD)
    assert scan_paths(harness, path) == {"added": 1, "missing": 1}

    shutil.rmtree(path)
    write_test_file(path, RED)
    assert scan_paths(harness, path) == {"added": 1, "missing": 1}


def test_partial_scan_tracks_added_and_deleted_links(harness, root_directory, tmp_path):
    harness.index(root_directory)
    (link := root_directory / "trip/disk").symlink_to(
        write_test_file(tmp_path / "disk/gold.bmp", GOLD).parent
    )
    assert scan_paths(harness, link) == {"added": 1, "unchanged": 2}
    assert scan_paths(
        harness, write_test_file(tmp_path / "disk/more.png", encode_noise_png(0))
    ) == {"added": 1}

    link.unlink()
    assert scan_paths(harness, link) == {"missing": 2}


def test_partial_scan_ignores_busy_files(harness, root_directory):
    harness.index(root_directory)
    busy_paths = [
        write_test_file(root_directory / "red.bmp", b"half"),
        write_test_file(root_directory / "new.bmp", b"half"),
    ]

    assert scan_paths(harness, root_directory, busy_paths=busy_paths) == {"unchanged": 2}
    assert scan_paths(harness, *busy_paths, busy_paths=busy_paths) == {}
    assert len(harness.get_colors()) == 3


def test_scan_accounts_for_every_directory_entry(harness, root_directory):
    for name in ("._red.bmp", "notes.txt", "bad.png", "set.zip", "draft.bmp", ".git/a.bmp"):
        write_test_file(root_directory / name, b"text")
    os.mkfifo(root_directory / "pipe.jpg")
    (root_directory / "dangling.jpg").symlink_to("nowhere")
    (root_directory / "again.bmp").symlink_to("red.bmp")

    for count_name in ("added", "unchanged"):
        assert harness.index(root_directory, exclude=["draft.*"]) == {
            count_name: 3,
            "failed": 1,
            "skipped": 6,
        }
        assert (harness.report.excluded, harness.report.ignored) == (
            1,
            [str(root_directory / ".git")],
        )
