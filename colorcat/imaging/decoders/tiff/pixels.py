"""Conversion of one TIFF IFD to pixels, decoding only a subset of its strips where possible."""

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag

from colorcat.imaging.decoders.selection import needs_color_counts
from colorcat.imaging.decoders.tiff.segments import (
    LOG_L,
    LOG_LUV,
    MIN_IS_BLACK,
    MIN_IS_WHITE,
    RGB,
    YCBCR,
    SegmentLayout,
    get_channel_count,
    get_photometric,
    get_plane_count,
    read_layout,
    read_samples,
)
from colorcat.imaging.decoding import DecodeOptions
from colorcat.imaging.exif import TiffIfd
from colorcat.imaging.failures import create_unsupported_error
from colorcat.imaging.pixels import Pixels, Raster, Samples, Size, infer_full_scale, wrap_samples

_INDEXED, _CMYK, _CIE_LAB, _ICC_LAB = 3, 5, 8, 9  # photometric interpretations
_PIL_MODE_BY_PHOTOMETRIC = {MIN_IS_WHITE: "L", MIN_IS_BLACK: "L", _INDEXED: "P", _CMYK: "CMYK"}
_PIL_MODE_BY_PHOTOMETRIC |= dict.fromkeys((_CIE_LAB, _ICC_LAB), "LAB")
_PIL_MODE_BY_PHOTOMETRIC |= dict.fromkeys((RGB, YCBCR, LOG_L, LOG_LUV), "RGB")
_PREMULTIPLIED_ALPHA, _STRAIGHT_ALPHA = 1, 2  # ExtraSamples values
_MAX_SPLIT_ROWS = 2**17  # Above it, listing each row as a segment costs more than it saves.
_TARGET_STRIP_COUNT, _TARGET_ROW_COUNT = 160, 768  # enough to represent a photograph of any size
_MAX_STRIP_FRACTION = 0.7  # of all strips; it lowers the target in a file with few strips
_MIN_STRIP_COUNT = 64  # With a lower target, all strips are decoded.
_MAX_STRIP_DIFFERENCE = 0.05  # between adjacent strips' means, relative to the largest mean


def get_ifd_size(ifd: TiffIfd) -> Size:
    """Return the width and height of the image in `ifd`. A missing tag gives 0."""
    return ifd.read_integer(Tag.ImageWidth), ifd.read_integer(Tag.ImageLength)


def is_image_ifd(ifd: TiffIfd) -> bool:
    """Return True if `ifd` holds a color or gray image, and not a mask or sensor data."""
    return get_photometric(ifd) in _PIL_MODE_BY_PHOTOMETRIC and min(get_ifd_size(ifd)) > 0


def decode_ifd(ifd: TiffIfd, options: DecodeOptions) -> Pixels:
    """Decode the image in `ifd`. If `options` requests a palette sample, rows may be omitted."""
    if not is_image_ifd(ifd):
        photometric = ifd.read_integer(Tag.PhotometricInterpretation)
        raise create_unsupported_error(f"TIFF color model {photometric}")
    bytes_per_sample = max(1, ifd.read_integer(Tag.BitsPerSample) / 8)
    bytes_per_pixel = get_channel_count(ifd) * bytes_per_sample
    options.check_limits(get_ifd_size(ifd), 4 + 2 * bytes_per_pixel)
    if Tag.TileWidth in ifd:
        tile_size = ifd.read_integer(Tag.TileWidth), ifd.read_integer(Tag.TileLength)
        options.check_limits(tile_size, 2 * bytes_per_pixel)
    layout = read_layout(ifd)
    if options.is_for_palette and (sampled_pixels := _decode_strip_subset(ifd, layout)) is not None:
        return sampled_pixels
    return _interpret_samples(ifd, read_samples(ifd, layout))


