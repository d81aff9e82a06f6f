"""The `cluster` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import colorcat
from colorcat.api.filter_options import format_result_title
from colorcat.api.filters import Filters
from colorcat.cli import options
from colorcat.cli.command import CommandSection, define_command
from colorcat.cli.inline_images import GALLERY_HINT, print_thumbnails
from colorcat.cli.options import ChoiceOption, Flag, IntegerOption
from colorcat.cli.output import Output, defer_failure
from colorcat.cli.renderers import RecordsRenderer
from colorcat.cli.terminal import NO_MATCH_MESSAGE, TerminalRenderer, print_message
from colorcat.enums import GroupBy
from colorcat.export.tables import Row, format_count
lazy from colorcat.api.clustering import Group
lazy from colorcat.api.validation import ensure_list
lazy from colorcat.export.records import Records, build_records, format_hex_list
lazy from colorcat.export.serializers import serialize_palette
lazy from colorcat.sources.locations import canonicalize_location, split_location

_DEFAULT_MAX_MEMBERS = 5
_MAX_LISTED_ROOTS = 10
_MAX_LISTED_DIRECTORIES = 3


@define_command(
    CommandSection.EXPLORE,
    IntegerOption("-k", "--groups", "k", help="The number of groups.  [default: automatic]"),
    ChoiceOption(
        "--by", GroupBy, GroupBy.PALETTE, help="Group by the whole palette or by the main color."
    ),
    IntegerOption(
        "-n",
        "--show",
        "max_members",
        minimum=0,
        help=f"The number of members to show per group.  [default: {_DEFAULT_MAX_MEMBERS}]",
    ),
    options.SUBJECT,
    options.declare_seed(),
    Flag("--regroup", help="Discard the groups saved in the --link or --copy directory."),
    options.DATABASE,
    *options.declare_filters(),
    *options.CATALOG_OUTPUT,
)
def run_cluster(
    max_members: int | None, db: Path | None, filters: Filters, output: Output, **arguments: Any
) -> None:
    """Sort the images into named groups of similar colors.

    Example: colorcat cluster -k 8 --link by-color
    """
    with colorcat.Catalog.open(db) as catalog, defer_failure() as on_error:
        clusters, reports = colorcat.export_clusters(
            catalog, link=output.link, copy=output.copy, on_error=on_error, **arguments, **filters
        )
        roots = [canonicalize_location(path) for path in ensure_list(filters["within"])]
        roots = roots or [root.path for root in catalog.roots() if root.images]
        if clusters:
            print_message(_format_summary(clusters, roots, catalog.count(**filters)))
        else:
            print_message(NO_MATCH_MESSAGE)
        output.print_directory_reports(reports)
        title = format_result_title(
            f"Groups by {arguments['by']}" + " of the subject" * arguments["subject"], filters
        )
        output.export_contact_sheet(clusters, title=title, limit=max_members)
        output.write_table_or_paths(ClustersRenderer(clusters, roots, max_members), clusters)


class ClustersRenderer(RecordsRenderer):
    """Renders clusters. Text output lists up to `max_members` images of each cluster."""

    def __init__(self, clusters: list[Group], roots: list[str], max_members: int | None) -> None:
        self.clusters = clusters
        self.roots = roots
        self.max_members = _DEFAULT_MAX_MEMBERS if max_members is None else max_members

    def to_json(self) -> object:
        for cluster in self.clusters:
            yield {
                "name": cluster.name,
                "size": cluster.size,
                "colors": serialize_palette(cluster.palette),
                "folders": cluster.members.folders(),
                "members": cluster.members.paths(),
            }

    def iter_rows(self) -> Iterator[Row]:
        for cluster in self.clusters:
            paths = cluster.members[: self.max_members].paths()
            yield cluster.name, cluster.size, format_hex_list(cluster.palette), *paths

    def iter_records(self) -> Iterator[Records]:
        yield from build_records([], group=[], rank=[])  # The header, in case there is no cluster.
        for cluster in self.clusters:
            group_names, ranks = [cluster.name] * cluster.size, range(1, cluster.size + 1)
            yield from build_records(cluster.members, group=group_names, rank=ranks)

    def draw_result(self, terminal: TerminalRenderer) -> None:
        for cluster in self.clusters:
            terminal.print_line()
            terminal.print_heading(cluster.name, format_count(cluster.size, "image"))
            terminal.print_line(terminal.format_palette(cluster.palette, terminal.wide_bar_width))
            members = list(cluster.members[: self.max_members])
            print_thumbnails(terminal, members)
            for image in members:
                terminal.print_line(*terminal.format_image(image))
            directory_labels = [
                f"{self._abbreviate_directory(directory)} ({image_count:,})"
                for directory, image_count in cluster.members.folders().items()
            ]
            terminal.print_hint(
                f"from {_join_directories(directory_labels, _MAX_LISTED_DIRECTORIES)}"
            )
        if self.clusters:
            terminal.print_line()
            terminal.print_hint(GALLERY_HINT)

    def _abbreviate_directory(self, directory: str) -> str:
        """Return `directory` relative to the parent of the root that contains `directory`."""
        root = next((root for root in self.roots if directory.startswith(root)), "")
        return directory.removeprefix(split_location(root)[0])


def _format_summary(clusters: list[Group], roots: list[str], selected_count: int) -> str:
    member_count = sum(cluster.size for cluster in clusters)
    summary = f"{format_count(len(clusters), 'group')} of {format_count(member_count, 'image')}"
    if roots:
        summary += f" in {_join_directories(roots, _MAX_LISTED_ROOTS)}"
    if invisible_count := selected_count - member_count:
        summary += f"; {invisible_count:,} with no visible pixels left out"
    return summary


def _join_directories(directories: list[str], limit: int) -> str:
    text = ", ".join(directories[:limit])
    if len(directories) > limit:
        text += f" and {format_count(len(directories) - limit, 'other directory')}"
    return text
