"""Results as a Parquet file, written one row group at a time."""

from collections.abc import Iterable, Sequence
from itertools import batched, chain
from typing import Any, BinaryIO

lazy from pyarrow.parquet import ParquetWriter

from colorcat.api.arrow import (
    build_colors_column,
    build_image_columns,
    build_path_lists_column,
    build_paths_column,
    pa,
)
from colorcat.export.records import Records
from colorcat.palette import PaletteBatch
lazy from colorcat.api.classification import Classification
lazy from colorcat.api.palettes import ImagePalette

type ArrowColumns = dict[str, Any]  # Arrow arrays by column name

_BATCHES_PER_ROW_GROUP = 16
_QUERY_COLUMN_TYPES = {
    **dict.fromkeys(["rank", "set", "file_size"], "int64"),
    **dict.fromkeys(["group", "differences", "quality"], "string"),
    **dict.fromkeys(["keep", "removable"], "bool"),
    "distance": "float64",
}
_DICTIONARY_ENCODED_COLUMNS = [
    "group",
    "label",
    "main_color",
    "tone",
    "color_names.list.element",
    "moods.list.element",
    "colors.list.element.name",
]


def write_parquet(stream: BinaryIO, batches: Iterable[ArrowColumns]) -> None:
    """Write `batches` to `stream`. The first batch, which may have no rows, sets the schema."""
    record_batches = map(pa.record_batch, batches)
    first_batch = next(record_batches)
    row_groups = batched(chain([first_batch], record_batches), _BATCHES_PER_ROW_GROUP, strict=False)
    with ParquetWriter(
        stream, first_batch.schema, use_dictionary=_DICTIONARY_ENCODED_COLUMNS
    ) as writer:
        for row_group in row_groups:
            writer.write_table(pa.Table.from_batches(row_group))


def build_record_columns(records: Records) -> ArrowColumns:
    """Return the Arrow columns of `records`, by name."""
    leading_columns, trailing_columns = records.leading_columns, records.trailing_columns
    return {
        **{
            name: pa.array(values, _QUERY_COLUMN_TYPES[name])
            for name, values in leading_columns.items()
        },
        **build_image_columns(records.images),
        **{
            name: build_path_lists_column(path_lists)
            for name, path_lists in trailing_columns.items()
        },
    }


def build_label_columns(classifications: Sequence[Classification]) -> ArrowColumns:
    """Return the Arrow columns of `classifications` for `classify --parquet`."""
    palettes = PaletteBatch.from_palettes([image.palette for image in classifications])
    return {
        "label": build_paths_column(image.label for image in classifications),
        "confidence": pa.array([image.confidence for image in classifications], pa.float64()),
        "path": build_paths_column(image.path for image in classifications),
        "colors": build_colors_column(palettes),
    }


def build_palette_columns(images: Sequence[ImagePalette]) -> ArrowColumns:
    """Return the Arrow columns of `images` for `palette --parquet`."""
    palettes = PaletteBatch.from_palettes([image.palette for image in images])
    return {
        "path": build_paths_column(str(image.path) for image in images),
        "width": pa.array([image.width for image in images], pa.int32()),
        "height": pa.array([image.height for image in images], pa.int32()),
        "colors": build_colors_column(palettes),
    }
