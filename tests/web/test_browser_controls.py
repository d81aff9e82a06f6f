"""Filter errors, labels, the selection and the details pager. These tests run in Chromium."""

import os
import re
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import (
    add_image,
    expect_first_tiles,
    get_tile,
    get_tile_names,
    get_url_params,
    open_gallery,
    set_filter,
)


def test_invalid_filter_is_reported_at_its_field_and_keeps_the_results(page, client, catalog):
    open_gallery(page, client, "?color=green")
    set_filter(page, "From", "soon")
    expect(page.locator("[name=since] + .field-error")).to_contain_text("got 'soon'")
    expect_first_tiles(page, catalog.list(color="green"))
    set_filter(page, "Folder", "tests")  # It exists in the server's working directory.
    expect(page.locator("[name=within] + .field-error")).to_contain_text("full path")
    directory = Path(catalog.list()[0]).parent
    expect(page.locator("#folders option")).to_have_count(1)
    set_filter(page, "Folder", directory.name)
    expect(page.locator("[name=within]")).to_have_value(str(directory))
    expect(page.locator(".field-error")).to_have_count(1)


def test_clear_discards_partial_input(page, client):
    open_gallery(page, client, "?color=green")
    page.locator("#more-filters summary").click()
    page.locator("[name=since]").press_sequentially("20")
    history_length = page.evaluate("history.length")
    page.get_by_role("link", name="Clear", exact=True).click(delay=100)
    expect(page).to_have_url(f"{client.base_url}/")
    assert page.evaluate("history.length") == history_length + 1


def test_new_query_keeps_filters_and_subject(page, client, catalog):
    open_gallery(page, client, "?view=similar&image=1&shape=landscape&subject=true")
    expect(page.locator("#notes")).to_contain_text("ignores its background")
    page.locator(".tile .picture").first.click()
    assert (get_url_params(page, "shape"), get_url_params(page, "subject")) == (
        ["landscape"],
        ["true"],
    )
    page.locator("#file").set_input_files(catalog.list()[0].path)
    expect(page).to_have_url(re.compile("palette="))
    assert (get_url_params(page, "shape"), get_url_params(page, "subject")) == (
        ["landscape"],
        ["true"],
    )


def test_search_excludes_negated_color_and_shows_match_count(page, client, catalog):
    open_gallery(page, client, "?view=search")
    page.get_by_label("Color name or hex value").fill("green -red")
    page.keyboard.press("Enter")
    matches = catalog.search("green", None, without="red")
    expect_first_tiles(page, matches)
    expect(page.locator(".tag span")).to_have_text(["green", "no red"])
    expect(page.locator(".result-count")).to_have_text(f"{len(matches)} pictures")
    expect(page.locator(".closeness").first).to_have_text(matches[0].quality.capitalize())


def test_toolbar_is_labeled_on_one_row_and_tabbing_does_not_scroll(page, client):
    page.set_viewport_size({"width": 1280, "height": 500})
    open_gallery(page, client, "?view=similar&image=1&since=1900")
    expect(page.locator("#chips-label")).to_be_visible()
    expect(page.locator("#download summary span")).to_be_visible()
    assert page.locator("#toolbar").bounding_box()["height"] < 70
    page.evaluate("scrollTo(0, 500)")
    for first_control in [".brand", ".chip"]:
        page.locator(first_control).first.evaluate("node => node.focus({preventScroll: true})")
        for _ in range(4):
            page.keyboard.press("Tab")
        assert page.evaluate("scrollY") == 500


def test_file_dates_are_shown_and_sorted_both_ways(
    page, empty_client, empty_catalog, image_directory
):
    long_name = f"{'long ' * 20}0042.png"
    for name, color, mtime in [("a.png", "red", 1e9), (long_name, "blue", 1.5e9)]:
        add_image(empty_catalog, image_directory, color, name)
        os.utime(image_directory / name, (mtime, mtime))
    empty_catalog.index(image_directory, jobs=1)
    open_gallery(page, empty_client, "?sort=taken")
    expect(get_tile_names(page)).to_have_text(["a.png", long_name])
    page.get_by_label("Order").select_option(label="Newest first")
    expect(get_tile_names(page)).to_have_text([long_name, "a.png"])
    expect(get_tile_names(page).first.get_by_text("0042.png").last).to_be_in_viewport(ratio=0.95)
    get_tile(page, "a.png").locator(".expand").click()
    expect(page.locator(".facts dl")).to_contain_text(re.compile(r"ModifiedSep \d, 2001"))


def test_selection_is_extended_in_details_then_viewed_and_pruned(page, client, catalog):
    file_names = [Path(image).name for image in catalog.list()[:3]]
    open_gallery(page, client, f"?details={catalog.list()[0].id}")
    expect(page.get_by_role("button", name="Next")).to_be_enabled()
    expect(page.get_by_role("button", name="Previous")).to_be_disabled()
    for name in file_names[:2]:
        expect(page.locator(".facts h2")).to_have_text(name)
        page.get_by_label("Selected", exact=True).check()
        page.get_by_role("button", name="Next").click()
    expect(page.locator(".facts h2")).to_have_text(file_names[2])
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_label("Selected", exact=True)).to_be_checked()
    page.keyboard.press("Escape")

    page.locator("#download summary").click()
    expect(page.locator("#download .panel p")).to_have_text("2 selected pictures")
    url = page.locator("#download a[href*=paths]").evaluate("link => link.href")
    assert client.get(url).text.splitlines() == [*catalog.list()[:2].paths()]
    page.get_by_role("link", name="View", exact=True).click()
    expect(get_tile_names(page)).to_have_text(file_names[:2])
    page.locator(".tick").first.click()
    expect(page.locator("#selection output")).to_have_text("1 selected")
