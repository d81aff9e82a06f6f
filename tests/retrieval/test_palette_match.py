import numpy as np
import pytest

from colorcat.palette import Palette
from colorcat.retrieval.palette_match import rank_by_palette
from tests.support.search import LARGE_ROW_COUNT


@pytest.mark.parametrize(
    "text", ["red", "navy:60 gold:20 tan", "264653-2a9d8f-e9c46a-f4a261-e76f51"]
)
def test_rank_by_palette_is_unchanged_by_pruning(columns, text):
    def rank_rows(limit, *, farthest):
        column_arrays = columns["codes"], columns["shares"], np.ones(LARGE_ROW_COUNT, bool)
        return rank_by_palette(Palette.parse(text), *column_arrays, limit, farthest=farthest)

    rows, distances = rank_rows(LARGE_ROW_COUNT, farthest=False)

    np.testing.assert_array_equal(rank_rows(50, farthest=False), [rows[:50], distances[:50]])
    np.testing.assert_array_equal(rank_rows(50, farthest=True).distances, distances[::-1][:50])
