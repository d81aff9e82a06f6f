"""Detection of swatch cards, which are images of flat color patches that depict a palette."""

import numpy as np

from colorcat.color.conversions import srgb_to_perceptual
from colorcat.palette import Palette

_EDGE_DENSITY_INDEX, _GRADIENT_INDEX = 0, 3  # in a swatch's texture features
_MAX_EDGE_DENSITY = 20  # Labels and patch borders give a card some texture.
_MAX_GRADIENT = 129  # A uniform patch has 128, and a gradient such as a clear sky has more.
_MIN_PATCH_AREA = 0.012  # Anything smaller is a label, or a border between patches.
_MIN_TOTAL_PATCH_AREA = 0.9
_PATCH_RADIUS = 3  # Closer colors are one patch with JPEG noise.
_MAX_PATCH_AREA = 0.8  # An image with a larger patch is a solid color, and is matched as an image.
_MIN_COLOR_SPREAD = 8  # mean distance from any one color; the shades of one object have less


def detect_user_palette(palette: Palette) -> Palette | None:
    """Return `palette` if user-defined, its patch colors if from a swatch card, or else None."""
    if palette.is_user_defined:
        return palette
    swatches, rgb = palette.swatches, palette.rgb
    # A card's white or black background and border are not patches.
    is_background = (swatches["subject"] < 64) & (swatches["weight"] > 0.4)
    is_white_or_black = (rgb.min(axis=1) > 235) | (rgb.max(axis=1) < 30)
    weights = palette.weights * ~(is_white_or_black & (is_background | (swatches["frame"] > 128)))
    weights /= weights.sum() or 1
    texture_features = weights @ swatches["traits"]
    coordinates = srgb_to_perceptual(rgb)
    distances = np.linalg.norm(coordinates[:, None] - coordinates, axis=2)
    patch_areas = np.bincount((distances < _PATCH_RADIUS).argmax(axis=1), weights, len(weights))
    is_patch = patch_areas >= _MIN_PATCH_AREA
    is_swatch_card = (
        texture_features[_EDGE_DENSITY_INDEX] <= _MAX_EDGE_DENSITY
        and texture_features[_GRADIENT_INDEX] <= _MAX_GRADIENT
        and patch_areas[is_patch].sum() >= _MIN_TOTAL_PATCH_AREA
        and patch_areas.max() <= _MAX_PATCH_AREA
        and (distances @ (patch_areas * is_patch)).min() >= _MIN_COLOR_SPREAD
    )
    return Palette.from_colors(rgb[is_patch], patch_areas[is_patch]) if is_swatch_card else None
