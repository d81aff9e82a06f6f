"""The `recolor` command."""

from collections.abc import Iterator
from pathlib import Path

import colorcat
from colorcat.cli import options
from colorcat.cli.command import CommandSection, Option, define_command
from colorcat.cli.options import FloatOption, ImageArgument, PathOption
from colorcat.cli.output import Output
from colorcat.cli.terminal import TerminalRenderer
from colorcat.export.tables import Row
lazy from colorcat.export.recolored_files import RecoloredFile


@define_command(
    CommandSection.STANDALONE,
    ImageArgument("image", help="A file, a URL, or - for stdin."),
    Option(
        "--like",
        type=options.parse_image_location,
        required=True,
        metavar="REFERENCE",
        help="An image, a palette file or a list of colors.",
    ),
    FloatOption(
        "--strength",
        maximum=1,
        default=1.0,
        metavar="S",
        help="The amount of change, from 0 (none) to 1.",
    ),
    PathOption(
        "-o",
        "--output",
        "path",
        required=True,
        help="The PNG, JPEG, WebP or TIFF file, or .cube LUT, to create.",
    ),
    options.JSON,
    options.declare_output_flag(
        "--force", help="Overwrite a LUT that colorcat did not write. Images are never overwritten."
    ),
)
def run_recolor(image: str, like: str, strength: float, path: Path, output: Output) -> None:
    """Transfer the colors of another image or a palette to an image.

    Example: colorcat recolor photo.jpg --like sunset.jpg -o warm.jpg
    """
    recolored_file = colorcat.write_recolored(
        image, like, path, strength=strength, force=output.force
    )
    output.print_result(RecolorRenderer(recolored_file))


class RecolorRenderer:
    """Renders the path of the written file and, on a terminal, the color changes."""

    def __init__(self, file: RecoloredFile) -> None:
        self.file = file

    def to_json(self) -> object:
        return {"path": str(self.file.path)}

    def iter_rows(self) -> Iterator[Row]:
        yield (str(self.file.path),)

    def draw_result(self, terminal: TerminalRenderer) -> None:
        width = max(8, terminal.wide_bar_width - 12)
        terminal.print_line("Original ", terminal.format_palette(self.file.original, width))
        terminal.print_line("Reference", terminal.format_palette(self.file.reference, width))
        terminal.print_line("Result   ", terminal.format_palette(self.file.result, width))
        terminal.print_line("Wrote    ", terminal.format_path(str(self.file.path)))
