"""JPEG decompression by libjpeg-turbo, with detection of truncated files.

Pillow suppresses libjpeg's warnings, and fills missing data with gray. Truncation is therefore
detected by decoding twice: a file is complete if and only if appended data changes no pixel.
"""

import re
from contextlib import suppress

import numpy as np

from colorcat.array_types import UInt8Array
from colorcat.imaging.decoders.jpeg.header import END_OF_IMAGE, JpegHeader, Marker
from colorcat.imaging.decoding import DecodeOptions
from colorcat.imaging.failures import TRUNCATED_REASON, DecodeError
from colorcat.imaging.pixels import view_as_image

_MARKER_PATTERN = re.compile(rb"\xff[^\0\xff\xd0-\xd7]")  # any marker except a restart
_BODY_MARKERS = frozenset({0xDA, 0xC4, 0xCC, 0xDB, 0xDD, 0xFE, *range(0xE0, 0xF0)})
# Pseudorandom data with every restart marker. It starts with 0, which forms no marker after 0xFF.
_PROBE_BYTES = b"".join(
    bytes([0xFF, 0xD0 + run_index % 8] * (run_index > 0))
    + bytes((31 * run_index + 101 * offset) % 255 for offset in range(255))
    for run_index in range(10)
)
_GRAY_FILL_VALUES = {127, 128}  # of the pixels that replace missing data
_ZERO_FILLED_SUFFIX = bytes(64) + END_OF_IMAGE
_PADDING_TOLERANCE = 4  # bytes at the end of a scan that may equal the padding by chance


def decode_with_libjpeg(
    header: JpegHeader, scans: bytes, scale: int, options: DecodeOptions
) -> UInt8Array:
    """Decode a complete image at 1/`scale` of its size, to gray, RGBX or CMYK channels.

    Args:
        header: The parsed header.
        scans: The rest of the file, from the first start-of-scan marker.
        scale: 1, 2, 4 or 8.
        options: Reserves the memory for the truncation check.

    Raises:
        DecodeError: The file is truncated.
    """
    is_terminated = scans.rfind(END_OF_IMAGE) >= 0 and not scans.endswith(_ZERO_FILLED_SUFFIX)
    if is_terminated and not header.is_progressive:
        with suppress(ValueError):  # The error may lie after the image data.
            pixels = decompress_scans(header, scans, scale)
            if not set(pixels[-1, 0, :3].tolist()) <= _GRAY_FILL_VALUES:
                return pixels

    segments = _split_segments(scans)
    is_terminated = scans.startswith(END_OF_IMAGE, sum(map(len, segments)))
    has_all_scans = _has_all_scans(segments, header)
    if not (is_terminated or has_all_scans):
        raise DecodeError(TRUNCATED_REASON)
    if not (is_terminated and has_all_scans and header.is_progressive):
        _check_last_scan(header, b"".join(segments), options)
    if header.is_progressive and scale == 8 and header.channel_count == 3:
        segments = _drop_luma_ac_scans(segments)
    return decompress_scans(header, b"".join([*segments, END_OF_IMAGE]), scale)


def decompress_scans(header: JpegHeader, scans: bytes, scale: int) -> UInt8Array:
    """Decode the JPEG with `header` and `scans` at 1/`scale` of its size, ignoring warnings.

    Raises:
        ValueError: libjpeg reports an error.
    """
    width, height = (-(-edge_length // scale) for edge_length in header.size)
    pixels = np.empty((height, width, len(header.pil_mode)), np.uint8)
    # Image.open would parse the header again, and np.asarray would copy the pixels.
    image = view_as_image(pixels, header.pil_mode)
    raw_mode = "CMYK;I" if image.mode == "CMYK" else image.mode  # Adobe stores CMYK inverted.
    image.frombytes(header.to_bytes() + scans, "jpeg", raw_mode, "", scale, 0)
    return pixels


def _split_segments(scan_bytes: bytes) -> list[bytes]:
    """Split `scan_bytes` into scans and intervening marker segments, up to the last scan."""
    segments: list[bytes] = []
    position = segment_count = 0
    while position + 4 < len(scan_bytes) and scan_bytes[position + 1] in _BODY_MARKERS:
        segment_length = int.from_bytes(scan_bytes[position + 2 : position + 4])
        next_marker = _MARKER_PATTERN.search(scan_bytes, position + 2 + segment_length)
        segment_end = next_marker.start() if next_marker else len(scan_bytes)
        segments.append(scan_bytes[position:segment_end])
        if scan_bytes[position + 1] == Marker.START_OF_SCAN:
            segment_count = len(segments)
        position = segment_end
    return segments[:segment_count]


def _has_all_scans(segments: list[bytes], header: JpegHeader) -> bool:
    """Return True if `segments` code every coefficient of each channel in `header` completely."""
    coefficient_count = 0
    for scan in (segment for segment in segments if segment[1] == Marker.START_OF_SCAN):
        channel_count = scan[4]
        scan_parameters = scan[5 + 2 * channel_count : 8 + 2 * channel_count].ljust(3, b"\xff")
        spectral_start, spectral_end, bit_positions = scan_parameters
        if not header.is_progressive:
            coefficient_count += 64 * channel_count
        elif bit_positions & 15 == 0:
            coefficient_count += (spectral_end - spectral_start + 1) * channel_count
    return coefficient_count >= 64 * header.channel_count


def _check_last_scan(header: JpegHeader, scans: bytes, options: DecodeOptions) -> None:
    """Raise DecodeError if `scans` is truncated, or is complete only with trailing padding.

    The check decodes the image several times with `header`, and reserves memory in `options`.
    """
    # A progressive scan may have no effect on a downscaled image.
    scale = 1 if header.is_progressive or header.is_lossless else 8
    options.check_limits(header.size, 12 / scale**2)

    def is_complete(scan_bytes: bytes) -> bool:
        pixels = decompress_scans(header, scan_bytes + END_OF_IMAGE, scale)
        probed_pixels = decompress_scans(header, scan_bytes + _PROBE_BYTES + END_OF_IMAGE, scale)
        return np.array_equal(pixels, probed_pixels)

    unpadded_length = len(scans.rstrip(scans[-1:])) + _PADDING_TOLERANCE
    if is_complete(scans[:unpadded_length]):
        return
    # A uniform area can resemble padding, but then the image needs all of it.
    if (
        unpadded_length >= len(scans)
        or not is_complete(scans)
        or is_complete(scans[:-_PADDING_TOLERANCE])
    ):
        raise DecodeError(TRUNCATED_REASON)


def _drop_luma_ac_scans(segments: list[bytes]) -> list[bytes]:
    """Remove all but the first progressive AC scan of the luma channel from `segments`.

    The removed scans are most of the file and have no effect at 1/8 scale. The first AC scan is
    kept to prevent libjpeg's block smoothing.
    """
    luma_scan_prefix = b"\xff\xda\0\x08\x01" + segments[0][5:6]
    ac_scan_indices = [
        index
        for index, segment in enumerate(segments)
        if segment.startswith(luma_scan_prefix) and segment[7] > 0
    ]
    dropped_indices = set(ac_scan_indices[1:])
    return [segment for index, segment in enumerate(segments) if index not in dropped_indices]
