"""Sort32 and MrgSort, in descending order. An entry is 8 bytes: a 32-bit word for the score, then one for the index."""

from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.engine.checker.reports import report_fatal
from ascendsim.engine.checker.shadow_memory import begin_passes, end_passes, get_pass_offset
from ascendsim.engine.checker.spans import repeat_span, set_run
from ascendsim.engine.checker.vector_clock import begin_instruction
from ascendsim.engine.memory.local_memory import check_local_access, check_local_run, forbid_overlap, get_next_span
from ascendsim.engine.state import INVALID_ADDRESS, SCRATCH_SLOT_BYTES, AccessType, Core
from ascendsim.engine.vector.lanes import get_scratch_address
from ascendsim.isa.enums import Pipe, Register
from ascendsim.isa.permute import MergeRecord
from ascendsim.isa.records import Operand, VectorRecord
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import (
    address_of,
    array_at,
    count_ones,
    load16,
    load32,
    load64,
    make_range_matcher,
    memmove,
    store32,
    store64,
)
from ascendsim.support.struct_layout import Array, Struct, define_layout

ENTRY_BYTES = 8
GROUP_SIZE = 32
MAX_LIST_COUNT = 4
MAX_KEY = 0xFFFFFFFF
EXHAUSTED = -1  # less than every priority
POSITION_BITS = 20
_match_group = make_range_matcher(32, GROUP_SIZE)


@define_layout
class MergeCursor(Struct):
    """The progress of a merge in one source list."""

    start: int  # the host address of the list
    consumed: int
    length: int
    first: int  # the index of the list's first priority


@always_inline
def _pack_priority(key: int, list_index: int, position: int) -> int:
    """Return an integer that orders entries by `key`, then by list with the first highest. It includes `position`."""
    return (key * MAX_LIST_COUNT + MAX_LIST_COUNT - 1 - list_index) << POSITION_BITS | position


@always_inline
def _get_position(priority: int) -> int:
    return priority & ((1 << POSITION_BITS) - 1)


@always_inline
def _get_list_index(priority: int) -> int:
    return ~priority >> POSITION_BITS & (MAX_LIST_COUNT - 1)


@always_inline
def _advance_head(head: int, best: int, change: int) -> int:
    """Return `head ^ change` if `head` is `best`, else `head`. A branch would be mispredicted most of the time."""
    return head ^ change & (best - head - 1) >> 63


@always_inline
def _get_sort_key(score: int, bits: int) -> int:
    """Return an unsigned 32-bit key that is ordered as the scores are. Both zeros are equal."""
    magnitude = score & ((1 << (bits - 1)) - 1)
    return (1 << 31) + (-magnitude if score >> (bits - 1) & 1 else magnitude)


@always_inline
def _load_score(scores: int, index: int, bits: int) -> int:
    return load32(scores, index) if bits == 32 else load16(scores, index)


def _rank_groups(ranks: int, scores: int, count: int, bits: int) -> None:
    """Store each score's sorted index: after the scores of its group that are greater, or equal and earlier."""
    keys = ranks + 4 * count
    for index in range(count):
        store32(keys, index, _get_sort_key(_load_score(scores, index, bits), bits))
    for index in range(count):
        first = index & -GROUP_SIZE
        key = load32(keys, index)
        greater_or_equal = _match_group(keys + 4 * first, -1, key, MAX_KEY - key)
        equal = _match_group(keys + 4 * first, -1, key, 0)
        store32(ranks, index, first + count_ones(greater_or_equal & ~(equal & -1 << (index - first))))


@exported
def execute_sort32(core: Core, record: VectorRecord) -> None:
    """Execute Sort32, a stable sort of each group of 32 scores."""
    bits = core.variant.dst_bits
    count = record.repeats * GROUP_SIZE
    if count == 0:
        return
    begin_instruction(core, Pipe.V)
    scores = check_local_run(core, record.src0, AccessType.READ, count * bits >> 3)
    indexes = check_local_run(core, record.src1, AccessType.READ, 4 * count)
    destination = check_local_run(core, record.dst, AccessType.WRITE, ENTRY_BYTES * count)
    if core.stopped:
        return
    pass_count = begin_passes(core)
    ranks = get_scratch_address(core, 0)
    staged = get_scratch_address(core, 1)
    _rank_groups(ranks, scores, count, bits)
    for pass_index in range(pass_count):
        shadow_offset = get_pass_offset(pass_index, pass_count)
        for index in range(count):
            entry = _load_score(scores + shadow_offset, index, bits) | load32(indexes + shadow_offset, index) << 32
            store64(staged, load32(ranks, index), entry)
        memmove(destination + shadow_offset, staged, ENTRY_BYTES * count)
    end_passes(core)


