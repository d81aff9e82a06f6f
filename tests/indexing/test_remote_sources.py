"""Indexing with S3 and HTTP servers on the loopback interface."""

import os
import sys
import threading
import time
from collections import Counter
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import colorcat
from colorcat.errors import ColorcatError, InvalidValueError, MissingExtraError
from colorcat.indexing import pipeline
from colorcat.indexing.maintenance import prune_catalog
from colorcat.sources import remote
from colorcat.sources.opening import open_location
from colorcat.workers.pool import ProcessPool
from tests.support.indexing import (
    GOLD,
    RED,
    IndexHarness,
    RecordingPool,
    encode_noise_png,
    encode_solid_bmp,
    list_active_images,
    write_archive,
    write_test_file,
)
from tests.support.s3 import SECRET_KEY, run_mock_s3


def get_palettes_by_name(harness, prefix):
    images = [
        image
        for image in list_active_images(harness.repository)
        if image.path.startswith(str(prefix))
    ]
    return {os.path.basename(image.path): image.palette for image in images}


def extract_palettes_by_name(paths):
    analyses = colorcat.analyze(paths)
    return {path.name: analysis.palette for path, analysis in zip(paths, analyses, strict=True)}


class FaultyHandler(SimpleHTTPRequestHandler):
    """An HTTP handler that serves a directory and injects the fault named in the file name."""

    def send_head(self):
        name = os.path.basename(self.path)
        self.server.request_counts[self.command, name] += 1
        is_early_attempt = self.server.request_counts[self.command, name] <= 2
        if (
            self.server.is_down
            or name.startswith("broken")
            or (is_early_attempt and "flaky" in name)
        ):
            return self.send_error(503)
        if "slow" in name or "silent" in name:
            time.sleep(0.1 if "slow" in name else 0.6)
        if "vast" in name or (is_early_attempt and "cut" in name and self.command == "GET"):
            self.send_response(200)
            self.send_header("Content-Length", 2**40 if "vast" in name else 5000)
            return self.end_headers()
        return super().send_head()

    def send_header(self, keyword, value):
        if not ("undated" in self.path and keyword in ("Last-Modified", "Content-Length")):
            super().send_header(keyword, value)

    def log_message(self, *_):
        pass


@pytest.fixture
def http_server(tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "RETRY_DELAYS_SECONDS", (0, 0, 0))
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(FaultyHandler, directory=tmp_path / "www")
    ) as server:
        server.request_counts, server.is_down = Counter(), False
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None  # Clients disconnect deliberately.
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_index_urls_matches_local_palettes_despite_server_faults(harness, http_server, tmp_path):
    names = ["plain.png", "slow.png", "flaky.png", "cut.png", "undated.png", "no-extension"]
    paths = [
        write_test_file(tmp_path / "www" / name, encode_noise_png(seed))
        for seed, name in enumerate(names)
    ]
    urls = [
        f"{http_server.url}/{name}" for name in [*names, "absent.png", "broken.png", "vast.png"]
    ]

    assert harness.index(list_entries=urls) == {"added": 6, "failed": 3}
    assert get_palettes_by_name(harness, http_server.url) == extract_palettes_by_name(paths)
    absent_reason, server_error_reason, oversized_reason = harness.get_failure_reasons().values()
    assert (absent_reason, server_error_reason) == ("not found", "the server answered 503")
    assert "too large" in oversized_reason
    assert http_server.request_counts["GET", "broken.png"] == 4
    assert http_server.request_counts["GET", "plain.png"] == 1
    with open_location(urls[0]) as file:
        assert file.read() == encode_noise_png(0)
    prune_catalog(harness.repository)
    assert [failure.reason for failure in harness.repository.list_failures()] == [oversized_reason]


def test_index_rescans_urls_and_marks_unavailable_server_offline(harness, http_server, tmp_path):
    names = ["same.bmp", "edited.bmp", "undated.bmp", "deleted.bmp"]
    for name in names:
        os.utime(write_test_file(tmp_path / "www" / name, RED), (1000, 1000))
    harness.index(*(f"{http_server.url}/{name}" for name in names))
    write_test_file(tmp_path / "www/edited.bmp", GOLD)
    write_test_file(tmp_path / "www/undated.bmp", GOLD)
    (tmp_path / "www/deleted.bmp").unlink()

    assert harness.index() == {"unchanged": 1, "updated": 2, "missing": 1}
    assert http_server.request_counts["GET", "same.bmp"] == 1
    http_server.is_down = True
    assert harness.index() == {"offline": 1}
    assert prune_catalog(harness.repository).files == []
    assert list(harness.get_colors().values()) == [GOLD, RED, GOLD]
    assert len(prune_catalog(harness.repository, [http_server.url]).files) == 4


