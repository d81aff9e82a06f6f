"""PNG decoding, including the CgBI variant in iOS apps.

Rows are inflated with libdeflate and unfiltered by a kernel (section 9 of the specification).
imagecodecs' `png_decode` (libpng) is slower and prints warnings. It also rejects CgBI files and
widths above one million pixels.
"""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, chain
from typing import BinaryIO, NamedTuple

import imagecodecs
import numpy as np
from PIL import Image
lazy from PIL.PngImagePlugin import PngImageFile

from colorcat._utils.jit import kernel
from colorcat.array_types import UInt8Array
from colorcat.imaging.color_management.rgb_spaces import (
    SRGB,
    ColorProfile,
    create_cicp_space,
    create_gamma_space,
)
from colorcat.imaging.containers import decode_hex_profile, decompress_zlib, iter_png_chunks
from colorcat.imaging.decoders.intrinsics import add_bytes, load_word, predict_paeth, store_word
from colorcat.imaging.decoders.selection import iter_frames, select_first_nonblank_frame
from colorcat.imaging.decoding import DecodedImage, DecodeOptions, measure_file
from colorcat.imaging.exif import apply_exif, read_exif
from colorcat.imaging.failures import CORRUPT_REASON, TRUNCATED_REASON, DecodeError
from colorcat.imaging.pixels import Pixels, Samples, apply_color_key, wrap_samples
lazy from colorcat.imaging.metadata import read_xmp_date

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_ESSENTIAL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS")  # A bad checksum in these is an error.
_PARSED_CHUNKS = (*_ESSENTIAL_CHUNKS, *b"CgBI acTL cICP iCCP sRGB gAMA cHRM eXIf IEND".split())
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_ANIMATION_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"acTL", b"fcTL", b"IDAT", b"fdAT", b"IEND")
_EXIF_KEYWORDS = (b"Raw profile type exif", b"Raw profile type APP1")
_FIXED_POINT_SCALE = 100_000  # of gAMA and cHRM

_GRAY, _RGB, _INDEXED, _GRAY_ALPHA, _RGBA = 0, 2, 3, 4, 6  # color types
_CHANNEL_COUNTS = {_GRAY: 1, _RGB: 3, _INDEXED: 1, _GRAY_ALPHA: 2, _RGBA: 4}
# Other color types have a bit depth of 8 or 16.
_BIT_DEPTHS_BY_COLOR_TYPE = {_GRAY: (1, 2, 4, 8, 16), _INDEXED: (1, 2, 4, 8)}
_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)  # filter types
_WORD_SIZE = 8  # bytes that the kernel processes at once; no pixel is larger
_ALL_BITS, _BYTE_LOW_BITS = np.uint64(2**64 - 1), np.uint64(0x7F7F7F7F7F7F7F7F)
# The first column, first row, column step and row step of each interlacing pass.
_ADAM7_PASSES = (
    (0, 0, 8, 8),
    (4, 0, 8, 8),
    (0, 4, 4, 8),
    (2, 0, 4, 4),
    (0, 2, 2, 4),
    (1, 0, 2, 2),
    (0, 1, 1, 2),
)


class _PngChunks(NamedTuple):
    contents: dict[bytes, bytes]  # the first valid chunk of each type
    compressed_rows: memoryview
    has_text: bool


