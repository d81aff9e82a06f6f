"""Classification of images by labeled examples, by named colors, or by both."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from colorcat.analysis.result import Analysis, analyze_samples
from colorcat.api.image_batches import (
    ErrorHandler,
    ImageInput,
    ImageSources,
    iter_inputs,
    map_images,
    raise_error,
)
from colorcat.api.query_sources import is_palette_text, load_palette_file
from colorcat.api.validation import validate_job_count
from colorcat.array_types import Float64Array, Int8Array
from colorcat.classification.nearest_swatch import score_label_colors
from colorcat.enums import ColorClass
from colorcat.errors import (
    ColorcatError,
    InvalidValueError,
    UnavailableImageError,
    UnreadableImageError,
)
from colorcat.indexing.report import ProgressCallback, ignore_progress
from colorcat.palette import Palette, PaletteBatch
from colorcat.palette_formats.entries import NamedColor
from colorcat.palette_formats.reader import parse_palette
from colorcat.sources.exclusions import is_ignored_directory
from colorcat.sources.local import list_files
from colorcat.sources.locations import PathOrUrl, canonicalize_location
lazy from colorcat.classification.kernel_ridge import (
    Evaluation,
    cross_validate,
    predict_corrections,
    predict_labels,
)
lazy from colorcat.retrieval.embedding import embed_palettes

# A palette file, text such as "navy, gold", or a mapping from labels to colors
type NamedColors = str | os.PathLike[str] | Mapping[str, str]

_BATCH_SIZE = 100_000  # images whose scores are in memory together


@dataclass(frozen=True, slots=True)
class Classification:
    """The label of one image.

    Attributes:
        path: The image's absolute path or URL. An image in memory has "images[INDEX]".
        label: The label that the user set, or else the most probable label.
        confidence: The estimated probability that `label` is correct, or 1 if `manual`.
        palette: The image's palette.
        manual: True if the user set `label`.
        content: The content hash if the analysis came from a catalog, and otherwise "".
    """

    path: str
    label: str
    confidence: float
    palette: Palette
    manual: bool = False
    content: str = field(default="", compare=False)


class AnalyzedImage(NamedTuple):
    """An image's path and the analysis fields that classification uses."""

    path: str
    palette: Palette
    main_color: ColorClass | None
    content: str = ""  # the content hash, if the analysis comes from a catalog


class Example(NamedTuple):
    """An image whose label is known."""

    image: AnalyzedImage
    label: str


def classify(
    paths: ImageSources,
    examples: PathOrUrl | None = None,
    *,
    palette: NamedColors | None = None,
    subject: bool = False,
    jobs: int | None = None,
    on_error: ErrorHandler | None = None,
    progress: ProgressCallback | None = None,
) -> list[Classification]:
    """Label images by their colors, from `examples`, `palette` or both.

    Args:
        paths: Image files, URLs, directories to search recursively, or images in memory in any
            form that `analyze` takes.
        examples: A directory with one subdirectory of example images per label.
        palette: Named colors. The label is the name of the color nearest to an image's subject,
            unless the image resembles `examples` that have another label.
        subject: Compare only the subjects of the images and `examples`.
        jobs: The number of threads or processes. The default is one per core.
        on_error: Called for each unreadable image, which is then skipped.
        progress: Called as the files are read.

    Returns:
        One result per readable image.

    Raises:
        InvalidValueError: Neither `examples` nor `palette` is given, there are fewer than two
            labels, or an array is invalid.
        UnreadableImageError: An image is unreadable and `on_error` is None.
    """
    if examples is None and palette is None:
        raise InvalidValueError("examples, palette or both must be given")
    swatch_classifier = None if palette is None else SwatchClassifier(palette)
    example_files = list_examples(examples)
    reader = ImageReader(jobs, on_error, progress)
    images = reader.read_inputs(paths, dict(example_files))
    return label_images(
        images, reader.get_examples(example_files), swatch_classifier, subject=subject
    )


