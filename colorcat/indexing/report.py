"""The report and the progress callback of an index run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from colorcat.sources.locations import redact_credentials
from colorcat.storage.records import Failure, ReadFailure

# The arguments are the number of finished files, and the total, or None if it is unknown.
type ProgressCallback = Callable[[int, int | None], None]


@dataclass(frozen=True)
class ImportReport:
    """The result of importing a table's columns as metadata.

    Attributes:
        images: The number of images that matched a row.
        keys: The imported columns.
        removed: The number of stored values that were removed because their cell was empty.
        skipped_rows: The rows that were not imported. Each reason has the line number.
    """

    images: int
    keys: list[str]
    removed: int
    skipped_rows: list[Failure]


@dataclass
class IndexReport:
    """The result of an index run. Counts are per path, so a duplicate file counts as `added`.

    Attributes:
        added: Images at paths that are new or were missing.
        updated: Images that have a new analysis at the same path.
        moved: Images that were found at another path.
        unchanged: Images whose stored analysis is still valid.
        missing: Images that were deleted since the last run.
        failed: Files and directories that could not be read, each with the reason.
        skipped: Files that are not images, and symlinks that add no new target to the scan.
        placeholders: Files whose content is only in cloud storage.
        offline: Unavailable roots, whose images stay in the catalog.
        excluded: Files and directories that match an exclusion.
        ignored: Hidden, trash, cache and export directories.
        metadata: The result of importing the list's other columns, or None if there are none.
    """

    added: int = 0
    updated: int = 0
    moved: int = 0
    unchanged: int = 0
    missing: int = 0
    failed: list[Failure] = field(default_factory=list)
    skipped: int = 0
    placeholders: int = 0
    offline: list[str] = field(default_factory=list)
    excluded: int = 0
    ignored: list[str] = field(default_factory=list)
    metadata: ImportReport | None = None


def count_read_failure(report: IndexReport, failure: ReadFailure) -> None:
    """Append `failure` to `report.failed`, or increment `report.skipped` if its reason is None."""
    if failure.reason is None:
        report.skipped += 1
    else:
        report.failed.append(Failure(failure.location, failure.reason))


def sort_for_report(locations: Iterable[str]) -> list[str]:
    """Return `locations` in sorted order, with credentials redacted."""
    return sorted(map(redact_credentials, locations))


def ignore_progress(finished_count: int, total_count: int | None) -> None:
    """Do nothing. This is the default ProgressCallback."""
