"""The worker tasks, which hash or analyze files without access to the catalog."""

import io
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import groupby
from typing import BinaryIO, NamedTuple

lazy from PIL import Image

from colorcat.analysis.result import Analysis, analyze_sample, analyze_samples
from colorcat.errors import (
    ColorcatError,
    NotAnImageError,
    UnavailableImageError,
    UnreadableImageError,
    describe_os_error,
)
from colorcat.imaging.formats import HEADER_SIZE, has_image_extension, require_format
from colorcat.imaging.limits import DecodeResources, check_file_size
from colorcat.imaging.sample import Sample
from colorcat.sources.fingerprint import NO_FINGERPRINT, FileFingerprint
from colorcat.sources.locations import is_url, split_member
from colorcat.sources.opening import open_location, read_fingerprint
from colorcat.storage.records import ImageFile, ReadFailure
from colorcat.workers.hashing import compute_content_hash
lazy from colorcat.imaging.reader import read_sample
lazy from colorcat.sources import remote
lazy from colorcat.storage.feature_rows import add_features

MAX_IN_MEMORY_BYTES = 32 * 2**20  # A larger file is decoded from its file object.

_MAX_UNBUFFERED_BYTES = 2**18  # Up to this size, creating a buffer costs as much as the read.
_CONCURRENT_DOWNLOADS = 8


class Job(NamedTuple):
    """A file that needs an analysis."""

    location: str
    fingerprint: FileFingerprint  # NO_FINGERPRINT for a URL that has not been requested yet
    k: int
    needs_decode: bool = False  # True if a sampled hash could miss an in-place edit
    content_hash: bytes | None = None
    content: bytes | None = None  # the file's bytes, if a worker cannot open the location


class _DecodedFile(NamedTuple):
    job: Job
    content_hash: bytes
    sample: Sample

    def attach_analysis(self, analysis: Analysis) -> ImageFile:
        job = self.job
        return ImageFile(job.location, job.fingerprint, self.content_hash, job.k, analysis)


type JobResult = bytes | ImageFile | ReadFailure  # The bytes are a content hash.
type Task = Callable[[Sequence[Job], DecodeResources], list[JobResult]]


def hash_files(jobs: Sequence[Job], _resources: DecodeResources) -> list[JobResult]:
    """Return a content hash or a ReadFailure for each of `jobs`, without loading a decoder."""
    return [_run_job(_hash_file, job) for job in jobs]


def index_files(jobs: Sequence[Job], resources: DecodeResources) -> list[JobResult]:
    """Return the results of `analyze_files` for `jobs`, with a `feature_row` for each image."""
    results = analyze_files(jobs, resources)
    images = iter(add_features([result for result in results if isinstance(result, ImageFile)]))
    return [next(images) if isinstance(result, ImageFile) else result for result in results]


def analyze_files(jobs: Sequence[Job], resources: DecodeResources) -> list[JobResult]:
    """Return an ImageFile or a ReadFailure for each of `jobs`, decoding with `resources`.

    Raises:
        ColorcatError: This installation cannot analyze any image. The installation is checked if
            a job fails or `jobs` is empty.
    """
    decode_file = partial(_decode_file, resources=resources)
    results: list[JobResult] = []
    for k, jobs_with_k in groupby(jobs, lambda job: job.k):
        decode_results = [
            job if isinstance(job, ReadFailure) else _run_job(decode_file, job)
            for job in _download_files(list(jobs_with_k))
        ]
        results += _analyze_group(decode_results, k)
    if not jobs or any(isinstance(result, ReadFailure) and result.reason for result in results):
        _check_installation()
    return results


def create_read_failure(job: Job, error: Exception) -> ReadFailure:
    """Return the ReadFailure for an `error` that was raised while reading `job`."""
    reason: str | None
    match error:
        case NotAnImageError() if not has_image_extension(job.location):
            reason = None
        case UnreadableImageError():
            reason = error.reason
        case OSError():
            reason = describe_os_error(error)
        case MemoryError():
            reason = "not enough memory"
        case _:
            reason = str(error) if isinstance(error, ColorcatError) else repr(error)
    is_unreadable = isinstance(error, UnreadableImageError)
    is_permanent = is_unreadable and not isinstance(error, UnavailableImageError)
    return ReadFailure(job.location, job.fingerprint, reason, is_permanent)


