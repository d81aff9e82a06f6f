"""Detection of a smooth background, and pixel-exact segmentation of the subject in front of it.

The background is a quadratic surface of color fitted to the image's perimeter. A color difference
is the maximum over red, green and blue, in 8-bit sRGB values. A pixel's contrast is its difference
from the surface.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from colorcat._utils.jit import inline, kernel
from colorcat.analysis.segmentation.borders import Side, get_sides
from colorcat.array_types import BoolArray, Float32Array, IndexArray, UInt8Array, UInt32Array

type _Quadratic = tuple[np.float32, np.float32, np.float32]

_POINTS_PER_SIDE = 24  # sampled along each side
_MIN_IMAGE_SIZE = 8  # pixels
_NOISE_THRESHOLD = 14  # maximum difference of a background pixel from the surface
_MAX_FLAT_COEFFICIENT = 6  # for the nonconstant terms of a flat surface
_MIN_WHITE_VALUE = 225
# A schedule has a row per iteration of the robust fit: the limit to which residuals are clipped,
# the outlier threshold for the left and right sides, and that for the top and bottom, which
# subjects cross more often.
_MEDIAN_STEP = _NOISE_THRESHOLD, 1.5 * _NOISE_THRESHOLD, 1.5 * _NOISE_THRESHOLD
_SIDES_ONLY_STEPS = [(128 * 0.65**iteration, np.inf, 0) for iteration in range(8)]
_MEDIAN_SCHEDULE = np.array([_MEDIAN_STEP] * 6, np.float32)
_SIDES_SCHEDULE = np.array([*_SIDES_ONLY_STEPS, *[_MEDIAN_STEP] * 12], np.float32)

_MAX_FAINT_CONTRAST = 28  # Compression leaves a fringe of up to this contrast around a subject.
_FRINGE_WIDTH = 3  # pixels
_MAX_GROUND_CONTRAST = 80  # A band of lower contrast that spans the image is a floor or table.
_MAX_SHADOW_CONTRAST = 140
_TINTED_CONTRAST = 255  # marks a pixel that is neither the background's color nor a shade of it
MAX_STUDIO_NOISE = 2  # the maximum `Background.noise` of a studio background
_MIN_SUBJECT_FRACTION = 0.002  # of the image; anything smaller is noise

# The coordinates, in [-1, 1], of clockwise sample points on the perimeter, from the top left
_RAMP, _ONES = np.linspace(-1, 1, _POINTS_PER_SIDE), np.ones(_POINTS_PER_SIDE)
_X, _Y = np.r_[_RAMP, _ONES, -_RAMP, -_ONES], np.r_[-_ONES, _RAMP, _ONES, -_RAMP]
_BASIS = np.array([_X**0, _X, _Y, _X * _X, _X * _Y, _Y * _Y], np.float32)
_PSEUDOINVERSE = np.ascontiguousarray(np.linalg.pinv(_BASIS).T)


@dataclass(frozen=True, eq=False)
class Background:
    """A quadratic surface of color, and the quality of its fit to the image's perimeter."""

    surface: Float32Array  # (3, 6): each channel's coefficients of 1, x, y, xx, xy and yy
    inlier_fractions: list[float]  # of the top, right, bottom and left sides
    noise: float  # the mean difference of the inliers from the surface

    @property
    def is_flat(self) -> bool:
        return bool(np.abs(self.surface[:, 1:]).max() <= _MAX_FLAT_COEFFICIENT)

    @property
    def is_white(self) -> bool:
        return bool(self.surface[:, 0].min() >= _MIN_WHITE_VALUE)

    @property
    def is_plausible(self) -> bool:
        """False if `inlier_fractions` indicate sky rather than a uniform background."""
        top, right, bottom, left = self.inlier_fractions
        if sum(self.inlier_fractions) < 2.4:
            return False
        if min(left, right) >= 0.9 or (min(left, right, top) >= 0.75 and self.noise < 2.5):
            return True
        return self.is_flat and (min(top, bottom) >= 0.9 or sorted(self.inlier_fractions)[1] >= 0.6)


