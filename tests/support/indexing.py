"""Images with known palettes, and a test catalog that records which files are read."""

import io
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from colorcat.indexing.availability import summarize_roots
from colorcat.indexing.pipeline import index_sources
from colorcat.storage.column_store import DTYPES, ROW_GROUP_SIZE, derive_row_group
from colorcat.storage.image_repository import ImageRepository
from colorcat.workers import tasks

RED, GREEN, BLUE, GOLD = "#c81e1e", "#1ea03c", "#1e3cc8", "#e6b422"

# A sitecustomize module that makes the decoding of four file names crash or hang.
FAULT_INJECTION_SCRIPT = """
import ctypes, os, resource, sys, traceback

def inject_fault(event, arguments):
    name = os.path.basename(str(arguments[0])) if event == "open" else ""
    if name in ("crash.bmp", "hang.bmp", "killed.bmp", "oom.bmp"):
        if any(frame.name == "analyze_files" for frame in traceback.extract_stack()):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            if name == "killed.bmp":
                os.kill(os.getpid(), 9)
            if name == "crash.bmp":
                os.kill(os.getpid(), 11)
            if name == "oom.bmp":
                os.write(2, b"memory allocation of 8589934592 bytes failed")
            ctypes.PyDLL(None).sleep(600) if name == "hang.bmp" else os.abort()  # with the GIL

sys.addaudithook(inject_fault)
"""


def create_fault_environment(directory):
    """Write FAULT_INJECTION_SCRIPT to `directory`, and return an environment that loads it."""
    (directory / "sitecustomize.py").write_text(FAULT_INJECTION_SCRIPT)
    search_path = os.pathsep.join([str(directory), str(Path(__file__).parents[2])])
    return os.environ | {"PYTHONPATH": search_path}


def encode_solid_bmp(color, size=(8, 6)):
    """Return a BMP of one `color`, whose length in bytes depends only on `size`."""
    file = io.BytesIO()
    Image.new("RGB", size, color).save(file, "BMP")
    return file.getvalue()


def encode_noise_png(seed):
    """Return a small PNG of random pixels, generated from `seed`."""
    file = io.BytesIO()
    pixels = np.random.default_rng(seed).integers(0, 256, (12, 16, 3), np.uint8)
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def write_test_file(path, content):
    """Write `content` (bytes, or the color of a solid BMP) to `path`, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else encode_solid_bmp(content))
    return path


def write_sidecar(path, capture_time):
    path.write_text(
        f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
        <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
        <rdf:Description xmlns:exif="http://ns.adobe.com/exif/1.0/"
            exif:DateTimeOriginal="{capture_time}"/></rdf:RDF></x:xmpmeta>"""
    )
    return path


def edit_keeping_times(path, content):
    original_stat = path.stat()
    while path.stat().st_ctime_ns == original_stat.st_ctime_ns:  # The kernel's clock is coarse.
        write_test_file(path, content)
        os.utime(path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))


def restore_from_copy(directory):
    """Give `directory` and its contents new inodes, keeping names, contents and mtimes."""
    backup_directory = directory.rename(directory.with_name("original"))
    shutil.copytree(backup_directory, directory)
    shutil.rmtree(backup_directory)


def get_nonzero_counts(report):
    """Return the nonzero counts of `report`, except `excluded` and `ignored`."""
    counts = {
        name: len(value) if isinstance(value, list) else value
        for name, value in vars(report).items()
    }
    return {
        name: item_count
        for name, item_count in counts.items()
        if item_count and name not in ("excluded", "ignored")
    }


def wait_until(condition, timeout_seconds=90):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"condition not met in {timeout_seconds} seconds"
        time.sleep(0.02)


def start_python(code, *arguments, **options):
    """Start a Python subprocess that runs `code`, with piped stdout and stderr."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, cwd=Path(__file__).parents[2], **pipes, **options)


def open_repository(path, *, create=True):
    repository = ImageRepository(path)
    try:
        repository.database.open(create=create)
    except BaseException:
        repository.close()
        raise
    return repository


def open_empty_catalog(path):
    """Open a copy of an empty catalog at `path`, which is faster than running the migrations."""
    path.write_bytes(_create_empty_catalog())
    return open_repository(path)


@cache
def _create_empty_catalog():
    with tempfile.TemporaryDirectory() as directory:
        open_repository(path := Path(directory, "catalog.db")).close()
        return path.read_bytes()


def run_sql(repository, script):
    """Run `script` on the database of `repository`, and return the last statement's rows."""
    with closing(sqlite3.connect(repository.database.path, isolation_level=None)) as connection:
        return [connection.execute(statement).fetchall() for statement in script.split(";")][-1]


