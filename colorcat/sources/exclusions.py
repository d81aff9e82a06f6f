"""Files that are not indexed: system files, caches, excluded globs and colorcat's exports."""

import fnmatch
import json
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from colorcat.sources.locations import (
    canonicalize_location,
    directory_to_prefix,
    is_http_url,
    iter_ancestors,
)

MANIFEST_FILENAME = ".colorcat-folder.json"  # in each directory that --link or --copy fills

# macOS metadata, and the files that Android has trashed or is still writing.
_SYSTEM_FILE_PREFIXES = ("._", ".trashed-", ".pending-")

_IGNORED_DIRECTORY_PATTERN = re.compile(
    r"""
    (?!\.\.?\Z)\..*                                               # hidden
    | \$recycle\.bin | recycler | [#@]recycle | network\ trash\ folder
    | system\ volume\ information | lost\+found | __macosx
    | @eadir | @__thumb | \#snapshot | @recently-snapshot         # Synology and QNAP
    | .*\.(?:lrdata|lrcat-data) | captureone                      # Lightroom and Capture One
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
# Apart from its originals, an Apple Photos library contains only derived images.
_LIBRARY_CACHE_PATTERN = re.compile(
    r"\.(?:photoslibrary|photolibrary|aplibrary)[/\\](?!(?:originals|masters)\Z)[^/\\]+\Z",
    re.IGNORECASE,
)


type ExportReader = Callable[[str], ExportedFiles]  # a cached `read_exported_files`


def is_system_file(name: str) -> bool:
    """Return True if the file `name` belongs to the operating system and is never indexed."""
    return name.startswith(_SYSTEM_FILE_PREFIXES)


def is_ignored_directory(prefix: str, name: str) -> bool:
    """Return True if `name` in `prefix` is a hidden, trash or application cache directory."""
    return bool(
        _IGNORED_DIRECTORY_PATTERN.fullmatch(name) or _LIBRARY_CACHE_PATTERN.search(prefix + name)
    )


def is_in_ignored_directory(
    prefix: str, relative_path: str, read_exports: ExportReader | None = None
) -> bool:
    """Return True if `relative_path`, below `prefix`, passes through an ignored directory.

    The separator in `relative_path` is `/`. A directory with only exports is ignored too.
    """
    read_exports = read_exports or read_exported_files
    for name in relative_path.split("/")[:-1]:
        if is_ignored_directory(prefix, name):
            return True
        if os.path.isabs(prefix) and read_exports(prefix + name).has_only_exports:
            return True
        prefix += name + "/"
    return False


def normalize_pattern(pattern: str, root: str) -> str:
    """Make the glob `pattern` independent of the working directory. A leading / means `root`."""
    pattern = pattern.replace(os.sep, "/").rstrip("/")
    if pattern.startswith(("*/", "**/")):
        return pattern.partition("/")[2]  # Every pattern matches at any depth.
    if "/" in pattern:
        path = _normalize_unicode(canonicalize_location(pattern))
        root_regex = re.escape(_normalize_unicode(directory_to_prefix(root)))
        if match := re.match(root_regex, path, _detect_case_flag(root)):
            return "/" + path[match.end() :].replace(os.sep, "/")
    return pattern.removeprefix("./")


class Exclusions:
    """Globs that match a name, or the end of a path below a root.

    Names match in any Unicode normal form, and in any case on a case-insensitive file system.
    """

    def __init__(self, root: str, patterns: Sequence[str]) -> None:
        self.root = root
        self.patterns = tuple(patterns)
        self._root_length = len(directory_to_prefix(root))
        self._is_percent_encoded = is_http_url(root)
        flags = re.DOTALL | (_detect_case_flag(root) if patterns else 0)
        self._glob_pattern = re.compile("|".join(map(_translate_glob, patterns)) or "(?!)", flags)

    def __contains__(self, location: str) -> bool:
        relative_path = location[self._root_length :].replace(os.sep, "/")
        return self._matches_pattern(relative_path) or (
            self._is_percent_encoded and self._matches_pattern(unquote(relative_path))
        )

    def _matches_pattern(self, relative_path: str) -> bool:
        return self._glob_pattern.match(_normalize_unicode(relative_path)) is not None

    def is_excluded(self, location: str) -> bool:
        """Return True if `location`, or one of its ancestors below the root, matches a pattern."""
        component_ends = (separator.start() for separator in re.finditer(r"[/\\]|\Z", location))
        return any(location[:end] in self for end in component_ends if end > self._root_length)


def _translate_glob(pattern: str) -> str:
    prefix_regex = "" if pattern.startswith("/") else "(?:.*/)?"
    pattern = _normalize_unicode(pattern.lstrip("/"))
    # A name such as "[old]" is more often a literal than a glob.
    return rf"{prefix_regex}(?:{fnmatch.translate(pattern)}|{re.escape(pattern)}\Z)"


def _normalize_unicode(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _detect_case_flag(directory: str) -> int:
    """Return re.IGNORECASE if the file system of `directory` is case-insensitive, else 0."""
    with suppress(OSError), os.scandir(directory) as entries:
        for entry in entries:
            swapped_name = os.fsdecode(os.fsencode(entry.name).swapcase())
            if swapped_name != entry.name:
                swapped_name_exists = os.path.lexists(os.path.join(directory, swapped_name))
                return (
                    re.IGNORECASE
                    if swapped_name_exists and swapped_name not in os.listdir(directory)
                    else 0
                )
    return 0


class ExportedFiles(NamedTuple):
    """The links and copies that `--link` or `--copy` created in a directory tree."""

    has_only_exports: bool = False  # whether every visible file is an export
    names: frozenset[str] = frozenset()  # the file names of the links and copies
    is_shared: bool = False  # whether the directory held other files before the first export


def read_exported_files(directory: str) -> ExportedFiles:
    """Read the manifest in `directory`. A missing or corrupt manifest gives an empty result."""
    manifest_path = os.path.join(directory, MANIFEST_FILENAME)
    if not os.path.isfile(manifest_path):
        return ExportedFiles()
    try:
        manifest = json.loads(Path(manifest_path).read_bytes())
        entries = manifest["entries"]
        exported_names = {os.path.basename(entry["place"]) for entry in entries}
        if manifest["shared"]:
            return ExportedFiles(names=frozenset(exported_names), is_shared=True)
        unlisted_files = [
            file for file in _list_visible_files(directory) if file.name not in exported_names
        ]
        fingerprint_keys = {(entry.get("inode"), *(entry.get("stamp") or ())) for entry in entries}
        renamed_files = [
            file for file in unlisted_files if _read_fingerprint_key(file) in fingerprint_keys
        ]
        exported_names.update(file.name for file in renamed_files)
        return ExportedFiles(
            has_only_exports=renamed_files == unlisted_files, names=frozenset(exported_names)
        )
    except OSError, ValueError, LookupError, TypeError:
        return ExportedFiles()


def collect_exported_names(
    root: str, directory: str, read_exports: ExportReader = read_exported_files
) -> frozenset[str]:
    """Return the file names in the manifests from `root` down to `directory`.

    An export directory that is itself the root is exempt: the user asked to index the exports.
    """
    names: set[str] = set()
    for ancestor in directory, *iter_ancestors(directory):
        if len(ancestor) >= len(root):
            exported_files = read_exports(ancestor)
            if exported_files.is_shared or len(ancestor) > len(root):
                names |= exported_files.names
    return frozenset(names)


def _list_visible_files(directory: str) -> Iterator[os.DirEntry[str]]:
    with os.scandir(directory) as directory_iterator:
        entries = [entry for entry in directory_iterator if not entry.name.startswith(".")]
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _list_visible_files(entry.path)
        else:
            yield entry


def _read_fingerprint_key(file: os.DirEntry[str]) -> tuple[int, ...]:
    """Return the rename-invariant key of `file`: (inode,) for a link, else (inode, size, mtime)."""
    stat_result = os.lstat(file)
    if file.is_symlink():
        return (stat_result.st_ino,)
    return stat_result.st_ino, stat_result.st_size, stat_result.st_mtime_ns
