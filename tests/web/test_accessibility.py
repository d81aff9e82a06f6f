"""Checks of every page with axe-core, in Chromium."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import open_gallery
from tests.support.server import serve_catalog

AXE_PATH = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"
_RUN_AXE_SCRIPT = """async () => {
    const { violations } = await axe.run({ resultTypes: ["violations"], preload: false });
    return violations.flatMap(({ id, nodes }) => nodes.map(({ target }) => `${id}: ${target}`));
}"""

pytestmark = pytest.mark.skipif(not AXE_PATH.exists(), reason="axe-core needs `npm install`")


@pytest.fixture
def small_client(empty_catalog, image_directory, catalog):
    """A client for two images, a duplicate and a corrupt file. axe-core is slow on large pages."""
    for index, image in enumerate([*catalog.list()[:2], catalog.list()[0]]):
        (image_directory / f"{index}.jpg").write_bytes(Path(image).read_bytes())
    (image_directory / "damaged.jpg").write_bytes(b"\xff\xd8\xff")
    empty_catalog.index(image_directory, jobs=1)
    empty_catalog.set_metadata(1, {"artist": "Monet"})
    with serve_catalog(empty_catalog) as client:
        yield client


def find_violations(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_PATH.read_text(encoding="utf-8"))
    return page.evaluate(_RUN_AXE_SCRIPT)


def show_view(page, query):
    """Navigate `page` to `query` without a reload, because a reload would discard axe-core."""
    page.evaluate("query => import('./js/route.js').then(({ go }) => go(query))", query)
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


@pytest.mark.parametrize(("color_scheme", "width"), [("light", 1280), ("dark", 390)])
def test_pages_have_no_axe_violations(page, small_client, color_scheme, width):
    page.emulate_media(color_scheme=color_scheme, reduced_motion="reduce")
    page.set_viewport_size({"width": width, "height": 800})
    group_id = small_client.get("/api/groups").json()["groups"][0]["id"]
    open_gallery(page, small_client)
    page.locator(".tick").first.click()
    violations = []
    for query, control_to_click in [
        ("?view=browse", "#unreadable summary"),
        ("?view=selection", ".label-menu summary"),
        ("?since=soon", None),
        ("?view=wall", "#download summary"),
        ("?view=search", None),
        ("?view=search&term=navy:60&term=dark&without=red", None),
        ("?view=similar&image=1", None),
        ("?view=groups", None),
        (f"?view=groups&group={group_id}", None),
        ("?view=groups&group=gone", None),
        ("?view=duplicates", None),
        ("?details=1", ".theme-preview h3"),
        ("?details=1", "[aria-label='Edit artist']"),
    ]:
        show_view(page, query)
        if control_to_click:
            page.locator(control_to_click).click()
        if control_to_click == ".theme-preview h3":
            expect(page.locator(".theme-sample")).to_have_count(2)
        violations += [f"{query} {violation}" for violation in find_violations(page)]
    assert not violations, "\n".join(violations)


def test_contact_sheet_has_no_axe_violations(browser, client):
    with browser.new_page() as page:
        page.set_content(client.get("/api/images/1/similar?limit=3&download=html").text)
        assert find_violations(page) == []
