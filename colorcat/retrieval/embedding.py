"""Embedding of palettes as int8 vectors, between which distance is Euclidean.

A vector has four parts. Transport measures how far colors must move to turn one image into the
other, and is unbounded. Presence (which colors occur), the subject's basic colors and texture have
fixed norms, so they only order images whose transport distance is small.

Catalogs store vectors, so a change here requires a new ALGORITHM_VERSION.
"""

from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from colorcat.array_types import Float64Array, Int8Array
from colorcat.color.basic_terms import get_shaded_vote_fractions
from colorcat.color.conversions import srgb_to_perceptual_planes
from colorcat.palette import Palette, PaletteBatch
from colorcat.retrieval.descriptors import SwatchFeatures, load_basis
from colorcat.retrieval.nearest_neighbors import (
    DIMENSIONS,
    DISTANCE_SCALE,
    STEPS_PER_LAB_UNIT,
    TEXTURE_START,
)

BATCH_SIZE = 128  # palettes per SwatchFeatures, whose arrays then fit the CPU cache

# A subject swatch's weight grows with its chroma, because a subject's grays are often glass, tires
# and shadows.
_DOUBLING_CHROMA, _MAX_CHROMA = 10, 28
_HALF_WEIGHT_AREA = 0.01  # Swatches this small are unstable between copies of an image.
_SALIENCY_RATIO = 20  # the weight of the subject's center relative to the background
_EDGE_DENSITY_RANGE = 0.03, 0.12  # the maximum of drawings, and the minimum of photographs


class _PartScales(NamedTuple):
    """The scale factor of the transport part, and each remaining part's norm in CIELAB units."""

    transport: float
    presence: float
    basic_colors: float
    texture: float


# Chosen by a parameter sweep with benchmarks/color_fidelity.py. Larger norms raise the neighbor
# error, and smaller ones lower the recall of a scene's other images.
_IMAGE_SCALES = _PartScales(transport=1, presence=11, basic_colors=6, texture=8)
# A subject's area in light and shade varies, and much of its texture is its outline.
_SUBJECT_SCALES = _PartScales(transport=0.3, presence=14, basic_colors=20, texture=6)


class Descriptors(NamedTuple):
    """The features of palettes before projection, with one row per palette."""

    quantiles: Float64Array
    color: Float64Array  # a histogram over the color anchors
    basic_colors: Float64Array  # the subject's weight in each basic color
    texture_by_color: Float64Array  # each texture feature near each coarse color anchor
    texture: Float64Array  # a histogram over the texture anchors
    edge_density: Float64Array  # from 0 for flat art to 1


class SplitDistance(NamedTuple):
    """The `total` distance between two images, and its `texture` component."""

    total: float
    texture: float


def embed_palettes(palettes: Sequence[Palette], *, subject: bool = False) -> Int8Array:
    """Return the vectors of `palettes`, with shape (len(palettes), DIMENSIONS).

    If `subject` is True, the vectors describe the subjects without their backgrounds.
    """
    batches = map(PaletteBatch.from_palettes, batched(palettes, BATCH_SIZE, strict=False))
    vectors = (compute_vectors(SwatchFeatures(batch), subject=subject) for batch in batches)
    return np.vstack([np.empty((0, DIMENSIONS), np.int8), *vectors])


def split_distance(a: Palette, b: Palette, *, subject: bool = False) -> SplitDistance:
    """Return the distance between `a` and `b`, without their backgrounds if `subject`.

    The total is 0 for equal palettes, and above 1 for opposite colors. The texture component is the
    total times the texture dimensions' fraction of the squared distance.
    """
    vector_a, vector_b = embed_palettes([a, b], subject=subject).astype(np.float64)
    squared_differences = np.square(vector_a - vector_b)
    total_distance = float(np.sqrt(squared_differences.sum()) / DISTANCE_SCALE)
    texture_fraction = squared_differences[TEXTURE_START:].sum() / max(squared_differences.sum(), 1)
    return SplitDistance(total_distance, total_distance * float(texture_fraction))


