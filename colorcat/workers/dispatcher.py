"""Submitting jobs to a pool in batches, and isolating a file that crashes or hangs a worker."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from functools import partial

from colorcat._utils.progress import compilation_progress, log_compilation_notice
from colorcat.errors import ColorcatError
from colorcat.sources.locations import is_url
from colorcat.storage.records import ReadFailure
from colorcat.workers.pool import WorkerDiedError, WorkerPool
from colorcat.workers.tasks import Job, JobResult, Task, analyze_files, hash_files
from colorcat.workers.worker import Batch, CompilationRequiredError
lazy from colorcat.workers.warmup import STAGES, run_stage

MAX_BATCH_FILES = 128
MAX_BATCH_BYTES = 32 * 2**20
BATCHES_PER_WORKER = 3  # in flight, so that no worker idles while the caller commits
BASE_TIMEOUT_SECONDS = 45.0  # per batch, plus one second per megabyte

_MIN_BATCH_BYTES = 2 * 2**20  # 8 small files, to amortize a batch's 3 ms of overhead
_MAX_BATCH_DOWNLOADS = 16
_MAX_QUEUED_CONTENT_BYTES = 32 * 2**20  # of queued archive members, which are in memory
_DOWNLOAD_TIMEOUT_FACTOR = 10
_POLL_INTERVAL_SECONDS = 0.2


class Dispatcher:
    """A job queue that keeps a bounded number of batches in flight on `pool`."""

    def __init__(self, pool: WorkerPool, analysis_task: Task) -> None:
        self._pool = pool
        self._hash_queue = _TaskQueue(hash_files)
        self._analysis_queue = _TaskQueue(analysis_task)
        self._retry_queue: deque[tuple[Task, Job]] = deque()  # from batches whose worker died
        self._batches_in_flight: dict[Future[list[JobResult]], Batch] = {}
        self._may_compile = False  # until a batch reports that the kernel cache is incomplete

    @property
    def is_full(self) -> bool:
        """True if the caller should collect results before adding more jobs."""
        queued_cost = self._hash_queue.total_cost + self._analysis_queue.total_cost
        return (
            queued_cost >= 2 * self._max_in_flight * MAX_BATCH_BYTES
            or self._analysis_queue.content_bytes >= _MAX_QUEUED_CONTENT_BYTES
        )

    @property
    def is_busy(self) -> bool:
        """True if any job is queued or in flight."""
        return any(
            (self._batches_in_flight, self._retry_queue, self._hash_queue, self._analysis_queue)
        )

    @property
    def _max_in_flight(self) -> int:
        return BATCHES_PER_WORKER * self._pool.size

    def add_job(self, task: Task, job: Job) -> None:
        """Queue `job` for `task`, which is `hash_files` or the analysis task."""
        (self._hash_queue if task is hash_files else self._analysis_queue).add_job(job)

    def collect_results(self) -> Iterator[tuple[Job, JobResult]]:
        """Submit queued jobs, wait up to the poll interval, and yield the finished jobs.

        Raises:
            ColorcatError: The workers fail even on a batch without jobs.
        """
        if self._retry_queue and not self._batches_in_flight:
            task, job = self._retry_queue.popleft()
            yield job, self._retry_in_isolation(task, job)
        self._submit_batches()
        for future in wait(self._batches_in_flight, _POLL_INTERVAL_SECONDS, FIRST_COMPLETED).done:
            batch = self._batches_in_flight.pop(future)
            try:
                yield from zip(batch.jobs, self._pool.get_results(future), strict=True)
            except WorkerDiedError:
                self._retry_queue.extend((batch.task, job) for job in batch.jobs)
            except CompilationRequiredError:
                if not self._may_compile:
                    self._compile_kernels()
                self._submit_batch(batch)

    def _compile_kernels(self) -> None:
        """Compile the kernels in parallel on the workers, which share the kernel cache."""
        self._may_compile = True
        log_compilation_notice()
        batches = (create_batch(partial(run_stage, stage), []) for stage in STAGES)
        # If a stage fails, the first batch that needs its kernels compiles them.
        pending_futures = {self._pool.submit(batch) for batch in batches}
        while pending_futures and self._pool.size:
            pending_futures = wait(pending_futures, _POLL_INTERVAL_SECONDS).not_done
            compilation_progress.get()(len(STAGES) - len(pending_futures), len(STAGES))

    def _submit_batch(self, batch: Batch) -> None:
        batch = batch._replace(may_compile=self._may_compile)
        self._batches_in_flight[self._pool.submit(batch)] = batch

    def _submit_batches(self) -> None:
        max_in_flight = self._max_in_flight
        while len(self._batches_in_flight) < max_in_flight and not self._retry_queue:
            # Hashing runs just far enough ahead to fill the analysis batches.
            is_analysis_queue_full = (
                self._analysis_queue.total_cost >= max_in_flight * MAX_BATCH_BYTES
            )
            should_hash = self._hash_queue and not is_analysis_queue_full
            queue = self._hash_queue if should_hash else self._analysis_queue
            if not queue:
                break
            self._submit_batch(queue.pop_batch(max_in_flight))

    def _retry_in_isolation(self, task: Task, job: Job) -> JobResult:
        """Run `task` on `job` with no other batch in flight, to attribute a failure to `job`."""
        batch, start_time = create_batch(task, [job]), time.monotonic()
        try:
            return self._run_batch(batch)[0]
        except WorkerDiedError as error:
            has_crashed = error.has_crashed
            has_timed_out = time.monotonic() - start_time >= batch.timeout_seconds
        if not self._can_complete(create_batch(analyze_files, [])):
            raise ColorcatError("the worker processes exit repeatedly; check that memory is free")
        if has_crashed:
            reason, is_permanent = "crashed the decoder", True
        elif has_timed_out:
            reason = f"took more than {batch.timeout_seconds:.0f} seconds to read"
            # If the file can be hashed, the decoder hung and the disk did not.
            hash_batch = create_batch(hash_files, [job])
            is_permanent = not is_url(job.location) and self._can_complete(hash_batch)
        else:
            reason = "its worker aborted or was killed, perhaps for lack of memory"
            is_permanent = False
        return ReadFailure(job.location, job.fingerprint, reason, is_permanent)

    def _can_complete(self, batch: Batch) -> bool:
        with suppress(WorkerDiedError):
            self._run_batch(batch)
            return True
        return False

    def _run_batch(self, batch: Batch) -> list[JobResult]:
        future = self._pool.submit(batch)
        while not wait([future], _POLL_INTERVAL_SECONDS).done and self._pool.size:
            pass  # Reading `size` raises if the connection to a cluster is lost.
        return self._pool.get_results(future)


def create_batch(task: Task, jobs: list[Job]) -> Batch:
    """Return a batch of `jobs` for `task`, with a longer timeout for large files and URLs."""
    timeout_seconds = BASE_TIMEOUT_SECONDS + sum(job.fingerprint.size for job in jobs) / 1e6
    if any(is_url(job.location) for job in jobs):
        timeout_seconds *= _DOWNLOAD_TIMEOUT_FACTOR
    return Batch(task, jobs, timeout_seconds)


class _TaskQueue:
    """The queued jobs of one task.

    A job's cost is its size, clamped to [MAX_BATCH_BYTES // max_files, MAX_BATCH_BYTES].
    """

    def __init__(self, task: Task) -> None:
        self.total_cost = 0
        self.content_bytes = 0  # the total length of `Job.content`
        self._task = task
        self._jobs_with_costs: deque[tuple[Job, int]] = deque()

    def __len__(self) -> int:
        return len(self._jobs_with_costs)

    def add_job(self, job: Job) -> None:
        is_download = job.content is None and is_url(job.location)
        max_files = _MAX_BATCH_DOWNLOADS if is_download else MAX_BATCH_FILES
        cost = min(max(job.fingerprint.size, MAX_BATCH_BYTES // max_files), MAX_BATCH_BYTES)
        self._jobs_with_costs.append((job, cost))
        self.total_cost += cost
        self.content_bytes += len(job.content or b"")

    def pop_batch(self, batch_count: int) -> Batch:
        """Dequeue at least one job, up to a cost of `total_cost` divided by `batch_count`.

        The limit shrinks with the queue to balance the load, but stays between _MIN_BATCH_BYTES
        and MAX_BATCH_BYTES.
        """
        remaining_cost = min(max(self.total_cost / batch_count, _MIN_BATCH_BYTES), MAX_BATCH_BYTES)
        jobs: list[Job] = []
        while self._jobs_with_costs and (not jobs or self._jobs_with_costs[0][1] <= remaining_cost):
            job, cost = self._jobs_with_costs.popleft()
            jobs.append(job)
            remaining_cost -= cost
            self.total_cost -= cost
            self.content_bytes -= len(job.content or b"")
        return create_batch(self._task, jobs)
