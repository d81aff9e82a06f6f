import numpy as np
import pytest
from PIL import Image, ImageColor, ImageDraw
from skimage.color import deltaE_ciede2000

from colorcat.color.conversions import srgb_to_lab
from colorcat.design.audit import audit_pixels
from colorcat.design.color_difference import compute_ciede2000
from colorcat.errors import InvalidValueError
from colorcat.palette import Palette
from tests.support.brand_assets import (
    BRAND_COLORS,
    NAVY,
    ORANGE,
    TEAL,
    WHITE,
    draw_banner,
    encode_pixels,
)

BRAND = Palette.from_colors(BRAND_COLORS)
WRONG_NAVY, NAVY_WHITE_BLEND = "#1c3560", "#8a94a5"


def test_compute_ciede2000_matches_scikit_image():
    rgb = np.random.default_rng(0).integers(0, 256, (2, 2000, 3))
    rgb[0, :100] = rgb[0, :100, :1]
    lab_a, lab_b = srgb_to_lab(rgb)
    expected = deltaE_ciede2000(lab_a, lab_b)
    np.testing.assert_allclose(compute_ciede2000(lab_a, lab_b), expected, atol=1e-3)


@pytest.mark.parametrize("quality", [None, 90, 70])
@pytest.mark.parametrize("background", [WHITE, NAVY, ORANGE])
def test_audit_passes_antialiasing_and_jpeg_noise(background, quality):
    audit_result = audit_pixels(
        encode_pixels(draw_banner(BRAND_COLORS, background), quality), BRAND
    )
    assert audit_result.passed
    assert (audit_result.labels == -1).all()


def test_audit_ignores_transparent_pixels():
    pixels = encode_pixels(draw_banner(BRAND_COLORS, (0, 0, 0, 0))).copy()
    pixels[pixels[..., 3] == 0, :3] = 255, 0, 255
    assert audit_pixels(pixels, BRAND).passed


@pytest.mark.parametrize("quality", [None, 85])
@pytest.mark.parametrize(
    ("color", "radius"),
    [("#ff00ff", 14), ("#ff00ff", 3), (WRONG_NAVY, 14), (NAVY_WHITE_BLEND, 14), ("#000000", 5)],
)
def test_audit_locates_foreign_dot(color, radius, quality):
    banner = draw_banner([NAVY, ORANGE, TEAL], WHITE, dot=(color, radius))
    audit_result = audit_pixels(encode_pixels(banner, quality), BRAND)
    (foreign_color,) = audit_result.foreign_colors
    assert foreign_color.share == pytest.approx(
        np.pi * radius**2 / audit_result.labels.size, rel=0.4
    )
    y, x = np.nonzero(audit_result.labels == 0)
    assert np.hypot(x - 290, y - 60).max() < radius + 4


def test_audit_reports_nearest_brand_color_and_difference():
    pixels = encode_pixels(draw_banner([WRONG_NAVY, ORANGE], WHITE))
    (foreign_color,) = audit_pixels(pixels, BRAND).foreign_colors
    expected = deltaE_ciede2000(
        *srgb_to_lab([ImageColor.getrgb(hex_color) for hex_color in (WRONG_NAVY, NAVY)])
    )
    assert (foreign_color.hex, foreign_color.nearest_brand_color) == (WRONG_NAVY, NAVY)
    assert foreign_color.delta_e == pytest.approx(expected)
    assert audit_pixels(pixels, BRAND, tolerance=6).passed


@pytest.mark.parametrize("quality", [None, 75])
@pytest.mark.parametrize(
    "color", ["#d01090", "#30b020", "#000000", "#666666", "#0000ff", "#e00000"]
)
def test_audit_locates_thin_foreign_text(color, quality):
    banner = draw_banner([NAVY, ORANGE, TEAL], WHITE, caption=color)
    audit_result = audit_pixels(encode_pixels(banner, quality), BRAND)
    assert not audit_result.passed
    assert np.nonzero(audit_result.labels >= 0)[0].min() > 170


@pytest.mark.parametrize("canvas", ["#ffffff", "#000000"])
def test_audit_accepts_white_or_black_only_as_canvas(canvas):
    brand = Palette.from_colors([NAVY, ORANGE])
    audit_result = audit_pixels(encode_pixels(draw_banner([NAVY, ORANGE], canvas)), brand)
    assert audit_result.passed
    assert audit_result.canvas_colors == (canvas,)
    audit_result = audit_pixels(encode_pixels(draw_banner([ORANGE], NAVY, dot=(canvas, 14))), brand)
    assert [color.hex for color in audit_result.foreign_colors] == [canvas]


def test_audit_labels_reduced_image_at_full_size(monkeypatch):
    monkeypatch.setattr("colorcat.design.audit._MAX_PIXEL_COUNT", 5000)
    image = Image.new("RGB", (201, 99), NAVY)
    ImageDraw.Draw(image).rectangle((150, 20, 179, 49), "red")
    labels = audit_pixels(encode_pixels(image), BRAND).labels
    np.testing.assert_array_equal(labels == 0, np.asarray(image)[..., 0] == 255)


@pytest.mark.parametrize("size", [(1, 1), (2, 1), (1, 40), (5, 5)])
@pytest.mark.parametrize(
    ("color", "expected"), [(NAVY, True), ("red", False), ((255, 0, 0, 0), True)]
)
def test_audit_handles_tiny_images(size, color, expected):
    assert audit_pixels(encode_pixels(Image.new("RGBA", size, color)), BRAND).passed is expected


@pytest.mark.parametrize("tolerance", [-1, float("nan"), float("inf")])
def test_audit_rejects_invalid_tolerance(tolerance):
    with pytest.raises(InvalidValueError, match="tolerance"):
        audit_pixels(np.zeros((4, 4, 4), np.uint8), BRAND, tolerance)


@pytest.mark.parametrize("quality", [None, 80])
def test_audit_passes_dense_text_and_stripes(quality):
    image = Image.new("RGB", (240, 160), WHITE)
    draw = ImageDraw.Draw(image)
    for y in range(0, 80, 8):
        draw.text((0, y), "minimum summer women " * 4, NAVY, font_size=8)
    for x in range(0, 240, 2):
        draw.line((x, 96, x, 160), ORANGE)
    assert audit_pixels(encode_pixels(image, quality), BRAND).passed


def test_audit_passes_upscaled_asset():
    banner = draw_banner(BRAND_COLORS, WHITE).resize((640, 400), Image.BICUBIC)
    assert audit_pixels(encode_pixels(banner), BRAND).passed


def test_audit_passes_chroma_bleeding_between_colors_of_equal_luma():
    colors = ["#dd7637", "#30c834", "#8f86c0"]
    pixels = encode_pixels(draw_banner(colors[1:], colors[0]), 75)
    assert audit_pixels(pixels, Palette.from_colors(colors)).passed
