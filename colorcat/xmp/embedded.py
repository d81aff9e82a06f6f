"""Reading the XMP, EXIF and IPTC metadata inside an image as XMP properties.

Programs prefer a sidecar to embedded metadata, so a new sidecar must copy that metadata.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse
from typing import BinaryIO

from PIL.ExifTags import GPS
from PIL.ExifTags import Base as Tag

from colorcat.imaging.exif import METADATA_ERRORS, TiffIfd, parse_date
from colorcat.imaging.metadata import read_metadata
from colorcat.xmp.packet import Packet, XmpError
from colorcat.xmp.properties import (
    DATE_TIME_ORIGINAL,
    KEYWORD_FIELDS,
    RATING,
    SUBJECT,
    Property,
    define_property,
    is_descriptive,
)

_KEYWORD_TAGS = frozenset(field.tag for field in KEYWORD_FIELDS)

# The mapping of EXIF tags follows CIPA DC-010.
_CREATOR = define_property("dc:creator", "Seq")
_DESCRIPTION = define_property("dc:description", "Alt")
_USER_COMMENT = define_property("exif:UserComment", "Alt")
# Where two tags map to one property, the first takes precedence.
_PROPERTY_BY_TEXT_TAG = {
    Tag.ImageDescription: _DESCRIPTION,
    Tag.Artist: _CREATOR,
    Tag.Copyright: define_property("dc:rights", "Alt"),
    Tag.UserComment: _USER_COMMENT,
    Tag.Make: define_property("tiff:Make"),
    Tag.Model: define_property("tiff:Model"),
    Tag.LensModel: define_property("exifEX:LensModel"),
    Tag.CameraOwnerName: define_property("exifEX:CameraOwnerName"),
    Tag.XPTitle: define_property("dc:title", "Alt"),
    Tag.XPSubject: _DESCRIPTION,
    Tag.XPComment: _USER_COMMENT,
    Tag.XPAuthor: _CREATOR,
    Tag.XPKeywords: SUBJECT,
}
_UTF16_TAGS = range(Tag.XPTitle, Tag.XPSubject + 1)
_PROPERTY_BY_INTEGER_TAG = {
    Tag.Rating: RATING,
    Tag.RatingPercent: define_property("MicrosoftPhoto:Rating"),
}
# By property: the tags of the time, of its fraction of a second and of its UTC offset.
_DATE_TAGS = {
    DATE_TIME_ORIGINAL: (Tag.DateTimeOriginal, Tag.SubsecTimeOriginal, Tag.OffsetTimeOriginal),
    define_property("xmp:CreateDate"): (
        Tag.DateTimeDigitized,
        Tag.SubsecTimeDigitized,
        Tag.OffsetTimeDigitized,
    ),
}
# The tag before each coordinate tag holds the hemisphere.
_COORDINATE_TAGS = GPS.GPSLatitude, GPS.GPSLongitude, GPS.GPSDestLatitude, GPS.GPSDestLongitude
_RATIONAL_TAGS = GPS.GPSAltitude, GPS.GPSImgDirection

# The mapping of IPTC-IIM datasets follows the IPTC Photo Metadata Standard.
_APPLICATION_RECORD = 2
_PROPERTY_BY_DATASET = {
    4: define_property("Iptc4xmpCore:IntellectualGenre"),
    5: define_property("dc:title", "Alt"),
    10: define_property("photoshop:Urgency"),
    12: define_property("Iptc4xmpCore:SubjectCode", "Bag"),
    15: define_property("photoshop:Category"),
    20: define_property("photoshop:SupplementalCategories", "Bag"),
    25: SUBJECT,
    40: define_property("photoshop:Instructions"),
    80: _CREATOR,
    85: define_property("photoshop:AuthorsPosition"),
    90: define_property("photoshop:City"),
    92: define_property("Iptc4xmpCore:Location"),
    95: define_property("photoshop:State"),
    100: define_property("Iptc4xmpCore:CountryCode"),
    101: define_property("photoshop:Country"),
    103: define_property("photoshop:TransmissionReference"),
    105: define_property("photoshop:Headline"),
    110: define_property("photoshop:Credit"),
    115: define_property("photoshop:Source"),
    116: define_property("dc:rights", "Alt"),
    120: _DESCRIPTION,
    122: define_property("photoshop:CaptionWriter"),
}
# By property: the datasets of the date and of the time.
_DATE_DATASETS = {
    define_property("photoshop:DateCreated"): (55, 60),
    define_property("xmp:CreateDate"): (62, 63),
}
_IPTC_TIME_PATTERN = re.compile(r"(\d\d)(\d\d)(\d\d)(?:([+-]\d\d)(\d\d))?")

type _PropertyValues = Iterator[tuple[Property, list[str]]]


def read_embedded_metadata(paths: Iterable[str]) -> Packet:
    """Merge the metadata of the images at `paths` into one packet.

    Keyword lists are merged. For any other property, the first value takes precedence.

    Raises:
        OSError: An image cannot be read.
    """
    merged_packet = Packet()
    for path in paths:
        with open(path, "rb") as file:
            for packet in _read_packets(file):
                merged_packet.copy_missing_from(
                    packet, lambda tag: is_descriptive(tag) and tag not in _KEYWORD_TAGS
                )
                for field in filter(packet.has_property, KEYWORD_FIELDS):
                    existing_keywords = set(merged_packet.get_items(field))
                    new_keywords = filterfalse(
                        existing_keywords.__contains__, packet.get_items(field)
                    )
                    merged_packet.append_items(field, dict.fromkeys(new_keywords))
    return merged_packet


def _read_packets(file: BinaryIO) -> Iterator[Packet]:
    """Yield the XMP, IPTC and EXIF of `file` as packets, in order of precedence."""
    metadata = read_metadata(file)
    exif_packet = _convert_exif(metadata.exif_ifds, metadata.gps_ifd)
    # The capture date in EXIF overrides the date in the embedded XMP, as in the catalog.
    capture_date_packet = Packet()
    capture_date_packet.set_default(DATE_TIME_ORIGINAL, exif_packet.get_items(DATE_TIME_ORIGINAL))
    yield capture_date_packet
    for packet_bytes in metadata.xmp_packets:
        with suppress(XmpError):
            yield Packet(packet_bytes, lenient=True)
    if metadata.iptc:
        yield _convert_iptc(metadata.iptc)
    yield exif_packet


def _convert_exif(ifds: list[TiffIfd], gps_ifd: TiffIfd | None) -> Packet:
    """Convert the descriptive tags of `ifds` and `gps_ifd` to an XMP packet.

    A corrupt IFD is read up to the first error.
    """
    packet = Packet()
    tag_iterators = [_read_exif_tags(ifd) for ifd in ifds]
    for tag_iterator in (*tag_iterators, _read_gps_tags(gps_ifd) if gps_ifd else ()):
        with suppress(*METADATA_ERRORS):
            for xmp_property, values in tag_iterator:
                packet.set_default(xmp_property, values)
    # darktable shows an image's comment as its description, but reads no comment from a sidecar.
    packet.set_default(_DESCRIPTION, packet.get_items(_USER_COMMENT))
    return packet


def _read_exif_tags(ifd: TiffIfd) -> _PropertyValues:
    for xmp_property, tags in _DATE_TAGS.items():
        yield xmp_property, [_format_exif_date(*(_read_text(ifd, tag) for tag in tags))]
    for tag, xmp_property in _PROPERTY_BY_INTEGER_TAG.items():
        yield xmp_property, [str(ifd.read_integer(tag) or "")]
    for tag, xmp_property in _PROPERTY_BY_TEXT_TAG.items():
        text = _read_text(ifd, tag)
        yield xmp_property, text.split(";") if xmp_property in (SUBJECT, _CREATOR) else [text]


def _read_text(ifd: TiffIfd, tag: int) -> str:
    tag_bytes = ifd.read_bytes(tag)
    if tag in _UTF16_TAGS:
        return tag_bytes.decode("utf-16-le", "ignore")
    if tag == Tag.UserComment:
        charset, tag_bytes = tag_bytes[:8], tag_bytes[8:]
        if charset == b"UNICODE\0":
            encoding = "utf-16-le" if ifd.byte_order == "<" else "utf-16-be"
            return tag_bytes.decode(encoding, "ignore")
    # Copyright separates the photographer's notice from the editor's with a null byte.
    parts = tag_bytes.split(b"\0")[: 2 if tag == Tag.Copyright else 1]
    return "\n".join(map(_decode_text, parts)).strip()


def _format_exif_date(date_text: str, fraction: str, utc_offset: str) -> str:
    if not (date := parse_date(date_text)):
        return ""
    fraction = f".{fraction}" if fraction.isdecimal() else ""
    return date.isoformat() + fraction + (utc_offset if utc_offset.startswith(("+", "-")) else "")


def _read_gps_tags(ifd: TiffIfd) -> _PropertyValues:
    for tag in _COORDINATE_TAGS:
        hemisphere = _read_text(ifd, tag - 1)
        # A camera with no position writes zero denominators or no hemisphere.
        if hemisphere and any(ifd.read_integers(tag)[1::2]):
            total_minutes = sum(
                part * 60 ** (1 - index) for index, part in enumerate(ifd.read_rationals(tag))
            )
            degrees, minutes = divmod(round(total_minutes, 8), 60)
            yield define_property(f"exif:{tag.name}"), [f"{degrees:.0f},{minutes:.8f}{hemisphere}"]
    for tag in _RATIONAL_TAGS:
        if len(rational := ifd.read_integers(tag)) == 2 and rational[1]:
            yield define_property(f"exif:{tag.name}"), [f"{rational[0]}/{rational[1]}"]
    altitude_reference = ifd.read_integers(GPS.GPSAltitudeRef)
    yield define_property("exif:GPSAltitudeRef"), list(map(str, altitude_reference))
    direction_reference = _read_text(ifd, GPS.GPSImgDirectionRef)
    yield define_property("exif:GPSImgDirectionRef"), [direction_reference]


def _convert_iptc(block: bytes) -> Packet:
    """Convert the IPTC datasets in `block` to an XMP packet."""
    packet, datasets = Packet(), _parse_iptc_datasets(block)
    for dataset_number, xmp_property in _PROPERTY_BY_DATASET.items():
        packet.set_default(xmp_property, datasets[dataset_number])
    for xmp_property, dataset_numbers in _DATE_DATASETS.items():
        date, time = (next(iter(datasets[number]), "") for number in dataset_numbers)
        packet.set_default(xmp_property, [_format_iptc_date(date, time)])
    return packet


def _parse_iptc_datasets(block: bytes) -> defaultdict[int, list[str]]:
    """Return the values of the IPTC application record in `block`, by dataset number."""
    datasets, offset = defaultdict[int, list[str]](list), 0
    while len(header := block[offset : offset + 5]) == 5 and header[0] == 0x1C:
        start, length = offset + 5, int.from_bytes(header[3:])
        if length & 0x8000:  # An extended dataset gives the size of its length field.
            start += length & 0x7FFF
            length = int.from_bytes(block[offset + 5 : start])
        offset = start + length
        if header[1] == _APPLICATION_RECORD:
            datasets[header[2]].append(_decode_text(block[start:offset]))
    return datasets


def _format_iptc_date(date: str, time: str) -> str:
    """Convert `date` (CCYYMMDD) and `time` (HHMMSS±HHMM) to ISO 8601.

    An unknown month or day is 00 in `date`. Return an empty string if `date` is invalid.
    """
    iso_date = f"{date[:4]}-{date[4:6]}-{date[6:8]}".partition("-00")[0]
    if not parse_date(iso_date):
        return ""
    if len(iso_date) == len("CCYY-MM-DD") and (match := _IPTC_TIME_PATTERN.match(time)):
        iso_date += match.expand(r"T\1:\2:\3\4:\5" if match[4] else r"T\1:\2:\3")
    return iso_date


def _decode_text(text_bytes: bytes) -> str:
    """Decode `text_bytes` as UTF-8, or else Windows-1252. The encoding is seldom declared."""
    try:
        return text_bytes.decode()
    except UnicodeDecodeError:
        return text_bytes.decode("cp1252", "replace")
