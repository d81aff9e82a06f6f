"""The `theme` command."""

from collections.abc import Iterator
from enum import StrEnum

lazy from rich.text import Text

import colorcat
from colorcat.cli import options
from colorcat.cli.command import CommandSection, define_command
from colorcat.cli.options import ImageArgument
from colorcat.cli.output import Output
from colorcat.cli.terminal import TerminalRenderer
from colorcat.export.tables import Row

_CARD_WIDTH = 32  # terminal cells


class ThemeFormat(StrEnum):
    """The formats of theme files."""

    CSS = "css"
    TOKENS = "tokens"


@define_command(
    CommandSection.STANDALONE,
    ImageArgument("image", help="A file, a URL, a palette, or - for stdin."),
    options.JSON,
    options.declare_format(ThemeFormat, help="Output CSS variables or DTCG design tokens."),
    options.OUTPUT_FILE,
    options.FORCE,
)
def run_theme(image: str, output: Output) -> None:
    """Derive light and dark interface themes from an image.

    Example: colorcat theme photo.jpg --format css -o theme.css
    """
    themes = colorcat.create_theme(image)
    if output.format or output.path:
        file_format = output.format or (output.path and output.path.suffix[1:].lower())
        text = themes.to_css() if file_format == ThemeFormat.CSS else themes.to_tokens()
        output.write_file(text.encode())
    if output.path or not output.format:
        output.print_result(ThemeRenderer(themes))


class ThemeRenderer:
    """Renders the light and dark themes. Terminal output has a sample interface and swatches."""

    def __init__(self, themes: colorcat.ThemePair) -> None:
        self.themes = themes

    def to_json(self) -> object:
        return self.themes.to_dict()

    def iter_rows(self) -> Iterator[Row]:
        for mode, colors in self.themes.to_dict().items():
            yield from ((mode, role, hex_color) for role, hex_color in colors.items())

    def draw_result(self, terminal: TerminalRenderer) -> None:
        columns = [
            _format_theme(terminal, mode.title(), colors)
            for mode, colors in self.themes.to_dict().items()
        ]
        is_wide = terminal.width >= 2 * _CARD_WIDTH + 2
        rows = zip(*columns, strict=True) if is_wide else zip([*columns[0], *columns[1]])
        for cells in rows:
            terminal.print_line(*cells)


def _format_theme(terminal: TerminalRenderer, title: str, colors: dict[str, str]) -> list[Text]:
    lines = _format_card(title, colors) if terminal.has_color else [Text(title)]
    for role, hex_color in colors.items():
        lines.append(Text.assemble(terminal.format_swatch(hex_color), f" {hex_color}  {role}"))
    for line in lines:
        line.align("left", _CARD_WIDTH)
    return lines


def _format_card(title: str, colors: dict[str, str]) -> list[Text]:
    page_style = f"{colors['text']} on {colors['background']}"
    primary_button = " Primary ", f"{colors['on_primary']} on {colors['primary']}"
    accent_button = " Accent ", f"{colors['on_accent']} on {colors['accent']}"
    rows: list[list[str | tuple[str, str]]] = [
        [],
        [(title, "bold")],
        [("Muted text", colors["muted_text"])],
        [],
        [(" Text on a surface".ljust(_CARD_WIDTH - 4), f"on {colors['surface']}")],
        [],
        [primary_button, "  ", accent_button],
        [],
    ]
    return [*(Text.assemble("  ", *parts, style=page_style) for parts in rows), Text()]
