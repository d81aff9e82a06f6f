"""Cataloged images as CSV rows and JSON objects.

Palettes are formatted in batches with numpy: a Python loop over swatches takes ten times as long.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from json.encoder import encode_basestring_ascii
from typing import Any

import numpy as np
from numpy.typing import NDArray

from colorcat.api.results import Images
from colorcat.array_types import Float64Array, IndexArray
from colorcat.color.names import find_name_indices, get_all_names
from colorcat.export.serializers import JsonObject, serialize_palette
from colorcat.export.tables import JSON_ITEM_SEPARATOR, Columns, EncodedJsonItems, TrustedCells
from colorcat.palette import Palette, PaletteBatch
from colorcat.sources.locations import list_file_names
from colorcat.sources.metadata_csv import (
    PREDICTED_COLUMN,
    encode_key,
    encode_predicted,
    encode_values,
)
from colorcat.storage.records import CatalogImage, ImageTable, MetadataTable, get_record_columns
lazy from colorcat.api.matches import Match

_CATEGORICAL_COLUMNS = "main_color", "color_names", "tone", "moods", "transparent"
_WEIGHT_DECIMALS = 12  # exceeds the precision of a stored weight
_DIGITS_PER_LOOKUP = 4

_encode_category = cache(json.dumps)
_join_names = cache(" ".join)


@dataclass(frozen=True)
class Records:
    """A batch of images, with the columns that a query adds, such as the rank."""

    images: ImageTable
    leading_columns: Columns = field(default_factory=dict)
    trailing_columns: Columns = field(default_factory=dict)  # Each value is a list of paths.

    def to_csv(self) -> Columns:
        """Return the columns for `write_csv`. Omitting `quality` keeps released indices stable."""
        images = self.images
        return {
            **{name: values for name, values in self.leading_columns.items() if name != "quality"},
            "name": list_file_names(images.paths),
            "path": images.paths,
            "width": images.widths,
            "height": images.heights,
            "main_color": TrustedCells([names[0] if names else "" for names in images.color_names]),
            "tone": TrustedCells([tone or "" for tone in images.tones]),
            "colors": TrustedCells(format_hex_lists(images.palettes)),
            **{name: list(map("\n".join, paths)) for name, paths in self.trailing_columns.items()},
            "color_names": TrustedCells(map(_join_names, images.color_names)),
            "moods": TrustedCells(map(_join_names, images.moods)),
            "taken": TrustedCells([text or "" for text in images.capture_time_texts]),
            **_build_metadata_columns(images.metadata),
        }

    def encode_json(self) -> EncodedJsonItems:
        """Encode a JSON object for each image, omitting `rank`, which the order implies."""
        columns = get_record_columns(self.images)
        query_columns = {**self.leading_columns, **self.trailing_columns}
        query_columns.pop("rank", None)
        json_values_by_key: dict[str, Iterable[object]] = {
            "path": map(encode_basestring_ascii, columns["path"]),
            **{name: map(json.dumps, values) for name, values in query_columns.items()},
            "width": columns["width"],
            "height": columns["height"],
            **{name: map(_encode_category, columns[name]) for name in _CATEGORICAL_COLUMNS},
            "taken": [
                f'"{text.replace(" ", "T")}"' if text else "null"
                for text in self.images.capture_time_texts
            ],
            "colors": format_json_arrays(self.images.palettes),
            "metadata": [json.dumps(values) if values else "{}" for values in columns["metadata"]],
        }
        template = "{" + ", ".join(f'"{name}": %s' for name in json_values_by_key) + "}"
        json_objects = map(template.__mod__, zip(*json_values_by_key.values(), strict=True))
        return EncodedJsonItems(JSON_ITEM_SEPARATOR.join(json_objects), "ascii")


def build_records(
    images: Sequence[CatalogImage], **leading_columns: Sequence[Any]
) -> Iterator[Records]:
    """Yield `images` in at least one batch, each with its slice of `leading_columns`."""
    tables = (
        images.prefetch_tables()
        if isinstance(images, Images) and images
        else [ImageTable.from_images(images)]
    )
    start = 0
    for table in tables:
        stop = start + len(table.paths)
        yield Records(table, {name: values[start:stop] for name, values in leading_columns.items()})
        start = stop


def build_ranked_records(images: Sequence[CatalogImage]) -> Iterator[Records]:
    """Yield `images` in batches, with a `rank` column that starts at 1."""
    return build_records(images, rank=range(1, len(images) + 1))


def build_match_records(matches: Sequence[Match]) -> Iterator[Records]:
    """Yield `matches` as one batch, with the columns rank, distance, quality and other_paths."""
    yield Records(
        ImageTable.from_images(matches),
        {
            "rank": range(1, len(matches) + 1),
            "distance": [match.distance for match in matches],
            "quality": [match.quality for match in matches],
        },
        {"other_paths": [match.other_paths for match in matches]},
    )


def serialize_images(images: Sequence[CatalogImage]) -> list[JsonObject]:
    """Return `images` as dicts in the format of `Records.encode_json`, for nested JSON output."""
    columns = get_record_columns(ImageTable.from_images(images))
    keys = "path", "width", "height", *_CATEGORICAL_COLUMNS
    scale = 10**_WEIGHT_DECIMALS
    return [
        {
            **{key: columns[key][index] for key in keys},
            "taken": image.taken.isoformat() if image.taken else None,
            "colors": [
                swatch | {"weight": round(swatch["weight"] * scale) / scale}
                for swatch in serialize_palette(image.palette)
            ],
            "metadata": image.metadata,
        }
        for index, image in enumerate(images)
    ]


def _build_metadata_columns(table: MetadataTable) -> Columns:
    """Return a CSV column for each key in `table`, plus PREDICTED_COLUMN if there are keys."""
    columns = {encode_key(key): encode_values(values) for key, values in table.values.items()}
    if columns:
        columns[PREDICTED_COLUMN] = [
            encode_predicted({key: table.values[key][row] for key in keys}) if keys else ""
            for row, keys in enumerate(table.list_predicted_keys())
        ]
    return columns


def format_hex_list(palette: Palette) -> str:
    """Format `palette` as "#1b2a49 #d4af37", by descending weight."""
    return format_hex_lists(PaletteBatch.from_palettes([palette]))[0]


def format_hex_lists(palettes: PaletteBatch) -> list[str]:
    """Return the result of `format_hex_list` for each of `palettes`."""
    swatches = _concatenate_fields(b"#", palettes.to_hex_digits(), b" ")
    text = swatches.tobytes().decode()
    offsets = palettes.offsets * swatches.itemsize
    return [text[start : stop - 1] if stop else "" for start, stop in pairwise(offsets.tolist())]


def format_json_arrays(palettes: PaletteBatch) -> list[str]:
    """Format each of `palettes` as a JSON array of objects with the keys hex, weight and name."""
    name_indices = find_name_indices(palettes.swatches["rgb"])
    suffixes, suffix_lengths = _build_name_suffixes()
    weights = _format_weights(palettes.compute_pixel_weights())
    swatches = _concatenate_fields(
        b'{"hex": "#', palettes.to_hex_digits(), b'", "weight": ', *weights, suffixes[name_indices]
    )
    text = swatches.tobytes().translate(None, b"\0").decode()  # NUL pads the shorter names.
    lengths = swatches.itemsize - suffixes.itemsize + suffix_lengths[name_indices]
    offsets = np.cumsum(np.r_[0, lengths])[palettes.offsets].tolist()
    return [f"[{text[start : max(start, stop - 2)]}]" for start, stop in pairwise(offsets)]


def _format_weights(weights: Float64Array) -> list[NDArray[np.bytes_]]:
    """Format `weights` in [0, 1] as fixed-width fields: the integer part, then digit groups."""
    remaining_digits = np.rint(weights * 10**_WEIGHT_DECIMALS).astype(np.int64)
    digit_groups = []
    for _ in range(_WEIGHT_DECIMALS // _DIGITS_PER_LOOKUP):
        quotient = remaining_digits // 10**_DIGITS_PER_LOOKUP
        digit_groups.append(
            _build_digit_table().take(remaining_digits - quotient * 10**_DIGITS_PER_LOOKUP)
        )
        remaining_digits = quotient
    return [np.array([b"0.", b"1."]).take(remaining_digits), *reversed(digit_groups)]


def _concatenate_fields(*fields: bytes | NDArray[np.bytes_]) -> NDArray[np.void]:
    """Concatenate fixed-width byte strings elementwise, with broadcasting."""
    columns = list(map(np.asarray, fields))
    rows = np.empty(np.broadcast(*columns).shape, [("", column.dtype) for column in columns])
    for name, column in zip(rows.dtype.names or (), columns, strict=True):
        rows[name] = column
    return rows


@cache
def _build_digit_table() -> NDArray[np.bytes_]:
    """Return the strings b"0000" to b"9999"."""
    powers = 10 ** np.arange(_DIGITS_PER_LOOKUP)[::-1]
    digits = np.arange(10**_DIGITS_PER_LOOKUP)[:, None] // powers % 10 + ord("0")
    return digits.astype(np.uint8).view(f"S{_DIGITS_PER_LOOKUP}")[:, 0]


@cache
def _build_name_suffixes() -> tuple[NDArray[np.bytes_], IndexArray]:
    """Return the swatch JSON suffix for each color name, and the suffix lengths in bytes."""
    suffixes = [f', "name": {json.dumps(name)}}}, '.encode() for name in get_all_names()]
    return np.array(suffixes), np.array(list(map(len, suffixes)))
