"""Quality ranking of an image's versions, and classification of their differences."""

from enum import StrEnum
from itertools import compress

import numpy as np

from colorcat.array_types import BoolArray, Float64Array
from colorcat.duplicates.table import SignatureTable
from colorcat.duplicates.verification import MIN_BRIGHTNESS_CHANGE, Matches, is_grayscale


class Difference(StrEnum):
    """A type of difference between a duplicate and the retained image."""

    SMALLER = "smaller"
    LARGER = "larger"
    UPSCALED = "upscaled"
    STRETCHED = "stretched"
    MIRRORED = "mirrored"
    ROTATED = "rotated"
    CROPPED = "cropped"
    UNCROPPED = "uncropped"
    FRAMED = "framed"
    WATERMARKED = "watermarked"
    GRAYSCALE = "grayscale"
    BRIGHTER = "brighter"
    DARKER = "darker"
    WHITE_BALANCED = "white-balanced"
    BLURRIER = "blurrier"
    MORE_COMPRESSED = "more compressed"
    # The remaining values are determined by file names and content hashes, not by signatures.
    CONVERTED = "converted"
    RESAVED = "re-saved"
    PAIRED = "RAW+JPEG pair"
    IDENTICAL = "identical"
    HARD_LINK = "hard link"


# Scores are in doublings of the pixel count: a color image is kept unless its grayscale version
# has 2 ** 3 times as many pixels.
_GRAYSCALE_PENALTY = _WATERMARK_PENALTY = 3
_COVERAGE_WEIGHT, _BORDER_WEIGHT, _SHARPNESS_WEIGHT, _BIT_RATE_WEIGHT = 2, 2, 2, 0.25
_FORMAT_BONUS = 100  # ranks RAW files first, and rendered documents last
_METADATA_BONUS = 0.3  # Exports often lose the capture time.
_AGE_BONUS = 0.3  # for an older file and again for the oldest, if an edit is reversible
_ORIGINAL_BONUS = 6  # outweighs an enlargement by _MAX_UPSCALE_RATIO
_MAX_BITS_PER_PIXEL = 8  # More is lossless or uncompressed storage, not more detail.

# A JPEG's size grows with about the 0.9th power of its pixel count, but with the 0.68th if it was
# upscaled. It grows with the -0.58th power of its quantization step, but with the -0.38th if it was
# saved again. These limits are between those medians, which are of 250 images.
_MAX_UPSCALE_EXPONENT, _MAX_RESAVE_EXPONENT, _STEP_EXPONENT = 0.735, 0.47, 0.5
_MIN_UPSCALE_RATIO, _MAX_UPSCALE_RATIO = 1.5, 17  # of pixel counts
# A PNG's bit rate over the square root of a JPEG version's, at a quantization step of 16. The
# median is 8.5 if the JPEG is a reduced copy, and 7.1 if the PNG is an enlargement by 2.
_MAX_LOSSLESS_UPSCALE_RATE = 7.6
_MAX_ORIGINAL_STEP = 36  # quality 70 in libjpeg; a coarser file is taken to be the copy

_MIRRORED_ORIENTATIONS, _ROTATED_ORIENTATIONS = (1, 2, 4, 7), (3, 4, 5, 6, 7)
_MIN_AREA_RATIO = 1.06  # above the error of alignment and border detection
_MIN_COLOR_CAST = 0.025
_CLIPPING_CAST = 0.001  # per luma level of brightening, which clips the channels unequally
_MIN_CROP_RATIO, _MIN_FRAMED_CROP_RATIO = 1.025, 1.15  # Border removal trims some content.


