"""Selecting and downloading images. These tests run in Chromium."""

import io
import zipfile
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import click_download, expect_first_tiles, get_tile, open_gallery
from tests.support.server import NETWORK_POLICY, serve_catalog


def download_from_menu(page, menu_selector, format_label):
    page.locator(menu_selector).get_by_label("Download").click()
    return click_download(page, page.locator(menu_selector).get_by_role("link", name=format_label))


def test_selection_persists_across_views_and_downloads_as_zip(page, client, catalog):
    open_gallery(page, client)
    page.locator(".tick").nth(1).click()
    page.locator(".tick").nth(4).click(modifiers=["Shift"])
    expect(page.locator(".tick:checked")).to_have_count(4)
    page.locator(".picture").nth(2).press("x")
    expect(page.locator("#selection")).to_contain_text("3 selected")
    open_gallery(page, client, "?view=search&term=navy")
    get_tile(page, "mostly-navy.png").locator(".tick").click()

    _, content = download_from_menu(page, "#selection", "Originals")

    expected = [Path(catalog.list()[index]).name for index in (1, 3, 4)]
    assert zipfile.ZipFile(io.BytesIO(content)).namelist() == [*expected, "mostly-navy.png"]
    page.get_by_role("button", name="Select none").click()
    expect(page.locator(".tick:checked")).to_have_count(0)
    expect(page.locator("#selection")).to_be_hidden()


def test_download_menu_exports_result_and_cluster(page, client, catalog):
    open_gallery(page, client, "?view=similar&image=1&limit=7")
    name, content = download_from_menu(page, "#download", "Spreadsheet")
    assert name.endswith(".csv")
    assert content.count(b"\r\n") == 1 + 7

    group = catalog.cluster(3)[0]
    open_gallery(page, client, "?view=groups&groups=3")
    page.locator(".group .label").first.click()
    expect_first_tiles(page, group.members)
    assert download_from_menu(page, "#intro", "List of paths")[1].decode().splitlines() == [
        *group.members.paths()
    ]
    assert download_from_menu(page, "#intro", "Contact sheet")[1].count(b"<figure") == group.size


def test_download_menu_hides_originals_on_network(page, catalog):
    with serve_catalog(catalog, NETWORK_POLICY) as client:
        open_gallery(page, client, "?details=1")
        expect(page.get_by_role("link", name="Find similar")).to_be_visible()
        expect(page.locator("a[href*='download=csv']")).to_have_count(1)
        expect(page.locator("a[href*='download=zip'], a[href*='/file?']")).to_have_count(0)
