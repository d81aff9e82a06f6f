"""The page's empty, loading, offline and error states, and its security, in Chromium."""

import os
import queue
import re

import pytest
from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from PIL import Image
from playwright.sync_api import expect

from colorcat.web import server
from colorcat.web.auth import AccessPolicy
from colorcat.web.indexer import BackgroundIndexer
from colorcat.web.routes import catalog as status
from tests.support.browser import (
    add_image,
    add_session,
    get_tile,
    get_tile_names,
    open_gallery,
    wait_until,
)
from tests.support.server import (
    SERVE_COMMAND,
    TOKEN,
    interrupt_process,
    run_serve_command,
    serve_app,
    serve_catalog,
)


def test_empty_gallery_updates_as_images_are_indexed(
    page, empty_client, empty_catalog, image_directory
):
    open_gallery(page, empty_client)
    expect(page.get_by_role("heading", name="No pictures yet")).to_be_visible()
    add_image(empty_catalog, image_directory, "red")
    expect(get_tile_names(page)).to_have_text(["red.png"])

    open_gallery(page, empty_client, "?view=search&term=red")
    add_image(empty_catalog, image_directory, "#e01010")
    page.get_by_role("button", name="Refresh").click()
    expect(get_tile_names(page)).to_have_count(2)


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
def test_serve_command_indexes_and_watches_directory(page, image_directory, tmp_path):
    Image.new("RGB", (16, 16), "red").save(image_directory / "red.png")
    (image_directory / "empty.jpg").touch()
    with run_serve_command(image_directory, "--db", tmp_path / "new.db") as (process, url):
        page.goto(url)
        expect(get_tile_names(page)).to_have_text(["red.png"])
        expect(page.locator("#progress")).to_be_hidden()
        Image.new("RGB", (16, 16), "blue").save(image_directory / "blue.png")
        expect(get_tile_names(page)).to_have_text(["blue.png", "red.png"])
        exit_status, stdout, stderr = interrupt_process(process)
    assert (exit_status, stdout) == (0, "")
    assert "empty.jpg" in stderr


def test_page_shows_indexing_progress(page, empty_catalog):
    indexer = BackgroundIndexer(empty_catalog.path, [], print)
    with serve_catalog(empty_catalog, indexer=indexer) as client:
        open_gallery(page, client)
        expect(page.get_by_role("heading", name="Reading your pictures")).to_be_visible()
        indexer.progress = {"done": 1200, "total": 4800}
        expect(page.locator("#progress")).to_have_text("Reading pictures: 1,200 of 4,800")
        expect(page.locator("progress")).to_have_attribute("value", "0.25")
        indexer.progress = None
        expect(page.get_by_role("heading", name="No pictures yet")).to_be_visible()


def test_page_shows_placeholders_and_ignores_stale_response(page, client):
    pending_routes = []
    page.route("**/api/groups*", lambda route: pending_routes.append(route))
    add_session(page, client)
    page.goto(f"{client.base_url}/?view=groups")
    expect(page.get_by_role("progressbar", name="Loading")).to_be_visible()
    page.get_by_role("link", name="Browse").click()
    expect(get_tile_names(page).first).to_be_visible()
    for route in pending_routes:
        route.fulfill(json={"groups": []})
    expect(page.get_by_role("heading", name="Catalog")).to_be_visible()


def test_page_reconnects_after_server_restart(page, catalog):
    with serve_catalog(catalog) as client:
        open_gallery(page, client)
    page.get_by_role("link", name="Groups").click()
    expect(page.get_by_role("heading", name="Not connected")).to_be_visible()
    expect(page.locator(".notice code")).to_have_text(SERVE_COMMAND)
    expect(page.locator("#banner")).to_contain_text("Reconnecting")
    with serve_catalog(catalog, port=client.base_url.port):
        expect(page.locator(".group").first).to_be_visible()
        expect(page.locator("#banner")).to_be_empty()


def test_page_reports_offline_root_until_it_returns(
    page, empty_client, empty_catalog, image_directory
):
    add_image(empty_catalog, image_directory, "red")
    moved_directory = image_directory.rename(image_directory.with_name("away"))
    open_gallery(page, empty_client, "?details=1")
    expect(page.locator("#banner")).to_contain_text(f"{image_directory} is offline")
    expect(get_tile(page, "red.png")).to_contain_text("Unavailable")
    expect(page.locator(".facts .warning")).to_contain_text("drive is offline")
    expect(page.locator(".stage .problem")).to_be_hidden()  # It would report the path as missing.
    expect(page.locator(".colors code")).to_have_text(["#ff0000"])
    moved_directory.rename(image_directory)
    expect(page.locator(".thumbnail.loaded")).to_be_visible()
    expect(page.locator(".stage img[src*=picture]")).to_be_visible()
    expect(page.locator(".facts .warning")).to_be_empty()
    expect(page.locator(".stage .problem")).to_be_empty()


