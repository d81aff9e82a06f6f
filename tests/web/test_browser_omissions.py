"""The page's reports of omitted files. These tests run in Chromium."""

from playwright.sync_api import expect

from tests.support.browser import add_image, mock_listing, open_gallery


def test_browse_lists_unreadable_files(page, empty_client, empty_catalog, image_directory):
    add_image(empty_catalog, image_directory, "red")
    open_gallery(page, empty_client)
    expect(page.locator("#unreadable")).to_be_hidden()
    (image_directory / "<b>.png").write_bytes((image_directory / "red.png").read_bytes()[:40])
    [failure] = empty_catalog.index(jobs=1).failed
    page.get_by_text("1 file could not be read").click()
    expect(page.locator("#unreadable li")).to_have_text([f"{failure.path}: {failure.reason}"])


def test_download_menu_counts_offline_images(
    page, empty_client, empty_catalog, image_directory, tmp_path
):
    (drive := tmp_path / "drive").mkdir()
    add_image(empty_catalog, image_directory, "red")
    for color in ["green", "blue"]:
        add_image(empty_catalog, drive, color)
    drive.rename(tmp_path / "disconnected")
    open_gallery(page, empty_client)
    page.locator("#download summary").click()
    expect(page.locator(".offline-warning")).to_contain_text("2 pictures on an offline drive")


def test_download_menu_states_sheet_limit(page, client):
    mock_listing(page, client, 4986)
    open_gallery(page, client)
    page.locator("#download summary").click()
    expect(page.get_by_role("link", name="Contact sheet")).to_contain_text("first 1,000 pictures")
