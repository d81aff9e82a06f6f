"""The `serve` command."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from colorcat.cli import options
from colorcat.cli.command import Argument, CommandSection, Option, define_command
from colorcat.cli.commands.index import IndexRenderer
from colorcat.cli.options import Flag, IntegerOption
from colorcat.cli.terminal import print_message
lazy from colorcat.indexing.report import IndexReport
lazy from colorcat.web import server


@define_command(
    CommandSection.EXPLORE,
    Argument("paths", "[PATH]...", help="Directories to index and watch."),
    IntegerOption(
        "--port", minimum=0, maximum=65535, help="The port.  [default: 8642 or the next free port]"
    ),
    Option(
        "--host",
        default="127.0.0.1",
        metavar="ADDRESS",
        help="The address to listen on. Use 0.0.0.0 to accept other machines that have the token.",
    ),
    Flag("--originals", help="Let other machines download the files, including GPS data."),
    Flag("--editable", help="Let other machines edit metadata and regroup."),
    Option("--open/--no-open", "open_browser", default=True, help="Open the gallery in a browser."),
    options.DATABASE,
)
def run_serve(db: Path | None, paths: Sequence[str], **arguments: Any) -> None:
    """Browse the catalog in a local gallery.

    Example: colorcat serve ~/Pictures
    """
    server.serve_gallery(db, paths, on_report=_print_report, **arguments)


def _print_report(report: IndexReport) -> None:
    """Print the nonzero rows of `report` on stderr, since scripts read the URL from stdout."""
    for name, *values in IndexRenderer(report).iter_rows():
        if values != [0]:
            print_message(": ".join(map(str, [name, *values])))
