import os
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from numba.core.registry import CPUDispatcher

from colorcat._utils.jit import kernel
from colorcat._utils.progress import compilation_progress
from colorcat.sources.fingerprint import NO_FINGERPRINT
from colorcat.workers.dispatcher import Dispatcher
from colorcat.workers.pool import ProcessPool
from colorcat.workers.tasks import Job, index_files
from colorcat.workers.warmup import STAGES, run_stage
from colorcat.workers.worker import Batch, CompilationRequiredError


def get_search_path(jobs, resources):
    return sys.path


def test_pool_ignores_a_path_object_in_sys_path(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [tmp_path / "ignored", str(tmp_path / "used"), *sys.path])

    with closing(ProcessPool(1)) as pool:
        search_path = pool.submit(Batch(get_search_path, [], 60)).result()
    assert str(tmp_path / "used") in search_path
    assert str(tmp_path / "ignored") not in search_path


def wait_for_both_workers(directory):
    """Create a PID file in `directory`, and block until two workers have created one."""
    Path(directory, str(os.getpid())).touch()
    while len(list(Path(directory).glob("[0-9]*"))) < 2:
        time.sleep(0.01)


def compile_kernel(jobs, resources):
    return [kernel(eval("lambda: 7"))()]


def test_batch_compiles_only_if_allowed():
    with closing(ProcessPool(1)) as pool:
        with pytest.raises(CompilationRequiredError):
            pool.submit(Batch(compile_kernel, [], 60, may_compile=False)).result()
        assert pool.submit(Batch(compile_kernel, [], 60)).result() == [7]


def test_dispatcher_resubmits_batch_after_warmup_stages():
    job, progress_calls, results = Job("a.jpg", NO_FINGERPRINT, 1), [], []
    with (
        closing(ProcessPool(1)) as pool,
        compilation_progress.set(lambda *counts: progress_calls.append(counts)),
    ):
        dispatcher = Dispatcher(pool, compile_kernel)
        dispatcher.add_job(compile_kernel, job)
        while dispatcher.is_busy:
            results += dispatcher.collect_results()
    assert results == [(job, 7)]
    assert progress_calls[-1] == (len(STAGES), len(STAGES))


def list_loaded_kernels(_jobs, _resources):
    return {
        f"{value.__name__} {signature}"
        for module_name, module in list(sys.modules.items())
        if module_name.startswith("colorcat.")
        for value in list(vars(module).values())
        if isinstance(value, CPUDispatcher)
        for signature in value.signatures
    }


def test_warmup_stages_load_every_kernel_that_indexing_needs(sample_directory):
    with closing(ProcessPool(1)) as pool:
        for stage in STAGES:
            pool.submit(Batch(partial(run_stage, stage), [], 60)).result()
        kernels_after_warmup = pool.submit(Batch(list_loaded_kernels, [], 60)).result()
        jobs = [Job(str(path), NO_FINGERPRINT, 16) for path in sample_directory.glob("*.jpg")]
        assert all(
            image.feature_row for image in pool.submit(Batch(index_files, jobs, 60)).result()
        )
        kernels_after_indexing = pool.submit(Batch(list_loaded_kernels, [], 60)).result()
    assert kernels_after_warmup
    assert set(kernels_after_indexing) == set(kernels_after_warmup)


def simulate_huge_decode(arguments, resources):
    wait_for_both_workers(arguments[0])
    with resources.lock:
        start_time = time.time()
        time.sleep(0.2)
        return [(start_time, time.time())]


def test_pool_serializes_huge_decodes(tmp_path):
    with closing(ProcessPool(2)) as pool:
        futures = [pool.submit(Batch(simulate_huge_decode, [tmp_path], 60)) for _ in range(2)]
        first_interval, second_interval = sorted(future.result()[0] for future in futures)
    assert first_interval[1] <= second_interval[0]
