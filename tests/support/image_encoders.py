"""Encoders for test images, including formats and variants that Pillow cannot write."""

import io
import struct
import zlib
from typing import NamedTuple

import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from PIL import Image


def encode_with_pillow(image, image_format, **options):
    pil_image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    pil_image.save(file := io.BytesIO(), image_format, **options)
    return file.getvalue()


def to_linear(channel_values):
    signal = np.asarray(channel_values) / 255
    return np.where(signal > 0.04045, ((signal + 0.055) / 1.055) ** 2.4, signal / 12.92)


def encode_tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


def encode_png(pixels, **options):
    return bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels), 1, **options))


def encode_png_chunk(chunk_type, content):
    body = chunk_type + content
    return struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))


def insert_png_chunk(png_bytes, chunk_type, content):
    return png_bytes[:33] + encode_png_chunk(chunk_type, content) + png_bytes[33:]


def assemble_png(size, bit_depth, color_type, rows, *chunks):
    header = encode_png_chunk(b"IHDR", struct.pack(">IIBB3x", *size, bit_depth, color_type))
    data_chunk = encode_png_chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows)))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + b"".join(chunks)
        + data_chunk
        + encode_png_chunk(b"IEND", b"")
    )


def encode_psd(
    pixels, *, mode=3, layers=1, packed=False, resources=None, version=1, color_table=b""
):
    """Encode `pixels` of shape (height, width, channels) as a Photoshop file's merged image.

    `mode`, `layers` (the signed layer count), `version` and `color_table` are written as given.
    `resources` maps resource IDs to bytes. If `packed` is True, rows are compressed with PackBits.
    """
    height, width, channel_count = pixels.shape
    planes = np.ascontiguousarray(np.moveaxis(pixels, 2, 0), pixels.dtype.newbyteorder(">"))
    length_format = ">Q" if version == 2 else ">I"
    header = struct.pack(
        ">4sH6xHIIHH", b"8BPS", version, channel_count, height, width, 8 * pixels.itemsize, mode
    )
    resource_blocks = b"".join(
        struct.pack(">4sH2xI", b"8BIM", resource_id, len(content))
        + content
        + bytes(len(content) % 2)
        for resource_id, content in (resources or {}).items()
    )
    layer_info = struct.pack(length_format, 2) + struct.pack(">h", layers)
    if pixels.itemsize > 1:
        layer_info = struct.pack(length_format, 0) + bytes(4) + b"8BIMLr16" + layer_info
    sections = [(">I", color_table), (">I", resource_blocks), (length_format, layer_info)]
    prefix = header + b"".join(
        struct.pack(size_format, len(part)) + part for size_format, part in sections
    )
    if not packed:
        return prefix + b"\0\0" + planes.tobytes()
    rows = [_encode_packbits(row.tobytes()) for row in planes.reshape(-1, width)]
    row_lengths = np.array([len(row) for row in rows], f">u{2 * version}")
    return prefix + b"\0\1" + row_lengths.tobytes() + b"".join(rows)


def _encode_packbits(row):
    runs = (row[offset : offset + 128] for offset in range(0, len(row), 128))
    return b"".join(bytes([len(run) - 1]) + run for run in runs)


def encode_dng(pixels, *, preview=None, orientation=1, tags=()):
    """Encode `pixels` as a Bayer DNG whose color filters are the sRGB primaries.

    The first IFD has the `preview` image (magenta by default), `orientation` and extra `tags`.
    """
    linear_rgb = np.rint(to_linear(np.arange(256)) * 65535).astype(np.uint16)[pixels]
    mosaic = linear_rgb[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = linear_rgb[::2, ::2, 0], linear_rgb[1::2, 1::2, 2]
    xyz_to_camera = (32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570)
    camera_tags = [
        (271, "s", 0, "Test"),
        (272, "s", 0, "Camera"),
        (274, "H", 1, orientation),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, [term for numerator in xyz_to_camera for term in (numerator, 10000)]),
        (50728, "2I", 3, (1,) * 6),
        (50778, "H", 1, 21),
        *tags,
    ]
    sensor_tags = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "I", 1, 65535)]
    preview = preview or Image.new("RGB", (32, 24), "magenta")
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(
            np.asarray(preview),
            compression="jpeg",
            subfiletype=1,
            subifds=1,
            extratags=camera_tags,
            rowsperstrip=preview.height,
            compressionargs={"level": 95},
        )
        writer.write(mosaic, photometric="cfa", extratags=sensor_tags)
    return file.getvalue()


