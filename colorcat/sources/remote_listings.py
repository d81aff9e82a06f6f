"""Walking object store prefixes and HTTP directory indexes."""

import codecs
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import partial
from html.parser import HTMLParser
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from colorcat.errors import UnreadableImageError
from colorcat.imaging.formats import has_image_extension
from colorcat.sources import remote
from colorcat.sources.credentials import CREDENTIALS_MESSAGE
from colorcat.sources.exclusions import Exclusions, is_in_ignored_directory, is_system_file
from colorcat.sources.fingerprint import NO_FINGERPRINT, FileFingerprint, Listing
from colorcat.sources.local import DirectoryWalker, EmptyDirectoryError
from colorcat.sources.locations import (
    directory_to_prefix,
    from_filesystem_string,
    iter_ancestors,
    redact_credentials,
    split_location,
    to_filesystem_string,
)

MAX_DEPTH = 32  # A server follows a symlink cycle 40 times.
MAX_DIRECTORIES = 100_000
MAX_PAGE_SIZE = 512 * 2**20  # Caddy's index page has about 1 KB per file.

_MAX_MESSAGE_DEPTH = 7
_WEB_PAGE_EXTENSION_PATTERN = re.compile(r"\.(?:s?html?|php|aspx?|jsp)$", re.IGNORECASE)

type Children = dict[str, FileFingerprint]  # by relative path; the path of a subdirectory ends in /


class RemoteWalker(DirectoryWalker):
    """A traversal of a server's directories. Subclasses implement `_list_children`."""

    def _list_children(self, prefix: str) -> Children:
        raise NotImplementedError

    def _list_directory(self, directory: str, pending_directories: list[str]) -> Iterable[Listing]:
        is_start = directory == self.start_directory
        prefix = directory_to_prefix(directory) if is_start else directory + "/"
        children = self._list_children(prefix)
        if is_start and not children:
            raise EmptyDirectoryError
        return _group_by_directory(self._iter_files(prefix, children, pending_directories))

    def _iter_files(
        self, prefix: str, children: Children, pending_directories: list[str]
    ) -> Iterator[tuple[str, FileFingerprint]]:
        for name, fingerprint in sorted(children.items()):
            location, is_directory = prefix + name.removesuffix("/"), name.endswith("/")
            if self.exclusions.patterns and self.exclusions.is_excluded(location):
                self.excluded_count += 1
            elif is_directory and is_in_ignored_directory(prefix, name):
                self.ignored.append(location)
            elif is_directory:
                self._add_subdirectory(location, pending_directories)
            elif is_system_file(split_location(name)[1]) or is_in_ignored_directory(prefix, name):
                self.skipped_count += 1
            elif name + "/" in children or not self._is_skipped(location, prefix):
                yield location, fingerprint

    def _is_skipped(self, file: str, prefix: str) -> bool:
        """Return True if `file`, or a parent directory under `prefix`, is in `skip_paths`."""
        ancestors = iter_ancestors(file) if "/" in file[len(prefix) :] else ()
        locations = (file, *(ancestor for ancestor in ancestors if len(ancestor) >= len(prefix)))
        return any(location in self.skip_paths for location in locations)


def _group_by_directory(files: Iterable[tuple[str, FileFingerprint]]) -> list[Listing]:
    children_by_prefix: dict[str, Children] = defaultdict(dict)
    for location, fingerprint in files:
        prefix, name = split_location(location)
        children_by_prefix[prefix][name] = fingerprint
    return [
        Listing(prefix, [*children], [*children.values()])
        for prefix, children in children_by_prefix.items()
    ]


class BucketWalker(RemoteWalker):
    """A traversal of an object store prefix."""

    def _list_children(self, prefix: str) -> Children:
        iter_children = _iter_s3_children if remote.is_s3(prefix) else _iter_fsspec_children
        children = remote.call_with_retries(lambda fs, url: dict(iter_children(fs, url)), prefix)
        # An empty object with the name of the prefix is a directory marker.
        if children.pop("", NO_FINGERPRINT).size:
            self.skipped_count += 1
        return {to_filesystem_string(name): fingerprint for name, fingerprint in children.items()}


def is_prefix(url: str) -> bool:
    """Return True if keys exist under `url`. Raise OSError if `url` is neither prefix nor key."""
    if remote.fetch_info(url)["type"] == "directory":
        return True
    try:
        return remote.is_s3(url) and remote.call_with_retries(
            lambda fs, prefix: any(_iter_s3_children(fs, prefix)), url + "/"
        )
    except PermissionError:  # A policy may allow reading a key but deny listing.
        return False


def _iter_s3_children(fs: Any, prefix: str) -> Iterator[tuple[str, FileFingerprint]]:
    """Yield the children of `prefix` from the S3 API, as `ls` of `fs` omits keys like `a//b`."""
    _, _, bucket, key_prefix = prefix.split("/", 3)
    request = {"Bucket": bucket, "Prefix": key_prefix, "Delimiter": "/", **fs.req_kw}
    while True:
        page = fs.call_s3("list_objects_v2", **request)
        for directory in page.get("CommonPrefixes", ()):
            yield directory["Prefix"].removeprefix(key_prefix), NO_FINGERPRINT
        for s3_object in page.get("Contents", ()):
            fingerprint = remote.fingerprint_from_info(s3_object | {"size": s3_object["Size"]})
            yield s3_object["Key"].removeprefix(key_prefix), fingerprint
        if not page.get("NextContinuationToken"):
            return
        request["ContinuationToken"] = page["NextContinuationToken"]