def test_page_errors_name_their_cause(page, client, monkeypatch):
    for query, cause in [
        ("?view=similar&image=9999", "not in the catalog"),
        ("?view=similar&palette=AAAAAAAAAAAAAAAAAAAAAAAAAAcut", "damaged"),
        ("?view=search&term=gren", "green"),
        ("?details=9999", "not in the catalog"),
    ]:
        open_gallery(page, client, query)
        expect(page.locator(".notice")).to_contain_text(cause)

    monkeypatch.setattr(status, "MAX_UPLOAD_BYTES", 2**20)
    open_gallery(page, client)
    for content, cause in [(b"some text", "not an image"), (bytes(2**20 + 1), "limit of 1 MB")]:
        page.locator("#file").set_input_files({"name": "a.jpg", "mimeType": "", "buffer": content})
        expect(page.locator("#toast")).to_contain_text(re.compile(f"^a.jpg: .*{cause}"))


@pytest.mark.skipif(os.name == "nt", reason="Windows refuses such names")
def test_page_escapes_markup_in_file_names(page, empty_client, empty_catalog, image_directory):
    name = '"><img src=x onerror=alert(1)>.png'
    add_image(empty_catalog, image_directory, "red", name)
    open_gallery(page, empty_client)
    for link_selector, target_selector in [
        (".picture", ".example"),
        (".example .button", "dialog[open]"),
    ]:
        expect(page.get_by_text(name, exact=True)).to_be_visible()
        page.locator(link_selector).click()
        expect(page.locator(target_selector)).to_contain_text(name)
        expect(page.locator("[onerror]")).to_have_count(0)


def test_cross_origin_page_cannot_load_images(page, client):
    other_app = FastAPI(openapi_url=None)
    other_app.get("/")(lambda: HTMLResponse("<p>another site"))
    load_script = """async (url) => {
        const outcome = (attempt) => attempt.then(() => "allowed", () => "refused");
        const picture = Object.assign(new Image(), {src: url, referrerPolicy: "no-referrer"});
        return [await outcome(picture.decode()), await outcome(fetch(url))];
    }"""
    open_gallery(page, client)
    url = page.locator(".thumbnail.loaded img").first.evaluate("image => image.src")
    assert page.evaluate(load_script, url) == ["allowed", "allowed"]
    with serve_app(other_app) as site_client:
        page.goto(str(site_client.base_url))
        assert page.evaluate(load_script, url) == ["refused", "refused"]


@pytest.mark.parametrize("is_launched", [False, True], ids=["printed", "launched"])
def test_session_survives_new_tabs_and_restarts(page, catalog, monkeypatch, is_launched):
    monkeypatch.setattr(server.webbrowser, "open", (opened_urls := queue.Queue()).put)
    with serve_catalog(catalog, policy := AccessPolicy(TOKEN)) as client:
        page.goto(origin := str(client.base_url))
        expect(page.get_by_role("heading", name="Not signed in")).to_be_visible()
        server.launch_browser(origin, policy)
        launch_url = opened_urls.get()
        assert TOKEN not in launch_url
        page.goto(launch_url if is_launched else f"{origin}/?token={TOKEN}")
        expect(page.locator(".thumbnail.loaded").first).to_be_visible()
        assert page.url == f"{origin}/"
        assert ("set-cookie" in client.get(launch_url).headers) != is_launched
    with serve_catalog(catalog, port=client.base_url.port), page.context.new_page() as tab:
        tab.goto(f"{origin}/?sort=rainbow")
        expect(tab.locator(".thumbnail.loaded").first).to_be_visible()
    assert page.context.cookies()[0]["expires"] > 0  # A bookmark survives a browser restart.


def test_change_during_loading_offers_refresh(page, empty_client, empty_catalog, image_directory):
    add_image(empty_catalog, image_directory, "red")
    stale_body, pending_routes = empty_client.get("/api/search?term=red").json(), []
    page.route("**/api/search?*", lambda route: pending_routes.append(route))
    add_session(page, empty_client)
    page.goto(f"{empty_client.base_url}/?view=search&term=red")
    wait_until(page, lambda: pending_routes)
    add_image(empty_catalog, image_directory, "#e01010")
    for _ in range(3):  # The page has then handled a response with the new revision.
        page.wait_for_event("request", lambda request: "/api/status" in request.url)
    pending_routes[0].fulfill(json=stale_body)
    expect(get_tile_names(page)).to_have_count(1)
    expect(page.get_by_role("button", name="Refresh")).to_be_visible()
