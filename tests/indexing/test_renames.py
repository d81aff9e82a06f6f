"""Preservation of metadata when files are renamed, moved or replaced."""

import os
import shutil

import pytest
from PIL import Image, ImageEnhance

from colorcat.api.metadata import set_metadata
from colorcat.indexing.maintenance import prune_catalog, relocate_directory
from tests.support.indexing import (
    GOLD,
    RED,
    list_active_images,
    run_sql,
    unplug_drive,
    write_test_file,
)

LABELS = {"album/red.bmp": "red", "album/trip/green.bmp": "green", "album/trip/blue.bmp": "blue"}


def label_images(harness, labels):
    for path, value in labels.items():
        set_metadata(harness.repository, harness.base_directory / path, {"id": value})


def get_labels(harness):
    return {
        harness.to_relative_path(image.path): image.metadata.get("id")
        for image in list_active_images(harness.repository)
    }


@pytest.fixture
def labeled_harness(harness, root_directory):
    harness.index(root_directory)
    label_images(harness, LABELS)
    return harness


def test_metadata_survives_move_and_later_edit(labeled_harness, root_directory):
    (root_directory / "red.bmp").rename(root_directory / "trip/moved.bmp")
    assert labeled_harness.index() == {"moved": 1, "unchanged": 2}
    write_test_file(root_directory / "temporary", GOLD).replace(root_directory / "trip/moved.bmp")

    assert labeled_harness.index() == {"updated": 1, "unchanged": 2}
    assert get_labels(labeled_harness)["album/trip/moved.bmp"] == "red"


def test_metadata_follows_swapped_files(labeled_harness, root_directory):
    (root_directory / "red.bmp").rename(root_directory / "temporary")
    (root_directory / "trip/blue.bmp").rename(root_directory / "red.bmp")
    (root_directory / "temporary").rename(root_directory / "trip/blue.bmp")

    assert labeled_harness.index() == {"moved": 2, "unchanged": 1}
    assert get_labels(labeled_harness) == LABELS | {
        "album/red.bmp": "blue",
        "album/trip/blue.bmp": "red",
    }


def test_metadata_follows_renumbered_files(labeled_harness, root_directory):
    (root_directory / "trip/blue.bmp").rename(root_directory / "trip/last.bmp")
    (root_directory / "trip/green.bmp").rename(root_directory / "trip/blue.bmp")
    (root_directory / "red.bmp").rename(root_directory / "trip/green.bmp")

    assert labeled_harness.index() == {"moved": 3}
    assert get_labels(labeled_harness) == {
        "album/trip/green.bmp": "red",
        "album/trip/blue.bmp": "green",
        "album/trip/last.bmp": "blue",
    }


def test_metadata_is_preserved_for_edited_file_and_backup(labeled_harness, root_directory):
    (root_directory / "red.bmp").rename(root_directory / "backup.bmp")
    write_test_file(root_directory / "red.bmp", GOLD)

    labeled_harness.index()

    assert get_labels(labeled_harness) == LABELS | {"album/backup.bmp": "red"}


def test_metadata_is_preserved_when_backup_is_overwritten(labeled_harness, root_directory):
    write_test_file(root_directory / "backup.bmp", (9, 9, 9))
    labeled_harness.index()
    label_images(labeled_harness, {"album/backup.bmp": "outdated"})
    (root_directory / "red.bmp").replace(root_directory / "backup.bmp")
    write_test_file(root_directory / "red.bmp", GOLD)

    labeled_harness.index()

    assert get_labels(labeled_harness) == LABELS | {"album/backup.bmp": "red"}


def test_metadata_is_preserved_when_one_hard_link_is_replaced(labeled_harness, root_directory):
    (root_directory / "link.bmp").hardlink_to(root_directory / "red.bmp")
    labeled_harness.index()
    label_images(labeled_harness, {"album/link.bmp": "link"})
    write_test_file(root_directory / "temporary", GOLD).replace(root_directory / "red.bmp")

    labeled_harness.index()

    assert get_labels(labeled_harness) == LABELS | {"album/link.bmp": "link"}


def test_metadata_survives_replacement_by_cataloged_edit(labeled_harness, root_directory):
    write_test_file(root_directory / "edit.bmp", GOLD)
    labeled_harness.index()
    (root_directory / "edit.bmp").replace(root_directory / "red.bmp")

    labeled_harness.index()

    assert get_labels(labeled_harness) == LABELS


