"""Selection of a TIFF file's main image, and detection of camera RAW files in a TIFF container."""

import math
from contextlib import suppress
from typing import BinaryIO

from PIL.ExifTags import Base as Tag

from colorcat.imaging.decoders.selection import is_flat_art
from colorcat.imaging.decoders.tiff.pixels import decode_ifd, get_ifd_size, is_image_ifd
from colorcat.imaging.decoders.tiff.segments import read_layout
from colorcat.imaging.decoding import DecodedImage, DecodeOptions
from colorcat.imaging.exif import TiffIfd, apply_exif, read_exif_ifd
from colorcat.imaging.failures import DecodeError, create_unsupported_error
from colorcat.imaging.pixels import Pixels, has_alpha
lazy from colorcat.imaging.decoders.raw import UnknownCameraError, decode_raw

_CFA, _LINEAR_RAW, _NO_PHOTOMETRIC = 32803, 34892, -1  # photometric interpretations
_SENSOR_PHOTOMETRICS = (_CFA, _LINEAR_RAW, _NO_PHOTOMETRIC)
_COMMON_RAW_COMPRESSIONS = (1, 7, 32767, 34713, 65535)  # none, JPEG, Sony, Nikon, Pentax
_JPEG_XL_COMPRESSION = 52546
_ENCODING_TAGS = (
    Tag.BitsPerSample,
    Tag.SamplesPerPixel,
    Tag.PhotometricInterpretation,
    Tag.Compression,
)
_MAX_IFD_COUNT = 16  # A RAW file or a pyramid has far fewer.


def decode_tiff(file: BinaryIO, options: DecodeOptions) -> DecodedImage:
    """Decode the first page of the TIFF `file`, from a pyramid level if `options` allows.

    A TIFF-based camera RAW file is passed to `decode_raw`.
    """
    root_ifd = TiffIfd(file)
    if _may_be_raw(root_ifd) and (decoded := _decode_if_raw(root_ifd, options)):
        return decoded
    main_ifd, pyramid_ifds = _find_first_page(root_ifd)
    options.check_limits(get_ifd_size(main_ifd), 0)
    read_layout(main_ifd)  # Raises on a truncated file, even if a pyramid level is complete.
    exif = read_exif_ifd(root_ifd)
    if Tag.Orientation in main_ifd:
        exif = exif._replace(orientation=read_exif_ifd(main_ifd).orientation)
    profile_ifd = main_ifd if Tag.InterColorProfile in main_ifd else root_ifd
    profile = profile_ifd.read_bytes(Tag.InterColorProfile)
    level_pixels = _decode_pyramid_level(main_ifd, pyramid_ifds, options)
    pixels = decode_ifd(main_ifd, options) if level_pixels is None else level_pixels
    decoded = DecodedImage(pixels, get_ifd_size(main_ifd), profile, lossy=level_pixels is not None)
    return apply_exif(decoded, exif)


def _find_first_page(root_ifd: TiffIfd) -> tuple[TiffIfd, list[TiffIfd]]:
    """Return the first full-resolution IFD reachable from `root_ifd`, and its pyramid levels.

    The levels are sorted by ascending size.
    """
    ifds, page_ifd = [root_ifd, *_read_sub_ifds(root_ifd)], root_ifd
    while page_ifd.next_offset and len(ifds) < _MAX_IFD_COUNT:
        try:
            page_ifd = TiffIfd(root_ifd.file, page_ifd.next_offset)
        except DecodeError:
            if all(map(_is_reduced, ifds)):
                raise
            break
        if not _is_reduced(page_ifd) and not all(map(_is_reduced, ifds)):
            break  # the second page
        ifds += [page_ifd, *_read_sub_ifds(page_ifd)]
    image_ifds = [ifd for ifd in ifds if is_image_ifd(ifd)] or [root_ifd]
    full_size_ifds = [ifd for ifd in image_ifds if not _is_reduced(ifd)]
    main_ifd = full_size_ifds[0] if full_size_ifds else max(image_ifds, key=_count_pixels)
    # Pyramid levels follow the main image. An earlier IFD is a thumbnail, which may be stale.
    later_ifds = image_ifds[image_ifds.index(main_ifd) + 1 :]
    return main_ifd, sorted(filter(_is_reduced, later_ifds), key=_count_pixels)


def _decode_pyramid_level(
    main_ifd: TiffIfd, pyramid_ifds: list[TiffIfd], options: DecodeOptions
) -> Pixels | None:
    """Decode the smallest level of `main_ifd` in `pyramid_ifds` that `options` accepts.

    Return None if no level is usable, or if the level has alpha or needs a full decode.
    """
    for level_ifd in pyramid_ifds:
        is_large_enough = options.accepts_size(*get_ifd_size(level_ifd))
        if is_large_enough and _is_pyramid_level(main_ifd, level_ifd):
            with suppress(Exception):  # The main image may still be valid.
                pixels = decode_ifd(level_ifd, options)
                return None if has_alpha(pixels) or is_flat_art(pixels) else pixels
    return None


