"""Updating the catalog's capture times from XMP sidecars."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import batched

from xxhash import xxh3_64_intdigest

from colorcat.sources.fingerprint import MAX_INT64, fingerprint_from_stat
from colorcat.sources.local import is_placeholder
from colorcat.sources.locations import split_location
from colorcat.storage.file_repository import FileRepository
from colorcat.storage.records import SidecarDate
from colorcat.storage.writer import CatalogWriter
from colorcat.xmp.sidecar_files import has_sidecar_extension, list_sidecar_paths, read_sidecar_date

_DATES_PER_COMMIT = 4096  # below SQLite's limit of 32,766 parameters in a statement


def update_sidecar_dates(writer: CatalogWriter, path_prefixes: Iterable[str]) -> None:
    """Store the capture time of each selected image whose sidecars have changed.

    Args:
        writer: The catalog's writer.
        path_prefixes: Each is a local directory with a trailing separator, optionally followed by
            the start of a file name. Subdirectories are not selected.
    """
    dates = (date for prefix in path_prefixes for date in _read_changed_dates(writer.files, prefix))
    for batch in batched(dates, _DATES_PER_COMMIT, strict=False):
        writer.save_sidecar_dates(batch)


def _read_changed_dates(file_repository: FileRepository, path_prefix: str) -> Iterator[SidecarDate]:
    prefix, name_prefix = split_location(path_prefix)
    try:  # Listing a large directory for one file would be slow.
        names = None if name_prefix else set(os.listdir(prefix))
    except OSError:
        return  # The scan reports an unreadable directory, and the stored dates are kept.

    def file_exists(name: str) -> bool:
        return os.path.lexists(prefix + name) if names is None else name in names

    may_have_sidecars = names is None or any(map(has_sidecar_extension, names))
    for image_id, name, old_fingerprint in file_repository.list_sidecar_fingerprints(path_prefix):
        if not file_exists(name):
            continue  # The image is offline.
        sidecar_names = list_sidecar_paths(name) if may_have_sidecars else ()
        sidecar_paths = [prefix + sidecar for sidecar in filter(file_exists, sidecar_names)]
        with suppress(OSError):  # The stored date is kept, and the next run retries.
            if (fingerprint := _hash_fingerprints(sidecar_paths)) != old_fingerprint:
                yield SidecarDate(image_id, fingerprint, read_sidecar_date(sidecar_paths))


def _hash_fingerprints(paths: Iterable[str]) -> int | None:
    """Return a hash of the fingerprints of `paths`, or None if `paths` is empty.

    Raises:
        OSError: One of `paths` is missing or is a cloud placeholder.
    """
    hash_input = b""
    for path in paths:
        if is_placeholder(stat_result := os.stat(path)):
            raise OSError(f"{path} is a cloud placeholder")
        hash_input += b"".join(field.to_bytes(8) for field in fingerprint_from_stat(stat_result))
    return xxh3_64_intdigest(hash_input) & MAX_INT64 if hash_input else None
