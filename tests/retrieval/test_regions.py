import numpy as np
import pytest
from PIL import Image

from colorcat.analysis.result import analyze_sample
from colorcat.imaging.reader import read_sample
from colorcat.retrieval.regions import ImageRegion
from tests.support.search import make_palette, search_palettes

BOXES = {
    "top": (0, 0, 90, 20),
    "bottom": (0, 40, 90, 60),
    "left": (0, 0, 30, 60),
    "right": (60, 0, 90, 60),
    "center": (30, 20, 60, 40),
    "top-left": (0, 0, 30, 20),
    "top-right": (60, 0, 90, 20),
    "bottom-left": (0, 40, 30, 60),
    "bottom-right": (60, 40, 90, 60),
}


def draw_image(*patches, background="white"):
    image = Image.new("RGB", (90, 60), background)
    for color, box in patches:
        image.paste(color, box)
    return image


def search_images(images, query_text, k=16):
    analyses = [analyze_sample(read_sample(image), k) for image in images]
    layouts = [analysis.layout for analysis in analyses]
    return search_palettes(
        [analysis.palette for analysis in analyses], [query_text], layouts=layouts
    ).rows.tolist()


@pytest.mark.parametrize("region", ImageRegion)
def test_region_search_ranks_matching_region_first(region):
    images = [draw_image(("blue", box)) for box in BOXES.values()]
    assert search_images(images, f"blue@{region}")[0] == list(BOXES).index(region)


def test_region_search_ranks_concentrated_color_above_uniform():
    boxes = [(0, 0, 90, 60), BOXES["bottom"], (23, 8, 45, 15), BOXES["top"], (0, 0, 90, 38)]
    rows = search_images([draw_image(("blue", box)) for box in boxes], "blue@top")
    assert (rows[0], rows[-1], len(rows)) == (3, 0, 4)


def test_region_search_combines_regions_and_weights():
    def draw_scene(horizon_y, sky_color="blue", ground_color="green"):
        return draw_image(
            (ground_color, (0, horizon_y, 90, 60)), ("red", (36, 22, 54, 36)), background=sky_color
        )

    images = [draw_scene(52), draw_scene(36, "green", "blue"), draw_scene(36)]
    assert search_images(images, "blue@top green:40@bottom red@center") == [2, 0]
    assert search_images(images, "blue@top blue@bottom") == [0]


def test_region_search_matches_after_palette_reduction():
    noise = np.random.default_rng(0).integers(0, 50, (60, 90, 3), np.uint8)
    image = np.asarray(draw_image(("#1030c0", BOXES["top"]), background="#c02010")) + noise
    assert search_images([image[::-1].copy(), image], "blue@top", k=64) == [1]


def test_region_search_skips_image_without_layout():
    assert search_palettes([make_palette("blue:1")], ["blue@top"], layouts=[None]).rows.size == 0
