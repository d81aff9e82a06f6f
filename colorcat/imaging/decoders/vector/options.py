"""The resolution and antialiasing of a vector image's rendering."""

from typing import NamedTuple

from colorcat.imaging.decoding import DecodeOptions
from colorcat.imaging.pixels import Size

# The longer edge, in pixels. An icon is enlarged, so that few of its pixels lie on an outline.
MIN_EDGE_LENGTH, MAX_EDGE_LENGTH = 1024, 4096
_SAMPLE_EDGE_LENGTH = 640  # about 3 pixels per grid cell, which the texture features average


class RenderOptions(NamedTuple):
    """The maximum edge length and the antialiasing flag for rasterizing a vector image."""

    max_edge_length: int
    antialias: bool

    @classmethod
    def from_decode_options(cls, options: DecodeOptions) -> RenderOptions:
        """Derive render options from the decode `options`.

        Antialiasing is disabled for a palette sample, to avoid blended colors.
        """
        if options.is_for_palette:
            return cls(_SAMPLE_EDGE_LENGTH, antialias=False)
        return cls(min(options.min_edge_length, MAX_EDGE_LENGTH), antialias=True)

    def compute_sizes(self, width: float, height: float) -> tuple[Size, Size]:
        """Return the declared size (`width`, `height`) in integer pixels, and the render size.

        Raises:
            DecodeError: The declared size is empty or exceeds MAX_PIXELS.
        """
        size = _round_size(width, height) if min(width, height) > 0 else (0, 0)
        DecodeOptions().check_limits(size, bytes_per_pixel=0)
        scale = min(max(*size, MIN_EDGE_LENGTH), self.max_edge_length) / max(width, height)
        return size, _round_size(width * scale, height * scale)


def _round_size(width: float, height: float) -> Size:
    return max(1, round(width)), max(1, round(height))
