"""The `prune` command."""

from pathlib import Path
from typing import Any

import colorcat
from colorcat.cli import options
from colorcat.cli.command import Argument, CommandSection, define_command
from colorcat.cli.options import Flag
from colorcat.cli.output import Output
from colorcat.cli.renderers import PathsRenderer
from colorcat.cli.terminal import print_message
from colorcat.export.tables import format_count


@define_command(
    CommandSection.BUILD,
    Argument(
        "roots",
        "[ROOT]...",
        help="The roots to prune. An offline root is removed only if it is named.",
    ),
    Flag("--dry-run", help="List the files without removing them."),
    Flag("--forget-metadata", help="Also remove missing images that have metadata."),
    options.DATABASE,
    options.JSON,
)
def run_prune(*, dry_run: bool, db: Path | None, output: Output, **arguments: Any) -> None:
    """Remove missing files from the catalog.

    Example: colorcat prune /media/old-drive --dry-run
    """
    with colorcat.Catalog.open(db) as catalog:
        report = catalog.prune(dry_run=dry_run, **arguments)
    report_json = {
        "dry_run": dry_run,
        "files": report.files,
        "roots": report.roots,
        "offline": report.offline,
    }
    if report.kept:
        report_json["kept"] = report.kept
    output.print_result(PathsRenderer(report.files, report_json))
    verb = "Would forget" if dry_run else "Forgot"
    for root in report.roots:
        print_message(f"{verb} the offline root {root}")
    for root in report.offline:
        print_message(f"{root} is offline and kept; name it to forget it")
    print_message(f"{verb} {format_count(len(report.files), 'image')}.")
    if report.kept:
        kept_count_text = format_count(len(report.kept), "missing image")
        verb = "Would keep" if dry_run else "Kept"
        print_message(f"{verb} {kept_count_text} with metadata; --forget-metadata overrides this.")
