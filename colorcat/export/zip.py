"""Export of original files as an uncompressed zip archive."""

import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import BinaryIO
from unicodedata import normalize
from zipfile import ZipFile, ZipInfo

from colorcat._utils.filenames import generate_unique_names, sanitize_filename, split_filename
from colorcat.errors import UnreadableImageError
from colorcat.export.tables import escape_unprintable
from colorcat.export.thumbnails import get_display_name
from colorcat.sources.archives import sort_by_archive_order
from colorcat.sources.opening import open_location

ERROR_LIST_FILENAME = "NOT INCLUDED.txt"
_REPRESENTABLE_YEARS = range(1980, 2108)
_REGULAR_FILE_MODE = 0o100644


def write_zip(stream: BinaryIO, paths: Sequence[str]) -> None:
    """Write `paths` to `stream` as a zip archive with unique member names.

    Read errors are listed in the member ERROR_LIST_FILENAME.
    """
    used_names = {_normalize_name(ERROR_LIST_FILENAME)}
    # Resuming a name's generator keeps the time linear if many files have that name.
    get_candidates = cache(lambda name: generate_unique_names(*split_filename(name)))
    error_lines = []
    with ZipFile(stream, "w") as archive:
        for path in (paths[index] for index in sort_by_archive_order(paths)):
            try:
                with open_location(path) as file:
                    candidates = get_candidates(to_portable_filename(get_display_name(path)))
                    while _normalize_name(name := next(candidates)) in used_names:
                        pass
                    used_names.add(_normalize_name(name))
                    _add_member(archive, name, file)
            except UnreadableImageError as error:
                error_lines.append(f"{escape_unprintable(str(error))}\n")
        if error_lines:
            archive.writestr(ERROR_LIST_FILENAME, "".join(error_lines))


def to_portable_filename(name: str) -> str:
    """Convert `name` to a file name that is valid on every operating system."""
    return sanitize_filename(name, portable=True) if name.strip(". ") else "image"


def _normalize_name(name: str) -> str:
    return normalize("NFC", name).casefold()  # Many file systems compare names this way.


def _add_member(archive: ZipFile, member_name: str, file: BinaryIO) -> None:
    member = ZipInfo(member_name, time.localtime()[:6])
    with suppress(OSError):  # Only a local file has an mtime.
        mtime = time.localtime(os.fstat(file.fileno()).st_mtime)
        if mtime.tm_year in _REPRESENTABLE_YEARS:
            member.date_time = mtime[:6]
    member.external_attr = _REGULAR_FILE_MODE << 16
    member.file_size = file.seek(0, os.SEEK_END)  # ZipFile needs the size to choose zip64.
    file.seek(0)
    with archive.open(member, "w") as member_file:
        shutil.copyfileobj(file, member_file)
