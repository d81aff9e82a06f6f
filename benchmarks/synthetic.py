"""Large catalogs of synthetic records, with palettes perturbed from crops of real images."""

import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.catalog_writer import write_catalog
from colorcat import Palette, extract_palette
from tools.datasets import list_images

CACHE = Path(tempfile.gettempdir()) / "colorcat-benchmarks"
CROPS_PER_IMAGE = 8


def build_synthetic_catalog(data_directory: Path, image_count: int) -> Path:
    """Return a cached catalog of `image_count` records derived from `data_directory` images."""
    path = CACHE / f"{image_count}.db"
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as temporary_directory:
            write_catalog(
                Path(temporary_directory, path.name), generate_palettes(data_directory, image_count)
            )
            Path(temporary_directory, path.name).rename(path)
    return path


def generate_palettes(data_directory: Path, image_count: int) -> Iterator[Palette]:
    rng = np.random.default_rng(image_count)
    for start in range(0, image_count, 10_000):
        for swatches in sample_perturbed_swatches(
            data_directory, min(10_000, image_count - start), rng
        ):
            yield Palette(swatches.tobytes())


def sample_perturbed_swatches(data_directory, image_count, rng):
    """Return (`image_count`, 16) swatches from crops of the images in `data_directory`.

    `rng` perturbs their exposure, white balance and weights.
    """
    swatches = rng.choice(extract_crop_swatches(data_directory), image_count)
    gain = rng.normal(1, 0.1, (image_count, 1, 1)) * rng.normal(1, 0.04, (image_count, 1, 3))
    swatches["rgb"] = (swatches["rgb"] * gain).clip(0, 255)
    swatches["traits"] = (swatches["traits"] * rng.normal(1, 0.04, (image_count, 1, 7))).clip(
        0, 255
    )
    weights = swatches["weight"] * rng.lognormal(0, 0.3, (image_count, 16))
    swatches["weight"] = weights / weights.sum(axis=1, keepdims=True)
    return np.take_along_axis(swatches, np.argsort(-weights), axis=1)


@cache
def extract_crop_swatches(data_directory):
    rng, palettes = np.random.default_rng(0), []
    for file in list_images(data_directory / "wang") + list_images(data_directory / "holidays"):
        image = Image.open(file).convert("RGB").reduce(2)
        for _ in range(CROPS_PER_IMAGE):
            crop_size = image.size * rng.uniform(0.5, 1, 2)
            crop_origin = (image.size - crop_size) * rng.random(2)
            palettes.append(
                extract_palette(image.crop((*crop_origin, *(crop_origin + crop_size))), 16)
            )
    return np.stack([palette.swatches for palette in palettes if len(palette) == 16])
