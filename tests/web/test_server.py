import errno
import os
import re
import shlex
import socket
from pathlib import Path
from unittest.mock import Mock

import httpx
import pytest
from PIL import Image

from colorcat import ColorcatError
from colorcat.web import server
from colorcat.web.auth import get_token_path
from tests.support.server import build_request_head, interrupt_process, run_serve_command


@pytest.fixture
def busy_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_serve_gallery_error_names_busy_port(busy_port):
    with pytest.raises(ColorcatError, match=f"port {busy_port} is in use.*--port"):
        server.serve_gallery(None, port=busy_port)


def test_open_listener_skips_busy_default_port(busy_port, monkeypatch):
    monkeypatch.setattr(server, "DEFAULT_PORT", busy_port)
    with server.open_listener("127.0.0.1", None) as listener:
        assert listener.getsockname()[1] > busy_port


@pytest.mark.parametrize(
    ("error", "reason"),
    [(OSError(errno.EACCES, "no"), "permission denied"), (OSError(-2, "no"), "no such address")],
)
def test_open_listener_error_names_cause(monkeypatch, error, reason):
    monkeypatch.setattr(socket, "create_server", Mock(side_effect=error))
    with pytest.raises(ColorcatError, match=f"cannot listen on 127.0.0.1:80: {reason}"):
        server.open_listener("127.0.0.1", 80)


def test_serve_gallery_prints_enforced_token_on_network(monkeypatch, capsys):
    listener = Mock(getsockname=lambda: ("0.0.0.0", 8642), __enter__=lambda self: self)
    listener.__exit__ = Mock(return_value=None)
    monkeypatch.setattr(server, "open_listener", lambda *_: listener)
    monkeypatch.setattr(server, "create_server", Mock())
    monkeypatch.setattr(server, "create_app", create_app := Mock())

    server.serve_gallery(None, host="0.0.0.0")

    policy = create_app.call_args.args[1]
    assert capsys.readouterr().out == f"http://127.0.0.1:8642/?token={policy.token}\n"
    assert not policy.is_valid_token("")
    assert not policy.allows_originals


def test_serve_gallery_runs_despite_closed_pipe(monkeypatch):
    monkeypatch.setattr(server, "create_server", create_server := Mock())
    monkeypatch.setattr(server, "create_app", Mock())
    monkeypatch.setattr("sys.stderr", Mock(write=Mock(side_effect=BrokenPipeError)))

    server.serve_gallery(None, port=0)

    create_server.return_value.run.assert_called_once()


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
def test_serve_command_stops_on_sigint_during_blocked_read(empty_catalog, image_directory):
    Image.new("RGB", (8, 8)).save(image_path := image_directory / "a.png")
    empty_catalog.index(image_directory, jobs=1)
    image_path.unlink()
    os.mkfifo(image_path)  # A read from a FIFO blocks, like a read from a stalled drive.
    with run_serve_command("--db", empty_catalog.path) as (process, url):
        port, token = re.fullmatch(r"http://127\.0\.0\.1:(\d+)/\?token=(.+)", url).groups()
        auth_headers = {"Authorization": f"Bearer {get_token_path().read_text()}"}
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(build_request_head("GET /api/images/1/picture", token) + b"\r\n")
            status_response = httpx.get(
                f"http://127.0.0.1:{port}/api/status",
                headers=auth_headers,
                trust_env=False,
                timeout=60,
            )
            assert interrupt_process(process) == (
                0,
                "",
                "The gallery is open. Press Ctrl-C to stop.\n",
            )
    assert status_response.json()["images"] == 1


def test_serve_gallery_rejects_missing_directory_without_creating_catalog(tmp_path):
    with pytest.raises(ColorcatError, match="Picutres"):
        server.serve_gallery(tmp_path / "new.db", [str(tmp_path / "Picutres")], port=0)
    assert not any(tmp_path.iterdir())


def test_serve_command_has_absolute_paths_and_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command_line = server.format_serve_command(
        Path("a.db"), ["my photos"], "::1", 81, originals=True, editable=False
    )
    options = ["--db", str(tmp_path / "a.db"), "--port", "81", "--host", "::1", "--originals"]
    assert shlex.split(command_line) == ["colorcat", "serve", str(tmp_path / "my photos"), *options]
