"""Detection of thin text whose color is not allowed, on a uniform background.

Thin strokes never reach their full color, and JPEG spreads their chroma. Both effects preserve
the mean of a window, which therefore lies on the line from the background to the text's color.
The constants were chosen on synthetic captions, stored losslessly and as JPEG.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import ndimage

from colorcat.array_types import BoolArray, Float32Array, IndexArray, UInt8Array
from colorcat.color.conversions import srgb_to_lab
from colorcat.design.audit_detection import LUMA_FROM_RGB, TILE_SIZE, sum_by_neighborhood
from colorcat.design.color_difference import compute_ciede2000, find_nearest_blends

_WINDOW_SIZE = 3 * TILE_SIZE  # a tile and its neighbors, in pixels
_BLOCK_SIZE = 4  # pixels, over which chroma subsampling averages out
_MIN_BACKGROUND_FRACTION, _MAX_OTHER_FRACTION = 0.2, 0.03  # of a window's pixels
_MAX_MATCHED_FRACTION = 0.95  # A window with fewer unmatched pixels has no text.
_MIN_MEAN_CONTRAST, _MIN_PEAK_CONTRAST = 5, 40  # of luma, in channel values
_MAX_OVERSHOOT = 1.2  # of the peak contrast, from sharpening and ringing
_MEAN_NOISE = 1.5  # channel values
_BLOCK_SCATTER_FACTOR, _PIXEL_SCATTER_FACTOR = 4, 2
_SAMPLE_STRIDE = 7  # pixels; an odd stride samples both colors of fine stripes
_MIN_DISTANCE = 18  # channel values; antialiasing in linear light shifts a stroke by less
_DIFFERENCE_MARGIN = 4  # CIEDE2000
_MIN_TILE_COUNT = 4  # about one word
_MIN_SEED_CONTRAST = 0.4  # of the peak contrast


def find_text_seeds(
    rgba: UInt8Array, labels: IndexArray, colors: UInt8Array, tolerance: float
) -> tuple[BoolArray, UInt8Array]:
    """Return the mask of strokes in `rgba` that are not tints of `colors`, and the strokes' colors.

    `labels` and `tolerance` are as in `find_detail_seeds`. Alpha is composited on white.
    """
    image = Image.fromarray(rgba)
    canvas = Image.new("RGB", image.size, "white")
    canvas.paste(image, mask=image)
    padding = [(TILE_SIZE, TILE_SIZE + -size % TILE_SIZE) for size in labels.shape]
    padded_image = Image.fromarray(np.pad(np.asarray(canvas), [*padding, (0, 0)], mode="symmetric"))
    luma = np.asarray(padded_image.convert("L"))

    (label_counts,) = sum_by_neighborhood(labels, labels >= 0, len(colors) + 1, [None])
    fractions = label_counts / _WINDOW_SIZE**2
    background_fraction, matched_fraction = fractions.max(axis=0), fractions.sum(axis=0)
    backgrounds = np.vstack([colors, [255] * 3]).astype(np.float32)[fractions.argmax(axis=0)]
    y, x = np.nonzero(
        (background_fraction >= _MIN_BACKGROUND_FRACTION)
        & (matched_fraction - background_fraction <= _MAX_OTHER_FRACTION)
        & (matched_fraction < _MAX_MATCHED_FRACTION)
    )
    background = backgrounds[y, x]

    blocks = _select_windows(np.asarray(padded_image.reduce(_BLOCK_SIZE)), _BLOCK_SIZE, y, x)
    offsets = blocks - background[:, None]
    mean_offset = offsets.mean(axis=1)
    mean_contrast = mean_offset @ LUMA_FROM_RGB
    samples = _select_windows(np.asarray(padded_image), 1, y, x)[:, ::_SAMPLE_STRIDE]
    # Strokes of several colors also have a foreign mean, but scatter around the mean's axis.
    # JPEG's chroma scatters too, and part of that chroma is clipped at white or black.
    scatter = np.maximum(
        _BLOCK_SCATTER_FACTOR * _measure_scatter(offsets, mean_offset),
        _PIXEL_SCATTER_FACTOR * _measure_scatter(samples - background[:, None], mean_offset),
    )
    windows = _select_windows(luma[..., None], 1, y, x)[..., 0]
    extreme_luma = np.where(mean_contrast > 0, windows.max(axis=1), windows.min(axis=1))
    peak_contrast = extreme_luma - background @ LUMA_FROM_RGB
    is_text = abs(mean_contrast) >= _MIN_MEAN_CONTRAST
    is_text &= abs(peak_contrast) >= _MIN_PEAK_CONTRAST
    gains = np.divide(peak_contrast, mean_contrast, np.ones_like(mean_contrast), where=is_text)

    # A foreign stroke is far from every blend of the background and an allowed color.
    scales = gains / _MAX_OVERSHOOT
    tints = background + scales[:, None] * mean_offset
    blends = find_nearest_blends(tints, background, colors)
    min_distances = np.maximum(_MIN_DISTANCE, scales * (_MEAN_NOISE + scatter))
    is_distant = np.linalg.norm(tints - blends, axis=1) > min_distances
    differences = compute_ciede2000(*srgb_to_lab(_round_to_8_bits(np.stack([tints, blends]))))
    is_foreign = np.zeros(matched_fraction.shape, bool)
    is_foreign[y, x] = is_text & is_distant & (differences > tolerance + _DIFFERENCE_MARGIN)
    components = ndimage.label(is_foreign, np.ones((3, 3)))[0]
    is_foreign &= (np.bincount(components.ravel()) >= _MIN_TILE_COUNT)[components]
    text_colors = np.zeros_like(backgrounds)
    text_colors[y, x] = background + gains[:, None] * mean_offset

    seeds = labels < 0
    tile_indices = tuple(indices // TILE_SIZE for indices in np.nonzero(seeds))
    contrast = (np.asarray(canvas)[seeds] - backgrounds[tile_indices]) @ LUMA_FROM_RGB
    seed_peak_contrast = (text_colors - backgrounds)[tile_indices] @ LUMA_FROM_RGB
    is_seed = contrast * seed_peak_contrast >= _MIN_SEED_CONTRAST * seed_peak_contrast**2
    is_seed &= is_foreign[tile_indices]
    seeds[labels < 0] = is_seed
    return seeds, _round_to_8_bits(text_colors[tile_indices][is_seed])


def _select_windows(
    padded_image: UInt8Array, block_size: int, y: IndexArray, x: IndexArray
) -> UInt8Array:
    """Return the windows around tiles (`y`, `x`) of `padded_image`, as (tile, block, channel).

    Each pixel of `padded_image` is a block of `block_size` original pixels on each axis.
    """
    window_size, stride = _WINDOW_SIZE // block_size, TILE_SIZE // block_size
    all_windows = sliding_window_view(padded_image, (window_size, window_size), (0, 1))
    windows = all_windows[y * stride, x * stride]
    return windows.reshape(len(y), padded_image.shape[2], window_size * window_size).swapaxes(1, 2)


def _measure_scatter(offsets: Float32Array, mean_offset: Float32Array) -> Float32Array:
    """Return the RMS distance of `offsets`, (window, sample, 3), from the `mean_offset` axis."""
    direction = mean_offset / np.linalg.norm(mean_offset, axis=1, keepdims=True).clip(1)
    residuals = np.cross(offsets, direction[:, None])
    return np.asarray(np.sqrt(np.vecdot(residuals, residuals).mean(axis=1)), np.float32)


def _round_to_8_bits(rgb: Float32Array) -> UInt8Array:
    return np.asarray(np.rint(rgb).clip(0, 255), np.uint8)
