"""Registration of two thumbnails by scale and offset on each axis (Lucas and Kanade, 1981).

A window is (top, bottom, left, right): the extent of the target image in the coordinates of the
source image, which spans [0, 1] on each axis. Thumbnails are rendered directly from their DCT
amplitudes, so there is no interpolation error.
"""

import math

import numpy as np

from colorcat._utils.jit import kernel
from colorcat.array_types import BoolArray, Float32Array, Float64Array, IndexArray
from colorcat.duplicates.descriptors import (
    CROP_WINDOWS,
    INVERSE_ORIENTATIONS,
    describe_crops,
    describe_images,
    expand_orientations,
    orient_amplitudes,
)
from colorcat.duplicates.signature import LUMA_SIZE

type Windows = Float64Array  # (n, 4)

GRID_SIZE = 32
IDENTITY_WINDOW = np.array([0.0, 1, 0, 1])
_MARGIN = 0.015  # of each edge of the overlap, where part of a border may remain
_FILTER_RADIUS = 0.7  # times 1 / cutoff; this close to a cropped edge, the filter inputs differ
# (grid size, cutoff frequency, iterations, minimum correlation to continue) for each level
_PYRAMID_LEVELS = (16, 11, 3, 0.82), (GRID_SIZE, LUMA_SIZE, 4, 0.75)
_MAX_STEP = 0.04  # per iteration, in image sizes
_CONVERGED_STEP = 4e-4
_DAMPING = 0.85  # Central differences underestimate the gradient by about this factor.
_MIN_OVERLAP = 0.66  # of each axis of each image; allows an undetected border of 20% per edge
_EXTENT_TOLERANCE = 0.015  # per edge; alignment is more precise than this
_ASPECT_TOLERANCE = 0.05  # in ln(width / height); rounding in a 48-pixel image is half of this


def estimate_geometry(sources: Float32Array, targets: Float32Array) -> tuple[IndexArray, Windows]:
    """Return each pair's orientation and window with the highest descriptor cosine.

    The cropped image may be in either `sources` or `targets`.
    """
    source_crops = describe_crops(sources)
    oriented_targets = expand_orientations(describe_images(targets))
    cosines = oriented_targets @ source_crops.mT
    orientations = cosines.max(axis=2).argmax(axis=1)
    cosines = cosines[np.arange(len(sources)), orientations]

    # The orientation of a target that shows more than its source needs the reverse search.
    target_crops = describe_crops(targets)
    oriented_sources = expand_orientations(source_crops[:, 0])
    reverse_cosines = (oriented_sources @ target_crops.mT).max(axis=2)
    is_reversed = reverse_cosines.max(axis=1) > cosines.max(axis=1) + 1e-4
    reverse_orientations = INVERSE_ORIENTATIONS[reverse_cosines.argmax(axis=1)]
    orientations[is_reversed] = reverse_orientations[is_reversed]
    windows = CROP_WINDOWS[cosines.argmax(axis=1)]

    reversed_targets = orient_amplitudes(targets[is_reversed], orientations[is_reversed])
    cosines = describe_crops(reversed_targets) @ source_crops[is_reversed, 0, :, None]
    windows[is_reversed] = _invert_windows(CROP_WINDOWS[cosines[..., 0].argmax(axis=1)])
    return orientations, windows


def align_pairs(sources: Float32Array, targets: Float32Array, windows: Windows) -> BoolArray:
    """Refine `windows` in place, and return a mask of the pairs with sufficient correlation.

    Args:
        sources: Luma amplitudes of shape (n, LUMA_SIZE, LUMA_SIZE).
        targets: The luma amplitudes of each pair's second image, in the source's orientation.
        windows: Initial estimates, within about 0.06 of the solution.
    """
    is_aligned = np.ones(len(windows), bool)
    for grid_size, cutoff, iteration_count, min_correlation in _PYRAMID_LEVELS:
        correlations, rows = np.zeros(len(windows)), np.flatnonzero(is_aligned)
        for _ in range(iteration_count):
            if not len(rows):
                break
            images = render_overlap(sources[rows], targets[rows], windows[rows], grid_size, cutoff)
            steps, correlations[rows] = _solve_steps(*map(extract_detail, images))
            windows[rows] += steps
            rows = rows[np.abs(steps).max(axis=1) > _CONVERGED_STEP]
        is_aligned = correlations >= min_correlation
    return is_aligned


