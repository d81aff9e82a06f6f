"""The root command, and the translation of exceptions into messages and exit statuses."""

import atexit
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn
lazy from importlib import metadata

import click

from colorcat.cli import commands
from colorcat.cli.command import (
    HELP_OPTION,
    Command,
    CommandSection,
    create_text_flag,
    write_help_section,
)
from colorcat.cli.terminal import LogHandler, print_error
from colorcat.errors import ColorcatError, InvalidValueError, describe_os_error

EXIT_FAILURE, EXIT_USAGE_ERROR, EXIT_INTERRUPTED = 1, 2, 130

_HELP_TEXT = """Catalog images by color.

Example: colorcat index ~/Pictures && colorcat search navy gold
"""


def main() -> NoReturn:
    """Configure the process, run the command line and exit."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # Idle threads soon stop spinning.
    _prepare_streams()
    logger = logging.getLogger("colorcat")
    logger.setLevel(logging.INFO)
    logger.addHandler(LogHandler())

    # Exit handlers run in reverse order, so those that the command registers run before this one.
    exit_status = None
    atexit.register(lambda: _skip_teardown(exit_status))
    exit_status = run_command_line()
    sys.exit(exit_status)


def run_command_line(arguments: list[str] | None = None) -> int:
    """Run the command in `arguments` (default: `sys.argv[1:]`) and return the exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        app = build_app(arguments)
        with app.make_context("colorcat", [*arguments], max_content_width=100) as context:
            app.invoke(context)
        return 0
    except click.exceptions.Exit as error:
        return error.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return EXIT_USAGE_ERROR
    except click.UsageError as error:
        return _report_failure(_format_usage_error(error), EXIT_USAGE_ERROR)
    except InvalidValueError as error:
        return _report_failure(error, EXIT_USAGE_ERROR)
    except ColorcatError as error:
        return _report_failure(error)
    except OSError as error:
        filename_prefix = f"{error.filename}: " if error.filename else ""
        return _report_failure(filename_prefix + describe_os_error(error))
    except MemoryError:
        return _report_failure("out of memory")
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def build_app(arguments: Sequence[str] = ()) -> click.Group:
    """Return the root command. If `arguments` starts with a subcommand, import only that one."""
    names = [name for name in vars(commands) if name.startswith("run_")]
    requested_names = [name for name in names if name.removeprefix("run_") in arguments[:1]]
    version_option = create_text_flag(
        "--version",
        get_text=lambda _: f"colorcat {metadata.version('colorcat')}",
        help="Print the version.",
    )
    return _RootCommand(
        commands=[getattr(commands, name) for name in requested_names or names],
        params=[version_option, HELP_OPTION],
        help=_HELP_TEXT,
    )


class _RootCommand(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for section in CommandSection:
            definitions = (
                (name, str(command.help).splitlines()[0])
                for name, command in self.commands.items()
                if isinstance(command, Command) and command.section == section
            )
            write_help_section(formatter, section, definitions)


def _report_failure(message: object, exit_status: int = EXIT_FAILURE) -> int:
    print_error(message)
    return exit_status


def _format_usage_error(error: click.UsageError) -> str:
    message = " ".join(error.format_message().split())
    command_path = error.ctx.command_path if error.ctx else "colorcat"
    period = "" if message.endswith((".", "?", "?)")) else "."
    return f"{message}{period} See {command_path} --help."


def _prepare_streams() -> None:
    """Buffer stdout, and redirect closed standard streams to the null device."""
    if stdout := sys.stdout:
        # PYTHONUNBUFFERED makes stdout a raw stream, which reports a partial write as success.
        sys.stdout = open(  # noqa: SIM115
            stdout.fileno(), "w", encoding=stdout.encoding, errors=stdout.errors, closefd=False
        )
    for name in "stdin", "stdout", "stderr":
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115


def _skip_teardown(exit_status: int | None) -> None:
    """Flush the streams and exit before module finalization, which takes 35 ms with numba.

    If `exit_status` is None, an exception has escaped, and the interpreter exits normally.
    """
    if exit_status is not None:
        for stream in sys.stdout, sys.stderr:
            with suppress(OSError):  # The command has already reported a failed write.
                stream.flush()
        os._exit(exit_status)
