"""The `index` command."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import colorcat
from colorcat.cli import options
from colorcat.cli.command import Argument, CommandSection, Option, define_command
from colorcat.cli.options import Flag, IntegerOption
from colorcat.cli.output import Output
from colorcat.cli.terminal import TerminalRenderer, print_message, show_progress
from colorcat.enums import RESCAN_INTERVAL_SECONDS
from colorcat.errors import InvalidValueError
from colorcat.export.tables import Row, format_count
lazy from colorcat.export.serializers import serialize_failure
lazy from colorcat.indexing.report import ImportReport, IndexReport

_COUNT_LABELS = {"skipped": "skipped (not images)", "placeholders": "only in the cloud"}


@define_command(
    CommandSection.BUILD,
    Argument(
        "paths",
        "[PATH]...",
        help="Directories, files, archives or URLs. By default, the known roots are rescanned.",
    ),
    options.declare_k(help="The number of colors per palette.  [default: 16 for a new root]"),
    Option(
        "--from",
        "list_file",
        metavar="FILE",
        help="Read paths or URLs from a list or a CSV file with metadata. Use - for stdin.",
    ),
    Option(
        "--exclude",
        multiple=True,
        metavar="GLOB",
        help="Exclude matching files in this and later runs. Use '' to clear the patterns.",
    ),
    options.JOBS,
    Option("--scheduler", metavar="ADDRESS", help="Use the Dask scheduler at tcp://HOST:PORT."),
    Flag("--watch", help="Keep indexing changed files until Ctrl-C."),
    IntegerOption(
        "--rescan-every",
        default=RESCAN_INTERVAL_SECONDS,
        metavar="SECONDS",
        help="The interval between the full rescans of --watch.",
    ),
    options.DATABASE,
    options.JSON,
)
def run_index(
    *,
    list_file: str | None,
    scheduler: str | None,
    watch: bool,
    rescan_every: int,
    db: Path | None,
    output: Output,
    **arguments: Any,
) -> None:
    """Store a palette for each new or changed image.

    Example: colorcat index ~/Pictures --exclude 'drafts/*'
    """
    if watch:
        if list_file or scheduler:
            raise InvalidValueError("--watch takes neither --from nor --scheduler")
        _watch_paths(db, output, rescan_every=rescan_every, **arguments)
        return
    try:
        with colorcat.Catalog.open(db) as catalog, show_progress("Indexing") as progress:
            report = catalog.index(
                list_file=list_file, scheduler=scheduler, progress=progress, **arguments
            )
    except KeyboardInterrupt:
        print_message("Stopped. What was done is kept; run the command again to finish.")
        raise
    output.print_result(IndexRenderer(report))


def _watch_paths(db: Path | None, output: Output, **arguments: Any) -> None:
    with colorcat.Catalog.open(db) as catalog, ExitStack() as progress_stack:
        progress = progress_stack.enter_context(show_progress("Indexing"))
        is_first_run = True

        def print_report(report: IndexReport) -> None:
            nonlocal is_first_run
            progress_stack.close()  # An idle progress bar would use CPU time to redraw.
            output.print_result(IndexRenderer(report))
            if is_first_run:
                print_message("Watching for changes. Ctrl-C stops.")
            is_first_run = False

        catalog.watch(progress=progress, on_report=print_report, **arguments)


class IndexRenderer:
    """Renders the counts, offline roots and failures of an index run."""

    def __init__(self, report: IndexReport) -> None:
        self.report = report

    def to_json(self) -> dict[str, object]:
        report = self.report
        report_json: dict[str, object] = {
            "added": report.added,
            "updated": report.updated,
            "moved": report.moved,
            "unchanged": report.unchanged,
            "missing": report.missing,
            "failed": list(map(serialize_failure, report.failed)),
            "skipped": report.skipped,
            "placeholders": report.placeholders,
            "offline": report.offline,
            "excluded": report.excluded,
            "ignored": report.ignored,
        }
        if import_report := self.report.metadata:
            report_json["metadata"] = {
                "images": import_report.images,
                "keys": import_report.keys,
                "removed": import_report.removed,
                "skipped_rows": list(map(serialize_failure, import_report.skipped_rows)),
            }
        return report_json

    def iter_rows(self) -> Iterator[Row]:
        yield from self._get_counts().items()
        yield from (("offline", root) for root in self.report.offline)
        yield from (("ignored", directory) for directory in self.report.ignored)
        yield from (("failed", failure.path, failure.reason) for failure in self.report.failed)
        if import_report := self.report.metadata:
            yield "imported", import_report.images
            yield "removed_values", import_report.removed
            yield from (("skipped_row", row.path, row.reason) for row in import_report.skipped_rows)

    def draw_result(self, terminal: TerminalRenderer) -> None:
        report = self.report
        for failure in report.failed:
            terminal.print_path_warning(failure.path, failure.reason)
        for root in report.offline:
            terminal.print_path_warning(root, "offline; its images are kept")
        counts_by_label = {
            _COUNT_LABELS.get(key, key): file_count
            for key, file_count in self._get_counts().items()
        }
        counts_by_label["unreadable"] = len(report.failed)
        summary = ", ".join(
            f"{file_count:,} {label}" for label, file_count in counts_by_label.items() if file_count
        )
        terminal.print_heading(summary or "No images found")
        if report.ignored:
            directories_text = format_count(
                len(report.ignored), "hidden, trash, cache or result directory"
            )
            terminal.print_hint(f"Ignored {directories_text}; --json lists them.")
        if report.metadata:
            _draw_import_report(report.metadata, terminal)

    def _get_counts(self) -> dict[str, int]:
        return {key: value for key, value in self.to_json().items() if isinstance(value, int)}


def _draw_import_report(report: ImportReport, terminal: TerminalRenderer) -> None:
    for row in report.skipped_rows:
        terminal.print_path_warning(row.path, row.reason)
    terminal.print_heading(
        f"Imported metadata for {format_count(report.images, 'image')}", ", ".join(report.keys)
    )
    if report.removed:
        terminal.print_hint(f"Empty cells removed {format_count(report.removed, 'stored value')}.")
    if report.skipped_rows:
        terminal.print_hint(f"Skipped {format_count(len(report.skipped_rows), 'row')}.")
