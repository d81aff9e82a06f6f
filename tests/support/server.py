"""Context managers that run the gallery on a free loopback port."""

import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx

from colorcat.web.app import create_app
from colorcat.web.auth import AccessPolicy, generate_token
from colorcat.web.server import create_server, open_listener
from colorcat.web.thumbnail_cache import DiskCache

TOKEN = generate_token()
SERVE_COMMAND = "colorcat serve /photos --port 8642"
AUTH_HEADERS = {"Authorization": f"Bearer {TOKEN}"}
NETWORK_POLICY = AccessPolicy.from_listener(
    TOKEN, "0.0.0.0", "0.0.0.0"
)  # The socket is still loopback.


@contextmanager
def serve_app(app, port=0, headers=None):
    """Serve `app` on loopback `port` in a thread, and yield an HTTP client that sends `headers`."""
    with open_listener("127.0.0.1", port) as listener:
        server = create_server(app)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with httpx.Client(
                base_url=url, trust_env=False, verify=False, timeout=300, headers=headers
            ) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def serve_catalog(catalog, policy=None, port=0, headers=AUTH_HEADERS, indexer=None):
    cache = DiskCache(catalog.path.with_name("thumbnails"))
    return serve_app(
        create_app(catalog, policy or AccessPolicy(TOKEN), cache, indexer, SERVE_COMMAND),
        port,
        headers,
    )


def find_image_by_name(client, name):
    images = client.get("/api/images", params={"limit": 1000}).json()["images"]
    return next(image for image in images if image["name"] == name)


def build_request_head(line, token=TOKEN):
    """Return a raw HTTP request head for `line` and bearer `token`, with no final blank line."""
    return f"{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n".encode()


@contextmanager
def run_serve_command(*arguments):
    """Run `colorcat serve` on loopback with `arguments`. Yield the process and its printed URL."""
    argv = [sys.executable, "-m", "colorcat", "serve", "--port", "0", "--no-open", *arguments]
    with subprocess.Popen(
        argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def interrupt_process(process):
    """Send SIGINT to `process`. Return the exit status and the remaining stdout and stderr."""
    process.send_signal(signal.SIGINT)
    stdout, stderr = process.communicate(timeout=60)
    return process.returncode, stdout, stderr
