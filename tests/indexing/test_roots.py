import os
import shutil
from pathlib import Path

import pytest

from colorcat.indexing import roots
from colorcat.indexing.maintenance import prune_catalog
from tests.support.indexing import (
    BLUE,
    GOLD,
    GREEN,
    RED,
    encode_noise_png,
    run_sql,
    write_test_file,
)


def get_palette_sizes(harness):
    return {path: len(palette) for path, palette in harness.get_palettes().items()}


def test_index_deduplicates_overlapping_relative_and_linked_paths(
    harness, root_directory, monkeypatch
):
    monkeypatch.chdir(root_directory)
    Path("../shortcut").symlink_to(root_directory)

    assert harness.index("trip") == {"added": 2}
    assert harness.index(".", "trip/../trip/", "../shortcut", "red.bmp") == {
        "added": 1,
        "unchanged": 2,
    }
    assert harness.index() == {"unchanged": 3}


def test_index_skips_internal_links_and_cycles(harness, root_directory):
    write_test_file(root_directory.parent / "private.bmp", GOLD)
    for name, target in {
        "again": "trip",
        "red-again.bmp": "red.bmp",
        "trip/up": "..",
        "trip/out": "../..",
        "itself": "itself",
        "dangling.jpg": "nowhere",
    }.items():
        (root_directory / name).symlink_to(target)

    assert harness.index(root_directory) == {"added": 3, "skipped": 6}


def test_index_skips_links_to_cataloged_images(harness, root_directory, tmp_path):
    harness.index(root_directory)
    (tmp_path / "results").mkdir()
    (tmp_path / "results/001-red.bmp").symlink_to(root_directory / "red.bmp")

    assert harness.index(tmp_path / "results") == {"skipped": 1}
    assert harness.index() == {"unchanged": 3, "skipped": 1}


def test_index_lists_link_target_once_while_any_link_exists(harness, root_directory, tmp_path):
    write_test_file(tmp_path / "disk/gold.bmp", GOLD)
    write_test_file(root_directory / ".annex/objects/blob", encode_noise_png(0))
    links = {"one": "../disk", "two": "../disk", "annexed.png": ".annex/objects/blob"}
    for name, target in links.items():
        (root_directory / name).symlink_to(target)

    assert harness.index(root_directory) == {"added": 5, "skipped": 1}
    assert harness.get_colors()["disk/gold.bmp"] == GOLD
    (root_directory / "one").unlink()
    assert harness.index() == {"unchanged": 5}
    (root_directory / "two").unlink()
    (root_directory / "annexed.png").unlink()
    assert harness.index() == {"unchanged": 3, "missing": 2}
    assert list(harness.get_roots()) == ["album"]


def test_new_root_replaces_link_targets_inside_it(harness, root_directory, tmp_path):
    (root_directory / "link.bmp").symlink_to(write_test_file(tmp_path / "disk/gold.bmp", GOLD))
    (root_directory / "more").symlink_to(
        write_test_file(tmp_path / "disk/more/noise.png", encode_noise_png(0)).parent
    )
    harness.index(root_directory)

    assert harness.index(tmp_path / "disk") == {"unchanged": 2}
    (root_directory / "link.bmp").unlink()
    (root_directory / "more").unlink()
    assert harness.index() == {"unchanged": 5}
    assert harness.index() == {"unchanged": 5}


def test_index_marks_unplugged_link_target_offline(harness, root_directory, tmp_path):
    (root_directory / "disk").symlink_to(write_test_file(tmp_path / "disk/gold.bmp", GOLD).parent)
    harness.index(root_directory)
    (tmp_path / "disk").rename(tmp_path / "unplugged")

    assert harness.index() == {"unchanged": 3, "offline": 1, "skipped": 1}
    assert "disk/gold.bmp" in harness.get_colors()


def test_index_relocates_root_replaced_by_link(harness, root_directory, tmp_path):
    harness.index(root_directory)
    root_directory.symlink_to(root_directory.rename(tmp_path / "moved"))

    assert harness.index(root_directory) == {"unchanged": 3}
    assert list(harness.get_roots()) == ["moved"]


def test_index_ignores_system_directories_only_below_root(harness, tmp_path):
    root = tmp_path / ".hidden-root"
    skipped_names = [
        "._mine.bmp",
        ".Trash-1000/a.bmp",
        "$RECYCLE.BIN/a.bmp",
        "trip/@eaDir/a.bmp",
        "#recycle/a.bmp",
        "Lightroom Previews.lrdata/a.bmp",
        "My.photoslibrary/resources/derivatives/a.bmp",
    ]
    indexed_names = [
        "mine.bmp",
        ".dot.bmp",
        "thumbnails/a.bmp",
        "My.photoslibrary/originals/0/a.bmp",
    ]
    for name in skipped_names + indexed_names:
        write_test_file(root / name, RED)
    os.mkfifo(root / "pipe.jpg")

    harness.index(root)
    assert set(harness.get_colors()) == {f".hidden-root/{name}" for name in indexed_names}
    assert harness.index(root / ".Trash-1000") == {"added": 1}
    assert harness.index() == {"unchanged": 5, "skipped": 2}


def test_index_ignores_catalog_file_inside_root(harness, root_directory, tmp_path):
    assert harness.index(tmp_path) == {"added": 3}
    assert harness.index() == {"unchanged": 3}