def has_same_extent(windows: Windows) -> BoolArray:
    """Return a mask of the `windows` within `_EXTENT_TOLERANCE` of `IDENTITY_WINDOW`."""
    return np.asarray((np.abs(windows - IDENTITY_WINDOW) < _EXTENT_TOLERANCE).all(axis=1))


def is_plausible_crop(windows: Windows, aspect_changes: Float32Array) -> BoolArray:
    """Return a mask of the `windows` that are uncropped, or moderate crops without distortion.

    `aspect_changes` is the ln(width / height) of each target minus that of its source.
    """
    starts, stops = windows[:, 0::2], windows[:, 1::2]
    scales, overlaps = stops - starts, np.minimum(stops, 1) - np.maximum(starts, 0)
    is_moderate = (overlaps >= _MIN_OVERLAP * np.maximum(scales, 1)).all(axis=1)
    distortions = scales[:, 1] / scales[:, 0] / np.exp(aspect_changes) - 1
    is_undistorted = np.abs(distortions) < _ASPECT_TOLERANCE
    return np.asarray(is_moderate & is_undistorted | has_same_extent(windows))


def render_overlap(
    sources: Float32Array, targets: Float32Array, windows: Windows, grid_size: int, cutoff: int
) -> tuple[Float32Array, Float32Array]:
    """Render the overlap of each pair of `sources` and `targets` with the same low-pass filter.

    Args:
        sources: DCT amplitudes of shape (n, size, size).
        targets: DCT amplitudes of the same shape.
        windows: The extent of each target in its source.
        grid_size: The number of rows and columns to render.
        cutoff: The frequency at which the filter reaches 0, in the image with the lower resolution.
    """
    starts, stops = windows[:, 0::2, None], windows[:, 1::2, None]
    scales = stops - starts
    margins = _MARGIN + np.minimum(2 * np.abs(windows - IDENTITY_WINDOW), _FILTER_RADIUS / cutoff)
    overlap_starts = np.maximum(starts, 0) + margins[:, 0::2, None] * scales
    overlap_sizes = np.minimum(stops, 1) - margins[:, 1::2, None] * scales - overlap_starts
    positions = overlap_starts + overlap_sizes * (np.arange(grid_size) + 0.5) / grid_size
    cutoffs = cutoff / np.maximum(scales, 1)
    return (
        _render_amplitudes(sources, positions, cutoffs),
        _render_amplitudes(targets, (positions - starts) / scales, cutoffs * scales),
    )


def extract_detail(images: Float32Array) -> Float32Array:
    """Return each pixel of (n, size, size) `images` minus the mean of its four neighbors."""
    detail = np.empty_like(images)
    _apply_laplacian(images, detail)
    return detail


def _invert_windows(windows: Windows) -> Windows:
    starts, scales = windows[:, 0::2], windows[:, 1::2] - windows[:, 0::2]
    return np.stack([-starts / scales, (1 - starts) / scales], axis=-1).reshape(-1, 4)


def _render_amplitudes(
    amplitudes: Float32Array, positions: Float64Array, cutoffs: Float64Array
) -> Float32Array:
    """Evaluate `amplitudes` at (n, axis, grid size) `positions`, low-pass filtered to `cutoffs`."""
    frequencies = np.arange(amplitudes.shape[-1], dtype=np.float32)
    gains = np.maximum(1 - np.square(frequencies / cutoffs.astype(np.float32)), 0)
    bases = np.ones((*gains.shape, positions.shape[-1]), np.float32)
    bases[:, :, 1] = np.cos(np.pi * positions, dtype=np.float32)
    _extend_bases(bases.reshape(-1, *bases.shape[2:]), gains.reshape(-1, len(frequencies)))
    return bases[:, 0].mT @ (amplitudes @ bases[:, 1])


