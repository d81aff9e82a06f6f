import base64
import io
import os
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageCms

from colorcat.web.routes.images import MAX_RENDER_THREADS, ImageRenderer
from colorcat.workers.pool import ProcessPool
from tests.support.image_encoders import encode_dng
from tests.support.s3 import run_mock_s3
from tests.support.server import find_image_by_name


def fetch_image(client, name, route="thumbnail", **options):
    return client.get(f"/api/images/{find_image_by_name(client, name)['id']}/{route}", **options)


def decode_response(response):
    return Image.open(io.BytesIO(response.raise_for_status().content))


def assert_color(image, position, rgb):
    np.testing.assert_allclose(image.getpixel(position)[:3], rgb, atol=8)


@pytest.mark.parametrize(("route", "size"), [("thumbnail", (400, 600)), ("picture", (1067, 1600))])
def test_rendered_image_is_upright_without_metadata(
    empty_client, empty_catalog, image_directory, route, size
):
    original_image = Image.new("RGB", (1800, 1200), "blue")
    original_image.paste("red", (0, 0, 900, 1200))
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Artist: "someone"})
    original_image.save(image_directory / "rotated.jpg", exif=exif)
    empty_catalog.index(image_directory, jobs=1)

    image = decode_response(fetch_image(empty_client, "rotated.jpg", route))

    assert image.size == size
    assert_color(image, (size[0] - 9, 9), (255, 0, 0))
    assert_color(image, (9, size[1] - 9), (0, 0, 255))
    assert not image.getexif()


def test_thumbnail_is_converted_to_srgb(empty_client, empty_catalog, image_directory):
    color = (200, 120, 40)
    uniform_image = Image.new("RGB", (64, 64), color)
    pillow_heif.from_pillow(uniform_image).save(image_directory / "phone.heic", quality=95)
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    ImageCms.profileToProfile(uniform_image, *profiles, outputMode="LAB").save(
        image_directory / "lab.tif"
    )
    (image_directory / "raw.dng").write_bytes(encode_dng(np.asarray(uniform_image)))
    empty_catalog.index(image_directory, jobs=1)

    for name in ["phone.heic", "lab.tif", "raw.dng"]:
        response = fetch_image(empty_client, name)
        assert response.headers["content-type"] == "image/jpeg"
        assert_color(decode_response(response), (9, 9), color)


def test_thumbnail_and_preview_preserve_transparency(empty_client, empty_catalog, image_directory):
    logo = Image.new("RGBA", (64, 64))
    Image.new("RGBA", (64, 64)).save(image_directory / "blank.png")
    logo.paste("#0096d1", (0, 0, 32, 64))
    logo.save(image_directory / "logo.png")
    empty_catalog.index(image_directory, jobs=1)

    assert decode_response(fetch_image(empty_client, "logo.png")).getchannel("A").getextrema() == (
        0,
        255,
    )
    colors = fetch_image(empty_client, "logo.png", "preview?k=4").json()["colors"]
    assert [(color["hex"], color["weight"]) for color in colors] == [("#0096d1", 1)]
    assert fetch_image(empty_client, "blank.png", "preview?k=4").json()["colors"] == []


@pytest.mark.parametrize("k", [1, 5, 256])
def test_preview_colors_match_its_pixels(client, k):
    preview = fetch_image(client, "brushes.jpg", f"preview?k={k}").json()
    image = Image.open(io.BytesIO(base64.b64decode(preview["picture"].partition(",")[2])))
    pixel_count_by_color = {
        f"#{bytes(rgb).hex()}": pixel_count for pixel_count, rgb in image.convert("RGB").getcolors()
    }
    weights = {
        color: pixel_count / sum(pixel_count_by_color.values())
        for color, pixel_count in pixel_count_by_color.items()
    }
    assert len(weights) == k
    assert {color["hex"]: color["weight"] for color in preview["colors"]} == pytest.approx(weights)


@pytest.mark.parametrize("route", ["thumbnail", "picture"])
def test_rendered_image_reflects_changed_file(empty_client, empty_catalog, image_directory, route):
    Image.new("RGB", (32, 32), "red").save(image_directory / "a.bmp")
    empty_catalog.index(image_directory, jobs=1)
    etag_headers = {
        "If-None-Match": fetch_image(empty_client, "a.bmp", route).headers.get("etag", "")
    }

    Image.new("RGB", (32, 32), "blue").save(image_directory / "a.bmp")
    assert_color(
        decode_response(fetch_image(empty_client, "a.bmp", route, headers=etag_headers)),
        (9, 9),
        (0, 0, 255),
    )
    empty_catalog.index(image_directory, jobs=1)
    assert_color(
        decode_response(fetch_image(empty_client, "a.bmp", route, headers=etag_headers)),
        (9, 9),
        (0, 0, 255),
    )


