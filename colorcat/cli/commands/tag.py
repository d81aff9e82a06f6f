"""The `tag` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from click.exceptions import Exit

import colorcat
from colorcat.api.filters import Filters
from colorcat.cli import options
from colorcat.cli.command import CommandSection, define_command
from colorcat.cli.options import ChoiceOption, Flag
from colorcat.cli.output import Output
from colorcat.cli.terminal import TerminalRenderer, print_message, show_progress
from colorcat.enums import SidecarStyle
from colorcat.export.tables import Row, format_count
lazy from colorcat.api.tagging import TagReport
lazy from colorcat.export.serializers import serialize_failure

_NEW_SIDECAR_WARNING = (
    "A new sidecar has no edits, so a program that reads it drops those that are only in its "
    "library. If you have edited these images in darktable, first select them there and choose "
    '"write sidecar files" (in Lightroom, "Save Metadata to Files"), then run colorcat tag again.'
)


@define_command(
    CommandSection.EXPLORE,
    ChoiceOption(
        "--style",
        SidecarStyle,
        SidecarStyle.DARKTABLE,
        help="Name new sidecars IMG.jpg.xmp (darktable) or IMG.xmp (adobe).",
    ),
    Flag("--remove", help="Remove the keywords that this command added."),
    Flag("--dry-run", help="List the changes without writing them."),
    options.DATABASE,
    *options.declare_filters(),
    options.JSON,
)
def run_tag(
    *, dry_run: bool, db: Path | None, filters: Filters, output: Output, **arguments: Any
) -> None:
    """Write color keywords to XMP sidecars, for photo managers.

    Example: colorcat tag --in ~/Pictures/2024 --dry-run
    """
    with colorcat.Catalog.open(db) as catalog, show_progress("Tagging") as progress:
        report = catalog.tag(dry_run=dry_run, progress=progress, **arguments, **filters)
    output.print_result(TagRenderer(report, dry_run=dry_run))
    if report.created:
        print_message(_NEW_SIDECAR_WARNING)
    if report.failed:
        raise Exit(1)


class TagRenderer:
    """Renders the changes to sidecars."""

    def __init__(self, report: TagReport, *, dry_run: bool) -> None:
        self.report = report
        self.dry_run = dry_run
        self._paths_by_change = {
            "created": report.created,
            "updated": report.updated,
            "deleted": report.deleted,
        }

    def to_json(self) -> object:
        return {
            "dry_run": self.dry_run,
            **self._paths_by_change,
            "failed": list(map(serialize_failure, self.report.failed)),
            "unchanged": self.report.unchanged,
            "offline": self.report.offline,
            "skipped": self.report.skipped,
        }

    def iter_rows(self) -> Iterator[Row]:
        for change, paths in self._paths_by_change.items():
            yield from ((change, path) for path in paths)
        yield "unchanged", self.report.unchanged
        yield "offline", self.report.offline
        yield "skipped", self.report.skipped
        yield from (("failed", failure.path, failure.reason) for failure in self.report.failed)

    def draw_result(self, terminal: TerminalRenderer) -> None:
        report = self.report
        summary_items = []
        for change, paths in self._paths_by_change.items():
            label = f"would be {change}" if self.dry_run else change
            summary_items.append((len(paths), "sidecar", label))
            for path in paths if self.dry_run else ():
                terminal.print_line(terminal.format_path(path), terminal.format_text(label, "dim"))
        for failure in report.failed:
            terminal.print_path_warning(failure.path, failure.reason)
        summary_items += [
            (report.unchanged, "sidecar", "unchanged"),
            (len(report.failed), "sidecar", "failed"),
            (report.offline, "image", "offline"),
            (report.skipped, "image", "skipped (in archives, at URLs or in Apple Photos)"),
        ]
        summary = ", ".join(
            f"{format_count(item_count, noun)} {label}"
            for item_count, noun, label in summary_items
            if item_count
        )
        terminal.print_heading(summary or "No images to tag")
