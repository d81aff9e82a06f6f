"""Sets of near-duplicates, each with one image to keep."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from colorcat._utils.parallel import map_slices
from colorcat.array_types import BoolArray, Float64Array, IndexArray
from colorcat.duplicates.candidates import MAX_CANDIDATES, CandidateIndex
from colorcat.duplicates.descriptors import canonicalize_descriptors, describe_images
from colorcat.duplicates.ranking import Difference, describe_matches, score_images, score_matches
from colorcat.duplicates.signature import Signatures, decode_luma
from colorcat.duplicates.table import SignatureTable
from colorcat.duplicates.verification import MATCH_DTYPE, Matches, verify_pairs

_MAX_REJECTIONS = 3  # An image's remaining candidates are skipped after this many fail.
_BATCH_SIZE = 128  # rows per call; bounds the temporary arrays
_MAX_PASSES = 3  # of the candidate search; each pass multiplies the size of a complete set
_MAX_UNSPLIT_SIZE = 32  # rows; up to this size, all pairs of a component may be verified


@dataclass(frozen=True)
class VersionSet:
    """Versions of one image, as row indices."""

    keep: int
    duplicates: dict[int, tuple[Difference, ...]]  # each verified against `keep`, best first
    irreplaceable_rows: set[int] = field(default_factory=set)  # duplicates unsafe to delete
    ambiguous_rows: set[int] = field(default_factory=set)  # duplicates that may be the original


def find_version_sets(images: SignatureTable) -> list[VersionSet]:
    """Return the disjoint sets of near-duplicates in `images`, ordered by `keep`.

    Quality ties are resolved in favor of the lower index. An image with no detail, such as a blank
    page, belongs to no set.
    """
    rows, labels, scores = np.arange(len(images)), _label_components(images), score_images(images)
    version_sets = []
    # Similarity is not transitive, so each iteration takes one set from each component.
    while (has_neighbor := np.bincount(labels)[labels] > 1).any():
        rows, labels = rows[has_neighbor], labels[has_neighbor]
        keep_rows, matches = _select_best_versions(images, rows, labels, scores[rows])
        is_member = matches["is_duplicate"]
        version_sets += _build_sets(
            images, keep_rows[is_member], rows[is_member], matches[is_member]
        )
        is_pending = ~is_member & (rows != keep_rows)
        rows = rows[is_pending]
        labels = _bisect_components(images.signatures[rows], labels[is_pending])
    return sorted(version_sets, key=lambda version_set: version_set.keep)


def merge_components(labels: IndexArray, sources: IndexArray, targets: IndexArray) -> None:
    """Merge the graph components that the edges (`sources`, `targets`) connect, in `labels`.

    Each label is the lowest node index in the node's component. The initial value is `arange(n)`.
    """
    while (labels[sources] != labels[targets]).any():
        edge_labels = labels[np.stack([sources, targets])]
        np.minimum.at(labels, edge_labels.max(axis=0), edge_labels.min(axis=0))
        while not np.array_equal(labels, parent_labels := labels[labels]):
            labels[:] = parent_labels


def _label_components(images: SignatureTable) -> IndexArray:
    """Return a connected component label for each of `images`, with verified pairs as edges."""
    candidate_index = CandidateIndex(images.signatures)
    labels, queries = np.arange(len(images)), np.arange(len(images))
    for _ in range(_MAX_PASSES):
        if not len(queries):
            break
        candidates = _map_batches(
            lambda rows: candidate_index.find_candidates(rows, labels), queries
        )
        rejection_counts = np.zeros(len(queries), np.intp)
        for rank in range(MAX_CANDIDATES):
            rows = np.flatnonzero((candidates[:, rank] >= 0) & (rejection_counts < _MAX_REJECTIONS))
            rows = rows[labels[queries[rows]] != labels[candidates[rows, rank]]]
            sources, targets = queries[rows], candidates[rows, rank].astype(np.intp)
            is_duplicate = _verify_unordered_pairs(images, sources, targets)
            merge_components(labels, sources[is_duplicate], targets[is_duplicate])
            rejection_counts[rows] += ~is_duplicate
        # A full list of duplicates may have displaced further candidates.
        queries = queries[(candidates[:, -1] >= 0) & (rejection_counts < _MAX_REJECTIONS)]
    return labels


def _bisect_components(signatures: Signatures, labels: IndexArray) -> IndexArray:
    """Return new `labels` that split each component above `_MAX_UNSPLIT_SIZE` into two halves.

    One half has the `signatures` nearest to the component's first. Without the split, a chain of
    gradually changing frames would take quadratic time.
    """
    descriptors, _ = canonicalize_descriptors(describe_images(decode_luma(signatures)))
    _, first_indices, labels, sizes = np.unique_all(labels)
    cosines = np.vecdot(descriptors, descriptors[first_indices[labels]])
    ranks = np.lexsort((cosines, labels)).argsort() - (sizes.cumsum() - sizes)[labels]
    return 2 * labels + ((sizes[labels] > _MAX_UNSPLIT_SIZE) & (2 * ranks < sizes[labels]))


def _select_best_versions(
    images: SignatureTable, rows: IndexArray, labels: IndexArray, scores: Float64Array
) -> tuple[IndexArray, Matches]:
    """For each of `rows`, return the best row in its component and the match between the two.

    `rows` are indices in `images`. `labels` and `scores` have one element for each of `rows`.
    """
    reference_rows = rows[_find_group_maxima(labels, scores)]
    matches = _verify_in_parallel(images, reference_rows, rows)
    is_duplicate = matches["is_duplicate"]
    is_oldest = rows == rows[_find_group_maxima(labels, -images.modification_times[rows])]
    relative_scores = np.where(rows == reference_rows, scores, -np.inf)
    relative_scores[is_duplicate] = scores[is_duplicate] + score_matches(
        images[reference_rows[is_duplicate]],
        images[rows[is_duplicate]],
        matches[is_duplicate],
        is_oldest[is_duplicate],
    )
    keep_rows = rows[_find_group_maxima(labels, relative_scores.round(3))]
    is_changed = keep_rows != reference_rows
    matches[is_changed] = _verify_in_parallel(images, keep_rows[is_changed], rows[is_changed])
    return keep_rows, matches


def _find_group_maxima(labels: IndexArray, scores: Float64Array) -> IndexArray:
    """Return, for each element, the index of the first maximum of `scores` among equal `labels`."""
    order = np.lexsort((-scores, labels))
    return order[np.searchsorted(labels[order], labels)]


def _build_sets(
    images: SignatureTable, keep_rows: IndexArray, member_rows: IndexArray, matches: Matches
) -> list[VersionSet]:
    members = images[member_rows]
    differences, is_irreplaceable, is_ambiguous = describe_matches(
        images[keep_rows], members, matches
    )
    set_by_keep_row = {row: VersionSet(row, {}) for row in keep_rows.tolist()}
    for index in np.argsort(-score_images(members), kind="stable"):
        version_set, row = set_by_keep_row[keep_rows[index]], member_rows.item(index)
        version_set.duplicates[row] = differences[index]
        if is_irreplaceable[index]:
            version_set.irreplaceable_rows.add(row)
        if is_ambiguous[index]:
            version_set.ambiguous_rows.add(row)
    return list(set_by_keep_row.values())


def _verify_unordered_pairs(
    images: SignatureTable, sources: IndexArray, targets: IndexArray
) -> BoolArray:
    """Return a mask of the duplicates among the row pairs (`sources`, `targets`) of `images`.

    A pair that occurs several times, in either order, is verified once.
    """
    pair_keys = np.minimum(sources, targets) * len(images) + np.maximum(sources, targets)
    _, first_indices, inverse = np.unique(pair_keys, return_index=True, return_inverse=True)
    matches = _verify_in_parallel(images, sources[first_indices], targets[first_indices])
    return np.asarray(matches["is_duplicate"][inverse])


def _verify_in_parallel(
    images: SignatureTable, sources: IndexArray, targets: IndexArray
) -> Matches:
    """Verify rows `sources` and `targets` of `images` on all cores. A row never matches itself."""
    matches = np.zeros(len(sources), MATCH_DTYPE)
    if len(indices := np.flatnonzero(sources != targets)):
        matches[indices] = _map_batches(
            lambda batch: verify_pairs(images, sources[batch], targets[batch]), indices
        )
    return matches


def _map_batches[Scalar: np.generic](
    function: Callable[[IndexArray], NDArray[Scalar]], rows: IndexArray
) -> NDArray[Scalar]:
    """Concatenate the results of `function` for batches of the nonempty `rows`, on all cores."""
    batches = np.split(rows, range(_BATCH_SIZE, len(rows), _BATCH_SIZE))
    chunks = map_slices(
        lambda chunk: np.concatenate([*map(function, batches[chunk])]),
        len(batches),
        min_chunk_size=1,
    )
    return np.concatenate(chunks)
