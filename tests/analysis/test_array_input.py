"""Validation of the shapes and value ranges of arrays that are passed as images."""

import numpy as np
import pytest

from colorcat import extract_palette
from colorcat.errors import InvalidValueError

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
PIXELS = np.uint8([[[200, 30, 40], [20, 60, 180]]]).repeat(10, axis=0).repeat(8, axis=1)
BRIGHT_PIXELS = PIXELS // 4 + 190


@pytest.mark.parametrize("channel_count", [3, 4])
def test_extract_palette_rejects_flattened_pixels(channel_count):
    with pytest.raises(InvalidValueError, match=r"ambiguous.*array\[None\]"):
        extract_palette(PIXELS.reshape(-1, channel_count))


@pytest.mark.parametrize(
    "array",
    [
        (PIXELS / 255 - MEAN) / STD,
        (BRIGHT_PIXELS / 255 - MEAN) / STD,
        PIXELS / 127.5 - 1,
        PIXELS - 255 * MEAN,
        PIXELS.astype(np.int16) - 128,
    ],
)
def test_extract_palette_rejects_normalized_values(array):
    with pytest.raises(InvalidValueError, match="normalization"):
        extract_palette(array)


@pytest.mark.parametrize("array", [PIXELS.reshape(-1, 3)[None], PIXELS / 255, PIXELS * 1.0])
def test_extract_palette_reads_unambiguous_array(array):
    assert sorted(extract_palette(array).rgb.tolist()) == [[20, 60, 180], [200, 30, 40]]


def test_extract_palette_clips_resampling_overshoot():
    assert extract_palette(np.full((8, 8, 3), [1.1, -0.1, 0])).rgb.tolist() == [[255, 0, 0]]
