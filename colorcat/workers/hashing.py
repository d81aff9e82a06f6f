"""The content hash, which identifies copies of a file."""

from typing import BinaryIO

from xxhash import xxh3_128

from colorcat.imaging.formats import has_raw_extension

# Catalogs store the hashes, so these values must not change. Sizes are in bytes.
MIN_SAMPLED_FILE_SIZE = 4 * 2**20
_CHUNK_SIZE = 2**18
_SAMPLE_COUNT = 64
_SAMPLE_SIZE = 2**13


def is_hash_sampled(location: str, size: int) -> bool:
    """Return True if the hash of the `size`-byte file at `location` covers only samples.

    Sampling is safe only for camera RAW: two exposures differ in their headers and in every row of
    sensor noise. Two scans or drawings may differ in one small area, so they are hashed in full.
    """
    return size >= MIN_SAMPLED_FILE_SIZE and has_raw_extension(location)


def compute_content_hash(file: BinaryIO, location: str, size: int) -> bytes:
    """Return the 16-byte hash of the seekable `file`, given its `location` and `size` in bytes."""
    hasher = xxh3_128()
    file.seek(0)
    if is_hash_sampled(location, size):
        hasher.update(size.to_bytes(8) + file.read(_CHUNK_SIZE))
        for sample_number in range(1, _SAMPLE_COUNT + 1):
            file.seek(size * sample_number // _SAMPLE_COUNT - _SAMPLE_SIZE)
            hasher.update(file.read(_SAMPLE_SIZE))
    else:
        while chunk := file.read(_CHUNK_SIZE):
            hasher.update(chunk)
    return hasher.digest()
