import io
from itertools import pairwise
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from colorcat.duplicates import grouping
from colorcat.duplicates.grouping import VersionSet, find_version_sets, merge_components
from tests.support import edits


def compute_records(images):
    return [edits.compute_file_signature(edits.encode_image(image)) for image in images]


def find_sets(images, capture_times=None):
    return find_version_sets(edits.build_table(compute_records(images), capture_times))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def source_image(rng):
    return edits.make_natural_image(rng)


@pytest.mark.parametrize("edit", edits.EDITS.values())
def test_find_version_sets_pairs_each_image_with_its_copy(edit, rng):
    source_images = [edits.make_natural_image(rng) for _ in range(5)]

    version_sets = find_sets(
        source_images + [edit(source_image, rng) for source_image in source_images]
    )

    assert sorted(
        sorted([version_set.keep, *version_set.duplicates]) for version_set in version_sets
    ) == [[index, index + 5] for index in range(5)]


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (edits.resize_image, "smaller"),
        (edits.crop_off_center, "cropped"),
        (edits.convert_to_gray, "grayscale"),
        (edits.add_border, "framed"),
        (lambda image, _: image.filter(ImageFilter.GaussianBlur(1)), "blurrier"),
    ],
)
def test_find_version_sets_keeps_original_with_newer_mtime(edit, expected, source_image, rng):
    assert find_sets([edit(source_image, rng), source_image]) == [VersionSet(1, {0: (expected,)})]


@pytest.mark.parametrize("method", Image.Transpose)
@pytest.mark.parametrize("is_crop_first", [False, True])
def test_find_version_sets_aligns_a_crop_in_each_orientation(method, is_crop_first, source_image):
    crop = edits.crop_image(source_image, (0.8, 0.85), (1, 0)).transpose(method)

    (version_set,) = find_sets([crop, source_image] if is_crop_first else [source_image, crop])

    assert version_set.keep == is_crop_first
    (differences,) = version_set.duplicates.values()
    assert "cropped" in differences
    assert ("mirrored" in differences) == ("ROTATE" not in method.name)


def test_find_version_sets_keeps_original_with_newer_mtime_than_watermarked_copy(source_image, rng):
    version_sets = find_sets([edits.add_watermark(source_image, rng), source_image])

    assert version_sets == [VersionSet(1, {0: ("watermarked",)}, {0}, {0})]


def test_find_version_sets_attributes_a_dark_caption_bar_to_the_newer_file(source_image):
    captioned_image = source_image.copy()
    ImageDraw.Draw(captioned_image, "RGBA").rectangle((0, 142, 240, 160), (0, 0, 0, 150))
    image_table = edits.build_table(compute_records([captioned_image, source_image]))
    image_table.modification_times[:] = 86400, 0

    (version_set,) = find_version_sets(image_table)

    assert version_set.keep == 1
    assert "watermarked" in version_set.duplicates[0]


def test_find_version_sets_keeps_the_oldest_of_several_reversible_edits(source_image):
    versions = [source_image, source_image.rotate(180), ImageOps.mirror(source_image)]
    encoded_images = map(edits.encode_image, versions, ["JPEG"] * 3, [88, 90, 92], strict=True)

    (version_set,) = find_version_sets(
        edits.build_table(list(map(edits.compute_file_signature, encoded_images)))
    )

    assert version_set.keep == 0


def test_find_version_sets_keeps_the_less_compressed_file(source_image):
    encoded_images = [edits.encode_image(source_image, quality=quality) for quality in (40, 92)]
    image_table = edits.build_table(
        [edits.compute_file_signature(file_bytes) for file_bytes in encoded_images]
    )

    assert find_version_sets(image_table) == [VersionSet(1, {0: ("more compressed",)})]


@pytest.mark.parametrize(
    ("scale", "quality", "expected"), [(2, 80, "upscaled"), (3, 90, "upscaled"), (1, 98, None)]
)
def test_find_version_sets_keeps_the_original_of_an_inflated_copy(
    scale, quality, expected, sample_directory
):
    original_bytes = edits.encode_image(
        Image.open(sample_directory / "dogs.jpg").reduce(2), quality=80
    )
    copy_bytes = edits.encode_image(
        ImageOps.scale(Image.open(io.BytesIO(original_bytes)), scale), quality=quality
    )
    image_table = edits.build_table(
        list(map(edits.compute_file_signature, [original_bytes, copy_bytes]))
    )

    differences = (expected,) if expected else ()
    assert find_version_sets(image_table) == [VersionSet(0, {1: differences}, {1}, {1})]


