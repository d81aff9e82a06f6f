"""`classify` with a catalog: stored analyses, `--save`, and manual labels."""

import shutil
from pathlib import Path

import pytest

import colorcat
from colorcat.api.image_batches import map_images
from tests.support.library import write_test_image

COLORS = {"dark0": (30, 34, 40), "dark1": (31, 35, 42), "dark2": (30, 35, 41), "red": (200, 30, 30)}
PREDICTED = {"dark0": "Black", "dark1": "Black", "dark2": "Black", "red": "Red"}
CORRECTED = dict.fromkeys(COLORS, "Navy/Ink") | {"red": "Red"}
SAVE = "--save", "color"


@pytest.fixture(scope="module")
def indexed_shop(tmp_path_factory):
    directory = tmp_path_factory.mktemp("shop")
    for name, rgb in COLORS.items():
        write_test_image(directory / f"images/{name}.png", rgb)
    with colorcat.Catalog.open(directory / "shop.db") as catalog:
        catalog.index(directory / "images", jobs=1)
    return directory


@pytest.fixture
def catalog(indexed_shop, run_cli, tmp_path, monkeypatch):
    """A copy of the catalog and images of `indexed_shop`, which `run_cli` uses."""
    shutil.copy(indexed_shop / "shop.db", tmp_path)
    shutil.copytree(indexed_shop / "images", tmp_path / "images")
    monkeypatch.setenv("COLORCAT_DB", str(tmp_path / "shop.db"))
    Path("shop.gpl").write_text("GIMP Palette\n20 20 20 Black\n0 0 128 Navy/Ink\n200 30 30 Red\n")
    with colorcat.Catalog.open() as catalog:
        catalog.relocate(indexed_shop / "images", tmp_path / "images")
        yield catalog


@pytest.fixture
def classify(catalog, run_cli):
    def get_labels(*arguments):
        rows = run_cli("classify", "--palette", "shop.gpl", "-j", 1, *arguments).rows
        return {Path(path).stem: label for label, _, path in rows}

    return get_labels


def get_saved_labels(catalog):
    return {Path(image.path).stem: image.metadata.get("color") for image in catalog.list()}


def get_linked_labels():
    links = Path("out").glob("*/*.png")
    return {link.resolve().stem: link.parent.name.replace("_", "/") for link in links}


def move_link(name, directory_name):
    (link,) = Path("out").glob(f"*/*{name}.png")
    Path("out", directory_name).mkdir(exist_ok=True)
    link.rename(Path("out", directory_name, link.name))


def test_classify_labels_offline_catalog_under_filters(catalog, classify):
    shutil.rmtree("images")
    assert classify() == PREDICTED
    assert classify("--color", "red", *SAVE) == {"red": "Red"}
    assert get_saved_labels(catalog) == dict.fromkeys(COLORS) | {"red": "Red"}


def test_classify_reads_only_changed_files(classify, monkeypatch):
    write_test_image(Path("images/dark0.png"), COLORS["red"])
    read_names = []

    def record_inputs(function, inputs, jobs):
        inputs = list(inputs)
        read_names.extend(Path(image.name).stem for image in inputs)
        return map_images(function, inputs, jobs)

    monkeypatch.setattr("colorcat.api.classification.map_images", record_inputs)
    assert classify("images") == PREDICTED | {"dark0": "Red"}
    assert read_names == ["dark0"]


def test_classify_keeps_manual_label_and_trains_on_it(catalog, classify):
    assert classify(*SAVE) == get_saved_labels(catalog) == PREDICTED
    catalog.set_metadata(["images/dark0.png"], {"color": "Navy/Ink"})
    assert classify(*SAVE) == get_saved_labels(catalog) == CORRECTED

    catalog.set_metadata(["images/dark0.png"], {"color": None})
    assert classify(*SAVE) == get_saved_labels(catalog) == PREDICTED


def test_classify_trains_on_manual_labels_only(catalog, run_cli):
    catalog.set_metadata(["images/dark0.png"], {"color": "Coal"})
    assert "two or more labels" in run_cli("classify", *SAVE).stderr
    catalog.set_metadata(["images/red.png"], {"color": "Poppy"})

    results = run_cli("classify", *SAVE, "--json").json

    assert [result["label"] for result in results] == ["Coal", "Coal", "Coal", "Poppy"]
    assert [result["manual"] for result in results] == [True, False, False, True]


@pytest.mark.parametrize("arguments", [(), SAVE, ("images", "--db", "absent.db")])
def test_classify_prints_label_of_moved_link(classify, arguments):
    classify("--link", "out")
    move_link("dark0", "Navy_Ink")
    assert classify("--link", "out", *arguments) == get_linked_labels() == CORRECTED
    assert classify("--link", "out") == get_linked_labels() == CORRECTED
    assert not Path("absent.db").exists()


def test_classify_saves_moved_link_as_manual_label(catalog, classify):
    classify("--link", "out", *SAVE)
    move_link("dark0", "Navy_Ink")
    classify("--link", "out", *SAVE)
    shutil.rmtree("out")
    assert classify(*SAVE) == get_saved_labels(catalog) == CORRECTED


@pytest.mark.parametrize("arguments", [(), SAVE])
def test_classify_keeps_moved_link_after_originals_move(catalog, classify, arguments):
    classify("--link", "out", *arguments)
    move_link("dark0", "Navy_Ink")
    catalog.relocate(Path("images").absolute(), Path("images").rename("renamed"))

    for _ in range(2):
        assert classify("--link", "out", *arguments) == get_linked_labels() == CORRECTED
    assert all(link.exists() for link in Path("out").glob("*/*.png"))


def test_classify_follows_most_recent_manual_change(catalog, classify):
    def assert_label(expected):
        printed_labels = classify("--link", "out", *SAVE)
        assert printed_labels == get_saved_labels(catalog) == get_linked_labels()
        assert printed_labels["dark0"] == expected

    assert_label("Black")
    move_link("dark0", "Navy_Ink")
    assert_label("Navy/Ink")
    catalog.set_metadata(["images/dark0.png"], {"color": "Slate"})
    assert_label("Slate")
    assert_label("Slate")
    move_link("dark0", "Coal")
    assert_label("Coal")


def test_classify_saves_nothing_if_image_is_not_cataloged(catalog, run_cli):
    write_test_image(Path("images/new.png"), COLORS["red"])
    result = run_cli("classify", "images", "--palette", "shop.gpl", *SAVE, "-j", 1)
    assert result.status == 1
    assert "new.png; run colorcat index" in result.stderr
    assert catalog.metadata_keys() == []
