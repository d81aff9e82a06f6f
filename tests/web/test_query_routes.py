"""Tests that the JSON API returns the same results as the Python API."""

import os
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
from PIL import Image

from colorcat import Catalog, ColorClass, Palette
from colorcat.web import query_cache
from tests.support.server import find_image_by_name, serve_catalog

CATALOG_0001 = Path(__file__).parents[1] / "storage" / "catalog-0001.db"


def get_paths(body):
    return [image["path"] for image in body["images"]]


def get_ranking(body):
    return [(image["path"], image["distance"]) for image in body["images"]]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sort": "rainbow"},
        {"sort": "taken", "since": "2001-02", "until": "9999"},
        {"color": ["green", "blue"]},
        {"tone": "grayscale"},
        {"has": "green", "shape": ["landscape", "square"], "min_size": "200x100"},
        {"mood": "dark"},
    ],
    ids=str,
)
def test_images_pages_concatenate_to_listing(client, catalog, options):
    expected = list(catalog.list(**options).paths())
    pages = [
        client.get("/api/images", params={**options, "offset": offset, "limit": 8}).json()
        for offset in range(0, 48, 8)
    ]
    assert expected
    assert [path for page in pages for path in get_paths(page)] == expected
    assert {page["total"] for page in pages} == {len(expected)}


def test_image_details_include_size_and_colors(client, catalog):
    image = catalog.list()[3]
    body = client.get(f"/api/images/{image.id}").json()
    assert (body["width"], body["height"]) == Image.open(image).size
    assert set(body) == {
        *("id", "name", "path", "content", "width", "height", "transparent", "cropped"),
        *("main_color", "color_names", "moods", "tone", "taken", "colors", "subject_colors"),
        *("date", "folder", "other_paths", "metadata", "predicted_keys"),
    }
    assert body["colors"] == [asdict(color) for color in image.colors]
    assert (body["color_names"], body["moods"]) == ([*image.color_names], [*image.moods])


@pytest.mark.parametrize(
    "options",
    [{}, {"subject": True}, {"tone": "grayscale"}, {"farthest": True}, {"colors_only": True}],
    ids=str,
)
def test_similar_matches_python_api(client, catalog, options):
    image = catalog.list()[0]
    actual = client.get(f"/api/images/{image.id}/similar", params={"limit": 4, **options}).json()
    expected = catalog.similar(image, 4, **options)
    assert get_ranking(actual) == [(match.path, match.distance) for match in expected]


def test_search_matches_python_api(client, catalog):
    actual = client.get("/api/search?term=green:30&term=brown&without=pink").json()
    expected = catalog.search(["green:30", "brown"], without="pink")
    assert expected
    assert get_ranking(actual) == [(match.path, match.distance) for match in expected]


@pytest.mark.parametrize("options", [{}, {"k": 4}, {"by": "color"}], ids=str)
def test_groups_match_python_api(client, catalog, options):
    groups = client.get("/api/groups", params=options).json()["groups"]
    for actual, group in zip(groups, catalog.cluster(**options), strict=True):
        members = client.get("/api/group", params={"name": actual["name"], **options}).json()
        assert (actual["name"], actual["total"]) == (group.name, group.size)
        assert get_paths(members) == list(group.members.paths())
        assert get_paths(actual) == get_paths(members)[:3]