class _PngHeader(NamedTuple):
    width: int
    height: int
    bit_depth: int
    color_type: int
    interlace_method: int

    def get_row_size(self, column_count: int) -> int:
        """Return the number of bytes that hold `column_count` pixels."""
        return -(-column_count * _CHANNEL_COUNTS[self.color_type] * self.bit_depth // 8)


def decode_png(file: BinaryIO, options: DecodeOptions) -> DecodedImage:
    """Decode the first non-blank frame of the PNG `file`, within the limits of `options`."""
    chunks = _read_chunks(file)
    header = _PngHeader(*struct.unpack(">IIBB2xB", chunks.contents[b"IHDR"]))
    if header.bit_depth not in _BIT_DEPTHS_BY_COLOR_TYPE.get(header.color_type, (8, 16)):
        raise DecodeError(CORRUPT_REASON)
    size = header.width, header.height
    options.check_limits(size, 4 + header.get_row_size(1))
    pixels = _apply_color_type(_decode_samples(chunks, header), chunks, header)
    if b"acTL" in chunks.contents:
        pixels = select_first_nonblank_frame(chain([pixels], _iter_animation_frames(file, options)))
    decoded = DecodedImage(pixels, size, _get_color_profile(chunks))
    apply_exif(decoded, read_exif(_get_exif_block(chunks)))
    if decoded.capture_time is None and chunks.has_text:
        decoded.capture_time = read_xmp_date(file)
    return decoded


def _read_chunks(file: BinaryIO) -> _PngChunks:
    contents: dict[bytes, bytes] = {}
    compressed_rows, byte_count, has_text = np.empty(measure_file(file), np.uint8).data, 0, False
    for chunk_type, start, end in iter_png_chunks(file):
        if chunk_type == b"IDAT":  # The zlib stream has its own checksum.
            compressed_rows[byte_count : byte_count + end - start] = file.read(end - start)
            byte_count += end - start
        elif chunk_type in _PARSED_CHUNKS or chunk_type in _TEXT_CHUNKS:
            _store_chunk(contents, chunk_type, file.read(end - start), file.read(4))
            has_text |= chunk_type in _TEXT_CHUNKS
    if b"IHDR" not in contents or not byte_count:
        raise DecodeError(CORRUPT_REASON if b"IEND" in contents else TRUNCATED_REASON)
    return _PngChunks(contents, compressed_rows[:byte_count], has_text)


def _store_chunk(
    contents: dict[bytes, bytes], chunk_type: bytes, content: bytes, checksum: bytes
) -> None:
    if zlib.crc32(content, zlib.crc32(chunk_type)) != int.from_bytes(checksum):
        if chunk_type in _ESSENTIAL_CHUNKS:
            raise DecodeError(CORRUPT_REASON)
    elif chunk_type not in _TEXT_CHUNKS or content.startswith(_EXIF_KEYWORDS):
        contents.setdefault(chunk_type, content)


def _get_color_profile(chunks: _PngChunks) -> ColorProfile:
    """Return the color profile of highest precedence in `chunks` (PNG third edition), or None."""
    contents = chunks.contents
    if len(code_points := contents.get(b"cICP", b"")) == 4:
        return create_cicp_space(code_points[0], code_points[1], limited_range=not code_points[3])
    if profile := _decompress_chunk(contents.get(b"iCCP", b"")):
        return profile
    if b"sRGB" in contents:
        return SRGB
    gamma = int.from_bytes(contents.get(b"gAMA", b"")[:4]) / _FIXED_POINT_SCALE
    chromaticity_chunk = contents.get(b"cHRM", b"")
    coordinates = struct.unpack(">8I", chromaticity_chunk) if len(chromaticity_chunk) == 32 else ()
    chromaticities = [coordinate / _FIXED_POINT_SCALE for coordinate in coordinates]
    return create_gamma_space(gamma, chromaticities)


def _get_exif_block(chunks: _PngChunks) -> bytes:
    """Return the EXIF block in `chunks`, or empty bytes if the block is absent or corrupt.

    The eXIf chunk takes precedence over the hexadecimal text chunk of ImageMagick and GIMP.
    """
    contents = chunks.contents
    hex_text = contents.get(b"tEXt") or _decompress_chunk(contents.get(b"zTXt", b""))
    with suppress(ValueError):
        return contents.get(b"eXIf") or decode_hex_profile(hex_text)
    return b""


def _decompress_chunk(content: bytes) -> bytes:
    """Decompress the data after the keyword in `content`. Return empty bytes for corrupt data."""
    return decompress_zlib(content.partition(b"\0")[2][1:])


def _iter_animation_frames(file: BinaryIO, options: DecodeOptions) -> Iterator[Pixels]:
    """Yield the composited frames of `file`, within the limits of `options`.

    Ancillary chunks are removed first, because Pillow may reject them.
    """
    png_parts = [_SIGNATURE]
    for chunk_type, start, end in iter_png_chunks(file):
        if chunk_type in _ANIMATION_CHUNKS:
            file.seek(start - 8)  # Include the chunk's header and checksum.
            png_parts.append(file.read(end - start + 12))
    yield from iter_frames(PngImageFile(io.BytesIO(b"".join(png_parts))), options)


def _decode_samples(chunks: _PngChunks, header: _PngHeader) -> Samples:
    passes = [
        (range(x, header.width, x_step), range(y, header.height, y_step))
        for x, y, x_step, y_step in (_ADAM7_PASSES if header.interlace_method else [(0, 0, 1, 1)])
        if x < header.width and y < header.height
    ]
    pass_sizes = (len(rows) * (1 + header.get_row_size(len(columns))) for columns, rows in passes)
    pass_offsets = list(accumulate(pass_sizes, initial=0))
    buffer = np.empty(pass_offsets[-1] + 2 * _WORD_SIZE, np.uint8)
    _inflate_rows(chunks, buffer[_WORD_SIZE:-_WORD_SIZE].data)
    subimages = [
        _decode_pass(buffer[offset:], len(columns), len(rows), header)
        for offset, (columns, rows) in zip(pass_offsets, passes, strict=False)
    ]
    if not header.interlace_method:
        return subimages[0]
    samples = np.empty((header.height, header.width, subimages[0].shape[2]), subimages[0].dtype)
    for subimage, (columns, rows) in zip(subimages, passes, strict=True):
        samples[rows.start :: rows.step, columns.start :: columns.step] = subimage
    return samples


def _inflate_rows(chunks: _PngChunks, output: memoryview) -> None:
    is_raw = b"CgBI" in chunks.contents  # Apple omits zlib's header and checksum.
    with suppress(imagecodecs.DeflateError):
        inflated_bytes = imagecodecs.deflate_decode(chunks.compressed_rows, raw=is_raw, out=output)
        if len(inflated_bytes) == len(output):
            return
    if b"IEND" not in chunks.contents:
        raise DecodeError(TRUNCATED_REASON)
    # Viewers accept a stream with excess data or without a valid trailer.
    decompressor = zlib.decompressobj(-15 if is_raw else 15)
    inflated_bytes = decompressor.decompress(chunks.compressed_rows, len(output))
    if len(inflated_bytes) < len(output):
        raise DecodeError(TRUNCATED_REASON)
    output[:] = inflated_bytes


def _decode_pass(buffer: Samples, column_count: int, row_count: int, header: _PngHeader) -> Samples:
    row_size = header.get_row_size(column_count)
    if not _unfilter_rows(buffer, row_count, row_size, header.get_row_size(1)):
        raise DecodeError(CORRUPT_REASON)
    rows = buffer[: row_count * row_size]
    if header.bit_depth < 8:
        size, raw_mode = (column_count, row_count), f"P;{header.bit_depth}"
        rows = np.asarray(Image.frombytes("P", size, rows.data, "raw", raw_mode))
    return rows.view(">u2" if header.bit_depth == 16 else "u1").reshape(row_count, column_count, -1)


def _apply_color_type(samples: Samples, chunks: _PngChunks, header: _PngHeader) -> Pixels:
    white, transparency = 2**header.bit_depth - 1, chunks.contents.get(b"tRNS", b"")
    if header.color_type == _INDEXED:
        image = Image.fromarray(samples[..., 0])
        image.putpalette(chunks.contents[b"PLTE"][:768])
        if transparency:
            image.info["transparency"] = transparency[:256]
        return image
    if b"CgBI" in chunks.contents and header.color_type in (_RGB, _RGBA):  # BGR order
        samples = samples.take([2, 1, 0, 3][: samples.shape[2]], axis=2)
    if header.color_type in (_GRAY, _RGB) and len(transparency) == 2 * samples.shape[2]:
        color_key = (np.frombuffer(transparency, ">u2") & white).tolist()
        return apply_color_key(samples, color_key, white)
    return wrap_samples(samples, white, premultiplied=b"CgBI" in chunks.contents)


@kernel
def _unfilter_rows(buffer: UInt8Array, row_count: int, row_size: int, pixel_size: int) -> bool:
    """Unfilter `row_count` rows to the start of `buffer`. Return False for an unknown filter type.

    `row_size` and `pixel_size` are in bytes. Each pixel is processed as a word, whose extra bytes
    the next pixel overwrites, so `buffer` needs one spare word before and after the filtered rows.
    """
    for y in range(row_count):
        input_offset, output_offset = _WORD_SIZE + y * (row_size + 1) + 1, y * row_size
        filter_type = buffer[input_offset - 1]
        # The first row's upper neighbors are zero.
        up_offset, up_mask = (output_offset - row_size, _ALL_BITS) if y else (0, np.uint64(0))
        left = corner = np.uint64(0)
        # With one loop per filter, `left` stays in a SIMD register.
        if filter_type == _PAETH:
            for x in range(0, row_size, pixel_size):
                up = load_word(buffer, up_offset + x) & up_mask
                prediction = predict_paeth(left, up, corner)
                left = add_bytes(load_word(buffer, input_offset + x), prediction)
                store_word(buffer, output_offset + x, left)
                corner = up
        elif filter_type == _AVERAGE:
            for x in range(0, row_size, pixel_size):
                up = load_word(buffer, up_offset + x) & up_mask
                average = (left & up) + ((left ^ up) >> np.uint64(1) & _BYTE_LOW_BITS)
                left = add_bytes(load_word(buffer, input_offset + x), average)
                store_word(buffer, output_offset + x, left)
        elif filter_type == _SUB:
            for x in range(0, row_size, pixel_size):
                left = add_bytes(load_word(buffer, input_offset + x), left)
                store_word(buffer, output_offset + x, left)
        elif filter_type <= _UP:
            up_mask = np.uint64(0) if filter_type == _NONE else up_mask
            for x in range(0, row_size, _WORD_SIZE):
                up = load_word(buffer, up_offset + x) & up_mask
                word = add_bytes(load_word(buffer, input_offset + x), up)
                store_word(buffer, output_offset + x, word)
        else:
            return False
    return True
