"""Scanning directories, single files and URLs for new, changed and absent files."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import filterfalse

from colorcat.errors import describe_os_error
from colorcat.imaging.formats import has_image_extension
from colorcat.indexing.availability import AvailabilityChecker
from colorcat.indexing.change_detection import NO_ROOT_IDS, RootIds
from colorcat.indexing.jobs import JobQueue, ListingComparer
from colorcat.indexing.report import IndexReport
from colorcat.indexing.root_states import EvidenceCollector, RootEvidence
from colorcat.indexing.roots import RootSet, read_directory_id
from colorcat.sources.exclusions import Exclusions
from colorcat.sources.fingerprint import (
    NO_FINGERPRINT,
    FileFingerprint,
    Listing,
    SourceType,
    fingerprint_from_stat,
)
from colorcat.sources.local import (
    EmptyDirectoryError,
    has_placeholder,
    is_placeholder,
    resolve_link,
)
from colorcat.sources.locations import (
    directory_to_prefix,
    is_url,
    prefix_to_directory,
    redact_credentials,
    split_location,
)
from colorcat.sources.opening import create_walker, get_source_type, read_fingerprint
from colorcat.storage.file_repository import FileRepository
from colorcat.storage.records import Failure, Root
from colorcat.workers.tasks import Job
from colorcat.xmp.sidecar_files import has_sidecar_extension

_MAX_CONCURRENT_REQUESTS = 16
_MAX_QUEUED_REQUESTS = 1024


@dataclass(frozen=True)
class ScanResult:
    """The result of `scan_roots`, from which each root's RootState is then determined."""

    roots: Mapping[str, Root]  # including the current mount points and link targets
    evidence: Mapping[str, RootEvidence]  # by root path, for the roots that the scan observed
    jobs: JobQueue  # the files that must be read
    deleted_locations: tuple[str, ...]  # missing regardless of the root's state
    refreshed_fingerprints: tuple[tuple[str, FileFingerprint], ...]  # of unchanged files
    sidecar_prefixes: frozenset[str]  # of the local images whose sidecars may have changed


def scan_roots(
    file_repository: FileRepository,
    roots: Mapping[str, Root],
    targets: Iterable[Root],
    report: IndexReport,
    *,
    changed_paths: Collection[str] = (),
    skip_paths: Collection[str] = (),
) -> ScanResult:
    """Compare the disk with the catalog, without reading an image or writing to the catalog.

    A mount point or a link's target becomes a separate root, with an independent offline state.

    Args:
        file_repository: The catalog's files.
        roots: All of the catalog's roots, by path.
        targets: The roots, or parts of roots, to scan, other than archives.
        report: Receives the counts of the files that need no reading.
        changed_paths: Additional local paths to scan, which are inside roots and need not exist.
        skip_paths: Files that are neither read nor treated as absent.
    """
    scanner = _Scanner(file_repository, RootSet(roots), report, skip_paths)
    return scanner.scan_targets(targets, changed_paths)


