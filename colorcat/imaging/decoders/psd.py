"""Decoding of the merged image in a Photoshop file (PSD or PSB), per Adobe's specification.

Pillow's plugin supports only 8 bits, and misreads a saved selection as transparency.
"""

import re
import struct
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from colorcat.imaging.color_management.srgb import create_linear_space
from colorcat.imaging.containers import parse_photoshop_resources
from colorcat.imaging.decoding import DecodedImage, DecodeOptions, read_exactly, read_uint
from colorcat.imaging.exif import read_exif
from colorcat.imaging.failures import DecodeError, create_unsupported_error
from colorcat.imaging.pixels import Pixels, Raster, Samples, Size, infer_full_scale, wrap_samples

_PIL_MODE_BY_CODE = {0: "1", 1: "L", 2: "P", 3: "RGB", 4: "CMYK", 8: "L", 9: "LAB"}
_DTYPE_BY_BIT_DEPTH = {1: "u1", 8: "u1", 16: ">u2", 32: ">f4"}
_CHANNEL_NAMES_RESOURCE, _PROFILE_RESOURCE, _TRANSPARENT_INDEX_RESOURCE = 1006, 1039, 1047
_VERSION_RESOURCE, _EXIF_RESOURCE = 1057, 1058
_UNCOMPRESSED, _PACKBITS = 0, 1  # compression codes


class _PsdHeader(NamedTuple):
    version: int  # 1 for PSD, 2 for PSB
    channel_count: int
    height: int
    width: int
    bit_depth: int
    mode_code: int


def decode_psd(file: BinaryIO, options: DecodeOptions) -> DecodedImage:
    """Decode the merged image of the PSD or PSB `file`, within the limits of `options`."""
    header = _PsdHeader(*struct.unpack(">4xH6xHIIHH", file.read(26)))
    if header.mode_code not in _PIL_MODE_BY_CODE or header.bit_depth not in _DTYPE_BY_BIT_DEPTH:
        raise create_unsupported_error("a Photoshop file in this color mode")
    mode, size = _PIL_MODE_BY_CODE[header.mode_code], (header.width, header.height)
    options.check_limits(size, 4 + min(header.channel_count, 5) * header.bit_depth / 4)
    color_table = read_exactly(file, read_uint(file, 4))
    resources = parse_photoshop_resources(read_exactly(file, read_uint(file, 4)))
    if resources.get(_VERSION_RESOURCE, b"")[4:5] == b"\0":
        raise DecodeError('has no merged image: save it with "Maximize Compatibility" on')
    has_channel_names = _CHANNEL_NAMES_RESOURCE in resources
    is_transparent = _skip_layers(file, header.version, default=not has_channel_names)
    samples = _read_samples(file, header, min(header.channel_count, len(mode) + is_transparent))
    if mode in ("1", "P"):
        pixels: Pixels = _create_indexed_image(mode, size, samples, color_table, resources)
    else:
        pixels = _wrap_channels(mode, samples)
    profile, exif = resources.get(_PROFILE_RESOURCE), read_exif(resources.get(_EXIF_RESOURCE, b""))
    color_space = create_linear_space(profile) if header.bit_depth == 32 else profile
    return DecodedImage(pixels, size, color_space, capture_time=exif.capture_time)


def _wrap_channels(mode: str, samples: Samples) -> Pixels:
    white = 1 if samples.dtype.kind == "f" else infer_full_scale(samples)
    if samples.shape[2] > len(mode):
        _remove_matte(samples, white, mode)
    if mode == "CMYK":  # PSD stores ink coverage inverted.
        return Raster(samples, mode, white=0, black=white)
    return Raster(samples, mode, white) if mode == "LAB" else wrap_samples(samples, white)


def _skip_layers(file: BinaryIO, version: int, *, default: bool) -> bool:
    """Skip the layer section of `file`. Return True if the first extra channel is transparency.

    `version` is 1 for PSD and 2 for PSB. Return `default` if the file has no layer count.
    """
    length_size = 4 * version
    section_length = read_uint(file, length_size)
    section_end = file.tell() + section_length
    is_transparent = default
    if section_length and read_uint(file, length_size):
        is_transparent = read_uint(file, 2) >= 0x8000  # The layer count is negative.
    elif section_length:  # 16-bit and 32-bit files store their layers in a tagged block.
        tagged_blocks = file.read(min(section_length - length_size, 4096))
        layer_pattern = rb"8B(?:IM|64)Lr(?:16|32).{%d}(.)" % length_size
        if layer_block := re.search(layer_pattern, tagged_blocks, re.DOTALL):
            is_transparent = layer_block[1] >= b"\x80" or b"8BIMMt" in tagged_blocks
    file.seek(section_end)
    return is_transparent


def _read_samples(file: BinaryIO, header: _PsdHeader, channel_count: int) -> Samples:
    """Read the first `channel_count` channels from `file`, in the layout that `header` declares."""
    version, stored_channel_count, height, width, bit_depth, _ = header
    planes = np.empty((channel_count, height, -(-width * bit_depth // 8)), np.uint8)
    compression = read_uint(file, 2)
    if compression == _UNCOMPRESSED:
        for plane in planes:
            plane.ravel().data[:] = read_exactly(file, plane.size)
    elif compression == _PACKBITS:
        row_length_table = read_exactly(file, stored_channel_count * height * 2 * version)
        row_lengths = np.frombuffer(row_length_table, f">u{2 * version}").reshape(-1, height)
        for plane, plane_length in zip(planes, row_lengths.sum(axis=1).tolist(), strict=False):
            packed_bytes = read_exactly(file, plane_length)
            image = Image.frombytes("L", plane.shape[::-1], packed_bytes, "packbits", "L")
            plane[:] = np.asarray(image)
    else:
        raise create_unsupported_error("a Photoshop file with this compression")
    return np.moveaxis(planes.view(_DTYPE_BY_BIT_DEPTH[bit_depth]), 0, 2)


def _create_indexed_image(
    mode: str, size: Size, samples: Samples, color_table: bytes, resources: dict[int, bytes]
) -> Image.Image:
    index_bytes = samples[..., 0].tobytes()
    image = Image.frombytes(mode, size, index_bytes, "raw", "1;I" if mode == "1" else "P")
    if mode == "P":
        image.putpalette(np.frombuffer(color_table, np.uint8).reshape(3, -1).T.tobytes())
        if _TRANSPARENT_INDEX_RESOURCE in resources:
            image.info["transparency"] = int.from_bytes(resources[_TRANSPARENT_INDEX_RESOURCE])
    return image


@np.errstate(all="ignore")
def _remove_matte(samples: Samples, white: float, mode: str) -> None:
    """Remove Photoshop's white matte from the translucent pixels of `samples`, in place.

    `white` is the full-scale value, and `mode` is the color mode.
    """
    colors, alpha = samples[..., :-1], samples[..., -1]
    translucent_indices = np.nonzero((alpha > 0) & (alpha < white))
    opacity = alpha[translucent_indices][:, None] / np.float32(white)
    matte = np.array([white, white / 2, white / 2] if mode == "LAB" else white, np.float32)
    unblended_colors = colors[translucent_indices] - matte * (1 - opacity)
    # Other programs store unblended colors, which give negative values here.
    if not np.any(unblended_colors < -white / 100):
        rounding_offset = 0 if alpha.dtype.kind == "f" else 0.5
        colors[translucent_indices] = (unblended_colors / opacity + rounding_offset).clip(0, white)
