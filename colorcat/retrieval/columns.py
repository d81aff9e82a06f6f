"""Columns derived from each analysis, stored as flat arrays for queries to scan.

Catalogs store these columns, so any change to their computation requires a new ALGORITHM_VERSION.
That includes a change to the tables of the basic terms or the moods.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from colorcat.analysis.result import Analysis
from colorcat.enums import ColorClass, Tone, decode_moods, encode_bitmask
from colorcat.palette import PaletteBatch
from colorcat.retrieval.cluster_features import CLUSTER_DIMENSIONS, compute_cluster_vectors
from colorcat.retrieval.descriptors import SwatchFeatures
from colorcat.retrieval.embedding import BATCH_SIZE, compute_vectors
from colorcat.retrieval.nearest_neighbors import compute_vector_columns, get_vector_dtypes
from colorcat.retrieval.search_columns import SEARCH_COLUMNS, compute_search_columns
lazy from colorcat.analysis.moods import compute_mood_bitmasks
lazy from colorcat.analysis.tone import classify_tones

COLUMNS: dict[str, np.dtype[Any]] = {
    "visible": np.dtype(np.bool_),
    **get_vector_dtypes("vector"),
    **get_vector_dtypes("subject_vector"),
    "cluster_vector": np.dtype((np.int8, CLUSTER_DIMENSIONS)),
    "subject_cluster_vector": np.dtype((np.int8, CLUSTER_DIMENSIONS)),
    "main_color": np.dtype(np.uint8),  # an index into ColorClass
    "color_names": np.dtype("<u2"),  # one bit per ColorClass
    "tone": np.dtype(np.uint8),  # an index into Tone
    "moods": np.dtype(np.uint8),  # one bit per Mood
    "subject_moods": np.dtype(np.uint8),
    **SEARCH_COLUMNS,
}

_COLORS = list(ColorClass)
_TONES = list(Tone)


def add_tones_and_moods(analyses: Sequence[Analysis]) -> list[Analysis]:
    """Return copies of `analyses` with `tone` and `moods` set. An empty palette has no tone."""
    palettes = PaletteBatch.from_palettes([analysis.palette for analysis in analyses])
    search_columns = compute_search_columns(palettes)
    tones = (_TONES[index] for index in classify_tones(palettes).tolist())
    mood_bitmasks = compute_mood_bitmasks(search_columns["codes"], search_columns["shares"])
    return [
        replace(analysis, tone=tone if analysis.palette else None, moods=decode_moods(bitmask))
        for analysis, tone, bitmask in zip(analyses, tones, mood_bitmasks.tolist(), strict=True)
    ]


def derive_columns(analyses: Sequence[Analysis]) -> dict[str, NDArray[Any]]:
    """Return an array for each name in COLUMNS, with one row for each of `analyses`.

    `tone` and `moods` are copied from `analyses`. A row that is not `visible` counts as gray.
    """
    columns = {name: np.empty(len(analyses), dtype) for name, dtype in COLUMNS.items()}
    for start in range(0, len(analyses), BATCH_SIZE):
        rows = slice(start, start + BATCH_SIZE)
        for name, column_values in _derive_batch(analyses[rows]).items():
            columns[name][rows] = column_values
    return columns


def _derive_batch(analyses: Sequence[Analysis]) -> dict[str, ArrayLike]:
    palettes = PaletteBatch.from_palettes([analysis.palette for analysis in analyses])
    features = SwatchFeatures(palettes)
    columns = compute_search_columns(palettes, [analysis.layout for analysis in analyses])
    main_colors = (analysis.main_color or ColorClass.GRAY for analysis in analyses)
    return {
        "visible": np.diff(palettes.offsets) > 0,
        **compute_vector_columns("vector", compute_vectors(features, subject=False)),
        **compute_vector_columns("subject_vector", compute_vectors(features, subject=True)),
        "cluster_vector": compute_cluster_vectors(features),
        "subject_cluster_vector": compute_cluster_vectors(features, subject=True),
        "main_color": list(map(_COLORS.index, main_colors)),
        "color_names": [encode_bitmask(analysis.color_names) for analysis in analyses],
        "tone": [_TONES.index(analysis.tone or Tone.GRAYSCALE) for analysis in analyses],
        "moods": [encode_bitmask(analysis.moods) for analysis in analyses],
        "subject_moods": compute_mood_bitmasks(columns["codes"], columns["subject_shares"]),
        **columns,
    }
