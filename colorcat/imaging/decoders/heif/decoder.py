"""HEIF decoding (HEIC, AVIF or JPEG), from an embedded thumbnail of sufficient size if present.

Thumbnails are decoded by patching the container. pillow-heif's `get_thumbnail` is not used because
it fails on Sony's padded thumbnails and has no AV1 decoder.
"""

import io
import math
import re
import struct
from contextlib import suppress
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
lazy import pillow_heif
lazy from PIL.AvifImagePlugin import AvifImageFile

from colorcat.imaging.color_management.rgb_spaces import SRGB, create_cicp_space
from colorcat.imaging.containers import check_boxes_complete, find_box
from colorcat.imaging.decoders.heif.items import HeifContainer, HeifItem
from colorcat.imaging.decoders.selection import (
    has_fine_pattern,
    is_flat_art,
    iter_frames,
    select_first_nonblank_frame,
)
from colorcat.imaging.decoding import DecodedImage, DecodeOptions
from colorcat.imaging.exif import read_exif
from colorcat.imaging.failures import (
    CORRUPT_REASON,
    TRUNCATED_REASON,
    DecodeError,
    create_unsupported_error,
)
from colorcat.imaging.pixels import (
    Pixels,
    Raster,
    Samples,
    get_size,
    has_alpha,
    map_samples,
    wrap_samples,
)
lazy from colorcat.imaging.decoders.jpeg.decoder import decode_jpeg

_UNSUPPORTED_CODECS = {
    b"jpeg": "tiled JPEG",
    b"avc1": "H.264",
    b"vvc1": "H.266",
    b"j2k1": "JPEG 2000",
    b"unci": "uncompressed",
}
_ALPHA_URN_PATTERN = re.compile(rb"auxiliary:alpha|hevc:2015:auxid:1")
_CODING_BLOCK_SIZE = 64  # An encoder may pad each edge to a multiple of this.
_ZERO_FILL = bytes(64)  # An interrupted download may end in zeros, but coded data does not.


