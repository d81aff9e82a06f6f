import numpy as np
import pytest

from colorcat.clustering.centers import Centers
from colorcat.clustering.partition import partition_images, sort_by_diversity
from colorcat.palette import Palette, PaletteBatch
from tests.support.clusters import encode_palettes, get_labels


def partition_palettes(palettes, k=None):
    def read_palettes(rows):
        return PaletteBatch.from_palettes([palettes[row] for row in rows])

    return partition_images(encode_palettes(palettes), read_palettes, k)


def test_partition_images_merges_equal_names_only_without_k():
    hex_colors = ["#0a1f44"] * 2 + ["#e01818"] * 5 + ["#f80808"] * 4
    palettes = [Palette.parse(hex_color) for hex_color in hex_colors]

    automatic_partition = partition_palettes(palettes)
    fixed_k_partition = partition_palettes(palettes, 3)

    assert automatic_partition.names == ["red", "navy"]
    assert [len(rows) for rows in automatic_partition.rows] == [9, 2]
    assert [len(rows) for rows in fixed_k_partition.rows] == [5, 4, 2]
    assert len(set(fixed_k_partition.names)) == 3


@pytest.mark.parametrize("base_count", [4, 400], ids=["themes", "continuum"])
def test_partition_images_returns_centers_that_reproduce_the_clusters(base_count):
    rng = np.random.default_rng(0)
    colors = rng.integers(0, 256, (base_count, 3, 3))[np.arange(400) % base_count]
    palettes = [Palette.from_colors(rgb, rng.uniform(1, 3, 3)) for rgb in colors]

    partition = partition_palettes(palettes)

    centers = Centers.decode(partition.centers.encode())
    assert centers.are_themes == (base_count == 4)
    np.testing.assert_array_equal(
        get_labels(centers.group_rows(encode_palettes(palettes))), get_labels(partition.rows)
    )


def test_sort_by_diversity_defers_similar_and_simultaneous_images():
    vectors = np.array([[0], [0.1], [1], [2], [3]], np.float32)
    capture_times = np.array(["NaT", "NaT", "2020-01-01", "2020-01-01T00:00:05", "NaT"], "M8[s]")

    assert sort_by_diversity(vectors, capture_times).tolist() == [0, 2, 4, 1, 3]
