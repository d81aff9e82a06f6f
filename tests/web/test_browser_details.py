"""The details dialog. These tests run in Chromium."""

import io
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect

from colorcat.api.themes import create_theme
from tests.support.browser import (
    PHONE_DEVICE,
    add_image,
    click_download,
    get_tile,
    get_tile_names,
    open_gallery,
)
from tests.support.server import find_image_by_name, serve_catalog


def test_details_copy_hex_values_and_preview_k_colors(page, client):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    hex_values = [color["hex"] for color in find_image_by_name(client, "brushes.jpg")["colors"]]
    open_gallery(page, client)
    get_tile(page, "brushes.jpg").get_by_role("link", name="Details").click()
    expect(page.locator(".colors code")).to_have_text(hex_values)
    page.get_by_role("button", name=f"Copy {hex_values[2]}").click()
    expect(page.locator("#toast")).to_have_text(f"Copied {hex_values[2]}")
    assert page.evaluate("navigator.clipboard.readText()") == hex_values[2]

    page.get_by_label("Colors in the preview").fill("2")
    expect(page.locator(".colors code")).to_have_count(3)
    page.reload()
    expect(page.locator(".colors code")).to_have_count(3)
    count_colors_script = """async (picture) => {
        await picture.decode();
        const [width, height] = [picture.naturalWidth, picture.naturalHeight];
        const canvas = new OffscreenCanvas(width, height).getContext("2d");
        canvas.drawImage(picture, 0, 0);
        return new Set(new Uint32Array(canvas.getImageData(0, 0, width, height).data.buffer)).size;
    }"""
    assert page.locator(".stage img").evaluate(count_colors_script) == 3

    page.keyboard.press("Escape")
    expect(page).to_have_url(f"{client.base_url}/")
    page.go_forward()
    page.get_by_role("link", name="Find similar").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.get_by_role("heading", name="brushes.jpg")).to_be_visible()


def test_details_close_adds_no_history_entry(page, client):
    open_gallery(page, client, "?view=groups")
    page.get_by_role("link", name="Browse").click()
    get_tile(page, "cat.jpg").get_by_role("link", name="Details").click()
    page.get_by_role("button", name="Close").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.go_back()
    expect(page.locator(".group").first).to_be_visible()

    open_gallery(page, client, "?view=groups&color=green&details=1&k=3")
    history_length = page.evaluate("history.length")
    page.get_by_role("button", name="Close").click()
    expect(page).to_have_url(f"{client.base_url}/?view=groups&color=green")
    assert page.evaluate("history.length") == history_length
    expect(page.locator("main a[href*=details], main a[href*='k=']")).to_have_count(0)


def test_preview_download_uses_slider_value_while_loading(page, client):
    open_gallery(page, client, f"?details={find_image_by_name(client, 'brushes.jpg')['id']}")
    image_url = page.locator(".stage img[src*=picture]").get_attribute(
        "src"
    )  # as "Save image as" does
    assert (
        "brushes.jpg"
        in page.request.get(f"{client.base_url}/{image_url}").headers["content-disposition"]
    )

    page.get_by_label("Colors in the preview").fill("1")
    expect(page.locator(".colors code")).to_have_count(2)
    page.route("**/preview?*", lambda _: None)
    page.get_by_label("Colors in the preview").fill("4")
    name, content = click_download(page, page.get_by_title("Save the preview"))
    assert name == "brushes-k05.png"
    assert len(Image.open(io.BytesIO(content)).getcolors()) == 5


def test_subject_preview_is_displayed_and_downloadable(
    page, empty_client, empty_catalog, image_directory
):
    product_image = Image.new("RGB", (120, 120), "white")
    product_image.paste("#c02020", (30, 30, 90, 90))
    product_image.save(image_directory / "box.png")
    empty_catalog.index(image_directory, jobs=1)
    open_gallery(page, empty_client, "?details=1")
    page.get_by_role("dialog").get_by_label("Subject").check()
    expect(page.locator(".stage.transparent img[src^='data:']")).to_be_visible()
    expect(page.locator(".colors code").first).to_have_text("#c02020")
    _, content = click_download(page, page.get_by_title("Save the preview"))
    alpha = Image.open(io.BytesIO(content)).convert("RGBA").getchannel("A")
    assert (alpha.getpixel((5, 5)), alpha.getpixel((60, 60))) == (0, 255)


