"""JPEG 2000 decoding."""

import struct
from unittest.mock import Mock

import imagecodecs
import numpy as np
import pytest

from colorcat.imaging.reader import read_pil_image, read_sample
from tests.support.image_encoders import encode_with_pillow, scale_to_bit_depth
from tests.support.scene import (
    ALPHAS,
    BLOCK,
    COLORS,
    CUTOUT,
    GRAY_SCENE,
    GRAYS,
    assert_shows_scene,
    compute_delta_e,
    create_noisy_image,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("bit_depth", [10, 12, 16])
@pytest.mark.parametrize("container", ["jp2", "j2k"])
def test_decode_jpeg2000_scales_high_bit_depths(bit_depth, container):
    def encode_jpeg2000(pixels):
        options = {"bitspersample": bit_depth, "codecformat": container, "reversible": True}
        return imagecodecs.jpeg2k_encode(scale_to_bit_depth(pixels, bit_depth), **options)

    colors = np.uint8([(255, 255, 255), (255, 128, 32), (0, 0, 0), (32, 80, 160)])
    assert_shows_scene(encode_jpeg2000(colors[BLOCK]), colors=colors)
    assert_shows_scene(encode_jpeg2000(GRAY_SCENE), colors=GRAYS)
    assert_shows_scene(encode_jpeg2000(CUTOUT), alphas=ALPHAS)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_decode_jpeg2000_supports_cmyk(dtype):
    cmyk = np.zeros((8, 8, 4), dtype)
    cmyk[..., 0] = np.iinfo(dtype).max
    file_bytes = imagecodecs.jpeg2k_encode(
        cmyk, colorspace=imagecodecs.JPEG2K.CLRSPC.CMYK, reversible=True, mct=False
    )
    assert compute_delta_e(read_pil_image(file_bytes).getpixel((0, 0)), (0, 174, 239)) < 2


def test_decode_jpeg2000_applies_color_table():
    file_bytes = bytes(imagecodecs.jpeg2k_encode(np.uint8(BLOCK), bitspersample=2, reversible=True))
    palette_box = struct.pack(">I4sHB3B", 26, b"pclr", 4, 3, 7, 7, 7) + COLORS.tobytes()
    mapping_box = struct.pack(">I4s" + "HBB" * 3, 20, b"cmap", 0, 1, 0, 0, 1, 1, 0, 1, 2)
    start = file_bytes.index(b"jp2h") - 4
    end = start + int.from_bytes(file_bytes[start : start + 4])
    header = (
        file_bytes[start + 4 : end].replace(b"\0\0\0\x11", b"\0\0\0\x10")
        + palette_box
        + mapping_box
    )
    assert_shows_scene(
        file_bytes[:start] + struct.pack(">I", 4 + len(header)) + header + file_bytes[end:]
    )


@pytest.mark.parametrize("size", [(1024, 768), (1025, 771), (1027, 1021)])
def test_decode_jpeg2000_uses_lower_resolution_level(size, monkeypatch):
    pixels = create_noisy_image(*size, 1)
    file_bytes = encode_with_pillow(pixels, "JPEG2000", quality_layers=[8])
    decode_spy = Mock(wraps=imagecodecs.jpeg2k_decode)
    monkeypatch.setattr(imagecodecs, "jpeg2k_decode", decode_spy)
    sample = read_sample(file_bytes)
    assert [call.kwargs["skipres"] for call in decode_spy.call_args_list] == [2]
    assert (sample.width, sample.height) == size
    np.testing.assert_allclose(sample.pixels[..., :3].mean((0, 1)), pixels.mean((0, 1)), atol=1.5)
