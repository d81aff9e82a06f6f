"""Formatted output: messages and progress on stderr, and colored results on a terminal."""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Literal
lazy from datetime import timedelta

lazy from rich import progress
lazy from rich.console import Console, RenderableType
lazy from rich.style import Style
lazy from rich.table import Column
lazy from rich.text import Text

from colorcat._utils.progress import compilation_progress
from colorcat.export.tables import escape_unprintable
lazy from colorcat.api.classification import Classification
lazy from colorcat.palette import Palette
lazy from colorcat.storage.records import CatalogImage

EMPTY_CATALOG_MESSAGE = "The catalog is empty; run colorcat index DIRECTORY."
NO_MATCH_MESSAGE = "No image qualifies."
_HEX_CODE_WIDTH = len("#rrggbb ")


def print_message(message: str) -> None:
    """Print `message` as one escaped line on stderr. A write error is ignored."""
    with suppress(OSError):
        print(escape_unprintable(message), file=sys.stderr, flush=True)


def print_error(error: object) -> None:
    """Print `error` on stderr, after the program's name."""
    print_message(f"colorcat: {error}")


class LogHandler(logging.Handler):
    """Prints the library's log records on stderr, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        print_message(record.getMessage())


@contextmanager
def show_progress(title: str) -> Iterator[Callable[[int, int | None], None] | None]:
    """Show a progress bar labeled `title` on stderr.

    Yields:
        A callback that takes the completed file count and the total (None if it is unknown), or
        None if stderr is not a terminal.
    """
    if not sys.stderr.isatty():
        yield None
        return

    class StatusColumn(progress.ProgressColumn):
        """One column for the count, rate and remaining time, so that the bar shrinks first."""

        def render(self, task: progress.Task) -> Text:
            if task.description != title:
                return Text(f"{task.percentage:.0f}%")
            total_text = "" if task.total is None else f"/{task.total:,.0f}"
            status_text = f"{task.completed:,.0f}{total_text}  {task.speed or 0:,.0f} files/s"
            if task.time_remaining is not None:
                remaining_text = str(timedelta(seconds=round(task.time_remaining)))
                status_text += f"  {remaining_text.removeprefix('0:')} left"
            return Text(status_text)

    columns = "{task.description}", progress.BarColumn(), StatusColumn(Column(no_wrap=True))
    console = _create_console(stderr=True)
    with progress.Progress(
        *columns, console=console, transient=True, redirect_stdout=False
    ) as progress_bar:
        task = progress_bar.add_task(title, total=None)
        compilation_task_id = progress_bar.add_task("Compiling", visible=False)

        def show_compilation(completed_count: int, total: int) -> None:
            progress_bar.update(
                compilation_task_id,
                completed=completed_count,
                total=total,
                visible=completed_count < total,
            )

        with compilation_progress.set(show_compilation):
            yield lambda completed_count, total: progress_bar.update(
                task, completed=completed_count, total=total
            )


class TerminalRenderer:
    """Formats and prints results on a terminal. Rich markup in a string is printed literally."""

    def __init__(self) -> None:
        self._console = _create_console()
        self.has_color = self._console.color_system is not None
        # Not a full block, so that the bars of adjacent lines stay apart.
        self._block_character = "#" if self._console.options.ascii_only else "▇"
        self.width = self._console.width
        self.bar_width = min(32, max(8, self.width // 4))
        self.wide_bar_width = max(8, min(72, self.width))

    def print_line(self, *cells: Text | str) -> None:
        """Print `cells` two spaces apart, without wrapping, so that a path can be copied."""
        texts = (cell if isinstance(cell, Text) else self.format_text(cell) for cell in cells)
        self._console.print(Text("  ").join(filter(None, texts)), soft_wrap=True)

    def print_renderable(self, renderable: RenderableType) -> None:
        self._console.print(renderable)

    def print_heading(self, title: str, subtitle: str = "") -> None:
        self.print_line(self.format_text(title, "bold"), self.format_text(subtitle, "dim"))

    def print_hint(self, hint: str) -> None:
        self.print_line(self.format_text(hint, "dim"))

    def print_path_warning(self, path: str, warning: str) -> None:
        self.print_line(self.format_path(path), self.format_text(warning, "yellow"))

    def format_text(self, text: str, style: str = "") -> Text:
        """Return `text` in `style`, with control characters escaped."""
        return Text(escape_unprintable(text), style)

    def format_column(self, texts: Iterable[str], style: str = "") -> dict[str, Text]:
        """Map each of `texts` to a cell in `style`, padded to the width of the widest text."""
        cells = {text: self.format_text(text, style) for text in texts}
        width = max((cell.cell_len for cell in cells.values()), default=0)
        for cell in cells.values():
            cell.align("left", width)
        return cells

    def format_path(self, path: str) -> Text:
        """Return `path` as text with the directory part dimmed."""
        name_offset = max(path.rfind("/"), path.rfind(os.sep)) + 1
        directory, name = path[:name_offset], path[name_offset:]
        return Text.assemble(self.format_text(directory, "dim"), self.format_text(name))

    def format_swatch(self, color: str, width: int = 4) -> Text:
        """Return `width` blocks in `color`, or empty text if color is disabled."""
        return Text(self._block_character * width if self.has_color else "", Style(color=color))

    def format_palette(self, palette: Palette, width: int | None = None) -> Text:
        """Return `palette` as a bar of `width` cells, or as hex codes if color is disabled."""
        width = width or self.bar_width
        swatches = palette.colors[:width]
        if not swatches:
            return self.format_text("no visible pixels"[:width].ljust(width), "dim")
        if not self.has_color:
            code_count = max(1, width // _HEX_CODE_WIDTH)
            return Text(" ".join(swatch.hex for swatch in swatches[:code_count]).ljust(width))
        cell_counts = _allocate_cells(width, [swatch.weight for swatch in swatches])
        lightness_order = (-palette.lab[:width, 0]).argsort()
        return Text().join(
            self.format_swatch(swatches[index].hex, cell_counts[index]) for index in lightness_order
        )

    def format_image(self, image: CatalogImage | Classification) -> tuple[Text, Text]:
        """Return the palette bar and the path of `image`."""
        return self.format_palette(image.palette), self.format_path(image.path)

    def format_fraction(self, fraction: float, color: str = "#808080") -> Text:
        """Return `fraction`, in [0, 1], as a percentage and a proportional bar in `color`."""
        bar_length = max(fraction > 0, round(fraction * 2 * self.bar_width))
        return Text.assemble(f"{fraction:6.1%} ", self.format_swatch(color, bar_length))


def _create_console(*, stderr: bool = False) -> Console:
    """Return a console for stdout or `stderr`, in true color unless the environment limits it."""
    # The default does not depend on COLORTERM, which ssh often drops.
    color_system: Literal["256", "truecolor"] | None = "truecolor"
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        color_system = None
    elif os.environ.get("TERM_PROGRAM") == "Apple_Terminal" and "COLORTERM" not in os.environ:
        color_system = "256"
    return Console(stderr=stderr, color_system=color_system, highlight=False)


def _allocate_cells(width: int, weights: Sequence[float]) -> list[int]:
    """Return cell counts that divide `width` in proportion to `weights`, each at least 1."""
    cell_counts = [1] * len(weights)
    for _ in range(width - len(weights)):
        deficits = [
            weight * width - cell_count
            for weight, cell_count in zip(weights, cell_counts, strict=True)
        ]
        cell_counts[deficits.index(max(deficits))] += 1
    return cell_counts
