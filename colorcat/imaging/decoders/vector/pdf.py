"""Rendering of the first page of a PDF or Illustrator file with PDFium, without its scripts."""

import math

lazy import pypdfium2

from colorcat.imaging.decoders.vector.options import RenderOptions
from colorcat.imaging.decoding import DecodedImage
from colorcat.imaging.failures import create_unsupported_error

_PIXELS_PER_POINT = 96 / 72
_PLACEHOLDER_TEXT = "saved without PDF Content"  # on Illustrator's placeholder page


def render_pdf(file_bytes: bytes, options: RenderOptions) -> DecodedImage:
    """Render the first page of the PDF `file_bytes` with `options`.

    The background is white, or transparent for an Illustrator artboard.
    """
    with _open_document(file_bytes) as document:
        page = document[0]
        is_artboard = "Illustrator" in document.get_metadata_value("Creator")
        if is_artboard and _PLACEHOLDER_TEXT in _read_text(page):
            raise create_unsupported_error("an Illustrator file without PDF compatibility")
        width, height = page.get_size()
        pixel_size = width * _PIXELS_PER_POINT, height * _PIXELS_PER_POINT
        size, rendered_size = options.compute_sizes(*pixel_size)
        scale = max(rendered_size) / max(width, height)
        bitmap = page.render(
            scale=math.nextafter(scale, 0),  # pypdfium2 rounds the size up.
            fill_color=(255, 255, 255, 0 if is_artboard else 255),
            no_smoothpath=not options.antialias,
            no_smoothtext=not options.antialias,
        )
        return DecodedImage(bitmap.to_pil().copy(), size)


def _open_document(file_bytes: bytes) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(file_bytes)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise create_unsupported_error("a PDF with a password") from error
        raise


def _read_text(page: pypdfium2.PdfPage) -> str:
    return " ".join(page.get_textpage().get_text_bounded().split())
