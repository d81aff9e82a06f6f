import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.kernel_ridge import KernelRidge

from colorcat.classification import kernel_ridge
from colorcat.classification.kernel_ridge import cross_validate, predict_corrections, predict_labels
from colorcat.errors import InvalidValueError
from colorcat.retrieval.nearest_neighbors import TEXTURE_START, TRANSPORT_DIMENSIONS
from tests.support.clusters import make_planted_clusters


def make_overlapping_classes(example_count, seed=0):
    rng = np.random.default_rng(seed)
    class_indices = rng.integers(0, 3, example_count)
    vectors = np.zeros((example_count, 128), np.int8)
    vectors[:, 19:25] = rng.normal(0, 15, (example_count, 6)) + 25 * np.eye(3, 6)[class_indices]
    return vectors, np.array(["a", "b", "c"])[class_indices]


def test_predict_labels_matches_scikit_learn():
    examples, labels = make_overlapping_classes(200)
    vectors, _ = make_overlapping_classes(300, seed=1)
    dimension_scales = np.where(np.arange(128) < TRANSPORT_DIMENSIONS, 0.3, 1)
    bandwidth = pdist(examples * dimension_scales, "sqeuclidean").mean() * 199 / 200
    reference_model = KernelRidge(alpha=0.1, kernel="rbf", gamma=1 / bandwidth)
    reference_model.fit(examples * dimension_scales, (labels[:, None] == ["a", "b", "c"]) - 1 / 3)

    predictions, _ = predict_labels(examples, labels.tolist(), vectors)

    assert predictions == [
        "abc"[index] for index in reference_model.predict(vectors * dimension_scales).argmax(axis=1)
    ]


@pytest.mark.parametrize("landmark_count", [150, 1500])
def test_predict_labels_returns_calibrated_confidence(monkeypatch, landmark_count):
    monkeypatch.setattr(kernel_ridge, "_MAX_LANDMARKS", landmark_count)
    examples, labels = make_overlapping_classes(500)
    vectors, true_labels = make_overlapping_classes(3000, seed=1)

    predictions, confidences = predict_labels(examples, labels.tolist(), vectors)

    assert 0.7 < np.mean(predictions == true_labels) == pytest.approx(confidences.mean(), abs=0.05)


def test_predict_labels_works_with_one_example_per_label():
    vectors, true_labels = make_planted_clusters(4, 5)
    first_rows = np.unique(true_labels, return_index=True)[1]

    predictions, confidences = predict_labels(vectors[first_rows], list("abcd"), vectors)

    assert predictions == ["abcd"[label] for label in true_labels]
    assert confidences.min() > 0.5


def test_cross_validate_separates_predictable_from_random_labels():
    vectors, true_labels = make_planted_clusters(3, 30)
    shuffled_labels = np.random.default_rng(0).permutation(true_labels)

    assert cross_validate(vectors, list(map(str, true_labels))).accuracy == 1
    # Each vector occurs twice: a duplicate in another fold would leak its label.
    evaluation = cross_validate(np.vstack([vectors] * 2), list(map(str, shuffled_labels)) * 2)
    assert evaluation.accuracy < evaluation.chance + 0.1


@pytest.mark.parametrize("labels", ["aa", "ab"])
def test_cross_validate_rejects_too_few_examples(labels):
    with pytest.raises(InvalidValueError, match="two or more"):
        cross_validate(make_overlapping_classes(2)[0], list(labels))


def test_cross_validate_excludes_texture_from_color_only_accuracy():
    rng = np.random.default_rng(0)
    class_indices = np.arange(200) % 2
    vectors = rng.normal(0, 3, (200, 128)).astype(np.int8)
    vectors[:, TEXTURE_START] += (60 * class_indices).astype(np.int8)

    evaluation = cross_validate(vectors, list(map(str, class_indices)))

    assert evaluation.accuracy == 1
    assert evaluation.color_only_accuracy == pytest.approx(0.5, abs=0.12)


def test_predict_corrections_is_zero_far_from_examples():
    examples = np.random.default_rng(0).integers(-1, 2, (10, 128), np.int8)
    vectors = np.int8([[0] * 128, [20] * 128])

    near_correction, far_correction = predict_corrections(
        examples, np.tile([1.0, -1.0], (10, 1)), vectors
    )

    assert near_correction == pytest.approx([1, -1], abs=0.3)
    assert far_correction == pytest.approx([0, 0], abs=1e-6)
