"""BMP decoding. Pillow decodes color tables and RLE, but does not support arbitrary bit masks."""

import struct
from typing import BinaryIO

import numpy as np
from PIL.BmpImagePlugin import BmpImageFile

from colorcat.imaging.decoders.in_memory import load_frame
from colorcat.imaging.decoding import DecodedImage, DecodeOptions, read_exactly
from colorcat.imaging.failures import CORRUPT_REASON, DecodeError, create_unsupported_error
from colorcat.imaging.pixels import Pixels, Samples, get_size

_FILE_HEADER_SIZE = 14
_CORE_HEADER_SIZE, _OS2_HEADER_SIZE, _V3_HEADER_SIZE, _V5_HEADER_SIZE = 12, 64, 56, 124
_UNCOMPRESSED, _BITFIELDS, _JPEG, _PNG, _ALPHA_BITFIELDS = 0, 3, 4, 5, 6  # compression codes


def decode_bmp(file: BinaryIO, options: DecodeOptions) -> DecodedImage:
    """Decode the BMP `file` and its ICC profile, within the limits of `options`."""
    max_header_size = _FILE_HEADER_SIZE + _V5_HEADER_SIZE
    header_bytes = file.read(max_header_size).ljust(max_header_size, b"\0")
    data_offset, header_size, width, height, bit_depth, compression = struct.unpack_from(
        "<10xIIii2xHI", header_bytes
    )
    has_windows_header = header_size not in (_CORE_HEADER_SIZE, _OS2_HEADER_SIZE)
    if has_windows_header and compression in (_JPEG, _PNG):
        raise create_unsupported_error("a BMP that holds a JPEG or PNG")
    has_bitfields = compression in (_BITFIELDS, _ALPHA_BITFIELDS) and bit_depth in (16, 24, 32)
    pixels: Pixels
    file.seek(data_offset)
    if has_windows_header and has_bitfields:
        mask_count = 4 if header_size >= _V3_HEADER_SIZE or compression == _ALPHA_BITFIELDS else 3
        rows = _read_rows(file, width, height, bit_depth, options)
        rows = np.pad(rows, ((0, 0), (0, 0), (0, 1))) if bit_depth == 24 else rows
        packed_pixels = rows.view(f"<u{rows.shape[2]}")[..., 0]
        masks = struct.unpack_from(f"<{mask_count}I", header_bytes, 54)
        pixels = _unpack_bitfields(packed_pixels, masks)
    elif has_windows_header and compression == _UNCOMPRESSED and bit_depth in (24, 32):
        pixels = _read_rows(file, width, height, bit_depth, options)[..., 2::-1]
    else:
        file.seek(0)
        pixels = load_frame(BmpImageFile(file), options)
    profile = None
    if header_size == _V5_HEADER_SIZE and header_bytes[70:74] == b"DEBM":  # PROFILE_EMBEDDED
        profile_offset, profile_size = struct.unpack_from("<II", header_bytes, 126)
        file.seek(_FILE_HEADER_SIZE + profile_offset)
        profile = file.read(min(profile_size, 2**24))
    return DecodedImage(pixels, get_size(pixels), profile)


def _read_rows(
    file: BinaryIO, width: int, height: int, bit_depth: int, options: DecodeOptions
) -> Samples:
    """Read uncompressed rows from `file` as a top-down array with `bit_depth` / 8 channels.

    `width` and `height` are the header's fields, so a positive `height` means bottom-up storage.
    The size is first checked against the limits of `options`.
    """
    row_count, bytes_per_pixel = abs(height), bit_depth // 8
    options.check_limits((width, row_count), 12)
    stride = -(-width * bytes_per_pixel // 4) * 4
    pixel_bytes = read_exactly(file, (row_count - 1) * stride + width * bytes_per_pixel)
    shape, strides = (row_count, width, bytes_per_pixel), (stride, bytes_per_pixel, 1)
    pixels = np.ndarray(shape, np.uint8, pixel_bytes, strides=strides)
    return pixels[::-1] if height > 0 else pixels


def _unpack_bitfields(packed_pixels: Samples, masks: tuple[int, ...]) -> Samples:
    if not any(masks[:3]):
        raise DecodeError(CORRUPT_REASON)
    if len(masks) == 4 and not (packed_pixels & np.uint32(masks[3])).any():
        masks = masks[:3]  # As in browsers, an all-zero alpha channel means opaque.
    pixels = np.empty((*packed_pixels.shape, len(masks)), np.uint8)
    for channel_index, mask in enumerate(masks):
        channel_values = (packed_pixels & np.uint32(mask)).astype(np.float32)
        pixels[..., channel_index] = channel_values * np.float32(255 / (mask or 1)) + 0.5
    return pixels
