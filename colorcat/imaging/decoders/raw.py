"""Camera RAW decoding from an embedded preview of sufficient size, or from the sensor data."""

import io
import struct
from contextlib import suppress
from datetime import datetime
from typing import BinaryIO

import rawpy
from PIL.ExifTags import Base as Tag

from colorcat.imaging.color_management.rgb_spaces import ColorProfile
from colorcat.imaging.containers import check_boxes_complete
from colorcat.imaging.decoders.jpeg.decoder import decode_jpeg
from colorcat.imaging.decoding import DecodedImage, DecodeOptions
from colorcat.imaging.exif import Exif, TiffIfd, read_exif_ifd
from colorcat.imaging.failures import TRUNCATED_REASON, DecodeError
from colorcat.imaging.pixels import Size, get_size, wrap_samples

_ORIENTATION_BY_FLIP = (1, 2, 4, 3, 5, 8, 6, 7)
_MIN_PREVIEW_EDGE_LENGTH = 512  # A smaller preview is a thumbnail, often with black bars.
_EXPOSURE_TAGS = Tag.BaselineExposure, 51109  # The second is BaselineExposureOffset.
_MAX_STOPS = 8  # of exposure correction
# rawpy has not implemented the H.265 previews of Canon's HDR mode, nor JPEG XL previews.
_PREVIEW_ERRORS = (
    rawpy.LibRawError,
    NotImplementedError,
    DecodeError,
    OSError,
    SyntaxError,
    struct.error,
)
_FULL_SIZE_FRACTION = 0.95  # Cameras trim the sensor's edge from a full-size rendering.


class UnknownCameraError(DecodeError):
    """LibRaw does not recognize the file as a camera RAW format."""


def decode_raw(file: BinaryIO, options: DecodeOptions) -> DecodedImage:
    """Decode the preview of the RAW `file` if `options` allows, and otherwise its sensor data.

    Raises:
        UnknownCameraError: LibRaw cannot identify `file`.
    """
    exif, exposure_stops = _read_exif_and_exposure(file)
    file.seek(0)
    try:
        with rawpy.imread(_get_ascii_path(file) or file) as raw_file:
            size = raw_file.sizes.width, raw_file.sizes.height
            options.check_limits(size, 0)
            capture_time = exif.capture_time or _get_capture_time(raw_file)
            preview = _decode_preview(raw_file, size, options, exif.color_space)
            decoded = preview or _develop_sensor_data(raw_file, size, options, exposure_stops)
            decoded.capture_time = capture_time or decoded.capture_time
            return decoded
    except rawpy.LibRawFileUnsupportedError as error:
        raise UnknownCameraError("a damaged RAW file, or one from an unsupported camera") from error
    except rawpy.LibRawIOError as error:
        raise DecodeError(TRUNCATED_REASON) from error
    except rawpy.LibRawUnsufficientMemoryError as error:
        raise MemoryError from error
    except rawpy.LibRawError as error:
        raise DecodeError("a damaged RAW file, or one with unsupported compression") from error


def _read_exif_and_exposure(file: BinaryIO) -> tuple[Exif, float]:
    """Return the EXIF fields of `file` and, for a DNG, the baseline exposure in stops."""
    file.seek(0)
    header_bytes = file.read(8)
    if header_bytes.endswith(b"ftyp"):
        check_boxes_complete(file)
    with suppress(DecodeError, struct.error):
        if header_bytes.startswith((b"II", b"MM")):
            root_ifd = TiffIfd(file)
            stops = sum(sum(root_ifd.read_rationals(tag)[:1]) for tag in _EXPOSURE_TAGS)
            return read_exif_ifd(root_ifd), min(max(stops, -_MAX_STOPS), _MAX_STOPS)
    return Exif(), 0


def _get_capture_time(raw_file: rawpy.RawPy) -> datetime | None:
    """Return the capture time that LibRaw parsed from `raw_file`, or None if absent or invalid.

    Unlike colorcat's EXIF parser, LibRaw reads proprietary containers such as CR3, CRW and RAF.
    """
    with suppress(OSError, OverflowError, ValueError):
        if (capture_time := raw_file.other.timestamp).year > 1970:
            return capture_time
    return None


def _get_ascii_path(file: BinaryIO) -> str | None:
    """Return the path of `file`, or None unless `file` is a local file with an ASCII path.

    A path lets LibRaw read only the required byte ranges.
    """
    is_local = isinstance(getattr(file, "raw", file), io.FileIO)
    return file.name if is_local and isinstance(file.name, str) and file.name.isascii() else None


def _decode_preview(
    raw_file: rawpy.RawPy, size: Size, options: DecodeOptions, profile: ColorProfile
) -> DecodedImage | None:
    try:
        preview_bytes = raw_file.extract_thumb().data
        if isinstance(preview_bytes, bytes):
            preview = decode_jpeg(io.BytesIO(preview_bytes), options)
        else:
            preview = DecodedImage(wrap_samples(preview_bytes), get_size(preview_bytes), lossy=True)
    except _PREVIEW_ERRORS:
        return None
    min_edge_length = max(options.min_edge_length, _MIN_PREVIEW_EDGE_LENGTH)
    if max(preview.size) < min(min_edge_length, _FULL_SIZE_FRACTION * max(size)):
        return None
    preview.profile = preview.profile or profile
    preview.orientation = _ORIENTATION_BY_FLIP[raw_file.sizes.flip & 7]
    width, height = preview.size
    if (width - height) * (size[0] - size[1]) < 0:  # The preview is stored upright.
        preview.orientation, size = 1, (size[1], size[0])
    preview.size = size
    return preview


def _develop_sensor_data(
    raw_file: rawpy.RawPy, size: Size, options: DecodeOptions, exposure_stops: float
) -> DecodedImage:
    is_half_size = options.accepts_size(size[0] // 2, size[1] // 2)
    options.check_limits(size, 5 if is_half_size else 16)
    orientation = _ORIENTATION_BY_FLIP[raw_file.sizes.flip & 7]
    pixels = raw_file.postprocess(
        half_size=is_half_size,
        user_flip=0,
        use_camera_wb=True,
        no_auto_bright=True,
        bright=2**exposure_stops,
        adjust_maximum_thr=0,
        gamma=(2.4, 12.92),  # sRGB
    )
    return DecodedImage(pixels, size, orientation=orientation, lossy=True)