def score_images(images: SignatureTable) -> Float64Array:
    """Return quality scores for `images`, comparable only between versions of one image."""
    signatures = images.signatures
    return np.asarray(
        np.log2(images.count_content_pixels())
        + _BORDER_WEIGHT * np.log2(signatures["content_fraction"].astype(np.float64))
        + _SHARPNESS_WEIGHT * np.log2(signatures["sharpness"].astype(np.float64) + 0.1)
        + _BIT_RATE_WEIGHT * np.log2(_compute_bit_rates(images))
        + _METADATA_BONUS * ~np.isnan(images.capture_times)
        + _FORMAT_BONUS * images.is_raw
        - _FORMAT_BONUS * images.is_rendered
        - _GRAYSCALE_PENALTY * is_grayscale(signatures)
    )


def score_sharpness(images: SignatureTable) -> Float64Array:
    """Score `images` by signature sharpness and by bit rate, which detects slight blur.

    Scores are comparable only for one scene and camera.
    """
    log_sharpness = np.log2(images.signatures["sharpness"].astype(np.float64) + 0.1)
    return np.asarray(log_sharpness + _BIT_RATE_WEIGHT * np.log2(_compute_bit_rates(images)))


def score_matches(
    sources: SignatureTable, targets: SignatureTable, matches: Matches, is_oldest: BoolArray
) -> Float64Array:
    """Return the score adjustment of each of `targets`, from its `matches` with `sources`.

    `is_oldest` marks the targets that are the oldest file of all versions.
    """
    age_signs = np.sign(np.nan_to_num(sources.modification_times - targets.modification_times))
    # A lost capture time is better evidence than a modification time.
    age_signs *= np.isnan(sources.capture_times) == np.isnan(targets.capture_times)
    is_reversible_edit = _is_reversible_edit(matches)
    is_unedited = (
        ~is_reversible_edit
        & (matches["watermark"] == 0)
        & ~_is_framed(sources, targets)
        & (np.abs(np.log(matches["coverage"])) < np.log(_MIN_CROP_RATIO))
        & (is_grayscale(sources.signatures) == is_grayscale(targets.signatures))
    )
    return np.asarray(
        _ORIGINAL_BONUS * (is_unedited & _is_inflated_copy(sources, targets))
        + _COVERAGE_WEIGHT * np.log2(matches["coverage"].astype(np.float64))
        - _WATERMARK_PENALTY * matches["watermark"]
        + _AGE_BONUS * is_reversible_edit * age_signs * (1 + is_oldest)
    )


