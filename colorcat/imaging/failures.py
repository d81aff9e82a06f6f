"""The exception that decoders raise, and the translation of any failure to a colorcat error."""

import errno
import re
import struct

import numpy as np
from PIL import Image

from colorcat.errors import UnavailableImageError, UnreadableImageError, describe_os_error

TRUNCATED_REASON = "cut short"
CORRUPT_REASON = "damaged or cut short"

_HEADROOM_BYTES = 64 * 2**20  # for a decoder's threads and tables
# imagecodecs and pillow-heif report a failure in C with no error code, only the library's message.
_OUT_OF_MEMORY_PATTERN = re.compile(
    r"(out.of|insufficient|not.enough).?memory|bad_alloc|cannot allocate|memory allocation", re.I
)


class DecodeError(Exception):
    """The image data cannot be decoded. The message is the user-facing failure reason."""


def create_unsupported_error(description: str) -> DecodeError:
    """Return the error for a valid file of the unsupported variant `description`."""
    return DecodeError(f"{description} is not supported")


def classify_decode_error(
    error: Exception, name: str, required_bytes: float
) -> UnreadableImageError:
    """Translate a decoder's exception into a colorcat error.

    Args:
        error: The exception that the decoder raised.
        name: The image's name in the error message.
        required_bytes: The decoder's estimate of its peak memory.

    Returns:
        An UnavailableImageError if the failure may be transient (memory, disk or network), and
        otherwise an UnreadableImageError.
    """
    message = str(error)
    if isinstance(error, Image.DecompressionBombError) or "Security limit" in message:
        return UnreadableImageError(name, "too large for the decoder of its format")
    is_out_of_memory = isinstance(error, MemoryError) or _OUT_OF_MEMORY_PATTERN.search(message)
    if is_out_of_memory or not _can_allocate(required_bytes):
        return UnavailableImageError(name, "not enough memory")
    if isinstance(error, DecodeError):
        return UnreadableImageError(name, message)
    # A corrupt offset makes a seek fail with EINVAL, which is not an I/O failure.
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
        return UnavailableImageError(name, describe_os_error(error))
    if isinstance(error, ConnectionError | TimeoutError | ImportError):
        return UnavailableImageError(name, message or "the connection failed")
    is_truncated = isinstance(error, OSError) and "truncated" in message.lower()  # from Pillow
    if is_truncated or isinstance(error, struct.error | EOFError):
        return UnreadableImageError(name, TRUNCATED_REASON)
    return UnreadableImageError(name, CORRUPT_REASON)


def _can_allocate(byte_count: float) -> bool:
    """Return True if `byte_count` is 0, or if `byte_count` + _HEADROOM_BYTES can be allocated.

    Most libraries report a failed allocation as a corrupt file.
    """
    allocation_size = int(byte_count) + _HEADROOM_BYTES if byte_count else 0
    try:
        np.empty(allocation_size, np.uint8)  # No page is touched.
    except MemoryError:
        return False
    return True
