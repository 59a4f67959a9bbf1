"""GatherMask: copies the lanes that a bit pattern selects to consecutive elements."""

from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.reports import report_fault
from ascendsim.engine.checker.shadow_memory import UNINITIALIZED, begin_passes, end_passes, fill_shadow, get_pass_offset
from ascendsim.engine.checker.spans import repeat_span, set_run
from ascendsim.engine.checker.vector_clock import begin_instruction
from ascendsim.engine.memory.local_memory import check_local_access, check_local_run, get_next_span, require_initialized
from ascendsim.engine.scalar.special_registers import make_low_mask, reset_mask
from ascendsim.engine.state import (
    SCRATCH_SLOT_BYTES,
    SHADOW_OFFSET,
    SHADOW_STATES_OFFSET,
    AccessType,
    Core,
    OperandStream,
)
from ascendsim.engine.vector.lanes import (
    check_lane_access,
    count_span_lanes,
    get_lane_offset,
    get_lanes_per_repeat,
    get_mask_counter,
    get_scratch_address,
    set_prefix_mask,
)
from ascendsim.isa.enums import MaskMode, Pipe, Register
from ascendsim.isa.records import DATA_BLOCK_BYTES, REPEAT_BYTES
from ascendsim.isa.selection import GatherMaskRecord
from ascendsim.jit.attributes import always_inline, cold, exported
from ascendsim.jit.primitives import (
    count_ones,
    load16,
    load32,
    load64,
    memmove,
    memset,
    store16,
    store32,
    trailing_zeros,
)

EVERY_SECOND = 0x5555555555555555
EVERY_FOURTH = 0x1111111111111111


@always_inline
def _get_builtin_pattern(pattern: int) -> int:
    """Return 64 lanes of the built-in `pattern`: 1 and 2 select every second lane, 3 to 6 every fourth, and 7 all."""
    if pattern <= 2:
        return EVERY_SECOND << (pattern - 1)
    return -1 if pattern == 7 else EVERY_FOURTH << (pattern - 3)


@always_inline
def _get_selected_lanes(record: GatherMaskRecord, patterns: int, row: int, first: int, count: int) -> int:
    """Return a bit for each selected lane among the 64 from `first`, in a row of `count` lanes."""
    if record.pattern != 0:
        return _get_builtin_pattern(record.pattern) & make_low_mask(count - first)
    return load64(patterns + row * record.src1.repeat_stride * DATA_BLOCK_BYTES, first >> 6) & make_low_mask(
        count - first
    )


def _check_patterns(core: Core, record: GatherMaskRecord, count: int) -> int:
    """Check the read of the pattern. Bits after the last lane may be uninitialized, as Compare writes whole repeats."""
    span = get_next_span(core)
    uninitialized = 0
    set_run(span, record.src1.address, (count + 7) >> 3)
    repeat_span(span, record.repeats, record.src1.repeat_stride * DATA_BLOCK_BYTES)
    patterns = check_local_access(core, record.src1, AccessType.READ, DATA_BLOCK_BYTES)
    if core.instruction.origin_id != 0:
        fill_shadow(core, span)
        for row in range(record.repeats):
            for first in range(0, count, 64):
                uninitialized |= _get_selected_lanes(record, patterns + SHADOW_OFFSET, row, first, count)
        if uninitialized != 0:
            require_initialized(core, Fault.UNINITIALIZED_ADDRESS)
        core.instruction.origin_id = 0
    return patterns


def _check_source(core: Core, record: GatherMaskRecord, count: int) -> None:
    """Check the read of `count` lanes in each repeat. A strided row that ends in a partial block needs two spans."""
    source = record.src0
    bits = core.variant.dst_bits
    start = source.address
    head_count = count_span_lanes(core.instruction.shape, count, source.block_stride != 1)
    if head_count < count:
        source.address += (head_count * bits >> 3) * source.block_stride
        set_prefix_mask(core.instruction.shape, count - head_count, record.repeats)
        check_lane_access(core, source, core.instruction.a, bits, AccessType.READ)
        source.address = start
    set_prefix_mask(core.instruction.shape, head_count, record.repeats)
    check_lane_access(core, source, core.instruction.a, bits, AccessType.READ)


@always_inline
def _copy_strided_lanes(destination: int, values: int, count: int, step: int, bits: int) -> None:
    if bits == 32:
        for index in range(count):
            store32(destination, index, load32(values, index * step))
    else:
        for index in range(count):
            store16(destination, index, load16(values, index * step))


