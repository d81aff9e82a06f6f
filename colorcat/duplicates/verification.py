"""Verification that two images are versions of one original.

A false match can make a user delete a distinct image, so each tolerance applies only where an
edit explains it. The limits are near the 99th percentile of edited copies of 177 images.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from colorcat.array_types import BoolArray, Float32Array, IndexArray
from colorcat.duplicates import alignment
from colorcat.duplicates.descriptors import TRANSPOSE, orient_amplitudes
from colorcat.duplicates.residuals import (
    ColorResiduals,
    LumaResiduals,
    measure_color_residuals,
    measure_luma_residuals,
)
from colorcat.duplicates.signature import (
    CHROMA_SIZE,
    LUMA_SIZE,
    Signatures,
    decode_chroma,
    decode_luma,
)
from colorcat.duplicates.table import SignatureTable

# The relation of a target to its source. If `is_duplicate` is False, no other field is meaningful.
MATCH_DTYPE = np.dtype(
    [
        ("is_duplicate", "?"),
        ("orientation", "i1"),  # as defined in `descriptors`
        ("coverage", "f4"),  # the area that the target shows, relative to the source
        ("watermark", "i1"),  # 1 if probably in the target, -1 if probably in the source, else 0
        ("brightness_change", "f4"),  # in luma levels
        ("color_cast", "f4"),  # in chroma per unit of luma
    ]
)
type Matches = NDArray[np.void]

_COLOR_GRID_SIZE = 10
_EPSILON = np.float64(1e-3)  # also promotes a float16 operand
_MIN_MATCHING_BLOCKS, _MIN_WATERMARK_MATCHING_BLOCKS = 12, 28  # of 64; a blank page has none
_MAX_ERROR, _MAX_BORDER_ERROR = 0.025, 0.04
_ARTIFACT_SIZE = 11  # pixels
_MAX_RESIDUAL, _MIN_WATERMARK_RESIDUAL, _MAX_TRANSLUCENT_RESIDUAL = 12, 5, 120  # luma levels
_MIN_TONE_CHANGE, _MAX_TONE_CHANGE = 0.08, 1.0  # of an edit of brightness
_MAX_PERSPECTIVE_ERROR, _MAX_PERSPECTIVE_FRACTION = 0.003, 0.2
_BACKGROUND_FRACTION, _GRAPHIC_FRACTION = 0.15, 0.5  # of uniform pixels
_DOCUMENT_LUMA = 215  # mean of dark text or a product on white
_CLIPPING_ERROR, _CLIPPING_RESIDUAL = 0.25, 90  # per unit of tone change
_MAX_COLOR_ERROR, _MAX_OBJECT_COLOR_ERROR, _MAX_COLOR_CAST = 0.15, 0.12, 0.25
MIN_BRIGHTNESS_CHANGE = 4  # luma levels
_MIN_VISIBLE_CAST = 0.008  # A change of white balance by 4% gives about twice this.
_CONTAINMENT_TOLERANCE = 0.02  # per edge
_MAX_SESSION_SECONDS = 1500  # A larger difference may be a correction of the time zone.
_MAX_GRAY_STEP, _MAX_GRAY_MEAN = 0.004, 1  # chroma quantization step and mean, in levels


def verify_pairs(images: SignatureTable, sources: IndexArray, targets: IndexArray) -> Matches:
    """Return a `MATCH_DTYPE` record for each pair of rows `sources` and `targets` of `images`.

    Temporary arrays take about 100 kB per pair, so pass long lists in batches.
    """
    matches = np.zeros(len(sources), MATCH_DTYPE)
    indices = np.flatnonzero(~_is_separate_exposure(images[sources], images[targets]))
    if len(indices):
        aligned_indices, pairs = _measure_pairs(images[sources[indices]], images[targets[indices]])
        matches[indices[aligned_indices]] = pairs.classify_pairs()
    return matches


def is_grayscale(signatures: Signatures) -> BoolArray:
    """Return a mask of the `signatures` whose chroma is constant and neutral."""
    is_constant = signatures["steps"][:, 1:] < _MAX_GRAY_STEP
    is_neutral = np.abs(signatures["means"][:, 1:]) < _MAX_GRAY_MEAN
    return np.asarray((is_constant & is_neutral).all(axis=1))


def _is_separate_exposure(sources: SignatureTable, targets: SignatureTable) -> BoolArray:
    """Return a mask of the `sources` and `targets` whose capture times indicate two shots.

    A difference above `_MAX_SESSION_SECONDS` may be a corrected time zone, unless the images have
    equal dimensions and different pixels, as the frames of a time-lapse do.
    """
    intervals = np.abs(sources.capture_times - targets.capture_times)
    is_other_frame = _has_same_size(sources, targets) & (
        sources.signatures["checksum"] != targets.signatures["checksum"]
    )
    return np.asarray((intervals > 0) & ((intervals < _MAX_SESSION_SECONDS) | is_other_frame))


def _has_same_size(sources: SignatureTable, targets: SignatureTable) -> BoolArray:
    return np.asarray((sources.widths == targets.widths) & (sources.heights == targets.heights))


def _measure_pairs(
    sources: SignatureTable, targets: SignatureTable
) -> tuple[IndexArray, _AlignedPairs]:
    """Return the indices of the `targets` that align with their `sources`, and the measurements."""
    source_luma, target_luma = decode_luma(sources.signatures), decode_luma(targets.signatures)
    orientations, windows = alignment.estimate_geometry(source_luma, target_luma)
    target_luma = orient_amplitudes(target_luma, orientations)
    is_aligned = alignment.align_pairs(source_luma, target_luma, windows)
    target_aspects = np.where(orientations & TRANSPOSE, -1, 1) * targets.signatures["log_aspect"]
    is_aligned &= alignment.is_plausible_crop(
        windows, target_aspects - sources.signatures["log_aspect"]
    )

    indices = np.flatnonzero(is_aligned)
    sources, targets = sources[indices], targets[indices]
    source_luma, target_luma = source_luma[indices], target_luma[indices]
    orientations, windows = orientations[indices], windows[indices]
    luma_images = alignment.render_overlap(
        source_luma, target_luma, windows, alignment.GRID_SIZE, LUMA_SIZE
    )
    color_planes = alignment.render_overlap(
        _stack_planes(source_luma, decode_chroma(sources.signatures)),
        _stack_planes(
            target_luma, orient_amplitudes(decode_chroma(targets.signatures), orientations)
        ),
        windows.repeat(3, axis=0),
        _COLOR_GRID_SIZE,
        CHROMA_SIZE,
    )
    luma = measure_luma_residuals(*luma_images)
    color = measure_color_residuals(
        *(planes.reshape(-1, 3, *planes.shape[1:]) for planes in color_planes)
    )
    return indices, _AlignedPairs(sources, targets, orientations, windows, luma, color)


def _stack_planes(luma: Float32Array, chroma: Float32Array) -> Float32Array:
    planes = np.concatenate([luma[:, None, :CHROMA_SIZE, :CHROMA_SIZE], chroma], axis=1)
    return planes.reshape(-1, CHROMA_SIZE, CHROMA_SIZE)


@dataclass(eq=False)
class _AlignedPairs:
    """Measurements of aligned pairs of images, and the rules that classify the pairs."""

    sources: SignatureTable
    targets: SignatureTable
    orientations: IndexArray  # that map each target to its source
    windows: alignment.Windows  # the extent of each oriented target in its source
    luma: LumaResiduals
    color: ColorResiduals

    def __post_init__(self) -> None:
        source, target = self.source, self.target = self.sources.signatures, self.targets.signatures
        self.is_uncropped = alignment.has_same_extent(self.windows)
        self.has_same_size = _has_same_size(self.sources, self.targets)
        self.has_grayscale_change = is_grayscale(source) != is_grayscale(target)
        self.has_brightness_change = np.abs(self.luma.brightness_change) > MIN_BRIGHTNESS_CHANGE
        # An opaque logo changes only pixels near the edges.
        max_central_residual = 0.15 * self.luma.max_residual + 2
        self.has_intact_center = self.is_uncropped & (
            self.luma.max_central_residual < max_central_residual
        )
        # Variants of a graphic (a screenshot, a document or a product on white) differ only
        # locally. An edit can make a natural image uniform, so both images must pass the test.
        uniform_fraction = np.minimum(source["uniform_fraction"], target["uniform_fraction"])
        mean_luma = np.minimum(source["means"][:, 0], target["means"][:, 0])
        self.is_graphic = (uniform_fraction > _GRAPHIC_FRACTION) | (mean_luma > _DOCUMENT_LUMA)
        self.has_background = (uniform_fraction > _BACKGROUND_FRACTION) | self.is_graphic

    def classify_pairs(self) -> Matches:
        """Return a `MATCH_DTYPE` record for each pair."""
        luma, windows = self.luma, self.windows
        is_same_natural_image = self._is_same_natural_image()
        is_clipped = is_same_natural_image & (luma.tone_change > _MIN_TONE_CHANGE)
        has_watermark = self._has_watermark() & ~self.is_graphic & ~is_clipped
        has_camera_motion = luma.perspective_error > np.maximum(
            _MAX_PERSPECTIVE_ERROR, _MAX_PERSPECTIVE_FRACTION * luma.error
        )
        # Clipping and watermarks displace edges, as camera motion does.
        is_local_edit = (is_clipped | has_watermark) & self.is_uncropped

        matches = np.zeros(len(windows), MATCH_DTYPE)
        matches["is_duplicate"] = (
            np.where(
                self.is_graphic, self._is_same_graphic(), is_same_natural_image | has_watermark
            )
            & (luma.matching_block_count >= _MIN_MATCHING_BLOCKS)
            & (luma.tone_change < _MAX_TONE_CHANGE)
            & self._has_same_colors(has_watermark)
            & self._is_contained()
            & ~self._has_fine_difference()
            & (~has_camera_motion | is_local_edit)
        )
        matches["orientation"] = self.orientations
        matches["coverage"] = (windows[:, 1] - windows[:, 0]) * (windows[:, 3] - windows[:, 2])
        matches["watermark"] = has_watermark * self._estimate_watermark_signs()
        matches["brightness_change"] = luma.brightness_change
        matches["color_cast"] = self.color.cast
        return matches

    def _has_fine_difference(self) -> BoolArray:
        """Return a mask of the pairs that differ below the thumbnail resolution, as in one digit.

        Two screenshots or camera files with equal dimensions and quantization are distinct if their
        pixel checksums differ and no global edit is detected.
        """
        source, target = self.source, self.target
        has_capture_times = ~np.isnan(self.sources.capture_times + self.targets.capture_times)
        is_screenshot = self.is_graphic | ((source["quantization_step"] == 0) & self.has_background)
        is_edited = (
            (self.orientations != 0)
            | ~self.is_uncropped
            | self.has_brightness_change
            | (self.color.cast > _MIN_VISIBLE_CAST)
            | self.has_grayscale_change
        )
        return np.asarray(
            (is_screenshot | has_capture_times)
            & self.has_same_size
            & (source["quantization_step"] == target["quantization_step"])
            & (source["checksum"] != target["checksum"])
            & ~is_edited
        )

    def _is_same_graphic(self) -> BoolArray:
        """Return a mask of the pairs that differ only by resampling noise.

        At equal dimensions, only compression noise is accepted.
        """
        compression_residual = 1 + 400 / np.minimum(self.sources.widths, self.sources.heights)
        max_residual = np.where(self.has_same_size, np.minimum(compression_residual, 6), 6)
        return np.asarray((self.luma.error < _MAX_ERROR) & (self.luma.max_residual < max_residual))

    def _is_same_natural_image(self) -> BoolArray:
        """Return a mask of the pairs that differ only by noise, border residue or clipping."""
        luma, is_full_frame = self.luma, ~self.has_background
        has_border = (
            np.abs(self.source["content_fraction"] - self.target["content_fraction"]) > 0.03
        )
        # A second shot has another exposure too, but seldom exactly the same extent.
        clipping = luma.tone_change.clip(max=0.4) * np.where(self.is_uncropped, 1, 0.25)
        is_brightened = self.is_uncropped & self.has_brightness_change
        clipping *= np.where(is_full_frame, 1.5 + is_brightened, 1)
        max_error = np.where(has_border, _MAX_BORDER_ERROR, _MAX_ERROR) + _CLIPPING_ERROR * clipping
        # Compression artifacts reach the signature's frequencies only in very small images.
        min_heights = np.minimum(self.sources.heights, self.targets.heights).clip(64)
        max_error += (_ARTIFACT_SIZE / min_heights) ** 2 * is_full_frame
        max_residual = _MAX_RESIDUAL * (1 + has_border / 2) + _CLIPPING_RESIDUAL * clipping
        return np.asarray((luma.error < max_error) & (luma.max_residual < max_residual))

    def _has_watermark(self) -> BoolArray:
        """Return a mask of the pairs whose luma residual indicates a watermark.

        A watermark's residual has one sign, whereas subject motion produces both signs.
        """
        luma = self.luma
        is_local = (
            (luma.inlier_error < np.where(self.is_uncropped, 0.01, 0.006))
            & (luma.error > 4 * luma.inlier_error)
            & (np.abs(luma.skew) > 0.7)
            & ((luma.max_residual < _MAX_TRANSLUCENT_RESIDUAL) | self.has_intact_center)
        )
        is_tiled = (
            self.is_uncropped
            & ~self.has_background
            & (luma.inlier_error < 0.05)
            & (np.abs(luma.skew) > 0.85)
            & (luma.max_residual < 2 * _MAX_RESIDUAL)
            & (luma.tone_change < _MIN_TONE_CHANGE)
        )
        return np.asarray(
            (is_local | is_tiled)
            & (luma.max_residual > _MIN_WATERMARK_RESIDUAL)
            & (luma.matching_block_count >= _MIN_WATERMARK_MATCHING_BLOCKS)
        )

    def _estimate_watermark_signs(self) -> IndexArray:
        """Return 1 where the target probably has the watermark, and -1 where the source does.

        A watermark adds detail at every scale, with weights from a logistic regression on light and
        dark text, bars and logos. The detail alone gives the wrong sign for 14% of watermarks, so
        the estimate also favors the file that is smaller, newer, lighter or has no capture time.
        """
        sources, targets = self.sources, self.targets
        sharpness_ratio = (self.target["sharpness"] + _EPSILON) / (
            self.source["sharpness"] + _EPSILON
        )
        detail_log_odds = 6 * (np.tanh(30 * np.log(sharpness_ratio)) + self.luma.added_detail)
        size_loss = np.log2(sources.count_content_pixels() / targets.count_content_pixels())
        metadata_loss = np.isnan(targets.capture_times).astype(int) - np.isnan(
            sources.capture_times
        )
        export_log_odds = 15 * np.sign(size_loss) * (np.abs(size_loss) > 0.25) + 10 * metadata_loss
        hours_newer = np.nan_to_num(targets.modification_times - sources.modification_times) / 3600
        prior_log_odds = np.sign(hours_newer) + 4 * hours_newer.clip(-1, 1) + self.luma.skew
        return np.where(detail_log_odds + export_log_odds + prior_log_odds > 0, 1, -1)

    def _has_same_colors(self, has_watermark: BoolArray) -> BoolArray:
        """Return a mask of the pairs whose colors differ only by a cast, clipping or grayscale.

        A recolored object on a background is rejected. The tolerance is wider for `has_watermark`.
        """
        luma, color = self.luma, self.color
        exposure_change = np.minimum(np.abs(luma.brightness_change), luma.highlight_change)
        max_error = color.cast + np.where(
            self.has_background & (exposure_change < MIN_BRIGHTNESS_CHANGE),
            _MAX_OBJECT_COLOR_ERROR,
            _MAX_COLOR_ERROR + luma.tone_change.clip(max=0.5),
        )
        # The color of a border that was not detected spreads into the low-resolution chroma.
        max_error += _MAX_COLOR_ERROR * (~self.has_background & ~self.is_uncropped)
        error = np.where(has_watermark & self.has_intact_center, color.central_error, color.error)
        is_similar = (error < max_error) & (color.cast < _MAX_COLOR_CAST)
        # A tone curve that leaves the background unchanged turns a black product into a gray one.
        has_tone_change = luma.tone_change > (1 + has_watermark) * _MIN_TONE_CHANGE
        is_other_shade = self.has_background & has_tone_change & ~self.has_brightness_change
        return np.asarray((is_similar | self.has_grayscale_change) & ~is_other_shade)

    def _is_contained(self) -> BoolArray:
        """Return a mask of the pairs whose extents are nested, which excludes camera pans."""
        insets = (self.windows - alignment.IDENTITY_WINDOW) * (1, -1, 1, -1)
        # The border detector may remove a uniform edge from only one of the two images.
        min_fraction = np.minimum(self.source["content_fraction"], self.target["content_fraction"])
        tolerance = _CONTAINMENT_TOLERANCE + (1 - min_fraction)
        return np.asarray((insets.min(axis=1) > -tolerance) | (insets.max(axis=1) < tolerance))
