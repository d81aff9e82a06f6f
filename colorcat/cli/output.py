"""Result output, in a format that depends on the options and on whether stdout is a terminal."""

import errno
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from click.exceptions import Exit

from colorcat.cli.renderers import Renderer, TableRenderer
from colorcat.cli.terminal import TerminalRenderer, print_error, print_message
from colorcat.errors import ColorcatError, InvalidValueError
from colorcat.export import tables
from colorcat.export.tables import format_count
lazy from colorcat.export.contact_sheet import write_contact_sheet
lazy from colorcat.export.directories import (
    CatalogResults,
    ExportableResults,
    export_images,
    resolve_directories,
    split_results,
)
lazy from colorcat.export.directory_sync.sync import DirectoryReport
lazy from colorcat.export.overwrite_policy import (
    describe_unreadable,
    open_export,
    validate_output_path,
)
lazy from colorcat.export.parquet import write_parquet

_BROKEN_PIPE_ERRNOS = {errno.EPIPE, errno.EINVAL} if os.name == "nt" else {errno.EPIPE}


@dataclass(frozen=True)
class Output:
    """A command's output options, with methods that write a result in the requested formats.

    The constructor raises a ColorcatError for conflicting options or an unwritable path, so that
    a command fails before any work is done.
    """

    json: bool = False
    csv: bool = False
    null: bool = False
    format: str | None = None
    force: bool = False
    path: Path | None = None  # of --output
    parquet: Path | None = None
    html: Path | None = None
    wall: Path | None = None
    link: Path | None = None
    copy: Path | None = None

    def __post_init__(self) -> None:
        stdout_flags = {
            "--format": self.format and not self.path,
            "--json": self.json,
            "--csv": self.csv,
            "--null": self.null,
        }
        if len(given_flags := [flag for flag, is_set in stdout_flags.items() if is_set]) > 1:
            raise InvalidValueError(f"choose one of {' and '.join(given_flags)}")
        for path in filter(None, [self.path, self.parquet, self.html, self.wall]):
            validate_output_path(path, force=self.force)
        if self.link and self.copy:
            resolve_directories(self.link, self.copy)

    def print_result(self, renderer: Renderer) -> None:
        """Print `renderer` as JSON if `json` is set, in color on a terminal, or else as TSV."""
        with open_stdout() as stream:
            if self.json:
                tables.write_json(stream, renderer.to_json())
            elif sys.stdout.isatty():
                renderer.draw_result(TerminalRenderer())
            else:
                tables.write_lines(stream, renderer.iter_rows())

    def write_file(self, content: bytes) -> None:
        """Write `content` to the `--output` file, or to stdout if there is none."""
        with open_export(self.path, force=self.force) if self.path else open_stdout() as stream:
            stream.write(content)
        if self.path:
            print_written_file(self.path)

    def write_table(self, renderer: TableRenderer) -> None:
        """Write the table of `renderer` to the `--parquet` file, if one is given, and to stdout.

        With `--parquet`, nothing is written to stdout unless `--json` or `--csv` is given too.
        """
        if self.parquet:
            with open_export(self.parquet, force=self.force) as file:
                write_parquet(file, renderer.iter_arrow_batches())
            print_written_file(self.parquet)
        if self.csv:
            with open_stdout() as stream:
                tables.write_csv(stream, renderer.iter_csv_batches())
        elif self.json or not self.parquet:
            self.print_result(renderer)

    def export_results(self, renderer: TableRenderer, results: ExportableResults) -> None:
        """Export `results` to the `link` and `copy` directories, then print `renderer`.

        The directories come first, so that a broken pipe truncates only the printed output.
        """
        with defer_failure() as on_error:
            reports = export_images(results, link=self.link, copy=self.copy, on_error=on_error)
            self.print_directory_reports(reports)
            self.write_table_or_paths(renderer, results)

    def export_contact_sheet(self, results: CatalogResults, **sheet_options: Any) -> None:
        """Write a contact sheet of `results` with `sheet_options`, if `--html` is given."""
        if self.html:
            unreadable_count = write_contact_sheet(
                results, self.html, force=self.force, **sheet_options
            )
            print_written_file(self.html, unreadable_count)

    def write_table_or_paths(self, renderer: TableRenderer, results: ExportableResults) -> None:
        """Write the table of `renderer`, or the paths of `results` if `null` is set."""
        if self.parquet or not self.null:
            self.write_table(renderer)
        if self.null:
            with open_stdout() as stream:
                for subdirectory in split_results(results):
                    tables.write_paths(stream, subdirectory.paths)

    def print_directory_reports(self, reports: Iterable[DirectoryReport]) -> None:
        """Print a summary of each of `reports` on stderr."""
        for report in reports:
            verb = "Linked" if report.directory == self.link else "Copied"
            exported_count_text = format_count(report.exported, "image")
            removal_text = (
                f"; removed {report.removed:,} from earlier runs" if report.removed else ""
            )
            print_message(f"{verb} {exported_count_text} into {report.directory}{removal_text}")
            if report.moved:
                print_message(f"Kept your placement of {format_count(report.moved, 'image')}")
            if report.kept:
                kept_count_text = format_count(report.kept, "earlier file")
                print_message(
                    f"Kept {kept_count_text} there, edited since or with no identical original"
                )


@contextmanager
def open_stdout() -> Iterator[BinaryIO]:
    """Yield stdout as a binary stream. A broken pipe ends the command with status 0."""
    try:
        yield sys.stdout.buffer
        sys.stdout.flush()
    except OSError as error:
        if error.errno in _BROKEN_PIPE_ERRNOS:
            raise Exit from None
        raise


@contextmanager
def defer_failure() -> Iterator[Callable[[ColorcatError], None]]:
    """Yield a callback that prints an error. If it is called, exit with status 1 afterward."""
    has_failed = False

    def report_error(error: ColorcatError) -> None:
        nonlocal has_failed
        has_failed = True
        print_error(error)

    yield report_error
    if has_failed:
        raise Exit(1)


def print_written_file(path: Path, unreadable_count: int = 0) -> None:
    """Report on stderr that `path` was written, with a warning if `unreadable_count` > 0."""
    warning = f"; {describe_unreadable(unreadable_count)}" if unreadable_count else ""
    print_message(f"Wrote {path}{warning}")
