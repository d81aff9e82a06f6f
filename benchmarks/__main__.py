"""Run each benchmark in a separate process, and print the results."""

import shutil
import subprocess
import sys

from benchmarks.synthetic import CACHE
from tools.datasets import parse_data_directory

TOPICS = [
    "palettes",
    "previews",
    "ranking",
    "color_fidelity",
    "groups",
    "duplicates",
    "subjects",
    "naming",
    "labeling",
    "searching",
    "wall",
    "jpeg",
    "formats",
    "indexing",
    "first_run",
    "scaling_out",
    "migrating",
    "exporting",
    "tagging",
    "watching",
    "million",
    "metadata",
    "startup",
    "gallery",
    "design",
]


def main():
    data_directory = parse_data_directory(__doc__)
    shutil.rmtree(CACHE, ignore_errors=True)  # An older algorithm version may have filled it.
    try:
        for topic in TOPICS:
            subprocess.run(
                [sys.executable, "-m", f"benchmarks.{topic}", data_directory], check=True
            )
    finally:
        shutil.rmtree(CACHE, ignore_errors=True)


if __name__ == "__main__":
    main()
