"""Detection of images of the same scene, for bursts and for one search result per scene."""

import numpy as np

from colorcat.array_types import BoolArray, Float32Array, Float64Array, IndexArray
from colorcat.duplicates.descriptors import DESCRIPTOR_SIZE, describe_crops, expand_orientations
from colorcat.duplicates.grouping import merge_components
from colorcat.duplicates.ranking import score_sharpness
from colorcat.duplicates.signature import decode_luma
from colorcat.duplicates.table import SignatureTable
from colorcat.duplicates.verification import verify_pairs

_MAX_BURST_INTERVAL = 5  # seconds between two shots
_MAX_SCENE_INTERVAL = 60  # seconds between the first and last shot of a long burst

# Logistic regression on the two scene features, fitted to half of the scenes of INRIA Holidays
# (Jégou, Douze and Schmid, 2008). benchmarks/duplicates.py repeats the fit.
_FEATURE_WEIGHTS, _INTERCEPT = np.array([-7.8, 9.3]), -14.8
_DISTINCT_LOG_ODDS = -2.5  # Negative, because a repeated scene is worse than an omitted one.
_BURST_LOG_ODDS = -6  # Close capture times are strong evidence already.
_BURST_NEIGHBOR_COUNT = 4  # earlier shots to compare with, so that one outlier splits no burst
_MIN_DUPLICATE_COSINE, _MIN_BURST_COSINE = 0.8, 0.85
_MAX_VERIFIED_COUNT = 64  # possible copies of one selected image
_BATCH_SIZE = 256


def select_scenes(
    images: SignatureTable, vectors: Float32Array, limit: int
) -> tuple[list[int], list[int]]:
    """Select the first row of each scene in `images`, up to `limit` rows.

    Args:
        images: Search results, best first.
        vectors: The palette vectors of `images`, whose Euclidean distance is the color distance.
        limit: The maximum number of rows to select.

    Returns:
        The selected row indices, and fallback rows that fill `limit` if there are too few scenes.
        A fallback row resembles a selected row, but is not a copy or a nearly identical image.
    """
    crop_descriptors = describe_crops(decode_luma(images.signatures))
    is_pending, is_repeat = np.ones(len(images), np.bool), np.zeros(len(images), np.bool)
    scene_rows: list[int] = []
    fallback_rows: list[int] = []
    while len(scene_rows) + len(fallback_rows) < limit and not is_repeat.all():
        row = int(is_pending.argmax() if is_pending.any() else is_repeat.argmin())
        (scene_rows if is_pending[row] else fallback_rows).append(row)
        cosines = _compute_cosines(crop_descriptors[row, None], crop_descriptors)
        distances = np.linalg.norm(vectors - vectors[row], axis=1)
        is_same_scene = _compute_log_odds(distances, cosines) > _DISTINCT_LOG_ODDS
        is_repeat |= is_same_scene & (cosines > _MIN_BURST_COSINE)
        intervals = np.abs(images.capture_times - images.capture_times[row])
        is_repeat |= (intervals <= _MAX_SCENE_INTERVAL) & _is_same_burst(distances, cosines)
        is_repeat[row] = True
        # An edited copy may have different colors and a different orientation.
        oriented_descriptors = expand_orientations(crop_descriptors[row, None, 0])[0]
        oriented_cosines = crop_descriptors.reshape(-1, DESCRIPTOR_SIZE) @ oriented_descriptors.T
        cosines = np.maximum(cosines, oriented_cosines.reshape(len(images), -1).max(axis=1))
        similar_rows = np.flatnonzero(~is_repeat & (cosines > _MIN_DUPLICATE_COSINE))
        similar_rows = similar_rows[np.argsort(-cosines[similar_rows])[:_MAX_VERIFIED_COUNT]]
        if len(similar_rows):
            matches = verify_pairs(images, np.full(len(similar_rows), row), similar_rows)
            is_repeat[similar_rows] = matches["is_duplicate"]
        is_pending &= ~(is_same_scene | is_repeat)
    return scene_rows, fallback_rows


def find_bursts(images: SignatureTable, vectors: Float32Array) -> list[list[int]]:
    """Return the row indices of each burst in `images`, sharpest first.

    Bursts are ordered by capture time, and a row without one is in no burst. `vectors` are the
    palette vectors of `images`.
    """
    rows = np.flatnonzero(~np.isnan(images.capture_times))
    rows = rows[np.argsort(images.capture_times[rows], kind="stable")]
    capture_times, labels = images.capture_times[rows], np.arange(len(rows))
    for lag in range(1, _BURST_NEIGHBOR_COUNT + 1):
        is_close = capture_times[lag:] - capture_times[:-lag] <= _MAX_BURST_INTERVAL
        earlier_rows = np.flatnonzero(is_close & (labels[lag:] != labels[:-lag]))
        distances, cosines = measure_scene_pairs(
            images, vectors, rows[earlier_rows], rows[earlier_rows + lag]
        )
        earlier_rows = earlier_rows[_is_same_burst(distances, cosines)]
        merge_components(labels, earlier_rows, earlier_rows + lag)
    order = np.lexsort((-score_sharpness(images)[rows], labels))
    order = order[np.bincount(labels)[labels[order]] > 1]
    bursts = np.split(rows[order], np.flatnonzero(np.diff(labels[order])) + 1)
    return [burst.tolist() for burst in bursts if len(burst)]


def measure_scene_pairs(
    images: SignatureTable, vectors: Float32Array, sources: IndexArray, targets: IndexArray
) -> tuple[Float32Array, Float32Array]:
    """Return the color distance and the highest descriptor cosine of each pair of images.

    `sources` and `targets` are row indices in `images` and in their palette `vectors`.
    """
    distances, cosines = np.empty((2, len(sources)), np.float32)
    for start in range(0, len(sources), _BATCH_SIZE):
        batch = slice(start, start + _BATCH_SIZE)
        distances[batch] = np.linalg.norm(vectors[sources[batch]] - vectors[targets[batch]], axis=1)
        cosines[batch] = _compute_cosines(
            describe_crops(decode_luma(images.signatures[sources[batch]])),
            describe_crops(decode_luma(images.signatures[targets[batch]])),
        )
    return distances, cosines


def build_scene_features(distances: Float32Array, cosines: Float32Array) -> Float32Array:
    """Return the (n, 2) regression inputs: log `distances`, and `cosines` clamped to >= 0.5."""
    return np.column_stack([np.log(distances + 0.05), np.maximum(cosines, 0.5)])


def _is_same_burst(distances: Float32Array, cosines: Float32Array) -> BoolArray:
    # Blur and exposure bracketing change the palette vector, but not the coarse structure.
    return (cosines > _MIN_BURST_COSINE) | (_compute_log_odds(distances, cosines) > _BURST_LOG_ODDS)


def _compute_log_odds(distances: Float32Array, cosines: Float32Array) -> Float64Array:
    return np.asarray(build_scene_features(distances, cosines) @ _FEATURE_WEIGHTS + _INTERCEPT)


def _compute_cosines(source_crops: Float32Array, target_crops: Float32Array) -> Float32Array:
    """Return the highest cosine between `source_crops` and `target_crops` for each pair.

    Each comparison is between one uncropped image and a crop of the second image.
    """
    forward_cosines = source_crops @ target_crops[:, 0, :, None]
    backward_cosines = target_crops @ source_crops[:, 0, :, None]
    return np.asarray(np.maximum(forward_cosines, backward_cosines).max(axis=(1, 2)))
