"""Compilation of JPEG Huffman tables into a state machine that skips several symbols per lookup.

A *step*, looked up by the next 12 bits, is a bit count and a coefficient count. A *state* is 256
times the block's index in the minimum coded unit (MCU), plus the number of coefficients consumed in
that block. The state plus the step's coefficient count is the index of a *transition*, which gives
the next state. Counts above 63 signal an end of block, a long code or an invalid code.

After an invalid code, the machine *resynchronizes*: it skips past the next 0 bit, and starts an
MCU. A run of 1 bits is never a valid code, so such a run can replace each restart marker. A
resynchronization is counted once between two MCUs, and twice inside an MCU, where it is an error.
"""

from functools import lru_cache
from itertools import starmap
from typing import NamedTuple

import numpy as np

from colorcat._utils.jit import kernel
from colorcat.array_types import Int32Array, Int64Array, UInt8Array, UInt64Array

WINDOW_BITS = 12
DC_WINDOW_BITS = WINDOW_BITS + 1  # a code and its value's sign bit
MAX_STEP_BITS = 22  # a window and a 10-bit value; a longer step is treated as an invalid code
STATES_PER_BLOCK = 256
# The offset of each field's row in the flat transition table. An MCU has at most 10 blocks.
_ROW_LENGTH = 10 * STATES_PER_BLOCK + 2
STEP_TABLE_ROW, STATE_ROW, COUNTER_ROW = 0, _ROW_LENGTH, 2 * _ROW_LENGTH
RESYNC_UNIT = 2**32  # Packed counts have resynchronizations in the high half, blocks in the low.

_WINDOW_COUNT = 2**WINDOW_BITS
_END_OF_BLOCK, _LONG_CODE, _INVALID_CODE = 64, 128, 192
_LONG_PREFIX_BITS = 4  # leading 1 bits of a code longer than the window, in any usual table
_MAX_STEP_COEFFICIENTS = 16  # before a step's last symbol, so that the step stays in its block
# Each DC/AC pair has step tables for a block's start, middle and tail, and for long codes.
_START, _MIDDLE, _TAIL, _LONG = range(4)


class HuffmanMachine(NamedTuple):
    """The lookup tables for decoding one scan."""

    steps: UInt8Array  # flat, 2 values per step
    # Flat, 3 rows: the next step table's offset, the next state, and the packed counts' increment.
    transitions: UInt64Array
    # Flat, indexed by channel and by a block's first DC_WINDOW_BITS bits. With the block's first 64
    # bits as `bits`, the DC difference is `(bits >> (entry & 63)) + (entry >> 8)`.
    dc_table: Int32Array
    blocks_per_mcu: int


@lru_cache(maxsize=8)  # A camera uses the same tables for every image.
def build_huffman_machine(
    channel_tables: tuple[tuple[bytes, bytes], ...], block_counts: tuple[int, ...]
) -> HuffmanMachine:
    """Build the state machine of a scan.

    Args:
        channel_tables: Each channel's DC and AC tables, in DHT format.
        block_counts: Each channel's number of blocks per MCU.
    """
    table_pairs = list(dict.fromkeys(channel_tables))
    step_tables, dc_tables = zip(*starmap(_build_lookup_tables, table_pairs), strict=True)
    pair_indices = np.array([table_pairs.index(pair) for pair in channel_tables])
    return HuffmanMachine(
        np.concatenate([*step_tables, _build_resync_steps()], axis=None),
        _build_transitions(pair_indices.repeat(block_counts)),
        np.stack(dc_tables)[pair_indices].ravel(),
        sum(block_counts),
    )


def _build_transitions(pair_indices: Int64Array) -> UInt64Array:
    """Return the transitions for an MCU whose blocks use the table pairs `pair_indices`."""
    block_count = len(pair_indices)
    block_indices, counts = np.divmod(np.arange(_ROW_LENGTH), STATES_PER_BLOCK)
    is_long_code = counts // 64 == _LONG_CODE // 64
    has_ended = counts // 64 == _END_OF_BLOCK // 64
    block_indices = (block_indices + has_ended) % block_count
    consumed_counts = counts % 64 * ~has_ended
    stages = np.select(
        [is_long_code, consumed_counts > 64 - _MAX_STEP_COEFFICIENTS, consumed_counts > 0],
        [_LONG, _TAIL, _MIDDLE],
    )
    table_offsets = (4 * pair_indices[block_indices] + stages) * _WINDOW_COUNT
    states = STATES_PER_BLOCK * block_indices + consumed_counts
    transitions = np.stack([table_offsets, states, has_ended], axis=1)

    resync_table = 4 * (pair_indices.max() + 1) * _WINDOW_COUNT
    resync_state = STATES_PER_BLOCK * block_count
    # Skipped bits extend the current block, or between two MCUs the preceding block.
    transitions[counts >= _INVALID_CODE] = resync_table, resync_state, RESYNC_UNIT
    transitions[_INVALID_CODE] = resync_table, resync_state, -1
    transitions[resync_state] = resync_table, resync_state, 0
    transitions[resync_state + 1] = 0, 0, RESYNC_UNIT + 1
    return transitions.T.astype(np.uint64).ravel()