@always_inline
def _copy_selected_lanes(destination: int, values: int, source: OperandStream, selected: int) -> None:
    for index in range(count_ones(selected)):
        address = values + get_lane_offset(source, trailing_zeros(selected))
        if source.bits == 32:
            store32(destination, index, load32(address, 0))
        else:
            store16(destination, index, load16(address, 0))
        selected &= selected - 1


def _compress_lanes(core: Core, record: GatherMaskRecord, count: int, patterns: int, shadow_offset: int) -> int:
    """Copy the selected lanes to scratch memory, and return their size in bytes. Stop when that exceeds UB."""
    source = core.instruction.a
    destination = get_scratch_address(core, 0) + shadow_offset
    size = 0
    element_bytes = source.bits >> 3
    is_strided = record.pattern != 0 and source.block_stride == DATA_BLOCK_BYTES
    step = 64 // count_ones(_get_builtin_pattern(record.pattern)) if is_strided else 0
    for row in range(record.repeats):
        for first in range(0, count, 64):
            values = source.address + shadow_offset + row * source.repeat_stride + get_lane_offset(source, first)
            selected = _get_selected_lanes(record, patterns, row, first, count)
            if is_strided:
                _copy_strided_lanes(
                    destination + size,
                    values + trailing_zeros(selected) * element_bytes,
                    count_ones(selected),
                    step,
                    source.bits,
                )
            else:
                _copy_selected_lanes(destination + size, values, source, selected)
            size += count_ones(selected) * element_bytes
            if size > SCRATCH_SLOT_BYTES - 64 * element_bytes:
                return size
    return size


@cold
def _invalidate_overrun(core: Core, end: int, size: int) -> None:
    """Report a write of `size` bytes past the buffer's `end`, and mark those bytes as uninitialized.

    Kernels often size the destination for the lanes that they need, not for all that the pattern selects.
    """
    report_fault(core, Fault.GATHER_MASK_OVERRUN, end - 1, size, 0, 0)
    memset(core.arena + SHADOW_STATES_OFFSET + (end >> 5), UNINITIALIZED, (size + DATA_BLOCK_BYTES - 1) >> 5)


@always_inline
def _set_selected_count(core: Core, record: GatherMaskRecord, count: int) -> None:
    """Store the number of selected lanes in its register, and in the record for the `rsvdCnt` parameter."""
    record.value = count
    core.state.registers[Register.GATHER_MASK_COUNT] = count


def _gather_selected_lanes(core: Core, record: GatherMaskRecord) -> None:
    """Check the operands and copy the selected lanes. The size of the write is known only after the selection."""
    core.instruction.shape.lane_count = get_lanes_per_repeat(core.variant.dst_bits)
    count = record.mask if record.counter_mode else core.instruction.shape.lane_count
    _set_selected_count(core, record, 0)
    if count == 0 or record.repeats == 0:
        return
    begin_instruction(core, Pipe.V)
    patterns = _check_patterns(core, record, count) if record.pattern == 0 else 0
    _check_source(core, record, count)
    size = 0 if core.stopped else _compress_lanes(core, record, count, patterns, 0)
    _set_selected_count(core, record, 8 * size // core.variant.dst_bits)
    if size > 0:
        end = record.dst.high
        excess_bytes = record.dst.address + size - end
        overruns = 0 < excess_bytes < REPEAT_BYTES and record.dst.address < end and not record.counter_mode
        if overruns:
            record.dst.high += excess_bytes
        destination = check_local_run(core, record.dst, AccessType.WRITE, size)
        pass_count = 0 if core.stopped else begin_passes(core)
        for pass_index in range(pass_count):
            shadow_offset = get_pass_offset(pass_index, pass_count)
            if shadow_offset:
                _compress_lanes(core, record, count, patterns, shadow_offset)
            memmove(destination + shadow_offset, get_scratch_address(core, 0) + shadow_offset, size)
        end_passes(core)
        if overruns and core.is_checked and core.stopped == 0:
            _invalidate_overrun(core, core.description.memories[record.dst.position].base + end, excess_bytes)


@exported
def execute_gather_mask(core: Core, record: GatherMaskRecord) -> None:
    """Execute GatherMask with the mode and the count in its arguments."""
    reset_mask(core)
    _gather_selected_lanes(core, record)


@exported
def execute_gather_mask_intrinsic(core: Core, record: GatherMaskRecord) -> None:
    """Execute GatherMask with the mode and the count in the mask registers."""
    record.counter_mode = core.state.registers[Register.MASK_MODE] == MaskMode.COUNTER
    record.mask = get_mask_counter(core)
    _gather_selected_lanes(core, record)
