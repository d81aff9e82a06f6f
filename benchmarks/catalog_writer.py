"""Catalogs of synthetic file records, written by the product's writer."""

from collections.abc import Iterable
from contextlib import closing
from datetime import datetime, timedelta
from itertools import count, islice
from pathlib import Path

from xxhash import xxh3_128_digest

from colorcat.analysis.color_naming.classifier import predict_color_names
from colorcat.analysis.result import Analysis
from colorcat.enums import DEFAULT_K
from colorcat.indexing.processor import MAX_FILES_PER_COMMIT
from colorcat.palette import Palette, PaletteBatch
from colorcat.sources.fingerprint import FileFingerprint
from colorcat.storage.feature_rows import add_features
from colorcat.storage.image_repository import ImageRepository
from colorcat.storage.records import ImageFile
from colorcat.storage.writer import open_writer

FILES_PER_DIRECTORY = 1000


def write_catalog(db: Path, palettes: Iterable[Palette], *, start: int = 0) -> None:
    """Add a record for each of `palettes` to `db`, numbered from `start`.

    Record n has the id n + 1 and the path `/photos/<n // 1000>/IMG_<n>.jpg`.
    """
    palette_iterator, repository = iter(palettes), ImageRepository(db)
    repository.database.open(create=True)
    with closing(repository), open_writer(repository) as writer:
        while batch := list(islice(palette_iterator, MAX_FILES_PER_COMMIT)):
            color_names = predict_color_names(PaletteBatch.from_palettes(batch))
            images = list(map(_make_image_file, count(start), batch, color_names))
            writer.save_images(add_features(images))
            start += len(batch)


def _make_image_file(index: int, palette: Palette, color_names: tuple) -> ImageFile:
    path = f"/photos/{index // FILES_PER_DIRECTORY:04}/IMG_{index:07}.jpg"
    timestamp_ns = 1_700_000_000_123_456_789 + index
    content_hash = xxh3_128_digest(path.encode())
    # Each half of a row of the layout has one of the heavier swatches.
    layout = bytes(
        min(byte % 16, byte // 16) % len(palette) for byte in content_hash for _ in range(4)
    )
    dimensions = (4000, 3000) if index % 4 else (3000, 4000)
    capture_time = datetime(2010, 1, 1) + timedelta(minutes=7 * index)
    analysis = Analysis(palette, *dimensions, False, color_names, layout, capture_time)
    fingerprint = FileFingerprint(3_000_000, timestamp_ns, timestamp_ns, 10_000_000 + index)
    return ImageFile(path, fingerprint, content_hash, DEFAULT_K, analysis)