def describe_matches(
    sources: SignatureTable, targets: SignatureTable, matches: Matches
) -> tuple[list[tuple[Difference, ...]], BoolArray, BoolArray]:
    """Compare each of `targets` with the retained image in `sources`, given their `matches`.

    Returns:
        Each target's differences in enum order, a mask of the irreplaceable targets, and a mask of
        the ambiguous targets. An ambiguous target may be the original of its source. A target is
        irreplaceable if it is ambiguous, or has pixels, color or metadata that its source lacks.
    """
    source, target = sources.signatures, targets.signatures
    coverage, orientation = matches["coverage"], matches["orientation"]
    is_framed = _is_framed(sources, targets)
    crop_ratio = np.where(is_framed, _MIN_FRAMED_CROP_RATIO, _MIN_CROP_RATIO)
    is_cropped, is_uncropped = coverage < 1 / crop_ratio, coverage > crop_ratio
    density_ratio = targets.count_content_pixels() / sources.count_content_pixels() / coverage
    has_same_density = (density_ratio > 1 / _MIN_AREA_RATIO) & (density_ratio < _MIN_AREA_RATIO)
    aspect_change = np.where(orientation >= 4, -1, 1) * target["log_aspect"] - source["log_aspect"]
    has_grayscale_change = is_grayscale(target) != is_grayscale(source)
    bit_rate_ratio = _compute_bit_rates(targets) / _compute_bit_rates(sources)
    is_blurrier = has_same_density & (target["sharpness"] < 0.8 * source["sharpness"])
    min_cast = _MIN_COLOR_CAST + _CLIPPING_CAST * np.abs(matches["brightness_change"])
    is_inflated = _is_inflated_copy(targets, sources)
    is_comparable = has_same_density & ~is_blurrier & ~has_grayscale_change
    mask_by_difference = {
        Difference.SMALLER: density_ratio <= 1 / _MIN_AREA_RATIO,
        Difference.LARGER: (density_ratio >= _MIN_AREA_RATIO) & ~is_inflated,
        Difference.UPSCALED: (density_ratio >= _MIN_AREA_RATIO) & is_inflated,
        Difference.STRETCHED: (np.abs(aspect_change) > 0.07) & ~is_cropped & ~is_uncropped,
        Difference.MIRRORED: np.isin(orientation, _MIRRORED_ORIENTATIONS),
        Difference.ROTATED: np.isin(orientation, _ROTATED_ORIENTATIONS),
        Difference.CROPPED: is_cropped,
        Difference.UNCROPPED: is_uncropped,
        Difference.FRAMED: is_framed,
        Difference.WATERMARKED: matches["watermark"] > 0,
        Difference.GRAYSCALE: has_grayscale_change & is_grayscale(target),
        Difference.BRIGHTER: matches["brightness_change"] > MIN_BRIGHTNESS_CHANGE,
        Difference.DARKER: matches["brightness_change"] < -MIN_BRIGHTNESS_CHANGE,
        Difference.WHITE_BALANCED: (matches["color_cast"] > min_cast) & ~has_grayscale_change,
        Difference.BLURRIER: is_blurrier,
        Difference.MORE_COMPRESSED: (bit_rate_ratio < 0.8) & is_comparable,
    }
    is_smaller = mask_by_difference[Difference.SMALLER]
    is_degraded = is_smaller | is_cropped | is_framed | mask_by_difference[Difference.GRAYSCALE]
    is_ambiguous = _is_original_ambiguous(sources, targets, matches, is_smaller, is_degraded)
    is_irreplaceable = (
        is_ambiguous
        | (density_ratio >= _MIN_AREA_RATIO)
        | is_uncropped
        | (matches["watermark"] < 0)
        | (has_grayscale_change & is_grayscale(source))
        | _has_lost_capture_time(sources, targets)
    )
    flag_rows = np.column_stack(list(mask_by_difference.values())).tolist()
    differences = [tuple(compress(mask_by_difference, flags)) for flags in flag_rows]
    return differences, is_irreplaceable, is_ambiguous


def _is_original_ambiguous(
    sources: SignatureTable,
    targets: SignatureTable,
    matches: Matches,
    is_smaller: BoolArray,
    is_degraded: BoolArray,
) -> BoolArray:
    """Return a mask of the `targets` that may be the originals of `sources`, given `matches`.

    `is_smaller` marks the targets of lower resolution, and `is_degraded` the targets that are
    smaller, cropped, framed or grayscale. Modification times are ignored: copying resets them.
    """
    # A signature shows that one of two images has a watermark, but not reliably which one.
    has_watermark = matches["watermark"] != 0
    is_source_inflated = _has_inflated_size(sources, targets)
    # Only a JPEG's file size is reliable evidence that the image was not upscaled.
    is_source_jpeg = sources.signatures["quantization_step"] > 0
    may_be_upscaled = is_smaller & (is_source_inflated | ~is_source_jpeg)
    has_unknown_direction = ~is_degraded & (
        _is_reversible_edit(matches) | is_source_inflated | _has_inflated_size(targets, sources)
    )
    is_known_copy = sources.is_raw | _has_lost_capture_time(targets, sources)
    return np.asarray((has_watermark | may_be_upscaled | has_unknown_direction) & ~is_known_copy)


def _is_reversible_edit(matches: Matches) -> BoolArray:
    return np.asarray(
        (matches["orientation"] != 0)
        | (matches["color_cast"] > _MIN_COLOR_CAST)
        | (np.abs(matches["brightness_change"]) > MIN_BRIGHTNESS_CHANGE)
    )


def _has_lost_capture_time(copies: SignatureTable, originals: SignatureTable) -> BoolArray:
    return np.asarray(np.isnan(copies.capture_times) & ~np.isnan(originals.capture_times))


