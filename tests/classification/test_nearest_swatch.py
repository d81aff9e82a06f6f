import numpy as np
import pytest
from PIL import Image, ImageColor, ImageDraw

import colorcat
from colorcat.api.classification import SwatchClassifier
from colorcat.classification.nearest_swatch import score_label_colors
from colorcat.errors import InvalidValueError
from colorcat.palette import Palette, PaletteBatch

LABEL_COLORS = {
    "Ink": "#111111",
    "Chalk": "#f8f8f4",
    "Stone": "#8a8a88",
    "Midnight": "#1b2a59",
    "Cobalt": "#2050d0",
    "Sky": "#90c4ec",
    "Wine": "#701828",
    "Poppy": "#e02820",
    "Moss": "#5a6e30",
    "Mustard": "#d8a820",
}


def draw_cloth(color):
    """Return an image of a shaded cloth of `color` with a white tag, on a gray background."""
    y, x = np.mgrid[:120, :160]
    shading = 0.85 + 0.17 * np.sin(x / 2 + y / 5) - y / 1000
    pixels = np.multiply(ImageColor.getrgb(color), shading[..., None]).clip(0, 255)
    image = Image.new("RGB", (160, 120), "#c4d0c8")
    mask = Image.fromarray(np.hypot(x - 80, 1.3 * (y - 60)) < 58)
    image.paste(Image.fromarray(pixels.astype(np.uint8)), mask=mask)
    ImageDraw.Draw(image).rectangle((70, 30, 90, 38), "white")
    return image


def test_classify_labels_shaded_product_correctly():
    classifications = colorcat.classify(
        map(draw_cloth, LABEL_COLORS.values()), palette=LABEL_COLORS
    )
    assert [result.label for result in classifications] == list(LABEL_COLORS)
    assert all(1 / len(LABEL_COLORS) < result.confidence <= 1 for result in classifications)


@pytest.mark.parametrize("dark_gray", ["#36454f", "#333333", "#404040"])
def test_classify_reserves_dark_gray_label_for_gray_products(dark_gray):
    palette = {"Black": "#000000", "Charcoal": dark_gray, "Navy": "#0a1f44", "White": "#ffffff"}
    classifications = colorcat.classify(
        map(draw_cloth, ["#2c2c2e", "#2a3858", "#606062"]), palette=palette
    )
    assert [result.label for result in classifications] == ["Black", "Navy", "Charcoal"]


def test_score_label_colors_matches_solid_color_to_itself():
    rgb = np.random.default_rng(0).integers(0, 256, (400, 3), np.uint8)
    batch = PaletteBatch.from_palettes([Palette.from_colors([color]) for color in rgb])
    assert score_label_colors(batch, rgb).argmax(axis=1).tolist() == list(range(len(rgb)))


def test_classify_reads_palette_file_or_text(tmp_path):
    (palette_path := tmp_path / "shop.gpl").write_text(
        "GIMP Palette\n27 42 89 Midnight\n224 40 32 Poppy\n"
    )
    assert colorcat.classify(draw_cloth("red"), palette=palette_path)[0].label == "Poppy"
    assert colorcat.classify(draw_cloth("#d8a820"), palette="navy, gold")[0].label == "gold"


@pytest.mark.parametrize("colors", ["navy", {}, "no/such/file.gpl"])
def test_swatch_classifier_rejects_fewer_than_two_colors(colors):
    with pytest.raises(InvalidValueError):
        SwatchClassifier(colors)
