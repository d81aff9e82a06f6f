"""Cataloged images as Arrow columns, for pandas, DuckDB and Parquet."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from colorcat.color.names import find_name_indices, get_all_names
from colorcat.errors import MissingExtraError
from colorcat.palette import PaletteBatch
from colorcat.storage.records import ImageTable, get_record_columns

try:
    import pyarrow
except ImportError:
    raise MissingExtraError("Arrow and Parquet output", "arrow") from None

pa = pyarrow  # Importing `pa` from this module raises MissingExtraError if necessary.

_HEX_LENGTH = len("#rrggbb")
_COLUMN_TYPES = {
    "id": pa.int64(),
    "width": pa.int32(),
    "height": pa.int32(),
    "main_color": pa.string(),
    "color_names": pa.list_(pa.string()),
    "tone": pa.string(),
    "moods": pa.list_(pa.string()),
    "transparent": pa.bool_(),
    "taken": pa.timestamp("ms"),
    "content": pa.string(),
    "metadata": pa.map_(pa.string(), pa.string()),
}


def build_arrow_table(batches: Iterable[ImageTable]) -> Any:
    """Return a pyarrow.Table of the images in `batches`, which must be nonempty."""
    return pa.Table.from_batches([pa.record_batch(build_image_columns(batch)) for batch in batches])


def build_image_columns(images: ImageTable) -> dict[str, Any]:
    """Return an Arrow array for each public field of `images`."""
    columns = {
        name: build_paths_column(values)
        if name == "path"
        else pa.array(values, _COLUMN_TYPES[name])
        for name, values in get_record_columns(images).items()
    }
    metadata = columns.pop("metadata")
    return columns | {"colors": build_colors_column(images.palettes), "metadata": metadata}


def build_colors_column(palettes: PaletteBatch) -> Any:
    """Return an Arrow array with a list of {hex, weight, name} for each of `palettes`."""
    hex_codes = np.strings.add(b"#", palettes.to_hex_digits())
    offsets = np.arange(len(hex_codes) + 1, dtype=np.int32) * _HEX_LENGTH
    buffers = pa.py_buffer(offsets), pa.py_buffer(hex_codes)
    fields = {
        "hex": pa.StringArray.from_buffers(len(hex_codes), *buffers),
        "weight": pa.array(palettes.compute_pixel_weights()),
        "name": pa.array(get_all_names()).take(find_name_indices(palettes.swatches["rgb"])),
    }
    swatches = pa.StructArray.from_arrays(list(fields.values()), list(fields))
    return pa.ListArray.from_arrays(palettes.offsets.astype(np.int32), swatches)


def build_paths_column(paths: Iterable[str]) -> Any:
    r"""Return `paths` as Arrow strings. A byte that is not valid UTF-8 is escaped, as in \xff."""
    encoded_paths = (path.encode(errors="surrogateescape") for path in paths)
    return pa.array([path.decode(errors="backslashreplace") for path in encoded_paths], pa.string())


def build_path_lists_column(path_lists: Sequence[Sequence[str]]) -> Any:
    """Return `path_lists` as an Arrow array of lists of strings."""
    offsets = np.cumsum([0, *map(len, path_lists)], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, build_paths_column(chain.from_iterable(path_lists)))
