"""Export of quantized previews. Only an unedited preview of the same image is replaced."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from PIL import Image

from colorcat._utils.filenames import generate_unique_names, sanitize_filename, truncate_to_bytes
from colorcat.analysis.fitting import TraceCallback
from colorcat.api.palettes import parse_kmeans_options
from colorcat.api.previews import read_preview_pixels
from colorcat.api.query_sources import QuerySource, load_query_palette
from colorcat.api.validation import PathsOrUrls, ensure_list, parse_choice, validate_integer
from colorcat.array_types import UInt8Array
from colorcat.enums import DEFAULT_K, KMeansInit, KMeansSpace, PreviewFormat
from colorcat.errors import (
    ColorcatError,
    InvalidValueError,
    UnreadableImageError,
    describe_os_error,
)
from colorcat.export.overwrite_policy import is_unchanged_export, open_tracked_file
from colorcat.palette import validate_k
from colorcat.quantization.comparison_sheet import ComparisonSheet
from colorcat.quantization.encoding import FormatLimitError, encode_image, validate_dimensions
from colorcat.quantization.quantizer import map_to_palette, quantize_pixels
from colorcat.sources.locations import (
    PathOrUrl,
    canonicalize_location,
    is_http_url,
    split_location,
    strip_credentials,
)

_MAX_STEM_BYTES = 200  # A number and a suffix still fit in the limit of 255 bytes.


def write_previews(
    paths: PathsOrUrls,
    ks: int | Sequence[int] = (),
    out_dir: PathOrUrl = ".",
    *,
    palette: QuerySource | None = None,
    format: PreviewFormat | str = PreviewFormat.PNG,
    subject: bool = False,
    dither: bool = False,
    max_size: int | None = None,
    sheet: bool = False,
    space: KMeansSpace | str = KMeansSpace.PERCEPTUAL,
    init: KMeansInit | str = KMeansInit.KMEANS_PLUS_PLUS,
    seed: int = 0,
    trace: TraceCallback | None = None,
    on_error: Callable[[ColorcatError], None] | None = None,
    on_written: Callable[[Path], None] | None = None,
) -> list[Path]:
    """Quantize each image in `paths` with each k in `ks`, and write NAME-kNN files.

    Only an unedited preview of the same image is replaced. If any other file has the name, NAME
    becomes NAME-2. See `quantize` for `subject`, `dither`, `max_size`, `space`, `init`, `seed` and
    `trace`.

    Args:
        paths: The images' paths or URLs.
        ks: The numbers of colors.
        out_dir: The output directory, which is created if necessary.
        palette: The colors of one more preview, NAME-palette.png. If given, `ks` may be empty.
        format: "png", "bmp", "gif" or "webp".
        sheet: Whether to write NAME-sheet.png, with the original beside the previews.
        on_error: Called with the error of each image that fails. By default the error is raised.
        on_written: Called with the path of each file after writing the file.

    Returns:
        The paths of the files that were written.

    Raises:
        InvalidValueError: An argument is out of range, or an image is too large for `format`.
        UnreadableImageError: An image cannot be read.
        ColorcatError: A file cannot be written.
    """
    options = parse_kmeans_options(space, init, seed)
    k_values = list(dict.fromkeys(ensure_list(ks)))
    for k in k_values:
        validate_k(k)
    fixed_palette = None if palette is None else load_query_palette(palette, DEFAULT_K)
    preview_format = parse_choice(PreviewFormat, format, "format")
    if not (k_values or fixed_palette):
        raise InvalidValueError("give at least one k, or a palette")
    validate_integer("max_size", max_size)
    names = [f"k{k:02}" for k in k_values] + (["palette"] if fixed_palette else [])
    suffixes = [f"-{name}.{preview_format}" for name in names] + (["-sheet.png"] if sheet else [])

    def iter_previews(pixels: UInt8Array) -> Iterator[tuple[str, Image.Image]]:
        for k in k_values:
            yield f"K = {k}", quantize_pixels(pixels, k, options, dither=dither, trace=trace)
        if fixed_palette:
            yield "Palette", map_to_palette(pixels, fixed_palette, options, dither=dither)

    def encode_files(location: str) -> Iterator[bytes]:
        """Yield the content of each output file for `location`, in the order of `suffixes`."""
        pixels = read_preview_pixels(location, max_size=max_size, subject=subject)
        validate_dimensions(location, pixels.original.shape[:2], preview_format)
        comment = _build_source_comment(location)
        comparison_sheet = ComparisonSheet(pixels.original) if sheet else None
        for caption, preview in iter_previews(pixels.masked):
            yield encode_image(preview, preview_format, comment)
            if comparison_sheet:
                comparison_sheet.add_preview(caption, preview)
        if comparison_sheet:
            yield encode_image(comparison_sheet.render_image(), PreviewFormat.PNG, comment)

    locations = list(dict.fromkeys(canonicalize_location(path) for path in ensure_list(paths)))
    allocator = FilenameAllocator(Path(out_dir).expanduser().absolute(), locations)
    written_paths = []
    for location in locations:
        output_paths = allocator.allocate_paths(location, suffixes)
        try:
            for path, content in zip(output_paths, encode_files(location), strict=True):
                _create_directory(path.parent)
                with open_tracked_file(path) as file:
                    file.write(content)
                written_paths.append(path)
                if on_written:
                    on_written(path)
        except (UnreadableImageError, FormatLimitError) as error:
            if on_error is None:
                raise
            on_error(error)
    return written_paths


class FilenameAllocator:
    """An allocator of output paths in `directory` that excludes `input_locations`."""

    def __init__(self, directory: Path, input_locations: Iterable[str]) -> None:
        self._directory = directory
        self._input_ids = {_read_file_id(path) for path in input_locations if os.path.exists(path)}

    def allocate_paths(self, location: str, suffixes: Sequence[str]) -> list[Path]:
        """Return an available path for each of `suffixes`, all with one stem.

        The stem is the first usable of NAME, NAME-2..., where NAME is the stem of `location`.
        """
        name = split_location(strip_credentials(location) if is_http_url(location) else location)[1]
        stem, _ = os.path.splitext(sanitize_filename(name or "image"))
        comment = _build_source_comment(location)
        candidate_path_lists = (
            [self._directory / f"{unique_stem}{suffix}" for suffix in suffixes]
            for unique_stem in generate_unique_names(truncate_to_bytes(stem, _MAX_STEM_BYTES))
        )
        return next(
            paths
            for paths in candidate_path_lists
            if all(self._is_available(path, comment) for path in paths)
        )

    def _is_available(self, path: Path, comment: bytes) -> bool:
        if not os.path.lexists(path):
            return True
        try:
            return (
                path.is_file()
                and _read_file_id(path) not in self._input_ids
                and comment in path.read_bytes()
                and is_unchanged_export(path)
            )
        except OSError:
            return False


def _build_source_comment(location: str) -> bytes:
    """Return a metadata comment that identifies `location` by hash, without revealing the path."""
    return b"colorcat preview " + hashlib.sha256(os.fsencode(location)).hexdigest()[:16].encode()


def _read_file_id(path: str | Path) -> tuple[int, int]:
    stat_result = os.stat(path)
    return stat_result.st_dev, stat_result.st_ino


def _create_directory(directory: Path) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        reason = describe_os_error(error)
        raise ColorcatError(f"cannot create the directory {directory}: {reason}") from error
