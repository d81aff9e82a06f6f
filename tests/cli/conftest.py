import json
import os
from dataclasses import dataclass

import pytest

from colorcat.cli.main import run_command_line
from tests.support.workers import reuse_worker  # noqa: F401 (fixture)


@dataclass
class CommandResult:
    status: int
    stdout: bytes
    stderr: str

    @property
    def json(self):
        assert self.status == 0, self.stderr
        return json.loads(self.stdout)

    @property
    def rows(self):
        assert self.status == 0, self.stderr
        return [line.split("\t") for line in os.fsdecode(self.stdout).splitlines()]


@pytest.fixture
def run_cli(library, tmp_path, monkeypatch, capsysbinary):
    """Return a function that runs a command line in this process and returns a `CommandResult`.

    The working directory is `tmp_path`, and the default catalog is `library.db`.
    """
    monkeypatch.setenv("COLORCAT_DB", str(library.db))
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        status = run_command_line(list(map(str, arguments)))
        stdout, stderr = capsysbinary.readouterr()
        return CommandResult(status, stdout, stderr.decode())

    return run_command


@pytest.fixture
def red_image_path(library):
    return library.path("red/0.png")