def compute_vectors(features: SwatchFeatures, *, subject: bool) -> Int8Array:
    """Return the vector of each palette of `features`, without its background if `subject`."""
    basis, descriptors = load_basis(), compute_descriptors(features, subject=subject)
    scales = _SUBJECT_SCALES if subject else _IMAGE_SCALES
    texture = np.hstack([descriptors.texture_by_color, descriptors.texture]) - basis["texture_mean"]
    # A flat image is equidistant from all textures, so only color ranks its matches.
    texture_gain = np.interp(descriptors.edge_density, _EDGE_DENSITY_RANGE, (0, 1))
    return quantize_parts(
        project_quantiles(descriptors.quantiles) * scales.transport,
        project_presence(descriptors.color) * scales.presence,
        normalize_rows(descriptors.basic_colors) * scales.basic_colors,
        normalize_rows(np.matvec(basis["texture_axes"], texture)) * texture_gain * scales.texture,
        np.sqrt(1 - texture_gain**2) * scales.texture,
    )


def compute_descriptors(features: SwatchFeatures, *, subject: bool = False) -> Descriptors:
    """Return the descriptors of the palettes of `features`, without backgrounds if `subject`."""
    swatches, palette_indices = features.palettes.swatches, features.palettes.palette_indices

    def normalize_weights(weights: Float64Array) -> Float64Array:
        return np.asarray(weights / np.bincount(palette_indices, weights)[palette_indices])

    # The background keeps some weight, so that a copy stays close if it is segmented differently.
    base_saliency = (
        1e-3 * swatches["subject"] if subject else (255 - swatches["frame"]) / _SALIENCY_RATIO
    )
    saliency_weights = normalize_weights(swatches["weight"] * (base_saliency + swatches["focus"]))
    chroma = np.hypot(*srgb_to_perceptual_planes(swatches["rgb"], np.float32)[1:])
    chroma_factors = 1 + np.minimum(chroma, _MAX_CHROMA) / _DOUBLING_CHROMA
    chroma_weights = normalize_weights(saliency_weights * chroma_factors)
    if subject:
        areas = color_weights = chroma_weights
    else:
        areas = features.palettes.compute_weights()
        color_weights = normalize_weights(areas**2 / (areas + _HALF_WEIGHT_AREA))
    sqrt_histograms = np.sqrt(features.compute_color_histograms(color_weights))
    votes = get_shaded_vote_fractions().T[features.bin_ids]
    basic_colors = features.compute_means(chroma_weights, votes)
    texture_weights = normalize_weights(np.sqrt(color_weights))
    return Descriptors(
        quantiles=features.compute_quantiles(areas),
        # In a scene, a color's presence is more informative than its area.
        color=sqrt_histograms if subject else np.sqrt(sqrt_histograms),
        # Squaring emphasizes the subject's dominant basic color.
        basic_colors=np.square(basic_colors) if subject else basic_colors,
        texture_by_color=features.compute_texture_by_color(saliency_weights),
        texture=np.sqrt(features.compute_texture_histograms(texture_weights)),
        edge_density=features.compute_means(color_weights, swatches["traits"][:, :1] / 255),
    )


def project_quantiles(quantiles: Float64Array) -> Float64Array:
    """Project each row of `quantiles` on TRANSPORT_DIMENSIONS orthonormal axes."""
    return np.asarray(np.matvec(load_basis()["transport_axes"], quantiles))


def project_presence(color_histograms: Float64Array) -> Float64Array:
    """Project each row of `color_histograms` on the color axes, as a centered unit vector."""
    projections = normalize_rows(np.matvec(load_basis()["color_axes"], color_histograms))
    return normalize_rows(projections - load_basis()["color_mean"])


def quantize_parts(*parts: NDArray[np.number]) -> Int8Array:
    """Concatenate `parts`, given in CIELAB units, and quantize the result to int8."""
    return np.rint(np.hstack(parts) * STEPS_PER_LAB_UNIT).clip(-127, 127).astype(np.int8)


def normalize_rows(rows: Float64Array) -> Float64Array:
    """Return `rows` scaled to unit length. A row of zeros is unchanged."""
    return np.asarray(rows / np.sqrt(np.vecdot(rows, rows) + 1e-12)[:, None])