def evaluate(
    examples: PathOrUrl,
    *,
    subject: bool = False,
    jobs: int | None = None,
    on_error: ErrorHandler | None = None,
    progress: ProgressCallback | None = None,
) -> Evaluation:
    """Cross-validate how well color and texture predict the labels of `examples`.

    Args:
        examples: A directory with one subdirectory of example images per label.
        subject: Compare only the subjects of the images.
        jobs: The number of threads or processes. The default is one per core.
        on_error: Called for each unreadable image, which is then skipped.
        progress: Called as the files are read.

    Returns:
        The overall and per-label accuracy, and the accuracy from color alone.

    Raises:
        InvalidValueError: There are fewer than two labels, or no label has two distinct examples.
        UnreadableImageError: An image is unreadable and `on_error` is None.
    """
    example_files = list_examples(examples)
    reader = ImageReader(jobs, on_error, progress)
    reader.read_inputs((), dict(example_files))
    images, labels = _split_examples(reader.get_examples(example_files))
    return cross_validate(_embed_images(images, subject=subject), labels)


class ImageReader:
    """Analyzes images, and collects those that have visible pixels in `images`, by path.

    Args:
        jobs: The number of threads or worker processes.
        on_error: Called for each unreadable image. If `on_error` is None, the error is raised.
        progress: Called as the files are read.
        find_stored: Takes a list of paths, and returns the stored analyses that are up to date.
    """

    def __init__(
        self,
        jobs: int | None,
        on_error: ErrorHandler | None,
        progress: ProgressCallback | None,
        find_stored: Callable[[list[str]], Iterable[AnalyzedImage]] = lambda _: (),
    ) -> None:
        validate_job_count(jobs)
        self.images: dict[str, AnalyzedImage] = {}
        self._jobs = jobs
        self._on_error = on_error or raise_error
        self._progress = progress or ignore_progress
        self._find_stored = find_stored

    def read_inputs(
        self, sources: ImageSources, example_paths: Iterable[str]
    ) -> list[AnalyzedImage]:
        """Read `sources` and `example_paths`, and return the images of `sources` in order."""
        names: dict[str, None] = {}
        files = {
            path: ImageInput(path, path, directory=os.path.dirname(path)) for path in example_paths
        }

        def iter_memory_inputs() -> Iterator[ImageInput]:
            for image in iter_inputs(sources):
                if not image.is_file and image.name not in names:
                    yield image
                elif image.is_file and not (image.directory and image.name in files):
                    files[image.name] = image
                names[image.name] = None

        for image, outcome in map_images(analyze_samples, iter_memory_inputs(), self._jobs):
            self._add_outcome(image, outcome)
        for stored_image in self._find_stored(list(files)):
            del files[stored_image.path]
            self.add_image(stored_image)
        file_outcomes = map_images(analyze_samples, files.values(), self._jobs)
        for finished_count, (image, outcome) in enumerate(file_outcomes, 1):
            self._add_outcome(image, outcome)
            self._progress(finished_count, len(files))
        return [self.images[name] for name in names if name in self.images]

    def add_image(self, image: AnalyzedImage) -> bool:
        """Add `image` to `images`. Report an error and return False if no pixel is visible."""
        if image.palette:
            self.images[image.path] = image
        else:
            self._on_error(UnreadableImageError(image.path, "has no visible pixels"))
        return bool(image.palette)

    def get_examples(self, files: Iterable[tuple[str, str]]) -> list[Example]:
        """Return an example for each (path, label) pair of `files` whose path is in `images`."""
        return [Example(self.images[path], label) for path, label in files if path in self.images]

    def _add_outcome(self, image: ImageInput, outcome: Analysis | UnreadableImageError) -> None:
        if isinstance(outcome, Analysis):
            self.add_image(AnalyzedImage(image.name, outcome.palette, outcome.main_color))
        elif not image.is_skipped(outcome):
            self._on_error(UnreadableImageError(image.name, outcome.reason))


class SwatchClassifier:
    """Scores images against a set of named colors.

    The constructor reads `colors`, so that an invalid file is rejected before any image is opened.
    """

    def __init__(self, colors: NamedColors) -> None:
        if isinstance(colors, Mapping):
            named_colors = [
                (name, color.rgb) for name, text in colors.items() for color in parse_palette(text)
            ]
        else:
            named_colors = [(color.name, color.rgb) for color in _load_colors(colors)]
        self._color_names = [name for name, _ in named_colors]
        self._rgb = np.array([rgb for _, rgb in named_colors], np.uint8)
        self.labels = list(dict.fromkeys(self._color_names))
        if len(self.labels) < 2:
            raise InvalidValueError(f"palette must have two or more colors, got {len(self.labels)}")

    def score_labels(self, images: Sequence[AnalyzedImage], labels: list[str]) -> Float64Array:
        """Return each image's probability for each of `labels`, a superset of `self.labels`."""
        batch = PaletteBatch.from_palettes([image.palette for image in images])
        color_scores = score_label_colors(batch, self._rgb, [image.main_color for image in images])
        scores = np.zeros((len(labels), len(images)))
        for name, column in zip(self._color_names, color_scores.T, strict=True):
            row = labels.index(name)
            scores[row] = np.maximum(scores[row], column)  # A label may have several colors.
        return np.asarray(scores / scores.sum(axis=0)).T


