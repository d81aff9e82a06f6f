import io

import numpy as np

from colorcat.workers.hashing import compute_content_hash


def test_compute_content_hash_samples_large_raw_file():
    class CountingFile(io.BytesIO):
        bytes_read = 0

        def read(self, size):
            self.bytes_read += size
            return super().read(size)

    file_bytes = np.random.default_rng(0).bytes(50_000_000)
    file = CountingFile(file_bytes)
    content_hash = compute_content_hash(file, "a.NEF", len(file_bytes))

    assert file.bytes_read < 1_000_000
    assert (
        compute_content_hash(io.BytesIO(file_bytes[:-1] + b"x"), "a.NEF", len(file_bytes))
        != content_hash
    )
