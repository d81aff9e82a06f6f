"""Container structures that both the decoders and the metadata reader traverse."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

lazy from imagecodecs import BrotliError, brotli_decode

from colorcat.imaging.decoding import measure_file
from colorcat.imaging.failures import TRUNCATED_REASON, DecodeError

MAX_METADATA_SIZE = 2**26  # bytes of one block after decompression
EXIF_UUID = b"JpgTiffExif->JP2"  # of the box that holds EXIF in JPEG 2000
_PNG_SIGNATURE_SIZE, _RIFF_HEADER_SIZE = 8, 12
# Phones append proprietary data, so only these box types are known to belong to the image.
_ESSENTIAL_BOX_TYPES = (b"ftyp", b"meta", b"moov", b"mdat", b"jp2h", b"jp2c", b"jxlc", b"jxlp")


class Box(NamedTuple):
    """The type and byte range of an ISO/IEC 14496-12 box, or of a PNG or RIFF chunk."""

    box_type: bytes
    start: int  # file offset of the content
    end: int

    def read(self, file: BinaryIO) -> bytes:
        file.seek(self.start)
        return file.read(self.end - self.start)


def iter_boxes(file: BinaryIO, parent: Box | None = None) -> Iterator[Box]:
    """Yield the child boxes of `parent`, or the top-level boxes of `file` if `parent` is None."""
    _, position, end = parent or Box(b"", 0, measure_file(file))
    if parent and parent.box_type == b"meta":
        position += 4  # the version and flags
    while position + 8 <= end:
        file.seek(position)
        box_size, box_type = struct.unpack(">I4s", file.read(8))
        if box_size == 1:
            box_size = int.from_bytes(file.read(8))
        content_offset = file.tell()
        position = position + box_size if box_size else end
        if position < content_offset:
            return
        yield Box(box_type, content_offset, position)


def find_box(file: BinaryIO, *box_path: bytes) -> Box | None:
    """Return the first box in `file` at `box_path`, a sequence of nested box types, or None."""
    box = None
    for box_type in box_path:
        box = next((child for child in iter_boxes(file, box) if child.box_type == box_type), None)
        if box is None:
            break
    return box


def check_boxes_complete(file: BinaryIO) -> None:
    """Raise DecodeError if `file` ends inside an essential box. Otherwise rewind `file`."""
    file_size = measure_file(file)
    if any(
        box.end > file_size and box.box_type in _ESSENTIAL_BOX_TYPES for box in iter_boxes(file)
    ):
        raise DecodeError(TRUNCATED_REASON)
    file.seek(0)


def iter_png_chunks(file: BinaryIO) -> Iterator[Box]:
    """Yield each complete chunk of the PNG `file`, with the file positioned at its content."""
    file_size, position = measure_file(file), file.seek(_PNG_SIGNATURE_SIZE)
    # An interrupted download may end in zeros.
    while len(header := file.read(8)) == 8 and any(header):
        chunk = Box(header[4:], position + 8, position + 8 + int.from_bytes(header[:4]))
        if chunk.end > file_size:
            return
        yield chunk
        if chunk.box_type == b"IEND":
            return
        position = file.seek(chunk.end + 4)  # past the checksum


def iter_riff_chunks(file: BinaryIO) -> Iterator[Box]:
    """Yield the top-level chunks of the RIFF `file`, such as a WebP image."""
    file.seek(4)
    end, position = 8 + int.from_bytes(file.read(4), "little"), file.seek(_RIFF_HEADER_SIZE)
    while position + 8 <= end and len(header := file.read(8)) == 8 and any(header[:4]):
        chunk_type, chunk_size = struct.unpack("<4sI", header)
        yield Box(chunk_type, position + 8, position + 8 + chunk_size)
        position = file.seek(position + 8 + chunk_size + chunk_size % 2)


def read_jxl_box(file: BinaryIO, box_type: bytes) -> bytes:
    """Return the first box of `box_type` in the JPEG XL `file`, decompressed, or empty bytes."""
    for box in iter_boxes(file):
        if box.box_type == box_type:
            return box.read(file)
        if box.box_type == b"brob" and (content := box.read(file)).startswith(box_type):
            with suppress(BrotliError):
                return bytes(brotli_decode(content[4:], out=MAX_METADATA_SIZE))
    return b""


def parse_photoshop_resources(section: bytes) -> dict[int, bytes]:
    """Return the Photoshop image resources in `section` (of a PSD, JPEG, TIFF or PNG), by ID."""
    resources, file = {}, io.BytesIO(section)
    while len(header := file.read(7)) == 7:
        file.read(header[6] | 1)  # the padded name
        resource_size = int.from_bytes(file.read(4))
        resources[int.from_bytes(header[4:6])] = file.read(resource_size)
        file.read(resource_size % 2)
    return resources


def decode_hex_profile(text: bytes) -> bytes:
    """Return the bytes that ImageMagick's profile `text` encodes, or raise ValueError.

    `text` has a line with the profile's name, a line with its length, and hexadecimal digits.
    """
    return bytes.fromhex(text.split(b"\n", 3)[-1].decode())


def decompress_zlib(compressed_bytes: bytes) -> bytes:
    """Inflate `compressed_bytes` to at most MAX_METADATA_SIZE bytes. Return b"" if corrupt."""
    with suppress(zlib.error):
        return zlib.decompressobj().decompress(compressed_bytes, MAX_METADATA_SIZE)
    return b""
