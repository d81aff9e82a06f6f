import numpy as np
import pytest
from PIL import Image

from colorcat import Catalog, write_wall
from colorcat.errors import InvalidValueError


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """Yield six cataloged images of solid colors. The file of one image is deleted."""
    directory = tmp_path_factory.mktemp("poster")
    for index in range(6):
        image = Image.new("RGB", (9 + 12 * index, 20), (40 * index, 90, 200))
        image.save(directory / f"{index}.png")
    with Catalog.open(directory / "catalog.db") as catalog:
        catalog.index(directory, jobs=1)
        (directory / "2.png").unlink()
        yield catalog.list()


@pytest.mark.parametrize("name", ["wall.png", "wall.JPG"])
def test_write_wall_draws_mosaic_and_counts_missing_images(images, tmp_path, name):
    assert write_wall(images, tmp_path / name) == 1

    poster = Image.open(tmp_path / name)
    actual = np.asarray(poster.resize((3, 2), Image.Resampling.BOX), int)
    expected = [[image.palette.rgb[0] for image in row] for row in images.wall(3)]
    assert poster.width * 2 == poster.height * 3
    assert np.abs(actual - expected).max() <= 2


def test_write_wall_rejects_empty_result(images, tmp_path):
    with pytest.raises(InvalidValueError, match="no images"):
        write_wall(images[:0], tmp_path / "wall.png")
