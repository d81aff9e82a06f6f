"""An image's values in the derived columns, packed as one row that a worker sends to the writer.

This module does not import SQLAlchemy, which a worker never needs.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from colorcat.analysis.result import Analysis
from colorcat.retrieval.columns import COLUMNS, add_tones_and_moods, derive_columns
from colorcat.storage.records import ImageFile

_ROW_DTYPE = np.dtype(list(COLUMNS.items()))


def add_features(images: Sequence[ImageFile]) -> list[ImageFile]:
    """Return copies of `images` that have a tone, moods and a `feature_row`."""
    analyses = add_tones_and_moods([image.analysis for image in images]) if images else []
    return [
        image._replace(analysis=analysis, feature_row=row)
        for image, analysis, row in zip(images, analyses, _derive_rows(analyses), strict=True)
    ]


def unpack_features(images: Sequence[ImageFile]) -> dict[str, NDArray[Any]]:
    """Return the COLUMNS of `images` by name. A missing `feature_row` is computed here."""
    new_rows = iter(_derive_rows([image.analysis for image in images if not image.feature_row]))
    packed_rows = b"".join(image.feature_row or next(new_rows) for image in images)
    rows = np.frombuffer(packed_rows, _ROW_DTYPE)
    return {name: rows[name] for name in COLUMNS}


def _derive_rows(analyses: Sequence[Analysis]) -> list[bytes]:
    rows = np.empty(len(analyses), _ROW_DTYPE)
    for name, column in derive_columns(analyses).items():
        rows[name] = column
    return [row.tobytes() for row in rows]
