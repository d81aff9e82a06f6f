"""The methods of `Catalog` that take filters.

Each operation's module is imported lazily, so that a command loads only the code that it runs.
"""

import builtins
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Unpack

from colorcat.api.filters import Filters
from colorcat.api.results import Images
from colorcat.api.selection import Selection, list_duplicates, list_images, select_images
from colorcat.api.validation import ensure_list, parse_choice, validate_integer
from colorcat.enums import GroupBy, SidecarStyle, SortOrder
from colorcat.errors import CatalogError
from colorcat.sources.locations import PathOrUrl
from colorcat.storage.image_repository import ImageRepository
lazy from colorcat.api.classification import Classification, NamedColors
lazy from colorcat.api.clustering import Clusterer, Group, SavedClusters
lazy from colorcat.api.duplicates import DuplicateSets, find_duplicates
lazy from colorcat.api.image_batches import ErrorHandler, ImageSources
lazy from colorcat.api.labeling import Correction, classify_with_catalog
lazy from colorcat.api.matches import Match
lazy from colorcat.api.query_sources import QuerySource
lazy from colorcat.api.similarity import create_similarity_ranker, search_colors
lazy from colorcat.api.statistics import GroupStats, Stats, compute_group_stats, compute_stats
lazy from colorcat.api.tagging import TagReport, tag_images
lazy from colorcat.indexing.report import ProgressCallback
lazy from colorcat.retrieval.query_parser import parse_query


