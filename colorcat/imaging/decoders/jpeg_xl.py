"""JPEG XL decoding.

imagecodecs does not report whether alpha is premultiplied, so the image header is parsed up to that
flag. The fields before it have variable lengths (ISO/IEC 18181-1).
"""

import io
from contextlib import suppress
from typing import Any, BinaryIO

import imagecodecs
import numpy as np

from colorcat.imaging.color_management.rgb_spaces import (
    TRANSFER_FUNCTIONS,
    ColorProfile,
    RgbColorSpace,
)
from colorcat.imaging.containers import check_boxes_complete, find_box, iter_boxes, read_jxl_box
from colorcat.imaging.decoders.selection import select_first_nonblank_frame
from colorcat.imaging.decoding import DecodedImage, DecodeOptions
from colorcat.imaging.exif import read_exif
from colorcat.imaging.failures import create_unsupported_error
from colorcat.imaging.pixels import Pixels, Samples, get_size, wrap_samples
lazy from colorcat.imaging.decoders.jpeg.decoder import decode_jpeg

_MAX_HEADER_SIZE = 2**13
_CHANNEL = imagecodecs.JPEGXL.CHANNEL
_ALPHA, _SPOT_COLOR, _CFA = 0, 2, 5  # extra channel types in the codestream


def decode_jpeg_xl(file: BinaryIO, options: DecodeOptions) -> DecodedImage:
    """Decode the first non-blank frame of the JPEG XL `file`, within the limits of `options`."""
    file_bytes = file.read()
    has_container = file_bytes.startswith(b"\0")
    codestream = _read_codestream_header(file) if has_container else file_bytes[:_MAX_HEADER_SIZE]
    image_info = imagecodecs.jpegxl_info(file_bytes, planar=False)
    frame_shape = image_info["shape"][1:] if image_info["frames"] > 1 else image_info["shape"]
    height, width = frame_shape[:2]
    extra_channels = image_info["extrachannels"]
    options.check_limits((width, height), 20 + 4 * max(1, len(extra_channels)))
    if _CHANNEL.BLACK in extra_channels:
        raise create_unsupported_error("CMYK JPEG XL")
    if has_container and find_box(file, b"jbrd"):  # A recompressed JPEG decodes faster as a JPEG.
        with suppress(imagecodecs.JpegxlError):  # Reconstruction fails if its EXIF was edited.
            jpeg_bytes = imagecodecs.jpegxl_decode_jpeg(file_bytes, numthreads=options.thread_count)
            return decode_jpeg(io.BytesIO(jpeg_bytes), options)
    premultiplied = _CHANNEL.ALPHA in extra_channels and _has_premultiplied_alpha(codestream)

    def decode_frame(frame_index: int) -> Pixels:
        samples = imagecodecs.jpegxl_decode(
            file_bytes, frame_index, planar=False, numthreads=options.thread_count
        )
        white = 1 if samples.dtype.kind == "f" else 2 ** image_info["bitspersample"] - 1
        samples = _select_color_and_alpha(np.atleast_3d(samples), extra_channels)
        return wrap_samples(samples, white, premultiplied=premultiplied)

    frames = map(decode_frame, range(image_info["frames"]))
    pixels = select_first_nonblank_frame(frames) if image_info["animation"] else next(frames)
    capture_time = read_exif(read_jxl_box(file, b"Exif")).capture_time if has_container else None
    size = get_size(pixels)  # libjxl has applied the orientation.
    return DecodedImage(pixels, size, _get_profile(image_info), capture_time=capture_time)


def _select_color_and_alpha(samples: Samples, extra_channels: tuple[int, ...]) -> Samples:
    """Return the color channels of `samples`, and the first alpha channel in `extra_channels`."""
    color_channel_count = samples.shape[2] - len(extra_channels)
    if _CHANNEL.ALPHA not in extra_channels:
        return samples[..., :color_channel_count]
    if len(extra_channels) == 1:
        return samples
    alpha_index = color_channel_count + extra_channels.index(_CHANNEL.ALPHA)
    return samples.take([*range(color_channel_count), alpha_index], axis=2)


