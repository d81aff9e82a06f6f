"""Detection of pixels that antialiasing and compression of the allowed colors cannot produce.

Both effects alter colors only at edges. So a flat region must match an allowed color, and the
chroma of fine detail must be a blend of the neighboring allowed colors. The constants were
chosen on synthetic logos and banners, stored losslessly and as JPEG of quality 50 to 95.
"""

from functools import reduce

import numpy as np
from PIL import Image, ImageFilter
from scipy import ndimage

from colorcat.array_types import BoolArray, Float32Array, IndexArray, UInt8Array
from colorcat.design.color_difference import find_nearest_blends, find_nearest_colors

# (block size in pixels, max range, max noise, min luma difference), the last three in channel
# values. 3×3 blocks within the range are flat. Larger blocks average out noise. Chroma bleeding
# leaves luma intact, so a small, noisy region must also differ in luma from the nearby colors.
_FLATNESS_LIMITS = (
    (1, 0, 12, 0),
    (1, 10, 28, 16),
    (1, 30, 48, 24),
    (2, 12, 36, 12),
    (4, 12, 28, 0),
    (8, 16, 24, 0),
)
_MIN_FLAT_BLOCK_COUNT = 4
# Faint text and crossing strokes leave small patches that are blends of the allowed colors, so a
# region of such a color needs a larger minimum size to count as foreign.
_MIN_BLEND_BLOCK_COUNT = 20
_MAX_BLEND_DISTANCE = 24  # channel values
_MAX_SMOOTH_RANGE = 16  # channel values; a larger range among 3×3 pixels is an edge
_MIN_SAMPLE_COUNT = 200  # smooth pixels, for their mean to be reliable
_MIN_BIAS_TO_NOISE = 1.75

LUMA_FROM_RGB = np.array([0.299, 0.587, 0.114], np.float32)
_CBCR_FROM_RGB = np.array([[-0.1687, 0.5], [-0.3313, -0.4187], [0.5, -0.0813]], np.float32)
_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False, dtype=np.float32)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
TILE_SIZE = 8  # pixels, a JPEG block
_CHROMA_NOISE = 2.0  # channel values
_CHROMA_PER_DELTA_E = 3.0  # channel values, typical of saturated colors
_RINGING_FRACTION = 0.15  # of the largest chroma nearby
_MIN_DETAIL_FRACTION = 0.3  # of the unmatched pixels nearby; less is a crossing of strokes
_MIN_DETAIL_BLOCK_COUNT = 3
_STROKE_WINDOW = 33  # pixels, a few letters of small text
_CHUNK_SIZE = 1 << 14


