"""The `list` command."""

from collections.abc import Iterator
from pathlib import Path

import colorcat
from colorcat.api.filter_options import format_result_title
from colorcat.api.filters import Filters
from colorcat.cli import options
from colorcat.cli.command import CommandSection, define_command
from colorcat.cli.options import ChoiceOption, Flag, IntegerOption
from colorcat.cli.output import Output, print_written_file
from colorcat.cli.renderers import RecordsRenderer
from colorcat.cli.terminal import (
    EMPTY_CATALOG_MESSAGE,
    NO_MATCH_MESSAGE,
    TerminalRenderer,
    print_message,
    show_progress,
)
from colorcat.enums import SortOrder
from colorcat.errors import InvalidValueError
from colorcat.export.tables import Row
lazy from colorcat.api.results import Images
lazy from colorcat.export.records import Records, build_ranked_records, build_records

_TSV_COLUMNS = "path", "width", "height", "main_color", "tone", "colors", "set", "color_names"


@define_command(
    CommandSection.EXPLORE,
    ChoiceOption(
        "--sort", SortOrder, SortOrder.PATH, metavar="ORDER", help=f"One of {', '.join(SortOrder)}."
    ),
    IntegerOption("-n", "--limit", help="The maximum number of images."),
    IntegerOption("--offset", minimum=0, default=0, help="The number of images to skip."),
    Flag("--duplicates", help="List sets of identical files and RAW+JPEG pairs."),
    options.DATABASE,
    *options.declare_filters(),
    *options.CATALOG_OUTPUT,
    options.declare_output_path(
        "--wall", help="Write a mosaic of the images as a JPEG, PNG or WebP."
    ),
)
def run_list(
    *,
    sort: str,
    limit: int | None,
    offset: int,
    duplicates: bool,
    db: Path | None,
    filters: Filters,
    output: Output,
) -> None:
    """Browse or export the catalog.

    Example: colorcat list --color red --sort rainbow --html reds.html
    """
    if duplicates and (sort != SortOrder.PATH or output.wall):
        raise InvalidValueError("--duplicates lists in path order; leave out --sort and --wall")
    with colorcat.Catalog.open(db) as catalog:
        renderer: DuplicatesRenderer | ImagesRenderer
        results: list[Images] | Images
        if duplicates:
            results = duplicate_sets = catalog.duplicates(**filters)[offset:][:limit]
            renderer, title = DuplicatesRenderer(duplicate_sets), "Duplicates"
            section_limit = max(map(len, duplicate_sets), default=None)
        else:
            results = images = catalog.list(sort, offset=offset, limit=limit, **filters)
            renderer, title = ImagesRenderer(images), f"Pictures in {sort} order"
            section_limit = limit
        if not results:
            print_message(NO_MATCH_MESSAGE if catalog.count() else EMPTY_CATALOG_MESSAGE)
        elif output.wall:
            with show_progress("Drawing") as progress:
                unreadable_count = colorcat.write_wall(
                    images, output.wall, force=output.force, progress=progress
                )
            print_written_file(output.wall, unreadable_count)
        output.export_contact_sheet(
            results, title=format_result_title(title, filters), limit=section_limit
        )
        output.export_results(renderer, results)


class _ListRenderer(RecordsRenderer):
    """A renderer whose tab-separated fields are the CSV columns in _TSV_COLUMNS."""

    def iter_rows(self) -> Iterator[Row]:
        for columns in self.iter_csv_batches():
            yield from zip(
                *(columns[name] for name in _TSV_COLUMNS if name in columns), strict=True
            )


class ImagesRenderer(_ListRenderer):
    """Renders images in rank order."""

    def __init__(self, images: Images) -> None:
        self.images = images

    def iter_records(self) -> Iterator[Records]:
        return build_ranked_records(self.images)

    def draw_result(self, terminal: TerminalRenderer) -> None:
        for image in self.images:
            palette_bar, main_color = terminal.format_palette(image.palette), image.main_color or ""
            terminal.print_line(palette_bar, f"{main_color:6}", terminal.format_path(image.path))


class DuplicatesRenderer(_ListRenderer):
    """Renders duplicate sets, with a 1-based set number for each image."""

    def __init__(self, duplicate_sets: list[Images]) -> None:
        self.duplicate_sets = duplicate_sets

    def iter_records(self) -> Iterator[Records]:
        duplicate_sets = self.duplicate_sets
        set_numbers = [
            set_number for set_number, images in enumerate(duplicate_sets, 1) for _ in images.ids
        ]
        members = Images.concatenate(*duplicate_sets) if duplicate_sets else ()
        return build_records(members, set=set_numbers)

    def draw_result(self, terminal: TerminalRenderer) -> None:
        for index, images in enumerate(self.duplicate_sets):
            if index:
                terminal.print_line()
            ImagesRenderer(images).draw_result(terminal)
