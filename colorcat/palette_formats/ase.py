"""Adobe Swatch Exchange: a block count, then each block's type, length and content."""

import struct

import numpy as np

from colorcat.color.cmyk import cmyk_to_lab, compensate_black_point
from colorcat.color.conversions import rgb_to_hex
from colorcat.color.css import Rgb, convert_to_rgb, fractions_to_rgb
from colorcat.errors import InvalidValueError
from colorcat.palette_formats.entries import ColorEntry, TitledPalettes

MAGIC_BYTES = b"ASEF"

_FILE_HEADER = struct.Struct(">4sHHI")  # magic bytes, major and minor version, block count
_BLOCK_HEADER = struct.Struct(">HI")  # type, content length
_COLOR_BLOCK, _GROUP_START_BLOCK, _GROUP_END_BLOCK = 0x0001, 0xC001, 0xC002
_PROCESS_COLOR_TYPE = 2
_CHANNEL_COUNT_BY_MODEL = {"rgb": 3, "cmyk": 4, "lab": 3, "gray": 1}


def read_ase(file_bytes: bytes) -> list[ColorEntry]:
    """Return the swatches of all groups in `file_bytes`.

    Raises:
        InvalidValueError: `file_bytes` is truncated, or a swatch has an invalid model or value.
    """
    if not file_bytes.startswith(MAGIC_BYTES):
        raise InvalidValueError("not an Adobe Swatch Exchange file")
    entries, offset = [], _FILE_HEADER.size
    try:
        for _ in range(_FILE_HEADER.unpack_from(file_bytes)[-1]):
            block_type, block_length = _BLOCK_HEADER.unpack_from(file_bytes, offset)
            offset += _BLOCK_HEADER.size
            (block_content,) = struct.unpack_from(f"{block_length}s", file_bytes, offset)
            if block_type == _COLOR_BLOCK:
                entries.append(_read_color_block(block_content))
            offset += block_length
    except struct.error:
        raise InvalidValueError(f"truncated or corrupt after {len(entries)} colors") from None
    return entries


def write_ase(palettes: TitledPalettes) -> bytes:
    """Return an ASE file with one group of RGB swatches for each of `palettes`."""
    blocks = []
    for title, colors in palettes:
        blocks.append(_pack_block(_GROUP_START_BLOCK, _pack_string(title)))
        for color in colors:
            # Adobe's programs merge swatches that share a name, so the name includes the value.
            name_bytes = _pack_string(f"{color.name} {rgb_to_hex(color.rgb)}")
            fractions = np.divide(color.rgb, 255)
            color_bytes = struct.pack(">4s3fH", b"RGB ", *fractions, _PROCESS_COLOR_TYPE)
            blocks.append(_pack_block(_COLOR_BLOCK, name_bytes + color_bytes))
        blocks.append(_pack_block(_GROUP_END_BLOCK, b""))
    return _FILE_HEADER.pack(MAGIC_BYTES, 1, 0, len(blocks)) + b"".join(blocks)


def _read_color_block(block_content: bytes) -> ColorEntry:
    (name_length,) = struct.unpack_from(">H", block_content)
    name_bytes, model_bytes = struct.unpack_from(f"2x{2 * name_length}s4s", block_content)
    name = name_bytes.decode("utf-16-be", "replace").rstrip("\0")
    color_model = model_bytes.decode("latin-1").strip().lower()
    if color_model not in _CHANNEL_COUNT_BY_MODEL:
        raise InvalidValueError(f"{name!r} is in the unknown color model {color_model!r}")
    channel_format = f">{_CHANNEL_COUNT_BY_MODEL[color_model]}f"
    channel_values = struct.unpack_from(channel_format, block_content, 2 * name_length + 6)
    if not all(abs(value) <= (128 if color_model == "lab" else 1.001) for value in channel_values):
        raise InvalidValueError(f"the values of {name!r} are out of range")
    rgb = _convert_swatch(color_model, channel_values)
    return ColorEntry(rgb, name.removesuffix(rgb_to_hex(rgb)).strip())


def _convert_swatch(color_model: str, channel_values: tuple[float, ...]) -> Rgb:
    if color_model == "cmyk":  # the conversion used for an image with no profile
        lab = compensate_black_point(cmyk_to_lab(np.clip([channel_values], 0, 1)))[0]
        return convert_to_rgb("lab", lab.tolist())
    if color_model == "lab":  # Adobe stores lightness in [0, 1], and other programs in [0, 100].
        lightness, a, b = channel_values
        return convert_to_rgb("lab", [lightness * 100 if lightness <= 1 else lightness, a, b])
    return fractions_to_rgb(np.broadcast_to(channel_values, 3))


def _pack_block(block_type: int, block_content: bytes) -> bytes:
    return _BLOCK_HEADER.pack(block_type, len(block_content)) + block_content


def _pack_string(text: str) -> bytes:
    code_units = f"{text}\0".encode("utf-16-be")
    return struct.pack(">H", len(code_units) // 2) + code_units
