import numpy as np
import pytest

from colorcat.clustering.naming import name_clusters, summarize_cluster
from colorcat.palette import Palette, PaletteBatch
from tests.support.clusters import make_product_palette


def summarize_palettes(*palettes):
    return summarize_cluster(PaletteBatch.from_palettes(palettes))


@pytest.mark.parametrize(
    ("palettes", "expected"),
    [
        ([Palette.parse("#e01818")], "red"),
        ([Palette.parse("#000000")], "black"),
        ([Palette.parse("#202020 #808080 #e0e0e0")], "grayscale"),
        ([Palette.parse("#0a1f44:60 #ffe820:40")], "yellow and navy"),
        ([Palette.parse("#0a1f44")] * 3 + [Palette.parse("#ffe820")] * 2, "navy or yellow"),
        ([make_product_palette("#e01818")], "red on white"),
        ([make_product_palette("#e01818", "#c8c8c8")], "red on gray"),
    ],
)
def test_name_clusters_uses_swatch_names(palettes, expected):
    assert name_clusters([summarize_palettes(*palettes)]) == [expected]


def test_name_clusters_returns_distinct_word_sets_without_numbers():
    palette_texts = "#e01818:60 #2040d0:40", "#e01818:40 #2040d0:60"
    summaries = [summarize_palettes(Palette.parse(text)) for text in palette_texts] * 100

    names = name_clusters(summaries)

    assert len({frozenset(name.split()) for name in names}) == len(summaries)
    assert not any(character.isdigit() for character in "".join(names))


def test_summarize_cluster_repeats_no_word():
    rng = np.random.default_rng(0)
    low_chroma_colors = rng.integers(40, 200, (60, 3, 3, 1)) + rng.integers(-18, 18, (60, 3, 3, 3))

    for colors in low_chroma_colors:
        names = summarize_palettes(*map(Palette.from_colors, colors)).names

        assert names
        assert all(len(set(name.split())) == len(name.split()) for name in names)
