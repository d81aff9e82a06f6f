"""Tests of the main workflows in Firefox via Marionette, as Playwright needs its own build."""

import shutil

import pytest
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from tests.support.browser import TIMEOUT_MS
from tests.support.server import TOKEN

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")

pytestmark = pytest.mark.skipif(not FIREFOX, reason="this test needs firefox on PATH")


@pytest.fixture
def firefox(tmp_path):
    preferences = {"network.dns.disabled": True}  # It can then reach only the test server.
    driver = Marionette(
        bin=FIREFOX,
        headless=True,
        port=0,
        prefs=preferences,
        gecko_log=str(tmp_path / "gecko.log"),
        workspace=str(tmp_path),
    )
    try:
        driver.start_session({"strictFileInteractability": False})
        driver.timeout.implicit = TIMEOUT_MS / 1000
        yield driver
    finally:
        driver.cleanup()


def find_element(firefox, selector):
    """Wait until an element matches the CSS `selector`, and return that element."""
    return firefox.find_element("css selector", selector)


def wait_for_first_tile(firefox, image):
    find_element(firefox, f"main[aria-busy=false] .tile:first-child .name[title='{image.path}']")


def test_gallery_workflows_succeed_in_firefox(
    firefox, empty_client, empty_catalog, image_directory, catalog
):
    for index, image in enumerate([*catalog.list(), catalog.list()[0]]):
        shutil.copy(image, image_directory / f"{index:02}{image.path[-4:]}")
    empty_catalog.index(image_directory, jobs=1)
    first_image, second_image = empty_catalog.list()[:2]

    firefox.navigate(f"{empty_client.base_url}/?token={TOKEN}")
    wait_for_first_tile(firefox, first_image)
    find_element(firefox, ".thumbnail.loaded")
    find_element(firefox, ".chip[value=green]").click()
    wait_for_first_tile(firefox, empty_catalog.list(color="green")[0])
    find_element(firefox, "#clear-filters").click()
    wait_for_first_tile(firefox, first_image)

    find_element(firefox, ".tile:nth-child(2) .picture").click()
    wait_for_first_tile(firefox, empty_catalog.similar(second_image)[0])
    find_element(firefox, ".example a.button").click()
    find_element(firefox, "[aria-label='Add metadata']").click()
    find_element(firefox, ".metadata [name=key]").send_keys("project")
    find_element(firefox, ".metadata [name=value]").send_keys("spring", Keys.ENTER)
    assert find_element(firefox, ".metadata dd").text.strip() == "spring"
    find_element(firefox, "#details .close").click()
    find_element(firefox, "#details:not([open])")

    find_element(firefox, "nav [data-view=search]").click()
    find_element(firefox, ".picker [type=text]").send_keys("navy:80 gold:20", Keys.ENTER)
    wait_for_first_tile(firefox, empty_catalog.search("navy:80 gold:20")[0])
    find_element(firefox, "#file").send_keys(first_image.path)
    find_element(firefox, ".example img[src^='data:']")

    find_element(firefox, "nav [data-view=groups]").click()
    find_element(firefox, ".group .label").click()
    wait_for_first_tile(firefox, empty_catalog.load_groups()[0].members[0])
    find_element(firefox, "nav [data-view=wall]").click()
    find_element(firefox, "canvas[aria-busy=false]")
    find_element(firefox, "nav [data-view=duplicates]").click()
    assert find_element(firefox, ".duplicate-set mark").text == "Keep"
