"""Decompression of the segments (strips or tiles) of one TIFF IFD into uninterpreted samples.

libtiff receives an in-memory file with only the requested segments. This supports any IFD and
skipped strips, and leaves CMYK and alpha unconverted. tifffile is not used because it pads a
truncated strip with zeros instead of raising, and cannot decode subsampled YCbCr.
"""

import io
import itertools
import math
import struct
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from PIL.ExifTags import Base as Tag

from colorcat.array_types import UInt8Array
from colorcat.imaging.decoders.jpeg.header import read_header
from colorcat.imaging.exif import TiffField, TiffIfd
from colorcat.imaging.failures import CORRUPT_REASON, DecodeError, create_unsupported_error
from colorcat.imaging.limits import MAX_PIXELS
from colorcat.imaging.pixels import Samples

type Segment = tuple[int, int]  # the offset and length of a strip or a tile

# Photometric interpretations.
MIN_IS_WHITE, MIN_IS_BLACK, RGB, YCBCR, LOG_L, LOG_LUV = 0, 1, 2, 6, 32844, 32845
_UNCOMPRESSED, _OLD_JPEG, _JPEG = 1, 6, 7  # compressions
_LIBTIFF_COMPRESSIONS = {1, 2, 3, 4, 5, 8, 32766, 32771, 32773, 32809, 32909, 32946, 34676, 34677}
_LIBTIFF_COMPRESSIONS |= {34887, 34925, 50000, 50001}  # LERC, LZMA, Zstandard, WebP
_JPEG2000_COMPRESSIONS, _PNG, _JPEG_XL_COMPRESSIONS = (33004, 33005, 34712), 34933, (50002, 52546)
_LERC_PARAMETERS_TAG = 50674
_CODING_TAGS = (
    *(Tag.ImageWidth, Tag.BitsPerSample, Tag.Compression, Tag.FillOrder, Tag.SamplesPerPixel),
    *(Tag.PlanarConfiguration, Tag.T4Options, Tag.T6Options, Tag.Predictor, Tag.SampleFormat),
    *(Tag.TileWidth, Tag.TileLength, Tag.YCbCrCoefficients, Tag.YCbCrSubSampling),
    *(Tag.ReferenceBlackWhite, _LERC_PARAMETERS_TAG),
)
_BIGTIFF_HEADER_SIZE = 16
_LONG8 = 16  # a field type
_MAX_SHARED_BYTES = 2**28  # allowed when many tiles point at the same data


class SegmentLayout(NamedTuple):
    """The division of an image into strips or tiles. Segments are ordered by plane."""

    segments: list[Segment]
    height: int
    segment_height: int  # rows per strip or tile


def read_layout(ifd: TiffIfd) -> SegmentLayout:
    """Return the segment layout of `ifd`. Raise DecodeError if a segment is truncated."""
    offsets = ifd.read_integers(Tag.StripOffsets) or ifd.read_integers(Tag.TileOffsets)
    lengths = ifd.read_integers(Tag.StripByteCounts) or ifd.read_integers(Tag.TileByteCounts)
    if len(offsets) == 1 and not any(lengths):  # Some writers omit the byte count.
        lengths = [ifd.file_size - offsets[0]]
    height = ifd.read_integer(Tag.ImageLength)
    strip_height = min(ifd.read_integer(Tag.RowsPerStrip) or height, height)
    segments = list(zip(offsets, lengths, strict=False))
    ifd.check_span(max(map(sum, segments), default=0), 0)
    return SegmentLayout(segments, height, ifd.read_integer(Tag.TileLength) or strip_height)


