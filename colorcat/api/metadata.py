"""Setting metadata values, and importing them from the columns of a table."""

import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Integral, Real

from colorcat.api.results import Images
from colorcat.api.validation import ensure_list
from colorcat.errors import InvalidValueError
from colorcat.indexing.report import ImportReport
from colorcat.sources.locations import PathOrUrl, canonicalize_location, redact_credentials
from colorcat.sources.path_lists import PathList
from colorcat.storage.file_repository import FileRepository
from colorcat.storage.image_repository import ImageRepository
from colorcat.storage.metadata import (
    MetadataUpdate,
    validate_key,
    validate_key_count,
    validate_values,
)
from colorcat.storage.records import CatalogImage, Failure

type ImageReference = CatalogImage | PathOrUrl | int
type ImageReferences = ImageReference | Iterable[ImageReference]
type MetadataValues = Mapping[str, str | int | float | None]


def set_metadata(
    repository: ImageRepository, images: ImageReferences, values: MetadataValues
) -> int:
    """Set `values` on `images` in one transaction, and return the number of images.

    Raises:
        InvalidValueError: One of `images` is not in the catalog, or a key or value is invalid.
    """
    for key, value in values.items():
        if not isinstance(value, str | Real | None):
            raise InvalidValueError(f"the value of {key!r} must be text or None, got {value!r}")
    with repository.open_snapshot():
        ids = _resolve_ids(repository, images)
    if values:
        repository.metadata.apply_updates(
            MetadataUpdate(key, dict.fromkeys(ids, "" if value is None else str(value)))
            for key, value in values.items()
        )
    return len(ids)


def _resolve_ids(repository: ImageRepository, images: ImageReferences) -> set[int]:
    if isinstance(images, Images):
        return set(images.ids.tolist())
    ids = set()
    for image in ensure_list(images):
        reference = image.id if isinstance(image, CatalogImage) else image
        if isinstance(reference, str | os.PathLike):
            image_id, description = _find_image_id(repository, reference), os.fspath(reference)
        else:
            is_valid = isinstance(reference, Integral) and 0 <= int(reference) <= sys.maxsize
            image_id = int(reference) if is_valid and repository.read_paths([reference]) else None
            description = f"the id {reference}"
        if image_id is None:
            raise InvalidValueError(
                f"{redact_credentials(description)} is not an image in the catalog; index it first"
            )
        ids.add(image_id)
    return ids


def _find_image_id(repository: ImageRepository, path: PathOrUrl) -> int | None:
    """Return the id of the image at `path`, even if its file is missing, or None if unknown."""
    location = canonicalize_location(path)
    with repository.database.connect_reader() as connection:
        image, _ = FileRepository(connection).find_entry(location)
    return image.id if image else None


def validate_table(table: PathList) -> None:
    """Raise InvalidValueError if a key or value of `table` could not be stored."""
    try:
        validate_key_count(len(table.columns))
        for key, values in table.columns.items():
            validate_key(key)
            validate_values(key, values)
    except InvalidValueError as error:
        raise InvalidValueError(f"{table.name}: {error}") from None


def import_table(repository: ImageRepository, table: PathList) -> ImportReport:
    """Store the columns of `table` as metadata, atomically. An empty cell removes a value."""
    rows_by_id, skipped_rows = _match_rows(repository, table)
    updates = []
    for key, cells in table.columns.items():
        values = {image_id: cells[row] for image_id, row in rows_by_id.items()}
        predicted_values = {
            image_id: values.pop(image_id)
            for image_id, row in (rows_by_id.items() if table.predicted_values else ())
            if table.predicted_values[row].get(key) == cells[row]
        }
        updates += [
            MetadataUpdate(key, values),
            MetadataUpdate(key, predicted_values, is_predicted=True, replace_manual=False),
        ]
    update_counts = repository.metadata.apply_updates(updates)
    return ImportReport(len(rows_by_id), list(table.columns), update_counts.removed, skipped_rows)


def _match_rows(
    repository: ImageRepository, table: PathList
) -> tuple[dict[int, int], list[Failure]]:
    """Return the row index in `table` for each image id, and a Failure for each skipped row."""
    rows_by_id: dict[int, int] = {}
    skipped_rows = []
    with repository.open_snapshot():
        for row, path in enumerate(table.paths):
            image_id = None
            with suppress(InvalidValueError):  # The path is empty or malformed.
                image_id = _find_image_id(repository, path)
            if row in table.row_errors:
                reason = table.row_errors[row]
            elif image_id is None:
                reason = "matches no image"
            elif (first_row := rows_by_id.setdefault(image_id, row)) != row and any(
                cells[row] != cells[first_row] for cells in table.columns.values()
            ):
                reason = f"conflicts with line {table.line_numbers[first_row]}, which was imported"
            else:
                continue
            reason = f"line {table.line_numbers[row]} {reason}"
            skipped_rows.append(Failure(redact_credentials(path), reason))
    return rows_by_id, skipped_rows
