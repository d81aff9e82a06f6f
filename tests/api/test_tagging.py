import json
import os
import shutil
import subprocess
import sys

import pytest
from PIL import Image
from PIL.ExifTags import Base as Tag

from colorcat import Catalog
from colorcat.api import tagging
from colorcat.errors import InvalidValueError
from colorcat.xmp.digest_cache import open_digest_cache
from colorcat.xmp.packet import Packet
from colorcat.xmp.properties import SUBJECT
from tests.support.xmp import (
    ADOBE,
    DARKTABLE,
    read_with_exiftool,
    requires_xmp_tools,
    run_exiftool,
    write_image,
)

COLORS = {"sea.jpg": "#1e46c8", "logo.jpg": "#c81e1e", "logo.png": "#329632"}


@pytest.fixture(scope="module")
def indexed_catalog(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tagging")
    (directory / "images").mkdir()
    for name, color in COLORS.items():
        Image.new("RGB", (40, 30), color).save(directory / "images" / name)
    with Catalog.open(directory / "catalog.db") as catalog:
        catalog.index(
            [
                directory / "images",
                shutil.make_archive(directory / "set", "zip", directory / "images"),
            ],
            jobs=1,
        )
        yield catalog


@pytest.fixture
def catalog(indexed_catalog, image_directory):
    yield indexed_catalog
    image_directory.chmod(0o755)
    for path in image_directory.iterdir():
        if path.name not in COLORS:
            path.unlink()


@pytest.fixture
def image_directory(indexed_catalog):
    return indexed_catalog.path.parent / "images"


def snapshot_files(directory):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in directory.iterdir()}


def list_basenames(paths):
    return sorted(map(os.path.basename, paths))


def read_keywords(sidecar):
    return Packet(sidecar.read_bytes()).get_items(SUBJECT)


def test_tag_is_idempotent_and_reversible(catalog, image_directory):
    original_files = snapshot_files(image_directory)
    dry_run_report = catalog.tag(dry_run=True)
    assert snapshot_files(image_directory) == original_files

    assert catalog.tag() == dry_run_report
    assert (list_basenames(dry_run_report.created), dry_run_report.skipped) == (
        sorted(f"{name}.xmp" for name in COLORS),
        3,
    )
    sea_image = catalog.image(image_directory / "sea.jpg")
    assert read_keywords(image_directory / "sea.jpg.xmp") == ["blue", *sea_image.moods]
    tagged_files = snapshot_files(image_directory)
    assert (catalog.tag().unchanged, snapshot_files(image_directory)) == (3, tagged_files)
    assert catalog.tag(remove=True).deleted == dry_run_report.created
    assert snapshot_files(image_directory) == original_files


def test_tag_does_not_parse_up_to_date_sidecars(catalog, monkeypatch):
    catalog.tag()
    catalog.tag(color="blue")
    monkeypatch.delattr(tagging, "update_keywords")

    assert catalog.tag().unchanged == len(COLORS)