def _store_priorities(cursors: Array[MergeCursor], list_count: int, priorities: int, bits: int) -> None:
    """Store the priorities of each list's entries, followed by `EXHAUSTED`, and reset the cursors."""
    position = 0
    for list_index in range(MAX_LIST_COUNT):
        cursor = cursors[list_index]
        start = cursor.start
        length = cursor.length if list_index < list_count else 0
        for index in range(length):
            key = _get_sort_key(load32(start, 2 * index), bits)
            store64(priorities, position + index, _pack_priority(key, list_index, position + index))
        store64(priorities, position + length, EXHAUSTED)
        cursor.first = position
        cursor.consumed = 0
        position += length + 1


def _merge_repeat(core: Core, record: MergeRecord, list_count: int, order: int, total_length: int) -> int:
    """Merge one repeat. Store the address of each entry at `order`, in merged order, and return the entry count."""
    cursors = array_at(MergeCursor, get_scratch_address(core, 0))
    priorities = get_scratch_address(core, 2)
    _store_priorities(cursors, list_count, priorities, core.variant.dst_bits)
    a = load64(priorities, cursors[0].first)
    b = load64(priorities, cursors[1].first)
    c = load64(priorities, cursors[2].first)
    d = load64(priorities, cursors[3].first)
    for count in range(total_length):
        best = max(max(a, b), max(c, d))
        position = _get_position(best)
        cursor = cursors[_get_list_index(best)]
        store64(order, count, cursor.start + ENTRY_BYTES * (position - cursor.first))
        cursor.consumed = position - cursor.first + 1
        successor = load64(priorities, position + 1)
        if record.stops_when_exhausted and successor == EXHAUSTED:
            return count + 1
        change = best ^ successor
        a = _advance_head(a, best, change)
        b = _advance_head(b, best, change)
        c = _advance_head(c, best, change)
        d = _advance_head(d, best, change)
    return total_length


def _check_lists(core: Core, record: MergeRecord, list_count: int, repeat_count: int, total_length: int) -> None:
    """Check the reads of the source lists, and point the cursors at them."""
    cursors = array_at(MergeCursor, get_scratch_address(core, 0))
    tensors = array_at(Operand, address_of(record.src0))
    for list_index in range(list_count):
        cursors[list_index].length = record.lengths[list_index]
        if record.lengths[list_index] > 0:
            set_run(get_next_span(core), tensors[list_index].address, ENTRY_BYTES * record.lengths[list_index])
            repeat_span(get_next_span(core), repeat_count, ENTRY_BYTES * total_length)
            cursors[list_index].start = check_local_access(core, tensors[list_index], AccessType.READ, ENTRY_BYTES)


def _advance_cursors(core: Core, list_count: int, total_length: int) -> None:
    """Advance the cursors by one repeat. Store each list's consumed count in a 16-bit field of the register."""
    cursors = array_at(MergeCursor, get_scratch_address(core, 0))
    core.state.registers[Register.MERGE_COUNTS] = 0
    for list_index in range(list_count):
        cursors[list_index].start += ENTRY_BYTES * total_length
        core.state.registers[Register.MERGE_COUNTS] |= cursors[list_index].consumed << 16 * list_index


@exported
def execute_merge_sort(core: Core, record: MergeRecord) -> None:
    """Execute MrgSort on two to four sorted lists."""
    if record.valid_mask != 0b11 and record.valid_mask != 0b111 and record.valid_mask != 0b1111:
        report_fatal(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.INVALID_VALID_BIT, record.valid_mask, 0)
    list_count = count_ones(record.valid_mask)
    order = get_scratch_address(core, 1)
    total_length = 0
    count = 0
    can_repeat = list_count == MAX_LIST_COUNT and not record.stops_when_exhausted
    repeat_count = record.repeats if can_repeat else min(record.repeats, 1)
    for list_index in range(list_count):
        total_length += record.lengths[list_index]
    if total_length * repeat_count == 0 or core.stopped:
        return
    begin_instruction(core, Pipe.V)
    _check_lists(core, record, list_count, repeat_count, total_length)
    if total_length * repeat_count * ENTRY_BYTES > SCRATCH_SLOT_BYTES:
        report_fatal(core, Fault.UNSUPPORTED_ARGUMENTS, INVALID_ADDRESS, Rule.UNSUPPORTED_REPEAT_COUNT, repeat_count, 0)
    for _ in range(0 if core.stopped else repeat_count):
        count += _merge_repeat(core, record, list_count, order + ENTRY_BYTES * count, total_length)
        _advance_cursors(core, list_count, total_length)
    destination = check_local_run(core, record.dst, AccessType.WRITE, ENTRY_BYTES * count)
    forbid_overlap(core)
    pass_count = 0 if core.stopped else begin_passes(core)
    for pass_index in range(pass_count):
        shadow_offset = get_pass_offset(pass_index, pass_count)
        for index in range(count):
            store64(destination + shadow_offset, index, load64(load64(order, index) + shadow_offset, 0))
    end_passes(core)
