"""The int8 color feature vectors used to cluster images.

A vector has five parts: the transport coordinates, the weight of each basic color, a grayscale
flag, a studio background flag, and color presence. Catalogs store these vectors, so a change here
requires a new ALGORITHM_VERSION.
"""

import numpy as np
from numpy.typing import NDArray

from colorcat.array_types import (
    BoolArray,
    Float32Array,
    Float64Array,
    IndexArray,
    Int8Array,
    UInt16Array,
)
from colorcat.color.basic_terms import get_flat_vote_fractions, get_shaded_vote_fractions
from colorcat.enums import ColorClass
from colorcat.retrieval.descriptors import SwatchFeatures
from colorcat.retrieval.embedding import project_presence, project_quantiles, quantize_parts
from colorcat.retrieval.nearest_neighbors import STEPS_PER_LAB_UNIT, TRANSPORT_DIMENSIONS

CLUSTER_DIMENSIONS = 64
_GRAYSCALE_INDEX = TRANSPORT_DIMENSIONS + len(ColorClass)
_STUDIO_INDEX = _GRAYSCALE_INDEX + 1
PRESENCE_START = _STUDIO_INDEX + 1

IS_RARE_COLOR = np.isin(list(ColorClass), ["red", "orange", "yellow", "purple", "pink"])

# The norms of the parts, in CIELAB units. A larger norm for the basic colors gives purer clusters,
# which explain less of the pixels' variance. Hues that are rare in photographs lose little variance
# when separated. The values balance benchmarks/color_fidelity.py against contact sheets.
_SCENE_COLOR_NORMS = np.where(IS_RARE_COLOR, 15, 4).astype(np.float32)
_SUBJECT_COLOR_NORM = 14
_STUDIO_NORM = 34
_PRESENCE_NORM = 5
_GRAYSCALE_NORM = 26  # exceeds the distance between neighboring low-chroma clusters

# In a scene, the weight of a rare hue rises from 10% to 100% over this range. Below the range, such
# a hue is usually skin or a color cast.
_VIVID_CHROMA_RANGE = 18, 42
_SALIENT_HUE_GAIN = 2.5  # A red bus makes a gray street a red image.
_BROWN_CHROMA_RANGE = 38, 52  # Above this range, brown is a shaded yellow or orange.
_MAX_GRAYSCALE_CHROMA = 3  # JPEG noise in a gray image stays below this.
# People name an image by its vivid parts, so a swatch's weight in the basic colors grows with its
# chroma. Without the maximum, a small accent would outweigh all other swatches.
_DOUBLING_CHROMA, _MAX_CHROMA = 45, 60

# A studio background is neutral, and either white, or light and without texture.
_MIN_WHITE_LIGHTNESS, _MAX_WHITE_CHROMA = 92, 6
_MIN_GRAY_LIGHTNESS, _MAX_GRAY_CHROMA = 55, 10
_MAX_BACKGROUND_EDGE_DENSITY = 70  # of 255
_WHITE_AREA_RANGE = 0.2, 0.3  # fractions of the image at which discounting starts and saturates
_GRAY_AREA_RANGE = 0.66, 0.72  # fractions of the background, set high to exclude skies
_MAX_BACKGROUND_DISCOUNT = 0.995  # The remainder keeps an all-white image's weights positive.


