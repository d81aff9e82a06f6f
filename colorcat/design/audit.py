"""Detection of the colors of an image that are not in a brand's palette."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from colorcat.array_types import BoolArray, Float64Array, IndexArray, Int8Array, UInt8Array
from colorcat.color.conversions import rgb_to_hex, srgb_to_lab, srgb_to_perceptual
from colorcat.design import DEFAULT_TOLERANCE
from colorcat.design.audit_detection import find_detail_seeds, find_flat_seeds
from colorcat.design.audit_text import find_text_seeds
from colorcat.design.color_difference import compute_ciede2000, count_colors, find_nearest_colors
from colorcat.errors import InvalidValueError
from colorcat.palette import Palette

_MAX_PIXEL_COUNT = 4_000_000  # Larger images are reduced, to bound time and memory.
_CANVAS_COLORS = np.array([[255, 255, 255], [0, 0, 0]], np.uint8)
_MIN_CANVAS_FRACTION = 0.25  # of the border, so that a header and a footer may cover the rest
_MAX_COLOR_COUNT = 12  # for each of flat regions, text and detail; only natural images reach it
# Seeds closer than these perceptual distances are one color. Antialiasing spreads detail more.
_FLAT_MERGE_RADIUS, _DETAIL_MERGE_RADIUS = 6.0, 20.0


@dataclass(frozen=True)
class ForeignColor:
    """A detected color that matches no color of the brand palette."""

    hex: str
    share: float  # of the visible pixels, weighted by opacity
    nearest_brand_color: str
    delta_e: float  # CIEDE2000 to `nearest_brand_color`


@dataclass(frozen=True, eq=False)
class AuditResult:
    """The foreign colors of an image by descending `share`, and a per-pixel label map."""

    foreign_colors: tuple[ForeignColor, ...]
    labels: Int8Array  # (height, width): an index in `foreign_colors`, or -1
    canvas_colors: tuple[str, ...]  # white or black, if accepted only as the background

    @property
    def passed(self) -> bool:
        """Whether the image has no foreign color."""
        return not self.foreign_colors


def audit_pixels(
    rgba: UInt8Array, brand: Palette, tolerance: float = DEFAULT_TOLERANCE
) -> AuditResult:
    """Find the colors of `rgba` that differ from every color of `brand`.

    Antialiasing and compression noise are not reported. White or black that covers a quarter of the
    image's border is accepted as the canvas on which the asset was exported.

    Args:
        rgba: sRGB pixels with straight alpha, (height, width, 4).
        brand: The allowed colors. Their weights are ignored.
        tolerance: The allowed CIEDE2000. A pixel's difference is multiplied by its opacity.

    Raises:
        InvalidValueError: `brand` is empty, `tolerance` is negative, or `rgba` is not RGBA.
    """
    validate_audit_options(brand, tolerance)
    if rgba.shape[2:] != (4,) or rgba.dtype != np.uint8 or not rgba.size:
        raise InvalidValueError(f"expected uint8 RGBA pixels, got {rgba.dtype} {rgba.shape}")

    reduction_factor = math.ceil(math.sqrt(rgba[..., 0].size / _MAX_PIXEL_COUNT))
    pixels = np.asarray(Image.fromarray(rgba).reduce(reduction_factor))
    canvas_rgb = _find_canvas_colors(pixels, brand.rgb, tolerance)
    foreign_rgb, labels = _segment_pixels(pixels, np.vstack([brand.rgb, canvas_rgb]), tolerance)

    areas = np.bincount(labels.ravel() + 1, pixels[..., 3].ravel(), len(foreign_rgb) + 1)
    fractions = areas[1:] / max(areas.sum(), 1)
    order = np.argsort(-fractions, kind="stable")[: np.count_nonzero(fractions)]
    ranks = np.full(len(foreign_rgb) + 1, -1, np.int8)
    ranks[order] = np.arange(len(order))
    rows, columns = np.ogrid[: rgba.shape[0], : rgba.shape[1]]
    return AuditResult(
        tuple(_describe_color(foreign_rgb[index], fractions[index], brand) for index in order),
        ranks[labels][rows // reduction_factor, columns // reduction_factor],
        tuple(map(rgb_to_hex, canvas_rgb)),
    )


def validate_audit_options(brand: Palette, tolerance: float) -> None:
    """Raise InvalidValueError if `brand` is empty, or `tolerance` is negative or not finite."""
    if not brand:
        raise InvalidValueError("the brand palette must have at least one color")
    if not 0 <= tolerance < math.inf:
        raise InvalidValueError(f"tolerance must be a finite number >= 0, got {tolerance}")


def _find_canvas_colors(rgba: UInt8Array, brand_rgb: UInt8Array, tolerance: float) -> UInt8Array:
    border_pixels = np.vstack([rgba[0], rgba[-1], rgba[:, 0], rgba[:, -1]])
    nearest_indices, differences = find_nearest_colors(border_pixels[:, :3], _CANVAS_COLORS)
    is_canvas = (differences <= tolerance) & (border_pixels[:, 3] == 255)
    pixel_counts = np.bincount(nearest_indices, is_canvas, len(_CANVAS_COLORS))
    is_frequent = pixel_counts >= _MIN_CANVAS_FRACTION * len(border_pixels)
    is_foreign = find_nearest_colors(_CANVAS_COLORS, brand_rgb)[1] > tolerance
    return np.asarray(_CANVAS_COLORS[is_foreign & is_frequent])


def _segment_pixels(
    rgba: UInt8Array, allowed_rgb: UInt8Array, tolerance: float
) -> tuple[UInt8Array, IndexArray]:
    """Return the colors of `rgba` beyond `tolerance` of `allowed_rgb`, and a label map.

    Each label is an index in the returned colors, or -1.
    """
    nearest_indices, differences = find_nearest_colors(rgba[..., :3], allowed_rgb)
    is_unmatched = differences * rgba[..., 3] / 255 > tolerance

    seeds, seed_rgb = find_flat_seeds(rgba, nearest_indices, is_unmatched, allowed_rgb, tolerance)
    foreign_rgb = _cluster_colors(seed_rgb, _FLAT_MERGE_RADIUS)
    labels = _grow_regions(rgba, seeds, foreign_rgb, is_unmatched, differences)

    for find_seeds in find_text_seeds, find_detail_seeds:
        # The edges of foreign regions are blends too, and must not be reported as more colors.
        colors = np.vstack([allowed_rgb, foreign_rgb])
        color_indices = np.where(is_unmatched, -1, nearest_indices)
        color_indices[labels >= 0] = labels[labels >= 0] + len(allowed_rgb)
        color_indices[rgba[..., 3] == 0] = len(colors)
        seeds, seed_rgb = find_seeds(rgba, color_indices, colors, tolerance)
        new_rgb = _cluster_colors(seed_rgb, _DETAIL_MERGE_RADIUS)
        new_labels = _grow_regions(rgba, seeds, new_rgb, color_indices < 0, differences)
        labels = np.where(new_labels >= 0, new_labels + len(foreign_rgb), labels)
        foreign_rgb = np.vstack([foreign_rgb, new_rgb])
    return foreign_rgb, labels


def _cluster_colors(rgb: UInt8Array, merge_radius: float) -> UInt8Array:
    """Select frequent colors of `rgb`, (n, 3), that are more than `merge_radius` apart."""
    colors, counts, _ = count_colors(rgb)
    coordinates = srgb_to_perceptual(colors)
    distances = np.full(len(colors), 100.0)
    selected_indices: list[int] = []
    while len(selected_indices) < _MAX_COLOR_COUNT and (distances > merge_radius).any():
        index = int(np.argmax(counts * distances**2 * (distances > merge_radius)))
        selected_indices.append(index)
        distances = np.minimum(distances, np.linalg.norm(coordinates - coordinates[index], axis=1))
    return np.asarray(colors[selected_indices])


def _grow_regions(
    rgba: UInt8Array,
    seeds: BoolArray,
    foreign_rgb: UInt8Array,
    is_candidate: BoolArray,
    brand_differences: Float64Array,
) -> IndexArray:
    """Return an index in `foreign_rgb`, or -1, for each pixel of `rgba`.

    A labeled pixel is in `is_candidate`, is connected to `seeds`, and is either a seed or nearer to
    `foreign_rgb` than its value in `brand_differences`.
    """
    labels = np.full(seeds.shape, -1, np.intp)
    if len(foreign_rgb):
        nearest_indices, differences = find_nearest_colors(rgba[is_candidate, :3], foreign_rgb)
        is_nearer = seeds[is_candidate] | (differences < brand_differences[is_candidate])
        labels[is_candidate] = np.where(is_nearer, nearest_indices, -1)
        components = ndimage.label(labels >= 0, np.ones((3, 3)))[0]
        labels[~np.isin(components, components[seeds])] = -1
    return labels


def _describe_color(rgb: UInt8Array, area_fraction: float, brand: Palette) -> ForeignColor:
    differences = compute_ciede2000(srgb_to_lab(rgb), brand.lab)
    nearest_hex, delta_e = rgb_to_hex(brand.rgb[differences.argmin()]), float(differences.min())
    return ForeignColor(rgb_to_hex(rgb), float(area_fraction), nearest_hex, delta_e)
