import csv
import io
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
from PIL import ExifTags, Image, ImageFilter, ImageOps

import colorcat
from tests.support import edits
from tests.support.image_encoders import encode_dng


def make_natural_image(seed):
    return edits.make_natural_image(np.random.default_rng(seed))


def save_image(image, path, second=None):
    exif = Image.Exif()
    if second is not None:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = (
            f"2024:06:01 12:00:{second:02}"
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, quality=90, exif=exif)


def copy_images(directory):
    shutil.rmtree(directory / "images", ignore_errors=True)
    image_directory = shutil.copytree(directory / "template", directory / "images")
    os.link(image_directory / "a/photo.jpg", image_directory / "a/photo link.jpg")


@pytest.fixture(scope="module")
def indexed_directory(tmp_path_factory):
    """Return a directory with a catalog of duplicate images, a RAW+JPEG pair and a burst."""
    directory = tmp_path_factory.mktemp("duplicates").resolve()
    directory_a, directory_b = directory / "template/a", directory / "template/b"
    save_image(make_natural_image(0), directory_a / "photo.jpg")
    save_image(ImageOps.mirror(make_natural_image(0)).reduce(2), directory_b / "small.png")
    save_image(make_natural_image(1), directory_b / "unique.jpg")
    for name, source_image in ("shot", make_natural_image(2)), ("edited", make_natural_image(3)):
        (directory_a / f"{name}.dng").write_bytes(encode_dng(np.asarray(source_image)))
    save_image(make_natural_image(2), directory_a / "shot.jpg")
    save_image(make_natural_image(4), directory_a / "edited.jpg")
    for second, radius in enumerate([1.5, 0, 0.7]):
        save_image(
            make_natural_image(5).filter(ImageFilter.GaussianBlur(radius)),
            directory_b / f"{second}.jpg",
            second,
        )
    shutil.copy(directory_a / "photo.jpg", directory_b / "copy.jpg")
    copy_images(directory)
    with colorcat.Catalog.open(directory / "catalog.db") as catalog:
        catalog.index([directory / "images/a", directory / "images/b"], jobs=1)
    return directory


@pytest.fixture
def root(indexed_directory, tmp_path, monkeypatch, run_cli):
    """Restore the indexed images, copy the catalog, and return the image directory."""
    root = indexed_directory / "images"
    copy_images(indexed_directory)
    monkeypatch.setenv("COLORCAT_DB", str(shutil.copy(indexed_directory / "catalog.db", tmp_path)))
    return root


def list_names(sets):
    return [
        [Path(member["path"]).name for member in duplicate_set["members"]] for duplicate_set in sets
    ]


def list_printed_names(result):
    assert result.status == 0
    return [Path(os.fsdecode(path)).name for path in result.stdout.split(b"\0")[:-1]]


def test_duplicates_describes_each_member_and_needs_no_files(root, run_cli, tmp_path):
    result = run_cli("duplicates", "--json")
    shutil.move(root, tmp_path / "unplugged")

    assert run_cli("duplicates", "--json").json == result.json
    assert list_names(result.json) == [
        ["edited.dng", "edited.jpg"],
        ["photo.jpg", "photo link.jpg", "copy.jpg", "small.png"],
        ["shot.dng", "shot.jpg"],
    ]
    _, version_set, raw_jpeg_set = result.json
    assert version_set["keep"] == str(root / "a/photo.jpg")
    assert [member["differences"] for member in version_set["members"]] == [
        [],
        ["hard link"],
        ["identical"],
        ["smaller", "mirrored", "converted"],
    ]
    assert "RAW+JPEG pair" in raw_jpeg_set["members"][1]["differences"]
    assert "3 sets of 8 images. Removing 2 files" in result.stderr


def test_duplicates_prints_and_counts_only_replaceable_files(root, run_cli):
    names = "b/copy.jpg", "b/small.png"

    assert list_printed_names(run_cli("duplicates", "-0")) == [Path(name).name for name in names]
    with colorcat.Catalog.open() as catalog:
        expected_bytes = sum((root / name).stat().st_size for name in names)
        assert catalog.find_duplicates().removable_bytes == expected_bytes


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("keep deleted", []),
        ("keep edited", []),
        ("keep offline", []),
        ("keep linked to the copy", ["small.png"]),
        ("copy edited", ["small.png"]),
    ],
)
def test_duplicates_omits_paths_with_stale_records(change, expected, root, run_cli):
    kept_path, copy_path = root / "a/photo.jpg", root / "b/copy.jpg"
    match change:
        case "keep deleted":
            kept_path.unlink()
        case "keep edited":
            save_image(make_natural_image(9), kept_path)
        case "keep offline":
            shutil.move(root / "a", root / "unplugged")
        case "keep linked to the copy":
            kept_path.unlink()
            kept_path.symlink_to(copy_path)
        case "copy edited":
            save_image(make_natural_image(9), copy_path)

    result = run_cli("duplicates", "-0")

    assert list_printed_names(result) == expected
    assert f"Omitted {2 - len(expected)} path" in result.stderr


