"""Distinct names for clusters, such as "navy and sand", from their members' swatches."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from colorcat.array_types import Float64Array
from colorcat.color.conversions import lab_to_srgb
from colorcat.color.names import find_name_indices, get_all_names, get_color_name
from colorcat.enums import ColorClass
from colorcat.palette import PaletteBatch
from colorcat.retrieval.cluster_features import IS_RARE_COLOR, SalientColors
from colorcat.retrieval.descriptors import SwatchFeatures

# The thresholds in this module were chosen by viewing contact sheets of random members.
_BASIC_COLORS = list(ColorClass)
_WHITE_INDEX = _BASIC_COLORS.index(ColorClass.WHITE)
_GRAY_INDEX = _BASIC_COLORS.index(ColorClass.GRAY)
_BROWN_INDEX = _BASIC_COLORS.index(ColorClass.BROWN)

# A basic color is visible in an image if it has this fraction of the weight. Gray and black are
# often haze and shadow, so they need more.
_MIN_VISIBLE_WEIGHTS = np.array(
    [{"gray": 0.25, "black": 0.22, "red": 0.1}.get(color, 0.14) for color in _BASIC_COLORS]
)
_MIN_ACCENT_VISIBILITY = 0.5  # relative to _MIN_VISIBLE_WEIGHTS
_MIN_PROMINENCE = 0.5  # relative to an image's most visible color, for a color to describe it

# Fractions of the members
_MIN_PRIMARY_COVERAGE = 0.85  # Below this, the name has an alternative: "pink or red".
_MIN_SECONDARY_COVERAGE = 0.65  # "pink and red"
_MIN_ACCENT_COVERAGE = 0.55  # "pink with red"
_MIN_BACKGROUND_COVERAGE = 0.75  # "pink on white"
_MIN_MODIFIER_COVERAGE = 0.8  # "dark gray"

_MAX_DARK_LIGHTNESS, _MIN_LIGHT_LIGHTNESS = 48, 53  # of an image's mean L*
_BROWN_LIGHTNESS_OFFSET = 6  # A typical brown is darker than mid gray.
_MIN_FLAT_WEIGHT = 0.95  # of one basic color, for gray images to be named as flat colors
# Beyond this RMS CIELAB distance between members, "green" is preferred to "moss green". Shade
# names of the rare hues, such as "gold", cover a narrower range.
_MAX_SHADE_SPREADS = dict(zip(_BASIC_COLORS, np.where(IS_RARE_COLOR, 13, 19), strict=True))
_CHROMA_GAIN = 1.15  # A mean is grayer than its terms, and photographed colors look more vivid.
_TINT_GAIN = 2  # distinguishes "warm gray" and "blue gray" from "gray"
# People name a surface by its lit part, so swatches are weighted by this power of L* × chroma.
_HIGHLIGHT_EXPONENTS = {"red": 3, "yellow": 2, "white": 0, "gray": 0, "black": 0, "brown": 0.5}


class ClusterSummary(NamedTuple):
    """The candidate descriptions from which a cluster's name is selected.

    Attributes:
        descriptions: The lists of colors that describe most members, such as "navy and sand",
            best first.
        suffix: The description of a studio background, such as " on white", or "".
        swatch_names: Every swatch name, in descending order of weight in the cluster.
    """

    descriptions: list[str]
    suffix: str
    swatch_names: list[str]

    @property
    def names(self) -> list[str]:
        """Each of `descriptions` with `suffix` appended, in rank order."""
        return [description + self.suffix for description in self.descriptions]


def summarize_cluster(palettes: PaletteBatch, *, subject: bool = False) -> ClusterSummary:
    """Summarize the colors common to `palettes`, without their backgrounds if `subject`."""
    colors = SalientColors(SwatchFeatures(palettes), subject=subject)
    all_names, name_indices = get_all_names(), find_name_indices(palettes.swatches["rgb"])
    name_weights = np.bincount(name_indices, colors.weights, len(all_names))
    swatch_names = [all_names[index] for index in np.argsort(-name_weights, kind="stable")]
    return ClusterSummary(*_describe_colors(colors), swatch_names)


def select_names(summaries: Sequence[ClusterSummary]) -> list[str | None]:
    """Return a name for each of `summaries`, such that no two names have the same set of words.

    Preferred names are assigned first, and summaries with fewer alternatives have priority. The
    name is None for a summary whose candidate names are all in use.
    """
    names: list[str | None] = [None] * len(summaries)
    used_words = set()
    order = sorted(range(len(summaries)), key=lambda index: len(summaries[index].descriptions))
    for candidate_count in 1, None:
        for index in order:
            for name in summaries[index].names[:candidate_count]:
                if names[index] is None and split_words(name) not in used_words:
                    names[index] = name
                    used_words.add(split_words(name))
    return names


def name_clusters(summaries: Sequence[ClusterSummary]) -> list[str]:
    """Return a unique name for each of `summaries`, adding swatch names where necessary."""
    selected_names = select_names(summaries)
    used_words = {split_words(name) for name in selected_names if name}
    names = []
    for selected_name, summary in zip(selected_names, summaries, strict=True):
        longer_names = _iter_longer_names(summary)
        unused_names = (name for name in longer_names if split_words(name) not in used_words)
        names.append(selected_name or next(unused_names))
        used_words.add(split_words(names[-1]))
    return names


def split_words(name: str) -> frozenset[str]:
    """Return the color words of `name`. Names with the same words are indistinguishable."""
    return frozenset(name.split()) - {"and", "or", "with", "on"}


def _describe_colors(colors: SalientColors) -> tuple[list[str], str]:
    """Return the `descriptions` and `suffix` fields of the ClusterSummary for `colors`."""
    basic_color_weights = colors.compute_basic_color_weights()
    fractions = colors.sum_by_image(basic_color_weights)
    fractions /= fractions.sum(axis=1, keepdims=True)
    mean_colors = colors.sum_by_image(colors.lab.T * colors.weights)
    mean_name, lightness = _name_color(mean_colors.mean(axis=0)), mean_colors[:, 0]
    if colors.is_grayscale.mean() > 0.5:
        is_flat = fractions.max(axis=1).mean() > _MIN_FLAT_WEIGHT
        return [mean_name if is_flat else _add_lightness_modifier("grayscale", lightness)], ""

    suffix = _describe_background(colors)
    color_indices, conjunction = _select_basic_colors(fractions, is_studio=bool(suffix))
    shade_name_pairs = [
        _name_shade(_BASIC_COLORS[index], colors, basic_color_weights[index])
        for index in color_indices
    ]
    if color_indices == [_GRAY_INDEX]:
        # Gray clusters differ in overall lightness and tint more than in their gray swatches.
        shade_name_pairs = [(mean_name, _name_color(mean_colors.mean(axis=0), _TINT_GAIN))]
    elif _has_repeated_word(" ".join(names[0] for names in shade_name_pairs)):
        shade_name_pairs = [(_BASIC_COLORS[index].value,) * 2 for index in color_indices]
    lightness = lightness + (_BROWN_LIGHTNESS_OFFSET if color_indices == [_BROWN_INDEX] else 0)
    descriptions = [
        _add_lightness_modifier(f" {conjunction} ".join(names), lightness)
        for names in zip(*shade_name_pairs, strict=True)
    ]
    accent_indices = [index for index in _find_accents(fractions) if index not in color_indices]
    accent_texts = [
        f"{text} with {_BASIC_COLORS[index]}" for text in descriptions for index in accent_indices
    ]
    mean_shade = np.average(colors.lab, axis=0, weights=basic_color_weights[color_indices[0]])
    shade_names = [_name_color(mean_shade)] if len(color_indices) == 1 else []
    # Products differ mostly in shade, and scenes in their other colors.
    descriptions += shade_names + accent_texts if suffix else accent_texts + shade_names
    descriptions = list(dict.fromkeys(descriptions))
    if _WHITE_INDEX in color_indices or _has_repeated_word(descriptions[0] + suffix):
        suffix = ""
    return [text for text in descriptions if not _has_repeated_word(text + suffix)], suffix


def _has_repeated_word(name: str) -> bool:
    return len(set(words := name.split())) < len(words)


def _describe_background(colors: SalientColors) -> str:
    if colors.studio_scores.mean() < _MIN_BACKGROUND_COVERAGE:
        return ""
    return " on white" if 2 * colors.white_scores.sum() > colors.studio_scores.sum() else " on gray"


def _select_basic_colors(fractions: Float64Array, *, is_studio: bool) -> tuple[list[int], str]:
    """Return the indices of one or two basic colors, and the conjunction ("and" or "or").

    `fractions` is each member's weight in each basic color. If `is_studio` is True, a second color
    is returned only as an alternative.
    """
    is_visible = fractions >= _MIN_VISIBLE_WEIGHTS
    coverage = is_visible.mean(axis=0)
    color_scores = coverage + fractions.mean(axis=0)
    primary_index, *other_indices = np.argsort(-color_scores, kind="stable").tolist()
    visibility = fractions / _MIN_VISIBLE_WEIGHTS
    is_prominent = visibility >= _MIN_PROMINENCE * visibility.max(axis=1, keepdims=True)
    if is_prominent[:, primary_index].mean() < _MIN_PRIMARY_COVERAGE:
        prominent_counts = is_prominent[~is_prominent[:, primary_index]].sum(axis=0)
        return [primary_index, int(prominent_counts.argmax())], "or"
    if IS_RARE_COLOR[primary_index]:
        other_indices.remove(_BROWN_INDEX)  # Brown is the shadow of a warm hue.
    has_secondary = coverage[other_indices[0]] >= _MIN_SECONDARY_COVERAGE and not is_studio
    return [primary_index, other_indices[0]] if has_secondary else [primary_index], "and"


def _find_accents(fractions: Float64Array) -> list[int]:
    """Return the indices of the basic colors that occur in most members, most frequent first.

    `fractions` is each member's weight in each basic color.
    """
    coverage = np.mean(fractions >= _MIN_ACCENT_VISIBILITY * _MIN_VISIBLE_WEIGHTS, axis=0)
    order = np.argsort(-coverage, kind="stable").tolist()
    return [index for index in order if coverage[index] >= _MIN_ACCENT_COVERAGE]


def _name_shade(color: ColorClass, colors: SalientColors, weights: Float64Array) -> tuple[str, str]:
    """Return the preferred name for the basic `color` in `colors`, and its mean shade's name.

    `weights` is each swatch's weight in `color`. The names differ if the members' shades vary.
    """
    weights = weights * (colors.lab[:, 0] * colors.chroma + 1) ** _HIGHLIGHT_EXPONENTS.get(color, 1)
    image_weights = colors.sum_by_image(weights) + 1e-12
    image_shades = colors.sum_by_image(colors.lab.T * weights) / image_weights[:, None]
    mean_shade = np.average(image_shades, axis=0, weights=image_weights)
    variance = np.average(np.square(image_shades - mean_shade).sum(axis=1), weights=image_weights)
    name = _name_color(mean_shade, _CHROMA_GAIN)
    return name if variance < _MAX_SHADE_SPREADS[color] ** 2 else color.value, name


def _name_color(lab: Float64Array, chroma_gain: float = 1) -> str:
    return get_color_name(lab_to_srgb(lab * (1, chroma_gain, chroma_gain)))


def _add_lightness_modifier(name: str, lightness: Float64Array) -> str:
    """Prefix a gray or brown `name` with "dark" or "light" if that is true of most members.

    `lightness` holds each member's mean L*.
    """
    if name in ("grayscale", "gray", "brown"):
        if np.mean(lightness < _MAX_DARK_LIGHTNESS) >= _MIN_MODIFIER_COVERAGE:
            return f"dark {name}"
        if np.mean(lightness > _MIN_LIGHT_LIGHTNESS) >= _MIN_MODIFIER_COVERAGE:
            return f"light {name}"
    return name


def _iter_longer_names(summary: ClusterSummary) -> Iterator[str]:
    """Yield the preferred name of `summary` with one to three swatch names, most frequent first."""
    words = split_words(summary.names[0])
    names = [name for name in summary.swatch_names if words.isdisjoint(name.split())]
    for index, last_name in enumerate(names):
        for color_count in range(3):
            for leading_names in combinations(names[:index], color_count):
                extra_names = " and ".join([*leading_names, last_name])
                yield f"{summary.descriptions[0]} with {extra_names}{summary.suffix}"
