import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from colorcat import write_previews
from colorcat.api import previews
from colorcat.errors import ColorcatError, UnreadableImageError
from colorcat.export.previews import FilenameAllocator
from tests.support.scene import ALPHAS, BLOCK, COLORS, CUTOUT, SCENE


def write_image(path, pixels=SCENE):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path, "PNG")
    return path


def get_names(paths):
    return [path.name for path in paths]


def test_write_previews_decodes_once_for_all_outputs(tmp_path, monkeypatch):
    read_calls, read_pixels = [], previews.read_pixels
    monkeypatch.setattr(
        previews,
        "read_pixels",
        lambda *args, **kwargs: read_calls.append(args) or read_pixels(*args, **kwargs),
    )
    paths = write_previews(
        write_image(tmp_path / "a.b.png"), [2, 4, 2, 256], tmp_path / "new/dir", sheet=True
    )
    assert get_names(paths) == ["a.b-k02.png", "a.b-k04.png", "a.b-k256.png", "a.b-sheet.png"]
    assert len(read_calls) == 1
    assert [len(Image.open(path).getcolors()) for path in paths[:3]] == [2, 4, 4]
    sheet = np.asarray(Image.open(paths[3]))
    assert sheet.shape[1] > 4 * 320
    assert (sheet == COLORS[0]).all(axis=2).sum() > 3 * (BLOCK == 0).sum()


@pytest.mark.parametrize("format", ["png", "bmp", "gif", "webp"])
def test_write_previews_preserves_colors_and_alpha(tmp_path, format):
    image_paths = [write_image(tmp_path / "a.png"), write_image(tmp_path / "b.png", CUTOUT)]
    paths = write_previews(image_paths, 4, tmp_path, format=format)
    assert write_previews(image_paths, 4, tmp_path, format=format) == paths
    opaque_preview, cutout_preview = (Image.open(path) for path in paths)
    assert opaque_preview.format == format.upper()
    np.testing.assert_array_equal(opaque_preview.convert("RGB"), SCENE)
    pixels, alphas = np.asarray(cutout_preview.convert("RGBA")), ALPHAS[BLOCK]
    np.testing.assert_array_equal(pixels[alphas > 0, :3], SCENE[alphas > 0])
    np.testing.assert_array_equal(pixels[..., 3], (alphas > 0) * 255 if format == "gif" else alphas)


def test_write_previews_keeps_names_of_same_named_images_stable(tmp_path):
    image_paths = [write_image(tmp_path / name) for name in ("a/x.png", "b/x.png", "b/x.jpg")]
    expected = ["x-k04.png", "x-2-k04.png", "x-3-k04.png"]
    assert get_names(write_previews(image_paths[:2], 4, tmp_path)) == expected[:2]
    assert get_names(write_previews(image_paths[2], 4, tmp_path)) == expected[2:]
    assert get_names(write_previews(image_paths[::-1], 4, tmp_path)) == expected[::-1]


def test_write_previews_preserves_inputs_and_user_files(tmp_path):
    image_path = write_image(tmp_path / "x.png")
    [existing_preview] = write_previews(image_path, 3, tmp_path, max_size=50)
    user_file = write_image(tmp_path / "x-2-k03.png")
    original_contents = existing_preview.read_bytes(), user_file.read_bytes()
    assert get_names(write_previews([image_path, existing_preview], 3, tmp_path)) == [
        "x-3-k03.png",
        "x-k03-k03.png",
    ]
    assert (existing_preview.read_bytes(), user_file.read_bytes()) == original_contents


def test_write_previews_keeps_edited_preview(tmp_path):
    image_path = write_image(tmp_path / "x.png")
    [preview] = write_previews(image_path, 3, tmp_path)
    edited_bytes = preview.read_bytes() + b"an editor that keeps the comment"
    preview.write_bytes(edited_bytes)
    assert get_names(write_previews(image_path, 3, tmp_path)) == ["x-2-k03.png"]
    assert preview.read_bytes() == edited_bytes


def test_write_previews_keeps_edited_preview_in_renamed_directory(tmp_path):
    image_path = write_image(tmp_path / "x.png")
    [preview] = write_previews(image_path, 3, tmp_path / "old")
    edited_bytes = preview.read_bytes() + b"an editor that keeps the comment"
    preview.write_bytes(edited_bytes)
    directory = preview.parent.rename(tmp_path / "new")
    assert get_names(write_previews(image_path, 3, directory)) == ["x-2-k03.png"]
    assert (directory / preview.name).read_bytes() == edited_bytes


def test_write_previews_masks_background_except_in_sheet_original(tmp_path):
    pixels = np.full((200, 300, 3), (240, 236, 200), np.uint8)
    pixels[60:140, 90:210] = COLORS[0]
    paths = write_previews(
        write_image(tmp_path / "x.png", pixels), 2, tmp_path, subject=True, sheet=True
    )
    preview, sheet = (np.asarray(Image.open(path).convert("RGBA")) for path in paths)
    assert (preview[0, 0, 3], preview[100, 150].tolist()) == (0, [*COLORS[0], 255])
    assert (sheet[..., :3] == pixels[0, 0]).all(axis=2).sum() >= 200 * 300 - 80 * 120


def test_write_previews_truncates_long_name(tmp_path):
    [path] = write_previews(write_image(tmp_path / ("é" * 125 + ".png")), 2, tmp_path)
    assert path.name == "é" * 100 + "-k02.png"


@pytest.mark.parametrize(
    ("failure", "expected_type"),
    [(OSError(28, "Disk full"), ColorcatError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_failed_write_leaves_no_file(tmp_path, monkeypatch, failure, expected_type):
    def raise_failure(*_):
        raise failure

    image_path = write_image(tmp_path / "x.png")
    monkeypatch.setattr(Path, "replace", raise_failure)
    with pytest.raises(expected_type):
        write_previews(image_path, 2, tmp_path)
    assert os.listdir(tmp_path) == ["x.png"]


def test_write_previews_reports_errors_and_continues(tmp_path):
    wide_path = write_image(tmp_path / "wide.png", np.zeros((1, 20_000), np.uint8))
    image_paths, errors = [tmp_path / "gone.png", wide_path, write_image(tmp_path / "x.png")], []
    with pytest.raises(UnreadableImageError):
        write_previews(image_paths, 2, tmp_path)
    paths = write_previews(image_paths, 2, tmp_path, format="webp", on_error=errors.append)
    assert get_names(paths) == ["x-k02.webp"]
    assert "gone.png" in str(errors[0])
    assert "16383 pixels a side" in str(errors[1])


@pytest.mark.parametrize("extension", ["", ".jpg", ".jpeg"])
def test_allocate_paths_truncates_stem_regardless_of_extension(tmp_path, extension):
    [path] = FilenameAllocator(tmp_path, []).allocate_paths("a" * 240 + extension, ["-k05.png"])
    assert path.name == "a" * 200 + "-k05.png"
