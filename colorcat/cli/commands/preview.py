"""The `preview` command."""

from collections.abc import Sequence
from typing import Any

import colorcat
from colorcat.cli import options
from colorcat.cli.command import CommandSection, Option, define_command
from colorcat.cli.options import ChoiceOption, Flag, ImageArgument, IntegerOption, PathOption
from colorcat.cli.output import Output, defer_failure
from colorcat.cli.renderers import PathsRenderer
from colorcat.enums import PreviewFormat
from colorcat.errors import InvalidValueError

_DEFAULT_K_LIST = "2,3,5,16"


@define_command(
    CommandSection.STANDALONE,
    ImageArgument("paths", "IMAGE...", help="Files, archive members or URLs."),
    Option(
        "-k",
        "--colors",
        "k_lists",
        multiple=True,
        metavar="K,K...",
        help=f"The numbers of colors, each from 1 to 256.  [default: {_DEFAULT_K_LIST}]",
    ),
    Option("--palette", metavar="FILE", help="Use the colors of a palette file or a list."),
    PathOption(
        "-o", "--output", "out_dir", default=".", metavar="DIR", help="The output directory."
    ),
    ChoiceOption("--format", PreviewFormat, PreviewFormat.PNG, help="The file format."),
    Flag("--subject", help="Draw the subject on a transparent background."),
    Flag("--dither", help="Apply error diffusion."),
    IntegerOption("--max-size", metavar="PIXELS", help="The maximum length of the longer edge."),
    Flag("--sheet", help="Also write a sheet that compares the original with each K."),
    options.JSON,
    *options.KMEANS,
)
def run_preview(k_lists: Sequence[str], output: Output, **arguments: Any) -> None:
    """Redraw images in K colors or with a given palette.

    Example: colorcat preview photo.jpg -k 2,3,5,16 --sheet -o previews
    """
    k_values = _parse_k_list(
        ",".join(k_lists or [_DEFAULT_K_LIST] * (arguments["palette"] is None))
    )
    with defer_failure() as on_error:
        written_paths = colorcat.write_previews(ks=k_values, on_error=on_error, **arguments)
        paths = [str(path.absolute()) for path in written_paths]
        output.print_result(PathsRenderer(paths, ({"path": path} for path in paths)))


def _parse_k_list(text: str) -> list[int]:
    try:
        return [int(token) for token in text.replace(",", " ").split()]
    except ValueError:
        raise InvalidValueError(f"-k takes integers, as in 2,3,5,16, got {text!r}") from None
