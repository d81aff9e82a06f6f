"""Running jobs and committing their results, with one decode per content hash and k."""

import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager

from xxhash import xxh3_128_digest

from colorcat.analysis.result import Analysis
from colorcat.imaging.formats import has_image_extension
from colorcat.indexing.move_detection import MoveDetector
from colorcat.indexing.report import IndexReport, count_read_failure
from colorcat.sources.locations import is_url
from colorcat.storage.records import ImageFile, ReadFailure
from colorcat.storage.writer import CatalogWriter, ChangeType
from colorcat.workers.dispatcher import Dispatcher
from colorcat.workers.hashing import is_hash_sampled
from colorcat.workers.pool import WorkerPool
from colorcat.workers.tasks import Job, JobResult, hash_files, index_files

COMMIT_INTERVAL_SECONDS = 1.0
MAX_FILES_PER_COMMIT = 8192

type _AnalysisKey = tuple[bytes, int]  # content hash and k


class JobProcessor:
    """A processor that runs jobs on `pool`, saves results with `writer` and updates `report`."""

    def __init__(
        self,
        writer: CatalogWriter,
        pool: WorkerPool,
        move_detector: MoveDetector,
        report: IndexReport,
        report_progress: Callable[[int], None],
    ) -> None:
        self.missing_ids: set[int] = set()  # the images that this processor marked as missing
        self._writer, self._file_repository = writer, writer.files
        self._dispatcher = Dispatcher(pool, index_files)
        self._move_detector = move_detector
        self._report, self._report_progress = report, report_progress
        self._finished_count = 0
        self._count_as_skipped = False
        self._is_first_run = self._file_repository.get_next_id() == 1
        self._waiting_copies: dict[_AnalysisKey, list[Job]] = {}  # blocked on a running decode
        self._pending_images: list[ImageFile] = []
        self._pending_by_key: dict[_AnalysisKey, ImageFile] = {}
        self._pending_failures: list[ReadFailure] = []
        self._last_commit_time = time.monotonic()

    def process_jobs(
        self,
        jobs: Iterable[Job],
        *,
        size_counts: Mapping[int, int] = frozendict(),
        count_as_skipped: bool = False,
    ) -> None:
        """Run `jobs` to completion. Finished results are committed even after an exception.

        Args:
            jobs: The files to index.
            size_counts: The number of jobs for each file size, if known.
            count_as_skipped: True if the locations of `jobs` are already counted in the report.
        """
        self._count_as_skipped = count_as_skipped
        try:
            for job in jobs:
                self._start_job(job, size_counts)
                while self._dispatcher.is_full:
                    self._collect_results()
                self._commit_if_due()
            while self._dispatcher.is_busy:
                self._collect_results()
        finally:
            self._commit_pending_results()

    def add_failure(self, failure: ReadFailure) -> None:
        """Add `failure` to the next commit."""
        self._pending_failures.append(failure)
        self._finished_count += 1

    def mark_missing(self, locations: Collection[str]) -> None:
        """Mark the images at `locations` as missing."""
        self.missing_ids.update(self._writer.mark_missing(locations))

    def _start_job(self, job: Job, size_counts: Mapping[int, int]) -> None:
        # A URL would be downloaded twice, and a file with a unique size cannot have a copy.
        has_unique_size = self._is_first_run and size_counts.get(job.fingerprint.size) == 1
        should_skip_hashing = (
            job.needs_decode
            or is_url(job.location)
            or (has_unique_size and has_image_extension(job.location))
        )
        if job.content_hash:
            self._resolve_analysis(job, job.content_hash)
        elif should_skip_hashing:
            self._dispatcher.add_job(index_files, job)
        elif not self._is_first_run and (
            stored_hash := self._file_repository.find_content_hash(job.fingerprint)
        ):
            self._resolve_analysis(job, stored_hash)
        else:
            self._dispatcher.add_job(hash_files, job)

    def _resolve_analysis(self, job: Job, content_hash: bytes) -> None:
        """Reuse the analysis of `content_hash` for `job`, or wait for it, or queue a decode."""
        job, analysis_key = job._replace(content_hash=content_hash), (content_hash, job.k)
        if image := self._reuse_analysis(job, content_hash):
            self._add_image(image)
        elif analysis_key in self._waiting_copies:
            self._waiting_copies[analysis_key].append(job)
        else:
            self._waiting_copies[analysis_key] = []
            self._dispatcher.add_job(index_files, job)

    def _reuse_analysis(self, job: Job, content_hash: bytes) -> ImageFile | None:
        """Return an ImageFile for `job` if `content_hash` is already analyzed, or else None."""
        if image := self._pending_by_key.get((content_hash, job.k)):
            return image._replace(location=job.location, fingerprint=job.fingerprint)
        if analysis := self._file_repository.find_analysis(content_hash, job.k):
            return ImageFile(job.location, job.fingerprint, content_hash, job.k, analysis)
        return None

    def _collect_results(self) -> None:
        for job, job_result in self._dispatcher.collect_results():
            self._handle_result(job, job_result)
        self._report_progress(self._finished_count)
        self._commit_if_due()

    def _handle_result(self, job: Job, job_result: JobResult) -> None:
        if isinstance(job_result, bytes):
            self._resolve_analysis(job, job_result)
            return
        if isinstance(job_result, ReadFailure):
            self.add_failure(job_result)
        else:
            self._add_image(self._resolve_analysis_conflict(job, job_result))
        if job.content_hash:
            for waiting_job in self._waiting_copies.pop((job.content_hash, job.k)):
                self._resolve_analysis(waiting_job, job.content_hash)

    def _resolve_analysis_conflict(self, job: Job, image: ImageFile) -> ImageFile:
        """Return `image`, the result of `job`, so that its hash identifies a single analysis.

        Only a URL or a file with a sampled hash is decoded although its hash may be stored.
        """
        is_sampled = is_hash_sampled(image.location, image.fingerprint.size)
        if not is_sampled and not is_url(image.location):
            return image
        previous_image = self._reuse_analysis(job, image.content_hash)
        if not previous_image or previous_image.analysis == image.analysis:
            return image
        if is_sampled:  # The files differ outside the samples, so `image` needs a distinct hash.
            hash_input = image.content_hash + _serialize_analysis(image.analysis)
            return image._replace(content_hash=xxh3_128_digest(hash_input))
        # The decoders differ. The columns must be derived from the analysis that is stored.
        return previous_image._replace(fingerprint=image.fingerprint)

    def _add_image(self, image: ImageFile) -> None:
        self._pending_images.append(image)
        self._pending_by_key[image.content_hash, image.k] = image
        self._finished_count += 1

    def _commit_if_due(self) -> None:
        is_due = time.monotonic() - self._last_commit_time > COMMIT_INTERVAL_SECONDS
        if is_due or len(self._pending_images) >= MAX_FILES_PER_COMMIT:
            self._commit_pending_results()

    def _commit_pending_results(self) -> None:
        with _defer_sigint():
            images, failures = self._pending_images, self._pending_failures
            self._pending_images, self._pending_failures, self._pending_by_key = [], [], {}
            if images:
                self.mark_missing(list(self._move_detector.find_previous_locations(images)))
                self._count_changes(self._writer.save_images(images))
            if failures:
                self._writer.save_read_failures(failures)
                for failure in failures:
                    count_read_failure(self._report, failure)
            self._report_progress(self._finished_count)
            self._last_commit_time = time.monotonic()

    def _count_changes(self, change_counts: Counter[ChangeType]) -> None:
        if self._count_as_skipped:
            self._report.skipped += change_counts.total()
            return
        self._report.added += change_counts[ChangeType.ADDED]
        self._report.updated += change_counts[ChangeType.UPDATED]
        self._report.moved += change_counts[ChangeType.MOVED]
        self._report.unchanged += change_counts[ChangeType.UNCHANGED]


def _serialize_analysis(analysis: Analysis) -> bytes:
    """Return the compared fields of `analysis` in a fixed format, as input to a stored hash."""
    capture_time = analysis.taken.isoformat() if analysis.taken else ""
    header = f"{analysis.width} {analysis.height} {analysis.transparent:d} {capture_time}"
    text_fields = " ".join([header, *analysis.color_names]).encode()
    return b"\0".join(
        [text_fields, analysis.palette.packed, analysis.layout or b"", analysis.signature or b""]
    )


@contextmanager
def _defer_sigint() -> Iterator[None]:
    """Defer the first SIGINT until the block ends. A second SIGINT is handled immediately."""
    original_handler = signal.getsignal(signal.SIGINT)
    if not callable(original_handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def restore_handler(*_: object) -> None:
        signal.signal(signal.SIGINT, original_handler)

    signal.signal(signal.SIGINT, restore_handler)
    try:
        yield
    finally:
        was_interrupted = signal.signal(signal.SIGINT, original_handler) is not restore_handler
    if was_interrupted:
        signal.raise_signal(signal.SIGINT)
