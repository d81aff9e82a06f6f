"""Fit the vote tables of the basic color terms, and write colorcat/color/tables/terms.npz.

    python -m tools.fit_terms DATA

The votes in DATA/color-votes are for flat patches. A correction for shaded objects is fitted to two
thirds of DATA/garments, and the other third is held out.
"""

from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.special import softmax

from colorcat.analysis.pipeline import compute_palette
from colorcat.color.basic_terms import (
    LAB_BIN_COUNT,
    TERMS_FILE,
    VOTE_SCALE,
    get_bin_centers,
    rgb_to_lab_bin,
)
from colorcat.enums import ColorClass
from colorcat.imaging.reader import read_sample
from colorcat.palette import PaletteBatch
from tools.datasets import list_images, parse_data_directory

VOTED_TERMS = [term.value for term in ColorClass if term != ColorClass.TEAL]

TEAL_HUES = (172, 212)  # CIELAB hue angles
TEAL_CHROMA = 11
FLAT_VOTE_WEIGHT = 0.5  # of the raw votes against the corrected ones, for a flat patch

# Chosen by cross-validation.
INVERSE_TEMPERATURE = 2.5  # converts evidence to probabilities
LABEL_NOISE = 0.03  # limits the gradient of a mislabeled example
# A color on which voters agree is penalized if its term's probability falls below the minimum.
ANCHOR_LOSS_WEIGHT, MIN_ANCHOR_PROBABILITY = 0.5, 0.6
SHIFT_DECAY, SALIENCE_DECAY = 1.5e-4, 3e-3


def get_directory_label(path: Path) -> str:
    return path.parent.name.replace("grey", "gray")


def get_held_out_mask(garment_count: int) -> np.ndarray:
    """Return a mask that holds out every third of `garment_count` garments in path order."""
    return np.arange(garment_count) % 3 == 2


def load_vote_fractions(data_directory: Path) -> np.ndarray:
    """Return each term's fraction of the survey votes in `data_directory`, by Lab bin.

    The result has shape (bins, terms).
    """
    survey_table = np.genfromtxt(
        data_directory / "color-votes" / "votes.csv", delimiter=",", names=True
    )
    vote_counts = np.column_stack(
        [survey_table[term.replace("gray", "grey")] for term in VOTED_TERMS]
    )
    bin_tree = KDTree(np.column_stack([survey_table["L"], survey_table["a"], survey_table["b"]]))
    distances, neighbor_indices = bin_tree.query(get_bin_centers(), 16)
    votes = np.einsum(
        "cn,cnt->ct", softmax(-0.5 * (distances / 3) ** 2, axis=1), vote_counts[neighbor_indices]
    )
    return votes / votes.sum(axis=1, keepdims=True) + 0.003


def compute_basis_features(lab: np.ndarray) -> np.ndarray:
    """Evaluate smooth basis functions of lightness, hue and chroma at each row of `lab`."""
    lightness, chroma = lab[:, 0], np.hypot(lab[:, 1], lab[:, 2])
    hue, low_chroma_weight = np.arctan2(lab[:, 2], lab[:, 1]), np.exp(-chroma / 20)

    def compute_lightness_basis(centers, sigma):
        return [np.exp(-0.5 * ((lightness - center) / sigma) ** 2) for center in centers]

    neutral_bases = [
        basis * np.exp(-chroma / 4) for basis in compute_lightness_basis((10, 30, 50, 70, 90), 15)
    ]
    chromatic_bases = [
        basis * np.exp(3 * (np.cos(hue - angle) - 1)) * chroma_weight * chroma / (chroma + 4)
        for basis in compute_lightness_basis((15, 50, 85), 22)
        for angle in np.arange(8) * np.pi / 4
        for chroma_weight in (low_chroma_weight, 1 - low_chroma_weight)
    ]
    return 2 * np.column_stack([np.ones(len(lab)), *neutral_bases, *chromatic_bases])


def apply_correction(parameters, votes, features):
    """Apply the correction with `parameters` to `votes`, given the basis `features` of each bin.

    Return the term probabilities, of shape (bins, terms), and the salience, of shape (bins, 1).
    """
    vote_exponent, coefficients = parameters[0], parameters[1:].reshape(features.shape[1], -1)
    probabilities = softmax(vote_exponent * np.log(votes) + features @ coefficients[:, 1:], axis=1)
    return probabilities, np.exp(features @ coefficients[:, :1])


def compute_anchor_weights(votes: np.ndarray) -> np.ndarray:
    """Return per-bin weights from the margins in `votes` on an sRGB grid, normalized per term."""
    grid = np.stack(np.meshgrid(*[np.arange(0, 256, 15)] * 3), axis=-1).reshape(-1, 3)
    bin_ids = np.unique(rgb_to_lab_bin(np.vstack([grid, np.arange(256).repeat(3).reshape(-1, 3)])))
    second_votes, top_votes = np.sort(votes[bin_ids], axis=1)[:, -2:].T
    margins = np.clip(np.log2(top_votes / second_votes / 1.7), 0, 1)
    leading_terms = votes[bin_ids].argmax(axis=1)
    weights = np.zeros(len(votes))
    weights[bin_ids] = (
        margins / np.bincount(leading_terms, margins)[leading_terms] / len(VOTED_TERMS)
    )
    return weights


