"""Random valid and corrupt baseline JPEGs, and a comparison of the DC decoder with libjpeg."""

import io
import struct
from dataclasses import replace
from enum import Enum

import numpy as np
from PIL import Image

from colorcat.imaging.decoders.jpeg.header import read_header
from colorcat.imaging.decoders.jpeg.libjpeg import decode_with_libjpeg
from colorcat.imaging.decoding import DecodeOptions
from colorcat.imaging.failures import DecodeError

# Lazy, so that the fuzzer can enable bounds checks before numba is imported.
lazy from colorcat.imaging.decoders.jpeg.dc_decoder import decode_block_means

CORRUPT_COPY_COUNT = 40  # per valid file
SAMPLING_FACTORS = [(x_factor, y_factor) for x_factor in (1, 2, 3, 4) for y_factor in (1, 2, 3, 4)]
DC_SYMBOLS = list(range(12))
AC_SYMBOLS = [
    0x00,
    0xF0,
    *(run_length << 4 | size for run_length in range(16) for size in range(1, 11)),
]


class Outcome(Enum):
    """The result of passing one file to the DC decoder."""

    DECODED = "decoded"
    FALLBACK = "passed to libjpeg"
    INVALID_HEADER = "rejected by the header parser"


def compare_with_libjpeg(jpeg_bytes):
    """Run the DC decoder on `jpeg_bytes` and return the Outcome.

    Assert that the decoded pixels, if any, equal libjpeg's output.
    """
    file = io.BytesIO(jpeg_bytes)
    try:
        header = read_header(file)
        DecodeOptions().check_limits(header.size, 0)
    except DecodeError, struct.error:
        return Outcome.INVALID_HEADER
    scan_bytes = file.read()
    pixels = decode_block_means(header, scan_bytes)
    if pixels is None:
        return Outcome.FALLBACK
    expected = decode_with_libjpeg(_zero_ac_quantizers(header), scan_bytes, 8, DecodeOptions())
    assert np.array_equal(pixels, expected), "the pixels differ from libjpeg's"
    return Outcome.DECODED


def _zero_ac_quantizers(header):
    """Return `header` modified so that libjpeg outputs block means, even for subsampled chroma."""

    def zero_tables(tables):
        value_size = 2 if tables[0] >> 4 else 1
        remaining_tables = tables[1 + 64 * value_size :]
        first_table = tables[: 1 + value_size] + bytes(63 * value_size)
        return first_table + (remaining_tables and zero_tables(remaining_tables))

    segments = [
        (marker, zero_tables(payload) if marker == 0xDB and payload else payload)
        for marker, payload in header.segments
    ]
    return replace(header, segments=segments)


def generate_cases(seed):
    """Yield (is_valid, jpeg_bytes) for one valid JPEG from `seed`, then for corrupt copies."""
    rng = np.random.default_rng(seed)
    yield True, (jpeg_bytes := generate_valid_jpeg(rng))
    for _ in range(CORRUPT_COPY_COUNT):
        yield False, corrupt_jpeg(rng, jpeg_bytes)


def is_decodable(factors):
    """Return True if libjpeg supports the sampling `factors`."""
    factors = np.array(factors)
    fits_in_mcu = len(factors) == 1 or factors.prod(axis=1).sum() <= 10
    return fits_in_mcu and not (factors.max(axis=0) % factors).any()


def generate_valid_jpeg(rng):
    """Return a JPEG whose size, sampling, tables and coefficients are drawn from `rng`."""
    if rng.random() < 0.3:
        return _encode_random_image(rng)
    while True:
        factor_indices = rng.integers(len(SAMPLING_FACTORS), size=rng.choice([1, 3, 3, 3]))
        factor_indices *= rng.random() < 0.95
        factors = [SAMPLING_FACTORS[index * (rng.random() < 0.6)] for index in factor_indices]
        if is_decodable(factors):
            restart_interval = int(rng.choice([0, 0, rng.integers(1, 4), rng.integers(1, 200)]))
            size = rng.integers(1, 160, 2)
            return encode_random_coefficients(rng, factors, size, restart_interval)


