"""JPEG decoding, at the smallest scale that is large enough."""

import math
from typing import BinaryIO

import numpy as np

from colorcat.array_types import UInt8Array
from colorcat.imaging.decoders.jpeg.header import JpegHeader, read_header
from colorcat.imaging.decoders.jpeg.libjpeg import decode_with_libjpeg
from colorcat.imaging.decoders.selection import is_flat_art
from colorcat.imaging.decoding import DecodedImage, DecodeOptions, measure_file
from colorcat.imaging.exif import apply_exif, read_exif
from colorcat.imaging.failures import create_unsupported_error
from colorcat.imaging.pixels import Pixels, view_as_image
from colorcat.imaging.sample import Compression
from colorcat.imaging.subsampling import resize_nearest
lazy from colorcat.imaging.decoders.jpeg.dc_decoder import decode_block_means
lazy from colorcat.imaging.metadata import read_xmp_date

_MAX_DETAILED_PIXELS = 2**25  # An 8K frame; decoding more for a palette would take over 256 MiB.
_MIN_BLENDING_SCALE = 4  # At 1/2 scale, color is as sharp as a subsampled file stores it.
_PROBE_SIZE = 80, 60  # pixels that suffice to measure how much of an image is flat
_CELL_SIZE = 8  # reduced pixels along each edge of a coarse cell
_LINE_STEP = 19  # Measuring every 19th line is cheap, and seldom aliases with a pattern.
_ROUNDING_ERROR = 0.1  # roughly the contrast that rounding to 8 bits introduces
# The ratio of fine to coarse contrast is about 0.2 for solid shapes, under 1.5 for 99% of
# photographs, about 8 for isolated thin lines and higher for dense patterns.
_MAX_CONTRAST_RATIO = 2


def decode_jpeg(file: BinaryIO, options: DecodeOptions) -> DecodedImage:
    """Decode the JPEG `file`, downscaled as far as `options` and the image's detail allow."""
    file_size = measure_file(file)
    header = read_header(file)
    if header.bit_depth != 8:
        raise create_unsupported_error(f"{header.bit_depth}-bit JPEG")
    scale = _choose_scale(header, options)
    _reserve_memory(header, scale, options)
    scans = file.read(file_size - file.tell())  # Without a size, read copies the bytes twice.
    pixels = _decode_pixels(header, scans, scale, options)
    # Blended detail is acceptable in a thumbnail, but adds false colors to a palette.
    may_blend_detail = options.is_for_palette and scale >= _MIN_BLENDING_SCALE
    if may_blend_detail and _has_blended_detail(pixels, header):
        scale = _choose_detailed_scale(header)
        _reserve_memory(header, scale, options)
        pixels = decode_with_libjpeg(header, scans, scale, options)
    decoded = DecodedImage(_wrap_pixels(pixels, header), header.size, header.profile, lossy=True)
    bits_per_pixel = 8 * len(scans) / math.prod(header.size)
    decoded.compression = Compression(header.quantization_step, bits_per_pixel)
    apply_exif(decoded, read_exif(header.exif))
    if decoded.capture_time is None and header.may_have_xmp:
        decoded.capture_time = read_xmp_date(file)
    return decoded


def _choose_scale(header: JpegHeader, options: DecodeOptions) -> int:
    width, height = header.size
    scale = 1 if header.is_lossless else 8
    while scale > 1 and not options.accepts_size(width // scale, height // scale):
        scale //= 2
    return scale


def _choose_detailed_scale(header: JpegHeader) -> int:
    pixel_count = math.prod(header.size)
    return next((scale for scale in (1, 2, 4) if pixel_count <= scale**2 * _MAX_DETAILED_PIXELS), 8)


def _decode_pixels(
    header: JpegHeader, scans: bytes, scale: int, options: DecodeOptions
) -> UInt8Array:
    if scale == 8 and header.is_baseline:
        # libjpeg recovers more detail from subsampled chroma than its block means hold.
        width, height = header.coarsest_size
        has_enough_blocks = options.accepts_size(width // 8, height // 8)
        if has_enough_blocks and (pixels := decode_block_means(header, scans)) is not None:
            return pixels
    return decode_with_libjpeg(header, scans, scale, options)


def _wrap_pixels(pixels: UInt8Array, header: JpegHeader) -> Pixels:
    return pixels if header.channel_count == 3 else view_as_image(pixels, header.pil_mode)


def _reserve_memory(header: JpegHeader, scale: int, options: DecodeOptions) -> None:
    # A progressive file's coefficients are all in memory at once, whatever the scale.
    coefficient_bytes = 2 * header.channel_count if header.is_progressive else 0
    options.check_limits(header.size, 8 / scale**2 + coefficient_bytes)


def _has_blended_detail(downscaled: UInt8Array, header: JpegHeader) -> bool:
    """Return True if `downscaled` has uniform regions, or lines or patterns blended by scaling.

    `header` determines the color mode of `downscaled`.
    """
    if is_flat_art(resize_nearest(_wrap_pixels(downscaled, header), _PROBE_SIZE)):
        return True
    cell_means = np.asarray(view_as_image(downscaled, header.pil_mode).reduce(_CELL_SIZE))
    coarse_contrast = _measure_contrast(cell_means, 1) + _ROUNDING_ERROR
    return _measure_contrast(downscaled, _LINE_STEP) > _MAX_CONTRAST_RATIO * coarse_contrast


def _measure_contrast(pixels: UInt8Array, line_step: int) -> float:
    """Sum the horizontal and vertical mean squared differences of adjacent `pixels`.

    Only every `line_step`th row and column is measured.
    """
    rows = pixels[::line_step].astype(np.float32)
    columns = pixels.take(np.arange(0, pixels.shape[1], line_step), axis=1).astype(np.float32)
    return sum(
        float(np.vdot(differences, differences)) / max(differences.size, 1)
        for differences in (rows[:, 1:] - rows[:, :-1], columns[1:] - columns[:-1])
    )
