"""Classification with a catalog: stored analyses, saved labels and the user's corrections."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, Unpack

import numpy as np

from colorcat._utils.filenames import sanitize_filename
from colorcat.api.classification import (
    AnalyzedImage,
    Classification,
    ImageReader,
    NamedColors,
    SwatchClassifier,
    label_images,
    list_examples,
)
from colorcat.api.filters import Filters, parse_filters
from colorcat.api.image_batches import ErrorHandler, ImageSources
from colorcat.api.results import Images
from colorcat.api.selection import select_images
from colorcat.enums import DEFAULT_K
from colorcat.errors import CatalogError, InvalidValueError
from colorcat.indexing.change_detection import has_file_changed
from colorcat.indexing.report import ProgressCallback
from colorcat.palette import ALGORITHM_VERSION, Palette
from colorcat.sources.fingerprint import read_local_fingerprint
from colorcat.sources.locations import PathOrUrl, split_location
from colorcat.storage.file_repository import FileRepository, FileRow
from colorcat.storage.image_repository import ImageRepository
from colorcat.storage.metadata import MetadataUpdate, validate_key
from colorcat.storage.schema import FileState


class Correction(NamedTuple):
    """A manual label for the image at the absolute `path`, as set by moving a link."""

    path: str
    label: str
    is_new: bool = True  # If False, a manual label in the catalog is more recent.
    content: str = ""  # The content hash, which locates the image if its file has moved.


class LabelStore:
    """A catalog's analyses and labels, by path."""

    def __init__(self, repository: ImageRepository) -> None:
        self._repository = repository
        self._id_by_path: dict[str, int] = {}  # for the images that have been read

    def read_images(self, ids: Iterable[int]) -> Iterator[AnalyzedImage]:
        """Yield the stored analyses of the images with `ids`, without accessing the image files."""
        for table in Images(self._repository, np.fromiter(ids, np.intp)).iter_tables():
            self._id_by_path.update(zip(table.paths, table.ids, strict=True))
            swatches, offsets = table.palettes.swatches, table.palettes.offsets.tolist()
            palettes = (
                Palette(swatches[start:stop].tobytes()) for start, stop in pairwise(offsets)
            )
            yield from map(
                AnalyzedImage, table.paths, palettes, table.main_colors, table.contents, strict=True
            )

    def find_current_images(self, paths: Iterable[str]) -> Iterator[AnalyzedImage]:
        """Yield the stored analyses of `paths` that are up to date."""
        return self.read_images(
            row.id
            for path, row in self._find_rows(paths).items()
            if (row.k, row.algorithm_version) == (DEFAULT_K, ALGORITHM_VERSION)
            if row.fingerprint == read_local_fingerprint(path)
            or not has_file_changed(self._repository, path)
        )

    def follow_move(self, correction: Correction) -> Correction:
        """Return `correction` with the image's new path, if the file has moved to a unique path.

        The new path may be a copy, so `is_new` is cleared to give the copy's label precedence.
        """
        path, content = correction.path, correction.content
        if not content or os.path.exists(path) or self._find_rows([path]):
            return correction
        with self._repository.database.connect_reader() as connection:
            copies = FileRepository(connection).find_copies(bytes.fromhex(content))
        copy_paths = [copy.location for copy in copies]
        filename = split_location(path)[1]
        candidate_paths = [
            copy_path for copy_path in copy_paths if split_location(copy_path)[1] == filename
        ] or copy_paths
        if len(candidate_paths) != 1:
            return correction
        return correction._replace(path=candidate_paths[0], is_new=False)

    def read_manual_labels(self, key: str) -> dict[AnalyzedImage, str]:
        """Return the manual labels that are stored under `key`, by active image."""
        ids = np.flatnonzero(self._repository.read_columns("listed")["listed"])
        table = self._repository.metadata.read_table(ids, [key])
        values = table.values.get(key, [""] * len(ids))
        prediction_flags = table.is_predicted.get(key, [False] * len(ids))
        label_by_id = {
            image_id: value
            for image_id, value, is_predicted in zip(
                ids.tolist(), values, prediction_flags, strict=True
            )
            if value and not is_predicted
        }
        return {
            image: label_by_id[self._id_by_path[image.path]]
            for image in self.read_images(label_by_id)
        }

    def save_labels(
        self, key: str, predicted: Mapping[str, str], manual: Mapping[str, str]
    ) -> None:
        """Store the `predicted` and `manual` labels, which are keyed by path, in one transaction.

        A predicted label never overwrites a manual value of `key`.

        Raises:
            CatalogError: An image in `predicted` is not in the catalog. Nothing is stored.
        """
        rows = self._find_rows((predicted.keys() | manual.keys()) - self._id_by_path.keys())
        id_by_path = self._id_by_path | {path: row.id for path, row in rows.items()}
        if unknown_paths := [path for path in predicted if path not in id_by_path]:
            raise CatalogError(
                f"cannot save labels: the catalog lacks {len(unknown_paths):,} of the images, "
                f"such as {unknown_paths[0]}; run colorcat index on them first"
            )
        manual_values = {
            id_by_path[path]: label for path, label in manual.items() if path in id_by_path
        }
        predicted_values = {id_by_path[path]: label for path, label in predicted.items()}
        self._repository.metadata.apply_updates(
            [
                MetadataUpdate(key, manual_values),
                MetadataUpdate(key, predicted_values, is_predicted=True, replace_manual=False),
            ]
        )

    def _find_rows(self, paths: Iterable[str]) -> dict[str, FileRow]:
        """Return the rows of the active images among `paths`, with one query per directory."""
        names_by_prefix = defaultdict(list)
        for prefix, name in map(split_location, paths):
            names_by_prefix[prefix].append(name)
        rows_by_path = {}
        for prefix, names in names_by_prefix.items():
            with self._repository.database.connect_reader() as connection:
                entries = FileRepository(connection).find_entries(prefix, names)
            for name, row in zip(names, entries.images, strict=True):
                if row and row.state == FileState.ACTIVE:
                    rows_by_path[prefix + name] = row
        return rows_by_path


