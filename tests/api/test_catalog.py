import ast
import inspect
import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from PIL import Image

import colorcat
from colorcat import Catalog, CatalogError, InvalidValueError
from tests.support.indexing import start_python
from tests.support.library import FILE_COUNT, write_test_image


def test_index_and_queries_accept_relative_paths(sample_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(sample_directory, "photos")
    shutil.copy(sample_directory / "fig.jpg", "a.jpg")

    assert len(colorcat.extract_palette("a.jpg", k=5)) == 5
    assert isinstance(colorcat.quantize("a.jpg", k=16), Image.Image)
    with Catalog.open("photos.db") as catalog:
        report = catalog.index(["./photos"])
        matches = catalog.similar("a.jpg", limit=10)
        red_matches = catalog.search(["red:40", "gray:30"], limit=10)
        groups = catalog.cluster(k=None)

    assert (matches[0].path, matches[0].distance) == (str(Path("photos/fig.jpg").resolve()), 0)
    assert Path(red_matches[0].path).name == "fig.jpg"
    assert sum(len(list(group.members)) for group in groups) == report.added


@pytest.mark.parametrize(
    "call",
    [
        lambda catalog: catalog.similar(Image.new("RGB", (4, 4))),
        lambda catalog: catalog.search("red"),
        lambda catalog: catalog.relocate("a", "."),
        Catalog.cluster,
        Catalog.list,
        Catalog.stats,
        Catalog.duplicates,
        Catalog.prune,
        Catalog.index,
    ],
)
def test_query_does_not_create_catalog(call, tmp_path):
    with pytest.raises(CatalogError, match="colorcat index"):
        call(Catalog.open(tmp_path / "new" / "catalog.db"))
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("arguments", [{"paths": "typo"}, {"k": 0}, {"k": 257}, {"jobs": 0}])
def test_invalid_index_arguments_create_no_catalog(arguments, sample_directory, tmp_path):
    with pytest.raises(colorcat.ColorcatError):
        Catalog.open(tmp_path / "catalog.db").index(**{"paths": sample_directory} | arguments)
    assert not any(tmp_path.iterdir())


def test_catalog_opened_before_creation_sees_later_images(tmp_path):
    reader_catalog = Catalog.open(tmp_path / "catalog.db")
    assert (reader_catalog.count(), reader_catalog.revision(), reader_catalog.roots()) == (0, 0, [])
    assert reader_catalog.image(1) is None

    path = write_test_image(tmp_path / "in/a.png", (9, 9, 200))
    Catalog.open(reader_catalog.path).index(tmp_path / "in")
    (image,) = reader_catalog.list()

    assert reader_catalog.image(image.id) == image
    assert reader_catalog.revision() != 0
    assert not reader_catalog.has_changed(image)
    Image.new("RGB", (3, 3)).save(path)
    assert reader_catalog.has_changed(image)


@pytest.mark.skipif(sys.platform != "linux", reason="uses XDG_DATA_HOME and POSIX modes")
def test_default_catalog_is_private(tmp_path, monkeypatch, request):
    monkeypatch.delenv("COLORCAT_DB", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    request.addfinalizer(partial(os.umask, os.umask(0o022)))
    (tmp_path / "empty").mkdir()

    # The gallery's indexer opens the default catalog by its path.
    with (
        Catalog.open(Catalog.open().path) as default_catalog,
        Catalog.open(tmp_path / "a.db") as named_catalog,
    ):
        default_catalog.index(tmp_path / "empty")
        named_catalog.index(tmp_path / "empty")
    with closing(sqlite3.connect(default_catalog.path)) as connection:
        connection.execute("UPDATE catalog SET generation = 0")
        paths = (
            default_catalog.path.parent,
            default_catalog.path,
            f"{default_catalog.path}-journal",
            named_catalog.path,
        )
        assert [os.stat(path).st_mode & 0o777 for path in paths] == [0o700, 0o600, 0o600, 0o644]


def test_open_rejects_in_memory_catalog():
    with pytest.raises(InvalidValueError, match=":memory:"):
        Catalog.open(":memory:")


def test_open_prefers_argument_over_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    monkeypatch.setenv("COLORCAT_DB", "~/env.db")
    assert Catalog.open("~/named.db").path == tmp_path / "named.db"
    assert Catalog.open().path == tmp_path / "env.db"
    monkeypatch.setenv("COLORCAT_DB", "")
    assert Catalog.open().path.parts[-2:] == ("colorcat", "catalog.db")


@pytest.mark.parametrize("image_id", [-1, 0, FILE_COUNT + 100, 2**70])
def test_image_returns_none_for_unknown_id(catalog, image_id):
    assert catalog.image(image_id) is None


@pytest.mark.parametrize(
    "call",
    [
        lambda catalog, image: catalog.similar(image, 0),
        lambda catalog, image: catalog.similar(image, 2.5),
        lambda catalog, image: catalog.similar(image, max_distance=float("nan")),
        lambda catalog, image: catalog.similar(image, color="mauve"),
        lambda catalog, image: catalog.search([]),
        lambda catalog, image: catalog.list("sideways"),
        lambda catalog, image: catalog.list(offset=-1),
        lambda catalog, image: catalog.cluster(0),
        lambda catalog, image: catalog.cluster(seed=-1),
        lambda catalog, image: catalog.cluster(3, by="color"),
        lambda catalog, image: colorcat.extract_palette(image, space="cmyk"),
    ],
)
def test_invalid_argument_raises_invalid_value_error(call, catalog, library):
    with pytest.raises(InvalidValueError):
        call(catalog, library.path("red/0.png"))


def test_concurrent_queries_match_serial_results(catalog):
    def run_queries(image):
        return catalog.similar(image, 4), catalog.search("red"), list(catalog.list(color="blue"))

    images = list(catalog.list(transparent=False)) * 3
    with ThreadPoolExecutor(8) as executor:
        assert list(executor.map(run_queries, images)) == list(map(run_queries, images))


def test_package_imports_match_public_names():
    nodes = ast.walk(ast.parse(inspect.getsource(colorcat)))
    declared_names = {node.name for node in nodes if isinstance(node, ast.alias)}
    assert declared_names == {getattr(colorcat, name).__name__ for name in colorcat.__all__}


def test_list_does_not_import_numba(library):
    program = (
        "import colorcat, sys; images = colorcat.Catalog.open(sys.argv[1]).list();"
        "assert images[0].colors; assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, library.db], check=True)


def test_image_finds_by_id_or_path(catalog, library):
    image = catalog.image(library.directory / "red/1.png")

    assert catalog.image(image.id) == catalog.image(image.path) == catalog.image(image) == image
    assert catalog.image(library.path("other/broken.jpg")) is None
    assert list(catalog.images([10**9, image.id, -1, image.id])) == [image, image]
    assert catalog.copies(image) == [library.path("other/1.png")]
    assert not catalog.is_offline(image)


def test_limit_none_returns_all_matches(catalog, library):
    query_path = library.path("red/1.png")

    assert catalog.similar(query_path, limit=None) == catalog.similar(query_path, limit=1000)
    assert catalog.search("red", limit=None) == catalog.search("red", limit=1000) != []


def test_queries_import_no_heavy_modules(library):
    code = """if True:
        import sys, colorcat
        catalog = colorcat.Catalog.open(sys.argv[1])
        catalog.similar(catalog.list()[-1].path), catalog.search("red"), catalog.roots()
        print(*{"numba", "PIL", "scipy", "alembic"} & set(sys.modules))
    """
    with start_python(code, library.db) as process:
        assert process.communicate() == ("\n", "")
