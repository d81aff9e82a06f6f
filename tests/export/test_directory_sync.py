import gzip
import io
import os
import random
import tarfile
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from PIL import Image

from colorcat.errors import ColorcatError
from colorcat.export.directory_sync.plans import Subdirectory, build_plan
from colorcat.export.directory_sync.sync import DirectorySync
from colorcat.sources.exclusions import MANIFEST_FILENAME

parametrize_link = pytest.mark.parametrize("link", [True, False])


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return str(path)


def sync_directory(output_directory, paths, link, name="", on_error=pytest.fail):
    plan = build_plan([Subdirectory(name, len(paths), paths)])
    return DirectorySync(output_directory).apply_plan(plan, link=link, on_error=on_error).exported


def list_names(directory):
    return sorted({*os.listdir(directory)} - {MANIFEST_FILENAME})


def read_contents(directory):
    return [(directory / name).read_bytes() for name in list_names(directory)]


@parametrize_link
def test_sync_exports_same_named_files_in_rank_order(tmp_path, link):
    expected = [b"%d" % number for number in range(101)]
    paths = [write_file(tmp_path / f"in/{content.decode()}/a.jpg", content) for content in expected]

    assert sync_directory(tmp_path / "out", paths, link, "navy and gold") == 101

    directory = tmp_path / "out/navy and gold"
    assert read_contents(directory) == expected
    assert (directory / "001-a.jpg").is_symlink() == link
    assert (directory / "001-a.jpg").stat().st_mtime_ns == os.stat(paths[0]).st_mtime_ns


@parametrize_link
def test_sync_overwrites_nothing_and_is_idempotent(tmp_path, link):
    source = write_file(tmp_path / "a.jpg", b"new")
    write_file(tmp_path / "out/01-a.jpg", b"old")
    (tmp_path / "out/01-a-2.jpg").symlink_to(tmp_path / "dangling")

    for _ in range(2):
        sync_directory(tmp_path / "out", [source], link)

    assert list_names(tmp_path / "out") == ["01-a-2.jpg", "01-a-3.jpg", "01-a.jpg"]
    assert (tmp_path / "out/01-a.jpg").read_bytes() == b"old"
    assert (tmp_path / "out/01-a-3.jpg").read_bytes() == b"new"
    assert not (tmp_path / "dangling").exists()


@parametrize_link
def test_sync_truncates_longest_name(tmp_path, link):
    sync_directory(tmp_path / "out", [write_file(tmp_path / ("é" * 125 + ".jpeg"), b"1")], link)
    assert [name[-5:] for name in list_names(tmp_path / "out")] == [".jpeg"]


@parametrize_link
def test_sync_copies_archive_member_once_inside_directory(tmp_path, link):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("../../a.jpg", b"member")
    for _ in range(2):
        sync_directory(tmp_path / "out", [f"{tmp_path}/set.zip!/../../a.jpg"], link)
    assert read_contents(tmp_path / "out") == [b"member"]


@parametrize_link
def test_sync_reports_missing_file_and_continues(tmp_path, link):
    paths, errors = [str(tmp_path / "gone.jpg"), write_file(tmp_path / "a.jpg", b"a")], []
    assert sync_directory(tmp_path / "out", paths, link, on_error=errors.append) == 1
    assert [error.name for error in errors] == paths[:1]
    assert list_names(tmp_path / "out") == ["02-a.jpg"]


@parametrize_link
def test_sync_raises_if_directory_is_a_file(tmp_path, link):
    source = write_file(tmp_path / "a.jpg", b"a")
    with pytest.raises(ColorcatError, match="cannot"):
        sync_directory(tmp_path / "a.jpg", [source], link)
    assert read_contents(tmp_path) == [b"a"]


def test_interrupted_copy_leaves_no_partial_file(tmp_path, monkeypatch):
    def write_partial_copy(source, copy):
        copy.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr("shutil.copyfileobj", write_partial_copy)
    with pytest.raises(KeyboardInterrupt):
        sync_directory(tmp_path / "out", [write_file(tmp_path / "a.jpg", b"whole")], link=False)
    assert read_contents(tmp_path / "out") == []


def test_sync_reads_compressed_archive_sequentially(tmp_path, monkeypatch):
    with tarfile.open(tmp_path / "set.tar.gz", "w:gz") as archive:
        for number in range(50):
            tar_info = tarfile.TarInfo(f"{number}.jpg")
            tar_info.size = 20_000
            archive.addfile(tar_info, io.BytesIO(bytes([number]) * tar_info.size))
    rewind, rewinds = gzip._GzipReader._rewind, []
    monkeypatch.setattr(gzip._GzipReader, "_rewind", lambda file: rewinds.append(rewind(file)))
    descending_numbers = range(49, -1, -1)

    sync_directory(
        tmp_path / "out",
        [f"{tmp_path}/set.tar.gz!/{number}.jpg" for number in descending_numbers],
        link=False,
    )

    assert [content[0] for content in read_contents(tmp_path / "out")] == list(descending_numbers)
    assert len(rewinds) < 5


