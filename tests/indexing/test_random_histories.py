"""Property tests: after random file operations, a catalog equals a fresh index."""

import random
import shutil
from contextlib import closing

import pytest

from colorcat.indexing.maintenance import prune_catalog
from colorcat.indexing.pipeline import index_sources
from tests.support.indexing import (
    edit_keeping_times,
    encode_noise_png,
    encode_solid_bmp,
    list_images_without_ids,
    open_empty_catalog,
    write_test_file,
)

FILE_CONTENTS = [
    *(encode_solid_bmp((40 * shade, 90, 200)) for shade in range(5)),
    *map(encode_noise_png, range(3)),
    b"",
    b"x" * len(encode_solid_bmp("red")),
]
DIRECTORIES = [".", "a", "b", "a/c", ".hidden"]
FILE_NAMES = ["1.bmp", "2.bmp", "3.png", "4.txt"]


def apply_random_change(rng, root):
    target_path = root / rng.choice(DIRECTORIES) / rng.choice(FILE_NAMES)
    target_path.parent.mkdir(parents=True, exist_ok=True)
    paths = sorted(path for path in root.rglob("*") if path.is_file() and path != target_path)
    match rng.choice(["write"] * 3 + ["edit", "move", "copy", "link", "delete", "swap", "clear"]):
        case "edit" if paths:
            edit_keeping_times(rng.choice(paths).resolve(), rng.choice(FILE_CONTENTS))
        case "move" if paths:
            rng.choice(paths).replace(target_path)
        case "copy" if paths and not target_path.exists():
            shutil.copy2(rng.choice(paths), target_path)
        case "link" if paths and not target_path.exists() and not target_path.is_symlink():
            target_path.symlink_to(rng.choice(paths).resolve())
        case "delete" if paths:
            rng.choice(paths).unlink()
        case "swap" if (root / "a").exists() and (root / "b").exists():
            for old_name, new_name in [("a", "spare"), ("b", "a"), ("spare", "b")]:
                (root / old_name).rename(root / new_name)
        case "clear":
            shutil.rmtree(target_path.parent)
            root.mkdir(exist_ok=True)
        case _:
            target_path.unlink(missing_ok=True)
            write_test_file(target_path, rng.choice(FILE_CONTENTS))


def read_catalog_state(repository):
    return list_images_without_ids(repository), repository.list_failures()


def assert_matches_fresh_index(repository, root, db):
    with closing(open_empty_catalog(db)) as fresh_repository:
        index_sources(fresh_repository, [root])
        assert read_catalog_state(repository) == read_catalog_state(fresh_repository)


@pytest.mark.parametrize("seed", range(6))
def test_index_matches_fresh_index_after_random_changes(harness, tmp_path, seed):
    rng, root = random.Random(seed), tmp_path / "root"
    for iteration in range(15):
        for _ in range(rng.randint(1, 6)):
            apply_random_change(rng, root)
        if rng.random() < 0.2:
            prune_catalog(harness.repository)
        harness.index(root)
        if harness.report.offline:  # An emptied root is indistinguishable from an unmounted one.
            prune_catalog(harness.repository, [root])
            harness.index(root)
        if any(root.iterdir()):
            assert_matches_fresh_index(harness.repository, root, tmp_path / f"fresh-{iteration}.db")


@pytest.mark.parametrize("seed", range(4))
def test_index_matches_fresh_index_after_random_link_changes(harness, tmp_path, seed):
    rng, root, outside_directory = random.Random(seed), tmp_path / "root", tmp_path / "outside"
    write_test_file(root / "own.bmp", FILE_CONTENTS[0])
    for directory in DIRECTORIES:
        write_test_file(outside_directory / directory / "permanent.bmp", FILE_CONTENTS[1])
    for iteration in range(15):
        for _ in range(rng.randint(1, 4)):
            file_path, link_path = (
                outside_directory / rng.choice(DIRECTORIES) / rng.choice(FILE_NAMES),
                root / rng.choice("xyz"),
            )
            match rng.choice(["write", "write", "delete", "link", "link", "unlink"]):
                case "write":
                    write_test_file(file_path, rng.choice(FILE_CONTENTS))
                case "delete":
                    file_path.unlink(missing_ok=True)
                case action:
                    link_path.unlink(missing_ok=True)
                    if action == "link":
                        link_path.symlink_to(rng.choice([file_path, file_path.parent]))
        harness.index(root)
        assert_matches_fresh_index(harness.repository, root, tmp_path / f"fresh-{iteration}.db")
