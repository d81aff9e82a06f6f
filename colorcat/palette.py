"""The weighted palette, its binary layout, and batches of palettes."""

import os
import struct
from binascii import hexlify
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from colorcat.array_types import Float64Array, Int64Array, UInt8Array
from colorcat.color.conversions import srgb_to_lab
from colorcat.color.names import get_color_name
from colorcat.enums import MAX_K
from colorcat.errors import InvalidValueError
lazy from colorcat.color.parser import parse_color
lazy from colorcat.palette_formats.entries import NamedColor
lazy from colorcat.palette_formats.reader import parse_palette, read_palette_file

# Increment this when a file's palette or a palette's derived columns would change.
ALGORITHM_VERSION = 5

TEXTURE_FEATURE_COUNT = 7

# Catalogs store these bytes. The fields after `weight` are means over the swatch's pixels, in [0,
# 255].
SWATCH_DTYPE = np.dtype(
    [
        ("rgb", "u1", 3),
        ("weight", "<f4"),
        ("subject", "u1"),  # fraction that is not background
        ("focus", "u1"),  # saliency weight
        ("traits", "u1", TEXTURE_FEATURE_COUNT),  # texture features, for ranking
        ("frame", "u1"),  # fraction that is in the image's border, such as letterbox bars
    ]
)
_SUBJECT_OFFSET = 7  # of the `subject` field in a record, in bytes


@dataclass(frozen=True)
class Swatch:
    """One color of a palette: its hex value, its fraction of the pixels and its common name."""

    hex: str
    weight: float
    name: str


