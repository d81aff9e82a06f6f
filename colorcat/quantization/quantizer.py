"""Fitting k colors to an image, and mapping each pixel to its nearest palette color.

The mapping uses a lookup table over the RGB cube. An image has far fewer colors than pixels, so
only the occupied cells are computed.
"""

from dataclasses import replace

import numpy as np
from PIL import Image

from colorcat._utils.jit import inline, kernel
from colorcat._utils.parallel import map_slices
from colorcat.analysis.fitting import KMeansOptions, TraceCallback, fit_colors
from colorcat.analysis.histogram import Histogram, compute_histogram
from colorcat.array_types import Float64Array, UInt8Array, UInt32Array
from colorcat.enums import MAX_K, KMeansInit, KMeansSpace
from colorcat.errors import InvalidValueError
from colorcat.imaging.color_management.srgb import is_opaque
from colorcat.imaging.subsampling import subsample_pixels
from colorcat.palette import Palette
from colorcat.quantization.alpha import compute_max_color_count, merge_alpha
from colorcat.quantization.dither import dither_pixels

_RGB_CUBE_SIZE = 2**24
_MIN_PIXELS_PER_THREAD = 2**20  # For fewer pixels, a thread costs more time than it saves.
_COLORS_PER_BATCH = 2**13  # The coordinates of one batch fit in the CPU cache.
_MAX_K_FOR_COARSE_TABLE = 8  # For such k, a channel's two lowest bits seldom change the result.
# The number of k-means runs is min(_MAX_RUN_COUNT, _CENTER_BUDGET // k), because a poor
# initialization costs the most when k is small.
_MAX_RUN_COUNT, _CENTER_BUDGET = 5, 128
_MIN_SAMPLE_SIZE, _SAMPLES_PER_COLOR = 2**15, 2**8
_BLACK_PALETTE = np.zeros((1, 3), np.uint8)
_MIN_BIN_COUNT, _BINS_PER_COLOR = 2**11, 2**5


def quantize_pixels(
    pixels: UInt8Array,
    k: int,
    options: KMeansOptions,
    *,
    dither: bool = False,
    trace: TraceCallback | None = None,
) -> Image.Image:
    """Return `pixels` as an indexed image with at most `k` colors.

    Args:
        pixels: A read-only, C-contiguous sRGB array of shape (height, width, 3 or 4).
        k: The number of colors, which is lowered if alpha needs more palette entries.
        options: The k-means options.
        dither: Whether to apply error diffusion.
        trace: Called with each iteration of the k-means run that is used.
    """
    alpha = None if is_opaque(pixels) else pixels[..., 3]
    if alpha is not None:
        k = min(k, compute_max_color_count(alpha))
    histogram = compute_sample_histogram(pixels, k)
    # Few bins mean graphics or a grayscale image, whose every color must be represented.
    has_few_colors = len(histogram.rgb) <= MAX_K
    bits = 6 if k <= _MAX_K_FOR_COARSE_TABLE and not has_few_colors else 8
    cells = _find_occupied_cells(pixels, bits)
    if not len(cells):
        return _build_indexed_image(np.zeros(pixels.shape[:2], np.uint8), _BLACK_PALETTE, alpha)

    rgb, weights = histogram.rgb, histogram.weights
    if has_few_colors:
        rgb, weights = _add_unsampled_colors(histogram, _compute_cell_colors(cells, bits))
    palette = _fit_palette(rgb, weights, k, options, trace)
    if dither and len(rgb) > k:
        indices = dither_pixels(pixels, palette)
    else:
        indices = _map_to_nearest_colors(pixels, cells, bits, palette, options)
    return _build_indexed_image(indices, palette, alpha)


def map_to_palette(
    pixels: UInt8Array, palette: Palette, options: KMeansOptions, *, dither: bool = False
) -> Image.Image:
    """Return `pixels` as an indexed image that has only colors of `palette`.

    `pixels`, `options` and `dither` are as in `quantize_pixels`.

    Raises:
        InvalidValueError: `palette` has more colors than an indexed image can store.
    """
    alpha = None if is_opaque(pixels) else pixels[..., 3]
    max_color_count = MAX_K - (alpha is not None)  # Transparent pixels need an entry.
    if len(palette) > max_color_count:
        raise InvalidValueError(
            f"palette must have at most {max_color_count} colors, got {len(palette)}"
        )
    if dither:
        indices = dither_pixels(pixels, palette.rgb)
    else:
        cells = _find_occupied_cells(pixels, 8)
        indices = _map_to_nearest_colors(pixels, cells, 8, palette.rgb, options)
    return _build_indexed_image(indices, palette.rgb, alpha)