def _is_pyramid_level(main_ifd: TiffIfd, level_ifd: TiffIfd) -> bool:
    """Return True if `level_ifd` is `main_ifd` reduced by a power of two, in the same encoding."""
    (width, height), (level_width, level_height) = get_ifd_size(main_ifd), get_ifd_size(level_ifd)
    scale = 2 ** round(math.log2(width / level_width))
    size_error = max(abs(width / scale - level_width), abs(height / scale - level_height))
    has_same_encoding = all(
        main_ifd.read_integer(tag) == level_ifd.read_integer(tag) for tag in _ENCODING_TAGS
    )
    return scale > 1 and size_error <= 1 and has_same_encoding


def _read_sub_ifds(ifd: TiffIfd) -> list[TiffIfd]:
    sub_ifds = []
    for offset in ifd.read_integers(Tag.SubIFDs)[:_MAX_IFD_COUNT]:
        try:
            sub_ifds.append(TiffIfd(ifd.file, offset))
        except DecodeError:  # Some manufacturers point this tag at other data.
            if Tag.DNGVersion in ifd or (_is_reduced(ifd) and Tag.Make not in ifd):
                raise
    return sub_ifds


def _count_pixels(ifd: TiffIfd) -> int:
    return math.prod(get_ifd_size(ifd))


def _is_reduced(ifd: TiffIfd) -> bool:
    return bool(ifd.read_integer(Tag.NewSubfileType) & 1) or ifd.read_integer(Tag.SubfileType) == 2


def _read_photometric_tag(ifd: TiffIfd) -> int:
    return ifd.read_integer(Tag.PhotometricInterpretation, _NO_PHOTOMETRIC)


def _may_be_raw(ifd: TiffIfd) -> bool:
    """Return True if `ifd` may be the first IFD of a camera RAW file.

    A candidate is a DNG, or has a Make tag and either reduced resolution, SubIFDs or sensor data.
    """
    has_other_images = _is_reduced(ifd) or Tag.SubIFDs in ifd
    is_sensor_data = _read_photometric_tag(ifd) in _SENSOR_PHOTOMETRICS
    return Tag.DNGVersion in ifd or (Tag.Make in ifd and (has_other_images or is_sensor_data))


def _decode_if_raw(root_ifd: TiffIfd, options: DecodeOptions) -> DecodedImage | None:
    is_dng, ifds = Tag.DNGVersion in root_ifd, [root_ifd, *_read_sub_ifds(root_ifd)]
    for ifd in ifds:
        has_common_compression = ifd.read_integer(Tag.Compression) in _COMMON_RAW_COMPRESSIONS
        if is_dng or (_read_photometric_tag(ifd) == _CFA and has_common_compression):
            read_layout(ifd)  # Raises on a truncated file.
    photometrics = map(_read_photometric_tag, ifds)
    has_sensor_data = is_dng or any(code in _SENSOR_PHOTOMETRICS for code in photometrics)
    main_ifd, _ = _find_first_page(root_ifd)
    if not has_sensor_data and main_ifd is not root_ifd and not _is_reduced(main_ifd):
        return None  # A scanner or an editor wrote this TIFF, with the thumbnail first.
    try:
        return decode_raw(root_ifd.file, options)
    except UnknownCameraError:
        if is_dng and (preview := _decode_dng_preview(ifds, options)):
            return preview
        if has_sensor_data or _is_reduced(root_ifd):
            raise
        return None


def _decode_dng_preview(ifds: list[TiffIfd], options: DecodeOptions) -> DecodedImage | None:
    """Decode the largest preview in the DNG's `ifds`, within the limits of `options`.

    If there is no preview, raise DecodeError for JPEG XL sensor data, and otherwise return None.
    """
    sensor_ifd = max(ifds, key=_count_pixels)
    preview_ifds = [ifd for ifd in ifds if is_image_ifd(ifd)]
    if not preview_ifds:
        if sensor_ifd.read_integer(Tag.Compression) == _JPEG_XL_COMPRESSION:
            raise create_unsupported_error("a DNG with JPEG XL data and no preview")
        return None
    preview_ifd = max(preview_ifds, key=_count_pixels)
    pixels = decode_ifd(preview_ifd, options)
    profile = preview_ifd.read_bytes(Tag.InterColorProfile)
    exif = read_exif_ifd(ifds[0])._replace(color_space=None)
    return apply_exif(DecodedImage(pixels, get_ifd_size(sensor_ifd), profile, lossy=True), exif)
