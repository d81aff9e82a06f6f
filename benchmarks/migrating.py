"""The time to migrate a format 0001 catalog, compared with SQLite's VACUUM INTO."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.harness import print_heading, print_result, time_best_runs
from colorcat import Catalog
from tests.support.storage import CATALOG_0001
from tools.datasets import parse_data_directory

IMAGE_COUNT = 1_000_000

# Each new file repeats a palette of the released catalog. The blocks are zeros of realistic size.
ADD_IMAGES_SQL = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -200000;
CREATE TEMP TABLE numbers AS
    WITH RECURSIVE up (n) AS (SELECT 100 UNION ALL SELECT n + 1 FROM up LIMIT {count})
    SELECT n FROM up;
CREATE TEMP TABLE samples AS SELECT swatches FROM palettes WHERE length(swatches) = 256 LIMIT 25;
INSERT INTO folders SELECT n, CAST(printf('/photos/%04d/', n) AS BLOB) FROM numbers
    WHERE n <= 101 + {count} / 1000;
INSERT INTO palettes SELECT n, randomblob(16), 16, 1, 4000, 3000, 0, swatches
    FROM numbers CROSS JOIN samples ON samples.rowid = 1 + n % 25;
INSERT INTO files
    SELECT n, 100 + n / 1000, CAST(printf('IMG_%07d.jpg', n) AS BLOB), 3000000,
        1700000000123456789 + n, 1700000000123456789 + n, 10000000 + n, 0, 16, 1, n, NULL
    FROM numbers;
INSERT INTO blocks SELECT 'all', n, 1, zeroblob(329 * 1024) FROM numbers WHERE n % 1024 = 0;
UPDATE catalog SET next_id = 100 + {count};
"""


def create_0001_catalog(path: Path, image_count: int) -> Path:
    with closing(sqlite3.connect(shutil.copy(CATALOG_0001, path))) as connection:
        connection.executescript(ADD_IMAGES_SQL.format(count=image_count))
    return path


def vacuum_into(catalog_path: Path, destination: Path) -> None:
    with closing(sqlite3.connect(catalog_path)) as connection:
        connection.execute("VACUUM INTO ?", [str(destination)])
    destination.unlink()


def main(scratch_directory: Path) -> None:
    Catalog.open(create_0001_catalog(scratch_directory / "small.db", 10)).close()  # Warm up numba.
    catalog_path = create_0001_catalog(scratch_directory / "old.db", IMAGE_COUNT)
    original_size = catalog_path.stat().st_size
    copy_seconds, migration_seconds = time_best_runs(
        lambda: vacuum_into(catalog_path, scratch_directory / "copy.db"),
        lambda: Catalog.open(catalog_path).close(),
        rounds=1,
    )
    with Catalog.open(catalog_path) as catalog:
        assert catalog.count() > IMAGE_COUNT

    print_heading(f"Migrating {IMAGE_COUNT:,} images")
    detail = f"SQLite copies it in {copy_seconds:.1f} s"
    print_result("time", migration_seconds, " s", maximum=120, detail=detail)
    detail = f"{original_size / IMAGE_COUNT:.0f} B before"
    print_result(
        "catalog size per image",
        catalog_path.stat().st_size / IMAGE_COUNT,
        " B",
        maximum=1200,
        detail=detail,
    )


if __name__ == "__main__":
    parse_data_directory(__doc__)
    with tempfile.TemporaryDirectory() as scratch_directory:
        main(Path(scratch_directory))
