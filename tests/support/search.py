"""Synthetic palettes, and color searches over them without a catalog."""

import numpy as np
from PIL import ImageColor

from colorcat.analysis.moods import compute_mood_bitmasks
from colorcat.palette import Palette, PaletteBatch
from colorcat.retrieval.color_search import rank_by_color_query
from colorcat.retrieval.query_parser import parse_query
from colorcat.retrieval.search_columns import compute_search_columns

LARGE_ROW_COUNT = 120_000  # enough for several threads and several blocks per thread


def make_palette(text):
    """Build a palette from `text` such as "red:60 blue:40", without the product's parser."""
    colors, weights = zip(*(entry.split(":") for entry in text.split()), strict=True)
    return Palette.from_colors(list(map(ImageColor.getrgb, colors)), list(map(float, weights)))


def build_columns(palettes, layouts=()):
    columns = compute_search_columns(PaletteBatch.from_palettes(palettes), layouts)
    for prefix in "", "subject_":
        weights = columns[f"{prefix}shares"]
        columns[f"{prefix}moods"] = compute_mood_bitmasks(columns["codes"], weights)
    return columns


def build_color_columns(rgb, weights):
    palettes = [Palette.from_colors(*pair) for pair in zip(rgb, weights, strict=True)]
    columns = build_columns(palettes)
    return columns["codes"], columns["shares"]


def build_random_columns():
    """Return LARGE_ROW_COUNT rows, with duplicates. Each palette has four shades of four colors."""
    rng, palette_count = np.random.default_rng(0), 6000
    base_colors = rng.integers(0, 256, (palette_count, 4, 3)).repeat(4, axis=1)
    colors = (base_colors + rng.normal(0, 15, base_colors.shape)).clip(0, 255)
    palettes = list(
        map(Palette.from_colors, colors, rng.dirichlet(np.ones(16), palette_count), strict=True)
    )
    layouts = (
        rng.integers(0, 16, (palette_count, 4, 4), np.uint8).repeat(2, axis=1).repeat(2, axis=2)
    )
    columns = build_columns(palettes, [layout.tobytes() for layout in layouts])
    rows = rng.integers(0, palette_count, LARGE_ROW_COUNT)
    return {name: column[rows] for name, column in columns.items()}


def search_palettes(palettes, terms, without=(), *, subject=False, mask=None, layouts=()):
    mask = np.ones(len(palettes), bool) if mask is None else mask
    query, columns = parse_query(terms, without), build_columns(palettes, layouts)
    return rank_by_color_query(query, columns, mask, 10_000, subject=subject)


def search_rows(palette_texts, terms, without=""):
    """Return the indices of the `palette_texts` that match `terms` and not `without`, ranked."""
    palettes = list(map(make_palette, palette_texts))
    return search_palettes(palettes, terms.split(), without.split()).rows.tolist()
