"""A small collection of images whose colors are known."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

import colorcat
from colorcat.analysis.result import Analysis

THEMES = {"red": (200, 30, 30), "green": (50, 150, 50), "blue": (30, 70, 200)}
SHADE_COUNT = 6
FILE_COUNT = len(THEMES) * SHADE_COUNT + 5


@dataclass(frozen=True)
class Library:
    directory: Path
    db: Path

    def path(self, name):
        return str(self.directory / name)


def write_test_image(path, rgb, alpha=None):
    """Write a 40x30 PNG to `path`: 30 columns of `rgb`, then 10 columns of 0.8 * `rgb`.

    `alpha`, if given, is the opacity of every pixel. Return `path` as a string.
    """
    pixels = np.full((30, 40, 3), rgb, np.uint8)
    pixels[:, 30:] = np.array(rgb) * 0.8
    image = Image.fromarray(pixels)
    if alpha is not None:
        image.putalpha(alpha)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, "PNG")
    return str(path)


def build_library(parent_directory):
    """Write and index the test images under `parent_directory`, and return the Library.

    Each of THEMES has SHADE_COUNT images. other/ has a duplicate, a gray image and edge cases.
    """
    directory = parent_directory.resolve() / "pictures"
    for name, rgb in THEMES.items():
        for shade_index in range(SHADE_COUNT):
            write_test_image(
                directory / name / f"{shade_index}.png", np.array(rgb) + 4 * shade_index
            )
    write_test_image(directory / "other/gray.png", (128, 128, 128))
    write_test_image(directory / "other/veil.png", (250, 220, 40), alpha=128)
    write_test_image(directory / "other/clear.png", (200, 30, 30), alpha=0)
    write_test_image(directory / "other/=1+1.png", (130, 50, 160))
    shutil.copy(directory / "red/1.png", directory / "other/1.png")
    (directory / "other/broken.jpg").write_bytes(b"")
    with colorcat.Catalog.open(parent_directory / "catalog.db") as catalog:
        catalog.index(directory)
    return Library(directory, catalog.path)


def make_analyses(palettes):
    """Return one Analysis for each of `palettes`, with placeholders in the remaining fields."""
    return [Analysis(palette, 1, 1, False, (), None, None) for palette in palettes]
