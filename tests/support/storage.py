"""Synthetic image records for a catalog, and the catalogs of released formats."""

from pathlib import Path

import numpy as np

from colorcat.analysis.result import Analysis
from colorcat.enums import ColorClass
from colorcat.palette import Palette
from colorcat.sources.fingerprint import FileFingerprint
from colorcat.storage.feature_rows import add_features
from colorcat.storage.records import ImageFile
from colorcat.storage.writer import open_writer

CATALOG_0001 = Path(__file__).parents[1] / "storage/catalog-0001.db"
CATALOG_0002 = CATALOG_0001.with_name("catalog-0002.db")


def make_image_file(path, seed, k=16, capture_time=None):
    """Return an ImageFile for `path` taken at `capture_time`, with `k` colors from `seed`."""
    rng = np.random.default_rng(seed)
    content_hash = rng.bytes(16)
    palette = Palette.from_colors(rng.integers(0, 256, (k, 3)), rng.random(k) + 0.01)
    analysis = Analysis(
        palette,
        width=40,
        height=30,
        transparent=False,
        color_names=(ColorClass.TEAL, ColorClass.RED),
        layout=bytes(rng.integers(0, k, 64, np.uint8)),
        taken=capture_time,
    )
    return ImageFile(path, FileFingerprint(1, 2, 3, seed), content_hash, k, analysis)


def make_image_files(seeds):
    """Return one ImageFile for each of `seeds`, distributed over nine directories."""
    return [make_image_file(f"/photos/{seed % 9}/IMG_{seed:05}.jpg", seed) for seed in seeds]


def save_images(repository, images):
    with open_writer(repository) as writer:
        return writer.save_images(add_features(images))
