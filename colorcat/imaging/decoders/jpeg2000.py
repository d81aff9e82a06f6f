"""JPEG 2000 decoding, at the lowest resolution level that is large enough."""

from contextlib import suppress
from typing import BinaryIO

import imagecodecs
import numpy as np

from colorcat.imaging.containers import EXIF_UUID, check_boxes_complete, find_box, iter_boxes
from colorcat.imaging.decoders.selection import is_flat_art
from colorcat.imaging.decoding import DecodedImage, DecodeOptions
from colorcat.imaging.exif import apply_exif, read_exif
from colorcat.imaging.failures import TRUNCATED_REASON, DecodeError
from colorcat.imaging.pixels import Pixels, Raster, has_alpha, wrap_samples

_ICC_METHODS = b"\2", b"\3"  # first byte of a colr box; OpenJPEG reports only method 2
_START_OF_TILE, _END_OF_CODESTREAM = b"\xff\x90\0\x0a", b"\xff\xd9"
_ZERO_FILL = bytes(16)


def decode_jpeg2000(file: BinaryIO, options: DecodeOptions) -> DecodedImage:
    """Decode the JP2 or bare codestream `file`, at a lower resolution if `options` allows."""
    file_bytes = file.read()
    color_box, exif_block, is_indexed = b"", b"", False
    if file_bytes.startswith(b"\0"):
        color_box, exif_block = _read_metadata_boxes(file)
        is_indexed = find_box(file, b"jp2h", b"pclr") is not None
    _check_not_zero_filled(file_bytes)
    image_info = imagecodecs.jpeg2k_info(file_bytes, planar=False)
    height, width = image_info["shape"][:2]
    has_cmyk_profile = color_box[19:23] == b"CMYK"
    is_cmyk = has_cmyk_profile or image_info["colorspace"] == imagecodecs.JPEG2K.CLRSPC.CMYK

    def decode_level(level: int) -> Pixels:
        options.check_limits((width, height), 24 / 4**level)
        thread_count = 1 if level else options.thread_count
        decoded_samples = imagecodecs.jpeg2k_decode(
            file_bytes, planar=False, skipres=level, numthreads=thread_count
        )
        samples = np.atleast_3d(decoded_samples)
        # With a color table, bitspersample describes the indices and not the decoded samples.
        bit_depth = 8 * samples.itemsize if is_indexed else image_info["bitspersample"]
        if samples.dtype.kind == "i":
            samples = samples.astype(np.int32) + 2 ** (bit_depth - 1)
        if is_cmyk:
            return Raster(samples[..., :5], "CMYK", 2**bit_depth - 1)
        return wrap_samples(samples[..., :4], 2**bit_depth - 1)

    # A reduced level would average color table indices.
    reduced_levels = range(1, 0 if is_indexed else image_info["resolutions"])
    downscaled = None
    level = sum(options.accepts_size(width >> shift, height >> shift) for shift in reduced_levels)
    if level:
        with suppress(imagecodecs.Jpeg2kError):  # A tile may have fewer levels than the header.
            downscaled = decode_level(level)
    if downscaled is None or has_alpha(downscaled) or is_flat_art(downscaled):
        pixels, lossy = decode_level(0), False
    else:
        pixels, lossy = downscaled, True
    profile = color_box[3:] if color_box.startswith(_ICC_METHODS) else None
    exif = read_exif(exif_block)._replace(orientation=1)
    return apply_exif(DecodedImage(pixels, (width, height), profile, lossy=lossy), exif)


def _check_not_zero_filled(file_bytes: bytes) -> None:
    """Raise DecodeError if `file_bytes` ends in zeros and its last tile has no end marker.

    OpenJPEG would decode the trailing zeros of such an interrupted download as data.
    """
    if (
        file_bytes.endswith(_ZERO_FILL)
        and _END_OF_CODESTREAM not in file_bytes[file_bytes.rfind(_START_OF_TILE) :]
    ):
        raise DecodeError(TRUNCATED_REASON)


def _read_metadata_boxes(file: BinaryIO) -> tuple[bytes, bytes]:
    """Return the contents of the colr and EXIF boxes of `file`, each empty if absent."""
    check_boxes_complete(file)
    if find_box(file, b"jp2c") is None:
        raise DecodeError(TRUNCATED_REASON)
    color_box = find_box(file, b"jp2h", b"colr")
    uuid_payloads = (box.read(file) for box in iter_boxes(file) if box.box_type == b"uuid")
    exif_block = next((content for content in uuid_payloads if content.startswith(EXIF_UUID)), b"")
    return color_box.read(file) if color_box else b"", exif_block
