"""Repeated `cluster --link` and `--copy`, as images are added and the user moves files."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.library import THEMES, write_test_image


@pytest.fixture(params=["--link", "--copy"])
def recluster(request, run_cli, library, monkeypatch):
    """Return a function that indexes photos/ and exports the clusters to out/.

    The function returns the exported file names by subdirectory.
    """
    monkeypatch.setenv("COLORCAT_DB", os.path.abspath("my.db"))
    for name in THEMES:
        shutil.copytree(library.directory / name, f"photos/{name}")
        for image_path in Path("photos", name).glob("*.png"):
            image_path.rename(image_path.with_stem(f"{image_path.stem}.{name}"))

    def run_export(*options):
        assert run_cli("index", "photos", "-j", 1).status == 0
        run_export.groups = run_cli("cluster", request.param, "out", "--json", *options).json
        return {
            path.name: sorted(os.listdir(path)) for path in Path("out").iterdir() if path.is_dir()
        }

    run_export.uses_links = request.param == "--link"
    return run_export


def find_directory(color, directories):
    return next(name for name in directories if color in name.lower())


def test_cluster_adds_new_images_to_nearest_saved_cluster(recluster):
    old_clusters = recluster("-k", 3)
    for shade in range(8):
        write_test_image(Path(f"photos/new/n{shade}.png"), (200 - shade, 30, 30))
    os.rename("photos/blue", "photos/moved")
    os.remove("photos/green/0.green.png")

    new_clusters = recluster("-k", 3)

    red_directory, green_directory, blue_directory = (
        find_directory(color, old_clusters) for color in THEMES
    )
    assert new_clusters[red_directory][:6] == old_clusters[red_directory]
    assert [name[:4] for name in new_clusters[red_directory][6:]] == [
        f"{rank:02}-n" for rank in range(7, 15)
    ]
    assert new_clusters[blue_directory] == old_clusters[blue_directory]
    assert all(Path("out", blue_directory, name).exists() for name in new_clusters[blue_directory])
    assert new_clusters[green_directory] == [
        name
        for name in old_clusters[green_directory]
        if not (recluster.uses_links and "-0." in name)
    ]
    assert recluster() == new_clusters


def test_cluster_preserves_user_renames_and_moves(recluster):
    old_clusters = recluster("-k", 3)
    red_directory, green_directory, blue_directory = (
        find_directory(color, old_clusters) for color in THEMES
    )
    os.rename(f"out/{red_directory}", "out/Warm")
    os.rename(
        f"out/{green_directory}/{old_clusters[green_directory][0]}",
        f"out/{blue_directory}/{old_clusters[green_directory][0]}",
    )
    os.rename(f"out/{green_directory}/{old_clusters[green_directory][1]}", "out/Warm/favorite.png")
    os.remove(f"out/Warm/{old_clusters[red_directory][0]}")
    write_test_image(Path("photos/new.png"), (190, 30, 30))

    for _ in range(2):
        assert recluster("-k", 3) == {
            "Warm": [*old_clusters[red_directory], "07-new.png", "favorite.png"],
            green_directory: old_clusters[green_directory][2:],
            blue_directory: sorted(
                [*old_clusters[blue_directory], old_clusters[green_directory][0]]
            ),
        }
    assert sorted(group["size"] for group in recluster.groups) == [4, 7, 8]


@pytest.mark.parametrize(
    ("options", "expected_count"),
    [(["-k", 3, "--regroup"], 3), (["-k", 2], 2), (["--by", "color"], 3)],
)
def test_cluster_discards_saved_clusters_for_other_parameters(recluster, options, expected_count):
    os.rename(f"out/{find_directory('red', recluster('-k', 3))}", "out/Warm")

    new_clusters = recluster(*options)

    assert len(new_clusters) == expected_count
    assert "Warm" not in new_clusters
    assert sum(map(len, new_clusters.values())) == 18


def test_cluster_keeps_members_and_names_of_earlier_release(recluster):
    old_clusters = recluster("-k", 3)
    red_directory, green_directory = (
        find_directory("red", old_clusters),
        find_directory("green", old_clusters),
    )
    os.rename(
        f"out/{green_directory}/{old_clusters[green_directory][0]}",
        f"out/{red_directory}/outlier.png",
    )
    expected = recluster("-k", 3)
    manifest_path = Path("out/.colorcat-folder.json")
    manifest = json.loads(manifest_path.read_text().replace('"red"', '"red on white 2"'))
    for cluster in manifest["grouping"]["groups"].values():
        cluster["center"] = "4." + "A" * 171  # Earlier releases stored 128 dimensions.
    manifest_path.write_text(json.dumps(manifest))
    write_test_image(Path("photos/new.png"), (190, 30, 30))

    new_clusters = recluster("-k", 3)

    assert new_clusters == expected | {
        red_directory: sorted([*expected[red_directory], "07-new.png"])
    }
    assert "red on white 2" in [group["name"] for group in recluster.groups]


def test_cluster_adds_directory_for_new_main_color(recluster):
    old_clusters = recluster("--by", "color")
    write_test_image(Path("photos/sun.png"), (250, 230, 40))
    assert recluster("--by", "color") == old_clusters | {"04-yellow": ["01-sun.png"]}


@pytest.mark.parametrize("output_directory", ["photos/groups", "photos"])
def test_index_ignores_copies_and_keeps_originals(run_cli, library, output_directory):
    shutil.copytree(library.directory / "red", "photos")
    run_cli("index", "photos", "--db", "my.db")
    assert run_cli("cluster", "--copy", output_directory, "--db", "my.db").status == 0

    report = run_cli("index", "--db", "my.db", "--json").json
    assert (report["added"], report["missing"], report["unchanged"]) == (0, 0, 6)


def test_filtered_cluster_preserves_user_moves(recluster):
    old_clusters = recluster("-k", 3)
    red_directory, green_directory = (
        find_directory("red", old_clusters),
        find_directory("green", old_clusters),
    )
    os.rename(
        f"out/{red_directory}/{old_clusters[red_directory][0]}",
        f"out/{green_directory}/odd one.png",
    )
    expected = recluster("-k", 3)

    assert not any(recluster("-k", 3, "--since", 2999).values())
    assert recluster("-k", 3) == expected


@pytest.mark.parametrize("option", ["--link", "--copy"])
def test_index_finds_only_user_images_in_export_directory(run_cli, library, option):
    shutil.copytree(library.directory / "red", "photos")
    run_cli("index", "photos", "--db", "my.db", "-j", 1)
    run_cli("list", option, "photos/best", "--db", "my.db")
    os.rename("photos/best/01-0.png", "photos/best/favorite.png")
    assert run_cli("index", "--db", "my.db", "--json").json["ignored"] == [
        os.path.abspath("photos/best")
    ]

    user_image_path = write_test_image(Path("photos/best/new/mine.png"), (30, 70, 200))
    assert run_cli("index", "--db", "my.db", "--json", "-j", 1).json["added"] == 1
    assert len(run_cli("list", "--db", "my.db").rows) == 7

    os.remove(user_image_path)
    assert run_cli("index", "--db", "my.db", "--json").json["missing"] == 1
