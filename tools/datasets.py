"""Locating the public image sets that the tools and benchmarks read."""

import argparse
from pathlib import Path


def parse_data_directory(description: str | None) -> Path:
    """Return the directory of image sets from the command line. `description` is the help text."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="directory with wang/, camera/ and the other sets")
    return parser.parse_args().data.resolve()


def list_images(directory: Path) -> list[Path]:
    """Return the sorted paths of all files under `directory`."""
    return sorted(path for path in directory.rglob("*") if path.is_file())