def _solve_steps(sources: Float32Array, targets: Float32Array) -> tuple[Windows, Float64Array]:
    """Return the Gauss-Newton window steps and robust correlations of `sources` and `targets`.

    `sources` and `targets` are normalized in place.
    """
    pair_count, grid_size, _ = sources.shape
    for images in sources, targets:
        energies = np.einsum("nyx,nyx->n", images, images)[:, None, None]
        images *= grid_size / np.sqrt(energies + 1e-6)
    moments = np.empty((pair_count, 6, 6))
    _compute_moments(sources, targets, np.empty((6, (grid_size - 4) ** 2), np.float32), moments)
    hessians = moments[:, :4, :4]
    # The ridge term fixes the window along an axis on which the image has no structure.
    ridge = 1e-3 * np.trace(hessians, axis1=1, axis2=2) + 1e-6
    steps = np.linalg.solve(hessians + ridge[:, None, None] * np.eye(4), moments[:, :4, 4:5])
    difference_energies, sum_energies = moments[:, 4, 4], moments[:, 5, 5] + 1e-6
    correlations = (sum_energies - difference_energies) / (sum_energies + difference_energies)
    return np.clip(_DAMPING * steps[..., 0] / grid_size, -_MAX_STEP, _MAX_STEP), correlations


@kernel
def _extend_bases(bases: Float32Array, gains: Float32Array) -> None:
    """Derive row k of each of `bases`, cos(k t), from rows 0 and 1, then apply `gains`.

    The Chebyshev recurrence is several times as fast as the cosine function.
    """
    for index in range(len(bases)):
        basis = bases[index]
        for k in range(2, len(basis)):
            for x in range(basis.shape[1]):
                basis[k, x] = np.float32(2) * basis[1, x] * basis[k - 1, x] - basis[k - 2, x]
        for k in range(1, len(basis)):
            gain = gains[index, k]
            for x in range(basis.shape[1]):
                basis[k, x] *= gain


@kernel
def _apply_laplacian(images: Float32Array, detail: Float32Array) -> None:
    last_index, quarter = images.shape[1] - 1, np.float32(0.25)
    for index in range(len(images)):
        for y in range(last_index + 1):
            row, output = images[index, y], detail[index, y]
            upper_row, lower_row = images[index, y - (y > 0)], images[index, y + (y < last_index)]
            for x in range(last_index + 1):
                output[x] = row[x] - quarter * (upper_row[x] + lower_row[x])
            for x in range(last_index - 1):
                output[x + 1] -= quarter * (row[x] + row[x + 2])
            output[0] -= quarter * (row[0] + row[1])
            output[-1] -= quarter * (row[-1] + row[-2])


@kernel
def _compute_moments(
    sources: Float32Array, targets: Float32Array, terms: Float32Array, moments: Float64Array
) -> None:
    """Fill `moments` with the Cauchy-weighted Gram matrix of six terms per interior pixel.

    The terms are the four Jacobian columns, and the difference and sum of `targets` and `sources`.
    `terms` is a work buffer.
    """
    grid_size, half = np.float32(sources.shape[1]), np.float32(0.5)
    interior_size = sources.shape[1] - 4
    for index in range(len(sources)):
        source, target = sources[index], targets[index]
        for row in range(interior_size):
            for column in range(interior_size):
                y, x, offset = row + 2, column + 2, row * interior_size + column
                difference = target[y, x] - source[y, x]
                weight = math.sqrt(half / (half + difference * difference))
                dy = weight * half * (target[y + 1, x] - target[y - 1, x])
                dx = weight * half * (target[y, x + 1] - target[y, x - 1])
                bottom_term = dy * (np.float32(y) + half) / grid_size
                right_term = dx * (np.float32(x) + half) / grid_size
                terms[0, offset], terms[1, offset] = dy - bottom_term, bottom_term
                terms[2, offset], terms[3, offset] = dx - right_term, right_term
                terms[4, offset] = weight * difference
                terms[5, offset] = weight * (target[y, x] + source[y, x])
        for row in range(6):
            for column in range(row, 6):
                moment = np.float32(0)
                for offset in range(terms.shape[1]):
                    moment += terms[row, offset] * terms[column, offset]
                moments[index, row, column] = moments[index, column, row] = moment
