import os
from dataclasses import replace
from datetime import datetime

from colorcat.palette import Palette
from colorcat.storage.writer import open_writer
from tests.support.storage import make_image_file, make_image_files, save_images


def test_read_methods_keep_id_order(repository):
    files = make_image_files(range(40))
    save_images(repository, files)
    ids = [7, 40, 999, 1, 7]

    expected = [files[image_id - 1] for image_id in ids if image_id <= 40]
    assert repository.read_paths(ids) == [file.location for file in expected]
    assert [image.palette.packed for image in repository.read_images(ids)] == [
        file.analysis.palette.packed for file in expected
    ]
    assert repository.find_image_id(files[6].location) == 7
    assert repository.find_image_id("/photos/none.jpg") is None


def test_read_table_aligns_unusual_names_and_empty_values(repository):
    names = [b"a,b", b'"\\\n', b"caf\xe9", b"\xc3", b"[1]"]
    files = [make_image_file(os.fsdecode(b"/" + name), seed) for seed, name in enumerate(names)]
    empty_analysis = replace(files[0].analysis, palette=Palette(b""), color_names=(), layout=None)
    files[0] = files[0]._replace(analysis=empty_analysis)
    files[3] = make_image_file(files[3].location, 3, capture_time=datetime(2020, 1, 2))
    save_images(repository, files)

    for ids in [1], [1, 1], [1, 2, 3, 4, 5], [5, 4, 1, 3]:
        table, expected = repository.read_table([99, *ids]), [files[id - 1] for id in ids]
        assert table.paths == [file.location for file in expected]
        assert table.capture_times == [file.analysis.taken for file in expected]
        assert [image.palette for image in table.to_images({})] == [
            file.analysis.palette for file in expected
        ]
    assert repository.read_table([99]).ids == repository.read_table([]).ids == []


DUPLICATE_GROUPS = [
    {"/a/1.NEF": 1, "/a/1.JPG": 2, "/b/copy.jpg": 2, "/b/copy.dng": 3},
    {"/a/twin.png": 4, "/b/twin 2.png": 4},
    *({path: seed} for seed, path in enumerate(["/a/1.png", "/a/1.edit.jpg", "/c/1.jpg"], 5)),
    *({path: seed} for seed, path in enumerate(["/a/2.jpg", "/a/2.jpeg"], 8)),
]


def test_duplicates_groups_identical_files_and_raw_pairs(repository):
    save_images(
        repository,
        [
            make_image_file(path, seed, len(path))
            for group in DUPLICATE_GROUPS
            for path, seed in group.items()
        ],
    )

    assert [repository.read_paths(ids) for ids in repository.list_duplicate_groups()] == [
        list(group) for group in DUPLICATE_GROUPS[:2]
    ]
    copy_ids = repository.find_copy_ids(repository.list_ids_by_path())
    for group in DUPLICATE_GROUPS:
        for path in group:
            assert set(
                repository.read_paths(copy_ids[repository.find_image_id(path)])
            ) == group.keys() - {path}
    with open_writer(repository) as writer:
        writer.mark_missing(["/a/twin.png"])
    assert len(repository.list_duplicate_groups()) == 1
