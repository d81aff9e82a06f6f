import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from colorcat.clustering.kmeans import sort_by_distance_from_mean
from colorcat.clustering.model_selection import find_outliers
from colorcat.errors import InvalidValueError
from colorcat.palette import Palette
from tests.support.clusters import (
    cluster_vectors,
    encode_palettes,
    get_labels,
    make_planted_clusters,
    make_product_palette,
)


def compute_squared_deviations(vectors):
    return np.square(vectors - vectors.mean(axis=0)).sum(axis=1)


def make_random_vectors(row_count):
    rng = np.random.default_rng(0)
    return encode_palettes(
        [Palette.from_colors(rng.integers(0, 256, (3, 3)), [6, 3, 1]) for _ in range(row_count)]
    )


@pytest.mark.parametrize("cluster_count", [2, 3, 7, 15])
@pytest.mark.parametrize("min_size", [3, 25])
def test_find_centers_recovers_planted_clusters_without_k(cluster_count, min_size):
    vectors, true_labels = make_planted_clusters(cluster_count, min_size, seed=cluster_count)

    assert adjusted_rand_score(true_labels, get_labels(cluster_vectors(vectors))) == 1


def test_find_centers_matches_scikit_learn_inertia():
    vectors = make_random_vectors(12_000)

    clusters = cluster_vectors(vectors, 12)

    inertia = sum(compute_squared_deviations(vectors[rows]).sum() for rows in clusters)
    assert inertia < 1.02 * KMeans(12, random_state=0).fit(vectors).inertia_
    assert np.array_equal(get_labels(clusters), get_labels(cluster_vectors(vectors, 12)))


def test_find_centers_is_stable_when_rows_are_added():
    vectors, stable_fractions = make_random_vectors(3030), []
    new_labels = get_labels(cluster_vectors(vectors, 8))

    for added_rows in np.arange(150).reshape(5, 30):
        old_labels = get_labels(cluster_vectors(np.delete(vectors, added_rows, axis=0), 8))
        overlaps = contingency_matrix(old_labels, np.delete(new_labels, added_rows))
        stable_fractions.append(overlaps[linear_sum_assignment(-overlaps)].sum() / len(old_labels))

    assert np.median(stable_fractions) > 0.95


def test_find_centers_derives_k_from_row_count():
    vectors = make_random_vectors(1040)

    cluster_counts = [
        len(cluster_vectors(vectors[:row_count])) for row_count in range(1000, 1041, 20)
    ]

    # 1.6 times the cube root is 16. Minority colors can add a few.
    assert 16 <= min(cluster_counts) <= max(cluster_counts) <= min(cluster_counts) + 2


def test_find_centers_handles_more_duplicates_than_sample_size():
    vectors = make_planted_clusters(2, 3)[0][[0] * 30_000 + [-1] * 20_000]

    assert [len(rows) for rows in cluster_vectors(vectors)] == [30_000, 20_000]


def test_group_rows_sorts_rows_by_distance():
    vectors, _ = make_planted_clusters(4, 10)

    clusters = cluster_vectors(vectors, 4)

    assert np.all(
        np.diff(compute_squared_deviations(vectors[sort_by_distance_from_mean(vectors)])) > -0.1
    )
    for members in (vectors[rows] for rows in clusters):
        squared_distances = np.square(members - members.mean(axis=0).round()).sum(axis=1)
        assert np.all(np.diff(np.sqrt(squared_distances)) > -1)


@pytest.mark.parametrize(
    ("rows", "k", "sizes"),
    [
        ([], None, []),
        ([0], None, [1]),
        ([0], 5, [1]),
        ([0] * 30, None, [30]),
        ([0] * 30, 4, [30]),
        ([0, 0, 1, 2], 5000, [2, 1, 1]),
        ([0, 0, 0, -1, -1], None, [3, 2]),
    ],
)
def test_find_centers_handles_tiny_and_duplicate_inputs(rows, k, sizes):
    vectors = make_planted_clusters(2, 3)[0][rows]

    assert [len(rows) for rows in cluster_vectors(vectors, k)] == sizes


@pytest.mark.parametrize("options", [{"k": 0}, {"k": 1001}, {"seed": -1}])
def test_find_centers_rejects_invalid_options(options):
    with pytest.raises(InvalidValueError):
        cluster_vectors(np.zeros((2000, 64), np.int8), **options)


def test_find_outliers_ranks_isolated_row_first():
    vectors, true_labels = make_planted_clusters(4, 40)
    vectors_with_outlier = np.vstack([vectors[true_labels < 3], vectors[-1:]])

    assert find_outliers(vectors_with_outlier, 3)[0] == len(vectors_with_outlier) - 1


def test_find_centers_separates_vivid_minorities_and_grayscale():
    rng = np.random.default_rng(0)
    low_chroma_colors = rng.integers(40, 200, (4000, 4, 1)) + rng.integers(-20, 20, (4000, 4, 3))
    colors = [*low_chroma_colors, *rng.integers(20, 230, (24, 4, 1)).repeat(3, axis=2)]
    for vivid_color in (210, 25, 30), (250, 220, 30), (130, 50, 190):
        colors += [
            [vivid_color, vivid_color, *other_colors[:2]] for other_colors in low_chroma_colors[:24]
        ]

    clusters = cluster_vectors(encode_palettes([Palette.from_colors(rgb) for rgb in colors]))

    categories = np.repeat(np.arange(5), [4000, 24, 24, 24, 24])
    assert all(len(set(categories[rows])) == 1 for rows in clusters)


def test_find_centers_groups_products_regardless_of_background():
    palettes = [
        make_product_palette(color, background, background_weight)
        for color in ("#c02020", "#101010", "#505860")
        for background in ("#ffffff", "#c8c8c8")
        for background_weight in (1, 9)
    ]

    clusters = cluster_vectors(encode_palettes(palettes), 3)

    assert sorted(map(sorted, clusters)) == np.arange(12).reshape(3, 4).tolist()