def test_index_reads_http_listing_and_archives(harness, http_server, tmp_path):
    write_test_file(tmp_path / "www/images/deep/a b.bmp", RED)
    archives = [
        write_archive(tmp_path / "www" / name, [("a.bmp", encode_solid_bmp(GOLD))])
        for name in ("s.zip", "s.tar")
    ]
    urls = [
        f"{http_server.url}/images/",
        *(f"{http_server.url}/{archive.name}" for archive in archives),
    ]

    assert harness.index(*urls) == {"added": 3}
    assert harness.index() == {"unchanged": 3}
    assert not harness.read_paths
    assert list(harness.get_colors().values()) == [RED, GOLD, GOLD]
    (tmp_path / "www/images/deep/a b.bmp").rename(tmp_path / "www/images/c.bmp")
    assert harness.index() == {"unchanged": 2, "moved": 1}
    http_server.is_down = True
    assert harness.index() == {"offline": 3, "failed": 1}
    assert list(harness.get_failure_reasons().values()) == ["the server answered 503"]


def test_open_location_times_out_on_unresponsive_server(http_server, monkeypatch):
    monkeypatch.setattr(remote, "READ_TIMEOUT_SECONDS", 0.05)

    with pytest.raises(ColorcatError, match="timed out"):
        open_location(f"{http_server.url}/silent.png")


@pytest.mark.parametrize(
    "url_template",
    ["me:hunter2@{}/a.png", "me:hunter2/x@{}/a.png", "{}/a.png?X-Amz-Signature=hunter2"],
)
def test_index_neither_stores_nor_reports_url_credentials(harness, http_server, url_template):
    url = "http://" + url_template.format(http_server.url.removeprefix("http://"))

    with pytest.raises(InvalidValueError, match="never stores credentials") as error_info:
        harness.index(url)
    assert harness.index(list_entries=[url]) == {"failed": 1}
    assert "hunter2" not in f"{error_info.value} {harness.report}"
    assert b"hunter2" not in harness.repository.database.path.read_bytes()


def test_index_error_names_missing_extra(harness, http_server, monkeypatch):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    # An earlier test may have resolved the lazy import.
    exec("lazy import aiohttp", vars(remote))
    monkeypatch.setitem(sys.modules, "distributed", None)

    with pytest.raises(MissingExtraError, match=r"pip install .*\[http\]"):
        harness.index(list_entries=[f"{http_server.url}/a.png"])
    with pytest.raises(MissingExtraError, match=r"pip install .*\[dask\]"):
        harness.index(scheduler=http_server.url)


@pytest.fixture
def s3():
    with run_mock_s3() as client:
        yield client


def test_index_reads_paginated_s3_listing(s3, tmp_path, monkeypatch):
    def upload_object(key, content):
        s3.put_object(Bucket="bucket", Key=key, Body=content)

    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "4")  # the page size of a listing
    paths = [
        write_test_file(tmp_path / f"local/{seed} +?#é.png", encode_noise_png(seed))
        for seed in range(10)
    ]
    for file in paths:
        upload_object(f"set/{file.name}", file.read_bytes())
    upload_object("set/deep/", b"")
    upload_object("set/deep/film.mp4", bytes(2 * remote.MIN_SIZE_FOR_HEADER_REQUEST))
    upload_object("set-2/other.bmp", encode_solid_bmp(RED))
    for name in ("s.zip", "s.tar.gz"):
        upload_object(
            name, write_archive(tmp_path / name, [("a.bmp", encode_solid_bmp(GOLD))]).read_bytes()
        )

    with closing(ProcessPool(2)) as pool:  # New workers inherit the S3 endpoint.
        harness = IndexHarness(tmp_path, RecordingPool(pool))
        monkeypatch.setattr(pipeline, "ProcessPool", lambda size: harness.pool)
        assert harness.index("s3://bucket/set/") == {"added": 10, "skipped": 1}
        assert get_palettes_by_name(harness, "s3://") == extract_palettes_by_name(paths)
        assert harness.index("s3://bucket/s.zip", "s3://bucket/s.tar.gz") == {"added": 2}
        upload_object(f"set/{paths[0].name}", encode_solid_bmp(RED))
        s3.delete_object(Bucket="bucket", Key=f"set/{paths[1].name}")
        assert harness.index() == {"updated": 1, "missing": 1, "unchanged": 10, "skipped": 1}
        assert len(harness.read_paths) == 1
        with pytest.raises(InvalidValueError, match="not found"):
            harness.index("s3://bucket/typo")
    with open_location("s3://bucket/s.zip!/a.bmp") as file:
        assert file.read() == encode_solid_bmp(GOLD)
    assert SECRET_KEY.encode() not in harness.repository.database.path.read_bytes()
    harness.repository.close()
