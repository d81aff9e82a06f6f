"""Entropy decoding of a baseline JPEG scan that finds the bit offset of each block.

Each Huffman lookup depends on the previous one, so four interleaved *lanes* decode one quarter of
the scan each. A lane starts at an estimated MCU offset: Huffman decoding self-synchronizes, and the
preceding lane verifies the estimate by ending an MCU exactly on it.

Offsets refer to the *bitstream*: the scan without stuffed bytes, and with a run of 1 bits for each
marker. A lane stores block offsets in a fixed range of *slots*. For any input, each load starts
before the lane's end offset, and each store is inside the lane's slots.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from colorcat._utils.jit import inline, kernel
from colorcat.array_types import Int64Array, UInt8Array, UInt32Array, UInt64Array
from colorcat.imaging.decoders.intrinsics import load_word, store_word, swap_bytes
from colorcat.imaging.decoders.jpeg.huffman import (
    COUNTER_ROW,
    MAX_STEP_BITS,
    RESYNC_UNIT,
    STATE_ROW,
    STATES_PER_BLOCK,
    STEP_TABLE_ROW,
    WINDOW_BITS,
    HuffmanMachine,
)

UInt64 = np.uint64  # An unsigned index skips numba's check for a negative one.
type _Lane = tuple[UInt64, UInt64, UInt64, UInt64]  # bit offset, transition index, counts, bits

_MAX_SCAN_BYTES = 2**28  # with markers expanded, so that a bit offset fits in 32 bits
_LANE_COUNT = 4  # the fastest of 3 to 6; the state of more lanes spills from registers
_STEPS_PER_ROUND = 3  # steps that one load of 57 bits can supply
_SYNC_BITS = 2**15  # bits within which decoding almost always synchronizes
_OFFSET, _TRANSITION, _COUNTER, _END_OFFSET, _END_SLOT = range(5)  # the columns of the lane array
_MARKER_BITS, _MARKER_WORD = 64, UInt64(0xFEFFFFFFFFFFFFFF)  # 63 set bits, then a clear bit
_LOWEST_BITS, _HIGHEST_BITS = UInt64(0x0101010101010101), UInt64(0x8080808080808080)


class LocatedBlocks(NamedTuple):
    """A bitstream, and the bit offset of each block in the bitstream."""

    bitstream: UInt8Array
    block_offsets: UInt32Array


class _LaneResult(NamedTuple):
    block_offsets: UInt32Array  # the lane's start, followed by the end of each block
    block_index: int  # the index in its MCU of the block that starts at the last offset
    resync_count: int


def locate_blocks(
    scan: UInt8Array, machine: HuffmanMachine, mcu_count: int, restart_interval: int
) -> LocatedBlocks | None:
    """Find every block in `scan`. Return None if `scan` has any irregularity.

    Args:
        scan: The entropy-coded bytes, including the end-of-image marker.
        machine: The scan's Huffman tables.
        mcu_count: The number of MCUs in the image.
        restart_interval: The number of MCUs between restart markers.
    """
    marker_count = -(-mcu_count // restart_interval)
    block_count, byte_count = mcu_count * machine.blocks_per_mcu, len(scan) + 8 * marker_count + 16
    if byte_count > _MAX_SCAN_BYTES or block_count > 4 * len(scan):
        return None
    # The allocator reuses one large buffer for the next image, but would release several.
    slot_count = _LANE_COUNT * (block_count + 32)
    buffer = np.empty(slot_count + byte_count // 4, np.uint32)
    slots, bitstream = buffer[:slot_count], buffer[slot_count:].view(np.uint8)
    marker_ends = np.empty(marker_count, np.int64)
    if not _unstuff_scan(scan, bitstream, marker_ends):
        return None
    bit_count = int(marker_ends[-1])
    bitstream[bit_count // 8 : bit_count // 8 + 8] = 0

    offsets, resync_count = _decode_bitstream(bitstream, bit_count, machine, slots)
    if len(offsets) < block_count:
        return None
    # Some encoders pad the last byte with zeros, which start a block and cause an invalid code.
    has_zero_padding = len(offsets) > block_count
    if has_zero_padding and not 0 < bit_count - _MARKER_BITS - int(offsets[block_count]) < 8:
        return None
    restart_block_count = restart_interval * machine.blocks_per_mcu
    is_valid = resync_count <= marker_count + has_zero_padding and np.array_equal(
        offsets[restart_block_count:block_count:restart_block_count], marker_ends[:-1]
    )
    return LocatedBlocks(bitstream, offsets[:block_count]) if is_valid else None


def _decode_bitstream(
    bitstream: UInt8Array, bit_count: int, machine: HuffmanMachine, slots: UInt32Array
) -> tuple[UInt32Array, int]:
    """Decode the first `bit_count` bits of `bitstream` with `machine`, using `slots` as a buffer.

    Returns:
        The bit offset of each block, and the number of resynchronizations.
    """
    blocks_per_mcu = machine.blocks_per_mcu
    quarter_offsets = [index * bit_count // _LANE_COUNT for index in range(_LANE_COUNT)]
    sync_offsets = [max(offset - _SYNC_BITS, 0) for offset in quarter_offsets]
    # A marker may still extend the last complete MCU, so the estimate is that MCU's start. A lane
    # that found only invalid codes has no offsets.
    estimated_starts = [
        int(next(iter(lane.block_offsets[-1 - lane.block_index - blocks_per_mcu :]), 0))
        for lane in _decode_lanes(bitstream, machine, slots, sync_offsets, quarter_offsets)
    ]
    # If an estimate is wrong, the last lane decodes the entire bitstream.
    for starts in estimated_starts, [0] * _LANE_COUNT:
        ends = [*starts[1:], bit_count]
        lanes = _decode_lanes(bitstream, machine, slots, starts, ends)
        lane_offsets = [
            lane.block_offsets[: lane.block_offsets.searchsorted(np.uint32(end))]
            for lane, end in zip(lanes, ends, strict=True)
        ]
        if all(
            len(offsets) % blocks_per_mcu == 0 and end in lane.block_offsets[len(offsets) :]
            for lane, offsets, end in zip(lanes, lane_offsets, starts[1:], strict=False)
        ):
            break
    return np.concatenate(lane_offsets), sum(lane.resync_count for lane in lanes)


def _decode_lanes(
    bitstream: UInt8Array,
    machine: HuffmanMachine,
    slots: UInt32Array,
    start_offsets: list[int],
    end_offsets: list[int],
) -> list[_LaneResult]:
    """Run one lane of `machine` over `bitstream` per pair of `start_offsets` and `end_offsets`.

    Each lane starts in the state of a new MCU, and may overrun its end offset by two steps. The
    returned block offsets are views of `slots`.
    """
    slot_bounds = np.arange(_LANE_COUNT + 1) * (len(slots) // _LANE_COUNT)
    slots[slot_bounds[:-1]] = start_offsets
    lanes = np.zeros((_LANE_COUNT, 5), np.int64)
    lanes[:, _OFFSET], lanes[:, _END_OFFSET] = start_offsets, end_offsets
    lanes[:, _COUNTER], lanes[:, _END_SLOT] = slot_bounds[:-1] + 1, slot_bounds[1:]
    _run_lanes(bitstream, machine.steps, machine.transitions, lanes, slots)
    states = machine.transitions[STATE_ROW + lanes[:, _TRANSITION]]
    block_indices = np.minimum(states // STATES_PER_BLOCK, machine.blocks_per_mcu - 1)
    return [
        _LaneResult(
            slots[first_slot : packed_counts % RESYNC_UNIT],
            block_index,
            packed_counts // RESYNC_UNIT,
        )
        for first_slot, packed_counts, block_index in zip(
            slot_bounds.tolist(), lanes[:, _COUNTER].tolist(), block_indices.tolist(), strict=False
        )
    ]


@inline
def peek_bits(bitstream: UInt8Array, bit_offset: UInt64) -> UInt64:
    """Return at least 57 bits of `bitstream` from `bit_offset`, most significant bit first."""
    word = UInt64(swap_bytes(load_word(bitstream, bit_offset >> UInt64(3))))
    return word << (bit_offset & UInt64(7))


@kernel
def _unstuff_scan(scan: UInt8Array, bitstream: UInt8Array, marker_ends: Int64Array) -> bool:
    """Convert `scan` to `bitstream`, and store the bit offset after each marker in `marker_ends`.

    Return False if a restart marker or the end-of-image marker is missing or out of sequence.
    """
    input_offset = output_offset = marker_index = 0
    while input_offset + 1 < scan.size:
        if input_offset + 8 < scan.size:  # Copy up to the next 0xFF, a word at a time.
            word = load_word(scan, input_offset)
            store_word(bitstream, output_offset, word)
            marker_flags = ((word & ~_HIGHEST_BITS) + _LOWEST_BITS) & word & _HIGHEST_BITS
            if not marker_flags:
                input_offset, output_offset = input_offset + 8, output_offset + 8
                continue
            byte_count = trailing_zeros(np.int64(marker_flags)) >> 3
            input_offset, output_offset = input_offset + byte_count, output_offset + byte_count
        byte, marker = scan[UInt64(input_offset)], scan[UInt64(input_offset + 1)]
        input_offset += 2 if byte == 0xFF else 1
        if byte != 0xFF or not marker:
            bitstream[UInt64(output_offset)] = byte
            output_offset += 1
            continue
        store_word(bitstream, output_offset, _MARKER_WORD)
        output_offset += 8
        marker_ends[marker_index] = 8 * output_offset
        if marker_index + 1 == marker_ends.size:
            return bool(marker == 0xD9)
        if marker != 0xD0 + marker_index % 8:
            break
        marker_index += 1
    return False


@kernel
def _run_lanes(
    bitstream: UInt8Array,
    steps: UInt8Array,
    transitions: UInt64Array,
    lanes: Int64Array,
    slots: UInt32Array,
) -> None:
    """Advance each row of `lanes` through `bitstream` until its end offset or its last slot.

    `steps` and `transitions` are the tables of a HuffmanMachine. Block offsets go to `slots`.
    """
    while True:
        round_count = active_index = -1
        for index in range(_LANE_COUNT):
            safe_count = _count_safe_rounds(lanes, index)
            if safe_count > 0 and not 0 < round_count < safe_count:
                round_count, active_index = safe_count, index
        if active_index < 0:
            return
        index0, lane0 = _load_lane(lanes, 0, active_index)
        index1, lane1 = _load_lane(lanes, 1, active_index)
        index2, lane2 = _load_lane(lanes, 2, active_index)
        index3, lane3 = _load_lane(lanes, 3, active_index)
        for _ in range(round_count):  # As tuples, the lanes stay in registers.
            lane0, lane1 = _refill_lane(lane0, bitstream), _refill_lane(lane1, bitstream)
            lane2, lane3 = _refill_lane(lane2, bitstream), _refill_lane(lane3, bitstream)
            for _ in range(_STEPS_PER_ROUND):
                lane0 = _advance_lane(lane0, steps, transitions, slots)
                lane1 = _advance_lane(lane1, steps, transitions, slots)
                lane2 = _advance_lane(lane2, steps, transitions, slots)
                lane3 = _advance_lane(lane3, steps, transitions, slots)
        for index, lane in (index0, lane0), (index1, lane1), (index2, lane2), (index3, lane3):
            lanes[index, _OFFSET], lanes[index, _TRANSITION], lanes[index, _COUNTER], _ = lane


@inline
def _count_safe_rounds(lanes: Int64Array, index: int) -> int:
    """Return the number of rounds that row `index` of `lanes` can run without a bounds check."""
    remaining_bits = lanes[index, _END_OFFSET] - lanes[index, _OFFSET]
    free_slots = lanes[index, _END_SLOT] - lanes[index, _COUNTER] % RESYNC_UNIT
    bit_limit: int = (remaining_bits - 1) // (_STEPS_PER_ROUND * MAX_STEP_BITS) + 1
    slot_limit: int = free_slots // _STEPS_PER_ROUND
    return bit_limit if bit_limit < slot_limit else slot_limit


@inline
def _load_lane(lanes: Int64Array, index: int, active_index: int) -> tuple[int, _Lane]:
    """Return a row index and the state in that row of `lanes`.

    The row is `index`, or `active_index` if lane `index` has finished. Two copies of a lane store
    identical values, so the inner loop needs no branch for idle lanes.
    """
    if _count_safe_rounds(lanes, index) <= 0:
        index = active_index
    bit_offset, transition_index = UInt64(lanes[index, _OFFSET]), UInt64(lanes[index, _TRANSITION])
    return index, (bit_offset, transition_index, UInt64(lanes[index, _COUNTER]), UInt64(0))


@inline
def _refill_lane(lane: _Lane, bitstream: UInt8Array) -> _Lane:
    bit_offset, transition_index, packed_counts, _ = lane
    return bit_offset, transition_index, packed_counts, peek_bits(bitstream, bit_offset)


@inline
def _advance_lane(
    lane: _Lane, steps: UInt8Array, transitions: UInt64Array, slots: UInt32Array
) -> _Lane:
    bit_offset, transition_index, packed_counts, bits = lane
    window = bits >> UInt64(64 - WINDOW_BITS)
    step_offset = UInt64(2) * (transitions[transition_index + UInt64(STEP_TABLE_ROW)] + window)
    bit_count = steps[step_offset]
    state = transitions[transition_index + UInt64(STATE_ROW)]
    transition_index = state + steps[step_offset + UInt64(1)]
    slots[np.uint32(packed_counts)] = bit_offset + bit_count  # Kept only if the block has ended.
    packed_counts += transitions[transition_index + UInt64(COUNTER_ROW)]
    return bit_offset + bit_count, transition_index, packed_counts, bits << bit_count
