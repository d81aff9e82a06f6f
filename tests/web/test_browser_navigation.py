"""Preservation of the scroll position and the focus. These tests run in Chromium."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    add_image,
    expect_first_tiles,
    get_tile,
    get_tile_names,
    mock_listing,
    open_gallery,
)
from tests.support.server import serve_catalog


def scroll_to_middle(page):
    """Scroll `page` halfway down, and return a tile that is fully inside the viewport."""
    page.evaluate("scrollTo(0, document.body.scrollHeight / 2)")
    expect(get_tile(page, "0")).not_to_be_attached()
    expect(page.locator(".tile:empty")).to_have_count(0)
    find_visible_script = (
        "all => all.find(name => name.getBoundingClientRect().top > 300).textContent"
    )
    return get_tile(page, get_tile_names(page).evaluate_all(find_visible_script))


def expect_reload_in_position(page, visible_tile, trigger_reload):
    old_grid = page.locator("picture-grid").element_handle()
    original_y = visible_tile.bounding_box()["y"]
    trigger_reload()
    old_grid.wait_for_element_state("hidden")
    expect(visible_tile).to_be_in_viewport()
    assert visible_tile.bounding_box()["y"] == pytest.approx(original_y, abs=2)


def test_grid_reload_preserves_scroll_position(page, empty_catalog, image_directory):
    add_image(empty_catalog, image_directory, "red")
    with serve_catalog(empty_catalog) as client:
        mock_listing(page, client, 5000)
        open_gallery(page, client)
        visible_tile = scroll_to_middle(page)
        add_image(empty_catalog, image_directory, "blue")
        expect_reload_in_position(
            page, visible_tile, page.get_by_role("button", name="Refresh").click
        )

        moved_directory = image_directory.rename(image_directory.with_name("away"))
        expect(page.locator("#banner")).to_contain_text("offline")
        expect_reload_in_position(
            page, visible_tile, lambda: moved_directory.rename(image_directory)
        )
    expect(page.locator("#banner")).to_contain_text("Reconnecting")
    with ExitStack() as stack:
        restarted_server = serve_catalog(empty_catalog, port=client.base_url.port)
        expect_reload_in_position(page, visible_tile, lambda: stack.enter_context(restarted_server))


@pytest.mark.parametrize("failure", ["status", "connection"])
def test_grid_retries_failed_page(page, client, failure):
    def fail_request(route):
        if failure == "connection":
            route.abort()
        else:
            route.fulfill(status=500, json={"error": "no"})

    mock_listing(page, client, 5000)
    open_gallery(page, client)
    page.route("**/api/images?*offset=*", fail_request, times=2)
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    expect(get_tile(page, "4999")).to_be_in_viewport()


def test_resize_preserves_grid_scroll_position(page, client):
    mock_listing(page, client, 5000)
    open_gallery(page, client)
    visible_tile = scroll_to_middle(page)
    for width in [500, 1600, 900, 1200]:
        original_style = page.locator("picture-grid").get_attribute("style")
        page.set_viewport_size({"width": width, "height": 1000})
        expect(page.locator("picture-grid")).not_to_have_attribute("style", original_style)
        expect(visible_tile).to_be_in_viewport()


def test_resize_preserves_cluster_scroll_position(page, client):
    open_gallery(page, client, "?view=groups&groups=24")
    card = page.locator(".group").nth(12)
    card.evaluate("card => card.scrollIntoView()")
    for width in [500, 1600, 900]:
        page.evaluate("new Promise(requestAnimationFrame)")
        page.set_viewport_size({"width": width, "height": 800})
        expect(card).to_be_in_viewport()


def test_cluster_cards_show_names_and_open(page, client, catalog):
    open_gallery(page, client)
    page.get_by_role("link", name="Groups").click()
    page.get_by_label("Grouping").select_option("6")
    groups = catalog.cluster(6)
    expect(page.locator(".group h2")).to_have_text([group.name.capitalize() for group in groups])
    page.locator(".group .label").nth(1).click()
    expect_first_tiles(page, groups[1].members)
    page.get_by_role("link", name="All groups").click()
    page.get_by_label("Grouping").select_option("color")
    expect(page.locator(".group")).to_have_count(len(catalog.cluster(by="color")))


@pytest.mark.parametrize("back_control", ["browser", "link"])
def test_back_from_cluster_focuses_its_card(page, client, back_control):
    open_gallery(page, client, "?view=groups&groups=18")
    card = page.locator(".group .label").last
    card.click()
    expect(page.locator(".group-intro h1")).to_be_focused()
    page.go_back() if back_control == "browser" else page.get_by_role(
        "link", name="All groups"
    ).click()
    expect(card).to_be_focused()
    expect(card).to_be_in_viewport()


def test_focus_moves_to_heading_when_control_is_removed(page, client):
    heading = page.locator("main h1:focus")
    open_gallery(page, client, "?details=1")
    page.get_by_role("link", name="Find similar").press("Enter")
    expect(page.locator(".example h1")).to_be_focused()
    open_gallery(page, client, "?view=search&term=navy&color=blue")
    for control in [page.locator("#clear-filters"), page.get_by_role("button", name="Remove")]:
        control.press("Enter")
        expect(control).to_be_hidden()
        expect(heading).to_have_text("Search by color")
