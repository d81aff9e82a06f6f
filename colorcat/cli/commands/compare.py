"""The `compare` command."""

from collections.abc import Iterator
from typing import Any

import colorcat
from colorcat.cli import options
from colorcat.cli.command import CommandSection, define_command
from colorcat.cli.options import ImageArgument
from colorcat.cli.output import Output
from colorcat.cli.terminal import TerminalRenderer
from colorcat.enums import DEFAULT_K
from colorcat.export.tables import Row
lazy from colorcat.api.comparison import Comparison
lazy from colorcat.export.serializers import serialize_palette

_MAX_LISTED_FLOWS = 12


@define_command(
    CommandSection.STANDALONE,
    ImageArgument("a", help="An image, a palette file or a list of colors."),
    ImageArgument("b", help="The image or palette to compare with A."),
    options.declare_k(default=DEFAULT_K, help="The number of colors to extract from each image."),
    options.SUBJECT,
    options.JSON,
)
def run_compare(output: Output, **arguments: Any) -> None:
    """Explain the distance between two images or palettes.

    Example: colorcat compare spring.jpg autumn.jpg
    """
    output.print_result(ComparisonRenderer(colorcat.compare(**arguments)))


class ComparisonRenderer:
    """Renders the distance between two palettes, and the flows of weight between their colors."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison

    def to_json(self) -> object:
        comparison = self.comparison
        return {
            "distance": comparison.distance,
            "flows": [
                {
                    "from": flow.source.hex,
                    "to": flow.target.hex,
                    "weight": flow.weight,
                    "distance": flow.distance,
                }
                for flow in comparison.flows
            ],
            "texture_distance": comparison.texture_distance,
            "extra_color_distance": comparison.extra_color_distance,
            "a": serialize_palette(comparison.a),
            "b": serialize_palette(comparison.b),
        }

    def iter_rows(self) -> Iterator[Row]:
        yield (self.comparison.distance,)
        for flow in self.comparison.flows:
            yield flow.source.hex, flow.target.hex, flow.weight

    def draw_result(self, terminal: TerminalRenderer) -> None:
        comparison = self.comparison
        terminal.print_heading(
            f"Distance {comparison.distance:.4f}", "0 is the same, 1 or more nothing in common"
        )
        terminal.print_line("A", terminal.format_palette(comparison.a, terminal.wide_bar_width - 3))
        terminal.print_line("B", terminal.format_palette(comparison.b, terminal.wide_bar_width - 3))
        terminal.print_line()
        terminal.print_hint("  Adds    Area")
        flows = sorted(comparison.flows, key=lambda flow: -flow.distance)
        for flow in flows[:_MAX_LISTED_FLOWS]:
            source, target = flow.source, flow.target
            name_text = (
                source.name if source.name == target.name else f"{source.name} to {target.name}"
            )
            terminal.print_line(
                f"{flow.distance:.4f}",
                f"{flow.weight:6.1%}",
                terminal.format_swatch(source.hex),
                source.hex,
                "->",
                terminal.format_swatch(target.hex),
                target.hex,
                terminal.format_text(name_text, "dim"),
            )
        if omitted_flows := flows[_MAX_LISTED_FLOWS:]:
            distance = sum(flow.distance for flow in omitted_flows)
            weight = sum(flow.weight for flow in omitted_flows)
            terminal.print_hint(f"{distance:.4f}  {weight:6.1%}  in other flows; --json lists them")
        for distance, cause in [
            (comparison.texture_distance, "texture"),
            (comparison.extra_color_distance, "the image's colors outside the palette"),
        ]:
            if distance:
                terminal.print_line(f"{distance:.4f}", " " * 6, terminal.format_text(cause, "dim"))
