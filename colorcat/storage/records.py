"""The value types that the catalog reads and writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import compress, pairwise
from typing import Any, NamedTuple

from colorcat.enums import ColorClass, Mood, Tone
from colorcat.palette import SWATCH_DTYPE, Palette, PaletteBatch, Swatch
from colorcat.sources.fingerprint import FileFingerprint, SourceType
lazy from colorcat.analysis.result import Analysis


class ImageFile(NamedTuple):
    """An image file and its analysis, as the writer stores them."""

    location: str
    fingerprint: FileFingerprint
    content_hash: bytes
    k: int
    analysis: Analysis
    feature_row: bytes | None = None  # the derived columns, if a worker has computed them


class ReadFailure(NamedTuple):
    """A record of a file that could not be read or analyzed."""

    location: str
    fingerprint: FileFingerprint
    reason: str | None  # None if the file is not an image and has no image extension
    is_permanent: bool  # The content is the cause, so a retry with the same decoders would fail.


class SidecarDate(NamedTuple):
    """The fingerprint and capture time of an image's sidecars at the last read."""

    image_id: int
    fingerprint: int | None  # a hash of their names and fingerprints; None if there is no sidecar
    capture_time: datetime | None


@dataclass(frozen=True, order=True)
class Failure:
    """A file that could not be read."""

    path: str
    reason: str


class DirectoryId(NamedTuple):
    """A local directory's device and inode, which change after a remount or replacement."""

    device: int
    inode: int


@dataclass(frozen=True, slots=True)
class Root:
    """A location that `index` scans, with its settings and its last known state."""

    path: str
    source_type: SourceType
    k: int
    exclude: tuple[str, ...] = ()
    discovered_from: str | None = None  # a link or mount point; None if the user added the root
    offline: bool = False
    first_offline_image_id: int | None = None  # the first id added while the root was offline
    directory_id: DirectoryId | None = None  # of a local directory, when it was last online
    fingerprint: FileFingerprint | None = None  # of an archive, when it was last opened
    is_fully_read: bool = False  # The archive was read completely with these settings.

    @property
    def is_linked(self) -> bool:
        """True if the root was discovered through a link at another path."""
        return self.discovered_from not in (None, self.path)


@dataclass(frozen=True)
class CatalogImage:
    """One cataloged image. Implements `os.PathLike`, so an instance can be used as a path."""

    id: int  # stable for as long as the file is in the catalog
    path: str  # absolute, or a URL
    width: int
    height: int
    palette: Palette
    transparent: bool
    main_color: ColorClass | None  # None when no pixel is visible
    tone: Tone | None
    content: str  # a hash of the file, which its copies share
    color_names: tuple[ColorClass, ...]  # the main color first
    moods: tuple[Mood, ...]
    taken: datetime | None  # the capture time, on the camera's clock
    layout: bytes | None = field(repr=False)  # the dominant swatch index of each of 8×8 cells
    metadata: dict[str, str] = field(hash=False)  # user-defined values by key
    predicted_keys: tuple[str, ...] = field(repr=False)  # metadata keys that `classify` set

    @property
    def colors(self) -> list[Swatch]:
        """The palette's colors, in order of descending weight."""
        return self.palette.colors

    def __fspath__(self) -> str:
        return self.path


