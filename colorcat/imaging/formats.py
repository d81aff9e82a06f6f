"""Detection of image formats by signature and by extension, without importing a decoder."""

import re
import zlib
from contextlib import suppress
from enum import Enum, auto
from functools import cache
lazy from importlib import metadata, util

from colorcat.errors import MissingDecoderError, NotAnImageError

HEADER_SIZE = 4096  # bytes that `detect_format` needs; an SVG may start with a license comment
GZIP_SIGNATURE = b"\x1f\x8b\x08"

_DECODER_REVISION = 4  # Increment it when colorcat can decode files that it used to reject.
_DECODER_LIBRARIES = ("imagecodecs", "pillow", "pillow-heif", "rawpy", "resvg-py")
_PDF_LIBRARY = "pypdfium2"


class ImageFormat(Enum):
    """A file format that has a decoder."""

    JPEG = auto()
    PNG = auto()
    WEBP = auto()
    GIF = auto()
    BMP = auto()
    RAW = auto()
    TIFF = auto()  # Many camera RAW files begin as a TIFF too.
    HEIF = auto()  # HEIC, AVIF and other codecs in the same container
    PSD = auto()
    ICO = auto()
    JPEG2000 = auto()
    PNM = auto()
    JXL = auto()
    SVG = auto()  # It may be compressed with gzip.
    PDF = auto()  # An Illustrator file is a PDF too.


_SIGNATURES = {
    ImageFormat.JPEG: rb"\xff\xd8\xff",
    ImageFormat.PNG: rb"\x89PNG\r\n\x1a\n",
    ImageFormat.WEBP: rb"RIFF....WEBP",
    ImageFormat.GIF: rb"GIF8[79]a",
    ImageFormat.BMP: rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    ImageFormat.RAW: (
        rb"II\*\0....CR\x02|....ftypcrx (?!.*CanonCRM)|II\x1a\0\0\0HEAPCCDR"  # Canon
        rb"|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW|\0MRM"  # Olympus, Panasonic, Fuji, Minolta
    ),
    ImageFormat.TIFF: rb"II[*+]\0|MM\0[*+]",
    ImageFormat.HEIF: (
        rb"....ftyp(?:avi[fs]|hei[cxms]|hev[cxms]|jpeg|jpgs"  # by major brand
        rb"|(?:....){0,4}?m[is]f[123])"  # by compatible brand
    ),
    ImageFormat.PSD: rb"8BPS\0[\x01\x02]",
    ImageFormat.ICO: rb"\0\0\x01\0[^\0]\0...[\0\xff][\0\x01]\0[\0\x01\x04\x08\x10\x18\x20]\0",
    ImageFormat.JPEG2000: rb"\0\0\0\x0cjP  \r\n\x87\n(?!....ftypmj)|\xff\x4f\xff\x51",
    ImageFormat.PNM: rb"P[1-6f]\s+(?:#|\d+\s+\d)",
    ImageFormat.JXL: rb"\xff\x0a|\0\0\0\x0cJXL \r\n\x87\n",
    ImageFormat.SVG: (
        rb"(?:\xef\xbb\xbf)?(?>\s+|<\?.*?\?>|<!--.*?-->)*+"  # the XML prolog
        rb"<(?:!DOCTYPE\s+|\w+:)?svg[\s>/:\[]"
    ),
    ImageFormat.PDF: rb"%PDF-\d",
}
_SIGNATURE_PATTERN = re.compile(
    b"|".join(b"(%s)" % signature for signature in _SIGNATURES.values()), re.DOTALL
)
_FORMATS = tuple(_SIGNATURES)
# XML whose root element `detect_format` cannot match, because of UTF-16 or a long comment.
_UNDETECTED_XML_PATTERN = re.compile(rb"\xff\xfe<|\xfe\xff\0<|.{0,200}<!--(?!.*-->)", re.DOTALL)