def read_samples(ifd: TiffIfd, layout: SegmentLayout) -> Samples:
    """Decode the segments of `ifd` that `layout` lists to an array (height, width, channels).

    YCbCr and LogLuv samples are converted to RGB.
    """
    compression = ifd.read_integer(Tag.Compression, _UNCOMPRESSED)
    if compression == _JPEG:
        return _assemble_segments(ifd, layout, partial(_decode_jpeg_segment, ifd))
    if compression in _JPEG2000_COMPRESSIONS:
        return _assemble_segments(ifd, layout, imagecodecs.jpeg2k_decode)
    if compression in _JPEG_XL_COMPRESSIONS:
        return _assemble_segments(ifd, layout, imagecodecs.jpegxl_decode)
    if compression == _PNG:
        return _assemble_segments(ifd, layout, imagecodecs.png_decode)
    if compression == _OLD_JPEG:  # Its tags hold offsets into the entire file.
        return np.atleast_3d(imagecodecs.tiff_decode(ifd.read_range(0, ifd.file_size), asrgb=True))
    if compression not in _LIBTIFF_COMPRESSIONS:
        raise create_unsupported_error(f"TIFF compression {compression}")
    to_rgb = get_photometric(ifd) in (YCBCR, LOG_L, LOG_LUV)
    samples = imagecodecs.tiff_decode(_build_bigtiff(ifd, layout, to_rgb=to_rgb), asrgb=to_rgb)
    is_planar = get_plane_count(ifd) > 1 and not to_rgb
    return np.moveaxis(samples, 0, 2) if is_planar else np.atleast_3d(samples)


def get_photometric(ifd: TiffIfd) -> int:
    """Return the photometric interpretation of `ifd`, or libtiff's default if it is absent.

    An RGB or YCbCr image with fewer than three channels is treated as gray.
    """
    channel_count = get_channel_count(ifd)
    gray_photometric = MIN_IS_WHITE if ifd.read_integer(Tag.BitsPerSample, 1) == 1 else MIN_IS_BLACK
    default_photometric = RGB if channel_count >= 3 else gray_photometric
    photometric = ifd.read_integer(Tag.PhotometricInterpretation, default_photometric)
    return MIN_IS_BLACK if photometric in (RGB, YCBCR) and channel_count < 3 else photometric


def get_channel_count(ifd: TiffIfd) -> int:
    """Return the number of samples per pixel in `ifd`, including extra samples such as alpha."""
    return ifd.read_integer(Tag.SamplesPerPixel, 1)


def get_plane_count(ifd: TiffIfd) -> int:
    """Return the number of separately stored channels in `ifd`, or 1 if they are interleaved."""
    is_planar = ifd.read_integer(Tag.PlanarConfiguration) == 2
    return get_channel_count(ifd) if is_planar else 1


def _build_bigtiff(ifd: TiffIfd, layout: SegmentLayout, *, to_rgb: bool) -> UInt8Array:
    """Return the bytes of a BigTIFF with the segments of `layout` and the coding tags of `ifd`.

    Unless `to_rgb` is True, the file is declared gray so that libtiff converts no channel.
    """

    def pack_field(*values: int) -> TiffField:
        content = struct.pack(f"{ifd.byte_order}{len(values)}Q", *values)
        return TiffField(_LONG8, len(values), content)

    lengths = [length for _, length in layout.segments]
    *offsets, ifd_offset = itertools.accumulate(lengths, initial=_BIGTIFF_HEADER_SIZE)
    if not lengths or ifd_offset > _BIGTIFF_HEADER_SIZE + max(ifd.file_size, _MAX_SHARED_BYTES):
        raise DecodeError(CORRUPT_REASON)
    fields: dict[int, TiffField] = {tag: ifd.read_field(tag) for tag in _CODING_TAGS if tag in ifd}
    fields[Tag.ImageLength] = pack_field(layout.height)
    photometric = get_photometric(ifd) if to_rgb else MIN_IS_BLACK
    fields[Tag.PhotometricInterpretation] = pack_field(photometric)
    offset_field, length_field = pack_field(*offsets), pack_field(*lengths)
    if Tag.TileWidth in ifd:
        fields[Tag.TileOffsets], fields[Tag.TileByteCounts] = offset_field, length_field
    else:
        fields[Tag.StripOffsets], fields[Tag.StripByteCounts] = offset_field, length_field
        fields[Tag.RowsPerStrip] = pack_field(layout.segment_height)
    packed_ifd = _pack_ifd(fields, ifd.byte_order, ifd_offset)
    file_bytes = np.empty(ifd_offset + len(packed_ifd), np.uint8)
    byte_order_mark = b"II" if ifd.byte_order == "<" else b"MM"
    header = struct.pack(ifd.byte_order + "2sHH2xQ", byte_order_mark, 43, 8, ifd_offset)
    file_bytes.data[:_BIGTIFF_HEADER_SIZE], file_bytes.data[ifd_offset:] = header, packed_ifd
    for output_offset, (offset, length) in zip(offsets, layout.segments, strict=True):
        file_bytes.data[output_offset : output_offset + length] = ifd.read_range(offset, length)
    return file_bytes