def validate_file_header(job: Job, file: BinaryIO) -> None:
    """Raise UnreadableImageError if `job` is not an image or exceeds the size limit.

    The header is read from `file` only if `job.location` has no image extension.
    """
    if not has_image_extension(job.location):
        require_format(job.location, file.read(HEADER_SIZE))
    check_file_size(job.location, job.fingerprint.size)


@cache
def _check_installation() -> None:
    """Analyze a valid JPEG, to distinguish a broken installation from an unreadable file."""
    try:
        Image.linear_gradient("L").convert("RGB").save(file := io.BytesIO(), "JPEG")
        analyze_sample(read_sample(file.getvalue()))
    except Exception as error:
        cause = (isinstance(error, ColorcatError) and error.__cause__) or error
        raise ColorcatError(f"this installation cannot decode any image: {cause!r}") from None


def _run_job[Result](
    process_file: Callable[[Job, BinaryIO], Result], job: Job
) -> Result | ReadFailure:
    try:
        with _open_file(job) as file:
            validate_file_header(job, file)
            return process_file(job, file)
    except Exception as error:  # An error in one file must not abort the batch.
        return create_read_failure(job, error)


def _open_file(job: Job) -> BinaryIO:
    if job.content is not None:
        return io.BytesIO(job.content)
    if job.fingerprint.is_local and 0 < job.fingerprint.size <= _MAX_UNBUFFERED_BYTES:
        with open(job.location, "rb", buffering=0) as file:
            return io.BytesIO(file.readall())
    return open_location(job.location)


def _hash_file(job: Job, file: BinaryIO) -> bytes:
    return compute_content_hash(file, job.location, job.fingerprint.size)


def _decode_file(job: Job, file: BinaryIO, resources: DecodeResources) -> _DecodedFile:
    # The hash must cover the decoded bytes, even if the file has changed since the scan.
    file_size = file.seek(0, io.SEEK_END)
    file.seek(0)
    if file_size <= MAX_IN_MEMORY_BYTES:
        content = file.read(file_size)
        content_hash = compute_content_hash(io.BytesIO(content), job.location, len(content))
        sample = read_sample(content, name=job.location, resources=resources)
    else:
        content_hash = job.content_hash or compute_content_hash(file, job.location, file_size)
        file.seek(0)
        sample = read_sample(file, name=job.location, resources=resources)
        if compute_content_hash(file, job.location, file_size) != content_hash:
            raise UnavailableImageError(job.location, "changed while it was being read")
    return _DecodedFile(job, content_hash, sample)


def _analyze_group(decode_results: list[_DecodedFile | ReadFailure], k: int) -> list[JobResult]:
    """Analyze `decode_results` with `k` colors, retrying each file separately after an error."""
    decoded_files = [file for file in decode_results if isinstance(file, _DecodedFile)]
    try:
        analyses = iter(analyze_samples([file.sample for file in decoded_files], k))
    except Exception as error:
        if len(decode_results) == 1:
            return [create_read_failure(decoded_files[0].job, error)]
        return [result for file in decode_results for result in _analyze_group([file], k)]
    return [
        file if isinstance(file, ReadFailure) else file.attach_analysis(next(analyses))
        for file in decode_results
    ]


def _download_files(jobs: Sequence[Job]) -> Iterator[Job | ReadFailure]:
    """Yield `jobs` in order, downloading the remote files concurrently."""
    if not any(is_url(job.location) for job in jobs):
        yield from jobs
        return
    with ThreadPoolExecutor(_CONCURRENT_DOWNLOADS) as executor:
        yield from executor.map(_download_file, jobs)


def _download_file(job: Job) -> Job | ReadFailure:
    """Return `job`, with `content` downloaded if the file is remote and fits in memory.

    Return a ReadFailure if the download fails.
    """
    if job.content is not None or not is_url(job.location) or split_member(job.location)[1]:
        return job
    try:
        if job.fingerprint == NO_FINGERPRINT:
            job = job._replace(fingerprint=read_fingerprint(job.location))
        file_size = job.fingerprint.size
        if file_size > remote.MIN_SIZE_FOR_HEADER_REQUEST and not has_image_extension(job.location):
            validate_file_header(job, io.BytesIO(remote.download_header(job.location)))
        check_file_size(job.location, file_size)
        if file_size > MAX_IN_MEMORY_BYTES:
            return job
        with remote.download_file(job.location, file_size) as file:
            content = file.read(MAX_IN_MEMORY_BYTES + 1)
    except Exception as error:
        return create_read_failure(job, error)
    return job._replace(content=content) if len(content) <= MAX_IN_MEMORY_BYTES else job
