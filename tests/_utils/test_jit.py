import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import colorcat

KERNEL_MODULE = """
from colorcat.demo_constants import FACTOR
from colorcat._utils.jit import kernel

@kernel
def multiply(value):
    return value * FACTOR
"""
PROGRAM = """
import logging, sys
from colorcat.demo_kernel import multiply

logging.basicConfig(level=logging.INFO)
print(multiply(3), "numba.np.linalg" in sys.modules)
"""
# Root ignores file permissions, so a read-only install is simulated at numba's write test.
DENY_WRITES = """
import errno, tempfile
def raise_read_only_error(*args, **kwargs):
    raise OSError(errno.EROFS, "Read-only file system")
tempfile.TemporaryFile = raise_read_only_error
"""
CALL_FROM_KERNEL = """
from colorcat._utils.jit import kernel
from colorcat.demo_kernel import multiply
print(kernel(lambda value: multiply(value) + 1)(5), multiply.stats.cache_hits.total())
"""
COMPILED_STDOUT, CACHED_STDOUT = "6 True\n", "6 False\n"


@pytest.fixture
def package(tmp_path):
    """Return a copy of the package with an empty cache and a kernel that imports a constant."""
    ignore_filter = shutil.ignore_patterns("__pycache__", "static")
    directory = shutil.copytree(
        Path(colorcat.__file__).parent, tmp_path / "colorcat", ignore=ignore_filter
    )
    (directory / "demo_constants.py").write_text("FACTOR = 2\n")
    (directory / "demo_kernel.py").write_text(KERNEL_MODULE)
    return directory


def run_program(package, prelude="", **extra_environment):
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    return subprocess.run(
        [sys.executable, "-B", "-c", prelude + PROGRAM],
        cwd=package.parent,
        env=environment | extra_environment,
        capture_output=True,
        text=True,
        check=True,
    )


def list_cache_files(package):
    return [path for path in package.glob("__pycache__/*") if path.is_file()]


def test_kernel_compiles_once_and_logs_a_notice(package):
    first_result, second_result = run_program(package), run_program(package)

    assert (first_result.stdout, first_result.stderr.count("Compiling")) == (COMPILED_STDOUT, 1)
    assert (second_result.stdout, second_result.stderr) == (CACHED_STDOUT, "")


def test_kernel_calls_cached_kernel(package):
    run_program(package)

    assert run_program(package, CALL_FROM_KERNEL).stdout.startswith("11 1\n")


def test_kernel_recompiles_after_another_module_changes(package):
    run_program(package)
    (package / "demo_constants.py").write_text("FACTOR = 5\n")

    assert run_program(package).stdout == "15 True\n"


def test_kernel_loads_from_read_only_install(package, tmp_path):
    run_program(package)

    assert run_program(package, DENY_WRITES).stdout == CACHED_STDOUT
    assert run_program(package, NUMBA_CACHE_DIR=str(tmp_path / "empty")).stdout == CACHED_STDOUT


def test_kernel_runs_without_cache_directory(package, tmp_path):
    (tmp_path / "file").touch()

    result = run_program(
        package,
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
        NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"),
    )

    assert result.stdout == COMPILED_STDOUT


def test_kernel_recompiles_corrupt_cache_file(package):
    run_program(package)
    (path,) = list_cache_files(package)
    cache_bytes = path.read_bytes()

    for corrupt_bytes in (
        b"",
        cache_bytes[:-99],
        cache_bytes[:900] + bytes(2000) + cache_bytes[2900:],
    ):
        path.write_bytes(corrupt_bytes)
        result = run_program(package)
        assert (result.stdout, result.stderr.count("\n")) == (COMPILED_STDOUT, 1)
    assert run_program(package).stdout == CACHED_STDOUT


def test_kernel_runs_when_disk_is_full(package):
    pytest.importorskip("resource")
    limit_file_size = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"

    assert run_program(package, limit_file_size).stdout == COMPILED_STDOUT
    assert not list_cache_files(package)
