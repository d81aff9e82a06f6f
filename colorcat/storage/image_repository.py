"""Read access to a catalog's images, for queries."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import fsdecode
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sqlalchemy import LargeBinary, cast, func, select

from colorcat.array_types import BoolArray, Column, IndexArray, Int64Array
from colorcat.enums import DEFAULT_K, decode_moods
from colorcat.palette import SWATCH_DTYPE, PaletteBatch
from colorcat.sources.locations import prefix_to_directory, redact_credentials
from colorcat.storage.cluster_repository import ClusterRepository
from colorcat.storage.column_cache import ColumnCache, StaleResultError
from colorcat.storage.column_store import Columns
from colorcat.storage.database import Database, Snapshot
from colorcat.storage.driver import PreparedStatement
from colorcat.storage.metadata_repository import MetadataRepository
from colorcat.storage.records import CatalogImage, Failure, ImageTable
from colorcat.storage.schema import (
    CAPTURE_TIME,
    FILE_LOCATION,
    IS_ACTIVE,
    REQUESTED_IDS,
    TONES_BY_CODE,
    FileState,
    analyses,
    decode_color_names,
    directories,
    files,
    read_failures,
)
from colorcat.storage.status import read_status
lazy from colorcat.storage.duplicates import iter_duplicate_groups, list_duplicate_groups
lazy from colorcat.storage.file_repository import FileRepository, StoredImage
lazy from colorcat.storage.path_order import (
    find_first_ids,
    read_packed_directories,
    sort_ids_by_path,
)

_MAX_ROWS_PER_READ = 20_000  # A longer read would delay the writer's commits.
_MAX_PARTIAL_SORT_SIZE = 1000  # A higher limit suggests paging, so all paths are sorted and cached.

_FILES_BY_ID = REQUESTED_IDS.outerjoin(files, files.c.id == REQUESTED_IDS.c.value)
_ANALYSES_BY_ID = _FILES_BY_ID.outerjoin(analyses)
# A listing executes these statements for all images. _SELECT_TABLE returns a single row with one
# aggregate per column, which is faster than fetching one row per image.
_SELECT_TABLE = PreparedStatement(
    select(
        cast(func.group_concat(directories.c.prefix.op("||")(files.c.name), "\0"), LargeBinary),
        cast(func.group_concat(analyses.c.palette, ""), LargeBinary),
        func.group_concat(func.hex(analyses.c.content_hash)),
        *map(func.json_group_array, [files.c.id, func.length(analyses.c.palette), CAPTURE_TIME]),
        *map(func.json_group_array, analyses.c["width", "height", "transparent"]),
        *map(func.json_group_array, analyses.c["tone", "color_names", "moods"]),
    )
    .select_from(_ANALYSES_BY_ID.outerjoin(directories))
    .where(func.typeof(files.c.id) != "null")  # IS NOT NULL would let SQLite reorder the joins.
)
_SELECT_LAYOUTS = PreparedStatement(
    select(files.c.id, analyses.c.layout).select_from(_ANALYSES_BY_ID)
)
_SELECT_PALETTES = PreparedStatement(select(analyses.c.palette).select_from(_ANALYSES_BY_ID))
_SELECT_LOCATIONS = PreparedStatement(
    select(files.c.id, FILE_LOCATION).select_from(_FILES_BY_ID.outerjoin(directories))
)
_SELECT_PREFIXES = PreparedStatement(
    select(directories.c.id, directories.c.prefix).outerjoin_from(
        REQUESTED_IDS, directories, directories.c.id == REQUESTED_IDS.c.value
    )
)


class ImageRepository:
    """The images of the catalog at `path`. Any number of threads may read concurrently.

    Methods that take `ids` keep the order of `ids`, and by default omit unknown ids.
    Inside `open_snapshot`, the image ids that a method finds are valid indices of the columns.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.database = Database(Path(path))
        self.clusters = ClusterRepository(self.database)
        self.metadata = MetadataRepository(self.database)
        self._column_cache = ColumnCache(self.database)
        self._path_order_cache: dict[int, Int64Array] = {}  # one entry, by image generation

    def close(self) -> None:
        """Close the connections. A later read reconnects."""
        self.database.close()

    @contextmanager
    def open_snapshot(self) -> Iterator[Self]:
        """Run this thread's reads in one Snapshot, which fixes the set of active images."""
        with self.database.open_snapshot() as snapshot:
            self._column_cache.read_column(snapshot, "listed")
            yield self

    def read_column(self, name: str) -> NDArray[Any]:
        """Return the column `name`, whose row i describes image i. Do not modify the array.

        Only the rows that are True in the column `listed` are active images.
        """
        with self.database.open_snapshot() as snapshot:
            return self._column_cache.read_column(snapshot, name)

    def read_columns(self, *names: str) -> Columns:
        """Return `read_column` for each of `names`, from one snapshot."""
        with self.database.open_snapshot():
            return {name: self.read_column(name) for name in names}

    def open_columns(self, *names: str) -> dict[str, Column]:
        """Return the columns `names`, which read rows on demand and need `open_snapshot`."""
        with self.database.open_snapshot() as snapshot:
            return {name: self._column_cache.open_column(snapshot, name) for name in names}

    def read_rows(self, name: str, ids: IndexArray) -> NDArray[Any]:
        """Return the rows `ids` of the column `name`.

        Raises:
            StaleResultError: One of `ids` is out of range, because the catalog was replaced.
        """
        with self.database.open_snapshot() as snapshot:
            if ids.max(initial=0) >= snapshot.row_count:
                raise StaleResultError
            return self._column_cache.open_column(snapshot, name).take(ids, axis=0)

    def read_table(self, ids: ArrayLike) -> ImageTable:
        """Return the images `ids` as columns, in one read. This is faster than `read_images`."""
        with self.database.connect_reader() as connection:
            ids_json = json.dumps(np.asarray(ids, np.int64).tolist())
            row = _SELECT_TABLE.execute(connection, ids=ids_json).fetchone()
        locations, packed_swatches, content_hashes, *json_arrays = row
        if locations is None:
            return ImageTable.from_images([])
        found_ids, palette_sizes, capture_times, widths, heights, *coded_columns = map(
            json.loads, json_arrays
        )
        transparent_flags, tone_codes, color_name_texts, mood_bitmasks = coded_columns
        return ImageTable(
            ids=found_ids,
            paths=_decode_for_display([locations]),
            widths=widths,
            heights=heights,
            palettes=_unpack_palettes(packed_swatches or b"", palette_sizes),
            transparent=list(map(bool, transparent_flags)),
            tones=[TONES_BY_CODE[code] for code in tone_codes],
            contents=content_hashes.lower().split(","),
            color_names=list(map(decode_color_names, color_name_texts)),
            moods=list(map(decode_moods, mood_bitmasks)),
            capture_time_texts=capture_times,
            metadata=self.metadata.read_table(found_ids),
        )

    def read_images(self, ids: ArrayLike) -> list[CatalogImage]:
        """Return a CatalogImage for each of `ids`."""
        with self.database.open_snapshot():  # A layout indexes the palette of the same commit.
            return self.read_table(ids).to_images(dict(self._fetch_rows(_SELECT_LAYOUTS, ids)))

    def read_palettes(self, ids: ArrayLike) -> PaletteBatch:
        """Return the palettes of the images `ids`."""
        palettes = [packed for (packed,) in self._fetch_rows(_SELECT_PALETTES, ids)]
        return _unpack_palettes(b"".join(palettes), map(len, palettes))

    def read_paths(self, ids: ArrayLike) -> list[str]:
        """Return the paths of the images `ids`, with credentials redacted."""
        return _decode_for_display([path for _, path in self._fetch_rows(_SELECT_LOCATIONS, ids)])

    def read_paths_by_id(self, ids: ArrayLike) -> dict[int, str]:
        """Map each of the images `ids` to its path, with credentials redacted."""
        return self._fetch_locations(_SELECT_LOCATIONS, ids)

    def read_directory_paths(self, ids: IndexArray) -> list[str | None]:
        """Return the redacted path of each of the directories `ids`, or None for an unknown id."""
        prefixes = self._fetch_locations(_SELECT_PREFIXES, ids)
        return [prefix_to_directory(prefixes[id]) if id in prefixes else None for id in ids]

    def find_active_image(self, location: str) -> StoredImage | None:
        """Return the active image at the canonical `location`, or None if there is none."""
        with self.database.connect_reader() as connection:
            image, _ = FileRepository(connection).find_entry(location)
        return image if image and image.state == FileState.ACTIVE else None

    def find_image_id(self, location: str) -> int | None:
        """Return the id of the active image at the canonical `location`, or None if absent."""
        with self.database.open_snapshot() as snapshot:
            image = self.find_active_image(location)
            return image.id if image and image.id < snapshot.row_count else None

    def find_directory_ids(self, location: str) -> Int64Array:
        """Return the ids of the directory or archive at `location` and of all subdirectories."""
        with self.database.connect_reader() as connection:
            return np.fromiter(FileRepository(connection).list_directories(location), np.int64)

    def find_copy_ids(self, ids: ArrayLike) -> dict[int, list[int]]:
        """Map each of `ids` to the ids of its duplicate group, excluding the id itself."""
        image_ids: list[int] = np.asarray(ids, np.int64).tolist()
        with self.database.open_snapshot() as snapshot, snapshot.connect() as connection:
            groups = _exclude_new_ids(iter_duplicate_groups(connection, image_ids), snapshot)
            groups_by_id = {member_id: group for group in groups for member_id in group}
        return {
            image_id: [copy_id for copy_id in groups_by_id.get(image_id, ()) if copy_id != image_id]
            for image_id in image_ids
        }

    def get_generation(self) -> int:
        """Return a number that changes with every commit."""
        with self.database.connect_reader() as connection:
            return read_status(connection).generation

    def get_image_generation(self) -> int:
        """Return a number that changes with every commit that affects an image or its metadata."""
        with self.database.connect_reader() as connection:
            status = read_status(connection)
        return max(status.image_generation, status.metadata_generation)

    def get_default_k(self) -> int:
        """Return the k of the newest active image, or DEFAULT_K if there is none."""
        query = select(files.c.k).where(IS_ACTIVE).order_by(files.c.id.desc()).limit(1)
        with self.database.connect_reader() as connection:
            return connection.scalar(query) or DEFAULT_K

    def list_ids_by_path(self) -> Int64Array:
        """Return the ids of the active images in natural path order."""
        with self.open_snapshot():
            is_active = self.read_column("listed")
            with self.database.connect_reader() as connection:
                status = read_status(connection)
                ids = self._path_order_cache.get(status.image_generation)
                packed_directories = read_packed_directories(connection) if ids is None else []
        if ids is None:
            ids = sort_ids_by_path(packed_directories)
            self._path_order_cache = {status.image_generation: ids}
        if status.next_id > len(is_active):  # Images were added after the snapshot timed out.
            ids = ids[ids < len(is_active)]
        return np.asarray(ids[is_active[ids]])

    def list_first_ids_by_path(self, is_selected: BoolArray, limit: int) -> Int64Array:
        """Return the first `limit` ids, in path order, that are True in the mask `is_selected`."""
        if limit <= _MAX_PARTIAL_SORT_SIZE and not self._path_order_cache:
            image_counts = np.bincount(self.read_column("folder")[: len(is_selected)][is_selected])
            directory_ids = set(np.flatnonzero(image_counts).tolist())
            with self.database.connect_reader() as connection:
                return find_first_ids(connection, is_selected, directory_ids, limit)
        ids = self.list_ids_by_path()
        return ids[is_selected[ids]][:limit]

    def list_duplicate_groups(self) -> list[list[int]]:
        """Return the ids of each duplicate group that has two or more files."""
        with self.database.open_snapshot() as snapshot, snapshot.connect() as connection:
            return _exclude_new_ids(list_duplicate_groups(connection), snapshot)

    def list_ids_with_capture_time(self) -> Int64Array:
        """Return the ids of the images that have an embedded or sidecar capture time."""
        query = select(func.json_group_array(files.c.id)).join_from(files, analyses)
        with self.database.connect_reader() as connection:
            ids = connection.execute(query.where(CAPTURE_TIME.is_not(None))).scalar_one()
        return np.array(json.loads(ids), np.int64)

    def list_missing_paths(self) -> list[str]:
        """Return the sorted paths of the images that are missing and not yet pruned."""
        query = select(FILE_LOCATION).join_from(files, directories)
        with self.database.connect_reader() as connection:
            locations = list(connection.scalars(query.where(files.c.state == FileState.MISSING)))
        return sorted(_decode_for_display(locations))

    def list_failures(self) -> list[Failure]:
        """Return the files whose last read failed, sorted by path."""
        query = select(directories.c.prefix, read_failures.c.name, read_failures.c.reason)
        query = query.join(read_failures).where(read_failures.c.reason.is_not(None))
        with self.database.connect_reader() as connection:
            rows = connection.execute(query).all()
        return sorted(
            Failure(redact_credentials(row.prefix + row.name), row.reason) for row in rows
        )

    def _fetch_locations(self, statement: PreparedStatement, ids: ArrayLike) -> dict[int, str]:
        """Return the redacted locations by id. `statement` selects an id and a location."""
        locations = dict(self._fetch_rows(statement, ids))
        return dict(zip(locations, _decode_for_display(list(locations.values())), strict=True))

    def _fetch_rows(self, statement: PreparedStatement, ids: ArrayLike) -> list[tuple[Any, ...]]:
        """Return the rows of `statement` for `ids`, dropping the all-NULL rows of unknown ids."""
        ids = np.asarray(ids, np.int64)
        rows = []
        for start in range(0, len(ids), _MAX_ROWS_PER_READ):
            ids_json = json.dumps(ids[start : start + _MAX_ROWS_PER_READ].tolist())
            with self.database.connect_reader() as connection:
                rows += statement.execute(connection, ids=ids_json).fetchall()
        return [row for row in rows if row[0] is not None]


def _exclude_new_ids(groups: Iterable[list[int]], snapshot: Snapshot) -> list[list[int]]:
    """Return `groups` without the ids that are newer than `snapshot`, omitting single ids."""
    old_groups = ([id for id in group if id < snapshot.row_count] for group in groups)
    return [group for group in old_groups if len(group) > 1]


def _unpack_palettes(packed_swatches: bytes, byte_counts: Iterable[int]) -> PaletteBatch:
    offsets = np.cumsum([0, *byte_counts], dtype=np.int64) // SWATCH_DTYPE.itemsize
    return PaletteBatch(np.frombuffer(packed_swatches, SWATCH_DTYPE), offsets)


def _decode_for_display(locations: list[bytes]) -> list[str]:
    """Decode `locations` in bulk, and redact the credentials of URLs."""
    joined_locations = fsdecode(b"\0".join(locations))
    decoded_locations = joined_locations.split("\0") if locations else []
    has_url = "://" in joined_locations
    return list(map(redact_credentials, decoded_locations)) if has_url else decoded_locations
