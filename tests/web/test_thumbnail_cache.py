import os
import random
import stat

import pytest

from colorcat.web.thumbnail_cache import DiskCache

MAX_BYTES = 400_000


def test_disk_cache_never_exceeds_max_bytes(tmp_path):
    cache, rng = DiskCache(tmp_path, MAX_BYTES), random.Random(0)
    used_bytes = []
    for index in range(200):
        cache.put(str(index), bytes(rng.choice([10, 5000, 30_000, 2 * MAX_BYTES])))
        used_bytes.append(sum(file.stat().st_size for file in tmp_path.iterdir()))
    assert MAX_BYTES / 2 < max(used_bytes) <= MAX_BYTES


def test_disk_cache_evicts_least_recently_used_entry(tmp_path):
    cache = DiskCache(tmp_path, MAX_BYTES)
    for mtime, key in enumerate(["used again", "unused"]):
        cache.put(key, b"early")
        os.utime(tmp_path / key, (mtime, mtime))
    for index in range(10):
        cache.put(f"filler {index}", bytes(30_000))
        os.utime(tmp_path / f"filler {index}", (10, 10))
    assert cache.get("used again") == b"early"
    for index in range(6):
        cache.put(f"late {index}", bytes(30_000))
    assert cache.get("used again") == b"early"
    assert cache.get("unused") is None


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
@pytest.mark.parametrize("directory_exists", [False, True])
def test_disk_cache_directory_is_private(tmp_path, directory_exists):
    if directory_exists:
        (tmp_path / "cache").mkdir(mode=0o755)
    DiskCache(tmp_path / "cache").put("key", b"data")
    assert stat.S_IMODE((tmp_path / "cache").stat().st_mode) == 0o700


def test_disk_cache_misses_if_directory_cannot_be_created(tmp_path):
    (tmp_path / "file").touch()
    cache = DiskCache(tmp_path / "file" / "cache")
    cache.put("key", b"data")
    assert cache.get("key") is None
