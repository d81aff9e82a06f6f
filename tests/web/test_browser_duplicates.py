"""The Duplicates view and the Distinct switch. These tests run in Chromium."""

import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect

from tests.support.browser import click_download, get_tile_names, open_gallery
from tests.support.server import find_image_by_name


@pytest.fixture
def duplicates_client(empty_client, empty_catalog, image_directory, sample_directory):
    """A client for three distinct images and a half-size, mirrored copy of cat.jpg."""
    for name in ["rocket.jpg", "fig.jpg", "cat.jpg"]:
        with Image.open(sample_directory / name) as image:
            image.thumbnail((400, 400))
            image.save(image_directory / name, quality=95)
    ImageOps.mirror(image).reduce(2).save(image_directory / "a-copy.jpg", quality=95)
    empty_catalog.index(image_directory, jobs=1)
    return empty_client


def test_duplicates_view_marks_best_member_and_exports_duplicates(
    page, duplicates_client, image_directory
):
    open_gallery(page, duplicates_client)
    page.get_by_role("link", name="Duplicates").click()
    best_member, duplicate_member = (
        page.locator(".duplicate-set li").nth(index) for index in range(2)
    )
    expect(page.locator(".verdict")).to_have_text(["Keep", "Smaller, mirrored"])
    expect(best_member).to_contain_text("cat.jpg")
    assert best_member.bounding_box()["y"] == duplicate_member.bounding_box()["y"]

    _, content = click_download(page, page.get_by_role("link", name="Paths of the others"))
    assert content.decode() == f"{image_directory / 'a-copy.jpg'}\n"
    assert len(list(image_directory.iterdir())) == 4

    best_member.get_by_role("link").click()
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".facts h2")).to_have_text("a-copy.jpg")
    page.keyboard.press("Escape")
    page.get_by_label("Duplicates or bursts").select_option("true")
    expect(page.get_by_role("heading", name="No bursts")).to_be_visible()


def test_duplicates_view_pages_through_sets(page, empty_client, empty_catalog, image_directory):
    for index in range(42):
        color = (12 * (index // 2), 0, 0)
        Image.new("RGB", (8, 8), color).save(image_directory / f"{index:02}.png")
    empty_catalog.index(image_directory, jobs=1)
    open_gallery(page, empty_client, "?view=duplicates")
    page.get_by_role("link", name="Next sets").click()
    expect(page.locator(".page-links")).to_contain_text("21 to 21 of 21 sets")
    expect(page.locator(".duplicate-set")).to_contain_text("41.png")


def test_distinct_switch_omits_second_version(page, duplicates_client):
    image_id = find_image_by_name(duplicates_client, "fig.jpg")["id"]
    open_gallery(page, duplicates_client, f"?view=similar&image={image_id}")
    version_tiles = get_tile_names(page).filter(has_text="c").filter(has_not_text="rocket")
    expect(version_tiles).to_have_count(2)
    page.get_by_role("switch", name="Distinct").check()
    expect(version_tiles).to_have_count(1)
    expect(get_tile_names(page).filter(has_text="rocket")).to_have_count(1)
