"""Playwright fixtures, and helpers that drive the gallery page."""

import shutil
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from colorcat.web.auth import Session
from tests.support.server import TOKEN

# The headless shell is preferred, because it draws no browser interface and so opens tabs faster.
_CHROMIUM_NAMES = "chromium-headless-shell", "chromium", "chromium-browser"
CHROMIUM = next(filter(None, map(shutil.which, _CHROMIUM_NAMES)), None)
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-first-run",
]
TIMEOUT_MS = 120_000  # The first query of each type may trigger JIT compilation.
PHONE_DEVICE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}
# Shortens the page's polling and retry interval from 2 s to 200 ms.
_FAST_POLLING_SCRIPT = (
    "const schedule = setTimeout; setTimeout = (job, ms) => schedule(job, ms === 2000 ? 200 : ms)"
)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("the browser tests need chromium on PATH")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="module")
def browser_context(browser, request):
    """A module-scoped browser context. A context takes three times as long to create as a tab.

    An indirect parameter such as `PHONE_DEVICE` selects the device.
    """
    device = getattr(request, "param", {"viewport": {"width": 1200, "height": 800}})
    with browser.new_context(**device) as context:
        context.add_init_script(_FAST_POLLING_SCRIPT)
        context.set_default_timeout(TIMEOUT_MS)
        context.new_page()  # Keeps the window open between tests.
        yield context


@pytest.fixture
def page(browser_context):
    """A browser tab. A script error, a CSP violation or a non-local request fails the test."""
    errors = []
    browser_context.clear_cookies()
    with browser_context.new_page() as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.on(
            "console", lambda message: "Security Policy" in message.text and errors.append(message)
        )
        page.on("request", lambda request: _is_local_url(request.url) or errors.append(request))
        yield page
    assert not errors


def _is_local_url(url):
    return url.startswith(("http://127.0.0.1:", "blob:", "data:"))


def add_session(page, client):
    """Set the session cookie and key for `client` on `page`, without navigating."""
    session = Session.from_token(TOKEN, client.base_url.port)
    cookie = {"name": f"colorcat-{client.base_url.port}", "value": session.cookie}
    page.context.add_cookies([cookie | {"url": str(client.base_url)}])
    page.add_init_script(
        f"if (origin === '{client.base_url}') localStorage.setItem('session-key', '{session.key}')"
    )


def open_gallery(page, client, query=""):
    add_session(page, client)
    page.goto(f"{client.base_url}/{query}")
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def get_tile_names(page):
    return page.locator(".tile .name")


def get_tile(page, name):
    return page.locator(".tile").filter(has=page.get_by_text(name, exact=True))


def expect_first_tiles(page, images):
    """Assert that the grid of `page` starts with the first four of `images`."""
    assert images
    for index, image in enumerate(images[:4]):
        expect(get_tile_names(page).nth(index)).to_have_attribute("title", image.path)


def mock_listing(page, client, total_count):
    """Mock a listing on `page` of `total_count` copies of the first image from `client`.

    Each copy is named by its index. Return a list that records the offset of each request.
    """
    image, offsets = client.get("/api/images/1").json(), []

    def fulfill_request(route):
        query = parse_qs(urlsplit(route.request.url).query)
        offset, limit = int(query.get("offset", [0])[0]), int(query["limit"][0])
        offsets.append(offset)
        images = [
            image | {"name": str(index)}
            for index in range(offset, min(offset + limit, total_count))
        ]
        route.fulfill(json={"revision": 1, "total": total_count, "images": images})

    page.route("**/api/images?*", fulfill_request)
    return offsets


def get_url_params(page, name):
    return parse_qs(urlsplit(page.url).query).get(name, [])


def add_image(catalog, directory, color, name=None):
    Image.new("RGB", (16, 16), color).save(directory / (name or f"{color}.png"))
    catalog.index(directory, jobs=1)


def set_filter(page, label, value):
    if not page.locator("#more-filters .panel").is_visible():
        page.locator("#more-filters summary").click()
    control = page.locator("#more-filters label").filter(has_text=label).locator("input, select")
    if control.evaluate("control => control.matches('select')"):
        control.select_option(value)
    else:
        control.fill(value)
        control.press("Enter")


def click_download(page, link):
    """Click `link` on `page`, and return the downloaded file's name and bytes."""
    with page.expect_download() as download:
        link.click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def wait_until(page, condition):
    """Poll `condition` on each animation frame of `page` until true. Fail after TIMEOUT_MS."""
    deadline = time.monotonic() + TIMEOUT_MS / 1000
    while not condition():
        assert time.monotonic() < deadline
        page.evaluate("new Promise(requestAnimationFrame)")
