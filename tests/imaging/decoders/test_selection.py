"""Frame selection for animations, and full-resolution decoding of flat-color graphics."""

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from colorcat.imaging.reader import read_pil_image, read_sample
from tests.support.image_encoders import (
    encode_heic,
    encode_tiff,
    encode_tiff_pyramid,
    encode_with_pillow,
)
from tests.support.scene import BLOCK, BLUE, COLORS, RED, SCENE, assert_shows_scene

pytestmark = pytest.mark.filterwarnings("error")
MAGENTA_PIXELS = np.full_like(SCENE, (255, 0, 255))


def encode_animation(image_format, frames):
    if image_format == "JXL":
        return imagecodecs.jpegxl_encode(np.array(frames), lossless=True, effort=1)
    first_frame, *later_frames = map(Image.fromarray, frames)
    options = {
        "lossless": True,
        "quality": 100,
        "speed": 10,
        "disposal": 2 * (image_format == "GIF"),
    }
    return encode_with_pillow(
        first_frame, image_format, save_all=True, append_images=later_frames, **options
    )


def create_stripes(width, height, period):
    return np.where(np.arange(width)[:, None] // period % 2, RED, BLUE)[None].repeat(height, 0)


@pytest.mark.parametrize("image_format", ["GIF", "PNG", "WEBP", "AVIF", "JXL"])
def test_animation_decodes_to_first_nonblank_frame(image_format):
    scene_frame, inverted_frame = (
        np.dstack([rgb, np.full(BLOCK.shape, 255, "u1")]) for rgb in (SCENE, ~SCENE)
    )
    transparent_frame = inverted_frame * np.uint8([1, 1, 1, 0])
    black_frame = scene_frame * np.uint8([0, 0, 0, 1])
    for frames in (
        [scene_frame, inverted_frame],
        [transparent_frame, scene_frame, inverted_frame],
        [transparent_frame, black_frame, scene_frame, inverted_frame],
    ):
        assert_shows_scene(encode_animation(image_format, frames), tolerance=1)
    blank_image = read_pil_image(
        encode_animation(image_format, [transparent_frame, black_frame, black_frame | 255])
    )
    assert blank_image.convert("RGBA").getpixel((9, 9)) == (0, 0, 0, 255)


def test_avif_animation_decodes_without_still_image():
    file_bytes = encode_animation("AVIF", [SCENE, MAGENTA_PIXELS]).replace(b"meta", b"free", 1)
    assert_shows_scene(file_bytes.replace(b"avif", b"avis").replace(b"mif1", b"msf1"), tolerance=1)


def test_flat_art_is_decoded_at_full_resolution():
    indices = BLOCK.repeat(6, axis=0).repeat(2, axis=1)
    flat_art = COLORS[indices]
    pyramid_level = np.asarray(Image.fromarray(flat_art).reduce(4))
    for file_bytes in (
        encode_with_pillow(flat_art, "JPEG2000"),
        encode_tiff_pyramid(flat_art, [pyramid_level], subifds=True),
        encode_tiff(flat_art),
    ):
        color_counts = read_sample(file_bytes).color_counts
        assert sorted(color_counts.weights) == sorted(np.bincount(indices.ravel()))


@pytest.mark.parametrize(
    "encode",
    [
        lambda: encode_with_pillow(create_stripes(1200, 900, 8), "JPEG2000"),
        lambda: encode_with_pillow(create_stripes(2304, 2048, 24), "JPEG", quality=95),
        lambda: encode_heic(create_stripes(1024, 768, 16), thumbnails=[256]),
    ],
    ids=["JPEG 2000", "JPEG", "HEIC"],
)
def test_stripes_are_not_blended_by_downscaled_decode(encode):
    pixels = read_sample(encode()).pixels[..., :3].astype(int)
    is_blend = np.abs(pixels - (RED / 2 + BLUE / 2)).max(axis=2) < 30
    assert is_blend.mean() < 0.03
