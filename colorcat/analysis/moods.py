"""The moods of a palette, from the weighted sum of its colors' scores for each mood."""

from functools import cache

import numpy as np

from colorcat.array_types import Float32Array, Float64Array, UInt8Array, UInt16Array
from colorcat.color.basic_terms import WEIGHT_SCALE, get_bin_centers, get_bin_colors
from colorcat.enums import Mood

# An image has a mood if the weighted mean score of its colors reaches this threshold.
_MIN_MEAN_SCORES = {
    Mood.VIVID: 0.25,
    Mood.MUTED: 0.5,
    Mood.PASTEL: 0.2,
    Mood.DARK: 0.6,
    Mood.LIGHT: 0.5,
    Mood.WARM: 0.5,
    Mood.COOL: 0.4,
}
_SCORE_SCALE = 64  # Integer scores sum exactly, so moods do not depend on the batch.


def compute_mood_bitmasks(lab_bin_ids: UInt16Array, weights: UInt8Array) -> UInt8Array:
    """Return a bitmask per palette, in which bit i is set if the palette has the i-th Mood.

    Args:
        lab_bin_ids: The bins of each palette's colors, (palettes, colors).
        weights: The weights of the same colors. Each row sums to WEIGHT_SCALE.
    """
    color_scores = _get_bin_scores().take(lab_bin_ids, axis=0)
    mood_scores = (weights[:, None].astype(np.float32) @ color_scores)[:, 0]
    thresholds = np.array([_MIN_MEAN_SCORES[mood] for mood in Mood]) * _SCORE_SCALE * WEIGHT_SCALE
    return np.packbits(mood_scores >= thresholds, axis=1, bitorder="little")[:, 0]


def get_mood_membership(mood: Mood) -> Float32Array:
    """Return each Lab bin's score for `mood`, rescaled to [0, 1]."""
    scores = _get_bin_scores()[:, list(Mood).index(mood)]
    return np.asarray((scores - scores.min()) / np.ptp(scores))


@cache
def _get_bin_scores() -> Float32Array:
    """Return each Lab bin's score for each mood, multiplied by _SCORE_SCALE, (bins, moods)."""
    lightness, a, b = get_bin_centers().T
    chroma, hue = np.hypot(a, b), np.degrees(np.arctan2(b, a))
    whiteness = get_bin_colors().min(axis=1).astype(np.float64)
    warm_score = _apply_ramp(chroma, 5, 25) * _apply_ramp(_compute_hue_distance(hue, 52), 64, 48)
    cool_score = _apply_ramp(chroma, 4, 20) * _apply_ramp(_compute_hue_distance(hue, 225), 105, 80)
    # These hues are beige unless very light.
    beige_weight = _apply_ramp(_compute_hue_distance(hue, 80), 50, 25)
    tint_score = (
        _apply_ramp(chroma, 4, 14)
        * _apply_ramp(whiteness, 90, 150)
        * _apply_ramp(lightness - 16 * beige_weight, 60, 75)
    )
    muted_score = _apply_ramp(chroma, 2, 8) * _apply_ramp(abs(lightness - 52), 40, 24)
    vivid_score = _apply_ramp(chroma, 28, 68) * _apply_ramp(lightness, 12, 38)
    light_score = _apply_ramp(lightness, 55, 90) * _apply_ramp(chroma, 90, 30)
    scores = {
        Mood.VIVID: vivid_score * _apply_ramp(whiteness, 130, 90),
        Mood.MUTED: muted_score - 3 * _apply_ramp(chroma, 18, 45),
        Mood.PASTEL: tint_score - _apply_ramp(whiteness, 110, 50),
        Mood.DARK: _apply_ramp(lightness, 45, 10),
        Mood.LIGHT: light_score - _apply_ramp(lightness, 45, 15),
        Mood.WARM: warm_score - cool_score,
        Mood.COOL: cool_score - warm_score,
    }
    score_matrix = np.column_stack([scores[mood] for mood in Mood])
    return np.rint(score_matrix * _SCORE_SCALE).astype(np.float32)


def _apply_ramp(values: Float64Array, zero_at: float, one_at: float) -> Float64Array:
    """Map `values` linearly so that `zero_at` is 0 and `one_at` is 1, clipping to [0, 1]."""
    return ((values - zero_at) / (one_at - zero_at)).clip(0, 1)


def _compute_hue_distance(hue: Float64Array, center: float) -> Float64Array:
    """Return the angular distance from each `hue` to `center`, in [0, 180] degrees."""
    return np.abs((hue - center + 180) % 360 - 180)
