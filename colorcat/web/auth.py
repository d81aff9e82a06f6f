"""The gallery's credentials and access policy.

A browser never stores the permanent token. Browsers send a cookie to every port of a host, so a
cookie alone must authorize nothing. Image and download requests cannot set a header, and users
copy image URLs, so a URL alone must authorize nothing. A session therefore has two secrets, and a
request needs both.
"""

import hmac
import ipaddress
import os
import re
import secrets
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from platformdirs import user_data_path

LAUNCH_TIMEOUT_SECONDS = 120  # long enough for a browser's cold start
_TOKEN_PATTERN = re.compile(rb"[\w-]{32,}")


@dataclass(frozen=True)
class Session:
    """A browser session's cookie and key, which are valid for one port."""

    cookie: str
    key: str  # kept in localStorage, which other ports cannot read, and sent in each API URL

    @classmethod
    def from_token(cls, token: str, port: int) -> Self:
        """Derive a session from `token` and `port`.

        The secrets stay valid after a restart, and are revoked when `token` changes.
        """

        def derive_secret(purpose: str) -> str:
            return hmac.digest(token.encode(), f"{purpose}:{port}".encode(), "sha256")[:16].hex()

        return cls(derive_secret("cookie"), derive_secret("key"))

    def matches(self, cookie: str, key: str) -> bool:
        """Return True if both `cookie` and `key` equal the secrets, in constant time."""
        return secrets.compare_digest(
            f"{cookie}:{key}".encode(), f"{self.cookie}:{self.key}".encode()
        )


class LaunchTokens:
    """Single-use tokens for the browser's command line, which other users can read."""

    def __init__(self) -> None:
        self._deadlines: dict[str, float] = {}

    def issue_token(self) -> str:
        token = generate_token()
        self._deadlines[token] = time.monotonic() + LAUNCH_TIMEOUT_SECONDS
        return token

    def redeem_token(self, token: str) -> bool:
        """Invalidate `token`, and return True if `token` was unused and unexpired."""
        return token in self._deadlines and time.monotonic() < self._deadlines.pop(token)


@dataclass(frozen=True)
class AccessPolicy:
    """The required token, the allowed host names, and the permissions of a client."""

    token: str
    host_names: frozenset[str] = frozenset({"localhost"})
    is_on_network: bool = False
    allows_originals: bool = True  # Original files include their metadata.
    allows_edits: bool = True  # of metadata and saved groups
    launch_tokens: LaunchTokens = field(default_factory=LaunchTokens, compare=False)

    @classmethod
    def from_listener(
        cls, token: str, host: str, address: str, *, originals: bool = False, editable: bool = False
    ) -> Self:
        """Return the policy for a listening socket.

        Args:
            token: The permanent access token.
            host: The host name or address that the user specified.
            address: The IP address that the socket is bound to.
            originals: Whether to serve original files on a non-loopback `address`.
            editable: Whether to accept edits on a non-loopback `address`.
        """
        host_names = {"localhost", host.lower()}
        if ipaddress.ip_address(address).is_loopback:
            return cls(token, frozenset(host_names))
        machine_name = socket.gethostname().lower()
        host_names |= {machine_name, f"{machine_name}.local"}
        return cls(
            token,
            frozenset(host_names),
            is_on_network=True,
            allows_originals=originals,
            allows_edits=editable,
        )

    def is_allowed_host(self, host: str) -> bool:
        """Return True if the Host header `host` is allowed. This prevents DNS rebinding."""
        host_name = _parse_host_name(host)
        try:
            return ipaddress.ip_address(host_name).is_loopback or self.is_on_network
        except ValueError:
            return host_name in self.host_names

    def is_valid_token(self, token: str) -> bool:
        """Return True if `token` is the permanent token, in constant time."""
        return secrets.compare_digest(token.encode(), self.token.encode())


def get_token_path() -> Path:
    """Return the path of the permanent token in the user's data directory."""
    return user_data_path("colorcat", appauthor=False) / "token"


def generate_token() -> str:
    """Return a random, URL-safe token of 192 bits."""
    return secrets.token_urlsafe(24)


def load_or_create_token(path: Path) -> str:
    """Return the token at `path`. Replace a missing, malformed or non-private token file.

    Raises:
        OSError: A new token cannot be written.
    """
    with suppress(OSError):
        stored_token = path.read_bytes().strip()
        # Windows has no permission bits, but its user data directory is private.
        if _TOKEN_PATTERN.fullmatch(stored_token) and (
            os.name == "nt" or not path.stat().st_mode & 0o077
        ):
            return stored_token.decode()
    token = generate_token()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # An open descriptor must not expose the new token.
    path.touch(mode=0o600, exist_ok=False)
    path.write_text(token, encoding="ascii")
    return token


def _parse_host_name(host: str) -> str:
    try:
        url_parts = urlsplit(f"//{host}")
        _ = url_parts.port  # Raises ValueError if the port is not a number.
    except ValueError:
        return ""
    return (url_parts.hostname or "") if url_parts.netloc == host and "@" not in host else ""