def test_index_counts_placeholder_and_keeps_its_image(harness, root_directory):
    harness.index(root_directory)
    (root_directory / "red.bmp").unlink()
    write_test_file(root_directory / ".red.bmp.icloud", b"bplist")
    write_test_file(root_directory / ".new.jpg.icloud", b"bplist")

    assert harness.index() == {"unchanged": 2, "placeholders": 2}
    assert prune_catalog(harness.repository).files == []
    assert "album/red.bmp" in harness.get_colors()


@pytest.mark.parametrize(
    "pattern",
    [
        "trip",
        "trip/",
        "trip/*",
        "*/trip",
        "**/trip/**",
        "./album/trip",
        "{root}/trip",
        "[bg]*.bmp",
    ],
)
def test_index_normalizes_and_stores_exclusion(harness, root_directory, pattern, monkeypatch):
    monkeypatch.chdir(root_directory.parent)

    assert harness.index(root_directory, exclude=[pattern.format(root=root_directory)]) == {
        "added": 1
    }
    monkeypatch.chdir(root_directory)
    assert harness.index() == {"unchanged": 1}
    assert harness.index(root_directory) == {"unchanged": 1}


def test_exclusions_accumulate_until_cleared(harness, root_directory):
    harness.index(root_directory)

    assert harness.index(root_directory, exclude=["red.*"]) == {"unchanged": 2, "missing": 1}
    assert harness.index(root_directory, exclude=["blue.*"]) == {"unchanged": 1, "missing": 1}
    assert harness.index(root_directory / "trip") == {"unchanged": 1}
    assert harness.index(root_directory / "trip", k=3) == {"updated": 1}
    assert harness.index(root_directory, exclude=[""]) == {"added": 2, "unchanged": 1}


def test_index_uses_stored_k_of_innermost_root(harness, tmp_path):
    for seed, name in enumerate(["a/1.png", "a/2.png", "a/logos/3.png", "b/4.png"]):
        write_test_file(tmp_path / name, encode_noise_png(seed))
    harness.index(tmp_path / "a", tmp_path / "b", k=8)

    assert harness.index(tmp_path / "a/logos", tmp_path / "a/2.png", k=3) == {"updated": 2}
    write_test_file(tmp_path / "a/logos/5.png", encode_noise_png(5))
    assert harness.index() == {"added": 1, "unchanged": 4}
    assert list(get_palette_sizes(harness).values()) == [8, 3, 3, 3, 8]
    assert harness.index(tmp_path / "a", k=5) == {"updated": 4}
    assert list(get_palette_sizes(harness).values()) == [5, 5, 5, 5, 8]
    assert run_sql(harness.repository, "SELECT count(*) FROM analyses") == [(5,)]


def test_index_of_subdirectory_creates_no_root(harness, root_directory):
    harness.index(root_directory)
    write_test_file(root_directory / "new/gold.bmp", GOLD)

    assert harness.index(root_directory / "new") == {"added": 1}
    shutil.rmtree(root_directory / "new")
    assert harness.index() == {"unchanged": 3, "missing": 1}


def test_index_rescans_single_files_without_siblings(harness, root_directory):
    green_path, blue_path = root_directory / "trip/green.bmp", root_directory / "trip/blue.bmp"
    lines = [str(green_path), str(root_directory / "typo.bmp"), str(green_path)]

    assert harness.index(root_directory / "red.bmp", list_entries=lines) == {
        "added": 2,
        "failed": 1,
    }
    write_test_file(root_directory / "red.bmp", GOLD)
    green_path.unlink()
    assert harness.index() == {"updated": 1, "missing": 1}
    write_test_file(green_path, GREEN)
    assert harness.index(list_entries=[]) == {}
    assert harness.index(blue_path.parent) == {"added": 2}
    assert harness.get_colors() == {
        "album/red.bmp": GOLD,
        "album/trip/blue.bmp": BLUE,
        "album/trip/green.bmp": GREEN,
    }


def test_directory_root_replaces_single_file_roots(harness, root_directory):
    harness.index(*root_directory.rglob("*.bmp"))
    assert harness.index(root_directory) == {"unchanged": 3}
    shutil.rmtree(root_directory / "trip")

    assert harness.index() == {"unchanged": 1, "missing": 2}


def test_index_resolves_bind_mount_to_existing_root(harness, root_directory, monkeypatch):
    harness.index(root_directory)
    root_directory.with_name("bound").symlink_to(root_directory)
    # An unresolved link behaves like a bind mount.
    monkeypatch.setattr(roots, "canonicalize_location", str)

    assert harness.index(root_directory.with_name("bound")) == {"unchanged": 3}
    assert harness.index(root_directory.with_name("bound") / "trip") == {"unchanged": 2}


def test_index_marks_deleted_link_target_missing(harness, root_directory, tmp_path):
    write_test_file(tmp_path / "disk/other.txt", b"text")
    (root_directory / "link.bmp").symlink_to(write_test_file(tmp_path / "disk/gold.bmp", GOLD))
    harness.index(root_directory)
    (tmp_path / "disk/gold.bmp").unlink()

    assert harness.index() == {"unchanged": 3, "missing": 1, "skipped": 1}
