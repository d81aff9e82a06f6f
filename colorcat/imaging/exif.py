"""Parsing of TIFF image file directories (IFDs) and of the EXIF fields that colorcat uses.

A corrupt field is treated as absent. Pillow's parser takes ten times as long, and reports unusual
tags with warnings that only a process-wide filter could suppress.
"""

import io
import re
import struct
from contextlib import suppress
from datetime import datetime
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from colorcat.imaging.color_management.rgb_spaces import ADOBE_RGB, RgbColorSpace
from colorcat.imaging.decoding import DecodedImage, measure_file, read_exactly
from colorcat.imaging.failures import TRUNCATED_REASON, DecodeError

# XMP allows a year or a month alone. Cameras and editors vary in their separators.
_DATE_PATTERN = re.compile(
    r"""\s*(1[89]\d\d|2\d{3})
    (?:\s*\Z | [-:/.](\d\d)(?:\s*\Z | [-:/.](\d\d)(?:[ T:]+(\d\d?):(\d\d)(?::(\d\d))?)?))""",
    re.VERBOSE | re.ASCII,
)

# The dtype of each field type. A rational is stored as two integers.
_FIELD_DTYPES = {1: "u1", 2: "u1", 3: "u2", 4: "u4", 5: "u4", 6: "i1", 7: "u1", 8: "i2", 9: "i4"}
_FIELD_DTYPES |= {10: "i4", 11: "f4", 12: "f8", 13: "u4", 16: "u8", 17: "i8", 18: "u8"}
_RATIONAL_TYPES = (5, 10)
_MAX_ENTRIES = 2**16

METADATA_ERRORS = (DecodeError, ValueError, OverflowError, struct.error)
_TIFF_HEADER_PATTERN = re.compile(rb"II\*\0|MM\0\*")
_SRGB, _ADOBE, _UNCALIBRATED = 1, 2, 0xFFFF  # values of the ColorSpace tag
_INTEROP_INDEX, _NIKON_COLOR_SPACE, _CANON_COLOR_SPACE = 1, 0x1E, 0xB4  # tags
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class TiffField(NamedTuple):
    """The undecoded values of one tag."""

    field_type: int
    value_count: int
    content: bytes


class TiffIfd:
    """The IFD at `offset` in `file`, or the first IFD if `offset` is 0.

    Field values are read on demand, so `file` must stay open.
    """

    def __init__(self, file: BinaryIO, offset: int = 0) -> None:
        self.file, self.file_size = file, measure_file(file)
        header = read_exactly(file, 8)
        self.byte_order = "<" if header.startswith(b"II") else ">"
        is_bigtiff = b"+" in header[2:4]
        count_format, self._offset_format = (
            struct.Struct(self.byte_order + code) for code in ("QQ" if is_bigtiff else "HI")
        )
        entry_format = struct.Struct(self.byte_order + ("HHQ8s" if is_bigtiff else "HHI4s"))

        if not offset:
            (offset,) = self._offset_format.unpack(file.read(8) if is_bigtiff else header[4:])
        (entry_count,) = count_format.unpack(self.read_range(offset, count_format.size))
        entry_table = read_exactly(file, min(entry_count, _MAX_ENTRIES) * entry_format.size)
        offset_size = self._offset_format.size
        next_pointer = file.read(offset_size).ljust(offset_size, b"\0")
        self.next_offset: int = self._offset_format.unpack(next_pointer)[0]
        entries = reversed(list(entry_format.iter_unpack(entry_table)))
        # As in libtiff, the first of two entries for a tag takes precedence.
        self._entries: dict[int, tuple[int, int, bytes]] = {
            tag: (field_type, value_count, inline_bytes)
            for tag, field_type, value_count, inline_bytes in entries
            if field_type in _FIELD_DTYPES and value_count
        }

    def __contains__(self, tag: int) -> bool:
        return tag in self._entries

    def check_span(self, offset: int, length: int) -> None:
        """Raise DecodeError if `length` bytes at `offset` extend past the end of the file."""
        if offset + length > self.file_size:
            raise DecodeError(TRUNCATED_REASON)

    def read_range(self, offset: int, length: int) -> bytes:
        self.check_span(offset, length)
        self.file.seek(offset)
        return read_exactly(self.file, length)

    def read_field(self, tag: int) -> TiffField:
        field_type, value_count, content = self._entries[tag]
        value_size = int(_FIELD_DTYPES[field_type][1]) * (2 if field_type in _RATIONAL_TYPES else 1)
        length = value_count * value_size
        if length > len(content):
            content = self.read_range(self._offset_format.unpack(content)[0], length)
        return TiffField(field_type, value_count, content[:length])

    def read_bytes(self, tag: int) -> bytes:
        return self.read_field(tag).content if tag in self else b""

    def read_integers(self, tag: int, *defaults: int) -> list[int]:
        """Return the values of `tag`, or `defaults` if `tag` is absent.

        A rational is returned as two integers: its numerator and its denominator.
        """
        if tag not in self:
            return list(defaults)
        field = self.read_field(tag)
        dtype = self.byte_order + _FIELD_DTYPES[field.field_type]
        return list(map(int, np.frombuffer(field.content, dtype).tolist()))

    def read_integer(self, tag: int, default: int = 0) -> int:
        return self.read_integers(tag, default)[0]

    def read_rationals(self, tag: int) -> list[float]:
        if tag not in self or self._entries[tag][0] not in _RATIONAL_TYPES:
            return []
        integers = self.read_integers(tag)
        fractions = zip(integers[::2], integers[1::2], strict=True)
        return [numerator / (denominator or 1) for numerator, denominator in fractions]

    def read_child(self, tag: int) -> TiffIfd | None:
        """Return the IFD that `tag` points to or contains, or None if `tag` is absent."""
        if tag not in self:
            return None
        _, value_count, content = self._entries[tag]
        (pointer,) = self._offset_format.unpack(content)
        return TiffIfd(self.file, self.read_integer(tag) if value_count == 1 else pointer)


