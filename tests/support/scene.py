"""A test image of four uniform blocks, and an assertion that a file decodes to that image."""

import numpy as np
from skimage.color import deltaE_ciede2000, rgb2lab

from colorcat.imaging.reader import read_pil_image, read_sample

WIDTH, HEIGHT = 320, 192
# top left, top right, bottom left, bottom right
COLORS = np.array([(204, 60, 52), (38, 112, 176), (242, 200, 58), (48, 150, 84)], np.uint8)
GRAYS = np.array([85, 170, 34, 221], np.uint8)
BLOCK = 2 * (np.arange(HEIGHT)[:, None] >= 128) + (np.arange(WIDTH) >= 192)
AREA_FRACTIONS = np.bincount(BLOCK.ravel()) / BLOCK.size
SCENE, GRAY_SCENE = COLORS[BLOCK], GRAYS[BLOCK]
ALPHAS = np.array([255, 128, 0, 255], np.uint8)
CUTOUT = np.dstack([SCENE, ALPHAS[BLOCK]])
NOISE = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
RED, BLUE = np.uint8([220, 30, 30]), np.uint8([30, 40, 210])


def compute_delta_e(rgb_a, rgb_b):
    """Return the CIEDE2000 distances between the 8-bit sRGB colors `rgb_a` and `rgb_b`."""
    rgb_a, rgb_b = np.broadcast_arrays(
        np.atleast_2d(np.uint8(rgb_a)), np.atleast_2d(np.uint8(rgb_b))
    )
    return deltaE_ciede2000(rgb2lab(rgb_a), rgb2lab(rgb_b))


def get_corner_pixels(pixels):
    """Return one pixel from inside each of the four blocks of the test scene `pixels`."""
    height, width = pixels.shape[:2]
    rows, columns = (height // 8, height * 7 // 8), (width // 8, width * 7 // 8)
    return np.array([pixels[y, x] for y in rows for x in columns])


def assert_shows_scene(source, *, colors=COLORS, alphas=(255,) * 4, tolerance=0.0):
    """Assert that the sample, full image and thumbnail of `source` match the test scene.

    Compares the size, the block `alphas`, the block `colors` within CIEDE2000 `tolerance`, and the
    sample's block areas.
    """
    colors = np.broadcast_to(np.reshape(colors, (4, -1)), (4, 3))
    is_visible = np.array(alphas) > 0
    sample, image = read_sample(source), read_pil_image(source)
    thumbnail = read_pil_image(source, max_size=80)
    assert (sample.width, sample.height) == image.size == (WIDTH, HEIGHT)
    assert thumbnail.size == (80, 48)
    assert sample.transparent == (image.mode == "RGBA") == (min(alphas) < 255)
    for decoded_image, extra_tolerance in (sample.pixels, 0), (image, 0), (thumbnail, 0.5):
        corner_pixels = get_corner_pixels(
            np.asarray(
                decoded_image if decoded_image is sample.pixels else decoded_image.convert("RGBA")
            )
        )
        assert np.abs(corner_pixels[:, 3] - np.array(alphas)).max() <= (tolerance > 0)
        assert (
            compute_delta_e(corner_pixels[is_visible, :3], colors[is_visible]).max()
            <= tolerance + extra_tolerance
        )
    packed_colors, pixel_counts = np.unique(sample.pixels.view("u4"), return_counts=True)
    rgb = packed_colors.view(np.uint8).reshape(-1, 4)[:, :3]
    for color, area_fraction in zip(colors[is_visible], AREA_FRACTIONS[is_visible], strict=True):
        assert (
            abs(
                pixel_counts[compute_delta_e(rgb, color) <= tolerance].sum() / pixel_counts.sum()
                - area_fraction
            )
            < 0.04
        )


def create_noisy_image(width, height, channel):
    """Return RGB noise of `width` × `height` pixels in which `channel` is the brightest."""
    pixels = np.random.default_rng(0).integers(0, 60, (height, width, 3), np.uint8)
    pixels[..., channel] += 180
    return pixels


def get_dominant_channel(pixels):
    return "rgb"[np.asarray(pixels)[..., :3].mean(axis=(0, 1)).argmax()]
