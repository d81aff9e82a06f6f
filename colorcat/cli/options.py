"""Typed arguments and options, and the options that several commands share."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any

import click

from colorcat.cli.command import Argument, Option, OptionSection
from colorcat.cli.terminal import print_message
from colorcat.enums import MAX_K, KMeansInit, KMeansSpace
lazy from colorcat.analysis.fitting import KMeansStep
lazy from colorcat.api.filter_options import get_filter_flag
lazy from colorcat.api.filters import FILTERS, FilterType
lazy from colorcat.sources.locations import STDIN


class ImageArgument(Argument):
    """A positional argument for an image location, where "-" means stdin."""

    def __init__(self, name: str, metavar: str | None = None, *, help: str) -> None:
        super().__init__(name, metavar, type=parse_image_location, help=help)


class Flag(Option):
    """A boolean option."""

    def __init__(self, *names: str, **attributes: Any) -> None:
        super().__init__(*names, is_flag=True, **attributes)


class IntegerOption(Option):
    """An option whose value is an integer from `minimum` to `maximum`."""

    def __init__(
        self, *names: str, minimum: int = 1, maximum: float = math.inf, **attributes: Any
    ) -> None:
        attributes.setdefault("metavar", "N")
        super().__init__(*names, type=_create_number_parser(int, minimum, maximum), **attributes)


class FloatOption(Option):
    """An option whose value is a real number from 0 to `maximum`."""

    def __init__(self, *names: str, maximum: float = math.inf, **attributes: Any) -> None:
        super().__init__(*names, type=_create_number_parser(float, 0, maximum), **attributes)


class ChoiceOption(Option):
    """An option whose value is the text of one of `choices`, in any letter case."""

    def __init__(
        self, name: str, choices: type[StrEnum], default: StrEnum | None = None, **attributes: Any
    ) -> None:
        choice_type = click.Choice(list(map(str, choices)), case_sensitive=False)
        super().__init__(name, type=choice_type, default=default and str(default), **attributes)


class PathOption(Option):
    """An option whose value is a Path, with a leading ~ expanded."""

    def __init__(self, *names: str, metavar: str = "FILE", **attributes: Any) -> None:
        super().__init__(*names, type=_parse_path, metavar=metavar, **attributes)


def declare_filters() -> list[Option]:
    """Return an option for each entry of FILTERS."""
    return [
        Option(
            get_filter_flag(name),
            name,
            section=OptionSection.FILTERS,
            multiple=definition.filter_type not in (FilterType.TEXT, FilterType.BOOLEAN),
            default=None,
            metavar=definition.metavar,
            help=definition.help,
        )
        for name, definition in FILTERS.items()
    ]


def parse_image_location(text: str) -> str:
    """Return the location of stdin if `text` is "-", and otherwise `text`."""
    return STDIN if text == "-" else text


def _create_number_parser(
    number_type: type[int | float], minimum: float, maximum: float
) -> Callable[[str], float]:
    def parse_number(text: str) -> float:
        with suppress(ValueError):
            if minimum <= (number := number_type(text)) <= maximum:
                return number
        type_name = "an integer" if number_type is int else "a number"
        range_text = f">= {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"
        raise ValueError(f"expected {type_name} {range_text}, got {text!r}")

    return parse_number


def _parse_path(text: str) -> Path:
    if not text:
        raise ValueError("the path is empty")
    return Path(os.path.expanduser(text))


def _print_kmeans_step(step: KMeansStep) -> None:
    centers = " ".join(f"#{bytes(rgb).hex()}" for rgb in step.rgb)
    print_message(f"iteration {step.iteration}  J = {step.distortion:.8g}  {centers}")


declare_k = partial(IntegerOption, "-k", "--colors", "k", maximum=MAX_K, metavar="K")
declare_seed = partial(IntegerOption, "--seed", minimum=0, default=0, help="The random seed.")
declare_output_flag = partial(Flag, section=OptionSection.OUTPUT)
declare_output_path = partial(PathOption, section=OptionSection.OUTPUT)
declare_format = partial(ChoiceOption, "--format", section=OptionSection.OUTPUT)

DATABASE = PathOption(
    "--db",
    help="The catalog file. The default is $COLORCAT_DB, or else a file in your data directory.",
)
LIMIT = IntegerOption("-n", "--limit", default=10, help="The maximum number of matches.")
SUBJECT = Flag("--subject", help="Ignore each image's background.")
DISTINCT = Flag("--distinct", help="List only one image of each scene.")
JOBS = IntegerOption("-j", "--jobs", help="The number of workers.  [default: one per core]")

KMEANS = [
    ChoiceOption(
        "--space",
        KMeansSpace,
        KMeansSpace.PERCEPTUAL,
        section=OptionSection.KMEANS,
        help="The color space in which the distortion J is measured.",
    ),
    ChoiceOption(
        "--init",
        KMeansInit,
        KMeansInit.KMEANS_PLUS_PLUS,
        section=OptionSection.KMEANS,
        help="How the first centers are chosen.",
    ),
    declare_seed(section=OptionSection.KMEANS),
    Flag(
        "--trace",
        callback=lambda _context, _option, is_set: _print_kmeans_step if is_set else None,
        section=OptionSection.KMEANS,
        help="Print the distortion and the centers after each iteration.",
    ),
]

# Each output option sets the field of Output that has the same name.
JSON = declare_output_flag("--json", help="Print one JSON document.")
FORCE = declare_output_flag(
    "--force",
    help="Overwrite a file that colorcat did not write, unless it is an image or a catalog.",
)
OUTPUT_FILE = declare_output_path(
    "-o", "--output", "path", help="Write to a file. Its extension sets the default format."
)
TABLE_OUTPUT = [
    JSON,
    declare_output_flag("--csv", help="Print CSV for a spreadsheet."),
    declare_output_path("--parquet", help="Write a Parquet file."),
    FORCE,
]
FILE_LIST_OUTPUT = [
    *TABLE_OUTPUT,
    declare_output_flag("-0", "--null", help="Print NUL-separated paths for xargs -0."),
    declare_output_path(
        "--link", metavar="DIR", help="Synchronize a directory of links to the results."
    ),
    declare_output_path(
        "--copy", metavar="DIR", help="Synchronize a directory of copies of the results."
    ),
]
CATALOG_OUTPUT = [
    *FILE_LIST_OUTPUT,
    declare_output_path("--html", help="Write a self-contained contact sheet."),
]
