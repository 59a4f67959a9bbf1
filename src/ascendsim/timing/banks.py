"""Bank conflicts in UB. Within a repeat, the reads of one bank group are serialized, and so are the writes.

An access pattern is one word with everything that determines the conflicts: 15 bits for each operand, the number of
data blocks in a repeat, and the number of repeats. UB has at most 16 groups, so at most 16 repeats can differ.
Results are cached by pattern.
"""

from ascendsim.chips.architecture import BankGeometry
from ascendsim.jit.attributes import always_inline, cold
from ascendsim.jit.primitives import shift_right_logical
from ascendsim.timing.state import PATTERN_CACHE_SIZE, TICKS_PER_CYCLE, TimingParameters

MAX_GROUP_COUNT = 16
ABSENT_OPERAND = 31 << 6  # the layout of an operand that takes no part in conflicts: no real block stride is 31
PATTERN_BITS = 52
HASH_MULTIPLIER = 0x2545F4914F6CDD1D  # for multiplicative hashing
_RESULT_UNIT_TICKS = TICKS_PER_CYCLE >> 6  # the resolution of a cached result


def set_bank_geometry(parameters: TimingParameters, banks: BankGeometry) -> None:
    """Store `banks` in `parameters`, for the compiled functions of this module."""
    if banks.group_count.bit_count() != 1 or banks.group_count > MAX_GROUP_COUNT:
        raise ValueError(f"group_count must be a power of two up to {MAX_GROUP_COUNT}, got {banks.group_count}")
    if banks.bank_stride_bytes.bit_count() != 1:
        raise ValueError(f"bank_stride_bytes must be a power of two, got {banks.bank_stride_bytes}")
    parameters.bank_group_mask = banks.group_count - 1
    parameters.bank_shift = banks.bank_stride_bytes.bit_length() - 1


@always_inline
def pack_bank_layout(parameters: TimingParameters, address: int, block_stride: int, repeat_stride: int) -> int:
    """Pack an operand's first group (4 bits), bank (2), block stride (5) and repeat stride (4).

    Strides are reduced modulo the number of groups. A block stride stays 0 only if it is 0, which reads one block.
    """
    group_mask = parameters.bank_group_mask
    group = address >> 5 & group_mask
    bank = address >> parameters.bank_shift & 3
    stride = 0 if block_stride == 0 else (block_stride - 1 & group_mask) + 1
    return group | bank << 4 | stride << 6 | (repeat_stride & group_mask) << 11


@always_inline
def _get_first_group(operand: int) -> int:
    return operand & 15


@always_inline
def _get_bank(operand: int) -> int:
    return operand >> 4 & 3


@always_inline
def _get_block_stride(operand: int) -> int:
    return operand >> 6 & 31


@always_inline
def _get_repeat_stride(operand: int) -> int:
    return operand >> 11 & 15


@always_inline
def _pack_pattern(dst: int, src0: int, src1: int, block_count: int, repeat_count: int) -> int:
    return dst | src0 << 15 | src1 << 30 | (block_count - 1) << 45 | (repeat_count - 1) << 48


def _count_blocks_in_group(
    parameters: TimingParameters, operand: int, block_count: int, repeat: int, group: int
) -> int:
    """Return how many of the data blocks that `operand` accesses in `repeat` are in bank group `group`."""
    if operand == ABSENT_OPERAND:
        return 0
    stride = _get_block_stride(operand)
    first_group = _get_first_group(operand) + repeat * _get_repeat_stride(operand)
    count = 0
    for block in range(block_count if stride else 1):
        if (first_group + block * stride) & parameters.bank_group_mask == group:
            count += 1
    return count


@cold
def _simulate_pattern(
    parameters: TimingParameters, dst: int, src0: int, src1: int, block_count: int, repeat_count: int
) -> int:
    """Return the mean duration of a repeat, in units of `_RESULT_UNIT_TICKS`."""
    total_ticks = 0
    for repeat in range(repeat_count):
        cycles = 1
        conflict_ticks = 0
        previous_repeat = repeat + parameters.bank_group_mask  # repeat - 1, modulo the number of groups
        for group in range(parameters.bank_group_mask + 1):
            src0_reads = _count_blocks_in_group(parameters, src0, block_count, repeat, group)
            src1_reads = _count_blocks_in_group(parameters, src1, block_count, repeat, group)
            writes = _count_blocks_in_group(parameters, dst, block_count, repeat, group)
            cycles = max(cycles, max(src0_reads + src1_reads, writes))
            # A repeat's result is written while the next repeat reads.
            if repeat_count > 1 and _count_blocks_in_group(parameters, dst, block_count, previous_repeat, group) > 0:
                src0_conflicts = src0_reads > 0 and _get_bank(src0) == _get_bank(dst)
                src1_conflicts = src1_reads > 0 and _get_bank(src1) == _get_bank(dst)
                if src0_conflicts or src1_conflicts:
                    conflict_ticks = parameters.read_write_conflict_ticks
        total_ticks += max(cycles * TICKS_PER_CYCLE, TICKS_PER_CYCLE + conflict_ticks)
    return total_ticks // (repeat_count * _RESULT_UNIT_TICKS)


@always_inline
def get_repeat_ticks(
    parameters: TimingParameters, dst: int, src0: int, src1: int, block_count: int, repeat_count: int
) -> int:
    """Return the mean ticks that the banks need for a repeat. The operands are results of `pack_bank_layout`."""
    repeat_count = min(repeat_count, parameters.bank_group_mask + 1)
    pattern = _pack_pattern(dst, src0, src1, block_count, repeat_count)
    slot = shift_right_logical(pattern * HASH_MULTIPLIER, PATTERN_BITS) & (PATTERN_CACHE_SIZE - 1)
    entry = parameters.pattern_cache[
        slot
    ]  # the pattern and its result are one word, because all host threads share the cache
    if entry == 0 or entry & ((1 << PATTERN_BITS) - 1) != pattern:
        entry = pattern | _simulate_pattern(parameters, dst, src0, src1, block_count, repeat_count) << PATTERN_BITS
        parameters.pattern_cache[slot] = entry
    return (entry >> PATTERN_BITS) * _RESULT_UNIT_TICKS