@pytest.fixture
def originals(tmp_path):
    """Return the paths of six files. Each file name occurs in two directories."""
    return [
        write_file(tmp_path / f"in/{index // 3}/{index % 3}.jpg", b"%d" % index)
        for index in range(6)
    ]


def get_ranked_names(paths):
    return [f"{rank:02}-{os.path.basename(path)}" for rank, path in enumerate(paths, 1)]


@parametrize_link
def test_sync_matches_latest_result_and_keeps_user_files(tmp_path, originals, link):
    output_directory, rng = tmp_path / "out", random.Random(0)
    write_file(output_directory / "mine.jpg", b"0")
    for _ in range(20):
        paths = rng.sample(originals, rng.randint(0, 6))
        sync_directory(output_directory, paths, link)
        assert list_names(output_directory) == [*get_ranked_names(paths), "mine.jpg"]
        assert read_contents(output_directory) == [
            *(Path(path).read_bytes() for path in paths),
            b"0",
        ]


def test_sync_renames_copy_whose_rank_changes(tmp_path, originals):
    sync_directory(tmp_path / "out", originals[:1], link=False)
    inode = (tmp_path / "out/01-0.jpg").stat().st_ino
    sync_directory(tmp_path / "out", [originals[1], originals[0]], link=False)
    assert (tmp_path / "out/02-0.jpg").stat().st_ino == inode


