"""Cluster centers, their metric and their serialization."""

import base64
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from colorcat.array_types import IndexArray, Int8Array
from colorcat.clustering.kmeans import group_by_nearest_center
from colorcat.errors import InvalidValueError
from colorcat.palette import ALGORITHM_VERSION
from colorcat.retrieval.cluster_features import CLUSTER_DIMENSIONS, PRESENCE_START

# A theme is a set of colors whose proportions vary, so presence outweighs the other parts.
THEME_SCALES = np.where(np.arange(CLUSTER_DIMENSIONS) < PRESENCE_START, 1, 10).astype(np.float32)


class Centers(NamedTuple):
    """Cluster centers. If `are_themes` is True, distances are weighted by THEME_SCALES."""

    vectors: Int8Array
    are_themes: bool = False

    @classmethod
    def decode(cls, texts: Iterable[str]) -> Self:
        """Deserialize centers from `texts`, the output of `encode`.

        Raises:
            InvalidValueError: A text is corrupt, or is from another version of the vectors.
        """
        rows = np.array([_decode_row(text) for text in texts], np.int8)
        rows = rows.reshape(-1, CLUSTER_DIMENSIONS + 1)
        return cls(rows[:, :-1], are_themes=bool(rows[:, -1].all()))

    def encode(self) -> list[str]:
        """Serialize each center as URL-safe text, prefixed with ALGORITHM_VERSION."""
        rows = (vector.tobytes() + bytes([self.are_themes]) for vector in self.vectors)
        payloads = (base64.urlsafe_b64encode(row).decode().rstrip("=") for row in rows)
        return [f"{ALGORITHM_VERSION}.{payload}" for payload in payloads]

    def group_rows(self, vectors: Int8Array) -> list[IndexArray]:
        """Return the row indices of `vectors` grouped by nearest center, in ascending distance."""
        if self.are_themes:
            return group_by_nearest_center(vectors * THEME_SCALES, self.vectors * THEME_SCALES)
        return group_by_nearest_center(vectors, self.vectors)


def round_centers(centers: ArrayLike) -> Int8Array:
    """Round `centers` to int8, the dtype of cluster vectors, so that serialization is lossless."""
    return np.rint(np.asarray(centers)).astype(np.int8)


def _decode_row(text: str) -> Int8Array:
    version, _, payload = str(text).partition(".")
    with suppress(ValueError):
        row = np.frombuffer(base64.urlsafe_b64decode(payload + "=="), np.int8)
        if len(row) == CLUSTER_DIMENSIONS + 1 and version == str(ALGORITHM_VERSION):
            return row
    raise InvalidValueError(
        "a group's center is corrupt or from another version of colorcat; "
        "cluster again and save the new centers"
    )