def find_flat_seeds(
    rgba: UInt8Array,
    nearest_indices: IndexArray,
    is_unmatched: BoolArray,
    allowed_rgb: UInt8Array,
    tolerance: float,
) -> tuple[BoolArray, UInt8Array]:
    """Return the mask of flat regions that match no allowed color, and each masked pixel's color.

    Args:
        rgba: The image, (height, width, 4).
        nearest_indices: Each pixel's nearest index in `allowed_rgb`.
        is_unmatched: Whether each pixel differs from that color by more than `tolerance`.
        allowed_rgb: The allowed sRGB colors, (k, 3).
        tolerance: The allowed CIEDE2000.
    """
    seeds = np.zeros(rgba.shape[:2], bool)
    seed_rgb = np.zeros_like(rgba[..., :3])
    pixel_ranges = _compute_ranges(rgba)
    is_smooth = (pixel_ranges <= _MAX_SMOOTH_RANGE) & (rgba[..., 3] > 0)
    is_biased = _find_biased_tiles(rgba, is_smooth, nearest_indices, allowed_rgb, tolerance)
    is_matched = ~is_unmatched & (rgba[..., 3] > 0)
    is_present = sum_by_neighborhood(nearest_indices, is_matched, len(allowed_rgb), [None])[0] > 0
    image = Image.fromarray(rgba)
    for block_size, max_range, max_noise, min_luma_difference in _FLATNESS_LIMITS:
        blocks = np.asarray(image.reduce(block_size))
        ranges = _compute_ranges(blocks) if block_size > 1 else pixel_ranges
        # Small text and stripes also average to a flat color, but vary more than noise does.
        mean_pixel_ranges = np.asarray(Image.fromarray(pixel_ranges).reduce(block_size))
        is_flat = (ranges <= max_range) & (mean_pixel_ranges <= max_noise)
        y, x = np.nonzero(is_flat & is_unmatched[::block_size, ::block_size])
        rgb, opacity = blocks[y, x, :3], blocks[y, x, 3] / 255
        indices, differences = find_nearest_colors(rgb, allowed_rgb)
        deviations = np.abs(rgb.astype(np.int16) - allowed_rgb[indices]).max(axis=1)
        tile_y, tile_x = y * block_size // TILE_SIZE, x * block_size // TILE_SIZE
        is_significant, luma = deviations * opacity > max_noise, rgb @ LUMA_FROM_RGB
        for tile_mask, allowed_luma in zip(is_present, allowed_rgb @ LUMA_FROM_RGB, strict=True):
            is_distinct = np.abs(luma - allowed_luma) >= min_luma_difference
            is_significant &= is_distinct | ~tile_mask[tile_y, tile_x]
        is_significant |= is_biased[indices, tile_y, tile_x]
        is_foreign = np.zeros(ranges.shape, bool)
        is_foreign[y, x] = is_significant & (differences * opacity > tolerance)
        if block_size == 1 or min(ranges.shape) >= 3:
            is_blend = np.zeros_like(is_foreign)
            if max_range:  # Noise is never perfectly flat.
                is_blend[is_foreign] = _is_blend(blocks[is_foreign, :3], allowed_rgb)
            is_foreign = _remove_small_components(is_foreign, is_blend, _MIN_FLAT_BLOCK_COUNT)
            y, x = np.nonzero(_upsample_mask(is_foreign, block_size, seeds.shape) & ~seeds)
            seed_rgb[y, x] = blocks[y // block_size, x // block_size, :3]
            seeds[y, x] = True
    return seeds, seed_rgb[seeds]


def find_detail_seeds(
    rgba: UInt8Array, labels: IndexArray, colors: UInt8Array, tolerance: float
) -> tuple[BoolArray, UInt8Array]:
    """Return the mask of fine detail that is not a blend of `colors`, and the detail's colors.

    A blend may mix gray, the colors that occur nearby and one more of `colors`, because thin text
    never reaches its full color. Luma is ignored, because JPEG blurs chroma and not luma.

    Args:
        rgba: The image, (height, width, 4).
        labels: Each pixel's index in `colors`, -1 if unmatched, or len(colors) if transparent.
        colors: The sRGB colors that may be blended, (k, 3).
        tolerance: The allowed CIEDE2000.
    """
    blocks = np.asarray(Image.fromarray(rgba).reduce(2), np.float32)
    chroma = blocks[..., :3] @ _CBCR_FROM_RGB * (blocks[..., 3:] / 255)
    chroma = ndimage.gaussian_filter(chroma, (0.5, 0.5, 0))
    is_unmatched = np.asarray(Image.fromarray(np.uint8(255) * (labels < 0)).reduce(2)) > 0

    # A convex hull is stored as its support function: its extent along each of _DIRECTIONS.
    color_support = np.maximum(colors @ _CBCR_FROM_RGB @ _DIRECTIONS, 0)
    tile_support = _compute_tile_support(labels, color_support)
    rows, columns = np.nonzero(is_unmatched)
    is_foreign, is_blend = np.zeros((2, *is_unmatched.shape), bool)
    chroma_tolerance = _CHROMA_NOISE + _CHROMA_PER_DELTA_E * tolerance
    for start in range(0, len(rows), _CHUNK_SIZE):
        y, x = rows[start : start + _CHUNK_SIZE], columns[start : start + _CHUNK_SIZE]
        support = tile_support[2 * y // TILE_SIZE, 2 * x // TILE_SIZE]
        projections = chroma[y, x] @ _DIRECTIONS - chroma_tolerance
        projections -= _RINGING_FRACTION * support.max(axis=1, keepdims=True)
        is_blend[y, x] = (projections <= color_support.max(axis=0)).all(axis=1)
        is_outside = (projections > support).any(axis=1)
        projections, support = projections[is_outside], support[is_outside]
        is_foreign[y[is_outside], x[is_outside]] = np.all(
            [(projections > np.maximum(support, extents)).any(axis=1) for extents in color_support],
            0,
        )

    foreign_density, unmatched_density = (
        ndimage.uniform_filter(mask.astype(np.float32), 5) for mask in (is_foreign, is_unmatched)
    )
    is_foreign &= foreign_density > _MIN_DETAIL_FRACTION * unmatched_density
    is_foreign = _remove_small_components(is_foreign, is_blend, _MIN_DETAIL_BLOCK_COUNT)
    seeds = _upsample_mask(is_foreign, 2, labels.shape) & (labels < 0)
    return _find_stroke_colors(rgba, seeds) if seeds.any() else (seeds, colors[:0])


def _compute_ranges(rgba: UInt8Array) -> UInt8Array:
    """Return the maximum channel range in the 3×3 neighborhood of each pixel of `rgba`."""
    padded_rgba = np.pad(rgba, ((1, 1), (1, 1), (0, 0)), mode="edge")
    height, width = rgba.shape[:2]
    shifted_images = [padded_rgba[y : y + height, x : x + width] for y, x in np.ndindex(3, 3)]
    ranges = reduce(np.maximum, shifted_images) - reduce(np.minimum, shifted_images)
    return np.asarray(reduce(np.maximum, np.moveaxis(ranges, 2, 0)))


def _find_biased_tiles(
    rgba: UInt8Array,
    is_smooth: BoolArray,
    nearest_indices: IndexArray,
    allowed_rgb: UInt8Array,
    tolerance: float,
) -> BoolArray:
    """Return a (color, y, x) mask of tiles whose mean is beyond `tolerance` of `allowed_rgb`.

    Each mean is of the pixels of `rgba` in `is_smooth` that have equal `nearest_indices`.
    Compression noise scatters around the true color, whereas a wrong color shifts the mean.
    """
    errors = rgba[is_smooth, :3].astype(np.float32) - allowed_rgb[nearest_indices[is_smooth]]
    statistics = [None, (errors**2).sum(axis=1), *errors.T]
    pixel_counts, squared_error_sums, *error_sums = sum_by_neighborhood(
        nearest_indices, is_smooth, len(allowed_rgb), statistics
    )
    is_biased: BoolArray = pixel_counts >= _MIN_SAMPLE_COUNT
    bias = np.column_stack([sums[is_biased] / pixel_counts[is_biased] for sums in error_sums])
    squared_bias = (bias**2).sum(axis=1)
    variance = squared_error_sums[is_biased] / pixel_counts[is_biased] - squared_bias
    mean_rgb = np.rint(allowed_rgb[np.nonzero(is_biased)[0]] + bias).astype(np.uint8)
    is_different = find_nearest_colors(mean_rgb, allowed_rgb)[1] > tolerance
    is_biased[is_biased.copy()] = is_different & (squared_bias > _MIN_BIAS_TO_NOISE**2 * variance)
    return is_biased


def sum_by_neighborhood(
    labels: IndexArray, mask: BoolArray, label_count: int, statistics: list[Float32Array | None]
) -> Float32Array:
    """Sum `statistics` of the pixels in `mask` by `labels`, over each 3×3 tile neighborhood.

    A statistic of None counts the pixels. Each result has shape (`label_count`, rows, columns).
    """
    height, width = (-(-size // TILE_SIZE) for size in labels.shape)
    y, x = np.ogrid[: labels.shape[0], : labels.shape[1]]
    bin_indices = ((labels * height + y // TILE_SIZE) * width + x // TILE_SIZE)[mask]
    tile_sums = [
        np.bincount(bin_indices, weights, label_count * height * width) for weights in statistics
    ]
    stacked_sums = np.array(tile_sums, np.float32).reshape(len(statistics), -1, height, width)
    return np.asarray(ndimage.convolve(stacked_sums, np.ones((1, 1, 3, 3))))


def _compute_tile_support(labels: IndexArray, color_support: Float32Array) -> Float32Array:
    """Return the support function of the convex hull of gray and the colors near each tile.

    Each of `labels` is an index in `color_support`, which has the support function of each color.
    """
    (label_counts,) = sum_by_neighborhood(labels, labels >= 0, len(color_support) + 1, [None])
    is_present = label_counts[:-1] > 0  # The last label is for transparent pixels.
    support = np.zeros((*is_present.shape[1:], len(_ANGLES)), np.float32)
    for tile_mask, extents in zip(is_present, color_support, strict=True):
        support[tile_mask] = np.maximum(support[tile_mask], extents)
    return support


def _find_stroke_colors(rgba: UInt8Array, seeds: BoolArray) -> tuple[BoolArray, UInt8Array]:
    """Return the mask of `seeds` at stroke centers, and each stroke's peak color in `rgba`."""
    premultiplied = Image.fromarray(rgba).convert("RGBa")
    local_means = np.asarray(premultiplied.filter(ImageFilter.BoxBlur(_STROKE_WINDOW // 2)))
    contrast = np.abs(np.asarray(premultiplied)[seeds].astype(np.int16) - local_means[seeds]).sum(1)
    # With the contrast in the top byte of each key, a maximum filter also selects the color.
    sort_keys = np.zeros(rgba.shape, np.uint8)
    sort_keys[seeds] = np.column_stack([rgba[seeds, :3], contrast // 4])
    maxima = ndimage.maximum_filter(sort_keys.view("<u4"), (_STROKE_WINDOW, _STROKE_WINDOW, 1))
    max_contrast_pixels = maxima.astype("<u4").view(np.uint8)
    centers = seeds & (sort_keys[..., 3] >= 0.4 * max_contrast_pixels[..., 3])
    return centers, max_contrast_pixels[centers, :3]


def _is_blend(rgb: UInt8Array, allowed_rgb: UInt8Array) -> BoolArray:
    """Return a mask of the colors in `rgb`, (n, 3), near a blend of two of `allowed_rgb`."""
    # Coarse colors repeat, which bounds the work for a natural image.
    coarse_ids = (rgb >> 2) @ np.array([1 << 12, 1 << 6, 1])
    _, first_indices, inverse = np.unique(coarse_ids, return_index=True, return_inverse=True)
    colors = rgb[first_indices].astype(np.float32)
    distances = [
        np.linalg.norm(find_nearest_blends(colors, start, allowed_rgb) - colors, axis=1)
        for start in allowed_rgb.astype(np.float32)
    ]
    return np.asarray(np.min(distances, axis=0)[inverse] <= _MAX_BLEND_DISTANCE)


def _remove_small_components(mask: BoolArray, is_blend: BoolArray, min_size: int) -> BoolArray:
    """Return `mask` without its small connected components.

    A component is kept if it has at least `min_size` blocks outside `is_blend`, or at least
    _MIN_BLEND_BLOCK_COUNT blocks in total.
    """
    components = ndimage.label(mask, np.ones((3, 3)))[0]
    component_sizes, foreign_sizes = (
        np.bincount(components.ravel(), weights) for weights in (None, ~is_blend.ravel())
    )
    is_large = component_sizes >= min(_MIN_BLEND_BLOCK_COUNT, mask.size)
    return np.asarray(mask & (is_large | (foreign_sizes >= min_size))[components])


def _upsample_mask(mask: BoolArray, factor: int, shape: tuple[int, ...]) -> BoolArray:
    return mask.repeat(factor, axis=0).repeat(factor, axis=1)[: shape[0], : shape[1]]
