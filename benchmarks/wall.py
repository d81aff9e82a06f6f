"""Speed and smoothness of the mosaic layout, compared with vc_flas, the reference FLAS library.

vc_flas does not build on Python 3.15, so set FLAS_PYTHON to an older interpreter that has it.
Without that variable, only colorcat is measured.
"""

import json
import os
import subprocess
import tarfile
from functools import partial

import numpy as np

from benchmarks.harness import print_heading, print_result, time_best_runs
from colorcat import extract_palette
from colorcat.palette import PaletteBatch
from colorcat.retrieval.mosaic import compute_layout_features, compute_mosaic_layout
from colorcat.retrieval.search_columns import compute_search_columns
from colorcat.retrieval.sorting import compute_color_statistics
from tools.datasets import parse_data_directory

COLUMN_COUNT = 50
IMAGE_COUNTS = 2500, 10_000
ROUND_COUNT = 7
FLAS_SCRIPT = f"""
import json, sys, timeit, numpy, vc_flas
grid = numpy.array(json.load(sys.stdin), "float32")
seconds = min(timeit.repeat(lambda: vc_flas.flas(grid, seed=0), number=1, repeat={ROUND_COUNT}))
print(json.dumps([seconds, vc_flas.flas(grid, seed=0).get_sorted_labels().ravel().tolist()]))
"""


def read_palettes(archive):
    with tarfile.open(archive) as tar:
        return [extract_palette(tar.extractfile(file).read(), 16) for file in tar if file.isfile()]


def compute_neighbor_distance(colors):
    grid = colors.reshape(-1, COLUMN_COUNT, 3)
    return np.mean([np.linalg.norm(np.diff(grid, axis=axis), axis=-1).mean() for axis in (0, 1)])


def run_flas(statistics):
    """Return the seconds that vc_flas takes on the features of `statistics`, and its layout."""
    features = compute_layout_features(statistics)
    grid_json = json.dumps(features.reshape(-1, COLUMN_COUNT, features.shape[1]).tolist())
    command = [os.environ["FLAS_PYTHON"], "-I", "-c", FLAS_SCRIPT]
    return json.loads(subprocess.check_output(command, input=grid_json, text=True))


def report_layout(palettes):
    image_count = len(palettes)
    columns = compute_search_columns(PaletteBatch.from_palettes(palettes))
    statistics = compute_color_statistics(columns["codes"], columns["shares"])
    mean_colors = np.array([palette.weights @ palette.lab for palette in palettes])
    compute_layout = partial(compute_mosaic_layout, statistics, COLUMN_COUNT, image_count)
    (seconds,) = time_best_runs(compute_layout, rounds=ROUND_COUNT)
    print_result(f"Laying out {image_count:,} images", 1000 * seconds, " ms")
    layouts = {"colorcat": compute_layout()}
    if "FLAS_PYTHON" in os.environ:
        flas_seconds, layouts["`vc_flas`"] = run_flas(statistics)
        figure = f"Speed against `vc_flas`, {image_count:,} images"
        print_result(figure, flas_seconds / seconds, minimum=1)
    shuffled_distance = compute_neighbor_distance(mean_colors)
    for name, layout in layouts.items():
        print_result(
            f"Neighbors' difference in mean color over a shuffle's, {image_count:,} images: {name}",
            compute_neighbor_distance(mean_colors[layout]) / shuffled_distance,
            maximum=0.4 if name == "colorcat" else None,
        )


def main():
    palettes = read_palettes(parse_data_directory(__doc__) / "thumbnails.tar.gz")
    np.random.default_rng(0).shuffle(palettes)
    print_heading("The wall")
    for image_count in IMAGE_COUNTS:
        report_layout(palettes[:image_count])


if __name__ == "__main__":
    main()
