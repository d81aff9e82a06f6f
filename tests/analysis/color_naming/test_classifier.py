from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageColor, ImageDraw, ImageOps

from colorcat.analysis.color_naming.classifier import classify_colors, predict_color_names
from colorcat.analysis.color_naming.features import WeightedColors
from colorcat.analysis.result import analyze_sample
from colorcat.imaging.reader import read_sample
from colorcat.palette import Palette, PaletteBatch
from tests.support.analysis import compute_image_palette, draw_disc, make_flat_palette

FLAT_COLORS = {
    "red": "red crimson darkred firebrick",
    "orange": "orange darkorange #f97306",
    "yellow": "yellow gold #fff44f",
    "green": "green lime darkgreen olivedrab palegreen",
    "teal": "teal turquoise darkcyan cyan",
    "blue": "blue navy skyblue steelblue lightblue #1b2a49",
    "purple": "purple indigo darkviolet mediumpurple",
    "pink": "pink hotpink deeppink",
    "white": "white snow ivory whitesmoke",
    "gray": "gray silver lightgray dimgray #505050",
    "black": "black #111 #222",
    "brown": "saddlebrown #654321 #8a6545",
}


def predict_main_color(palette):
    return predict_color_names(PaletteBatch.from_palettes([palette]))[0][0]


def predict_names(image, k=16):
    return analyze_sample(read_sample(image), k).color_names


def draw_shaded_object(sample_directory, dark_color, light_color, background):
    """Return an image of an object shaded from `dark_color` to `light_color`, on `background`.

    The shading comes from an image in `sample_directory`.
    """
    shading = (
        Image.open(sample_directory / "dahlia.jpg")
        .convert("L")
        .resize((300, 200))
        .crop((105, 50, 195, 140))
    )
    foreground = ImageOps.colorize(ImageOps.autocontrast(shading), dark_color, light_color).resize(
        (110, 90)
    )
    mask, scene = Image.new("L", foreground.size), background.convert("RGB").resize((192, 128))
    ImageDraw.Draw(mask).rounded_rectangle((0, 0, 109, 89), 30, 255)
    scene.paste(foreground, (41, 22), mask)
    return scene


@pytest.fixture
def grass_field(sample_directory):
    return ImageOps.colorize(
        Image.open(sample_directory / "grass.jpg").convert("L"), "#24501a", "#8cc050"
    )


@pytest.mark.parametrize(
    ("name", "color"),
    [(name, color) for name, colors in FLAT_COLORS.items() for color in colors.split()],
)
def test_color_names_of_flat_color_match_its_basic_term(name, color):
    noise = np.random.default_rng(0).normal(0, 3, (60, 80, 3))
    noisy_pixels = np.clip(ImageColor.getrgb(color) + noise, 0, 255).astype(np.uint8)
    assert predict_main_color(make_flat_palette(**{color: 1})) == name
    assert predict_main_color(compute_image_palette(noisy_pixels)) == name
    assert predict_main_color(compute_image_palette(draw_disc(color, "#c8e6a0"))) == name
    assert predict_names(noisy_pixels) == (name,)


def test_main_color_sums_shades_of_one_term():
    assert (
        predict_main_color(make_flat_palette(red=40, navy=20, royalblue=20, skyblue=20)) == "blue"
    )


def test_main_color_ignores_tiny_subject():
    assert predict_main_color(compute_image_palette(draw_disc("red", "navy", radius=4))) == "blue"


def test_main_color_of_dark_foliage_is_green(sample_directory):
    foliage_image = Image.open(sample_directory / "grass.jpg").convert("L")
    assert (
        predict_main_color(
            compute_image_palette(ImageOps.colorize(foliage_image, "#020602", "#4a6a38"))
        )
        == "green"
    )


def test_main_color_is_black_only_if_mostly_black():
    assert predict_main_color(make_flat_palette(black=40, green=30, saddlebrown=30)) != "black"
    assert predict_main_color(make_flat_palette(black=80, green=10, saddlebrown=10)) == "black"


@pytest.mark.parametrize(
    ("name", "dark_color", "light_color"),
    [
        ("brown", "#201008", "#9a6234"),
        ("black", "#020203", "#3c3e44"),
        ("white", "#9a9ca2", "#ffffff"),
        ("red", "#400408", "#f03030"),
        ("orange", "#a03c00", "#ff9428"),
        ("purple", "#280a48", "#9a55d8"),
    ],
)
def test_color_names_list_shaded_subject_before_background(
    sample_directory, grass_field, name, dark_color, light_color
):
    image = draw_shaded_object(sample_directory, dark_color, light_color, grass_field)
    assert predict_names(image) == predict_names(image, k=1) == (name, "green")
    assert predict_color_names(PaletteBatch.from_palettes([compute_image_palette(image)])) == [
        (name, "green")
    ]