def test_terms_and_choices_include_hex_values(client):
    terms = client.get("/api/terms?term=Navy:60%25&term=1B2A49&without=red").json()
    assert terms["wanted"] == [
        {"color": "Navy", "hex": "#01153e", "share": 0.6, "place": None},
        {"color": "1B2A49", "hex": "#1b2a49", "share": None, "place": None},
    ]
    color_classes = client.get("/api/choices").json()["classes"]
    assert [chip["name"] for chip in color_classes] == list(ColorClass)
    assert terms["without"][0]["hex"] == color_classes[0]["hex"]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("images?sort=size", 400, "rainbow"),
        ("images?color=mauve", 400, "mauve"),
        ("images?limit=1001", 400, "limit"),
        ("images?offset=-1", 400, "offset"),
        ("images?colour=red", 400, "colour"),
        ("images/-1", 404, "not in the catalog"),
        (f"images/{10**30}/similar", 404, "not in the catalog"),
        ("images/cat/thumbnail", 400, "id"),
        ("images/1/preview?k=257", 400, "256"),
        ("search", 400, "at least one color"),
        ("search?term=gren", 400, "green"),
        ("images?since=soon", 400, "soon"),
        ("images?download=tar", 400, "zip"),
        ("palettes/gren/similar", 400, "green"),
        ("wall?zoom=1-2", 400, "pattern"),
        ("groups?k=0", 400, "k"),
        ("groups?by=size", 400, "palette"),
        ("group?name=plaid", 404, "plaid"),
    ],
)
def test_invalid_request_error_names_cause(client, path, status, cause):
    response = client.get(f"/api/{path}")
    assert response.status_code == status
    assert cause in response.json()["error"]


def test_routes_return_empty_results_if_filters_match_nothing(client):
    filter_query = "color=pink&tone=grayscale"
    assert client.get(f"/api/images?{filter_query}&sort=rainbow").json()["total"] == 0
    assert client.get(f"/api/images/1/similar?{filter_query}").json()["images"] == []
    assert client.get(f"/api/groups?{filter_query}").json()["groups"] == []


def test_missing_catalog_is_empty_and_not_created(empty_client, empty_catalog):
    assert empty_client.get("/api/status").json()["images"] == 0
    assert "colorcat index" in empty_client.get("/api/search?term=red").json()["error"]
    assert not empty_catalog.path.exists()


def test_images_revision_excludes_later_additions(empty_client, empty_catalog, image_directory):
    Image.new("RGB", (8, 8), "red").save(image_directory / "b.png")
    empty_catalog.index(image_directory, jobs=1)
    first_page = empty_client.get("/api/images").json()
    Image.new("RGB", (8, 8), "blue").save(image_directory / "a.png")
    empty_catalog.index(image_directory, jobs=1)

    assert find_image_by_name(empty_client, "a.png")["main_color"] == "blue"
    assert empty_client.get("/api/status").json()["revision"] != first_page["revision"]
    assert (
        empty_client.get("/api/images", params={"revision": first_page["revision"]}).json()
        == first_page
    )


def test_revision_is_unchanged_when_root_goes_offline(empty_client, empty_catalog, image_directory):
    Image.new("RGB", (8, 8), "red").save(image_directory / "a.png")
    empty_catalog.index(image_directory, jobs=1)
    revision, catalog_revision = (
        empty_client.get("/api/status").json()["revision"],
        empty_catalog.revision(),
    )

    image_directory.rename(image_directory.with_name("unmounted"))
    empty_catalog.index(jobs=1)

    status = empty_client.get("/api/status").json()
    assert empty_catalog.revision() != catalog_revision
    assert status["offline"] == [str(image_directory)]
    assert status["revision"] == empty_client.get("/api/images").json()["revision"] == revision


def test_within_accepts_suggested_directories(empty_client, empty_catalog, image_directory):
    (image_directory / "inner").mkdir()
    for file in ["a.png", "inner/b.png"]:
        Image.new("RGB", (8, 8), "red").save(image_directory / file)
    empty_catalog.index(image_directory, jobs=1)
    directories = empty_client.get("/api/folders").json()["folders"]
    listings = [
        empty_client.get("/api/images", params={"within": path}).json() for path in directories
    ]
    assert [listing["total"] for listing in listings] == [2, 1]


@pytest.mark.parametrize("text", ["264653-2a9d8f-e9c46a", "navy:60, gold:20, dusty rose"])
def test_similar_accepts_palette_text(client, catalog, text):
    expected = [(match.path, match.distance) for match in catalog.similar(Palette.parse(text))]
    encoded_palette = client.post("/api/palettes", content=text).json()["palette"]
    for palette in [text, encoded_palette]:
        assert get_ranking(client.get(f"/api/palettes/{palette}/similar").json()) == expected


