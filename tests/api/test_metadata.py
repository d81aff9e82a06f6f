import csv
import io
import json
import operator
import random
import sqlite3
import threading
from contextlib import closing
from decimal import Decimal

import numpy as np
import pytest

from colorcat import Catalog
from colorcat.api.metadata import import_table, validate_table
from colorcat.errors import InvalidValueError
from colorcat.export.records import build_ranked_records
from colorcat.export.tables import write_csv
from colorcat.sources.path_lists import parse_path_list
from colorcat.storage.metadata import MAX_KEY_COUNT, MAX_VALUE_LENGTH, MetadataUpdate
from colorcat.storage.writer import open_writer
from tests.support.indexing import open_repository, start_python
from tests.support.storage import make_image_file, save_images

IMAGE_COUNT = 40


@pytest.fixture
def repository(tmp_path):
    """Yield a repository in which the image with id N has the path N.jpg in `tmp_path`."""
    with closing(open_repository(tmp_path / "catalog.db")) as repository:
        ids = range(1, IMAGE_COUNT + 1)
        save_images(repository, [make_image_file(str(tmp_path / f"{id}.jpg"), id) for id in ids])
        yield repository


@pytest.fixture
def catalog(repository, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Catalog.open(repository.database.path) as catalog:
        yield catalog


@pytest.fixture
def import_csv(catalog, repository, tmp_path):
    def import_content(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        validate_table(table := parse_path_list(path))
        return import_table(repository, table)

    return import_content


def set_column(repository, key, values):
    repository.metadata.apply_updates([MetadataUpdate(key, dict(enumerate(values, 1)))])


def export_csv(catalog):
    stream = io.BytesIO()
    write_csv(stream, (records.to_csv() for records in build_ranked_records(catalog.list())))
    return stream.getvalue()


def test_set_metadata_accepts_paths_ids_and_results(catalog):
    revision = catalog.get_image_revision()

    values = {"sku": "007", "n": np.int64(5)}
    assert catalog.set_metadata(["1.jpg", 2, catalog.image(3), 1], values) == 3
    assert catalog.set_metadata(catalog.list(limit=2), {"n": None}) == 2

    expected = [{"sku": "007"}, {"sku": "007"}, {"sku": "007", "n": "5"}, {}]
    assert [image.metadata for image in catalog.list(limit=4)] == expected
    assert catalog.get_image_revision() > revision
    with closing(sqlite3.connect(catalog.path)) as connection:
        query = "SELECT image_id, key, value FROM metadata WHERE image_id = 3 ORDER BY key"
        assert connection.execute(query).fetchall() == [(3, "n", "5"), (3, "sku", "007")]


@pytest.mark.parametrize(
    ("images", "values", "message"),
    [
        (["1.jpg", "typo.jpg"], {}, "typo.jpg is not an image in the catalog"),
        ([1, 999], {}, "the id 999"),
        ([1, 2**70], {}, "is not an image"),
        ([1, 2.5], {}, "is not an image"),
        (1, {"": "x"}, "non-empty"),
        (1, {"k" * 201: "x"}, "limit is 200"),
        (1, {"k": "x" * (MAX_VALUE_LENGTH + 1)}, "limit is 32,000"),
        (1, {"k": "\udcff"}, "not UTF-8"),
        (1, {"k": ["a"]}, "must be text"),
        (1, dict.fromkeys(map(str, range(MAX_KEY_COUNT)), "x"), "limit is 500"),
    ],
)
def test_set_metadata_changes_nothing_on_invalid_input(catalog, images, values, message):
    with pytest.raises(InvalidValueError, match=message):
        catalog.set_metadata(images, {"valid": "x"} | values)

    assert catalog.metadata_keys() == []


def test_set_metadata_commits_while_writer_is_reading(catalog, repository):
    with open_writer(repository) as writer:
        writer.files.list_roots()  # This takes SQLite's read lock, as a long scan does.
        thread = threading.Thread(target=catalog.set_metadata, args=(1, {"a": "b"}))
        thread.start()
        thread.join(30)

        assert not thread.is_alive()
        assert catalog.count(where="a=b") == 1


def test_kill_keeps_committed_values_and_no_partial_update(catalog):
    code = """
import os, sys
from colorcat import Catalog
from colorcat.storage.metadata import MetadataUpdate
def iter_updates():
    yield MetadataUpdate("a", {1: "uncommitted"})
    os._exit(9)
catalog = Catalog.open(sys.argv[1])
catalog.set_metadata(1, {"a": "committed"})
catalog._repository.metadata.apply_updates(iter_updates())
"""
    with start_python(code, catalog.path) as process:
        assert process.wait() == 9

    assert catalog.image(1).metadata == {"a": "committed"}


def test_predicted_update_keeps_manual_values(catalog, repository):
    def save_prediction(value):
        values = dict.fromkeys([1, 2], value)
        update = MetadataUpdate("color", values, is_predicted=True, replace_manual=False)
        repository.metadata.apply_updates([update])

    save_prediction("Black")
    catalog.set_metadata(1, {"color": "Navy"})
    save_prediction("Blue")

    label_states = [
        (image.metadata["color"], image.predicted_keys) for image in catalog.images([1, 2])
    ]
    assert label_states == [("Navy", ()), ("Blue", ("color",))]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("v=7", ["7", "7.0"]),
        ("v=007", ["007"]),
        ("v=12345678901234567890", ["12345678901234567890"]),
        (["v>=7", "v < 11"], ["007", "7", "7.0", "10"]),
        (["v=10", "v=a=b"], ["10", "a=b"]),
        ({"v": [10, "a=b"]}, ["10", "a=b"]),
        ("v>=2024-06", ["2024-06-30"]),
        ("v=absent", []),
    ],
)
def test_where_selects_expected_values(catalog, repository, where, expected):
    values = ["007", "7", "7.0", "10", "a=b", "2024-06-30", "2024-05-01"]
    set_column(repository, "v", [*values, "12345678901234567890", "12345678901234567891"])

    assert [image.metadata["v"] for image in catalog.list(where=where)] == expected