@pytest.mark.parametrize("fill", ["black", "white", "red"])
def test_find_version_sets_detects_which_file_has_a_watermark(fill, sample_directory):
    original = Image.open(sample_directory / "sunset.jpg").reduce(2)
    watermarked_image = original.copy()
    ImageDraw.Draw(watermarked_image).text((8, 8), "Example Studio", fill, font_size=18)

    assert find_sets([watermarked_image, original]) == [
        VersionSet(1, {0: ("watermarked",)}, {0}, {0})
    ]
    assert find_sets([original, watermarked_image]) == [
        VersionSet(0, {1: ("watermarked",)}, {1}, {1})
    ]


@pytest.mark.parametrize("image_format", ["PNG", "JPEG"])
def test_find_version_sets_separates_screenshots_that_differ_by_one_digit(image_format, rng):
    base_screenshot, records = (
        edits.make_screenshot(rng).resize((1920, 1200), Image.Resampling.NEAREST),
        [],
    )
    for text in "Total: 1,250", "Total: 1,750":
        screenshot = base_screenshot.copy()
        ImageDraw.Draw(screenshot).text((900, 1000), text, "black", font_size=14)
        records.append(edits.compute_file_signature(edits.encode_image(screenshot, image_format)))

    assert find_version_sets(edits.build_table(records)) == []


def test_find_version_sets_separates_shots_within_one_second(source_image):
    second_shot = source_image.copy()
    ImageDraw.Draw(second_shot).point((100, 80), "black")

    assert find_sets([source_image, second_shot], [0, 0]) == []


def test_find_version_sets_merges_copies_beyond_candidate_limit(source_image):
    records = compute_records([source_image, edits.crop_image(source_image, (0.85, 0.85), 0)])

    (version_set,) = find_version_sets(edits.build_table(records * 300))

    assert (version_set.keep, len(version_set.duplicates)) == (0, 599)


def test_find_version_sets_does_not_chain_successive_crops(rng):
    source_image = edits.make_natural_image(rng, (480, 320))

    version_sets = find_sets(
        [edits.crop_image(source_image, [0.85**step] * 2, 0.5) for step in range(7)]
    )

    assert version_sets[0].keep == 0
    assert all(
        abs(row - version_set.keep) <= 2
        for version_set in version_sets
        for row in version_set.duplicates
    )


@pytest.mark.parametrize("make_image", edits.GRAPHICS.values())
def test_find_version_sets_separates_similar_graphics(make_image, rng):
    assert find_sets([make_image(rng) for _ in range(8)]) == []


@pytest.mark.parametrize("make_image", [edits.make_text_page, edits.make_screenshot])
def test_find_version_sets_distinguishes_added_text_from_resizing(make_image, rng):
    original = make_image(rng)
    changed_image = original.copy()
    ImageDraw.Draw(changed_image).text((250, 0.93 * changed_image.height), "Paid in full", "black")

    assert find_sets([original, changed_image]) == []
    assert find_sets([original, original.reduce(2)]) == [VersionSet(0, {1: ("smaller",)})]


def test_find_version_sets_separates_colors_of_one_product():
    colors = (200, 40, 40), (40, 120, 40), (60, 80, 220), (30, 30, 30), (150, 150, 150)

    assert find_sets([edits.make_product(color) for color in colors]) == []


@pytest.mark.parametrize("scale", [1.5, 2, 3])
def test_find_version_sets_never_replaces_original_with_upscaled_png(scale, sample_directory):
    original_bytes = edits.encode_image(Image.open(sample_directory / "dogs.jpg").reduce(2))
    copy_bytes = edits.encode_image(
        ImageOps.scale(Image.open(io.BytesIO(original_bytes)), scale), "PNG"
    )
    records = list(map(edits.compute_file_signature, [original_bytes, copy_bytes]))

    (version_set,) = find_version_sets(edits.build_table(records))

    assert version_set.irreplaceable_rows == set(version_set.duplicates)
    assert scale < 3 or version_set.duplicates == {1: ("upscaled",)}


AMBIGUOUS_EDITS = {
    "watermarked": (edits.add_watermark, "JPEG"),
    "upscaled PNG": (lambda image, _: ImageOps.scale(image, 1.5), "PNG"),
    "upscaled JPEG": (lambda image, _: ImageOps.scale(image, 2), "JPEG"),
    "slightly upscaled JPEG": (lambda image, _: ImageOps.scale(image, 1.2), "JPEG"),
    "mirrored": (edits.mirror_image, "JPEG"),
    "brightness": (edits.change_brightness, "JPEG"),
}


@pytest.mark.parametrize("edit_name", AMBIGUOUS_EDITS)
def test_find_version_sets_retains_both_ambiguous_files_at_any_mtime(
    edit_name, sample_directory, rng
):
    edit, image_format = AMBIGUOUS_EDITS[edit_name]
    original_bytes = edits.encode_image(Image.open(sample_directory / "dogs.jpg").reduce(2))
    copy_bytes = edits.encode_image(edit(Image.open(io.BytesIO(original_bytes)), rng), image_format)
    records = list(map(edits.compute_file_signature, [original_bytes, copy_bytes]))
    image_table = edits.build_table(records)

    for copy_mtime in -86400, 0, 86400, np.nan:
        image_table.modification_times[1] = copy_mtime
        (version_set,) = find_version_sets(image_table)

        other_rows = {1 - version_set.keep}
        assert version_set.ambiguous_rows == version_set.irreplaceable_rows == other_rows


