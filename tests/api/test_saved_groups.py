import shutil
from pathlib import Path

import pytest
from sqlalchemy import func, select, update

import colorcat
from colorcat.errors import CatalogError
from colorcat.storage import cluster_repository
from colorcat.storage.database import Database
from colorcat.storage.schema import groupings
from tests.support.library import write_test_image


@pytest.fixture
def catalog(library, tmp_path):
    """A writable copy of the shared catalog."""
    with colorcat.Catalog.open(shutil.copy(library.db, tmp_path)) as catalog:
        yield catalog


def describe_groups(groups):
    return [(group.id, group.name, group.members.ids.tolist()) for group in groups]


def index_images(catalog, directory, image_count):
    for index in range(image_count):
        write_test_image(Path(directory, f"{index}.png"), (160 + index, 20, 20))
    catalog.index(directory, jobs=1)


def reject_writes(_database):
    raise CatalogError("the catalog is read-only")


def test_load_groups_keeps_groups_after_new_image_and_reopening(catalog, tmp_path):
    old_groups = describe_groups(catalog.load_groups(4))
    index_images(catalog, tmp_path / "new", 1)
    [new_image] = catalog.list(within=tmp_path / "new")
    revision = catalog.get_image_revision()

    with colorcat.Catalog.open(catalog.path) as reopened_catalog:
        for k in None, 2, 3:
            reopened_catalog.load_groups(k)
        new_groups = describe_groups(reopened_catalog.load_groups(4))

    assert new_groups == [
        (group_id, name, [*ids, new_image.id] if "red" in name else ids)
        for group_id, name, ids in old_groups
    ]
    assert catalog.get_image_revision() == revision


def test_load_groups_regroup_changes_ids_of_changed_groups(catalog, tmp_path):
    [old_group] = catalog.load_groups(1, color="red")
    index_images(catalog, tmp_path / "new", 1)
    assert catalog.load_groups(1, color="red")[0].id == old_group.id

    [new_group] = catalog.load_groups(1, color="red", regroup=True)

    assert new_group.name == old_group.name
    assert new_group.id != old_group.id
    assert catalog.load_groups(1, color="red")[0].id == new_group.id


def test_load_groups_regroups_when_image_count_more_than_doubles(catalog, tmp_path):
    [old_group] = catalog.load_groups(1, color="red")

    index_images(catalog, tmp_path / "new", old_group.size + 1)

    assert catalog.load_groups(1, color="red")[0].id != old_group.id


def test_load_groups_by_color_keeps_ids(catalog, tmp_path):
    old_groups = {group.name: group.id for group in catalog.load_groups(by="color")}

    index_images(catalog, tmp_path / "new", 1)

    assert {group.name: group.id for group in catalog.load_groups(by="color")} == old_groups
    assert len(set(old_groups.values())) == len(old_groups)


def test_load_groups_keeps_groups_in_memory_if_writes_fail(catalog, tmp_path, monkeypatch):
    monkeypatch.setattr(Database, "begin_short_write", reject_writes)
    ids = [group.id for group in catalog.load_groups(4)]
    index_images(catalog, tmp_path / "new", 1)
    assert [group.id for group in catalog.load_groups(4)] == ids

    monkeypatch.undo()
    catalog.load_groups(4)

    with colorcat.Catalog.open(catalog.path) as reopened_catalog:
        assert [group.id for group in reopened_catalog.load_groups(4)] == ids


def test_load_groups_evicts_only_filtered_clusterings(catalog, monkeypatch):
    monkeypatch.setattr(cluster_repository, "_MAX_FILTERED_CLUSTERINGS", 1)

    for filters in {}, {"color": None}, {"color": "red"}, {"color": "blue"}:
        catalog.load_groups(1, **filters)

    with catalog._repository.database.connect_reader() as connection:
        keys = connection.scalars(select(groupings.c.key)).all()
    assert sorted(key.startswith("filtered:") for key in keys) == [False, True]


def test_load_groups_replaces_corrupt_record(catalog):
    old_groups = describe_groups(catalog.load_groups(4))
    with catalog._repository.database.begin_short_write() as connection:
        connection.execute(update(groupings).values(data=func.substr(groupings.c.data, 1, 30)))

    assert describe_groups(catalog.load_groups(4)) == old_groups
