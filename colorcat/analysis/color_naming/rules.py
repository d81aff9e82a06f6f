"""Rules applied to the naming model's output: rejected main colors, and secondary names.

The model also receives the background's colors and was trained on few types of objects, so the
rules reject a main color that the subject's colors contradict. The thresholds were chosen on
labeled images of cars, garments and other objects, and by viewing the images that a rule renames.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from colorcat.analysis.color_naming.features import (
    BACKGROUND_VOTES,
    GRAYS,
    IS_SCENE,
    LEADING_FRACTIONS,
    MIN_TEAL_RATIO,
    SUBJECT_FRACTION,
    SUMMARY_SIZE,
    TEAL,
    TERMS,
    VIVID_VOTES,
    VOTES,
)
from colorcat.array_types import BoolArray, Float32Array, Float64Array, IndexArray
from colorcat.enums import ColorClass

type ColorNames = tuple[ColorClass, ...]

_GREEN, _BLUE, _WHITE = map(TERMS.index, (ColorClass.GREEN, ColorClass.BLUE, ColorClass.WHITE))

_MAX_NAME_COUNT = 3
_MIN_PROMINENCE = 0.13  # approximate fraction of the image, for a color of medium chroma

_MIN_SUBJECT_WEIGHT = 0.7  # A smaller subject is weighted as this fraction of the image.
_SCENE_GAIN = 1.4  # Secondary colors are more noticeable in an image with no subject.
_MIN_STUDIO_GRAY_FRACTION = 0.75  # of the background, within one narrow range of lightness
_SHADE_WEIGHT = 0.22  # of a term that may be the main color under other illumination
# For each main color, the terms that its highlights and shadows can have
_SHADE_TERMS = {
    "red": "pink orange brown black",
    "orange": "red yellow brown",
    "yellow": "orange brown green",
    "green": "teal black",
    "teal": "green blue",
    "blue": "teal gray purple black",
    "purple": "pink blue black",
    "pink": "red purple brown",
    "white": "gray",
    "gray": "black white",
    "black": "gray",
    "brown": "black orange red gray",
}
# Row: a main color. Column: True for each of its shade terms.
_IS_SHADE = np.array([np.isin(TERMS, _SHADE_TERMS[term].split()) for term in TERMS])
_SHADE_DISCOUNTS = np.where(_IS_SHADE, _SHADE_WEIGHT, 1)
# The prominence of each neutral term at lightness 0, 10, ... 100. Most gray pixels are shadows.
_GRAY_PROMINENCE = {
    "black": (0.4, 0.3, 0.1, 0, 0, 0, 0, 0, 0, 0, 0),
    "gray": (0, 0, 0, 0.2, 0.4, 0.5, 0.5, 0.35, 0.1, 0, 0),
    "white": (0, 0, 0, 0, 0, 0, 0, 0.2, 0.8, 1, 1),
}
_IS_NEUTRAL = np.isin(TERMS, list(_GRAY_PROMINENCE))

# Brown is any warm color in dim light, and teal overlaps green and blue, so neither rejects a name.
_CAN_BE_DOMINANT = ~np.isin(TERMS, ["brown", "teal"])
# Row: the term with the most votes. Column: a name that an object with those votes can have.
_IS_COMPATIBLE = _IS_SHADE.T | np.eye(len(TERMS), dtype=bool)
_MIN_DOMINANT_VOTES = 0.45  # fraction of the subject's votes, unweighted and weighted by chroma
_IS_GREEN_OR_BLUE = np.isin(range(len(TERMS)), [_GREEN, _BLUE])  # foliage, sky and water
_MIN_BACKGROUND_VOTES, _MIN_BACKGROUND_RATIO = 0.3, 3
_MIN_SUBJECT_FRACTION = 0.05  # of the image; a smaller subject may be named for its scenery
_MAX_MINOR_RATIO = 0.4  # of the votes of the subject's leading term
_MAX_SKYLIGHT_VIVIDNESS = 0.35  # ratio of vivid to unweighted votes; a CIELAB chroma of 14


def select_color_names(
    features: Float32Array, is_flat: BoolArray, main_colors: IndexArray
) -> list[ColorNames]:
    """Return each image's term from `main_colors`, followed by up to two other prominent terms.

    `features` and `is_flat` are from `compute_naming_features`. An image with no visible pixel has
    no terms.
    """
    has_teal_subject = _IS_GREEN_OR_BLUE[main_colors] & _is_teal(features[:, VOTES])
    main_colors = np.where(has_teal_subject, TEAL, main_colors)
    prominence = _compute_prominence(features, is_flat[:, None], main_colors)
    # Teal overlaps green and blue, so a textured image has either teal or green and blue.
    is_teal = _is_teal(prominence)
    prominence[~is_flat & ~is_teal, TEAL] = 0
    prominence[(~is_flat & is_teal)[:, None] & _IS_GREEN_OR_BLUE] = 0
    # An image with no visible pixel has a subject fraction of 0, and no name.
    is_visible = features[:, SUBJECT_FRACTION] > 0
    prominence[np.arange(len(features)), main_colors] = np.where(is_visible, np.inf, 0)
    rankings = (-prominence).argsort(axis=1, kind="stable")[:, :_MAX_NAME_COUNT].tolist()
    name_counts = (prominence > _MIN_PROMINENCE).sum(axis=1).tolist()
    return [
        tuple(TERMS[term_index] for term_index in ranking[:name_count])
        for ranking, name_count in zip(rankings, name_counts, strict=True)
    ]


def _is_teal(scores: NDArray[np.floating]) -> BoolArray:
    """Test, for each row of `scores`, if teal exceeds MIN_TEAL_RATIO × max(green, blue)."""
    max_scores = np.maximum(scores[:, _GREEN], scores[:, _BLUE])
    return np.asarray(scores[:, TEAL] > MIN_TEAL_RATIO * max_scores)


def _compute_prominence(
    features: Float32Array, is_flat: BoolArray, main_colors: IndexArray
) -> Float64Array:
    """Return the prominence of each term in `features`, with shape (images, terms).

    Shades of `main_colors` are discounted, except where `is_flat`, (images, 1), is True.
    """
    summaries = features[:, :SUBJECT_FRACTION].reshape(-1, 2, SUMMARY_SIZE)
    subject, background = np.vecmat(summaries, _get_prominence_matrix()).swapaxes(0, 1)
    gains = _SHADE_DISCOUNTS[main_colors] * np.where(features[:, IS_SCENE, None], _SCENE_GAIN, 1)
    subject = np.where(is_flat, features[:, LEADING_FRACTIONS], subject * gains)
    grays = summaries[:, 1, GRAYS]
    is_studio = (grays[:, 1:] + grays[:, :-1]).max(axis=1) > _MIN_STUDIO_GRAY_FRACTION
    background[is_studio[:, None] & _IS_NEUTRAL] = 0
    subject_fraction = features[:, SUBJECT_FRACTION, None]
    subject_weight = np.maximum(subject_fraction, _MIN_SUBJECT_WEIGHT)
    return np.asarray(subject * subject_weight + background * (1 - subject_fraction))


@cache
def _get_prominence_matrix() -> Float32Array:
    """Return each summary feature's weight in a term's prominence, (SUMMARY_SIZE, terms)."""
    matrix = np.zeros((SUMMARY_SIZE, len(TERMS)), np.float32)
    for index, term in enumerate(TERMS):
        if term in _GRAY_PROMINENCE:
            matrix[GRAYS, index] = _GRAY_PROMINENCE[term]
        else:
            matrix[VOTES][index, index] = 0.4
            matrix[VIVID_VOTES][index, index] = 0.6 if term == ColorClass.BROWN else 0.9
    return matrix


def find_unsupported_terms(features: Float32Array, logits: Float32Array) -> BoolArray:
    """Return a mask, (images, terms), of the terms that a rule rejects as the main color.

    `features` and `logits` are the naming model's input and output.
    """
    is_unsupported = _find_incompatible_terms(features) | _find_background_terms(features)
    is_unsupported[:, _BLUE] |= _is_white_in_skylight(features, logits)
    return is_unsupported


def _find_incompatible_terms(features: Float32Array) -> BoolArray:
    """Return a mask of the terms that conflict with the dominant hue in each row of `features`."""
    votes = np.minimum(features[:, VOTES], features[:, VIVID_VOTES]) * _CAN_BE_DOMINANT
    has_dominant_hue = votes.max(axis=1, keepdims=True) > _MIN_DOMINANT_VOTES
    return np.asarray(has_dominant_hue & ~_IS_COMPATIBLE[votes.argmax(axis=1)])


def _find_background_terms(features: Float32Array) -> BoolArray:
    """Return a mask of green and blue where their votes in `features` are mainly background."""
    votes, background_votes = features[:, VOTES], features[:, BACKGROUND_VOTES]
    is_minor = votes < _MAX_MINOR_RATIO * votes.max(axis=1, keepdims=True)
    is_background = background_votes > np.maximum(
        _MIN_BACKGROUND_RATIO * votes, _MIN_BACKGROUND_VOTES
    )
    is_prominent = features[:, SUBJECT_FRACTION, None] > _MIN_SUBJECT_FRACTION
    return np.asarray(_IS_GREEN_OR_BLUE & is_minor & is_background & is_prominent)


def _is_white_in_skylight(features: Float32Array, logits: Float32Array) -> BoolArray:
    """Return True where the subject in `features` is pale blue and white is second in `logits`."""
    votes, vivid_votes = features[:, VOTES], features[:, VIVID_VOTES]
    is_faint = vivid_votes[:, _BLUE] < _MAX_SKYLIGHT_VIVIDNESS * votes[:, _BLUE]
    # Against white, a faint blue is the object's color. A hazy seascape is also blue.
    background_votes = features[:, BACKGROUND_VOTES]
    is_pale_background = background_votes[:, [_WHITE, _BLUE]].sum(axis=1) > _MIN_BACKGROUND_VOTES
    is_scene = features[:, IS_SCENE] > 0
    is_white_second = np.count_nonzero(logits > logits[:, _WHITE, None], axis=1) == 1
    return np.asarray(is_faint & is_white_second & ~is_pale_background & ~is_scene)
