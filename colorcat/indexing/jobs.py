"""Comparison of directory listings with the catalog, and a queue of the resulting jobs."""

import pickle
from collections import Counter
from collections.abc import Iterator

from colorcat.indexing.change_detection import (
    NO_ROOT_IDS,
    FingerprintComparison,
    RootIds,
    compare_fingerprints,
)
from colorcat.indexing.report import IndexReport, count_read_failure
from colorcat.palette import ALGORITHM_VERSION
from colorcat.sources.fingerprint import FileFingerprint, Listing
from colorcat.storage.file_repository import FileRepository, FileRow
from colorcat.storage.records import ReadFailure
from colorcat.storage.schema import FileState
from colorcat.workers.tasks import Job

_ACTIVE_STATE = int(FileState.ACTIVE)
_JOBS_PER_PICKLE = 1024


class ListingComparer:
    """A comparison of listings with the catalog. Files that need no job are counted in `report`."""

    def __init__(self, file_repository: FileRepository, report: IndexReport) -> None:
        self.seen_image_ids: set[int] = set()
        self.seen_failures: set[str] = set()
        # The new fingerprints of files whose content is unchanged, by location.
        self.refreshed_fingerprints: list[tuple[str, FileFingerprint]] = []
        self._file_repository, self._report = file_repository, report

    def find_jobs(self, listing: Listing, k: int, root_ids: RootIds = NO_ROOT_IDS) -> list[Job]:
        """Return a job for each file in `listing` that has no current analysis with `k` colors.

        `root_ids` is passed to `compare_fingerprints`.
        """
        entries = self._file_repository.find_entries(listing.prefix, listing.names)
        jobs, unchanged_ids = [], []
        for name, fingerprint, row in zip(
            listing.names, listing.fingerprints, entries.images, strict=True
        ):
            failure = entries.read_failures.get(name)
            # Comparing all fields but the id at once is the fast path of a rescan.
            if (
                row
                and not failure
                and row[1:] == (_ACTIVE_STATE, k, ALGORITHM_VERSION, *fingerprint)
            ):
                unchanged_ids.append(row.id)
            elif job := self._check_job(
                Job(listing.prefix + name, fingerprint, k), row, failure, root_ids
            ):
                jobs.append(job)
        self.seen_image_ids.update(unchanged_ids)
        self._report.unchanged += len(unchanged_ids)
        return jobs

    def _check_job(
        self, job: Job, row: FileRow | None, failure: ReadFailure | None, root_ids: RootIds
    ) -> Job | None:
        """Return `job`, or None if `row` or `failure` is still valid given `root_ids`."""
        if row:
            self.seen_image_ids.add(row.id)
        if failure:
            self.seen_failures.add(job.location)
            stored_fingerprint, is_reusable = failure.fingerprint, failure.is_permanent
        elif row:
            stored_fingerprint = row.fingerprint
            is_current = row.k == job.k and row.algorithm_version == ALGORITHM_VERSION
            is_reusable = row.state == _ACTIVE_STATE and is_current
        else:
            return job
        if stored_fingerprint != job.fingerprint:
            comparison = compare_fingerprints(
                job.location, stored_fingerprint, job.fingerprint, root_ids
            )
            if comparison is not FingerprintComparison.UNCHANGED:
                return job._replace(needs_decode=comparison is FingerprintComparison.NEEDS_DECODE)
            self.refreshed_fingerprints.append((job.location, job.fingerprint))
        if not is_reusable:
            return job
        if failure:
            count_read_failure(self._report, failure)
        else:
            self._report.unchanged += 1
        return None


class JobQueue:
    """A queue of scan jobs, stored as pickled batches to reduce memory use to a quarter."""

    def __init__(self) -> None:
        self.size_counts: Counter[int] = Counter()  # the number of jobs for each file size
        self._pickled_batches: list[bytes] = []
        self._pending_batch: list[Job] = []

    def add_job(self, job: Job) -> None:
        self.size_counts[job.fingerprint.size] += 1
        self._pending_batch.append(job)
        if len(self._pending_batch) == _JOBS_PER_PICKLE:
            self._pickled_batches.append(pickle.dumps(self._pending_batch))
            self._pending_batch.clear()

    def __iter__(self) -> Iterator[Job]:
        for batch in self._pickled_batches:
            yield from pickle.loads(batch)
        yield from self._pending_batch
