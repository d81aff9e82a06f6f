"""`tag` and `list --link` at two catalog sizes: the first run, and reruns with little to do.

Times are CPU seconds of the complete command, because disk throughput varies between runs.
"""

import argparse
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from PIL import Image

from benchmarks.exporting import measure_command
from benchmarks.harness import print_heading, print_result
from benchmarks.synthetic import build_synthetic_catalog
from colorcat.sources.fingerprint import read_local_fingerprint

IMAGE_COUNTS = 10_000, 100_000
LONG_IMAGE_COUNTS = 100_000, 1_000_000


def create_image_files(db: Path, image_directory: Path) -> None:
    """Move the records of the synthetic catalog `db` to tiny JPEGs under `image_directory`.

    The files of each subdirectory are hard links to one file.
    """
    with closing(sqlite3.connect(db)) as database, database:
        for (directory_id,) in database.execute("SELECT id FROM folders").fetchall():
            (directory := image_directory / f"{directory_id:04}").mkdir(parents=True)
            rows = database.execute("SELECT name FROM files WHERE folder_id = ?", [directory_id])
            first_path, *other_paths = (directory / os.fsdecode(name) for (name,) in rows)
            Image.new("RGB", (16, 16)).save(first_path)
            for path in other_paths:
                path.hardlink_to(first_path)
            database.execute(
                "UPDATE folders SET prefix = ? WHERE id = ?",
                [os.fsencode(f"{directory}/"), directory_id],
            )
            database.execute(
                "UPDATE files SET (size, version, changed, inode) = (?, ?, ?, ?)"
                " WHERE folder_id = ?",
                [*read_local_fingerprint(str(first_path)), directory_id],
            )


def measure_runs(arguments: list[object], output_directory: Path, pattern: str) -> dict[str, tuple]:
    """Run colorcat with `arguments` three times, and return the usage by a label for each run.

    One file that matches `pattern` in `output_directory` is deleted before the last run.
    """
    usage_by_run = {run: measure_command(*arguments) for run in ("first", "no change")}
    (deleted_path := next(output_directory.glob(pattern))).unlink()
    usage_by_run["one change"] = measure_command(*arguments)
    assert deleted_path.exists()
    return usage_by_run


def measure_catalog(catalog: Path) -> dict[str, dict[str, tuple]]:
    """Return the result of `measure_runs` for each command, on a copy of `catalog`."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["XDG_CACHE_HOME"] = os.environ["XDG_STATE_HOME"] = temporary_directory
        db, images, links = (Path(temporary_directory, name) for name in ("c.db", "images", "out"))
        shutil.copy(catalog, db)
        create_image_files(db, images)
        measure_command("list", "--db", db, "-n", 1)  # Any migration is not part of a first run.
        return {
            "tag": measure_runs(["tag", "--db", db], images, "*/*.xmp"),
            "list --link": measure_runs(["list", "--db", db, "--link", links], links, "*.jpg"),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="directory with wang/ and holidays/")
    parser.add_argument("--long", action="store_true", help="measure 1,000,000 images too")
    options = parser.parse_args()
    image_counts = small_count, large_count = LONG_IMAGE_COUNTS if options.long else IMAGE_COUNTS
    catalogs = [build_synthetic_catalog(options.data.resolve(), count) for count in image_counts]
    small_usage, large_usage = map(measure_catalog, catalogs)
    print_heading("Tagging and linking")
    for image_count, usage in zip(image_counts, (small_usage, large_usage), strict=True):
        print_result(
            f"`tag` of {image_count:,} that changes nothing, over the first one",
            usage["tag"]["no change"].cpu_seconds / usage["tag"]["first"].cpu_seconds,
            maximum=0.2,
        )
    for command, usage_by_run in large_usage.items():
        for run, large in usage_by_run.items():
            small = small_usage[command][run]
            print_result(
                f"`{command}`, {run}: {large_count:,} images over {small_count:,}",
                large.cpu_seconds / small.cpu_seconds,
                detail=f"{small.cpu_seconds:.1f} s; {large.cpu_seconds:.1f} s, "
                f"at most {large.peak_megabytes:.0f} MB",
            )


if __name__ == "__main__":
    main()
