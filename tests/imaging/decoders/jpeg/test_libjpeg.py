"""Detection of truncated JPEG files, and decoding of nonconforming JPEG files."""

import io

import numpy as np
import pytest
from PIL import Image

from colorcat.errors import UnreadableImageError
from colorcat.imaging.decoders.jpeg import libjpeg
from colorcat.imaging.reader import read_pil_image, read_sample
from tests.support.image_encoders import encode_with_pillow
from tests.support.scene import NOISE, SCENE, assert_shows_scene

END_OF_IMAGE = b"\xff\xd9"
JPEG_VARIANTS = {
    "baseline": {},
    "optimized": {"optimize": True},
    "restarts": {"restart_marker_blocks": 1},
    "progressive": {"progressive": True},
    "progressive with restarts": {"progressive": True, "restart_marker_rows": 1},
}
SUFFIXES = [
    b"",
    b"\xff",
    bytes(3),
    bytes(4096),
    b"\xff" * 512,
    b" " * 99,
    bytes(999) + END_OF_IMAGE,
]


@pytest.fixture(params=["scene", "noise", "photo", "gray", "cmyk"])
def source_image(request, sample_directory):
    pil_image = Image.open(sample_directory / "cat.jpg")
    images = {"scene": SCENE, "noise": NOISE, "photo": pil_image}
    images |= {"gray": pil_image.convert("L"), "cmyk": pil_image.convert("CMYK")}
    return images[request.param]


@pytest.mark.parametrize("variant", JPEG_VARIANTS)
def test_complete_jpeg_decodes_with_any_suffix(source_image, variant):
    jpeg_bytes = encode_with_pillow(source_image, "JPEG", **JPEG_VARIANTS[variant])
    expected = read_sample(jpeg_bytes).pixels

    for suffix in [*SUFFIXES, END_OF_IMAGE + bytes(999), encode_with_pillow(NOISE, "JPEG")]:
        np.testing.assert_array_equal(
            read_sample(jpeg_bytes[:-2] + suffix).pixels, expected, suffix[:9]
        )


@pytest.mark.parametrize("variant", JPEG_VARIANTS)
def test_truncated_jpeg_is_rejected_with_any_suffix(source_image, variant):
    jpeg_bytes = encode_with_pillow(source_image, "JPEG", **JPEG_VARIANTS[variant])
    scan_offset = jpeg_bytes.index(b"\xff\xda") + 20

    for fraction in 0.1, 0.33, 0.5, 0.8, 0.9:
        truncated_length = scan_offset + int(fraction * (len(jpeg_bytes) - scan_offset))
        truncated_bytes = jpeg_bytes[:truncated_length]
        for suffix in [*SUFFIXES[:-1], bytes(len(jpeg_bytes) - len(truncated_bytes))]:
            with pytest.raises(UnreadableImageError, match="cut short"):
                read_sample(truncated_bytes + suffix)


@pytest.mark.parametrize("variant", JPEG_VARIANTS)
@pytest.mark.parametrize("zero_count", [0, 100_000])
def test_truncated_jpeg_is_rejected_despite_end_marker(variant, zero_count):
    jpeg_bytes = encode_with_pillow(NOISE, "JPEG", **JPEG_VARIANTS[variant])

    with pytest.raises(UnreadableImageError, match="cut short"):
        read_sample(jpeg_bytes[: len(jpeg_bytes) // 2] + bytes(zero_count) + END_OF_IMAGE)


def test_jpeg_truncated_at_marker_is_rejected():
    restart_jpeg, progressive_jpeg = (
        encode_with_pillow(NOISE, "JPEG", **JPEG_VARIANTS[variant])
        for variant in ("restarts", "progressive")
    )

    for truncated_bytes in (
        restart_jpeg[: restart_jpeg.rindex(b"\xff\xd3")],
        progressive_jpeg[: progressive_jpeg.rindex(b"\xff\xda")],
    ):
        with pytest.raises(UnreadableImageError, match="cut short"):
            read_sample(truncated_bytes)


@pytest.mark.parametrize("gray_value", [128, 255])
@pytest.mark.parametrize("suffix", [END_OF_IMAGE, b""])
def test_uniform_jpeg_is_not_reported_as_truncated(gray_value, suffix):
    jpeg_bytes = encode_with_pillow(
        np.full((512, 512, 3), gray_value, np.uint8), "JPEG", optimize=True
    )

    assert np.all(np.asarray(read_pil_image(jpeg_bytes[:-2] + suffix)) == gray_value)


def test_decode_jpeg_tolerates_stray_bytes():
    jpeg_bytes = encode_with_pillow(SCENE, "JPEG", quality=95)
    table_offset = jpeg_bytes.index(b"\xff\xdb")
    header_bytes, remaining_bytes = jpeg_bytes[:table_offset], jpeg_bytes[table_offset:]

    for irregular_file in (
        jpeg_bytes + b"....ftypmp42",
        header_bytes + b"\0junk\xff" + remaining_bytes,
        header_bytes + b"\xff\xd0" + remaining_bytes,
    ):
        assert_shows_scene(irregular_file, tolerance=1.5)


def test_read_header_rejects_excessive_padding():
    file = io.BytesIO(b"\xff\xd8\xff" + bytes(2**22))

    with pytest.raises(UnreadableImageError, match="damaged"):
        read_sample(file)
    assert file.tell() < 2**20


@pytest.mark.parametrize("subsampling", [0, 1, 2])
def test_dropping_luma_ac_scans_preserves_pixels(sample_directory, monkeypatch, subsampling):
    pil_image = Image.open(sample_directory / "cat.jpg").resize((1300, 1000))
    jpeg_bytes = encode_with_pillow(
        pil_image, "JPEG", progressive=True, subsampling=subsampling, restart_marker_rows=9
    )
    segments = libjpeg._split_segments(jpeg_bytes[jpeg_bytes.index(b"\xff\xda") :])
    assert len(b"".join(libjpeg._drop_luma_ac_scans(segments))) < 0.8 * len(jpeg_bytes)

    optimized_sample = read_sample(jpeg_bytes)
    monkeypatch.setattr(libjpeg, "_drop_luma_ac_scans", lambda segments: segments)

    np.testing.assert_array_equal(optimized_sample.pixels, read_sample(jpeg_bytes).pixels)
