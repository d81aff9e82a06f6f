"""Collecting a scan's evidence about each root, and deriving and storing the root's state."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache

from colorcat.indexing.availability import AvailabilityChecker
from colorcat.indexing.jobs import ListingComparer
from colorcat.indexing.roots import RootSet, read_directory_id
from colorcat.sources.fingerprint import SourceType
from colorcat.sources.locations import iter_ancestors, split_location
from colorcat.storage.file_repository import FileRepository
from colorcat.storage.records import Root
from colorcat.storage.writer import CatalogWriter


@dataclass(frozen=True)
class RootEvidence:
    """The scan results for one root, from which its state is derived."""

    is_unreachable: bool = False  # The root could not be listed or requested.
    is_fully_scanned: bool = False
    has_new_images: bool = False  # There are new or changed files with an image extension.
    has_moved_images: bool = False  # known only after the new files have been hashed
    unseen_images: tuple[str, ...] = ()  # cataloged locations that the scan did not find
    unseen_failures: tuple[str, ...] = ()


class EvidenceCollector:
    """The observations of a scan, which the scanner records in the public attributes."""

    def __init__(
        self,
        file_repository: FileRepository,
        roots: RootSet,
        comparer: ListingComparer,
        skip_paths: Iterable[str],
    ) -> None:
        self.scanned_locations: set[str] = set()  # where an unseen file counts as absent
        # Locations whose files count as present although the scan did not list them.
        self.present_locations = set(skip_paths)
        self.reachability: dict[str, bool] = {}  # of URLs, and of roots that cannot be listed
        self.new_image_prefixes: set[str] = set()
        self.deleted_locations: list[str] = []  # missing regardless of the root's state
        self._file_repository, self._roots, self._comparer = file_repository, roots, comparer

    def collect_evidence(self) -> dict[str, RootEvidence]:
        """Return evidence by root path. Add unseen files with no root to `deleted_locations`."""
        unseen_images: dict[str, list[str]] = defaultdict(list)
        unseen_failures: dict[str, list[str]] = defaultdict(list)
        for location in self.scanned_locations:
            image_locations, failure_locations = self._find_unseen_files(location)
            if root := self._roots.find_owner(location):
                unseen_images[root.path] += image_locations
                unseen_failures[root.path] += failure_locations
            else:
                self.deleted_locations += image_locations + failure_locations
        roots_with_new_images = self._find_roots_with_new_images()
        observed_paths = {*unseen_images, *self.reachability, *roots_with_new_images}
        fully_scanned_paths = self.scanned_locations.union(
            path for path, is_reachable in self.reachability.items() if is_reachable
        )
        return {
            path: RootEvidence(
                is_unreachable=not self.reachability.get(path, True),
                is_fully_scanned=path in fully_scanned_paths,
                has_new_images=path in roots_with_new_images,
                unseen_images=tuple(unseen_images[path]),
                unseen_failures=tuple(unseen_failures[path]),
            )
            for path in self._roots.keys() & observed_paths
        }

    def find_scanned_ancestor(self, location: str) -> str | None:
        """Return the scanned directory whose traversal covers `location`, or None."""
        for ancestor in iter_ancestors(location):
            if ancestor in self.scanned_locations:
                return ancestor
            if ancestor in self._roots or ancestor in self.present_locations:
                break
        return None

    def _find_roots_with_new_images(self) -> set[str]:
        parent_roots = (self._roots.find_parent(prefix + "*") for prefix in self.new_image_prefixes)
        return {
            root.path for root in parent_roots if root and root.source_type == SourceType.DIRECTORY
        }

    def _find_unseen_files(self, scanned_location: str) -> tuple[list[str], list[str]]:
        """Return the cataloged images and read failures that are absent from `scanned_location`."""
        find_scanned_ancestor = cache(self.find_scanned_ancestor)

        def is_absent(location: str) -> bool:
            if location in self.present_locations or location in self._roots:
                return False
            prefix, _ = split_location(location)
            return scanned_location in (location, find_scanned_ancestor(prefix + "*"))

        image_locations = self._file_repository.list_unseen_locations(
            scanned_location, self._comparer.seen_image_ids
        )
        _, direct_failure = self._file_repository.find_entry(scanned_location)
        failures = [direct_failure, *self._file_repository.list_read_failures(scanned_location)]
        failed_locations = {failure.location for failure in failures if failure}
        failed_locations -= self._comparer.seen_failures
        return list(filter(is_absent, image_locations)), list(filter(is_absent, failed_locations))


class RootState(Enum):
    """A root's state after an index run. In any state but OFFLINE, unseen files are missing."""

    ONLINE = auto()
    OFFLINE = auto()
    UNCHANGED = auto()  # The root was not fully scanned, and shows no sign of being offline.
    REMOVED = auto()  # The root no longer exists, and all its images have moved to other roots.


