import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import colorcat
from colorcat import InvalidValueError, UnreadableImageError
from tests.support.library import THEMES, write_test_image
from tests.support.workers import reuse_worker  # noqa: F401 (fixture)


@pytest.fixture
def examples(library, tmp_path):
    for name in THEMES:
        shutil.copytree(library.directory / name, tmp_path / "examples" / name)
    write_test_image(tmp_path / "examples/.thumbnails/0.png", (0, 0, 0))
    (tmp_path / "examples/red/notes.txt").write_text("not an example")
    return tmp_path / "examples"


def test_classify_labels_files_and_directories(examples, tmp_path):
    image_path = write_test_image(tmp_path / "red.png", (190, 40, 35))
    write_test_image(tmp_path / "inbox/deep/blue.png", (40, 70, 190))
    write_test_image(tmp_path / "inbox/clear.png", (0, 0, 0), alpha=0)
    (tmp_path / "inbox/notes.txt").write_text("not an image")
    errors = []

    classifications = colorcat.classify(
        [image_path, tmp_path / "inbox"], examples, on_error=errors.append
    )

    assert [(Path(result.path).stem, result.label) for result in classifications] == [
        ("red",) * 2,
        ("blue",) * 2,
    ]
    assert all(0.5 < result.confidence <= 1 for result in classifications)
    assert [(Path(error.name).name, error.reason) for error in errors] == [
        ("clear.png", "has no visible pixels")
    ]


def test_classify_rejects_explicit_non_image(examples):
    with pytest.raises(UnreadableImageError, match="not an image"):
        colorcat.classify(examples / "red/notes.txt", examples)


def test_evaluate_is_perfect_for_color_labels(examples):
    evaluation = colorcat.evaluate(examples)
    assert evaluation.by_label == dict.fromkeys(THEMES, 1)
    assert evaluation.chance == pytest.approx(1 / 3)


def test_evaluate_requires_subdirectories(library):
    with pytest.raises(InvalidValueError, match="subdirectories"):
        colorcat.evaluate(library.directory / "red")


def test_classify_reports_unlistable_directory(library, monkeypatch):
    def scandir_or_fail(path, scandir=os.scandir):
        if path == library.path("red"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scandir_or_fail)
    errors = []
    colorcat.classify(library.path("red/1.png"), library.directory, jobs=1, on_error=errors.append)

    assert library.path("red") in [error.name for error in errors]


def test_classify_labels_arrays_like_their_files(examples):
    paths = [examples / "red/0.png", examples / "blue/0.png"]
    batch = np.stack([np.asarray(Image.open(path)) for path in paths])

    classifications = colorcat.classify([*batch, *paths], examples, jobs=1)

    assert [result.path for result in classifications] == [
        "images[0]",
        "images[1]",
        *map(str, paths),
    ]
    assert [result.label for result in classifications] == ["red", "blue"] * 2
    assert classifications[0].confidence == pytest.approx(classifications[2].confidence)


def test_classify_combines_palette_and_examples(tmp_path):
    write_test_image(tmp_path / "examples/Wine/0.png", (130, 20, 40))
    batch = [write_test_image(tmp_path / "0.png", (132, 22, 40)), np.full((8, 8, 3), [0, 0, 200])]

    classifications = colorcat.classify(batch, tmp_path / "examples", palette="red, blue", jobs=1)

    assert [result.label for result in classifications] == ["Wine", "blue"]


def test_export_images_rejects_classified_array(tmp_path):
    classifications = colorcat.classify(np.zeros((8, 8, 3)), palette="black, white")
    with pytest.raises(InvalidValueError, match="in memory"):
        colorcat.export_images(classifications, link=tmp_path / "out")
    assert not (tmp_path / "out").exists()
