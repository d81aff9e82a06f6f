"""A fixture that reuses one worker process, whose start-up takes longer than most tests."""

import atexit
from functools import cache

import pytest

from colorcat.workers.pool import ProcessPool


class ReusablePool(ProcessPool):
    """A pool of one process that stays open until the interpreter exits."""

    def __init__(self):
        super().__init__(1)
        atexit.register(super().close)

    def close(self):
        pass


get_reusable_pool = cache(ReusablePool)


@pytest.fixture(autouse=True)
def reuse_worker(monkeypatch):
    """Run the test's jobs in the ReusablePool, whose process keeps its original environment."""
    for module in "colorcat.indexing.pipeline", "colorcat.api.image_batches":
        monkeypatch.setattr(f"{module}.ProcessPool", lambda _: get_reusable_pool())
