"""Index runs under signals, worker crashes, a full disk and concurrent writers."""

import os
import signal
from contextlib import closing

import psutil
import pytest

from colorcat.errors import CatalogError, ColorcatError
from colorcat.indexing import pipeline
from colorcat.indexing.pipeline import index_sources
from colorcat.storage.writer import CatalogWriter
from colorcat.workers import dispatcher
from colorcat.workers.pool import ProcessPool
from colorcat.workers.tasks import index_files
from colorcat.workers.worker import Batch
from tests.support.indexing import (
    BLUE,
    GOLD,
    assert_catalog_consistent,
    encode_noise_png,
    encode_solid_bmp,
    get_nonzero_counts,
    list_active_images,
    open_repository,
    start_python,
    wait_until,
    write_test_file,
)

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals and resource limits")

# Like most users' scripts, it has no `if __name__ == "__main__"` guard.
INDEX_SCRIPT = """
import sys, colorcat
try:
    colorcat.Catalog.open(sys.argv[1]).index(sys.argv[2:], jobs=2)
except KeyboardInterrupt:
    sys.exit(130)
print(*sorted({"numba", "alembic", "fsspec", "PIL.Image"} & set(sys.modules)))
"""


def have_exited(processes):
    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(is_alive, processes))


@pytest.fixture
def hung_index(harness, root_directory, fault_environment):
    """Yield an index process that has committed three images and is blocked on another file."""
    large_image = encode_solid_bmp(GOLD, (900, 900))  # too large to share a batch
    write_test_file(root_directory.parent / "z/hang.bmp", large_image)
    arguments = harness.repository.database.path, root_directory, root_directory.parent / "z"
    with start_python(
        INDEX_SCRIPT, *arguments, env=fault_environment, start_new_session=True
    ) as process:
        try:
            wait_until(lambda: len(list_active_images(harness.repository)) == 3)
            process.workers = psutil.Process(process.pid).children(recursive=True)
            yield process
        finally:
            process.kill()
            for worker in getattr(process, "workers", ()):
                if not have_exited([worker]):
                    worker.kill()


def test_index_exits_silently_on_sigint_and_keeps_commits(harness, hung_index):
    with pytest.raises(CatalogError, match="another colorcat is writing"):
        harness.index()
    os.killpg(hung_index.pid, signal.SIGINT)

    assert hung_index.communicate(timeout=20) == ("", "")
    assert hung_index.returncode == 130
    wait_until(lambda: have_exited(hung_index.workers))
    assert harness.index() == {"unchanged": 3, "added": 1}


def test_index_leaves_no_worker_or_lock_after_sigkill(harness, hung_index):
    hung_index.kill()

    wait_until(lambda: have_exited(hung_index.workers), timeout_seconds=20)
    assert hung_index.communicate() == ("", "")
    assert harness.index() == {"unchanged": 3, "added": 1}


def test_index_keeps_commits_after_random_sigkills(harness, tmp_path):
    code = (
        "import pathlib, sys, tests.indexing.kill_loop as k; k.main(pathlib.Path(sys.argv[1]), 25)"
    )
    with start_python(code, tmp_path / "kills") as process:
        _, stderr = process.communicate()
    assert process.returncode == 0, stderr


def test_index_leaves_consistent_catalog_when_disk_is_full(harness, root_directory):
    harness.index(root_directory)
    for seed in range(200):
        write_test_file(root_directory / f"{seed}.png", encode_noise_png(seed))
    db = harness.repository.database.path
    limit_script = (
        f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, [{db.stat().st_size}] * 2)"
    )

    with start_python(limit_script + INDEX_SCRIPT, db) as process:
        _, stderr = process.communicate()
    assert "CatalogError" in stderr
    assert "full" in stderr.splitlines()[-1]
    assert_catalog_consistent(harness.repository)
    harness.index()
    assert len(harness.get_colors()) == 203


def test_unchanged_rescan_imports_no_slow_modules(harness, root_directory):
    write_test_file(root_directory / "notes.txt", b"text")
    write_test_file(root_directory / "empty.jpg", b"")
    harness.index(root_directory)

    with start_python(INDEX_SCRIPT, harness.repository.database.path) as process:
        assert process.communicate() == ("\n", "")


def test_parent_imports_no_numba_for_new_moved_and_copied_images(harness, root_directory):
    db = harness.repository.database.path

    def index_in_subprocess():
        with start_python(INDEX_SCRIPT, db, root_directory) as process:
            assert process.communicate() == ("\n", "")
        assert_catalog_consistent(harness.repository)
        return len(harness.get_colors())

    assert index_in_subprocess() == 3
    (root_directory / "red.bmp").rename(root_directory / "moved.bmp")
    write_test_file(root_directory / "copy-of-blue.bmp", BLUE)
    assert index_in_subprocess() == 4


def create_batch_with_short_hang(task, jobs):
    """Return a batch of `task` and `jobs` that times out early only if it decodes hang.bmp."""
    return Batch(task, jobs, 2 if task is index_files and "hang.bmp" in str(jobs) else 60)