class _Scanner:
    """The working state of one call to `scan_roots`."""

    def __init__(
        self,
        file_repository: FileRepository,
        roots: RootSet,
        report: IndexReport,
        skip_paths: Collection[str],
    ) -> None:
        self._file_repository, self._roots, self._report = file_repository, roots, report
        self._skip_paths = skip_paths
        self._availability_checker = AvailabilityChecker(file_repository, roots)
        self._listing_comparer = ListingComparer(file_repository, report)
        # Traversal state.
        self._pending_roots: list[tuple[Root, Exclusions | None]] = []
        self._unconfirmed_link_targets: dict[str, Root] = {}
        self._walk_boundaries: set[str] = set()
        self._visited_locations: set[str] = set()
        self._unversioned_urls: dict[str, int] = {}  # the k of each URL
        # Accumulated scan results.
        self._evidence = EvidenceCollector(
            file_repository, roots, self._listing_comparer, skip_paths
        )
        self._jobs = JobQueue()
        self._sidecar_prefixes: set[str] = set()

    def scan_targets(self, targets: Iterable[Root], changed_paths: Collection[str]) -> ScanResult:
        targets = [*targets, *self._resolve_changed_paths(changed_paths)]
        self._pending_roots += [(root, self._get_exclusions(root)) for root in reversed(targets)]
        # A link may have been deleted, so a target is a root only if a traversal finds the link.
        for root in [root for root in self._roots.values() if root.is_linked]:
            self._unconfirmed_link_targets[root.path] = self._roots.pop(root.path)
        self._walk_boundaries.update(self._roots, self._skip_paths)
        while self._pending_roots:
            self._visit_root(*self._pending_roots.pop())
        self._poll_urls()
        self._roots.update(self._unconfirmed_link_targets)
        self._drop_unreached_roots()
        for location in self._evidence.scanned_locations:
            self._sidecar_prefixes.update(self._file_repository.list_sidecar_prefixes(location))
        return ScanResult(
            roots=frozendict(self._roots),
            evidence=frozendict(self._evidence.collect_evidence()),
            jobs=self._jobs,
            deleted_locations=tuple(self._evidence.deleted_locations),
            refreshed_fingerprints=tuple(self._listing_comparer.refreshed_fingerprints),
            sidecar_prefixes=frozenset(filterfalse(is_url, self._sidecar_prefixes)),
        )

    def _resolve_changed_paths(self, changed_paths: Collection[str]) -> Iterator[Root]:
        """Yield a scan target for each file or directory in `changed_paths` that a root covers."""
        for path in sorted(changed_paths):
            root = None if path in self._roots else self._roots.find_covering_root(path)
            if not root or root.path in changed_paths or self._evidence.find_scanned_ancestor(path):
                continue
            self._evidence.scanned_locations.add(path)
            if has_sidecar_extension(path):
                self._sidecar_prefixes.add(os.path.splitext(path)[0])
            if os.path.isdir(path):
                yield Root(path, SourceType.DIRECTORY, root.k)
            elif os.path.isfile(path):
                yield Root(path, SourceType.FILE, root.k)
            elif has_placeholder(path):
                self._evidence.present_locations.add(path)

    def _get_exclusions(self, root: Root) -> Exclusions | None:
        if root.source_type != SourceType.DIRECTORY:
            return None
        owning_root = self._roots.find_owner(root.path) or root
        return Exclusions(owning_root.path, owning_root.exclude)

    def _visit_root(self, root: Root, exclusions: Exclusions | None) -> None:
        if root.path in self._visited_locations or root.path in self._skip_paths:
            return
        self._visited_locations.add(root.path)
        if root.source_type == SourceType.DIRECTORY:
            self._scan_directory(root, exclusions or Exclusions(root.path, root.exclude))
        elif is_url(root.path):
            self._unversioned_urls[root.path] = root.k
        else:
            self._scan_file(root)

    def _scan_directory(self, root: Root, exclusions: Exclusions) -> None:
        walker = create_walker(root.path, exclusions, self._walk_boundaries)
        root_ids = RootIds(root.directory_id, read_directory_id(root.path))
        for listing in walker:
            self._compare_listing(listing, root.k, root_ids)
            # An excluded sidecar is absent from the listing, but still applies to its image.
            if exclusions.patterns or any(map(has_sidecar_extension, listing.names)):
                self._sidecar_prefixes.add(listing.prefix)
        error = walker.unreadable.pop(root.path, None)
        if error and (is_url(root.path) or not isinstance(error, EmptyDirectoryError)):
            self._record_listing_error(root, error)
            return
        self._evidence.scanned_locations.add(root.path)
        self._evidence.present_locations.update(walker.placeholders, walker.unreadable)
        for mount_point in walker.mount_points:
            self._push_discovered_root(mount_point, mount_point, root, exclusions)
        followed_count = sum(self._follow_link(link, root) for link in walker.links)
        report = self._report
        report.failed += [
            Failure(path, describe_os_error(error)) for path, error in walker.unreadable.items()
        ]
        report.placeholders += len(walker.placeholders)
        report.ignored += walker.ignored
        report.excluded += walker.excluded_count
        report.skipped += walker.skipped_count + len(walker.links) - followed_count

    def _record_listing_error(self, root: Root, error: OSError) -> None:
        self._evidence.scanned_locations.discard(root.path)
        has_files = self._file_repository.contains_location(root.path)
        is_empty = isinstance(error, EmptyDirectoryError)
        if has_files or not is_empty:
            self._record_unreachable(root.path)
        # An unmounted drive is only offline. A server's error is also reported as a failure.
        is_unmounted = not is_url(root.path) and (has_files or isinstance(error, FileNotFoundError))
        if not is_empty and not is_unmounted:
            self._report.failed.append(Failure(root.path, describe_os_error(error)))

    def _record_unreachable(self, location: str) -> None:
        self._evidence.reachability[location] = False
        self._evidence.present_locations.add(location)
        self._report.offline.append(location)

    def _follow_link(self, link: str, parent_root: Root) -> bool:
        """Queue the target of `link`, a link in `parent_root`. Return True if the root is new."""
        target = resolve_link(link)
        if target is None or (
            target not in self._roots and self._roots.find_traversing_root(target)
        ):
            return False
        is_new = target not in self._roots
        return self._push_discovered_root(target, link, parent_root, None) and is_new

    def _push_discovered_root(
        self, location: str, origin: str, parent_root: Root, exclusions: Exclusions | None
    ) -> bool:
        """Queue a mount point or a link's target as a root.

        Args:
            location: The mount point or the target.
            origin: The mount point or the link.
            parent_root: The root that contains `origin`, whose settings the new root inherits.
            exclusions: The exclusions for the traversal, or None to use the new root's patterns.

        Returns:
            False if `location` is an archive, is inaccessible, or is a root that the user named.
        """
        root = self._roots.get(location)
        if root and root.discovered_from is None:
            return False
        try:
            source_type = get_source_type(location)
        except OSError:
            return False
        if source_type == SourceType.ARCHIVE:
            return False
        new_root = Root(location, source_type, parent_root.k, discovered_from=origin)
        root = root or self._unconfirmed_link_targets.pop(location, new_root)
        if not (root.discovered_from and _is_still_referenced(root)):
            root = replace(root, discovered_from=origin)
        root = replace(root, source_type=source_type, k=parent_root.k, exclude=parent_root.exclude)
        self._roots[location] = root
        self._walk_boundaries.add(location)
        self._pending_roots.append((root, exclusions))
        return True

    def _scan_file(self, root: Root) -> None:
        try:
            stat_result = os.stat(root.path)
        except OSError as error:
            is_absent = isinstance(error, FileNotFoundError)
            is_deleted = is_absent and self._availability_checker.is_online(root)
            self._record_absent_file(root.path, is_deleted=is_deleted)
            return
        if is_placeholder(stat_result):
            self._report.placeholders += 1
            self._evidence.present_locations.add(root.path)
        else:
            listing = Listing.from_file(root.path, fingerprint_from_stat(stat_result))
            self._compare_listing(listing, root.k)
            self._sidecar_prefixes.add(root.path)

    def _record_absent_file(self, location: str, *, is_deleted: bool) -> None:
        if not is_deleted:
            self._report.offline.append(prefix_to_directory(split_location(location)[0]))
        elif (
            self._file_repository.list_unseen_locations(location)
            or self._file_repository.find_entry(location)[1]
        ):
            self._evidence.deleted_locations.append(location)

    def _compare_listing(self, listing: Listing, k: int, root_ids: RootIds = NO_ROOT_IDS) -> None:
        if is_url(listing.prefix):
            fingerprints = dict(zip(listing.names, listing.fingerprints, strict=True))
            for name, fingerprint in list(fingerprints.items()):
                if not fingerprint.version_token:
                    self._unversioned_urls[listing.prefix + name] = k
                    del fingerprints[name]
            listing = Listing(listing.prefix, list(fingerprints), list(fingerprints.values()))
        if listing.names:
            for job in self._listing_comparer.find_jobs(listing, k, root_ids):
                self._add_job(job)

    def _add_job(self, job: Job) -> None:
        self._jobs.add_job(job)
        if has_image_extension(job.location):
            self._evidence.new_image_prefixes.add(split_location(job.location)[0])

    def _poll_urls(self) -> None:
        """Fetch and compare fingerprints for `_unversioned_urls`, and queue jobs for new URLs."""
        cataloged_urls = []
        for url, k in self._unversioned_urls.items():
            image, failure = self._file_repository.find_entry(url)
            self._listing_comparer.seen_image_ids.update([image.id] if image else [])
            self._listing_comparer.seen_failures.update([url] if failure else [])
            if image or (failure and failure.fingerprint != NO_FINGERPRINT):
                cataloged_urls.append(url)
            else:
                self._add_job(Job(url, NO_FINGERPRINT, k))
        for url, response in _fetch_fingerprints(cataloged_urls):
            k, is_deleted = self._unversioned_urls[url], isinstance(response, FileNotFoundError)
            self._evidence.reachability[url] = is_deleted or not isinstance(response, OSError)
            if isinstance(response, OSError):
                self._record_absent_file(url, is_deleted=is_deleted)
                if redact_credentials(url) != url:  # A URL with a secret is never fetched.
                    self._report.failed.append(Failure(url, describe_os_error(response)))
            elif response.version_token:
                self._compare_listing(Listing.from_file(url, response), k)
            else:
                self._add_job(Job(url, response, k))  # Only the content can show a change.

    def _drop_unreached_roots(self) -> None:
        """Remove the discovered roots whose link was deleted or excluded, unless offline."""
        while unreached_roots := [
            root for root in self._roots.values() if self._is_unreached(root)
        ]:
            # Removing a root may leave the targets of its links unreached.
            for root in unreached_roots:
                self._visited_locations.add(root.path)
                if _is_still_referenced(root) and not self._availability_checker.is_online(root):
                    self._record_unreachable(root.path)
                    continue
                del self._roots[root.path]
                if not (root.is_linked and self._roots.find_traversing_root(root.path)):
                    self._evidence.scanned_locations.add(root.path)

    def _is_unreached(self, root: Root) -> bool:
        """Return True if the scan covered `root.discovered_from` but did not visit `root`."""
        origin = root.discovered_from
        if origin is None or root.path in self._visited_locations:
            return False
        is_scanned = origin in self._evidence.scanned_locations
        if not is_scanned and not self._evidence.find_scanned_ancestor(origin):
            return False
        parent_root = self._roots.find_parent(origin)
        if parent_root is None:
            return True
        parent_prefix = directory_to_prefix(parent_root.path)
        has_new_images = any(
            prefix.startswith(parent_prefix) for prefix in self._evidence.new_image_prefixes
        )
        # The links in an offline parent root cannot be listed.
        return self._availability_checker.is_attached(parent_root, has_new_images=has_new_images)


def _is_still_referenced(root: Root) -> bool:
    """Return True if `root` is not a link target, or its link still resolves to `root.path`."""
    return not root.is_linked or resolve_link(root.discovered_from or "") == root.path


def _fetch_fingerprints(urls: list[str]) -> Iterator[tuple[str, FileFingerprint | OSError]]:
    def fetch_fingerprint(url: str) -> tuple[str, FileFingerprint | OSError]:
        try:
            return url, read_fingerprint(url)
        except OSError as error:
            return url, error

    executor = ThreadPoolExecutor(_MAX_CONCURRENT_REQUESTS)
    try:
        yield from executor.map(fetch_fingerprint, urls, buffersize=_MAX_QUEUED_REQUESTS)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
