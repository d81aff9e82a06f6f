"""The `similar` command."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import colorcat
from colorcat.api.filter_options import format_result_title
from colorcat.api.filters import Filters
from colorcat.cli import options
from colorcat.cli.command import CommandSection, define_command
from colorcat.cli.inline_images import GALLERY_HINT, print_thumbnails
from colorcat.cli.options import Flag, FloatOption, ImageArgument
from colorcat.cli.output import Output
from colorcat.cli.renderers import RecordsRenderer
from colorcat.cli.terminal import NO_MATCH_MESSAGE, TerminalRenderer, print_message
from colorcat.export.tables import Row
lazy from colorcat.api.matches import Match
lazy from colorcat.api.query_sources import QuerySource, is_palette_text
lazy from colorcat.export.records import Records, build_match_records
lazy from colorcat.palette import Palette
lazy from colorcat.sources.locations import split_location

_MAX_THUMBNAIL_ROWS = 2
_QUALITY_STYLES = {"close": "green", "related": "", "filler": "dim"}
_LABEL_WIDTH = len("0.0000  related")


@define_command(
    CommandSection.EXPLORE,
    ImageArgument(
        "image", help='An image, a palette file, or colors: "#264653 #2a9d8f", "navy:60, gold".'
    ),
    options.LIMIT,
    options.SUBJECT,
    Flag("--colors-only", help="Compare only colors, and ignore texture."),
    Flag("--farthest", help="List the least similar images instead."),
    options.DISTINCT,
    FloatOption("--max-distance", metavar="D", help="List only matches within this distance."),
    options.DATABASE,
    *options.declare_filters(),
    *options.CATALOG_OUTPUT,
)
def run_similar(
    *,
    image: str,
    limit: int,
    subject: bool,
    farthest: bool,
    db: Path | None,
    filters: Filters,
    output: Output,
    **arguments: Any,
) -> None:
    """List the images whose colors are closest to an image or a palette.

    Example: colorcat similar beach.jpg -n 20 --in ~/Pictures/2024
    """
    with colorcat.Catalog.open(db) as catalog:
        # A pipe can be read only once.
        query: QuerySource = catalog.palette_for(image) if Path(image).is_fifo() else image
        matches = catalog.similar(
            query, limit, subject=subject, farthest=farthest, **arguments, **filters
        )
        if not matches:
            print_message(NO_MATCH_MESSAGE)
        query_name = image if is_palette_text(image) else split_location(image)[1]
        description = f"{'Farthest from' if farthest else 'Similar to'} {query_name}"
        title = format_result_title(description + ", by subject" * subject, filters)
        output.export_contact_sheet(matches, title=title, limit=limit, query=query, catalog=catalog)
        load_query = partial(catalog.palette_for, query)
        renderer = MatchesRenderer(matches, title, load_query, has_quality=not farthest)
        output.export_results(renderer, matches)


class MatchesRenderer(RecordsRenderer):
    """Renders the matches of `similar` and `search`. Only a terminal shows the title and query."""

    def __init__(
        self,
        matches: list[Match],
        title: str,
        load_query: Callable[[], Palette] | None = None,
        *,
        has_quality: bool = True,
    ) -> None:
        self.matches = matches
        self.title = title
        self.load_query = load_query  # returns the query's palette
        self.has_quality = has_quality

    def iter_rows(self) -> Iterator[Row]:
        return ((match.distance, match.path, *match.other_paths) for match in self.matches)

    def iter_records(self) -> Iterator[Records]:
        return build_match_records(self.matches)

    def draw_result(self, terminal: TerminalRenderer) -> None:
        if not self.matches:
            return
        terminal.print_heading(
            self.title, self._format_quality_counts() if self.has_quality else ""
        )
        if self.load_query:
            label = terminal.format_text("query".rjust(_LABEL_WIDTH), "dim")
            terminal.print_line(label, terminal.format_palette(self.load_query()))
        terminal.print_line()
        for match in self.matches:
            self._draw_match(terminal, match)
        terminal.print_line()
        print_thumbnails(terminal, self.matches, max_rows=_MAX_THUMBNAIL_ROWS)
        terminal.print_hint(GALLERY_HINT)

    def _format_quality_counts(self) -> str:
        quality_counts = Counter(match.quality for match in self.matches)
        summary = ", ".join(
            f"{match_count:,} {quality}" for quality, match_count in quality_counts.items()
        )
        return summary if "close" in quality_counts else f"no close match; {summary}"

    def _draw_match(self, terminal: TerminalRenderer, match: Match) -> None:
        quality = match.quality if self.has_quality else ""
        label = f"{match.distance:.4f}  {quality}".ljust(_LABEL_WIDTH)
        terminal.print_line(
            terminal.format_text(label, _QUALITY_STYLES.get(quality, "")),
            *terminal.format_image(match),
        )
        duplicate_label = "also at".rjust(_LABEL_WIDTH + 2 + terminal.bar_width)
        for path in match.other_paths:
            terminal.print_line(
                terminal.format_text(duplicate_label, "dim"), terminal.format_path(path)
            )
