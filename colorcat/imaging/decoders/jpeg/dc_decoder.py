"""Decoding of a baseline JPEG at one pixel per block, several times faster than libjpeg.

Each pixel is the block mean, given by the DC coefficient, so the 63 AC coefficients are skipped.
Only valid single-scan gray or YCbCr files are supported. The caller decodes other files with
libjpeg.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from colorcat._utils.jit import inline, kernel
from colorcat.array_types import Int32Array, Int64Array, UInt8Array, UInt32Array
from colorcat.imaging.decoders.jpeg.entropy import UInt64, locate_blocks, peek_bits
from colorcat.imaging.decoders.jpeg.header import END_OF_IMAGE, JpegHeader, Marker
from colorcat.imaging.decoders.jpeg.huffman import DC_WINDOW_BITS, build_huffman_machine
from colorcat.imaging.decoders.jpeg.libjpeg import decompress_scans

_MAX_EDGE_LENGTH = 65500  # libjpeg's limit
_MEAN_OFFSET = 512  # libjpeg clips a block mean in [-512, 512), and wraps any other value.
_CLIPPED_MEANS = (np.arange(-_MEAN_OFFSET, _MEAN_OFFSET) + 128).clip(0, 255).astype(np.uint8)


def decode_block_means(header: JpegHeader, scans: bytes) -> UInt8Array | None:
    """Decode the JPEG with `header` and `scans` to gray or RGBX pixels at 1/8 scale.

    Return None if the file is unsupported or corrupt.
    """
    scan_header = scans[: 2 + int.from_bytes(scans[2:4])]
    if not _is_supported(header, scan_header):
        return None
    try:
        _validate_with_libjpeg(header, scan_header)
        huffman_tables = _get_huffman_tables(header, scan_header)
        quantizers = _get_quantizers(header)
    except ValueError, KeyError:  # libjpeg supplies default tables if a file has none.
        return None
    block_counts, source_blocks = _arrange_blocks(header.sampling_factors)
    width, height = (-(-edge_length // 8) for edge_length in header.size)
    mcu_height, mcu_width, _ = source_blocks.shape
    mcu_rows, mcu_columns = -(-height // mcu_height), -(-width // mcu_width)
    restart_interval = header.restart_interval or mcu_rows * mcu_columns
    machine = build_huffman_machine(huffman_tables, block_counts)
    scan = np.frombuffer(scans, np.uint8, offset=len(scan_header))
    if not (blocks := locate_blocks(scan, machine, mcu_rows * mcu_columns, restart_interval)):
        return None
    means = np.empty(blocks.block_offsets.size, np.uint8)
    channel_indices = np.arange(header.channel_count).repeat(block_counts)
    dc_states = np.array([(quantizer, 0) for quantizer in quantizers]).ravel()
    if not _decode_means(
        *blocks, machine.dc_table, channel_indices, dc_states, restart_interval, means
    ):
        return None
    if header.channel_count == 1:
        return means.reshape(mcu_rows, mcu_columns, 1)
    mcu_starts = np.arange(mcu_columns)[:, None, None] * machine.blocks_per_mcu
    source_indices = (mcu_starts + source_blocks[:, None]).reshape(mcu_height, -1)
    packed_pixels = np.empty((height, width), "<u4")
    _convert_to_rgba(means.reshape(mcu_rows, -1), source_indices.astype(np.uint32), packed_pixels)
    return packed_pixels.view(np.uint8).reshape(height, width, 4)


def _is_supported(header: JpegHeader, scan_header: bytes) -> bool:
    """Return True if `header` is baseline gray or YCbCr, and `scan_header` lists every channel."""
    channel_ids = header.frame[6::3]  # Each channel has an ID, sampling factors and a table ID.
    is_rgb = channel_ids == b"RGB" or any(
        segment[11:12] == b"\0" for segment in header.find_segments(Marker.ADOBE)
    )
    return (
        header.is_baseline
        and not is_rgb
        and header.channel_count in (1, 3)
        and len(set(channel_ids)) == header.channel_count
        and scan_header[5:-3:2] == channel_ids
        and max(header.size) <= _MAX_EDGE_LENGTH
    )


def _validate_with_libjpeg(header: JpegHeader, scan_header: bytes) -> None:
    """Raise ValueError if libjpeg rejects `header` or `scan_header`. Only one pixel is decoded."""
    one_pixel_frame = header.frame[:1] + b"\0\1\0\1" + header.frame[5:]
    segments = [
        (marker, one_pixel_frame if marker == header.frame_marker else payload)
        for marker, payload in header.segments
    ]
    decompress_scans(replace(header, size=(1, 1), segments=segments), scan_header + END_OF_IMAGE, 8)


@lru_cache(maxsize=8)
def _arrange_blocks(sampling_factors: bytes) -> tuple[tuple[int, ...], Int64Array]:
    """Return the layout of a minimum coded unit (MCU) whose channels have `sampling_factors`.

    Returns:
        Each channel's block count, and for each output pixel the index of the block that supplies
        each channel, with shape (rows, columns, channels).
    """
    x_factors, y_factors = np.divmod(list(sampling_factors), 16)
    block_counts = x_factors * y_factors
    y, x, _ = np.indices((y_factors.max(), x_factors.max(), 1))
    block_rows, block_columns = y * y_factors // y_factors.max(), x * x_factors // x_factors.max()
    first_block_indices = block_counts.cumsum() - block_counts
    source_blocks = first_block_indices + block_rows * x_factors + block_columns
    return tuple(block_counts.tolist()), source_blocks


def _get_huffman_tables(header: JpegHeader, scan_header: bytes) -> tuple[tuple[bytes, bytes], ...]:
    """Return the DC and AC tables in `header` that `scan_header` selects, or raise KeyError."""
    tables = {}
    for segment in header.find_segments(Marker.HUFFMAN_TABLES):
        while segment:
            table_size = 17 + sum(segment[1:17])
            tables[segment[0]], segment = segment[1:table_size], segment[table_size:]
    selectors = scan_header[6:-3:2]
    return tuple((tables[selector >> 4], tables[16 | selector & 15]) for selector in selectors)


def _get_quantizers(header: JpegHeader) -> list[int]:
    """Return each channel's DC quantizer in `header`. Raise KeyError for a missing table."""
    quantizers = {}
    for segment in header.find_segments(Marker.QUANTIZATION_TABLES):
        while segment:
            value_size = 2 if segment[0] >> 4 else 1
            quantizers[segment[0] & 15] = int.from_bytes(segment[1 : 1 + value_size])
            segment = segment[1 + 64 * value_size :]
    return [quantizers[table_id] for table_id in header.frame[8::3]]


