"""Recolored images and their lookup tables as files."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from colorcat._utils.atomic_write import open_atomic
from colorcat.api.query_sources import QuerySource
from colorcat.api.recoloring import fit_recoloring
from colorcat.design.recolor import apply_lut, format_cube, summarize_colors
from colorcat.errors import ColorcatError, InvalidValueError
from colorcat.export.overwrite_policy import open_tracked_file, validate_output_path
from colorcat.imaging.reader import ImageSource
from colorcat.palette import Palette
from colorcat.sources.locations import PathOrUrl

_LUT_SUFFIX = ".cube"
_JPEG_OPTIONS = {"format": "JPEG", "quality": 95, "subsampling": "4:4:4"}
_TIFF_OPTIONS = {"format": "TIFF", "compression": "tiff_adobe_deflate"}
_SAVE_OPTIONS_BY_SUFFIX: dict[str, dict[str, Any]] = {
    ".png": {
        "format": "PNG",
        "compress_level": 2,
    },  # Higher levels compress photographs little more.
    ".jpg": _JPEG_OPTIONS,
    ".jpeg": _JPEG_OPTIONS,
    ".webp": {"format": "WEBP", "quality": 95},
    ".tif": _TIFF_OPTIONS,
    ".tiff": _TIFF_OPTIONS,
}
_SUMMARY_EDGE_LENGTH = 128  # pixels


@dataclass(frozen=True)
class RecoloredFile:
    """An output `path`, with the palettes of the original, the reference and the result."""

    path: Path
    original: Palette
    reference: Palette
    result: Palette


def write_recolored(
    image: ImageSource,
    like: QuerySource,
    path: PathOrUrl,
    *,
    strength: float = 1.0,
    force: bool = False,
) -> RecoloredFile:
    """Recolor `image`, and write the result or its 3D lookup table to `path`.

    Args:
        image: The image to recolor.
        like: The reference image or colors, as in `recolor`.
        path: A new PNG, JPEG, WebP or TIFF file, or a .cube file for the lookup table.
        strength: From 0, for no change, to 1.
        force: Whether to replace a .cube file that colorcat did not write. Ignored for images.

    Raises:
        InvalidValueError: The format of `path` is unknown, or cannot store the image.
        ColorcatError: An input cannot be read, or `path` may not be replaced.
    """
    path = Path(path).expanduser().absolute()
    suffix = path.suffix.lower()
    if suffix not in (suffixes := [*_SAVE_OPTIONS_BY_SUFFIX, _LUT_SUFFIX]):
        raise InvalidValueError(f"{path} must end in one of {', '.join(suffixes)}")
    if suffix != _LUT_SUFFIX and os.path.lexists(path):
        raise ColorcatError(f"{path} exists, and an image is never replaced; choose another name")
    real_path = validate_output_path(path, force=force)

    original, lut, reference = fit_recoloring(image, like, strength)
    if suffix == _LUT_SUFFIX:
        with open_tracked_file(real_path) as file:
            file.write(format_cube(lut).encode())
    else:
        _save_image(apply_lut(original, lut), path, _SAVE_OPTIONS_BY_SUFFIX[suffix])
    sample = original.resize((_SUMMARY_EDGE_LENGTH,) * 2, Image.Resampling.NEAREST)
    source_palette, result_palette = (
        summarize_colors(np.asarray(pil_image)) for pil_image in (sample, apply_lut(sample, lut))
    )
    return RecoloredFile(path, source_palette, reference, result_palette)


def _save_image(image: Image.Image, path: Path, options: dict[str, Any]) -> None:
    if image.has_transparency_data and options is _JPEG_OPTIONS:
        raise InvalidValueError(f"{path}: JPEG cannot store this image's transparency; use .png")
    with open_atomic(path) as file:
        try:
            image.save(file, **options)
        except ValueError as error:  # WebP limits the dimensions.
            raise InvalidValueError(f"cannot write {path}: {error}") from error