class MetadataTable(NamedTuple):
    """The metadata of `row_count` images, with one column per key."""

    row_count: int
    values: dict[str, list[str]]  # "" where an image has no value
    is_predicted: dict[str, list[bool]]  # only for the keys that have a predicted value

    @classmethod
    def from_images(cls, images: Sequence[CatalogImage]) -> MetadataTable:
        """Transpose the metadata of `images` into columns."""
        keys = dict.fromkeys(key for image in images for key in image.metadata)
        predicted_keys = dict.fromkeys(key for image in images for key in image.predicted_keys)
        return cls(
            len(images),
            {key: [image.metadata.get(key, "") for image in images] for key in keys},
            {key: [key in image.predicted_keys for image in images] for key in predicted_keys},
        )

    def to_dicts(self) -> list[dict[str, str]]:
        """Return each image's values by key."""
        if not self.values:
            return [{} for _ in range(self.row_count)]
        rows = zip(*self.values.values(), strict=True)
        return [dict(compress(zip(self.values, row, strict=True), row)) for row in rows]

    def list_predicted_keys(self) -> list[tuple[str, ...]]:
        """Return the keys of each image's predicted values."""
        rows = zip(*self.is_predicted.values(), strict=True)
        return [tuple(compress(self.is_predicted, row)) for row in rows] or [()] * self.row_count


class ImageTable(NamedTuple):
    """Images as columns of equal length, which are much faster to build than CatalogImages."""

    ids: list[int]
    paths: list[str]
    widths: list[int]
    heights: list[int]
    palettes: PaletteBatch
    transparent: list[bool]
    tones: list[Tone | None]
    contents: list[str]
    color_names: list[tuple[ColorClass, ...]]
    moods: list[tuple[Mood, ...]]
    capture_time_texts: list[str | None]  # as stored: "YYYY-MM-DD HH:MM:SS"
    metadata: MetadataTable

    @classmethod
    def from_images(cls, images: Sequence[CatalogImage]) -> ImageTable:
        """Transpose `images` into columns."""
        return cls(
            ids=[image.id for image in images],
            paths=[image.path for image in images],
            widths=[image.width for image in images],
            heights=[image.height for image in images],
            palettes=PaletteBatch.from_palettes([image.palette for image in images]),
            transparent=[image.transparent for image in images],
            tones=[image.tone for image in images],
            contents=[image.content for image in images],
            color_names=[image.color_names for image in images],
            moods=[image.moods for image in images],
            capture_time_texts=[str(image.taken) if image.taken else None for image in images],
            metadata=MetadataTable.from_images(images),
        )

    @property
    def main_colors(self) -> list[ColorClass | None]:
        """Each image's first color name, or None for an image without visible pixels."""
        return [names[0] if names else None for names in self.color_names]

    @property
    def capture_times(self) -> list[datetime | None]:
        """Each image's capture time, or None for an image without one."""
        return [datetime.fromisoformat(text) if text else None for text in self.capture_time_texts]

    def to_images(self, layouts_by_id: Mapping[int, bytes | None]) -> list[CatalogImage]:
        """Return one object per row, with its layout from `layouts_by_id`."""
        packed_swatches = self.palettes.swatches.tobytes()
        byte_offsets = (self.palettes.offsets * SWATCH_DTYPE.itemsize).tolist()
        columns = (  # in the order of CatalogImage's fields
            self.ids,
            self.paths,
            self.widths,
            self.heights,
            [Palette(packed_swatches[start:stop]) for start, stop in pairwise(byte_offsets)],
            self.transparent,
            self.main_colors,
            self.tones,
            self.contents,
            self.color_names,
            self.moods,
            self.capture_times,
            list(map(layouts_by_id.get, self.ids)),
            self.metadata.to_dicts(),
            self.metadata.list_predicted_keys(),
        )
        return list(map(CatalogImage, *columns, strict=True))


def get_record_columns(images: ImageTable) -> dict[str, Sequence[Any]]:
    """Return the columns of `images` by public field name, for CSV, JSON and Arrow output.

    `colors` is omitted, because each format encodes `images.palettes` in bulk.
    """
    return {
        "id": images.ids,
        "path": images.paths,
        "width": images.widths,
        "height": images.heights,
        "main_color": images.main_colors,
        "color_names": images.color_names,
        "tone": images.tones,
        "moods": images.moods,
        "transparent": images.transparent,
        "taken": images.capture_times,
        "content": images.contents,
        "metadata": images.metadata.to_dicts(),
    }
