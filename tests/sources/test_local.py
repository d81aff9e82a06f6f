import json
import os
from types import SimpleNamespace

import pytest

from colorcat.sources import local
from colorcat.sources.exclusions import MANIFEST_FILENAME, Exclusions
from tests.support.sources import walk_directory, write_files


def test_walker_splits_large_directory_into_sorted_listings(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "MAX_LISTING_LENGTH", 4)
    names = sorted(f"{number}.jpg" for number in range(11))
    for name in names:
        (tmp_path / name).write_text(name)

    listings = sorted(local.DirectoryWalker(str(tmp_path), Exclusions(str(tmp_path), ()), ()))
    assert [name for listing in listings for name in listing.names] == names
    file_sizes = [fingerprint.size for listing in listings for fingerprint in listing.fingerprints]
    assert file_sizes == list(map(len, names))


def test_list_files_follows_symlinks_once(tmp_path):
    files = [tmp_path / name for name in ("a/1.jpg", "b/2.jpg", "c/3.jpg", "a/.cache/4.jpg")]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        file.touch()
    for link, target in {"a/b": "../b", "b/a": "../a", "a/up": "..", "b/3": "../c/3.jpg"}.items():
        (tmp_path / link).symlink_to(target)

    assert local.list_files(str(tmp_path / "a")) == list(map(str, files[:3]))


@pytest.mark.parametrize(
    ("stat_fields", "expected"),
    [
        pytest.param({"st_file_attributes": 0x400020}, True, id="OneDrive, online only"),
        pytest.param({"st_file_attributes": 0x80420}, False, id="OneDrive, kept on this device"),
        pytest.param({"st_flags": 0x40000060}, True, id="iCloud, evicted"),
        pytest.param({"st_flags": 0x20}, False, id="macOS, compressed"),
    ],
)
def test_is_placeholder_checks_file_flags(stat_fields, expected):
    assert local.is_placeholder(SimpleNamespace(**stat_fields)) is expected


def encode_manifest(*paths, is_shared):
    return json.dumps(
        {"shared": is_shared, "entries": [{"place": path} for path in paths]}
    ).encode()


def test_walker_ignores_export_directory_unless_it_is_root(tmp_path):
    write_files(
        tmp_path,
        {
            "a.png": b"",
            "out/red/1-a.png": b"",
            f"out/{MANIFEST_FILENAME}": encode_manifest("red/1-a.png", is_shared=False),
        },
    )
    (tmp_path / "shortcut").symlink_to("out")

    walker, locations = walk_directory(tmp_path)
    assert (locations, walker.links) == ([f"{tmp_path}/a.png"], [])
    assert walker.ignored == [f"{tmp_path}/out", f"{tmp_path}/shortcut"]
    for root in ("out", "out/red"):
        assert f"{tmp_path}/out/red/1-a.png" in local.list_files(f"{tmp_path}/{root}")


@pytest.mark.parametrize(
    ("text", "expected_skipped"), [(encode_manifest("red/1-a.png", is_shared=True), 1), (b"{", 0)]
)
@pytest.mark.parametrize("start_directory", ["", "out", "out/moved"])
def test_walker_lists_user_files_among_exports(tmp_path, text, expected_skipped, start_directory):
    write_files(
        tmp_path / "out", {"moved/own.png": b"", "moved/1-a.png": b"", MANIFEST_FILENAME: text}
    )

    walker = local.DirectoryWalker(
        str(tmp_path / start_directory), Exclusions(str(tmp_path), ()), ()
    )
    names = {name for listing in walker for name in listing.names} - {MANIFEST_FILENAME}
    assert (names, walker.skipped_count) == (
        {"own.png"} if expected_skipped else {"own.png", "1-a.png"},
        expected_skipped,
    )


def test_list_files_includes_unreadable_directory(tmp_path, monkeypatch):
    write_files(tmp_path, {"a.png": b"", "locked/b.png": b""})
    scandir = os.scandir

    def scan_unless_locked(directory):
        if directory.endswith("locked"):
            raise PermissionError
        return scandir(directory)

    monkeypatch.setattr(os, "scandir", scan_unless_locked)
    assert local.list_files(str(tmp_path)) == [f"{tmp_path}/a.png", f"{tmp_path}/locked"]


def test_walker_skips_android_trashed_and_pending_files(tmp_path):
    for name in (".trashed-1719770700-a.jpg", ".pending-1719770700-b.jpg", "trashed-c.jpg"):
        (tmp_path / name).touch()

    walker = local.DirectoryWalker(str(tmp_path), Exclusions(str(tmp_path), ()), ())
    assert [name for listing in walker for name in listing.names] == ["trashed-c.jpg"]
    assert walker.skipped_count == 2
