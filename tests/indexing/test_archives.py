import io
import os

import pytest

from colorcat.indexing.maintenance import prune_catalog, relocate_directory
from colorcat.sources import archives
from colorcat.sources.opening import open_location
from colorcat.workers.tasks import MAX_IN_MEMORY_BYTES
from tests.support.indexing import (
    BLUE,
    GOLD,
    GREEN,
    RED,
    encode_noise_png,
    encode_solid_bmp,
    start_python,
    write_archive,
    write_test_file,
)

ARCHIVE_NAMES = ["set.zip", "set.tar", "set.tar.gz"]


@pytest.mark.parametrize("name", [*ARCHIVE_NAMES, "set.tar.xz", "set.tar.bz2"])
def test_index_archive_matches_extracted_directory(harness, tmp_path, name):
    image_members = {f"{seed % 3}/é {seed}.png": encode_noise_png(seed) for seed in range(20)} | {
        "bare": encode_noise_png(99)
    }
    other_files = {
        "README": b"text",
        "bad.jpg": b"text",
        "__MACOSX/._a.png": b"x",
        ".git/a": encode_noise_png(0),
    }
    archive = write_archive(
        tmp_path / name,
        [(f"./{member}", content) for member, content in (image_members | other_files).items()],
    )

    assert harness.index(archive) == {"added": 21, "failed": 1, "skipped": 3}
    assert harness.index() == {"unchanged": 21, "failed": 1, "skipped": 3}
    for member, content in image_members.items():
        write_test_file(tmp_path / "unpacked" / member, content)
        with open_location(f"{archive}!/{member}") as file:
            assert file.read() == content
    harness.index(tmp_path / "unpacked", k=15)
    harness.index(archive, k=15)
    palettes = harness.get_palettes()
    assert all(
        palettes[f"{name}!/{member}"] == palettes[f"unpacked/{member}"] for member in image_members
    )


def test_index_archive_reads_compressed_tar_once(harness, tmp_path, monkeypatch):
    archive = write_archive(
        tmp_path / "set.tar.gz", [(f"{seed}.png", encode_noise_png(seed)) for seed in range(300)]
    )
    bytes_read = []

    class CountingFile(io.FileIO):
        def read(self, size):
            bytes_read.append(len(content := super().read(size)))
            return content

    monkeypatch.setattr(archives, "_open_archive", CountingFile)
    assert harness.index(archive) == {"added": 300}
    assert harness.index() == {"unchanged": 300}
    relocate_directory(
        harness.repository, archive, archive := archive.rename(tmp_path / "renamed.tar.gz")
    )
    assert harness.index() == {"unchanged": 300}
    assert sum(bytes_read) == archive.stat().st_size


@pytest.mark.parametrize("name", ARCHIVE_NAMES)
def test_index_archive_detects_changes_per_member(harness, tmp_path, name):
    old_members = {
        "same": encode_solid_bmp(RED),
        "edited": encode_solid_bmp(BLUE),
        "old": encode_solid_bmp(GREEN),
        "deleted": encode_noise_png(1),
    }
    harness.index(write_archive(tmp_path / name, old_members.items()))
    new_members = {
        "new": encode_solid_bmp(GREEN),
        "same": encode_solid_bmp(RED),
        "edited": encode_solid_bmp(GOLD),
    }
    write_archive(tmp_path / name, new_members.items())

    assert harness.index() == {"unchanged": 1, "updated": 1, "moved": 1, "missing": 1}
    assert harness.decoded_paths == {f"{name}!/edited"}
    assert list(harness.get_colors().values()) == [GOLD, GREEN, RED]
    assert prune_catalog(harness.repository).files == [f"{tmp_path / name}!/deleted"]


def test_index_archive_keeps_last_duplicate_member(harness, tmp_path):
    members = [("a.bmp", encode_solid_bmp(RED)), ("a.bmp", encode_solid_bmp(BLUE))]
    for extra_members in ([], [("b.txt", b"text")]):
        harness.index(write_archive(tmp_path / "set.tar", members + extra_members))
        assert harness.get_colors() == {"set.tar!/a.bmp": BLUE}


@pytest.mark.parametrize("name", ARCHIVE_NAMES)
@pytest.mark.parametrize("truncated_size", [0, 700, 1536])
def test_index_archive_reports_truncation_and_keeps_images(harness, tmp_path, name, truncated_size):
    archive = write_archive(
        tmp_path / name, [(f"{seed}.png", encode_noise_png(seed)) for seed in range(9)]
    )
    harness.index(archive)
    archive.write_bytes(archive.read_bytes()[:truncated_size])

    harness.index()
    assert "cut short" in harness.get_failure_reasons()[name]
    assert len(harness.get_colors()) == 9


def test_index_archive_applies_exclusions_and_is_offline_when_absent(harness, tmp_path):
    archive = write_archive(
        tmp_path / "set.zip",
        [("train/a.png", encode_noise_png(1)), ("masks/x/a.png", encode_noise_png(2))],
    )

    assert harness.index(archive, exclude=["masks"]) == {"added": 1}
    assert harness.get_roots()["set.zip"].images == 1
    archive.unlink()
    assert harness.index() == {"offline": 1}
    assert harness.index(tmp_path) == {"offline": 1}
    assert len(harness.get_colors()) == 1


def test_index_archive_fails_only_corrupt_member(harness, tmp_path):
    archive = write_archive(
        tmp_path / "set.zip", [("a.png", encode_noise_png(1)), ("b.png", encode_noise_png(2))]
    )
    archive_bytes = bytearray(archive.read_bytes())
    archive_bytes[200] ^= 0xFF
    archive.write_bytes(archive_bytes)

    assert harness.index(archive) == {"added": 1, "failed": 1}
    assert "damaged" in harness.get_failure_reasons()["set.zip!/a.png"]


def test_index_reads_non_ascii_paths_in_ascii_locale(harness, tmp_path):
    write_test_file(tmp_path / "é/写真.bmp", RED)
    archive = write_archive(tmp_path / "é.zip", [("写真.bmp", encode_solid_bmp(GOLD))])
    harness.index(tmp_path / "é", archive)
    os.utime(archive, (1, 1))
    code = """if True:
        import sys
        from colorcat.indexing import pipeline
        from colorcat.sources import opening
        from tests.support.indexing import open_repository
        repository = open_repository(sys.argv[1], create=False)
        paths = repository.read_paths(repository.list_ids_by_path())
        sizes = [len(opening.open_location(path).read()) for path in paths]
        print(pipeline.index_sources(repository).unchanged, *sizes)
    """
    ascii_environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    with start_python(code, harness.repository.database.path, env=ascii_environment) as process:
        assert process.communicate() == (
            f"2 {len(encode_solid_bmp(RED))} {len(encode_solid_bmp(RED))}\n",
            "",
        )


def test_index_archive_skips_large_non_image_member(harness, tmp_path):
    archive = write_archive(tmp_path / "set.zip", [("film.mp4", bytes(MAX_IN_MEMORY_BYTES + 1))])

    assert harness.index(archive) == {"skipped": 1}
    assert not harness.read_paths
