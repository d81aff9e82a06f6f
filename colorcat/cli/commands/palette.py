"""The `palette` command."""

import sys
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import chain
from typing import Any

import colorcat
from colorcat.cli import options
from colorcat.cli.command import CommandSection, define_command
from colorcat.cli.options import ImageArgument
from colorcat.cli.output import Output, defer_failure
from colorcat.cli.terminal import TerminalRenderer, print_message
from colorcat.errors import InvalidValueError
from colorcat.export.tables import Columns, Row
lazy from colorcat.api.palettes import ImagePalette
lazy from colorcat.export.palette_files import render_palettes
lazy from colorcat.export.parquet import ArrowColumns, build_palette_columns
lazy from colorcat.export.records import format_hex_list
lazy from colorcat.export.serializers import serialize_palette
lazy from colorcat.sources.locations import split_location


class PaletteFormat(StrEnum):
    """The formats of palette files."""

    CSS = "css"
    GPL = "gpl"
    ASE = "ase"
    PNG = "png"


@define_command(
    CommandSection.STANDALONE,
    ImageArgument("paths", "IMAGE...", help="Files, directories, URLs, or - for stdin."),
    options.declare_k(default=5, help="The number of colors."),
    options.SUBJECT,
    options.JOBS,
    *options.TABLE_OUTPUT,
    options.declare_format(
        PaletteFormat, help="Output CSS variables, a GIMP palette, Adobe swatches or a swatch card."
    ),
    options.OUTPUT_FILE,
    *options.KMEANS,
)
def run_palette(output: Output, **arguments: Any) -> None:
    """Show the main colors of images.

    Example: colorcat palette logo.png -k 3 --format css
    """
    file_format = _resolve_format(output)
    with defer_failure() as on_error:
        images = _warn_empty_palettes(colorcat.read_palettes(on_error=on_error, **arguments))
        if first_image := next(images, None):
            _write_palettes(chain([first_image], images), file_format, output)


def _resolve_format(output: Output) -> str | None:
    """Return the format that `--format` or the `--output` extension selects, or None."""
    if output.path and not output.format:
        if (extension := output.path.suffix[1:].lower()) in PaletteFormat:
            return extension
        choices = ", ".join(PaletteFormat)
        raise InvalidValueError(f"{output.path} names no format; add --format, one of {choices}")
    if output.format and not output.path:
        if output.parquet:
            raise InvalidValueError("choose one of --format and --parquet")
        if output.format in (PaletteFormat.ASE, PaletteFormat.PNG) and sys.stdout.isatty():
            raise InvalidValueError(f"{output.format} is not text; add -o palette.{output.format}")
    return output.format


def _warn_empty_palettes(images: Iterable[ImagePalette]) -> Iterator[ImagePalette]:
    for image in images:
        if not image.palette:
            print_message(f"{image.path} has no visible pixels.")
        yield image


def _write_palettes(
    images: Iterable[ImagePalette], file_format: str | None, output: Output
) -> None:
    if file_format or output.parquet:
        images = list(images)  # They are iterated again for stdout.
    if file_format:
        palettes = [(str(image.path), image.palette) for image in images]
        output.write_file(render_palettes(palettes, file_format))
    if output.path or not file_format:
        output.write_table(PalettesRenderer(images))


class PalettesRenderer:
    """Renders each image's palette as soon as `images` yields it."""

    def __init__(self, images: Iterable[ImagePalette]) -> None:
        self.images = images

    def to_json(self) -> object:
        for image in self.images:
            size_fields = {"width": image.width, "height": image.height}
            yield {"path": image.path, **size_fields, "colors": serialize_palette(image.palette)}

    def iter_rows(self) -> Iterator[Row]:
        for image in self.images:
            for swatch in image.palette:
                yield swatch.hex, swatch.weight, swatch.name, str(image.path)

    def iter_csv_batches(self) -> Iterator[Columns]:
        for image in self.images:
            yield {
                "name": [split_location(str(image.path))[1]],
                "path": [str(image.path)],
                "width": [image.width],
                "height": [image.height],
                "colors": [format_hex_list(image.palette)],
                "weights": [" ".join(f"{swatch.weight:.4f}" for swatch in image.palette)],
                "names": [", ".join(swatch.name for swatch in image.palette)],
            }

    def iter_arrow_batches(self) -> Iterator[ArrowColumns]:
        yield build_palette_columns(list(self.images))

    def draw_result(self, terminal: TerminalRenderer) -> None:
        for index, image in enumerate(self.images):
            if index:
                terminal.print_line()
            size_cell = terminal.format_text(f"{image.width}x{image.height}", "dim")
            terminal.print_line(terminal.format_path(str(image.path)), size_cell)
            if terminal.has_color:
                terminal.print_line(terminal.format_palette(image.palette, terminal.wide_bar_width))
            for swatch in image.palette:
                swatch_cell = terminal.format_swatch(swatch.hex)
                terminal.print_line(swatch_cell, swatch.hex, f"{swatch.weight:6.1%}", swatch.name)
