"""ICC profiles and color modes."""

import struct

import numpy as np
import pytest
from PIL import ImageCms
from skimage.color import xyz2lab

from colorcat.color.cmyk import build_cmyk_profile
from colorcat.imaging.reader import read_pil_image
from tests.support.color_spaces import P3_SCENE
from tests.support.image_encoders import (
    LINEAR_PROFILE,
    P3_PROFILE,
    encode_heic,
    encode_psd,
    encode_tiff,
    encode_with_pillow,
    to_linear,
)
from tests.support.scene import ALPHAS, BLOCK, COLORS, GRAY_SCENE, GRAYS, assert_shows_scene

TO_XYZ_D50 = [[0.4361, 0.3851, 0.1431], [0.2225, 0.7169, 0.0606], [0.0139, 0.0971, 0.7141]]
SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def encode_bmp_with_profile(pixels, profile):
    rows = pixels[::-1, :, ::-1].tobytes()
    header_fields = 124, *pixels.shape[1::-1], 1, 24, b"DEBM", 124 + len(rows), len(profile)
    return (
        struct.pack("<2s8xI", b"BM", 138)
        + struct.pack("<IiiHH40x4s52xII4x", *header_fields)
        + rows
        + profile
    )


def encode_jp2_with_profile(pixels, profile):
    file_bytes = encode_with_pillow(pixels, "JPEG2000")
    header_offset, color_box_offset = file_bytes.index(b"jp2h") - 4, file_bytes.index(b"colr") - 4
    color_box = struct.pack(">I4s3s", 11 + len(profile), b"colr", b"\2") + profile
    header_box = file_bytes[header_offset + 4 : color_box_offset] + color_box
    return (
        file_bytes[:header_offset]
        + struct.pack(">I", 4 + len(header_box))
        + header_box
        + file_bytes[color_box_offset + 15 :]
    )


PROFILED_ENCODERS = {
    "jpeg": lambda: encode_with_pillow(P3_SCENE, "JPEG", quality=100, icc_profile=P3_PROFILE),
    "jpeg in several segments": lambda: encode_with_pillow(
        P3_SCENE, "JPEG", quality=100, icc_profile=P3_PROFILE + bytes(150_000)
    ),
    "png": lambda: encode_with_pillow(P3_SCENE, "PNG", icc_profile=P3_PROFILE),
    "webp": lambda: encode_with_pillow(P3_SCENE, "WEBP", lossless=True, icc_profile=P3_PROFILE),
    "tiff": lambda: encode_tiff(P3_SCENE, iccprofile=P3_PROFILE),
    "avif": lambda: encode_with_pillow(
        P3_SCENE, "AVIF", quality=100, speed=10, icc_profile=P3_PROFILE
    ),
    "heic": lambda: encode_heic(P3_SCENE, icc_profile=P3_PROFILE),
    "psd": lambda: encode_psd(P3_SCENE, resources={1039: P3_PROFILE}),
    "bmp": lambda: encode_bmp_with_profile(P3_SCENE, P3_PROFILE),
    "jp2": lambda: encode_jp2_with_profile(P3_SCENE, P3_PROFILE),
}


@pytest.mark.parametrize("variant", PROFILED_ENCODERS)
def test_read_sample_applies_embedded_icc_profile(variant):
    assert_shows_scene(PROFILED_ENCODERS[variant](), tolerance=1.3)


def test_profile_conversion_preserves_alpha():
    file_bytes = encode_with_pillow(
        np.dstack([P3_SCENE, ALPHAS[BLOCK]]), "PNG", icc_profile=P3_PROFILE
    )
    assert_shows_scene(file_bytes, alphas=ALPHAS, tolerance=0.8)


@pytest.mark.parametrize(
    "profile", [SRGB_PROFILE, P3_PROFILE[:200], b"nonsense", build_cmyk_profile()], ids=len
)
def test_to_srgb_ignores_srgb_corrupt_and_mismatched_profiles(profile):
    noise = np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8)
    np.testing.assert_array_equal(
        read_pil_image(encode_with_pillow(noise, "PNG", icc_profile=profile)), noise
    )


def test_to_srgb_applies_gray_profile():
    curve = b"curv" + struct.pack(">4xIH2x", 1, round(1.8 * 256))
    tag_table = struct.pack(">I4sII", 1, b"kTRC", 144, len(curve))
    profile = (
        struct.pack(">I", 160) + P3_PROFILE[4:16] + b"GRAY" + P3_PROFILE[20:128] + tag_table + curve
    )
    stored_values = np.rint(255 * to_linear(GRAY_SCENE) ** (1 / 1.8)).astype(np.uint8)
    assert_shows_scene(
        encode_with_pillow(stored_values, "PNG", icc_profile=profile), colors=GRAYS, tolerance=0.5
    )


@pytest.mark.parametrize("scale", [np.float32(1), np.uint16(65535)])
def test_to_srgb_preserves_shadows_of_high_bit_depth_linear_rgb(scale):
    ramp = np.repeat(np.arange(256), 3).reshape(1, 256, 3)
    file_bytes = encode_tiff(
        (to_linear(ramp) * scale).astype(scale.dtype),
        photometric="rgb",
        iccprofile=LINEAR_PROFILE,
    )
    np.testing.assert_array_equal(read_pil_image(file_bytes), ramp)


def test_to_srgb_converts_cielab_at_any_bit_depth():
    lab = xyz2lab(to_linear(COLORS) @ np.transpose(TO_XYZ_D50), illuminant="D50")[BLOCK]
    lab_8_bit = np.rint(lab * [2.55, 1, 1]).astype(int)
    lab_16_bit = np.rint(lab * [655.35, 256, 256]).astype(int)
    for file_bytes in (
        encode_tiff(lab_8_bit.astype(np.uint8), photometric="cielab"),
        encode_tiff(lab_16_bit.astype(np.uint16), photometric="cielab"),
        encode_tiff(lab_16_bit.astype(np.int16), photometric="cielab"),
        encode_tiff(lab.astype(np.float32), photometric="cielab"),
        encode_psd((lab_8_bit + np.array([0, 128, 128])).astype(np.uint8), mode=9),
    ):
        assert_shows_scene(file_bytes, tolerance=1)
