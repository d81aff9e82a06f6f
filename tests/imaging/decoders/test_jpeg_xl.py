"""JPEG XL decoding."""

import imagecodecs
import numpy as np
import pytest

from colorcat.imaging.reader import read_pil_image
from tests.support.color_spaces import (
    P3_SCENE,
    apply_hlg_oetf,
    apply_pq_oetf,
    create_hdr_scene,
    quantize_signal,
)
from tests.support.image_encoders import (
    P3_PROFILE,
    encode_jpeg_xl,
    encode_with_pillow,
    scale_to_bit_depth,
    to_linear,
)
from tests.support.scene import ALPHAS, BLOCK, CUTOUT, GRAY_SCENE, GRAYS, SCENE, assert_shows_scene

pytestmark = pytest.mark.filterwarnings("error")
JXL_ENCODINGS = {
    "pq": lambda: (create_hdr_scene(apply_pq_oetf), {"primaries": 9, "transfer": 16}),
    "hlg": lambda: (create_hdr_scene(apply_hlg_oetf), {"primaries": 9, "transfer": 18}),
    "display p3": lambda: (P3_SCENE, {"primaries": 11}),
    "gamma": lambda: (quantize_signal(to_linear(SCENE) ** (1 / 1.8)), {"gamma": 1 / 1.8}),
    "linear": lambda: (np.float32(to_linear(SCENE)), {}),
    "icc profile": lambda: (P3_SCENE, {"iccprofile": P3_PROFILE}),
}


@pytest.mark.parametrize("bit_depth", [8, 12, 16])
def test_decode_jpeg_xl_supports_gray_with_alpha_at_any_bit_depth(bit_depth):
    grays = np.uint8([255, 0, 0, 255])  # Encoder versions differ in the gray curve.
    samples = scale_to_bit_depth(np.dstack([grays[BLOCK], ALPHAS[BLOCK]]), bit_depth)
    file_bytes = imagecodecs.jpegxl_encode(
        samples, lossless=True, effort=1, bitspersample=bit_depth
    )
    np.testing.assert_array_equal(
        read_pil_image(file_bytes), np.dstack([grays[BLOCK]] * 3 + [ALPHAS[BLOCK]])
    )


@pytest.mark.parametrize("extra_count", [1, 2])
def test_decode_jpeg_xl_ignores_extra_channels_that_are_not_alpha(extra_count):
    extra_channels = [ALPHAS[BLOCK]] * extra_count
    options = {"extrasample": "unspecified", "planar": False, "frames": False}
    assert_shows_scene(
        encode_jpeg_xl(np.dstack([SCENE, *extra_channels]), photometric="rgb", **options)
    )
    gray_file = encode_jpeg_xl(
        np.dstack([GRAY_SCENE, *extra_channels]), photometric="gray", **options
    )
    assert_shows_scene(gray_file, colors=GRAYS)


def test_decode_jpeg_xl_keeps_alpha_before_another_extra_channel():
    file_bytes = encode_jpeg_xl(
        np.dstack([CUTOUT, GRAY_SCENE]), photometric="rgb", extrasample="unassalpha"
    )
    assert_shows_scene(file_bytes, alphas=ALPHAS)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("frame_count", [1, 2])
@pytest.mark.parametrize("is_premultiplied", [False, True])
def test_decode_jpeg_xl_divides_by_premultiplied_alpha_only(dtype, frame_count, is_premultiplied):
    rgba = CUTOUT / 255
    if is_premultiplied:
        rgba[..., :3] *= rgba[..., 3:]
    samples = rgba if dtype == "f4" else np.rint(rgba * np.iinfo(dtype).max)
    frames = np.array([samples] * frame_count, dtype).squeeze()
    extrasample = "assocalpha" if is_premultiplied else "unassalpha"
    file_bytes = encode_jpeg_xl(frames, extrasample=extrasample, transfer="srgb")
    assert_shows_scene(file_bytes, alphas=ALPHAS, tolerance=0.5)


@pytest.mark.parametrize("quality", [None, 95], ids=["lossless", "lossy"])
@pytest.mark.parametrize("encoding", JXL_ENCODINGS)
def test_decode_jpeg_xl_applies_color_encoding(encoding, quality):
    samples, options = JXL_ENCODINGS[encoding]()
    assert_shows_scene(encode_jpeg_xl(samples, level=quality, **options), tolerance=1.5)


def test_decode_jpeg_xl_applies_hdr_transfer_function_to_gray():
    samples = quantize_signal(apply_pq_oetf(to_linear(GRAY_SCENE)))
    assert_shows_scene(encode_jpeg_xl(samples, transfer=16), colors=GRAYS, tolerance=0.5)


def test_decode_jpeg_xl_applies_profile_of_recompressed_jpeg():
    jpeg_bytes = encode_with_pillow(P3_SCENE, "JPEG", quality=95, icc_profile=P3_PROFILE)
    assert_shows_scene(imagecodecs.jpegxl_encode_jpeg(jpeg_bytes), tolerance=1.5)
