"""`Catalog`, the entry point of every operation on a catalog.

Each operation's module is imported lazily, so that a command loads only the code that it runs.
"""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from colorcat.api.catalog_queries import CatalogQueries
from colorcat.api.results import Images
from colorcat.api.validation import PathsOrUrls, ensure_list, validate_integer, validate_job_count
from colorcat.enums import DEFAULT_K, MAX_K, RESCAN_INTERVAL_SECONDS
from colorcat.errors import InvalidValueError
from colorcat.palette import Palette
from colorcat.sources.locations import PathOrUrl, canonicalize_location
from colorcat.storage.catalog_file import get_default_path
from colorcat.storage.image_repository import ImageRepository
from colorcat.storage.records import CatalogImage, Failure
lazy from colorcat.api.metadata import (
    ImageReferences,
    MetadataValues,
    import_table,
    set_metadata,
    validate_table,
)
lazy from colorcat.api.query_sources import QuerySource, load_query_palette
lazy from colorcat.api.similarity import resolve_query
lazy from colorcat.indexing.availability import (
    RootSummary,
    is_file_missing,
    is_offline,
    summarize_roots,
)
lazy from colorcat.indexing.change_detection import has_file_changed
lazy from colorcat.indexing.maintenance import PruneReport, prune_catalog, relocate_directory
lazy from colorcat.indexing.pipeline import index_sources
lazy from colorcat.indexing.report import IndexReport, ProgressCallback
lazy from colorcat.indexing.roots import RootSet, resolve_sources
lazy from colorcat.indexing.watcher import watch_sources
lazy from colorcat.sources.path_lists import parse_path_list


