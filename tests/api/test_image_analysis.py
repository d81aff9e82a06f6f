import io

import numpy as np
import pytest
from PIL import Image

import colorcat
from colorcat import InvalidValueError, UnreadableImageError
from colorcat.api import image_batches
from tests.support.workers import reuse_worker  # noqa: F401 (fixture)


@pytest.fixture(scope="module")
def batch():
    """Return a uint8 array of six noisy images, each a random-colored disk and background."""
    rng = np.random.default_rng(0)
    y, x = np.mgrid[:90, :120]
    is_disk = (np.hypot(x - 60, y - 45) < 30)[..., None]
    disk_colors, background_colors = rng.integers(20, 235, (2, 6, 1, 1, 3))
    noise = rng.integers(-20, 20, (6, 90, 120, 3))
    return (np.where(is_disk, disk_colors, background_colors) + noise).astype(np.uint8)


def summarize_analysis(image):
    return image.palette, image.main_color, image.color_names, image.tone, image.moods


@pytest.mark.parametrize("max_images_for_threads", [2, 100], ids=["processes", "threads"])
def test_analyze_equals_indexing(batch, tmp_path, monkeypatch, max_images_for_threads):
    monkeypatch.setattr(image_batches, "_MAX_IMAGES_FOR_THREADS", max_images_for_threads)
    masks = [
        None,
        None,
        None,
        *(batch[3:, ..., 0] > batch[3:, ..., 0].mean(axis=(1, 2))[:, None, None]),
    ]
    for index, (pixels, mask) in enumerate(zip(batch, masks, strict=True)):
        image = Image.fromarray(pixels)
        if mask is not None:
            image.putalpha(Image.fromarray(mask).convert("L"))
        image.save(tmp_path / f"{index}.png")

    analyses = colorcat.analyze(batch, masks, jobs=1)

    with colorcat.Catalog.open(tmp_path / "catalog.db") as catalog:
        catalog.index(tmp_path, jobs=1)
        assert list(map(summarize_analysis, analyses)) == list(
            map(summarize_analysis, catalog.list())
        )
        np.testing.assert_array_equal(
            [analysis.vector for analysis in analyses], catalog.list().vectors()
        )


def test_analyze_accepts_every_source_type(batch, tmp_path):
    Image.fromarray(batch[0]).save(path := tmp_path / "a.png")
    file_bytes = path.read_bytes()
    (file_at_end := io.BytesIO()).write(file_bytes)
    with Image.open(path) as image:
        sources = [
            batch[0],
            batch[0] / 255,
            image,
            path,
            str(path),
            file_bytes,
            memoryview(file_bytes),
            io.BytesIO(file_bytes),
            file_at_end,
        ]
        analyses = colorcat.analyze(iter(sources))
    (expected,) = colorcat.analyze(batch[0])
    assert list(map(summarize_analysis, analyses)) == [summarize_analysis(expected)] * len(sources)
    assert colorcat.analyze([]) == []


def test_analyze_copies_reused_buffer():
    def iter_frames():
        buffer = np.zeros((8, 8, 3), np.uint8)
        for rgb in [(255, 0, 0), (0, 0, 255)]:
            buffer[:] = rgb
            yield buffer

    assert [result.main_color for result in colorcat.analyze(iter_frames())] == ["red", "blue"]


@pytest.mark.parametrize(
    ("inner_weight", "outer_weight", "expected"),
    [
        (True, False, {"#ff0000": 1}),
        (np.uint8(1), np.uint8(0), {"#ff0000": 1}),
        (np.uint8(255), np.uint8(0), {"#ff0000": 1}),
        (1.0, 0.2, {"#ff0000": 5 / 6, "#0000ff": 1 / 6}),
        (0, 0, {}),
    ],
)
def test_analyze_weights_pixels_by_mask(inner_weight, outer_weight, expected):
    is_left = np.tile(np.arange(20) < 10, (20, 1))
    image = np.where(is_left[..., None], [255, 0, 0], [0, 0, 255]).astype(np.uint8)
    (result,) = colorcat.analyze(image, np.where(is_left, inner_weight, outer_weight))
    assert {color.hex: color.weight for color in result.palette} == pytest.approx(expected)
    assert result.main_color == ("red" if expected else None)


@pytest.mark.parametrize(
    ("images", "masks", "message"),
    [
        (np.zeros((2, 3, 8, 8)), None, r"images\[0\].*\(3, 8, 8\)"),
        (np.zeros((3, 8, 8)), None, "ambiguous"),
        ([np.zeros((8, 8, 3)), None], None, r"images\[1\].*NoneType"),
        ([io.StringIO("a.png")], None, r"images\[0\].*StringIO"),
        (np.zeros((2, 8, 8, 3)), np.ones((1, 8, 8)), "fewer"),
        (np.zeros((2, 8, 8, 3)), np.ones((3, 8, 8)), "more"),
        (np.zeros((1, 8, 8, 3)), np.ones((1, 8, 9)), r"shape \(8, 8\)"),
        (np.zeros((1, 8, 8, 3)), np.full((1, 8, 8), np.nan), "from 0 to 1"),
    ],
)
def test_analyze_rejects_invalid_input(images, masks, message):
    with pytest.raises(InvalidValueError, match=message):
        colorcat.analyze(images, masks)


def test_analyze_names_truncated_pil_image(batch):
    Image.fromarray(batch[0]).save(buffer := io.BytesIO(), "BMP")
    truncated_image = Image.open(io.BytesIO(buffer.getvalue()[:200]))
    with pytest.raises(UnreadableImageError, match=r"images\[1\]: cut short"):
        colorcat.analyze([batch[0], truncated_image])


def test_analyze_names_unreadable_file(tmp_path):
    with pytest.raises(UnreadableImageError, match=r"typo\.png: no such file"):
        colorcat.analyze([tmp_path / "typo.png"])
