"""Error responses from a mock server on loopback, which acts as both an HTTP server and S3."""

import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from colorcat.sources import remote
from tests.support.s3 import use_s3_endpoint

DEFAULT_RETRY_DELAYS = list(remote.RETRY_DELAYS_SECONDS)


class ErrorHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.methods.append(self.command)
        status, code, headers = self.server.response
        body = f"<Error><Code>{code}</Code><Message>text</Message></Error>".encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """Yield a mock server that sends `response`, a tuple of status, S3 error code and headers.

    The `delays` attribute records the duration of each mocked sleep.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), ErrorHandler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.methods, server.delays = [], []
        clock = SimpleNamespace(monotonic=lambda: sum(server.delays), sleep=server.delays.append)
        monkeypatch.setattr(remote, "time", clock)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        with use_s3_endpoint(server.url):
            yield server
        server.shutdown()


@pytest.fixture(params=["http", "s3"])
def url(request, server):
    return f"{server.url}/a.png" if request.param == "http" else "s3://bucket/a.png"


@pytest.mark.parametrize(
    ("status", "code", "message", "request_count"),
    [
        (503, "SlowDown", "throttling", 4),
        (500, "InternalError", "answered 500", 4),
        (400, "RequestTimeout", "timed out", 4),
        (400, "ExpiredToken", "token has expired", 1),
        (403, "InvalidObjectState", "Glacier", 1),
        (403, "AccessDenied", "access denied", 1),
        (404, "NoSuchKey", "not found", 1),
    ],
)
def test_download_reports_s3_error(server, status, code, message, request_count):
    server.response = status, code, {}

    with pytest.raises(OSError, match=message):
        remote.download_file("s3://bucket/a.png", 100)
    assert server.methods == ["GET"] * request_count


@pytest.mark.parametrize(("status", "message"), [(503, "throttling"), (400, "may have expired")])
def test_fetch_info_reports_s3_error_that_has_no_body(server, status, message):
    server.response = status, "", {}

    with pytest.raises(OSError, match=message):
        remote.fetch_info("s3://bucket/a.png")


def test_fetch_info_makes_four_attempts(server, url):
    server.response = 500, "InternalError", {}

    with pytest.raises(OSError, match="answered 500"):
        remote.fetch_info(url)
    assert server.methods.count("HEAD") == 4


@pytest.mark.parametrize(
    ("retry_after", "expected_delays"),
    [
        ("1", [1, 1, 2]),
        ("10", [10, 10]),
        ("3600", []),
        ("9" * 400, []),
        ("soon", DEFAULT_RETRY_DELAYS),
        ("Sun, 06 Nov 1994 08:49:37 GMT", DEFAULT_RETRY_DELAYS),
    ],
    ids=lambda value: str(value)[:12],
)
def test_download_honors_retry_after_until_deadline(server, url, retry_after, expected_delays):
    server.response = 429, "TooManyRequests", {"Retry-After": retry_after}

    with pytest.raises(OSError, match="answered 429"):
        remote.download_file(url, 100)
    assert server.delays == expected_delays
    assert len(server.methods) == len(expected_delays) + 1


def test_download_reads_retry_after_as_a_date(server):
    server.response = 503, "", {"Retry-After": formatdate(time.time() + 20, usegmt=True)}

    with pytest.raises(OSError, match="answered 503"):
        remote.download_file(f"{server.url}/a.png", 100)
    assert server.delays[0] == pytest.approx(20, abs=10)