@pytest.fixture
def s3(monkeypatch):
    # A reused worker would lack the environment variables of the mock.
    monkeypatch.setattr("colorcat.indexing.pipeline.ProcessPool", ProcessPool)
    with run_mock_s3() as s3_client:
        yield s3_client


@pytest.mark.parametrize("source_type", ["archive", "bucket"])
def test_thumbnail_reflects_changed_archive_member_or_object(
    empty_client, empty_catalog, image_directory, source_type, request
):
    s3_client = request.getfixturevalue("s3") if source_type == "bucket" else None

    def write_source(color, size):
        Image.new("RGB", (size, size), color).save(file := io.BytesIO(), "BMP")
        if s3_client:
            s3_client.put_object(Bucket="bucket", Key="set/a.bmp", Body=file.getvalue())
        else:
            with zipfile.ZipFile(image_directory / "set.zip", "w") as archive:
                archive.writestr("a.bmp", file.getvalue())

    write_source("red", 32)
    empty_catalog.index("s3://bucket/set" if s3_client else image_directory / "set.zip", jobs=1)
    assert_color(decode_response(fetch_image(empty_client, "a.bmp")), (9, 9), (255, 0, 0))
    write_source("blue", 33)
    assert_color(decode_response(fetch_image(empty_client, "a.bmp")), (9, 9), (0, 0, 255))


def test_thumbnail_returns_304_for_current_etag(client):
    etag_headers = {"If-None-Match": fetch_image(client, "cat.jpg").headers["etag"]}
    assert fetch_image(client, "cat.jpg", headers=etag_headers).status_code == 304


def test_cached_thumbnail_is_served_while_root_is_offline(
    empty_client, empty_catalog, image_directory
):
    for color in ["red", "blue"]:
        Image.new("RGB", (32, 32), color).save(image_directory / f"{color}.png")
    empty_catalog.index(image_directory, jobs=1)
    cached_content = fetch_image(empty_client, "red.png").content
    assert empty_client.get("/api/status").json()["offline"] == []

    image_directory.rename(image_directory.with_name("elsewhere"))

    assert fetch_image(empty_client, "red.png").content == cached_content
    assert fetch_image(empty_client, "blue.png").status_code == 503
    assert empty_client.get("/api/status").json()["offline"] == [str(image_directory)]


def test_thumbnail_of_deleted_image_returns_404(empty_client, empty_catalog, image_directory):
    for color in ["red", "blue"]:
        Image.new("RGB", (32, 32), color).save(image_directory / f"{color}.png")
    empty_catalog.index(image_directory, jobs=1)
    url = fetch_image(empty_client, "red.png").raise_for_status().url
    (image_directory / "red.png").unlink()
    empty_catalog.index(image_directory, jobs=1)
    assert empty_client.get(url).status_code == 404


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_thumbnail_supports_non_utf8_file_name(empty_client, empty_catalog, image_directory):
    file = image_directory / os.fsdecode(b"caf\xe9.png")
    Image.new("RGB", (32, 32), "red").save(file)
    empty_catalog.index(image_directory, jobs=1)
    assert_color(decode_response(fetch_image(empty_client, "caf?.png")), (9, 9), (255, 0, 0))
    file.write_bytes(b"damaged")
    assert "caf?.png" in fetch_image(empty_client, "caf?.png").json()["error"]


def test_slow_rendering_uses_bounded_threads_and_blocks_no_query(client, monkeypatch):
    entry_semaphore, release_event, thread_ids = threading.Semaphore(0), threading.Event(), []

    def load_slowly(*_):
        thread_ids.append(threading.get_ident())
        entry_semaphore.release()
        release_event.wait()
        return Image.new("RGB", (1, 1))

    monkeypatch.setattr(ImageRenderer, "_load_large_image", load_slowly)
    with ThreadPoolExecutor(12) as executor:
        responses = executor.map(client.get, [f"/api/images/{id}/picture" for id in range(1, 13)])
        try:
            for _ in range(MAX_RENDER_THREADS):
                assert entry_semaphore.acquire(timeout=60)
            assert client.get("/api/images").status_code == 200
            assert len(thread_ids) == MAX_RENDER_THREADS
        finally:
            release_event.set()
    assert {response.status_code for response in responses} == {200}