def test_index_records_decoder_crash_and_timeout_as_permanent_failures(
    root_directory, tmp_path, fault_environment, monkeypatch, capfd, shared_pool
):
    write_test_file(root_directory / "crash.bmp", GOLD)
    write_test_file(root_directory / "copy-of-blue.bmp", BLUE)
    monkeypatch.syspath_prepend(fault_environment["PYTHONPATH"].split(os.pathsep)[0])
    with closing(open_repository(tmp_path / "catalog.db")) as repository:
        assert get_nonzero_counts(index_sources(repository, [root_directory], jobs=2)) == {
            "added": 4,
            "failed": 1,
        }
        write_test_file(root_directory / "hang.bmp", encode_noise_png(1))
        write_test_file(root_directory / "fine.png", encode_noise_png(2))
        monkeypatch.setattr(dispatcher, "create_batch", create_batch_with_short_hang)
        report = index_sources(repository, jobs=1)

        assert get_nonzero_counts(report) == {"added": 1, "unchanged": 4, "failed": 2}
        reasons = [failure.reason for failure in report.failed]
        assert reasons == ["crashed the decoder", "took more than 2 seconds to read"]
        monkeypatch.setattr(dispatcher.Dispatcher, "add_job", None)
        assert index_sources(repository).failed == report.failed
    assert capfd.readouterr().err == ""


def test_index_records_no_failure_when_workers_cannot_start(root_directory, tmp_path, monkeypatch):
    exit_script = b"import os, sys\nif 'workers.worker' in str(sys.orig_argv): os._exit(1)"
    monkeypatch.syspath_prepend(
        write_test_file(tmp_path / "broken/sitecustomize.py", exit_script).parent
    )

    with closing(open_repository(tmp_path / "catalog.db")) as repository:
        with pytest.raises(ColorcatError, match="exit repeatedly"):
            index_sources(repository, [root_directory], jobs=1)
        assert repository.list_failures() == []


def test_workers_import_nothing_from_working_directory(
    root_directory, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(
        write_test_file(root_directory / "xxhash.py", b"raise SystemExit('imported')").parent
    )

    with closing(open_repository(tmp_path / "catalog.db")) as repository:
        assert get_nonzero_counts(index_sources(repository, ["."], jobs=1)) == {
            "added": 3,
            "skipped": 1,
        }
    assert capfd.readouterr().err == ""


def test_worker_does_not_receive_sigint_during_startup(harness, root_directory, tmp_path):
    interrupt_script = (
        b"import os, sys\nif 'workers.worker' in str(sys.orig_argv): os.killpg(os.getppid(), 2)"
    )
    directory = write_test_file(tmp_path / "early/sitecustomize.py", interrupt_script).parent

    environment = os.environ | {"PYTHONPATH": str(directory)}
    code = "import signal; signal.signal(2, lambda *_: None)" + INDEX_SCRIPT
    db = harness.repository.database.path
    with start_python(code, db, root_directory, env=environment, start_new_session=True) as process:
        assert process.communicate()[1] == ""
    assert len(harness.get_colors()) == 3


def test_commit_completes_before_sigint_is_raised(harness, root_directory, monkeypatch, request):
    def interrupted_save(writer, images, save=CatalogWriter.save_images):
        signal.raise_signal(signal.SIGINT)
        return save(writer, images)

    original_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, original_handler))
    monkeypatch.setattr(CatalogWriter, "save_images", interrupted_save)

    with pytest.raises(KeyboardInterrupt):
        harness.index(root_directory)
    assert harness.get_colors()


def test_index_retries_file_after_worker_runs_out_of_memory(
    harness, root_directory, fault_environment, monkeypatch
):
    write_test_file(root_directory / "killed.bmp", GOLD)
    write_test_file(root_directory / "oom.bmp", encode_noise_png(0))
    with monkeypatch.context() as patch:
        patch.syspath_prepend(fault_environment["PYTHONPATH"].split(os.pathsep)[0])
        patch.setattr(pipeline, "ProcessPool", ProcessPool)
        assert harness.index(root_directory, jobs=1) == {"added": 3, "failed": 2}

    assert all("memory" in reason for reason in harness.get_failure_reasons().values())
    assert harness.index() == {"added": 2, "unchanged": 3}


def test_index_records_no_failure_when_installation_is_broken(
    root_directory, tmp_path, monkeypatch
):
    broken_import_script = b"import sys; sys.modules['colorcat.analysis.pipeline'] = None"
    monkeypatch.syspath_prepend(
        write_test_file(tmp_path / "broken/sitecustomize.py", broken_import_script).parent
    )

    with closing(open_repository(tmp_path / "catalog.db")) as repository:
        with pytest.raises(ColorcatError, match="cannot decode any image"):
            index_sources(repository, [root_directory], jobs=1)
        assert repository.list_failures() == []


DAEMON_SCRIPT = """
import _multiprocessing, multiprocessing, sys, colorcat

def index():
    _multiprocessing.SemLock = None
    print(colorcat.Catalog.open(sys.argv[1]).index(sys.argv[2], jobs=1).added, flush=True)

(process := multiprocessing.get_context("fork").Process(target=index, daemon=True)).start()
process.join()
"""


def test_index_runs_in_daemon_process_without_shared_memory(harness, root_directory):
    with start_python(DAEMON_SCRIPT, harness.repository.database.path, root_directory) as process:
        assert process.communicate() == ("3\n", "")
