"""Conversion of pixels in any mode and color profile to sRGB."""

import io
import itertools
import struct
from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageChops, ImageCms

from colorcat.array_types import UInt8Array
from colorcat.color.cmyk import build_cmyk_profile
from colorcat.imaging.color_management.rgb_spaces import (
    BT709,
    PRIMARIES,
    SRGB,
    TRANSFER_FUNCTIONS,
    ColorProfile,
    RgbColorSpace,
    are_valid_primaries,
    create_cicp_space,
)
from colorcat.imaging.pixels import Pixels, Raster, has_alpha

_D50 = (0.3457, 0.3585)
_TAG_TABLE_OFFSET = 132  # in an ICC profile
_GRAY_MODES = ("1", "L", "LA", "La")


def to_srgb(pixels: Pixels, profile: ColorProfile) -> Image.Image:
    """Convert `pixels` to an RGB or RGBA image in sRGB, ignoring an unusable `profile`."""
    image, profile = to_pil_image(pixels, profile)
    image, profile = normalize_mode(image), _normalize_profile(profile)
    color_mode = image.mode.removesuffix("A")
    if isinstance(profile, RgbColorSpace) and color_mode in ("L", "RGB"):
        raster = Raster(np.atleast_3d(np.asarray(image)), color_mode, 255)
        image, profile = to_pil_image(raster, profile)
    transform = _get_icc_transform(profile, color_mode) if isinstance(profile, bytes) else None
    if color_mode == "LAB":
        transform = _get_lab_transform()
    elif color_mode == "CMYK":
        transform = transform or _get_icc_transform(build_cmyk_profile(), "CMYK")
    output_mode = "RGB" if image.mode == color_mode else "RGBA"
    if transform is None:
        return image if image.mode == output_mode else image.convert(output_mode)
    if output_mode == "RGB":
        return transform.apply(image)
    srgb_image = transform.apply(image.convert(color_mode))
    srgb_image.putalpha(image.getchannel("A"))
    return srgb_image


def to_pil_image(pixels: Pixels, profile: ColorProfile) -> tuple[Image.Image, ColorProfile]:
    """Convert `pixels` to an 8-bit PIL image.

    Returns:
        The image, and the `profile` that still applies, or None if the conversion applied it.
    """
    if isinstance(pixels, Image.Image):
        return pixels, profile
    if isinstance(pixels, np.ndarray):
        return Image.fromarray(pixels), profile
    if pixels.mode in ("CMYK", "LAB"):
        return _create_cmyk_or_lab_image(pixels.to_uint8(None), pixels.mode, profile)
    profile = _normalize_profile(profile)
    if isinstance(profile, bytes) and _is_linear_profile(profile, pixels.mode):
        profile = create_linear_space(profile)  # LittleCMS is given only 8 bits, which would band.
    channel_values = pixels.to_uint8(profile if isinstance(profile, RgbColorSpace) else None)
    is_gray = channel_values.shape[2] == 1
    image = Image.fromarray(channel_values[..., 0] if is_gray else channel_values)
    return image, profile if isinstance(profile, bytes) else None


def needs_conversion(profile: ColorProfile) -> bool:
    """Return True if RGB values in `profile` differ from sRGB."""
    profile = _normalize_profile(profile)
    return bool(_get_icc_transform(profile, "RGB") if isinstance(profile, bytes) else profile)


def normalize_mode(image: Image.Image) -> Image.Image:
    """Return `image` in mode L, LA, RGB, RGBA, CMYK or LAB, expanding color tables and keys."""
    if image.mode in ("CMYK", "LAB"):
        return image
    target_mode = "L" if image.mode in _GRAY_MODES else "RGB"
    if image.has_transparency_data:
        target_mode += "A"
    return image if image.mode == target_mode else image.convert(target_mode)


def is_opaque(pixels: Pixels) -> bool:
    """Return True if `pixels` has no alpha channel, or full alpha everywhere."""
    if not has_alpha(pixels):
        return True
    if isinstance(pixels, Image.Image):
        return ImageChops.invert(normalize_mode(pixels).getchannel("A")).getbbox() is None
    if isinstance(pixels, Raster):
        return bool(float(pixels.samples[..., -1].min()) / pixels.max_alpha >= 254.5 / 255)
    return bool(np.ascontiguousarray(pixels).view("<u4").min() >= 0xFF000000)