def test_details_show_directory_copies_and_original(
    page, empty_client, empty_catalog, image_directory
):
    add_image(empty_catalog, image_directory, "red")
    (image_directory / "spare").mkdir()
    copy_path = shutil.copy(image_directory / "red.png", image_directory / "spare" / "again.png")
    empty_catalog.index(image_directory, jobs=1)
    open_gallery(
        page, empty_client, f"?details={find_image_by_name(empty_client, 'again.png')['id']}"
    )
    expect(page.locator(".path bdi")).to_have_text(
        [str(copy_path.parent), str(image_directory / "red.png")]
    )
    download_result = click_download(page, page.get_by_title("Download the original"))
    assert download_result == ("again.png", copy_path.read_bytes())
    page.get_by_role("link", name="Show the folder").click()
    expect(get_tile_names(page)).to_have_text(["again.png"])


def test_details_warn_about_changed_file_until_reindexed(
    page, empty_client, empty_catalog, image_directory
):
    add_image(empty_catalog, image_directory, "red", "a.png")
    Image.new("RGB", (20, 20), "blue").save(image_directory / "a.png")
    open_gallery(page, empty_client, "?details=1")
    expect(page.locator(".facts .warning")).to_contain_text("has changed")
    empty_catalog.index(image_directory, jobs=1)
    expect(page.locator(".colors code")).to_have_text(["#0000ff"])
    expect(page.locator(".facts .warning")).to_be_empty()


def test_details_reload_after_server_restart(page, catalog):
    with serve_catalog(catalog) as client:
        open_gallery(page, client)
    get_tile(page, "cat.jpg").get_by_role("link", name="Details").click()
    expect(page.get_by_role("dialog")).to_contain_text("Not connected")
    with serve_catalog(catalog, port=client.base_url.port):
        expect(page.locator(".stage img[src*=picture]")).to_be_visible()
        page.keyboard.press("Escape")
        expect(page.locator("main :focus")).to_have_count(1)


@pytest.mark.parametrize("browser_context", [PHONE_DEVICE], indirect=True)
def test_tap_opens_details_and_selects_image(page, client):
    open_gallery(page, client)
    for button_selector in [".tick", ".expand"]:
        expect(page.locator(button_selector).first).to_have_css("opacity", "1")
        page.locator(button_selector).first.tap()
    expect(page.get_by_role("dialog")).to_be_visible()
    expect(page.locator("#selection")).to_contain_text("1 selected")


def test_details_recover_when_missing_file_returns(
    page, empty_client, empty_catalog, image_directory
):
    add_image(empty_catalog, image_directory, "red", "a.png")
    add_image(empty_catalog, image_directory, "blue", "b.png")
    moved_path = (image_directory / "a.png").rename(image_directory.parent / "away.png")
    open_gallery(page, empty_client, "?details=1")
    expect(page.locator(".facts .warning")).to_contain_text("moved or deleted")
    expect(page.get_by_title("Download the original")).to_be_hidden()
    moved_path.rename(image_directory / "a.png")
    expect(page.locator(".stage img[src*=picture]")).to_be_visible()


def test_selection_drops_deleted_images(page, empty_client, empty_catalog, image_directory):
    add_image(empty_catalog, image_directory, "red", "a.png")
    add_image(empty_catalog, image_directory, "blue", "b.png")
    open_gallery(page, empty_client)
    for name in "a.png", "b.png":
        get_tile(page, name).locator(".tick").click()
    (image_directory / "a.png").unlink()
    empty_catalog.index(image_directory, jobs=1)
    expect(page.locator("#selection")).to_contain_text("1 selected")


def test_details_show_theme_of_image(page, client, catalog):
    themes = create_theme(catalog.image(1).path)
    open_gallery(page, client, "?details=1")
    page.get_by_role("heading", name="Theme").scroll_into_view_if_needed()
    for theme in [themes.light, themes.dark]:
        expect(page.get_by_title(f"primary {theme.primary}", exact=True)).to_be_visible()
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy CSS").click()
    expect(page.locator("#toast")).to_contain_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == themes.to_css()


def test_svg_original_is_downloaded_and_never_rendered(
    page, empty_client, empty_catalog, image_directory
):
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="16" height="16">'
        '<script>document.title = "ran"</script><rect width="16" height="16" fill="red"/></svg>'
    )
    (image_directory / "logo.svg").write_text(svg)
    empty_catalog.index(image_directory, jobs=1)
    open_gallery(page, empty_client, "?details=1")
    link = page.get_by_title("Download the original")
    with page.expect_download() as download:
        link.evaluate("link => location.assign(link.href)")
    assert download.value.path().read_text() == svg
    for route, expected_type in [("file", "application/octet-stream"), ("picture", "image/jpeg")]:
        assert empty_client.get(f"/api/images/1/{route}").headers["content-type"] == expected_type
