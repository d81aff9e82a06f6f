from contextlib import closing

import pytest

from tests.support.indexing import open_repository


@pytest.fixture
def repository(tmp_path):
    """An ImageRepository on a new, empty catalog."""
    with closing(open_repository(tmp_path / "catalog.db")) as repository:
        yield repository
