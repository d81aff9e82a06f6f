"""Tests that an open `Catalog` reflects changes that other programs make to the catalog file."""

import shutil
from contextlib import closing

import pytest

from colorcat import Catalog, CatalogError
from tests.support.indexing import open_repository
from tests.support.storage import CATALOG_0001, make_image_files, save_images


def write_catalog(path, seeds):
    with closing(open_repository(path)) as repository:
        save_images(repository, make_image_files(seeds))
    return path


def run_queries(catalog):
    images = list(catalog.list())
    return images, catalog.similar(images[0].palette, 3), catalog.stats().color_shares


def overwrite_in_place(source, target):
    target.write_bytes(source.read_bytes())


@pytest.mark.parametrize("restore", [overwrite_in_place, shutil.move])
@pytest.mark.parametrize("seeds", [range(100, 105), range(100, 120), range(100, 150), None])
def test_catalog_follows_replaced_file(tmp_path, restore, seeds):
    replacement_path = tmp_path / "replacement.db"
    write_catalog(replacement_path, seeds) if seeds else shutil.copy(CATALOG_0001, replacement_path)
    with Catalog.open(write_catalog(tmp_path / "catalog.db", range(20))) as catalog:
        original_results, revision = run_queries(catalog), catalog.revision()
        restore(replacement_path, catalog.path)

        assert catalog.revision() != revision
        with Catalog.open(catalog.path) as reopened_catalog:
            assert run_queries(catalog) == run_queries(reopened_catalog) != original_results


def test_catalog_follows_deleted_and_rebuilt_file(tmp_path):
    with Catalog.open(write_catalog(tmp_path / "catalog.db", range(20))) as catalog:
        stale_images = catalog.list()
        catalog.path.unlink()
        assert (catalog.count(), catalog.revision(), catalog.image(1)) == (0, 0, None)
        with pytest.raises(CatalogError, match="no catalog"):
            catalog.list()

        write_catalog(catalog.path, range(3))
        assert catalog.count() == len(list(stale_images)) == 3
        with pytest.raises(CatalogError, match="rebuilt"):
            stale_images.vectors()


def test_catalog_follows_prune_by_another_instance(tmp_path):
    with Catalog.open(write_catalog(tmp_path / "catalog.db", range(20))) as catalog:
        stale_images, revision = catalog.list(), catalog.revision()
        with Catalog.open(catalog.path) as second_catalog:
            assert len(second_catalog.prune().files) == 20

        assert (list(stale_images), catalog.count(), catalog.image(1)) == ([], 0, None)
        assert stale_images.folders() == {}
        assert catalog.revision() != revision
        with pytest.raises(CatalogError, match="pruned"):
            stale_images[0]
