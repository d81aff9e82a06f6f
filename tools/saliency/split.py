"""The split of DATA into training and held-out images."""

import tarfile
import zlib
from pathlib import Path

import numpy as np

HELD_OUT_COUNT = 1000  # of DATA/subjects


def read_archives(*paths: Path) -> dict[str, bytes]:
    content_by_name = {}
    for path in paths:
        with tarfile.open(path) as archive:
            content_by_name |= {
                member.name: archive.extractfile(member).read() for member in archive
            }
    return content_by_name


def read_subject_split(data_directory: Path) -> tuple[list[tuple[str, bytes, bytes]], ...]:
    """Return the training and held-out records of the subjects set in `data_directory`.

    Each record is (name, image bytes, mask bytes).
    """
    content_by_name = read_archives(*data_directory.glob("subjects/*.tar.gz"))
    names = np.random.default_rng(0).permutation(sorted({name[:-4] for name in content_by_name}))
    records = [
        (name, content_by_name[f"{name}.jpg"], content_by_name[f"{name}.png"]) for name in names
    ]
    return records[HELD_OUT_COUNT:], records[:HELD_OUT_COUNT]


def is_held_out(name: str) -> bool:
    """Return True if `name`, a path relative to DATA, is in the held-out quarter of its set.

    DATA/subjects is split by `read_subject_split` instead.
    """
    return not name.startswith("subjects/") and zlib.crc32(name.encode()) % 4 == 0
