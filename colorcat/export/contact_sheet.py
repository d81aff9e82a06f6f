"""A self-contained HTML file of thumbnails and palettes.

The file has no scripts, network requests, image metadata or directory paths.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from PIL import Image

from colorcat.api.duplicates import DuplicateImage, DuplicateSet
from colorcat.api.matches import Match
from colorcat.api.query_sources import QuerySource, is_image_path
from colorcat.api.results import Images
from colorcat.api.validation import validate_integer
from colorcat.errors import InvalidValueError, UnreadableImageError
from colorcat.export.html_pages import (
    escape_html,
    render_head,
    render_legend_item,
    render_palette_bar,
)
from colorcat.export.overwrite_policy import write_thumbnail_export
from colorcat.export.tables import format_count
from colorcat.export.thumbnails import (
    encode_thumbnail,
    get_display_name,
    load_thumbnail,
    load_tiles,
    to_data_url,
)
from colorcat.imaging.reader import ImageSource
from colorcat.palette import Palette
from colorcat.sources.locations import PathOrUrl
from colorcat.storage.records import CatalogImage
lazy from colorcat.api.catalog import Catalog
lazy from colorcat.api.clustering import Group
lazy from colorcat.export.directories import CatalogResults

MAX_IMAGE_COUNT = 480  # about 10 MB, which mail servers accept
MAX_IMAGES_PER_GROUP = 24
_TILE_SIZE = 256  # pixels
_THUMBNAIL_QUALITY = 75


@dataclass(frozen=True)
class Section:
    """The images under one heading, in rank order. A cluster's section also has a palette."""

    heading: str
    images: Sequence[CatalogImage]
    palette: Palette | None = None


@dataclass(frozen=True)
class SheetQuery:
    """The query shown in the header: a `palette` and its optional source `image`."""

    palette: Palette
    image: ImageSource | None = None


def write_contact_sheet(
    results: CatalogResults,
    path: PathOrUrl,
    *,
    title: str = "Contact sheet",
    limit: int | None = None,
    query: QuerySource | None = None,
    catalog: Catalog | None = None,
    force: bool = False,
) -> int:
    """Write one HTML file with the thumbnails and palettes of `results`.

    Args:
        results: The return value of `list`, `similar`, `search`, `duplicates` or `cluster`.
        path: The file to write.
        title: The page's heading.
        limit: The number of images in each section. None limits the total to MAX_IMAGE_COUNT.
        query: The image or palette that was passed to `similar`, to show above its matches.
        catalog: The catalog that was queried. Required if `query` is given.
        force: Whether to replace a file that is not an unchanged export, or to replace an export
            although some images are unreadable.

    Returns:
        The number of images that could not be read.

    Raises:
        ColorcatError: `path` may not be replaced or cannot be written.
    """
    validate_integer("limit", limit, minimum=0)
    sheet_query = None if query is None else _resolve_query(catalog, query)
    sections = _build_sections(results)
    return write_thumbnail_export(
        Path(path),
        lambda file: write_sheet_html(
            file, title, sections, query=sheet_query, max_per_section=limit
        ),
        force=force,
    )


