"""Build colorcat/color/tables/names.npz, the common name of each sRGB color.

    python -m tools.build_names

Run it after tools/fit_terms.py. A color is named after the nearest anchor color from the xkcd
survey or CSS. The distance includes a penalty for differing basic terms.
"""

import numpy as np
from PIL import ImageColor
from scipy.spatial import KDTree

from colorcat.color.basic_terms import get_flat_vote_fractions, rgb_to_lab_bin
from colorcat.color.conversions import rgb_to_hex, srgb_to_perceptual
from colorcat.color.names import BITS_PER_CHANNEL, NAMES_FILE
from colorcat.color.parser import TYPICAL_RGB, load_survey_colors

NAMES = """
    red, dark red, maroon, burgundy, crimson, brick red, rust, terracotta, coral, salmon,
    orange, burnt orange, light orange, peach, amber,
    yellow, light yellow, gold, mustard, ochre, cream, beige, sand, khaki,
    brown, dark brown, light brown, reddish brown, gray brown, tan, taupe,
    green, dark green, light green, pale green, bright green, lime green, yellow green, olive,
    olive green, dark olive, moss green, forest green, sage, gray green, mint, emerald, sea green,
    teal, dark teal, turquoise, cyan, pale turquoise,
    blue, dark blue, light blue, pale blue, sky blue, bright blue, royal blue, navy, steel blue,
    slate blue, denim, cornflower blue, periwinkle, blue gray, slate,
    purple, dark purple, light purple, indigo, violet, lavender, lilac, gray purple, plum, mauve,
    pink, light pink, pale pink, hot pink, dark pink, dusty rose, magenta, raspberry,
    white, off white, light gray, silver, gray, warm gray, dark gray, charcoal, black
"""
# CSS's values for these names differ from common usage.
MISLEADING_IN_CSS = {"brown", "khaki", "plum", "violet", "slate blue", "lavender"}
# These replace both sources: the survey's grays are tinted, and some of its colors nearly coincide.
REPLACEMENT_ANCHORS = {
    "black": "#000000 #181818",
    "charcoal": "#333333",
    "dark gray": "#505050",
    "gray": "#707070 #808080 #999999",
    "silver": "#bcbcbc",
    "light gray": "#d3d3d3 #dfdfdf",
    "off white": "#ececea #f5f1e6",
    "white": "#ffffff #f8f8f8",
    "dark blue": "#0a2a9a #1c3f75",
    "dark red": "#9b1418",
    "crimson": "#dc143c #b81434",
    "sea green": "#2e8b57 #4aab8a",
}
# These add the low-chroma shades that are common in images. They are model-labelled.
EXTRA_ANCHORS = {
    "navy": "#1b2a49",
    "blue": "#1e88f0 #0a70c0",
    "light blue": "#b4c4dc",
    "blue gray": "#8f9fb3",
    "cream": "#f8f0d8",
    "beige": "#d9c8b0 #c0b29c",
    "gold": "#d4af37",
    "brown": "#8a6545 #65483a",
    "green": "#4a7a35",
    "dark green": "#2c4030",
    "olive": "#6b6838",
    "dark olive": "#484830",
    "sage": "#9caf88",
    "pale green": "#c8dcc4",
    "gray green": "#64735f #8c9884",
    "gray purple": "#5c5068 #988ca4",
    "lavender": "#c8bedc #e6e6fa",
    "pale pink": "#f0dcd8",
    "dusty rose": "#c8a09c",
    "mauve": "#947078",
    "violet": "#ee82ee",
    "purple": "#5a2cb0",
    "dark teal": "#28565c",
}
AXIS_WEIGHTS = (0.75, 1.15, 1.15)  # A name spans more lightness than hue.
TERM_MISMATCH_PENALTY = 14  # distance between two colors with no basic term in common


def get_anchor_colors(name: str) -> list[str]:
    if name in REPLACEMENT_ANCHORS:
        return REPLACEMENT_ANCHORS[name].split()
    anchors = [load_survey_colors()[name], *EXTRA_ANCHORS.get(name, "").split()]
    css_name = name.replace(" ", "")
    if css_name in ImageColor.colormap and name not in MISLEADING_IN_CSS:
        anchors.append(css_name)
    if name in TYPICAL_RGB:
        anchors.append(rgb_to_hex(TYPICAL_RGB[name]))
    return anchors


def embed_colors(rgb: np.ndarray) -> np.ndarray:
    """Return the perceptual coordinates of `rgb`, concatenated with basic term votes.

    The votes are scaled so that their Euclidean distance is a weighted Hellinger distance.
    """
    term_coordinates = np.sqrt(get_flat_vote_fractions().T[rgb_to_lab_bin(rgb)] / 2)
    return np.hstack(
        [srgb_to_perceptual(rgb) * AXIS_WEIGHTS, TERM_MISMATCH_PENALTY * term_coordinates]
    )


def main() -> None:
    names = [name.strip() for name in NAMES.split(",")]
    indexed_anchors = [
        (index, color) for index, name in enumerate(names) for color in get_anchor_colors(name)
    ]
    name_indices = np.array([index for index, _ in indexed_anchors], np.uint8)
    anchors = embed_colors(np.array([ImageColor.getrgb(color) for _, color in indexed_anchors]))

    channel_values = np.rint(np.linspace(0, 255, 1 << BITS_PER_CHANNEL)).astype(int)
    grid = np.stack(
        np.meshgrid(channel_values, channel_values, channel_values, indexing="ij"), axis=-1
    )
    _, nearest_anchor_indices = KDTree(anchors).query(embed_colors(grid.reshape(-1, 3)))
    np.savez_compressed(
        NAMES_FILE, names=names, places=name_indices[nearest_anchor_indices].reshape(grid.shape[:3])
    )


if __name__ == "__main__":
    main()