class Exif(NamedTuple):
    """The EXIF fields that affect decoding and cataloging."""

    orientation: int = 1
    color_space: RgbColorSpace | None = None  # for a file with no profile
    capture_time: datetime | None = None


def parse_date(text: str) -> datetime | None:
    """Parse the EXIF or XMP date `text` as naive local time. Return None if `text` is invalid.

    A UTC offset is dropped without conversion, so the result is the local time of capture.
    """
    if match := _DATE_PATTERN.match(text):
        year, month, day = map(int, match.groups("1")[:3])
        hour, minute, second = map(int, match.groups("0")[3:])
        with suppress(ValueError):  # A camera whose clock was never set writes zeros.
            return datetime(year, month, day, hour % 24, minute, min(second, 59))
    return None


def apply_exif(decoded: DecodedImage, exif: Exif) -> DecodedImage:
    """Copy the fields of `exif` to `decoded`, and return `decoded`. An existing profile is kept."""
    decoded.orientation, decoded.capture_time = exif.orientation, exif.capture_time
    decoded.profile = decoded.profile or exif.color_space
    return decoded


def apply_orientation(image: Image.Image, orientation: int) -> Image.Image:
    """Return `image` transposed to upright according to the EXIF `orientation`."""
    if orientation not in _TRANSPOSE_BY_ORIENTATION:
        return image
    return image.transpose(_TRANSPOSE_BY_ORIENTATION[orientation])


def read_exif(block: bytes) -> Exif:
    """Parse an EXIF `block`, with or without its container's prefix, ignoring corrupt fields."""
    root_ifd = parse_exif_block(block)
    return read_exif_ifd(root_ifd) if root_ifd else Exif()


def parse_exif_block(block: bytes) -> TiffIfd | None:
    """Return the first IFD of an EXIF `block`, or None if `block` is empty or corrupt."""
    if header := _TIFF_HEADER_PATTERN.search(block, 0, 64):
        with suppress(*METADATA_ERRORS):
            return TiffIfd(io.BytesIO(block[header.start() :]))
    return None


def read_exif_ifd(root_ifd: TiffIfd) -> Exif:
    """Read the orientation, color space and capture time from `root_ifd` and its Exif IFD."""
    orientation, exif_ifd, color_space, capture_time = 1, root_ifd, None, None
    with suppress(*METADATA_ERRORS):
        orientation = root_ifd.read_integer(Tag.Orientation)
        exif_ifd = root_ifd.read_child(IFD.Exif) or root_ifd
    with suppress(*METADATA_ERRORS):
        color_space = ADOBE_RGB if _indicates_adobe_rgb(root_ifd, exif_ifd) else None
    with suppress(*METADATA_ERRORS):
        date_bytes = exif_ifd.read_bytes(Tag.DateTimeOriginal)
        date_bytes = date_bytes or root_ifd.read_bytes(Tag.DateTimeOriginal)
        capture_time = parse_date(date_bytes.decode("latin-1"))
    is_valid_orientation = orientation in _TRANSPOSE_BY_ORIENTATION
    return Exif(orientation if is_valid_orientation else 1, color_space, capture_time)


def _indicates_adobe_rgb(root_ifd: TiffIfd, exif_ifd: TiffIfd) -> bool:
    color_space = exif_ifd.read_integer(Tag.ColorSpace)
    # An editor that converts to sRGB updates this tag, but may leave the other indicators stale.
    if color_space in (_SRGB, _ADOBE):
        return color_space == _ADOBE
    primaries = root_ifd.read_rationals(Tag.PrimaryChromaticities)
    if len(primaries) == 6 and np.allclose(primaries, ADOBE_RGB.primaries[:6], atol=0.005):
        return True
    interop_ifd = exif_ifd.read_child(IFD.Interop)
    if interop_ifd and interop_ifd.read_bytes(_INTEROP_INDEX).startswith(b"R03"):
        return True
    return color_space == _UNCALIBRATED and _read_maker_color_space(root_ifd, exif_ifd) == _ADOBE


def _read_maker_color_space(root_ifd: TiffIfd, exif_ifd: TiffIfd) -> int:
    """Return the color space code in the Canon or Nikon MakerNote of `exif_ifd`, or 0 if absent.

    Some early cameras record the color space in no other tag. The Make tag is in `root_ifd`.
    """
    if root_ifd.read_bytes(Tag.Make).startswith(b"Canon"):
        maker_note = exif_ifd.read_child(Tag.MakerNote)
        return maker_note.read_integer(_CANON_COLOR_SPACE) if maker_note else 0
    maker_note_bytes = exif_ifd.read_bytes(Tag.MakerNote)
    if maker_note_bytes.startswith(b"Nikon\0\2"):
        return TiffIfd(io.BytesIO(maker_note_bytes[10:])).read_integer(_NIKON_COLOR_SPACE)
    return 0