def test_group_falls_back_to_member_if_name_is_unknown(client, catalog):
    group = catalog.cluster(4)[2]
    actual = client.get(
        "/api/group", params={"k": 4, "name": "plaid", "member": group.members[0].id}
    )
    assert actual.json()["name"] == group.name


def test_sampled_mosaic_regions_partition_images(catalog, monkeypatch):
    monkeypatch.setattr(query_cache, "MAX_MOSAIC_TILES", 9)
    with serve_catalog(catalog) as client:
        mosaic = client.get("/api/wall?aspect=1").json()
        region_paths = [
            client.get(f"/api/wall?aspect=1&zoom={region}&download=paths").text.splitlines()
            for region in ["0-0-2-1", "2-0-3-1", "0-1-3-3", "5-5-9-9"]
        ]
    assert (mosaic["total"], mosaic["columns"], len(mosaic["images"])) == (catalog.count(), 3, 9)
    assert sorted(path for paths in region_paths for path in paths) == sorted(
        catalog.list().paths()
    )


def test_migrated_catalog_returns_warnings_and_mosaic(tmp_path):
    with (
        Catalog.open(shutil.copy(CATALOG_0001, tmp_path)) as migrated_catalog,
        serve_catalog(migrated_catalog) as client,
    ):
        for path in ["images?since=2001", "images?since=2001&offset=1", "search?term=blue@top"]:
            assert "colorcat index will add" in client.get(f"/api/{path}").json()["notes"][0]
        assert "notes" not in client.get("/api/images").json()
        assert len(client.get("/api/wall").json()["images"]) == migrated_catalog.count()


@pytest.mark.parametrize("path", ["images/1/similar?", "search?term=green&"])
def test_offset_continues_a_ranking(client, path):
    expected = get_ranking(client.get(f"/api/{path}limit=5").json())[2:]
    assert len(expected) == 3
    assert get_ranking(client.get(f"/api/{path}offset=2&limit=3").json()) == expected


def test_openapi_describes_routes_and_authentication(client):
    schema = client.get("/api/openapi.json").json()
    operation = schema["paths"]["/api/search"]["get"]
    assert {"term", "offset", "within"} <= {
        parameter["name"] for parameter in operation["parameters"]
    }
    assert operation["security"] == [{"HTTPBearer": []}]


def test_nearest_search_applies_weights_regions_and_exclusions(
    catalog, empty_catalog, image_directory
):
    for name, box in [("top.png", (0, 0, 64, 32)), ("bottom.png", (0, 32, 64, 64))]:
        image = Image.new("RGB", (64, 64), "white")
        image.paste("#01153e", box)
        image.save(image_directory / name)
    empty_catalog.index(image_directory, jobs=1)

    def search_names(searched_catalog, terms, **options):
        matches = searched_catalog.search(terms, None, nearest=True, **options)
        return [os.path.basename(match.path) for match in matches]

    assert not empty_catalog.search("navy@top red")
    assert search_names(empty_catalog, "navy@top red") == ["top.png", "bottom.png"]
    assert search_names(empty_catalog, "navy@bottom red") == ["bottom.png", "top.png"]
    assert search_names(empty_catalog, "navy red", without="white") == []
    assert search_names(catalog, "navy:78 gold:20 red:2")[0] == "mostly-navy.png"
    assert search_names(catalog, "navy:20 gold:78 red:2")[0] == "mostly-gold.png"


def test_anchored_mosaic_region_contains_its_image_at_any_aspect(catalog, monkeypatch):
    monkeypatch.setattr(query_cache, "MAX_MOSAIC_TILES", 9)
    with serve_catalog(catalog) as client:
        for aspect, image_id in [(1, 1), (4, 1), (0.3, 5), (1, 12)]:
            mosaic = client.get(f"/api/wall?aspect={aspect}&zoom=1x1@{image_id}").json()
            assert image_id in [image["id"] for image in mosaic["images"]]
            assert mosaic["total"] < catalog.count() / 4
