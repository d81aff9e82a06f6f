"""The cost of a `where` filter in catalogs of up to a million images with ten keys each."""

import shutil
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import print_heading, print_result, time_best_runs
from benchmarks.startup import format_timings
from benchmarks.synthetic import build_synthetic_catalog
from colorcat import Catalog
from colorcat.storage.image_repository import ImageRepository
from colorcat.storage.metadata import MetadataUpdate
from tools.datasets import parse_data_directory

SMALL_IMAGE_COUNT, IMAGE_COUNT = 100_000, 1_000_000
# Each key's value format and number of possible values.
KEYS = {
    "sku": ("SKU-{:09}", 10**9),
    "title": ("Untitled no. {}", 300_000),
    "price": ("{}.50", 20_000),
    "artist": ("Artist {}", 5000),
    "year": ("1{:03}", 1000),
    "location": ("Room {}", 200),
    "color": ("Color {}", 30),
    "department": ("Department {}", 12),
    "rating": ("{}", 5),
    "split": ("Split {}", 2),
}
CONDITIONS = [
    ["split=Split 0"],
    ["artist=Artist 7"],
    ["color!=Color 3"],
    ["price>=500"],
    ["sku<SKU-5"],
    ["year>=1200", "year<1900", "rating=4"],
]


def write_random_metadata(db, image_count):
    rng = np.random.default_rng(0)
    with closing(ImageRepository(db)) as repository:
        for key, (template, value_count) in KEYS.items():
            values = map(template.format, rng.integers(value_count, size=image_count).tolist())
            repository.metadata.apply_updates([MetadataUpdate(key, dict(enumerate(values, 1)))])


def report_warm_queries(catalog):
    queries = {
        "similar IMAGE": partial(catalog.similar, catalog.image(1)),
        "search red": partial(catalog.search, "red"),
        "list": catalog.list,
    }
    for name, query in queries.items():
        for conditions in CONDITIONS:
            seconds, baseline_seconds = time_best_runs(
                partial(query, where=conditions), query, rounds=7
            )
            print_result(
                f"Repeated `{name}` where `{'`, `'.join(conditions)}`: time over no filter",
                seconds / baseline_seconds,
                maximum=2,
                detail=format_timings(seconds, baseline_seconds),
            )


def count_with_new_catalog(db, condition):
    with Catalog.open(db) as catalog:
        return catalog.count(where=condition)


def report_first_uses(db, small_db):
    for condition in "artist=Artist 7", "sku<SKU-5", "price>=500":
        seconds, small_seconds = time_best_runs(
            *(partial(count_with_new_catalog, path, condition) for path in (db, small_db))
        )
        detail = f"{seconds / small_seconds:.1f}× the time on {SMALL_IMAGE_COUNT:,} images"
        print_result(f"The first use of `{condition}`", seconds, " s", detail=detail)


def main():
    data_directory = parse_data_directory(__doc__)
    print_heading("Metadata: 1,000,000 images with ten keys each")
    with tempfile.TemporaryDirectory() as directory:
        small_db, db = (
            Path(shutil.copy(build_synthetic_catalog(data_directory, image_count), directory))
            for image_count in (SMALL_IMAGE_COUNT, IMAGE_COUNT)
        )
        for path in small_db, db:
            count_with_new_catalog(path, None)  # This rebuilds any outdated columns.
        original_size = db.stat().st_size
        write_random_metadata(small_db, SMALL_IMAGE_COUNT)
        (seconds,) = time_best_runs(partial(write_random_metadata, db, IMAGE_COUNT), rounds=1)
        print_result("Writing 10,000,000 values", seconds, " s")
        bytes_per_value = (db.stat().st_size - original_size) / IMAGE_COUNT / len(KEYS)
        print_result("Catalog growth for each value", bytes_per_value, " B")
        report_first_uses(db, small_db)
        with Catalog.open(db) as catalog:
            report_warm_queries(catalog)
            (seconds,) = time_best_runs(partial(catalog.count, where="artist=Artist 8"), rounds=1)
            print_result("A new condition on a key that has been used", seconds * 1000, " ms")


if __name__ == "__main__":
    main()
