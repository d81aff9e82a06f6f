"""The gallery's HTTP server and listening socket."""

import errno
import logging
import os
import shlex
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import uvicorn
from platformdirs import user_cache_path
from starlette.types import ASGIApp

from colorcat.api.catalog import Catalog
from colorcat.errors import ColorcatError, InvalidValueError
from colorcat.indexing.report import IndexReport
from colorcat.sources.locations import canonicalize_location, redact_credentials
from colorcat.web.app import create_app
from colorcat.web.auth import AccessPolicy, generate_token, get_token_path, load_or_create_token
from colorcat.web.indexer import BackgroundIndexer
from colorcat.web.thumbnail_cache import DiskCache

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8642
_MAX_PORT_ATTEMPTS = 20
_LOOPBACK_BY_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def serve_gallery(
    db: Path | None,
    paths: Sequence[str] = (),
    *,
    host: str = DEFAULT_HOST,
    port: int | None = None,
    originals: bool = False,
    editable: bool = False,
    open_browser: bool = False,
    on_report: Callable[[IndexReport], None] = lambda _: None,
) -> None:
    """Serve the gallery until Ctrl-C, while indexing and watching any `paths`.

    Args:
        db: The catalog file, or None for the default.
        paths: Locations to index and watch in the background.
        host: The host name or address to listen on.
        port: The port, or None for the first free port from DEFAULT_PORT.
        originals: Whether to serve original files on a non-loopback address.
        editable: Whether to accept edits of metadata and groups on a non-loopback address.
        open_browser: Whether to open the gallery in the default browser.
        on_report: Called with the report of each indexing run.

    Raises:
        ColorcatError: The socket cannot be opened, or indexing `paths` fails.
    """
    with Catalog.open(db) as catalog, open_listener(host, port) as listener:
        address, bound_port = listener.getsockname()[:2]
        policy = AccessPolicy.from_listener(
            _load_token(), host, address, originals=originals, editable=editable
        )
        cache = DiskCache(user_cache_path("colorcat", appauthor=False) / "thumbnails")
        indexer = BackgroundIndexer(catalog.path, paths, on_report) if paths else None
        serve_command = format_serve_command(
            catalog.path, paths, host, bound_port, originals=originals, editable=editable
        )
        server = create_server(create_app(catalog, policy, cache, indexer, serve_command))
        # Do not log the requests that shutdown cancels.
        logging.getLogger("uvicorn.error").addFilter(lambda _: not server.should_exit)
        with suppress(KeyboardInterrupt), ExitStack() as stack:
            if indexer:
                stack.enter_context(
                    indexer.run_in_background(lambda: setattr(server, "should_exit", True))
                )
            origin = _format_origin(_LOOPBACK_BY_WILDCARD.get(address, address), bound_port)
            with suppress(BrokenPipeError):  # A script may close the pipe after reading the URL.
                _print_startup_message(origin, address, bound_port, policy)
            if open_browser:
                launch_browser(origin, policy)
            server.run([listener])


def format_serve_command(
    db: Path, paths: Sequence[str], host: str, port: int, *, originals: bool, editable: bool
) -> str:
    """Return a command line that repeats a `serve_gallery` call from any working directory."""
    arguments = [redact_credentials(canonicalize_location(path)) for path in paths]
    arguments += ["--db", str(db.absolute()), "--port", str(port)]
    if host != DEFAULT_HOST:
        arguments += ["--host", host]
    if originals:
        arguments.append("--originals")
    if editable:
        arguments.append("--editable")
    return shlex.join(["colorcat", "serve", *arguments])


def launch_browser(origin: str, policy: AccessPolicy) -> None:
    """Open `origin` in a browser. The token is single-use, because other users can read argv."""
    url = f"{origin}/?token={policy.launch_tokens.issue_token()}"
    # A text-mode browser blocks until it is closed.
    threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()


def create_server(app: ASGIApp) -> uvicorn.Server:
    """Create a server for `app` that logs only errors."""
    config = uvicorn.Config(
        app,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        h11_max_incomplete_event_size=2**17,  # A selection's URL contains every image ID.
        timeout_graceful_shutdown=1,
    )
    return uvicorn.Server(config)


def open_listener(host: str, port: int | None) -> socket.socket:
    """Open a listening socket on `host` and `port`. If `port` is None, find a free port.

    Raises:
        ColorcatError: `port` is out of range or in use, or `host` cannot be bound.
    """
    if port is not None and not 0 <= port <= 65535:
        raise InvalidValueError(f"port must be between 0 and 65535, got {port}")
    host = host.strip("[]")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate_port in (
        range(DEFAULT_PORT, DEFAULT_PORT + _MAX_PORT_ATTEMPTS) if port is None else [port]
    ):
        try:
            listener = socket.create_server((host, candidate_port), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                is_os_errno = error.errno is not None and error.errno > 0
                reason = os.strerror(error.errno or 0).lower() if is_os_errno else "no such address"
                raise ColorcatError(
                    f"cannot listen on {host}:{candidate_port}: {reason}"
                ) from error
        else:
            # Connections inherit TCP_NODELAY, which saves a 40 ms wait for a delayed ACK.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise ColorcatError(f"port {candidate_port} is in use; choose another with --port")


def _load_token() -> str:
    try:
        return load_or_create_token(get_token_path())
    except OSError:
        print(f"Cannot write {get_token_path()}, so this token lasts for one run.", file=sys.stderr)
        return generate_token()


def _format_origin(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _print_startup_message(origin: str, address: str, port: int, policy: AccessPolicy) -> None:
    print(f"{origin}/?token={policy.token}", flush=True)
    if address in _LOOPBACK_BY_WILDCARD:
        network_origin = _format_origin(socket.gethostname(), port)
        print(f"From other machines: {network_origin}/?token={policy.token}", file=sys.stderr)
    if policy.is_on_network:
        print("Anyone with the token can see every cataloged image.", file=sys.stderr)
    print("The gallery is open. Press Ctrl-C to stop.", file=sys.stderr, flush=True)
