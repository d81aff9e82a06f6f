"""Gallery benchmarks: HTTP queries against Python calls, downloads, and a load test."""

import io
import itertools
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.harness import print_heading, print_result, time_best_runs
from benchmarks.synthetic import build_synthetic_catalog
from colorcat import Catalog, Palette, quantize
from tools.datasets import parse_data_directory

CATALOG_SIZES = 1000, 1_000_000
CLIENT_COUNT = 16
LOAD_TEST_SECONDS = 32
# The limits that the gallery's page requests.
PAGE_SIZE = 100
MATCH_LIMIT = 120
TILE_COUNT = 2500
BRAND_PALETTE = "264653-2a9d8f-e9c46a-f4a261-e76f51"


@contextmanager
def run_server(db, temporary_directory):
    """Serve `db` on loopback with state in `temporary_directory`. Yield the URL and process ID."""
    command = [sys.executable, "-m", "colorcat", "serve", "--db", db, "--port", "0", "--no-open"]
    environment = os.environ | {
        "XDG_CACHE_HOME": temporary_directory,
        "XDG_DATA_HOME": temporary_directory,
    }
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            yield urlsplit(server.stdout.readline().strip()), server.pid
        finally:
            server.terminate()


class ApiConnection(HTTPConnection):
    def __init__(self, url):
        super().__init__(url.hostname, url.port, timeout=120)
        self._auth_headers = {"Authorization": f"Bearer {url.query.removeprefix('token=')}"}

    def fetch_path(self, path, upload=None):
        self.request("POST" if upload else "GET", f"/api/{path}", upload, self._auth_headers)
        response = self.getresponse()
        body = response.read()
        if response.status != 200:
            raise HTTPException(f"{path}: {response.status} {body}")


def compare_calls(url, calls, rounds):
    """Time each path in `calls` at `url` against the equivalent call, as the best of `rounds`."""
    # A new revision in each request bypasses the server's query cache.
    revisions = itertools.count(-1, -1)

    def send_request(path):
        # The server would close an idle connection during a slow Python call.
        with closing(ApiConnection(url)) as connection:
            connection.fetch_path(path.format(next(revisions)))

    for path, call in calls.items():
        http_seconds, python_seconds = time_best_runs(
            partial(send_request, path), call, rounds=rounds
        )
        name = re.sub(r".revision={}|.limit=\d+", "", path.replace(BRAND_PALETTE, "PALETTE"))
        name = re.sub(r"/\d+", "/ID", name)
        print_result(
            f"`{name}`",
            1000 * http_seconds,
            " ms",
            detail=f"{1000 * python_seconds:.1f} ms in Python",
        )


def compare_queries(catalog, url):
    image, brand_palette = catalog.list(limit=1)[0], Palette.parse(BRAND_PALETTE)
    middle_offset, limit_parameter = catalog.count() // 2, f"limit={MATCH_LIMIT}"

    catalog.load_groups(12)

    def prepare_listing(*sort, **options):
        return lambda: [*catalog.list(*sort, limit=PAGE_SIZE, **options)]

    def prepare_similar(query, **options):
        return lambda: catalog.similar(query, MATCH_LIMIT, **options)

    def prepare_search(*terms):
        return lambda: catalog.search(terms, MATCH_LIMIT)

    fast_calls = {
        "status": catalog.count,
        f"images?offset={middle_offset}&revision={{}}": prepare_listing(offset=middle_offset),
        "images?has=blue&mood=vivid&revision={}": prepare_listing(has="blue", mood="vivid"),
        "images?shape=landscape&since=2015&revision={}": prepare_listing(
            shape="landscape", since=2015
        ),
        f"images/{image.id}": lambda: catalog.copies(catalog.image(image.id)),
        f"images/{image.id}/similar?{limit_parameter}": prepare_similar(image),
        f"images/{image.id}/similar?colors_only=true&{limit_parameter}": prepare_similar(
            image, colors_only=True
        ),
        f"palettes/{BRAND_PALETTE}/similar?{limit_parameter}": prepare_similar(brand_palette),
        f"palettes/{BRAND_PALETTE}/similar?farthest=true&{limit_parameter}": prepare_similar(
            brand_palette, farthest=True
        ),
        f"search?term=red&{limit_parameter}": prepare_search("red"),
        f"search?term=blue@top&term=green@bottom&{limit_parameter}": prepare_search(
            "blue@top", "green@bottom"
        ),
        f"search?term=pastel&term=pink&{limit_parameter}": prepare_search("pastel", "pink"),
    }
    slow_calls = {
        f"search?term=red&distinct=true&{limit_parameter}": lambda: catalog.search(
            "red", MATCH_LIMIT, distinct=True
        ),
        "images?sort=taken&revision={}": prepare_listing("taken"),
        "images?sort=rainbow&revision={}": prepare_listing("rainbow"),
        "wall?revision={}": lambda: [[*row] for row in catalog.list().wall(63, TILE_COUNT)],
        "groups?k=12&revision={}": lambda: catalog.load_groups(12),  # The groups are saved.
    }
    print_heading(f"A JSON query by HTTP, on {catalog.count():,} images")
    compare_calls(url, fast_calls, rounds=5)
    compare_calls(url, slow_calls, rounds=2)


