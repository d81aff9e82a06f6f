"""The XMP properties that hold descriptive metadata, such as keywords."""

import re
from typing import NamedTuple

_NAMESPACE_BY_PREFIX = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "exifEX": "http://cipa.jp/exif/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
}


class Property(NamedTuple):
    """The qualified name and container type of an XMP property."""

    prefix: str
    namespace: str
    name: str
    array_type: str | None = None  # Bag or Seq for a list, Alt for a text with translations

    @property
    def tag(self) -> str:
        """The qualified name in lxml's `{namespace}name` notation."""
        return f"{{{self.namespace}}}{self.name}"


def define_property(qualified_name: str, array_type: str | None = None) -> Property:
    """Return the property for `qualified_name`, such as "dc:title".

    `array_type` is the container type: "Bag", "Seq", "Alt", or None for a scalar.
    """
    prefix, name = qualified_name.split(":")
    return Property(prefix, _NAMESPACE_BY_PREFIX[prefix], name, array_type)


SUBJECT = define_property("dc:subject", "Bag")
HIERARCHY = define_property("lr:hierarchicalSubject", "Bag")
TAGS_LIST = define_property("digiKam:TagsList", "Seq")
RATING = define_property("xmp:Rating")
DATE_TIME_ORIGINAL = define_property("exif:DateTimeOriginal")

SEPARATOR_BY_FIELD = {
    HIERARCHY: "|",
    TAGS_LIST: "/",
}  # between the levels of a hierarchical keyword
KEYWORD_FIELDS = (SUBJECT, *SEPARATOR_BY_FIELD)

DARKTABLE_NAMESPACE = "http://darktable.sf.net/"
# A sidecar with such a namespace is authoritative: the user deleted any absent keyword.
EDITOR_NAMESPACES = frozenset({DARKTABLE_NAMESPACE, "http://ns.adobe.com/camera-raw-settings/1.0/"})

# Develop settings are already applied to an exported file, so a sidecar would apply them twice.
# The other tags describe one file, and would be false for a file that shares the sidecar.
_FILE_SPECIFIC_TAG_PATTERN = re.compile(
    r"""\{(?:
      http://darktable\.sf\.net/ | http://ns\.adobe\.com/camera-raw-
    | http://ns\.adobe\.com/(?:xap/1\.0/mm | xmp/note | hdr-gain-map)/
    | http://ns\.google\.com/photos/(?:dd | 1\.0/(?:camera|container|depthmap|image|audio))/
    | http://ns\.adobe\.com/tiff/1\.0/\}(?!Artist|Copyright|DateTime|ImageDescription|Make|Model)
    | http://ns\.adobe\.com/exif/1\.0/\}(?:Pixel[XY]Dimension|ColorSpace|MakerNote|NativeDigest)
    | http://ns\.adobe\.com/xap/1\.0/\}Thumbnails
    | http://ns\.adobe\.com/photoshop/1\.0/\}DocumentAncestors
    | http://www\.w3\.org/ | urn:colorcat:
    )""",
    re.VERBOSE,
)


def is_descriptive(tag: str) -> bool:
    """Return True if a new sidecar should copy the property `tag`. An unknown tag returns True."""
    return not _FILE_SPECIFIC_TAG_PATTERN.match(tag)
