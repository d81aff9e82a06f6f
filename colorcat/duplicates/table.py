"""The input of duplicate detection: the signature and file attributes of each image."""

from dataclasses import dataclass

import numpy as np

from colorcat.array_types import BoolArray, Float64Array, IndexArray, Int64Array
from colorcat.duplicates.signature import Signatures


@dataclass(frozen=True, eq=False)
class SignatureTable:
    """Columns with one row for each image. Results refer to images by row index."""

    signatures: Signatures
    widths: Int64Array  # pixels, as displayed
    heights: Int64Array
    file_sizes: Int64Array  # bytes
    capture_times: Float64Array  # seconds from any epoch, or NaN if unknown
    modification_times: Float64Array  # seconds, or NaN for a remote file
    is_raw: BoolArray
    is_rendered: BoolArray  # A vector graphic or document has no resolution of its own.

    def __len__(self) -> int:
        return len(self.signatures)

    def __getitem__(self, rows: IndexArray) -> SignatureTable:
        return SignatureTable(*(column[rows] for column in vars(self).values()))

    def count_content_pixels(self) -> Float64Array:
        """Return each image's number of pixels inside any border."""
        fractions = self.signatures["content_fraction"].astype(np.float64)
        return np.asarray(fractions * self.widths * self.heights)