@pytest.mark.parametrize("convert", [Decimal, str])
def test_where_matches_brute_force(catalog, repository, convert):
    rng = random.Random(0)
    operands = [f"{'' if convert is Decimal else 'x'}{n / 2:g}" for n in range(-4, 24)]
    values = rng.choices([*operands, "", "", ""], k=IMAGE_COUNT)
    set_column(repository, "a<b", values)
    operator_names = {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}

    for symbol, operator_name in operator_names.items():
        for operand in operands:
            compare = getattr(operator, operator_name)
            expected = [
                id
                for id, value in enumerate(values, 1)
                if (compare(convert(value), convert(operand)) if value else symbol == "!=")
            ]
            assert catalog.list(where=f"a<b{symbol}{operand}").ids.tolist() == expected


def test_where_counts_incomparable_values(catalog, repository, caplog):
    set_column(repository, "price", ["12,5", "3", "n/a"])

    with caplog.at_level("INFO", "colorcat"):
        assert catalog.count(where="price>1") == 1

    assert "2 images are left out because a value of 'price' such as '12,5'" in caplog.text


def test_where_rejects_undecodable_operand(catalog):
    catalog.set_metadata(1, {"artist": "?"})
    with pytest.raises(InvalidValueError, match="not UTF-8"):
        catalog.count(where="artist=\udcff")


def test_where_ignores_unicode_normal_form(catalog):
    catalog.set_metadata(1, {"artist": "Ce\u0301zanne"})

    assert catalog.count(where="artist=C\xe9zanne") == 1


def test_where_sees_changes_by_another_connection(catalog, repository):
    set_column(repository, "v", ["a"])
    assert (catalog.count(where="v!="), catalog.count(where="v=")) == (1, IMAGE_COUNT - 1)

    set_column(repository, "v", ["", "b", "b"])
    save_images(repository, [make_image_file("/new.jpg", 0)])

    assert (catalog.count(where="v!="), catalog.count(where="v=")) == (2, IMAGE_COUNT - 1)


def test_where_rejects_unknown_key_and_missing_operator(catalog):
    catalog.set_metadata(1, {"artist": "Monet", "year": "1900"})

    with pytest.raises(InvalidValueError, match="key 'artsit'; the keys are artist, year"):
        catalog.count(where="artsit=Monet")
    with pytest.raises(InvalidValueError, match="KEY=VALUE"):
        catalog.count(where="artist")


