"""Reading zip and tar archives without extracting them."""

import io
import lzma
import stat
import tarfile
import threading
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from compression.zstd import ZstdError
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import IO, BinaryIO, NamedTuple

from colorcat.errors import ColorcatError
from colorcat.imaging.limits import check_file_size
from colorcat.sources.exclusions import is_in_ignored_directory, is_system_file
from colorcat.sources.fingerprint import MAX_INT64, NO_FINGERPRINT, FileFingerprint
from colorcat.sources.locations import MEMBER_SEPARATOR, is_url, split_member, to_filesystem_string
lazy from colorcat.sources import remote

_ZIP_ENCRYPTED_FLAG, _ZIP_UTF8_FLAG = 0x1, 0x800
_CORRUPTION_ERRORS = (
    EOFError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    ZstdError,
)
_MAX_LINK_CACHE_BYTES = 64 * 2**20  # A file up to this size is read once for all its hard links.

_read_lock = threading.Lock()  # The members of an archive share one file position.


class ArchiveMember(NamedTuple):
    """A non-directory entry of an archive."""

    name: str
    fingerprint: FileFingerprint  # In a tar, which has no checksums, version_token is 0.
    open: Callable[[], IO[bytes]]
    is_file: bool = True  # False for a symlink, pipe or device

    @property
    def is_ignored(self) -> bool:
        """True if a directory walk of the extracted archive would skip this member."""
        is_os_metadata = is_system_file(self.name.rpartition("/")[2])
        return not self.is_file or is_os_metadata or is_in_ignored_directory("", self.name)


def is_zip(archive: str) -> bool:
    """Return True if `archive` has a zip extension. Any other archive is a tar."""
    return archive.lower().endswith((".zip", ".cbz"))


def iter_members(archive: str) -> Iterator[ArchiveMember]:
    """Yield the members of `archive` in one pass. Only the latest member can be opened.

    Raises:
        OSError: The archive is missing, corrupt or truncated.
    """
    with translate_archive_errors(), _open_archive(archive) as file:
        yield from _iter_file_members(archive, file)


def sort_by_archive_order(locations: Sequence[str]) -> Iterator[int]:
    """Yield the indices of `locations` so that each archive is read sequentially.

    Seeking backward in a compressed archive restarts decompression.
    """
    requests_by_archive = defaultdict(list)
    for index, (archive, name) in enumerate(map(split_member, locations)):
        if name is None:
            yield index
        else:
            requests_by_archive[archive].append((name, index))
    for archive, requests in requests_by_archive.items():
        ranks_by_name = {}
        with suppress(OSError):  # The error is reported when each member is opened.
            ranks_by_name = {member.name: rank for rank, member in enumerate(iter_members(archive))}
        ranked_indices = sorted((ranks_by_name.get(name, 0), index) for name, index in requests)
        yield from (index for _, index in ranked_indices)


def read_member(archive: str, fingerprint: FileFingerprint, name: str) -> BinaryIO:
    """Read the member `name` of `archive` into memory.

    Args:
        archive: The archive's path or URL.
        fingerprint: The archive's current fingerprint, which keys the cached member index.
        name: The member's path in the archive.

    Raises:
        OSError: The member is missing or encrypted, or the archive is unreadable.
        UnreadableImageError: The member exceeds the file size limit.
    """
    with _read_lock, translate_archive_errors():
        member = _index_members(archive, fingerprint).get(_normalize_name(name))
        if member is None or not member.is_file:
            raise FileNotFoundError("not in the archive")
        check_file_size(archive + MEMBER_SEPARATOR + name, member.fingerprint.size)
        with member.open() as member_file:
            return io.BytesIO(member_file.read(member.fingerprint.size))


@contextmanager
def translate_archive_errors() -> Iterator[None]:
    """Convert the exceptions of tarfile, zipfile and their codecs to OSError."""
    try:
        yield
    except _CORRUPTION_ERRORS as error:
        raise OSError("the archive is damaged or cut short") from error
    except NotImplementedError as error:
        raise OSError("compressed with an unsupported method") from error
    except OSError, ColorcatError:
        raise
    except Exception as error:  # from an fsspec backend, or an invalid header field
        raise OSError(f"the archive cannot be read ({type(error).__name__})") from error


@lru_cache(maxsize=4)
def _index_members(archive: str, _fingerprint: FileFingerprint) -> dict[str, ArchiveMember]:
    """Return the members of `archive` by name. `_fingerprint` is only a cache key."""
    return {member.name: member for member in _iter_file_members(archive, _open_archive(archive))}


def _iter_file_members(archive: str, file: BinaryIO) -> Iterator[ArchiveMember]:
    return _iter_zip_members(file) if is_zip(archive) else _iter_tar_members(file)


