"""Filtering, searching and matching. These tests run in Chromium."""

import os
import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from colorcat import Palette
from colorcat.api.filters import FILTERS
from tests.support.browser import (
    expect_first_tiles,
    get_tile,
    get_tile_names,
    get_url_params,
    open_gallery,
    set_filter,
)
from tests.support.server import find_image_by_name


def add_color(page, text, button="Add"):
    page.get_by_label("Color name or hex value").fill(text)
    page.get_by_role("button", name=button, exact=True).click()


def test_filters_and_sort_order_survive_back_and_reload(page, client, catalog):
    open_gallery(page, client)
    expect_first_tiles(page, catalog.list())
    expect(page.locator(".chip")).to_have_count(12)
    expect(page.locator(".thumbnail.loaded").first).to_be_visible()
    expect(page.locator(".tile .palette").first.locator("a")).to_have_count(16)

    page.get_by_label("Order").select_option("rainbow")
    expect_first_tiles(page, catalog.list("rainbow"))
    page.get_by_role("checkbox", name="green").check()
    expect_first_tiles(page, catalog.list("rainbow", color="green"))
    page.reload()
    expect(page.get_by_role("checkbox", name="green")).to_be_checked()
    page.go_back()
    expect(page.get_by_role("checkbox", name="green")).not_to_be_checked()

    set_filter(page, "Tone", "grayscale")
    expect_first_tiles(page, catalog.list("rainbow", tone="grayscale"))
    page.get_by_role("checkbox", name="pink").check()
    expect(page.locator(".notice")).to_contain_text("grayscale picture is white, gray or black")
    page.get_by_role("link", name="Allow any tone").click()
    expect(page).to_have_url(re.compile(r"\?sort=rainbow&color=pink$"))
    set_filter(page, "At least", "9000x9000")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Clear filters").click()
    expect_first_tiles(page, catalog.list("rainbow"))


def test_tile_opens_similar_and_swatch_opens_search(page, client, catalog):
    image = catalog.image(find_image_by_name(client, "brushes.jpg")["id"])
    open_gallery(page, client)
    get_tile(page, "brushes.jpg").locator(".picture").click()
    expect_first_tiles(page, catalog.similar(image))
    page.get_by_label("Subject only").check()
    expect_first_tiles(page, catalog.similar(image, subject=True))

    page.get_by_role("link", name="Browse").click()
    expect_first_tiles(page, catalog.list())
    get_tile(page, "brushes.jpg").locator(".palette a").first.click()
    expect(page.locator(".tag span")).to_have_text([image.colors[0].hex])
    expect_first_tiles(page, catalog.search(image.colors[0].hex))


def test_weight_slider_changes_ranking(page, client):
    open_gallery(page, client, "?view=search")
    for term_count, color in enumerate(["navy", "gold"], 1):
        add_color(page, color)
        expect(page.get_by_role("slider")).to_have_count(term_count)
    slider = page.get_by_role("slider", name="Share of navy")
    bar_box = page.locator(".share-bar").bounding_box()

    for weight, expected_name in [(80, "mostly-navy.png"), (20, "mostly-gold.png")]:
        slider.hover()
        page.mouse.down()
        page.mouse.move(bar_box["x"] + bar_box["width"] * weight / 100, bar_box["y"], steps=3)
        page.mouse.up()
        expect(page).to_have_url(re.compile(f"navy%3A{weight}&term=gold%3A{100 - weight}"))
        expect(get_tile_names(page).first).to_have_text(expected_name)

    slider.press("ArrowRight")
    expect(page.locator(".tag b")).to_have_text(["25%", "75%"])
    expect(slider).to_be_focused()
    page.go_back()
    expect(page.locator(".tag b")).to_have_text(["20%", "80%"])
    add_color(page, "white")
    expect(page.locator(".tag b")).to_have_text(["16%", "64%", "20%"])


def test_picker_enforces_term_limit_and_shows_errors(page, client):
    open_gallery(
        page, client, "?view=search" + "".join(f"&term=%23ff0{digit}ff" for digit in range(10))
    )
    add_color(page, "gren")
    expect(page.get_by_role("alert")).to_contain_text("green")
    for index in range(2):
        page.locator(".swatches button").nth(index).click()
        expect(page.locator(".tag")).to_have_count(11 + index)
    page.locator(".swatches button").nth(5).click()
    expect(page.get_by_role("alert")).to_contain_text("at most 12 included")
    expect(page.locator("#notes")).to_contain_text("nearest pictures")

    page.get_by_role("button", name="Remove").first.click()
    expect(page.locator(".tag")).to_have_count(11)
    add_color(page, "black, dark", "Exclude")
    expect(page.locator(".tag").last).to_have_text("not dark")
    assert (len(get_url_params(page, "term")), get_url_params(page, "without")) == (
        11,
        ["dark", "black"],
    )