def test_tag_rerun_detects_edited_and_deleted_sidecars(catalog, image_directory):
    catalog.tag()
    sidecar = image_directory / "sea.jpg.xmp"
    original_stat = sidecar.stat()
    sidecar.write_bytes(sidecar.read_bytes().replace(b"colorcat|blue", b"colorcat|pink"))
    os.utime(sidecar, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    (image_directory / "logo.png.xmp").unlink()

    assert catalog.tag(dry_run=True) == (report := catalog.tag(style="darktable"))
    assert (report.updated, list_basenames(report.created)) == ([str(sidecar)], ["logo.png.xmp"])
    assert b"pink" not in sidecar.read_bytes()


def test_tag_rerun_detects_changed_keywords_and_embedded_metadata(tmp_path, monkeypatch):
    image_path = write_image(tmp_path / "a.jpg")
    with Catalog.open(tmp_path / "catalog.db") as catalog:
        catalog.index(image_path, jobs=1)
        sidecars = catalog.tag().created
        (exif := Image.Exif())[Tag.XPKeywords] = "sea".encode("utf-16-le")
        Image.open(image_path).copy().save(image_path, exif=exif)
        catalog.index(jobs=1)
        assert catalog.tag().updated == sidecars
        assert read_keywords(tmp_path / "a.jpg.xmp")[:2] == ["sea", "blue"]
        monkeypatch.setattr(tagging, "_join_keywords", lambda *_: ("green",))
        assert catalog.tag().updated == sidecars

    assert read_keywords(tmp_path / "a.jpg.xmp") == ["sea", "green"]


@pytest.mark.parametrize("cache_path", ["colorcat", "colorcat/sidecars.db"])
def test_tag_works_without_usable_cache(catalog, tmp_path, monkeypatch, cache_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / cache_path).parent.mkdir(exist_ok=True)
    (tmp_path / cache_path).write_text("not a database")

    assert (len(catalog.tag().created), catalog.tag().unchanged) == (3, 3)


@pytest.mark.parametrize("lock_mode", ["IMMEDIATE", "EXCLUSIVE"])
def test_tag_works_with_locked_cache(catalog, tmp_path, monkeypatch, lock_mode):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with open_digest_cache() as database:
        assert database.execute("PRAGMA busy_timeout").fetchone()[0] < 100
        database.execute(f"BEGIN {lock_mode}")

        assert (len(catalog.tag().created), catalog.tag().unchanged) == (3, 3)


def test_tag_updates_existing_sidecars_in_any_style(catalog, image_directory):
    (image_directory / "sea.XMP").write_bytes(ADOBE)
    (image_directory / "sea.jpg.xmp").write_bytes(DARKTABLE)

    report = catalog.tag(color="blue", style="adobe")
    assert (list_basenames(report.updated), report.created) == (["sea.XMP", "sea.jpg.xmp"], [])
    catalog.tag(remove=True)
    assert read_keywords(image_directory / "sea.XMP") == []
    assert "blue" in read_keywords(image_directory / "sea.jpg.xmp")


def test_tag_merges_keywords_in_shared_sidecar(catalog, image_directory):
    assert list_basenames(catalog.tag(color="red", style="adobe").created) == ["logo.xmp"]

    assert {"red", "green"} <= set(read_keywords(image_directory / "logo.xmp"))
    assert catalog.tag(color="green").unchanged == 1


def test_tag_reports_and_preserves_uneditable_sidecars(catalog, image_directory):
    (image_directory / "sea.jpg.xmp").write_bytes(DARKTABLE[:300])
    (image_directory / "logo.jpg.xmp").write_bytes(ADOBE)
    (image_directory / "logo.jpg.xmp").chmod(0o444)
    original_files = snapshot_files(image_directory)

    report = catalog.tag()
    read_only_reason, truncated_reason = (failure.reason for failure in report.failed)
    assert (read_only_reason, list_basenames(report.created)) == ("is read-only", ["logo.png.xmp"])
    assert "not well-formed" in truncated_reason
    assert snapshot_files(image_directory).items() > original_files.items()
    image_directory.chmod(0o555)
    assert catalog.tag(remove=True).failed[0].reason == "its directory is read-only"


def test_tag_preserves_concurrent_sidecar_edit(catalog, image_directory, monkeypatch):
    (image_directory / "sea.jpg.xmp").write_bytes(ADOBE)
    monkeypatch.setattr(tagging, "check_writable", lambda _: sidecar.write_bytes(DARKTABLE))
    sidecar = image_directory / "sea.jpg.xmp"

    assert "another program" in catalog.tag(color="blue").failed[0].reason
    assert sidecar.read_bytes() == DARKTABLE
    assert len(snapshot_files(image_directory)) == len(COLORS) + 1


def test_tag_preserves_sidecar_symlink_and_permissions(catalog, image_directory, tmp_path):
    (target := tmp_path / "real.xmp").write_bytes(ADOBE)
    target.chmod(0o640)
    (image_directory / "sea.jpg.xmp").symlink_to(target)

    catalog.tag(color="blue")
    assert ("blue" in read_keywords(target), target.stat().st_mode & 0o777) == (True, 0o640)
    assert (image_directory / "sea.jpg.xmp").is_symlink()


def test_tag_counts_offline_images(catalog, image_directory):
    unmounted_directory = image_directory.rename(image_directory.with_name("away"))
    report = catalog.tag()
    unmounted_directory.rename(image_directory)

    assert (report.offline, report.created, report.failed) == (3, [], [])


@requires_xmp_tools
def test_tag_copies_embedded_metadata_and_permissions(tmp_path):
    Image.new("RGB", (40, 30), "#1e46c8").save(image_path := tmp_path / "a.jpg")
    with Catalog.open(tmp_path / "catalog.db") as catalog:
        catalog.index(image_path, jobs=1)
        run_exiftool("-overwrite_original", "-XMP:Rating=4", "-IPTC:Keywords=sea", image_path)
        image_path.chmod(0o400)
        assert "run colorcat index" in catalog.tag().failed[0].reason
        catalog.index(jobs=1)
        (sidecar,) = catalog.tag().created

    tags = read_with_exiftool(sidecar)
    assert (tags["Rating"], tags["Subject"][:2]) == (4, ["sea", "blue"])
    assert tags["TagsList"][:2] == ["sea", "colorcat/blue"]
    assert os.stat(sidecar).st_mode & 0o777 == 0o600


def test_tag_rejects_unknown_style(catalog):
    with pytest.raises(InvalidValueError, match="darktable"):
        catalog.tag(style="gimp")


def test_tag_command_exits_1_for_malformed_sidecar(catalog, image_directory):
    (image_directory / "sea.xmp").write_bytes(b"")
    command = [sys.executable, "-m", "colorcat", "tag", "--style", "adobe", "--json"]

    process = subprocess.run([*command, "--db", catalog.path], capture_output=True, check=False)
    report = json.loads(process.stdout)
    assert (process.returncode, list_basenames(report["created"])) == (1, ["logo.xmp"])
    assert report["failed"][0]["path"] == str(image_directory / "sea.xmp")
    assert b"write sidecar files" in process.stderr


def test_tag_progress_counts_skipped_and_offline_images(catalog, image_directory):
    progress_calls = []
    unmounted_directory = image_directory.rename(image_directory.with_name("unmounted"))
    catalog.tag(progress=lambda *counts: progress_calls.append(counts))
    unmounted_directory.rename(image_directory)

    assert progress_calls[-1] == (6, 6)


def test_tag_skips_an_apple_photos_library(tmp_path):
    (originals_directory := tmp_path / "Photos Library.photoslibrary" / "originals").mkdir(
        parents=True
    )
    write_image(originals_directory / "a.jpg")
    with Catalog.open(tmp_path / "catalog.db") as catalog:
        catalog.index(originals_directory.parent, jobs=1)
        assert catalog.tag().skipped == 1

    assert os.listdir(originals_directory) == ["a.jpg"]


def test_tag_remove_cleans_the_sidecar_of_a_moved_image(tmp_path):
    for name in ("source", "target"):
        (tmp_path / "images" / name).mkdir(parents=True)
    source_directory, target_directory = (
        tmp_path / "images" / "source",
        tmp_path / "images" / "target",
    )
    image_path = write_image(source_directory / "a.jpg")
    (source_directory / "foreign.xmp").write_bytes(b"not XML")
    with Catalog.open(tmp_path / "catalog.db") as catalog:
        catalog.index(source_directory.parent, jobs=1)
        orphaned_sidecars = catalog.tag().created
        image_path.rename(target_directory / "b.jpg")
        catalog.index(jobs=1)

        assert catalog.tag(remove=True, color="blue").deleted == []
        assert catalog.tag(remove=True, within=target_directory).deleted == []
        assert (
            catalog.tag(remove=True, within=source_directory, dry_run=True).deleted
            == orphaned_sidecars
        )
        report = catalog.tag(remove=True)

    assert (report.deleted, report.failed, os.listdir(source_directory)) == (
        orphaned_sidecars,
        [],
        ["foreign.xmp"],
    )
