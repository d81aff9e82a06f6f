"""The JSON bodies of the API. The keys are public and documented in docs/gallery.md."""

from collections.abc import Sequence

import numpy as np
from fastapi import Response
from PIL import Image
from pydantic_core import to_json

from colorcat._utils.filenames import replace_undecodable
from colorcat.api.clustering import Group
from colorcat.api.duplicates import DuplicateSet
from colorcat.api.matches import Match
from colorcat.api.query_warnings import query_warnings
from colorcat.api.results import Images
from colorcat.color.conversions import rgb_to_hex
from colorcat.export.serializers import JsonObject, serialize_palette
from colorcat.export.thumbnails import (
    encode_thumbnail,
    get_display_name,
    is_cropped,
    to_data_url,
)
from colorcat.palette import Palette
from colorcat.retrieval.query_parser import ColorQuery, QueryTerm
from colorcat.storage.records import CatalogImage, ImageTable, get_record_columns
from colorcat.web.params import ClusterListParams, ClusterPageParams
from colorcat.web.query_cache import Mosaic

_MAX_SET_MEMBERS = 50  # A placeholder image can have thousands of copies.
_LAYOUT_SIZE = 8  # cells along each edge of an image's stored layout
_TRANSPARENT_CELL_GRAY = 180


def build_json_response(status_code: int = 200, /, **fields: object) -> Response:
    """Return a JSON response of `fields`, with any warnings of the current query under `notes`.

    This function bypasses FastAPI's JSON encoder, which takes longer than most queries.
    """
    if warnings := query_warnings.get():
        fields["notes"] = sorted(warnings)
    return Response(to_json(fields), status_code, media_type="application/json")


def serialize_colors(palette: Palette, *, include_subject: bool) -> JsonObject:
    """Serialize `palette` as `colors` and, if `include_subject` is True, `subject_colors`."""
    fields = {"colors": serialize_palette(palette)}
    if include_subject:
        fields["subject_colors"] = serialize_palette(palette.without_backdrop())
    return fields


def serialize_images(images: Sequence[CatalogImage], *, include_subject: bool) -> list[JsonObject]:
    """Return a JSON object for each of `images`, with `subject_colors` if `include_subject`."""
    columns = get_record_columns(ImageTable.from_images(images))
    return [
        {
            **dict(zip(columns, values, strict=True)),
            "name": get_display_name(image.path),
            "path": replace_undecodable(image.path),
            "cropped": is_cropped(image),
            **serialize_colors(image.palette, include_subject=include_subject),
        }
        for image, *values in zip(images, *columns.values(), strict=True)
    ]


def serialize_matches(matches: Sequence[Match], *, include_subject: bool) -> list[JsonObject]:
    """Return the image record of each of `matches`, with its distance, quality and copies."""
    records = serialize_images(matches, include_subject=include_subject)
    for record, match in zip(records, matches, strict=True):
        record["distance"] = match.distance
        record["quality"] = match.quality
        record["other_paths"] = [replace_undecodable(path) for path in match.other_paths]
    return records


def serialize_page(
    images: Images, offset: int, limit: int, *, include_subject: bool = False
) -> JsonObject:
    """Return the count of `images`, and the records of up to `limit` images from `offset`.

    `include_subject` adds `subject_colors` to each record.
    """
    page = serialize_images(list(images[offset:][:limit]), include_subject=include_subject)
    return {"total": len(images), "images": page}


def serialize_cluster(cluster: Group, params: ClusterListParams | ClusterPageParams) -> JsonObject:
    """Return the id, name and colors of `cluster`, and the members that `params` selects."""
    return {
        "id": cluster.id,
        "name": cluster.name,
        "colors": serialize_palette(cluster.palette),
        **serialize_page(
            cluster.members, params.offset, params.limit, include_subject=params.subject
        ),
    }


def serialize_duplicate_set(duplicate_set: DuplicateSet) -> JsonObject:
    """Return the member count of `duplicate_set` and up to _MAX_SET_MEMBERS image records.

    The first record is the recommended image to keep.
    """
    members = duplicate_set.members[:_MAX_SET_MEMBERS]
    records = serialize_images(members, include_subject=False)
    for record, member in zip(records, members, strict=True):
        record["differences"] = member.differences
        record["removable"] = member.is_removable
        record["file_size"] = member.file_size
    return {"total": len(duplicate_set.members), "images": records}


def serialize_query(query: ColorQuery) -> JsonObject:
    """Return the included and excluded terms and moods of `query`."""
    return {
        "wanted": [_serialize_term(term) for term in query.include_terms],
        "without": [_serialize_term(term) for term in query.exclude_terms],
        "moods": query.include_moods,
        "without_moods": query.exclude_moods,
    }


def _serialize_term(term: QueryTerm) -> JsonObject:
    return {
        "color": term.text,
        "hex": rgb_to_hex(term.rgb),
        "share": term.weight,
        "place": term.region,
    }


def serialize_mosaic(mosaic: Mosaic) -> JsonObject:
    """Return the tiles of `mosaic` in row-major order, and a placeholder image under `sketch`.

    The placeholder is rendered from stored layouts, so no image file is read.
    """
    images = list(Images.concatenate(*mosaic.rows)) if mosaic.rows else []
    column_count = max(map(len, mosaic.rows), default=0)
    return {
        "total": len(mosaic.images),
        "columns": column_count,
        "images": [
            {"id": image.id, "name": get_display_name(image.path), "content": image.content}
            for image in images
        ],
        "sketch": _render_placeholder_url(images, column_count) if images else None,
    }


def _render_placeholder_url(images: list[CatalogImage], column_count: int) -> str:
    row_count = -(-len(images) // column_count)
    color_tables = np.full((row_count * column_count, 256, 3), _TRANSPARENT_CELL_GRAY, np.uint8)
    layouts = np.zeros((row_count * column_count, _LAYOUT_SIZE**2), np.uint8)
    for index, image in enumerate(images):
        color_tables[index, : len(image.palette)] = image.palette.rgb
        # An image without a layout is filled with its first color.
        layouts[index] = np.frombuffer(image.layout, np.uint8) if image.layout else 0
    cells = color_tables[np.arange(len(layouts))[:, None], layouts]
    tiles = cells.reshape(row_count, column_count, _LAYOUT_SIZE, _LAYOUT_SIZE, 3)
    pixels = tiles.swapaxes(1, 2).reshape(row_count * _LAYOUT_SIZE, -1, 3)
    return to_data_url(encode_thumbnail(Image.fromarray(pixels), quality=90))
