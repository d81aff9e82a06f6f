"""Classification of an image's subject by the nearest of a set of label colors.

The score has two factors. The color naming model, which accounts for shadows and reflections,
selects the basic color. Color distance then selects among the label colors of that basic color.
"""

from collections.abc import Sequence

import numpy as np

from colorcat.analysis.color_naming.classifier import NamingModel, compute_name_logits, iter_chunks
from colorcat.analysis.color_naming.features import TERMS, WeightedColors, compute_naming_features
from colorcat.array_types import Float64Array, UInt8Array
from colorcat.color.basic_terms import get_flat_vote_fractions, rgb_to_lab_bin
from colorcat.color.conversions import srgb_to_perceptual
from colorcat.enums import ColorClass
from colorcat.palette import PaletteBatch
from colorcat.retrieval.pairwise import compute_squared_distances

_MAX_PAIRS_PER_BATCH = 50_000  # pairs of a palette and a label color
_HALF_SIMILARITY_DISTANCE = 3.0  # in the perceptual color space
_AXIS_WEIGHTS = np.array([0.8, 1, 1])  # Shading makes lightness less informative than a and b.
_PROBABILITY_FLOOR = 0.03  # for a basic color that neither the votes nor the model predict
# The next four values were chosen on product images, with seven sets of retail label colors.
_BASIC_COLOR_EXPONENT = 2.5  # the weight of the model's factor relative to the distance factor
_MAIN_COLOR_WEIGHT = 0.6  # `main_color` comes from the pixels, and the model only sees the palette.
_BLACK_EXPONENT = 4
_GRAY_EXPONENT = 8

_BLACK_INDEX, _GRAY_INDEX = TERMS.index(ColorClass.BLACK), TERMS.index(ColorClass.GRAY)


def score_label_colors(
    palettes: PaletteBatch,
    label_rgb: UInt8Array,
    main_colors: Sequence[ColorClass | None] | None = None,
    model: NamingModel | None = None,
) -> Float64Array:
    """Return a match score for each color in `label_rgb` and each subject in `palettes`.

    Args:
        palettes: The images' palettes, none of them empty.
        label_rgb: The sRGB label colors, shape (label_count, 3).
        main_colors: Each image's main color, if it is known.
        model: The color naming model, or None for the built-in one.

    Returns:
        Positive scores of shape (len(palettes), label_count).
    """
    memberships = _compute_basic_color_memberships(label_rgb)
    batch_size = max(_MAX_PAIRS_PER_BATCH // len(label_rgb), 1)
    scores = np.empty((len(palettes), len(label_rgb)))
    for index, batch in enumerate(iter_chunks(palettes, batch_size)):
        rows = slice(index * batch_size, (index + 1) * batch_size)
        colors = WeightedColors.from_palettes(batch)
        features, is_flat = compute_naming_features(colors)
        logits = compute_name_logits(features, is_flat, model)
        exp_logits = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities = exp_logits / exp_logits.sum(axis=1, keepdims=True)
        if main_colors:
            is_main_color = np.array(main_colors[rows])[:, None] == np.array(TERMS)
            probabilities += _MAIN_COLOR_WEIGHT * (is_main_color - probabilities)
        basic_color_scores = probabilities @ memberships + _PROBABILITY_FLOOR
        basic_color_scores[is_flat] = 1
        similarities = _compute_similarities(colors, label_rgb)
        scores[rows] = basic_color_scores**_BASIC_COLOR_EXPONENT * similarities
    return scores


def _compute_basic_color_memberships(label_rgb: UInt8Array) -> Float64Array:
    """Return the basic color memberships of `label_rgb`, in [0, 1], with shape (terms, labels).

    Black and navy objects appear dark gray in images, and dark gray has many votes for black and
    blue. To avoid false matches, a dark gray label counts only as gray if another label is darker.
    """
    vote_fractions = get_flat_vote_fractions()[:, rgb_to_lab_bin(label_rgb)].astype(np.float64)
    black_votes = vote_fractions[_BLACK_INDEX]
    black_votes *= (black_votes / (black_votes.max() or 1)) ** _BLACK_EXPONENT
    memberships: Float64Array = vote_fractions / vote_fractions.max(axis=0)
    memberships[:, vote_fractions.argmax(axis=0) == _GRAY_INDEX] **= _GRAY_EXPONENT
    return memberships


def _compute_similarities(colors: WeightedColors, label_rgb: UInt8Array) -> Float64Array:
    """Return the saliency-weighted similarity of each image's `colors` to each of `label_rgb`."""
    axis_scales = _AXIS_WEIGHTS / _HALF_SIMILARITY_DISTANCE
    squared_distances = compute_squared_distances(
        srgb_to_perceptual(colors.rgb) * axis_scales, srgb_to_perceptual(label_rgb) * axis_scales
    )
    similarities = (colors.weights[:, 2:] + 1e-6) / (1 + squared_distances)
    return np.asarray(np.add.reduceat(similarities, colors.offsets[:-1]), np.float64)
