"""The target state of an export directory: the relative path of each image."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from colorcat._utils.filenames import sanitize_filename
from colorcat.export.directory_sync.manifest import Clustering, Entry
from colorcat.sources.locations import split_location


class Subdirectory(NamedTuple):
    """The images of one cluster, label or set of duplicates, in rank order."""

    name: str  # empty for the export directory itself
    image_count: int
    paths: Iterable[str]


@dataclass(frozen=True)
class Plan:
    """The target state of an export directory. `DirectorySync.apply_plan` modifies `entries`."""

    entries: list[Entry]
    clustering: Clustering | None = None
    keeps_moves: bool = False  # whether an image that the user moved stays at its new path
    manual_sources: Container[str] = ()  # sources whose manual label overrides an older move


def build_plan(subdirectories: Iterable[Subdirectory]) -> Plan:
    """Return a plan with the path SUBDIRECTORY/RANK-NAME for each image in `subdirectories`."""
    entries = []
    for name, image_count, sources in subdirectories:
        directory = sanitize_filename(name)
        entries += [
            Entry(source, build_ranked_path(directory, rank, image_count, source))
            for rank, source in enumerate(sources, 1)
        ]
    return Plan(entries)


def get_label_directory(relative_path: str) -> str:
    """Return the top-level directory of `relative_path`, or "" if the path has no directory."""
    return relative_path.split("/")[0] if "/" in relative_path else ""


def build_ranked_path(directory: str, rank: int, total_count: int, source: str) -> str:
    """Return a path in `directory` for `source`, prefixed with its `rank` among `total_count`."""
    name = sanitize_filename(prefix_rank(rank, total_count, split_location(source)[1]))
    return f"{directory}/{name}" if directory else name


def prefix_rank(rank: int, total_count: int, name: str) -> str:
    """Prefix `name` with `rank`, zero-padded so that `total_count` names sort in rank order."""
    return f"{rank:0{max(2, len(str(total_count)))}}-{name}"