def _open_archive(archive: str) -> BinaryIO:
    return remote.open_seekable(archive) if is_url(archive) else open(archive, "rb")


def _iter_zip_members(file: BinaryIO) -> Iterator[ArchiveMember]:
    archive = zipfile.ZipFile(file)
    for zip_info in archive.infolist():
        name = _decode_zip_name(zip_info)
        if not name.endswith("/"):
            fingerprint = FileFingerprint(zip_info.file_size & MAX_INT64, zip_info.CRC + 1)
            mode = zip_info.external_attr >> 16  # `zip a.zip -` gives a file the mode of a pipe.
            is_file = not stat.S_ISLNK(mode) and (zip_info.file_size > 0 or not stat.S_ISFIFO(mode))
            opener = partial(_open_zip_member, archive, zip_info)
            yield ArchiveMember(_normalize_name(name), fingerprint, opener, is_file=is_file)


def _decode_zip_name(zip_info: zipfile.ZipInfo) -> str:
    """Return the name in `zip_info`, correcting unflagged UTF-8 and backslash separators."""
    name = zip_info.filename
    if not zip_info.flag_bits & _ZIP_UTF8_FLAG:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return to_filesystem_string(name.replace("\\", "/"))


def _open_zip_member(archive: zipfile.ZipFile, zip_info: zipfile.ZipInfo) -> IO[bytes]:
    if zip_info.flag_bits & _ZIP_ENCRYPTED_FLAG:
        raise OSError("protected by a password")
    return archive.open(zip_info)


class _Extent(NamedTuple):
    """The byte range of a file's content in a tar."""

    offset: int
    size: int
    sparse: bytes | None

    @property
    def fingerprint(self) -> FileFingerprint:
        return FileFingerprint(self.size & MAX_INT64, 0)


def _iter_tar_members(file: BinaryIO) -> Iterator[ArchiveMember]:
    """Yield the members of the tar `file` in archive order, with hard links last."""
    # With `stream`, tarfile does not cache every header. The file stays seekable.
    # The type stubs lack this parameter.
    archive = tarfile.open(fileobj=file, stream=True)  # type: ignore[call-overload]  # noqa: SIM115
    extents: dict[str, _Extent] = {}
    hard_links: dict[str, _Extent] = {}
    for tar_info in _iter_tar_headers(archive):
        name, link_target = _normalize_name(tar_info.name), _normalize_name(tar_info.linkname)
        if hard_links.pop(name, None):  # A later member replaces this pending hard link.
            yield ArchiveMember(name, NO_FINGERPRINT, io.BytesIO, is_file=False)
        if tar_info.isfile():
            extent = extents[name] = _Extent(tar_info.offset_data, tar_info.size, tar_info.sparse)
            yield ArchiveMember(name, extent.fingerprint, partial(_open_extent, archive, extent))
        elif tar_info.islnk() and link_target in extents:
            extents[name] = hard_links[name] = extents[link_target]
        elif not tar_info.isdir():
            yield ArchiveMember(name, NO_FINGERPRINT, io.BytesIO, is_file=False)
    yield from _iter_hard_links(archive, hard_links.items())


def _iter_tar_headers(archive: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    while tar_info := archive.next():
        yield tar_info
    # tarfile treats a truncated or corrupt header as the end. A valid tar ends in zeros.
    trailing_chunks = iter(partial(archive.fileobj.read, 2**20), b"")
    is_truncated = archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE
    if is_truncated or any(map(any, trailing_chunks)):
        raise EOFError


def _iter_hard_links(
    archive: tarfile.TarFile, hard_links: Iterable[tuple[str, _Extent]]
) -> Iterator[ArchiveMember]:
    """Yield the `hard_links` of `archive` in offset order, because seeking backward is slow."""

    @lru_cache(maxsize=1)
    def read_content(offset: int, size: int) -> bytes:
        return _open_extent(archive, _Extent(offset, size, None)).read()

    def open_link(extent: _Extent) -> IO[bytes]:
        if extent.sparse or extent.size > _MAX_LINK_CACHE_BYTES:
            return _open_extent(archive, extent)
        return io.BytesIO(read_content(extent.offset, extent.size))

    for name, extent in sorted(hard_links, key=lambda link: link[1].offset):
        yield ArchiveMember(name, extent.fingerprint, partial(open_link, extent))


def _open_extent(archive: tarfile.TarFile, extent: _Extent) -> IO[bytes]:
    tar_info = tarfile.TarInfo()
    tar_info.offset_data, tar_info.size, tar_info.sparse = extent
    return tarfile.ExFileObject(archive, tar_info)


def _normalize_name(name: str) -> str:
    """Remove empty and `.` components from `name`. `..` is kept to avoid name collisions."""
    return "/".join(part for part in name.split("/") if part not in ("", "."))