def list_active_images(repository):
    return repository.read_images(repository.list_ids_by_path())


def list_images_without_ids(repository):
    """Return the active images of `repository` with ids of 0, as ids depend on insertion order."""
    return [replace(image, id=0) for image in list_active_images(repository)]


def assert_catalog_consistent(repository):
    """Assert that the database of `repository` is valid and matches the stored columns."""
    assert run_sql(repository, "PRAGMA integrity_check") == [("ok",)]
    assert run_sql(repository, "PRAGMA foreign_key_check") == []
    images = list_active_images(repository)
    ids = [image.id for image in images]
    columns = repository.read_columns(*DTYPES)
    assert np.flatnonzero(columns["listed"]).tolist() == sorted(ids)
    directories = repository.read_directory_paths(columns["folder"][ids])
    assert directories == [os.path.dirname(image.path).removesuffix("!") for image in images]
    file_ids = [file_id for (file_id,) in run_sql(repository, "SELECT id FROM files")]
    for name, rebuilt_column in rebuild_columns(repository, len(columns["listed"])).items():
        np.testing.assert_array_equal(columns[name][file_ids], rebuilt_column[file_ids], name)


def rebuild_columns(repository, row_count):
    """Derive `row_count` rows of every column from the tables of `repository`, storing nothing."""
    columns = {name: np.zeros(row_count + ROW_GROUP_SIZE, dtype) for name, dtype in DTYPES.items()}
    with repository.database.connect_reader() as connection:
        for first_id in range(0, row_count, ROW_GROUP_SIZE):
            for block in derive_row_group(connection, first_id // ROW_GROUP_SIZE):
                rows = np.frombuffer(block.data, DTYPES[block.name])
                columns[block.name][block.first_id :][: len(rows)] = rows
    return columns


class RecordingPool:
    """A wrapper of a reusable worker pool that records the submitted files."""

    def __init__(self, pool):
        self._pool = pool
        self.hashed_locations, self.decoded_locations = [], []

    def submit(self, batch):
        locations = (
            self.hashed_locations if batch.task is tasks.hash_files else self.decoded_locations
        )
        locations.extend(job.location for job in batch.jobs)
        return self._pool.submit(batch)

    def close(self):
        pass

    def __getattr__(self, name):
        return getattr(self._pool, name)


class IndexHarness:
    """A test catalog in `base_directory`, with accessors that use paths relative to it."""

    def __init__(self, base_directory, pool, catalog_name="catalog.db"):
        self.base_directory, self.pool = base_directory, pool
        self.repository = open_empty_catalog(base_directory / catalog_name)

    def index(self, *paths, **options):
        """Index `paths`, check the catalog's consistency, and return the nonzero counts."""
        self.pool.hashed_locations.clear()
        self.pool.decoded_locations.clear()
        self.report = index_sources(self.repository, paths, **options)
        assert_catalog_consistent(self.repository)
        return get_nonzero_counts(self.report)

    @property
    def read_paths(self):
        return {
            self.to_relative_path(path)
            for path in self.pool.hashed_locations + self.pool.decoded_locations
        }

    @property
    def decoded_paths(self):
        return {self.to_relative_path(path) for path in self.pool.decoded_locations}

    def get_colors(self):
        """Return the highest-weight color of each active image, by relative path."""
        return {path: palette.colors[0].hex for path, palette in self.get_palettes().items()}

    def get_palettes(self):
        return {
            self.to_relative_path(image.path): image.palette
            for image in list_active_images(self.repository)
        }

    def get_roots(self):
        return {self.to_relative_path(root.path): root for root in summarize_roots(self.repository)}

    def get_failure_reasons(self):
        return {
            self.to_relative_path(failure.path): failure.reason for failure in self.report.failed
        }

    def to_relative_path(self, path):
        return path.removeprefix(f"{self.base_directory}{os.sep}").replace(os.sep, "/")


def write_archive(path, members):
    """Write `members`, which are (name, content) pairs, to an archive at `path`."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members:
                archive.writestr(name, content)
    else:
        with tarfile.open(path, "w:" + path.suffix[1:].replace("tar", "")) as archive:
            for name, content in members:
                tar_info = tarfile.TarInfo(name)
                tar_info.size = len(content)
                archive.addfile(tar_info, io.BytesIO(content))
    return path


def unplug_drive(directory, *, leave_mount_point=False):
    """Simulate unplugging the drive at `directory`, and return a function that reconnects it.

    If `leave_mount_point` is True, an empty directory remains.
    """
    hidden_path = directory.rename(directory.with_name(f".{directory.name}-unplugged"))
    if leave_mount_point:
        directory.mkdir()
    return lambda: hidden_path.replace(directory)
