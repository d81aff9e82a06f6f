import base64
import io
import os
import re
import sys
from html import unescape

import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from colorcat import Catalog, Palette
from colorcat.cli.main import run_command_line
from colorcat.export import contact_sheet
from colorcat.export.contact_sheet import Section, SheetQuery, write_sheet_html
from tests.support.browser import browser, browser_context  # noqa: F401 (fixtures)


@pytest.fixture
def page(browser_context):  # noqa: F811
    """Yield a browser page that fails the test on a script error, CSP violation or HTTP request."""
    errors = []
    with browser_context.new_page() as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.on(
            "console",
            lambda console_message: (
                "Security Policy" in console_message.text and errors.append(console_message)
            ),
        )
        page.on(
            "request", lambda request: request.url.startswith("http") and errors.append(request)
        )
        yield page
    assert not errors


@pytest.fixture
def catalog(library):
    with Catalog.open(library.db) as catalog:
        yield catalog


@pytest.fixture
def empty_catalog(tmp_path):
    with Catalog.open(tmp_path / "empty.db") as catalog:
        yield catalog


@pytest.fixture
def image_directory(tmp_path):
    (tmp_path / "private-directory").mkdir()
    return tmp_path / "private-directory"


@pytest.fixture
def sheet_path(tmp_path):
    return tmp_path / "sheet.html"


def write_sheet(sheet_path, *arguments, **options):
    with sheet_path.open("wb") as stream:
        return write_sheet_html(stream, *arguments, **options)


def read_captions(sheet_path):
    return [
        unescape(name)
        for name in re.findall("<bdi[^>]*>(.*?)</bdi>", sheet_path.read_text("utf-8"))
    ]


def read_embedded_images(sheet_path):
    return [*map(base64.b64decode, re.findall('base64,([^"]*)', sheet_path.read_text("utf-8")))]


@pytest.mark.parametrize("command", ["similar", "search", "cluster", "list"])
def test_html_option_writes_sheet_without_directories(catalog, library, sheet_path, command):
    arguments = {"similar": [library.path("red/0.png")], "search": ["blue"]}.get(command, [])
    assert (
        run_command_line(
            [command, *arguments, "--db", str(catalog.path), "--html", str(sheet_path)]
        )
        == 0
    )

    assert (
        sheet_path.read_text("utf-8").count('<img class="picture"')
        == len(read_captions(sheet_path))
        > 0
    )
    assert f"{library.directory.name}{os.sep}" not in sheet_path.read_text("utf-8")
    assert library.directory.parent.name not in sheet_path.read_text("utf-8")


def test_write_sheet_html_thumbnail_is_upright_without_metadata(
    empty_catalog, image_directory, sheet_path
):
    image = Image.new("RGB", (300, 200), "blue")
    image.paste("red", (0, 0, 150, 200))
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Artist: "private"})
    image.save(image_directory / "a.jpg", exif=exif, comment="private", xmp=b"<x>private</x>")
    empty_catalog.index(image_directory, jobs=1)

    write_sheet(sheet_path, "Title", [Section("", empty_catalog.list())])

    (thumbnail,) = read_embedded_images(sheet_path)
    assert b"private" not in thumbnail + sheet_path.read_bytes()
    assert b"Exif" not in thumbnail
    assert Image.open(io.BytesIO(thumbnail)).getpixel((190, 9))[0] > 240


def test_write_sheet_html_limits_members_per_cluster(catalog, sheet_path, monkeypatch):
    monkeypatch.setattr(contact_sheet, "MAX_IMAGES_PER_GROUP", 3)
    groups = catalog.cluster(2)
    write_sheet(
        sheet_path,
        "Groups",
        [Section(group.name, group.members, group.palette) for group in groups],
    )

    assert read_captions(sheet_path) == [
        os.path.basename(image) for group in groups for image in group.members[:3]
    ]
    assert f"and {groups[0].size - 3} more images" in sheet_path.read_text("utf-8")


