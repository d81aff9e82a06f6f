import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from colorcat import Catalog
from colorcat.sources import remote


@pytest.fixture
def catalog(tmp_path_factory):
    with Catalog.open(tmp_path_factory.mktemp("catalog") / "catalog.db") as catalog:
        yield catalog


class RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.server.get_body(self.path)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", len(body or b""))
        self.send_header("ETag", '"constant"')
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body or b"")

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def http_server(monkeypatch):
    """Yield a loopback HTTP server that responds with `get_body(path)`: bytes, or None."""
    monkeypatch.setattr(remote, "RETRY_DELAYS_SECONDS", (0, 0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None  # Clients close connections early.
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
