import random
import re
from contextlib import closing

import numpy as np

from tests.support.indexing import open_repository
from tests.support.storage import make_image_file, save_images


def test_first_ids_by_path_equal_start_of_full_order(tmp_path):
    rng = random.Random(0)
    names = ["1", "2", "10", "a", "a b", "a.b", "z"]
    paths = {"/" + "/".join(rng.choices(names, k=rng.randint(1, 4))) + ".x" for _ in range(300)}
    with closing(open_repository(tmp_path / "catalog.db")) as repository:
        save_images(repository, [make_image_file(path, 0) for path in sorted(paths)])
        is_active = repository.read_columns("listed")["listed"]
        cases = [
            (is_active & (np.random.default_rng(0).random(len(is_active)) < fraction), limit)
            for fraction in (0, 0.05, 1)
            for limit in (1, 7, 60, 999)
        ]

        actual_ids = [repository.list_first_ids_by_path(*case).tolist() for case in cases]

        ids = repository.list_ids_by_path()
        assert actual_ids == [ids[mask[ids]][:limit].tolist() for mask, limit in cases]


def test_ids_by_path_sorts_by_full_path(repository):
    paths = ["/a/z.jpg", "/a/b/c.jpg", "/a/a.jpg", "/a b/é.jpg", "/a0/x.jpg", "/a/\udcff/x.jpg"]
    save_images(repository, [make_image_file(path, seed) for seed, path in enumerate(paths)])

    assert repository.read_paths(repository.list_ids_by_path()) == sorted(paths)
    directory_paths = repository.read_directory_paths(repository.find_directory_ids("/a"))
    assert directory_paths == ["/a", "/a/b", "/a/\udcff"]
    assert len(repository.find_directory_ids("/")) == 5


def test_ids_by_path_compares_numbers_by_value(repository):
    def pad_numbers(path):
        return re.sub("[0-9]+", lambda number: "0" + number[0].zfill(200), path)

    rng = random.Random(0)
    digit_parts = ["0", "00", "1", "2", "10", "9" * 9, "8" * 47]
    name_parts = [*digit_parts, "a", "Z", " ", "-", ".", "é", "/x", "/7"]
    candidates = ("/" + "".join(rng.choices(name_parts, k=rng.randint(1, 4))) for _ in range(600))
    paths = list({pad_numbers(path): path for path in candidates}.values())
    save_images(repository, [make_image_file(path, 0) for path in paths])

    assert repository.read_paths(repository.list_ids_by_path()) == sorted(paths, key=pad_numbers)
