"""WebP decoding, always at full size, because libwebp's scaled decode is slower."""

import io
from typing import BinaryIO

import imagecodecs
lazy from PIL.WebPImagePlugin import WebPImageFile

from colorcat.imaging.containers import iter_riff_chunks
from colorcat.imaging.decoders.selection import iter_frames, select_first_nonblank_frame
from colorcat.imaging.decoding import DecodedImage, DecodeOptions
from colorcat.imaging.exif import apply_exif, read_exif
from colorcat.imaging.failures import TRUNCATED_REASON, DecodeError
from colorcat.imaging.pixels import Pixels, get_size


def decode_webp(file: BinaryIO, options: DecodeOptions) -> DecodedImage:
    """Decode the first non-blank frame of the WebP `file`, within the limits of `options`."""
    file_bytes = file.read()
    if len(file_bytes) < 8 + int.from_bytes(file_bytes[4:8], "little"):
        raise DecodeError(TRUNCATED_REASON)
    image_info = imagecodecs.webp_info(file_bytes, hasalpha=True)
    height, width, _ = image_info["shape"][-3:]
    options.check_limits((width, height), 16 if image_info["animation"] else 8)
    pixels: Pixels
    if image_info["animation"]:
        # Pillow composites each frame onto the canvas.
        frames = iter_frames(WebPImageFile(io.BytesIO(file_bytes)), options)
        pixels = select_first_nonblank_frame(frames)
    else:
        pixels = imagecodecs.webp_decode(file_bytes, 0, hasalpha=True)
    chunks = {chunk.box_type: chunk for chunk in reversed(list(iter_riff_chunks(file)))}
    exif = read_exif(chunks[b"EXIF"].read(file) if b"EXIF" in chunks else b"")
    profile = chunks[b"ICCP"].read(file) if b"ICCP" in chunks else None
    is_lossy = b"VP8 " in chunks and b"ALPH" not in chunks
    return apply_exif(DecodedImage(pixels, get_size(pixels), profile, lossy=is_lossy), exif)
