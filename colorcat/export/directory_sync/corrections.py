"""The labels that a user set by moving entries in a directory that `classify` exported."""

from pathlib import Path

from colorcat.api.labeling import Correction
from colorcat.export.directory_sync.entries import locate_entries
from colorcat.export.directory_sync.manifest import read_manifest
from colorcat.export.directory_sync.plans import get_label_directory
from colorcat.sources.locations import PathOrUrl


def read_corrections(*directories: PathOrUrl) -> list[Correction]:
    """Return a correction for each link or copy that the user moved into a subdirectory.

    Args:
        directories: Directories that `export_images` wrote. They need not exist yet.

    Raises:
        ColorcatError: A directory's manifest is corrupt.
    """
    corrections = []
    for directory in (Path(directory).expanduser() for directory in directories):
        entries = read_manifest(directory).entries
        recorded_paths = [entry.planned_path for entry in entries]
        locate_entries(directory, entries)
        corrections += [
            Correction(
                entry.source,
                label,
                is_new=entry.planned_path != recorded_path,
                content=entry.content_hash,
            )
            for entry, recorded_path in zip(entries, recorded_paths, strict=True)
            if entry.is_moved and (label := get_label_directory(entry.planned_path))
        ]
    return corrections