def _iter_fsspec_children(fs: Any, prefix: str) -> Iterator[tuple[str, FileFingerprint]]:
    key_prefix = fs._strip_protocol(prefix).rstrip("/") + "/"
    for child in fs.ls(prefix, detail=True):
        name = child["name"].removeprefix(key_prefix).rstrip("/")
        if child["name"].startswith(key_prefix) and name not in ("", ".", ".."):
            separator = "/" if child["type"] == "directory" else ""
            yield name + separator, remote.fingerprint_from_info(child)


class HttpWalker(RemoteWalker):
    """A traversal of the links that point below an HTTP index page."""

    def __init__(
        self, start_directory: str, exclusions: Exclusions, skip_paths: Container[str]
    ) -> None:
        super().__init__(start_directory, exclusions, skip_paths)
        self._visited_urls: set[str] = set()
        self._directory_count = 0

    def __iter__(self) -> Iterator[Listing]:
        try:  # Buffer the listings, since a cycle that is detected late has repeated its files.
            return iter(list(super().__iter__()))
        except UnreadableImageError as error:
            subpath = "/".join(
                error.name.removeprefix(self.start_directory).split("/")[:_MAX_MESSAGE_DEPTH]
            )
            reason = f"the listing does not end below {subpath}: {error.reason}"
            self.unreadable = {self.start_directory: OSError(reason)}
            return iter(())

    def _list_children(self, prefix: str) -> Children:
        page = _IndexPage(prefix)
        names = dict.fromkeys(self._iter_child_names(page))
        if all(map(_WEB_PAGE_EXTENSION_PATTERN.search, names)) and not page.has_directory_title():
            raise OSError("the page links to no file below it; the server may be busy")
        children = {name: NO_FINGERPRINT for name in names if self._mark_visited(prefix + name)}
        self._directory_count += sum(name.endswith("/") for name in children)
        if self._directory_count > MAX_DIRECTORIES:
            raise UnreadableImageError(prefix, f"the limit is {MAX_DIRECTORIES:,} directories")
        if prefix.count("/") - directory_to_prefix(self.start_directory).count("/") > MAX_DEPTH:
            raise UnreadableImageError(prefix, f"the limit is {MAX_DEPTH} levels; exclude a loop")
        return children

    def _iter_child_names(self, page: _IndexPage) -> Iterator[str]:
        for link in page.links:
            if name := page.get_relative_path(link):
                yield to_filesystem_string(name)
            elif has_image_extension(link):
                self.skipped_count += 1

    def _mark_visited(self, url: str) -> bool:
        """Mark `url` as visited. Return True if `url` was unvisited and has no credentials."""
        if redact_credentials(url) != url:
            self.unreadable[redact_credentials(url)] = PermissionError(CREDENTIALS_MESSAGE)
            return False
        decoded_url = unquote(url, errors="surrogateescape")
        is_new = decoded_url not in self._visited_urls
        self._visited_urls.add(decoded_url)
        return is_new


class _IndexPage(HTMLParser):
    """The title and links of the page at a URL that ends in a slash."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self.links: dict[str, None] = {}
        self._base_url = from_filesystem_string(url)
        self._url_parts = urlsplit(self._base_url)
        self._path_segments = list(map(unquote, self._url_parts.path.split("/")[:-1]))
        self._title = ""
        with remote.download_url(url, 0, partial(_check_page_size, url)) as file:
            chunks = iter(partial(file.read, 2**20), b"")
            for text in codecs.iterdecode(chunks, "utf-8", "replace"):
                self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in ("a", "base") and (href := dict(attrs).get("href")):
            try:
                link = urljoin(self._base_url, href.strip()).partition("#")[0]
            except ValueError:
                return
            if tag == "base":
                self._base_url = link
            else:
                self.links[link] = None

    def handle_data(self, data: str) -> None:
        if self.lasttag in ("title", "h1") and len(self._title) < 2**12:
            self._title += data + "/"

    def has_directory_title(self) -> bool:
        """Return True if the title names the directory, which rules out an error page."""
        return self._path_segments[-1] in map(str.strip, self._title.split("/"))

    def get_relative_path(self, link: str) -> str:
        """Return `link` relative to this page's URL, or "" if `link` is not under that URL."""
        link_parts = urlsplit(link)
        *segments, path = link_parts.path.split("/", len(self._path_segments))
        is_descendant = list(map(unquote, segments)) == self._path_segments
        if not is_descendant or link_parts.netloc.lower() != self._url_parts.netloc.lower():
            return ""
        # A directory's query string only sets the sort order.
        is_directory = path[-1:] in ("", "/")
        return path if is_directory or not link_parts.query else f"{path}?{link_parts.query}"


def _check_page_size(url: str, byte_count: int) -> None:
    if byte_count > MAX_PAGE_SIZE:
        raise UnreadableImageError(url, f"the limit is {MAX_PAGE_SIZE >> 20} MiB a page")
