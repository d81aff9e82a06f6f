import base64
import io
import random
import socket
import tempfile

import pytest
from PIL import Image

from colorcat.web.routes import palettes
from tests.support.server import build_request_head


def test_upload_ranks_like_its_file_and_is_not_stored(
    client, catalog, sample_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    files_before = set(catalog.path.parent.rglob("*"))
    content = (sample_directory / "fig.jpg").read_bytes()

    palette = client.post("/api/palettes", content=content).json()["palette"]
    matches = client.get(f"/api/palettes/{palette}/similar").json()["images"]

    assert matches[0]["name"] == "fig.jpg"
    assert [image["distance"] for image in matches] == [
        match.distance for match in catalog.similar(content)
    ]
    assert set(catalog.path.parent.rglob("*")) == files_before
    assert not any(tmp_path.iterdir())


def test_upload_uses_catalog_palette_size(empty_client, empty_catalog, sample_directory):
    empty_catalog.index(sample_directory / "fig.jpg", k=5, jobs=1)
    response_body = empty_client.post(
        "/api/palettes", content=(sample_directory / "fig.jpg").read_bytes()
    ).json()
    assert response_body["colors"] == empty_client.get("/api/images/1").json()["colors"]


@pytest.mark.parametrize("content", [b"", b"some text", b"\xff\xd8\xff\xe0 truncated"])
def test_upload_rejects_non_image(client, content):
    response = client.post("/api/palettes", content=content)
    assert response.status_code == 422
    assert response.json()["error"].startswith("the image: ")


def test_upload_rejects_transparent_image(client):
    Image.new("RGBA", (8, 8)).save(file := io.BytesIO(), "PNG")
    response = client.post("/api/palettes", content=file.getvalue())
    assert "no visible pixels" in response.json()["error"]


@pytest.mark.parametrize(
    "request_tail",
    [
        b"Content-Length: 1001\r\n\r\n",
        b"Transfer-Encoding: chunked\r\n\r\n" + (b"100\r\n" + bytes(256) + b"\r\n") * 4,
    ],
    ids=["content-length", "chunked"],
)
def test_upload_rejects_oversized_body_early(client, monkeypatch, request_tail):
    monkeypatch.setattr(palettes, "MAX_UPLOAD_BYTES", 1000)
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60) as connection:
        connection.sendall(build_request_head("POST /api/palettes") + request_tail)
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 413")


def test_corrupt_palette_text_never_causes_server_error(client, catalog):
    packed_palette, rng = catalog.list()[0].palette.packed, random.Random(0)
    corrupt_palettes = [packed_palette[:length] for length in (1, 15, 17, 64)] + [
        packed_palette * 2,
        bytes(16),
        b"\xff" * 16,
    ]
    for _ in range(40):
        index = rng.randrange(len(packed_palette))
        corrupt_palettes.append(
            packed_palette[:index] + rng.randbytes(1) + packed_palette[index + 1 :]
        )
    encoded_palettes = [
        "é",
        "a",
        "!",
        *(base64.urlsafe_b64encode(palette_bytes).decode() for palette_bytes in corrupt_palettes),
    ]
    responses = [
        client.get(f"/api/palettes/{text}/similar?subject=true") for text in encoded_palettes
    ]
    assert {response.status_code for response in responses[:10]} == {400}
    assert {response.status_code for response in responses[10:]} == {200, 400}


def test_upload_error_names_line_of_palette_file(client):
    response = client.post("/api/palettes?name=brand.gpl", content="GIMP Palette\n0 0 oops\n")
    assert response.json()["error"].startswith("brand.gpl: line 2")


def test_upload_rejects_palette_above_max_k(client):
    colors = "\n".join(f"#{value:06x}" for value in range(257))
    assert "256" in client.post("/api/palettes?name=all.txt", content=colors).json()["error"]
