"""Uploads by drag and drop, paste and the file chooser. These tests run in Chromium."""

import base64

from playwright.sync_api import expect

from colorcat import Palette
from tests.support.browser import expect_first_tiles, get_tile_names, open_gallery, wait_until

SEND_FILE_SCRIPT = """([eventType, bytes, name = eventType]) => {
    const data = new DataTransfer();
    const content = Uint8Array.from(atob(bytes), (letter) => letter.charCodeAt());
    data.items.add(new File([content], name));
    if (eventType === "paste") dispatchEvent(new ClipboardEvent(eventType, {clipboardData: data}));
    else for (const type of ["dragover", eventType])
        dispatchEvent(new DragEvent(type, {dataTransfer: data}));
}"""


def test_upload_by_drop_paste_or_chooser_survives_reload(page, client, sample_directory):
    open_gallery(page, client)
    for event_type, name in [("drop", "cat.jpg"), ("paste", "rocket.jpg")]:
        page.evaluate(
            SEND_FILE_SCRIPT,
            [event_type, base64.b64encode((sample_directory / name).read_bytes()).decode()],
        )
        expect(page.get_by_role("heading", name=event_type)).to_be_visible()
        expect(get_tile_names(page).first).to_have_text(name)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Match an image").click()
    chooser.value.set_files(sample_directory / "fig.jpg")
    expect(page.get_by_role("heading", name="fig.jpg")).to_be_visible()
    page.reload()
    expect(page.get_by_role("heading", name="Your image")).to_be_visible()
    expect(get_tile_names(page).first).to_have_text("fig.jpg")


def drag_file(page, phase, file):
    """Send the native drag events of `phase` for `file` to `page`.

    The browser then selects the DOM events and their targets.
    """
    drag_payload = {"items": [], "files": [str(file)], "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for event_type in ["dragEnter", "dragOver"] if phase == "over" else [phase]:
        session.send(
            "Input.dispatchDragEvent",
            {"type": event_type, "x": 600, "y": 400, "data": drag_payload},
        )


def test_palette_uploads_by_drop_or_paste(page, client, catalog, tmp_path):
    (file := tmp_path / "brand.gpl").write_text("GIMP Palette\n0 0 128 Navy\n255 215 0 Gold\n")
    open_gallery(page, client)
    drag_file(page, "over", file)
    drag_file(page, "drop", file)
    expect(page.get_by_role("heading", name="brand.gpl")).to_be_visible()
    expect_first_tiles(page, catalog.similar(Palette.read(file)))

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("navigator.clipboard.writeText('#264653 #2a9d8f #e9c46a')")
    page.keyboard.press("ControlOrMeta+v")
    expect(page.get_by_role("heading", name="Your palette")).to_be_visible()
    expect_first_tiles(page, catalog.similar(Palette.parse("264653-2a9d8f-e9c46a")))


def test_drop_overlay_toggles_over_details(page, client, sample_directory):
    open_gallery(page, client, "?details=1")
    expect(page.get_by_role("dialog")).to_be_visible()
    for final_phase in ["dragCancel", "drop"]:
        drag_file(page, "over", sample_directory / "fig.jpg")
        expect(page.locator("#drop-zone")).to_be_visible()
        drag_file(page, final_phase, sample_directory / "fig.jpg")
        page.mouse.move(5, 5)
        expect(page.locator("#drop-zone")).to_be_hidden()
    expect(get_tile_names(page).first).to_have_text("fig.jpg")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_dropped_directory_shows_error(page, client, image_directory):
    open_gallery(page, client)
    drag_file(page, "over", image_directory)
    drag_file(page, "drop", image_directory)
    expect(page.locator("#toast")).to_contain_text(f"{image_directory.name}: this is a folder")


def test_later_upload_cancels_pending_upload(page, client, sample_directory):
    pending_routes = []
    page.route("**/api/palettes?name=cat.jpg&*", lambda route: pending_routes.append(route))
    open_gallery(page, client)
    page.locator("#file").set_input_files(sample_directory / "cat.jpg")
    wait_until(page, lambda: pending_routes)
    with page.expect_event("requestfailed", lambda request: "cat.jpg" in request.url):
        page.locator("#file").set_input_files(sample_directory / "fig.jpg")
    expect(page.get_by_role("heading", name="fig.jpg")).to_be_visible()
    expect(page.locator("#toast")).to_be_hidden()
