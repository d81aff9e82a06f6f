"""Color quantization of one image, with no catalog."""

from typing import BinaryIO, NamedTuple, cast

from PIL import Image

from colorcat.analysis.fitting import TraceCallback
from colorcat.api.palettes import open_image_source, parse_kmeans_options
from colorcat.api.query_sources import QuerySource, load_query_palette
from colorcat.api.validation import validate_integer
from colorcat.array_types import UInt8Array
from colorcat.enums import DEFAULT_K, KMeansInit, KMeansSpace
from colorcat.imaging.limits import buffer_pipe
from colorcat.imaging.reader import ImageSource, read_pixels, read_sample
from colorcat.palette import validate_k
from colorcat.quantization.alpha import remove_background
from colorcat.quantization.quantizer import map_to_palette, quantize_pixels


class PreviewPixels(NamedTuple):
    """Read-only sRGB arrays of shape (height, width, 3 or 4)."""

    original: UInt8Array
    masked: UInt8Array  # `original`, with a transparent background if `subject` was requested


def quantize(
    image: ImageSource,
    k: int = DEFAULT_K,
    *,
    palette: QuerySource | None = None,
    subject: bool = False,
    dither: bool = False,
    max_size: int | None = None,
    space: KMeansSpace | str = KMeansSpace.PERCEPTUAL,
    init: KMeansInit | str = KMeansInit.KMEANS_PLUS_PLUS,
    seed: int = 0,
    trace: TraceCallback | None = None,
) -> Image.Image:
    """Reduce `image` to at most `k` colors.

    Args:
        image: A path, a URL, bytes, a binary file, a PIL image or an array.
        k: The number of colors, from 1 to 256.
        palette: The colors to use instead of fitting `k`: a Palette, a palette file or text.
        subject: Whether to fit the colors to the subject, and make the background transparent.
        dither: Whether to apply error diffusion.
        max_size: The maximum length of the longer edge, in pixels.
        space: The color space of k-means: "perceptual" or "rgb".
        init: The initialization of k-means: "k-means++" or "random".
        seed: The random seed of the initialization.
        trace: Called with each iteration of k-means.

    Returns:
        An upright, indexed sRGB image, with the transparency of the original.

    Raises:
        InvalidValueError: An argument is out of range.
        UnreadableImageError: `image` cannot be read.
    """
    validate_k(k)
    validate_integer("max_size", max_size)
    options = parse_kmeans_options(space, init, seed)
    pixels = read_preview_pixels(image, max_size=max_size, subject=subject)
    if palette is not None:
        return map_to_palette(pixels.masked, load_query_palette(palette, k), options, dither=dither)
    return quantize_pixels(pixels.masked, k, options, dither=dither, trace=trace)


def read_preview_pixels(
    image: ImageSource, *, max_size: int | None, subject: bool
) -> PreviewPixels:
    """Decode `image` at `max_size`, and mask the background if `subject` is True."""
    with open_image_source(image) as (source, location):
        if subject and hasattr(source, "seekable") and not source.seekable():
            source = buffer_pipe(cast(BinaryIO, source))  # The source is read twice.
        pixels = read_pixels(source, max_size=max_size, name=location)
        masked_pixels = (
            remove_background(pixels, read_sample(source, name=location)) if subject else pixels
        )
        return PreviewPixels(pixels, masked_pixels)
