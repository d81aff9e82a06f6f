"""Heuristics that select which animation frame, and which resolution, a decoder returns."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from PIL import Image

from colorcat.array_types import UInt8Array
from colorcat.imaging.color_management.srgb import to_srgb
from colorcat.imaging.decoders.in_memory import load_frame
from colorcat.imaging.decoding import DecodedImage, DecodeOptions
from colorcat.imaging.limits import MAX_PIXELS
from colorcat.imaging.pixels import Pixels, get_size
from colorcat.imaging.sampling import has_few_colors, sample_grid

_MAX_BLANK_FRAMES = 64
_MAX_BLANK_RANGE = 3  # 8-bit steps by which a lossy encoder may vary a uniform frame
_MIN_UNIFORM_FRACTION = 0.6  # of cells that equal their neighbor, in flat-color graphics
_MIN_CHROMA_STEP = 70  # in 8-bit values; a larger step between adjacent cells is an edge
_MIN_EDGE_FRACTION = 0.1  # of adjacent cell pairs that are edges, in a pattern
_LINE_STEP = 4  # Only every fourth row and column is measured.


def select_first_nonblank_frame(frames: Iterator[Pixels]) -> Pixels:
    """Return the first non-uniform frame in `frames`.

    Fall back to the first frame with a visible pixel, and then to the first frame.
    """
    fallback_frame, fallback_visibility = next(frames), -1
    max_frames = min(_MAX_BLANK_FRAMES, MAX_PIXELS // math.prod(get_size(fallback_frame)))
    for frame in itertools.chain([fallback_frame], itertools.islice(frames, max_frames)):
        rgba = to_srgb(frame, None).convert("RGBA")
        channel_extrema = np.array(rgba.convert("RGBa").getextrema())  # Hidden colors become black.
        if np.ptp(channel_extrema, axis=1).max() > _MAX_BLANK_RANGE:
            return frame
        if (visibility := int(channel_extrema[3, 1] > 0)) > fallback_visibility:
            fallback_frame, fallback_visibility = frame, visibility
    return fallback_frame


def iter_frames(image: Image.Image, options: DecodeOptions) -> Iterator[Pixels]:
    """Yield each composited frame of the animated PIL `image`, within the limits of `options`."""
    for frame_index in itertools.count(1):
        pixels = load_frame(image, options)
        yield image.copy() if pixels is image else pixels
        try:
            image.seek(frame_index)
        except EOFError:
            return


def is_flat_art(downscaled: Pixels) -> bool:
    """Return True if `downscaled` is mostly uniform or has a fine pattern that scaling blends."""
    grid = _sample_grid(downscaled)
    packed_pixels = grid.view("<u4")
    is_flat = any(
        np.count_nonzero(lines[1:] == lines[:-1]) > _MIN_UNIFORM_FRACTION * packed_pixels.size
        for lines in (packed_pixels, packed_pixels.swapaxes(0, 1))
    )
    return is_flat or _has_dense_chroma_edges(grid)


def has_fine_pattern(downscaled: Pixels) -> bool:
    """Return True if `downscaled` has a stripe or checkerboard pattern that downscaling blends."""
    return _has_dense_chroma_edges(_sample_grid(downscaled))


def _has_dense_chroma_edges(grid: UInt8Array) -> bool:
    # Measure chroma, because a photograph's fine detail is nearly all in its lightness.
    for lines in grid[::_LINE_STEP], grid.swapaxes(0, 1)[::_LINE_STEP]:
        planes = lines.transpose(2, 0, 1).astype(np.int16, order="C")
        chroma = planes[0:3:2] - planes[1]
        differences = np.abs(chroma[..., 1:] - chroma[..., :-1])
        if np.count_nonzero(differences > _MIN_CHROMA_STEP) > _MIN_EDGE_FRACTION * differences.size:
            return True
    return False


def needs_color_counts(partial_image: Pixels) -> bool:
    """Return True if `partial_image` has few enough colors to warrant an exact histogram."""
    return has_few_colors(_sample_grid(partial_image))


def _sample_grid(pixels: Pixels) -> UInt8Array:
    return sample_grid(DecodedImage(pixels, get_size(pixels)))