def _build_resync_steps() -> UInt8Array:
    """Return the step table that skips 1 bits. A coefficient count of 1 marks the final 0 bit."""
    steps = np.full((_WINDOW_COUNT, 2), (WINDOW_BITS, 0), np.uint8)
    for run_length in range(WINDOW_BITS):
        steps[_WINDOW_COUNT - (_WINDOW_COUNT >> run_length) : -1] = run_length + 1, 1
    return steps


def _build_lookup_tables(dc_table: bytes, ac_table: bytes) -> tuple[UInt8Array, Int32Array]:
    """Return the four step tables and the DC difference table for `dc_table` and `ac_table`."""
    dc_symbols = _build_symbol_table(dc_table, is_ac=False)
    ac_symbols = _build_symbol_table(ac_table, is_ac=True)
    short_dc, short_ac = (
        symbols[:, :: 2 ** (16 - WINDOW_BITS)].copy() for symbols in (dc_symbols, ac_symbols)
    )
    long_ac = ac_symbols[:, -_WINDOW_COUNT:].copy()
    long_ac[0] = long_ac[0].clip(_LONG_PREFIX_BITS) - _LONG_PREFIX_BITS
    steps = np.empty((4, _WINDOW_COUNT, 2), np.uint8)
    steps[..., 0], steps[..., 1] = 0, _INVALID_CODE
    steps[_MIDDLE:_LONG, -(_WINDOW_COUNT >> _LONG_PREFIX_BITS) :] = _LONG_PREFIX_BITS, _LONG_CODE
    _fill_step_table(short_dc, short_ac, _END_OF_BLOCK, steps[_START])
    _fill_step_table(short_ac, short_ac, _MAX_STEP_COEFFICIENTS, steps[_MIDDLE])
    _fill_step_table(short_ac, short_ac, 0, steps[_TAIL])
    _fill_step_table(long_ac, long_ac, 0, steps[_LONG])
    return steps, _build_dc_table(dc_symbols)


def _build_dc_table(dc_symbols: UInt8Array) -> Int32Array:
    """Build one channel's part of `HuffmanMachine.dc_table` from the symbols `dc_symbols`."""
    code_lengths, value_lengths = dc_symbols[:2, :: 2 ** (16 - DC_WINDOW_BITS)].astype(np.int32)
    windows = np.arange(2**DC_WINDOW_BITS, dtype=np.int32)
    prefixes = windows << code_lengths >> WINDOW_BITS
    codes, sign_bits = prefixes >> 1, prefixes & 1
    # A value that starts with a 0 bit is negative, and is stored with its bits inverted.
    addends = (sign_bits - 1) * ((1 << value_lengths) - 1) - (codes << value_lengths)
    return np.asarray(addends << 8 | 64 - code_lengths - value_lengths, np.int32)


def _build_symbol_table(table: bytes, *, is_ac: bool) -> UInt8Array:
    """Return the code length, value length and coefficient count of each 16-bit prefix in `table`.

    The shape is (3, 2**16), with zeros for an unassigned prefix. `is_ac` is False for a DC table.
    Codes are assigned in order of length (T.81, annex C).
    """
    code_lengths = np.arange(1, 17).repeat(list(table[:16]))
    run_lengths, value_lengths = np.divmod(np.array([*table[16:]], int), 16)
    is_end_of_block = is_ac & (value_lengths == 0) & (run_lengths < 15)
    coefficient_counts = np.where(is_end_of_block, _END_OF_BLOCK, is_ac * run_lengths + 1)
    symbol_fields = np.array([code_lengths, value_lengths, coefficient_counts], np.uint8)
    assigned_symbols = symbol_fields.repeat(1 << 16 - code_lengths, axis=1)
    symbols = np.zeros((3, 2**16), np.uint8)
    symbols[:, : assigned_symbols.shape[1]] = assigned_symbols
    return symbols


@kernel
def _fill_step_table(
    first_symbols: UInt8Array, next_symbols: UInt8Array, max_coefficients: int, steps: UInt8Array
) -> None:
    """Store in `steps` the total bit and coefficient counts of the symbols coded in each window.

    The first symbol is from `first_symbols`, and later symbols are from `next_symbols`. Summing
    stops at `max_coefficients`. The last symbol's value bits may extend past the window.
    """
    for window in range(_WINDOW_COUNT):
        symbols, bit_count, coefficient_count = first_symbols, 0, 0
        while True:
            prefix = (window << bit_count) % _WINDOW_COUNT
            code_end = bit_count + symbols[0, prefix]
            if not bit_count < code_end <= WINDOW_BITS:
                break
            bit_count = code_end + symbols[1, prefix]
            coefficient_count += symbols[2, prefix]
            if bit_count <= MAX_STEP_BITS:
                steps[window, 0], steps[window, 1] = bit_count, coefficient_count
            if coefficient_count >= max_coefficients:
                break
            symbols = next_symbols