@pytest.mark.parametrize("keeps_inodes", [True, False])
def test_metadata_of_identical_files_is_not_exchanged(harness, tmp_path, keeps_inodes):
    for name in "cab":  # The ids are not in path order.
        write_test_file(tmp_path / f"root/old/{name}.bmp", RED)
        harness.index(tmp_path / "root")
    label_images(harness, {f"root/old/{name}.bmp": name for name in "abc"})
    if keeps_inodes:
        (tmp_path / "root/old").rename(tmp_path / "root/new")
    else:
        shutil.copytree(tmp_path / "root/old", tmp_path / "root/new", copy_function=shutil.copy)
        shutil.rmtree(tmp_path / "root/old")

    harness.index()

    assert get_labels(harness) == {f"root/new/{name}.bmp": name for name in "abc"}


def test_metadata_follows_edit_plus_rename_but_not_reused_inode(
    harness, tmp_path, sample_directory
):
    def save_sample_image(name, path, brightness=1.0):
        with Image.open(sample_directory / name) as image:
            ImageEnhance.Brightness(image.reduce(2)).enhance(brightness).save(path)

    (root := tmp_path / "root").mkdir()
    save_sample_image("astronaut.jpg", root / "a.jpg")
    save_sample_image("bridge.jpg", root / "b.jpg")
    harness.index(root)
    label_images(harness, {"root/a.jpg": "astronaut", "root/b.jpg": "bridge"})
    save_sample_image("astronaut.jpg", root / "edited.jpg", brightness=1.1)
    os.remove(root / "a.jpg")
    save_sample_image("autumn-hills.jpg", (root / "b.jpg").rename(root / "unrelated.jpg"))

    assert harness.index() == {"moved": 1, "added": 1, "missing": 1}
    assert get_labels(harness) == {"root/edited.jpg": "astronaut", "root/unrelated.jpg": None}


def test_metadata_survives_corruption_and_absence(labeled_harness, root_directory):
    write_test_file(root_directory / "red.bmp", b"BM truncated")
    labeled_harness.index()
    os.remove(root_directory / "red.bmp")
    labeled_harness.index()
    write_test_file(root_directory / "restored.bmp", RED)

    labeled_harness.index()

    assert get_labels(labeled_harness)["album/restored.bmp"] == "red"


def test_metadata_survives_offline_drive(labeled_harness, root_directory):
    unplug_drive(root_directory)
    labeled_harness.index()
    prune_catalog(labeled_harness.repository)
    assert get_labels(labeled_harness) == LABELS


@pytest.mark.parametrize("is_target_indexed", [False, True])
def test_metadata_survives_relocation(labeled_harness, root_directory, is_target_indexed):
    target = shutil.copytree(root_directory, root_directory.with_name("new"))
    if is_target_indexed:
        labeled_harness.index(target)

    relocate_directory(labeled_harness.repository, root_directory, target)

    expected = {path.replace("album", "new"): label for path, label in LABELS.items()}
    assert get_labels(labeled_harness) == expected


def test_prune_keeps_images_with_metadata_by_default(labeled_harness, root_directory):
    set_metadata(labeled_harness.repository, root_directory / "red.bmp", {"id": None})
    set_metadata(
        labeled_harness.repository, root_directory / "trip/blue.bmp", {"note": "only here"}
    )
    os.remove(root_directory / "red.bmp")
    os.remove(root_directory / "trip/blue.bmp")

    report = prune_catalog(labeled_harness.repository)

    assert (report.files, report.kept) == (
        [str(root_directory / "red.bmp")],
        [str(root_directory / "trip/blue.bmp")],
    )
    assert labeled_harness.repository.metadata.list_keys() == ["id", "note"]

    report = prune_catalog(labeled_harness.repository, forget_metadata=True)

    assert (report.files, report.kept) == ([str(root_directory / "trip/blue.bmp")], [])
    assert labeled_harness.repository.metadata.list_keys() == ["id"]
    assert run_sql(labeled_harness.repository, "SELECT value FROM metadata_values") == [("green",)]


def test_prune_of_named_offline_root_preserves_metadata(labeled_harness, root_directory):
    root_directory.rename(root_directory.with_name("away"))

    assert len(prune_catalog(labeled_harness.repository, [root_directory]).kept) == 3

    assert get_labels(labeled_harness) == {}
    labeled_harness.index(root_directory.with_name("away").rename(root_directory))
    assert get_labels(labeled_harness) == LABELS