def write_sheet_html(
    stream: BinaryIO,
    title: str,
    sections: Sequence[Section],
    *,
    query: SheetQuery | None = None,
    max_per_section: int | None = None,
) -> int:
    """Write a page with `title`, `query` and `sections` to `stream`.

    Each section shows its first `max_per_section` images. If `max_per_section` is None, the page
    has at most MAX_IMAGE_COUNT images in total.

    Returns:
        The number of images that could not be read.
    """
    included_sections = sections
    if max_per_section is None:
        included_sections, max_per_section = sections[:MAX_IMAGE_COUNT], MAX_IMAGE_COUNT
        if len(included_sections) > 1:
            max_per_section = min(MAX_IMAGES_PER_GROUP, MAX_IMAGE_COUNT // len(included_sections))
    image_count = sum(len(section.images) for section in sections)
    displayed_count = sum(
        min(len(section.images), max_per_section) for section in included_sections
    )
    subtitle = format_count(image_count, "image")
    if displayed_count < image_count:
        subtitle = f"{displayed_count:,} of {subtitle}"
    stream.write(_render_header(title, subtitle, query).encode())
    unreadable_count = 0
    for section in included_sections:
        images = section.images[:max_per_section]
        stream.write(_render_section_start(section).encode())
        for image, thumbnail in load_tiles(images, _TILE_SIZE):
            stream.write(_render_figure(image, thumbnail).encode())
            unreadable_count += thumbnail is None
        omitted_images_html = _render_omitted_count(len(section.images) - len(images), "image")
        stream.write(f"</div>{omitted_images_html}</section>\n".encode())
    omitted_sections_html = _render_omitted_count(len(sections) - len(included_sections), "group")
    warnings_html = omitted_sections_html + _render_unreadable_count(unreadable_count)
    stream.write(
        f"{warnings_html}</main><footer>Made with colorcat</footer></body></html>\n".encode()
    )
    return unreadable_count


def _build_sections(results: CatalogResults) -> list[Section]:
    if isinstance(results, Images) or not results or isinstance(results[0], CatalogImage):
        return [Section("", cast("Sequence[CatalogImage]", results))]
    sections = []
    for number, group in enumerate(cast("Sequence[Images | DuplicateSet | Group]", results), 1):
        if isinstance(group, Images):
            sections.append(Section(f"Set {number}", group))
        elif isinstance(group, DuplicateSet):
            sections.append(Section(f"Set {number}", group.members))
        else:
            sections.append(Section(group.name, group.members, group.palette))
    return sections


def _resolve_query(catalog: Catalog | None, query: QuerySource) -> SheetQuery:
    if catalog is None:
        raise InvalidValueError("catalog is required if query is given")
    location = os.fspath(query) if isinstance(query, os.PathLike) else query
    image = location if isinstance(location, str) and is_image_path(location) else None
    return SheetQuery(catalog.palette_for(query), image)


def _render_header(title: str, subtitle: str, query: SheetQuery | None) -> str:
    query_image = _render_query_image(query) if query else ""
    query_palette = _render_labeled_palette(query.palette) if query else ""
    return (
        f"{render_head(title)}<body><header>{query_image}<div><h1>{escape_html(title)}</h1>"
        f"<p>{subtitle}</p>{query_palette}</div></header><main>\n"
    )


def _render_query_image(query: SheetQuery) -> str:
    if query.image is not None:
        with suppress(UnreadableImageError):  # The palette still identifies the query.
            url = _encode_data_url(load_thumbnail(query.image, 2 * _TILE_SIZE))
            return f'<img alt="The query image" src="{url}">'
    return ""


def _render_section_start(section: Section) -> str:
    image_count_text = format_count(len(section.images), "image")
    heading_html = (
        f"<h2>{escape_html(section.heading)} <small>{image_count_text}</small></h2>"
        if section.heading
        else ""
    )
    palette_html = _render_labeled_palette(section.palette) if section.palette else ""
    return f'<section><div class="heading">{heading_html}{palette_html}</div><div class="grid">\n'


def _render_figure(image: CatalogImage, thumbnail: Image.Image | None) -> str:
    name = escape_html(get_display_name(image.path))
    label = _render_quality(image) if isinstance(image, Match) else ""
    caption = f'<figcaption><bdi title="{name}">{name}</bdi>{label}</figcaption>'
    if isinstance(image, DuplicateImage):
        label = image.label if image.is_removable else f"<b>{image.label}</b>"
        caption += f'<p class="version">{label}<br>{image.width} &times; {image.height}</p>'
    image_html = '<div class="picture">Unavailable</div>'  # The error message might contain a path.
    if thumbnail is not None:
        image_html = f'<img class="picture" alt="" src="{_encode_data_url(thumbnail)}">'
    return f"<figure>{image_html}{render_palette_bar(image.palette)}{caption}</figure>\n"


def _render_quality(match: Match) -> str:
    return f'<span class="{match.quality}">{match.quality} {match.distance:.2f}</span>'


def _render_labeled_palette(palette: Palette) -> str:
    legend = "".join(render_legend_item(swatch.hex) for swatch in palette)
    return f"{render_palette_bar(palette)}<ul>{legend}</ul>"


def _render_omitted_count(item_count: int, noun: str) -> str:
    return (
        f'<p class="more">and {format_count(item_count, f"more {noun}")}</p>' if item_count else ""
    )


def _render_unreadable_count(image_count: int) -> str:
    cause = "A drive may be offline, or a file missing or corrupt."
    text = f"{format_count(image_count, 'image')} could not be read. {cause}"
    return f'<p class="more">{text}</p>' if image_count else ""


def _encode_data_url(thumbnail: Image.Image) -> str:
    return to_data_url(encode_thumbnail(thumbnail, quality=_THUMBNAIL_QUALITY))
