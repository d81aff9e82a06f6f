"""Classification from labeled examples, by kernel ridge regression on palette vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
from scipy.special import log_softmax, softmax

from colorcat.array_types import BoolArray, Float64Array, IndexArray, Int8Array
from colorcat.errors import InvalidValueError
from colorcat.retrieval.nearest_neighbors import COLOR_DIMENSIONS, TRANSPORT_DIMENSIONS
from colorcat.retrieval.pairwise import compute_squared_distances

_FOLD_COUNT = 10
# With more examples, a sample of this size is the basis (Nyström's method), so time stays linear.
_MAX_LANDMARKS = 1500
_RIDGE_PENALTY = 0.1
_INVERSE_TEMPERATURES = np.geomspace(1, 40, 33)
_PRIOR_INVERSE_TEMPERATURE = 6.0
_BATCH_SIZE = 2048
_TRANSPORT_SCALE = 0.3  # Labels depend less on the amounts of colors than neighbors do.
# The kernel of a correction has this fraction of the examples' bandwidth, and at least the minimum.
# On product images, a wider one relabels other products, and a narrower one too few similar ones.
_CORRECTION_BANDWIDTH_RATIO = 0.18
_MIN_CORRECTION_BANDWIDTH = 260.0


@dataclass(frozen=True)
class Evaluation:
    """The cross-validated accuracy of predicting labels from color and texture.

    Attributes:
        accuracy: The fraction of the examples that were labeled correctly.
        balanced_accuracy: The mean of `by_label`.
        chance: The accuracy of always predicting the most frequent label.
        by_label: The recall of each label.
        color_only_accuracy: `accuracy` from only the palettes' colors and weights.
    """

    accuracy: float
    balanced_accuracy: float
    chance: float
    by_label: dict[str, float]
    color_only_accuracy: float


def predict_labels(
    examples: Int8Array, labels: Sequence[str], vectors: Int8Array
) -> tuple[list[str], Float64Array]:
    """Train on `examples` and their `labels`, and classify `vectors`.

    Returns:
        The most probable label for each vector, and its calibrated probability.

    Raises:
        InvalidValueError: `labels` has fewer than two distinct values.
    """
    class_names, class_indices = _encode_labels(labels)
    regression = _fit_classes(examples, class_indices, len(class_names))
    landmark_classes = class_indices[regression.landmark_rows]
    # The only example of a class cannot be predicted when it is left out.
    is_usable = np.bincount(class_indices)[landmark_classes] > 1
    inverse_temperature = _fit_inverse_temperature(
        regression.predict_left_out_landmarks()[is_usable], landmark_classes[is_usable]
    )
    probabilities = softmax(inverse_temperature * regression.predict_targets(vectors), axis=1)
    return [class_names[index] for index in probabilities.argmax(axis=1)], probabilities.max(axis=1)


def predict_corrections(
    examples: Int8Array, residuals: Float64Array, vectors: Int8Array
) -> Float64Array:
    """Predict another classifier's residuals for `vectors` from its `residuals` on `examples`.

    Args:
        examples: The vectors of images whose labels are known.
        residuals: The examples' one-hot labels minus the classifier's probabilities.
        vectors: The vectors of the images to classify.

    Returns:
        The values to add to the probabilities of `vectors`. Far from every example, these are 0.
    """
    bandwidth = _CORRECTION_BANDWIDTH_RATIO * _compute_mean_squared_distance(examples)
    regression = _Regression(examples, residuals, max(bandwidth, _MIN_CORRECTION_BANDWIDTH))
    return regression.predict_targets(vectors)


def cross_validate(examples: Int8Array, labels: Sequence[str]) -> Evaluation:
    """Evaluate the prediction of `labels` from `examples` by stratified k-fold cross-validation.

    Identical examples are assigned to the same fold.

    Raises:
        InvalidValueError: There are fewer than two labels, or no label has two distinct examples.
    """
    class_names, class_indices = _encode_labels(labels)
    _, unique_rows, row_ids = np.unique(examples, axis=0, return_index=True, return_inverse=True)
    unique_classes = class_indices[unique_rows]
    if np.bincount(unique_classes).max() < 2:
        raise InvalidValueError("an evaluation needs two or more distinct examples of a label")
    permutation = np.random.default_rng(0).permutation(len(unique_rows))
    stratified_order = permutation[np.argsort(unique_classes[permutation], kind="stable")]
    fold_indices = stratified_order.argsort()[row_ids] % _FOLD_COUNT

    def check_predictions(vectors: Int8Array) -> BoolArray:
        """Return, for each of `vectors`, whether its out-of-fold prediction is correct."""
        predictions = np.empty_like(class_indices)
        for fold_index in np.unique(fold_indices):
            is_test = fold_indices == fold_index
            regression = _fit_classes(vectors[~is_test], class_indices[~is_test], len(class_names))
            predictions[is_test] = regression.predict_targets(vectors[is_test]).argmax(axis=1)
        return np.asarray(predictions == class_indices)

    is_correct = check_predictions(examples)
    class_sizes = np.bincount(class_indices)
    recalls = np.bincount(class_indices, is_correct) / class_sizes
    return Evaluation(
        accuracy=float(is_correct.mean()),
        balanced_accuracy=float(recalls.mean()),
        chance=float(class_sizes.max() / class_sizes.sum()),
        by_label=dict(zip(class_names, recalls.tolist(), strict=True)),
        color_only_accuracy=float(check_predictions(examples[:, :COLOR_DIMENSIONS]).mean()),
    )


def _encode_labels(labels: Sequence[str]) -> tuple[list[str], IndexArray]:
    """Return the sorted distinct `labels`, and the class index of each label."""
    class_names, class_indices = np.unique(np.array(labels, dtype=object), return_inverse=True)
    if len(class_names) < 2:
        raise InvalidValueError(f"examples must have two or more labels, got {len(class_names)}")
    return class_names.tolist(), class_indices


class _Regression:
    """Ridge regression from `examples` to `targets`, with the kernel exp(-distance²/bandwidth)."""

    def __init__(self, examples: Int8Array, targets: Float64Array, bandwidth: float) -> None:
        rows = np.random.default_rng(0).permutation(len(examples))[:_MAX_LANDMARKS]
        self.landmark_rows = rows
        self._landmarks, self._landmark_targets = _scale_features(examples[rows]), targets[rows]
        self._bandwidth = bandwidth
        landmark_kernel = self._compute_rbf_kernel(examples[rows]) + 1e-5 * np.eye(len(rows))
        self._cholesky_factor = cholesky(landmark_kernel, lower=True)

        gram_matrix, moments = _RIDGE_PENALTY * np.eye(len(rows)), np.zeros_like(targets[rows])
        for batch in _split_batches(len(examples)):
            kernel = self._compute_rbf_kernel(examples[batch])
            features = solve_triangular(self._cholesky_factor, kernel.T, lower=True)
            gram_matrix += features @ features.T
            moments += features @ targets[batch]
        self._gram_factor = cho_factor(gram_matrix)
        self._solution = cho_solve(self._gram_factor, moments)
        self._coefficients = solve_triangular(self._cholesky_factor.T, self._solution)

    def predict_targets(self, vectors: Int8Array) -> Float64Array:
        predictions = np.empty((len(vectors), self._coefficients.shape[1]))
        for batch in _split_batches(len(vectors)):
            predictions[batch] = self._compute_rbf_kernel(vectors[batch]) @ self._coefficients
        return predictions

    def predict_left_out_landmarks(self) -> Float64Array:
        """Return the leave-one-out predictions without refitting, by Allen's PRESS identity."""
        features = self._cholesky_factor
        leverage = np.vecdot(features, cho_solve(self._gram_factor, features.T).T)[:, None]
        fitted_values = features @ self._solution
        return np.asarray((fitted_values - leverage * self._landmark_targets) / (1 - leverage))

    def _compute_rbf_kernel(self, vectors: Int8Array) -> Float64Array:
        squared_distances = compute_squared_distances(_scale_features(vectors), self._landmarks)
        return np.exp(squared_distances / -self._bandwidth)


