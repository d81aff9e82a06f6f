"""The entry points for reading an image from a path, bytes, a file or memory."""

import io
import os
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from colorcat.array_types import UInt8Array
from colorcat.errors import ColorcatError, InvalidValueError
from colorcat.imaging.decoders.in_memory import decode_array, decode_pil_image
from colorcat.imaging.decoding import DecodedImage, DecodeOptions, measure_file
from colorcat.imaging.failures import classify_decode_error
from colorcat.imaging.formats import HEADER_SIZE, ImageFormat, require_format
from colorcat.imaging.limits import (
    DEFAULT_RESOURCES,
    MAX_PIXELS,
    DecodeResources,
    check_file_size,
    ensure_seekable,
    open_file,
)
from colorcat.imaging.rendering import render_array, render_pil_image
from colorcat.imaging.sample import Sample
from colorcat.imaging.sampling import MIN_SAMPLE_PIXELS, build_sample
lazy from colorcat.imaging.decoders.bmp import decode_bmp
lazy from colorcat.imaging.decoders.heif.decoder import decode_heif
lazy from colorcat.imaging.decoders.jpeg.decoder import decode_jpeg
lazy from colorcat.imaging.decoders.jpeg2000 import decode_jpeg2000
lazy from colorcat.imaging.decoders.jpeg_xl import decode_jpeg_xl
lazy from colorcat.imaging.decoders.pillow_formats import decode_gif, decode_ico, decode_pnm
lazy from colorcat.imaging.decoders.png import decode_png
lazy from colorcat.imaging.decoders.psd import decode_psd
lazy from colorcat.imaging.decoders.raw import decode_raw
lazy from colorcat.imaging.decoders.tiff.decoder import decode_tiff
lazy from colorcat.imaging.decoders.vector.decoder import decode_pdf, decode_svg
lazy from colorcat.imaging.decoders.webp import decode_webp
lazy from colorcat.imaging.metadata import read_xmp_date

type ImageSource = str | os.PathLike[str] | bytes | BinaryIO | Image.Image | NDArray[Any]
type Decoder = Callable[[BinaryIO, DecodeOptions], DecodedImage]

# The lambdas defer each lazy import until a file of that format is decoded.
_DECODER_GETTERS: dict[ImageFormat, Callable[[], Decoder]] = {
    ImageFormat.BMP: lambda: decode_bmp,
    ImageFormat.GIF: lambda: decode_gif,
    ImageFormat.HEIF: lambda: decode_heif,
    ImageFormat.ICO: lambda: decode_ico,
    ImageFormat.JPEG: lambda: decode_jpeg,
    ImageFormat.JPEG2000: lambda: decode_jpeg2000,
    ImageFormat.JXL: lambda: decode_jpeg_xl,
    ImageFormat.PDF: lambda: decode_pdf,
    ImageFormat.PNG: lambda: decode_png,
    ImageFormat.PNM: lambda: decode_pnm,
    ImageFormat.PSD: lambda: decode_psd,
    ImageFormat.RAW: lambda: decode_raw,
    ImageFormat.SVG: lambda: decode_svg,
    ImageFormat.TIFF: lambda: decode_tiff,
    ImageFormat.WEBP: lambda: decode_webp,
}


def read_sample(
    source: ImageSource, *, name: str | None = None, resources: DecodeResources = DEFAULT_RESOURCES
) -> Sample:
    """Decode `source`, and sample the pixels from which a palette is extracted.

    Args:
        source: A path, encoded bytes, a binary file, a PIL image or an array.
        name: The image's name in error messages. The default is the path, or "the image".
        resources: The lock and thread count that concurrent decodes share.

    Raises:
        UnreadableImageError: The image cannot be opened or decoded.
        InvalidValueError: `source` has an unsupported type, or is not a valid image array.
    """
    options = DecodeOptions(MIN_SAMPLE_PIXELS, resources=resources)
    return _read_image(source, name, options, build_sample)


def read_pil_image(
    source: ImageSource, *, max_size: int | None = None, name: str | None = None
) -> Image.Image:
    """Decode `source` to an upright sRGB PIL image without metadata.

    `source`, `name` and the exceptions are as in `read_sample`. If `max_size` is given, a larger
    image is downscaled so that its longer edge has `max_size` pixels.

    Returns:
        An RGBA image if any pixel is not opaque, and otherwise an RGB image.
    """
    image = _render_image(source, name, max_size, render_pil_image)
    # An image that Pillow opened still refers to its file, with that file's tags and frames.
    if image is source or type(image) is not Image.Image:
        image = image.copy()
    image.info = {}
    return image


def read_pixels(
    source: ImageSource, *, max_size: int | None = None, name: str | None = None
) -> UInt8Array:
    """Decode `source` to a read-only array of shape (height, width, 3 or 4).

    `max_size`, `name` and the exceptions are as in `read_pil_image`.
    """
    pixels = np.ascontiguousarray(_render_image(source, name, max_size, render_array)).view()
    pixels.flags.writeable = False
    return pixels


def _render_image[Result](
    source: ImageSource,
    name: str | None,
    max_size: int | None,
    render: Callable[[DecodedImage, int], Result],
) -> Result:
    if max_size is not None and max_size < 1:
        raise InvalidValueError(f"max_size must be at least 1 pixel, got {max_size}")
    options = DecodeOptions(min_edge_length=max_size or MAX_PIXELS)
    return _read_image(source, name, options, lambda image: render(image, options.min_edge_length))


def _read_image[Result](
    source: ImageSource,
    name: str | None,
    options: DecodeOptions,
    convert: Callable[[DecodedImage], Result],
) -> Result:
    name = name or (os.fspath(source) if isinstance(source, str | os.PathLike) else "the image")
    try:
        return convert(_decode_source(source, name, options))
    except ColorcatError:
        raise
    except Exception as error:  # Decoders raise arbitrary exception types on a corrupt file.
        raise classify_decode_error(error, name, options.peak_bytes) from error
    finally:
        options.release_lock()


def _decode_source(source: ImageSource, name: str, options: DecodeOptions) -> DecodedImage:
    if isinstance(source, bytes | bytearray | memoryview):
        return _decode_file(io.BytesIO(source), name, options)
    if isinstance(source, str | os.PathLike):
        with open_file(source) as file:
            return _decode_file(file, name, options)
    if isinstance(source, np.ndarray):
        return decode_array(source, options)
    if isinstance(source, Image.Image):
        return decode_pil_image(source, options)
    if hasattr(source, "read") and not isinstance(source, io.TextIOBase):
        return _decode_file(ensure_seekable(source), name, options)
    raise InvalidValueError(
        "the image source must be a path, bytes, a binary file, a PIL image or an array, "
        f"got {type(source).__name__}"
    )


def _decode_file(file: BinaryIO, name: str, options: DecodeOptions) -> DecodedImage:
    file_size = measure_file(file)
    image_format = require_format(name, file.read(HEADER_SIZE))
    check_file_size(name, file_size)
    options.reserve_memory(file_size)
    file.seek(0)
    decoded = _DECODER_GETTERS[image_format]()(file, options)
    # The JPEG and PNG decoders read XMP themselves, and only if the file may have a packet.
    if decoded.capture_time is None and image_format not in (ImageFormat.JPEG, ImageFormat.PNG):
        decoded.capture_time = read_xmp_date(file)
    return decoded
