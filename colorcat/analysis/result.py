"""The result of analyzing one image. Importing this module does not load numba."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from colorcat.enums import DEFAULT_K, ColorClass, Mood, Tone
from colorcat.imaging.sample import Sample
from colorcat.palette import Palette, PaletteBatch
lazy from colorcat.analysis.color_naming.classifier import classify_colors, predict_color_names
lazy from colorcat.analysis.layout import compute_layout
lazy from colorcat.analysis.pipeline import ColorAnalysis, analyze_colors, collect_weighted_colors
lazy from colorcat.duplicates.signature import compute_signature


@dataclass(frozen=True, slots=True)
class Analysis:
    """The stored properties of an image's content. Copies of a file share one analysis."""

    palette: Palette
    width: int  # as displayed
    height: int
    transparent: bool  # True if any pixel is not fully opaque
    color_names: tuple[ColorClass, ...]  # the main color first; empty if no pixel is visible
    layout: bytes | None  # see analysis/layout.py; None for an image from a 0001 catalog
    taken: datetime | None  # the capture time, on the camera's clock
    # These are functions of `palette`, so equality ignores them.
    # `add_tones_and_moods` sets them for a whole batch, because each call costs at least 0.5 ms.
    tone: Tone | None = field(default=None, compare=False)
    moods: tuple[Mood, ...] = field(default=(), compare=False)
    signature: bytes | None = field(default=None, repr=False)  # for finding near duplicates

    @property
    def main_color(self) -> ColorClass | None:
        """The first color name, or None if no pixel is visible."""
        return self.color_names[0] if self.color_names else None


def analyze_sample(sample: Sample, k: int = DEFAULT_K) -> Analysis:
    """Analyze `sample` with a palette of at most `k` colors. `tone` and `moods` stay unset."""
    return analyze_samples([sample], k)[0]


def analyze_samples(samples: Sequence[Sample], k: int = DEFAULT_K) -> list[Analysis]:
    """Analyze `samples` as a batch, with palettes of at most `k` colors.

    The results are the same as from `analyze_sample`, but a batch is faster.
    """
    if not samples:
        return []
    analyses = analyze_colors(samples, k)
    color_names = classify_colors(collect_weighted_colors(analyses))
    return list(map(_build_analysis, samples, analyses, color_names, strict=True))


def _build_analysis(
    sample: Sample, analysis: ColorAnalysis, color_names: tuple[ColorClass, ...]
) -> Analysis:
    palette, clusters = analysis.palette, analysis.clusters
    return Analysis(
        palette=palette,
        width=sample.width,
        height=sample.height,
        transparent=sample.transparent,
        # The texture grid can miss every visible pixel of a mostly transparent image.
        color_names=color_names or predict_color_names(PaletteBatch.from_palettes([palette]))[0],
        layout=compute_layout(clusters.histogram.bins, clusters.bin_labels),
        signature=compute_signature(sample, analysis.window),
        taken=sample.capture_time,
    )
