"""The mosaic view. These tests run in Chromium."""

import io
import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from colorcat.web import query_cache
from tests.support.browser import PHONE_DEVICE, add_image, get_url_params, open_gallery, wait_until
from tests.support.server import serve_catalog


def get_canvas(page):
    return page.locator("color-wall canvas")


def read_center_color(page):
    expect(get_canvas(page)).to_have_attribute("aria-busy", "false")
    image = Image.open(io.BytesIO(get_canvas(page).screenshot())).convert("RGB")
    return image.getpixel((image.width // 2, image.height // 2))


def test_mosaic_shows_placeholder_until_files_are_readable(
    page, empty_client, empty_catalog, image_directory
):
    add_image(empty_catalog, image_directory, "red", "a.png")
    (image_directory / "a.png").unlink()
    open_gallery(page, empty_client, "?view=wall")
    np.testing.assert_allclose(read_center_color(page), (255, 0, 0), atol=8)
    Image.new("RGB", (20, 20), "blue").save(image_directory / "a.png")
    open_gallery(page, empty_client, "?view=wall")
    np.testing.assert_allclose(read_center_color(page), (0, 0, 255), atol=8)


def test_mosaic_zooms_opens_details_and_restores_camera(page, client):
    open_gallery(page, client, "?view=wall")
    cursor = page.locator(".cursor")
    get_canvas(page).hover()
    tile_width = cursor.bounding_box()["width"]
    get_canvas(page).press("+")
    assert cursor.bounding_box()["width"] > 1.5 * tile_width
    get_canvas(page).hover(position={"x": 700, "y": 400})
    image_name = cursor.text_content()
    page.mouse.down()
    page.mouse.move(20, 220, steps=2)
    page.mouse.up()
    expect(page.get_by_role("dialog")).to_be_hidden()  # A drag must not count as a click.

    get_canvas(page).click(position={"x": 700, "y": 400})
    expect(page.locator(".facts h2")).not_to_have_text(image_name)
    image_name = page.locator(".facts h2").text_content()
    page.get_by_role("link", name="Find similar").click()
    expect(page.locator(".example h1")).to_have_text(image_name)
    page.go_back()
    page.get_by_role("button", name="Close").click()
    get_canvas(page).hover(position={"x": 700, "y": 400})
    expect(cursor).to_have_text(image_name)


def test_sampled_mosaic_zoom_reveals_remaining_images(page, catalog, monkeypatch):
    monkeypatch.setattr(query_cache, "MAX_MOSAIC_TILES", 24)
    page.set_viewport_size({"width": 600, "height": 560})
    with serve_catalog(catalog) as client:
        open_gallery(page, client, "?view=wall")
        expect(page.locator(".heading p")).to_contain_text(f"of {catalog.count()} pictures")
        wait_until(
            page,
            lambda: (
                get_canvas(page).press("+") or page.evaluate("location.search.includes('zoom=')")
            ),
        )
        expect(page.locator(".heading p")).to_have_text(re.compile(r"^\d+ pictures?$"))
        page.get_by_role("link", name="Zoom out to the wall before").click()
        expect(page.locator(".deeper")).to_be_visible()


def test_mosaic_url_restores_anchor_image_in_another_layout(page, client, catalog):
    page.set_viewport_size({"width": 900, "height": 600})
    open_gallery(page, client, "?view=wall")
    for _ in range(3):
        page.get_by_role("button", name="Zoom in").click()
    camera = page.locator("color-wall").evaluate("wall => wall.place.camera")
    wait_until(page, lambda: "".join(get_url_params(page, "at")).endswith(f"_{camera['zoom']:.2f}"))
    bookmark_url = page.url
    page.goto("about:blank")
    page.set_viewport_size({"width": 330, "height": 600})
    page.goto(bookmark_url)
    expect(get_canvas(page)).to_be_visible()
    visible_names = set()
    for x, y in itertools.product([20, 140, 260], [20, 150, 280]):
        get_canvas(page).hover(position={"x": x, "y": y}, force=True)
        visible_names.add(page.locator(".cursor").text_content())
    assert Path(catalog.image(camera["imageId"])).name in visible_names
    assert page.locator(".cursor").bounding_box()["width"] > 130


def test_nested_mosaic_is_exited_by_wheel_or_clear(page, catalog, monkeypatch):
    monkeypatch.setattr(query_cache, "MAX_MOSAIC_TILES", 9)
    with serve_catalog(catalog) as client:
        open_gallery(page, client, "?view=wall&since=1900&zoom=1x1@1")
        page.get_by_role("link", name="Clear", exact=True).click()
        expect(page).to_have_url(re.compile(r"\?view=wall$"))
        open_gallery(page, client, "?view=wall&zoom=1x1@1")
        get_canvas(page).hover()
        wait_until(page, lambda: page.mouse.wheel(0, 100) or not get_url_params(page, "zoom"))
        expect(page.locator(".heading p")).to_contain_text(f"of {catalog.count()} pictures")


def test_mosaic_supports_filters_and_clusters(page, client, catalog):
    open_gallery(page, client, "?color=green")
    page.get_by_role("link", name="Wall", exact=True).click()
    expect(get_canvas(page)).to_be_visible()
    expect(page.locator(".heading p")).to_have_text(f"{catalog.count(color='green')} pictures")
    open_gallery(page, client, "?view=groups&groups=3")
    page.locator(".group .label").first.click()
    page.get_by_role("link", name="As a wall").click()
    expect(get_canvas(page)).to_be_visible()
    expect(page.locator(".heading p")).to_have_text(f"{catalog.cluster(3)[0].size} pictures")
    expect(page.locator("#toolbar")).to_be_hidden()
    expect(page.locator(".group-intro").get_by_label("Download")).to_be_visible()


@pytest.mark.parametrize("browser_context", [PHONE_DEVICE], indirect=True)
def test_mosaic_supports_pinch_and_tap(page, client):
    open_gallery(page, client, "?view=wall")
    session = page.context.new_cdp_session(page)

    def send_touch_event(event_type, offset):
        touch_points = [{"x": 195 + sign * offset, "y": 500} for sign in (-1, 1)] if offset else []
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": touch_points})

    def try_pinch_zoom():
        for step in [("touchStart", 30), ("touchMove", 45), ("touchMove", 60), ("touchEnd", 0)]:
            send_touch_event(*step)
        return page.locator("color-wall").evaluate("wall => wall.place.camera.zoom") > 1.3

    wait_until(page, try_pinch_zoom)  # A new mosaic briefly ignores pinches.
    expect(page.get_by_role("dialog")).to_be_hidden()
    get_canvas(page).tap()
    expect(page.get_by_role("dialog")).to_be_visible()