def _fit_classes(examples: Int8Array, class_indices: IndexArray, class_count: int) -> _Regression:
    targets = np.eye(class_count)[class_indices] - 1 / class_count  # centered one-hot encoding
    return _Regression(examples, targets, max(_compute_mean_squared_distance(examples), 1))


def _scale_features(vectors: Int8Array) -> Float64Array:
    features = vectors.astype(np.float64, order="C")
    features[:, :TRANSPORT_DIMENSIONS] *= _TRANSPORT_SCALE
    return features


def _compute_mean_squared_distance(vectors: Int8Array) -> float:
    return 2 * float(_scale_features(vectors).var(axis=0).sum())


def _fit_inverse_temperature(scores: Float64Array, class_indices: IndexArray) -> float:
    """Return the softmax scale at which `scores` best predict `class_indices`.

    The estimate maximizes the posterior under a log-normal prior.
    """

    def compute_loss(inverse_temperature: float) -> float:
        log_probabilities = log_softmax(inverse_temperature * scores, axis=1)
        log_likelihood = log_probabilities[np.arange(len(class_indices)), class_indices].sum()
        return float(np.log(inverse_temperature / _PRIOR_INVERSE_TEMPERATURE) ** 2 - log_likelihood)

    return float(min(_INVERSE_TEMPERATURES, key=compute_loss))


def _split_batches(row_count: int) -> list[slice]:
    return [slice(start, start + _BATCH_SIZE) for start in range(0, row_count, _BATCH_SIZE)]
