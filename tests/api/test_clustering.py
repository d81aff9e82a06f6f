from pathlib import Path

import pytest

from colorcat.api.clustering import Clusterer
from colorcat.errors import InvalidValueError
from tests.support.library import SHADE_COUNT, THEMES


def get_centers(groups):
    return {group.name: group.center for group in groups}


@pytest.mark.parametrize("subject", [False, True])
def test_assign_reproduces_groups_from_saved_centers(catalog, subject):
    groups = catalog.cluster(4, subject=subject)

    assert catalog.assign(get_centers(groups), subject=subject) == groups


def test_assign_uses_nearest_center_and_keeps_empty_groups(catalog, library):
    groups = catalog.cluster(2, within=[library.directory / "red", library.directory / "green"])

    assigned_groups = catalog.assign(get_centers(groups), color="red")

    assert [group.name for group in assigned_groups] == [group.name for group in groups]
    assert {("red" in group.name, group.size) for group in assigned_groups} == {
        (True, SHADE_COUNT + 1),
        (False, 0),
    }


@pytest.mark.parametrize(
    "corrupt_text",
    [
        lambda text: "1" + text,
        lambda text: text[:-9],
        lambda _: "é",
        lambda _: "4." + "A" * 171,  # the 128 dimensions of earlier releases
    ],
)
def test_corrupt_center_is_rejected_and_restored_from_members(catalog, corrupt_text):
    group = catalog.cluster(4)[0]
    corrupt_center = corrupt_text(group.center)

    with pytest.raises(InvalidValueError, match="cluster again"):
        catalog.assign({"old": corrupt_center})
    with catalog._select_images({}) as selection:
        restore_saved_center = Clusterer(selection, subject=False).restore_center
        ids = group.members.ids
        assert restore_saved_center(corrupt_center, ids) == group.center
        assert restore_saved_center(corrupt_center, ids[:0]) is None
        assert restore_saved_center(group.center, ids[:0]) == group.center


def test_cluster_rejects_seed_of_none(catalog):
    with pytest.raises(InvalidValueError, match="seed must be an integer"):
        catalog.cluster(2, seed=None)


def test_cluster_recovers_themes(catalog, library):
    directories = [library.directory / name for name in THEMES]
    groups = catalog.cluster(within=directories)

    assert len(groups) == len(THEMES)
    for group in groups:
        ((directory, image_count),) = group.members.folders().items()
        assert image_count == group.size == SHADE_COUNT
        assert Path(directory).name in group.name
        assert Path(group.members[0].path).stem in ("2", "3")
        assert sum(swatch.weight for swatch in group.colors) == pytest.approx(1)


@pytest.mark.parametrize("options", [{}, {"k": 1}, {"k": 999}, {"by": "color"}, {"subject": True}])
def test_cluster_partitions_visible_images(catalog, options):
    groups = catalog.cluster(**options)

    member_paths = sorted(path for group in groups for path in group.members.paths())
    assert member_paths == [image.path for image in catalog.list() if image.palette]
    assert len({group.name for group in groups}) == len(groups)
    assert [group.size for group in groups] == sorted(
        (group.size for group in groups), reverse=True
    )


def test_cluster_is_deterministic(catalog):
    assert catalog.cluster(4) == catalog.cluster(4) != catalog.cluster(5)


def test_cluster_by_color_names_clusters_by_main_color(catalog):
    for group in catalog.cluster(by="color"):
        assert {image.main_color for image in group.members} == {group.name}
