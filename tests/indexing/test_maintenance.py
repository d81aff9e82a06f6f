import os
import shutil

import pytest

from colorcat.errors import InvalidValueError
from colorcat.indexing.maintenance import prune_catalog, relocate_directory
from tests.support.indexing import (
    GOLD,
    assert_catalog_consistent,
    edit_keeping_times,
    run_sql,
    unplug_drive,
    write_test_file,
)


def test_prune_deletes_missing_files_except_in_dry_run(harness, root_directory):
    harness.index(root_directory)
    (root_directory / "red.bmp").unlink()
    harness.index()
    (root_directory / "trip/blue.bmp").unlink()
    original_bytes = harness.repository.database.path.read_bytes()
    deleted_paths = [str(root_directory / "red.bmp"), str(root_directory / "trip/blue.bmp")]

    assert prune_catalog(harness.repository, dry_run=True).files == deleted_paths
    assert (
        prune_catalog(harness.repository, [root_directory / "trip"], dry_run=True).files
        == deleted_paths[1:]
    )
    assert harness.repository.database.path.read_bytes() == original_bytes
    assert prune_catalog(harness.repository).files == deleted_paths
    assert harness.repository.list_missing_paths() == []
    assert harness.index() == {"unchanged": 1}


def test_prune_deletes_offline_root_only_when_requested(harness, root_directory, tmp_path):
    harness.index(root_directory, write_test_file(tmp_path / "other/gold.bmp", GOLD).parent)
    unplug_drive(root_directory, leave_mount_point=True)

    for paths in ([], [tmp_path], [root_directory / "trip"]):
        report = prune_catalog(harness.repository, paths)
        assert (report.files, report.offline) == ([], [str(root_directory)])
    report = prune_catalog(harness.repository, [root_directory])
    assert (len(report.files), report.roots) == (3, [str(root_directory)])
    assert harness.index() == {"unchanged": 1}


def test_prune_does_not_allow_id_reuse(harness, root_directory):
    harness.index(root_directory)
    ids = harness.repository.list_ids_by_path()
    reconnect_drive = unplug_drive(root_directory)
    prune_catalog(harness.repository, [root_directory])
    assert_catalog_consistent(harness.repository)
    reconnect_drive()

    harness.index(root_directory)
    assert harness.repository.read_images(ids) == harness.repository.read_paths(ids) == []


@pytest.mark.parametrize("transfer", [os.rename, shutil.copytree])
def test_relocate_keeps_settings_and_avoids_rereading(harness, root_directory, tmp_path, transfer):
    for file in root_directory.rglob("*.bmp"):
        os.utime(file, (1_700_000_000, 1_700_000_000))
    harness.index(root_directory, k=4, exclude=[str(root_directory / "trip/blue.bmp")])
    transfer(root_directory, tmp_path / "new")

    assert relocate_directory(harness.repository, root_directory, tmp_path / "new") == 2
    assert list(harness.get_colors()) == ["new/red.bmp", "new/trip/green.bmp"]
    assert harness.index() == {"unchanged": 2}
    assert not harness.read_paths
    assert harness.get_roots()["new"].k == 4


def test_relocate_does_not_hide_edit(harness, root_directory, tmp_path):
    harness.index(root_directory)
    edit_keeping_times(root_directory / "red.bmp", GOLD)
    relocate_directory(harness.repository, root_directory, root_directory.rename(tmp_path / "new"))

    assert harness.index() == {"updated": 1, "unchanged": 2}


def test_relocate_merges_into_indexed_directory(harness, root_directory, tmp_path):
    shutil.copytree(root_directory, tmp_path / "new", ignore=shutil.ignore_patterns("blue.bmp"))
    harness.index(root_directory, tmp_path / "new")
    shutil.copy2(root_directory / "trip/blue.bmp", tmp_path / "new/trip")

    relocate_directory(harness.repository, root_directory, tmp_path / "new")
    assert harness.index() == {"unchanged": 3}
    assert list(harness.get_roots()) == ["new"]


def test_relocate_moves_subdirectory_by_exact_name(harness, root_directory, tmp_path):
    write_test_file(root_directory / "trip-2/gold.bmp", GOLD)
    harness.index(root_directory)

    assert (
        relocate_directory(
            harness.repository,
            root_directory / "trip",
            (root_directory / "trip").rename(tmp_path / "out"),
        )
        == 2
    )
    assert harness.index() == {"unchanged": 4}
    assert list(harness.get_roots()) == ["album", "out"]


def test_relocate_moves_root_into_its_subdirectory(harness, root_directory, tmp_path):
    harness.index(root_directory)
    root_directory.rename(tmp_path / "spare")
    root_directory.mkdir()

    relocate_directory(
        harness.repository, root_directory, (tmp_path / "spare").rename(root_directory / "trip")
    )
    assert harness.index() == {"unchanged": 3}


def test_relocate_and_prune_reject_unknown_paths(harness, root_directory, tmp_path):
    harness.index(root_directory)

    with pytest.raises(InvalidValueError, match="does not exist"):
        relocate_directory(harness.repository, root_directory, tmp_path / "typo")
    with pytest.raises(InvalidValueError, match="not in the catalog"):
        relocate_directory(harness.repository, tmp_path / "alb", root_directory)
    with pytest.raises(InvalidValueError, match="not in the catalog"):
        prune_catalog(harness.repository, [tmp_path / "alb"])


@pytest.mark.parametrize("was_already_deleted", [False, True])
def test_prune_erases_deleted_paths_from_catalog_file(harness, root_directory, was_already_deleted):
    secret_path = write_test_file(root_directory / "token=s3cr3t/s3cr3t.bmp", GOLD)
    harness.index(root_directory)
    secret_path.unlink()
    if was_already_deleted:  # Some builds of SQLite overwrite deleted rows by default.
        harness.index()
        script = "CREATE TABLE old AS SELECT zeroblob(9000), 's3cr3t'; DROP TABLE old"
        run_sql(harness.repository, f"PRAGMA secure_delete = OFF; {script}")
    catalog_path = harness.repository.database.path
    assert b"s3cr3t" in catalog_path.read_bytes()

    prune_catalog(harness.repository)
    assert b"s3cr3t" not in catalog_path.read_bytes()
    assert_catalog_consistent(harness.repository)


def test_prune_keeps_new_images_of_offline_root(harness, root_directory):
    harness.index(root_directory)
    unplug_drive(root_directory)
    write_test_file(root_directory / "new.bmp", GOLD)
    assert harness.index() == {"added": 1, "offline": 1}

    assert len(prune_catalog(harness.repository, [root_directory]).files) == 3
    assert harness.index() == {"unchanged": 1}
