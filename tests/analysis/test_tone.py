import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from colorcat.analysis.tone import classify_tones
from colorcat.palette import Palette, PaletteBatch
from tests.support.analysis import (
    classify_tone,
    compute_image_palette,
    draw_disc,
    make_flat_palette,
)


@pytest.mark.parametrize("name", ["coffee", "cat", "dahlia", "bridge"])
def test_classify_tones_distinguishes_color_grayscale_and_toned_copies(sample_directory, name):
    image = Image.open(sample_directory / f"{name}.jpg")
    gray_image = image.convert("L")
    assert classify_tone(compute_image_palette(image)) == "color"
    assert classify_tone(compute_image_palette(gray_image)) == "grayscale"
    assert (
        classify_tone(compute_image_palette(ImageOps.colorize(gray_image, "#2b1a0a", "#f5e6c8")))
        == "toned"
    )
    assert (
        classify_tone(compute_image_palette(ImageOps.colorize(gray_image, "#0a2a5e", "#e8f0f8")))
        == "toned"
    )


def test_classify_tones_classifies_single_hue_object_as_color(sample_directory):
    accented_image = (
        Image.open(sample_directory / "cameraman.jpg").convert("RGB").resize((160, 160))
    )
    accented_image.paste("red", (20, 20, 36, 36))
    assert classify_tone(compute_image_palette(accented_image)) == "color"
    assert classify_tone(make_flat_palette(saddlebrown=1)) == "color"
    assert (
        classify_tone(compute_image_palette(draw_disc("saddlebrown", "white").resize((120, 90))))
        == "color"
    )


@pytest.mark.parametrize("span", [20, 60])
@pytest.mark.parametrize("blue", [(40, 90, 170), (110, 160, 220), (130, 160, 195)])
def test_classify_tones_classifies_airplane_in_blue_sky_as_color(blue, span):
    sky = np.linspace(blue, np.add(blue, 30), 128)[:, None].repeat(192, axis=1)
    mask = Image.new("L", (192, 128))
    ImageDraw.Draw(mask).ellipse((96 - span, 58, 96 + span, 70), 255)
    ImageDraw.Draw(mask).polygon([(106, 64), (86, 64 - span / 2), (86, 64 + span / 2)], 255)
    airplane_pixels = np.multiply(blue, 0.3) + np.arange(192)[:, None] % 24 * 7
    image = np.where(np.asarray(mask)[..., None], airplane_pixels, sky)
    assert classify_tone(compute_image_palette(image.astype(np.uint8))) == "color"


def test_classify_tones_is_independent_of_batch(sample_directory):
    palettes = [
        Palette(b""),
        *map(compute_image_palette, sorted(sample_directory.glob("*.jpg"))[:12]),
        Palette(b""),
    ]
    expected = [classify_tones(PaletteBatch.from_palettes([palette]))[0] for palette in palettes]
    assert classify_tones(PaletteBatch.from_palettes(palettes)).tolist() == expected
    assert classify_tones(PaletteBatch.from_palettes([])).shape == (0,)
    assert classify_tone(palettes[0]) == "grayscale"


def test_classify_tones_classifies_flat_color_with_caption_as_color():
    rgb = [(70, 40, 20), (74, 43, 22), (78, 46, 24), (160, 140, 125), (240, 232, 225)]
    assert classify_tone(Palette.from_colors(rgb, [40, 30, 28, 1, 1])) == "color"


def test_classify_tones_classifies_sepia_page_with_small_stamp_as_color(sample_directory):
    page = ImageOps.colorize(
        Image.open(sample_directory / "cat.jpg").convert("L"), "#2b1a0a", "#f5e6c8"
    )
    ImageDraw.Draw(page).circle((40, 40), page.height / 30, (70, 90, 150))
    assert classify_tone(compute_image_palette(page)) == "color"