def test_duplicates_applies_directories_and_filters(root, run_cli):
    expected = [["photo.jpg", "photo link.jpg", "copy.jpg", "small.png"]]
    for directories in (root / "a", root / "b"), (root / "a", root):
        assert (
            list_names(run_cli("duplicates", "--json", "--between", *directories).json) == expected
        )
    assert list_names(run_cli("duplicates", "--json", "--in", root / "b").json) == [
        ["copy.jpg", "small.png"]
    ]
    assert run_cli("duplicates", "--between", root, root).status == 2
    assert "no such directory" in run_cli("duplicates", "--between", root, root / "c").stderr


def test_duplicates_lists_a_burst_sharpest_first(root, run_cli):
    assert list_names(run_cli("duplicates", "--bursts", "--json").json) == [
        ["1.jpg", "2.jpg", "0.jpg"]
    ]
    assert list_printed_names(run_cli("duplicates", "--bursts", "-0")) == ["2.jpg", "0.jpg"]


def test_duplicates_writes_each_export(root, run_cli, tmp_path):
    options = "--html", "sets.html", "--link", "links", "--parquet", "sets.parquet"

    result = run_cli("duplicates", "--csv", *options)

    rows = list(csv.DictReader(io.StringIO(result.stdout.decode("utf-8-sig"))))
    assert [row["name"] for row in rows if row["keep"] == "True"] == [
        "edited.dng",
        "photo.jpg",
        "shot.dng",
    ]
    assert pyarrow.parquet.read_table("sets.parquet")["set"].to_pylist() == [1, 1, 2, 2, 2, 2, 3, 3]
    assert "smaller, mirrored" in (tmp_path / "sets.html").read_text("utf-8")
    assert len(list(tmp_path.glob("links/*/*"))) == len(rows) == 8


def test_duplicates_counts_images_without_a_signature(root, run_cli, tmp_path):
    with closing(sqlite3.connect(tmp_path / "catalog.db")) as connection, connection:
        connection.execute("DELETE FROM signatures")

    result = run_cli("duplicates", "-0")

    assert list_printed_names(result) == ["copy.jpg"]
    assert "Could not compare 12 images" in result.stderr


def test_duplicates_retains_the_best_export_of_a_raw_file(root, run_cli, tmp_path):
    (directory := tmp_path / "raw").mkdir()
    (directory / "shot.dng").write_bytes(encode_dng(np.asarray(make_natural_image(2))))
    save_image(make_natural_image(2), directory / "export.jpg")
    save_image(make_natural_image(2).reduce(2), directory / "thumbnail.jpg")
    run_cli("index", directory, "--jobs", "1")

    assert list_printed_names(run_cli("duplicates", "-0", "--in", directory)) == ["thumbnail.jpg"]


def test_duplicates_prints_neither_file_of_an_ambiguous_set(root, run_cli, tmp_path):
    directory, original = tmp_path / "ambiguous", make_natural_image(6)
    save_image(original, directory / "original.jpg")
    save_image(ImageOps.scale(original, 2), directory / "upscaled.png")
    os.utime(directory / "upscaled.png", (1e9, 1e9))
    run_cli("index", directory, "--jobs", "1")

    result = run_cli("duplicates", "-0", "--in", directory)

    assert list_printed_names(result) == []
    assert "1 ambiguous set:" in result.stderr
    with colorcat.Catalog.open() as catalog:
        assert catalog.find_duplicates().ambiguous_count == 1


def test_similar_distinct_returns_no_two_versions_of_one_image(root, run_cli):
    matches = run_cli("similar", root / "b/unique.jpg", "--distinct", "--json").json

    names = {Path(match["path"]).name for match in matches}
    assert len(names & {"0.jpg", "1.jpg", "2.jpg"}) == 1
    assert len(names & {"photo.jpg", "photo link.jpg", "copy.jpg", "small.png"}) == 1


def test_duplicates_never_prints_file_in_photo_library(root, run_cli):
    with colorcat.Catalog.open() as catalog:
        catalog.relocate(root / "b", (root / "b").rename(root / "Photos.photoslibrary"))

    assert list_printed_names(run_cli("duplicates", "-0")) == []
