import pytest

import colorcat


@pytest.fixture
def catalog(library):
    """The open catalog of the shared `library`, which tests must not modify."""
    with colorcat.Catalog.open(library.db) as catalog:
        yield catalog
