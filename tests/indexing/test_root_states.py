import os
import shutil

import pytest

from colorcat.indexing.maintenance import prune_catalog
from tests.support.indexing import GOLD, unplug_drive, write_test_file


def deny_access(monkeypatch, directory):
    scandir = os.scandir

    def scandir_with_denial(path):
        if path == str(directory):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scandir_with_denial)


def test_index_marks_deleted_file_missing_until_restored(harness, root_directory):
    harness.index(root_directory)
    reconnect_drive = unplug_drive(root_directory / "trip")

    assert harness.index() == {"unchanged": 1, "missing": 2}
    assert list(harness.get_colors()) == ["album/red.bmp"]
    assert harness.index() == {"unchanged": 1}
    assert len(harness.repository.list_missing_paths()) == 2
    reconnect_drive()
    assert harness.index() == {"unchanged": 1, "added": 2}
    assert not harness.read_paths


@pytest.mark.parametrize("leave_mount_point", [False, True])
def test_index_marks_absent_or_empty_root_offline(harness, root_directory, leave_mount_point):
    harness.index(root_directory)
    reconnect_drive = unplug_drive(root_directory, leave_mount_point=leave_mount_point)

    assert harness.index() == harness.index(root_directory) == {"offline": 1}
    assert len(harness.get_colors()) == 3
    assert harness.get_roots()["album"].offline
    reconnect_drive()
    assert harness.index() == {"unchanged": 3}
    assert not harness.read_paths
    assert not harness.get_roots()["album"].offline


def test_index_marks_unreadable_root_offline(harness, root_directory, monkeypatch):
    harness.index(root_directory)
    deny_access(monkeypatch, root_directory)

    assert harness.index() == {"offline": 1}
    assert len(harness.get_colors()) == 3


def test_index_reports_unreadable_directory_and_keeps_its_images(
    harness, root_directory, monkeypatch
):
    harness.index(root_directory)
    deny_access(monkeypatch, root_directory / "trip")

    assert harness.index() == {"unchanged": 1, "failed": 1}
    assert harness.get_failure_reasons() == {"album/trip": "permission denied"}
    assert len(harness.get_colors()) == 3


def test_index_does_not_mark_new_empty_root_offline(harness, tmp_path):
    (tmp_path / "new").mkdir()
    assert harness.index(tmp_path / "new") == {}


@pytest.mark.parametrize("leave_mount_point", [False, True])
def test_index_marks_only_nested_mount_point_offline(
    harness, root_directory, monkeypatch, leave_mount_point
):
    def stat_with_a_mount(path, stat=os.stat, **options):
        stat_result = stat(path, **options)
        is_mounted = str(path).startswith(str(root_directory / "trip"))
        return (
            os.stat_result((*stat_result[:2], 999, *stat_result[3:])) if is_mounted else stat_result
        )

    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", stat_with_a_mount)
        assert harness.index(root_directory) == {"added": 3}
    reconnect_drive = unplug_drive(root_directory / "trip", leave_mount_point=leave_mount_point)

    assert harness.index() == {"unchanged": 1, "offline": 1}
    assert prune_catalog(harness.repository, [root_directory]).files == []
    reconnect_drive()
    assert harness.index() == {"unchanged": 3}


def test_index_marks_single_files_on_unplugged_drive_offline(harness, root_directory):
    harness.index(*root_directory.glob("trip/*"))
    unplug_drive(root_directory)

    assert harness.index() == {"offline": 1}
    assert prune_catalog(harness.repository).files == []
    assert len(prune_catalog(harness.repository, [root_directory / "trip"]).files) == 2
    assert harness.get_colors() == {}


@pytest.mark.parametrize("file_name", [".DS_Store", "Thumbs.db", "trip/desktop.ini", "stray.bmp"])
def test_index_marks_mount_point_without_cataloged_images_offline(
    harness, root_directory, file_name
):
    harness.index(root_directory)
    reconnect_drive = unplug_drive(root_directory, leave_mount_point=True)
    write_test_file(
        root_directory / file_name, GOLD if file_name == "stray.bmp" else b"\0\0\0\1Bud1"
    )
    assert prune_catalog(harness.repository).files == []

    for _ in range(2):  # A file added in the first run is no evidence in the second.
        assert "missing" not in harness.index()
        assert harness.report.offline == [str(root_directory)]
        assert harness.get_roots()["album"].offline
        assert prune_catalog(harness.repository).files == []
    harness.index(changed_paths=[str(root_directory / "red.bmp"), str(root_directory / "trip")])
    assert harness.repository.list_missing_paths() == []
    shutil.rmtree(root_directory)
    reconnect_drive()
    assert harness.index() == {"unchanged": 3} | ({"missing": 1} if "bmp" in file_name else {})
    assert not harness.get_roots()["album"].offline