@pytest.mark.parametrize("edit", [edits.add_watermark, edits.mirror_image])
def test_find_version_sets_replaces_older_copy_without_capture_time(edit, source_image, rng):
    (version_set,) = find_sets([edit(source_image, rng), source_image], [np.nan, 0])

    assert (version_set.keep, version_set.irreplaceable_rows) == (1, set())


def test_find_version_sets_never_keeps_a_rendered_document(source_image):
    image_table = edits.build_table(compute_records([source_image, source_image.reduce(2)]))
    image_table.is_rendered[0] = True

    assert find_version_sets(image_table) == [VersionSet(1, {0: ("larger",)}, {0})]


@pytest.mark.parametrize("advantage", ["color", "extent", "capture time"])
def test_find_version_sets_protects_smaller_copy_with_an_advantage(advantage, rng):
    original = edits.make_natural_image(rng, (600, 400))
    large_image = {
        "color": original.convert("L"),
        "extent": edits.crop_image(original, (0.9, 0.9), 0.5),
        "capture time": original,
    }[advantage]
    capture_times = [np.nan, 0 if advantage == "capture time" else np.nan]

    (version_set,) = find_sets([large_image, original.reduce(5)], capture_times)

    assert (version_set.keep, version_set.irreplaceable_rows) == (0, {1})


@pytest.mark.parametrize("opacity", [70, 110, 150])
def test_find_version_sets_never_replaces_original_with_newer_dark_watermark(opacity, rng):
    originals = [edits.make_natural_image(rng) for _ in range(6)]
    copies = [original.copy() for original in originals]
    for copy in copies:
        ImageDraw.Draw(copy, "RGBA").rectangle((8, 8, 90, 22), (0, 0, 0, opacity))

    version_sets = find_sets(originals + copies)

    assert len(version_sets) == 6
    for version_set in version_sets:
        assert version_set.keep < 6 or version_set.irreplaceable_rows == {version_set.keep - 6}


def test_find_version_sets_separates_time_lapse_frames(source_image):
    frames = [source_image.point(lambda level, step=step: level + 6 * step) for step in range(4)]

    assert find_sets(frames, np.arange(4) * 3600) == []


def test_find_version_sets_verifies_a_chain_in_subquadratic_time(rng, monkeypatch):
    keyframes = np.float32([edits.make_natural_image(rng, (64, 48)) for _ in range(41)])
    frames = (
        Image.fromarray(np.uint8(start + (stop - start) * step / 16))
        for start, stop in pairwise(keyframes)
        for step in range(16)
    )
    image_table = edits.build_table(compute_records(frames))
    monkeypatch.setattr(grouping, "verify_pairs", verifier := Mock(wraps=grouping.verify_pairs))

    version_sets = find_version_sets(image_table)

    assert len(version_sets) > 100
    assert sum(len(call.args[1]) for call in verifier.call_args_list) < 20 * len(image_table)


def test_find_version_sets_separates_second_shots(rng):
    scene = edits.make_natural_image(rng, (300, 200))
    rotated_image = scene.rotate(1, Image.Resampling.BICUBIC)
    first_shot = edits.crop_image(scene, (0.9, 0.9), (0.1, 0.5))

    assert find_sets([first_shot, edits.crop_image(scene, (0.9, 0.9), (0.9, 0.5))]) == []
    assert find_sets([first_shot, edits.crop_image(rotated_image, (0.85, 0.85), (0.3, 0.5))]) == []


@pytest.mark.parametrize(("seconds", "set_count"), [(0, 1), (2, 0), (3600, 1), (np.nan, 1)])
def test_find_version_sets_separates_exposures_by_capture_time(seconds, set_count, source_image):
    assert (
        len(find_sets([source_image, ImageOps.scale(source_image, 0.5)], [0, seconds])) == set_count
    )


@pytest.mark.parametrize("image_count", [0, 1])
def test_find_version_sets_accepts_fewer_than_two_images(image_count, source_image):
    assert find_sets([source_image] * image_count) == []


def test_merge_components_matches_scipy(rng):
    sources, targets = rng.integers(200, size=(2, 150))
    _, expected = connected_components(coo_array((np.ones(150), (sources, targets)), (200, 200)))
    labels = np.arange(200)

    merge_components(labels, sources[:70], targets[:70])
    merge_components(labels, sources[70:], targets[70:])

    np.testing.assert_array_equal(labels[:, None] == labels, expected[:, None] == expected)
