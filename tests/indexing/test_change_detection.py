import io
import os
import shutil
import zipfile

import pytest
from PIL import Image

from colorcat.indexing.change_detection import (
    RootIds,
    has_file_changed,
    is_analysis_current,
    is_remounted_or_restored,
)
from colorcat.sources.fingerprint import FileFingerprint
from colorcat.storage import file_repository
from colorcat.storage.records import DirectoryId
from colorcat.workers.hashing import MIN_SAMPLED_FILE_SIZE, compute_content_hash
from tests.support.indexing import (
    BLUE,
    GOLD,
    RED,
    edit_keeping_times,
    encode_solid_bmp,
    list_active_images,
    restore_from_copy,
    run_sql,
    write_test_file,
)

OPERATIONS = {
    "none": (lambda path: None, False),
    "touch": (lambda path: os.utime(path, (1, 1)), False),
    "chmod": (lambda path: path.chmod(0o600), False),
    "rewrite with the same bytes": (lambda path: write_test_file(path, RED), False),
    "restore the root": (lambda path: restore_from_copy(path.parent), False),
    "delete": (lambda path: path.unlink(), False),
    "resize": (lambda path: write_test_file(path, encode_solid_bmp(RED, (9, 9))), True),
    "edit keeping size and mtime": (lambda path: edit_keeping_times(path, GOLD), True),
}


@pytest.mark.parametrize(("operation", "expected"), OPERATIONS.values(), ids=OPERATIONS)
def test_has_file_changed_agrees_with_index(harness, root_directory, operation, expected):
    path = root_directory / "red.bmp"
    harness.index(root_directory)
    operation(path)

    assert has_file_changed(harness.repository, str(path)) is expected
    assert ("updated" in harness.index()) is expected
    assert not has_file_changed(harness.repository, str(path))


def test_has_file_changed_detects_archive_edit_keeping_size_and_mtime(harness, tmp_path):
    for name, color in {"set.zip": RED, "edited.zip": GOLD}.items():
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("a.bmp", encode_solid_bmp(color))
    harness.index(tmp_path / "set.zip")
    location = f"{tmp_path / 'set.zip'}!/a.bmp"
    assert not has_file_changed(harness.repository, location)

    edit_keeping_times(tmp_path / "set.zip", (tmp_path / "edited.zip").read_bytes())
    assert has_file_changed(harness.repository, location)
    assert harness.index() == {"updated": 1}


def test_index_does_not_read_unchanged_files(harness, root_directory):
    assert harness.index(root_directory) == {"added": 3}
    original_bytes = harness.repository.database.path.read_bytes()

    assert harness.index(root_directory) == {"unchanged": 3}
    assert harness.index() == {"unchanged": 3}
    assert not harness.read_paths
    assert harness.repository.database.path.read_bytes() == original_bytes


def replace_keeping_times(path, color):
    replacement_path = write_test_file(path.with_name("replacement"), color)
    shutil.copystat(path, replacement_path)
    replacement_path.replace(path)


@pytest.mark.parametrize("change", [write_test_file, edit_keeping_times, replace_keeping_times])
def test_index_detects_edit_that_keeps_size(harness, root_directory, change):
    harness.index(root_directory)
    change(root_directory / "red.bmp", GOLD)

    assert harness.index() == {"updated": 1, "unchanged": 2}
    assert harness.get_colors()["album/red.bmp"] == GOLD


def test_index_detects_swapped_directories_with_equal_metadata(harness, tmp_path):
    first_path, second_path = (
        write_test_file(tmp_path / "p/a/x.bmp", RED),
        write_test_file(tmp_path / "p/b/x.bmp", BLUE),
    )
    shutil.copystat(first_path, second_path)
    harness.index(tmp_path / "p")
    first_path.parent.rename(tmp_path / "spare")
    second_path.parent.rename(first_path.parent)
    (tmp_path / "spare").rename(second_path.parent)

    harness.index()
    assert harness.get_colors() == {"p/a/x.bmp": BLUE, "p/b/x.bmp": RED}
    assert not harness.decoded_paths


def test_index_does_not_decode_touched_file(harness, root_directory):
    harness.index(root_directory)
    os.utime(root_directory / "red.bmp", (1, 1))

    assert harness.index() == {"unchanged": 3}
    assert not harness.decoded_paths
    harness.index()
    assert not harness.read_paths


