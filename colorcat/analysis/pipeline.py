"""The stages that produce a sample's palette: border, subject, histogram, k-means and texture."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from colorcat.analysis.color_naming.features import WeightedColors
from colorcat.analysis.fitting import (
    DEFAULT_KMEANS_OPTIONS,
    KMeansOptions,
    TraceCallback,
    fit_colors,
)
from colorcat.analysis.histogram import Histogram, compute_histogram
from colorcat.analysis.segmentation.borders import Window, find_content_window
from colorcat.analysis.segmentation.saliency import predict_saliency
from colorcat.analysis.segmentation.subject import MAX_SCENE_LOGIT, Subject, find_subject
from colorcat.analysis.texture import measure_cells
from colorcat.array_types import Float64Array, Int32Array, UInt8Array
from colorcat.enums import DEFAULT_K, KMeansSpace
from colorcat.imaging.sample import Sample
from colorcat.palette import SWATCH_DTYPE, Palette, PaletteBatch, validate_k

_BINS_PER_COLOR = 8


class Clusters(NamedTuple):
    """The k-means clusters of a sample's colors, in order of descending weight."""

    colors: UInt8Array  # (k, 3)
    weights: Float64Array  # (k,), summing to 1
    histogram: Histogram
    bin_labels: Int32Array  # the cluster index of each histogram bin


class ColorAnalysis(NamedTuple):
    """A sample's palette, and the intermediate results that its layout and color names need."""

    palette: Palette
    window: Window  # inside the border
    clusters: Clusters
    bin_weights: Int32Array  # (bins, 3), as in `WeightedColors`
    is_sunset: bool


def compute_palette(
    sample: Sample,
    k: int = DEFAULT_K,
    *,
    subject: bool = False,
    options: KMeansOptions = DEFAULT_KMEANS_OPTIONS,
    trace: TraceCallback | None = None,
) -> Palette:
    """Return a palette of at most `k` dominant colors of `sample`.

    Args:
        sample: The decoded image.
        k: The maximum number of colors.
        subject: Exclude the background.
        options: The k-means color space, initialization and seed.
        trace: A function that is called with each k-means iteration.
    """
    validate_k(k)
    [window], [segmentation] = _segment_images([sample.pixels])
    clustered_sample = _remove_background(sample, segmentation) if subject else sample
    clusters = _cluster_colors(clustered_sample, k, options, trace)
    return _measure_clusters(sample, window, segmentation, clusters).palette


def analyze_colors(samples: Sequence[Sample], k: int = DEFAULT_K) -> list[ColorAnalysis]:
    """Return the analysis of each of `samples`, with a palette of at most `k` colors.

    Each stage runs over all samples before the next, so its code and tables stay in the CPU cache.
    """
    validate_k(k)
    windows, subjects = _segment_images([sample.pixels for sample in samples])
    clusters = [_cluster_colors(sample, k) for sample in samples]
    return list(map(_measure_clusters, samples, windows, subjects, clusters, strict=True))


def collect_weighted_colors(analyses: Sequence[ColorAnalysis]) -> WeightedColors:
    """Concatenate the histogram colors of one or more `analyses`, as input for color naming."""
    return WeightedColors.from_bins(
        [analysis.clusters.histogram.rgb for analysis in analyses],
        [analysis.bin_weights for analysis in analyses],
        PaletteBatch.from_palettes([analysis.palette for analysis in analyses]),
        np.array([analysis.is_sunset for analysis in analyses]),
    )


def find_subject_inside_border(pixels: UInt8Array) -> Subject:
    """Segment RGBA `pixels`, (rows, columns, 4). The saliency weight in a border is 0."""
    return _segment_images([pixels])[1][0]


def _segment_images(images: Sequence[UInt8Array]) -> tuple[list[Window], list[Subject]]:
    """Return the content window and the full-size subject of each of the RGBA `images`."""
    windows = [find_content_window(pixels) for pixels in images]
    crops = [pixels[window] for pixels, window in zip(images, windows, strict=True)]
    predictions = predict_saliency(crops, MAX_SCENE_LOGIT)
    subjects = []
    for pixels, window, prediction in zip(images, windows, predictions, strict=True):
        saliency_weights = np.zeros(pixels.shape[:2], np.uint8)
        saliency_weights[window], is_sunset = find_subject(pixels[window], prediction)
        subjects.append(Subject(saliency_weights, is_sunset))
    return windows, subjects


def _remove_background(sample: Sample, subject: Subject) -> Sample:
    is_subject = subject.saliency_weights > 0
    if not sample.pixels[~is_subject, 3].any():
        return sample
    return replace(sample, pixels=sample.pixels * is_subject[..., None], color_counts=None)


def _cluster_colors(
    sample: Sample,
    k: int,
    options: KMeansOptions = DEFAULT_KMEANS_OPTIONS,
    trace: TraceCallback | None = None,
) -> Clusters:
    # In RGB space each distinct color is a point, so that the traced J is exactly the pixels' J.
    bits = 8 if options.space == KMeansSpace.RGB else 5
    histogram = compute_histogram(sample.pixels, bits=bits, min_bins=_BINS_PER_COLOR * k)
    if color_counts := sample.color_counts:
        rgb, weights = color_counts.rgb, color_counts.weights
    else:
        rgb = histogram.rgb
        weights = histogram.weights * (sample.width * sample.height / histogram.bins.size)
    colors, labels = fit_colors(rgb, weights, k, options, keep_accents=True, trace=trace)
    cluster_weights = np.bincount(labels, weights)
    order = (-cluster_weights).argsort(kind="stable")
    if color_counts:
        labels = options.find_nearest_colors(histogram.rgb, colors)
    bin_labels = order.argsort().astype(np.int32).take(labels)
    fractions = cluster_weights.take(order) / cluster_weights.sum()
    return Clusters(colors.take(order, axis=0), fractions, histogram, bin_labels)


def _measure_clusters(
    sample: Sample, window: Window, subject: Subject, clusters: Clusters
) -> ColorAnalysis:
    bins, k = clusters.histogram.bins, len(clusters.colors)
    pixels = sample.pixels if sample.averaged_pixels is None else sample.averaged_pixels
    means, bin_weights = measure_cells(
        pixels[window], subject.saliency_weights[window], bins[window], clusters.bin_labels, k
    )

    swatches = np.zeros(k, SWATCH_DTYPE)
    swatches["rgb"], swatches["weight"] = clusters.colors, clusters.weights
    if bins[window].size < bins.size:  # Scale `subject` and `focus` by the area inside the border.
        total_counts, inner_counts = (
            np.bincount(clusters.bin_labels[region[region >= 0]], minlength=k)
            for region in (bins, bins[window])
        )
        inner_fractions = np.where(total_counts > 0, inner_counts / np.maximum(total_counts, 1), 1)
        swatches["frame"] = 255 - np.ceil(255 * inner_fractions)
        means[:, :2] = np.ceil(means[:, :2] * inner_fractions[:, None])
    if not np.count_nonzero(means[:, 0]):  # The subject is too small to appear in any grid cell.
        means[:, 0] = 255 - swatches["frame"]
    swatches["subject"], swatches["focus"] = means[:, 0], means[:, 1]
    swatches["traits"] = means[:, 2:]
    palette = Palette(swatches.tobytes())
    return ColorAnalysis(palette, window, clusters, bin_weights, subject.is_sunset)