def _split_into_rows(ifd: TiffIfd, layout: SegmentLayout) -> SegmentLayout:
    """Return one segment per row of `ifd`, or `layout` itself if its strips cannot be split."""
    is_uncompressed = ifd.read_integer(Tag.Compression, 1) == 1 and get_photometric(ifd) != YCBCR
    stored_row_count = len(layout.segments) * layout.segment_height
    if not is_uncompressed or layout.height > min(_MAX_SPLIT_ROWS, stored_row_count):
        return layout
    bits_per_pixel = ifd.read_integer(Tag.BitsPerSample) * get_channel_count(ifd)
    row_size = -(-ifd.read_integer(Tag.ImageWidth) * bits_per_pixel // 8)
    row_locations = (divmod(y, layout.segment_height) for y in range(layout.height))
    row_segments = [
        (layout.segments[strip_index][0] + row_index * row_size, row_size)
        for strip_index, row_index in row_locations
    ]
    return SegmentLayout(row_segments, layout.height, 1)


def _decode_strip_subset(ifd: TiffIfd, layout: SegmentLayout) -> Pixels | None:
    """Decode a subset of the strips of `ifd` in `layout`, or return None if all are needed."""
    mode = _PIL_MODE_BY_PHOTOMETRIC[get_photometric(ifd)]
    is_opaque_color = get_channel_count(ifd) == len(mode) > 1
    if not is_opaque_color or Tag.TileWidth in ifd or get_plane_count(ifd) > 1:
        return None
    layout = _split_into_rows(ifd, layout)
    strip_count = layout.height // layout.segment_height  # A short last strip is omitted.
    subset_size = max(
        min(_TARGET_STRIP_COUNT, int(_MAX_STRIP_FRACTION * strip_count)),
        _TARGET_ROW_COUNT // layout.segment_height,
    )
    if not _MIN_STRIP_COUNT <= subset_size < strip_count:
        return None
    jitter = np.random.default_rng(0).random(subset_size)  # A fixed step would alias with stripes.
    stratum_bounds = np.arange(subset_size + 1) * strip_count // subset_size
    strip_indices = stratum_bounds[:-1] + (jitter * np.diff(stratum_bounds)).astype(int)
    strips = [layout.segments[index] for index in strip_indices]
    strip_height = layout.segment_height
    samples = read_samples(ifd, SegmentLayout(strips, subset_size * strip_height, strip_height))
    pixels = _interpret_samples(ifd, samples)
    return None if needs_color_counts(pixels) or _is_banded(samples, subset_size) else pixels


def _is_banded(samples: Samples, strip_count: int) -> bool:
    """Return True if the `strip_count` strips in `samples` vary enough to bias a subsample."""
    planes = np.moveaxis(samples[:, ::64], 2, 0).astype(np.float32, order="C")
    strip_means = planes.reshape(len(planes), strip_count, -1).mean(axis=2)
    mean_differences = np.abs(np.diff(strip_means)).mean(axis=1)
    return bool(mean_differences.max() > _MAX_STRIP_DIFFERENCE * strip_means.max())


def _interpret_samples(ifd: TiffIfd, samples: Samples) -> Pixels:
    photometric = get_photometric(ifd)
    mode, bit_depth = _PIL_MODE_BY_PHOTOMETRIC[photometric], ifd.read_integer(Tag.BitsPerSample, 1)
    if samples.shape[2] < len(mode):
        raise create_unsupported_error(f"a TIFF with {samples.shape[2]} channels of {mode}")
    extra_sample_type = ifd.read_integer(Tag.ExtraSamples, _STRAIGHT_ALPHA)
    has_extra_sample = get_channel_count(ifd) > len(mode)
    has_alpha = has_extra_sample and extra_sample_type in (_PREMULTIPLIED_ALPHA, _STRAIGHT_ALPHA)
    samples = samples[..., : len(mode) + has_alpha]
    is_small_unsigned = samples.dtype.kind == "u" and bit_depth <= 16
    has_declared_range = is_small_unsigned and photometric not in (LOG_L, LOG_LUV)
    white = 2**bit_depth - 1 if has_declared_range else infer_full_scale(samples[..., : len(mode)])
    premultiplied = has_alpha and extra_sample_type == _PREMULTIPLIED_ALPHA
    if mode == "P":
        return _apply_color_map(ifd, samples, white)
    if photometric == MIN_IS_WHITE:
        return Raster(samples, mode, white=0, black=white)
    if photometric == _CIE_LAB:
        return _convert_signed_lab(samples)
    if mode in ("CMYK", "LAB"):
        return Raster(samples, mode, white, premultiplied=premultiplied)
    return wrap_samples(samples, white, premultiplied=premultiplied)


def _convert_signed_lab(samples: Samples) -> Raster:
    if samples.dtype.kind == "f":
        scales, offsets = np.array([[100, 255, 255, 1], [0, 128, 128, 0]], np.float32)
        channel_count = samples.shape[2]
        return Raster((samples + offsets[:channel_count]) / scales[:channel_count], "LAB", 1)
    samples = samples.view(f"u{samples.itemsize}")
    samples[..., 1:3] ^= 1 << (8 * samples.itemsize - 1)
    return Raster(samples, "LAB", np.iinfo(samples.dtype).max)


def _apply_color_map(ifd: TiffIfd, samples: Samples, white: float) -> Pixels:
    color_map = np.reshape(ifd.read_integers(Tag.ColorMap), (3, -1)).T
    if color_map.max() > 255:  # The standard requires 16 bits, but some writers store 8.
        color_map >>= 8
    colors, indices = color_map.astype(np.uint8), samples[..., 0].view(f"u{samples.itemsize}")
    if samples.shape[2] == 2:
        return np.dstack([colors[indices], (samples[..., 1] * (255 / white)).astype(np.uint8)])
    if samples.itemsize > 1:
        return colors.take(indices, axis=0)
    image = Image.fromarray(indices)
    image.putpalette(colors[:256].tobytes())
    return image
