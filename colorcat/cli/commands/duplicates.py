"""The `duplicates` command."""

import json
from collections.abc import Iterator
from pathlib import Path

lazy from rich.filesize import decimal as format_bytes

import colorcat
from colorcat.api.filter_options import format_result_title
from colorcat.api.filters import Filters
from colorcat.cli import options
from colorcat.cli.command import CommandSection, Option, define_command
from colorcat.cli.options import Flag
from colorcat.cli.output import Output, defer_failure, open_stdout
from colorcat.cli.renderers import RecordsRenderer
from colorcat.cli.terminal import EMPTY_CATALOG_MESSAGE, TerminalRenderer, print_message
from colorcat.export.tables import EncodedJsonItems, Row, format_count, write_paths
lazy from colorcat.api.duplicates import DuplicateSet, DuplicateSets
lazy from colorcat.export.records import Records, build_records


@define_command(
    CommandSection.EXPLORE,
    Option(
        "--between",
        nargs=2,
        metavar="A B",
        help="List only sets that have a member in both directories.",
    ),
    Flag("--bursts", help="List shots of one scene taken within seconds."),
    options.DATABASE,
    *options.declare_filters(),
    *options.CATALOG_OUTPUT,
)
def run_duplicates(
    *,
    between: tuple[str, str] | None,
    bursts: bool,
    db: Path | None,
    filters: Filters,
    output: Output,
) -> None:
    """List sets of copies and edited versions of an image.

    Each set starts with the file to keep. Nothing is deleted, and -0 prints only the paths of the
    removable files.

    Example: colorcat duplicates --in ~/Pictures --html duplicates.html
    """
    with colorcat.Catalog.open(db) as catalog, defer_failure() as on_error:
        sets = catalog.find_duplicates(between=between, bursts=bursts, **filters)
        title = format_result_title("Bursts" if bursts else "Duplicates", filters)
        max_member_count = max((len(duplicate_set.members) for duplicate_set in sets), default=None)
        output.export_contact_sheet(sets, title=title, limit=max_member_count)
        reports = colorcat.export_images(
            sets, link=output.link, copy=output.copy, on_error=on_error
        )
        output.print_directory_reports(reports)
        if output.parquet or not output.null:
            output.write_table(DuplicateSetsRenderer(sets))
        if output.null:
            _print_removable_paths(sets)
        if sets.ambiguous_count:
            print_message(
                f"{format_count(sets.ambiguous_count, 'ambiguous set')}: the pixels do not show "
                "which file is the original, so no file that may be the original is removable."
            )
        if sets.uncompared_count:
            print_message(
                f"Could not compare {format_count(sets.uncompared_count, 'image')} that an older "
                "version indexed, except with identical files; run colorcat index."
            )
        is_empty = not sets and not catalog.count()
        print_message(EMPTY_CATALOG_MESSAGE if is_empty else _summarize_sets(sets, bursts=bursts))


def _print_removable_paths(duplicate_sets: DuplicateSets) -> None:
    omitted_count = 0
    with open_stdout() as stream:
        for duplicate_set in duplicate_sets:
            paths = duplicate_set.list_removable_paths()
            write_paths(stream, paths)
            omitted_count += duplicate_set.removable_count - len(paths)
    if omitted_count:
        print_message(
            f"Omitted {format_count(omitted_count, 'path')}: the file or the one to keep has "
            "changed or is unreachable; connect its drive and run colorcat index."
        )


def _summarize_sets(sets: DuplicateSets, *, bursts: bool) -> str:
    if not sets:
        return "No bursts." if bursts else "No duplicates."
    image_count = sum(len(duplicate_set.members) for duplicate_set in sets)
    removable_count = sum(duplicate_set.removable_count for duplicate_set in sets)
    return (
        f"{format_count(len(sets), 'burst' if bursts else 'set')} of {image_count:,} images. "
        f"Removing {format_count(removable_count, 'file')} would free "
        f"{format_bytes(sets.removable_bytes)}."
    )


class DuplicateSetsRenderer(RecordsRenderer):
    """Renders duplicate sets or bursts, with the retained image first in each set."""

    def __init__(self, duplicate_sets: list[DuplicateSet]) -> None:
        self.duplicate_sets = duplicate_sets

    def to_json(self) -> object:
        for duplicate_set in self.duplicate_sets:
            members = duplicate_set.members
            (records,) = build_records(
                members,
                differences=[member.differences for member in members],
                file_size=[member.file_size for member in members],
                removable=[member.is_removable for member in members],
            )
            retained_path_json = json.dumps(duplicate_set.keep.path).encode()
            yield EncodedJsonItems(
                b'{"keep": %s, "members": [%s]}' % (retained_path_json, records.encode_json())
            )

    def iter_rows(self) -> Iterator[Row]:
        for set_number, duplicate_set in enumerate(self.duplicate_sets, 1):
            for member in duplicate_set.members:
                sizes = member.width, member.height, member.file_size
                yield set_number, member.path, *sizes, member.label

    def iter_records(self) -> Iterator[Records]:
        sets = self.duplicate_sets
        members = [member for duplicate_set in sets for member in duplicate_set.members]
        return build_records(
            members,
            set=[
                number
                for number, duplicate_set in enumerate(sets, 1)
                for _ in duplicate_set.members
            ],
            keep=[not member.differences for member in members],
            removable=[member.is_removable for member in members],
            differences=[", ".join(member.differences) for member in members],
            file_size=[member.file_size for member in members],
        )

    def draw_result(self, terminal: TerminalRenderer) -> None:
        for duplicate_set in self.duplicate_sets:
            members = duplicate_set.members
            label_cells = terminal.format_column(member.label for member in members)
            label_cells[duplicate_set.keep.label].stylize("bold")
            terminal.print_line(terminal.format_palette(duplicate_set.keep.palette))
            for member in members:
                size_text = (
                    f"{member.width:>5}x{member.height:<5}{format_bytes(member.file_size):>9}"
                )
                terminal.print_line(
                    terminal.format_text(size_text, "dim"),
                    label_cells[member.label],
                    terminal.format_path(member.path),
                )
            terminal.print_line()
