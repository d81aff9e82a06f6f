"""GIF, ICO and PNM decoding through Pillow.

Each plugin class is instantiated directly, so that no other Pillow plugin parses the file. The EPS
plugin would start Ghostscript.
"""

import struct
from typing import BinaryIO

import numpy as np
from PIL.GifImagePlugin import GifImageFile
from PIL.IcoImagePlugin import IcoFile
from PIL.PpmImagePlugin import PpmImageFile

from colorcat.imaging.decoders.in_memory import load_frame
from colorcat.imaging.decoders.selection import iter_frames, select_first_nonblank_frame
from colorcat.imaging.decoding import DecodedImage, DecodeOptions, read_exactly
from colorcat.imaging.pixels import get_size, wrap_samples


def decode_gif(file: BinaryIO, options: DecodeOptions) -> DecodedImage:
    """Decode the first non-blank frame of the GIF `file`, within the limits of `options`."""
    canvas_size = struct.unpack("<6xHH", file.read(10))
    options.check_limits(canvas_size, 4)  # Opening the file may allocate the canvas.
    file.seek(0)
    image = GifImageFile(file)
    if image.is_animated:
        pixels = select_first_nonblank_frame(iter_frames(image, options))
    else:
        pixels = load_frame(image, options)
    return DecodedImage(pixels, get_size(pixels))


def decode_ico(file: BinaryIO, options: DecodeOptions) -> DecodedImage:
    """Decode the largest image in the ICO `file`, within the limits of `options`."""
    pixels = load_frame(IcoFile(file).frame(0), options)  # Entries are sorted by descending size.
    return DecodedImage(pixels, get_size(pixels))


def decode_pnm(file: BinaryIO, options: DecodeOptions) -> DecodedImage:
    """Decode the PBM, PGM, PPM or PFM `file`, within the limits of `options`."""
    image = PpmImageFile(file)
    codec, _, data_offset, codec_arguments = image.tile[0]
    if codec == "ppm" and isinstance(codec_arguments, tuple):  # Pillow would scale it in Python.
        white = codec_arguments[-1]
    elif codec == "raw" and image.mode == "RGB":
        white = 255
    else:
        pixels = load_frame(image, options, white=65535 if image.mode == "I" else None)
        return DecodedImage(pixels, image.size)
    options.check_limits(image.size, 8)
    dtype, channel_count = np.dtype(">u2" if white > 255 else "u1"), len(image.getbands())
    file.seek(data_offset)
    pixel_bytes = read_exactly(file, image.width * image.height * channel_count * dtype.itemsize)
    samples = np.frombuffer(pixel_bytes, dtype).reshape(image.height, image.width, channel_count)
    return DecodedImage(wrap_samples(samples, white), image.size)