class SalientColors:
    """The swatches of `features`, weighted by area, without a studio background.

    Attributes:
        lab: Each swatch's color in CIELAB.
        chroma: Each swatch's chroma.
        weights: Each swatch's weight, summing to 1 within a palette.
        memberships: Each swatch's membership in each ColorClass, (len(ColorClass), swatch_count).
        white_scores: For each image, from 0 for a scene to 1 for a subject on white.
        studio_scores: For each image, from 0 for a scene to 1 for a subject on white or flat gray.
        is_grayscale: For each image, True if it is a scene without color. It is False for a black
            product on white, which belongs with other black products.

    If `subject` is True, only the subjects have weight, and the last three attributes are zero.
    """

    def __init__(self, features: SwatchFeatures, *, subject: bool) -> None:
        self.palettes = palettes = features.palettes
        self._palette_indices = palettes.palette_indices
        self.lab = features.lab
        self.chroma = np.sqrt(np.square(self.lab[:, 1]) + np.square(self.lab[:, 2]))
        self.memberships = _compute_memberships(features.bin_ids, self.chroma)
        self.white_scores, self.studio_scores = self._score_backgrounds() * (not subject)
        areas = palettes.compute_weights(subject=subject)
        is_neutral = self.sum_by_image(areas * (self.chroma > _MAX_GRAYSCALE_CHROMA)) < 0.01
        self.is_grayscale: BoolArray = is_neutral & (self.studio_scores < 1) & (not subject)
        self.weights = self._compute_weights(areas)

    def sum_by_image(self, values: Float64Array) -> Float64Array:
        """Sum the per-swatch `values` within each palette.

        Shape (swatch_count,) gives (palette_count,), and (n, swatch_count) gives
        (palette_count, n).
        """
        if values.ndim > 1:
            return np.column_stack([self.sum_by_image(row) for row in values])
        return np.bincount(self._palette_indices, values, len(self.palettes)).astype(np.float64)

    def compute_basic_color_weights(self) -> Float64Array:
        """Return each swatch's weight in each ColorClass, emphasizing vivid, salient hues."""
        vividness = np.interp(self.chroma, _VIVID_CHROMA_RANGE, (0.1, 1))
        chroma_gains = 1 + (np.minimum(self.chroma, _MAX_CHROMA) / _DOUBLING_CHROMA) ** 2
        weights = self.memberships * self.weights * chroma_gains
        saliency = self.palettes.swatches["focus"] / 255
        scene_gains = vividness * (1 + _SALIENT_HUE_GAIN * vividness * saliency)
        studio_scores = self.studio_scores[self._palette_indices]
        weights[IS_RARE_COLOR] *= scene_gains * (1 - studio_scores) + studio_scores
        return weights

    def _score_backgrounds(self) -> Float64Array:
        swatches, lightness = self.palettes.swatches, self.lab[:, 0]
        areas = self.palettes.compute_pixel_weights() * (1 - swatches["subject"] / 255)
        is_white = (lightness > _MIN_WHITE_LIGHTNESS) & (self.chroma < _MAX_WHITE_CHROMA)
        is_gray = (lightness > _MIN_GRAY_LIGHTNESS) & (self.chroma < _MAX_GRAY_CHROMA)
        is_smooth = swatches["traits"][:, 0] < _MAX_BACKGROUND_EDGE_DENSITY
        white_areas = self.sum_by_image(areas * is_white)
        gray_areas = self.sum_by_image(areas * is_gray * is_smooth)
        background_areas = np.maximum(self.sum_by_image(areas), _WHITE_AREA_RANGE[1])
        white_scores = np.interp(white_areas, _WHITE_AREA_RANGE, (0, 1))
        gray_scores = np.interp(gray_areas / background_areas, _GRAY_AREA_RANGE, (0, 1))
        return np.array([white_scores, np.maximum(white_scores, gray_scores)])

    def _compute_weights(self, areas: Float64Array) -> Float64Array:
        # Saliency is highest at the center of a product, and low on the model who wears it.
        saliency = (self.palettes.swatches["focus"] / 255) ** 2
        max_discounts = _MAX_BACKGROUND_DISCOUNT * self.studio_scores[self._palette_indices]
        weights = areas * (1 - max_discounts * (1 - saliency))
        return np.asarray(weights / self.sum_by_image(weights)[self._palette_indices])


def compute_cluster_vectors(features: SwatchFeatures, *, subject: bool = False) -> Int8Array:
    """Return a cluster vector per palette of `features`, without its background if `subject`."""
    colors = SalientColors(features, subject=subject)
    # Squaring emphasizes the dominant basic color.
    basic_color_weights = np.square(colors.sum_by_image(colors.compute_basic_color_weights()))
    basic_color_weights /= np.linalg.norm(basic_color_weights, axis=1, keepdims=True) + 1e-12
    presence = project_presence(np.sqrt(np.sqrt(features.compute_color_histograms(colors.weights))))
    isolation_scores = np.maximum(colors.studio_scores[:, None], subject)
    return quantize_parts(
        project_quantiles(features.compute_quantiles(colors.weights)),
        basic_color_weights * _compute_color_norms(isolation_scores),
        colors.is_grayscale[:, None] * _GRAYSCALE_NORM,
        isolation_scores * _STUDIO_NORM,
        presence[:, : CLUSTER_DIMENSIONS - PRESENCE_START] * _PRESENCE_NORM,
    )


def find_dominant_colors(vectors: Int8Array) -> IndexArray:
    """Return the index in ColorClass of the dominant basic color of each of `vectors`.

    The index is len(ColorClass) for a grayscale image.
    """
    isolation_scores = vectors[:, [_STUDIO_INDEX]] / np.float32(_STUDIO_NORM * STEPS_PER_LAB_UNIT)
    color_norms = _compute_color_norms(isolation_scores)
    basic_color_weights = vectors[:, TRANSPORT_DIMENSIONS:_GRAYSCALE_INDEX] / color_norms
    is_grayscale = vectors[:, _GRAYSCALE_INDEX] > _GRAYSCALE_NORM * STEPS_PER_LAB_UNIT / 2
    return np.where(is_grayscale, len(ColorClass), basic_color_weights.argmax(axis=1))


def _compute_color_norms(isolation_scores: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return each basic color's norm. `isolation_scores` are 0 for a scene and 1 for a subject."""
    return _SCENE_COLOR_NORMS + isolation_scores * (_SUBJECT_COLOR_NORM - _SCENE_COLOR_NORMS)


def _compute_memberships(bin_ids: UInt16Array, chroma: Float64Array) -> Float32Array:
    votes = get_flat_vote_fractions().take(bin_ids, axis=1)
    votes += get_shaded_vote_fractions().take(bin_ids, axis=1)
    # Cubing emphasizes the leading term, so that a dull green does not count as partly brown.
    votes *= votes * votes
    brown_index = list(ColorClass).index(ColorClass.BROWN)
    votes[brown_index] *= np.interp(chroma, _BROWN_CHROMA_RANGE, (1, 0.01))
    return np.asarray(votes / votes.sum(axis=0))
