"""Indexing an archive in one pass.

Workers read the members of a local zip. A tar can only be read in order, so the parent process
reads its members and sends their bytes to the workers, as it also does for a zip served by HTTP.
"""

import io
from collections.abc import Iterator
from dataclasses import replace

from xxhash import xxh3_64_intdigest

from colorcat.errors import UnreadableImageError, describe_os_error
from colorcat.imaging.formats import HEADER_SIZE, has_image_extension
from colorcat.indexing.change_detection import is_archive_unchanged
from colorcat.indexing.jobs import ListingComparer
from colorcat.indexing.processor import JobProcessor
from colorcat.indexing.report import IndexReport, count_read_failure
from colorcat.indexing.root_states import RootEvidence
from colorcat.palette import ALGORITHM_VERSION
from colorcat.sources.archives import ArchiveMember, is_zip, iter_members, translate_archive_errors
from colorcat.sources.exclusions import Exclusions
from colorcat.sources.fingerprint import MAX_INT64, FileFingerprint, Listing
from colorcat.sources.locations import MEMBER_SEPARATOR, is_http_url
from colorcat.sources.opening import read_fingerprint
from colorcat.storage.file_repository import FileRepository
from colorcat.storage.records import Failure, ReadFailure, Root
from colorcat.storage.schema import FileState
from colorcat.workers.hashing import compute_content_hash
from colorcat.workers.tasks import (
    MAX_IN_MEMORY_BYTES,
    Job,
    create_read_failure,
    validate_file_header,
)


def index_archive(
    root: Root, file_repository: FileRepository, processor: JobProcessor, report: IndexReport
) -> tuple[Root, RootEvidence]:
    """Index the members of the archive `root` with `processor`, and update the counts in `report`.

    No member is read if `file_repository` shows that the archive is unchanged.

    Returns:
        `root` with its current fingerprint, and the evidence that determines the root's state.
    """
    try:
        fingerprint = read_fingerprint(root.path)
    except OSError as error:
        if file_repository.contains_location(root.path):
            report.offline.append(root.path)
        else:
            report.failed.append(Failure(root.path, describe_os_error(error)))
        return root, RootEvidence(is_unreachable=True)
    if _is_archive_up_to_date(root, fingerprint, file_repository):
        report.unchanged += len(file_repository.list_active_image_ids(root.path))
        for failure in file_repository.list_read_failures(root.path):
            count_read_failure(report, failure)
    else:
        is_fully_read = _MemberIndexer(root, file_repository, processor, report).index_members()
        root = replace(root, is_fully_read=is_fully_read)
    return replace(root, fingerprint=fingerprint), RootEvidence(is_fully_scanned=True)


def _is_archive_up_to_date(
    root: Root, fingerprint: FileFingerprint, file_repository: FileRepository
) -> bool:
    return (
        root.is_fully_read
        and root.fingerprint is not None
        and fingerprint.version_token != 0
        and is_archive_unchanged(root.fingerprint, fingerprint)
        and all(failure.is_permanent for failure in file_repository.list_read_failures(root.path))
        and all(
            image.algorithm_version == ALGORITHM_VERSION
            for image in file_repository.list_images(root.path)
            if image.state == FileState.ACTIVE
        )
    )


class _MemberIndexer:
    """The working state of one pass over an archive's members."""

    def __init__(
        self,
        root: Root,
        file_repository: FileRepository,
        processor: JobProcessor,
        report: IndexReport,
    ) -> None:
        self._root, self._file_repository = root, file_repository
        self._processor, self._report = processor, report
        self._comparer = ListingComparer(file_repository, report)
        self._reads_in_parent = not is_zip(root.path) or is_http_url(root.path)
        self._was_indexed = file_repository.contains_location(root.path)
        self._is_fully_read = True
        self._seen_locations: set[str] = set()
        self._possible_moves: list[Job] = []  # deferred until the missing members are known
        self._duplicate_jobs: dict[str, Job] = {}  # the last member with each repeated name

    def index_members(self) -> bool:
        """Index the members, and return True if the archive was read to its end."""
        self._processor.process_jobs(self._iter_jobs())
        if self._is_fully_read and self._was_indexed:
            stored_locations = {
                entry.location for entry in self._file_repository.list_all_entries(self._root.path)
            }
            self._processor.mark_missing(stored_locations - self._seen_locations)
        self._processor.process_jobs(self._possible_moves)
        self._processor.process_jobs(self._duplicate_jobs.values(), count_as_skipped=True)
        return self._is_fully_read

    def _iter_jobs(self) -> Iterator[Job]:
        root = self._root
        exclusions = Exclusions(root.path, root.exclude)
        try:
            for member in iter_members(root.path):
                location = root.path + MEMBER_SEPARATOR + member.name
                if root.exclude and exclusions.is_excluded(location):
                    self._report.excluded += 1
                elif job := self._prepare_job(Job(location, member.fingerprint, root.k), member):
                    yield job
        except OSError as error:
            self._is_fully_read = False
            self._report.failed.append(Failure(root.path, describe_os_error(error)))

    def _prepare_job(self, job: Job, member: ArchiveMember) -> Job | None:
        """Return `job`, ready to run, or None if `member` is unchanged, unreadable or deferred."""
        is_duplicate = job.location in self._seen_locations
        self._seen_locations.add(job.location)
        if member.is_ignored:
            failure = ReadFailure(job.location, job.fingerprint, reason=None, is_permanent=True)
            self._add_failure(job, failure)
            return None
        try:
            job = self._read_member(job, member)
        except UnreadableImageError as error:
            self._add_failure(job, create_read_failure(job, error))
            return None
        if is_duplicate:
            self._report.skipped += job.location in self._duplicate_jobs
            self._duplicate_jobs[job.location] = job
        elif required_job := self._compare_with_catalog(job):
            if required_job.needs_decode:
                return job._replace(needs_decode=True, content_hash=None)
            if not self._may_be_move(job):
                return job
            self._possible_moves.append(job._replace(content=None))
        return None

    def _read_member(self, job: Job, member: ArchiveMember) -> Job:
        """Return `job`, with the bytes of `member` attached if workers cannot read the archive.

        The header is validated unless a worker reads a member that is small or has an image
        extension.
        """
        fits_in_memory = job.fingerprint.size <= MAX_IN_MEMORY_BYTES
        if not self._reads_in_parent and (fits_in_memory or has_image_extension(member.name)):
            return job
        with translate_archive_errors(), member.open() as file:
            header = file.read(HEADER_SIZE)
            validate_file_header(job, io.BytesIO(header))
            if not self._reads_in_parent:
                return job
            content = header + file.read(job.fingerprint.size)
        return job._replace(
            fingerprint=FileFingerprint(len(content), xxh3_64_intdigest(content) & MAX_INT64),
            content_hash=compute_content_hash(io.BytesIO(content), job.location, len(content)),
            content=content,
        )

    def _may_be_move(self, job: Job) -> bool:
        return self._was_indexed and (
            not job.content_hash
            or self._file_repository.find_analysis(job.content_hash, job.k) is not None
        )

    def _add_failure(self, job: Job, failure: ReadFailure) -> None:
        if self._compare_with_catalog(job):
            self._processor.add_failure(failure)

    def _compare_with_catalog(self, job: Job) -> Job | None:
        """Return a job if `job.location` must be read. Otherwise, count it and return None."""
        listing = Listing.from_file(job.location, job.fingerprint)
        return next(iter(self._comparer.find_jobs(listing, job.k)), None)
