"""The options that a decoder receives, the image that it returns, and checked file reads."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, BinaryIO

from colorcat._utils.parallel import get_core_count
from colorcat.imaging.color_management.rgb_spaces import ColorProfile
from colorcat.imaging.failures import TRUNCATED_REASON, DecodeError
from colorcat.imaging.limits import (
    DEFAULT_RESOURCES,
    LARGE_DECODE_BYTES,
    MAX_DECODE_BYTES,
    MAX_PIXELS,
    DecodeResources,
)
from colorcat.imaging.pixels import Pixels, Size
from colorcat.imaging.sample import Compression

_MEMORY_LIMIT_REASON = f"too large: decoding it would take over {MAX_DECODE_BYTES >> 30} GiB"


@dataclass(slots=True)
class DecodedImage:
    """An image before its orientation and color profile are applied."""

    pixels: Pixels
    size: Size  # at full resolution, even if `pixels` is downscaled
    profile: ColorProfile = None
    orientation: int = 1  # as in EXIF
    lossy: bool = False  # True if the image is opaque and its exact colors are not meaningful.
    capture_time: datetime | None = None
    compression: Compression | None = None  # None unless the decoder measures compression

    @property
    def displayed_size(self) -> Size:
        """The full-resolution size after applying the orientation."""
        width, height = self.size
        return (height, width) if self.orientation >= 5 else (width, height)


@dataclass(slots=True)
class DecodeOptions:
    """The resolution that the caller needs, and the resources that one decode holds.

    A decoder may downscale as long as the result has `min_pixels` pixels and its longer edge has
    `min_edge_length` pixels.
    """

    min_pixels: int = 0
    min_edge_length: int = 0
    resources: DecodeResources = DEFAULT_RESOURCES
    peak_bytes: float = 0  # the largest memory estimate passed to `reserve_memory`
    _held_lock: AbstractContextManager[Any] | None = None

    @property
    def thread_count(self) -> int:
        """The number of threads that one decode may use."""
        return self.resources.thread_count or get_core_count()

    @property
    def is_for_palette(self) -> bool:
        """True if the caller samples the pixels, and False if the caller displays them."""
        return not self.min_edge_length

    def accepts_size(self, width: int, height: int) -> bool:
        """Return True if a rendition of `width` by `height` pixels is large enough."""
        return width * height >= self.min_pixels and max(width, height) >= self.min_edge_length

    def check_limits(self, size: Size, bytes_per_pixel: float) -> None:
        """Validate the image `size`, and reserve `bytes_per_pixel` bytes for each pixel.

        Raises:
            DecodeError: The image has no pixels, or exceeds MAX_PIXELS or MAX_DECODE_BYTES.
        """
        width, height = size
        if width < 1 or height < 1:
            raise DecodeError("has no pixels")
        if width * height > MAX_PIXELS:
            raise DecodeError(
                f"too large: {width}x{height} exceeds the limit of {MAX_PIXELS // 10**6} megapixels"
            )
        if width * height * bytes_per_pixel > MAX_DECODE_BYTES:
            raise DecodeError(_MEMORY_LIMIT_REASON)
        self.reserve_memory(width * height * bytes_per_pixel)

    def reserve_memory(self, byte_count: float) -> None:
        """Record the estimate `byte_count`. Above LARGE_DECODE_BYTES, acquire the shared lock."""
        self.peak_bytes = max(self.peak_bytes, byte_count)
        if byte_count > LARGE_DECODE_BYTES and self._held_lock is None:
            self.resources.lock.__enter__()
            self._held_lock = self.resources.lock

    def release_lock(self) -> None:
        """Release the shared lock if `reserve_memory` acquired it."""
        if self._held_lock is not None:
            self._held_lock.__exit__(None, None, None)
            self._held_lock = None


def measure_file(file: BinaryIO) -> int:
    """Return the size of `file` in bytes, and seek to offset 0."""
    file_size = file.seek(0, 2)
    file.seek(0)
    return file_size


def read_exactly(file: BinaryIO, byte_count: int) -> bytes:
    """Read `byte_count` bytes from `file`. Raise DecodeError if fewer bytes remain."""
    content = file.read(byte_count)
    if len(content) < byte_count:
        raise DecodeError(TRUNCATED_REASON)
    return content


def read_uint(file: BinaryIO, byte_count: int) -> int:
    """Read a big-endian integer of `byte_count` bytes from `file`, or raise DecodeError."""
    return int.from_bytes(read_exactly(file, byte_count))
