"""The click classes that define a command, and the sections of its help text."""

import os
from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Any
lazy from glob import glob

import click

from colorcat.cli.output import Output, open_stdout

_SHELL_EXPANDS_WILDCARDS = os.name != "nt"


class CommandSection(StrEnum):
    """The headings under which `colorcat --help` lists the commands."""

    BUILD = "Build a catalog"
    EXPLORE = "Explore a catalog"
    STANDALONE = "Work without a catalog"


class OptionSection(StrEnum):
    """The headings under which a command's help lists the options."""

    GENERAL = "Options"
    FILTERS = "Filters"  # passed to the command's function as `filters`
    OUTPUT = "Output"  # passed to the command's function as `output`
    KMEANS = "The k-means method"


class Argument(click.Argument):
    """A positional argument. A `metavar` in brackets is optional, and one with "..." repeats."""

    def __init__(self, name: str, metavar: str | None = None, **attributes: Any) -> None:
        metavar = metavar or name.upper()
        nargs, required = -1 if metavar.endswith("...") else 1, not metavar.startswith("[")
        super().__init__([name], required, metavar=metavar, nargs=nargs, **attributes)


class Option(click.Option):
    """An option that `--help` lists under `section`."""

    def __init__(
        self, *names: str, section: OptionSection = OptionSection.GENERAL, **attributes: Any
    ) -> None:
        super().__init__(names, show_default=True, **attributes)
        self.section = section


class Command(click.Command):
    """A subcommand that `colorcat --help` lists under `section`.

    The callback receives all filter options as one `filters` argument, and all output options as
    one `output` argument. On Windows, wildcards in variadic arguments are expanded.
    """

    def __init__(self, name: str, section: CommandSection, **attributes: Any) -> None:
        super().__init__(name, **attributes)
        self.section = section

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            error.ctx = ctx  # Some parser errors lack the context, which names the command.
            raise

    def invoke(self, ctx: click.Context) -> Any:
        for parameter in self.params:
            if parameter.nargs == -1 and not _SHELL_EXPANDS_WILDCARDS:
                patterns = ctx.params[parameter.name]
                ctx.params[parameter.name] = [
                    path for pattern in patterns for path in _expand_wildcards(pattern)
                ]
        if filters := self._pop_values(ctx, OptionSection.FILTERS):
            ctx.params["filters"] = filters
        if output_values := self._pop_values(ctx, OptionSection.OUTPUT):
            ctx.params["output"] = Output(**output_values)
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [option for option in self.params if isinstance(option, Option)]
        for section in OptionSection:
            records = (
                option.get_help_record(ctx) for option in options if option.section == section
            )
            write_help_section(formatter, section, filter(None, records))

    def _pop_values(self, context: click.Context, section: OptionSection) -> dict[str, Any]:
        return {
            option.name: context.params.pop(option.name)
            for option in self.params
            if isinstance(option, Option) and option.section == section
        }


def define_command(
    section: CommandSection, *parameters: click.Parameter
) -> Callable[[Callable[..., None]], Command]:
    """Return a decorator that turns the function `run_NAME` into the command NAME in `section`.

    The function receives the values of `parameters` as keywords, and its docstring is the help.
    """
    return lambda function: Command(
        function.__name__.removeprefix("run_"),
        section,
        callback=function,
        params=[*parameters, HELP_OPTION],
        help=function.__doc__,
    )


def create_text_flag(*names: str, get_text: Callable[[click.Context], str], help: str) -> Option:
    """Return a flag, such as `--version`, that prints the result of `get_text` and exits."""

    def print_text(context: click.Context, _: click.Parameter, is_set: bool) -> None:
        if is_set:
            with open_stdout() as stream:
                stream.write(f"{get_text(context)}\n".encode())
            context.exit()

    return Option(
        *names, is_flag=True, is_eager=True, expose_value=False, callback=print_text, help=help
    )


# Unlike click's own help option, this one exits silently on a broken pipe.
HELP_OPTION = create_text_flag(
    "-h", "--help", get_text=click.Context.get_help, help="Show this message and exit."
)


def write_help_section(
    formatter: click.HelpFormatter, title: str, definitions: Iterable[tuple[str, str]]
) -> None:
    """Write the (term, description) pairs in `definitions` under `title`, unless there are none."""
    if definitions := list(definitions):
        with formatter.section(title):
            formatter.write_dl(definitions)


def _expand_wildcards(pattern: str) -> list[str]:
    """Return the sorted matches of `pattern`. An existing or unmatched path is returned as is."""
    if os.path.lexists(pattern):
        return [pattern]
    return sorted(glob(os.path.expanduser(pattern), recursive=True)) or [pattern]