def test_import_updates_only_its_columns_and_reports_rows(catalog, import_csv):
    import_csv('Objects\n\nid;path;"two\nlines";\n007;1.jpg;"a;b";\n008;2.jpg;c;\n')

    report = import_csv("path, id\n1.jpg, 009\n2.jpg, \ngone.jpg, 1\n, 2\n1.jpg, 3\n1.jpg, 009\n")

    expected = [{"id": "009", "two\nlines": "a;b"}, {"two\nlines": "c"}]
    assert [image.metadata for image in catalog.images([1, 2])] == expected
    assert (report.images, report.keys, report.removed) == (2, ["id"], 1)
    assert [(row.path, row.reason) for row in report.skipped_rows] == [
        ("gone.jpg", "line 4 matches no image"),
        ("", "line 5 matches no image"),
        ("1.jpg", "line 6 conflicts with line 2, which was imported"),
    ]


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        (b"C\xe9zanne", "not UTF-8"),
        (b"Monet, Claude", "more cells"),
        (b'"Lilies" study', "unpaired quote"),
    ],
)
def test_import_skips_malformed_row_and_keeps_its_path(catalog, import_csv, cell, reason):
    catalog.set_metadata(1, {"artist": "Degas"})

    report = import_csv(b"path,artist\n1.jpg,%s\n2.jpg,Manet\n" % cell)

    assert parse_path_list("table.csv").paths == ["1.jpg", "2.jpg"]
    assert [image.metadata["artist"] for image in catalog.images([1, 2])] == ["Degas", "Manet"]
    (skipped_row,) = report.skipped_rows
    assert skipped_row.reason.startswith("line 2 ")
    assert reason in skipped_row.reason


def test_import_skips_all_rows_if_header_is_not_utf8(catalog, import_csv):
    report = import_csv(b"path,K\xfcnstler\n1.jpg,Manet\n")

    assert [row.path for row in report.skipped_rows] == ["1.jpg"]
    assert catalog.metadata_keys() == []


def test_import_rejects_quote_that_consumes_later_rows(import_csv):
    with pytest.raises(InvalidValueError, match="line 2: unexpected end"):
        import_csv('path,a\n1.jpg,"open\n2.jpg,b\n')


def test_import_stores_both_columns_with_one_name(catalog, import_csv):
    import_csv("path,a,a\n1.jpg,b,c\n")

    assert catalog.image(1).metadata == {"a": "b", "column 3": "c"}


def test_import_stores_column_appended_to_export(catalog, import_csv):
    header, first_row, *_ = export_csv(catalog).splitlines()

    import_csv(header + b",set\n" + first_row + b",train\n")

    assert catalog.image(1).metadata == {"set": "train"}


def test_import_of_predicted_label_keeps_later_manual_label(catalog, repository, import_csv):
    repository.metadata.apply_updates([MetadataUpdate("color", {1: "Black"}, is_predicted=True)])
    exported_csv = export_csv(catalog)
    catalog.set_metadata(1, {"color": "Navy"})

    import_csv(exported_csv)

    assert catalog.image(1).metadata == {"color": "Navy"}


def test_csv_export_escapes_formulas_and_round_trips(catalog, repository, import_csv):
    rng = random.Random(0)
    tokens = [*"='+-@\\\"\t\n\r\x0b\x1b\x85\u202e ,;é0", "\\x1b", "\\x5c", "\\u2028", "x1b"]
    keys = ["path", "Name", "rank", "url", "metadata.path", "=1+1", "'=1", 'a,"b"', "\\x1b"]
    for key in keys:
        values = ["".join(rng.choices(tokens, k=rng.randrange(5))) for _ in range(IMAGE_COUNT)]
        set_column(repository, key, values)
    repository.metadata.apply_updates([MetadataUpdate("rank", {1: "=a"}, is_predicted=True)])
    expected, exported_csv = list(catalog.list()), export_csv(catalog)
    catalog.set_metadata(catalog.list(), dict.fromkeys(keys))

    import_csv(exported_csv)

    assert list(catalog.list()) == expected
    rows = csv.reader(io.StringIO(exported_csv.decode("utf-8-sig"), newline=""))
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in rows for cell in row)


def test_import_treats_edited_prediction_as_manual(catalog, repository, import_csv):
    update = MetadataUpdate("color", {1: "Black", 2: "Red"}, is_predicted=True)
    repository.metadata.apply_updates([update])

    import_csv(export_csv(catalog).replace(b',"Black",', b',"Navy",'))

    assert [image.predicted_keys for image in catalog.images([1, 2])] == [(), ("color",)]


def test_json_and_arrow_have_metadata(catalog):
    pytest.importorskip("pyarrow")
    catalog.set_metadata(1, {"é": '"%s"'})
    images = catalog.list(limit=2)

    (records,) = build_ranked_records(images)

    json_images = json.loads(b"[%s]" % records.encode_json())
    assert [image["metadata"] for image in json_images] == [{"é": '"%s"'}, {}]
    assert images.to_arrow()["metadata"].to_pylist() == [[("é", '"%s"')], []]
