import pytest
from PIL import Image

from colorcat import Catalog
from tests.support.browser import browser, browser_context, page  # noqa: F401 (fixtures)
from tests.support.server import serve_catalog
from tests.support.workers import reuse_worker  # noqa: F401 (fixture)


@pytest.fixture(scope="session")
def catalog(tmp_path_factory, sample_directory):
    """A shared, read-only catalog of downscaled sample images and two navy and gold images."""
    image_directory = tmp_path_factory.mktemp("gallery")
    for file in sample_directory.glob("*.jpg"):
        with Image.open(file) as image:
            image.thumbnail((240, 240))
            image.save(image_directory / file.name)
    for name, navy_width in [("mostly-navy.png", 80), ("mostly-gold.png", 20)]:
        flag_image = Image.new("RGB", (100, 80), "#dbb40c")
        flag_image.paste("#01153e", (0, 0, navy_width, 80))
        flag_image.save(image_directory / name)
    with Catalog.open(tmp_path_factory.mktemp("catalog") / "photos.db") as catalog:
        catalog.index(image_directory, jobs=1)
        yield catalog


@pytest.fixture(scope="session")
def client(catalog):
    with serve_catalog(catalog) as client:
        yield client


@pytest.fixture
def image_directory(tmp_path):
    (tmp_path / "private-directory").mkdir()
    return tmp_path / "private-directory"


@pytest.fixture
def empty_catalog(tmp_path):
    """A catalog that does not exist until the test indexes a file."""
    with Catalog.open(tmp_path / "empty.db") as catalog:
        yield catalog


@pytest.fixture
def empty_client(empty_catalog):
    with serve_catalog(empty_catalog) as client:
        yield client
