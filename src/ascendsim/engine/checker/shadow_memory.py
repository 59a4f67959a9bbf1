"""Tracks uninitialized bits through local memory.

Each data block has a shadow state of one byte. Nearly always it is INITIALIZED or UNINITIALIZED, and an instruction
only reads and sets states. An instruction that reads uninitialized bytes fills in the shadow bits of its operands,
and runs in two passes: the shadow pass applies its operation to those bits, and the value pass to the values. The
destination's states are then derived from its shadow bits.
"""

from ascendsim.engine.checker.spans import FULL_BYTE_MASK, get_run_byte_mask, get_run_start, is_run
from ascendsim.engine.state import (
    INVALID_INDEX,
    MAX_ORIGIN_COUNT,
    POISON_BYTE,
    SHADOW_OFFSET,
    SHADOW_STATES_OFFSET,
    Core,
    Span,
)
from ascendsim.engine.state.addresses import DATA_BLOCK_SHIFT, POISON_WORD32, count_data_blocks
from ascendsim.isa.records import DATA_BLOCK_BYTES, Record
from ascendsim.jit.attributes import always_inline, cold, exported
from ascendsim.jit.primitives import address_of, load8, load32, load64, memset, store8, store32, store64, struct_at

# The shadow states. A state from 1 to MAX_ORIGIN_COUNT is the origin ID of the block's uninitialized bits.
INITIALIZED = 0
PARTLY_UNINITIALIZED = 254  # has uninitialized bits without an origin
UNINITIALIZED = 255

_UNINITIALIZED_SHADOW32 = 0xFFFFFFFF


@exported
@cold
def poison_range(core: Core, start: int, end: int) -> None:
    """Fill the whole data blocks at the arena offsets [start, end) with poison, and mark them as uninitialized."""
    memset(core.arena + start, POISON_BYTE, end - start)
    states = core.arena + SHADOW_STATES_OFFSET + (start >> DATA_BLOCK_SHIFT)
    memset(states, UNINITIALIZED, (end - start) >> DATA_BLOCK_SHIFT)


@always_inline
def get_shadow_state(core: Core, block: int) -> int:
    """Return the shadow state of the data block with index `block` in the arena."""
    return load8(core.arena + SHADOW_STATES_OFFSET, block)


@always_inline
def is_range_initialized(core: Core, start: int, end: int) -> bool:
    """Return whether every data block that overlaps the arena offsets [start, end) is fully initialized."""
    first_block = start >> DATA_BLOCK_SHIFT
    block_count = count_data_blocks(end) - first_block
    states = core.arena + SHADOW_STATES_OFFSET + first_block
    if block_count < 8:  # each load reads 8 states
        return load64(states, 0) & ((1 << 8 * block_count) - 1) == 0
    combined_states = 0
    for word_index in range(block_count >> 3):
        combined_states |= load64(states, word_index)
    return combined_states | load64(states + block_count - 8, 0) == 0


def _get_accessed_byte_mask(span: Span, run: int, run_start: int, block: int) -> int:
    """Return a bit for each byte of data block `block` that the run with index `run` of `span` accesses."""
    if span.lane_bits != 0:
        return get_run_byte_mask(span, run % span.run_count)
    low = max(run_start - block * DATA_BLOCK_BYTES, 0)
    high = min(run_start + span.run_bytes - block * DATA_BLOCK_BYTES, DATA_BLOCK_BYTES)
    return (1 << high) - (1 << low)


