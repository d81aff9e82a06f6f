"""Format detection by signature and by extension."""

import subprocess
import sys

import pytest

from colorcat.errors import NotAnImageError
from colorcat.imaging import formats
from colorcat.imaging.formats import (
    HEADER_SIZE,
    ImageFormat,
    detect_format,
    has_image_extension,
    has_image_signature,
)
from colorcat.imaging.reader import read_sample
from tests.support.image_encoders import encode_dng, encode_with_pillow
from tests.support.scene import SCENE, assert_shows_scene

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty file"),
        (b"hello", "not an image"),
        (b"\n<!DOCTYPE html><html>", "not an image: it is a web page"),
        (b"version https://git-lfs.github.com/spec/v1", "not an image: it is a Git LFS pointer"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
    ],
)
def test_non_image_error_describes_content(content, reason):
    with pytest.raises(NotAnImageError, match=f"^a.jpg: {reason}"):
        read_sample(content, name="a.jpg")


def test_format_detection_ignores_file_extension(tmp_path):
    for name in "wrong.jpg", "UPPER.PNG", "sans é":
        for content in encode_with_pillow(SCENE, "PNG"), encode_dng(SCENE):
            (tmp_path / name).write_bytes(content)
            assert_shows_scene(tmp_path / name, tolerance=0.5)


@pytest.mark.parametrize(
    ("header_bytes", "expected"),
    [
        (b"II*\0\x10\0\0\0CR\x02\0", ImageFormat.RAW),
        (b"\0\0\0\x18ftypcrx \0\0\0\x01crx isom....moov....CNCVCanonCR3_001", ImageFormat.RAW),
        (b"FUJIFILMCCD-RAW 0201", ImageFormat.RAW),
        (b"IIRO\x08\0\0\0", ImageFormat.RAW),
        (b"IIU\0\x18\0\0\0", ImageFormat.RAW),
        (b"\0\0\0\x1cftypmif1\0\0\0\0mif1miafavif", ImageFormat.HEIF),
        (b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic", ImageFormat.HEIF),
        (b"\0\0\0\x18ftypcrx \0\0\0\x01crx isom....moov....CNCVCanonCRM0001", None),
        (b"\0\0\0\x14ftypqt  \0\0\0\0qt  ", None),
        (b"\0\0\0\x1cftypisom\0\0\x02\0isomav01mp41", None),
        (b"RIFF\0\0\0\0AVI LIST", None),
        (b"\0\0\x01\xba\x44\0\x04\0\x04\x01", None),
        (b"BMW service notes, 2019 to 2024", None),
        (b"P1 is the first priority", None),
        (b"%!PS-Adobe-3.0 EPSF-3.0", None),
    ],
)
def test_detect_format_distinguishes_images_from_similar_signatures(header_bytes, expected):
    assert detect_format(header_bytes.ljust(HEADER_SIZE, b"\0")) == expected
    assert has_image_signature(header_bytes) == (expected is not None)


def test_has_image_extension_matches_last_extension_in_any_case():
    assert all(map(has_image_extension, ["a.JPG", "b.tar.heic", "c.Nef", "d.jxl"]))
    assert not any(map(has_image_extension, ["jpg", "a.xmp", "b.jpg.json", "c.mov", "d.pdf"]))


def test_decoder_version_tracks_libraries_without_importing_them(monkeypatch):
    script = (
        "import sys, colorcat.imaging.formats as f; f.get_decoder_version(); print(*sys.modules)"
    )
    imported_modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"PIL", "imagecodecs", "rawpy", "pillow_heif"} & set(imported_modules)
    installed_version = formats.get_decoder_version.__wrapped__()
    monkeypatch.setattr(formats.metadata, "version", lambda library: "99")
    assert formats.get_decoder_version.__wrapped__() != installed_version
