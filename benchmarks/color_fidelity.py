"""Color fidelity of `similar` and `cluster`, measured on pixels, against an HSV histogram.

The reference distance is the sliced Wasserstein distance between two images' CIELAB pixels. It
shares no code with colorcat, which is called through its public API only.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.color import deltaE_ciede2000, rgb2lab
from sklearn.cluster import KMeans
from sklearn.metrics import euclidean_distances

from benchmarks.harness import print_heading, print_result
from colorcat import Catalog, Palette, compare, extract_palette
from tools.datasets import list_images, parse_data_directory

SAMPLE_SIZE = 48, 48
LAB_WEIGHTS = 0.5, 1, 1
DIRECTION_COUNT = 24
QUANTILE_COUNT = 32
NEIGHBOR_COUNT = 10
MAX_QUERY_COUNT = 500
CLUSTER_COUNTS = None, 8, 12, 20  # None lets `cluster` choose k.
# The standard deviations of noise in sRGB values and in log weights, and the colors to drop
JITTERS = {
    "colors": (16, 0, 0),
    "colors and weights": (10, 0.25, 0),
    "colors slightly, weights heavily": (6, 0.5, 0),
    "colors, one dropped": (10, 0, 1),
}
LIST_COUNT, LIST_LENGTH = 120, 5
CANDIDATE_COUNT = 8  # `compare` is slow, so it ranks only the baseline's top matches.


def create_directions():
    """Return unit vectors on a Fibonacci spiral over a hemisphere, (DIRECTION_COUNT, 3)."""
    steps = np.arange(DIRECTION_COUNT) + 0.5
    heights, angles = steps / DIRECTION_COUNT, steps * np.pi * (3 - np.sqrt(5))
    radii = np.sqrt(1 - heights**2)
    return np.column_stack([heights, radii * np.cos(angles), radii * np.sin(angles)])


def compute_quantile_table(image):
    """Return the quantiles of the CIELAB pixels of `image` along DIRECTION_COUNT directions.

    The Euclidean distance between two results is the sliced Wasserstein distance.
    """
    lab = rgb2lab(np.asarray(image.resize(SAMPLE_SIZE, Image.Resampling.NEAREST)))
    projections = np.sort(create_directions() @ (lab.reshape(-1, 3) * LAB_WEIGHTS).T)
    quantiles = projections.reshape(DIRECTION_COUNT * QUANTILE_COUNT, -1).mean(axis=1)
    return quantiles / np.sqrt(quantiles.size)


def compute_hsv_histogram(image):
    """Return the square-rooted 18×4×4 HSV histogram of `image`, for Hellinger distances."""
    hue, saturation, value = np.asarray(image.convert("HSV"), np.int32).reshape(-1, 3).T
    bins = (hue * 18 // 256 * 4 + saturation // 64) * 4 + value // 64
    return np.sqrt(np.bincount(bins, minlength=288) / len(bins))


def describe_pixels(paths):
    """Return the quantile tables and the HSV histograms of the images at `paths`."""
    quantile_tables, histograms = [], []
    for path in paths:
        with Image.open(path) as file:
            image = file.convert("RGB")
        quantile_tables.append(compute_quantile_table(image))
        histograms.append(compute_hsv_histogram(image))
    return np.array(quantile_tables, np.float32), np.array(histograms, np.float32)


def rank_rows(vectors, query_rows):
    """Return, for each of `query_rows`, all remaining rows of `vectors`, nearest first."""
    distances = euclidean_distances(vectors[query_rows], vectors)
    distances[np.arange(len(query_rows)), query_rows] = -1
    return distances.argsort(axis=1)[:, 1:]


def compute_neighbor_error(quantile_tables, query_rows, rankings):
    """Return the mean distance in `quantile_tables` from `query_rows` to their nearest matches.

    Only the first NEIGHBOR_COUNT matches in each row of `rankings` are included.
    """
    neighbors = quantile_tables[rankings[:, :NEIGHBOR_COUNT]]
    return float(np.linalg.norm(neighbors - quantile_tables[query_rows, None], axis=2).mean())


def compute_mean_average_precision(vectors, labels, query_rows):
    """Return the mean average precision, in percent, of queries by `query_rows` of `vectors`.

    A match is relevant if its entry in `labels` equals the query's.
    """
    is_relevant = labels[rank_rows(vectors, query_rows)] == labels[query_rows, None]
    precisions = is_relevant.cumsum(axis=1) / np.arange(1, len(labels))
    return 100 * np.mean((precisions * is_relevant).sum(axis=1) / is_relevant.sum(axis=1))


def compute_explained_variance(quantile_tables, labels):
    """Return the between-cluster fraction of the variance of `quantile_tables`, given `labels`."""
    clusters = (quantile_tables[labels == label] for label in np.unique(labels))
    within_cluster_variance = sum(len(cluster) * cluster.var(axis=0).sum() for cluster in clusters)
    return float(
        1 - within_cluster_variance / (len(quantile_tables) * quantile_tables.var(axis=0).sum())
    )


def report_neighbor_error(catalog, images, quantile_tables, histograms):
    row_by_id = {image.id: row for row, image in enumerate(images)}
    query_rows = np.arange(0, len(images), max(1, len(images) // MAX_QUERY_COUNT))
    matches = (catalog.similar(images[row], NEIGHBOR_COUNT) for row in query_rows)
    rankings = np.array([[row_by_id[match.id] for match in ranking] for ranking in matches])
    error = compute_neighbor_error(quantile_tables, query_rows, rankings)
    baseline_error = compute_neighbor_error(
        quantile_tables, query_rows, rank_rows(histograms, query_rows)
    )
    detail = f"{error:.2f} against {baseline_error:.2f}"
    print_result(
        "Neighbor error over the baseline's", error / baseline_error, maximum=0.9, detail=detail
    )


def report_explained_variance(catalog, images, quantile_tables, histograms):
    for k in CLUSTER_COUNTS:
        groups = catalog.cluster(k)
        label_by_id = {
            image.id: label for label, group in enumerate(groups) for image in group.members
        }
        labels = np.array([label_by_id[image.id] for image in images])
        baseline_labels = KMeans(len(groups), n_init=3, random_state=0).fit_predict(histograms)
        variance = compute_explained_variance(quantile_tables, labels)
        baseline_variance = compute_explained_variance(quantile_tables, baseline_labels)
        figure = f"Explained variance over the baseline's, k = {k or f'{len(groups)} (chosen)'}"
        detail = f"{variance:.1%} against {baseline_variance:.1%}"
        print_result(figure, variance / baseline_variance, minimum=1.12, detail=detail)


def report_scene_retrieval(images, vectors, histograms):
    labels = np.array([Path(image.path).parent.name for image in images])
    query_rows = np.flatnonzero([Path(image.path).stem.endswith("00") for image in images])
    precision = compute_mean_average_precision(vectors, labels, query_rows)
    baseline_precision = compute_mean_average_precision(histograms, labels, query_rows)
    print_result("Mean average precision", precision, "%", minimum=round(baseline_precision, 1))


def report_list_retrieval(name, color_lists):
    """Report how often a jittered copy of each of `color_lists` ranks its original first.

    `name` describes the lists in the output.
    """
    rng, originals = np.random.default_rng(0), list(map(Palette.from_colors, color_lists))
    for jitter_name, (color_noise, weight_noise, dropped_count) in JITTERS.items():
        hit_count = baseline_hit_count = 0
        for index, rgb in enumerate(color_lists):
            rgb = rng.permutation(rgb + rng.normal(0, color_noise, rgb.shape))[dropped_count:]
            variant = Palette.from_colors(
                rgb.clip(0, 255), rng.lognormal(0, weight_noise, len(rgb))
            )
            pairs = np.broadcast_arrays(variant.lab[:, None], rgb2lab(color_lists)[:, None])
            differences = deltaE_ciede2000(*pairs)
            ranking = (differences.min(1).mean(1) + differences.min(2).mean(1)).argsort()
            candidates = ranking[:CANDIDATE_COUNT]
            distances = [compare(variant, originals[row]).distance for row in candidates]
            hit_count += candidates[np.argmin(distances)] == index
            baseline_hit_count += ranking[0] == index
        recall, baseline_recall = 100 * np.array([hit_count, baseline_hit_count]) / len(originals)
        figure = f"Original first for {name} with jittered {jitter_name}"
        print_result(figure, recall, "%", minimum=baseline_recall)


def report_color_lists(data_directory):
    print_heading("Lists of colors, against the mean CIEDE2000 to the nearest color, both ways")
    palettes = json.loads((data_directory / "designer-palettes/palettes.json").read_text())
    rgb_lists = (Palette.from_colors(colors).rgb for colors in palettes.values())
    color_lists = [rgb[:LIST_LENGTH] for rgb in rgb_lists if len(rgb) >= LIST_LENGTH]
    report_list_retrieval("a designer's palette", np.array(color_lists))
    files = list_images(data_directory / "wang")
    rgb_lists = (
        extract_palette(file, LIST_LENGTH).rgb for file in files[:: len(files) // LIST_COUNT]
    )
    report_list_retrieval("a photograph's palette", np.array(list(rgb_lists)))


def report_data_set(directory, catalog_directory, *, has_scenes=False):
    print_heading(f"Color fidelity on `{directory.name}`, against an 18×4×4 HSV histogram")
    with Catalog.open(catalog_directory / f"{directory.name}.db") as catalog:
        catalog.index(directory)
        listing = catalog.list()
        images = list(listing)
        quantile_tables, histograms = describe_pixels(listing.paths())
        report_neighbor_error(catalog, images, quantile_tables, histograms)
        if has_scenes:
            report_scene_retrieval(images, listing.vectors(), histograms)
        report_explained_variance(catalog, images, quantile_tables, histograms)


def main():
    data_directory = parse_data_directory(__doc__)
    report_color_lists(data_directory)
    with tempfile.TemporaryDirectory() as directory_name:
        temporary_directory = Path(directory_name)
        report_data_set(data_directory / "wang", temporary_directory)
        report_data_set(data_directory / "holidays", temporary_directory, has_scenes=True)
        thumbnail_directory = temporary_directory / "thumbnails"
        shutil.unpack_archive(
            data_directory / "thumbnails.tar.gz", thumbnail_directory, filter="data"
        )
        report_data_set(thumbnail_directory, temporary_directory)


if __name__ == "__main__":
    main()