def list_examples(examples: PathOrUrl | None) -> list[tuple[str, str]]:
    """Return the path and label of each file in the subdirectories of `examples`."""
    if examples is None:
        return []
    directory = canonicalize_location(examples)
    if not os.path.isdir(directory):
        raise ColorcatError(f"{directory}: no such directory; expected one subdirectory per label")
    prefix = os.path.join(directory, "")
    return [
        (file_path, label)
        for label in sorted(os.listdir(directory))
        if os.path.isdir(prefix + label) and not is_ignored_directory(prefix, label)
        for file_path in list_files(canonicalize_location(prefix + label))
    ]


def label_images(
    images: Sequence[AnalyzedImage],
    examples: Sequence[Example],
    swatch_classifier: SwatchClassifier | None,
    *,
    subject: bool,
) -> list[Classification]:
    """Predict a label for each of `images` from `examples`, `swatch_classifier` or both.

    If `subject` is True, only the subjects of `images` and `examples` are compared.

    Raises:
        InvalidValueError: `swatch_classifier` is None, and `examples` has fewer than two labels.
    """
    if swatch_classifier:
        predictions = [
            prediction
            for start in range(0, len(images), _BATCH_SIZE)
            for prediction in _predict_from_swatches(
                images[start : start + _BATCH_SIZE], examples, swatch_classifier, subject=subject
            )
        ]
    else:
        example_images, example_labels = _split_examples(examples)
        labels, confidences = predict_labels(
            _embed_images(example_images, subject=subject),
            example_labels,
            _embed_images(images, subject=subject),
        )
        predictions = list(zip(labels, confidences.tolist(), strict=True))
    return [
        Classification(image.path, label, confidence, image.palette, content=image.content)
        for image, (label, confidence) in zip(images, predictions, strict=True)
    ]


def _predict_from_swatches(
    images: Sequence[AnalyzedImage],
    examples: Sequence[Example],
    swatch_classifier: SwatchClassifier,
    *,
    subject: bool,
) -> Iterable[tuple[str, float]]:
    labels = list(
        dict.fromkeys([*swatch_classifier.labels, *(example.label for example in examples)])
    )
    scores = swatch_classifier.score_labels(images, labels)
    if examples:  # Regress the errors on the examples, and add the predicted error to each score.
        example_images = [example.image for example in examples]
        residuals = -swatch_classifier.score_labels(example_images, labels)
        residuals[range(len(examples)), [labels.index(label) for _, label in examples]] += 1
        scores += predict_corrections(
            _embed_images(example_images, subject=subject),
            residuals,
            _embed_images(images, subject=subject),
        )
    confidences = scores.max(axis=1) / scores.clip(min=0).sum(axis=1)
    return zip(map(labels.__getitem__, scores.argmax(axis=1)), confidences.tolist(), strict=True)


def _split_examples(examples: Sequence[Example]) -> tuple[list[AnalyzedImage], list[str]]:
    labels = [example.label for example in examples]
    if (label_count := len(set(labels))) < 2:
        raise InvalidValueError(
            f"without a palette, examples must have two or more labels, got {label_count}; "
            "the labels of an examples directory are its subdirectories"
        )
    return [example.image for example in examples], labels


def _embed_images(images: Sequence[AnalyzedImage], *, subject: bool) -> Int8Array:
    return embed_palettes([image.palette for image in images], subject=subject)


def _load_colors(source: str | os.PathLike[str]) -> list[NamedColor]:
    """Return the colors of `source`, a palette file or text. A missing file is a usage error."""
    try:
        return parse_palette(str(source)) if is_palette_text(source) else load_palette_file(source)
    except UnavailableImageError as error:
        raise InvalidValueError(str(error)) from None
