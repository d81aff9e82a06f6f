"""An index run: plan the roots, scan them, process the changed files, and report the counts."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import replace

from colorcat._utils.parallel import get_core_count
from colorcat.errors import InvalidValueError
from colorcat.indexing.archives import index_archive
from colorcat.indexing.availability import AvailabilityChecker
from colorcat.indexing.maintenance import follow_moved_roots
from colorcat.indexing.move_detection import MoveDetector, RenameTracker
from colorcat.indexing.processor import JobProcessor
from colorcat.indexing.report import IndexReport, ProgressCallback, ignore_progress, sort_for_report
from colorcat.indexing.root_states import RootEvidence, RootState, RootUpdater
from colorcat.indexing.roots import RootSet, plan_scan, read_roots, resolve_sources
from colorcat.indexing.scanner import ScanResult, scan_roots
from colorcat.indexing.sidecar_dates import update_sidecar_dates
from colorcat.sources.fingerprint import SourceType
from colorcat.sources.locations import PathOrUrl, is_url, redact_credentials
from colorcat.storage.image_repository import ImageRepository
from colorcat.storage.records import Failure, Root
from colorcat.storage.schema import FileState
from colorcat.storage.writer import CatalogWriter, open_writer
from colorcat.workers.pool import ProcessPool, WorkerPool
lazy from colorcat.workers.dask_pool import DaskPool


def index_sources(
    repository: ImageRepository,
    paths: Iterable[PathOrUrl] = (),
    *,
    list_entries: Sequence[str] | None = None,
    changed_paths: Collection[str] | None = None,
    busy_paths: Collection[str] = (),
    k: int | None = None,
    jobs: int | None = None,
    exclude: Sequence[str] = (),
    scheduler: str | None = None,
    progress: ProgressCallback | None = None,
) -> IndexReport:
    """Index `paths`, `list_entries` and `changed_paths`, or all roots if none of them is given.

    Args:
        repository: The catalog to update.
        paths: Directories, files, archives and URLs.
        list_entries: Additional locations. An invalid entry is reported as a failure, not raised.
        changed_paths: Local paths inside roots, which are scanned and need not exist.
        busy_paths: Files that are being written, which are neither read nor marked as missing.
        k: The palette size, which is stored with the roots. None keeps each root's setting.
        jobs: The number of local worker processes. The default is one per core.
        exclude: Patterns to add to the roots' exclusions.
        scheduler: The address of a Dask scheduler to use in place of local workers.
        progress: Called as files are finished. An exception in the callback aborts the run.

    Raises:
        InvalidValueError: One of `paths` does not exist, or there is nothing to scan.
        CatalogBusyError: Another process is writing to the catalog.
    """
    with open_writer(repository) as writer, closing(_create_pool(jobs, scheduler)) as pool:
        follow_moved_roots(writer)
        roots = read_roots(writer.files)
        paths, report = list(paths), IndexReport()
        if paths or list_entries is not None or changed_paths is not None:
            sources, report.failed = resolve_sources(paths, list_entries or (), roots)
        elif roots:
            explicit_roots = (root for root in roots.values() if root.discovered_from is None)
            sources = {root.path: root.source_type for root in explicit_roots}
        else:
            raise InvalidValueError("the catalog has no roots yet; name a directory to index")
        # A link is followed only by a traversal of its directory.
        changed_paths = {
            os.path.dirname(path) if os.path.islink(path) else path for path in changed_paths or ()
        }
        target_roots = plan_scan(roots, sources, k, exclude)
        target_roots += [roots[path] for path in changed_paths if path in roots]
        scan_result = scan_roots(
            writer.files,
            roots,
            (root for root in target_roots if root.source_type != SourceType.ARCHIVE),
            report,
            changed_paths=changed_paths,
            skip_paths={*repository.database.database_files, *busy_paths},
        )
        archives = [
            root
            for root in target_roots
            if root.source_type == SourceType.ARCHIVE and root.path not in busy_paths
        ]
        _apply_scan(writer, pool, scan_result, archives, report, progress or ignore_progress)
    report.failed = sorted(
        Failure(redact_credentials(failure.path), failure.reason) for failure in report.failed
    )
    report.offline = sort_for_report(report.offline)
    report.ignored = sort_for_report(report.ignored)
    return report


def _create_pool(jobs: int | None, scheduler: str | None) -> WorkerPool:
    return ProcessPool(jobs or get_core_count()) if scheduler is None else DaskPool(scheduler)


def _apply_scan(
    writer: CatalogWriter,
    pool: WorkerPool,
    scan_result: ScanResult,
    archives: Sequence[Root],
    report: IndexReport,
    progress: ProgressCallback,
) -> None:
    """Store `scan_result`, index its jobs and `archives`, and add the counts to `report`."""
    rename_tracker = RenameTracker(writer)
    rename_tracker.move_displaced_records(scan_result.jobs)
    writer.update_fingerprints(scan_result.refreshed_fingerprints)
    # Absent files are marked missing first, so that a new path can be recognized as a move.
    root_updater = RootUpdater(writer, scan_result.roots)
    root_updater.apply_evidence(
        scan_result.evidence, deleted_locations=scan_result.deleted_locations
    )

    total_count = None if archives else scan_result.jobs.size_counts.total()
    move_detector = MoveDetector(writer.files, root_updater.roots)
    processor = JobProcessor(
        writer,
        pool,
        move_detector,
        report,
        lambda finished_count: progress(finished_count, total_count),
    )
    processor.process_jobs(scan_result.jobs, size_counts=scan_result.jobs.size_counts)
    for archive in archives:
        root_updater.update_archive(*index_archive(archive, writer.files, processor, report))

    # A root that appeared to be offline may have been renamed or reorganized instead.
    root_updater.apply_evidence(
        {
            path: replace(scan_result.evidence.get(path, RootEvidence()), has_moved_images=True)
            for path in move_detector.source_roots
        }
    )
    update_sidecar_dates(writer, sorted(scan_result.sidecar_prefixes))

    # An image that was marked as missing and then found at another path counts only as moved.
    marked_images = writer.files.find_images(root_updater.missing_ids | processor.missing_ids)
    missing_ids = [image.id for image in marked_images if image.state == FileState.MISSING]
    merged_count = rename_tracker.transfer_metadata(missing_ids)
    report.missing = len(missing_ids) - merged_count
    report.added -= merged_count
    report.moved += merged_count

    _report_disconnected_roots(writer, root_updater.roots, report)
    # An offline archive or single file is already in the report.
    offline_paths = {*report.offline, *root_updater.list_offline_directories()}
    report.offline = [
        path for path in offline_paths if root_updater.states.get(path) is not RootState.REMOVED
    ]


def _report_disconnected_roots(writer: CatalogWriter, roots: RootSet, report: IndexReport) -> None:
    """Report each of `roots` that was disconnected after the scan as offline.

    The root's failures are removed from `report` and from the catalog, so that its files are not
    listed as unreadable.
    """
    failures_by_root: defaultdict[str, set[Failure]] = defaultdict(set)
    for failure in report.failed:
        root = roots.find_owner(failure.path)
        is_local = root and root.source_type == SourceType.DIRECTORY and not is_url(root.path)
        if root and is_local and not os.path.lexists(failure.path):
            failures_by_root[root.path].add(failure)
    checker = AvailabilityChecker(writer.files, roots)
    for path, failures in failures_by_root.items():
        if not checker.is_online(roots[path]):
            report.failed = [failure for failure in report.failed if failure not in failures]
            report.offline.append(path)
            writer.delete_read_failures(path)