def decide_root_state(
    root: Root, evidence: RootEvidence, checker: AvailabilityChecker
) -> RootState:
    """Return the state of `root`, using `checker` if `evidence` is inconclusive."""
    if evidence.has_moved_images and checker.is_obsolete(root):
        return RootState.REMOVED
    if evidence.is_unreachable:
        return RootState.OFFLINE
    # New images in a part of a root may have been written to its unmounted mount point.
    may_be_unmounted = evidence.has_new_images and not evidence.is_fully_scanned
    if (evidence.unseen_images or may_be_unmounted) and not checker.is_attached(
        root, has_new_images=evidence.has_new_images, unseen_count=len(evidence.unseen_images)
    ):
        return RootState.OFFLINE
    return RootState.ONLINE if evidence.is_fully_scanned else RootState.UNCHANGED


class RootUpdater:
    """An updater that stores each root's latest state in an index run with `writer`."""

    def __init__(self, writer: CatalogWriter, roots: Mapping[str, Root]) -> None:
        self.roots = RootSet(roots)  # with `states` applied
        self.states: dict[str, RootState] = {}
        self.missing_ids: set[int] = set()  # the images that were marked as missing
        self._writer = writer
        self._initial_roots = dict(roots)
        self._first_new_id = writer.files.get_next_id()

    def apply_evidence(
        self, evidence_by_path: Mapping[str, RootEvidence], *, deleted_locations: Iterable[str] = ()
    ) -> None:
        """Store the state of each root in `evidence_by_path`.

        The absent files of attached roots, and `deleted_locations`, are marked as missing.
        """
        file_repository = self._writer.files
        checker = AvailabilityChecker(file_repository, self.roots)
        updated_roots, absent_locations = RootSet(self.roots), list(deleted_locations)
        for path, evidence in evidence_by_path.items():
            state = self.states[path] = decide_root_state(self.roots[path], evidence, checker)
            if state is RootState.REMOVED:
                absent_locations += [
                    entry.location for entry in file_repository.list_all_entries(path)
                ]
                del updated_roots[path]
                continue
            if state is not RootState.OFFLINE:
                absent_locations += [*evidence.unseen_images, *evidence.unseen_failures]
            updated_roots[path] = self._apply_state(self._initial_roots[path], state)
        self.roots = updated_roots
        self.missing_ids.update(self._writer.mark_missing(absent_locations))
        self._writer.set_roots(self.roots.values())

    def update_archive(self, archive: Root, evidence: RootEvidence) -> None:
        """Store the new fingerprint of `archive`, and the state that follows from `evidence`."""
        self._initial_roots[archive.path] = archive
        self.apply_evidence({archive.path: evidence})

    def list_offline_directories(self) -> list[str]:
        """Return the paths of the directory roots that this run has found to be offline."""
        return [
            path
            for path, state in self.states.items()
            if state is RootState.OFFLINE and self.roots[path].source_type == SourceType.DIRECTORY
        ]

    def _apply_state(self, root: Root, state: RootState) -> Root:
        if state is RootState.UNCHANGED:
            return root
        root = replace(root, offline=state is RootState.OFFLINE)
        if root.source_type == SourceType.ARCHIVE:
            return root
        if root.offline:  # Images added after this point do not show that the root is online.
            first_offline_image_id = root.first_offline_image_id or self._first_new_id
            return replace(root, first_offline_image_id=first_offline_image_id)
        return replace(root, first_offline_image_id=None, directory_id=read_directory_id(root.path))
