import subprocess
import sys

import numpy as np
import pytest
from skimage.color import rgb2lab

from colorcat.retrieval.mosaic import compute_mosaic_layout, find_representatives
from colorcat.retrieval.sorting import compute_color_statistics
from tests.support.search import build_color_columns


def make_random_statistics(image_count):
    """Return the statistics and mean CIELAB colors of `image_count` three-color images."""
    rng = np.random.default_rng(image_count)
    rgb = rng.integers(256, size=(image_count, 3, 3))
    weights = rng.dirichlet(np.ones(3), image_count)
    mean_lab = (rgb2lab(rgb / 255) * weights[..., None]).sum(axis=1)
    return compute_color_statistics(*build_color_columns(rgb, weights)), mean_lab


def compute_neighbor_distance(colors, column_count):
    horizontal_distances = np.linalg.norm(np.diff(colors, axis=0), axis=1)
    horizontal_distances = np.delete(horizontal_distances, np.s_[column_count - 1 :: column_count])
    vertical_distances = np.linalg.norm(colors[column_count:] - colors[:-column_count], axis=1)
    return np.concatenate([horizontal_distances, vertical_distances]).mean()


@pytest.mark.parametrize(
    ("image_count", "column_count"), [(900, 30), (1003, 50), (700, 7), (500, 100)]
)
def test_compute_mosaic_layout_reduces_neighbor_distance(image_count, column_count):
    statistics, mean_lab = make_random_statistics(image_count)

    layout = compute_mosaic_layout(statistics, column_count, 10_000)

    shuffled_distance = compute_neighbor_distance(mean_lab, column_count)
    assert compute_neighbor_distance(mean_lab[layout], column_count) < 0.4 * shuffled_distance
    np.testing.assert_array_equal(layout, compute_mosaic_layout(statistics, column_count, 10_000))


@pytest.mark.parametrize("column_count", [1, 2, 5, 10**9])
@pytest.mark.parametrize("image_count", [1, 3, 4, 5, 22])
def test_compute_mosaic_layout_contains_each_image_once(image_count, column_count):
    statistics, _ = make_random_statistics(image_count)

    assert sorted(compute_mosaic_layout(statistics, column_count, 100)) == list(range(image_count))


def test_compute_mosaic_layout_is_empty_without_images():
    statistics = compute_color_statistics(np.zeros((0, 16), np.uint16), np.zeros((0, 16), np.uint8))

    assert len(compute_mosaic_layout(statistics, 50, 100)) == 0


def test_find_representatives_assigns_equal_counts_of_similar_images():
    statistics, mean_lab = make_random_statistics(2050)

    tiles = compute_mosaic_layout(statistics, 20, 400)
    representatives = find_representatives(statistics, 400)

    tile_indices, represented_counts = np.unique(representatives, return_counts=True)
    assert sorted(tiles) == tile_indices.tolist()
    assert (len(tile_indices), set(represented_counts)) == (400, {5, 6})
    np.testing.assert_array_equal(representatives[tile_indices], tile_indices)
    color_errors = np.linalg.norm(mean_lab - mean_lab[representatives], axis=1)
    assert color_errors.mean() < 0.3 * compute_neighbor_distance(mean_lab, 20)


def test_sorting_and_mosaic_import_no_heavy_modules():
    code = "import sys, colorcat.retrieval.sorting, colorcat.retrieval.mosaic; print(*sys.modules)"

    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"numba", "numpy.random", "scipy", "PIL"} & set(modules)
