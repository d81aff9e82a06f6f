"""Thumbnails cached by content hash in a private directory of bounded size."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from colorcat._utils.atomic_write import write_atomically
from colorcat.api.catalog import Catalog
from colorcat.errors import ColorcatError
from colorcat.export.thumbnails import compute_fill_size, encode_thumbnail, load_thumbnail
from colorcat.storage.records import CatalogImage

MAX_CACHE_BYTES = 512 * 2**20
_BLOCK_SIZE = 4096  # the minimum disk usage of a file, in bytes


class Thumbnail(NamedTuple):
    """An encoded thumbnail."""

    content: bytes
    is_cacheable: bool  # False if the file has changed since it was indexed


class ThumbnailCache:
    """Renders thumbnails on demand. Caches a thumbnail only if the file matches the catalog."""

    def __init__(self, catalog: Catalog, disk_cache: DiskCache) -> None:
        self._catalog = catalog
        self._disk_cache = disk_cache

    def get_thumbnail(self, image: CatalogImage, tile_size: int) -> Thumbnail:
        """Return a thumbnail of `image` that fills a square of `tile_size` pixels.

        Raises:
            UnreadableImageError: The thumbnail is not cached and the file cannot be read.
        """
        cache_key = get_thumbnail_key(image, tile_size)
        has_changed = self._catalog.has_changed(image)
        if not has_changed and (thumbnail_bytes := self._disk_cache.get(cache_key)):
            return Thumbnail(thumbnail_bytes, is_cacheable=True)
        thumbnail_bytes = encode_thumbnail(
            load_thumbnail(image, compute_fill_size(image, tile_size))
        )
        # Check again, since the file may have been modified during the read.
        if has_changed or self._catalog.has_changed(image):
            return Thumbnail(thumbnail_bytes, is_cacheable=False)
        self._disk_cache.put(cache_key, thumbnail_bytes)
        return Thumbnail(thumbnail_bytes, is_cacheable=True)


def get_thumbnail_key(image: CatalogImage, tile_size: int) -> str:
    """Return the cache key and ETag for `image`, built from the content hash and `tile_size`."""
    return f"{image.content}-{compute_fill_size(image, tile_size)}"


class DiskCache:
    """An LRU cache with one file per key. I/O errors are treated as cache misses."""

    def __init__(self, directory: Path, max_bytes: int = MAX_CACHE_BYTES) -> None:
        self._directory = directory
        self._max_bytes = max_bytes
        self._free_bytes = 0  # the capacity that remains until the next eviction
        self._lock = threading.Lock()

    def get(self, key: str) -> bytes | None:
        """Return the bytes stored under `key`, or None on a miss."""
        with suppress(OSError):
            os.utime(self._directory / key)
            return (self._directory / key).read_bytes() or None  # empty after a power loss
        return None

    def put(self, key: str, content: bytes) -> None:
        """Store `content` under `key`, evicting the least recently used entries if necessary."""
        with self._lock, suppress(OSError, ColorcatError):
            self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            allocated_bytes = _round_up_to_blocks(len(content))
            if allocated_bytes > self._free_bytes:
                self._evict_entries()
            if allocated_bytes <= self._free_bytes:
                self._free_bytes -= allocated_bytes
                write_atomically(self._directory / key, content)

    def _evict_entries(self) -> None:
        """Delete LRU entries, written by any server, until 10% of `_max_bytes` is free."""
        self._directory.chmod(0o700)
        self._free_bytes = self._max_bytes // 10
        entries = [(entry.stat(), entry.path) for entry in os.scandir(self._directory)]
        used_bytes = self._free_bytes
        for stat_result, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            used_bytes += _round_up_to_blocks(stat_result.st_size)
            if used_bytes > self._max_bytes:
                Path(path).unlink(missing_ok=True)


def _round_up_to_blocks(byte_count: int) -> int:
    return -(-byte_count // _BLOCK_SIZE) * _BLOCK_SIZE