def get_indexed_palette(image: Image.Image) -> Palette:
    """Return the visible colors of an indexed `image`, weighted by area and alpha."""
    palette_entries = np.array(image.getpalette(), np.uint8).reshape(-1, 3)
    weights = np.array(image.histogram()[: len(palette_entries)], np.float64)
    if image.has_transparency_data:
        weights *= np.frombuffer(image.info["transparency"], np.uint8)
    rgb, color_indices = np.unique(palette_entries[weights > 0], axis=0, return_inverse=True)
    if not len(rgb):
        return Palette(b"")
    return Palette.from_colors(rgb, np.bincount(color_indices, weights[weights > 0]))


def compute_sample_histogram(pixels: UInt8Array, k: int) -> Histogram:
    """Return a histogram of visible `pixels` sampled for `k` colors, with weights in pixels."""
    if pixels.shape[2] == 4 and 0 < 2 * np.count_nonzero(alpha := pixels[..., 3]) < alpha.size:
        pixels = pixels.view("<u4")[..., 0][alpha > 0].view(np.uint8).reshape(1, -1, 4)
    is_small_sample = k * _SAMPLES_PER_COLOR <= _MIN_SAMPLE_SIZE
    sample_size = _MIN_SAMPLE_SIZE if is_small_sample else MAX_K * _SAMPLES_PER_COLOR
    sample = np.asarray(Image.fromarray(subsample_pixels(pixels, sample_size)).convert("RGBA"))
    for bits in (5, 6, 8) if is_small_sample else (6, 7, 8):
        histogram = compute_histogram(sample, bits=bits)
        if len(histogram.rgb) >= max(_MIN_BIN_COUNT, k * _BINS_PER_COLOR):
            break
    weight_scale = pixels[..., 0].size / sample[..., 0].size
    return replace(histogram, weights=histogram.weights * weight_scale)


def _add_unsampled_colors(
    histogram: Histogram, all_colors: UInt8Array
) -> tuple[UInt8Array, Float64Array]:
    """Return (rgb, weights) of `histogram`, plus each of `all_colors` that it lacks at weight 1."""
    multipliers = np.array([65536, 256, 1])
    new_colors = all_colors[~np.isin(all_colors @ multipliers, histogram.rgb @ multipliers)]
    weights = np.concatenate([histogram.weights, np.ones(len(new_colors))])
    return np.vstack([histogram.rgb, new_colors]), weights