@pytest.mark.parametrize("background_color", ["white", "#e4e4e4", "black"])
def test_color_names_exclude_studio_background(sample_directory, background_color):
    assert predict_names(
        draw_shaded_object(
            sample_directory, "#0a1a50", "#4070e0", Image.new("RGB", (1, 1), background_color)
        )
    ) == ("blue",)


@pytest.mark.parametrize("name", ["autumn-hills", "mountain-path", "stream"])
def test_main_color_of_sunset_is_orange_or_red(sample_directory, name):
    ground_pixels = (
        np.asarray(Image.open(sample_directory / f"{name}.jpg").convert("RGB").resize((192, 48)))
        // 6
    )
    sky = np.linspace((120, 60, 40), (250, 150, 50), 80)[:, None].repeat(192, axis=1)
    assert predict_names(np.vstack([sky, ground_pixels]).astype(np.uint8))[0] in ("orange", "red")


@pytest.mark.parametrize("exposure", [1, 0.7, 0.5])
@pytest.mark.parametrize("silhouette", ["tower", "tree", None])
def test_main_color_of_dim_sunset_with_silhouette_is_warm(exposure, silhouette):
    gradient_stops = np.array([(110, 105, 115), (200, 140, 90), (250, 160, 60)]) * exposure
    sky = Image.fromarray(gradient_stops[:, None].astype(np.uint8)).resize((192, 128))
    draw = ImageDraw.Draw(sky)
    draw.polygon([(0, 128), (0, 96), (60, 104), (140, 94), (192, 101), (192, 128)], "#0c0908")
    if silhouette:
        draw.rectangle(
            (88, 30, 108, 110) if silhouette == "tower" else (94, 60, 100, 110), "#0c0908"
        )
    if silhouette == "tree":
        draw.ellipse((62, 34, 132, 70), "#0c0908")
    assert predict_names(sky)[0] in ("orange", "red", "pink")


def test_classify_colors_ignores_sunset_flag_without_warm_colors():
    colors = replace(
        WeightedColors.from_palettes(PaletteBatch.from_palettes([make_flat_palette(navy=1)])),
        is_sunset=np.array([True]),
    )
    assert classify_colors(colors) == [("blue",)]


@pytest.mark.parametrize("name", ["grass", "bricks", "plaster"])
def test_main_color_of_brown_texture_is_brown(sample_directory, name):
    texture = ImageOps.autocontrast(Image.open(sample_directory / f"{name}.jpg").convert("L"))
    assert predict_names(ImageOps.colorize(texture, "#281608", "#96643a"))[0] == "brown"


@pytest.mark.parametrize("radius", [30, 50, 70])
def test_main_color_of_daisy_is_petal_color(grass_field, radius):
    image = grass_field.resize((192, 128))
    draw = ImageDraw.Draw(image)
    for petal_index, petal_tip in enumerate(
        96 + 64j + radius * np.exp(2j * np.pi * np.arange(18) / 18)
    ):
        shade = ("#f4f4f8", "#d8dae2", "#e8e8ea")[petal_index % 3]
        draw.line((96, 64, petal_tip.real, petal_tip.imag), shade, radius // 3)
    draw.circle((96, 64), 0.35 * radius, "#f0c010")
    assert predict_names(image)[0] == "white"


def test_color_names_of_grayscale_image_are_neutral(sample_directory):
    for path in sample_directory.glob("*.jpg"):
        assert set(predict_names(Image.open(path).convert("L"))) <= {"white", "gray", "black"}


def test_predict_color_names_returns_three_largest_flat_colors():
    palette = make_flat_palette(red=38, blue=30, yellow=22, green=10)
    assert predict_color_names(PaletteBatch.from_palettes([palette])) == [("red", "blue", "yellow")]


@pytest.mark.parametrize("column", [80, 81, 82])
def test_color_names_include_single_visible_pixel(column):
    pixels = np.zeros((120, 160, 4), np.uint8)
    assert predict_names(pixels.copy()) == ()
    pixels[60, column] = 220, 20, 30, 255
    assert predict_names(pixels) == ("red",)


def test_predict_color_names_is_independent_of_batch(sample_directory):
    palettes = [
        Palette(b""),
        *map(compute_image_palette, sorted(sample_directory.glob("*.jpg"))[:12]),
        Palette(b""),
    ]
    expected = [
        predict_color_names(PaletteBatch.from_palettes([palette]))[0] for palette in palettes
    ]
    assert predict_color_names(PaletteBatch.from_palettes(palettes * 300)) == expected * 300
    assert expected[0] == ()
    assert predict_color_names(PaletteBatch.from_palettes([])) == []
