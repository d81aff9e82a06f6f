"""The model-labelled images of DATA, with their categories and acceptable color names."""

import csv
from pathlib import Path

LABELS_FILE = Path(__file__).with_suffix(".csv")


def read_labels() -> dict[str, tuple[str, list[str]]]:
    """Return each image's category and color names, keyed by its path relative to DATA."""
    rows = csv.DictReader(LABELS_FILE.read_text().splitlines())
    return {row["path"]: (row["category"], row["names"].split()) for row in rows}