def _fit_palette(
    rgb: UInt8Array,
    weights: Float64Array,
    k: int,
    options: KMeansOptions,
    trace: TraceCallback | None,
) -> UInt8Array:
    """Return the `k` colors of the lowest-error k-means run on `rgb` with `weights`.

    If `options.init` is RANDOM, there is only one run. `trace` receives only the selected run.
    """
    run_count = min(_MAX_RUN_COUNT, _CENTER_BUDGET // k)
    if run_count <= 1 or options.init == KMeansInit.RANDOM:
        return fit_colors(rgb, weights, k, options, trace=trace)[0]
    points = options.to_coordinates(rgb)
    # The error is the MSE in RGB, and the mean color difference otherwise.
    error_exponent = 1 if options.space == KMeansSpace.RGB else 0.5
    runs = []
    for run_index in range(run_count):
        run_options = replace(options, seed=options.seed * run_count + run_index)
        palette, labels = fit_colors(rgb, weights, k, run_options)
        residuals = points - options.to_coordinates(palette).take(labels, axis=0)
        error = np.einsum("ij,ij->i", residuals, residuals) ** error_exponent @ weights
        runs.append((error, run_options, palette))
    _, best_options, palette = min(runs, key=lambda run: run[0])
    if trace:
        fit_colors(rgb, weights, k, best_options, trace=trace)
    return palette


def _build_indexed_image(
    indices: UInt8Array, palette: UInt8Array, alpha: UInt8Array | None
) -> Image.Image:
    if alpha is not None:
        indices, palette = merge_alpha(indices, palette, alpha)
    image = Image.frombuffer("P", indices.shape[::-1], indices, "raw", "P", 0, 1)
    image.putpalette(palette[:, :3].tobytes())
    if alpha is not None:
        image.info["transparency"] = palette[:, 3].tobytes()
    return image


def _find_occupied_cells(pixels: UInt8Array, bits: int) -> UInt32Array:
    """Return the RGB cube cells, at `bits` bits per channel, that contain visible `pixels`."""
    (height, width, channel_count), cell_mask = pixels.shape, _compute_cell_mask(bits)
    visited_bitmask = np.zeros(_RGB_CUBE_SIZE // 8, np.uint8)
    cells = np.empty(min(8**bits, height * width), np.uint32)
    return cells[: _collect_cells(pixels.ravel(), channel_count, cell_mask, visited_bitmask, cells)]


def _compute_cell_colors(cells: UInt32Array, bits: int) -> UInt8Array:
    """Return the RGB center of each of `cells`, which have `bits` bits per channel."""
    return (cells | (128 >> bits) * 0x010101).view(np.uint8).reshape(-1, 4)[:, :3]


def _map_to_nearest_colors(
    pixels: UInt8Array, cells: UInt32Array, bits: int, palette: UInt8Array, options: KMeansOptions
) -> UInt8Array:
    """Return the nearest `palette` index for each of `pixels`, in the space of `options`.

    `cells` are the occupied cells at `bits` bits per channel. A transparent pixel's index is
    undefined.
    """
    lookup_table = np.empty(_RGB_CUBE_SIZE, np.uint8)  # Only the cells of visible pixels are set.
    for start in range(0, len(cells), _COLORS_PER_BATCH):
        batch = cells[start : start + _COLORS_PER_BATCH]
        colors = _compute_cell_colors(batch, bits)
        lookup_table[batch] = options.find_nearest_colors(colors, palette)
    (height, width, channel_count), cell_mask = pixels.shape, _compute_cell_mask(bits)
    indices = np.empty((height, width), np.uint8)

    def map_rows(rows: slice) -> None:
        channel_values, row_indices = pixels[rows].ravel(), indices[rows].ravel()
        _look_up_indices(channel_values, channel_count, cell_mask, lookup_table, row_indices)

    map_slices(map_rows, height, min_chunk_size=1 + _MIN_PIXELS_PER_THREAD // width)
    return indices


def _compute_cell_mask(bits: int) -> int:
    return (0xFF00 >> bits & 0xFF) * 0x010101


@inline
def _get_cell(channel_values: UInt8Array, offset: np.uint64, cell_mask: int) -> np.uint32:
    red, green = channel_values[offset], channel_values[offset + np.uint64(1)]
    blue = channel_values[offset + np.uint64(2)]
    return np.uint32((red | green << 8 | blue << 16) & cell_mask)


@kernel
def _collect_cells(
    channel_values: UInt8Array,
    channel_count: int,
    cell_mask: int,
    visited_bitmask: UInt8Array,
    cells: UInt32Array,
) -> int:
    cell_count = 0
    for pixel_index in range(len(channel_values) // channel_count):
        offset = np.uint64(pixel_index * channel_count)
        cell = _get_cell(channel_values, offset, cell_mask)
        byte_index, bit_mask = np.uint32(cell >> 3), 1 << (cell & 7)
        if not visited_bitmask[byte_index] & bit_mask and (
            channel_count == 3 or channel_values[offset + np.uint64(3)]
        ):
            visited_bitmask[byte_index] |= bit_mask
            cells[cell_count] = cell
            cell_count += 1
    return cell_count


@kernel
def _look_up_indices(
    channel_values: UInt8Array,
    channel_count: int,
    cell_mask: int,
    lookup_table: UInt8Array,
    indices: UInt8Array,
) -> None:
    for pixel_index in range(len(indices)):
        offset = np.uint64(pixel_index * channel_count)
        indices[pixel_index] = lookup_table[_get_cell(channel_values, offset, cell_mask)]
