"""Color transfer from an image or a palette to one image, without a catalog."""

import os
from typing import NamedTuple

import numpy as np
from PIL import Image

from colorcat.api.palettes import open_image_source
from colorcat.api.query_sources import (
    QuerySource,
    is_image_path,
    load_query_palette,
    require_visible,
)
from colorcat.array_types import Float32Array
from colorcat.design.recolor import apply_lut, fit_lut, summarize_colors
from colorcat.enums import DEFAULT_K
from colorcat.imaging.reader import ImageSource, read_pil_image, read_sample
from colorcat.palette import Palette


def recolor(image: ImageSource, like: QuerySource, *, strength: float = 1.0) -> Image.Image:
    """Transfer the colors of `like` to `image`.

    Args:
        image: A path, a URL, bytes, a binary file, a PIL image or an array.
        like: Another image, a Palette, the path of a palette file, or colors as text.
        strength: From 0, for no change, to 1.

    Returns:
        An upright sRGB image of full size, with the transparency of the original.

    Raises:
        InvalidValueError: `strength` is out of range.
        ColorcatError: `image` or `like` cannot be read, or has no visible pixels.
    """
    original, lut, _ = fit_recoloring(image, like, strength)
    return apply_lut(original, lut)


class Recoloring(NamedTuple):
    """A decoded image, and the lookup table that transfers the colors of `reference`."""

    original: Image.Image
    lut: Float32Array
    reference: Palette


def fit_recoloring(image: ImageSource, like: QuerySource, strength: float) -> Recoloring:
    """Decode `image` and fit its lookup table. `like` and `strength` are as in `recolor`."""
    reference = _load_reference(like)
    with open_image_source(image) as (source, location):
        original = read_pil_image(source, name=location)
    palette = require_visible(summarize_colors(np.asarray(original)), location)
    return Recoloring(original, fit_lut(palette, reference, strength), reference)


def _load_reference(like: QuerySource) -> Palette:
    if isinstance(like, Palette) or (
        isinstance(like, str | os.PathLike) and not is_image_path(os.fspath(like))
    ):
        return load_query_palette(like, DEFAULT_K)
    with open_image_source(like) as (source, location):
        pixels = read_sample(source, name=location).pixels
    return require_visible(summarize_colors(pixels), location)
