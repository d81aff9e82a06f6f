"""The `relocate` command."""

from collections.abc import Iterator
from pathlib import Path

import colorcat
from colorcat.cli import options
from colorcat.cli.command import Argument, CommandSection, define_command
from colorcat.cli.output import Output
from colorcat.cli.terminal import TerminalRenderer
from colorcat.export.tables import Row, format_count


@define_command(
    CommandSection.BUILD,
    Argument("old", help="The former path of a directory or drive."),
    Argument("new", help="The current path."),
    options.DATABASE,
    options.JSON,
)
def run_relocate(old: str, new: str, db: Path | None, output: Output) -> None:
    """Update the paths of a moved directory or drive.

    The images are not read again.

    Example: colorcat relocate /media/photos /mnt/photos
    """
    with colorcat.Catalog.open(db) as catalog:
        output.print_result(RelocationRenderer(catalog.relocate(old, new)))


class RelocationRenderer:
    """Renders the number of relocated images."""

    def __init__(self, image_count: int) -> None:
        self.image_count = image_count

    def to_json(self) -> object:
        return {"relocated": self.image_count}

    def iter_rows(self) -> Iterator[Row]:
        yield "relocated", self.image_count

    def draw_result(self, terminal: TerminalRenderer) -> None:
        terminal.print_heading(f"Relocated {format_count(self.image_count, 'image')}")
