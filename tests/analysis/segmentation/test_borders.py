import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from colorcat.analysis.pipeline import compute_palette, find_subject_inside_border
from colorcat.analysis.result import analyze_sample
from colorcat.analysis.segmentation.borders import find_content_window
from colorcat.imaging.reader import read_sample
from colorcat.retrieval.embedding import split_distance


def read_jpeg_sample(image):
    image.save(file := io.BytesIO(), "JPEG", quality=85)
    return read_sample(file.getvalue())


def measure_content_fraction(sample):
    return sample.pixels[find_content_window(sample.pixels)].size / sample.pixels.size


def simulate_scan(image):
    paper_rgb = (236, 230, 214)
    page = ImageOps.expand(image, (9, 20, 24, 12), paper_rgb)
    page = np.asarray(page.rotate(0.8, Image.Resampling.BICUBIC, fillcolor=paper_rgb))
    noise = np.random.default_rng(0).normal(0, 3, page.shape)
    return Image.fromarray((page + noise).clip(0, 255).astype(np.uint8))


BORDERS = {
    "white frame": lambda image: ImageOps.expand(image, 36, "white"),
    "colored mat": lambda image: ImageOps.expand(image, 30, "#205080"),
    "letterbox": lambda image: ImageOps.expand(image, (0, 60, 0, 60), "black"),
    "pillarbox": lambda image: ImageOps.expand(image, (150, 0, 150, 0), "black"),
    "padded square": lambda image: ImageOps.expand(image, (0, 64, 0, 64), "white"),
    "instant print": lambda image: ImageOps.expand(image, (16, 16, 16, 70), "#f4f0e6"),
    "bars around a frame": lambda image: ImageOps.expand(
        ImageOps.expand(image, 20, "white"), (0, 50, 0, 50), "black"
    ),
    "scan": simulate_scan,
}


@pytest.fixture(scope="module", params=["cat", "autumn-hills", "dandelions"])
def image(request, sample_directory):
    return ImageOps.fit(
        Image.open(sample_directory / f"{request.param}.jpg").convert("RGB"), (384, 256)
    )


@pytest.mark.parametrize("case", BORDERS)
def test_find_content_window_removes_border_from_area_and_distance(image, case):
    bordered_image = BORDERS[case](image)
    sample = read_jpeg_sample(bordered_image)

    assert measure_content_fraction(sample) == pytest.approx(
        384 * 256 / np.prod(bordered_image.size), abs=0.05
    )
    palettes = compute_palette(sample), compute_palette(read_jpeg_sample(image))
    assert split_distance(*palettes).total < 0.22


def test_border_keeps_its_weight_but_is_excluded_from_subject_and_main_color(image):
    sample = read_jpeg_sample(ImageOps.expand(image, 64, "white"))

    analysis = analyze_sample(sample)

    assert analysis.palette.colors[0].name == "white"
    assert analysis.palette.weights[0] == pytest.approx(0.5, abs=0.03)
    assert analysis.main_color != "white"
    assert not find_subject_inside_border(sample.pixels).saliency_weights[:15].any()
    assert compute_palette(sample, 3, subject=True).colors[0].name != "white"


def test_find_content_window_keeps_gray_sky_next_to_gray_keyline(image):
    seascape = image.copy()
    seascape.paste("#7c7c7c", (0, 0, 384, 50))

    assert measure_content_fraction(read_jpeg_sample(ImageOps.expand(seascape, 4, "#7c7c7c"))) > 0.9


def test_find_content_window_finds_no_wide_border_in_sample_images(sample_directory):
    assert (
        min(measure_content_fraction(read_sample(path)) for path in sample_directory.glob("*.jpg"))
        > 0.9
    )


def draw_shapes(background, *shapes):
    image = Image.new("RGB", (300, 200), background)
    for shape, box, color in shapes:
        getattr(ImageDraw.Draw(image), shape)(box, fill=color)
    return image


def add_foreground_noise(image):
    pixels = np.asarray(image)
    noise = np.random.default_rng(0).normal(0, 6, pixels.shape) * (pixels != pixels[0, 0])
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


BORDERLESS_IMAGES = {
    "striped flag": draw_shapes("#c8102e", ("rectangle", (0, 67, 300, 133), "white")),
    "black-striped flag": draw_shapes("black", ("rectangle", (0, 50, 300, 149), "#e0c020")),
    "bordered flag": draw_shapes("#d21034", ("rectangle", (40, 40, 259, 159), "#007e3a")),
    "book on white": add_foreground_noise(
        draw_shapes("white", ("rectangle", (70, 12, 229, 187), "#305090"))
    ),
    "plate on white": add_foreground_noise(
        draw_shapes("white", ("ellipse", (20, 20, 279, 179), "#a04030"))
    ),
    "moon": add_foreground_noise(draw_shapes("black", ("ellipse", (90, 40, 209, 159), "#c0c0b0"))),
    "sea under a white sky": add_foreground_noise(
        draw_shapes("white", ("rectangle", (0, 60, 300, 200), "teal"))
    ),
}


@pytest.mark.parametrize("case", BORDERLESS_IMAGES)
def test_find_content_window_keeps_flags_backgrounds_and_skies(case):
    assert measure_content_fraction(read_jpeg_sample(BORDERLESS_IMAGES[case])) == 1


@pytest.mark.parametrize("seed", range(60))
def test_find_content_window_is_nonempty_for_random_nested_borders(seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 256, (*rng.choice([1, 2, 20, 70, 600], 2), 4), np.uint8)
    pixels[..., 3] = rng.choice([0, 255, 255, 255])
    for _ in range(3):
        pad_widths = (*np.repeat(rng.integers(0, 14, (2, 1)), 2, axis=1), (0, 0))
        pixels = np.pad(pixels, pad_widths, constant_values=rng.choice([0, 255]))
    sample = read_sample(pixels)

    assert measure_content_fraction(sample) > 0
    assert bool(analyze_sample(sample).palette) == pixels[..., 3].any()