def classify_with_catalog(
    repository: ImageRepository,
    paths: ImageSources | None,
    examples: PathOrUrl | None,
    *,
    catalog_exists: bool,
    palette: NamedColors | None,
    save: str | None,
    corrections: Iterable[Correction],
    subject: bool,
    jobs: int | None,
    on_error: ErrorHandler | None,
    progress: ProgressCallback | None,
    **filters: Unpack[Filters],
) -> list[Classification]:
    """Implement `Catalog.classify` on `repository`.

    `catalog_exists` may be False only if `paths` is given without `save` or `filters`. The other
    arguments are those of `Catalog.classify`.
    """
    if examples is None and palette is None and save is None:
        raise InvalidValueError("examples, palette or both must be given")
    swatch_classifier = None if palette is None else SwatchClassifier(palette)
    example_files = list_examples(examples)
    store = LabelStore(repository)
    find_stored = store.find_current_images if catalog_exists else lambda _: ()
    reader = ImageReader(jobs, on_error, progress, find_stored)

    manual_labels: dict[str, str] = {}
    if save is not None:
        validate_key(save)
        for image, label in store.read_manual_labels(save).items():
            manual_labels[image.path] = label
            if image.palette:
                reader.add_image(image)
    labels = [label for _, label in example_files] + (
        swatch_classifier.labels if swatch_classifier else []
    )
    if catalog_exists:
        corrections = map(store.follow_move, corrections)
    corrected_labels = _resolve_corrections(corrections, manual_labels, labels)
    manual_labels |= corrected_labels
    example_files = [(path, label) for path, label in example_files if path not in manual_labels]
    # The original of a moved link may have been deleted since.
    example_paths = [*dict(example_files), *filter(os.path.exists, corrected_labels)]

    selection = None
    if paths is None or parse_filters(filters, repository):
        with repository.open_snapshot():
            selection = select_images(repository, **filters).to_images()
    images = reader.read_inputs(() if paths is None else paths, example_paths)
    if selection is not None and paths is None:
        images = list(filter(reader.add_image, store.read_images(selection.ids)))
    elif selection is not None:
        selected_paths = set(selection.paths())
        images = [image for image in images if image.path in selected_paths]
    training_set = reader.get_examples([*example_files, *manual_labels.items()])
    results = [
        replace(result, label=manual_labels[result.path], confidence=1.0, manual=True)
        if result.path in manual_labels
        else result
        for result in label_images(images, training_set, swatch_classifier, subject=subject)
    ]
    if save is not None:
        store.save_labels(save, {result.path: result.label for result in results}, corrected_labels)
    return results


def _resolve_corrections(
    corrections: Iterable[Correction], manual_labels: Mapping[str, str], labels: list[str]
) -> dict[str, str]:
    """Return, by path, the labels of the `corrections` that are more recent than `manual_labels`.

    A sanitized directory name is mapped back to one of `labels` or `manual_labels`. Of two
    corrections with the same path, the correction with `is_new` takes precedence.
    """
    labels_by_name = {
        sanitize_filename(label): label for label in [*labels, *manual_labels.values()]
    }
    labels_by_name |= {label: label for label in labels}
    return {
        path: labels_by_name.get(label, label)
        for path, label, is_new, _ in sorted(corrections, key=lambda correction: correction.is_new)
        if is_new or path not in manual_labels
    }
