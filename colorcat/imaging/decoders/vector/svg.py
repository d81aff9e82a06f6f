"""SVG rendering with resvg, which runs no script and has no network access."""

import gzip
import io
import math
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import resvg_py
from lxml import etree
from PIL.PngImagePlugin import PngImageFile
lazy from PIL import ImageFont

from colorcat.imaging.decoders.vector.css import resolve_css
from colorcat.imaging.decoders.vector.options import MAX_EDGE_LENGTH, RenderOptions
from colorcat.imaging.decoding import DecodedImage
from colorcat.imaging.failures import DecodeError
from colorcat.imaging.formats import GZIP_SIGNATURE
from colorcat.imaging.limits import MAX_SVG_SIZE
from colorcat.imaging.pixels import Size

_DPI = 96
_PIXELS_PER_UNIT = {"": 1, "px": 1, "pt": _DPI / 72, "pc": _DPI / 6, "em": 16, "ex": 8}
_PIXELS_PER_UNIT |= {"in": _DPI, "cm": _DPI / 2.54, "mm": _DPI / 25.4}
_NUMBER_PATTERN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_LENGTH_PATTERN = re.compile(rf"\s*({_NUMBER_PATTERN.pattern})({'|'.join(_PIXELS_PER_UNIT)})\s*")
# resvg opens any other `href` of an image as a path.
_INTERNAL_REFERENCE_PATTERN = re.compile(r"\s*(?:#[^/\\]*\Z|data:[^,#]*,)")
_NO_ANTIALIASING_CSS = "* { shape-rendering: crispEdges; text-rendering: optimizeSpeed }"
_GENERIC_FONT_FAMILIES = "font", "serif", "sans_serif", "cursive", "fantasy", "monospace"


def render_svg(file_bytes: bytes, options: RenderOptions) -> DecodedImage:
    """Render the SVG or SVGZ `file_bytes` with `options`, on a transparent background."""
    svg_element = _parse_document(file_bytes)
    _remove_external_references(svg_element)
    resolve_css(svg_element)
    declared_size = _read_declared_size(svg_element)
    # Without a declared size, resvg fits the content's bounding box into this square.
    size, (width, height) = options.compute_sizes(*declared_size or (100, 100))
    if declared_size:
        _resize_viewport(svg_element, declared_size, (width, height))
    with _configure_fonts(svg_element) as font_arguments:
        png_bytes = resvg_py.svg_to_bytes(
            etree.tostring(svg_element, encoding="unicode"),
            width=width,
            height=height,
            dpi=_DPI,
            style_sheet=None if options.antialias else _NO_ANTIALIASING_CSS,
            resources_dir=os.devnull,
            **font_arguments,
        )
    image = PngImageFile(io.BytesIO(png_bytes)).convert("RGBA")
    return DecodedImage(image, size if declared_size else image.size)


def _parse_document(file_bytes: bytes) -> etree._Element:
    if file_bytes.startswith(GZIP_SIGNATURE):
        file_bytes = gzip.GzipFile(fileobj=io.BytesIO(file_bytes)).read(MAX_SVG_SIZE + 1)
    if len(file_bytes) > MAX_SVG_SIZE:
        raise DecodeError(f"too large: the limit is {MAX_SVG_SIZE >> 20} MiB of SVG")
    # Illustrator declares internal entities. An embedded image can be a huge attribute.
    parser = etree.XMLParser(resolve_entities="internal", no_network=True, huge_tree=True)
    return etree.fromstring(file_bytes, parser)


def _remove_external_references(svg_element: etree._Element) -> None:
    for element in svg_element.iter("{*}image", "{*}feImage"):
        for attribute_name, target in element.items():
            if attribute_name.endswith("href") and not _INTERNAL_REFERENCE_PATTERN.match(target):
                del element.attrib[attribute_name]


def _read_declared_size(svg_element: etree._Element) -> tuple[float, float] | None:
    """Return the size of `svg_element` in CSS pixels, or None if the size is undeclared.

    A missing `width` or `height` attribute is derived from `viewBox`.
    """
    width, height = (_parse_length(svg_element.get(name, "")) for name in ("width", "height"))
    if width is not None and height is not None:
        return width, height
    if not (view_box_size := _read_view_box_size(svg_element)):
        return None
    box_width, box_height = view_box_size
    if width is not None:
        scale = width / box_width
    elif height is not None:
        scale = height / box_height
    else:
        scale = min(1, MAX_EDGE_LENGTH / max(view_box_size))  # viewBox units are arbitrary.
    return box_width * scale, box_height * scale


def _parse_length(text: str) -> float | None:
    """Parse the length `text` to CSS pixels. Return None for a percentage or `auto`."""
    match = _LENGTH_PATTERN.fullmatch(text)
    return float(match[1]) * _PIXELS_PER_UNIT[match[2]] if match else None


def _read_view_box_size(svg_element: etree._Element) -> tuple[float, float] | None:
    match [float(number) for number in _NUMBER_PATTERN.findall(svg_element.get("viewBox", ""))]:
        case [_, _, width, height] if width > 0 and height > 0:
            return width, height
    return None


def _resize_viewport(
    svg_element: etree._Element, declared_size: tuple[float, float], size: Size
) -> None:
    """Scale `svg_element` from `declared_size` to `size`, leaving no transparent margin."""
    width, height = declared_size
    if not (view_box_size := _read_view_box_size(svg_element)):
        svg_element.set("viewBox", f"0 0 {width} {height}")
    box_width, box_height = view_box_size or declared_size
    if math.isclose(box_width / box_height, width / height, rel_tol=1e-3):
        svg_element.set("preserveAspectRatio", "none")
    svg_element.set("width", str(size[0]))
    svg_element.set("height", str(size[1]))


@contextmanager
def _configure_fonts(svg_element: etree._Element) -> Iterator[dict[str, Any]]:
    """Yield resvg's font arguments for `svg_element`, with Pillow's built-in font as fallback.

    Without a fallback, resvg would omit text whose font is not installed.
    """
    if svg_element.find(".//{*}text") is None:
        yield {"skip_system_fonts": True}
        return
    font = ImageFont.load_default()
    assert isinstance(font, ImageFont.FreeTypeFont)
    family_arguments = {f"{family}_family": font.getname()[0] for family in _GENERIC_FONT_FAMILIES}
    with tempfile.TemporaryDirectory() as directory:
        font_path = Path(directory, "fallback.otf")
        font_path.write_bytes(font.font_bytes)
        yield {"font_files": [str(font_path)], **family_arguments}
