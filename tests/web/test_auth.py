import os
from dataclasses import astuple

import pytest

from colorcat.web import auth
from colorcat.web.auth import Session, load_or_create_token


def test_token_persists_in_private_file(tmp_path):
    token = load_or_create_token(token_path := tmp_path / "new" / "token")
    assert len(token) >= 32
    assert (
        load_or_create_token(token_path)
        == token_path.read_text()
        == token
        != load_or_create_token(tmp_path / "other")
    )
    assert os.name == "nt" or not token_path.stat().st_mode & 0o077


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
@pytest.mark.parametrize(("text", "mode"), [("", 0o600), ("short", 0o600), ("a" * 32, 0o644)])
def test_token_is_replaced_if_malformed_or_exposed(tmp_path, text, mode):
    (token_path := tmp_path / "token").write_text(text)
    token_path.chmod(mode)
    assert load_or_create_token(token_path) == token_path.read_text() != text
    assert not token_path.stat().st_mode & 0o077


def test_session_differs_by_port_and_token():
    sessions = [Session.from_token(token, port) for token in "ab" for port in (1, 2)]
    assert len({secret for session in sessions for secret in astuple(session)}) == 8


def test_launch_token_is_single_use_and_expires(monkeypatch):
    tokens = auth.LaunchTokens()
    token = tokens.issue_token()
    assert [tokens.redeem_token(candidate) for candidate in ("", token, token)] == [
        False,
        True,
        False,
    ]
    monkeypatch.setattr(auth, "LAUNCH_TIMEOUT_SECONDS", 0)
    assert not tokens.redeem_token(tokens.issue_token())
