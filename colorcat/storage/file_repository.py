"""Read access to a catalog's roots and file records, for scans."""

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache
from os import fsdecode, fsencode
from typing import Any, NamedTuple

from sqlalchemy import Connection, LargeBinary, and_, bindparam, exists, select
from xxhash import xxh32_hexdigest

from colorcat.analysis.result import Analysis
from colorcat.imaging.formats import get_decoder_version
from colorcat.palette import ALGORITHM_VERSION
from colorcat.sources.fingerprint import FileFingerprint, SourceType
from colorcat.sources.locations import directory_to_prefix, split_location
from colorcat.storage.driver import PreparedStatement
from colorcat.storage.metadata import has_metadata, read_keys
from colorcat.storage.records import ReadFailure, Root
from colorcat.storage.schema import (
    ANALYSIS_COLUMNS,
    FILE_FINGERPRINT_COLUMNS,
    FILE_LOCATION,
    IS_ACTIVE,
    FileState,
    analyses,
    catalog,
    directories,
    files,
    read_failures,
    roots,
    signatures,
)

_MAX_NAME = b"\xff" * 256  # sorts after every file name

_HAS_PREFIX = directories.c.prefix == bindparam("prefix")
_IS_IN_CONTAINER = and_(
    directories.c.prefix >= bindparam("start"), directories.c.prefix < bindparam("stop")
)
_NAME_BOUNDS = bindparam("min_name", type_=LargeBinary), bindparam("max_name", type_=LargeBinary)
_HAS_CONTENT_HASH = analyses.c.content_hash == bindparam("content_hash")
_FILES_WITH_DIRECTORIES = files.join(directories)
_IMAGES_QUERY = select(
    files.c.id, FILE_LOCATION, files.c.state, files.c.algorithm_version, *FILE_FINGERPRINT_COLUMNS
).select_from(_FILES_WITH_DIRECTORIES)
_FAILURES_QUERY = select(
    directories.c.prefix,
    *read_failures.c["name", "reason", "is_permanent", "decoder_signature"],
    *read_failures.c[FileFingerprint._fields],
).join_from(read_failures, directories)
_SELECT_ANALYSIS = (
    select(*ANALYSIS_COLUMNS, signatures.c.signature)
    .outerjoin_from(analyses, signatures)
    .where(analyses.c.id == bindparam("id"))
)

# Hot paths: a scan executes these for each file or directory, or fetches a row for each file.
_SELECT_LISTING = PreparedStatement(
    select(*files.c["name", "id", "state", "k", "algorithm_version"], *FILE_FINGERPRINT_COLUMNS)
    .select_from(_FILES_WITH_DIRECTORIES)
    .where(_HAS_PREFIX, files.c.name.between(*_NAME_BOUNDS))
)
_SELECT_LISTING_FAILURES = PreparedStatement(
    _FAILURES_QUERY.where(_HAS_PREFIX, read_failures.c.name.between(*_NAME_BOUNDS))
)
_SELECT_CONTAINER_FAILURES = PreparedStatement(_FAILURES_QUERY.where(_IS_IN_CONTAINER))
_SELECT_CONTAINER_IMAGES = PreparedStatement(_IMAGES_QUERY.where(_IS_IN_CONTAINER))
_SELECT_CONTAINER_DIRECTORIES = PreparedStatement(
    select(*directories.c["id", "prefix"]).where(_IS_IN_CONTAINER)
)
_SELECT_CONTAINER_ACTIVE_IDS = PreparedStatement(
    select(files.c.id).select_from(_FILES_WITH_DIRECTORIES).where(_IS_IN_CONTAINER, IS_ACTIVE)
)
_SELECT_DIRECTORY_IMAGES = PreparedStatement(
    _IMAGES_QUERY.where(files.c.directory_id == bindparam("id"))
)
_SELECT_IMAGE = PreparedStatement(_IMAGES_QUERY.where(files.c.id == bindparam("id")))
_SELECT_COPIES = PreparedStatement(
    _IMAGES_QUERY.where(
        files.c.analysis_id.in_(select(analyses.c.id).where(_HAS_CONTENT_HASH)), IS_ACTIVE
    )
)
_SELECT_ANALYSIS_ID = PreparedStatement(
    select(analyses.c.id).where(
        _HAS_CONTENT_HASH,
        analyses.c.k == bindparam("k"),
        analyses.c.algorithm_version == bindparam("algorithm_version"),
    )
)
_SELECT_HASH_BY_FINGERPRINT = PreparedStatement(
    select(analyses.c.content_hash)
    .join_from(files, analyses)
    .where(*(column == bindparam(column.key) for column in FILE_FINGERPRINT_COLUMNS))
    .where(files.c.state != FileState.UNREADABLE)
)
_SELECT_SIDECARS = PreparedStatement(
    select(*files.c["id", "name", "sidecar_fingerprint"])
    .select_from(_FILES_WITH_DIRECTORIES)
    .where(_HAS_PREFIX, files.c.name.between(*_NAME_BOUNDS), IS_ACTIVE)
)