@pytest.mark.parametrize("next_result", [[], [3], [3, 0]])
@pytest.mark.parametrize(
    "change", ["edited", "edited unseen", "original gone", "original replaced"]
)
def test_sync_keeps_copy_without_identical_original(tmp_path, originals, change, next_result):
    output_directory = tmp_path / "out"
    sync_directory(output_directory, originals[:1], link=False)
    copy_path, original_stat = output_directory / "01-0.jpg", os.stat(originals[0])
    if change.startswith("edited"):
        copy_path.write_bytes(b"e")
    if change == "edited unseen":
        os.utime(copy_path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    if change == "original gone":
        os.remove(originals[0])
    if change == "original replaced":
        Path(originals[0]).write_bytes(b"another image")
    copy_bytes = copy_path.read_bytes()

    for link in False, True, False:
        sync_directory(
            output_directory,
            [originals[index] for index in next_result],
            link,
            on_error=lambda _: None,
        )
        assert copy_bytes in read_contents(output_directory)


def test_sync_copies_changed_original_again(tmp_path, originals):
    sync_directory(tmp_path / "out", originals[:1], link=False)
    Path(originals[0]).write_bytes(b"retouched")
    for _ in range(2):
        sync_directory(tmp_path / "out", originals[:1], link=False)
        assert sorted(read_contents(tmp_path / "out")) == [b"0", b"retouched"]


def test_sync_keeps_copy_that_is_a_source(tmp_path, originals):
    sync_directory(tmp_path / "out", originals[:1], link=False)
    sync_directory(tmp_path / "out", [str(tmp_path / "out/01-0.jpg")], link=True)
    assert read_contents(tmp_path / "out") == [b"0", b"0"]


class SimulatedCrash(BaseException):
    pass


@parametrize_link
@pytest.mark.parametrize("next_result", [[2, 3, 1, 4], [5, 1]])
def test_sync_recovers_from_crash_at_any_step(tmp_path, originals, monkeypatch, link, next_result):
    # A crash makes all later file system calls fail, including the cleanup calls.
    def inject_crash(call):
        def call_or_crash(*arguments, **options):
            nonlocal remaining_calls
            if (remaining_calls := remaining_calls - 1) < 0:
                raise SimulatedCrash
            return call(*arguments, **options)

        return call_or_crash

    for call_limit in range(100):
        output_directory, remaining_calls = tmp_path / f"out{call_limit}", call_limit
        sync_directory(output_directory, originals[:3], link, "first")
        with monkeypatch.context() as patch, suppress(SimulatedCrash):
            for name in "replace", "rename", "symlink", "unlink", "mkdir", "rmdir", "utime":
                patch.setattr(os, name, inject_crash(getattr(os, name)))
            sync_directory(
                output_directory, [originals[index] for index in (2, 3, 1, 4)], link, "second"
            )

        paths = [originals[index] for index in next_result]
        sync_directory(output_directory, paths, link, "second")
        assert (list_names(output_directory), list_names(output_directory / "second")) == (
            ["second"],
            get_ranked_names(paths),
        )
        assert read_contents(output_directory / "second") == [
            b"%d" % index for index in next_result
        ]
        if remaining_calls >= 0:
            break
    assert 8 < call_limit < 99


@pytest.mark.parametrize("content", ["{", "[]", "OUTSIDE"])
def test_sync_rejects_corrupt_manifest(tmp_path, originals, content):
    sync_directory(tmp_path / "out", originals[:1], link=False)
    outside_path = write_file(tmp_path / "01-0.jpg", b"0")
    manifest_path = tmp_path / "out" / MANIFEST_FILENAME
    manifest_path.write_text(
        content.replace("OUTSIDE", manifest_path.read_text().replace('"01-', '"../01-'))
    )

    with pytest.raises(ColorcatError, match="corrupt"):
        sync_directory(tmp_path / "out", [], link=False)
    assert os.path.exists(outside_path)


def test_sync_uses_hard_links_without_symlink_privilege(tmp_path, originals, monkeypatch):
    def raise_privilege_error(*_, **__):
        error = OSError(22, "A required privilege is not held by the client")
        error.winerror = 1314
        raise error

    monkeypatch.setattr(os, "symlink", raise_privilege_error)
    for paths in originals[:2], originals[1:3], originals[1:3]:
        sync_directory(tmp_path / "out", paths, link=True)
    assert list_names(tmp_path / "out") == get_ranked_names(paths)
    assert (tmp_path / "out/01-1.jpg").samefile(originals[1])

    monkeypatch.setattr(os, "link", raise_privilege_error)
    with pytest.raises(ColorcatError, match=r"developer mode.*--copy"):
        sync_directory(tmp_path / "other", originals, link=True)


@pytest.mark.parametrize("sidecar", ["01-0.jpg.xmp", "01-0.jpg.dop", "01-0.on1", "01-0.JPG.arp"])
def test_sync_keeps_copy_with_shared_stem(tmp_path, originals, sidecar):
    sync_directory(tmp_path / "out", originals[:1], link=False)
    (tmp_path / "out" / sidecar).write_text("years of work")
    for next_result in [originals[1], originals[0]], []:
        sync_directory(tmp_path / "out", next_result, link=False)
        assert (tmp_path / "out/01-0.jpg").exists()


def test_sync_does_not_copy_moved_original_again(tmp_path, originals):
    sync_directory(tmp_path / "out", originals[:1], link=False)
    os.rename(originals[0], moved_path := str(tmp_path / "moved.jpg"))
    sync_directory(tmp_path / "out", [moved_path], link=False)
    assert list_names(tmp_path / "out") == ["01-moved.jpg"]


@pytest.mark.parametrize("is_in_result", [True, False])
@pytest.mark.parametrize("change", ["metadata", "dropped page", "small retouch"])
def test_sync_keeps_copy_whose_bytes_differ_from_original(tmp_path, change, is_in_result):
    original_path, image = tmp_path / "a.tif", Image.new("L", (2000, 1500), 100)
    image.save(original_path, save_all=True, append_images=[image] * (change == "dropped page"))
    old_bytes = original_path.read_bytes()
    sync_directory(tmp_path / "out", [str(original_path)], link=False)
    if change == "small retouch":
        image.putpixel((1, 1), 0)
    image.save(original_path, **({"dpi": (300, 300)} if change == "metadata" else {}))

    for _ in range(2):
        sync_directory(tmp_path / "out", [str(original_path)] * is_in_result, link=False)
        assert read_contents(tmp_path / "out") == [original_path.read_bytes()] * is_in_result + [
            old_bytes
        ]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
@pytest.mark.parametrize("is_member", [True, False])
def test_copy_of_private_original_is_private(tmp_path, is_member):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("a.jpg", b"member")
    (tmp_path / "set.zip").chmod(0o600)

    sync_directory(tmp_path / "out", [f"{tmp_path}/set.zip" + "!/a.jpg" * is_member], link=False)

    [name] = list_names(tmp_path / "out")
    assert (tmp_path / "out" / name).stat().st_mode & 0o777 == 0o600


def test_copy_manifest_holds_no_source_path(tmp_path, originals):
    sync_directory(tmp_path / "out", originals[:3], link=True)
    sync_directory(tmp_path / "out", originals[1:], link=False)

    assert tmp_path.name not in (tmp_path / "out" / MANIFEST_FILENAME).read_text()
    assert [
        entry.source for entry in DirectorySync(tmp_path / "out").manifest.entries
    ] == originals[1:]


def test_sync_without_state_database_deletes_and_duplicates_nothing(
    tmp_path, originals, monkeypatch
):
    sync_directory(tmp_path / "out", originals[:2], link=False)
    monkeypatch.setattr(
        "colorcat.export.overwrite_policy.user_state_path", lambda *_, **__: tmp_path / "in/0.jpg"
    )

    for _ in range(2):
        assert sync_directory(tmp_path / "out", originals[:1], link=False) == 1
        assert list_names(tmp_path / "out") == get_ranked_names(originals[:2])


def test_sync_links_to_offline_drive(tmp_path, originals):
    os.rename(tmp_path / "in", tmp_path / "unplugged")
    sync_directory(tmp_path / "out", originals[:2], link=True)
    os.rename(tmp_path / "unplugged", tmp_path / "in")
    assert read_contents(tmp_path / "out") == [b"0", b"1"]


@parametrize_link
def test_sync_locates_crashed_export_in_renamed_directory(tmp_path, originals, link):
    def raise_crash(_):
        raise SimulatedCrash

    with pytest.raises(SimulatedCrash):
        sync_directory(
            tmp_path / "out", [originals[0], str(tmp_path / "gone")], link, "a", raise_crash
        )
    os.rename(tmp_path / "out/a", tmp_path / "out/b")
    assert list(DirectorySync(tmp_path / "out").existing_entries) == ["b/01-0.jpg"]