def build_icc_profile(colorants, curve, *, cicp=None):
    """Build an RGB profile from XYZ (D50) `colorants`, a 256-entry `curve` and `cicp` codes."""

    def encode_fixed_point(values):
        return np.array(np.rint(np.array(values) * 65536), ">i4").tobytes()

    curve_tag = b"curv" + struct.pack(">4xI", 256) + np.rint(curve * 65535).astype(">u2").tobytes()
    tags = {channel + b"TRC": curve_tag for channel in (b"r", b"g", b"b")}
    for name, xyz in zip((b"rXYZ", b"gXYZ", b"bXYZ"), colorants, strict=True):
        tags[name] = b"XYZ \0\0\0\0" + encode_fixed_point(xyz)
    if cicp:
        tags[b"cicp"] = b"cicp\0\0\0\0" + bytes(cicp)
    data_offset, tag_table, tag_data = 132 + 12 * len(tags), b"", b""
    for name, tag in tags.items():
        tag_table += struct.pack(">4sII", name, data_offset + len(tag_data), len(tag))
        tag_data += tag
    header_fields = (
        data_offset + len(tag_data),
        2,
        b"mntrRGB XYZ ",
        b"acsp",
        encode_fixed_point([0.9642, 1, 0.8249]),
        len(tags),
    )
    return struct.pack(">I4xB3x12s12x4s28x12s48xI", *header_fields) + tag_table + tag_data


SRGB_COLORANTS = [0.4361, 0.2225, 0.0139], [0.3851, 0.7169, 0.0971], [0.1431, 0.0606, 0.7141]
P3_COLORANTS = [0.5151, 0.2412, -0.0011], [0.2920, 0.6922, 0.0419], [0.1571, 0.0666, 0.7841]
P3_PROFILE = build_icc_profile(P3_COLORANTS, to_linear(np.arange(256)))
LINEAR_PROFILE = build_icc_profile(SRGB_COLORANTS, np.linspace(0, 1, 256))


def create_indexed_image(indices, colors):
    image = Image.fromarray(np.uint8(indices))
    image.putpalette(colors.tobytes())
    return image


def encode_heic(pixels, *, thumbnails=(), exif=None, quality=95, **options):
    mode = "L" if pixels.ndim == 2 else "RGBA"[: pixels.shape[2]]
    mode += ";16" if pixels.itemsize == 2 else ""
    image = pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes())
    image.info.update(thumbnails=list(thumbnails), exif=exif)
    file = io.BytesIO()
    image.save(file, quality=quality, enc_params={"preset": "ultrafast"}, **options)
    return file.getvalue()


class HeifItem(NamedTuple):
    item_type: bytes
    properties: dict
    content: bytes


def encode_box(box_type, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), box_type) + b"".join(parts)


def extract_heif_item(heif_bytes):
    """Return the only image item of the single-image HEIC or AVIF file `heif_bytes`."""
    properties = {}
    for box_type in b"ispe", b"av1C", b"hvcC", b"pixi", b"colr":
        if (offset := heif_bytes.find(box_type, 0, heif_bytes.index(b"mdat"))) > 0:
            box_size = int.from_bytes(heif_bytes[offset - 4 : offset])
            properties[box_type] = heif_bytes[offset + 4 : offset - 4 + box_size]
    item_type = b"av01" if b"av1C" in properties else b"hvc1"
    return HeifItem(item_type, properties, heif_bytes.partition(b"mdat")[2])