def _encode_random_image(rng):
    """Return a libjpeg-encoded image below 640x640, drawn from `rng`. Some rows may be uniform."""
    pixels = rng.integers(256, size=(*rng.integers(1, 60, 2), 3), dtype=np.uint8)
    pixels[: rng.integers(len(pixels) + 1) * (rng.random() < 0.5)] = pixels[0, 0]
    image = Image.fromarray(pixels).resize(rng.integers(1, 640, 2).tolist())
    image.convert(rng.choice(["RGB", "RGB", "L"])).save(
        file := io.BytesIO(),
        "JPEG",
        quality=int(rng.integers(1, 101)),
        subsampling=int(rng.integers(3)),
        optimize=bool(rng.integers(2)),
        restart_marker_blocks=int(rng.choice([0, 0, rng.integers(1, 100)])),
    )
    return file.getvalue()


def encode_random_coefficients(rng, factors, size, interval, padding_bit="1"):
    """Return a JPEG of `size` with coefficients drawn from `rng` (T.81, annex B).

    `factors` has each channel's sampling factors, `interval` is the restart interval in MCUs, and
    `padding_bit` fills the last byte before each marker.
    """
    width, height = size
    table_pairs = [
        (_generate_huffman_table(rng, DC_SYMBOLS, 12), _generate_huffman_table(rng, AC_SYMBOLS, 16))
        for _ in range(3)
    ]
    table_ids = rng.integers(3, size=len(factors)).tolist()
    precision = int(rng.integers(2))  # of 8 or 16 bits
    frame_header = struct.pack(">BHHB", 8, height, width, len(factors))
    scan_header = bytes([len(factors)])
    for channel_index, ((x_factor, y_factor), table_id) in enumerate(
        zip(factors, table_ids, strict=True)
    ):
        frame_header += bytes([channel_index + 1, x_factor << 4 | y_factor, channel_index])
        scan_header += bytes([channel_index + 1, table_id * 17])
    segments = [
        *(
            (0xDB, bytes([precision << 4 | index]) + (index + 1).to_bytes(1 + precision) * 64)
            for index in range(3)
        ),
        (0xC1, frame_header),
        *(
            (0xC4, bytes([index]) + dc_table[0] + bytes([16 + index]) + ac_table[0])
            for index, (dc_table, ac_table) in enumerate(table_pairs)
        ),
        (0xDD, interval.to_bytes(2)),
        (0xDA, scan_header + b"\0\x3f\0"),
    ]
    header_bytes = b"".join(
        struct.pack(">BBH", 255, marker, len(payload) + 2) + payload for marker, payload in segments
    )

    factors = np.array(factors if len(factors) > 1 else [(1, 1)])
    mcu_count = np.prod(-(-np.array(size) // (8 * factors.max(axis=0))))
    channel_indices = np.arange(len(factors)).repeat(factors.prod(axis=1))
    density, entropy_bytes = rng.choice([0, 0.02, 0.2, 0.95]), b""
    for restart_index, first_mcu in enumerate(range(0, mcu_count, interval or mcu_count)):
        dc_predictors, bits = [0, 0, 0], []
        run_mcu_count = min(interval or mcu_count, mcu_count - first_mcu)
        for channel_index in np.tile(channel_indices, run_mcu_count):
            (_, dc_table), (_, ac_table) = table_pairs[table_ids[channel_index]]
            dc_value = int(rng.integers(-500, 500))
            bits += [
                _encode_symbol(dc_table, 0, dc_value - dc_predictors[channel_index]),
                *_encode_ac_coefficients(rng, ac_table, density),
            ]
            dc_predictors[channel_index] = dc_value
        entropy_bytes += _pack_bits("".join(bits), padding_bit)
        entropy_bytes += bytes([0xFF, 0xD0 + restart_index % 8])
    return b"\xff\xd8" + header_bytes + entropy_bytes[:-1] + b"\xd9"


def _generate_huffman_table(rng, symbols, max_length):
    """Return a Huffman table for `symbols` in DHT encoding, and the code of each symbol.

    The code lengths are drawn from `rng`, and are at most `max_length`.
    """
    code_lengths, skew = [1, 1], rng.choice([0.2, 1, 3])
    while len(code_lengths) <= len(symbols):
        splittable_lengths = [length for length in code_lengths if length < max_length]
        length = sorted(splittable_lengths)[int(len(splittable_lengths) * rng.random() ** skew)]
        code_lengths.remove(length)
        code_lengths += [length + 1] * 2
    code_lengths, symbols = sorted(code_lengths)[:-1], rng.permutation(symbols).tolist()
    codes, next_code = {}, 0
    for symbol, length in zip(symbols, code_lengths, strict=True):
        codes[symbol], next_code = f"{next_code:016b}"[:length], next_code + (1 << 16 - length)
    return bytes([code_lengths.count(length) for length in range(1, 17)] + symbols), codes


def _encode_symbol(codes, run_length, coefficient):
    bit_count = abs(coefficient).bit_length()
    value_bits = f"{(coefficient - (coefficient < 0)) % (1 << bit_count):0{bit_count}b}"
    return codes[run_length << 4 | bit_count] + value_bits[:bit_count]


def _encode_ac_coefficients(rng, codes, density):
    previous_index = 0
    for index in (np.flatnonzero(rng.random(63) < density) + 1).tolist():
        zero_run_count, run_length = divmod(index - previous_index - 1, 16)
        coefficient = (1023 >> int(rng.integers(10))) - 2
        yield codes[0xF0] * zero_run_count + _encode_symbol(codes, run_length, coefficient)
        previous_index = index
    if previous_index < 63:
        yield codes[0x00]


def _pack_bits(bits, padding_bit):
    bits += padding_bit * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0")


def corrupt_jpeg(rng, jpeg_bytes):
    """Return `jpeg_bytes` with one to eight mutations in its header or scan, drawn from `rng`."""
    jpeg_bytes, scan_offset = bytearray(jpeg_bytes), jpeg_bytes.index(b"\xff\xda") + 14
    for _ in range(rng.choice([1, 1, 1, 2, 8])):
        max_offset = scan_offset if rng.random() < 0.35 else len(jpeg_bytes)
        offset = int(rng.integers(2, max(3, max_offset)))
        byte_count = int(rng.choice([1, 2, rng.integers(1, 500)]))
        source_offset = int(rng.integers(len(jpeg_bytes)))
        match rng.integers(8):
            case 0 | 1:
                jpeg_bytes[offset : offset + 1] = [
                    byte ^ 1 << int(rng.integers(8)) for byte in jpeg_bytes[offset : offset + 1]
                ]
            case 2:
                stuffed_noise = rng.bytes(byte_count).replace(b"\xff", b"\xff\0")
                jpeg_bytes[offset : offset + byte_count] = stuffed_noise
            case 3:
                fill_bytes = [b"\0", b"\xff", b"\xff\0"][rng.integers(3)]
                jpeg_bytes[offset : offset + byte_count] = fill_bytes * byte_count
            case 4:
                del jpeg_bytes[offset : offset + byte_count]
            case 5:
                jpeg_bytes[offset:offset] = jpeg_bytes[source_offset : source_offset + byte_count]
            case 6:
                jpeg_bytes[offset:offset] = [0xFF, rng.integers(0xC0, 0xE0)]
            case 7:
                jpeg_bytes[offset:] = [b"", b"\xff\xd9", bytes(byte_count)][rng.integers(3)]
    return bytes(jpeg_bytes)
