"""The `classify` command."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import colorcat
from colorcat.api.filter_options import iter_filter_options
from colorcat.api.filters import Filters
from colorcat.cli import options
from colorcat.cli.command import CommandSection, Option, define_command
from colorcat.cli.options import Flag, ImageArgument
from colorcat.cli.output import Output, defer_failure
from colorcat.cli.terminal import TerminalRenderer, print_error, print_message, show_progress
from colorcat.errors import InvalidValueError, UnreadableImageError
from colorcat.export.tables import Columns, Row, format_count
lazy from colorcat.api.catalog import Catalog
lazy from colorcat.api.classification import Classification
lazy from colorcat.classification.kernel_ridge import Evaluation
lazy from colorcat.export.parquet import ArrowColumns, build_label_columns
lazy from colorcat.export.serializers import serialize_palette
lazy from colorcat.sources.locations import STDIN, canonicalize_location, split_location


@define_command(
    CommandSection.STANDALONE,
    ImageArgument(
        "paths",
        "[IMAGE]...",
        help="Files, directories, or - for stdin. The default is the whole catalog.",
    ),
    Option("--examples", metavar="DIR", help="A directory with one subdirectory for each label."),
    Option(
        "--palette",
        metavar="FILE",
        help="A palette whose color names are the labels. Each image's subject is matched to it.",
    ),
    Option(
        "--save",
        metavar="KEY",
        help="Store the labels as metadata. Manual labels are kept, and used as examples.",
    ),
    Flag("--evaluate", help="Cross-validate the classifier on the examples."),
    options.SUBJECT,
    options.JOBS,
    options.DATABASE,
    *options.declare_filters(),
    *options.FILE_LIST_OUTPUT,
)
def run_classify(
    *,
    paths: Sequence[str],
    examples: str | None,
    palette: str | None,
    save: str | None,
    evaluate: bool,
    db: Path | None,
    filters: Filters,
    output: Output,
    **arguments: Any,
) -> None:
    """Label images by color, from examples or named colors.

    Example: colorcat classify --palette shop.gpl --save color --link labeled
    """
    if evaluate:
        if examples is None or paths or palette or save or any(iter_filter_options(filters)):
            raise InvalidValueError(
                "--evaluate needs --examples, and takes no images, --palette, --save or filters"
            )
        if output != Output(json=output.json):
            raise InvalidValueError("--evaluate lists no images; its only output option is --json")
        with show_progress("Reading") as progress:
            evaluation = colorcat.evaluate(
                examples, on_error=print_error, progress=progress, **arguments
            )
        output.print_result(EvaluationRenderer(evaluation))
    elif examples is None and palette is None and save is None:
        raise InvalidValueError("give --examples, --palette or both")
    else:
        arguments |= {"examples": examples, "palette": palette, **filters}
        with colorcat.Catalog.open(db) as catalog:
            _label_images(catalog, paths, save, output, **arguments)


def _label_images(
    catalog: Catalog, locations: Sequence[str], key: str | None, output: Output, **arguments: Any
) -> None:
    if STDIN in locations and (output.link or output.copy):
        raise InvalidValueError("--link and --copy need files; an image on stdin has no path")
    explicit_locations = {canonicalize_location(location) for location in locations}
    corrections = colorcat.read_corrections(*filter(None, [output.link, output.copy]))
    with defer_failure() as report_failure:

        def handle_error(error: UnreadableImageError) -> None:
            # Only a file that is named on the command line changes the exit status.
            (report_failure if error.name in explicit_locations else print_error)(error)

        with show_progress("Reading") as progress:
            images = catalog.classify(
                locations or None,
                save=key,
                corrections=corrections,
                on_error=handle_error,
                progress=progress,
                **arguments,
            )
        if not images:
            print_message("There is no image to label.")
        elif key:
            manual_count = sum(image.manual for image in images)
            manual_text = f"; kept {manual_count:,} that you set" if manual_count else ""
            print_message(
                f"Saved {format_count(len(images) - manual_count, 'label')} as {key}{manual_text}"
            )
        output.export_results(LabelsRenderer(images), images)


class LabelsRenderer:
    """Renders the label of each classified image, with its confidence."""

    def __init__(self, images: list[Classification]) -> None:
        self.images = images

    def to_json(self) -> object:
        for image in self.images:
            yield {
                "path": image.path,
                "label": image.label,
                "confidence": image.confidence,
                "colors": serialize_palette(image.palette),
                "manual": image.manual,
            }

    def iter_rows(self) -> Iterator[Row]:
        return ((image.label, image.confidence, image.path) for image in self.images)

    def iter_csv_batches(self) -> Iterator[Columns]:
        yield {
            "label": [image.label for image in self.images],
            "confidence": [image.confidence for image in self.images],
            "name": [split_location(image.path)[1] for image in self.images],
            "path": [image.path for image in self.images],
        }

    def iter_arrow_batches(self) -> Iterator[ArrowColumns]:
        yield build_label_columns(self.images)

    def draw_result(self, terminal: TerminalRenderer) -> None:
        label_cells = terminal.format_column({image.label for image in self.images}, "bold")
        for image in self.images:
            confidence_text = "yours" if image.manual else f"{image.confidence:5.0%}"
            terminal.print_line(
                label_cells[image.label], confidence_text, *terminal.format_image(image)
            )


class EvaluationRenderer:
    """Renders the cross-validated accuracy, overall and by label."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation

    def to_json(self) -> dict[str, Any]:
        return {
            "accuracy": self.evaluation.accuracy,
            "balanced_accuracy": self.evaluation.balanced_accuracy,
            "chance": self.evaluation.chance,
            "by_label": self.evaluation.by_label,
            "color_only_accuracy": self.evaluation.color_only_accuracy,
        }

    def iter_rows(self) -> Iterator[Row]:
        yield from (item for item in self.to_json().items() if item[0] != "by_label")
        yield from (("label", *item) for item in self.evaluation.by_label.items())

    def draw_result(self, terminal: TerminalRenderer) -> None:
        evaluation = self.evaluation
        terminal.print_heading(
            f"Color and texture label {evaluation.accuracy:.1%} of the examples correctly"
        )
        terminal.print_line(f"{evaluation.balanced_accuracy:.1%} averaged over the labels")
        terminal.print_line(f"{evaluation.color_only_accuracy:.1%} by color and lightness alone")
        terminal.print_line(f"{evaluation.chance:.1%} by always guessing the most common label")
        terminal.print_line()
        label_cells = terminal.format_column(evaluation.by_label)
        for label, accuracy in evaluation.by_label.items():
            terminal.print_line(label_cells[label], terminal.format_fraction(accuracy))