def fit_correction(bin_weights, labels, votes, features) -> np.ndarray:
    """Return the `apply_correction` parameters that best predict `labels` from `bin_weights`.

    `bin_weights` has shape (images, bins). `votes` and `features` have one row per bin.
    """
    anchor_weights = compute_anchor_weights(votes)
    used_bins = np.flatnonzero(bin_weights.sum(axis=0) + anchor_weights)
    bin_weights = bin_weights[:, used_bins]
    votes = votes[used_bins]
    features = features[used_bins]
    anchor_weights = anchor_weights[used_bins]
    targets = np.eye(len(VOTED_TERMS))[labels]
    vote_targets = np.eye(len(VOTED_TERMS))[votes.argmax(axis=1)]
    class_weights = targets @ (1 / targets.sum(axis=0)) / len(VOTED_TERMS)
    weight_decay = np.append(
        0, np.tile([SALIENCE_DECAY, *[SHIFT_DECAY] * len(VOTED_TERMS)], features.shape[1])
    )

    def compute_loss_and_gradient(parameters):
        probabilities, salience = apply_correction(parameters, votes, features)
        evidence = bin_weights @ (probabilities * salience)
        predictions = softmax(INVERSE_TEMPERATURE * np.log(evidence), axis=1)
        target_probability = (predictions * targets).sum(axis=1)
        anchor_hinge = np.maximum(
            np.log(MIN_ANCHOR_PROBABILITY / (probabilities * vote_targets).sum(axis=1)), 0
        )
        loss = ANCHOR_LOSS_WEIGHT * anchor_weights @ anchor_hinge**2 - class_weights @ np.log(
            target_probability + LABEL_NOISE
        )

        loss_scale = (
            INVERSE_TEMPERATURE
            * class_weights
            * target_probability
            / (target_probability + LABEL_NOISE)
        )[:, None]
        log_gradient = (
            bin_weights.T
            @ (loss_scale * (predictions - targets) / evidence)
            * probabilities
            * salience
        )
        salience_gradient = log_gradient.sum(axis=1, keepdims=True)
        logit_gradient = log_gradient - probabilities * salience_gradient
        logit_gradient += (2 * ANCHOR_LOSS_WEIGHT * anchor_weights * anchor_hinge)[:, None] * (
            probabilities - vote_targets
        )
        table_gradient = features.T @ np.hstack([salience_gradient, logit_gradient])
        gradient = np.append((logit_gradient * np.log(votes)).sum(), table_gradient)
        return loss + weight_decay @ parameters**2, gradient + 2 * weight_decay * parameters

    initial_parameters = np.append(1.0, np.zeros(len(weight_decay) - 1))
    return minimize(compute_loss_and_gradient, initial_parameters, jac=True, method="L-BFGS-B").x


def compute_subject_histograms(batch: PaletteBatch) -> sparse.csr_array:
    """Return a saliency-weighted Lab histogram per palette of `batch`, of shape (images, bins)."""
    weights = batch.compute_weights() * batch.swatches["focus"]
    weights /= np.bincount(batch.palette_indices, weights)[batch.palette_indices]
    indices = batch.palette_indices, rgb_to_lab_bin(batch.swatches["rgb"])
    return sparse.csr_array((weights, indices), (len(batch), LAB_BIN_COUNT))


def add_teal(table: np.ndarray) -> np.ndarray:
    """Return `table` as (terms, bins), with a teal row: green plus blue within TEAL_HUES."""
    _, a, b = get_bin_centers().T
    hue = np.degrees(np.arctan2(b, a)) % 360
    hue_margin = np.minimum(hue - TEAL_HUES[0], TEAL_HUES[1] - hue)
    teal_membership = np.clip(0.5 + hue_margin / 16, 0, 1) * np.clip(
        0.5 + (np.hypot(a, b) - TEAL_CHROMA) / 8, 0, 1
    )
    votes_by_term = dict(zip(VOTED_TERMS, table.T, strict=True))
    votes_by_term[ColorClass.TEAL] = teal_membership * (
        votes_by_term["green"] + votes_by_term["blue"]
    )
    return np.array([votes_by_term[term] for term in ColorClass])


def find_srgb_bins() -> np.ndarray:
    is_in_gamut = np.zeros(LAB_BIN_COUNT, bool)
    green, blue = np.mgrid[:256, :256]
    for red in range(256):
        is_in_gamut[rgb_to_lab_bin(np.stack([np.full_like(green, red), green, blue], axis=-1))] = (
            True
        )
    return is_in_gamut


def main() -> None:
    data_directory = parse_data_directory(__doc__)
    paths = list_images(data_directory / "garments")
    paths = [
        path
        for path, is_held_out in zip(paths, get_held_out_mask(len(paths)), strict=True)
        if not is_held_out
    ]
    bin_weights = compute_subject_histograms(
        PaletteBatch.from_palettes([compute_palette(read_sample(path)) for path in paths])
    )
    labels = [VOTED_TERMS.index(get_directory_label(path)) for path in paths]
    votes, features = load_vote_fractions(data_directory), compute_basis_features(get_bin_centers())

    probabilities, _ = apply_correction(
        fit_correction(bin_weights, labels, votes, features), votes, features
    )
    flat_probabilities = softmax(
        FLAT_VOTE_WEIGHT * np.log(votes) + (1 - FLAT_VOTE_WEIGHT) * np.log(probabilities), axis=1
    )
    tables = {"plain": add_teal(flat_probabilities), "shaded": add_teal(probabilities)}
    quantized_tables = {
        name: np.minimum(np.rint(VOTE_SCALE * table), 255) for name, table in tables.items()
    }
    is_in_gamut = find_srgb_bins()
    np.savez_compressed(
        TERMS_FILE,
        **{name: np.uint8(table * is_in_gamut) for name, table in quantized_tables.items()},
    )


if __name__ == "__main__":
    main()
