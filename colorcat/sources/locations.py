"""Parsing and canonicalizing locations.

A location is an absolute path, a URL, or a member of an archive: `/data/set.zip!/cats/1.jpg`.
"""

import os
import re
import stat
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import SplitResult, urlsplit
lazy from urllib.error import URLError
lazy from urllib.request import url2pathname

from colorcat.errors import InvalidValueError
from colorcat.sources.credentials import CREDENTIALS_MESSAGE, redact_url

type PathOrUrl = str | os.PathLike[str]

MEMBER_SEPARATOR = "!/"  # between an archive and its member
STDIN = "/dev/stdin"  # denotes standard input on every platform

_ARCHIVE_EXTENSION = r"\.(?:zip|cbz|tar|tgz|tbz2?|txz|tzst|tar\.(?:gz|bz2|xz|zst))"
_ARCHIVE_NAME_PATTERN = re.compile(_ARCHIVE_EXTENSION + r"\Z", re.IGNORECASE)
_MEMBER_PATTERN = re.compile(
    f"(.+?{_ARCHIVE_EXTENSION}){MEMBER_SEPARATOR}(.*)", re.IGNORECASE | re.DOTALL
)
_URL_PATTERN = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)


def canonicalize_location(location: PathOrUrl) -> str:
    """Return the canonical form of the path or URL `location`, as stored in a catalog.

    A path becomes absolute, with `~` expanded and symlinks resolved.

    Raises:
        InvalidValueError: `location` is empty, malformed, or a URL with credentials.
    """
    text = os.fsdecode(location)
    if text.lower().startswith("file://"):
        text = _file_url_to_path(text)
    if not text or "\0" in text:
        raise InvalidValueError(f"{redact_credentials(text)!r} is not a path")
    if is_url(text):
        return _canonicalize_url(text)
    if not os.path.lexists(text):
        text = os.path.expanduser(text)
    if _is_stream(text):
        return text if text == STDIN else os.path.abspath(text)
    archive, member = split_member(text)
    real_path = get_disk_spelling(os.path.realpath(archive))
    return real_path + MEMBER_SEPARATOR + member if member else real_path


def _file_url_to_path(url: str) -> str:
    host = _parse_url(url).hostname
    try:
        return url2pathname(url, require_scheme=True)
    except URLError:
        raise InvalidValueError(
            f"{strip_credentials(url)}: the file is on the host {host}; mount its share and give "
            "that path, or start a local path with file:///"
        ) from None


def _canonicalize_url(url: str) -> str:
    scheme, remainder = url.split("://", 1)
    url = f"{scheme.lower()}://{remainder}"
    if redact_credentials(url) != url:
        raise InvalidValueError(f"{strip_credentials(url)}: {CREDENTIALS_MESSAGE}")
    _parse_url(url)
    return url if "?" in url and is_http_url(url) else url.rstrip("/")


def _parse_url(url: str) -> SplitResult:
    try:
        return urlsplit(url)
    except ValueError:
        raise InvalidValueError(f"{strip_credentials(url)}: not a valid URL") from None


def _is_stream(path: str) -> bool:
    """Return True if `path` is a pipe or non-file stdin, whose real path may not be openable."""
    try:
        mode = os.stat(path).st_mode
    except OSError:
        mode = 0
    return not stat.S_ISREG(mode) if path == STDIN else stat.S_ISFIFO(mode)


def redact_credentials(location: str) -> str:
    """Return `location` for display, with any URL credentials removed or masked."""
    return redact_url(location) if is_url(location) else location


def strip_credentials(url: str) -> str:
    """Return `url` without its credentials and query string."""
    return redact_url(url).partition("?")[0]


def to_filesystem_string(text: str) -> str:
    """Convert `text`, a zip member or remote name, to the form that `os.listdir` returns."""
    return os.fsdecode(text.encode())


def from_filesystem_string(location: str) -> str:
    """Invert `to_filesystem_string`. A byte of `location` that is not UTF-8 becomes U+FFFD."""
    return os.fsencode(location).decode(errors="replace")


