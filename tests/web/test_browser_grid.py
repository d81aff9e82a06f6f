"""The grid, the keyboard and small screens. These tests run in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import get_tile, get_tile_names, mock_listing, open_gallery


def test_grid_renders_and_fetches_only_nearby_tiles(page, client):
    total_count = 50_000
    requested_offsets = mock_listing(page, client, total_count)
    open_gallery(page, client)
    page.evaluate("scrollTo(0, document.body.scrollHeight / 2)")
    expect(get_tile(page, "0")).not_to_be_attached()
    assert int(get_tile_names(page).first.text_content()) == pytest.approx(
        total_count / 2, rel=0.01
    )
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    expect(get_tile(page, str(total_count - 1))).to_be_in_viewport(ratio=1)

    rendered_indices = [int(name) for name in get_tile_names(page).all_text_contents()]
    assert rendered_indices == list(range(rendered_indices[0], total_count))
    assert len(rendered_indices) < 60
    assert len(requested_offsets) <= 5


@pytest.mark.parametrize("total_count", [1000, 2_000_000])
def test_grid_keyboard_navigation_reaches_every_tile(page, client, total_count):
    mock_listing(page, client, total_count)
    open_gallery(page, client)
    page.get_by_label("Download").focus()
    last_index = total_count - 1
    key_presses = [("Tab", 0), ("ArrowRight", 1), ("ArrowDown", 6), ("PageDown", 16), ("Home", 0)]
    for key, index in [
        *key_presses,
        ("End", last_index),
        ("ArrowUp", last_index - 5),
        ("PageUp", last_index - 15),
    ]:
        page.keyboard.press(key)
        link = page.get_by_role("link", name=str(index), exact=True)
        expect(link).to_be_focused()
        expect(link).to_be_in_viewport(ratio=0.9)

    page.keyboard.press("Space")
    expect(page.get_by_label("Colors in the preview")).to_be_focused()
    page.keyboard.press("Escape")
    expect(link).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".example h1")).to_be_focused()
    page.go_back()
    expect(link).to_be_focused()
    expect(link).to_be_in_viewport(ratio=0.9)


def test_show_more_focuses_next_match(page, client):
    open_gallery(page, client, "?view=similar&image=1&limit=12")
    expect(get_tile_names(page)).to_have_count(12)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("[aria-posinset='13'] .picture")).to_be_focused()


def test_views_fit_phone_width(page, client):
    page.set_viewport_size({"width": 320, "height": 640})
    search_query = "search&term=navy:60&term=gold:40"
    for view in [
        "browse&color=red&color=gray",
        "similar&image=1",
        search_query,
        "groups",
        "&details=1",
    ]:
        open_gallery(page, client, f"?view={view}")
        expect(page.locator(".thumbnail").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 320
    expect(page.locator(".colors code").first).to_be_visible()
    assert page.get_by_role("dialog").evaluate("node => node.scrollWidth") <= 320
    expect(page.locator(".reduce").get_by_text("Colors", exact=True)).to_be_in_viewport()
    expect(page.locator(".reduce output")).to_have_text("Original")


def test_theme_follows_system_until_toggled(page, client):
    dark_color, light_color = "rgb(19, 19, 19)", "rgb(250, 250, 250)"
    page.emulate_media(color_scheme="dark")
    open_gallery(page, client)
    expect(page.locator("html")).to_have_css("background-color", dark_color)
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    expect(page.locator("html")).to_have_css("background-color", light_color)
