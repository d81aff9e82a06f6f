import random
import struct

import pytest
from imagecodecs import brotli_encode
from PIL import Image

from colorcat.xmp.embedded import read_embedded_metadata
from colorcat.xmp.packet import Packet
from colorcat.xmp.properties import HIERARCHY, RATING, SUBJECT
from tests.support.image_encoders import encode_box
from tests.support.xmp import (
    DARKTABLE,
    read_with_exiftool,
    read_with_exiv2,
    requires_xmp_tools,
    run_exiftool,
    write_image,
)

pytestmark = requires_xmp_tools

EXIF_ARGUMENTS = (
    "-EXIF:Artist=Zoë; Bo",
    "-EXIF:Copyright=© Zoë",
    "-EXIF:ImageDescription=Harbor",
    "-EXIF:UserComment=写真",
    "-EXIF:DateTimeOriginal=1987:06:05 23:30:00",
    "-EXIF:OffsetTimeOriginal=-08:00",
    "-GPS:GPSLatitude=33.8568",
    "-GPS:GPSLatitudeRef=S",
    "-GPS:GPSLongitude=151.2153",
    "-GPS:GPSLongitudeRef=E",
    "-GPS:GPSAltitude=12.5",
)
EXPECTED_EXIF_TAGS = {
    "Creator": ["Zoë", "Bo"],
    "Rights": "© Zoë",
    "Description": "Harbor",
    "UserComment": "写真",
    "DateTimeOriginal": "1987:06:05 23:30:00-08:00",
    "GPSLatitude": "33 deg 51' 24.48\" S",
    "GPSLongitude": "151 deg 12' 55.08\" E",
    "GPSAltitude": "12.5 m",
}


def read_merged_tags(image_path):
    """Write the embedded metadata of `image_path` to a sidecar. Return the tags ExifTool reads."""
    (sidecar := image_path.with_suffix(".xmp")).write_bytes(
        read_embedded_metadata([image_path]).to_bytes()
    )
    assert read_with_exiv2(sidecar)
    return read_with_exiftool(sidecar)


@pytest.mark.parametrize(
    "extension", ["jpg", "png", "tif", "webp", "gif", "avif", "heic", "jp2", "jxl", "psd"]
)
def test_read_embedded_metadata_finds_xmp_in_every_format(tmp_path, extension):
    tag_arguments = (
        "-XMP:Subject=Zürich",
        "-HierarchicalSubject=a|Zürich",
        "-XMP:Rating=4",
        "-XMP:Title=T",
    )
    run_exiftool(
        *tag_arguments, "-XMP-crs:Exposure2012=1", path := write_image(tmp_path / f"a.{extension}")
    )

    packet = read_embedded_metadata([path])
    assert [packet.get_items(field) for field in (SUBJECT, HIERARCHY, RATING)] == [
        ["Zürich"],
        ["a|Zürich"],
        ["4"],
    ]
    assert b"dc:title" in packet.to_bytes()
    assert b"Exposure" not in packet.to_bytes()


def test_read_embedded_metadata_decompresses_xmp(tmp_path):
    run_exiftool("-z", "-XMP:Subject=" + "sea " * 99, png_path := write_image(tmp_path / "a.png"))
    box = b"brobxml " + brotli_encode(DARKTABLE)
    with open(jxl_path := write_image(tmp_path / "a.jxl"), "ab") as file:
        file.write((len(box) + 4).to_bytes(4) + box)

    assert read_embedded_metadata([png_path]).get_items(SUBJECT) == [("sea " * 99).strip()]
    assert read_embedded_metadata([jxl_path]).get_items(RATING) == ["3"]


@pytest.mark.parametrize("extension", ["jpg", "tif"])
@pytest.mark.parametrize("charset", ["Latin", "UTF8"])
def test_read_embedded_metadata_merges_iptc_and_windows_keywords(tmp_path, extension, charset):
    tag_arguments = (
        "-IPTC:Keywords=café",
        "-IPTC:Keywords=b",
        "-XPKeywords=b;写真",
        "-EXIF:Rating=2",
    )
    run_exiftool(
        "-charset",
        f"iptc={charset}",
        *tag_arguments,
        path := write_image(tmp_path / f"a.{extension}"),
    )

    packet = read_embedded_metadata([path])
    assert (packet.get_items(SUBJECT), packet.get_items(RATING)) == (["café", "b", "写真"], ["2"])


@pytest.mark.parametrize("extension", ["jpg", "png", "tif"])
def test_read_embedded_metadata_tolerates_truncated_file(tmp_path, extension):
    run_exiftool(
        "-XMP:Subject=sea", "-IPTC:Keywords=sea", path := write_image(tmp_path / f"a.{extension}")
    )
    file_bytes = path.read_bytes()

    for length in range(0, 1500, 7):
        path.write_bytes(file_bytes[:length])
        assert all(
            "sea".startswith(keyword)
            for keyword in read_embedded_metadata([path]).get_items(SUBJECT)
        )


@pytest.mark.parametrize(
    "extension", ["jpg", "png", "tif", "webp", "avif", "heic", "jp2", "jxl", "psd"]
)
def test_read_embedded_metadata_converts_exif_in_every_container(tmp_path, extension):
    run_exiftool(*EXIF_ARGUMENTS, path := write_image(tmp_path / f"a.{extension}"))

    assert read_merged_tags(path).items() >= EXPECTED_EXIF_TAGS.items()


