"""Finding, reading and atomically replacing sidecar files."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from colorcat._utils.atomic_write import open_atomic
from colorcat.enums import SidecarStyle
from colorcat.imaging.formats import has_image_extension, has_raw_extension
lazy from colorcat.imaging.metadata import CAPTURE_DATE_TAGS, find_xmp_date
lazy from colorcat.xmp.keywords import is_generated
lazy from colorcat.xmp.packet import XmpError

_EXTENSION = ".xmp"
_MANAGED_LIBRARY_PATTERN = re.compile(
    r"\.(?:photoslibrary|photolibrary|aplibrary|migratedphotolibrary|migratedaplibrary)[/\\]",
    re.IGNORECASE,
)


class SidecarIndex:
    """The file names in `directory`, by sidecar stem. An unreadable directory has no files."""

    def __init__(self, directory: str) -> None:
        self._sidecars: dict[str, list[str]] = defaultdict(list)
        self._images: dict[str, list[str]] = defaultdict(list)
        with suppress(OSError):
            for name in sorted(os.listdir(directory)):
                if has_sidecar_extension(name):
                    self._sidecars[name[: -len(_EXTENSION)]].append(name)
                else:
                    for stem in _list_stems(name):
                        self._images[stem].append(name)

    def __contains__(self, image_name: str) -> bool:
        return image_name in self._images.get(image_name, ())

    def list_sidecars(self, image_name: str, style: SidecarStyle) -> list[str]:
        """List the existing sidecars of `image_name`, or else a new sidecar name in `style`."""
        stems = _list_stems(image_name)
        existing_sidecars = [sidecar for stem in stems for sidecar in self._sidecars.get(stem, ())]
        return existing_sidecars or [stems[-1 if style == SidecarStyle.ADOBE else 0] + _EXTENSION]

    def list_images(self, sidecar_name: str) -> list[str]:
        """List the files that `sidecar_name` describes, RAW first. IMG.xmp describes IMG.*."""
        image_names = self._images[sidecar_name[: -len(_EXTENSION)]]
        return sorted(image_names, key=has_raw_extension, reverse=True)


def _list_stems(image_path: str) -> list[str]:
    """Return `image_path` (darktable's stem) and, if it has an image extension, Adobe's stem."""
    if has_image_extension(image_path):
        return [image_path, os.path.splitext(image_path)[0]]
    return [image_path]


def has_sidecar_extension(path: str) -> bool:
    """Return True if `path` ends in .xmp, compared case-insensitively."""
    return path.lower().endswith(_EXTENSION)


def is_in_managed_library(path: str) -> bool:
    """Return True if `path` is inside an Apple Photos library, which colorcat must not modify."""
    return _MANAGED_LIBRARY_PATTERN.search(path) is not None


def list_sidecar_paths(image_path: str) -> tuple[str, ...]:
    """List the candidate sidecar paths of `image_path`, in order of precedence, without I/O."""
    extensions = _EXTENSION, _EXTENSION.upper()
    return tuple(stem + extension for stem in _list_stems(image_path) for extension in extensions)


def read_sidecar(path: str) -> bytes | None:
    """Return the content of the sidecar at `path`, or None if `path` does not exist."""
    if not os.path.lexists(path):
        return None
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError("is not a file")
    with open(path, "rb", buffering=0) as file:
        return file.read()


def read_sidecar_date(sidecar_paths: Iterable[str]) -> datetime | None:
    """Return the first capture date in `sidecar_paths`, in naive local time, or None if absent.

    Missing and unreadable sidecars are skipped. An unedited sidecar that `tag` created is skipped
    too, because the copied date must not override a later correction in the image.
    """
    for path in sidecar_paths:
        with suppress(OSError, XmpError):
            sidecar_bytes = read_sidecar(path)
            if (
                sidecar_bytes
                and (date := find_xmp_date(sidecar_bytes, CAPTURE_DATE_TAGS))
                and not is_generated(sidecar_bytes)
            ):
                return date
    return None


def check_writable(path: str) -> None:
    """Raise PermissionError if `path` or the parent directory is read-only.

    An atomic rename would otherwise replace a read-only file.
    """
    resolved_path = os.path.realpath(path)
    if os.path.exists(resolved_path) and not _is_writable(resolved_path):
        raise PermissionError("is read-only")
    if not _is_writable(os.path.dirname(resolved_path)):
        raise PermissionError("its directory is read-only")


def _is_writable(path: str) -> bool:
    # On Windows, a directory's read-only flag only indicates a custom icon.
    is_read_only = not os.stat(path).st_mode & 0o222 and not (
        os.name == "nt" and os.path.isdir(path)
    )
    return os.access(path, os.W_OK) and not is_read_only


def replace_sidecar(
    path: str, old_content: bytes | None, new_content: bytes | None, image_path: str
) -> None:
    """Atomically write or delete the sidecar at `path`.

    Args:
        path: The sidecar, or a symlink to the sidecar.
        old_content: The content that was read earlier, or None if there was no sidecar.
        new_content: The content to write, or None to delete the sidecar.
        image_path: The file whose owner and permissions are copied to a new sidecar.

    Raises:
        OSError: The sidecar no longer matches `old_content`, or cannot be written.
    """
    if new_content is None:
        _check_unchanged(path, old_content)
        os.unlink(path)
        return
    with open_atomic(Path(os.path.realpath(path))) as file:
        _copy_permissions(file.fileno(), image_path if old_content is None else path)
        file.write(new_content)
        file.flush()
        # A power failure must not replace the user's edits with an empty file.
        if old_content is not None:
            os.fsync(file.fileno())
        _check_unchanged(path, old_content)


def _check_unchanged(path: str, old_content: bytes | None) -> None:
    if read_sidecar(path) != old_content:
        raise OSError("another program is writing it; try again")


def _copy_permissions(file_descriptor: int, source_path: str) -> None:
    """Copy the owner and permissions of `source_path` to `file_descriptor`, where permitted."""
    if os.name == "nt":
        return
    source_stat = os.stat(source_path)
    # Only root can change the owner; set the group first.
    for owner_id in (-1, source_stat.st_uid):
        with suppress(OSError):
            os.fchown(file_descriptor, owner_id, source_stat.st_gid)
    with suppress(OSError):
        os.fchmod(file_descriptor, source_stat.st_mode & 0o666 | stat.S_IRUSR | stat.S_IWUSR)
