"""EXIF orientation, color space and capture time in each container."""

import io
import struct
import zlib
from datetime import datetime

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageOps

from colorcat.imaging.reader import read_sample
from tests.support.color_spaces import ADOBE_SCENE
from tests.support.image_encoders import (
    encode_dng,
    encode_heic,
    encode_jpeg_heif,
    encode_jpeg_xl,
    encode_png,
    encode_psd,
    encode_tiff,
    encode_with_pillow,
    insert_png_chunk,
)
from tests.support.scene import SCENE, assert_shows_scene

pytestmark = pytest.mark.filterwarnings("error")


def build_camera_exif(color_space, interop_index):
    exif = Image.Exif()
    exif[0x8769] = {0xA001: color_space, 0xA005: {1: interop_index}}
    return exif


TRANSPOSE_BY_ORIENTATION = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
}
TRANSPOSE_BY_ORIENTATION |= {6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270"}
CAPTURE_TIME = datetime(2019, 7, 14, 18, 5, 9)
EXIF_DATE = "2019:07:14 18:05:09"


def build_exif(root_tags=None, **exif_tags):
    exif = Image.Exif()
    exif.update(root_tags or {})
    tag_ids = {"color_space": 0xA001, "date": 0x9003, "maker_note": 0x927C}
    exif[0x8769] = {tag_ids[name]: value for name, value in exif_tags.items()}
    return exif


NIKON_MAKER_NOTE = b"Nikon\0\2\x10\0\0MM\0*\0\0\0\x08" + struct.pack(">HHHIH6x", 1, 0x1E, 3, 1, 2)
CANON_MAKER_NOTE = struct.pack(">HHHIH6x", 1, 0xB4, 3, 1, 2)


def encode_exif_text_chunk(exif_bytes):
    return b"Raw profile type exif\0\0" + zlib.compress(
        b"\nexif\n%d\n%s\n" % (len(exif_bytes), exif_bytes.hex().encode())
    )


def encode_jp2_with_exif(exif_bytes):
    box_bytes = b"uuidJpgTiffExif->JP2" + exif_bytes[6:]
    return encode_with_pillow(SCENE, "JPEG2000") + struct.pack(">I", 4 + len(box_bytes)) + box_bytes


def encode_jpeg_xl_with_brotli_exif(exif_bytes):
    box_bytes = b"brobExif" + imagecodecs.brotli_encode(bytes(4) + exif_bytes[6:])
    return (
        encode_jpeg_xl(SCENE, usecontainer=True) + struct.pack(">I", 4 + len(box_bytes)) + box_bytes
    )


def encode_tiff_with_exif(exif_bytes):
    exif = Image.Exif()
    exif.load(exif_bytes)
    return encode_with_pillow(SCENE, "TIFF", exif=exif)


EXIF_ENCODERS = {
    "jpeg": lambda exif_bytes: encode_with_pillow(SCENE, "JPEG", exif=exif_bytes),
    "png": lambda exif_bytes: encode_with_pillow(SCENE, "PNG", exif=exif_bytes),
    "png text chunk": lambda exif_bytes: insert_png_chunk(
        encode_png(SCENE), b"zTXt", encode_exif_text_chunk(exif_bytes)
    ),
    "webp": lambda exif_bytes: encode_with_pillow(SCENE, "WEBP", exif=exif_bytes),
    "avif": lambda exif_bytes: encode_with_pillow(SCENE, "AVIF", speed=10, exif=exif_bytes),
    "heic": lambda exif_bytes: encode_heic(SCENE, exif=exif_bytes),
    "heif of a jpeg": lambda exif_bytes: encode_jpeg_heif(SCENE, exif=exif_bytes),
    "jxl": lambda exif_bytes: encode_jpeg_xl(SCENE, exif=exif_bytes),
    "jxl brotli": encode_jpeg_xl_with_brotli_exif,
    "jp2": encode_jp2_with_exif,
    "tiff": encode_tiff_with_exif,
    "psd": lambda exif_bytes: encode_psd(SCENE, resources={1058: exif_bytes[6:]}),
    "dng": lambda _: encode_dng(SCENE, tags=[(0x9003, "s", 0, EXIF_DATE)]),
    "opened image": lambda exif_bytes: Image.open(
        io.BytesIO(encode_with_pillow(SCENE, "JPEG", exif=exif_bytes))
    ),
}


@pytest.mark.parametrize("orientation", TRANSPOSE_BY_ORIENTATION)
def test_exif_orientation_is_applied_once(orientation):
    stored_image = Image.fromarray(SCENE).transpose(
        Image.Transpose[TRANSPOSE_BY_ORIENTATION[orientation]]
    )
    exif = Image.Exif()
    exif[274] = orientation
    png_file = encode_with_pillow(stored_image, "PNG", exif=exif)
    orientation_tags = [(274, "H", 1, orientation)]
    np.testing.assert_array_equal(ImageOps.exif_transpose(Image.open(io.BytesIO(png_file))), SCENE)
    encoded_files = [
        encode_with_pillow(stored_image, "JPEG", quality=95, exif=exif),
        png_file,
        encode_with_pillow(stored_image, "AVIF", quality=95, speed=10, exif=exif.tobytes()),
        encode_dng(np.asarray(stored_image), orientation=orientation),
    ]
    if orientation in (3, 6):
        encoded_files += [
            encode_with_pillow(stored_image, "WEBP", lossless=True, exif=exif),
            encode_heic(np.asarray(stored_image), exif=exif.tobytes()),
            encode_tiff(np.asarray(stored_image), extratags=orientation_tags),
            encode_tiff(np.asarray(stored_image), extratags=orientation_tags, compression="zlib"),
            encode_tiff(
                np.asarray(stored_image) / np.float32(255),
                photometric="rgb",
                extratags=orientation_tags,
            ),
            encode_dng(np.zeros_like(stored_image), preview=stored_image, orientation=orientation),
        ]
    for file_bytes in encoded_files:
        assert_shows_scene(file_bytes, tolerance=1.5)


def test_exif_interop_index_selects_adobe_rgb():
    def encode_jpeg(pixels, *tags):
        return encode_with_pillow(pixels, "JPEG", quality=100, exif=build_camera_exif(*tags))

    assert_shows_scene(encode_jpeg(ADOBE_SCENE, 65535, "R03"), tolerance=0.8)
    assert_shows_scene(
        Image.open(io.BytesIO(encode_jpeg(ADOBE_SCENE, 65535, "R03"))), tolerance=0.8
    )
    assert_shows_scene(encode_jpeg(SCENE, 65535, "R98"), tolerance=0.8)
    assert_shows_scene(encode_jpeg(SCENE, 1, "R03"), tolerance=0.8)


@pytest.mark.parametrize(
    "exif",
    [
        build_exif(color_space=2),
        build_exif({319: (0.64, 0.33, 0.21, 0.71, 0.15, 0.06)}, color_space=65535),
        build_exif(color_space=65535, maker_note=NIKON_MAKER_NOTE),
        build_exif({271: "Canon"}, color_space=65535, maker_note=CANON_MAKER_NOTE),
    ],
    ids=["color space", "primaries", "nikon", "canon"],
)
def test_exif_adobe_rgb_indicators_select_adobe_rgb(exif):
    for image_format in "JPEG", "PNG", "WEBP":
        file_bytes = encode_with_pillow(
            ADOBE_SCENE, image_format, quality=100, lossless=True, exif=exif.tobytes()
        )
        assert_shows_scene(file_bytes, tolerance=0.8)


@pytest.mark.parametrize("variant", EXIF_ENCODERS)
def test_capture_time_is_read_from_every_format(variant):
    source = EXIF_ENCODERS[variant](build_exif(date=EXIF_DATE).tobytes())
    assert read_sample(source).capture_time == CAPTURE_TIME


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2019-07-14T18:05:09+02:00", CAPTURE_TIME),
        ("2019:07:14", datetime(2019, 7, 14)),
        ("2019:07:14   :  :  ", datetime(2019, 7, 14)),
        ("0000:00:00 00:00:00", None),
        ("    :  :     :  :  ", None),
        ("2019:13:45 18:05:09", None),
        ("0001:01:01 00:00:00", None),
        ("", None),
    ],
)
def test_capture_time_accepts_irregular_dates_and_ignores_invalid_dates(text, expected):
    exif = build_exif({306: "2024:01:01 00:00:00"}, date=text)  # Tag 306 is the edit time.
    png_bytes = encode_with_pillow(SCENE, "PNG", exif=exif.tobytes())
    assert read_sample(png_bytes).capture_time == expected


def test_corrupt_exif_is_ignored():
    exif_bytes = build_exif(
        {274: 1, 271: "Canon"}, date=EXIF_DATE, color_space=65535, maker_note=CANON_MAKER_NOTE
    ).tobytes()
    file_bytes, rng = encode_png(SCENE[:4, :4]), np.random.default_rng(0)
    for offset in range(6, len(exif_bytes)):
        for corrupt_exif in (
            exif_bytes[:offset],
            exif_bytes[:offset] + rng.bytes(2) + exif_bytes[offset + 2 :],
        ):
            assert read_sample(insert_png_chunk(file_bytes, b"eXIf", corrupt_exif)).width == 4
