"""Synthetic collections with known clusters."""

import numpy as np

from colorcat.analysis.pipeline import compute_palette
from colorcat.clustering.model_selection import find_centers
from colorcat.imaging.reader import read_sample
from colorcat.palette import Palette, PaletteBatch
from colorcat.retrieval.cluster_features import compute_cluster_vectors
from colorcat.retrieval.descriptors import SwatchFeatures

_GRID_COLORS = np.indices((3, 3, 3)).reshape(3, -1).T * 105 + 22


def make_planted_clusters(cluster_count, min_size, seed=0):
    """Return the vectors and labels of noisy three-color images in `cluster_count` clusters.

    Each cluster has a distinct main color and at least `min_size` images. `seed` seeds the noise.
    """
    rng = np.random.default_rng(seed)
    main_colors = rng.permutation(_GRID_COLORS)[:cluster_count]
    palettes, labels = [], []
    for label, main_color in enumerate(main_colors):
        colors = np.vstack([main_color, rng.integers(20, 236, (2, 3))])
        for _ in range(rng.integers(min_size, 2 * min_size)):
            stripes = np.repeat(
                colors + rng.normal(0, 6, (3, 3)), rng.multinomial(48, [0.55, 0.3, 0.15]), axis=0
            )
            pixels = stripes + rng.normal(0, rng.uniform(2, 8), (32, 48, 3))
            palettes.append(compute_palette(read_sample(pixels.clip(0, 255).astype(np.uint8))))
            labels.append(label)
    return encode_palettes(palettes), np.array(labels)


def make_product_palette(color, background="#ffffff", background_weight=4):
    """Return the palette of a `color` subject on `background`. The subject has a weight of 1."""
    swatches = Palette.from_colors([background, color], [background_weight, 1]).swatches.copy()
    swatches["subject"][0] = swatches["focus"][0] = 0
    return Palette(swatches.tobytes())


def encode_palettes(palettes):
    return compute_cluster_vectors(SwatchFeatures(PaletteBatch.from_palettes(palettes)))


def cluster_vectors(vectors, k=None, **options):
    """Cluster `vectors` with `find_centers` and its `k` and `options`, without merging by name.

    Return the row indices of each non-empty cluster, largest cluster first.
    """
    clusters = find_centers(vectors, k, **options).group_rows(vectors)
    return sorted(filter(len, clusters), key=len, reverse=True)


def get_labels(clusters):
    """Return each row's cluster index, given `clusters`, the row indices of each cluster."""
    labels = np.full(sum(map(len, clusters)), -1)
    for label, rows in enumerate(clusters):
        labels[rows] = label
    return labels
