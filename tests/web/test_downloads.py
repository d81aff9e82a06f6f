"""Downloads of query results and original files."""

import csv
import io
import os
import socket
import threading
import zipfile
from pathlib import Path
from urllib.parse import unquote

import pytest
from PIL import Image

from colorcat.export.zip import ERROR_LIST_FILENAME
from colorcat.web import downloads
from colorcat.web.auth import AccessPolicy
from colorcat.web.params import MAX_SELECTION_SIZE
from tests.support.server import (
    NETWORK_POLICY,
    TOKEN,
    build_request_head,
    find_image_by_name,
    serve_catalog,
)


def read_zip(response):
    archive = zipfile.ZipFile(io.BytesIO(response.raise_for_status().content))
    return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize(
    "result",
    [
        "images?sort=rainbow",
        "images/1/similar?limit=5",
        "palettes/navy,gold/similar?limit=3",
        "search?term=green",
        "group?by=color&name=green",
        "selection?id=7&id=2&id=99999",
    ],
)
def test_download_formats_preserve_result_order(client, result):
    paths = [image["path"] for image in client.get(f"/api/{result}").json()["images"]]
    zip_response, csv_response, paths_response, html_response = (
        client.get(f"/api/{result}&download={download_format}")
        for download_format in ["zip", "csv", "paths", "html"]
    )
    assert paths
    assert [*read_zip(zip_response).items()] == [
        (Path(path).name, Path(path).read_bytes()) for path in paths
    ]
    rows = csv.DictReader(io.StringIO(csv_response.content.decode("utf-8-sig")))
    assert [row["path"] for row in rows] == paths_response.text.splitlines() == paths
    assert all(Path(path).name in html_response.text for path in paths)
    assert os.path.dirname(paths[0]) not in html_response.text
    assert html_response.headers["content-disposition"].startswith("attachment")


def test_download_ignores_paging(client, catalog):
    paths_response = client.get("/api/images?limit=2&download=paths").text
    assert paths_response.splitlines() == list(catalog.list().paths())


def test_selection_accepts_max_size_in_url(client):
    def get_selection(image_count):
        return client.get(
            "/api/selection", params={"id": [1, *range(10**6, 10**6 + image_count - 1)]}
        )

    assert get_selection(MAX_SELECTION_SIZE).json()["total"] == 1
    assert get_selection(MAX_SELECTION_SIZE + 1).status_code == 400


def test_zip_deduplicates_names_and_lists_omitted_files(
    empty_client, empty_catalog, image_directory
):
    files = [
        image_directory / name
        for name in ["a/x.png", "b/X.png", "c/x-2.png", "d/x.png", "gone.png"]
    ]
    for gray_value, file in enumerate(files):
        file.parent.mkdir(exist_ok=True)
        Image.new("L", (8, 8), gray_value).save(file)
    os.utime(files[0], (0, 0))  # before the earliest ZIP timestamp
    empty_catalog.index(image_directory, jobs=1)
    files.pop().unlink()

    members = read_zip(empty_client.get("/api/images?download=zip"))

    assert "gone.png: no such file" in members.pop(ERROR_LIST_FILENAME).decode()
    assert list(members.values()) == [file.read_bytes() for file in files]
    assert len({name.lower() for name in members}) == 4


@pytest.mark.skipif(os.name == "nt", reason="Windows refuses such names")
def test_zip_member_names_are_portable(empty_client, empty_catalog, image_directory):
    longest_name = "é" * 125 + "x.png"
    for gray_value, name in enumerate(["a/CON.png", f"a/{longest_name}", f"b/{longest_name}"]):
        (image_directory / name).parent.mkdir(exist_ok=True)
        Image.new("L", (8, 8), gray_value).save(image_directory / name)
    empty_catalog.index(image_directory, jobs=1)
    names = list(read_zip(empty_client.get("/api/images?download=zip")))
    assert names == ["_CON.png", "é" * 120 + ".png", "é" * 120 + "-2.png"]


@pytest.mark.skipif(os.name == "nt", reason="Windows refuses such names")
def test_original_is_unmodified_and_its_name_is_escaped(
    empty_client, empty_catalog, image_directory
):
    Image.new("RGB", (8, 8)).save(file := image_directory / '..\\é"\r\nX: 1.png')
    empty_catalog.index(image_directory, jobs=1)
    response = empty_client.get("/api/images/1/file")
    assert response.content == file.read_bytes()
    assert response.headers["content-type"] == "image/png"
    assert unquote(response.headers["content-disposition"]).endswith("''.._é___X_ 1.png")
    assert list(read_zip(empty_client.get("/api/images?download=zip"))) == [".._é___X_ 1.png"]
    file.unlink()
    assert empty_client.get("/api/images/1/file").status_code == 503


def test_original_is_extracted_from_archive(
    empty_client, empty_catalog, image_directory, sample_directory
):
    with zipfile.ZipFile(image_directory / "set.zip", "w") as archive:
        archive.write(sample_directory / "cat.jpg", "pets/cat.jpg")
    empty_catalog.index(image_directory / "set.zip", jobs=1)
    response = empty_client.get(
        f"/api/images/{find_image_by_name(empty_client, 'cat.jpg')['id']}/file"
    )
    assert response.content == (sample_directory / "cat.jpg").read_bytes()


@pytest.mark.parametrize("allows_originals", [False, True])
def test_network_policy_serves_originals_only_if_allowed(catalog, allows_originals):
    permissive_policy = AccessPolicy.from_listener(TOKEN, "0.0.0.0", "0.0.0.0", originals=True)
    with serve_catalog(
        catalog, permissive_policy if allows_originals else NETWORK_POLICY
    ) as client:
        assert client.get("/api/status").json()["originals"] == allows_originals
        for path in ["images/1/file", "images?download=zip", "selection?id=1&download=zip"]:
            assert client.get(f"/api/{path}").status_code == (200 if allows_originals else 403)
        assert client.get("/api/images?download=csv").status_code == 200


def test_download_stops_on_client_disconnect(client, monkeypatch):
    stop_event = threading.Event()

    def write_forever(output, _):
        try:
            while True:
                output.write(bytes(2**16))
        finally:
            stop_event.set()

    monkeypatch.setattr(downloads, "write_zip", write_forever)
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
        connection.sendall(build_request_head("GET /api/images?download=zip") + b"\r\n")
        assert connection.makefile("rb").read(2**20).startswith(b"HTTP/1.1 200")
    assert stop_event.wait(60)