def compare_files(url, images):
    def write_zip_directly():
        with zipfile.ZipFile(io.BytesIO(), "w") as archive:
            for image in images:
                archive.write(image)

    image = images[0]
    calls = {
        f"images/{image.id}/preview?k=16": lambda: quantize(image, 16),
        f"images/{image.id}/preview?k=16&subject=true": lambda: quantize(image, 16, subject=True),
        "images?download=zip": write_zip_directly,
    }
    print_heading(f"Files by HTTP; the zip holds {len(images):,} images")
    compare_calls(url, calls, rounds=3)


def generate_session_requests(rng, images):
    """Yield the (path, request body) pairs of one random browsing session over `images`."""
    sort, image = rng.choice(["path", "rainbow", "lightness"]), rng.choice(images)
    yield "status", None
    yield f"images?sort={sort}&offset={rng.randrange(len(images))}", None
    yield f"images?color={rng.choice(['red', 'green', 'blue', 'brown', 'gray'])}", None
    yield f"images/{image.id}/similar?limit={MATCH_LIMIT}", None
    yield f"search?term=%23{rng.randbytes(3).hex()}&limit={MATCH_LIMIT}", None
    yield f"groups?k={rng.choice([6, 12, 24])}", None
    yield f"palettes/{rng.randbytes(3).hex()}-{rng.randbytes(3).hex()}/similar", None
    yield (
        "tiles?" + "&".join(f"id={sampled_image.id}" for sampled_image in rng.sample(images, 24)),
        None,
    )
    yield from (
        (f"images/{sampled_image.id}/thumbnail", None) for sampled_image in rng.sample(images, 6)
    )
    yield f"images/{image.id}/preview?k={rng.choice([2, 5, 16, 64])}", None
    yield "palettes", Path(image).read_bytes()


def run_client(seed, url, images, deadline):
    """Send random sessions of requests to `url` until `deadline`.

    Return the latencies in seconds and the errors.
    """
    rng, latencies, errors = random.Random(seed), [], []
    with closing(ApiConnection(url)) as connection:
        while time.monotonic() < deadline:
            for path, upload in generate_session_requests(rng, images):
                start = time.perf_counter()
                try:
                    connection.fetch_path(path, upload)
                except (HTTPException, OSError) as error:
                    errors.append(error)
                    connection.close()
                latencies.append(time.perf_counter() - start)
    return latencies, errors


def read_rss_megabytes(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def run_load_test(url, pid, images):
    deadline, rss_samples = time.monotonic() + LOAD_TEST_SECONDS, []
    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        client_futures = [
            pool.submit(run_client, seed, url, images, deadline) for seed in range(CLIENT_COUNT)
        ]
        for _ in range(LOAD_TEST_SECONDS):
            time.sleep(1)
            rss_samples.append(read_rss_megabytes(pid))
    latencies = [seconds for client in client_futures for seconds in client.result()[0]]
    errors = [error for client in client_futures for error in client.result()[1]]
    quarter_seconds = LOAD_TEST_SECONDS // 4
    early_rss, late_rss = (
        statistics.mean(rss_samples[quarter_seconds : 2 * quarter_seconds]),
        statistics.mean(rss_samples[-quarter_seconds:]),
    )

    print_heading(f"{CLIENT_COUNT} clients at once for {LOAD_TEST_SECONDS} s")
    detail = f"of {len(latencies):,} requests" + (f"; the first: {errors[0]}" if errors else "")
    print_result("Errors", len(errors), "", maximum=0, detail=detail)
    detail = f"{late_rss:.0f} MB over {early_rss:.0f} MB; the peak was {max(rss_samples):.0f} MB"
    print_result(
        "Memory in the last quarter over the second",
        late_rss / early_rss,
        maximum=1.1,
        detail=detail,
    )
    detail = f"99% within {1000 * statistics.quantiles(latencies, n=100)[-1]:.0f} ms"
    print_result("Median latency", 1000 * statistics.median(latencies), " ms", detail=detail)


def main():
    data_directory = parse_data_directory(__doc__)
    with tempfile.TemporaryDirectory() as temporary_directory:
        for image_count in CATALOG_SIZES:
            db = build_synthetic_catalog(data_directory, image_count)
            with Catalog.open(db) as catalog, run_server(db, temporary_directory) as (url, _):
                compare_queries(catalog, url)
        # Thumbnails and previews need files that exist.
        db = Path(temporary_directory, "photos.db")
        with Catalog.open(db) as catalog, run_server(db, temporary_directory) as (url, pid):
            catalog.index(data_directory / "wang")
            images = [*catalog.list()]
            compare_files(url, images)
            run_load_test(url, pid, images)


if __name__ == "__main__":
    main()
