"""Typed and pasted colors, and how matches are labeled. These tests run in Chromium."""

import pytest
from PIL import Image
from playwright.sync_api import expect

from colorcat import Palette
from tests.support.browser import expect_first_tiles, get_tile_names, get_url_params, open_gallery

BRAND_COLORS = ["#1b2a49", "#c9a227", "#ff00ff", "#00ff00", "#00ffff"]
NAMED_COLORS = [
    f"{name} {color}"
    for name, color in zip(["Navy", "Gold", "Orchid", "Lime", "Ice"], BRAND_COLORS, strict=True)
]


def paste_text(page, text):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.keyboard.press("ControlOrMeta+v")


@pytest.mark.parametrize(
    "text",
    [
        " ".join(NAMED_COLORS),
        "Our brand\n" + "\n".join(NAMED_COLORS),
        ":root { " + " ".join(f"--c{n}: {color};" for n, color in enumerate(BRAND_COLORS)) + " }",
    ],
    ids=["line", "lines", "css"],
)
def test_search_box_and_page_read_same_colors(page, client, text):
    open_gallery(page, client, "?view=search")
    color_input = page.get_by_label("Color name or hex value")
    color_input.focus()
    paste_text(page, text)
    color_input.press("Enter")
    expect(page.locator(".tag span")).to_have_text(BRAND_COLORS)
    expect(page.locator("#notes")).to_contain_text("These are the nearest pictures")

    color_input.blur()
    paste_text(page, text)
    expect(page.get_by_role("heading", name="Your palette")).to_be_visible()
    swatches = page.locator(".example .palette a")
    titles = swatches.evaluate_all("links => links.map(link => link.title)")
    assert sorted(title.split()[-2].rstrip(",") for title in titles) == sorted(BRAND_COLORS)


def test_pasted_search_terms_open_search(page, client):
    open_gallery(page, client)
    paste_text(page, "dark blue@top -red")
    expect(page.locator(".picker")).to_be_visible()
    assert get_url_params(page, "without") == ["red"]


def test_search_without_match_shows_nearest_and_reports_restrictive_filter(page, client, catalog):
    query = "?view=search" + "".join(f"&term=%23{color[1:]}" for color in BRAND_COLORS)
    open_gallery(page, client, f"{query}&shape=landscape")
    expect_first_tiles(page, catalog.search(BRAND_COLORS, nearest=True, shape="landscape"))
    expect(page.locator("#notes")).to_contain_text("No picture has all of these colors")
    expect(page.locator(".closeness").first).to_have_text("Not close")

    open_gallery(page, client, f"{query}&min_size=9000x9000")
    expect(page.get_by_role("link", name="Clear filters")).to_be_visible()
    open_gallery(page, client, "?view=search&term=dark&term=pastel&shape=landscape")
    expect(page.get_by_role("heading", name="No picture fits")).to_be_visible()


def test_match_labels_follow_api_quality(page, client, catalog):
    palette = Palette.parse("#01153e:80 #dbb40c:20")
    label_by_quality = {"close": "Close", "related": "Related", "filler": "Not close"}
    expected = [label_by_quality[match.quality] for match in catalog.similar(palette, 8)]
    assert len(set(expected)) > 1
    open_gallery(page, client, "?view=similar&palette=01153e:80,dbb40c:20&limit=8")
    expect(page.locator(".closeness")).to_have_text(expected)
    page.get_by_label("Closest or farthest").select_option("true")
    expect(page.locator(".closeness")).to_have_count(0)


def test_region_does_not_override_weight(page, empty_client, empty_catalog, image_directory):
    for navy_percent in [15, 60, 90]:
        image = Image.new("RGB", (100, 100), "white")
        image.paste("#dbb40c", (0, navy_percent, 100, navy_percent + 20))
        image.paste("#01153e", (0, 0, 100, navy_percent))
        image.save(image_directory / f"{navy_percent}.png")
    empty_catalog.index(image_directory, jobs=1)
    for terms, expected in [("navy:60@top&term=gold:20", "60.png"), ("navy:90@top", "90.png")]:
        open_gallery(page, empty_client, f"?view=search&term={terms}")
        expect(get_tile_names(page).first).to_have_text(expected)
