"""`--link`, `--copy`, `--html` and `--wall` as Python functions."""

import os
from pathlib import Path

import pytest
from PIL import Image

import colorcat
from tests.support.library import SHADE_COUNT


@pytest.fixture
def catalog(library):
    with colorcat.Catalog.open(library.db) as catalog:
        yield catalog


def list_files(directory):
    files = (path for path in directory.rglob("[!.]*") if not path.is_dir())
    return sorted(path.relative_to(directory).as_posix() for path in files)


def test_export_images_links_and_copies_matches(catalog, library, tmp_path):
    matches = catalog.similar(library.path("green/0.png"), 2)

    reports = colorcat.export_images(matches, link=tmp_path / "links", copy=f"{tmp_path}/copies")

    assert [(report.directory.name, report.exported) for report in reports] == [
        ("links", 2),
        ("copies", 2),
    ]
    for rank, match in enumerate(matches, 1):
        name = f"0{rank}-{Path(match.path).name}"
        assert (tmp_path / "links" / name).samefile(match.path)
        assert (tmp_path / "copies" / name).read_bytes() == Path(match.path).read_bytes()


def test_export_images_raises_for_unreadable_image_by_default(tmp_path):
    result = colorcat.Classification(str(tmp_path / "absent.png"), "red", 1.0, None)
    with pytest.raises(colorcat.UnreadableImageError, match=r"absent\.png"):
        colorcat.export_images([result], copy=tmp_path / "out")


def test_export_clusters_keeps_saved_groups(catalog, library, tmp_path):
    within = [library.directory / "green", library.directory / "blue"]
    first_export = colorcat.export_clusters(catalog, 2, link=tmp_path, within=within)

    second_export = colorcat.export_clusters(catalog, link=tmp_path, within=within)

    assert [group.size for group in first_export.groups] == [SHADE_COUNT, SHADE_COUNT]
    assert second_export == first_export


@pytest.mark.parametrize("option", ["link", "copy"])
def test_export_images_keeps_label_that_user_corrected(library, tmp_path, option):
    results = [
        colorcat.Classification(library.path(f"{label}/{shade}.png"), label, 1 - shade / 9, None)
        for label, shade in [("red", 0), ("red", 1), ("blue", 2)]
    ]
    colorcat.export_images(results, **{option: tmp_path})
    os.rename(tmp_path / "red/02-1.png", tmp_path / "blue/02-1.png")
    expected = ["blue/01-2.png", "blue/02-1.png", "red/01-0.png"]

    for _ in range(2):
        [report] = colorcat.export_images(results, **{option: tmp_path})
        assert (list_files(tmp_path), report.moved) == (expected, 1)

    colorcat.export_images(results[:1], **{option: tmp_path})
    assert list_files(tmp_path) == ["red/01-0.png"]
    for _ in range(2):
        colorcat.export_images(results, **{option: tmp_path})
        assert list_files(tmp_path) == expected
        os.remove(tmp_path / "blue/02-1.png")


def test_write_contact_sheet_shows_query_and_matches(catalog, library, tmp_path):
    query = library.directory / "green/0.png"
    matches = catalog.similar(query, 3)

    unreadable_count = colorcat.write_contact_sheet(
        matches, tmp_path / "a.html", title="Greens", query=query, catalog=catalog
    )

    html = (tmp_path / "a.html").read_text()
    assert (unreadable_count, html.count("<img")) == (0, 4)
    assert "<title>Greens</title>" in html


def test_write_wall_draws_images_and_keeps_user_file(catalog, library, tmp_path):
    images = catalog.list(within=library.directory / "green")
    assert colorcat.write_wall(images, tmp_path / "wall.png") == 0
    with Image.open(tmp_path / "wall.png") as poster_image:
        red, green, blue = poster_image.getpixel((100, 100))
    assert green > max(red, blue)

    (tmp_path / "mine.png").write_bytes(b"mine")
    with pytest.raises(colorcat.ColorcatError, match="never replaced"):
        colorcat.write_wall(images, tmp_path / "mine.png", force=True)
