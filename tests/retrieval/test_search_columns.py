import numpy as np
import pytest

from colorcat.color.basic_terms import WEIGHT_SCALE, get_bin_colors
from colorcat.palette import Palette, PaletteBatch
from colorcat.retrieval.search_columns import compute_search_columns
from tests.support.search import search_palettes


@pytest.mark.parametrize("k", [1, 16, 17, 256])
def test_search_columns_preserve_mean_color_and_accent(k):
    brown_offsets = np.unique(np.random.default_rng(k).integers(0, 60, (2 * k, 3)), axis=0)[: k - 1]
    rgb = np.vstack([brown_offsets + np.array([110, 80, 40]), [0, 60, 255]])
    palette = Palette.from_colors(rgb, [*[1] * (k - 1), 0.01 * k])
    columns = compute_search_columns(PaletteBatch.from_palettes([Palette(b""), palette]))
    weights, colors = columns["shares"] / WEIGHT_SCALE, get_bin_colors()[columns["codes"]]
    assert weights.sum(axis=1) == pytest.approx([0, 1], abs=0.03)
    mean_rgb = np.average(colors[1], axis=0, weights=weights[1])
    np.testing.assert_allclose(mean_rgb, palette.weights @ palette.rgb, atol=16)
    assert search_palettes([palette], ["blue"]).rows.size == 1
