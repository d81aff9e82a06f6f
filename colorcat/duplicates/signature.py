"""The stored signature of an image: a DCT-coded thumbnail and a few statistics."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from colorcat._utils.jit import kernel
from colorcat.array_types import Float32Array, Int8Array, UInt32Array
from colorcat.imaging.sample import Sample, pack_pixels

type Signatures = NDArray[np.void]  # (n,), of SIGNATURE_DTYPE

LUMA_SIZE, CHROMA_SIZE = 21, 7  # DCT frequencies per axis

# This layout is stored in catalogs. Planes are full-range BT.601 YCbCr with chroma centered on 0.
SIGNATURE_DTYPE = np.dtype(
    [
        ("means", "<f2", 3),  # of each plane
        ("steps", "<f2", 3),  # quantization step of each plane
        ("log_aspect", "<f2"),  # ln(width / height) of the region inside any border
        ("content_fraction", "<f2"),  # area of that region, as a fraction of the image's
        ("uniform_fraction", "<f2"),  # pixels whose luma equals that of their four neighbors
        ("sharpness", "<f2"),  # RMS second derivative over RMS first derivative of luma
        ("quantization_step", "<f2"),  # This and the next are the fields of `Compression`.
        ("bits_per_pixel", "<f2"),
        ("checksum", "<u4"),  # of the sampled pixels
        ("luma", "i1", (LUMA_SIZE, LUMA_SIZE)),
        ("chroma", "i1", (2, CHROMA_SIZE, CHROMA_SIZE)),
    ]
)
SIGNATURE_SIZE = SIGNATURE_DTYPE.itemsize  # bytes

# Amplitudes in natural images fall as 1 / frequency, so each is multiplied by its frequency before
# quantization, which uses all 8 bits at every frequency.
_FREQUENCIES = np.hypot(*np.indices((LUMA_SIZE, LUMA_SIZE))).astype(np.float32)
_INVERSE_FREQUENCIES: Float32Array = np.reciprocal(np.where(_FREQUENCIES, _FREQUENCIES, np.inf))
_PLANE_SIZES = np.array([LUMA_SIZE, CHROMA_SIZE, CHROMA_SIZE])
_CODE_COUNTS = _PLANE_SIZES**2
_PLANE_OFFSETS = _CODE_COUNTS.cumsum() - _CODE_COUNTS
_CODE_WEIGHTS = np.concatenate([_FREQUENCIES[:size, :size] for size in _PLANE_SIZES], axis=None)
_MIN_STEP = 1e-3  # keeps the step of a uniform plane positive in float16
_UNIFORM_TOLERANCE = np.float32(0.5)  # luma levels, summed over the four neighbors
_SIMD_WIDTH = 8  # BLAS is up to 1.6 times as fast if the column count is a multiple of this.


def compute_signature(sample: Sample, window: tuple[slice, slice]) -> bytes:
    """Return the `SIGNATURE_SIZE` bytes that represent an image in duplicate detection.

    Args:
        sample: The decoded image. Alpha is composited on white.
        window: The row and column slices inside any border. Other pixels enter only the checksum.
    """
    # Cell means are preferable, because point samples alias.
    pixels = pack_pixels(
        sample.pixels if sample.averaged_pixels is None else sample.averaged_pixels
    )
    top, bottom, _ = window[0].indices(pixels.shape[0])
    left, right, _ = window[1].indices(pixels.shape[1])
    height, width = bottom - top, right - left
    planes = np.empty((3, height, width), np.float32)
    _convert_to_ycbcr(pixels, top, left, planes)

    amplitudes = np.concatenate(
        [_compute_dct(planes[0], LUMA_SIZE), _compute_dct(planes[1:], CHROMA_SIZE)], axis=None
    )
    weighted_amplitudes = amplitudes * _CODE_WEIGHTS
    peaks = np.maximum.reduceat(np.abs(weighted_amplitudes), _PLANE_OFFSETS)
    steps = np.maximum(peaks / 127, _MIN_STEP)
    codes = np.rint(weighted_amplitudes / steps.repeat(_CODE_COUNTS)).astype(np.int8)
    header = [
        *amplitudes[_PLANE_OFFSETS].tolist(),
        *steps.tolist(),
        math.log(width / height),
        width * height / pixels.size,
        *_measure_texture(planes[0]),
        *sample.compression,
    ]
    checksum = xxh3_64_digest(pixels.data)[:4]
    return b"".join([np.array(header, "<f2").tobytes(), checksum, codes.tobytes()])


def decode_luma(signatures: Signatures) -> Float32Array:
    """Return the luma DCT amplitudes of `signatures`, of shape (n, LUMA_SIZE, LUMA_SIZE)."""
    means, steps = signatures["means"][:, 0], signatures["steps"][:, 0]
    return _dequantize_codes(signatures["luma"], means, steps)


def decode_chroma(signatures: Signatures) -> Float32Array:
    """Return the Cb and Cr DCT amplitudes of `signatures`, (n, 2, CHROMA_SIZE, CHROMA_SIZE)."""
    means, steps = signatures["means"][:, 1:], signatures["steps"][:, 1:]
    return _dequantize_codes(signatures["chroma"], means, steps)


def _dequantize_codes(
    codes: Int8Array, means: NDArray[np.float16], steps: NDArray[np.float16]
) -> Float32Array:
    frequency_count = codes.shape[-1]
    amplitudes: Float32Array = codes * _INVERSE_FREQUENCIES[:frequency_count, :frequency_count]
    amplitudes *= steps.astype(np.float32)[..., None, None]
    amplitudes[..., 0, 0] = means
    return amplitudes


def _compute_dct(planes: Float32Array, frequency_count: int) -> Float32Array:
    """Return the lowest `frequency_count` DCT amplitudes along the last two axes of `planes`."""
    y_basis, x_basis = (_build_dct_basis(length, frequency_count) for length in planes.shape[-2:])
    return (y_basis.T @ (planes @ x_basis))[..., :frequency_count, :frequency_count]


@lru_cache(maxsize=512)
def _build_dct_basis(length: int, frequency_count: int) -> Float32Array:
    """Return the matrix that maps `length` samples to the amplitudes of cos(pi k x), x in [0, 1].

    The number of columns is `frequency_count` rounded up to a multiple of `_SIMD_WIDTH`.
    """
    frequencies = np.arange(frequency_count + -frequency_count % _SIMD_WIDTH)
    basis = np.cos(np.pi * np.outer(np.arange(length) + 0.5, frequencies) / length) * 2 / length
    basis[:, 0] /= 2
    basis[:, length:] = 0  # These frequencies would be aliases.
    return np.asarray(basis, np.float32)


@kernel
def _convert_to_ycbcr(pixels: UInt32Array, top: int, left: int, planes: Float32Array) -> None:
    """Fill `planes` with the YCbCr of `pixels` from (`top`, `left`), composited on white."""
    for y in range(planes.shape[1]):
        row = pixels[top + y, left:]
        for x in range(planes.shape[2]):
            red = np.float32(np.int32(row[x] & 255))
            green = np.float32(np.int32(row[x] >> 8 & 255))
            blue = np.float32(np.int32(row[x] >> 16 & 255))
            opacity = np.float32(np.int32(row[x] >> 24)) * np.float32(1 / 255)
            luma = np.float32(0.299) * red + np.float32(0.587) * green + np.float32(0.114) * blue
            planes[0, y, x] = np.float32(255) + opacity * (luma - np.float32(255))
            planes[1, y, x] = np.float32(0.564) * opacity * (blue - luma)
            planes[2, y, x] = np.float32(0.713) * opacity * (red - luma)


@kernel
def _measure_texture(luma: Float32Array) -> tuple[np.float32, float]:
    """Return the uniform pixel fraction and the sharpness of `luma`, from every second row."""
    uniform_count = gradient_energy = curvature_energy = np.float32(0)
    pixel_count = 0
    for y in range(1, luma.shape[0] - 1, 2):
        for x in range(luma.shape[1] - 2):
            center = luma[y, x + 1]
            left_step, right_step = luma[y, x] - center, luma[y, x + 2] - center
            up_step, down_step = luma[y - 1, x + 1] - center, luma[y + 1, x + 1] - center
            variation = abs(left_step) + abs(right_step) + abs(up_step) + abs(down_step)
            x_curvature, y_curvature = left_step + right_step, up_step + down_step
            uniform_count += np.float32(variation < _UNIFORM_TOLERANCE)
            gradient_energy += right_step * right_step + down_step * down_step
            curvature_energy += x_curvature * x_curvature + y_curvature * y_curvature
            pixel_count += 1
    return uniform_count / (pixel_count or 1), math.sqrt(curvature_energy / (gradient_energy + 1))