def _is_framed(sources: SignatureTable, targets: SignatureTable) -> BoolArray:
    target_fractions = targets.signatures["content_fraction"]
    return np.asarray(target_fractions * _MIN_AREA_RATIO < sources.signatures["content_fraction"])


def _is_inflated_copy(copies: SignatureTable, originals: SignatureTable) -> BoolArray:
    """Return a mask of the `copies` that are probably upscaled or re-saved from `originals`.

    The mask is False for a copy that is older than the original or has a capture time.
    """
    has_equal_area = _has_equal_area(copies, originals)
    pixel_ratio = copies.count_content_pixels() / originals.count_content_pixels()
    is_export = has_equal_area & _has_lost_capture_time(copies, originals)
    return np.asarray(
        (_has_inflated_size(copies, originals) | is_export)
        & (has_equal_area | (pixel_ratio > _MIN_UPSCALE_RATIO))
        & ~(originals.signatures["quantization_step"] > _MAX_ORIGINAL_STEP)
        & (copies.modification_times >= originals.modification_times)
        & np.isnan(copies.capture_times)
    )


def _has_inflated_size(copies: SignatureTable, originals: SignatureTable) -> BoolArray:
    """Return a mask of the `copies` whose file sizes indicate upscaling or re-encoding.

    Such a copy has a higher resolution or JPEG quality than its row in `originals`, but too few
    bytes to contain more detail.
    """
    copy_steps, original_steps = (
        images.signatures["quantization_step"].astype(np.float64) for images in (copies, originals)
    )
    pixel_ratio = copies.count_content_pixels() / originals.count_content_pixels()
    size_ratio = pixel_ratio * _compute_bit_rates(copies) / _compute_bit_rates(originals)
    is_jpeg = (copy_steps > 0) & (original_steps > 0)
    step_ratio = np.divide(original_steps, copy_steps, np.ones(len(copies)), where=is_jpeg)
    has_small_jpeg_size = (
        size_ratio < pixel_ratio**_MAX_UPSCALE_EXPONENT * step_ratio**_STEP_EXPONENT
    )
    original_rates = _compute_bit_rates(originals) * (original_steps / 16) ** _STEP_EXPONENT
    has_small_lossless_size = (copy_steps == 0) & (
        _compute_file_bit_rates(copies) < _MAX_LOSSLESS_UPSCALE_RATE * np.sqrt(original_rates)
    )
    is_upscaled = (
        (pixel_ratio >= _MIN_AREA_RATIO)
        & (pixel_ratio < _MAX_UPSCALE_RATIO)
        & np.where(is_jpeg, has_small_jpeg_size, has_small_lossless_size)
    )
    is_resaved = (step_ratio > 1) & (size_ratio < step_ratio**_MAX_RESAVE_EXPONENT)
    return np.asarray(is_upscaled | (is_resaved & _has_equal_area(copies, originals)))


def _has_equal_area(sources: SignatureTable, targets: SignatureTable) -> BoolArray:
    pixel_ratio = sources.count_content_pixels() / targets.count_content_pixels()
    return np.asarray(np.abs(np.log(pixel_ratio)) < np.log(_MIN_AREA_RATIO))


def _compute_file_bit_rates(images: SignatureTable) -> Float64Array:
    return 8 * images.file_sizes / (images.widths * images.heights)


def _compute_bit_rates(images: SignatureTable) -> Float64Array:
    """Return the bits per pixel inside the border of each of `images`, at least 0.01.

    The bits are counted in the JPEG scan, or else in the file.
    """
    scan_rates = images.signatures["bits_per_pixel"].astype(np.float64)
    file_rates = _compute_file_bit_rates(images).clip(max=_MAX_BITS_PER_PIXEL)
    bit_rates = np.where(np.isnan(scan_rates), file_rates, scan_rates)
    return np.asarray(np.maximum(bit_rates / images.signatures["content_fraction"], 0.01))