def decode_heif(file: BinaryIO, options: DecodeOptions) -> DecodedImage:
    """Decode the primary image of the HEIF `file`, or its thumbnail if `options` allows.

    For an AVIF animation, decode the first non-blank frame.
    """
    check_boxes_complete(file)
    heif = HeifContainer(file.read())
    _check_not_zero_filled(heif)
    if primary_item := heif.primary:
        options.check_limits(primary_item.coded_size, 0)
    sample_description = find_box(file, b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd")
    if sample_description and sample_description.read(file)[12:16] == b"av01":
        decoded = _decode_animation(heif.file_bytes, options)
        decoded.orientation = primary_item.orientation if primary_item else 1
    elif primary_item:
        thumbnail = _decode_thumbnail(heif, primary_item, options)
        decoded = thumbnail or _decode_item(heif, primary_item, options)
    elif sample_description:
        raise create_unsupported_error("a HEIF file with no still image")
    else:
        raise DecodeError(CORRUPT_REASON)
    for item in heif.items.values():
        if item.item_type == b"Exif" and decoded.capture_time is None:
            exif = read_exif(heif.read_content(item))  # Its orientation duplicates irot and imir.
            decoded.profile = decoded.profile or exif.color_space
            decoded.capture_time = exif.capture_time
    return decoded


def _decode_item(heif: HeifContainer, item: HeifItem, options: DecodeOptions) -> DecodedImage:
    coded_item, profile = heif.get_coded_items(item)[0], heif.get_profile(item)
    if item.item_type == b"jpeg":
        jpeg_bytes = item.properties.get(b"jpgC", b"") + heif.read_content(item)
        decoded = decode_jpeg(io.BytesIO(jpeg_bytes), options)
        decoded.profile, decoded.orientation = profile or decoded.profile, item.orientation
        return decoded
    if coded_item.item_type in _UNSUPPORTED_CODECS:
        raise create_unsupported_error(f"{_UNSUPPORTED_CODECS[coded_item.item_type]} HEIF")
    options.check_limits(item.coded_size, 14)
    file_bytes = heif.promote_thumbnail(item) if b"thmb" in item.references else heif.file_bytes
    if coded_item.item_type == b"av01":
        samples = imagecodecs.avif_decode(file_bytes, 0, numthreads=options.thread_count)
        bit_depth = imagecodecs.avif_info(file_bytes)["bitspersample"]
        pixels: Pixels = wrap_samples(samples, 2**bit_depth - 1)
        return DecodedImage(pixels, get_size(pixels), profile, item.orientation)
    pixels = _decode_hevc(file_bytes, item)
    return DecodedImage(pixels, get_size(pixels), profile, lossy=not has_alpha(pixels))


def _decode_animation(file_bytes: bytes, options: DecodeOptions) -> DecodedImage:
    # Pillow decodes frames in sequence, each only once.
    image, image_info = AvifImageFile(io.BytesIO(file_bytes)), imagecodecs.avif_info(file_bytes)
    options.check_limits(image.size, 18)
    cicp_space = create_cicp_space(image_info["primaries"], image_info["transfer"])
    pixels = select_first_nonblank_frame(iter_frames(image, options))
    return DecodedImage(pixels, image.size, image_info["iccprofile"] or cicp_space)


def _decode_hevc(file_bytes: bytes, item: HeifItem) -> Pixels:
    """Decode `item`, the primary image of `file_bytes`. libheif applies rotation and mirroring."""
    try:
        return _decode_with_libheif(file_bytes)
    except ValueError:
        if b"thmb" not in item.references or item.properties.keys() & {b"imir", b"clap"}:
            raise
    # Sony pads its thumbnails to complete blocks, but declares the unpadded size.
    width, height = item.size
    padded_lengths = (length + -length % _CODING_BLOCK_SIZE for length in item.size)
    padded_size = struct.pack(">4xII", *padded_lengths)
    patched_bytes = file_bytes.replace(b"ispe" + item.properties[b"ispe"], b"ispe" + padded_size, 1)

    def crop_padding(samples: Samples) -> Samples:
        unrotated_samples = np.rot90(samples, -item.quarter_turns)
        return np.rot90(unrotated_samples[:height, :width], item.quarter_turns)

    return map_samples(_decode_with_libheif(patched_bytes), crop_padding)


def _decode_with_libheif(file_bytes: bytes) -> Samples | Raster:
    heif_file = pillow_heif.open_heif(file_bytes, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    image: Any = heif_file[heif_file.primary_index]
    samples, white = np.asarray(image), 2 ** image.info["bit_depth"] - 1
    return wrap_samples(samples, white, premultiplied=image.premultiplied_alpha)


def _decode_thumbnail(
    heif: HeifContainer, primary_item: HeifItem, options: DecodeOptions
) -> DecodedImage | None:
    """Decode the smallest thumbnail of `primary_item` in `heif` that `options` accepts.

    Return None if no thumbnail is usable, or if the image has alpha or needs a full decode.
    """
    auxiliary_items = heif.find_referring_items(primary_item, b"auxl")
    auxiliary_types = (item.properties.get(b"auxC", b"") for item in auxiliary_items)
    if any(map(_ALPHA_URN_PATTERN.search, auxiliary_types)):
        return None
    thumbnails = heif.find_referring_items(primary_item, b"thmb")
    for item in sorted(thumbnails, key=lambda item: math.prod(item.size)):
        if options.accepts_size(*item.size) and _is_scaled_copy(heif, item, primary_item):
            with suppress(Exception):  # Some thumbnails use a profile that libheif lacks.
                decoded = _decode_item(heif, item, options)
                needs_full_decode = has_fine_pattern if decoded.lossy else is_flat_art
                if needs_full_decode(decoded.pixels):
                    return None
                is_transposed = (decoded.orientation >= 5) != (primary_item.orientation >= 5)
                decoded.size = primary_item.size[::-1] if is_transposed else primary_item.size
                decoded.lossy = True
                decoded.profile = heif.get_profile(primary_item) or decoded.profile
                return decoded
    return None


def _is_scaled_copy(heif: HeifContainer, thumbnail: HeifItem, primary_item: HeifItem) -> bool:
    """Return True if `thumbnail` is a downscaled, uncropped copy of `primary_item` in `heif`."""
    (width, height), (thumbnail_width, thumbnail_height) = primary_item.size, thumbnail.size
    cropped_length = max(primary_item.coded_size[0] - width, primary_item.coded_size[1] - height)
    aspect_error = abs(thumbnail_width * height - thumbnail_height * width)
    return (
        thumbnail.orientation == primary_item.orientation
        and _has_same_color_space(heif, thumbnail, primary_item)
        and aspect_error <= 2 * max(width, height)
        and cropped_length < _CODING_BLOCK_SIZE
        and thumbnail_width < width
    )


def _has_same_color_space(heif: HeifContainer, thumbnail: HeifItem, primary_item: HeifItem) -> bool:
    if profile := heif.get_profile(thumbnail):
        return profile == (heif.get_profile(primary_item) or SRGB)
    # libheif's encoder downscales the primary image's values, and leaves the thumbnail untagged.
    return thumbnail.properties.get(b"pixi") == primary_item.properties.get(b"pixi")


def _check_not_zero_filled(heif: HeifContainer) -> None:
    for item in heif.items.values():
        is_coded = item.item_type in (b"hvc1", b"av01") and item.extents
        if is_coded and heif.file_bytes.endswith(_ZERO_FILL, 0, item.extents[-1].stop):
            raise DecodeError(TRUNCATED_REASON)