def assemble_heif(items, *, brand=None):
    """Return a HEIF file whose primary item is `items[0]`. `items[1:]` are thumbnails or EXIF.

    `brand` defaults to the brand of the primary item's codec.
    """
    brand = brand or {b"av01": b"avif", b"hvc1": b"heic"}[items[0].item_type]
    item_infos, references, properties, associations = [], [], [], []
    for item_id, item in enumerate(items, start=1):
        item_infos.append(
            encode_box(b"infe", struct.pack(">B3xH2x4sx", 2, item_id, item.item_type))
        )
        if item_id > 1:
            reference_type = b"cdsc" if item.item_type == b"Exif" else b"thmb"
            references.append(encode_box(reference_type, struct.pack(">3H", item_id, 1, 1)))
        associations.append(struct.pack(">HB", item_id, len(item.properties)))
        for box_type, content in item.properties.items():
            properties.append(encode_box(box_type, content))
            is_essential = box_type not in (b"ispe", b"pixi", b"colr")
            associations.append(bytes([len(properties) | 0x80 * is_essential]))

    def encode_header(data_offset):
        locations = []
        for item_id, item in enumerate(items, start=1):
            locations.append(struct.pack(">H2xHII", item_id, 1, data_offset, len(item.content)))
            data_offset += len(item.content)
        ipma_box = encode_box(b"ipma", struct.pack(">4xI", len(items)), *associations)
        return encode_box(b"ftyp", brand, bytes(4), b"mif1", brand) + encode_box(
            b"meta",
            bytes(4),
            encode_box(b"hdlr", bytes(8), b"pict", bytes(13)),
            encode_box(b"pitm", struct.pack(">4xH", 1)),
            encode_box(b"iloc", struct.pack(">4xBxH", 0x44, len(items)), *locations),
            encode_box(b"iinf", struct.pack(">4xH", len(items)), *item_infos),
            encode_box(b"iref", bytes(4), *references),
            encode_box(b"iprp", encode_box(b"ipco", *properties), ipma_box),
        )

    data_box = encode_box(b"mdat", *(item.content for item in items))
    return encode_header(len(encode_header(0)) + 8) + data_box


def encode_jpeg_heif(pixels, *, brand=b"jpeg", coding=b"jpeg", exif=None):
    size_property = {b"ispe": struct.pack(">4xII", *pixels.shape[1::-1])}
    items = [HeifItem(coding, size_property, encode_with_pillow(pixels, "JPEG", quality=95))]
    if exif:
        items.append(HeifItem(b"Exif", {}, b"\0\0\0\6" + exif))
    return assemble_heif(items, brand=brand)


def encode_jpeg_xl(pixels, *, exif=None, **options):
    """Encode `pixels` and `exif` as JPEG XL, losslessly unless `options` has a `level`."""
    options.setdefault("usecontainer", exif is not None)
    jxl_bytes = bytes(imagecodecs.jpegxl_encode(np.ascontiguousarray(pixels), effort=1, **options))
    if exif is None:
        return jxl_bytes
    content = b"Exif" + bytes(4) + exif.removeprefix(b"Exif\0\0")
    return jxl_bytes + struct.pack(">I", 4 + len(content)) + content


def scale_to_bit_depth(pixels, bit_depth):
    return np.rint(pixels / 255 * (2**bit_depth - 1)).astype("u1" if bit_depth <= 8 else "u2")


def encode_bitfield_bmp(pixels, bit_fields, *, header_size=40, compression=3, top_down=False):
    """Encode 320x192 `pixels` as a BMP. `bit_fields` has each channel's (bit count, shift).

    `header_size` and `compression` are written to the header, and `top_down` sets the row order.
    """
    bit_depth = max(16, -(-max(map(sum, bit_fields)) // 8) * 8)
    packed_pixels = sum(
        np.rint(pixels[..., channel_index] / 255 * (2**bit_count - 1)).astype("u4") << shift
        for channel_index, (bit_count, shift) in enumerate(bit_fields)
    )
    channel_masks = struct.pack(
        f"<{len(bit_fields)}I", *((2**bit_count - 1) << shift for bit_count, shift in bit_fields)
    )
    header_fields = header_size, 320, -192 if top_down else 192, 1, bit_depth, compression
    dib_header = struct.pack("<IiiHHI20x", *header_fields) + channel_masks
    dib_header = dib_header.ljust(header_size, b"\0")
    rows = packed_pixels[:: 1 if top_down else -1].astype("<u4")
    pixel_bytes = rows[..., None].view("u1")[..., : bit_depth // 8].tobytes()
    return struct.pack("<2s8xI", b"BM", 14 + len(dib_header)) + dib_header + pixel_bytes


def encode_tiff_pyramid(pixels, levels, *, subifds, **level_options):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(pixels, tile=(128, 128), subifds=len(levels) if subifds else None)
        for level in levels:
            writer.write(level, tile=(128, 128), subfiletype=1, **level_options)
    return file.getvalue()
