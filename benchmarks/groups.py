"""Cluster stability compared with scikit-learn, purity, and the recovery of planted themes.

color_fidelity.py measures the variance that the clusters explain.
"""

import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from benchmarks.harness import print_heading, print_result
from colorcat import Catalog
from tests.support.clusters import (
    cluster_vectors,
    encode_palettes,
    get_labels,
    make_planted_clusters,
)
from tools.datasets import parse_data_directory

SCENE_SETS = "wang", "holidays"
LABELED_SETS = "named/web", "garments"  # An image's directory is its color label.
TRIAL_COUNT = 12


def cluster_with_colorcat(vectors, k=8):
    return get_labels(cluster_vectors(vectors, k))


def cluster_with_scikit_learn(vectors, k=8):
    return KMeans(k, n_init=10, random_state=0).fit_predict(vectors.astype(np.float32))


def measure_stability(cluster_function, vectors, rng):
    """Return, for each trial, the percentage of `vectors` that stay in their cluster.

    A trial runs `cluster_function` before and after adding 1% of the rows, selected with `rng`.
    """
    final_labels, percentages = cluster_function(vectors), []
    for _ in range(TRIAL_COUNT):
        initial_rows = np.sort(rng.permutation(len(vectors))[len(vectors) // 101 :])
        overlaps = contingency_matrix(
            cluster_function(vectors[initial_rows]), final_labels[initial_rows]
        )
        percentages.append(
            100 * overlaps[linear_sum_assignment(-overlaps)].sum() / len(initial_rows)
        )
    return percentages


def report_stability(vector_sets):
    colorcat_scores, baseline_scores = (
        np.array(
            [
                measure_stability(cluster_function, vectors, np.random.default_rng(0))
                for vectors in vector_sets
            ]
        )
        for cluster_function in (cluster_with_colorcat, cluster_with_scikit_learn)
    )
    pass_rate, min_score = np.mean(colorcat_scores >= 95), colorcat_scores.min()
    summary = f"{pass_rate:.0%} of trials reach 95%, the worst {min_score:.0f}%"
    detail = f"{summary}; `KMeans`, best of ten starts: {baseline_scores.mean():.1f}%"
    print_result(
        "Kept together after 1% more images, k = 8",
        colorcat_scores.mean(),
        "%",
        minimum=95,
        detail=detail,
    )


def report_purity(name, groups):
    label_counts = [max(group.members.folders().values()) for group in groups]
    purity = 100 * sum(label_counts) / sum(group.size for group in groups)
    figure = f"`{name}`: members with their group's most frequent color label"
    print_result(figure, purity, "%", detail=f"{len(groups)} groups")


def report_planted_clusters():
    for cluster_count in 3, 7, 15:
        collections = [make_planted_clusters(cluster_count, 20, seed) for seed in range(5)]
        is_exact = [
            adjusted_rand_score(true_labels, cluster_with_colorcat(vectors, None)) == 1
            for vectors, true_labels in collections
        ]
        print_result(
            f"Finds exactly {cluster_count} planted themes",
            100 * np.mean(is_exact),
            "%",
            detail="5 sets",
        )


def main():
    data_directory = parse_data_directory(__doc__)
    directories = [data_directory / name for name in SCENE_SETS + LABELED_SETS]
    print_heading("Groups")
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        Catalog.open(Path(temporary_directory, "c.db")) as catalog,
    ):
        catalog.index(directories)
        listings = (catalog.list(within=directory) for directory in directories)
        report_stability(
            [encode_palettes([image.palette for image in images]) for images in listings]
        )
        for name in LABELED_SETS:
            report_purity(name, catalog.cluster(within=data_directory / name))
    report_planted_clusters()


if __name__ == "__main__":
    main()