def _pack_ifd(fields: dict[int, TiffField], byte_order: str, ifd_offset: int) -> bytes:
    entry_table, value_bytes = struct.pack(byte_order + "Q", len(fields)), b""
    values_offset = ifd_offset + 16 + 20 * len(fields)
    for tag, (field_type, value_count, content) in sorted(fields.items()):
        if len(content) > 8:
            value_bytes += content
            content = struct.pack(byte_order + "Q", values_offset + len(value_bytes) - len(content))
        entry_table += struct.pack(byte_order + "HHQ8s", tag, field_type, value_count, content)
    return entry_table + bytes(8) + value_bytes


def _assemble_segments(
    ifd: TiffIfd, layout: SegmentLayout, decode: Callable[[bytes], Any]
) -> Samples:
    """Apply `decode` to each segment of `ifd` that `layout` lists, and assemble the image."""
    width, plane_count = ifd.read_integer(Tag.ImageWidth), get_plane_count(ifd)
    segment_width = ifd.read_integer(Tag.TileWidth, width)
    origin_ranges = (
        range(plane_count),
        range(0, layout.height, layout.segment_height),
        range(0, width, segment_width),
    )
    if len(layout.segments) < math.prod(map(len, origin_ranges)):
        raise DecodeError(CORRUPT_REASON)
    integer_dtype = np.uint8 if ifd.read_integer(Tag.BitsPerSample) <= 8 else np.uint16
    dtype = np.float32 if ifd.read_integer(Tag.SampleFormat) == 3 else integer_dtype
    samples = np.zeros((layout.height, width, get_channel_count(ifd)), dtype)
    segments = zip(itertools.product(*origin_ranges), layout.segments, strict=False)
    for (plane_index, top, left), (offset, length) in segments:
        region = samples[top : top + layout.segment_height, left : left + segment_width]
        region = region[..., plane_index : plane_index + 1] if plane_count > 1 else region
        if length:  # An empty tile may be omitted.
            decoded_samples = np.atleast_3d(decode(ifd.read_range(offset, length)))
            region[:] = decoded_samples[: region.shape[0], : region.shape[1]]
    return samples


def _decode_jpeg_segment(ifd: TiffIfd, segment_bytes: bytes) -> Samples:
    width, height = read_header(io.BytesIO(segment_bytes)).size
    if width * height > MAX_PIXELS:
        raise DecodeError(CORRUPT_REASON)
    channel_count = get_channel_count(ifd) // get_plane_count(ifd)
    is_ycbcr = get_photometric(ifd) == YCBCR or segment_bytes[6:10] == b"JFIF"
    output_space = {1: "GRAYSCALE", 3: "RGB", 4: "CMYK"}.get(channel_count)
    input_space = "YCbCr" if is_ycbcr and channel_count == 3 else output_space
    jpeg_tables = ifd.read_bytes(Tag.JPEGTables) or None
    samples = imagecodecs.jpeg8_decode(
        segment_bytes, tables=jpeg_tables, colorspace=input_space, outcolorspace=output_space
    )
    return np.asarray(samples)
