"""Metadata in the details, the filters and the selection. These tests run in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import add_image, get_tile, get_tile_names, open_gallery, set_filter
from tests.support.server import NETWORK_POLICY, serve_catalog


@pytest.fixture
def small_catalog(empty_catalog, image_directory):
    """A catalog of a blue, a green and a red image, with ids 1 to 3."""
    for color in ["blue", "green", "red"]:
        add_image(empty_catalog, image_directory, color)
    return empty_catalog


def save_metadata(container, key, value):
    container.get_by_label("Name").fill(key)
    container.get_by_label("Value").fill(value)
    container.get_by_label("Value").press("Enter")


def test_details_add_edit_and_remove_metadata(page, empty_client, small_catalog):
    open_gallery(page, empty_client, "?details=1")
    metadata_section = page.locator(".metadata")
    metadata_section.get_by_role("button", name="Add metadata").click()
    save_metadata(metadata_section, "k" * 300, "x")
    expect(metadata_section.get_by_role("alert")).to_contain_text("200")
    save_metadata(metadata_section, "sku", "<b>007</b>")
    expect(metadata_section.locator("dl")).to_have_text("sku<b>007</b>")

    small_catalog.set_metadata(1, {"sku": "two\nlines"})
    expect(metadata_section.locator("dd")).to_have_text("two lines")
    metadata_section.get_by_role("button", name="Edit sku").click()
    page.keyboard.type("!")
    page.keyboard.press("Enter")
    expect(metadata_section.locator("dd")).to_have_text("two lines!")
    assert small_catalog.image(1).metadata == {"sku": "two\nlines!"}

    metadata_section.get_by_role("button", name="Edit sku").click()
    metadata_section.get_by_role("button", name="Remove").click()
    expect(metadata_section.locator("dd")).to_have_count(0)
    assert small_catalog.image(1).metadata == {}


def test_selection_is_labeled_and_found_by_filters(page, empty_client, small_catalog):
    small_catalog.set_metadata(3, {"year": "1901"})
    open_gallery(page, empty_client)
    for name in ["blue.png", "red.png"]:
        get_tile(page, name).locator(".tick").click()
    page.locator("#selection").get_by_text("Label").click()
    save_metadata(page.locator("#selection"), "project", "spring")
    expect(page.locator("#toast")).to_have_text("Saved “project” for 2 pictures")

    set_filter(page, "Metadata", "project=spring")
    expect(get_tile_names(page)).to_have_text(["blue.png", "red.png"])
    condition_inputs = page.get_by_label("Metadata condition")
    condition_inputs.last.fill("yeer>900")
    condition_inputs.last.press("Enter")
    expect(page.locator("#more-filters .field-error")).to_contain_text("year")
    condition_inputs.nth(1).fill("year>900")
    condition_inputs.nth(1).press("Enter")
    expect(get_tile_names(page)).to_have_text(["red.png"])
    page.get_by_role("link", name="Clear", exact=True).click()
    expect(condition_inputs).to_have_count(1)


def test_read_only_gallery_shows_metadata_without_controls(page, small_catalog):
    small_catalog.set_metadata(1, {"artist": "Monet"})
    with serve_catalog(small_catalog, NETWORK_POLICY) as client:
        open_gallery(page, client, "?view=groups&details=1")
        expect(page.locator(".metadata dd")).to_have_text("Monet")
        expect(page.locator(".metadata button:visible, #intro button")).to_have_count(0)
        page.get_by_role("link", name="Show pictures with this artist").click()
        expect(get_tile_names(page)).to_have_text(["blue.png"])
