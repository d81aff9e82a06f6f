"""Saved groups and their bookmarks. These tests run in Chromium."""

import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect

from colorcat import Catalog
from tests.support.browser import add_image, open_gallery
from tests.support.server import serve_catalog


@pytest.fixture
def editable_catalog(empty_catalog, image_directory, catalog):
    for image in catalog.list():
        shutil.copy(image, image_directory)
    empty_catalog.index(image_directory, jobs=1)
    return empty_catalog


def read_groups(client):
    groups = client.get("/api/groups?k=6&limit=10").json()["groups"]
    return {group["id"]: group for group in groups}


def test_groups_and_bookmarks_survive_added_image_and_restart(
    page, editable_catalog, image_directory
):
    with serve_catalog(editable_catalog) as client:
        open_gallery(page, client, "?view=groups&groups=6")
        group_names = page.locator(".group h2").all_text_contents()
        bookmark_query = page.locator(".group .label").last.get_attribute("href").removeprefix("./")
        member_ids = {image["id"] for image in [*read_groups(client).values()][-1]["images"]}
        page.goto("about:blank")
    add_image(editable_catalog, image_directory, "magenta")

    with (
        Catalog.open(editable_catalog.path) as reopened_catalog,
        serve_catalog(reopened_catalog) as client,
    ):
        open_gallery(page, client, "?view=groups&groups=6")
        expect(page.locator(".group h2")).to_have_text(group_names)
        open_gallery(page, client, bookmark_query)
        expect(page.locator(".group-intro h1")).to_have_text(group_names[-1])
        displayed_ids = page.locator(".tick").evaluate_all("boxes => boxes.map(box => +box.value)")
        assert member_ids <= set(displayed_ids)


def test_regroup_replaces_groups_and_invalidates_bookmarks(
    page, empty_client, editable_catalog, image_directory
):
    old_ids = read_groups(empty_client).keys()
    for index in range(8):
        add_image(editable_catalog, image_directory, (255, 4 * index, 255), f"{index}.png")
    open_gallery(page, empty_client, "?view=groups&groups=6")
    assert read_groups(empty_client).keys() == old_ids

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Regroup").click()
    expected_names = [group.name.capitalize() for group in editable_catalog.cluster(6)]
    expect(page.locator(".group h2")).to_have_text(expected_names)
    removed_id = min(old_ids - read_groups(empty_client).keys())
    for view in ["wall", "groups"]:
        open_gallery(page, empty_client, f"?view={view}&groups=6&group={removed_id}")
        expect(page.get_by_role("heading", name="This group is gone")).to_be_visible()
    page.get_by_role("link", name="Show the current groups").click()
    expect(page.locator(".group h2")).to_have_text(expected_names)


def test_groups_note_counts_transparent_images(page, empty_client, empty_catalog, image_directory):
    Image.new("RGBA", (16, 16)).save(image_directory / "invisible.png")
    add_image(empty_catalog, image_directory, "red")
    open_gallery(page, empty_client, "?view=groups")
    expect(page.locator("#notes")).to_have_text("1 fully transparent picture is in no group.")
