from concurrent.futures import Future

import pytest

from colorcat.sources.fingerprint import FileFingerprint
from colorcat.workers.dispatcher import BATCHES_PER_WORKER, Dispatcher
from colorcat.workers.tasks import Job, analyze_files


class ImmediatePool:
    size = 4
    in_flight_count = max_in_flight = 0

    def submit(self, batch):
        self.in_flight_count += 1
        self.max_in_flight = max(self.max_in_flight, self.in_flight_count)
        future = Future()
        future.set_result([b"done"] * len(batch.jobs))
        return future

    def get_results(self, future):
        self.in_flight_count -= 1
        return future.result()


@pytest.mark.parametrize(
    ("job_count", "file_size", "expected_batch_count"),
    [(5000, 1000, BATCHES_PER_WORKER * ImmediatePool.size), (5, 1000, 1), (5, 3_000_000, 5)],
)
def test_dispatcher_runs_each_job_once_with_bounded_batches(
    job_count, file_size, expected_batch_count
):
    dispatcher, finished_locations = Dispatcher(pool := ImmediatePool(), analyze_files), []
    for job_index in range(job_count):
        dispatcher.add_job(analyze_files, Job(f"/{job_index}", FileFingerprint(file_size, 0), 16))
    while dispatcher.is_busy:
        finished_locations += [job.location for job, _ in dispatcher.collect_results()]

    assert sorted(finished_locations) == sorted(f"/{job_index}" for job_index in range(job_count))
    assert pool.max_in_flight == expected_batch_count
