"""Capture the gallery screenshots in docs/images from the images in data/. Requires Chromium."""

import io
import random
import tempfile
from contextlib import contextmanager
from pathlib import Path

from PIL import Image, ImageStat
from playwright.sync_api import expect, sync_playwright

from colorcat import Catalog, quantize
from tests.support.browser import CHROMIUM, CHROMIUM_FLAGS, open_gallery
from tests.support.server import find_image_by_name, serve_catalog

PROJECT_DIRECTORY = Path(__file__).resolve().parent.parent
DATA_DIRECTORY = PROJECT_DIRECTORY / "data"
OUTPUT_DIRECTORY = PROJECT_DIRECTORY / "docs" / "images"
CROP_COUNT = 40 * 18  # fills the mosaic's last row
EXCLUDED_STEMS = {"astronaut", "retina", "tissue"}  # Crops of these are unattractive.


@contextmanager
def launch_gallery(directory):
    """Index and serve `directory`, and yield a browser page and an HTTP client."""
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        Catalog.open(Path(temporary_directory, "catalog.db")) as catalog,
    ):
        catalog.index(directory)
        with serve_catalog(catalog) as client, sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)
            viewport = {"width": 1410, "height": 816}
            yield browser.new_page(viewport=viewport, device_scale_factor=1.2), client


def capture_matches():
    with launch_gallery(DATA_DIRECTORY) as (page, client):
        open_gallery(
            page,
            client,
            f"?view=similar&image={find_image_by_name(client, 'sunset.jpg')['id']}",
        )
        expect(page.locator(".thumbnail:not(.loaded)")).to_have_count(0)
        image = quantize(page.screenshot(animations="disabled"), 256, dither=True)
    image.save(OUTPUT_DIRECTORY / "gallery.png", optimize=True)


def write_crops(directory):
    """Write CROP_COUNT crops to `directory`, each the more vivid of two random candidates."""
    rng = random.Random(0)
    files = [
        file for file in sorted(DATA_DIRECTORY.glob("*.jpg")) if file.stem not in EXCLUDED_STEMS
    ]
    images = [Image.open(file).convert("RGB") for file in files]

    def crop_randomly():
        image = rng.choice(images)
        edge_length = round(min(image.size) * rng.uniform(0.2, 0.8))
        left, top = (rng.randrange(length - edge_length) for length in image.size)
        return image.resize((128, 128), box=(left, top, left + edge_length, top + edge_length))

    def compute_vividness(image):
        _, saturation, value = ImageStat.Stat(image.convert("HSV")).mean
        return saturation * value

    for index in range(CROP_COUNT):
        max([crop_randomly(), crop_randomly()], key=compute_vividness).save(
            Path(directory, f"{index}.jpg")
        )


def capture_mosaic():
    with tempfile.TemporaryDirectory() as directory:
        write_crops(directory)
        with launch_gallery(directory) as (page, client):
            open_gallery(page, client, "?view=wall")
            expect(page.locator("canvas")).to_have_attribute("aria-busy", "false", timeout=120_000)
            Image.open(io.BytesIO(page.screenshot())).save(
                OUTPUT_DIRECTORY / "wall.webp", quality=70
            )


if __name__ == "__main__":
    capture_matches()
    capture_mosaic()