class CatalogQueries:
    """The base class of `Catalog`. Each query reads one snapshot of the catalog at `path`.

    `**filters` are the keywords of `Filters`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._repository = ImageRepository(path)

    def exists(self) -> bool:
        """Return True if the catalog has been created."""
        return os.path.exists(self.path) and os.path.getsize(self.path) > 0

    def similar(
        self,
        image: QuerySource,
        limit: int | None = 10,
        *,
        subject: bool = False,
        max_distance: float | None = None,
        farthest: bool = False,
        colors_only: bool = False,
        distinct: bool = False,
        **filters: Unpack[Filters],
    ) -> builtins.list[Match]:
        """Return the images whose colors are closest to the colors of `image`, closest first.

        Args:
            image: An image, a palette, a palette file, or colors as text.
            limit: The maximum number of matches. None returns all.
            subject: If True, compare only the subjects.
            max_distance: Omit matches whose distance is greater.
            farthest: If True, return the most distant images instead, farthest first.
            colors_only: If True, ignore texture.
            distinct: If True, return one image for each scene.

        Raises:
            CatalogError: The catalog has no images.
            UnreadableImageError: `image` cannot be read.
        """
        with self._select_visible_images(filters) as selection:
            return create_similarity_ranker(
                selection,
                image,
                subject=subject,
                max_distance=max_distance,
                farthest=farthest,
                colors_only=colors_only,
            ).find_matches(limit, distinct=distinct)

    def search(
        self,
        terms: str | Iterable[str],
        limit: int | None = 10,
        *,
        without: str | Iterable[str] = (),
        subject: bool = False,
        nearest: bool = False,
        distinct: bool = False,
        **filters: Unpack[Filters],
    ) -> builtins.list[Match]:
        """Return the images that best match `terms`, best first.

        Args:
            terms: Colors and moods, such as "red", "#1b2a49", "navy:60" and "pastel".
            limit: The maximum number of matches. None returns all.
            without: Colors and moods that a match must not have.
            subject: If True, search only the subjects.
            nearest: If True, also rank the images that lack one of the colors.
            distinct: If True, return one image for each scene.

        Raises:
            CatalogError: The catalog has no images.
        """
        query = parse_query(ensure_list(terms), ensure_list(without))
        with self._select_visible_images(filters) as selection:
            return search_colors(
                selection, query, limit, subject=subject, nearest=nearest, distinct=distinct
            )

    def cluster(
        self,
        k: int | None = None,
        *,
        by: GroupBy | str = GroupBy.PALETTE,
        subject: bool = False,
        seed: int = 0,
        earlier: SavedClusters | None = None,
        **filters: Unpack[Filters],
    ) -> builtins.list[Group]:
        """Partition the images into named clusters, largest first.

        Args:
            k: The number of clusters. None selects it from the data.
            by: "palette" for k-means, or "color" for one cluster per main color.
            subject: If True, compare only the subjects.
            seed: The random seed for k-means.
            earlier: Saved clusters that keep their order and members, and gain the new images.

        Raises:
            CatalogError: The catalog has no images.
        """
        by = parse_choice(GroupBy, by, "by")
        with self._select_visible_images(filters) as selection:
            clusterer = Clusterer(selection, subject=subject)
            if earlier:
                return clusterer.update_clusters(earlier, by)
            return clusterer.cluster_images(k, by, seed)

    def assign(
        self, centers: Mapping[str, str], *, subject: bool = False, **filters: Unpack[Filters]
    ) -> builtins.list[Group]:
        """Assign each image to the nearest of `centers`, and return the clusters in that order.

        Args:
            centers: `{group.name: group.center}` for the results of an earlier `cluster`.
            subject: The value that was passed to `cluster`.

        Raises:
            CatalogError: The catalog has no images.
        """
        with self._select_visible_images(filters) as selection:
            return Clusterer(selection, subject=subject).assign_images(centers)

    def load_groups(
        self,
        k: int | None = None,
        *,
        by: GroupBy | str = GroupBy.PALETTE,
        subject: bool = False,
        regroup: bool = False,
        **filters: Unpack[Filters],
    ) -> builtins.list[Group]:
        """Return the groups saved for these arguments, which the first call computes and saves.

        Saved groups keep their order, names, members and `id`, and a new image joins the nearest
        group. The groups are replaced when the image count has more than doubled. If the catalog
        is read-only, the groups are kept in memory.

        Args:
            k, by, subject: As for `cluster`.
            regroup: If True, replace the saved groups.

        Raises:
            CatalogError: The catalog has no images.
        """
        by = parse_choice(GroupBy, by, "by")
        with self._select_visible_images(filters) as selection:
            return Clusterer(selection, subject=subject).load_groups(k, by, regroup=regroup)

    def list(
        self,
        sort: SortOrder | str = SortOrder.PATH,
        *,
        offset: int = 0,
        limit: int | None = None,
        **filters: Unpack[Filters],
    ) -> Images:
        """Return the images that pass `filters`.

        Args:
            sort: A SortOrder or its value.
            offset: The number of leading images to skip.
            limit: The maximum number of images. None returns all.
        """
        validate_integer("offset", offset, minimum=0)
        validate_integer("limit", limit)
        order = parse_choice(SortOrder, sort, "sort")
        stop = None if limit is None else offset + limit
        with self._select_images(filters) as selection:
            return list_images(selection, order, stop)[offset:stop]

    def duplicates(self, **filters: Unpack[Filters]) -> builtins.list[Images]:
        """Return the groups of identical files, and of RAW files with their same-named JPEGs.

        A group is returned with all its members if any member passes `filters`.
        """
        with self._select_images(filters) as selection:
            return list_duplicates(selection)

    def find_duplicates(
        self,
        *,
        between: Sequence[PathOrUrl] | None = None,
        bursts: bool = False,
        **filters: Unpack[Filters],
    ) -> DuplicateSets:
        """Return the sets of images that are copies or edited versions of one another.

        No image file is read. Only the images that pass `filters` are compared.

        Args:
            between: Two directories. Only the sets with a member in each are returned.
            bursts: If True, return the shots of one scene taken within seconds, sharpest first.

        Returns:
            A list of sets, each with the image to keep first.
        """
        with self._repository.open_snapshot() as repository:
            return find_duplicates(repository, between=between, bursts=bursts, **filters)

    def stats(self, *, unusual: int = 5, **filters: Unpack[Filters]) -> Stats:
        """Return color and file-state statistics of the images that pass `filters`.

        Args:
            unusual: The number of outliers to return.
        """
        validate_integer("unusual", unusual, minimum=0)
        with self._select_images(filters) as selection:
            return compute_stats(selection, unusual)

    def stats_by(self, by: str, **filters: Unpack[Filters]) -> builtins.list[GroupStats]:
        """Summarize the images' colors for each value of `by`, in natural order.

        Args:
            by: A metadata key, or else "year", "month" or "directory".
        """
        with self._select_images(filters) as selection:
            return compute_group_stats(selection, by)

    def classify(
        self,
        paths: ImageSources | None = None,
        examples: PathOrUrl | None = None,
        *,
        palette: NamedColors | None = None,
        save: str | None = None,
        corrections: Iterable[Correction] = (),
        subject: bool = False,
        jobs: int | None = None,
        on_error: ErrorHandler | None = None,
        progress: ProgressCallback | None = None,
        **filters: Unpack[Filters],
    ) -> builtins.list[Classification]:
        """Label images as `colorcat.classify` does, from their stored analyses where possible.

        Args:
            paths: The images to label. None labels the cataloged images.
            examples, palette, subject, jobs, on_error, progress: As for `colorcat.classify`.
            save: The metadata key that stores the labels. Its manual values are kept, and serve
                as examples.
            corrections: Further manual labels, such as the result of `read_corrections`.

        Raises:
            CatalogError: `save` is given, and an image is not in the catalog.
        """
        return classify_with_catalog(
            self._repository,
            paths,
            examples,
            catalog_exists=self.exists(),
            palette=palette,
            save=save,
            corrections=corrections,
            subject=subject,
            jobs=jobs,
            on_error=on_error,
            progress=progress,
            **filters,
        )

    def count(self, **filters: Unpack[Filters]) -> int:
        """Return the number of images that pass `filters`, or 0 if there is no catalog."""
        if not self.exists():
            return 0
        with self._select_images(filters) as selection:
            return len(selection)

    def tag(
        self,
        *,
        style: SidecarStyle | str = SidecarStyle.DARKTABLE,
        remove: bool = False,
        dry_run: bool = False,
        progress: ProgressCallback | None = None,
        **filters: Unpack[Filters],
    ) -> TagReport:
        """Write the images' color names and moods to their XMP sidecars.

        Args:
            style: The naming convention for sidecars, as a SidecarStyle or its value.
            remove: If True, remove colorcat's keywords instead.
            dry_run: If True, only report what would be written.
            progress: Called with the number of processed images and the total.
        """
        images = self.list(**filters)
        style = parse_choice(SidecarStyle, style, "style")
        return tag_images(
            self._repository,
            images,
            style,
            remove=remove,
            dry_run=dry_run,
            progress=progress,
            filters=filters,
        )

    @contextmanager
    def _select_images(self, filters: Filters) -> Iterator[Selection]:
        with self._repository.open_snapshot():
            yield select_images(self._repository, **filters)

    @contextmanager
    def _select_visible_images(self, filters: Filters) -> Iterator[Selection]:
        """Yield the visible images that pass `filters`. An empty catalog raises CatalogError."""
        with self._repository.open_snapshot():
            if not self._repository.read_column("listed").any():
                raise CatalogError(
                    f"the catalog {self.path} is empty; run colorcat index DIRECTORY"
                )
            yield select_images(self._repository, **filters).exclude_invisible()
