"""SVG and PDF: colors, sizes, isolation from other files, and limits."""

import base64
import gzip
import io
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from colorcat.errors import MissingExtraError, NotAnImageError, UnreadableImageError
from colorcat.imaging import formats
from colorcat.imaging.decoders.vector import decoder
from colorcat.imaging.reader import read_pixels, read_sample

NAVY, ORANGE = (0x12, 0x34, 0x57), (0xFF, 0x80, 0x01)
LOGO = '<rect width="24" height="24" fill="#123457"/><circle cx="12" cy="12" r="6" fill="#ff8001"/>'


def build_svg(body=LOGO, attributes='viewBox="0 0 24 24"', prolog=""):
    namespaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f"{prolog}<svg {namespaces} {attributes}>{body}</svg>".encode()


def build_pdf(content="1 0 0 rg 0 0 36 36 re f", creator="a word processor"):
    """Return a PDF with one 72x36-point page, the stream `content` and the Creator `creator`.

    The cross-reference table is omitted, because PDFium rebuilds a missing table.
    """
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 72 36] /Contents 4 0 R >>",
        f"<< /Length {len(content)} >>\nstream\n{content}\nendstream",
        f"<< /Creator ({creator}) >>",
    ]
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R /Info 5 0 R >>\n%%EOF".encode()


def read_color_weights(source):
    color_counts = read_sample(source).color_counts
    if color_counts is None:
        return {}
    weights = color_counts.weights / color_counts.weights.sum()
    return dict(zip(map(tuple, color_counts.rgb.tolist()), weights, strict=True))


def encode_data_url(media_type, file_bytes):
    return f"data:{media_type};base64,{base64.b64encode(file_bytes).decode()}"


@pytest.mark.parametrize(
    "file_bytes",
    [
        build_svg(),
        gzip.compress(build_svg()),
        build_svg(prolog='\ufeff<?xml version="1.0"?>\n<!--' + "license " * 200 + "-->"),
        build_svg(LOGO.replace("#123457", "&c;"), prolog='<!DOCTYPE svg [<!ENTITY c "#123457">]>'),
        build_svg(attributes='viewBox="0 0 24 24" shape-rendering="geometricPrecision"'),
    ],
    ids=["uncompressed", "gzip", "comment", "entity", "antialiased"],
)
def test_svg_sample_has_only_exact_colors(file_bytes):
    expected = {NAVY: 1 - np.pi / 16, ORANGE: np.pi / 16}
    assert read_color_weights(file_bytes) == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize(
    "file_bytes", [build_svg().decode().encode("utf-16"), build_svg(prolog=f"<!--{'x' * 5000}-->")]
)
def test_svg_with_undetected_root_element_is_read_by_extension(tmp_path, file_bytes):
    (path := tmp_path / "logo.svg").write_bytes(file_bytes)
    assert read_color_weights(path).keys() == {NAVY, ORANGE}


@pytest.mark.parametrize(
    "file_bytes",
    [b"<html><svg></svg></html>", b'<?xml version="1.0"?><gpx/>', gzip.compress(b"text")],
)
def test_non_svg_markup_is_rejected(file_bytes):
    with pytest.raises(NotAnImageError):
        read_sample(file_bytes)


@pytest.mark.parametrize(
    ("attributes", "expected_size"),
    [
        ('width="16" height="16"', (16, 16)),
        ('width="1in" height="12.7mm"', (96, 48)),
        ('width="50" viewBox="0 0 30 10"', (50, 17)),
        ('width="100%" height="100%" viewBox="0,0,33.3,10"', (33, 10)),
        ('viewBox="0 0 100000 50000"', (4096, 2048)),
    ],
)
def test_svg_reports_declared_size_and_fills_the_rendering(attributes, expected_size):
    file_bytes = build_svg('<rect width="100%" height="100%" fill="#123457"/>', attributes)
    sample = read_sample(file_bytes)
    assert (sample.width, sample.height) == expected_size
    assert sample.pixels[..., 0].size > 20_000
    assert not sample.transparent
    pixels = read_pixels(file_bytes, max_size=301)
    assert pixels.shape[1:] == (301, 3)
    assert (pixels == NAVY).all()


@pytest.mark.parametrize(
    "paint",
    [
        'fill="var(--brand)"',
        'class="logo"',
        'style="fill: var(--undefined, rgb(18, 52, 87))"',
        'style="fill:#123457;fill:color(srgb 0.0706 0.2039 0.3412)"',
    ],
)
def test_svg_resolves_css_variables_and_color_functions(paint):
    css = ":root { --brand: #123457 } .logo { fill: var(--brand) }"
    css += "@media (prefers-color-scheme: dark) { :root { --brand: white } }"
    file_bytes = build_svg(f'<style>{css}</style><rect width="24" height="24" {paint}/>')
    assert read_color_weights(file_bytes).keys() == {NAVY}


@pytest.mark.parametrize("font", ["", 'font-family="Not Installed"', 'font-family="monospace"'])
def test_svg_text_is_drawn_without_its_font(font):
    file_bytes = build_svg(f'<text y="20" fill="#123457" {font}>Hi</text>')
    assert read_color_weights(file_bytes).keys() == {NAVY}


