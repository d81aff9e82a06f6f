"""Compilation of the kernels that indexing needs, in stages that workers run in parallel.

A stage calls the entry point of one part of the analysis on a synthetic image, and names no kernel.
A kernel that no stage reaches is compiled by the first batch that needs it.
"""

import gc
from collections.abc import Callable, Sequence

import numpy as np

from colorcat.array_types import UInt8Array
from colorcat.imaging.limits import DecodeResources
from colorcat.imaging.sample import Sample, pack_pixels
from colorcat.palette import Palette, PaletteBatch
from colorcat.workers.tasks import Job, JobResult
lazy from colorcat.analysis.color_naming.classifier import classify_colors
lazy from colorcat.analysis.color_naming.features import WeightedColors
lazy from colorcat.analysis.fitting import fit_colors
lazy from colorcat.analysis.histogram import compute_histogram
lazy from colorcat.analysis.layout import compute_layout
lazy from colorcat.analysis.segmentation import background, borders, saliency, subject
lazy from colorcat.analysis.texture import measure_cells
lazy from colorcat.duplicates.signature import compute_signature

type Stage = Callable[[UInt8Array], None]  # The argument is read-only RGBA pixels.

_IMAGE_SIZE, _BORDER_WIDTH = 48, 8


def run_stage(stage: Stage, _jobs: Sequence[Job], _resources: DecodeResources) -> list[JobResult]:
    """Call `stage` on random colors inside a white border. With `stage` bound, this is a Task."""
    pixels = np.full((_IMAGE_SIZE, _IMAGE_SIZE, 4), 255, np.uint8)
    interior_pixels = pixels[_BORDER_WIDTH:-_BORDER_WIDTH, _BORDER_WIDTH:-_BORDER_WIDTH, :3]
    interior_pixels[...] = np.random.default_rng(0).integers(0, 256, interior_pixels.shape)
    pixels.flags.writeable = False
    gc.disable()  # Scanning the millions of objects that numba creates takes 7% of its time.
    try:
        stage(pixels)
    finally:
        gc.freeze()
        gc.enable()
    return []


def _compile_kmeans(pixels: UInt8Array) -> None:
    rgb = np.unique(pixels[..., :3].reshape(-1, 3), axis=0)
    fit_colors(rgb, np.ones(len(rgb)), 2, keep_accents=True)


def _compile_cell_statistics(pixels: UInt8Array) -> None:
    histogram = compute_histogram(pixels)
    bin_labels = np.zeros(len(histogram.rgb), np.int32)
    measure_cells(pixels, pixels[..., 3].copy(), histogram.bins, bin_labels, 1)
    compute_layout(histogram.bins, bin_labels)


def _compile_saliency(pixels: UInt8Array) -> None:
    saliency.predict_saliency([pixels])


def _compile_background(pixels: UInt8Array) -> None:
    if background_model := background.find_background(pack_pixels(pixels)):
        background.segment_foreground(pack_pixels(pixels), background_model)


def _compile_subject(pixels: UInt8Array) -> None:
    logits = np.ones((3, saliency.OUTPUT_SIZE, saliency.OUTPUT_SIZE), np.float32)
    # An image of two rows has no background, whose kernels belong to another stage.
    subject.find_subject(pixels[:2], saliency.Saliency(logits, scene_logit=-9, sunset_logit=0))


def _compile_color_naming(pixels: UInt8Array) -> None:
    rgb = pixels[0, :1, :3].copy()
    palettes = PaletteBatch.from_palettes([Palette.from_colors(rgb, np.ones(1))])
    bin_weights, is_sunset = np.ones((1, 3), np.int32), np.zeros(1, np.bool_)
    classify_colors(WeightedColors.from_bins([rgb], [bin_weights], palettes, is_sunset))


def _compile_borders(pixels: UInt8Array) -> None:
    borders.find_content_window(pixels)


def _compile_signature(pixels: UInt8Array) -> None:
    compute_signature(Sample(pixels, _IMAGE_SIZE, _IMAGE_SIZE), np.s_[:, :])


# In order of descending compile time, which balances the load.
STAGES: tuple[Stage, ...] = (
    _compile_kmeans,
    _compile_cell_statistics,
    _compile_saliency,
    _compile_background,
    _compile_subject,
    _compile_color_naming,
    _compile_borders,
    _compile_signature,
)
