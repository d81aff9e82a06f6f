"""Parsing of the JPEG segments that precede the first scan."""

import struct
from dataclasses import dataclass, field
from typing import BinaryIO

from colorcat.imaging.decoding import read_exactly
from colorcat.imaging.failures import CORRUPT_REASON, DecodeError
from colorcat.imaging.pixels import Size

END_OF_IMAGE = b"\xff\xd9"
_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
# The frame header, the tables, the restart interval, and the JFIF and Adobe segments.
_DECODING_MARKERS = _FRAME_MARKERS | {0xC4, 0xCC, 0xDB, 0xDD, 0xE0, 0xEE}
_STANDALONE_MARKERS = frozenset({0, 1, *range(0xD0, 0xD8), 0xFF})
_PIL_MODES_BY_CHANNEL_COUNT = {1: "L", 3: "RGBX", 4: "CMYK"}
_MAX_PADDING_BYTES = 2**17  # stray bytes between the segments of a header


class Marker:
    """The second byte of the JPEG markers that colorcat reads."""

    HUFFMAN_TABLES, START_OF_SCAN, QUANTIZATION_TABLES, RESTART_INTERVAL = 0xC4, 0xDA, 0xDB, 0xDD
    APP1, APP2, APP13, ADOBE = 0xE1, 0xE2, 0xED, 0xEE


@dataclass(slots=True)
class JpegHeader:
    """The segments before the first scan, and the fields of the frame header."""

    frame: bytes = b""  # the frame header's content
    frame_marker: int = 0  # SOFn, which identifies the coding process
    bit_depth: int = 0
    size: Size = (0, 0)
    channel_count: int = 0
    segments: list[tuple[int, bytes]] = field(default_factory=list)  # (marker, content)

    @property
    def is_baseline(self) -> bool:
        """True if the image is sequential and Huffman-coded (baseline or extended)."""
        return self.frame_marker in (0xC0, 0xC1)

    @property
    def is_progressive(self) -> bool:
        return self.frame_marker & 3 == 2

    @property
    def is_lossless(self) -> bool:
        return self.frame_marker & 3 == 3

    @property
    def pil_mode(self) -> str:
        """The Pillow mode of the decoded pixels. An invalid channel count raises DecodeError."""
        if self.channel_count not in _PIL_MODES_BY_CHANNEL_COUNT:
            raise DecodeError(CORRUPT_REASON)
        return _PIL_MODES_BY_CHANNEL_COUNT[self.channel_count]

    @property
    def sampling_factors(self) -> bytes:
        """One byte per channel: 16 times the horizontal factor, plus the vertical factor.

        The factors have no effect in a single-channel image, so they are then 1.
        """
        return self.frame[7::3] if self.channel_count > 1 else b"\x11"

    @property
    def coarsest_size(self) -> Size:
        """The size of the most subsampled channel, which is usually chroma."""
        sampling_factors = self.sampling_factors or b"\x11"
        x_factors, y_factors = (
            [max(factor >> shift & 15, 1) for factor in sampling_factors] for shift in (4, 0)
        )
        width, height = self.size
        return width * min(x_factors) // max(x_factors), height * min(y_factors) // max(y_factors)

    @property
    def quantization_step(self) -> float:
        """The mean of the first (luma) quantization table, or 0 if the header has no such table."""
        table = next(iter(self.find_segments(Marker.QUANTIZATION_TABLES)), b"")
        if table[:1] < b"\x10":
            return sum(table[1:65]) / 64
        return (256 * sum(table[1:129:2]) + sum(table[2:129:2])) / 64  # 16-bit values

    @property
    def restart_interval(self) -> int:
        """The number of MCUs between restart markers, or 0 if the scan has no markers."""
        segments = self.find_segments(Marker.RESTART_INTERVAL)
        return int.from_bytes(segments[-1]) if segments else 0

    @property
    def exif(self) -> bytes:
        """The first EXIF block, or empty bytes."""
        return next((segment[6:] for segment in self.find_segments(Marker.APP1, b"Exif\0")), b"")

    @property
    def may_have_xmp(self) -> bool:
        """True if a segment may hold XMP, directly or in Photoshop resources."""
        return bool(self.find_segments(Marker.APP1, b"http") or self.find_segments(Marker.APP13))

    @property
    def profile(self) -> bytes:
        """The ICC profile, joined from its segments, or empty bytes."""
        segments = sorted(self.find_segments(Marker.APP2, b"ICC_PROFILE\0"))
        return b"".join(segment[14:] for segment in segments)

    def find_segments(self, marker: int, prefix: bytes = b"") -> list[bytes]:
        """Return the contents of the segments that have `marker` and start with `prefix`."""
        return [
            payload
            for segment_marker, payload in self.segments
            if segment_marker == marker and payload.startswith(prefix)
        ]

    def to_bytes(self) -> bytes:
        """Serialize the segments that libjpeg needs, without metadata or stray bytes."""
        return b"\xff\xd8" + b"".join(
            struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload
            for marker, payload in self.segments
            if marker in _DECODING_MARKERS
        )


def read_header(file: BinaryIO) -> JpegHeader:
    """Parse the JPEG header of `file`, and leave `file` positioned at the first scan."""
    header = JpegHeader()
    position, padding_size = file.seek(2), 0
    while True:
        first_byte, marker, segment_length = struct.unpack(">BBH", file.read(4))
        if first_byte != 0xFF or marker in _STANDALONE_MARKERS:
            position, padding_size = file.seek(position + 1), padding_size + 1
            if padding_size > _MAX_PADDING_BYTES:
                raise DecodeError(CORRUPT_REASON)
            continue
        if marker == Marker.START_OF_SCAN:
            break
        segment = read_exactly(file, max(segment_length - 2, 0))
        position += 4 + len(segment)
        header.segments.append((marker, segment))
        if marker in _FRAME_MARKERS:
            header.frame, header.frame_marker = segment, marker
            frame_fields = struct.unpack_from(">BHHB", segment)
            header.bit_depth, height, width, header.channel_count = frame_fields
            header.size = width, height
    if not header.frame_marker:
        raise DecodeError(CORRUPT_REASON)
    file.seek(position)
    return header
