"""Enumerations and defaults, without slow imports so that --help starts quickly."""

from enum import StrEnum
from functools import cache

DEFAULT_K = 16
MAX_K = 256
RESCAN_INTERVAL_SECONDS = 600  # Network file systems send no change events.


class ColorClass(StrEnum):
    """A basic color term. Catalogs store each member's index, so the order is fixed."""

    RED = "red"
    ORANGE = "orange"
    YELLOW = "yellow"
    GREEN = "green"
    TEAL = "teal"
    BLUE = "blue"
    PURPLE = "purple"
    PINK = "pink"
    WHITE = "white"
    GRAY = "gray"
    BLACK = "black"
    BROWN = "brown"


class Tone(StrEnum):
    """Color, grayscale or single-tint rendering. Catalogs store each member's index."""

    COLOR = "color"
    GRAYSCALE = "grayscale"
    TONED = "toned"


class Mood(StrEnum):
    """A saturation, lightness or temperature class. Catalogs store one bit per member index."""

    VIVID = "vivid"
    MUTED = "muted"
    PASTEL = "pastel"
    DARK = "dark"
    LIGHT = "light"
    WARM = "warm"
    COOL = "cool"


class Shape(StrEnum):
    """The aspect ratio class of an image as displayed."""

    LANDSCAPE = "landscape"
    PORTRAIT = "portrait"
    SQUARE = "square"
    PANORAMA = "panorama"


class KMeansSpace(StrEnum):
    """The color space in which k-means measures distance."""

    PERCEPTUAL = "perceptual"
    RGB = "rgb"


class KMeansInit(StrEnum):
    """The initialization method for k-means centers."""

    KMEANS_PLUS_PLUS = "k-means++"
    RANDOM = "random"


class SortOrder(StrEnum):
    """The sort key of a listing."""

    PATH = "path"
    RAINBOW = "rainbow"
    LIGHTNESS = "lightness"
    COLORFULNESS = "colorfulness"
    TAKEN = "taken"


class SidecarStyle(StrEnum):
    """The naming convention for a new sidecar."""

    DARKTABLE = "darktable"  # IMG.jpg.xmp
    ADOBE = "adobe"  # IMG.xmp


class PreviewFormat(StrEnum):
    """The file format of a preview."""

    PNG = "png"
    BMP = "bmp"
    GIF = "gif"
    WEBP = "webp"


class GroupBy(StrEnum):
    """The clustering criterion: all colors of the palette, or only the main color."""

    PALETTE = "palette"
    COLOR = "color"


@cache
def encode_bitmask(members: tuple[StrEnum, ...]) -> int:
    """Return a bitmask with one bit set at the enum index of each of `members`."""
    return sum({1 << list(type(member)).index(member) for member in members})


@cache
def decode_moods(bitmask: int) -> tuple[Mood, ...]:
    """Return the moods whose bits are set in `bitmask`."""
    return tuple(mood for index, mood in enumerate(Mood) if bitmask >> index & 1)
