"""Selection of a subset of an image's pixels, without blending them."""

import math
from functools import lru_cache

import numpy as np
from PIL import Image

from colorcat.array_types import Float32Array, IndexArray, UInt8Array
from colorcat.imaging.pixels import (
    Pixels,
    Samples,
    Size,
    get_size,
    is_rgba_array,
    map_samples,
    view_as_image,
)

SAMPLE_PIXELS = 192 * 128
MAX_UNSAMPLED_PIXELS = SAMPLE_PIXELS * 5 // 4  # Subsampling a smaller image would save no time.
_MAX_COPIED_PIXELS = 2_000_000  # Above it, fetching single pixels is faster than a copy.


def subsample_pixels(pixels: Samples, cell_count: int = SAMPLE_PIXELS) -> Samples:
    """Subsample the (height, width, channels) array `pixels` to about `cell_count` pixels.

    An array that is already small enough is not enlarged.
    """
    size = get_size(pixels)
    if math.prod(size) <= cell_count:
        return pixels
    return _subsample_array(pixels, compute_grid_size(size, cell_count))


def subsample_to_grid(pixels: Pixels, size: Size) -> Pixels:
    """Select one pixel per grid cell from `pixels`, whose size before downscaling was `size`.

    An image of at most MAX_UNSAMPLED_PIXELS pixels is returned unchanged.
    """
    if math.prod(get_size(pixels)) <= MAX_UNSAMPLED_PIXELS:
        return pixels
    grid_size = compute_grid_size(size, SAMPLE_PIXELS)
    if isinstance(pixels, Image.Image):
        return _subsample_pil_image(pixels, grid_size)
    return map_samples(pixels, lambda samples: _subsample_array(samples, grid_size))


def sample_neighborhoods(pixels: UInt8Array, radius: int) -> UInt8Array:
    """Return the subset of `pixels` that `subsample_to_grid` selects, with horizontal neighbors.

    The result has the shape (rows, columns, 2 * `radius` + 1, channels).
    """
    width, height = size = get_size(pixels)
    if width * height <= MAX_UNSAMPLED_PIXELS:
        indices = np.arange(width * height).reshape(height, width, 1)
    else:
        indices = _compute_sample_indices(size, compute_grid_size(size, SAMPLE_PIXELS))[..., None]
    x = indices % width
    neighbor_x = np.clip(x + np.arange(-radius, radius + 1), 0, width - 1)
    return _gather_pixels(pixels, indices - x + neighbor_x)


def resize_nearest(pixels: Pixels, size: Size) -> Pixels:
    """Resize `pixels` to `size` by nearest-neighbor sampling."""
    if isinstance(pixels, Image.Image):
        return pixels.resize(size, Image.Resampling.NEAREST)
    if is_rgba_array(pixels) and pixels.flags.c_contiguous:  # Pillow is twice as fast as numpy.
        return np.asarray(view_as_image(pixels, "RGBX").resize(size, Image.Resampling.NEAREST))
    x, y = (
        ((np.arange(new_length) + 0.5) * old_length / new_length).astype(np.intp)
        for new_length, old_length in zip(size, get_size(pixels), strict=True)
    )

    def select_pixels(samples: Samples) -> Samples:
        # numpy copies single samples several times faster than three-channel pixels.
        if not samples.flags.c_contiguous:
            return np.dstack([plane[y].take(x, axis=1) for plane in np.unstack(samples, axis=2)])
        sample_offsets = x[:, None] * samples.shape[2] + np.arange(samples.shape[2])
        return np.asarray(samples[y].reshape(len(y), -1).take(sample_offsets, axis=1))

    return map_samples(pixels, select_pixels)


def _subsample_array(pixels: Samples, grid_size: Size) -> Samples:
    return _gather_pixels(pixels, _compute_sample_indices(get_size(pixels), grid_size))


def _gather_pixels(pixels: Samples, flat_indices: IndexArray) -> Samples:
    _, width, channel_count = pixels.shape
    if pixels.flags.c_contiguous:
        return pixels.reshape(-1, channel_count).take(flat_indices, axis=0)
    y, x = np.divmod(flat_indices, width)
    return np.stack([plane[y, x] for plane in np.unstack(pixels, axis=2)], axis=-1)


def _subsample_pil_image(pixels: Image.Image, grid_size: Size) -> Image.Image:
    width, height = pixels.size
    grid = pixels.crop((0, 0, *grid_size))  # The crop keeps the color table and transparent key.
    if width * height <= _MAX_COPIED_PIXELS and pixels.mode in ("L", "P", "RGB", "RGBA"):
        grid.frombytes(_subsample_array(np.atleast_3d(np.asarray(pixels)), grid_size).tobytes())
    else:
        y, x = np.divmod(_compute_sample_indices(pixels.size, grid_size).ravel(), width)
        pixel_access = pixels.load()
        assert pixel_access is not None
        positions = zip(x.tolist(), y.tolist(), strict=True)
        grid.putdata([pixel_access[position] for position in positions])  # type: ignore[arg-type]
    return grid


def compute_grid_size(size: Size, cell_count: int) -> Size:
    """Return the columns and rows that divide `size` into about `cell_count` square cells."""
    width, height = size
    columns = min(max(round((cell_count * width / height) ** 0.5), 1), cell_count)
    return columns, min(cell_count // columns, height)


@lru_cache(maxsize=16)
def _compute_sample_indices(size: Size, grid_size: Size) -> IndexArray:
    """Divide an image of `size` into `grid_size` cells, and return a random flat index in each.

    Averaging a cell would create blended colors, and a fixed offset would alias with fine patterns.
    """
    (width, height), (columns, rows) = size, grid_size
    jitter = _generate_jitter(max(rows * columns, SAMPLE_PIXELS))[:, : rows * columns]
    jitter_x, jitter_y = jitter.reshape(2, rows, columns)
    x = (np.arange(columns) + jitter_x) * (width / columns)
    y = (np.arange(rows)[:, None] + jitter_y) * (height / rows)
    return y.astype(np.intp) * width + x.astype(np.intp)


@lru_cache(maxsize=4)
def _generate_jitter(cell_count: int) -> Float32Array:
    return np.random.default_rng(0).random((2, cell_count), np.float32)
