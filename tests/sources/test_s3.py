import pytest
from aiohttp import ClientPayloadError
from s3fs import S3FileSystem

from colorcat.sources import remote
from colorcat.sources.fingerprint import SourceType
from colorcat.sources.opening import get_source_type, open_location
from tests.support.s3 import run_mock_s3
from tests.support.sources import encode_png, get_counts, walk_directory, write_zip

KEYS = ["a.png", "a.png/b.png", "x//c.png", "/d.png", "./e.png", "x/../f.png", "x", "x/g.png"]


@pytest.fixture
def upload():
    with run_mock_s3() as client:
        yield lambda key, content: client.put_object(Bucket="bucket", Key=key, Body=content)


def test_bucket_walker_lists_keys_that_are_not_valid_paths(upload):
    for number, key in enumerate(KEYS):
        upload(f"set/{key}", encode_png(number))
    upload("set", b"a key that is also a prefix")

    assert get_source_type("s3://bucket/set") == SourceType.DIRECTORY
    assert {url: open_location(url).read() for url in walk_directory("s3://bucket/set")[1]} == {
        f"s3://bucket/set/{key}": encode_png(number) for number, key in enumerate(KEYS)
    }


def test_index_counts_every_s3_key(upload, catalog):
    extra_objects = {
        "notes": b"text",
        "._a.png": b"x",
        "odd/": b"x",
        "cut.png": b"\x89PNG",
        "made/": b"",
    }
    for key, content in (
        {key: encode_png(number) for number, key in enumerate(KEYS)} | extra_objects
    ).items():
        upload(f"set/{key}", content)

    assert get_counts(catalog.index("s3://bucket/set", jobs=1)) == (len(KEYS), 3, 1)
    assert catalog.index().unchanged == len(KEYS)


@pytest.mark.parametrize("name", ["a.png", "a.zip!/a.png"])
def test_open_location_retries_interrupted_download(upload, tmp_path, monkeypatch, name):
    upload("a.png", encode_png(1))
    write_zip(tmp_path / "a.zip", [("a.png", encode_png(1))])
    upload("a.zip", (tmp_path / "a.zip").read_bytes())
    original_cat_file, pending_errors = S3FileSystem._cat_file, [ClientPayloadError()] * 2

    async def fail_then_read(*arguments, **options):
        if pending_errors:
            raise pending_errors.pop()
        return await original_cat_file(*arguments, **options)

    monkeypatch.setattr(remote, "RETRY_DELAYS_SECONDS", (0, 0, 0))
    monkeypatch.setattr(S3FileSystem, "_cat_file", fail_then_read)
    assert (open_location(f"s3://bucket/{name}").read(), pending_errors) == (encode_png(1), [])
