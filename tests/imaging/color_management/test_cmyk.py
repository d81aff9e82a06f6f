"""CMYK conversion, with and without an embedded profile."""

import numpy as np
from PIL import Image

from colorcat.color.cmyk import build_cmyk_profile
from colorcat.imaging.reader import read_pil_image
from tests.support.image_encoders import encode_psd, encode_tiff, encode_with_pillow
from tests.support.scene import ALPHAS, BLOCK, assert_shows_scene, compute_delta_e


def test_cmyk_without_profile_matches_photoshop():
    cmyk = np.uint8([[255, 0, 0, 0], [0, 255, 0, 0], [0, 0, 0, 255], [0, 255, 255, 0]])[BLOCK]
    displayed_rgb = [(0, 174, 239), (236, 0, 140), (35, 31, 32), (237, 28, 36)]
    image = Image.frombytes("CMYK", (320, 192), cmyk.tobytes())
    for file_bytes in (
        encode_with_pillow(image, "JPEG", quality=100),
        encode_with_pillow(image, "TIFF"),
        encode_tiff(cmyk * np.uint16(257), photometric="separated"),
        encode_psd(~cmyk, mode=4),
    ):
        assert_shows_scene(file_bytes, colors=np.uint8(displayed_rgb), tolerance=2)
    tiff_with_alpha = encode_tiff(
        np.dstack([cmyk, ALPHAS[BLOCK]]), photometric="separated", extrasamples=[2]
    )
    assert_shows_scene(tiff_with_alpha, colors=np.uint8(displayed_rgb), alphas=ALPHAS, tolerance=2)
    assert read_pil_image(Image.new("CMYK", (1, 1))).getpixel((0, 0)) == (255, 255, 255)


def test_cmyk_uses_embedded_profile():
    profile = bytearray(build_cmyk_profile())
    input_curve_offset = profile.index(b"mft2") + 52
    profile[input_curve_offset : input_curve_offset + 4] = bytes(4)  # maps all cyan to 0
    file_bytes = encode_with_pillow(
        Image.new("CMYK", (8, 8), (255, 0, 0, 0)), "JPEG", icc_profile=bytes(profile)
    )
    assert compute_delta_e(read_pil_image(file_bytes).getpixel((0, 0)), (255, 255, 255)) < 1
