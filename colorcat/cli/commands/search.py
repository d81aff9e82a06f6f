"""The `search` command."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import colorcat
from colorcat.api.filter_options import format_result_title, iter_filter_options
from colorcat.api.filters import Filters
from colorcat.cli import options
from colorcat.cli.command import Argument, CommandSection, Option, define_command
from colorcat.cli.commands.similar import MatchesRenderer
from colorcat.cli.output import Output
from colorcat.cli.terminal import print_message
from colorcat.export.tables import format_count
lazy from colorcat.retrieval.query_parser import parse_query

_MIN_MATCHES_WITHOUT_HINT = 5


@define_command(
    CommandSection.EXPLORE,
    Argument(
        "terms",
        "[TERM]...",
        help='A color or mood: red, "dusty rose", "#1b2a49", navy:60, blue@top, pastel.',
    ),
    options.LIMIT,
    Option(
        "--without", multiple=True, metavar="COLOR", help="A color to exclude. May be repeated."
    ),
    options.SUBJECT,
    options.DISTINCT,
    options.DATABASE,
    *options.declare_filters(),
    *options.CATALOG_OUTPUT,
)
def run_search(
    *,
    terms: Sequence[str],
    limit: int,
    without: Sequence[str],
    subject: bool,
    distinct: bool,
    db: Path | None,
    filters: Filters,
    output: Output,
) -> None:
    """Find images by color, by the region of a color, and by mood.

    Example: colorcat search navy:60 gold:20 --without red
    """
    with colorcat.Catalog.open(db) as catalog:
        matches = catalog.search(
            terms, limit, without=without, subject=subject, distinct=distinct, **filters
        )
        description = " without ".join([", ".join(terms) or "anything", *without])
        if len(matches) < min(limit, _MIN_MATCHES_WITHOUT_HINT):
            count_phrase = f"Only {format_count(len(matches), 'image')}" if matches else "No image"
            print_message(
                f"{count_phrase} {'are' if len(matches) > 1 else 'is'} close to {description}."
            )
            option_arguments = [
                text for pair in iter_filter_options(filters) for text in pair if text
            ]
            option_arguments += ["--subject"] * subject + ["--distinct"] * distinct
            _suggest_similar_command(
                terms, without, option_arguments + ["--db", str(db)] * bool(db)
            )
        title = format_result_title(f"Search for {description}" + ", by subject" * subject, filters)
        output.export_contact_sheet(matches, title=title, limit=limit)
        output.export_results(MatchesRenderer(matches, title), matches)


def _suggest_similar_command(
    terms: Sequence[str], without: Sequence[str], option_arguments: list[str]
) -> None:
    query = parse_query(terms, without)
    if palette_text := query.to_palette_text():
        if query.include_moods and "--mood" not in option_arguments:
            option_arguments = ["--mood", query.include_moods[0], *option_arguments]
        command_line = shlex.join(["colorcat", "similar", palette_text, *option_arguments])
        print_message(f"For the nearest: {command_line}")
