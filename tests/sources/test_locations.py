import os
from unicodedata import normalize

import pytest

from colorcat import Catalog
from colorcat.errors import InvalidValueError
from colorcat.sources.locations import (
    canonicalize_location,
    get_disk_spelling,
    iter_ancestors,
    split_member,
)
from tests.support.indexing import RED, write_test_file


def test_canonicalize_location_unifies_equivalent_paths(tmp_path, monkeypatch):
    file = tmp_path / "é 100%.jpg"
    file.touch()
    (tmp_path / "link").symlink_to(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))

    spellings = [file, file.name, f"link/{file.name}", f"~/{file.name}", file.as_uri()]
    assert set(map(canonicalize_location, spellings)) == {str(file)}
    assert canonicalize_location("link/a.zip!/x/../y.jpg") == f"{tmp_path}/a.zip!/x/../y.jpg"
    assert canonicalize_location("S3://bucket/Set/") == "s3://bucket/Set"


@pytest.mark.parametrize("text", ["", "a\0b"])
def test_canonicalize_location_rejects_empty_or_null_path(text):
    with pytest.raises(InvalidValueError, match="not a path"):
        canonicalize_location(text)


@pytest.mark.skipif(os.name == "nt", reason="Windows reads it as a UNC path")
def test_canonicalize_location_rejects_file_url_on_another_host():
    with pytest.raises(InvalidValueError, match="on the host nas"):
        canonicalize_location("file://nas/a.jpg")
    assert canonicalize_location("FILE://localhost/a%20b.jpg") == "/a b.jpg"


def test_split_member_ignores_directory_named_like_archive(tmp_path):
    (tmp_path / "wow.zip!").mkdir()

    assert split_member(f"{tmp_path}/wow.zip!/a.jpg")[1] is None
    assert split_member(f"{tmp_path}/wow!/a.jpg")[1] is None
    assert split_member("s3://b/a.tar.gz!/x!/a.jpg") == ("s3://b/a.tar.gz", "x!/a.jpg")


def test_iter_ancestors_includes_archives_and_root():
    assert list(iter_ancestors("/a/b.zip!/c/d.jpg")) == ["/a/b.zip!/c", "/a/b.zip", "/a", "/"]


@pytest.fixture
def case_insensitive_disk(tmp_path, monkeypatch):
    """Make lookups below `tmp_path` ignore letter case and normal form, as APFS does."""
    listdir = os.listdir

    def fold_name(name):
        return normalize("NFC", name).lower()

    def resolve_path(path):
        if not isinstance(path, str) or not path.startswith(f"{tmp_path}{os.sep}"):
            return path
        directory, name = os.path.split(path)
        directory = resolve_path(directory)
        matches = [entry for entry in listdir(directory) if fold_name(entry) == fold_name(name)]
        return os.path.join(directory, next(iter(matches), name))

    def wrap_lookup(function):
        return lambda path, **options: function(resolve_path(path), **options)

    for name in ("stat", "lstat", "listdir", "scandir"):
        monkeypatch.setattr(os, name, wrap_lookup(getattr(os, name)))


@pytest.mark.parametrize(
    ("input_path", "expected"),
    [
        ("pictures/2024/CAFÉ", "Pictures/2024/Café"),
        (normalize("NFD", "Pictures/2024/Café"), "Pictures/2024/Café"),
        ("PICTURES/Absent", "Pictures/Absent"),
    ],
)
def test_get_disk_spelling_uses_listed_names(tmp_path, case_insensitive_disk, input_path, expected):
    (tmp_path / "Pictures/2024/Café").mkdir(parents=True)

    assert get_disk_spelling(str(tmp_path / input_path)) == str(tmp_path / expected)


def test_get_disk_spelling_keeps_names_that_differ_only_in_case(tmp_path):
    for name in ("trip", "TRIP"):
        (tmp_path / name).mkdir(exist_ok=True)

    for name in os.listdir(tmp_path):
        assert get_disk_spelling(str(tmp_path / name)) == str(tmp_path / name)


def test_catalog_treats_case_variants_as_one_directory(tmp_path, case_insensitive_disk):
    path = write_test_file(tmp_path / "Pictures/Trip/a.bmp", RED)
    with Catalog.open(tmp_path / "catalog.db") as catalog:
        catalog.index(tmp_path / "Pictures")
        report = catalog.index(tmp_path / "pictures/trip")

        assert (report.added, report.unchanged) == (0, 1)
        assert list(catalog.list(within=tmp_path / "pictures/trip").paths()) == [str(path)]
