"""Sanitizing, truncating, numbering and displaying file names."""

import os
import re
from collections.abc import Iterator
from itertools import count

_MAX_NAME_BYTES = 245  # File systems allow 255.
_MAX_EXTENSION_LENGTH = 10
_WINDOWS_FORBIDDEN_PATTERN = re.compile(
    r"""[<>:"/\\|?*\x00-\x1f]
    | [. ]\Z
    | \A(?=(?:con|prn|aux|nul|com[1-9]|lpt[1-9])[ ]*(?:\.|\Z))  # device names
    """,
    re.IGNORECASE | re.VERBOSE,
)


def sanitize_filename(name: str, *, portable: bool = os.name == "nt") -> str:
    """Return `name` as one valid path component. If `portable` is True, apply Windows rules too."""
    if name in (".", ".."):
        return name.replace(".", "_")
    return _WINDOWS_FORBIDDEN_PATTERN.sub("_", name) if portable else re.sub("[/\x00]", "_", name)


def split_filename(name: str) -> tuple[str, str]:
    """Return the stem and extension of `name`, truncated to leave space for a numeric suffix."""
    stem, extension = os.path.splitext(name)
    extension = extension[:_MAX_EXTENSION_LENGTH]
    return truncate_to_bytes(stem, _MAX_NAME_BYTES - len(os.fsencode(extension))), extension


def generate_unique_names(stem: str, suffix: str = "") -> Iterator[str]:
    """Yield file names from `stem` and `suffix` indefinitely: a.jpg, a-2.jpg, a-3.jpg, ..."""
    yield f"{stem}{suffix}"
    yield from (f"{stem}-{number}{suffix}" for number in count(2))


def truncate_to_bytes(text: str, max_bytes: int) -> str:
    """Return the longest prefix of `text` whose file system encoding fits in `max_bytes`."""
    while len(os.fsencode(text)) > max_bytes:
        text = text[:-1]
    return text


def replace_undecodable(text: str) -> str:
    """Return `text` with "?" for each surrogate, such as an undecodable byte of a file name."""
    return text.encode(errors="replace").decode()
