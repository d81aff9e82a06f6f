import logging
import os

import pytest
from PIL import Image

import colorcat
from colorcat import UnreadableImageError
from colorcat.analysis.result import analyze_samples
from colorcat.api.image_batches import ImageInput, map_images
from tests.support.library import write_test_image
from tests.support.workers import reuse_worker  # noqa: F401 (fixture)


@pytest.fixture
def image_paths(tmp_path):
    """Return the paths of nine images in a directory that also has two unreadable files."""
    (tmp_path / "notes.txt").write_text("text")
    (tmp_path / "empty.jpg").touch()
    return [write_test_image(tmp_path / f"{index}.png", (25 * index, 40, 90)) for index in range(9)]


def test_read_palettes_equals_read_palette_in_input_order(image_paths, monkeypatch):
    monkeypatch.setattr("colorcat.api.image_batches._MIN_MEAN_BYTES_FOR_THREADS", 0)
    paths = [*reversed(image_paths), image_paths[0]]
    expected = [colorcat.read_palette(path, 3, space="rgb") for path in paths]
    assert list(colorcat.read_palettes(paths, 3, space="rgb", jobs=2)) == expected


def test_read_palettes_reports_corrupt_file_and_counts_other_files(image_paths, tmp_path, caplog):
    errors, paths = [], [image_paths[-1], tmp_path, tmp_path / "notes.txt"]

    with caplog.at_level(logging.INFO, "colorcat"):
        results = list(colorcat.read_palettes(paths, jobs=2, on_error=errors.append))

    assert results == list(map(colorcat.read_palette, [image_paths[-1], *image_paths]))
    assert [error.name for error in errors] == [str(tmp_path / "empty.jpg"), str(paths[2])]
    assert errors[0].reason == "empty file"
    assert f"Skipped non-image files in {tmp_path}: 1" in caplog.messages


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/fd")
def test_read_palettes_reads_pipe_that_workers_do_not_inherit(image_paths, tmp_path):
    read_fd, write_fd = os.pipe()
    with open(write_fd, "wb") as pipe, open(image_paths[0], "rb") as image_file:
        pipe.write(image_file.read())
    paths = [f"/dev/fd/{read_fd}", tmp_path]

    results = list(colorcat.read_palettes(paths, jobs=1, on_error=lambda _: None))

    os.close(read_fd)
    assert (results[0].path, results[0].palette) == (paths[0], results[1].palette)


def test_read_palettes_raises_without_error_handler(tmp_path):
    with pytest.raises(UnreadableImageError, match="no image in this directory"):
        list(colorcat.read_palettes(tmp_path))


def test_read_palettes_traces_directory_in_calling_process(image_paths, tmp_path):
    steps = []
    list(colorcat.read_palettes(tmp_path, 1, trace=steps.append, on_error=lambda _: None))
    assert sum(step.iteration == steps[0].iteration for step in steps) == len(image_paths)


class FatalSource(Image.Image):
    """An image source that terminates the process that unpickles it."""

    def load(self):
        pass

    def __reduce__(self):
        return os._exit, (1,)


def test_map_images_survives_worker_exit_for_file_in_directory(image_paths):
    inputs = [
        ImageInput("fatal.png", FatalSource(), directory="photos"),
        ImageInput("valid.png", image_paths[0], directory="photos"),
    ]
    (_, error), (_, analysis) = map_images(analyze_samples, inputs, 1)
    assert (type(error), error.name) == (UnreadableImageError, "fatal.png")
    assert analysis.palette == colorcat.extract_palette(image_paths[0], 16)
