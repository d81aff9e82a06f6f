"""`Images`, the lazy sequence that listings and clusters return."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, overload
lazy from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from colorcat.api.validation import validate_integer
from colorcat.array_types import Float32Array, IndexArray
from colorcat.errors import CatalogError
from colorcat.palette import Palette, validate_k
from colorcat.storage.image_repository import ImageRepository
from colorcat.storage.records import CatalogImage, ImageTable
lazy from colorcat.api.arrow import build_arrow_table
lazy from colorcat.clustering.blending import merge_palettes
lazy from colorcat.retrieval.mosaic import compute_mosaic_layout, find_representatives
lazy from colorcat.retrieval.nearest_neighbors import DISTANCE_SCALE
lazy from colorcat.retrieval.sorting import ColorStatistics, compute_color_statistics

MAX_TILE_COUNT = 10_000

_IMAGES_PER_BATCH = 1000  # Larger batches exceed the CPU cache, and were slower.
_MAX_BLENDED_IMAGES = 600


class Images(Sequence[CatalogImage]):
    """A lazy sequence of cataloged images in a fixed order. `len` and slicing read no records.

    Iteration skips the images that have been pruned since the query.
    """

    def __init__(self, repository: ImageRepository, ids: IndexArray) -> None:
        self.ids = ids
        self._repository = repository

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, index: int) -> CatalogImage: ...
    @overload
    def __getitem__(self, index: slice) -> Images: ...
    def __getitem__(self, index: int | slice) -> CatalogImage | Images:
        if isinstance(index, slice):
            return self._replace_ids(self.ids[index])
        if images := self._repository.read_images([self.ids[index]]):
            return images[0]
        raise CatalogError(f"the image at index {index} has been pruned; repeat the query")

    def __iter__(self) -> Iterator[CatalogImage]:
        for ids in self._iter_id_batches():
            yield from self._repository.read_images(ids)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Images):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other, strict=False))

    def __repr__(self) -> str:
        return f"<{len(self):,} cataloged images>"

    def concatenate(self, *others: Images) -> Images:
        """Return these images followed by `others`, which are from the same catalog."""
        return self._replace_ids(np.concatenate([images.ids for images in (self, *others)]))

    def paths(self) -> Iterator[str]:
        """Yield each image's path, which is faster than reading complete image records."""
        for ids in self._iter_id_batches():
            yield from self._repository.read_paths(ids)

    def iter_tables(self) -> Iterator[ImageTable]:
        """Yield the images as columnar tables of at most _IMAGES_PER_BATCH rows."""
        return map(self._repository.read_table, self._iter_id_batches())

    def prefetch_tables(self) -> Iterator[ImageTable]:
        """Yield the tables of `iter_tables`, read ahead by a thread outside any snapshot."""
        with ThreadPoolExecutor(1) as executor:  # SQLite releases the GIL for a whole table.
            yield from executor.map(
                self._repository.read_table, self._iter_id_batches(), buffersize=2
            )

    def to_arrow(self) -> Any:
        """Return a pyarrow.Table with one row per image.

        Raises:
            MissingExtraError: The `arrow` extra is not installed.
        """
        return build_arrow_table(self.iter_tables() if self else [ImageTable.from_images([])])

    def vectors(self, *, subject: bool = False) -> Float32Array:
        """Return the vectors whose Euclidean distances `Catalog.similar` reports.

        Args:
            subject: If True, the vectors describe only each image's subject.

        Returns:
            An array with one row per image.

        Raises:
            CatalogError: The catalog has been rebuilt with fewer images since the query.
        """
        quantized_vectors = self._read_rows("subject_vector" if subject else "vector")
        return quantized_vectors.astype(np.float32) / np.float32(DISTANCE_SCALE)

    def folders(self) -> dict[str, int]:
        """Return the number of images in each directory, by path, largest count first."""
        image_counts = np.bincount(self._read_rows("folder"))
        directory_ids = np.flatnonzero(image_counts)
        paths = self._repository.read_directory_paths(directory_ids)
        path_counts = [
            (path, image_count)
            for path, image_count in zip(paths, image_counts[directory_ids].tolist(), strict=True)
            if path is not None  # The directory has not been pruned since the query.
        ]
        return dict(sorted(path_counts, key=lambda pair: (-pair[1], pair[0])))

    def blend(self, k: int = 8, *, subject: bool = False) -> Palette:
        """Return the joint palette of an evenly spaced sample of the images.

        Args:
            k: The maximum number of colors.
            subject: If True, only each image's subject counts.
        """
        validate_k(k)
        sampled_ids = self.ids[:: 1 + len(self) // _MAX_BLENDED_IMAGES]
        return merge_palettes(self._repository.read_palettes(sampled_ids), k, subject=subject)

    def get_dates(self) -> NDArray[np.datetime64]:
        """Return each image's capture time, or its file's mtime if it has none, or else NaT."""
        return self._read_rows("date").astype("datetime64[s]")

    def sort_newest_first(self) -> Images:
        """Return the images by descending `get_dates`. The sort is stable, and NaT comes last."""
        # Bitwise NOT reverses the order of integers, and does not overflow for NO_DATE.
        return self._replace_ids(self.ids[np.argsort(~self._read_rows("date"), kind="stable")])

    def wall(self, columns: int = 50, max_tiles: int = MAX_TILE_COUNT) -> list[Images]:
        """Arrange the images as a mosaic in which neighbors have similar colors.

        Args:
            columns: The number of tiles in a row.
            max_tiles: If there are more images than this, the mosaic shows an even sample, and
                `behind` returns the images that a tile represents.

        Returns:
            The rows from top to bottom. Only the last can be shorter than `columns`.

        Raises:
            InvalidValueError: `columns` or `max_tiles` is not a positive integer.
        """
        validate_integer("columns", columns, required=True)
        validate_integer("max_tiles", max_tiles, required=True)
        layout = compute_mosaic_layout(self._compute_color_statistics(), columns, max_tiles)
        tiles = self._replace_ids(self.ids[layout])
        return [tiles[start : start + columns] for start in range(0, len(tiles), columns)]

    def behind(
        self, tiles: Iterable[CatalogImage | int], max_tiles: int = MAX_TILE_COUNT
    ) -> Images:
        """Return the images that `tiles` represent in the mosaic, including the tiles themselves.

        Args:
            tiles: Images from the result of `wall`, or their ids.
            max_tiles: The value that was passed to `wall`.

        Raises:
            InvalidValueError: `max_tiles` is not a positive integer.
        """
        tile_ids = [tile.id if isinstance(tile, CatalogImage) else tile for tile in tiles]
        return self._replace_ids(self.ids[np.isin(self._find_tile_ids(max_tiles), tile_ids)])

    def find_tile_id(self, image_id: int, max_tiles: int = MAX_TILE_COUNT) -> int | None:
        """Return the id of the tile that represents `image_id` among at most `max_tiles` tiles.

        The result is None if `image_id` is not in this sequence.
        """
        if image_id not in self.ids:
            return None
        return int(self._find_tile_ids(max_tiles)[self.ids == image_id][0])

    def _find_tile_ids(self, max_tiles: int) -> IndexArray:
        validate_integer("max_tiles", max_tiles, required=True)
        return self.ids[find_representatives(self._compute_color_statistics(), max_tiles)]

    def _compute_color_statistics(self) -> ColorStatistics:
        with self._repository.open_snapshot():
            bin_ids, weights = self._read_rows("codes"), self._read_rows("shares")
        return compute_color_statistics(bin_ids, weights)

    def _read_rows(self, name: str) -> NDArray[Any]:
        return self._repository.read_rows(name, self.ids)

    def _replace_ids(self, ids: IndexArray) -> Images:
        return Images(self._repository, ids)

    def _iter_id_batches(self) -> Iterator[IndexArray]:
        for start in range(0, len(self), _IMAGES_PER_BATCH):
            yield self.ids[start : start + _IMAGES_PER_BATCH]