def test_index_distinguishes_large_files_that_differ_in_one_pixel(harness, tmp_path):
    image = Image.new("RGB", (2000, 1500), "white")
    image.save(write_test_file(tmp_path / "p/a.tif", b""))
    image.putpixel((777, 555), (255, 0, 0))
    image.save(tmp_path / "p/b.tif")

    harness.index(tmp_path / "p")
    assert harness.repository.list_duplicate_groups() == []


def test_index_detects_edit_outside_hash_samples(harness, tmp_path):
    def encode_raw_file(color):
        image = Image.new("RGB", (1500, 1000), "white")
        image.paste(color, (0, 507, 1500, 509))
        image.save(file := io.BytesIO(), "BMP")
        return file.getvalue()

    red_bytes, blue_bytes = encode_raw_file(RED), encode_raw_file(BLUE)
    assert len(red_bytes) > MIN_SAMPLED_FILE_SIZE
    assert (
        len(
            {
                compute_content_hash(io.BytesIO(content), "a.dng", len(content))
                for content in (red_bytes, blue_bytes)
            }
        )
        == 1
    )
    write_test_file(tmp_path / "p/copy.dng", red_bytes)
    edited_path = write_test_file(tmp_path / "p/edited.dng", red_bytes)
    harness.index(tmp_path / "p")
    edit_keeping_times(edited_path, blue_bytes)

    assert harness.index() == {"updated": 1, "unchanged": 1}
    assert [image.palette.colors[1].hex for image in list_active_images(harness.repository)] == [
        RED,
        BLUE,
    ]


def test_index_does_not_read_root_restored_with_new_inodes(harness, root_directory):
    harness.index(root_directory)
    restore_from_copy(root_directory)

    assert harness.index() == {"unchanged": 3}
    assert not harness.read_paths
    edit_keeping_times(root_directory / "red.bmp", GOLD)
    assert harness.index() == {"updated": 1, "unchanged": 2}


PRECISE_MTIME_NS, COARSE_MTIME_NS = 1_700_000_000_123_456_789, 1_700_000_000_000_000_000


@pytest.mark.parametrize(
    ("mtime_ns", "ctime_ns", "inode", "root_id", "expected"),
    [
        pytest.param(COARSE_MTIME_NS, 5, 8, (1, 2), True, id="FAT mounted again"),
        pytest.param(PRECISE_MTIME_NS, 5, 8, (9, 2), True, id="share mounted again"),
        pytest.param(PRECISE_MTIME_NS, 5, 8, (1, 2), False, id="copy made in the same tick"),
        pytest.param(PRECISE_MTIME_NS, 6, 7, (9, 2), False, id="edited while on another machine"),
        pytest.param(PRECISE_MTIME_NS, 6, 8, (9, 2), False, id="replaced while on another machine"),
        pytest.param(
            COARSE_MTIME_NS, 6, 8, (1, 3), False, id="another release of a data set unpacked"
        ),
    ],
)
def test_is_remounted_or_restored_accepts_only_explained_differences(
    mtime_ns, ctime_ns, inode, root_id, expected
):
    old_fingerprint, new_fingerprint = (
        FileFingerprint(100, mtime_ns, 5, 7),
        FileFingerprint(100, mtime_ns, ctime_ns, inode),
    )
    assert (
        is_remounted_or_restored(
            old_fingerprint, new_fingerprint, RootIds(DirectoryId(1, 2), DirectoryId(*root_id))
        )
        is expected
    )


def test_index_replaces_analyses_of_older_algorithm_version(harness, root_directory):
    write_test_file(root_directory / "empty.jpg", b"")
    harness.index(root_directory)
    run_sql(harness.repository, "UPDATE analyses SET method = 0; UPDATE files SET method = 0")
    run_sql(harness.repository, "UPDATE rejections SET decoders = 'older'")

    assert len(harness.get_colors()) == 3
    assert not is_analysis_current(harness.repository, str(root_directory / "red.bmp"))
    assert harness.index() == {"updated": 3, "failed": 1}
    assert len(harness.decoded_paths) == 4
    assert is_analysis_current(harness.repository, str(root_directory / "red.bmp"))
    assert harness.get_colors()["album/red.bmp"] == RED


def test_index_retries_failure_when_decoders_change(harness, root_directory, monkeypatch):
    write_test_file(root_directory / "future.png", b"\x89PNG\r\n\x1a\n of an unsupported variant")
    harness.index(root_directory)
    harness.index()
    assert not harness.read_paths

    monkeypatch.setattr(file_repository, "get_decoder_signature", lambda: "newer")
    assert harness.index() == {"unchanged": 3, "failed": 1}
    assert harness.read_paths == {"album/future.png"}
