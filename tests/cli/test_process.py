"""Tests that run the command in a subprocess."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

COMMAND = sys.executable, "-m", "colorcat"


@pytest.mark.parametrize("arguments", [["list"], ["list", "--csv"], ["--version"], ["--help"]])
def test_broken_pipe_exits_silently(library, arguments, monkeypatch):
    monkeypatch.setenv("COLORCAT_DB", str(library.db))
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    process = subprocess.run([*COMMAND, *arguments], stdout=write_fd, stderr=subprocess.PIPE)
    os.close(write_fd)
    assert (process.returncode, process.stderr) == (0, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_full_disk_prints_one_line(library, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with open("/dev/full", "wb") as full_device:
        process = subprocess.run(
            [*COMMAND, "list", "--db", library.db], stdout=full_device, stderr=subprocess.PIPE
        )
    assert (process.returncode, process.stderr) == (1, b"colorcat: no space left on device\n")


@pytest.mark.skipif(os.name != "posix", reason="needs a file size limit")
def test_truncated_csv_fails_with_unbuffered_stdout(library, tmp_path, monkeypatch):
    import resource

    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # The limit would truncate .pyc files too.
    with (tmp_path / "list.csv").open("wb") as file:
        process = subprocess.run(
            [*COMMAND, "list", "--csv", "--db", library.db],
            stdout=file,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
        )
    assert (tmp_path / "list.csv").stat().st_size == 500
    assert (process.returncode, process.stderr) == (1, b"colorcat: file too large\n")


def test_classify_reads_image_from_stdin(library):
    process = subprocess.run(
        [*COMMAND, "classify", "-", "--palette", "red, green, blue", "--json"],
        input=(library.directory / "green/2.png").read_bytes(),
        capture_output=True,
    )
    assert [result["label"] for result in json.loads(process.stdout)] == ["green"]


def test_help_imports_no_heavy_library():
    program = (
        "import sys; from colorcat.cli.main import run_command_line as run;"
        "run(['--help']); run(['list', '--help']);"
        "assert not {'numpy', 'PIL', 'rich', 'sqlalchemy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
@pytest.mark.parametrize(("redirection", "expected"), [(">&-", b""), ("2>&-", b"[]\n")])
def test_closed_standard_stream_is_ignored(library, redirection, expected):
    command_line = *COMMAND, "list", "--color", "pink", "--json", "--db", library.db
    process = subprocess.run(
        ["sh", "-c", f'"$@" {redirection}', "sh", *command_line], capture_output=True
    )
    assert (process.returncode, process.stdout) == (0, expected)


INTERRUPT_AT_IMPORT = """
import signal, sys, threading, time, weakref

def send_sigint(*_):
    signal.raise_signal(signal.SIGINT)

def raise_import_error():
    try:
        send_sigint()
    except KeyboardInterrupt:
        pass
    raise ImportError("cannot load")

def send_in_callback():
    weakref.finalize(set(), send_sigint)
    for _ in range(3000):
        time.sleep(0.01)

def send_during_hook():
    def start_late(timer):
        del threading.Timer.start
        timer.start()
        time.sleep(0.1)

    threading.Timer.start = start_late
    send_in_callback()

trigger, module = globals()[sys.argv.pop()], sys.argv.pop()
sys.addaudithook(lambda event, details: event == "import" and details[0] == module and trigger())
from colorcat.__main__ import main
main()
"""


@pytest.mark.parametrize("module", ["click", "numpy"])
@pytest.mark.parametrize(
    "trigger", ["send_sigint", "raise_import_error", "send_in_callback", "send_during_hook"]
)
def test_sigint_during_import_exits_silently(module, trigger):
    command_line = sys.executable, "-c", INTERRUPT_AT_IMPORT, "list", module, trigger
    process = subprocess.run(command_line, capture_output=True)
    assert (process.returncode, process.stderr.strip()) == (130, b"")


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_palette_reads_image_from_stdin(red_image_path, name):
    with open(red_image_path, "rb") as image_file:
        process = subprocess.run(
            [*COMMAND, "palette", name], input=image_file.read(), capture_output=True
        )
    assert (process.returncode, process.stdout[:7]) == (0, b"#c81e1e")


def test_queries_import_no_compiler_or_decoder(library, red_image_path, monkeypatch):
    monkeypatch.setenv("COLORCAT_DB", str(library.db))
    queries = [
        ["list"],
        ["search", "red"],
        ["cluster"],
        ["stats"],
        ["similar", red_image_path],
        ["similar", "264653-2a9d8f"],
    ]
    program = f"""
import sys
from colorcat.cli.main import run_command_line
for query in {queries!r}:
    assert run_command_line(query) == 0
    assert not {{'numba', 'PIL', 'scipy', 'alembic'}} & set(sys.modules), query
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_palette_imports_no_database_or_validation_library(red_image_path):
    program = (
        "import sys; from colorcat.cli.main import run_command_line as run;"
        "assert run(sys.argv[1:]) == 0;"
        "assert not {'sqlalchemy', 'pydantic', 'colorcat.workers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, "palette", red_image_path], check=True)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_watch_reports_changes_until_sigint(red_image_path, tmp_path):
    (tmp_path / "photos").mkdir()
    command_line = (
        *COMMAND,
        "index",
        tmp_path / "photos",
        "--watch",
        "--json",
        "--db",
        tmp_path / "my.db",
    )
    with subprocess.Popen(
        command_line, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as watch_process:
        try:
            first_report = json.loads(watch_process.stdout.readline())
            shutil.copy(red_image_path, tmp_path / "photos")
            second_report = json.loads(watch_process.stdout.readline())
        finally:
            watch_process.send_signal(signal.SIGINT)
        assert (first_report["added"], second_report["added"], watch_process.wait()) == (0, 1, 130)
        assert b"Traceback" not in watch_process.stderr.read()
