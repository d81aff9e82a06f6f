"""Arrays and PIL images as sources."""

import io

import numpy as np
import pytest
from PIL import Image

from colorcat.errors import InvalidValueError
from colorcat.imaging.reader import read_pil_image, read_pixels, read_sample
from tests.support.scene import CUTOUT, SCENE, assert_shows_scene

pytestmark = pytest.mark.filterwarnings("error")
SCENE_16_BIT = SCENE * np.uint16(257)
FLOAT_SCENE = SCENE / np.float32(255)


@pytest.mark.parametrize(
    "array",
    [
        SCENE,
        SCENE_16_BIT,
        FLOAT_SCENE,
        SCENE.astype(float),
        SCENE.astype(int),
        np.asfortranarray(SCENE),
    ],
)
def test_decode_array_accepts_any_dtype_and_memory_order(array):
    assert_shows_scene(array)
    assert array.flags.writeable


@pytest.mark.parametrize("source", [np.zeros((3, 8, 8)), np.zeros(5), [[1]], None, io.StringIO()])
def test_read_sample_rejects_invalid_source(source):
    with pytest.raises(InvalidValueError):
        read_sample(source)


def test_reader_does_not_modify_source_image_or_array():
    image, array = Image.fromarray(SCENE), CUTOUT[:20, :20].copy()
    image.info["note"] = 1
    assert read_pil_image(image).info == {}
    assert image.info == {"note": 1}
    read_sample(array)
    read_pixels(array)
    assert array.flags.writeable
