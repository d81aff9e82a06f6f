"""Operations on any location, dispatched to the local, archive or remote implementation."""

import os
import stat
import sys
from collections.abc import Container
from typing import BinaryIO

from colorcat.errors import UnavailableImageError, describe_os_error
from colorcat.imaging.formats import has_image_extension
from colorcat.imaging.limits import buffer_pipe, open_file
from colorcat.sources.exclusions import Exclusions
from colorcat.sources.fingerprint import FileFingerprint, SourceType, fingerprint_from_stat
from colorcat.sources.local import DirectoryWalker
from colorcat.sources.locations import (
    STDIN,
    has_archive_extension,
    is_http_url,
    is_url,
    redact_credentials,
    split_member,
)
lazy from colorcat.sources import remote
lazy from colorcat.sources.archives import read_member
lazy from colorcat.sources.remote_listings import BucketWalker, HttpWalker, is_prefix


def open_location(location: str) -> BinaryIO:
    """Open a local file, pipe, archive member or URL as a seekable binary file.

    Raises:
        UnavailableImageError: `location` cannot be opened or downloaded.
        UnreadableImageError: The content exceeds the file size limit.
    """
    try:
        archive, member = split_member(location)
        if member is not None:
            return read_member(archive, read_fingerprint(archive), member)
        if is_url(location):
            return remote.download_file(location, read_fingerprint(location).size)
        return _read_stdin() if location == STDIN else open_file(location)
    except OSError as error:
        reason = describe_os_error(error)
        raise UnavailableImageError(redact_credentials(location), reason) from error


def _read_stdin() -> BinaryIO:
    if sys.stdin is None or sys.stdin.isatty():
        raise OSError("nothing is piped in")
    return buffer_pipe(sys.stdin.buffer)


def read_fingerprint(location: str) -> FileFingerprint:
    """Return the fingerprint of the local file or URL `location`, or raise OSError."""
    if not is_url(location):
        return fingerprint_from_stat(os.stat(location))
    return remote.fingerprint_from_info(remote.fetch_info(location))


def get_source_type(location: str) -> SourceType:
    """Return the type of `location`. Raise OSError for an inaccessible or special file."""
    if is_url(location):
        is_directory = _is_remote_directory(location)
    else:
        mode = os.stat(location).st_mode
        is_directory = stat.S_ISDIR(mode)
        if not is_directory and not stat.S_ISREG(mode):
            raise OSError("is neither a file nor a directory")
    if is_directory:
        return SourceType.DIRECTORY
    return SourceType.ARCHIVE if has_archive_extension(location) else SourceType.FILE


def _is_remote_directory(url: str) -> bool:
    remote.get_filesystem(url)  # Raises for a missing extra once, not for each file.
    return not is_http_url(url) and not has_image_extension(url) and is_prefix(url)


def create_walker(
    start_directory: str, exclusions: Exclusions, skip_paths: Container[str]
) -> DirectoryWalker:
    """Create a walker for a local directory, an object store prefix or an HTTP index page.

    Args:
        start_directory: The path or URL to traverse.
        exclusions: The globs of the root that contains `start_directory`.
        skip_paths: Locations that the walker neither yields nor enters.
    """
    walker_type = DirectoryWalker
    if is_url(start_directory):
        walker_type = HttpWalker if is_http_url(start_directory) else BucketWalker
    return walker_type(start_directory, exclusions, skip_paths)