@pytest.mark.parametrize(
    ("image_count", "expected_text"), [(1, "15 more images"), (7, "2 more groups")]
)
def test_write_sheet_html_limits_total_image_count(
    catalog, sheet_path, monkeypatch, image_count, expected_text
):
    monkeypatch.setattr(contact_sheet, "MAX_IMAGE_COUNT", 5)
    write_sheet(sheet_path, "Title", [Section("Heading", catalog.list(limit=20))] * image_count)
    assert len(read_embedded_images(sheet_path)) == 5
    assert expected_text in sheet_path.read_text("utf-8")
    assert f"5 of {20 * image_count} images" in sheet_path.read_text("utf-8")


def test_write_sheet_html_counts_unreadable_images(empty_catalog, image_directory, sheet_path):
    Image.new("RGB", (16, 16)).save(image_directory / "a.png")
    empty_catalog.index(image_directory, jobs=1)
    (image_directory / "a.png").unlink()

    assert write_sheet(sheet_path, "Title", [Section("", empty_catalog.list())]) == 1
    assert "1 image could not be read" in sheet_path.read_text("utf-8")


def test_write_sheet_html_shows_match_quality(catalog, sheet_path):
    matches = catalog.similar("#c81e1e", None)

    write_sheet(sheet_path, "Title", [Section("", matches)])

    quality_labels = re.findall(r">(close|related|filler) \d", sheet_path.read_text("utf-8"))
    assert quality_labels == [match.quality for match in matches]


@pytest.mark.parametrize(("limit", "expected_count"), [(2, 14), (3, 21)])
def test_write_sheet_html_max_per_section_overrides_default_limits(
    catalog, sheet_path, monkeypatch, limit, expected_count
):
    monkeypatch.setattr(contact_sheet, "MAX_IMAGE_COUNT", 5)
    sections = [Section("Heading", catalog.list(limit=3))] * 7

    assert write_sheet(sheet_path, "Title", sections, max_per_section=limit) == 0
    assert len(read_embedded_images(sheet_path)) == expected_count


def test_write_sheet_html_header_shows_query(sample_directory, sheet_path):
    colors = Palette.from_colors([[1, 2, 3]], [1])

    for image, image_count in (
        (sample_directory / "cat.jpg", 1),
        (sample_directory / "gone.jpg", 0),
        (None, 0),
    ):
        write_sheet(sheet_path, "Title", [], query=SheetQuery(colors, image))
        assert len(read_embedded_images(sheet_path)) == image_count
        assert "<code>#010203</code>" in sheet_path.read_text("utf-8")
        assert str(sample_directory) not in sheet_path.read_text("utf-8")


def test_printed_sheet_does_not_truncate_names(page, empty_catalog, image_directory, sheet_path):
    Image.new("RGB", (16, 16)).save(image_directory / f"{'long_name_' * 9}.png")
    empty_catalog.index(image_directory, jobs=1)
    write_sheet(sheet_path, "Title", [Section("", empty_catalog.list())])
    page.goto(sheet_path.as_uri())
    truncation_script = "name => name.scrollWidth > name.clientWidth"

    assert page.locator("bdi").evaluate(truncation_script)
    page.emulate_media(media="print")
    assert not page.locator("bdi").evaluate(truncation_script)


def test_write_sheet_html_renders_empty_result(sheet_path):
    write_sheet(sheet_path, "Nothing", [])
    assert "0 images" in sheet_path.read_text("utf-8")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_write_sheet_html_escapes_names_and_makes_no_requests(
    page, empty_catalog, image_directory, sheet_path
):
    markup = '"><img src=x onerror=alert(1)>.png'
    for name in [markup, os.fsdecode(b"caf\xe9.png"), "gone.png"]:
        Image.new("RGBA", (16, 16), "#ff000080").save(image_directory / name)
    empty_catalog.index(image_directory, jobs=1)
    (image_directory / "gone.png").unlink()
    assert write_sheet(sheet_path, markup, [Section(markup, empty_catalog.list())]) == 1
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    page.goto(sheet_path.as_uri())

    expect(page.locator("h1")).to_have_text(markup)
    expect(page.locator("figcaption")).to_have_text([markup, "caf?.png", "gone.png"])
    expect(page.locator("figure").last).to_contain_text("Unavailable")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [16, 16]
    assert requests == [sheet_path.as_uri()]
    assert image_directory.name not in sheet_path.read_text("utf-8")
