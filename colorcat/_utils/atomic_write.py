"""Atomic file writes, through a temporary file and a rename."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from colorcat.errors import ColorcatError, describe_os_error

_TEMPORARY_NAME_FORMAT = ".colorcat-{}.part"


@contextmanager
def open_atomic(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` if the block exits without an exception.

    Raises:
        ColorcatError: The file cannot be written or renamed.
    """
    try:
        with reserve_temporary_path(path.parent) as temporary_path:
            with temporary_path.open("xb") as file:
                yield file
            with suppress(OSError):  # A file that is replaced keeps its permissions.
                shutil.copymode(path, temporary_path)
            temporary_path.replace(path)
    except OSError as error:
        raise ColorcatError(f"cannot write {path}: {describe_os_error(error)}") from error


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the content of `path` with `content`, through `open_atomic`."""
    with open_atomic(path) as file:
        file.write(content)


@contextmanager
def reserve_temporary_path(directory: Path) -> Iterator[Path]:
    """Yield an unused path in `directory`, and delete any file at that path on exit."""
    temporary_path = directory / _TEMPORARY_NAME_FORMAT.format(os.urandom(8).hex())
    try:
        yield temporary_path
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def remove_temporary_files(directory: Path) -> None:
    """Delete the temporary files that a killed process left in `directory`."""
    for temporary_path in directory.glob(_TEMPORARY_NAME_FORMAT.format("[0-9a-f]" * 16)):
        temporary_path.unlink()
