"""The `audit` command."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from click.exceptions import Exit

import colorcat
from colorcat.cli import options
from colorcat.cli.command import CommandSection, Option, define_command
from colorcat.cli.options import FloatOption, ImageArgument
from colorcat.cli.output import Output, print_written_file
from colorcat.cli.terminal import TerminalRenderer, print_error, show_progress
from colorcat.design import DEFAULT_TOLERANCE
from colorcat.export.tables import Row
lazy from colorcat.api.auditing import AssetAudit
lazy from colorcat.export.audit_report import summarize_audit

_EXIT_UNREADABLE, _EXIT_FOREIGN_COLORS = 1, 3
_MAX_DISPLAYED_COLORS = 8  # for each image; only photos and gradients have more


@define_command(
    CommandSection.STANDALONE,
    ImageArgument("paths", "PATH...", help="Files, directories or URLs."),
    Option(
        "--palette",
        required=True,
        metavar="BRAND",
        help="A palette file or a list of the brand's colors.",
    ),
    FloatOption(
        "--tolerance",
        default=DEFAULT_TOLERANCE,
        metavar="DELTA_E",
        help="The maximum CIEDE2000 difference from a brand color.",
    ),
    options.JOBS,
    options.JSON,
    options.declare_output_path(
        "--html", help="Write a report that marks each foreign color in its image."
    ),
    options.FORCE,
)
def run_audit(output: Output, **arguments: Any) -> None:
    """Find colors that are not in a brand's palette.

    The exit status is 3 if any image has such a color.

    Example: colorcat audit assets --palette brand.ase --html audit.html
    """
    with show_progress("Auditing") as progress:
        audits = colorcat.audit(progress=progress, **arguments)
    for audit in audits:
        if audit.error:
            print_error(f"{audit.path}: {audit.error}")
    if output.html:
        colorcat.write_audit_report(audits, output.html, force=output.force)
        print_written_file(output.html)
    with suppress(Exit):  # A broken pipe must not turn a failed audit into a success.
        output.print_result(AuditRenderer(audits))
    if any(audit.foreign_colors for audit in audits):
        raise Exit(_EXIT_FOREIGN_COLORS)
    if not all(audit.passed for audit in audits):
        raise Exit(_EXIT_UNREADABLE)


class AuditRenderer:
    """Renders each file's outcome and foreign colors."""

    def __init__(self, audits: list[AssetAudit]) -> None:
        self.audits = audits

    def to_json(self) -> object:
        for audit in self.audits:
            yield {
                "path": audit.path,
                "passed": audit.passed,
                "foreign_colors": list(map(_serialize_foreign_color, audit.foreign_colors)),
                "canvas_colors": audit.canvas_colors,
                "error": audit.error,
            }

    def iter_rows(self) -> Iterator[Row]:
        for audit in self.audits:
            for color in audit.foreign_colors:
                color_fields = color.hex, color.share, color.nearest_brand_color, color.delta_e
                yield "fail", *color_fields, audit.path
            if not audit.foreign_colors:
                yield "pass" if audit.passed else "error", "", "", "", "", audit.path

    def draw_result(self, terminal: TerminalRenderer) -> None:
        for audit in self.audits:
            outcome_text, style = ("pass ", "green") if audit.passed else ("FAIL ", "bold red")
            canvas_text = " and ".join(audit.canvas_colors)
            terminal.print_line(
                terminal.format_text("ERROR" if audit.error else outcome_text, style),
                terminal.format_path(audit.path),
                terminal.format_text(canvas_text and f"on a {canvas_text} canvas", "dim"),
            )
            _draw_foreign_colors(terminal, audit)
        terminal.print_line()
        terminal.print_heading(summarize_audit(self.audits))


def _serialize_foreign_color(color: colorcat.ForeignColor) -> object:
    return {
        "hex": color.hex,
        "share": color.share,
        "nearest_brand_color": color.nearest_brand_color,
        "delta_e": color.delta_e,
    }


def _draw_foreign_colors(terminal: TerminalRenderer, audit: AssetAudit) -> None:
    for color in audit.foreign_colors[:_MAX_DISPLAYED_COLORS]:
        terminal.print_line(
            " " * 5,
            terminal.format_swatch(color.hex),
            color.hex,
            f"{color.share:7.2%}",
            terminal.format_text("nearest", "dim"),
            terminal.format_swatch(color.nearest_brand_color),
            color.nearest_brand_color,
            f"dE {color.delta_e:.1f}",
        )
    if hidden_count := len(audit.foreign_colors[_MAX_DISPLAYED_COLORS:]):
        terminal.print_hint(f"       and {hidden_count} more, which --json and --html list")
