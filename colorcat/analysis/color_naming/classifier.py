"""Prediction of an image's basic color names: the main color and up to two secondary colors."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from colorcat.analysis.color_naming.features import (
    TEAL,
    TERMS,
    VIVID_VOTES,
    VOTES,
    WeightedColors,
    compute_naming_features,
)
from colorcat.analysis.color_naming.rules import (
    ColorNames,
    find_unsupported_terms,
    select_color_names,
)
from colorcat.array_types import BoolArray, Float32Array
from colorcat.palette import PaletteBatch

MODEL_FILE = Path(__file__).with_name("naming.npz")

# The hidden layer and the output layer. The first row of each is the bias.
type NamingModel = tuple[Float32Array, Float32Array]

_CHUNK_SIZE = 4096  # palettes

# A sunset is named by its warm colors, however small their area. These are the weights with
# which each term's votes count toward a name. A sunset is never named brown.
_SUNSET_VOTES: dict[str, dict[str, float]] = {
    "orange": {"orange": 1, "yellow": 1, "brown": 0.5},
    "red": {"red": 1, "brown": 0.25},
    "pink": {"pink": 1},
}
_SUNSET_MATRIX = np.array(
    [[_SUNSET_VOTES.get(name, {}).get(term, 0) for name in TERMS] for term in TERMS]
)
_MIN_SUNSET_VOTES = 0.015  # approximate fraction of the image, for a vivid color


def predict_color_names(batch: PaletteBatch) -> list[ColorNames]:
    """Return the color names of each palette in `batch`. An empty palette has none."""
    return [
        names
        for chunk in iter_chunks(batch)
        for names in classify_colors(WeightedColors.from_palettes(chunk))
    ]


def iter_chunks(batch: PaletteBatch, chunk_size: int = _CHUNK_SIZE) -> Iterator[PaletteBatch]:
    """Yield consecutive slices of `batch` with at most `chunk_size` palettes each."""
    for start in range(0, len(batch), chunk_size):
        offsets = batch.offsets[start : start + chunk_size + 1]
        yield PaletteBatch(batch.swatches[offsets[0] : offsets[-1]], offsets - offsets[0])


def classify_colors(colors: WeightedColors, model: NamingModel | None = None) -> list[ColorNames]:
    """Return the color names of each image in `colors`. `model` defaults to MODEL_FILE."""
    features, is_flat = compute_naming_features(colors)
    logits = compute_name_logits(features, is_flat, model)
    logits[find_unsupported_terms(features, logits) & ~is_flat[:, None]] = -np.inf
    main_colors = logits.argmax(axis=1)
    if colors.is_sunset.any():
        sunset_votes = features[:, VIVID_VOTES] @ _SUNSET_MATRIX
        has_sunset_color = colors.is_sunset & (sunset_votes.sum(axis=1) > _MIN_SUNSET_VOTES)
        main_colors[has_sunset_color] = sunset_votes[has_sunset_color].argmax(axis=1)
    return select_color_names(features, is_flat, main_colors)


def compute_name_logits(
    features: Float32Array, is_flat: BoolArray, model: NamingModel | None = None
) -> Float32Array:
    """Return the main-color logits for `features`, with shape (images, terms).

    Where `is_flat` is True, only the color survey's votes count. Elsewhere `model`, which defaults
    to MODEL_FILE, corrects the votes.
    """
    hidden_weights, output_weights = model or _load_model()
    votes, vivid_votes, is_flat = features[:, VOTES], features[:, VIVID_VOTES], is_flat[:, None]
    # Unlike a matrix product, `vecmat` rounds each row independently of the batch size.
    activations = np.vecmat(np.sqrt(features), hidden_weights[1:]) + hidden_weights[0]
    corrections = np.vecmat(np.maximum(activations, 0), output_weights[1:]) + output_weights[0]
    vote_scores = np.where(is_flat, votes + 0.4 * vivid_votes, 0.3 * votes + vivid_votes)
    logits: Float32Array = 1.5 * np.log(vote_scores + 0.01) + corrections * ~is_flat
    logits[:, TEAL] = -np.inf  # Teal has no training labels. `select_color_names` assigns it.
    return logits


@cache
def _load_model() -> NamingModel:
    with np.load(MODEL_FILE) as file:
        return file["hidden"], file["output"]
