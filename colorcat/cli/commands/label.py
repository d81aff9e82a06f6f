"""The `label` command."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import colorcat
from colorcat.cli import options
from colorcat.cli.command import Argument, CommandSection, Option, define_command
from colorcat.cli.output import Output
from colorcat.cli.terminal import TerminalRenderer, print_message
from colorcat.errors import InvalidValueError
from colorcat.export.tables import Row, format_count
lazy from colorcat.storage.records import CatalogImage


@define_command(
    CommandSection.BUILD,
    Argument("paths", "IMAGE...", help="Cataloged images."),
    Option(
        "--set",
        "assignments",
        multiple=True,
        metavar="KEY=VALUE",
        help="Store a value. May be repeated.",
    ),
    Option("--unset", "unset_keys", multiple=True, metavar="KEY", help="Remove a key's value."),
    options.DATABASE,
    options.JSON,
)
def run_label(
    paths: Sequence[str],
    assignments: Sequence[str],
    unset_keys: Sequence[str],
    db: Path | None,
    output: Output,
) -> None:
    """Set, remove or show the metadata of images.

    Example: colorcat label jeans.jpg --set color=Navy --unset todo
    """
    values = _parse_changes(assignments, unset_keys)
    with colorcat.Catalog.open(db) as catalog:
        catalog.set_metadata(paths, values)
        images = list(map(catalog.image, paths))
    output.print_result(MetadataRenderer(list(dict.fromkeys(filter(None, images)))))
    if missing_count := images.count(None):
        missing_count_text = format_count(missing_count, "missing or unreadable image")
        print_message(f"The values of {missing_count_text} are stored, but not shown.")


def _parse_changes(assignments: Sequence[str], unset_keys: Sequence[str]) -> dict[str, str]:
    values = dict.fromkeys(map(str.strip, unset_keys), "")
    for assignment in assignments:
        key, separator, value = assignment.partition("=")
        if not separator:
            raise InvalidValueError(f"--set must have the form KEY=VALUE, got {assignment!r}")
        if values.setdefault(key.strip(), value) != value:
            raise InvalidValueError(f"the key {key!r} is given twice with different values")
    return values


class MetadataRenderer:
    """Renders the metadata of images."""

    def __init__(self, images: Sequence[CatalogImage]) -> None:
        self.images = images

    def to_json(self) -> object:
        return [{"path": image.path, "metadata": image.metadata} for image in self.images]

    def iter_rows(self) -> Iterator[Row]:
        return ((image.path, *item) for image in self.images for item in image.metadata.items())

    def draw_result(self, terminal: TerminalRenderer) -> None:
        for image in self.images:
            terminal.print_line(*terminal.format_image(image))
            key_cells = terminal.format_column(image.metadata, "bold")
            for key, value in image.metadata.items():
                source_text = "from classify" if key in image.predicted_keys else ""
                terminal.print_line(
                    " ", key_cells[key], value, terminal.format_text(source_text, "dim")
                )
            if not image.metadata:
                terminal.print_hint("  no metadata")