_NON_IMAGE_DESCRIPTIONS = {
    rb"version https://git-lfs": "a Git LFS pointer (run git lfs pull)",
    rb"\s*<(?:!doctype html|html)": "a web page",
    rb"%!PS": "a PostScript document",
    rb"....ftyp.{16}": "a video",
    rb"\0+\Z": "filled with zeros",
}

_RAW_EXTENSIONS = frozenset(
    """
    3fr arw cr2 cr3 crw dcr dng erf fff iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 srf
    srw
    """.split()  # noqa: SIM905
)
# A PDF is recognized by its signature alone, so without the `pdf` extra it is skipped.
_IMAGE_EXTENSIONS = _RAW_EXTENSIONS | frozenset(
    """
    jpg jpeg jpe jfif mpo png apng webp gif bmp tif tiff avif heic heif hif psd psb ico
    jp2 j2k j2c jpf jpx pnm pbm pgm ppm jxl svg svgz
    """.split()  # noqa: SIM905
)


def detect_format(header_bytes: bytes) -> ImageFormat | None:
    """Return the format of a file whose first HEADER_SIZE bytes are `header_bytes`, or None."""
    if header_bytes.startswith(GZIP_SIGNATURE):
        with suppress(zlib.error):
            decompressed_header = zlib.decompressobj(wbits=31).decompress(header_bytes, HEADER_SIZE)
            is_svg = re.match(_SIGNATURES[ImageFormat.SVG], decompressed_header, re.DOTALL)
            return ImageFormat.SVG if is_svg else None
    match = _SIGNATURE_PATTERN.match(header_bytes)
    return _FORMATS[match.lastindex - 1] if match and match.lastindex else None


def require_format(name: str, header_bytes: bytes) -> ImageFormat:
    """Return the format of the file `name`, detected from `header_bytes`.

    Raises:
        NotAnImageError: The file is in no supported format.
        MissingDecoderError: The file is a PDF, and the `pdf` extra is not installed.
    """
    image_format = detect_format(header_bytes)
    if image_format is ImageFormat.PDF and not is_pdf_supported():
        raise MissingDecoderError(name, "reading a PDF or Illustrator file", "pdf")
    if image_format:
        return image_format
    if name.lower().endswith(".svg") and _UNDETECTED_XML_PATTERN.match(header_bytes):
        return ImageFormat.SVG
    raise NotAnImageError(name, describe_unknown_format(header_bytes))


def is_pdf_supported() -> bool:
    """Return True if the `pdf` extra is installed."""
    return util.find_spec(_PDF_LIBRARY) is not None


def has_image_signature(header_bytes: bytes) -> bool:
    """Return True if `header_bytes` starts with the signature of a supported format."""
    return detect_format(header_bytes) is not None


def describe_unknown_format(header_bytes: bytes) -> str:
    """Return the failure reason for a file whose `header_bytes` match no image format."""
    if not header_bytes:
        return "empty file"
    for pattern, description in _NON_IMAGE_DESCRIPTIONS.items():
        if re.match(pattern, header_bytes, re.DOTALL | re.IGNORECASE):
            return f"not an image: it is {description}"
    return "not an image"


def has_image_extension(name: str) -> bool:
    """Return True if the file `name` has the extension of a supported format."""
    _, dot, extension = name.rpartition(".")
    return bool(dot) and extension.lower() in _IMAGE_EXTENSIONS


def has_raw_extension(name: str) -> bool:
    """Return True if the file `name` has the extension of a camera RAW format."""
    _, dot, extension = name.rpartition(".")
    return bool(dot) and extension.lower() in _RAW_EXTENSIONS


@cache
def get_decoder_version() -> str:
    """Return a version string that changes whenever a rejected file may have become decodable."""
    libraries = (*_DECODER_LIBRARIES, _PDF_LIBRARY) if is_pdf_supported() else _DECODER_LIBRARIES
    return " ".join([str(_DECODER_REVISION), *map(metadata.version, libraries)])
