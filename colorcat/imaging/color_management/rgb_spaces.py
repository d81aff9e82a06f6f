"""RGB color spaces that a file specifies without an ICC profile, and their conversion to sRGB.

nclx, cICP, ICC's cicp tag and JPEG XL all use the code points of ITU-T H.273.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, lru_cache

import numpy as np

from colorcat.array_types import Float32Array, Float64Array, UInt8Array, UInt16Array
from colorcat.color.conversions import srgb_to_linear

type Primaries = tuple[float, ...]  # the x and y of red, green, blue and white

D65 = (0.3127, 0.3290)
BT709 = (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, *D65)
_SMPTE_C = (0.63, 0.34, 0.31, 0.595, 0.155, 0.07, *D65)
_P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
PRIMARIES: dict[int, Primaries] = {
    1: BT709,
    4: (0.67, 0.33, 0.21, 0.71, 0.14, 0.08, 0.310, 0.316),  # NTSC 1953
    5: (0.64, 0.33, 0.29, 0.60, 0.15, 0.06, *D65),  # PAL
    6: _SMPTE_C,
    7: _SMPTE_C,
    9: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, *D65),  # BT.2020
    11: (*_P3, 0.314, 0.351),  # cinema
    12: (*_P3, *D65),  # Display P3
}

_BRADFORD_MATRIX = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
_MAX_TABLE_INDEX = 65535  # Tables have 16-bit indices, which avoids banding in linear RGB.
_DIFFUSE_WHITE_NITS = 203  # cd/m² in HDR, by ITU-R BT.2408
_HLG_PEAK_NITS, _HLG_GAMMA = 1000, 1.2  # the reference display of ITU-R BT.2100
_HIGHLIGHT_KNEE = 0.8  # HDR values up to this fraction of diffuse white are not compressed.


class TransferFunction(Enum):
    """A transfer function that is not a pure power law."""

    SRGB = auto()
    PQ = auto()
    HLG = auto()


# Image viewers treat the video transfer functions (1, 6, 14 and 15) as sRGB.
TRANSFER_FUNCTIONS: dict[int, TransferFunction | float] = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
TRANSFER_FUNCTIONS |= {16: TransferFunction.PQ, 18: TransferFunction.HLG}
TRANSFER_FUNCTIONS |= dict.fromkeys((1, 6, 13, 14, 15), TransferFunction.SRGB)


@dataclass(frozen=True)
class RgbColorSpace:
    """The primaries, transfer function and signal range of RGB values."""

    primaries: Primaries = BT709
    transfer_function: TransferFunction | float = TransferFunction.SRGB  # or a gamma exponent
    limited_range: bool = False  # In 8 bits, black is 16 and white is 235.

    def to_srgb(self, signal: Float32Array) -> UInt8Array:
        """Convert gray or RGB `signal` in [0, 1] to 8-bit sRGB, clipping out-of-gamut colors."""
        linear_rgb = _build_decoding_table(self.transfer_function).take(_to_table_indices(signal))
        is_rgb = linear_rgb.shape[-1] == 3
        if self.transfer_function is TransferFunction.HLG:
            # The display's gamma acts on luminance, which preserves hue.
            luminance_weights = _compute_xyz_matrix(self.primaries)[1, :, None].astype(np.float32)
            luminance = np.maximum(linear_rgb @ luminance_weights, 0) if is_rgb else linear_rgb
            linear_rgb *= luminance ** (_HLG_GAMMA - 1) * (_HLG_PEAK_NITS / _DIFFUSE_WHITE_NITS)
        if self.transfer_function in (TransferFunction.PQ, TransferFunction.HLG):
            linear_rgb = _compress_highlights(linear_rgb)
        if is_rgb and self.primaries != BT709:
            linear_rgb = linear_rgb @ _compute_srgb_matrix(self.primaries)
        return _build_srgb_encoding_table().take(_to_table_indices(linear_rgb))


type ColorProfile = bytes | RgbColorSpace | None  # Bytes are an ICC profile.

SRGB = RgbColorSpace()
ADOBE_RGB = RgbColorSpace((0.64, 0.33, 0.21, 0.71, 0.15, 0.06, *D65), 563 / 256)


def create_cicp_space(
    primaries: int, transfer: int, *, limited_range: bool = False
) -> RgbColorSpace:
    """Return the color space of the H.273 code points `primaries` and `transfer`.

    An unknown code point defaults to sRGB. If `limited_range` is True, 8-bit values span 16 to 235.
    """
    transfer_function = TRANSFER_FUNCTIONS.get(transfer, TransferFunction.SRGB)
    return RgbColorSpace(PRIMARIES.get(primaries, BT709), transfer_function, limited_range)


def create_gamma_space(gamma: float, chromaticities: Sequence[float]) -> RgbColorSpace | None:
    """Return the color space of PNG's gAMA and cHRM chunks, or None if `gamma` is invalid.

    `chromaticities` lists the white point first. As in browsers, cHRM is ignored without gAMA.
    """
    if not 0.01 < gamma < 100:
        return None
    primaries = (*chromaticities[2:], *chromaticities[:2])
    if not are_valid_primaries(primaries) or np.allclose(primaries, BT709, atol=0.002):
        primaries = BT709
    # Many programs write a gamma of 1/2.2 to indicate the sRGB transfer function.
    is_srgb = primaries == BT709 and abs(gamma * 2.2 - 1) < 0.05
    return RgbColorSpace(primaries, TransferFunction.SRGB if is_srgb else 1 / gamma)


def are_valid_primaries(primaries: Primaries) -> bool:
    """Return True if `primaries` form a triangle that contains their white point."""
    try:
        with np.errstate(all="raise"):
            return len(primaries) == 8 and all(_compute_xyz_matrix(primaries).sum(axis=0) > 0)
    except np.linalg.LinAlgError, FloatingPointError:
        return False


def _to_table_indices(values: Float32Array) -> UInt16Array:
    return (np.clip(values, 0, 1) * _MAX_TABLE_INDEX + 0.5).astype(np.uint16)


def _decode_pq(signal: Float64Array) -> Float64Array:
    """Apply the PQ EOTF (ITU-R BT.2100, table 4) to `signal`, relative to diffuse white."""
    signal_root = signal ** (1 / 78.84375)
    ratio = np.maximum(signal_root - 0.8359375, 0) / (18.8515625 - 18.6875 * signal_root)
    return ratio ** (1 / 0.1593017578125) * (10_000 / _DIFFUSE_WHITE_NITS)


def _decode_hlg(signal: Float64Array) -> Float64Array:
    """Apply the inverse HLG OETF (ITU-R BT.2100, table 5) to `signal`."""
    log_segment = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal > 0.5, log_segment, signal**2 / 3)


_DECODING_FUNCTIONS: dict[TransferFunction, Callable[[Float64Array], Float64Array]] = {
    TransferFunction.SRGB: srgb_to_linear,
    TransferFunction.PQ: _decode_pq,
    TransferFunction.HLG: _decode_hlg,
}


def _compress_highlights(linear_rgb: Float32Array) -> Float32Array:
    """Compress `linear_rgb` values above _HIGHLIGHT_KNEE into the range [_HIGHLIGHT_KNEE, 1]."""
    excess = np.maximum(linear_rgb - _HIGHLIGHT_KNEE, 0)
    compressed_excess: Float32Array = excess / (1 + excess / (1 - _HIGHLIGHT_KNEE))
    return np.minimum(linear_rgb, _HIGHLIGHT_KNEE) + compressed_excess


@lru_cache(maxsize=16)
def _build_decoding_table(transfer_function: TransferFunction | float) -> Float32Array:
    signal = np.linspace(0, 1, _MAX_TABLE_INDEX + 1)
    if isinstance(transfer_function, TransferFunction):
        return _DECODING_FUNCTIONS[transfer_function](signal).astype(np.float32)
    return (signal**transfer_function).astype(np.float32)


@cache
def _build_srgb_encoding_table() -> UInt8Array:
    thresholds = srgb_to_linear((np.arange(255) + 0.5) / 255)
    return np.searchsorted(thresholds, np.linspace(0, 1, _MAX_TABLE_INDEX + 1)).astype(np.uint8)


def _compute_xyz_matrix(primaries: Primaries) -> Float64Array:
    x, y = np.reshape(primaries, (4, 2)).T
    xyz = np.array([x, y, 1 - x - y])
    return np.asarray(xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3] / y[3]), np.float64)


@lru_cache(maxsize=16)
def _compute_srgb_matrix(primaries: Primaries) -> Float32Array:
    """Return the matrix from linear RGB in `primaries` to linear sRGB.

    The matrix multiplies row vectors and includes Bradford adaptation.
    """
    source_matrix = _BRADFORD_MATRIX @ _compute_xyz_matrix(primaries)
    target_matrix = _BRADFORD_MATRIX @ _compute_xyz_matrix(BT709)
    gains = target_matrix.sum(axis=1, keepdims=True) / source_matrix.sum(axis=1, keepdims=True)
    return np.linalg.solve(target_matrix, gains * source_matrix).T.astype(np.float32, order="C")
