import shutil

from tests.support.indexing import GREEN, RED, unplug_drive, write_test_file


def test_index_keeps_id_of_renamed_file(harness, root_directory):
    harness.index(root_directory)
    image_id = harness.repository.find_image_id(str(root_directory / "red.bmp"))
    (root_directory / "red.bmp").rename(root_directory / "trip/new.bmp")

    assert harness.index() == {"moved": 1, "unchanged": 2}
    assert harness.repository.find_image_id(str(root_directory / "trip/new.bmp")) == image_id
    assert not harness.decoded_paths
    assert harness.repository.list_missing_paths() == []


def test_index_detects_move_onto_existing_file(harness, root_directory):
    harness.index(root_directory)
    (root_directory / "red.bmp").replace(root_directory / "trip/blue.bmp")

    assert harness.index() == {"moved": 1, "unchanged": 1}
    assert harness.get_colors() == {"album/trip/blue.bmp": RED, "album/trip/green.bmp": GREEN}
    assert harness.repository.list_missing_paths() == []


def test_index_does_not_read_renamed_directory(harness, root_directory):
    harness.index(root_directory)
    (root_directory / "trip").rename(root_directory / "2024")

    assert harness.index() == {"moved": 2, "unchanged": 1}
    assert not harness.read_paths


def test_index_counts_renamed_root_as_moved(harness, root_directory):
    harness.index(root_directory)

    assert harness.index(root_directory.rename(root_directory.with_name("new"))) == {"moved": 3}
    assert not harness.read_paths
    assert list(harness.get_roots()) == ["new"]


def test_index_detects_move_from_unscanned_root(harness, root_directory, tmp_path):
    harness.index(root_directory)
    write_test_file(tmp_path / "best/red.bmp", RED)
    (root_directory / "red.bmp").unlink()

    assert harness.index(tmp_path / "best") == {"moved": 1}
    assert "album/red.bmp" not in harness.get_colors()


def test_index_counts_renamed_root_of_copies_as_moved(harness, tmp_path):
    for number in range(30):
        write_test_file(tmp_path / f"old/{number}.bmp", RED)
    harness.index(tmp_path / "old")

    assert harness.index((tmp_path / "old").rename(tmp_path / "new")) == {"moved": 30}
    assert list(harness.get_roots()) == ["new"]


def test_index_counts_backup_of_offline_root_as_added(harness, root_directory, tmp_path):
    harness.index(root_directory)
    shutil.copytree(root_directory, tmp_path / "backup")
    unplug_drive(root_directory)

    assert harness.index(tmp_path / "backup") == {"added": 3}
    assert len(harness.get_colors()) == 6
