from datetime import datetime

import pytest

from colorcat.imaging.exif import parse_date
from colorcat.imaging.reader import read_sample
from colorcat.xmp.embedded import read_embedded_metadata
from colorcat.xmp.keywords import update_keywords
from colorcat.xmp.sidecar_files import list_sidecar_paths, read_sidecar_date
from tests.support.xmp import ADOBE, requires_xmp_tools, run_exiftool, write_image

LATE_EVENING = datetime(2018, 3, 9, 23, 30)


def build_sidecar(attribute):
    namespace = b'xmlns:exif="http://ns.adobe.com/exif/1.0/" '
    return ADOBE.replace(b'xmp:Rating="5"', namespace + attribute.encode())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2018-03-09T23:30:00.25-08:00", LATE_EVENING),
        ("2018-03-09T23:30Z", LATE_EVENING),
        ("2018:03:09 23:30:00.000", LATE_EVENING),
        ("2018-03", datetime(2018, 3, 1)),
        ("2018", datetime(2018, 1, 1)),
        ("2018-02-30", None),
        ("0000:00:00 00:00:00", None),
        ("20180", None),
    ],
)
def test_parse_date_returns_local_time(text, expected):
    assert parse_date(text) == expected


@requires_xmp_tools
@pytest.mark.parametrize(
    "extension", ["jpg", "png", "tif", "webp", "gif", "heic", "jp2", "jxl", "psd"]
)
def test_read_sample_falls_back_to_the_xmp_date(tmp_path, extension):
    date_arguments = (
        "-XMP:DateCreated=2018:03:09 23:30:00-08:00",
        "-XMP:CreateDate=2024:01:01 00:00:00",
    )
    run_exiftool(*date_arguments, path := write_image(tmp_path / f"a.{extension}"))

    assert read_sample(path).capture_time == LATE_EVENING


@requires_xmp_tools
def test_read_sample_prefers_the_exif_date(tmp_path):
    date_arguments = "-EXIF:DateTimeOriginal=2018:03:09 23:30:00", "-XMP:DateCreated=2024:01:01"
    run_exiftool(*date_arguments, path := write_image(tmp_path / "a.jpg"))

    assert read_sample(path).capture_time == LATE_EVENING


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ('exif:DateTimeOriginal="2018-03-09T23:30:00-08:00"', LATE_EVENING),
        ('exif:DateTimeOriginal="" photoshop:DateCreated="2018-03-09T23:30"', LATE_EVENING),
        ('xmp:CreateDate="2024-01-01"', None),
    ],
)
def test_read_sidecar_date_returns_only_a_capture_date(tmp_path, attribute, expected):
    (tmp_path / "a.jpg.xmp").write_bytes(b"")
    (tmp_path / "a.xmp").write_bytes(build_sidecar(attribute))

    assert read_sidecar_date(list_sidecar_paths(str(tmp_path / "a.jpg"))) == expected


@requires_xmp_tools
def test_read_sidecar_date_ignores_a_generated_sidecar_until_it_is_edited(tmp_path):
    run_exiftool(
        "-EXIF:DateTimeOriginal=2000:03:09 23:30:00", path := write_image(tmp_path / "a.jpg")
    )
    (sidecar := tmp_path / "a.xmp").write_bytes(
        update_keywords(None, ["blue"], lambda: read_embedded_metadata([path]))
    )
    assert read_sidecar_date([sidecar]) is None

    sidecar.write_bytes(sidecar.read_bytes().replace(b"2000-03", b"2018-03"))
    assert read_sidecar_date([sidecar]) == LATE_EVENING
