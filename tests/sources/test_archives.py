import io
import os
import random
import shutil
import subprocess
import zipfile

import pytest

from colorcat.sources import archives
from colorcat.sources.opening import open_location
from tests.support.sources import encode_png, get_counts, write_files, write_tar, write_zip


def read_members(archive):
    contents = {
        member.name: member.open().read()
        for member in archives.iter_members(archive)
        if not member.is_ignored
    }
    assert contents == {name: open_location(f"{archive}!/{name}").read() for name in contents}
    return contents


@pytest.mark.parametrize(("name", "write_archive"), [("a.tar", write_tar), ("a.zip", write_zip)])
def test_iter_members_keeps_names_with_dot_components(tmp_path, name, write_archive):
    expected_by_stored_name = {
        "p/./a": "p/a",
        "../a": "../a",
        "a": "a",
        "p/../a": "p/../a",
        "/p//b": "p/b",
    }
    archive = write_archive(
        tmp_path / name,
        [(stored_name, stored_name.encode()) for stored_name in expected_by_stored_name],
    )

    assert read_members(archive) == {
        expected: stored_name.encode() for stored_name, expected in expected_by_stored_name.items()
    }


def test_hard_link_reads_target_content_at_link_time(tmp_path):
    members = [("a", b"1"), ("b", "./a"), ("a", b"2"), ("c", "b"), ("d", "a"), ("d", b"3")]

    assert read_members(write_tar(tmp_path / "a.tar", [*members, ("e", "none")])) == {
        "a": b"2",
        "b": b"1",
        "c": b"1",
        "d": b"3",
    }


def test_hard_links_require_one_additional_pass(tmp_path, monkeypatch):
    files = [(str(number), os.urandom(20_000)) for number in range(30)]
    links = [
        (f"{directory_name}/{name}", name)
        for directory_name in "abc"
        for name, _ in reversed(files)
    ]
    archive = write_tar(tmp_path / "a.tar.gz", files + links)
    read_sizes = []

    class CountingFile(io.FileIO):
        def read(self, size):
            read_sizes.append(len(content := super().read(size)))
            return content

    monkeypatch.setattr(archives, "_open_archive", CountingFile)
    assert (
        sum(len(member.open().read()) for member in archives.iter_members(archive)) == 120 * 20_000
    )
    assert sum(read_sizes) <= 2 * os.path.getsize(archive)


def test_iter_members_decodes_zip_names(tmp_path):
    path = tmp_path / "a.zip"
    write_zip(path, [("XXXXXX.png", b"1"), ("cafY.png", b"2"), ("d\\e.png", b"3"), ("d\\", b"")])
    content = path.read_bytes().replace(b"XXXXXX", "写真".encode())
    path.write_bytes(content.replace(b"cafY", "café".encode("cp437")))

    assert read_members(str(path)) == {"写真.png": b"1", "café.png": b"2", "d/e.png": b"3"}


def test_sort_by_archive_order_follows_member_order(tmp_path):
    archive = write_tar(tmp_path / "a.tar", [(name, b"") for name in "cab"])
    locations = [f"{archive}!/a", "/plain.png", f"{archive}!/b", f"{archive}!/c"]

    assert list(archives.sort_by_archive_order(locations)) == [1, 3, 0, 2]


@pytest.mark.parametrize("source_type", ["directory", "tar", "zip"])
def test_index_counts_every_archive_member(tmp_path, catalog, source_type):
    files = {
        "a.png": encode_png(1),
        "sub/b": encode_png(2),
        ".c.png": encode_png(3),
        "cut.png": b"\x89PNG",
    }
    directory = write_files(tmp_path / "photos", files | {"notes.txt": b"text", "._a.png": b"x"})
    os.link(directory / "a.png", directory / "hard.png")
    (directory / "nowhere.png").symlink_to("none")
    (directory / "soft.png").symlink_to("a.png")
    os.mkfifo(directory / "pipe.png")
    source = directory if source_type == "directory" else tmp_path / f"photos.{source_type}"
    if source_type == "tar":
        if not shutil.which("tar"):
            pytest.skip("needs tar")
        subprocess.run(["tar", "cf", source, "photos/."], cwd=tmp_path, check=True)
    elif source_type == "zip":
        with zipfile.ZipFile(source, "w") as archive:
            for path in filter(lambda path: not path.is_dir(), directory.rglob("*")):
                zip_info = zipfile.ZipInfo(f"./{path.relative_to(tmp_path)}")
                zip_info.external_attr = path.lstat().st_mode << 16
                archive.writestr(zip_info, path.read_bytes() if path.is_file() else b"")

    assert get_counts(catalog.index(source, jobs=1)) == (4, 5, 1)


def test_index_reads_a_zstandard_tar(tmp_path, catalog):
    members = [("a.png", encode_png(1)), ("b.png", encode_png(2)), ("link.png", "a.png")]
    archive = write_tar(tmp_path / "set.tar.zst", members)

    assert get_counts(catalog.index(archive, jobs=1)) == (3, 0, 0)
    assert read_members(archive) == {
        "a.png": encode_png(1),
        "b.png": encode_png(2),
        "link.png": encode_png(1),
    }


@pytest.mark.parametrize("trailing_bytes", [b"", b"\xff" * 2**19], ids=["truncated", "corrupt"])
def test_iter_members_rejects_corrupt_zstandard_tar(tmp_path, trailing_bytes):
    path = tmp_path / "set.tar.zst"
    write_tar(path, [("a.png", random.Random(0).randbytes(2**20))])
    path.write_bytes(path.read_bytes()[: 2**19] + trailing_bytes)

    with pytest.raises(OSError, match="damaged or cut short"):
        list(archives.iter_members(str(path)))


def test_iter_members_ignores_android_trashed_files(tmp_path):
    archive = write_zip(
        tmp_path / "a.zip", [("a.png", b"a"), ("p/.trashed-1700000000-b.png", b"b")]
    )

    assert read_members(archive) == {"a.png": b"a"}
