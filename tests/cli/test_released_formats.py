"""Golden tests of the stored and printed formats.

Version 0.2.0 wrote catalog-0002.db and the files in golden/, for four images and an empty file.
The image directory was then replaced by `/photos` in each of these outputs.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

from colorcat.export.directory_sync.manifest import read_manifest, write_manifest
from colorcat.sources.exclusions import MANIFEST_FILENAME
from tests.support.library import THEMES, write_test_image

GOLDEN_DIRECTORY = Path(__file__).parent / "golden"
RELEASED_CATALOG = Path(__file__).parents[1] / "storage" / "catalog-0002.db"
SWATCH_KEYS = "hex weight name"
IMAGE_KEYS = "width height main_color color_names tone moods transparent taken colors metadata"

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the fixtures hold POSIX paths")


@pytest.fixture
def released_catalog(run_cli, monkeypatch):
    path = os.path.abspath(shutil.copy(RELEASED_CATALOG, "released.db"))
    monkeypatch.setenv("COLORCAT_DB", path)
    return path


@pytest.fixture
def relocated_images(run_cli, released_catalog):
    """Recreate the images of `released_catalog` in ./photos and run `relocate` to that directory.

    Return the directory's absolute path.
    """
    for name in "red", "blue":
        for shade in range(2):
            write_test_image(
                Path(f"photos/{name}{shade}.png"), [value + 8 * shade for value in THEMES[name]]
            )
    Path("photos/broken.jpg").touch()
    assert run_cli("relocate", "/photos", "photos", "--json").stdout == b'{"relocated": 4}\n'
    return os.path.abspath("photos")


@pytest.mark.parametrize("name", ["list.json", "list.csv"])
def test_output_for_released_catalog_equals_golden_file(run_cli, released_catalog, name):
    command, output_format = name.split(".")

    output = run_cli(command, f"--{output_format}").stdout

    expected = (GOLDEN_DIRECTORY / name).read_bytes()
    released_output = output.replace(b', "metadata": {}', b"")  # the one field added since
    assert released_output == expected


def test_stats_for_released_catalog_equal_golden_file(run_cli, released_catalog):
    output = run_cli("stats", "--json").stdout.replace(released_catalog.encode(), b"CATALOG")

    expected = json.loads((GOLDEN_DIRECTORY / "stats.json").read_text())
    # Outliers are ranked by the current distance, which orders these four images differently.
    outliers = {image["path"]: image | {"metadata": {}} for image in expected["unusual"]}
    names = "red0", "blue1", "blue0", "red1"
    expected["unusual"] = [outliers[f"/photos/{name}.png"] for name in names]
    assert output.decode() == json.dumps(expected) + "\n"


def test_released_manifest_round_trips_byte_for_byte(tmp_path):
    shutil.copy(GOLDEN_DIRECTORY / "manifest.json", tmp_path / MANIFEST_FILENAME)

    write_manifest(tmp_path, read_manifest(tmp_path))

    expected = (GOLDEN_DIRECTORY / "manifest.json").read_bytes()
    assert (tmp_path / MANIFEST_FILENAME).read_bytes() == expected


@pytest.mark.parametrize("option", ["--link", "--copy"])
def test_cluster_continues_released_directory(run_cli, relocated_images, option):
    manifest_text = (
        (GOLDEN_DIRECTORY / "manifest.json").read_text().replace("/photos", relocated_images)
    )
    for entry in json.loads(manifest_text)["entries"]:
        link = Path("out", entry["place"])
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(entry["source"])
    Path("out", MANIFEST_FILENAME).write_text(manifest_text)
    os.rename("out/02-red", "out/Warm")

    groups = run_cli("cluster", option, "out", "--json").json

    assert [(group["name"], group["size"]) for group in groups] == [("dark blue", 2), ("red", 2)]
    assert sorted(os.listdir("out")) == [MANIFEST_FILENAME, "01-dark blue", "Warm"]
    assert sorted(os.listdir("out/Warm")) == ["01-red1.png", "02-red0.png"]
    assert Path("out/Warm/01-red1.png").is_symlink() == (option == "--link")
    assert (relocated_images in Path("out", MANIFEST_FILENAME).read_text()) == (option == "--link")


def get_key_lists(document):
    """Return a set with the space-joined keys, in order, of each JSON object in `document`.

    The values of `folders`, `by_label` and `metadata` are skipped, because their keys are data.
    """
    if isinstance(document, list):
        return set().union(*map(get_key_lists, document))
    if not isinstance(document, dict):
        return set()
    values = [
        value for key, value in document.items() if key not in ("folders", "by_label", "metadata")
    ]
    return {" ".join(document)} | get_key_lists(values)


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        (
            "index -j 1",
            {
                "added updated moved unchanged missing failed skipped placeholders offline"
                " excluded ignored",
                "path reason",
            },
        ),
        ("prune --dry-run", {"dry_run files roots offline"}),
        ("tag --dry-run", {"dry_run created updated deleted failed unchanged offline skipped"}),
        (
            "similar photos/red0.png",
            {f"path distance quality other_paths {IMAGE_KEYS}", SWATCH_KEYS},
        ),
        ("search red", {f"path distance quality other_paths {IMAGE_KEYS}", SWATCH_KEYS}),
        ("cluster -k 2", {"name size colors folders members", SWATCH_KEYS}),
        ("palette photos/red0.png", {"path width height colors", SWATCH_KEYS}),
        ("preview photos/red0.png -k 2", {"path"}),
        (
            "compare navy gold",
            {
                "distance flows texture_distance extra_color_distance a b",
                "from to weight distance",
                SWATCH_KEYS,
            },
        ),
        (
            "classify photos/red0.png --examples sorted -j 1",
            {"path label confidence colors manual", SWATCH_KEYS},
        ),
        (
            "classify --evaluate --examples sorted -j 1",
            {"accuracy balanced_accuracy chance by_label color_only_accuracy"},
        ),
    ],
)
def test_json_keys_equal_released_keys(run_cli, library, relocated_images, command_line, expected):
    for label in "red", "blue":
        shutil.copytree(library.directory / label, f"sorted/{label}")

    assert get_key_lists(run_cli(*command_line.split(), "--json").json) == expected
