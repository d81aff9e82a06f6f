import json

import numpy as np
import pytest

from colorcat.export.records import format_hex_lists, format_json_arrays
from colorcat.palette import Palette, PaletteBatch


@pytest.mark.parametrize("sizes", [[], [0], [1], [0, 16, 0, 1, 256, 5, 0]])
def test_batch_formatting_matches_swatches(sizes):
    rng = np.random.default_rng(0)
    palettes = [
        Palette.from_colors(rng.integers(0, 256, (k, 3)), rng.random(k) ** 4) for k in sizes
    ]
    batch = PaletteBatch.from_palettes(palettes)

    assert format_hex_lists(batch) == [
        " ".join(swatch.hex for swatch in palette) for palette in palettes
    ]
    assert list(map(json.loads, format_json_arrays(batch))) == [
        [vars(swatch) | {"weight": pytest.approx(swatch.weight, abs=1e-12)} for swatch in palette]
        for palette in palettes
    ]
