"""Reading from object stores and HTTP servers through fsspec, with timeouts and retries.

Every function that sends a request raises OSError if the request fails.
"""

import io
import math
import tempfile
import time
from collections.abc import Buffer, Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, BinaryIO, cast

from xxhash import xxh3_64_intdigest
lazy import aiohttp
lazy import fsspec

from colorcat.errors import InvalidValueError, MissingExtraError, UnreadableImageError
from colorcat.imaging.formats import (
    HEADER_SIZE,
    describe_unknown_format,
    has_image_extension,
    has_image_signature,
)
from colorcat.imaging.limits import check_file_size
from colorcat.sources.credentials import CREDENTIALS_MESSAGE
from colorcat.sources.fingerprint import MAX_INT64, FileFingerprint
from colorcat.sources.locations import from_filesystem_string, is_http_url, redact_credentials
from colorcat.sources.remote_errors import diagnose_error, diagnose_s3_error

READ_TIMEOUT_SECONDS = 10  # for connecting, and for each read
_MIN_BYTES_PER_SECOND = 10_000  # A slower download times out.
RETRY_DELAYS_SECONDS = (0.1, 0.5, 2.0)  # before each retry
RETRY_DEADLINE_SECONDS = 25  # No retry starts after this time.
MIN_SIZE_FOR_HEADER_REQUEST = 2**20  # A larger file's signature is checked before downloading.
_MAX_IN_MEMORY_BYTES = 32 * 2**20  # A larger download goes to a temporary file.

_CHUNK_SIZE = 8 * 2**20
_EXTRA_BY_PROTOCOL = {"s3": "s3", "s3a": "s3", "http": "http", "https": "http"}
_VERSION_FIELDS = ("ETag", "etag", "Content-MD5", "Last-Modified", "updated", "mtime", "modify")


def get_filesystem(url: str) -> Any:
    """Return the fsspec file system for `url`. The backend loads any credentials.

    Raises:
        MissingExtraError: The `s3` or `http` extra is not installed.
        InvalidValueError: The protocol is unknown or needs another package.
    """
    protocol = url.partition("://")[0]
    origin = "/".join(url.split("/")[:3])
    try:
        fs, _ = fsspec.url_to_fs(
            origin, use_listings_cache=False, **_build_storage_options(protocol)
        )
    except ImportError as error:
        if protocol in _EXTRA_BY_PROTOCOL:
            raise MissingExtraError(f"{protocol}://", _EXTRA_BY_PROTOCOL[protocol]) from error
        raise InvalidValueError(f"{protocol}:// needs another package: {error}") from error
    except (TypeError, ValueError) as error:
        raise InvalidValueError(f"cannot read {protocol}:// URLs: {error}") from error
    if is_s3(url):
        fs.retries = 1  # s3fs counts attempts, so 1 disables its retries.
    return fs


def is_s3(url: str) -> bool:
    """Return True if `url` has an S3 scheme."""
    return url.startswith(("s3://", "s3a://"))


def _build_storage_options(protocol: str) -> dict[str, Any]:
    if _EXTRA_BY_PROTOCOL.get(protocol) == "http":
        timeout = aiohttp.ClientTimeout(
            sock_connect=READ_TIMEOUT_SECONDS, sock_read=READ_TIMEOUT_SECONDS
        )
        return {"client_kwargs": {"timeout": timeout, "trust_env": True}, "retries": 0}
    if _EXTRA_BY_PROTOCOL.get(protocol) == "s3":
        default_config = {
            "read_timeout": READ_TIMEOUT_SECONDS,
            "retries": {"total_max_attempts": 1},
        }
        user_config = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        return {"config_kwargs": default_config | user_config}
    return {}


def fetch_info(url: str) -> dict[str, Any]:
    """Return fsspec's metadata for `url`, such as its type, size and ETag."""
    file_info: dict[str, Any] = call_with_retries(lambda fs, url: fs.info(url), url)
    return file_info


def fingerprint_from_info(file_info: dict[str, Any]) -> FileFingerprint:
    """Convert fsspec's `file_info` to a fingerprint, with version_token 0 if unavailable."""
    version = next((str(file_info[field]) for field in _VERSION_FIELDS if file_info.get(field)), "")
    version_token = xxh3_64_intdigest(version.encode()) & MAX_INT64 if version else 0
    return FileFingerprint(min(file_info.get("size") or 0, MAX_INT64), version_token)


