"""Lossless encoding as PNG, BMP, GIF or WebP, with as much transparency as the format supports."""

import io
import struct

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from colorcat.enums import PreviewFormat
from colorcat.errors import InvalidValueError

_MAX_EDGE_LENGTH = {PreviewFormat.GIF: 65535, PreviewFormat.WEBP: 16383}
_XMP_TEMPLATE = b'<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="%s"/>'


class FormatLimitError(InvalidValueError):
    """An image is too large for the chosen format."""


def validate_dimensions(name: str, dimensions: tuple[int, ...], format: PreviewFormat) -> None:
    """Raise FormatLimitError if `format` cannot store the `dimensions` of the image `name`."""
    max_size = _MAX_EDGE_LENGTH.get(format)
    if max_size and max(dimensions) > max_size:
        raise FormatLimitError(
            f"{name}: {format.name} holds at most {max_size} pixels a side, not {max(dimensions)}; "
            "choose PNG or a maximum size"
        )


def encode_image(image: Image.Image, format: PreviewFormat, comment: bytes) -> bytes:
    """Encode `image` losslessly in `format`, with `comment` uncompressed in its metadata."""
    buffer = io.BytesIO()
    has_alpha = image.has_transparency_data
    match format:
        case PreviewFormat.PNG:
            metadata = PngInfo()
            metadata.add_text("Comment", comment)
            image.save(buffer, "PNG", pnginfo=metadata)
        case PreviewFormat.GIF:
            image = _binarize_alpha(image) if has_alpha else image
            image.save(buffer, "GIF", comment=comment)
        case PreviewFormat.WEBP:
            image.save(buffer, "WEBP", lossless=True, xmp=_XMP_TEMPLATE % comment)
        case PreviewFormat.BMP:
            if has_alpha:
                buffer.write(_encode_bmp_with_alpha(image))
            else:
                image.save(buffer, "BMP")
            # BMP has no metadata, but readers ignore trailing bytes.
            file_size = buffer.tell() + buffer.write(comment)
            buffer.getbuffer()[2:6] = struct.pack("<I", file_size)
    return buffer.getvalue()


def _binarize_alpha(image: Image.Image) -> Image.Image:
    """Return `image` with all entries of alpha < 128 mapped to one transparent index, for GIF."""
    is_transparent = np.frombuffer(image.info["transparency"], np.uint8) < 128
    transparent_index = int(is_transparent.argmax())
    index_map = np.arange(256)
    index_map[np.flatnonzero(is_transparent)] = transparent_index
    image = image.point(index_map.tolist())
    image.info = {"transparency": transparent_index} if is_transparent.any() else {}
    return image


def _encode_bmp_with_alpha(image: Image.Image) -> bytes:
    """Encode `image` as a 32-bit BMP with channel masks.

    Pillow omits the masks, without which readers ignore the alpha channel.
    """
    pixel_bytes = image.convert("RGBA").tobytes("raw", "BGRA", 0, -1)
    channel_masks = 0xFF0000, 0xFF00, 0xFF, 0xFF000000
    header_fields = 108, *image.size, 1, 32, 3, len(pixel_bytes), *channel_masks, b"BGRs"
    header = struct.pack("<IiiHHII16x4I4s48x", *header_fields)  # BITMAPV4HEADER
    pixel_offset = 14 + len(header)
    file_header = struct.pack("<2sI4xI", b"BM", pixel_offset + len(pixel_bytes), pixel_offset)
    return file_header + header + pixel_bytes
