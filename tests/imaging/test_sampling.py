"""The sample grid, per-cell mean colors and color counts."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from colorcat.imaging.reader import read_sample
from tests.support.image_encoders import P3_PROFILE, create_indexed_image, encode_with_pillow
from tests.support.scene import BLOCK, COLORS, CUTOUT, SCENE

pytestmark = pytest.mark.filterwarnings("error")
RED_AND_BLUE = np.uint8([(255, 0, 0), (0, 0, 255)])


def get_color_weights(sample):
    return dict(zip(map(bytes, sample.color_counts.rgb), sample.color_counts.weights, strict=True))


@pytest.mark.parametrize("size", [(1536, 1024), (768, 512), (288, 192)])
@pytest.mark.parametrize(("x_step", "y_step"), [(1, 1), (1, 0), (0, 1)])
def test_sampling_neither_blends_nor_aliases_fine_patterns(size, x_step, y_step):
    x, y = np.arange(size[0]) * x_step, np.arange(size[1])[:, None] * y_step
    for period in 2, 3, 8:
        is_blue = (x + y) % period == 0
        pixels = read_sample(create_indexed_image(is_blue, RED_AND_BLUE)).pixels
        assert np.isin(pixels, (0, 255)).all()
        assert (pixels[..., 2] > 0).mean() == pytest.approx(is_blue.mean(), abs=0.01)


@pytest.mark.parametrize("size", [(1, 1), (1, 90_000), (90_000, 2), (500, 333), (1500, 1400)])
def test_sampling_selects_each_pixel_from_its_cell(size):
    width, height = size
    pixel_indices = np.arange(width * height, dtype="<u4").reshape(height, width)
    pixels = pixel_indices[..., None].view(np.uint8)[..., :3]
    sampled_pixels = read_sample(pixels).pixels
    np.testing.assert_array_equal(sampled_pixels, read_sample(Image.fromarray(pixels)).pixels)
    row_count, column_count, _ = sampled_pixels.shape
    assert min(width * height, 20_000) <= row_count * column_count <= 31_000
    y, x = np.divmod(sampled_pixels.view("<u4")[..., 0] & 0xFFFFFF, width)
    assert np.abs((x + 0.5) * column_count / width - np.arange(column_count) - 0.5).max() <= 1
    assert np.abs((y + 0.5) * row_count / height - np.arange(row_count)[:, None] - 0.5).max() <= 1


def test_averaged_pixels_hold_cell_means():
    pixels = np.zeros((512, 768, 3), np.uint8)
    pixels[:, ::2], pixels[256:] = 200, 50
    sample = read_sample(pixels[::2, 1:385])
    assert sample.averaged_pixels.shape == sample.pixels.shape
    assert np.unique(sample.averaged_pixels[:64, :, :3]).tolist() == [100]
    assert np.unique(sample.averaged_pixels[64:, :, :3]).tolist() == [50]
    assert read_sample(pixels[:100, :100]).averaged_pixels is None


@pytest.mark.parametrize("image_format", ["PNG", "BMP", "TIFF", "GIF"])
def test_color_counts_include_single_pixel(image_format):
    indices = BLOCK.repeat(3, axis=0).repeat(3, axis=1)
    indices[100, 100] = 4
    colors = np.vstack([COLORS, np.uint8([205, 60, 52])])
    image = create_indexed_image(indices, colors).convert("P" if image_format == "GIF" else "RGB")
    expected = dict(zip(map(bytes, colors), np.bincount(indices.ravel()), strict=True))
    assert get_color_weights(read_sample(encode_with_pillow(image, image_format))) == expected


def test_color_counts_are_weighted_by_alpha():
    alpha = np.random.default_rng(0).integers(0, 256, BLOCK.shape, np.uint8)
    pixels = np.dstack([SCENE, alpha])
    pixels[alpha == 0, :3] = 99
    expected = np.bincount(BLOCK.ravel(), alpha.ravel() / 255)
    actual = get_color_weights(read_sample(encode_with_pillow(pixels, "PNG")))
    assert actual == pytest.approx(dict(zip(map(bytes, COLORS), expected, strict=True)))


def test_color_counts_are_none_for_photographs_and_lossy_files(sample_directory):
    assert read_sample(Image.open(sample_directory / "cat.jpg").copy()).color_counts is None
    assert read_sample(encode_with_pillow(SCENE, "JPEG")).color_counts is None


def test_sample_is_transparent_with_one_translucent_pixel():
    pixels = np.full((900, 900, 4), 255, np.uint8)
    assert not read_sample(encode_with_pillow(pixels, "PNG")).transparent
    pixels[450, 451, 3] = 254
    assert read_sample(encode_with_pillow(pixels, "PNG")).transparent
    assert read_sample(pixels).transparent


def test_sample_of_fully_transparent_image_has_no_visible_pixels():
    sample = read_sample(encode_with_pillow(CUTOUT * np.uint8([1, 1, 1, 0]), "PNG"))
    assert sample.transparent
    assert sample.color_counts is None
    assert not sample.pixels[..., 3].any()


def test_sampling_crops_transparent_margins(sample_directory):
    canvas = Image.new("RGBA", (2000, 1500))
    canvas.paste(Image.open(sample_directory / "cat.jpg").resize((90, 60)), (700, 0))
    sample = read_sample(canvas)
    assert (sample.width, sample.height) == canvas.size
    assert np.count_nonzero(sample.pixels[..., 3]) == 90 * 60


def test_read_sample_is_thread_safe():
    encoded_files = [
        encode_with_pillow(SCENE, image_format, icc_profile=P3_PROFILE)
        for image_format in ("JPEG", "PNG", "TIFF")
    ]
    expected = [read_sample(file_bytes).pixels for file_bytes in encoded_files]
    with ThreadPoolExecutor(6) as pool:
        actual = [sample.pixels for sample in pool.map(read_sample, encoded_files * 20)]
    assert all(map(np.array_equal, actual, expected * 20, strict=True))
