"""Color spaces given by code points: wide gamut, HDR and limited range."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from colorcat.imaging.reader import read_pil_image
from tests.support.color_spaces import (
    ADOBE_SCENE,
    TO_BT2020,
    TO_P3,
    apply_hlg_oetf,
    apply_pq_oetf,
    apply_srgb_oetf,
    convert_scene,
    create_hdr_scene,
    quantize_signal,
)
from tests.support.image_encoders import (
    P3_PROFILE,
    SRGB_COLORANTS,
    build_icc_profile,
    encode_heic,
    encode_png,
    encode_tiff,
    encode_with_pillow,
    insert_png_chunk,
    to_linear,
)
from tests.support.scene import GRAY_SCENE, GRAYS, SCENE, assert_shows_scene

pytestmark = pytest.mark.filterwarnings("error")


def encode_avif(samples, bit_depth, primaries, transfer):
    tags = {"primaries": primaries, "transfer": transfer}
    return imagecodecs.avif_encode(samples, 100, speed=10, bitspersample=bit_depth, **tags)


def build_gamma_chunk(gamma):
    return b"gAMA", struct.pack(">I", round(100_000 * gamma))


def build_chromaticity_chunk(green_primary):
    return b"cHRM", struct.pack(">8I", 31270, 32900, 64000, 33000, *green_primary, 15000, 6000)


def encode_png_with_chunks(pixels, *chunks):
    file_bytes = encode_png(pixels)
    for chunk in chunks:
        file_bytes = insert_png_chunk(file_bytes, *chunk)
    return file_bytes


@pytest.mark.parametrize(
    ("primaries", "transfer", "matrix", "oetf"),
    [
        (12, 13, TO_P3, apply_srgb_oetf),
        (9, 1, TO_BT2020, apply_srgb_oetf),
        (9, 16, TO_BT2020, apply_pq_oetf),
        (9, 18, TO_BT2020, apply_hlg_oetf),
    ],
)
def test_cicp_color_space_is_converted_to_srgb(primaries, transfer, matrix, oetf):
    pixels = convert_scene(matrix, oetf)
    cicp = bytes([primaries, transfer, 0, 1])
    assert_shows_scene(
        insert_png_chunk(encode_with_pillow(pixels, "PNG"), b"cICP", cicp), tolerance=0.8
    )
    tags = {"color_primaries": primaries, "transfer_characteristics": transfer}
    assert_shows_scene(encode_heic(pixels, **tags), tolerance=2)
    # Pillow writes only the sRGB tag, and its 8-bit YUV is too coarse for HDR curves.
    avif_bytes = encode_with_pillow(pixels, "AVIF", speed=10)
    equivalent_png = insert_png_chunk(
        encode_with_pillow(Image.open(io.BytesIO(avif_bytes)), "PNG"), b"cICP", cicp
    )
    avif_bytes = avif_bytes.replace(
        b"nclx\0\1\0\x0d", b"nclx" + struct.pack(">HH", primaries, transfer)
    )
    np.testing.assert_array_equal(read_pil_image(avif_bytes), read_pil_image(equivalent_png))


def test_hdr_tone_mapping_is_monotonic_and_continuous():
    ramp = np.repeat(np.arange(256, dtype=np.uint8), 3).reshape(1, 256, 3)
    png_bytes = insert_png_chunk(encode_with_pillow(ramp, "PNG"), b"cICP", b"\x09\x10\0\1")
    displayed_rgb = np.asarray(read_pil_image(png_bytes), int)
    steps = np.diff(displayed_rgb[0, :, 1])
    assert 0 <= steps.min() <= steps.max() <= 5
    assert 235 < displayed_rgb[0, 148, 1] < 250 < displayed_rgb[0, -1, 1]  # 148 is diffuse white.


@pytest.mark.parametrize(("transfer", "oetf"), [(16, apply_pq_oetf), (18, apply_hlg_oetf)])
def test_hdr_conversion_preserves_precision_in_every_container(transfer, oetf):
    samples, code_points = create_hdr_scene(oetf), [9, transfer, 0, 1]
    profile = build_icc_profile(SRGB_COLORANTS, to_linear(np.arange(256)), cicp=code_points)
    for file_bytes in (
        insert_png_chunk(encode_png(samples), b"cICP", bytes(code_points)),
        insert_png_chunk(encode_png(samples), b"iCCP", b"HDR\0\0" + zlib.compress(profile)),
        encode_tiff(samples, photometric="rgb", iccprofile=profile, byteorder=">"),
        encode_avif(create_hdr_scene(oetf, 12), 12, 9, transfer),
    ):
        assert_shows_scene(file_bytes, tolerance=0.3)
    assert_shows_scene(
        encode_heic(samples, color_primaries=9, transfer_characteristics=transfer), tolerance=1
    )
    assert_shows_scene(
        encode_with_pillow(create_hdr_scene(oetf, 8), "JPEG", quality=100, icc_profile=profile),
        tolerance=2.5,
    )


@pytest.mark.parametrize("bit_depth", [8, 10, 12])
def test_gray_avif_uses_its_transfer_function(bit_depth):
    file_bytes = encode_avif(quantize_signal(to_linear(GRAY_SCENE), bit_depth), bit_depth, 1, 8)
    assert_shows_scene(file_bytes, colors=GRAYS, tolerance=0.5)


@pytest.mark.parametrize("bit_depth", [8, 16])
def test_limited_range_expands_to_full_range(bit_depth):
    stored_values = np.array([[16, 235, 4, 250, 126]], f"u{bit_depth // 8}") << bit_depth - 8
    for pixels in stored_values, np.dstack([stored_values] * 3):
        image = read_pil_image(insert_png_chunk(encode_png(pixels), b"cICP", b"\1\x0d\0\0"))
        assert np.asarray(image)[0, :, 1].tolist() == [0, 255, 0, 255, 128]


def test_gamma_space_applies_png_gamma_and_chromaticities():
    assert_shows_scene(
        encode_png_with_chunks(quantize_signal(to_linear(SCENE)), build_gamma_chunk(1))
    )
    gray_samples = quantize_signal(to_linear(GRAY_SCENE) ** (1 / 1.8), 8)
    assert_shows_scene(
        encode_png_with_chunks(gray_samples, build_gamma_chunk(1 / 1.8)),
        colors=GRAYS,
        tolerance=0.5,
    )
    adobe_rgb_chunks = build_gamma_chunk(1 / 2.2), build_chromaticity_chunk((21000, 71000))
    assert_shows_scene(encode_png_with_chunks(ADOBE_SCENE, *adobe_rgb_chunks), tolerance=0.5)
    assert_shows_scene(
        Image.open(io.BytesIO(encode_png_with_chunks(ADOBE_SCENE, *adobe_rgb_chunks))),
        tolerance=0.5,
    )


@pytest.mark.parametrize(
    "chunks",
    [
        [build_gamma_chunk(1 / 2.2)],
        [build_gamma_chunk(1 / 2.2), build_chromaticity_chunk((30000, 60000))],
        [build_gamma_chunk(1 / 2.2), build_chromaticity_chunk((0, 0))],
        [build_chromaticity_chunk((21000, 71000))],
        [build_gamma_chunk(0)],
        [build_gamma_chunk(1), (b"sRGB", b"\0")],
        [(b"iCCP", b"P3\0\0" + zlib.compress(P3_PROFILE)), (b"cICP", b"\1\x0d\0\1")],
    ],
)
def test_gamma_space_is_identity_for_srgb_equivalent_chunks(chunks):
    assert_shows_scene(encode_png_with_chunks(SCENE, *chunks))
