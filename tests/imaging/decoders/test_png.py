"""PNG decoding."""

import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from colorcat.imaging.reader import read_pil_image, read_sample
from tests.support.image_encoders import (
    assemble_png,
    encode_png,
    encode_png_chunk,
    encode_with_pillow,
    insert_png_chunk,
)
from tests.support.scene import ALPHAS, BLOCK, CUTOUT, SCENE, assert_shows_scene

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("bit_depth", "color_type", "row", "color_key"),
    [
        (1, 0, b"\x80", [1]),
        (2, 0, b"\x90", [2]),
        (4, 0, b"\xf3", [15]),
        (16, 0, b"\x12\x34\x12\x35", [0x1234]),
        (16, 2, b"\x12\x34" * 3 + b"\x34\x34" * 3, [0x1234] * 3),
    ],
)
def test_decode_png_applies_color_key_at_any_bit_depth(bit_depth, color_type, row, color_key):
    chunk = encode_png_chunk(b"tRNS", struct.pack(f">{len(color_key)}H", *color_key))
    sample = read_sample(assemble_png((2, 1), bit_depth, color_type, [row], chunk))
    assert sample.pixels[0, :, 3].tolist() == [0, 255]


def test_decode_png_ignores_large_or_corrupt_ancillary_chunks():
    png_bytes = encode_with_pillow(SCENE, "PNG")
    assert_shows_scene(
        insert_png_chunk(png_bytes, b"zTXt", b"history\0\0" + zlib.compress(bytes(2**21)))
    )
    assert_shows_scene(
        insert_png_chunk(png_bytes, b"iCCP", b"profile\0\0").replace(b"profile", b"corrupt")
    )


def test_decode_png_converts_premultiplied_bgr_in_cgbi():
    premultiplied_rgb = np.rint(SCENE * (CUTOUT[..., 3:] / 255)).astype(np.uint8)
    rows = b"".join(
        b"\0" + row.tobytes() for row in np.dstack([premultiplied_rgb[..., ::-1], ALPHAS[BLOCK]])
    )
    chunks = {
        b"CgBI": b"\x50\0\x20\x06",
        b"IHDR": struct.pack(">IIBB3x", 320, 192, 8, 6),
        b"IDAT": zlib.compress(rows, wbits=-15),
        b"IEND": b"",
    }
    png_bytes = b"\x89PNG\r\n\x1a\n" + b"".join(
        map(encode_png_chunk, chunks, chunks.values(), strict=True)
    )
    assert_shows_scene(png_bytes, alphas=ALPHAS, tolerance=0.5)


@pytest.mark.parametrize("filter_name", ["none", "sub", "up", "avg", "paeth", "all"])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_decode_png_inverts_every_libpng_filter(filter_name, dtype):
    rng = np.random.default_rng(0)
    for shape in (9, 31, 1), (9, 31, 2), (5, 1, 3), (1, 7, 3), (20, 17, 4):
        channel_values = rng.integers(0, 256, shape).astype(dtype)
        stored_values = channel_values * channel_values.dtype.type(257 if dtype == "u2" else 1)
        expected = Image.fromarray(
            np.uint8(channel_values[..., 0] if shape[2] == 1 else channel_values)
        )
        actual = read_pil_image(
            encode_png(stored_values, filter=imagecodecs.PNG.FILTER[filter_name.upper()])
        )
        np.testing.assert_array_equal(actual.convert("RGBA"), expected.convert("RGBA"))


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (5, 9), (16, 16), (21, 13)])
def test_decode_png_deinterlaces_adam7(size):
    pixels = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    # The pass of each pixel in an 8x8 block, as shown in the specification.
    adam7_pattern = "16462646 77777777 56565656 77777777 36463646 77777777 56565656 77777777"
    block_passes = [list(map(int, row)) for row in adam7_pattern.split()]
    pass_numbers = np.tile(block_passes, (3, 3))[: size[1], : size[0]]
    filtered_bytes = b""
    for pass_number in range(1, 8):
        rows = [
            row[row_passes == pass_number]
            for row, row_passes in zip(pixels, pass_numbers, strict=True)
        ]
        rows = np.array([row for row in rows if row.size], np.uint8)
        residuals = np.diff(rows, axis=0, prepend=np.uint8(0))  # the Up filter
        filtered_bytes += b"".join(b"\2" + row.tobytes() for row in residuals)
    compressed_rows = zlib.compress(filtered_bytes)
    header = encode_png_chunk(b"IHDR", struct.pack(">IIBB2xB", *size, 8, 2, 1))
    png_bytes = (
        b"\x89PNG\r\n\x1a\n"
        + header
        + encode_png_chunk(b"IDAT", compressed_rows)
        + encode_png_chunk(b"IEND", b"")
    )
    np.testing.assert_array_equal(read_pil_image(png_bytes), pixels)


def test_decode_png_accepts_missing_iend():
    assert_shows_scene(encode_png(SCENE)[:-12])
