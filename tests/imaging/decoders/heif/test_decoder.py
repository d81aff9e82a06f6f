"""HEIF decoding, and the use of embedded thumbnails."""

import struct

import numpy as np
import pytest
from PIL import Image

from colorcat.imaging.reader import read_pil_image, read_sample
from tests.support.color_spaces import P3_SCENE
from tests.support.image_encoders import (
    P3_PROFILE,
    assemble_heif,
    encode_heic,
    encode_jpeg_heif,
    encode_with_pillow,
    extract_heif_item,
)
from tests.support.scene import (
    COLORS,
    SCENE,
    assert_shows_scene,
    compute_delta_e,
    create_noisy_image,
    get_corner_pixels,
    get_dominant_channel,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module", params=["AVIF", "HEIC"])
def encode_item(request):
    def encode_pixels(pixels):
        if request.param == "HEIC":
            return extract_heif_item(encode_heic(pixels))
        return extract_heif_item(encode_with_pillow(pixels, "AVIF", speed=10))

    return encode_pixels


@pytest.fixture(scope="module")
def primary_item(encode_item):
    return encode_item(create_noisy_image(512, 256, 0))


@pytest.fixture(scope="module")
def thumbnail_item(encode_item):
    return encode_item(create_noisy_image(256, 128, 2))


def replace_properties(item, **boxes):
    new_properties = {box_type.encode(): content for box_type, content in boxes.items()}
    return item._replace(properties=item.properties | new_properties)


def test_decode_heif_uses_thumbnail_if_large_enough(primary_item, thumbnail_item):
    file_bytes = assemble_heif([primary_item, thumbnail_item])
    sample = read_sample(file_bytes)
    assert (sample.width, sample.height, get_dominant_channel(sample.pixels)) == (512, 256, "b")
    assert get_dominant_channel(read_pil_image(file_bytes, max_size=256)) == "b"
    assert get_dominant_channel(read_pil_image(file_bytes, max_size=257)) == "r"
    rotated_items = [
        replace_properties(item, irot=b"\1") for item in (primary_item, thumbnail_item)
    ]
    rotated_sample = read_sample(assemble_heif(rotated_items))
    assert (rotated_sample.width, rotated_sample.height) == (256, 512)
    assert get_dominant_channel(rotated_sample.pixels) == "b"
    assert rotated_sample.pixels.shape[0] > rotated_sample.pixels.shape[1]


def test_decode_heif_skips_mismatched_or_corrupt_thumbnail(
    encode_item, primary_item, thumbnail_item
):
    for unusable_thumbnail in (
        encode_item(create_noisy_image(128, 64, 2)),
        encode_item(create_noisy_image(192, 128, 2)),
        replace_properties(thumbnail_item, irot=b"\2"),
        replace_properties(thumbnail_item, imir=b"\1"),
        replace_properties(thumbnail_item, colr=b"nclx\0\x0c\0\x0d\0\6\x80"),
        thumbnail_item._replace(content=b"\1\2\3" * 99),
    ):
        sample = read_sample(assemble_heif([primary_item, unusable_thumbnail]))
        assert get_dominant_channel(sample.pixels) == "r"


@pytest.mark.parametrize("tag", [{"icc_profile": P3_PROFILE}, {"color_primaries": 12}])
def test_untagged_thumbnail_inherits_primary_color_space(tag):
    file_bytes = encode_heic(P3_SCENE.repeat(2, axis=0).repeat(2, axis=1), thumbnails=[200], **tag)
    pixels = read_sample(file_bytes).pixels
    assert pixels.shape[1] == 200
    assert compute_delta_e(get_corner_pixels(pixels)[:, :3], COLORS).max() < 1.5


@pytest.mark.parametrize("quarter_turns", [0, 1, 2])
def test_decode_heif_crops_undeclared_thumbnail_padding(quarter_turns):
    padded_pixels = create_noisy_image(256, 192, 1)
    padded_pixels[:140] = create_noisy_image(256, 140, 2)
    size_box, rotation_box = struct.pack(">4xII", 256, 140), bytes([quarter_turns])
    primary_item = replace_properties(
        extract_heif_item(encode_heic(create_noisy_image(512, 280, 0))), irot=rotation_box
    )
    padded_item = extract_heif_item(encode_heic(padded_pixels))
    thumbnail_item = replace_properties(padded_item, ispe=size_box, irot=rotation_box)
    sample = read_sample(assemble_heif([primary_item, thumbnail_item]))
    assert (sample.width, sample.height) == ((280, 512) if quarter_turns == 1 else (512, 280))
    assert np.mean(sample.pixels[..., 2] > 128) > 0.98


def test_decode_heif_accepts_trailing_zeros_in_exif():
    file_bytes = encode_heic(SCENE, exif=Image.Exif().tobytes() + bytes(8192))
    assert file_bytes.endswith(bytes(4096))
    assert_shows_scene(file_bytes, tolerance=1.5)


@pytest.mark.parametrize("brand", [b"jpeg", b"mif1"])
def test_decode_heif_supports_jpeg_items(brand):
    assert_shows_scene(encode_jpeg_heif(SCENE, brand=brand), tolerance=1.5)


@pytest.mark.parametrize("full_range", [0, 1])
def test_decode_heif_applies_range_flag_to_gray(full_range):
    file_bytes = bytearray(
        encode_heic(np.full((64, 64), 57, np.uint8), quality=-1, full_range_flag=1)
    )
    file_bytes[file_bytes.index(b"nclx") + 10] = full_range << 7
    expected = 57 if full_range else 48
    assert read_sample(bytes(file_bytes)).pixels[0, 0, 1] == pytest.approx(expected, abs=1)