class Catalog(CatalogQueries):
    """The palettes of an image collection, in one SQLite file. Threads may share an instance.

    A method raises InvalidValueError for an invalid argument, and CatalogError if the catalog is
    corrupt, locked or not yet created, unless the method documents a result for that case.
    """

    @classmethod
    def open(cls, path: PathOrUrl | None = None) -> Self:
        """Open the catalog at `path`. A missing catalog is created later by `index` or `watch`.

        Args:
            path: The file. The default is $COLORCAT_DB, or else a private file in the user's data
                directory.

        Raises:
            InvalidValueError: `path` is ":memory:".
            CatalogError: The file exists and is not a usable catalog.
        """
        catalog_path = path or os.environ.get("COLORCAT_DB") or get_default_path()
        if os.fspath(catalog_path) == ":memory:":
            raise InvalidValueError(
                "a catalog cannot be ':memory:'; use a file in a temporary directory instead"
            )
        catalog = cls(Path(os.path.expanduser(catalog_path)).absolute())
        if catalog.exists():
            catalog._open_repository()  # Reject an invalid file now, not at the first query.
        return catalog

    def close(self) -> None:
        """Close the database connections. The next method call reconnects."""
        self._repository.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Catalog.open({str(self.path)!r})"

    def index(
        self,
        paths: PathsOrUrls = (),
        k: int | None = None,
        *,
        list_file: PathOrUrl | None = None,
        jobs: int | None = None,
        exclude: str | Iterable[str] = (),
        scheduler: str | None = None,
        progress: ProgressCallback | None = None,
    ) -> IndexReport:
        """Store a palette for each new or changed image, creating the catalog if necessary.

        Args:
            paths: Directories, files, archives and URLs. If `paths` is empty and `list_file` is
                None, the stored roots are rescanned.
            k: The number of colors in a palette, which is stored with each root.
            list_file: A file that lists further paths. A CSV's other columns become metadata.
            jobs: The number of worker processes.
            exclude: Patterns of paths to skip, which are stored with each root.
            scheduler: The address of a Dask scheduler that runs the workers.
            progress: Called with the number of processed files and the total, or None if the
                total is not known yet.

        Returns:
            The count of each type of change, and the files that could not be read.
        """
        sources = ensure_list(paths)
        if path_table := None if list_file is None else parse_path_list(list_file):
            validate_table(path_table)
        list_entries = list(filter(None, path_table.paths)) if path_table else None
        report = index_sources(
            self._open_for_indexing(sources, k, jobs, has_list=list_entries is not None),
            sources,
            list_entries=list_entries,
            k=k,
            jobs=jobs,
            exclude=ensure_list(exclude),
            scheduler=scheduler,
            progress=progress,
        )
        if path_table and path_table.columns:
            report.metadata = import_table(self._repository, path_table)
        return report

    def watch(
        self,
        paths: PathsOrUrls = (),
        k: int | None = None,
        *,
        exclude: str | Iterable[str] = (),
        jobs: int | None = None,
        stop: threading.Event | None = None,
        progress: ProgressCallback | None = None,
        on_report: Callable[[IndexReport], None] | None = None,
        rescan_every: float = RESCAN_INTERVAL_SECONDS,
    ) -> None:
        """Run `index`, and then index each change until `stop` is set.

        Args:
            paths, k, exclude, jobs, progress: As for `index`.
            stop: An event that another thread sets to make this call return.
            on_report: Called with the first report, and with each later report of a change.
            rescan_every: The interval between full rescans, in seconds.
        """
        sources = ensure_list(paths)
        watch_sources(
            self._open_for_indexing(sources, k, jobs),
            sources,
            k=k,
            exclude=ensure_list(exclude),
            jobs=jobs,
            stop=stop,
            progress=progress,
            on_report=on_report,
            rescan_every=rescan_every,
        )

    def prune(
        self, roots: PathsOrUrls = (), *, dry_run: bool = False, forget_metadata: bool = False
    ) -> PruneReport:
        """Delete the records of missing files.

        Args:
            roots: Offline roots whose records are deleted as well.
            dry_run: If True, only report what would be deleted.
            forget_metadata: If True, also delete the records that have metadata.
        """
        return prune_catalog(
            self._open_repository(),
            ensure_list(roots),
            dry_run=dry_run,
            forget_metadata=forget_metadata,
        )

    def relocate(self, old: PathOrUrl, new: PathOrUrl) -> int:
        """Record that directory `old` moved to `new`, and return the number of relocated images."""
        return relocate_directory(self._open_repository(), old, new)

    def set_metadata(self, images: ImageReferences, values: MetadataValues) -> int:
        """Set metadata `values` on cataloged `images`, even while another process is indexing.

        Args:
            images: One or more paths, ids or results of a query.
            values: The text for each key. None or "" removes a value. Other keys are unchanged.

        Returns:
            The number of images.

        Raises:
            InvalidValueError: An image is not in the catalog, or a key or value exceeds a limit.
                In that case, no value is changed.
        """
        return set_metadata(self._open_repository(), images, values)

    def metadata_keys(self) -> list[str]:
        """Return the metadata keys in the order in which they were first set."""
        return self._repository.metadata.list_keys() if self.exists() else []

    def image(self, id: int | PathOrUrl) -> CatalogImage | None:
        """Return the image that has the id or path `id`.

        The result is None if the image is missing or unknown, or if there is no catalog.
        """
        if not self.exists():
            return None
        with self._repository.open_snapshot() as repository:
            image_id = (
                repository.find_image_id(canonicalize_location(id))
                if isinstance(id, str | os.PathLike)
                else id
            )
            return next(iter(self.images([image_id] if image_id else [])), None)

    def images(self, ids: Iterable[int]) -> Images:
        """Return the images with the given `ids`, in order, omitting missing and unknown ids."""
        is_active = self._repository.read_column("listed")
        active_ids = [
            image_id for image_id in ids if 0 <= image_id < len(is_active) and is_active[image_id]
        ]
        return Images(self._repository, np.array(active_ids, np.intp))

    def copies(self, image: CatalogImage) -> list[str]:
        """Return the sorted paths of the identical copies and the RAW/JPEG pair of `image`."""
        with self._repository.open_snapshot() as repository:
            return sorted(repository.read_paths(repository.find_copy_ids([image.id])[image.id]))

    def palette_for(self, image: QuerySource) -> Palette:
        """Return the palette by which `similar` matches `image`.

        A cataloged file that is unchanged or offline has its stored palette. Any other image is
        analyzed with the catalog's k, or with the default k if there is no catalog.
        """
        if not self.exists():
            return load_query_palette(image, DEFAULT_K)
        with self._repository.open_snapshot() as repository:
            return resolve_query(repository, image).palette

    def has_changed(self, image: CatalogImage) -> bool:
        """Return True if the file of `image` is reachable and differs from what was indexed."""
        return has_file_changed(self._open_repository(), image.path)

    def is_offline(self, image: CatalogImage) -> bool:
        """Return True if the drive, archive or server that holds `image` is unreachable."""
        return is_offline(self._open_repository(), image.path)

    def get_file_state(self, image: CatalogImage) -> str:
        """Return "offline", "missing", "changed" or "current" for the file of `image`."""
        if self.is_offline(image):
            return "offline"
        if is_file_missing(image.path):
            return "missing"
        return "changed" if self.has_changed(image) else "current"

    def roots(self) -> list[RootSummary]:
        """Return the directories and archives that a rescan covers, or [] without a catalog."""
        if not self.exists():
            return []
        with self._repository.open_snapshot() as repository:
            return summarize_roots(repository)

    def list_failures(self) -> list[Failure]:
        """Return the files that could not be read, each with its reason, sorted by path."""
        return self._repository.list_failures() if self.exists() else []

    def revision(self) -> int:
        """Return a number that changes with each catalog change, or 0 if there is no catalog."""
        return self._repository.get_generation() if self.exists() else 0

    def get_image_revision(self) -> int:
        """Return a number that changes only when an image or image metadata changes.

        Unlike `revision`, the number ignores changes to roots and read failures. It is 0 if there
        is no catalog.
        """
        return self._repository.get_image_generation() if self.exists() else 0

    def _open_repository(self, *, create: bool = False) -> ImageRepository:
        self._repository.database.open(create=create)
        return self._repository

    def _open_for_indexing(
        self,
        sources: Sequence[PathOrUrl],
        k: int | None,
        jobs: int | None,
        *,
        has_list: bool = False,
    ) -> ImageRepository:
        validate_integer("k", k, maximum=MAX_K)
        validate_job_count(jobs)
        if not self.exists():
            resolve_sources(sources, (), RootSet())  # A typo must not create an empty catalog.
        return self._open_repository(create=bool(sources) or has_list)
