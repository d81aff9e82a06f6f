"""Top-10 recall of source images when their designer palettes are used as queries."""

import json
import tarfile
from itertools import islice

import numpy as np
from skimage.color import deltaE_ciede2000

from benchmarks.harness import print_heading, print_result
from colorcat import Palette, extract_palette
from colorcat.color.conversions import srgb_to_lab
from colorcat.palette import PaletteBatch
from colorcat.retrieval.palette_match import rank_by_palette
from colorcat.retrieval.search_columns import compute_search_columns
from tools.datasets import list_images, parse_data_directory

DISTRACTOR_COUNT = 5000  # unrelated images: wang, then holidays, then thumbnails


def iter_distractors(data_directory):
    yield from list_images(data_directory / "wang") + list_images(data_directory / "holidays")
    with tarfile.open(data_directory / "thumbnails.tar.gz") as archive:
        members = (member for member in archive if member.isfile())
        yield from (archive.extractfile(member).read() for member in islice(members, 0, None, 2))


def compute_colorcat_distances(palette, columns):
    image_count = len(columns["codes"])
    arrays = columns["codes"], columns["shares"], np.ones(image_count, bool)
    rows, distances = rank_by_palette(palette, *arrays, image_count, farthest=False)
    return distances[np.argsort(rows)]


def compute_baseline_distances(palette, batch):
    """Return the mean CIEDE2000 from `palette` to the nearest swatches of each image in `batch`."""
    pairs = np.broadcast_arrays(palette.lab[:, None], srgb_to_lab(batch.swatches["rgb"]))
    differences = deltaE_ciede2000(*np.array(pairs, np.float32), kL=1.5)
    return np.minimum.reduceat(differences, batch.offsets[:-1], axis=1).mean(axis=0)


def main():
    data_directory = parse_data_directory(__doc__)
    directory = data_directory / "designer-palettes"
    designer_palettes = json.loads((directory / "palettes.json").read_text())
    images = [
        *(directory / name for name in designer_palettes),
        *islice(iter_distractors(data_directory), DISTRACTOR_COUNT),
    ]
    batch = PaletteBatch.from_palettes([extract_palette(image, 16) for image in images])
    columns = compute_search_columns(batch)
    queries = list(map(Palette.from_colors, designer_palettes.values()))
    colorcat_distances = np.array([compute_colorcat_distances(query, columns) for query in queries])
    baseline_distances = np.array([compute_baseline_distances(query, batch) for query in queries])

    def compute_top_10_recall(distances, distractor_count):
        is_closer = (
            distances[:, : len(designer_palettes) + distractor_count]
            < distances.diagonal()[:, None]
        )
        return 100 * np.mean(is_closer.sum(axis=1) < 10)

    print_heading("Palettes as queries")
    for distractor_count, target in (1000, 82), (DISTRACTOR_COUNT, None):
        figure = f"Top-10 recall of a designer's palette, among {distractor_count:,} distractors"
        baseline_recall = compute_top_10_recall(baseline_distances, distractor_count)
        detail = f"{baseline_recall:.0f}% by the CIEDE2000 to the nearest swatches"
        print_result(
            figure,
            compute_top_10_recall(colorcat_distances, distractor_count),
            "%",
            minimum=target,
            detail=detail,
        )


if __name__ == "__main__":
    main()
