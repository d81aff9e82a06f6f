"""Palette extraction from images, without a catalog."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from colorcat.api.validation import (
    PathsOrUrls,
    ensure_list,
    parse_choice,
    validate_integer,
    validate_job_count,
)
from colorcat.enums import KMeansInit, KMeansSpace
from colorcat.errors import UnreadableImageError
from colorcat.imaging.reader import ImageSource, read_sample
from colorcat.imaging.sample import Sample
from colorcat.palette import Palette, validate_k
from colorcat.sources.locations import canonicalize_location
from colorcat.sources.opening import open_location
lazy from colorcat.analysis.fitting import KMeansOptions, TraceCallback
lazy from colorcat.analysis.pipeline import compute_palette
lazy from colorcat.api.image_batches import ErrorHandler, iter_inputs, map_images, raise_error

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImagePalette:
    """An image's palette, path and displayed size."""

    path: str | None  # None for an image in memory
    width: int
    height: int
    palette: Palette


def extract_palette(
    image: ImageSource,
    k: int = 5,
    *,
    subject: bool = False,
    space: KMeansSpace | str = KMeansSpace.PERCEPTUAL,
    init: KMeansInit | str = KMeansInit.KMEANS_PLUS_PLUS,
    seed: int = 0,
    trace: TraceCallback | None = None,
) -> Palette:
    """Return the `k` dominant colors of `image`, in descending order of weight.

    Args:
        image: A path, a URL, bytes, a binary file, a PIL image or an array.
        k: The number of colors, from 1 to 256.
        subject: Exclude the background.
        space: The color space of k-means, "perceptual" or "rgb".
        init: The initialization of k-means, "k-means++" or "random".
        seed: The random seed of the initialization, 0 or greater.
        trace: A function that is called with each k-means iteration.

    Returns:
        The palette, which has fewer than `k` colors if `image` has fewer.

    Raises:
        InvalidValueError: An argument is invalid.
        UnreadableImageError: `image` cannot be read or decoded.
    """
    return read_palette(
        image, k, subject=subject, space=space, init=init, seed=seed, trace=trace
    ).palette


def read_palette(
    image: ImageSource,
    k: int = 5,
    *,
    subject: bool = False,
    space: KMeansSpace | str = KMeansSpace.PERCEPTUAL,
    init: KMeansInit | str = KMeansInit.KMEANS_PLUS_PLUS,
    seed: int = 0,
    trace: TraceCallback | None = None,
) -> ImagePalette:
    """Return the palette, absolute path and displayed size of `image`.

    The arguments and exceptions are those of `extract_palette`.
    """
    validate_k(k)
    options = parse_kmeans_options(space, init, seed)
    with open_image_source(image) as (source, location):
        sample = read_sample(source, name=location)
    palette = compute_palette(sample, k, subject=subject, options=options, trace=trace)
    return ImagePalette(location, sample.width, sample.height, palette)


def read_palettes(
    paths: PathsOrUrls,
    k: int = 5,
    *,
    subject: bool = False,
    space: KMeansSpace | str = KMeansSpace.PERCEPTUAL,
    init: KMeansInit | str = KMeansInit.KMEANS_PLUS_PLUS,
    seed: int = 0,
    trace: TraceCallback | None = None,
    jobs: int | None = None,
    on_error: ErrorHandler | None = None,
) -> Iterator[ImagePalette]:
    """Yield the result of `read_palette` for each image in `paths`, in order, reading in parallel.

    Args:
        paths: Files, directories or URLs. A directory's files that are not images are skipped,
            and their count is logged.
        k, subject, space, init, seed, trace: As for `extract_palette`.
        jobs: The number of threads or processes. The default is one per core, and 1 with `trace`.
        on_error: Called for each unreadable image, and for each directory that has no image.

    Raises:
        InvalidValueError: An argument is invalid.
        UnreadableImageError: An image is unreadable or a directory has no image, and
            `on_error` is None.
    """
    validate_k(k)
    validate_job_count(jobs)
    locations = list(map(canonicalize_location, ensure_list(paths)))
    function = partial(
        _compute_palettes, k=k, subject=subject, space=space, init=init, seed=seed, trace=trace
    )
    outcomes = map_images(
        function, iter_inputs(locations), 1 if trace else jobs, in_process=bool(trace)
    )
    on_error = on_error or raise_error
    directories_with_images, skipped_counts = set(), Counter[str | None]()
    for image, outcome in outcomes:
        if isinstance(outcome, UnreadableImageError) and image.is_skipped(outcome):
            skipped_counts[image.directory] += 1
            continue
        directories_with_images.add(image.directory)
        if isinstance(outcome, UnreadableImageError):
            on_error(outcome)
        else:
            yield replace(outcome, path=image.name)
    for directory in filter(os.path.isdir, locations):
        if directory not in directories_with_images:
            on_error(UnreadableImageError(directory, "there is no image in this directory"))
        elif skipped_count := skipped_counts[directory]:
            _logger.info("Skipped non-image files in %s: %d", directory, skipped_count)


def _compute_palettes(
    samples: Sequence[Sample], *, space: str, init: str, seed: int, **arguments: Any
) -> Iterator[ImagePalette]:
    # Parsing here keeps numba out of a process that only dispatches to workers.
    options = parse_kmeans_options(space, init, seed)
    for sample in samples:
        palette = compute_palette(sample, options=options, **arguments)
        yield ImagePalette(None, sample.width, sample.height, palette)


def parse_kmeans_options(space: str, init: str, seed: int) -> KMeansOptions:
    """Parse `space`, `init` and `seed`. Raise InvalidValueError for an invalid value."""
    validate_integer("seed", seed, minimum=0, required=True)
    return KMeansOptions(
        parse_choice(KMeansSpace, space, "space"), parse_choice(KMeansInit, init, "init"), int(seed)
    )


@contextmanager
def open_image_source(image: ImageSource) -> Iterator[tuple[ImageSource, str | None]]:
    """Open `image` if it is a path or URL, and yield the file and its canonical location.

    Any other `image` is yielded unchanged, with None as its location.
    """
    if isinstance(image, str | os.PathLike):
        location = canonicalize_location(image)
        with open_location(location) as file:
            yield file, location
    else:
        yield image, None
