import pytest

from tests.support.search import build_random_columns


@pytest.fixture(scope="session")
def columns():
    return build_random_columns()