@pytest.mark.parametrize("raw_format", ["cr3", "raf", "orf"])
def test_read_embedded_metadata_converts_exif_in_raw_containers(tmp_path, raw_format):
    run_exiftool(*EXIF_ARGUMENTS, jpeg_path := write_image(tmp_path / "a.jpg"))
    with Image.open(jpeg_path) as image:
        jpeg_bytes, exif_bytes = jpeg_path.read_bytes(), image.info["exif"][6:]
        ifd_offsets = [
            struct.unpack_from(">I", exif_bytes, 4)[0],
            *map(image.getexif().get, (0x8769, 0x8825)),
        ]
    ifd_blocks = [exif_bytes[:4] + offset.to_bytes(4) + exif_bytes[8:] for offset in ifd_offsets]
    canon_uuid = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
    canon_box = encode_box(
        b"uuid", canon_uuid, *map(encode_box, (b"CMT1", b"CMT2", b"CMT4"), ifd_blocks, strict=True)
    )
    content_by_format = {
        "cr3": encode_box(b"ftyp", b"crx ") + encode_box(b"moov", canon_box),
        "raf": b"FUJIFILMCCD-RAW".ljust(84) + struct.pack(">II", 92, len(jpeg_bytes)) + jpeg_bytes,
        "orf": b"MMOR" + exif_bytes[4:],
    }
    (path := tmp_path / f"a.{raw_format}").write_bytes(content_by_format[raw_format])

    assert read_merged_tags(path).items() >= EXPECTED_EXIF_TAGS.items()


@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "jp2", "psd"])
def test_read_embedded_metadata_converts_iptc_in_every_container(tmp_path, extension):
    iptc_values = {
        "ObjectName": "Title",
        "Caption-Abstract": "Café\nline 2",
        "By-line": "Ann",
        "City": "Oslo",
        "DateCreated": "1999:12:31",
        "TimeCreated": "23:59:00-05:00",
    }
    arguments = (f"-IPTC:{name}={value}" for name, value in iptc_values.items())
    run_exiftool(*arguments, path := write_image(tmp_path / f"a.{extension}"))

    expected = {
        "Title": "Title",
        "Description": "Café\nline 2",
        "Creator": ["Ann"],
        "City": "Oslo",
        "DateCreated": "1999:12:31 23:59:00-05:00",
    }
    assert read_merged_tags(path).items() >= expected.items()


def test_read_embedded_metadata_prefers_xmp_except_for_the_capture_date(tmp_path):
    date_arguments = (
        "-XMP:CreateDate=2024:01:02 03:04:05",
        "-XMP:DateTimeOriginal=2024:01:02 03:04:05",
    )
    text_arguments = "-XMP:Rights=XMP", "-IPTC:CopyrightNotice=IPTC", "-IPTC:Caption-Abstract=IPTC"
    run_exiftool(
        *EXIF_ARGUMENTS,
        *date_arguments,
        *text_arguments,
        "-XMP:Creator^=",
        path := write_image(tmp_path / "a.jpg"),
    )

    tags = read_merged_tags(path)
    assert (tags["Rights"], tags["Description"], tags["Creator"]) == ("XMP", "IPTC", ["Zoë", "Bo"])
    assert (tags["DateTimeOriginal"][:4], tags["CreateDate"][:4]) == ("1987", "2024")


def test_read_embedded_metadata_uses_a_comment_as_the_default_description(tmp_path):
    run_exiftool("-EXIF:UserComment=Harbor", path := write_image(tmp_path / "a.jpg"))

    assert read_merged_tags(path)["Description"] == "Harbor"


def test_read_embedded_metadata_copies_all_xmp_but_file_specific_properties(tmp_path):
    descriptive_tags = (
        "-XMP:GPSLatitude=59.9",
        "-RegionInfoMP={Regions=[{PersonDisplayName=Ann,Rectangle=0.1}]}",
        "-XMP-acdsee:Notes=" + "extended " * 9000,  # longer than one JPEG segment
    )
    run_exiftool(*descriptive_tags, path := write_image(tmp_path / "a.jpg"))
    expected = read_with_exiftool(path)
    del expected["SourceFile"], expected["XMPToolkit"], expected["HasExtendedXMP"]
    run_exiftool("-XMP-tiff:Orientation#=6", "-XMP-xmpMM:DocumentID=1", path)

    tags = read_merged_tags(path)
    del tags["SourceFile"]
    assert tags == expected


@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "webp", "heic", "jxl", "psd"])
def test_read_embedded_metadata_tolerates_corrupt_bytes(tmp_path, extension):
    path = write_image(tmp_path / f"a.{extension}")
    run_exiftool(*EXIF_ARGUMENTS, "-XMP:Title=T", "-IPTC:City=Oslo", path)
    original_bytes, rng = path.read_bytes(), random.Random(0)

    for _ in range(60):
        file_bytes = bytearray(original_bytes)
        for _ in range(8):
            file_bytes[rng.randrange(min(len(file_bytes), 1500))] = rng.randrange(256)
        path.write_bytes(file_bytes)
        merged_packet = read_embedded_metadata([path])
        assert Packet(merged_packet.to_bytes()).compute_digest() == merged_packet.compute_digest()
