"""File metadata that a directory listing provides without reading any file."""

import os
from enum import StrEnum
from typing import NamedTuple

from colorcat.sources.locations import split_location

MAX_INT64 = 2**63 - 1  # the largest integer that SQLite can store

_INODE_MASK = 0 if os.name == "nt" else MAX_INT64  # os.scandir reports no inodes on Windows.


class FileFingerprint(NamedTuple):
    """Metadata that changes when a file's content changes. An unknown field is 0."""

    size: int
    version_token: int  # the modification time in ns, or else derived from an ETag or checksum
    ctime_ns: int = 0  # the status-change time in ns, which no program can reset
    inode: int = 0

    @property
    def is_local(self) -> bool:
        """True for a local file, as opposed to a URL or an archive member."""
        return self.ctime_ns != 0


NO_FINGERPRINT = FileFingerprint(0, 0)


class SourceType(StrEnum):
    """The type of the object at a location. The values are stored in catalogs."""

    DIRECTORY = "folder"
    ARCHIVE = "archive"
    FILE = "file"


class Listing(NamedTuple):
    """A batch of one directory's files, consecutive in name order, with their fingerprints."""

    prefix: str
    names: list[str]
    fingerprints: list[FileFingerprint]

    @classmethod
    def from_file(cls, location: str, fingerprint: FileFingerprint) -> Listing:
        """Create a listing that contains only the file at `location`, with `fingerprint`."""
        prefix, name = split_location(location)
        return cls(prefix, [name], [fingerprint])


def fingerprint_from_stat(stat_result: os.stat_result) -> FileFingerprint:
    """Return the fingerprint for `stat_result`, a result of `os.stat`."""
    fields = (
        stat_result.st_size,
        stat_result.st_mtime_ns & MAX_INT64,
        stat_result.st_ctime_ns & MAX_INT64,
        stat_result.st_ino & _INODE_MASK,
    )
    # A scan creates millions of fingerprints, and the constructor takes twice as long.
    return tuple.__new__(FileFingerprint, fields)


def read_local_fingerprint(location: str) -> FileFingerprint | None:
    """Return the fingerprint of the local file at `location`, or None if `os.stat` fails."""
    try:
        return fingerprint_from_stat(os.stat(location))
    except OSError:
        return None
