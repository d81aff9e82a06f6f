import io
import os
import sys
import threading

import pytest

from colorcat.api.palettes import open_image_source
from colorcat.errors import UnavailableImageError
from colorcat.imaging import limits
from colorcat.sources.opening import open_location


def read_source(path):
    with open_image_source(path) as (file, _):
        return file.read()


def test_open_image_source_reads_named_pipe_only_with_writer(tmp_path, monkeypatch):
    os.mkfifo(pipe_path := tmp_path / "a.png")
    threading.Timer(0.05, pipe_path.write_bytes, [bytes(200_000)]).start()
    assert read_source(pipe_path) == bytes(200_000)

    monkeypatch.setattr(limits, "_PIPE_TIMEOUT_SECONDS", 0.05)
    with pytest.raises(UnavailableImageError, match="nothing is writing"):
        read_source(pipe_path)


def test_open_image_source_reads_process_substitution():
    read_fd, write_fd = os.pipe()
    os.write(write_fd, b"piped")
    os.close(write_fd)

    assert read_source(f"/dev/fd/{read_fd}") == b"piped"
    os.close(read_fd)


def test_open_image_source_reads_stdin(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"piped")))

    assert read_source("/dev/stdin") == b"piped"


@pytest.mark.parametrize(
    ("name", "reason"),
    [("none.jpg", "no such file"), ("none.zip!/a", "no such"), ("", "directory")],
)
def test_open_location_reports_failure_reason(tmp_path, name, reason):
    with pytest.raises(UnavailableImageError, match=reason):
        open_location(os.path.join(tmp_path, name))
