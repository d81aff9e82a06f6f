"""The color analysis that indexing performs, for any images and without a catalog."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import batched, repeat
from typing import Any

import numpy as np

from colorcat.analysis.result import Analysis, analyze_samples
from colorcat.api.image_batches import ImageInput, ImageSources, iter_sources, map_images
from colorcat.api.validation import validate_job_count
from colorcat.array_types import Float32Array
from colorcat.enums import DEFAULT_K, ColorClass, Mood, Tone
from colorcat.errors import InvalidValueError, UnreadableImageError
from colorcat.palette import Palette, validate_k
from colorcat.retrieval.columns import add_tones_and_moods
from colorcat.retrieval.embedding import embed_palettes
from colorcat.retrieval.nearest_neighbors import DISTANCE_SCALE

_BATCH_SIZE = 4096  # palettes that are embedded together


@dataclass(frozen=True, eq=False)  # The generated __eq__ cannot compare arrays.
class ImageAnalysis:
    """One image's color attributes, as in `CatalogImage`, and its embedding `vector`."""

    palette: Palette
    main_color: ColorClass | None  # None when no pixel is visible
    color_names: tuple[ColorClass, ...]
    tone: Tone | None
    moods: tuple[Mood, ...]
    vector: Float32Array = field(repr=False)


def analyze(
    images: ImageSources,
    masks: Iterable[Any] | None = None,
    *,
    k: int = DEFAULT_K,
    jobs: int | None = None,
) -> list[ImageAnalysis]:
    """Analyze `images` in parallel, with the same algorithm as `Catalog.index`.

    Args:
        images: An NHWC array, or any iterable of arrays, PIL images, paths, URLs, bytes or binary
            files. An iterator is consumed gradually.
        masks: For each image, None or an array of the same height and width that acts as an
            alpha channel. Nonzero integers select pixels, and floats from 0 to 1 weight them.
        k: The maximum number of colors in a palette.
        jobs: The number of threads or processes. The default is one for each core.

    Returns:
        One result for each image, in the same order.

    Raises:
        InvalidValueError: An array or a mask is invalid, or `masks` and `images` differ in length.
        UnreadableImageError: An image cannot be read or decoded.
    """
    validate_k(k)
    validate_job_count(jobs)
    inputs = (
        ImageInput(f"images[{index}]", image, mask)
        for index, (image, mask) in enumerate(_pair_masks(iter_sources(images), masks))
    )
    analyses = []
    for _, outcome in map_images(partial(analyze_samples, k=k), inputs, jobs):
        if isinstance(outcome, UnreadableImageError):
            raise outcome
        analyses.append(outcome)
    batches = batched(analyses, _BATCH_SIZE, strict=False)
    return [result for batch in batches for result in _build_results(add_tones_and_moods(batch))]


def _pair_masks(images: Iterator[Any], masks: Iterable[Any] | None) -> Iterator[tuple[Any, Any]]:
    if masks is None:
        yield from zip(images, repeat(None), strict=False)
        return
    is_single_mask = len(getattr(masks, "shape", ())) == 2 or not isinstance(masks, Iterable)
    remaining_masks, sentinel = iter([masks] if is_single_mask else masks), object()
    for image in images:
        if (mask := next(remaining_masks, sentinel)) is sentinel:
            raise InvalidValueError("masks has fewer items than images")
        yield image, mask
    if next(remaining_masks, sentinel) is not sentinel:
        raise InvalidValueError("masks has more items than images")


def _build_results(analyses: list[Analysis]) -> Iterator[ImageAnalysis]:
    quantized_vectors = embed_palettes([analysis.palette for analysis in analyses])
    vectors = quantized_vectors.astype(np.float32) / np.float32(DISTANCE_SCALE)
    for analysis, vector in zip(analyses, vectors, strict=True):
        yield ImageAnalysis(
            analysis.palette,
            analysis.main_color,
            analysis.color_names,
            analysis.tone,
            analysis.moods,
            vector,
        )
