"""The `stats` command."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

lazy from rich.text import Text

import colorcat
from colorcat.api.filter_options import format_result_title
from colorcat.api.filters import Filters
from colorcat.cli import options
from colorcat.cli.command import CommandSection, Option, define_command
from colorcat.cli.options import IntegerOption
from colorcat.cli.output import Output, print_written_file
from colorcat.cli.terminal import (
    EMPTY_CATALOG_MESSAGE,
    NO_MATCH_MESSAGE,
    TerminalRenderer,
    print_message,
)
from colorcat.errors import InvalidValueError
from colorcat.export.tables import Row, format_count
lazy from colorcat.api.statistics import GroupStats, Stats
lazy from colorcat.color.conversions import rgb_to_hex
lazy from colorcat.color.parser import TYPICAL_RGB
lazy from colorcat.export.chart import describe_file_dates, format_group_names
lazy from colorcat.export.records import format_hex_list, serialize_images
lazy from colorcat.export.serializers import serialize_failure, serialize_palette
lazy from colorcat.palette import Palette

_MAX_LISTED_FILES = 20
_MAX_NAMED_COLORS = 2
_GROUP_PALETTE_WIDTH = 16


@define_command(
    CommandSection.BUILD,
    Option("--by", metavar="KEY", help="Group by year, month, directory or a metadata key."),
    IntegerOption(
        "-n", "--unusual", minimum=0, default=5, help="The number of unusual images to list."
    ),
    options.DATABASE,
    *options.declare_filters(),
    options.JSON,
    options.declare_output_path("--html", help="Write a chart of the --by groups."),
    options.FORCE,
)
def run_stats(
    by: str | None, unusual: int, db: Path | None, filters: Filters, output: Output
) -> None:
    """Summarize the catalog's roots, colors and unreadable files.

    Example: colorcat stats --in ~/Pictures --by year --html years.html
    """
    if output.html and by is None:
        raise InvalidValueError("--html needs --by, such as --by year")
    with colorcat.Catalog.open(db) as catalog:
        if by is None:
            stats = catalog.stats(unusual=unusual, **filters)
            output.print_result(StatsRenderer(stats, str(catalog.path)))
        else:
            groups = catalog.stats_by(by, **filters)
            if output.html:
                title = format_result_title(f"Colors by {by}", filters)
                colorcat.write_chart(groups, output.html, title=title, force=output.force)
                print_written_file(output.html)
            output.print_result(GroupStatsRenderer(groups, by))
            if message := describe_file_dates(groups):
                print_message(message)
            if not groups and catalog.count():
                print_message(NO_MATCH_MESSAGE)
        if not catalog.count():
            print_message(EMPTY_CATALOG_MESSAGE)


class StatsRenderer:
    """Renders the statistics of the catalog at `catalog_path`."""

    def __init__(self, stats: Stats, catalog_path: str) -> None:
        self.stats = stats
        self.catalog_path = catalog_path

    def to_json(self) -> object:
        stats = self.stats
        return {
            "catalog": self.catalog_path,
            "images": stats.images,
            "roots": [
                {
                    "path": root.path,
                    "k": root.k,
                    "exclude": root.exclude,
                    "offline": root.offline,
                    "images": root.images,
                }
                for root in stats.roots
            ],
            "missing": stats.missing,
            "failed": [serialize_failure(failure) for failure in stats.failures],
            "colors": serialize_palette(stats.palette),
            "color_shares": stats.color_shares,
            "tone_shares": stats.tone_shares,
            "unusual": serialize_images(stats.unusual),
        }

    def iter_rows(self) -> Iterator[Row]:
        stats = self.stats
        yield "catalog", self.catalog_path
        yield "images", stats.images
        for root in stats.roots:
            state = "offline" if root.offline else "online"
            yield "root", root.path, root.images, root.k, state, *root.exclude
        yield "palette", format_hex_list(stats.palette)
        yield from (("color", color, fraction) for color, fraction in stats.color_shares.items())
        yield from (("tone", tone, fraction) for tone, fraction in stats.tone_shares.items())
        yield from (("unusual", image.path) for image in stats.unusual)
        yield from (("missing", path) for path in stats.missing)
        yield from (("failed", failure.path, failure.reason) for failure in stats.failures)

    def draw_result(self, terminal: TerminalRenderer) -> None:
        stats = self.stats
        terminal.print_heading(format_count(stats.images, "image"), self.catalog_path)
        for root in stats.roots:
            details = [format_count(root.images, "image"), f"K = {root.k}"]
            details += [f"without {pattern}" for pattern in root.exclude]
            terminal.print_line(
                terminal.format_path(root.path),
                terminal.format_text(", ".join(details), "dim"),
                terminal.format_text("offline" if root.offline else "", "yellow"),
            )
        if stats.palette:
            self._draw_colors(terminal)
        _draw_file_list(terminal, "Missing", dict.fromkeys(stats.missing, ""))
        _draw_file_list(
            terminal, "Unreadable", {failure.path: failure.reason for failure in stats.failures}
        )

    def _draw_colors(self, terminal: TerminalRenderer) -> None:
        stats = self.stats
        tone_summary = ", ".join(
            f"{fraction:.0%} {tone}" for tone, fraction in stats.tone_shares.items()
        )
        terminal.print_line()
        terminal.print_heading("Colors", tone_summary)
        terminal.print_line(terminal.format_palette(stats.palette, terminal.wide_bar_width))
        for color, fraction in sorted(stats.color_shares.items(), key=lambda item: -item[1]):
            if fraction:
                fraction_bar = terminal.format_fraction(fraction, rgb_to_hex(TYPICAL_RGB[color]))
                terminal.print_line(f"{color:6}", fraction_bar)
        terminal.print_line()
        terminal.print_heading("Most unusual")
        for image in stats.unusual:
            terminal.print_line(*terminal.format_image(image))


class GroupStatsRenderer:
    """Renders the statistics of each value of `by`."""

    def __init__(self, groups: list[GroupStats], by: str) -> None:
        self.groups = groups
        self.by = by

    def to_json(self) -> object:
        for group in self.groups:
            yield {
                "value": group.value,
                "images": group.images,
                "colors": serialize_palette(group.palette),
                "color_shares": group.color_shares,
            }

    def iter_rows(self) -> Iterator[Row]:
        for group in self.groups:
            color_fractions = (
                f"{color}:{fraction:.4f}"
                for color, fraction in group.color_shares.items()
                if fraction
            )
            yield (
                group.value or "",
                group.images,
                format_hex_list(group.palette),
                " ".join(color_fractions),
            )

    def draw_result(self, terminal: TerminalRenderer) -> None:
        if not self.groups:
            return
        group_names = format_group_names(self.groups)
        name_cells = terminal.format_column(group_names, "bold")
        count_texts = [f"{group.images:,}" for group in self.groups]
        count_width = max(map(len, count_texts))
        terminal.print_heading(f"Colors by {self.by}", "images, palette, shares of main colors")
        for group, name, count_text in zip(self.groups, group_names, count_texts, strict=True):
            terminal.print_line(
                name_cells[name],
                count_text.rjust(count_width),
                terminal.format_palette(group.palette, _GROUP_PALETTE_WIDTH),
                *_format_main_colors(terminal, group),
            )


def _format_main_colors(terminal: TerminalRenderer, group: GroupStats) -> Iterator[Text | str]:
    """Yield a bar of the main colors of `group`, if color is enabled, and the top percentages."""
    # Each color gets at least one cell, which would exaggerate a smaller fraction.
    min_fraction = 0.5 / terminal.bar_width
    fractions = Counter(
        {color: share for color, share in group.color_shares.items() if share >= min_fraction}
    )
    if fractions and terminal.has_color:
        rgb_colors = [TYPICAL_RGB[color] for color in fractions]
        yield terminal.format_palette(Palette.from_colors(rgb_colors, [*fractions.values()]))
    top_colors = fractions.most_common(_MAX_NAMED_COLORS)
    yield ", ".join(f"{fraction:.0%} {color}" for color, fraction in top_colors)


def _draw_file_list(terminal: TerminalRenderer, title: str, reason_by_path: dict[str, str]) -> None:
    if not reason_by_path:
        return
    terminal.print_line()
    terminal.print_heading(title, format_count(len(reason_by_path), "file"))
    for path, reason in list(reason_by_path.items())[:_MAX_LISTED_FILES]:
        terminal.print_path_warning(path, reason)
    if (omitted_count := len(reason_by_path) - _MAX_LISTED_FILES) > 0:
        terminal.print_hint(f"and {omitted_count:,} more; colorcat stats | less lists them all")