@kernel
def _decode_means(
    bitstream: UInt8Array,
    block_offsets: UInt32Array,
    dc_table: Int32Array,
    channel_indices: Int64Array,
    dc_states: Int64Array,
    restart_interval: int,
    means: UInt8Array,
) -> bool:
    """Decode the DC coefficient of each block, and store the block's mean in `means`.

    Args:
        bitstream: The scan without stuffed bytes.
        block_offsets: The bit offset of each block in `bitstream`.
        dc_table: The table `HuffmanMachine.dc_table`.
        channel_indices: The channel of each block in an MCU.
        dc_states: Two values per channel: the DC quantizer, and the running sum of DC differences.
        restart_interval: The number of MCUs after which the sums are reset.
        means: The output, with one value per block.

    Returns:
        False if any mean is outside [-512, 512), where libjpeg's result would differ.
    """
    blocks_per_mcu, mean_bits, next_restart = channel_indices.size, 0, 0
    for mcu_start in range(0, means.size, blocks_per_mcu):
        if mcu_start == next_restart:
            for index in range(1, dc_states.size, 2):
                dc_states[index] = 0
            next_restart += restart_interval * blocks_per_mcu
        for index in range(blocks_per_mcu):
            block_index, channel_index = UInt64(mcu_start + index), channel_indices[index]
            bits = peek_bits(bitstream, UInt64(block_offsets[block_index]))
            window = np.int64(bits >> UInt64(64 - DC_WINDOW_BITS))
            entry = dc_table[UInt64((channel_index << DC_WINDOW_BITS) + window)]
            difference = np.int64(bits >> UInt64(entry & 63)) + (entry >> 8)
            dc_sum = dc_states[UInt64(2 * channel_index + 1)] + difference
            dc_states[UInt64(2 * channel_index + 1)] = dc_sum
            offset_mean = (dc_sum * dc_states[UInt64(2 * channel_index)] + 4 >> 3) + _MEAN_OFFSET
            means[block_index] = _CLIPPED_MEANS[offset_mean % (2 * _MEAN_OFFSET)]
            mean_bits |= offset_mean
    return 0 <= mean_bits < 2 * _MEAN_OFFSET


@inline
def _add_chroma(luma: np.int64, scaled_chroma: np.int64) -> np.int32:
    """Return `luma` plus `scaled_chroma` / 2**16, rounded and clipped to [0, 255]."""
    channel_value = np.int32(luma + (np.int32(scaled_chroma + 32768) >> 16))
    channel_value = channel_value if channel_value > np.int32(0) else np.int32(0)
    return channel_value if channel_value < np.int32(255) else np.int32(255)


@kernel
def _convert_to_rgba(
    means: UInt8Array, source_indices: UInt32Array, packed_pixels: UInt32Array
) -> None:
    """Convert YCbCr `means` to RGBA `packed_pixels`, with libjpeg's fixed-point arithmetic.

    `means` has one row per row of MCUs. For each pixel row of an MCU, `source_indices` lists the
    columns of `means` that hold each pixel's Y, Cb and Cr.
    """
    mcu_height = source_indices.shape[0]
    for y in range(packed_pixels.shape[0]):
        mcu_y, pixel_y = UInt64(y // mcu_height), UInt64(y % mcu_height)
        for x in range(packed_pixels.shape[1]):
            packed_pixels[y, x] = (
                means[mcu_y, source_indices[pixel_y, UInt64(3 * x)]]
                | means[mcu_y, source_indices[pixel_y, UInt64(3 * x + 1)]] << 8
                | means[mcu_y, source_indices[pixel_y, UInt64(3 * x + 2)]] << 16
            )
        for x in range(packed_pixels.shape[1]):  # As a separate loop, this one is vectorized.
            ycbcr = np.int64(packed_pixels[y, x])
            luma, cb, cr = ycbcr & 255, (ycbcr >> 8 & 255) - 128, (ycbcr >> 16 & 255) - 128
            red, blue = _add_chroma(luma, 91881 * cr), _add_chroma(luma, 116130 * cb)
            green = _add_chroma(luma, -22554 * cb - 46802 * cr)
            packed_pixels[y, x] = red | green << 8 | blue << 16 | 255 << 24
