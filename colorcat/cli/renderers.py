"""The interface through which a command's result is formatted, and shared implementations."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from colorcat.cli.terminal import TerminalRenderer
from colorcat.export.tables import Columns, Row
lazy from colorcat.export.parquet import ArrowColumns, build_record_columns
lazy from colorcat.export.records import Records


class Renderer(Protocol):
    """Renders a command's result as JSON, as tab-separated lines and for a terminal."""

    def to_json(self) -> object:
        """Return the JSON value. An iterator is streamed as an array."""

    def iter_rows(self) -> Iterable[Row]:
        """Yield the fields of each tab-separated line."""

    def draw_result(self, terminal: TerminalRenderer) -> None:
        """Print the result on `terminal`."""


class TableRenderer(Renderer, Protocol):
    """A renderer whose result is also a table."""

    def iter_csv_batches(self) -> Iterable[Columns]:
        """Yield at least one batch of CSV columns."""

    def iter_arrow_batches(self) -> Iterable[ArrowColumns]:
        """Yield at least one batch of Arrow columns."""


@dataclass
class PathsRenderer:
    """Renders a list of `paths`. The JSON output is `json_value`."""

    paths: Iterable[str]
    json_value: object

    def to_json(self) -> object:
        return self.json_value

    def iter_rows(self) -> Iterable[Row]:
        return zip(self.paths)

    def draw_result(self, terminal: TerminalRenderer) -> None:
        for path in self.paths:
            terminal.print_line(terminal.format_path(path))


class RecordsRenderer(ABC):
    """Derives the JSON, CSV and Parquet output of cataloged images from their records."""

    @abstractmethod
    def iter_records(self) -> Iterable[Records]:
        """Yield at least one batch of records."""

    def to_json(self) -> object:
        return (batch.encode_json() for batch in self.iter_records() if batch.images.paths)

    def iter_csv_batches(self) -> Iterator[Columns]:
        return (batch.to_csv() for batch in self.iter_records())

    def iter_arrow_batches(self) -> Iterator[ArrowColumns]:
        return map(build_record_columns, self.iter_records())
