import numpy as np
import pytest
from PIL import ImageFilter, ImageOps

from colorcat.duplicates.scenes import find_bursts, select_scenes
from tests.support import edits


def build_image_table(images, capture_times=None):
    records = [edits.compute_file_signature(edits.encode_image(image)) for image in images]
    return edits.build_table(records, capture_times)


@pytest.fixture
def source_images():
    rng = np.random.default_rng(0)
    return [edits.make_natural_image(rng) for _ in range(3)]


@pytest.mark.parametrize(("limit", "expected"), [(2, [0, 3]), (3, [0, 3, 4]), (9, [0, 3, 4])])
def test_select_scenes_skips_second_shots_and_edited_copies(limit, expected, source_images):
    second_shot = edits.crop_image(source_images[0].rotate(2), (0.9, 0.9), 0.5)
    gray_copy = ImageOps.mirror(source_images[0]).convert("L")
    image_table = build_image_table([source_images[0], second_shot, gray_copy, *source_images[1:]])
    vectors = np.array([[0], [0.2], [1], [2], [3]])

    assert select_scenes(image_table, vectors, limit) == (expected, [])


def test_select_scenes_returns_fallback_rows_for_images_with_only_equal_colors(source_images):
    assert select_scenes(build_image_table(source_images), np.zeros((3, 1)), 3) == ([0], [1, 2])


def test_find_bursts_groups_by_scene_and_time_and_sorts_by_sharpness(source_images):
    shots = [source_images[0].filter(ImageFilter.GaussianBlur(radius)) for radius in (2, 0, 0.7)]
    image_table = build_image_table(
        [*shots, source_images[1], source_images[0], source_images[0]], [0, 2, 4, 1, 60, np.nan]
    )
    vectors = np.array([[0], [0.1], [0.2], [2], [0.1], [0.1]])

    assert find_bursts(image_table, vectors) == [[1, 2, 0]]


def test_find_bursts_returns_nothing_without_capture_times(source_images):
    assert find_bursts(build_image_table(source_images), np.zeros((3, 1))) == []
