"""Colors of thin lines, fine patterns and screen text, which resampling can distort."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from colorcat import extract_palette
from colorcat.analysis.result import analyze_sample
from colorcat.imaging.decoders.jpeg import decoder as jpeg
from colorcat.imaging.reader import read_sample
from tests.support.analysis import classify_tone
from tests.support.image_encoders import encode_with_pillow

RED, BLUE, GREEN, WHITE = (210, 20, 30), (30, 20, 210), (10, 130, 50), (255, 255, 255)
JPEG_OPTIONS = [{"subsampling": 2}, {"subsampling": 0}, {"progressive": True}]


def get_weight_near(palette, color):
    return palette.weights[np.abs(palette.rgb.astype(int) - color).max(axis=1) <= 45].sum()


def draw_circles(size, color, stroke_width, background=WHITE):
    image = Image.new("RGB", size, background)
    for x in range(size[0] // 3, 2 * size[0] // 3, size[0] // 60):
        ImageDraw.Draw(image).circle((x, size[1] // 2), size[1] // 3, None, color, stroke_width)
    return image


def draw_stripes(size, stripe_width, slope, colors=(RED, BLUE)):
    y, x = np.ogrid[: size[1], : size[0]]
    return np.uint8(colors)[(x + slope * y) // stripe_width % 2]


def render_subpixel_text(color=(0, 0, 0), background=WHITE, size=(640, 400), is_bgr=False):
    """Return an RGB array of `color` text on `background`, with FreeType's default LCD filter.

    `size` is (width, height), at three samples per pixel. `is_bgr` reverses the subpixel order.
    """
    mask, font = Image.new("L", (3 * size[0], 3 * size[1])), ImageFont.load_default(42)
    for y in range(60, 3 * size[1] - 90, 57):
        ImageDraw.Draw(mask).text((60 + y % 7, y), "the quick brown fox jumps " * 3, 255, font)
    coverage = np.asarray(mask.reduce((1, 3))) / 255
    filter_taps = np.array([8, 77, 86, 77, 8]) / 256
    coverage = np.apply_along_axis(np.convolve, 1, coverage, filter_taps, "same").reshape(
        size[1], -1, 3
    )
    coverage = coverage[..., ::-1] if is_bgr else coverage
    return np.uint8(np.rint(coverage * color + (1 - coverage) * background))


@pytest.mark.parametrize("options", JPEG_OPTIONS)
@pytest.mark.parametrize(("color", "name"), [(RED, "red"), (GREEN, "green")])
def test_jpeg_line_art_keeps_stroke_color(color, name, options):
    jpeg_bytes = encode_with_pillow(
        np.asarray(draw_circles((1600, 1200), color, 4)), "JPEG", quality=92, **options
    )
    analysis = analyze_sample(read_sample(jpeg_bytes))
    assert get_weight_near(analysis.palette, color) > 0.015
    assert "pink" not in analysis.color_names
    assert name in analysis.color_names


@pytest.mark.parametrize("options", JPEG_OPTIONS)
@pytest.mark.parametrize(("stripe_width", "slope"), [(8, 0), (4, 0), (11, 1)])
def test_jpeg_stripes_keep_both_colors(stripe_width, slope, options):
    jpeg_bytes = encode_with_pillow(
        draw_stripes((2100, 2100), stripe_width, slope), "JPEG", quality=92, **options
    )
    palette = extract_palette(jpeg_bytes, 8)
    assert min(get_weight_near(palette, RED), get_weight_near(palette, BLUE)) > 0.2


def test_large_jpeg_is_decoded_once_from_block_means(sample_directory, monkeypatch):
    image = Image.open(sample_directory / "cat.jpg").resize((2400, 1800))
    monkeypatch.setattr(
        jpeg, "decode_with_libjpeg", lambda *_: pytest.fail("decoded by the library")
    )
    assert read_sample(encode_with_pillow(np.asarray(image), "JPEG")).width == 2400


@pytest.mark.parametrize("is_bgr", [False, True])
@pytest.mark.parametrize(("color", "background"), [((0, 0, 0), WHITE), (WHITE, (30, 30, 30))])
def test_subpixel_text_has_only_neutral_colors(color, background, is_bgr):
    analysis = analyze_sample(read_sample(render_subpixel_text(color, background, is_bgr=is_bgr)))
    assert set(analysis.color_names) <= {"white", "gray", "black"}
    assert classify_tone(analysis.palette) == "grayscale"


def test_subpixel_text_in_color_keeps_its_name():
    assert "blue" in analyze_sample(read_sample(render_subpixel_text(BLUE))).color_names


@pytest.mark.parametrize("file_format", ["PNG", "JPEG"])
def test_page_with_small_stamp_has_color_tone(file_format):
    page = Image.fromarray(render_subpixel_text(size=(900, 700)))
    ImageDraw.Draw(page).circle((780, 600), 40, None, BLUE, 5)
    analysis = analyze_sample(read_sample(encode_with_pillow(np.asarray(page), file_format)))
    assert classify_tone(analysis.palette) == "color"


def test_one_pixel_stripes_are_not_treated_as_fringes():
    pixels = np.full((400, 600, 3), 255, np.uint8)
    pixels[:, 200:400] = draw_stripes((200, 400), 1, 0, [(255, 160, 0), (0, 40, 255)])
    colors = {tuple(color) for color in extract_palette(pixels).rgb.tolist()}
    assert colors == {WHITE, (255, 160, 0), (0, 40, 255)}


@pytest.mark.parametrize("phase", range(3))
@pytest.mark.parametrize(("x_step", "y_step"), [(1, 0), (0, 1), (1, 1), (1, -1)])
def test_color_names_of_three_pixel_stripes_include_both_colors(x_step, y_step, phase):
    y, x = np.ogrid[:128, :192]
    pixels = np.uint8([RED, BLUE, BLUE])[(x_step * x + y_step * y + phase) % 3]
    assert set(analyze_sample(read_sample(pixels)).color_names) == {"blue", "red"}