def is_url(location: str) -> bool:
    """Return True if `location` starts with a URL scheme."""
    return _URL_PATTERN.match(location) is not None


def is_local_path(location: str) -> bool:
    """Return True if `location` is neither a URL nor an archive member."""
    return not is_url(location) and split_member(location)[1] is None


def is_http_url(location: str) -> bool:
    """Return True if `location` is an HTTP or HTTPS URL."""
    return location.startswith(("http://", "https://"))


def has_archive_extension(location: str) -> bool:
    """Return True if `location` ends in the extension of a zip or tar archive."""
    return _ARCHIVE_NAME_PATTERN.search(location) is not None


def split_member(location: str) -> tuple[str, str | None]:
    """Return (archive, member name) for `location`, or (location, None) outside an archive."""
    match = MEMBER_SEPARATOR in location and _MEMBER_PATTERN.match(location)
    if not match or os.path.isdir(match[1] + "!"):
        return location, None
    return match[1], match[2]


def split_location(location: str) -> tuple[str, str]:
    """Split `location` into its prefix, which ends in a separator, and its file name."""
    name_start = max(location.rfind("/"), location.rfind(os.sep)) + 1
    return location[:name_start], location[name_start:]


def list_file_names(locations: Iterable[str]) -> list[str]:
    """Return the file name of each of `locations`, several times faster than `split_location`."""
    return [location.replace(os.sep, "/").rpartition("/")[2] for location in locations]


def directory_to_prefix(container: str) -> str:
    """Return the prefix of every location in `container`, a directory or archive."""
    if container.endswith(("/", os.sep)):
        return container
    if has_archive_extension(container) and not os.path.isdir(container):
        return container + MEMBER_SEPARATOR
    return container + ("/" if is_url(container) or MEMBER_SEPARATOR in container else os.sep)


def prefix_to_directory(prefix: str) -> str:
    """Return the directory or archive whose prefix is `prefix`."""
    archive = prefix.removesuffix(MEMBER_SEPARATOR)
    if archive != prefix and has_archive_extension(archive):
        return archive
    is_filesystem_root = os.path.splitdrive(prefix)[1] in ("/", os.sep)
    return prefix if is_filesystem_root else prefix[:-1]


def iter_ancestors(location: str) -> Iterator[str]:
    """Yield the directories and archives that contain `location`, innermost first."""
    while prefix := split_location(location)[0]:
        parent = prefix_to_directory(prefix)
        if parent == location:
            return
        yield parent
        location = parent


def get_disk_spelling(path: str) -> str:
    """Return an absolute `path` with each component spelled as in its directory's listing.

    A component that does not exist, or whose directory cannot be listed, is kept as given.
    """
    directory, name = os.path.split(path)
    if not name:
        return path
    directory = get_disk_spelling(directory)
    if _may_have_other_spelling(directory, name):
        try:
            stat_result = os.stat(directory)
            names_by_folded_name = _index_directory(
                directory, stat_result.st_ino, stat_result.st_mtime_ns
            )
        except OSError:
            names_by_folded_name = {}
        spellings = names_by_folded_name.get(_fold_name(name), [name])
        name = name if name in spellings else spellings[0]
    return os.path.join(directory, name)


def _may_have_other_spelling(directory: str, name: str) -> bool:
    """Return False if `name` is absent or has its on-disk spelling, without listing `directory`."""
    if name.isascii():
        swapped_name = name.swapcase()
        if swapped_name == name or not os.path.lexists(os.path.join(directory, swapped_name)):
            return False
    return os.path.lexists(os.path.join(directory, name))


@lru_cache(maxsize=64)  # Uncached, resolving every file of a directory takes quadratic time.
def _index_directory(directory: str, _inode: int, _mtime_ns: int) -> dict[str, list[str]]:
    """Group the names in `directory` by folded name. `_inode` and `_mtime_ns` key the cache."""
    names_by_folded_name: dict[str, list[str]] = {}
    for name in os.listdir(directory):
        names_by_folded_name.setdefault(_fold_name(name), []).append(name)
    return names_by_folded_name


def _fold_name(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