@lru_cache(maxsize=32)
def _get_icc_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return the transform from `profile` to sRGB.

    Return None if `profile` is sRGB, is corrupt or does not match the PIL `mode`.
    """
    try:
        transform = _build_transform(ImageCms.ImageCmsProfile(io.BytesIO(profile)), mode)
    except OSError, ImageCms.PyCMSError:
        return None
    return None if mode != "CMYK" and _is_near_identity(transform, mode) else transform


@cache
def _get_lab_transform() -> ImageCms.ImageCmsTransform:
    return _build_transform(ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")), "LAB")


@lru_cache(maxsize=32)
def _read_cicp_space(profile: bytes) -> RgbColorSpace | None:
    """Return the color space in the cicp tag (ICC.1:2022) of `profile`, or None if absent.

    A tag with unknown code points is ignored. An HDR profile's other tags are only an SDR fallback.
    """
    tag_count = int.from_bytes(profile[_TAG_TABLE_OFFSET - 4 : _TAG_TABLE_OFFSET])
    table_end = min(_TAG_TABLE_OFFSET + 12 * tag_count, len(profile) - 11)
    for entry_offset in range(_TAG_TABLE_OFFSET, table_end, 12):
        signature, tag_offset = struct.unpack_from(">4sI", profile, entry_offset)
        if signature == b"cicp" and tag_offset + 12 <= len(profile):
            primaries, transfer, _, is_full_range = profile[tag_offset + 8 : tag_offset + 12]
            if primaries in PRIMARIES and transfer in TRANSFER_FUNCTIONS:
                return create_cicp_space(primaries, transfer, limited_range=not is_full_range)
    return None


@lru_cache(maxsize=32)
def _is_linear_profile(profile: bytes, mode: str) -> bool:
    """Return True if `profile` has a linear transfer function. `mode` is L or RGB."""
    transform = _get_icc_transform(profile, mode)
    if transform is None:
        return False
    mid_gray = np.asarray(transform.apply(Image.new(mode, (1, 1), "#808080")))
    return bool(abs(mid_gray.mean() - 188) < 2)  # 188 is the sRGB encoding of linear 0.5.


@lru_cache(maxsize=32)
def create_linear_space(profile: bytes | None) -> RgbColorSpace:
    """Return a linear color space with the primaries of `profile`, defaulting to sRGB primaries."""
    if not profile or _get_icc_transform(profile, "RGB") is None:
        return RgbColorSpace(BT709, 1.0)
    tags = ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile
    colorants = filter(None, (tags.red_colorant, tags.green_colorant, tags.blue_colorant))
    primaries = (*(coordinate for _, (x, y, _) in colorants for coordinate in (x, y)), *_D50)
    return RgbColorSpace(primaries if are_valid_primaries(primaries) else BT709, 1.0)


def _build_transform(profile: ImageCms.ImageCmsProfile, mode: str) -> ImageCms.ImageCmsTransform:
    """Build a transform from `profile` to sRGB for images in `mode`.

    The settings are Photoshop's defaults: relative intent and black point compensation.
    """
    flags = ImageCms.Flags.BLACKPOINTCOMPENSATION
    if mode in ("L", "LAB"):  # LittleCMS's optimized path is off by several 8-bit steps here.
        flags |= ImageCms.Flags.NOOPTIMIZE
    srgb_profile, intent = ImageCms.createProfile("sRGB"), ImageCms.Intent.RELATIVE_COLORIMETRIC
    return ImageCms.buildTransform(profile, srgb_profile, mode, "RGB", intent, flags)


def _is_near_identity(transform: ImageCms.ImageCmsTransform, mode: str) -> bool:
    """Return True if `transform` changes each channel of a `mode` test image by at most 2.

    This detects the variants of the sRGB profile, which must not alter exact colors.
    """
    probe_colors = list(itertools.product((16, 40, 80, 128, 192, 255), repeat=3))
    probe_image = Image.fromarray(np.array([probe_colors], np.uint8)).convert(mode)
    channel_errors = ImageChops.difference(transform.apply(probe_image), probe_image.convert("RGB"))
    return bool(np.max(np.asarray(channel_errors)) <= 2)


def _normalize_profile(profile: ColorProfile) -> ColorProfile:
    if isinstance(profile, bytes):
        profile = _read_cicp_space(profile) or profile
    return None if not profile or profile == SRGB else profile


def _create_cmyk_or_lab_image(
    channel_values: UInt8Array, mode: str, profile: ColorProfile
) -> tuple[Image.Image, ColorProfile]:
    bands = [Image.fromarray(band) for band in np.moveaxis(channel_values, 2, 0)]
    image = Image.merge(mode, bands[: len(mode)])
    if len(bands) > len(mode):  # Pillow has no alpha for these modes.
        image, profile = to_srgb(image, profile), None
        image.putalpha(bands[-1])
    return image, profile
