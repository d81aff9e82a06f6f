"""The Python API of `--link` and `--copy`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack, cast

from colorcat.api.filters import Filters
from colorcat.api.validation import parse_choice
from colorcat.enums import GroupBy
from colorcat.errors import InvalidValueError
from colorcat.sources.locations import PathOrUrl, is_url
lazy from colorcat.api.catalog import Catalog
lazy from colorcat.api.classification import Classification
lazy from colorcat.api.clustering import Group
lazy from colorcat.api.duplicates import DuplicateSet
lazy from colorcat.api.results import Images
lazy from colorcat.export.directory_sync.manifest import Clustering
lazy from colorcat.export.directory_sync.plans import Plan, Subdirectory, build_plan, prefix_rank
lazy from colorcat.export.directory_sync.saved_clusters import ClusterExport, plan_cluster_exports
lazy from colorcat.export.directory_sync.sync import DirectoryReport, DirectorySync, ErrorHandler
lazy from colorcat.storage.records import CatalogImage

type CatalogResults = (
    Sequence[CatalogImage] | Sequence[Images] | Sequence[Group] | Sequence[DuplicateSet]
)
type ExportableResults = CatalogResults | Sequence[Classification]


def export_images(
    results: ExportableResults,
    *,
    link: PathOrUrl | None = None,
    copy: PathOrUrl | None = None,
    on_error: ErrorHandler | None = None,
) -> list[DirectoryReport]:
    """Synchronize a directory of links or copies with `results`.

    Args:
        results: The return value of `list`, `similar`, `search`, `duplicates`, `cluster` or
            `classify`. Each set of duplicates, cluster or label has a subdirectory.
        link: The directory for symbolic links.
        copy: The directory for copies.
        on_error: Called with the error of each unreadable image. By default the error is raised.

    Returns:
        A report for each requested directory, `link` before `copy`.

    Raises:
        InvalidValueError: `link` and `copy` are the same directory.
        ColorcatError: A directory cannot be written, or its manifest is corrupt.
    """
    return [
        DirectorySync(directory).apply_plan(_plan_results(results), link=is_link, on_error=on_error)
        for directory, is_link in resolve_directories(link, copy).items()
    ]


def export_clusters(
    catalog: Catalog,
    k: int | None = None,
    *,
    link: PathOrUrl | None = None,
    copy: PathOrUrl | None = None,
    by: GroupBy | str = GroupBy.PALETTE,
    subject: bool = False,
    seed: int = 0,
    regroup: bool = False,
    on_error: ErrorHandler | None = None,
    **filters: Unpack[Filters],
) -> ClusterExport:
    """Cluster `catalog` into a directory, keeping the clusters that an earlier export saved there.

    `k`, `by`, `subject`, `seed` and `filters` are passed to `Catalog.cluster`. `link`, `copy` and
    `on_error` are as in `export_images`. If `regroup` is True, the saved clusters are discarded.

    Returns:
        The clusters as `groups`, and a report for each directory as `reports`.

    Raises:
        InvalidValueError: An argument is invalid, or `link` and `copy` are the same directory.
        ColorcatError: A directory cannot be written, or its manifest is corrupt.
    """
    directories = resolve_directories(link, copy)
    requested_clustering = Clustering(k, parse_choice(GroupBy, by, "by"), subject, seed)
    clusters, plans = plan_cluster_exports(
        catalog, requested_clustering, filters, directories, regroup=regroup
    )
    reports = [
        sync.apply_plan(plan, link=directories[sync.directory], on_error=on_error)
        for sync, plan in plans.items()
    ]
    return ClusterExport(clusters, reports)


def resolve_directories(link: PathOrUrl | None, copy: PathOrUrl | None) -> dict[Path, bool]:
    """Map `link` to True and `copy` to False, as expanded paths, omitting unset arguments.

    Raises:
        InvalidValueError: `link` and `copy` are the same directory.
    """
    directories = [
        (Path(directory).expanduser(), is_link)
        for directory, is_link in [(link, True), (copy, False)]
        if directory
    ]
    if len({directory.resolve() for directory, _ in directories}) < len(directories):
        raise InvalidValueError(
            f"--link and --copy need different directories, got {link} for both"
        )
    return dict(directories)


def split_results(results: ExportableResults) -> Iterator[Subdirectory]:
    """Yield a `Subdirectory` for each group in `results`, with paths in rank order."""
    if isinstance(results, Images):
        yield Subdirectory("", len(results), results.paths())
    elif not results or isinstance(results[0], CatalogImage):
        images = cast("Sequence[CatalogImage]", results)
        yield Subdirectory("", len(images), [image.path for image in images])
    elif isinstance(results[0], DuplicateSet):
        for rank, duplicate_set in enumerate(cast("Sequence[DuplicateSet]", results), 1):
            paths = [member.path for member in duplicate_set.members]
            yield Subdirectory(prefix_rank(rank, len(results), "duplicates"), len(paths), paths)
    elif _is_classification(results):
        yield from _split_by_label(cast("Sequence[Classification]", results))
    else:
        for rank, group in enumerate(cast("Sequence[Images | Group]", results), 1):
            name, members = (
                ("copies", group) if isinstance(group, Images) else (group.name, group.members)
            )
            yield Subdirectory(prefix_rank(rank, len(results), name), len(members), members.paths())


def _plan_results(results: ExportableResults) -> Plan:
    plan = build_plan(split_results(results))
    if not _is_classification(results):
        return plan
    classifications = cast("Sequence[Classification]", results)
    hash_by_path = {image.path: image.content for image in classifications}
    for entry in plan.entries:
        if not os.path.isabs(entry.source) and not is_url(entry.source):
            raise InvalidValueError(f"cannot export {entry.source}: an image in memory has no file")
        entry.content_hash = hash_by_path[entry.source]
    manual_sources = {image.path for image in classifications if image.manual}
    return replace(plan, keeps_moves=True, manual_sources=manual_sources)


def _is_classification(results: ExportableResults) -> bool:
    """Return True if `results` is empty or is a return value of `classify`."""
    # An isinstance check would import the classifier for every other command.
    return not results or hasattr(results[0], "confidence")


def _split_by_label(results: Sequence[Classification]) -> Iterator[Subdirectory]:
    paths_by_label: dict[str, list[str]] = {}
    for image in sorted(results, key=lambda image: (image.label, -image.confidence)):
        paths_by_label.setdefault(image.label, []).append(image.path)
    return (Subdirectory(label, len(paths), paths) for label, paths in paths_by_label.items())