def test_color_input_accepts_cli_syntax(page, client, catalog):
    for text, terms in [
        ("navy gold", ["navy", "gold"]),
        ("navy:60 gold:20", ["navy:60", "gold:20"]),
        ("dusty rose, blue@top dark", ["dark", "dusty rose", "blue@top"]),
    ]:
        open_gallery(page, client, "?view=search")
        add_color(page, text)
        expect(page.locator(".tag")).to_have_count(len(terms))
        assert get_url_params(page, "term") == terms

    image = catalog.image(find_image_by_name(client, "brushes.jpg")["id"])
    add_color(page, ", ".join(color.hex for color in image.colors))  # as "Copy all" writes it
    expect(page.get_by_role("heading", name="Your palette")).to_be_visible()
    expect(get_tile_names(page).first).to_have_text("brushes.jpg")


def test_region_select_updates_search(page, client, catalog):
    open_gallery(page, client, "?view=search&term=navy")
    for region in ["left", "top-right"]:
        page.get_by_label("Place of navy").select_option(region)
        expect(page).to_have_url(re.compile(f"navy%40{region}"))
        expect_first_tiles(page, catalog.search(f"navy@{region}"))


def test_nearest_link_keeps_weights_regions_and_exclusions(page, client, catalog):
    open_gallery(page, client, "?view=search&term=navy:70&term=gold:10@right&without=red")
    page.get_by_role("link", name="Show the nearest pictures").click()
    expect_first_tiles(page, catalog.search("navy:70 gold:10@right", without="red", nearest=True))
    expect(page.locator("#notes")).to_contain_text("nearest pictures")


def test_farthest_reverses_a_palette_ranking(page, client, catalog):
    open_gallery(page, client, "?view=similar&palette=00ff00-ff00ff")
    page.get_by_label("Closest or farthest").select_option("true")
    expect_first_tiles(page, catalog.similar(Palette.parse("#00ff00 #ff00ff"), farthest=True))


def test_weight_sliders_do_not_overlap_and_duplicates_are_ignored(page, client):
    page.set_viewport_size({"width": 360, "height": 800})
    terms = ["red:2", "gold:2", "navy:92", "teal:2", "pink:2"]
    open_gallery(page, client, "?view=search&term=" + "&term=".join(terms))
    slider_boxes = [slider.bounding_box() for slider in page.get_by_role("slider").all()]
    assert len(slider_boxes) == 5
    assert all(
        left["x"] + left["width"] <= right["x"] + 0.1 for left, right in pairwise(slider_boxes)
    )
    add_color(page, "Navy")
    expect(page.get_by_label("Color name or hex value")).to_be_empty()
    assert get_url_params(page, "term") == terms


def test_subject_option_persists_and_shows_subject_palettes(page, client, catalog):
    open_gallery(page, client, "?view=similar&image=1&subject=true")
    match = catalog.similar(catalog.image(1), subject=True)[0]
    swatches = page.locator(".tile .palette").first.locator("a")
    subject_colors = match.palette.without_backdrop().colors
    expect(swatches).to_have_count(len(subject_colors))
    weight = swatches.first.evaluate("swatch => swatch.style.flexGrow / 100")
    assert weight == pytest.approx(subject_colors[0].weight, abs=1e-4)
    page.locator(".tile .picture").first.click()
    expect_first_tiles(page, catalog.similar(match, subject=True))
    expect(page.get_by_label("Subject only")).to_be_checked()


def test_filter_controls_cover_all_filters_and_persist_across_views(page, client, catalog):
    open_gallery(page, client)
    control_names = page.locator("#filters [name]").evaluate_all(
        "nodes => nodes.map(node => node.name)"
    )
    assert set(control_names) == set(FILTERS)
    directory = os.path.dirname(catalog.list()[0].path)
    filters = {}
    for label, name, value in [
        ("Shape", "shape", "landscape"),
        ("At least", "min_size", "200x100"),
        ("From", "since", "2001"),
        ("Folder", "within", directory),
        ("Has the color", "has", "green"),
    ]:
        set_filter(page, label, filters.setdefault(name, value))
        expected_count = catalog.count(**filters)
        expect(page.locator(".heading p")).to_have_text(re.compile(f"^{expected_count} picture"))
    expect(page.locator("#filter-count")).to_have_text("5")
    expect(page.locator("#folders option").first).to_have_text(directory)

    set_filter(page, "Until", "soon")
    expect(page.locator(".field-error")).to_contain_text("soon")
    page.get_by_role("link", name="Clear", exact=True).click()
    page.get_by_label("Mood", exact=True).select_option("dark")
    expect_first_tiles(page, catalog.list(mood="dark"))
    page.get_by_role("link", name="Groups").click()
    assert get_url_params(page, "mood") == ["dark"]
