"""Extraction of the XMP, EXIF and IPTC blocks from each container format, and of XMP dates."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import BinaryIO

from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag
lazy from lxml import etree

from colorcat.imaging.containers import (
    EXIF_UUID,
    decode_hex_profile,
    decompress_zlib,
    find_box,
    iter_boxes,
    iter_png_chunks,
    iter_riff_chunks,
    parse_photoshop_resources,
    read_jxl_box,
)
from colorcat.imaging.decoders.jpeg.header import Marker, read_header
from colorcat.imaging.exif import METADATA_ERRORS, TiffIfd, parse_date, parse_exif_block
from colorcat.imaging.formats import HEADER_SIZE, ImageFormat, detect_format
lazy from colorcat.imaging.decoders.heif.items import HeifContainer

# In order of precedence.
CAPTURE_DATE_TAGS = (
    "{http://ns.adobe.com/exif/1.0/}DateTimeOriginal",
    "{http://ns.adobe.com/photoshop/1.0/}DateCreated",
)
# For a scanned image this is the date of the file, so it never overrides a capture date.
CREATE_DATE_TAG = "{http://ns.adobe.com/xap/1.0/}CreateDate"

_JPEG_XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"
_JPEG_EXTENDED_XMP_PREFIX = b"http://ns.adobe.com/xmp/extension/\0"
_JPEG_RESOURCES_PREFIX = b"Photoshop 3.0\0"
_IPTC_RESOURCE, _EXIF_RESOURCE, _XMP_RESOURCE = 1028, 1058, 1060
_XMP_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_IPTC_UUID = bytes.fromhex("33c7a4d2b81d4723a0baf1a3e097ad38")
_CANON_UUID = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
_RAF_PREVIEW_POINTER = 84  # file offset of the preview's offset and length
_RAW_HEADER_SIZE = 2**21  # A camera writes its metadata before the sensor data.
_RDF_START, _RDF_END = b"<rdf:RDF", b"</rdf:RDF>"
_PNG_PROFILE_PATTERN = re.compile(rb"Raw profile type (\w+)")


@dataclass
class Metadata:
    """The unparsed metadata of one image. The EXIF IFDs may read lazily from the open file."""

    xmp_packets: list[bytes] = field(default_factory=list)
    iptc: bytes = b""
    exif_ifds: list[TiffIfd] = field(default_factory=list)  # IFD0 and the Exif IFD
    gps_ifd: TiffIfd | None = None

    def add_xmp(self, packet: bytes) -> None:
        if packet := packet.strip(b"\0"):
            self.xmp_packets.append(packet)

    def add_exif(self, root_ifd: TiffIfd | None) -> None:
        if root_ifd:
            self.exif_ifds.append(root_ifd)
            with suppress(*METADATA_ERRORS):
                if exif_ifd := root_ifd.read_child(IFD.Exif):
                    self.exif_ifds.append(exif_ifd)
            with suppress(*METADATA_ERRORS):
                self.gps_ifd = self.gps_ifd or root_ifd.read_child(IFD.GPSInfo)

    def add_resources(self, section: bytes) -> None:
        resources = parse_photoshop_resources(section)
        self.iptc = self.iptc or resources.get(_IPTC_RESOURCE, b"")
        self.add_exif(parse_exif_block(resources.get(_EXIF_RESOURCE, b"")))
        self.add_xmp(resources.get(_XMP_RESOURCE, b""))


def read_metadata(file: BinaryIO) -> Metadata:
    """Return the metadata blocks of `file`. For a corrupt file, the result may be partial."""
    metadata = Metadata()
    file.seek(0)
    if reader := _READERS.get(detect_format(file.read(HEADER_SIZE))):
        file.seek(0)
        with suppress(*METADATA_ERRORS, LookupError):
            reader(file, metadata)
    return metadata


def read_xmp_date(file: BinaryIO) -> datetime | None:
    """Return the capture date in the embedded XMP of `file` as naive local time, or None."""
    for packet in read_metadata(file).xmp_packets:
        if date := find_xmp_date(packet, (*CAPTURE_DATE_TAGS, CREATE_DATE_TAG)):
            return date
    return None


def create_xmp_parser(*, recover: bool = False) -> etree.XMLParser:
    """Return an XMP parser. If `recover` is True, the parser skips malformed XML."""
    # An edit history with masks can exceed the parser's default limits.
    return etree.XMLParser(resolve_entities=False, huge_tree=True, recover=recover)


def find_xmp_date(packet: bytes, tags: Iterable[str]) -> datetime | None:
    """Return the first valid date in the top-level XMP properties `tags` of `packet`, or None."""
    try:
        root_element = etree.fromstring(packet, create_xmp_parser(recover=True))
    except etree.XMLSyntaxError:
        return None
    rdf_element = None if root_element is None else next(root_element.iter("{*}RDF"), None)
    if rdf_element is None:
        return None
    for tag in tags:
        for description in rdf_element.iterchildren("{*}*"):
            if date := parse_date(description.get(tag) or description.findtext(tag) or ""):
                return date
    return None


def _read_jpeg_metadata(file: BinaryIO, metadata: Metadata) -> None:
    header = read_header(file)

    def read_segments(marker: int, prefix: bytes) -> list[bytes]:
        return [segment.removeprefix(prefix) for segment in header.find_segments(marker, prefix)]

    for packet in read_segments(Marker.APP1, _JPEG_XMP_PREFIX):
        metadata.add_xmp(packet)
    # A part starts with its packet's digest (32 bytes), total length (4) and the part's offset (4).
    extended_packets: dict[bytes, bytearray] = defaultdict(bytearray)
    for part in sorted(read_segments(Marker.APP1, _JPEG_EXTENDED_XMP_PREFIX)):
        extended_packets[part[:32]] += part[40:]
    for extended_packet in extended_packets.values():
        metadata.add_xmp(bytes(extended_packet))
    metadata.add_exif(parse_exif_block(header.exif))
    metadata.add_resources(b"".join(read_segments(Marker.APP13, _JPEG_RESOURCES_PREFIX)))


def _read_png_metadata(file: BinaryIO, metadata: Metadata) -> None:
    for chunk in iter_png_chunks(file):
        if chunk.box_type == b"eXIf":
            metadata.add_exif(parse_exif_block(chunk.read(file)))
        elif chunk.box_type in (b"tEXt", b"zTXt", b"iTXt"):
            keyword, _, content = chunk.read(file).partition(b"\0")
            if keyword == b"XML:com.adobe.xmp":
                metadata.add_xmp(_decode_png_text(chunk.box_type, content))
            elif profile_match := _PNG_PROFILE_PATTERN.fullmatch(keyword):
                with suppress(ValueError):
                    text = _decode_png_text(chunk.box_type, content)
                    _add_png_profile(profile_match[1], text, metadata)


def _decode_png_text(chunk_type: bytes, content: bytes) -> bytes:
    if chunk_type == b"iTXt":
        text = content[2:].split(b"\0", 2)[-1]  # after the language and the translated keyword
        return decompress_zlib(text) if content.startswith(b"\1") else text
    return decompress_zlib(content[1:]) if chunk_type == b"zTXt" else content


def _add_png_profile(profile_type: bytes, text: bytes, metadata: Metadata) -> None:
    """Add the ImageMagick profile `text` of `profile_type` to `metadata`."""
    block = decode_hex_profile(text)
    if profile_type == b"xmp":
        metadata.add_xmp(block)
    elif profile_type in (b"exif", b"APP1"):
        metadata.add_exif(parse_exif_block(block))
    elif block.startswith(b"8BIM"):
        metadata.add_resources(block)
    elif profile_type == b"iptc":
        metadata.iptc = block


def _read_tiff_metadata(file: BinaryIO, metadata: Metadata) -> None:
    root_ifd = TiffIfd(file)
    metadata.add_exif(root_ifd)
    metadata.add_xmp(root_ifd.read_bytes(Tag.XMLPacket))
    metadata.iptc = root_ifd.read_bytes(Tag.IPTCNAA)
    metadata.add_resources(root_ifd.read_bytes(Tag.ImageResources))


def _read_webp_metadata(file: BinaryIO, metadata: Metadata) -> None:
    for chunk in iter_riff_chunks(file):
        if chunk.box_type == b"XMP ":
            metadata.add_xmp(chunk.read(file))
        elif chunk.box_type == b"EXIF":
            metadata.add_exif(parse_exif_block(chunk.read(file)))


def _read_heif_metadata(file: BinaryIO, metadata: Metadata) -> None:
    heif = HeifContainer(file.read())
    for heif_item in heif.items.values():
        # Depth maps and gain maps have separate packets.
        described_item_ids = heif_item.references.get(b"cdsc")
        if described_item_ids and heif.primary and heif.primary.item_id not in described_item_ids:
            continue
        if heif_item.item_type == b"Exif":
            metadata.add_exif(parse_exif_block(heif.read_content(heif_item)))
        elif heif_item.item_type == b"mime":
            content = heif.read_content(heif_item)
            metadata.add_xmp(decompress_zlib(content) or content)


def _read_jxl_metadata(file: BinaryIO, metadata: Metadata) -> None:
    if file.read(1) == b"\0":  # A bare codestream has no metadata.
        metadata.add_xmp(read_jxl_box(file, b"xml "))
        metadata.add_exif(parse_exif_block(read_jxl_box(file, b"Exif")))


def _read_uuid_boxes(file: BinaryIO, metadata: Metadata) -> None:
    for box in iter_boxes(file):
        if box.box_type == b"uuid":
            content = box.read(file)
            uuid, block = content[:16], content[16:]
            if uuid == _XMP_UUID:
                metadata.add_xmp(block)
            elif uuid == EXIF_UUID:
                metadata.add_exif(parse_exif_block(block))
            elif uuid == _IPTC_UUID:
                metadata.iptc = block


def _read_psd_metadata(file: BinaryIO, metadata: Metadata) -> None:
    file.seek(26)  # past the header
    file.seek(int.from_bytes(file.read(4)), io.SEEK_CUR)  # past the color table
    metadata.add_resources(file.read(int.from_bytes(file.read(4))))


def _read_raw_metadata(file: BinaryIO, metadata: Metadata) -> None:
    header = file.read(_RAW_HEADER_SIZE)
    if header.startswith(b"FUJIFILM"):
        file.seek(_RAF_PREVIEW_POINTER)
        preview_offset, preview_size = int.from_bytes(file.read(4)), int.from_bytes(file.read(4))
        file.seek(preview_offset)
        _read_jpeg_metadata(io.BytesIO(file.read(preview_size)), metadata)
    elif header.startswith(b"ftyp", 4):
        _read_cr3_metadata(file, metadata)
    elif header.startswith((b"II", b"MM")) and not header.startswith(b"HEAP", 6):
        _read_tiff_metadata(file, metadata)
    else:  # Minolta's MRW has a TIFF structure in its TTW block. Canon's CRW has only XMP.
        _scan_for_xmp(header, metadata)
        metadata.add_exif(parse_exif_block(header.partition(b"\0TTW")[2]))


def _read_cr3_metadata(file: BinaryIO, metadata: Metadata) -> None:
    """Add the XMP and EXIF of the CR3 `file` to `metadata`. Each CMT box holds one TIFF IFD."""
    _read_uuid_boxes(file, metadata)
    for parent in iter_boxes(file, find_box(file, b"moov")):
        if parent.box_type == b"uuid" and parent.read(file).startswith(_CANON_UUID):
            for box in iter_boxes(file, parent._replace(start=parent.start + len(_CANON_UUID))):
                if box.box_type in (b"CMT1", b"CMT2"):
                    metadata.exif_ifds += filter(None, [parse_exif_block(box.read(file))])
                elif box.box_type == b"CMT4":
                    metadata.gps_ifd = parse_exif_block(box.read(file))


def _read_gif_metadata(file: BinaryIO, metadata: Metadata) -> None:
    _scan_for_xmp(file.read(), metadata)


def _scan_for_xmp(content: bytes, metadata: Metadata) -> None:
    """Add the first RDF element in `content` to `metadata`. XMP allows this scan in any format."""
    start = content.find(_RDF_START)
    if 0 <= start < (end := content.find(_RDF_END, start)):
        metadata.add_xmp(content[start:end] + _RDF_END)


_READERS: dict[ImageFormat | None, Callable[[BinaryIO, Metadata], None]] = {
    ImageFormat.JPEG: _read_jpeg_metadata,
    ImageFormat.PNG: _read_png_metadata,
    ImageFormat.WEBP: _read_webp_metadata,
    ImageFormat.GIF: _read_gif_metadata,
    ImageFormat.RAW: _read_raw_metadata,
    ImageFormat.TIFF: _read_tiff_metadata,
    ImageFormat.HEIF: _read_heif_metadata,
    ImageFormat.PSD: _read_psd_metadata,
    ImageFormat.JPEG2000: _read_uuid_boxes,
    ImageFormat.JXL: _read_jxl_metadata,
}
