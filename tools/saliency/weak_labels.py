"""Heuristic labels of subject, skin and paint, on which the teacher is trained.

A weak label is two planes with values in [0, 1]: the target and its confidence.
"""

import numpy as np
from scipy import ndimage

from colorcat.analysis.color_naming.features import TERMS
from colorcat.color.basic_terms import get_flat_vote_fractions, rgb_to_lab_bin
from colorcat.color.conversions import srgb_to_lab
from tools.saliency.dataset import IMAGE_SIZE

# ImageNet class IDs, which are filename prefixes, of images with and without people.
PERSON_CLASSES = (
    "n03770439",
    "n03710721",
    "n04371430",
    "n02802426",
    "n04540053",
    "n03124170",
    "n02807133",
)
OBJECT_CLASSES = (
    *("n01", "n020", "n021", "n022", "n023", "n024", "n077", "n078", "n079", "n03764736"),
    *("n03775546", "n04026417", "n04285008", "n04146614", "n04263257", "n03797390", "n03337140"),
    *("n03769881", "n03770679", "n03594945", "n04344873", "n04256520", "n03131574", "n03400231"),
)
# The CIELAB lightness range of each neutral paint under varying illumination.
NEUTRAL_LIGHTNESS_RANGES = {"black": (0, 45), "gray": (35, 85), "white": (60, 101)}

type WeakLabel = tuple[np.ndarray | float, np.ndarray | float]
UNKNOWN = 0, 0


def is_skin_colored(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = rgb.transpose(2, 0, 1) + 1.0
    hue, saturation = (green - blue) / np.maximum(red - blue, 1), 1 - blue / red
    return (hue > 0.1) & (hue < 0.7) & (saturation > 0.15) & (saturation < 0.7) & (red > 50)


def label_masked_image(
    name: str, rgb: np.ndarray, subject_mask: np.ndarray
) -> tuple[WeakLabel, WeakLabel]:
    """Return the subject and skin labels of the image `rgb`, given its `subject_mask`.

    The prefix of the file name `name` determines whether the subject is a person.
    """
    has_skin_color = is_skin_colored(rgb)
    if name.startswith(PERSON_CLASSES):
        return (subject_mask, 1), (has_skin_color * subject_mask, subject_mask)
    return (subject_mask, 1), (
        0,
        subject_mask * (1 if name.startswith(OBJECT_CLASSES) else 0.1 * ~has_skin_color),
    )


def label_garment(rgb: np.ndarray) -> tuple[WeakLabel, WeakLabel]:
    """Return the subject and skin labels of the garment image `rgb`, whose background is white."""
    foreground, has_skin_color = rgb.min(axis=2) < 238, is_skin_colored(rgb)
    row_spans = (foreground.cumsum(1) > 0) & (foreground[:, ::-1].cumsum(1)[:, ::-1] > 0)
    row_widths, rows = row_spans.sum(axis=1), np.arange(IMAGE_SIZE)[:, None]
    if foreground[:, [0, -1]].mean() > 0.1 or not foreground.any():
        return UNKNOWN, UNKNOWN
    top_row = int(np.argmax(row_widths > 3))
    head_width = row_widths[top_row : top_row + 14].max()
    shoulder_row = top_row + int(np.argmax(row_widths[top_row:] > 1.5 * head_width))
    face_fraction = (has_skin_color & (rows < shoulder_row)).sum() / max(
        row_widths[:shoulder_row].sum(), 1
    )
    if (
        top_row < 14
        and head_width < 34
        and 10 < shoulder_row - top_row < 36
        and face_fraction > 0.3
        and row_widths[-4] > 8
    ):
        torso = np.zeros_like(foreground)
        torso[shoulder_row + 10 : shoulder_row + 45, 38:58] = True
        skin_mask = foreground & ((rows < shoulder_row - 2) | has_skin_color) & ~torso
        subject_mask = foreground | (
            row_spans & (rows > shoulder_row) & (foreground[torso].mean() < 0.9)
        )
        # Next to a skin-colored top, color does not distinguish arms from sleeves.
        is_ambiguous = (
            has_skin_color & ~torso & (rows > shoulder_row) & (has_skin_color[torso].mean() > 0.3)
        )
        return (subject_mask, 1), (skin_mask, subject_mask & ~is_ambiguous)
    is_solid = foreground.sum() > 0.85 * row_spans.sum()
    return (
        ((foreground, 1), (0, foreground))
        if is_solid and not row_widths[[2, -3]].any()
        else (UNKNOWN, UNKNOWN)
    )


def label_paint(rgb: np.ndarray, color_names: list[str]) -> WeakLabel:
    """Return a weak label of the pixels of `rgb` that match one of `color_names`."""
    lightness, a, b = np.moveaxis(srgb_to_lab(rgb), -1, 0)
    votes = get_flat_vote_fractions()[:, rgb_to_lab_bin(rgb)]
    paint_scores = np.zeros((IMAGE_SIZE, IMAGE_SIZE))
    for color_name in color_names:
        min_lightness, max_lightness = NEUTRAL_LIGHTNESS_RANGES.get(color_name, (0, 0))
        is_neutral = (
            (min_lightness <= lightness) & (lightness < max_lightness) & (np.hypot(a, b) < 16)
        )
        paint_scores += (
            is_neutral
            if color_name in NEUTRAL_LIGHTNESS_RANGES
            else 3 * votes[TERMS.index(color_name)]
        )
    return paint_scores.clip(0, 1), float(bool(color_names))


def complete_flower_mask(
    rgb: np.ndarray, color_names: list[str], predicted_mask: np.ndarray
) -> np.ndarray:
    """Return `predicted_mask` extended by the pixels of `rgb` that match `color_names`.

    The ground-truth masks treat petals as background, so the teacher omits them.
    """
    has_petal_color = ndimage.binary_opening(label_paint(rgb, color_names)[0] > 0.9)
    return ndimage.gaussian_filter(
        ndimage.binary_fill_holes(has_petal_color | (predicted_mask > 0.4)) * 1.0, 0.7
    )