def test_index_keeps_root_online_when_all_images_are_replaced(harness, root_directory):
    harness.index(root_directory)
    for file in list(root_directory.rglob("*.bmp")):
        file.unlink()
    write_test_file(root_directory / "new.bmp", GOLD)

    assert harness.index() == {"added": 1, "missing": 3}


@pytest.mark.parametrize("scans_new_file_first", [False, True])
def test_index_marks_empty_root_online_when_files_are_added(
    harness, root_directory, scans_new_file_first
):
    harness.index(root_directory)
    shutil.rmtree(root_directory / "trip")
    (root_directory / "red.bmp").unlink()
    assert harness.index() == {"offline": 1}
    new_path = write_test_file(root_directory / "new.bmp", GOLD)
    if scans_new_file_first:
        assert harness.index(new_path) == {"added": 1}

    assert harness.index() == {"unchanged" if scans_new_file_first else "added": 1, "missing": 3}
    assert not harness.get_roots()["album"].offline


def test_index_keeps_mount_point_online_when_all_images_are_renamed(
    harness, root_directory, monkeypatch
):
    monkeypatch.setattr(os.path, "ismount", lambda path: True)
    harness.index(root_directory)
    (root_directory / "red.bmp").unlink()
    shutil.copytree(root_directory / "trip", root_directory / "2024")
    shutil.rmtree(root_directory / "trip")

    assert harness.index() == {"moved": 2, "missing": 1}
    assert not harness.get_roots()["album"].offline


@pytest.mark.parametrize("extra_files", [[], [".DS_Store", "Thumbs.db"]])
def test_index_keeps_single_files_and_link_targets_of_unmounted_drive(
    harness, root_directory, tmp_path, extra_files
):
    (root_directory / "link").symlink_to(write_test_file(tmp_path / "disk/gold.bmp", GOLD).parent)
    harness.index(root_directory, write_test_file(tmp_path / "card/single.bmp", GOLD))
    for drive in (root_directory, tmp_path / "card"):
        unplug_drive(drive, leave_mount_point=True)
        for name in extra_files:
            write_test_file(drive / name, b"text")

    assert harness.index().keys() <= {"offline", "skipped"}
    assert prune_catalog(harness.repository).files == []
    assert len(harness.get_colors()) == 5


@pytest.mark.parametrize("relative_path", ["new", "new/stray.bmp"])
def test_index_of_new_file_keeps_unmounted_root_offline(harness, root_directory, relative_path):
    harness.index(root_directory)
    unplug_drive(root_directory, leave_mount_point=True)
    write_test_file(root_directory / "new/stray.bmp", GOLD)

    assert harness.index(root_directory / relative_path) == {"added": 1, "offline": 1}
    assert prune_catalog(harness.repository).files == []
    assert harness.index() == {"unchanged": 1, "offline": 1}
    assert len(harness.get_colors()) == 4


def test_new_nested_root_keeps_unmounted_root_offline(harness, root_directory):
    harness.index(root_directory)
    unplug_drive(root_directory, leave_mount_point=True)
    write_test_file(root_directory / "new/stray.bmp", GOLD)

    harness.index(root_directory / "new", k=8)
    harness.index()
    assert prune_catalog(harness.repository).files == []


def test_single_file_roots_are_offline_when_all_are_absent(harness, root_directory):
    harness.index(*root_directory.rglob("*.bmp"))
    directories = {
        file.parent
        for file in root_directory.rglob("*.bmp")
        if len([*file.parent.glob("*.bmp")]) > 1
    }
    unplug_drive(root_directory, leave_mount_point=True)
    for directory in directories:
        directory.mkdir(exist_ok=True)
        (directory / "NOT_MOUNTED").touch()

    harness.index()
    assert directories
    assert prune_catalog(harness.repository).files == []