class FileRow(NamedTuple):
    """An image's row in `files`, as raw SQLite values for fast comparison."""

    id: int
    state: int  # a FileState value
    k: int
    algorithm_version: int
    size: int
    version_token: int
    ctime_ns: int
    inode: int

    @property
    def fingerprint(self) -> FileFingerprint:
        return FileFingerprint(self.size, self.version_token, self.ctime_ns, self.inode)


class StoredImage(NamedTuple):
    """The record of an image's file from the last scan."""

    id: int
    location: str
    state: FileState
    fingerprint: FileFingerprint
    algorithm_version: int


class StoredEntries(NamedTuple):
    """The catalog's records for the file names in a Listing."""

    images: list[FileRow | None]  # in the order of the names
    read_failures: dict[str, ReadFailure]  # by name


class StoredSidecar(NamedTuple):
    """The fingerprint of an image's sidecars from the last scan."""

    image_id: int
    name: str  # of the image
    fingerprint: int | None  # None if the image had no sidecar


@cache
def get_decoder_signature() -> str:
    """Return a hash of the versions that determine whether a file can be decoded."""
    return xxh32_hexdigest(f"{ALGORITHM_VERSION} {get_decoder_version()}".encode())


class FileRepository:
    """Queries on a catalog's roots, file records and analyses, executed on `connection`.

    A `container` is the location of a directory or an archive, and includes its subdirectories.
    A `container` of None selects the entire catalog.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list_roots(self, *, include_single_files: bool = True) -> list[Root]:
        """Return the roots sorted by path. Omit file roots unless `include_single_files`."""
        query = select(roots).order_by(roots.c.path)
        if not include_single_files:
            query = query.where(roots.c.source_type != SourceType.FILE)
        return [Root(*row) for row in self._connection.execute(query)]

    def get_next_id(self) -> int:
        """Return the id of the next image to be inserted."""
        return int(self._connection.execute(select(catalog.c.next_id)).scalar_one())

    def find_entries(self, prefix: str, names: list[str]) -> StoredEntries:
        """Return the images and read failures that are recorded for `names` in `prefix`."""
        encoded_names = fsencode("\0".join(names)).split(b"\0")
        range_parameters = {
            "prefix": fsencode(prefix),
            "min_name": min(encoded_names),
            "max_name": max(encoded_names),
        }
        cursor = _SELECT_LISTING.execute(self._connection, **range_parameters)
        # tuple.__new__ avoids the Python-level call of FileRow._make.
        rows_by_name = {row[0]: tuple.__new__(FileRow, row[1:]) for row in cursor}
        failures = self._iter_failures(_SELECT_LISTING_FAILURES, **range_parameters)
        return StoredEntries(
            list(map(rows_by_name.get, encoded_names)),
            {failure.location.removeprefix(prefix): failure for failure in failures},
        )

    def find_entry(self, location: str) -> tuple[StoredImage | None, ReadFailure | None]:
        """Return the image and the read failure at `location`. Either or both can be None."""
        prefix, name = split_location(location)
        (row,), failures = self.find_entries(prefix, [name])
        failure = next(iter(failures.values()), None)
        if row is None:
            return None, failure
        state = FileState(row.state)
        return StoredImage(row.id, location, state, row.fingerprint, row.algorithm_version), failure

    def contains_location(self, location: str) -> bool:
        """Return True if a recorded file is at or under `location`."""
        return any(self.find_entry(location)) or any(self.list_all_entries(location))

    def list_directories(self, container: str) -> dict[int, str]:
        """Return the prefixes of `container` and of its subdirectories, by directory id."""
        return dict(self.iter_directories(container))

    def iter_directories(self, container: str) -> Iterator[tuple[int, str]]:
        """Yield the id and the prefix of `container` and of each of its subdirectories."""
        prefix_range = _get_prefix_range(container)
        rows = _SELECT_CONTAINER_DIRECTORIES.execute(self._connection, **prefix_range)
        return ((directory_id, fsdecode(prefix)) for directory_id, prefix in rows)

    def find_images(self, ids: Iterable[int]) -> Iterator[StoredImage]:
        """Yield the images with `ids`, in any FileState, omitting deleted images."""
        for image_id in ids:
            yield from self._iter_images(_SELECT_IMAGE, id=image_id)

    def list_images(self, container: str | None = None) -> Iterator[StoredImage]:
        """Yield the images in `container`, in any FileState."""
        return self._iter_images(_SELECT_CONTAINER_IMAGES, **_get_prefix_range(container))

    def list_directory_images(self, directory_id: int) -> Iterator[StoredImage]:
        """Yield the images directly in the directory `directory_id`, in any FileState."""
        return self._iter_images(_SELECT_DIRECTORY_IMAGES, id=directory_id)

    def list_read_failures(self, container: str | None = None) -> Iterator[ReadFailure]:
        """Yield the read failures in `container`."""
        return self._iter_failures(_SELECT_CONTAINER_FAILURES, **_get_prefix_range(container))

    def list_all_entries(self, container: str) -> Iterator[StoredImage | ReadFailure]:
        """Yield the images and then the read failures in `container`."""
        yield from self.list_images(container)
        yield from self.list_read_failures(container)

    def list_active_image_ids(self, container: str) -> list[int]:
        """Return the ids of the active images in `container`."""
        rows = _SELECT_CONTAINER_ACTIVE_IDS.execute(
            self._connection, **_get_prefix_range(container)
        )
        return [image_id for (image_id,) in rows]

    def list_unseen_locations(self, location: str, seen_ids: Container[int] = ()) -> list[str]:
        """Return the locations of the active images at or under `location`, except `seen_ids`."""
        ids = self.list_active_image_ids(location)
        image, _ = self.find_entry(location)
        if image and image.state == FileState.ACTIVE:
            ids.append(image.id)
        unseen_ids = (image_id for image_id in ids if image_id not in seen_ids)
        return [image.location for image in self.find_images(unseen_ids)]

    def find_copies(self, content_hash: bytes) -> list[StoredImage]:
        """Return the active images that have `content_hash`."""
        return list(self._iter_images(_SELECT_COPIES, content_hash=content_hash))

    def find_analysis(self, content_hash: bytes, k: int) -> Analysis | None:
        """Return the analysis for `content_hash` and `k`, or None if absent or outdated."""
        row = _SELECT_ANALYSIS_ID.execute(
            self._connection, content_hash=content_hash, k=k, algorithm_version=ALGORITHM_VERSION
        ).fetchone()
        if row is None:
            return None
        fields: Sequence[Any] = self._connection.execute(_SELECT_ANALYSIS, {"id": row[0]}).one()
        return Analysis(*fields)

    def find_content_hash(self, fingerprint: FileFingerprint) -> bytes | None:
        """Return the content hash of a file that matches `fingerprint`, at any path.

        Return None if no file matches, or if `fingerprint` has no inode.
        """
        if not fingerprint.inode:
            return None
        cursor = _SELECT_HASH_BY_FINGERPRINT.execute(self._connection, **fingerprint._asdict())
        return next((content_hash for (content_hash,) in cursor), None)

    def get_content_hash(self, image_id: int) -> bytes:
        """Return the content hash of the image `image_id`, which must exist."""
        query = select(analyses.c.content_hash).join_from(files, analyses)
        return bytes(self._connection.execute(query.where(files.c.id == image_id)).scalar_one())

    def has_metadata(self, image_id: int) -> bool:
        """Return True if the image `image_id` has metadata."""
        return has_metadata(self._connection, image_id)

    def has_any_metadata(self) -> bool:
        """Return True if any image has metadata."""
        return bool(read_keys(self._connection))

    def list_sidecar_prefixes(self, container: str) -> list[str]:
        """Return the prefixes of the directories in `container` where an image had a sidecar."""
        has_sidecar = exists().where(
            files.c.directory_id == directories.c.id, files.c.sidecar_fingerprint.is_not(None)
        )
        query = select(directories.c.prefix).where(_IS_IN_CONTAINER, has_sidecar)
        return list(self._connection.scalars(query, _get_prefix_range(container)))

    def list_sidecar_fingerprints(self, path_prefix: str) -> list[StoredSidecar]:
        """Return a StoredSidecar for each active image whose path starts with `path_prefix`.

        Subdirectories are not included.
        """
        prefix, min_name = map(fsencode, split_location(path_prefix))
        rows = _SELECT_SIDECARS.execute(
            self._connection, prefix=prefix, min_name=min_name, max_name=min_name + _MAX_NAME
        )
        return [
            StoredSidecar(image_id, fsdecode(name), fingerprint)
            for image_id, name, fingerprint in rows
        ]

    def _iter_images(
        self, statement: PreparedStatement, **parameters: object
    ) -> Iterator[StoredImage]:
        rows = statement.execute(self._connection, **parameters)
        for image_id, location, state, algorithm_version, *fingerprint_fields in rows:
            yield StoredImage(
                image_id,
                fsdecode(location),
                FileState(state),
                FileFingerprint(*fingerprint_fields),
                algorithm_version,
            )

    def _iter_failures(
        self, statement: PreparedStatement, **parameters: object
    ) -> Iterator[ReadFailure]:
        rows = statement.execute(self._connection, **parameters)
        for prefix, name, reason, is_permanent, decoder_signature, *fingerprint_fields in rows:
            yield ReadFailure(
                fsdecode(prefix + name),
                FileFingerprint(*fingerprint_fields),
                reason,
                # A failure is retried after the decoders change.
                is_permanent=bool(is_permanent) and decoder_signature == get_decoder_signature(),
            )


def _get_prefix_range(container: str | None) -> dict[str, bytes]:
    """Return the half-open range of the directory prefixes in `container`."""
    if not container:
        return {"start": b"", "stop": b"\xff"}
    start = fsencode(directory_to_prefix(container))
    return {"start": start, "stop": start[:-1] + bytes([start[-1] + 1])}