def find_background(packed_pixels: UInt32Array) -> Background | None:
    """Return the background of `packed_pixels`, (rows, columns), or None if no surface fits."""
    if min(packed_pixels.shape) < _MIN_IMAGE_SIZE:
        return None
    points = packed_pixels.take(_get_perimeter_indices(*packed_pixels.shape))
    perimeter = points.view(np.uint8).reshape(-1, 4).T.astype(np.float32, order="C")
    if 2 * _count_smooth_points(perimeter) < len(points):
        return None

    constant_color = np.sort(perimeter)[:, len(points) // 2]
    constant_color[3] = 255
    # The median schedule tolerates a subject that covers much of the perimeter. The sides schedule
    # converges on a gradient.
    median_fit = _fit_background(perimeter, constant_color, _MEDIAN_SCHEDULE)
    if median_fit.noise < 1 and median_fit.is_flat and median_fit.is_plausible:
        return median_fit
    fits = median_fit, _fit_background(perimeter, constant_color, _SIDES_SCHEDULE)
    plausible_fits = (fit for fit in fits if fit.is_plausible)
    return max(plausible_fits, key=lambda fit: sum(fit.inlier_fractions), default=None)


def segment_foreground(packed_pixels: UInt32Array, background: Background) -> BoolArray | None:
    """Return the subject mask of `packed_pixels`, or None if nothing differs from `background`."""
    tolerance = round(3 + 3.2 * background.noise)
    contrast = np.empty(packed_pixels.shape, np.uint8)
    _compute_contrast(packed_pixels, background.surface, tolerance, contrast)

    mask = _find_silhouette(contrast, tolerance, tolerance)
    counts = _count_contrast_classes(contrast, mask, tolerance)
    if background.noise > MAX_STUDIO_NOISE and counts.faint > 0.7 * (counts.shaded + counts.tinted):
        return None  # Haze and open water are smooth too.
    if not _is_low_contrast(background, counts):
        # Remove pixels of the background's color: fringes, and holes such as inside a handle.
        mask = _find_silhouette(contrast, tolerance, _MAX_FAINT_CONTRAST)
        mask &= contrast > min(3 * tolerance, _MAX_FAINT_CONTRAST)
    return mask if _is_plausible_subject(mask, background) else None


def _get_margin(*shape: int) -> int:
    """Return the width of the margin to skip in an image of `shape`, since it may be a keyline."""
    return min(shape) // 50


@lru_cache(maxsize=256)
def _get_perimeter_indices(row_count: int, column_count: int) -> IndexArray:
    margin = _get_margin(row_count, column_count)
    row = margin + np.rint((_Y + 1) / 2 * (row_count - 1 - 2 * margin))
    column = margin + np.rint((_X + 1) / 2 * (column_count - 1 - 2 * margin))
    return np.asarray(row * column_count + column, np.intp)


@kernel
def _count_smooth_points(perimeter: Float32Array) -> int:
    """Count the opaque points of the RGBA `perimeter` that are close to their neighbors' mean."""
    smooth_count = 0
    for index in range(perimeter.shape[1]):
        is_smooth = perimeter[3, index - 1] == 255
        for channel in range(3):
            neighbor_sum = perimeter[channel, index - 2] + perimeter[channel, index]
            curvature = abs(neighbor_sum - 2 * perimeter[channel, index - 1])
            is_smooth &= curvature <= 1.5 * _NOISE_THRESHOLD
        smooth_count += is_smooth
    return smooth_count


def _fit_background(
    perimeter: Float32Array, initial_color: Float32Array, schedule: Float32Array
) -> Background:
    """Fit a surface to the RGBA `perimeter`, (4, points), by robust least squares.

    The surface starts as the constant `initial_color`, and each row of `schedule` is one iteration.
    """
    surface, errors = np.zeros((3, len(_BASIS)), np.float32), np.empty(len(_X), np.float32)
    surface[:, 0] = initial_color[:3]
    residuals = perimeter - initial_color[:, None]
    _refine_surface(surface, residuals, errors, _BASIS, _PSEUDOINVERSE, schedule)
    is_inlier = (errors <= _NOISE_THRESHOLD).astype(np.float32)
    inlier_counts = is_inlier.reshape(4, -1).sum(axis=1).tolist()
    noise = float(errors.dot(is_inlier)) / max(sum(inlier_counts), 1)
    return Background(surface, [count / _POINTS_PER_SIDE for count in inlier_counts], noise)


@kernel
def _refine_surface(
    surface: Float32Array,
    residuals: Float32Array,
    errors: Float32Array,
    basis: Float32Array,
    pseudoinverse: Float32Array,
    schedule: Float32Array,
) -> None:
    # Each iteration is a least-squares step on the clipped residuals of the inliers.
    point_count = len(errors)
    thresholds = np.empty(point_count, np.float32)
    for iteration in range(len(schedule) + 1):
        for index in range(point_count):
            errors[index] = max(
                max(abs(residuals[0, index]), abs(residuals[1, index])),
                max(abs(residuals[2, index]), abs(residuals[3, index])),
            )
        if iteration == len(schedule):
            break
        limit = schedule[iteration, 0]
        for index in range(point_count):
            thresholds[index] = schedule[iteration, 2 - index // _POINTS_PER_SIDE % 2]
        for channel in range(len(surface)):
            for term in range(len(basis)):
                step = np.float32(0)
                for index in range(point_count):
                    residual = min(max(residuals[channel, index], -limit), limit)
                    is_inlier = np.float32(errors[index] < thresholds[index])
                    step += pseudoinverse[term, index] * residual * is_inlier
                surface[channel, term] += step
                for index in range(point_count):
                    residuals[channel, index] -= step * basis[term, index]


class _ContrastCounts(NamedTuple):
    """The numbers of masked pixels in four classes of increasing contrast."""

    matching: int  # within the tolerance
    faint: int
    shaded: int  # a lighter or darker version of the background's color
    tinted: int


def _count_contrast_classes(
    contrast: UInt8Array, mask: BoolArray, tolerance: int
) -> _ContrastCounts:
    """Count the pixels of `mask` in each class of `contrast`.

    A pixel matches the background if its contrast is at most `tolerance`. Low-contrast pixels along
    the outline of `mask` are excluded.
    """
    # Erode the mask by intersecting copies that are shifted by the fringe width along each axis.
    middle = slice(_FRINGE_WIDTH, -_FRINGE_WIDTH)
    before, after = slice(-2 * _FRINGE_WIDTH), slice(2 * _FRINGE_WIDTH, None)
    contrast, is_masked = contrast[middle], mask[middle]
    is_inner = is_masked & mask[before] & mask[after]
    is_inner[:, middle] &= is_masked[:, before] & is_masked[:, after]
    is_strong = contrast > max(tolerance, _MAX_FAINT_CONTRAST)
    matching, weak, strong, tinted = (
        int(np.count_nonzero(is_in_class))
        for is_in_class in (
            is_inner & (contrast <= tolerance),
            is_inner & ~is_strong,
            is_masked & is_strong,
            is_masked & (contrast == _TINTED_CONTRAST),
        )
    )
    return _ContrastCounts(matching, weak - matching, strong - tinted, tinted)


def _is_low_contrast(background: Background, counts: _ContrastCounts) -> bool:
    """Return True if `counts` indicate a subject close in color to `background`."""
    matching, faint, shaded, tinted = counts
    if not background.is_white:
        return faint > shaded + tinted and faint > 0.6 * matching
    is_outline = matching > 2 * (faint + shaded + tinted) and shaded + faint > tinted
    is_bright_ring = faint < 0.6 * matching and shaded < 0.25 * tinted
    return is_outline or (faint > 0.1 * (shaded + tinted) and not is_bright_ring)


def _is_plausible_subject(mask: BoolArray, background: Background) -> bool:
    (row_count, column_count), coverage = mask.shape, _compute_coverage(mask)
    if min(background.inlier_fractions) <= 0.1:
        # The mask covers one side. Unlike land or a stripe, a portrait also covers the center.
        top, left = 2 * row_count // 5, 2 * column_count // 5
        return _compute_coverage(mask[top:-top, left:-left]) > 0.5
    # Patterns such as stars and mortar are sparse and extend to every side.
    edge_bands = (
        mask[: row_count // 8],
        mask[-row_count // 8 :],
        mask[:, : column_count // 8],
        mask[:, -column_count // 8 :],
    )
    is_pattern = coverage < 0.35 and min(map(_compute_coverage, edge_bands)) > 0.3 * coverage
    return coverage >= _MIN_SUBJECT_FRACTION and not is_pattern


def _compute_coverage(mask: BoolArray) -> float:
    return int(np.count_nonzero(mask)) / mask.size


@kernel
def _compute_contrast(
    packed_pixels: UInt32Array, surface: Float32Array, tolerance: int, contrast: UInt8Array
) -> None:
    row_count, column_count = packed_pixels.shape
    one, x_step = np.float32(1), np.float32(2 / (column_count - 1))
    for row in range(row_count):
        y = np.float32(2 * row / (row_count - 1) - 1)
        red_curve, green_curve = _slice_surface(surface, 0, y), _slice_surface(surface, 1, y)
        blue_curve = _slice_surface(surface, 2, y)
        for column in range(column_count):
            x, pixel = np.float32(np.int32(column)) * x_step - one, packed_pixels[row, column]
            red, green = np.float32(np.uint8(pixel)), np.float32(np.uint8(pixel >> 8))
            blue = np.float32(np.uint8(pixel >> 16))
            r, g = _evaluate_quadratic(red_curve, x), _evaluate_quadratic(green_curve, x)
            b = _evaluate_quadratic(blue_curve, x)
            difference = _get_max_magnitude(red - r, green - g, blue - b)
            gain = (red + green + blue + one) / (r + g + b + one)
            tint_residual = _get_max_magnitude(red - gain * r, green - gain * g, blue - gain * b)
            is_tinted = (difference > np.float32(_MAX_GROUND_CONTRAST)) & (
                tint_residual > np.float32(tolerance + 4) + difference * np.float32(0.1)
            )
            level = np.int32(min(difference, np.float32(_TINTED_CONTRAST)))
            contrast[row, column] = (_TINTED_CONTRAST if is_tinted else level) * (pixel >> 24 > 0)


@inline
def _slice_surface(surface: Float32Array, channel: int, y: np.float32) -> _Quadratic:
    """Return the coefficients of 1, x and xx for one `channel` of `surface` at `y`."""
    intercept = surface[channel, 0] + y * (surface[channel, 2] + y * surface[channel, 5])
    return intercept, surface[channel, 1] + y * surface[channel, 4], surface[channel, 3]


@inline
def _evaluate_quadratic(coefficients: _Quadratic, x: np.float32) -> np.float32:
    return coefficients[0] + x * (coefficients[1] + x * coefficients[2])


@inline
def _get_max_magnitude(a: np.float32, b: np.float32, c: np.float32) -> np.float32:
    return max(max(abs(a), abs(b)), abs(c))


def _find_silhouette(contrast: UInt8Array, tolerance: int, max_ignored_contrast: int) -> BoolArray:
    """Return a mask of the pixels that are enclosed by edges in `contrast` on all four sides.

    An edge is a contrast above _MAX_SHADOW_CONTRAST, or a second difference above `tolerance` at a
    contrast above `max_ignored_contrast`, so gradients and soft shadows have none. Unlike a flood
    fill, a scan that passes through a gap in a white shirt's outline removes only one line of the
    shirt.
    """
    mask, margin = np.ones(contrast.shape, np.bool_), _get_margin(*contrast.shape)
    for side in get_sides((0, len(mask), 0, mask.shape[1]), mask.shape[1]):
        _clear_scan_lines(
            mask.ravel(), contrast.ravel(), side, margin, tolerance, max_ignored_contrast
        )
    return mask


@kernel
def _clear_scan_lines(
    mask: BoolArray,
    contrast: UInt8Array,
    side: Side,
    margin: int,
    tolerance: int,
    max_ignored_contrast: int,
) -> None:
    """Clear `mask` along each line perpendicular to `side`, up to the first edge in `contrast`.

    Each scan starts `margin` pixels from the side. `tolerance` and `max_ignored_contrast` define an
    edge as in `_find_silhouette`.
    """
    origin, stride, depth_count, line_stride, line_count = side
    for line_index in range(line_count):
        start = origin + line_index * line_stride
        near_contrast = np.int64(contrast[start + margin * stride])
        far_contrast = np.int64(contrast[start + (depth_count - 1 - margin) * stride])
        is_ground = abs(stride) == 1 and max(near_contrast, far_contrast) < _MAX_GROUND_CONTRAST
        previous_contrast, slope, depth = near_contrast * is_ground, np.int64(0), margin
        while depth < depth_count:
            pixel_contrast = np.int64(contrast[np.uint64(start + depth * stride)])
            step = pixel_contrast - previous_contrast
            if pixel_contrast > max_ignored_contrast and (
                abs(step - slope) > tolerance or pixel_contrast > _MAX_SHADOW_CONTRAST
            ):
                break
            previous_contrast, slope, depth = pixel_contrast, step, depth + 1
        for offset in range(depth if depth > margin else 0):
            mask[np.uint64(start + offset * stride)] = False