def _get_profile(image_info: dict[str, Any]) -> ColorProfile:
    """Return the color space of the decoded samples that `image_info` describes."""
    # The ICC profile that libjxl generates has a cicp tag for RGB only, and HDR needs that tag.
    is_gray = image_info["colorspace"] == imagecodecs.JPEGXL.COLOR_SPACE.GRAY
    if is_gray and image_info["transfer"] in TRANSFER_FUNCTIONS:
        return RgbColorSpace(transfer_function=TRANSFER_FUNCTIONS[image_info["transfer"]])
    profile: ColorProfile = image_info["iccprofile"]
    return profile


def _read_codestream_header(file: BinaryIO) -> bytes:
    check_boxes_complete(file)
    header = b""
    for box in iter_boxes(file):
        if box.box_type in (b"jxlc", b"jxlp") and len(header) < _MAX_HEADER_SIZE:
            box_content = box._replace(end=min(box.end, box.start + _MAX_HEADER_SIZE)).read(file)
            # A jxlp box starts with a 4-byte part index.
            header += box_content[4:] if box.box_type == b"jxlp" else box_content
    return header


class _BitReader:
    def __init__(self, codestream: bytes) -> None:
        self._bits = int.from_bytes(codestream, "little")

    def read_bits(self, bit_count: int = 1) -> int:
        self._bits, field_value = divmod(self._bits, 1 << bit_count)
        return field_value

    def read_u32(self, *bit_counts: int, offsets: tuple[int, ...] = (0, 0, 0, 0)) -> int:
        """Read a U32 field, whose 2-bit selector chooses one of `bit_counts` and `offsets`."""
        selector = self.read_bits(2)
        return offsets[selector] + self.read_bits(bit_counts[selector])


def _has_premultiplied_alpha(codestream: bytes) -> bool:
    """Return True if the first alpha channel is premultiplied. `codestream` must have alpha."""
    reader = _BitReader(codestream[2:])
    _skip_size(reader)
    reader.read_bits()  # all_default, which is false if there is an extra channel
    if reader.read_bits():
        _skip_extra_fields(reader)
    _skip_bit_depth(reader)
    reader.read_bits()  # modular_16bit_buffers
    for _ in range(reader.read_u32(0, 0, 4, 12, offsets=(0, 1, 2, 1))):
        if reader.read_bits():  # The default channel is straight alpha.
            break
        channel_type = reader.read_u32(0, 0, 4, 6, offsets=(0, 1, 2, 18))
        _skip_bit_depth(reader)
        reader.read_u32(0, 0, 0, 3)  # dim_shift
        reader.read_bits(8 * reader.read_u32(0, 4, 5, 10, offsets=(0, 0, 16, 48)))  # name
        if channel_type == _ALPHA:
            return bool(reader.read_bits())
        if channel_type == _SPOT_COLOR:
            reader.read_bits(64)
        elif channel_type == _CFA:
            reader.read_u32(0, 2, 4, 8)
    return False


def _skip_size(reader: _BitReader) -> None:
    is_small = reader.read_bits()
    reader.read_bits(5) if is_small else reader.read_u32(9, 13, 18, 30)  # height
    if not reader.read_bits(3):  # With no aspect ratio, the width follows.
        reader.read_bits(5) if is_small else reader.read_u32(9, 13, 18, 30)


def _skip_extra_fields(reader: _BitReader) -> None:
    reader.read_bits(3)  # orientation
    if reader.read_bits():  # intrinsic size
        _skip_size(reader)
    if reader.read_bits():  # preview size
        bit_counts = (0, 0, 5, 9) if reader.read_bits() else (6, 8, 10, 12)
        reader.read_u32(*bit_counts)
        if not reader.read_bits(3):
            reader.read_u32(*bit_counts)
    if reader.read_bits():  # animation: tick rate, loop count and a flag for timecodes
        reader.read_u32(0, 0, 10, 30)
        reader.read_u32(0, 0, 8, 10)
        reader.read_u32(0, 3, 16, 32)
        reader.read_bits()


def _skip_bit_depth(reader: _BitReader) -> None:
    is_float = reader.read_bits()
    reader.read_u32(0, 0, 0, 6)
    reader.read_bits(4 if is_float else 0)