def _fill_block_shadow(core: Core, block: int) -> None:
    """Make the shadow bits of data block `block` valid. They are not maintained while its state implies them."""
    state = get_shadow_state(core, block)
    values = core.arena + block * DATA_BLOCK_BYTES
    shadow = values + SHADOW_OFFSET
    if state == INITIALIZED or state == UNINITIALIZED:
        for word_index in range(DATA_BLOCK_BYTES // 8):
            store64(shadow, word_index, -1 if state == UNINITIALIZED else 0)
    if core.checker.has_raw_pointer and state >= PARTLY_UNINITIALIZED:
        for word_index in range(
            DATA_BLOCK_BYTES // 4
        ):  # a word that is no longer poison was written through a raw pointer
            if load32(shadow, word_index) == _UNINITIALIZED_SHADOW32 and load32(values, word_index) != POISON_WORD32:
                store32(shadow, word_index, 0)


@exported
def get_uninitialized_byte_mask(core: Core, block: int) -> int:
    """Return a bit for each byte of data block `block` that has an uninitialized bit."""
    if get_shadow_state(core, block) == INITIALIZED:
        return 0
    _fill_block_shadow(core, block)
    shadow = core.arena + SHADOW_OFFSET + block * DATA_BLOCK_BYTES
    byte_mask = 0
    for byte_index in range(DATA_BLOCK_BYTES):
        byte_mask |= 1 << byte_index if load8(shadow, byte_index) != 0 else 0
    return byte_mask


def _update_shadow_state(core: Core, block: int, state: int) -> None:
    """Set the state of data block `block` to INITIALIZED if its shadow bits are all 0, and otherwise to `state`."""
    shadow = core.arena + SHADOW_OFFSET + block * DATA_BLOCK_BYTES
    is_initialized = load64(shadow, 0) | load64(shadow, 1) | load64(shadow, 2) | load64(shadow, 3) == 0
    store8(core.arena + SHADOW_STATES_OFFSET, block, INITIALIZED if is_initialized else state)


@exported
def find_uninitialized_block(core: Core, span: Span) -> int:
    """Return the index of a data block in which `span` has an uninitialized byte, or INVALID_INDEX."""
    for run in range(span.run_count * span.group_count):
        start = get_run_start(span, run)
        end = start + span.run_bytes
        if not is_range_initialized(core, start, end):
            for block in range(start >> DATA_BLOCK_SHIFT, count_data_blocks(end)):
                if (
                    get_shadow_state(core, block) != INITIALIZED
                    and get_uninitialized_byte_mask(core, block) & _get_accessed_byte_mask(span, run, start, block) != 0
                ):
                    return block
    return INVALID_INDEX


@exported
def register_origin(core: Core, address: int) -> int:
    """Return the origin ID of the current call site, which reads uninitialized bytes at the arena offset `address`.

    If the table of origins is full, the result is PARTLY_UNINITIALIZED.
    """
    record = struct_at(Record, address_of(core))
    for index in range(core.checker.origin_count):
        if core.origins[index].site == record.site:
            return index + 1
    if core.checker.origin_count == MAX_ORIGIN_COUNT:
        return PARTLY_UNINITIALIZED
    origin = core.origins[core.checker.origin_count]
    origin.site = record.site
    origin.op = record.op
    origin.address = address
    core.checker.origin_count += 1
    return core.checker.origin_count


@exported
def get_origin_id(core: Core, span: Span) -> int:
    """Return the shadow state for results computed from `span`. The first read of a byte becomes its origin."""
    block = find_uninitialized_block(core, span)
    if block == INVALID_INDEX:
        return INITIALIZED
    state = get_shadow_state(core, block)
    return register_origin(core, block * DATA_BLOCK_BYTES) if state >= PARTLY_UNINITIALIZED else state


@exported
def fill_shadow(core: Core, span: Span) -> None:
    """Make the shadow bits valid in all data blocks that `span` overlaps."""
    for run in range(span.run_count * span.group_count):
        start = get_run_start(span, run)
        for block in range(start >> DATA_BLOCK_SHIFT, count_data_blocks(start + span.run_bytes)):
            _fill_block_shadow(core, block)


@exported
def update_shadow_states(core: Core, span: Span, origin_id: int) -> None:
    """Derive the states of the data blocks of `span` from their shadow bits. Uninitialized ones get `origin_id`."""
    for run in range(span.run_count * span.group_count):
        start = get_run_start(span, run)
        for block in range(start >> DATA_BLOCK_SHIFT, count_data_blocks(start + span.run_bytes)):
            _update_shadow_state(core, block, origin_id)


@always_inline
def _mark_bytes_initialized(core: Core, block: int, byte_mask: int) -> None:
    if byte_mask == FULL_BYTE_MASK:
        store8(core.arena + SHADOW_STATES_OFFSET, block, INITIALIZED)
    elif get_shadow_state(core, block) != INITIALIZED:
        _fill_block_shadow(core, block)
        for byte_index in range(DATA_BLOCK_BYTES):
            if byte_mask >> byte_index & 1:
                store8(core.arena + SHADOW_OFFSET + block * DATA_BLOCK_BYTES, byte_index, 0)
        _update_shadow_state(core, block, min(get_shadow_state(core, block), PARTLY_UNINITIALIZED))


@exported
def mark_initialized(core: Core, span: Span) -> None:
    """Mark exactly the bytes of `span` as initialized."""
    if is_run(span) and (span.start | span.end) & (DATA_BLOCK_BYTES - 1) == 0:
        states = core.arena + SHADOW_STATES_OFFSET + (span.start >> DATA_BLOCK_SHIFT)
        memset(states, INITIALIZED, span.run_bytes >> DATA_BLOCK_SHIFT)
        return
    for run in range(span.run_count * span.group_count):
        start = get_run_start(span, run)
        end = start + span.run_bytes
        if not is_range_initialized(core, start, end):
            for block in range(start >> DATA_BLOCK_SHIFT, count_data_blocks(end)):
                _mark_bytes_initialized(core, block, _get_accessed_byte_mask(span, run, start, block))


@always_inline
def begin_passes(core: Core) -> int:
    """Return the instruction's number of passes: 2 if it reads uninitialized bytes, otherwise 1.

    With 2 passes, the shadow bits of all its operands are filled in.
    """
    if core.instruction.origin_id == 0:
        return 1
    for index in range(core.instruction.span_count):
        fill_shadow(core, core.instruction.spans[index])
    return 2


@always_inline
def get_pass_offset(pass_index: int, pass_count: int) -> int:
    """Return the offset to add to operand addresses in pass `pass_index`.

    The shadow pass comes first, because the value pass can overwrite indexes that both passes need.
    """
    return SHADOW_OFFSET if pass_index + 1 < pass_count else 0


@exported
def end_passes(core: Core) -> None:
    """Update the shadow states of the spans that the current instruction has written."""
    if core.is_checked and core.stopped == 0:
        for index in range(core.instruction.span_count):
            span = core.instruction.spans[index]
            if core.instruction.written_span_mask >> index & 1:
                if core.instruction.origin_id != 0:
                    update_shadow_states(core, span, core.instruction.origin_id)
                elif not is_range_initialized(core, span.start, span.end):
                    mark_initialized(core, span)
