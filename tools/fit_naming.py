"""Train the color naming model, and write colorcat/analysis/color_naming/naming.npz.

    python -m tools.fit_naming DATA

The training data are DATA/named, DATA/garments and the model-labelled images of labels.csv, which
may have several acceptable names. benchmarks/naming.py cross-validates the model.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.special import softmax

from colorcat.analysis.color_naming.classifier import MODEL_FILE, NamingModel, compute_name_logits
from colorcat.analysis.color_naming.features import TERMS, WeightedColors, compute_naming_features
from colorcat.analysis.pipeline import analyze_colors, collect_weighted_colors
from colorcat.color.basic_terms import get_flat_vote_fractions, rgb_to_lab_bin
from colorcat.color.conversions import lab_to_srgb, srgb_to_lab
from colorcat.imaging.reader import read_sample
from colorcat.palette import PaletteBatch
from tools.datasets import list_images, parse_data_directory
from tools.fit_terms import get_directory_label
from tools.labels import read_labels
from tools.saliency.split import read_archives

LABELED_SETS = {"cars": "named/cars", "web": "named/web", "garments": "garments"}
CHROMATIC_INDICES = [
    TERMS.index(term) for term in ("red", "orange", "yellow", "green", "blue", "purple", "pink")
]

# Chosen by cross-validation.
HIDDEN_UNIT_COUNT, STEP_COUNT, BATCH_SIZE = 64, 5000, 256
LEARNING_RATE, WEIGHT_DECAY, DROPOUT = 0.01, 3e-4, 0.2
LABEL_NOISE = 0.05  # limits the gradient of a mislabeled example
ABSENT_TERM_PENALTY = 1.5  # subtracted from the logit of a term that an image set has no label for
HUE_ROTATION_WEIGHT = 0.5
SYNTHETIC_SUNSET_WEIGHT = 1
# Weights by category, and for white, which has the lowest accuracy
EXAMPLE_WEIGHTS = {"garments": 0.8, "sunsets": 3, "white": 1.3}


@dataclass(frozen=True, eq=False)
class LabeledImage:
    """A training image, with its path relative to DATA and its acceptable color names."""

    path: str
    category: str
    names: list[str]
    colors: WeightedColors
    palette: PaletteBatch


def iter_labeled_sources(
    data_directory: Path,
) -> Iterator[tuple[str, str, list[str], Path | bytes]]:
    """Yield (relative path, category, color names, source) for each image in `data_directory`.

    Only labeled images are included. A source is a path, or the bytes of an archived file.
    """
    for category, directory in LABELED_SETS.items():
        for path in list_images(data_directory / directory):
            relative_path = path.relative_to(data_directory).as_posix()
            yield relative_path, category, [get_directory_label(path)], path
    archived_files = read_archives(data_directory / "thumbnails.tar.gz")
    for name, file_bytes in read_archives(*data_directory.glob("subjects/*.tar.gz")).items():
        archived_files[f"subjects/{name}"] = file_bytes
    for name, (category, color_names) in read_labels().items():
        yield name, category, color_names, archived_files.get(name, data_directory / name)


def read_images(data_directory: Path) -> list[LabeledImage]:
    images = []
    for path, category, names, source in iter_labeled_sources(data_directory):
        [analysis] = analyze_colors([read_sample(source)])
        colors = collect_weighted_colors([analysis])
        batch = PaletteBatch.from_palettes([analysis.palette])
        images.append(LabeledImage(path, category, names, colors, batch))
    return images


def jitter_gains(colors: WeightedColors, rng: np.random.Generator) -> WeightedColors:
    gains = np.exp(rng.normal(0, 0.06) + rng.normal(0, 0.02, 3))
    return replace(colors, rgb=np.uint8(np.clip(colors.rgb * gains + 0.5, 0, 255)))


def rotate_hue(
    colors: WeightedColors, term_index: int, rng: np.random.Generator
) -> tuple[WeightedColors, int] | None:
    """Rotate the hue of `colors` by an angle from `rng`, and return (colors, term index).

    This augments orange and purple, which are rare in the data. Returns None if the old term
    `term_index` is not chromatic, the subject has low chroma or the new term is ambiguous.
    """
    lab, saliency_weights = srgb_to_lab(colors.rgb), colors.weights[:, 2]
    complex_ab = (lab[:, 1] + 1j * lab[:, 2]) * np.exp(2j * np.pi * rng.random())
    vote_fractions = get_flat_vote_fractions()
    term_votes = vote_fractions[term_index, rgb_to_lab_bin(colors.rgb)]
    term_weights = saliency_weights * term_votes * np.abs(complex_ab)
    if term_index not in CHROMATIC_INDICES or term_weights.sum() < 8 * saliency_weights.sum():
        return None
    rgb = lab_to_srgb(np.column_stack([lab[:, 0], complex_ab.real, complex_ab.imag]))
    chromatic_votes = vote_fractions[CHROMATIC_INDICES][:, rgb_to_lab_bin(rgb)]
    votes = chromatic_votes @ term_weights / term_weights.sum()
    if votes.max() <= 0.6:
        return None
    return replace(colors, rgb=rgb), CHROMATIC_INDICES[votes.argmax()]


def simulate_sunset(colors: WeightedColors, rng: np.random.Generator) -> WeightedColors:
    """Remap `colors` by lightness to simulate dark land under a sunset sky, randomized by `rng`.

    Some of the sky's colors may become a low-chroma blue.
    """
    lab, areas = srgb_to_lab(colors.rgb), colors.weights[:, 0]
    order = np.argsort(lab[:, 0])
    lightness_quantiles = np.interp(lab[:, 0], lab[order, 0], np.cumsum(areas[order]) / areas.sum())
    land_fraction, max_lightness = rng.uniform(0.1, 0.55), rng.uniform(55, 90)
    rank_breakpoints = [0, land_fraction, land_fraction + 0.15, 1]
    lightness = np.interp(
        lightness_quantiles,
        rank_breakpoints,
        [1, rng.uniform(5, 22), max_lightness * rng.uniform(0.5, 0.8), max_lightness],
    )
    chroma = np.interp(
        lightness_quantiles, rank_breakpoints, np.array([0.03, 0.2, 0.8, 1]) * rng.uniform(28, 75)
    )
    hue = np.radians(rng.uniform(25, 60) + lightness * rng.uniform(0.1, 0.4))
    complex_ab = chroma * np.exp(1j * hue)
    is_dusk = (rng.random(len(lab)) < rng.uniform(-0.3, 0.6)) & (
        lightness_quantiles > land_fraction
    )
    complex_ab[is_dusk] = rng.normal(3, 3) + 1j * rng.normal(-4, 6)
    return replace(
        colors, rgb=lab_to_srgb(np.column_stack([lightness, complex_ab.real, complex_ab.imag]))
    )


def iter_examples(
    image: LabeledImage, weight: float, is_absent: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[WeightedColors, np.ndarray, np.ndarray, float]]:
    """Yield a training example for `image` and for each augmentation drawn from `rng`.

    An example is (colors, mask of acceptable terms, `is_absent`, `weight`). An example with a
    rotated hue has no absent terms, and a weight of 0 that `build_examples` replaces.
    """
    is_acceptable = np.isin(TERMS, image.names)
    swatch_colors = WeightedColors.from_palettes(image.palette)
    for colors in image.colors, jitter_gains(image.colors, rng), jitter_gains(swatch_colors, rng):
        yield colors, is_acceptable, is_absent, weight
    is_warm = np.isin(TERMS, ["orange", "red"])
    for _ in range(2 if image.category == "scenes" else 0):
        yield simulate_sunset(image.colors, rng), is_warm, is_absent, SYNTHETIC_SUNSET_WEIGHT
    for _ in range(3):
        if rotated_example := rotate_hue(swatch_colors, TERMS.index(image.names[0]), rng):
            colors, term_index = rotated_example
            yield colors, np.arange(len(TERMS)) == term_index, np.zeros_like(is_absent), 0


def build_examples(images: list[LabeledImage]) -> dict[str, np.ndarray]:
    """Return augmented examples of `images` as columns, weighted to favor rare labels."""
    rng, rows = np.random.default_rng(0), []
    counts_by_category = defaultdict(Counter)
    for image in images:
        counts_by_category[image.category][image.names[0]] += 1
    for index, image in enumerate(images):
        label, label_counts = image.names[0], counts_by_category[image.category]
        inverse_frequency = max(np.mean([*label_counts.values()]), 60) / label_counts[label]
        weight = EXAMPLE_WEIGHTS.get(image.category, 1) * EXAMPLE_WEIGHTS.get(label, 1)
        weight *= min(inverse_frequency**0.7, 3)
        is_absent = ~np.isin(TERMS, [*label_counts]) & (image.category in LABELED_SETS)
        for colors, *columns in iter_examples(image, weight, is_absent, rng):
            rows.append((index, compute_naming_features(colors)[0][0], *columns))
    column_names = "image_index", "features", "is_acceptable", "is_absent", "weight"
    examples = dict(zip(column_names, map(np.array, zip(*rows, strict=True)), strict=True))
    is_rotated = examples["weight"] == 0
    term_indices = examples["is_acceptable"][is_rotated].argmax(axis=1)
    balance_weights = (
        is_rotated.sum() / len(CHROMATIC_INDICES) / np.bincount(term_indices)[term_indices]
    )
    examples["weight"][is_rotated] = HUE_ROTATION_WEIGHT * np.minimum(balance_weights, 5)
    return examples


def train_model(
    examples: dict[str, np.ndarray], is_included: np.ndarray | bool = True
) -> NamingModel:
    """Train a one-hidden-layer network with Adam on the `examples` where `is_included` is True."""
    rng, weights = np.random.default_rng(0), examples["weight"] * is_included
    sqrt_features = np.sqrt(examples["features"])
    feature_means = sqrt_features[weights > 0].mean(axis=0)
    inputs = np.insert(sqrt_features - feature_means, 0, 1, axis=1)
    hidden_weights = np.float32(rng.normal(0, 0.2, (inputs.shape[1], HIDDEN_UNIT_COUNT)))
    output_weights = np.zeros((1 + HIDDEN_UNIT_COUNT, len(TERMS)), np.float32)
    prior_logits = compute_name_logits(
        examples["features"], np.zeros(len(inputs), bool), (hidden_weights, output_weights)
    )
    prior_logits -= ABSENT_TERM_PENALTY * examples["is_absent"]
    moments = [
        np.zeros((2, *layer.shape), np.float32) for layer in (hidden_weights, output_weights)
    ]
    all_batch_indices = rng.choice(len(inputs), (STEP_COUNT, BATCH_SIZE), p=weights / weights.sum())
    for step, batch_indices in enumerate(all_batch_indices):
        batch = inputs[batch_indices]
        preactivations = batch @ hidden_weights
        activation_gates = (
            (preactivations > 0)
            * (rng.random(preactivations.shape) > DROPOUT)
            / np.float32(1 - DROPOUT)
        )
        activations = np.insert(preactivations * activation_gates, 0, 1, axis=1)
        probabilities = softmax(prior_logits[batch_indices] + activations @ output_weights, axis=1)
        acceptable_probabilities = probabilities * examples["is_acceptable"][batch_indices]
        acceptable_probability = acceptable_probabilities.sum(axis=1, keepdims=True)
        logit_gradients = (
            (probabilities * acceptable_probability - acceptable_probabilities)
            / (acceptable_probability + LABEL_NOISE)
            / BATCH_SIZE
        )
        gradients = (
            batch.T @ (logit_gradients @ output_weights[1:].T * activation_gates),
            activations.T @ logit_gradients,
        )
        for layer, gradient, (mean, mean_square) in zip(
            (hidden_weights, output_weights), gradients, moments, strict=True
        ):
            gradient += WEIGHT_DECAY * layer
            mean += 0.1 * (gradient - mean)
            mean_square += 0.01 * (gradient**2 + 1e-12 - mean_square)
            layer -= LEARNING_RATE * (1 - step / STEP_COUNT) * mean / (np.sqrt(mean_square) + 1e-5)
    hidden_weights[0] -= feature_means @ hidden_weights[1:]
    return hidden_weights, output_weights


def main() -> None:
    images = read_images(parse_data_directory(__doc__))
    hidden_weights, output_weights = train_model(build_examples(images))
    np.savez(MODEL_FILE, hidden=hidden_weights, output=output_weights)


if __name__ == "__main__":
    main()
