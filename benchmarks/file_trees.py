"""Directory trees of generated images, and other utilities for the indexing benchmarks."""

import os
import tarfile
import tempfile
from pathlib import Path

from colorcat import Catalog

FILES_PER_DIRECTORY = 100


def write_distinct_copies(
    paths: list[Path], copy_count: int, directory: Path, *, salt: int = 0
) -> Path:
    """Write `copy_count` copies of each JPEG in `paths` to `directory`, and return `directory`.

    Each copy ends in `salt` and a unique index, so that every copy must be decoded.
    """
    return _write_files(
        [path.read_bytes() for path in paths], len(paths) * copy_count, directory, salt
    )


def write_tiny_files(data_directory: Path, file_count: int, directory: Path) -> Path:
    """Write `file_count` distinct 64×64 JPEGs from `data_directory` to `directory`.

    Return `directory`.
    """
    with tarfile.open(data_directory / "thumbnails.tar.gz") as archive:
        contents = [archive.extractfile(member).read() for member in archive if member.isfile()]
    return _write_files(contents, file_count, directory, 0)


def _write_files(contents: list[bytes], file_count: int, directory: Path, salt: int) -> Path:
    for index in range(file_count):
        path = directory / f"{index // FILES_PER_DIRECTORY:04}" / f"IMG_{index:07}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents[index % len(contents)] + f"{salt} {index}".encode())
    return directory


def index_into_new_catalog(location: Path, **options: object) -> None:
    """Index `location` into a temporary catalog, passing `options` to `Catalog.index`."""
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        Catalog.open(Path(temporary_directory, "catalog.db")) as catalog,
    ):
        report = catalog.index([location], **options)
    assert report.added
    assert not report.failed


def get_child_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
