"""The implementation of `Catalog.tag`, which writes color keywords to XMP sidecars."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import chain

from colorcat.api.filter_options import get_filter_flag, iter_filter_options
from colorcat.api.filters import Filters
from colorcat.api.results import Images
from colorcat.enums import ColorClass, Mood, SidecarStyle
from colorcat.errors import ColorcatError, describe_os_error
from colorcat.indexing.change_detection import has_file_changed
from colorcat.sources.fingerprint import FileFingerprint, read_local_fingerprint
from colorcat.sources.local import list_files
from colorcat.sources.locations import canonicalize_location, is_local_path, split_location
from colorcat.storage.file_repository import FileRepository
from colorcat.storage.image_repository import ImageRepository
from colorcat.storage.records import Failure
from colorcat.xmp.digest_cache import compute_digest, edit_digests, open_digest_cache
from colorcat.xmp.embedded import read_embedded_metadata
from colorcat.xmp.keywords import has_record, update_keywords
from colorcat.xmp.packet import XmpError
from colorcat.xmp.sidecar_files import (
    SidecarIndex,
    check_writable,
    has_sidecar_extension,
    is_in_managed_library,
    read_sidecar,
    replace_sidecar,
)

type KeywordsByName = dict[str, tuple[str, ...]]
# By image path: the keywords to write, and the fingerprint, which covers the embedded metadata.
type ImageStates = dict[str, tuple[tuple[str, ...], FileFingerprint | None]]


@dataclass
class TagReport:
    """The changes that `Catalog.tag` made, or planned in a dry run.

    `created`, `updated` and `deleted` contain sidecar paths.
    """

    created: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)  # created by colorcat and never edited
    failed: list[Failure] = field(default_factory=list)  # images or sidecars; left unmodified
    unchanged: int = 0
    offline: int = 0  # images that are unavailable
    skipped: int = 0  # images in archives, at URLs or in Apple's libraries, which have no sidecar


def tag_images(
    repository: ImageRepository,
    images: Images,
    style: SidecarStyle,
    *,
    remove: bool,
    dry_run: bool,
    progress: Callable[[int, int | None], None] | None,
    filters: Filters,
) -> TagReport:
    """Update the sidecars of `images`, which `filters` selected from `repository`.

    See `Catalog.tag` for `style`, `remove`, `dry_run` and `progress`.
    """
    tagger = _Tagger(repository, style, remove=remove, dry_run=dry_run)
    progress = progress or (lambda *_: None)
    keywords_by_prefix = tagger.group_by_directory(images)
    if finished_count := len(images) - sum(map(len, keywords_by_prefix.values())):
        progress(finished_count, len(images))
    with open_digest_cache() as database:
        for prefix, keywords_by_name in keywords_by_prefix.items():
            with edit_digests(database, prefix, dry_run=dry_run) as digests:
                for _ in tagger.tag_directory(prefix, keywords_by_name, digests):
                    progress(finished_count := finished_count + 1, len(images))
    if remove:
        for directory in _list_selected_directories(repository, filters):
            tagger.clean_orphans(directory)
    return tagger.report


def _list_selected_directories(repository: ImageRepository, filters: Filters) -> list[str]:
    """Return the local directories that `filters` select entirely.

    Without filters, return the roots of `repository`. With any filter but `within`, return [].
    """
    if any(flag != get_filter_flag("within") for flag, _ in iter_filter_options(filters)):
        return []
    paths = [canonicalize_location(path) for _, path in iter_filter_options(filters)]
    with repository.database.connect_reader() as connection:
        paths = paths or [root.path for root in FileRepository(connection).list_roots()]
    return list(filter(os.path.isdir, paths))


class _Tagger:
    """One run of `Catalog.tag`, which accumulates its results in `report`."""

    def __init__(
        self, repository: ImageRepository, style: SidecarStyle, *, remove: bool, dry_run: bool
    ) -> None:
        self.report = TagReport()
        self._repository, self._style = repository, style
        self._remove, self._dry_run = remove, dry_run
        self._visited_sidecars: set[str] = set()
        self._resolve_prefix = cache(lambda prefix: os.path.join(os.path.realpath(prefix), ""))

    def group_by_directory(self, images: Images) -> dict[str, KeywordsByName]:
        """Return the keywords of `images` by directory prefix. Count the skipped images."""
        keywords_by_prefix: dict[str, KeywordsByName] = defaultdict(dict)
        for table in images.iter_tables():
            keyword_lists = map(_join_keywords, table.color_names, table.moods, strict=True)
            for path, keywords in zip(table.paths, keyword_lists, strict=True):
                if is_local_path(path) and (self._remove or not is_in_managed_library(path)):
                    prefix, name = split_location(path)
                    keywords_by_prefix[prefix][name] = keywords
                else:
                    self.report.skipped += 1
        return keywords_by_prefix

    def tag_directory(
        self, prefix: str, keywords_by_name: KeywordsByName, digests: dict[str, int]
    ) -> Iterator[None]:
        """Tag the images of `keywords_by_name` in the directory `prefix`, yielding once per image.

        `digests` has the digest of each up-to-date sidecar by name, and is updated in place.
        """
        sidecar_index, names = SidecarIndex(prefix), list(keywords_by_name)
        with self._repository.database.connect_reader() as connection:
            stored_files = FileRepository(connection).find_entries(prefix, names).images
        for name, stored_file in zip(names, stored_files, strict=True):
            path = prefix + name
            fingerprint = read_local_fingerprint(path)
            is_as_indexed = stored_file is not None and stored_file.fingerprint == fingerprint
            if name not in sidecar_index:
                self.report.offline += 1
            elif not (self._remove or is_as_indexed) and has_file_changed(self._repository, path):
                self.report.failed.append(Failure(path, "has changed; run colorcat index"))
            else:
                for sidecar_name in sidecar_index.list_sidecars(name, self._style):
                    if self._mark_visited(prefix, sidecar_name):
                        image_names = sidecar_index.list_images(sidecar_name)
                        image_states = self._read_image_states(
                            prefix, image_names, keywords_by_name
                        )
                        self._tag_sidecar(prefix, sidecar_name, image_states, digests)
            yield

    def clean_orphans(self, directory: str) -> None:
        """Remove colorcat's keywords from the sidecars under `directory` that were not visited."""
        for path in filter(has_sidecar_extension, list_files(directory)):
            prefix, name = split_location(path)
            with suppress(OSError):  # An unreadable file cannot be identified as colorcat's.
                if self._mark_visited(prefix, name) and has_record(read_sidecar(path) or b""):
                    self._tag_sidecar(prefix, name, {}, {})

    def _mark_visited(self, prefix: str, name: str) -> bool:
        """Record the real path of the sidecar `name` in `prefix`. Return True on a first visit."""
        path = self._resolve_prefix(prefix) + name
        real_path = os.path.realpath(path) if os.path.islink(path) else path
        is_first_visit = real_path not in self._visited_sidecars
        self._visited_sidecars.add(real_path)
        return is_first_visit

    def _read_image_states(
        self, prefix: str, names: list[str], selected_keywords: KeywordsByName
    ) -> ImageStates:
        """Return the state of each of `names` in the directory `prefix` that has keywords.

        An image outside `selected_keywords` is read from the catalog, so that the keywords of a
        shared sidecar do not depend on the selection.
        """
        return {
            prefix + name: (() if self._remove else keywords, read_local_fingerprint(prefix + name))
            for name in names
            if (keywords := selected_keywords.get(name) or self._read_keywords(prefix + name))
        }

    def _read_keywords(self, path: str) -> tuple[str, ...]:
        """Return the keywords of the image at `path`, or () if `path` is not in the catalog."""
        image_id = self._repository.find_image_id(path)
        images = [] if image_id is None else self._repository.read_images([image_id])
        return _join_keywords(images[0].color_names, images[0].moods) if images else ()

    def _tag_sidecar(
        self, prefix: str, name: str, image_states: ImageStates, digests: dict[str, int]
    ) -> None:
        """Update the sidecar `name` in `prefix` for `image_states`, unless `digests` matches."""
        path, stored_digest = prefix + name, digests.pop(name, None)
        try:
            content = read_sidecar(path)
            if content and stored_digest == compute_digest(content, image_states):
                self.report.unchanged += 1
                digests[name] = stored_digest
            elif new_content := self._update_sidecar(path, content, image_states):
                digests[name] = compute_digest(new_content, image_states)
        except OSError as error:
            failed_path = error.filename if error.filename in image_states else path
            self.report.failed.append(Failure(failed_path, describe_os_error(error)))
        except (XmpError, ColorcatError) as error:
            reason = str(error).removeprefix(f"cannot write {path}: ")
            self.report.failed.append(Failure(path, reason))

    def _update_sidecar(
        self, path: str, old_content: bytes | None, image_states: ImageStates
    ) -> bytes | None:
        """Apply `image_states` to `old_content`, write any change to `path`, and update `report`.

        Returns:
            The new content, or None if the sidecar should not exist.
        """
        all_keywords = chain.from_iterable(keywords for keywords, _ in image_states.values())
        new_content = update_keywords(
            old_content,
            list(dict.fromkeys(all_keywords)),
            lambda: read_embedded_metadata(image_states),
        )
        if new_content == old_content:
            self.report.unchanged += old_content is not None
            return new_content
        check_writable(path)
        if not self._dry_run:
            replace_sidecar(path, old_content, new_content, next(iter(image_states), path))
        if old_content is None:
            self.report.created.append(path)
        elif new_content is None:
            self.report.deleted.append(path)
        else:
            self.report.updated.append(path)
        return new_content


@cache
def _join_keywords(color_names: Sequence[ColorClass], moods: Sequence[Mood]) -> tuple[str, ...]:
    return tuple(map(str, chain(color_names, moods)))