def download_file(url: str, size: int) -> BinaryIO:
    """Download the image at `url`, of `size` bytes. For HTTP, `size` may be 0, meaning unknown."""
    check_file_size(url, size)
    file = download_url(url, size, partial(check_file_size, url))
    header_bytes = file.read(HEADER_SIZE)
    is_size_mismatch = size not in (0, file.seek(0, io.SEEK_END))
    is_html_response = "?" in url and header_bytes.lstrip().startswith(b"<")  # as in /image?id=1
    may_be_error_page = is_size_mismatch or is_html_response or has_image_extension(url)
    if is_http_url(url) and not has_image_signature(header_bytes) and may_be_error_page:
        file.close()  # An overloaded server may send an error page with status 200.
        raise OSError(f"{describe_unknown_format(header_bytes)}; the server may be busy")
    file.seek(0)
    return file


def download_url(url: str, size: int, check_size: Callable[[int], None]) -> BinaryIO:
    """Download `url` to a temporary file.

    Args:
        url: The URL to download.
        size: The file size in bytes. Ignored for HTTP.
        check_size: Called with the byte count after each chunk. May raise UnreadableImageError.
    """
    return call_with_retries(
        lambda fs, url: _spool_chunks(_iter_chunks(fs, url, size), check_size), url
    )


def download_header(url: str) -> bytes:
    """Download the first HEADER_SIZE bytes of `url`, which identify the file format."""
    return call_with_retries(
        lambda fs, url: next(_iter_chunks(fs, url, HEADER_SIZE), b"")[:HEADER_SIZE], url
    )


def _iter_chunks(fs: Any, url: str, size: int) -> Iterator[bytes]:
    """Yield the content of `url` from `fs` without a metadata request. HTTP ignores `size`."""
    if is_http_url(url):
        # Given any size and no blocks, fsspec sends one GET with no range, as some servers need.
        with fs.open(url, size=1, block_size=0) as stream:
            yield from iter(partial(stream.read, _CHUNK_SIZE), b"")
    else:
        for start in range(0, size, _CHUNK_SIZE):
            yield fs.cat_file(url, start=start, end=min(size, start + _CHUNK_SIZE))


def _spool_chunks(chunks: Iterator[bytes], check_size: Callable[[int], None]) -> BinaryIO:
    start_time = time.monotonic()
    with ExitStack() as cleanup_stack:
        file = cleanup_stack.enter_context(tempfile.SpooledTemporaryFile(_MAX_IN_MEMORY_BYTES))
        for chunk in chunks:
            file.write(chunk)
            check_size(file.tell())
            timeout_seconds = RETRY_DEADLINE_SECONDS + file.tell() / _MIN_BYTES_PER_SECOND
            if time.monotonic() - start_time > timeout_seconds:
                raise TimeoutError
        cleanup_stack.pop_all()
    file.seek(0)
    return cast(BinaryIO, file)


def open_seekable(url: str) -> BinaryIO:
    """Open `url` for random access. HTTP files are downloaded: range requests are unreliable."""
    if is_http_url(url):
        return download_url(url, 0, lambda byte_count: None)
    return io.BufferedReader(_RangeReader(url, fetch_info(url)["size"]), 2**20)


class _RangeReader(io.RawIOBase):
    """A seekable view of a stored object, in which each read is a retryable range request."""

    def __init__(self, url: str, size: int) -> None:
        self._url, self._size, self._position = url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Buffer, /) -> int:
        view = memoryview(buffer)
        start, end = self._position, min(self._position + len(view), self._size)
        if start >= end:
            return 0
        range_bytes = call_with_retries(
            lambda fs, url: fs.cat_file(url, start=start, end=end), self._url
        )
        view[: len(range_bytes)] = range_bytes
        self._position += len(range_bytes)
        return len(range_bytes)


def call_with_retries[Result](action: Callable[[Any, str], Result], url: str) -> Result:
    """Call `action` with the file system of `url` and `url`, and retry after a transient error.

    This is the only retry loop: `get_filesystem` disables retries in fsspec, s3fs and botocore.

    Raises:
        OSError: The error is permanent, or the retries are exhausted or past their deadline.
    """
    if redact_credentials(url) != url:  # Older catalogs may store URLs with credentials.
        raise PermissionError(CREDENTIALS_MESSAGE)
    fs = get_filesystem(url)
    retry_delays = iter(RETRY_DELAYS_SECONDS)
    deadline = time.monotonic() + RETRY_DEADLINE_SECONDS
    while True:
        try:
            return action(fs, from_filesystem_string(url))
        except UnreadableImageError:
            raise
        except Exception as error:  # Each backend has its own exception types.
            diagnosis = diagnose_s3_error(error) if is_s3(url) else diagnose_error(error)
        delay = max(next(retry_delays, math.inf), diagnosis.retry_after_seconds)
        if not diagnosis.is_transient or time.monotonic() + delay > deadline:
            raise diagnosis.error from None
        time.sleep(delay)
