import signal
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def _isolate_user_directories(tmp_path_factory):
    """Isolate all tests and child processes from the user's catalog and caches."""
    home = tmp_path_factory.mktemp("user")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLORCAT_DB", str(home / "catalog.db"))
        patch.setenv("XDG_DATA_HOME", str(home / "data"))
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        patch.setenv("XDG_STATE_HOME", str(home / "state"))
        patch.setenv("XDG_CONFIG_HOME", str(home / "config"))
        for name in ("NO_COLOR", "FORCE_COLOR", "COLUMNS"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def _restore_sigint_handler():
    """Restore the default SIGINT handler, because background processes inherit SIG_IGN."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def sample_directory():
    """Return the directory of sample images, which tests must not modify."""
    return Path(__file__).resolve().parent.parent / "data"


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """Return a small read-only collection, with images in `.directory` and a catalog at `.db`."""
    from tests.support.library import build_library

    return build_library(tmp_path_factory.mktemp("library"))