@dataclass(frozen=True)
class Palette:
    """An image's dominant colors and their weights, in descending order of weight.

    The palette is empty if the image has no visible pixel.
    """

    packed: bytes  # an array of SWATCH_DTYPE

    def __post_init__(self) -> None:
        # A listing constructs a million palettes, and numpy would make these checks ten times
        # slower.
        if not isinstance(self.packed, bytes) or len(self.packed) % SWATCH_DTYPE.itemsize:
            raise InvalidValueError(
                "packed must be bytes of whole swatch records; use Palette.from_colors"
            )
        weights = _get_weight_unpacker(len(self))(self.packed)
        if weights and not (abs(sum(weights) - 1) < 1e-3 and min(weights) > 0):
            raise InvalidValueError("a palette's weights must be positive and sum to 1")
        if weights and not any(self.packed[_SUBJECT_OFFSET :: SWATCH_DTYPE.itemsize]):
            raise InvalidValueError("at least one swatch must have a nonzero subject field")

    @classmethod
    def from_colors(
        cls, colors: Sequence[str | Sequence[int]] | ArrayLike, weights: ArrayLike | None = None
    ) -> Self:
        """Create a user-defined palette.

        Args:
            colors: Hex values, names or [red, green, blue] values in [0, 255].
            weights: One positive weight per color, normalized to sum to 1. The default is equal
                weights.

        Raises:
            InvalidValueError: A color or a weight is invalid.
        """
        rgb = _parse_rgb_values(colors)
        weight_array = np.ones(len(rgb)) if weights is None else np.asarray(weights, np.float64)
        if weight_array.shape != (len(rgb),) or not np.all(
            np.isfinite(weight_array) & (weight_array > 0)
        ):
            raise InvalidValueError("expected one positive weight for each color")
        swatches = np.zeros(len(rgb), SWATCH_DTYPE)
        swatches["rgb"] = rgb
        swatches["weight"] = np.maximum(
            weight_array / weight_array.sum(), np.finfo(np.float32).tiny
        )
        swatches["subject"] = swatches["focus"] = 255
        return cls(swatches[np.argsort(-weight_array, kind="stable")].tobytes())

    @classmethod
    def from_named_colors(cls, colors: Sequence[NamedColor]) -> Self:
        """Create a user-defined palette from the `rgb` and `weight` of each of `colors`."""
        return cls.from_colors([color.rgb for color in colors], [color.weight for color in colors])

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse a color list `text`, such as "#264653 #2a9d8f" or "navy:60, gold:20", not a path.

        Raises:
            InvalidValueError: `text` is not a list of colors.
        """
        return cls.from_named_colors(parse_palette(text))

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """Read the ASE, GPL, CSS, JSON, CSV or text file at `path`."""
        return cls.from_named_colors(read_palette_file(path))

    def to_named_colors(self) -> list[NamedColor]:
        """Return each swatch as a NamedColor, the input type of the palette file writers."""
        return [
            NamedColor((red, green, blue), swatch.weight, swatch.name)
            for (red, green, blue), swatch in zip(self.rgb.tolist(), self, strict=True)
        ]

    @property
    def is_user_defined(self) -> bool:
        """True if the palette is nonempty and has no texture features from an image."""
        return bool(self) and not self.swatches["traits"].any()

    @property
    def swatches(self) -> NDArray[np.void]:
        """The stored records, a read-only array of SWATCH_DTYPE."""
        return np.frombuffer(self.packed, SWATCH_DTYPE)

    @property
    def rgb(self) -> UInt8Array:
        """The sRGB colors, with shape (k, 3)."""
        return np.array(self.swatches["rgb"], np.uint8)

    @property
    def lab(self) -> Float64Array:
        """The CIELAB colors, with shape (k, 3)."""
        return srgb_to_lab(self.rgb)

    @property
    def weights(self) -> Float64Array:
        """The color weights, with shape (k,). The weights sum to 1."""
        weights = self.swatches["weight"].astype(np.float64)
        return np.asarray(weights / weights.sum())

    @property
    def colors(self) -> list[Swatch]:
        """Each color with its hex value, weight and name."""
        return [
            Swatch(f"#{bytes(rgb).hex()}", weight, get_color_name(rgb))
            for rgb, weight in zip(self.rgb.tolist(), self.weights.tolist(), strict=True)
        ]

    def without_backdrop(self) -> Palette:
        """Return the palette of the subject only, with its weights renormalized."""
        swatches = self.swatches.copy()
        swatches["weight"] = PaletteBatch.from_palettes([self]).compute_weights(subject=True)
        swatches["subject"], swatches["frame"] = 255, 0
        sorted_indices = np.argsort(-swatches["weight"], kind="stable")
        return Palette(swatches[sorted_indices[: np.count_nonzero(swatches["weight"])]].tobytes())

    def __len__(self) -> int:
        return len(self.packed) // SWATCH_DTYPE.itemsize

    def __iter__(self) -> Iterator[Swatch]:
        return iter(self.colors)

    def __repr__(self) -> str:
        labels = (f"{swatch.hex} {swatch.weight:.1%}" for swatch in self)
        return f"Palette({', '.join(labels)})"

    def _repr_html_(self) -> str:
        """Return an HTML color bar, which Jupyter displays."""
        swatch_divs = "".join(
            f'<div title="{swatch.hex} {swatch.weight:.1%}" '
            f'style="flex:{swatch.weight:.4f};min-width:4px;background:{swatch.hex}"></div>'
            for swatch in self
        )
        return f'<div style="display:flex;height:48px;max-width:640px">{swatch_divs}</div>'


def validate_k(k: int) -> None:
    """Raise InvalidValueError unless `k` is an integer in [1, MAX_K]."""
    if not (isinstance(k, int | np.integer) and 1 <= k <= MAX_K):
        raise InvalidValueError(f"k must be an integer from 1 to {MAX_K}, got {k!r}")


@cache
def _get_weight_unpacker(swatch_count: int) -> Callable[[bytes], tuple[float, ...]]:
    """Return a function that unpacks the weights of `swatch_count` packed swatches."""
    return struct.Struct("<" + "3xf10x" * swatch_count).unpack


def _parse_rgb_values(colors: Any) -> UInt8Array:
    if isinstance(colors, str):
        raise InvalidValueError(
            "colors must be a sequence, not a string; Palette.parse reads a line of text"
        )
    if not isinstance(colors, np.ndarray) or colors.dtype.kind in "UO":
        colors = [parse_color(color).rgb if isinstance(color, str) else color for color in colors]
    with suppress(TypeError, ValueError):
        rgb = np.asarray(colors, np.float64) if len(colors) else np.empty((0, 3))
        if rgb.shape[1:] == (3,) and np.all((rgb >= 0) & (rgb <= 255)):
            return np.rint(rgb).astype(np.uint8)
    raise InvalidValueError("each color must be a hex value, a name or three values from 0 to 255")


@dataclass(frozen=True, eq=False)
class PaletteBatch:
    """Concatenated palettes in CSR layout, for vectorized operations."""

    swatches: NDArray[np.void]  # of SWATCH_DTYPE
    offsets: Int64Array  # Palette i is swatches[offsets[i] : offsets[i + 1]].

    @classmethod
    def from_palettes(cls, palettes: Sequence[Palette]) -> Self:
        """Concatenate `palettes` into a batch. Empty palettes are allowed."""
        swatches = np.frombuffer(b"".join(palette.packed for palette in palettes), SWATCH_DTYPE)
        return cls(swatches, np.cumsum([0, *map(len, palettes)], dtype=np.int64))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def palette_indices(self) -> Int64Array:
        """The index of the palette that each swatch belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def to_hex_digits(self) -> NDArray[np.bytes_]:
        """Return each swatch's color as six hex digits."""
        return np.frombuffer(hexlify(np.ascontiguousarray(self.swatches["rgb"]).tobytes()), "S6")

    def compute_pixel_weights(self) -> Float64Array:
        """Return each swatch's fraction of all pixels, as `Palette.weights` does."""
        return self._normalize_weights(self.swatches["weight"].astype(np.float64))

    def compute_weights(self, *, subject: bool = False) -> Float64Array:
        """Return each swatch's fraction of the area inside the border, or of the `subject`."""
        weights = self.swatches["weight"].astype(np.float64)
        weights *= self.swatches["subject"] if subject else 255 - self.swatches["frame"]
        return self._normalize_weights(weights)

    def _normalize_weights(self, weights: Float64Array) -> Float64Array:
        palette_indices = self.palette_indices
        return np.asarray(weights / np.bincount(palette_indices, weights)[palette_indices])