def test_svg_draws_embedded_images_and_opens_no_other_file(tmp_path):
    Image.new("RGB", (4, 4), ORANGE).save(png_path := tmp_path / "private.png")
    (css_path := tmp_path / "private.css").write_text("rect { fill: #ff8001 }")
    (svg_path := tmp_path / "private.svg").write_bytes(
        build_svg(LOGO, 'id="a" viewBox="0 0 24 24"')
    )
    format_image = '<image {} width="24" height="24"/>'.format
    nested_url = encode_data_url("image/svg+xml", build_svg(format_image(f'href="{png_path}"')))
    references = [
        format_image(f'href="{png_path}"'),
        format_image(f'xlink:href="{svg_path}"'),
        format_image(f'href="{png_path.as_uri()}"'),
        format_image(f'href="{nested_url}"'),
        f'<filter id="f"><feImage href="{png_path}"/></filter>'
        '<path d="M0 0H9V9" filter="url(#f)"/>',
        f'<use href="{svg_path}#a"/>',
        f'<style>@import url("{css_path}");</style>',
    ]
    background = '<rect width="24" height="24" fill="#123457"/>'
    assert read_color_weights(build_svg(background + "".join(references))).keys() == {NAVY}
    embedded_image = format_image(f'href="{encode_data_url("image/png", png_path.read_bytes())}"')
    assert read_color_weights(build_svg(background + embedded_image)).keys() == {ORANGE}

    prolog = f'<!DOCTYPE svg [<!ENTITY css SYSTEM "{css_path}">]>'
    with pytest.raises(UnreadableImageError, match="damaged"):
        read_sample(build_svg(f"<style>&css;</style>{background}", prolog=prolog))


def build_entity_bomb():
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
    return build_svg("<desc>&e10;</desc>", prolog=f'<!DOCTYPE svg [<!ENTITY e0 "x">{entities}]>')


@pytest.mark.parametrize(
    ("file_bytes", "reason"),
    [
        (build_svg()[:-20], "damaged or cut short"),
        (gzip.compress(build_svg())[:-10], "cut short"),
        (build_entity_bomb(), "damaged"),
        (build_svg(attributes='width="100000" height="100000"'), "too large: 100000x100000"),
        (build_svg(attributes='width="0" height="10"'), "has no pixels"),
        (b"%PDF-1.7\n" + bytes(100), "damaged"),
    ],
    ids=["truncated", "truncated-gzip", "entity-bomb", "huge", "empty", "corrupt-pdf"],
)
def test_invalid_vector_file_is_rejected_with_reason(file_bytes, reason):
    with pytest.raises(UnreadableImageError, match=reason):
        read_sample(file_bytes)


def test_renderer_recovers_after_timeout(monkeypatch):
    noise_filter = '<filter id="f"><feTurbulence baseFrequency="0.1" numOctaves="100000"/></filter>'
    with monkeypatch.context() as patch:
        patch.setattr(decoder, "RENDER_TIMEOUT_SECONDS", 0.2)
        with pytest.raises(UnreadableImageError, match=r"more than 0\.2 seconds"):
            read_sample(build_svg(noise_filter + '<rect width="24" height="24" filter="url(#f)"/>'))
    assert read_color_weights(build_svg()).keys() == {NAVY, ORANGE}


def test_pdf_page_is_white_and_illustrator_artboard_is_transparent():
    red, white = (255, 0, 0), (255, 255, 255)
    assert read_color_weights(build_pdf()) == pytest.approx({red: 0.5, white: 0.5}, abs=0.005)
    assert read_color_weights(build_pdf(creator="Adobe Illustrator 29.0")) == {red: 1}
    sample = read_sample(build_pdf())
    assert (sample.width, sample.height, sample.transparent) == (96, 48, False)


def test_pdf_renders_first_page_from_concurrent_threads():
    pages = [Image.new("RGB", (40, 20), color) for color in (NAVY, ORANGE)]
    pages[0].save(file := io.BytesIO(), "PDF", save_all=True, append_images=pages[1:])
    with ThreadPoolExecutor(2) as executor:
        for pixels in executor.map(lambda _: read_pixels(file.getvalue(), max_size=50), range(4)):
            assert pixels.shape == (25, 50, 3)
            np.testing.assert_allclose(pixels.mean(axis=(0, 1)), NAVY, atol=3)


def test_pdf_without_extra_raises_missing_extra_error_and_changes_decoder_version(monkeypatch):
    version_with_extra = formats.get_decoder_version.__wrapped__()
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(MissingExtraError, match=r"^a\.pdf: .*pip install .*\[pdf\]") as error_info:
        read_sample(build_pdf(), name="a.pdf")
    assert isinstance(error_info.value, NotAnImageError)
    assert str(pickle.loads(pickle.dumps(error_info.value))) == str(error_info.value)
    assert formats.get_decoder_version.__wrapped__() != version_with_extra
