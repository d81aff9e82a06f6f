"""TIFF decoding: IFD selection, pyramids and strip subsets."""

import io

import numpy as np
import pytest
import tifffile

from colorcat.errors import UnreadableImageError
from colorcat.imaging.reader import read_pil_image, read_sample
from tests.support.image_encoders import encode_tiff, encode_tiff_pyramid, encode_with_pillow
from tests.support.scene import (
    BLOCK,
    BLUE,
    COLORS,
    RED,
    SCENE,
    assert_shows_scene,
    create_noisy_image,
    get_dominant_channel,
)

pytestmark = pytest.mark.filterwarnings("error")
MAGENTA_PIXELS = np.full_like(SCENE, (255, 0, 255))


def test_decode_tiff_rejects_truncated_profile():
    file_bytes = encode_with_pillow(SCENE, "TIFF", compression="tiff_lzw", icc_profile=bytes(5000))
    with pytest.raises(UnreadableImageError, match="cut short"):
        read_sample(file_bytes[:-2000])


@pytest.mark.parametrize("scale", [1, 257])
@pytest.mark.parametrize(("bit_depth", "byte_order"), [(8, "<"), (8, ">"), (4, "<")])
def test_decode_tiff_accepts_8_bit_and_16_bit_color_maps(scale, bit_depth, byte_order):
    color_map = np.zeros((3, 256), np.uint16)
    color_map[:, :4] = COLORS.T * np.uint16(scale)
    assert_shows_scene(
        encode_tiff(
            np.uint8(BLOCK), colormap=color_map, bitspersample=bit_depth, byteorder=byte_order
        )
    )


@pytest.mark.parametrize("subifds", [None, 1])
@pytest.mark.parametrize("make_tags", [[], [(271, "s", 0, "Epson")]])
@pytest.mark.parametrize("is_bigtiff", [False, True])
def test_decode_tiff_skips_leading_thumbnail(subifds, make_tags, is_bigtiff):
    file = io.BytesIO()
    with tifffile.TiffWriter(file, bigtiff=is_bigtiff, byteorder=">") as writer:
        writer.write(MAGENTA_PIXELS[:60, :100], subfiletype=1, subifds=subifds, extratags=make_tags)
        writer.write(SCENE, compression="lzw")
    assert_shows_scene(file.getvalue())
    with pytest.raises(UnreadableImageError, match=r"cut short|damaged"):
        read_sample(file.getvalue()[:18_400])


def test_decode_tiff_does_not_use_leading_thumbnail_as_pyramid_level():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(create_noisy_image(400, 300, 2), subfiletype=1)
        writer.write(create_noisy_image(800, 600, 0))
    assert get_dominant_channel(read_sample(file.getvalue()).pixels) == "r"


@pytest.mark.parametrize("subifds", [False, True])
def test_decode_tiff_uses_smallest_sufficient_pyramid_level(subifds):
    pixels = create_noisy_image(801, 600, 0)
    pyramid_levels = [
        create_noisy_image(400, 300, 1),
        create_noisy_image(200, 150, 2),
        create_noisy_image(100, 75, 0),
    ]
    file_bytes = encode_tiff_pyramid(pixels, pyramid_levels, subifds=subifds)
    sample = read_sample(file_bytes)
    assert (sample.width, sample.height, get_dominant_channel(sample.pixels)) == (801, 600, "b")
    assert get_dominant_channel(read_pil_image(file_bytes, max_size=300)) == "g"
    assert get_dominant_channel(read_pil_image(file_bytes)) == "r"
    thumbnail_file = encode_tiff_pyramid(
        pixels, pyramid_levels[:1], subifds=subifds, compression="jpeg"
    )
    assert get_dominant_channel(read_sample(thumbnail_file).pixels) == "r"


@pytest.mark.parametrize(
    "options", [{}, {"rowsperstrip": 7}, {"rowsperstrip": 13, "compression": 5}]
)
def test_strip_subset_preserves_aspect_ratio_and_color_weights(options):
    y, x = np.mgrid[:2000, :500]
    pixels = np.dstack([y * 255 // 1999, x * 255 // 499, y % 2 * 255]).astype(np.uint8)
    file_bytes = encode_tiff(pixels, **options)
    sampled_pixels = read_sample(file_bytes).pixels.astype(int)
    expected = read_sample(pixels).pixels
    assert sampled_pixels.shape == expected.shape
    assert np.abs(sampled_pixels - expected)[..., :2].max() <= 7
    assert (sampled_pixels[..., 2] > 0).mean() == pytest.approx(0.5, abs=0.03)
    np.testing.assert_array_equal(read_pil_image(file_bytes), pixels)


def test_strip_subset_preserves_weights_of_noisy_bands():
    rng = np.random.default_rng(0)
    is_red = (rng.random(100) < 0.5).repeat(16)
    noise = rng.integers(0, 20, (1600, 300, 3), np.uint8)
    pixels = np.where(is_red[:, None, None], RED, BLUE) + noise
    sampled_pixels = read_sample(encode_tiff(pixels, rowsperstrip=16, compression=5)).pixels
    assert (sampled_pixels[..., 0] > 128).mean() == pytest.approx(is_red.mean(), abs=0.01)
