"""Brcb, Gather and Gatherb, which read elements or data blocks at arbitrary offsets in UB."""

from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.reports import report_fatal, report_fault
from ascendsim.engine.checker.shadow_memory import UNINITIALIZED, begin_passes, end_passes, get_pass_offset
from ascendsim.engine.checker.spans import bounds_overlap as bounds_meet
from ascendsim.engine.checker.spans import repeat_span, set_run
from ascendsim.engine.checker.vector_clock import begin_instruction
from ascendsim.engine.memory.local_memory import (
    check_local_access,
    check_local_run,
    forbid_overlap,
    get_next_span,
    require_initialized,
)
from ascendsim.engine.state import INVALID_ADDRESS, SHADOW_STATES_OFFSET, AccessType, Core, OperandStream
from ascendsim.engine.vector.lanes import (
    advance_to_tail,
    begin_vector_instruction,
    check_lane_access,
    get_lane_end,
    get_lanes_per_repeat,
    get_scratch_address,
    is_contiguous,
    is_lane_active,
    set_prefix_mask,
)
from ascendsim.isa.enums import Pipe
from ascendsim.isa.records import DATA_BLOCK_BYTES, Operand, VectorRecord
from ascendsim.jit.attributes import always_inline, cold, exported
from ascendsim.jit.primitives import (
    copy_block,
    load16,
    load32,
    max32,
    memmove,
    min32,
    store8,
    store16,
    store32,
    store64,
    struct_at,
)
from ascendsim.support.struct_layout import Struct, define_layout

BLOCKS_PER_REPEAT = 8
MAX_OFFSET = 0xFFFFFFFF
OFFSET_RANGE_SLOT = 1


@define_layout
class OffsetRange(Struct):
    """A summary of a set of byte offsets, for the checks of bounds and alignment."""

    lowest: int
    highest: int
    combined_bits: int  # the bitwise OR of all offsets


@always_inline
def _get_block_offset(stream: OperandStream, index: int) -> int:
    """Return the byte offset of data block `index`, counted over all repeats."""
    return (index >> 3) * stream.repeat_stride + (index & 7) * stream.block_stride


def _check_destination_repeats(core: Core, record: VectorRecord) -> None:
    """Check the write of whole repeats to the destination."""
    core.instruction.shape.lane_count = get_lanes_per_repeat(core.variant.dst_bits)
    set_prefix_mask(core.instruction.shape, core.instruction.shape.lane_count, record.repeats)
    check_lane_access(core, record.dst, core.instruction.dst, core.variant.dst_bits, AccessType.WRITE)


def _overwrites_unread_source(dst: OperandStream, source: int, repeat_count: int) -> bool:
    """Return whether a repeat of Brcb may overwrite its own source or a later repeat's. Each reads `dst.bits` bytes."""
    for index in range(repeat_count):
        destination = dst.address + index * dst.repeat_stride
        if (
            destination < source + repeat_count * dst.bits
            and source + index * dst.bits < destination + 7 * dst.block_stride + DATA_BLOCK_BYTES
        ):
            return True
    return False


@cold
def _invalidate_excess_results(core: Core, record: VectorRecord, excess_bytes: int) -> None:
    """Report a Brcb that reads past its source buffer, and mark the excess results as uninitialized.

    Kernels often pass one repeat per element instead of one per 8 elements, and do not use the excess results.
    """
    dst = core.instruction.dst
    end = core.description.memories[record.src0.position].base + record.src0.high
    report_fault(core, Fault.BRCB_OVERREAD, end - 1, excess_bytes, 0, 0)
    for index in range(
        record.repeats * BLOCKS_PER_REPEAT - excess_bytes * 8 // dst.bits, record.repeats * BLOCKS_PER_REPEAT
    ):
        destination = dst.address - core.arena + _get_block_offset(dst, index)
        store8(core.arena + SHADOW_STATES_OFFSET, destination >> 5, UNINITIALIZED)


@exported
def execute_brcb(core: Core, record: VectorRecord) -> None:
    """Execute Brcb: fill one data block with each source element."""
    bits = core.variant.dst_bits
    dst = core.instruction.dst
    if record.repeats == 0:
        return
    begin_instruction(core, Pipe.V)
    record.dst.block_stride = max(record.dst.block_stride, 1)
    size = record.repeats * bits
    src = record.src0
    overreads = src.address < src.high < src.address + size <= core.description.memories[src.position].size
    excess_bytes = src.address + size - src.high if overreads else 0
    source = check_local_run(core, src, AccessType.READ, size - excess_bytes)
    _check_destination_repeats(core, record)
    bounds_overlap = bounds_meet(core.instruction.spans[0], core.instruction.spans[1])
    if bounds_overlap and _overwrites_unread_source(dst, source, record.repeats):
        forbid_overlap(core)
    pass_count = 0 if core.stopped else begin_passes(core)
    for pass_index in range(pass_count):
        shadow_offset = get_pass_offset(pass_index, pass_count)
        destination = dst.address + shadow_offset
        repeat_stride = dst.repeat_stride
        block_stride = dst.block_stride
        for index in range(record.repeats * BLOCKS_PER_REPEAT):
            if bits == 32:
                word = load32(source + shadow_offset, index) * 0x100000001
            else:
                word = load16(source + shadow_offset, index) * 0x1000100010001
            for quarter in range(4):
                store64(destination + (index >> 3) * repeat_stride + (index & 7) * block_stride, quarter, word)
    end_passes(core)
    if overreads and core.is_checked and core.stopped == 0:
        _invalidate_excess_results(core, record, excess_bytes)


@always_inline
def _create_empty_range(core: Core) -> OffsetRange:
    offset_range = struct_at(OffsetRange, get_scratch_address(core, OFFSET_RANGE_SLOT))
    offset_range.lowest = MAX_OFFSET
    offset_range.highest = 0
    offset_range.combined_bits = 0
    return offset_range


def _extend_range(offset_range: OffsetRange, offsets: int, count: int) -> None:
    """Extend `offset_range` by the `count` 32-bit offsets at address `offsets`."""
    lowest = offset_range.lowest
    highest = offset_range.highest
    combined_bits = offset_range.combined_bits
    for index in range(count):
        offset = load32(offsets, index)
        lowest = min32(lowest, offset)
        highest = max32(highest, offset)
        combined_bits |= offset
    offset_range.lowest = lowest
    offset_range.highest = highest
    offset_range.combined_bits = combined_bits


def _check_offset_range(core: Core, tensor: Operand, base: int, offset_range: OffsetRange, size: int) -> int:
    """Check a read of all bytes from the lowest offset to the highest. Return the host address of offset 0."""
    if (offset_range.combined_bits | base) & (size - 1) != 0:
        report_fatal(core, Fault.MISALIGNED_OFFSET, INVALID_ADDRESS, size, 0, 0)
    elif tensor.address & (DATA_BLOCK_BYTES - 1) != 0:
        return check_local_run(core, tensor, AccessType.READ, size)  # reports the misaligned tensor
    set_run(
        get_next_span(core),
        tensor.address + base + offset_range.lowest,
        offset_range.highest - offset_range.lowest + size,
    )
    return check_local_access(core, tensor, AccessType.READ, 1) - offset_range.lowest


@exported
def check_gathered_blocks(core: Core, tensor: Operand, offsets: Operand, count: int) -> int:
    """Check the reads of `count` `offsets` and of the data blocks at them. Return the host address of offset 0."""
    table = check_local_run(core, offsets, AccessType.READ, 4 * count)
    offset_range = _create_empty_range(core)
    require_initialized(core, Fault.UNINITIALIZED_ADDRESS)
    if core.stopped:
        return 0
    _extend_range(offset_range, table, count)
    return _check_offset_range(core, tensor, 0, offset_range, DATA_BLOCK_BYTES)


@exported
def execute_gatherb(core: Core, record: VectorRecord) -> None:
    """Execute Gatherb."""
    dst = core.instruction.dst
    count = record.repeats * BLOCKS_PER_REPEAT
    if count == 0:
        return
    begin_instruction(core, Pipe.V)
    record.dst.block_stride = max(record.dst.block_stride, 1)
    source = check_gathered_blocks(core, record.src0, record.src1, count)
    _check_destination_repeats(core, record)
    pass_count = 0 if core.stopped else begin_passes(core)
    for pass_index in range(pass_count):
        shadow_offset = get_pass_offset(pass_index, pass_count)
        staged = get_scratch_address(core, 0)
        for index in range(count):
            copy_block(
                staged + index * DATA_BLOCK_BYTES,
                source + shadow_offset + load32(core.arena + record.src1.address, index),
            )
        for index in range(count):
            copy_block(dst.address + shadow_offset + _get_block_offset(dst, index), staged + index * DATA_BLOCK_BYTES)
    end_passes(core)


@always_inline
def _gather_elements(destination: int, source: int, offsets: int, count: int, bits: int) -> None:
    if bits == 32:
        for lane in range(count):
            store32(destination, lane, load32(source + load32(offsets, lane), 0))
    else:
        for lane in range(count):
            store16(destination, lane, load16(source + load32(offsets, lane), 0))


def _get_active_offset_range(core: Core) -> OffsetRange:
    """Return the range of the offsets in stream b. The offsets of inactive lanes are ignored."""
    shape = core.instruction.shape
    table = core.instruction.b
    offset_range = _create_empty_range(core)
    for row in range(shape.repeat_count):
        offsets = table.address + row * table.repeat_stride
        if shape.prefix_count > 0:
            _extend_range(offset_range, offsets, shape.prefix_count)
        else:
            for lane in range(get_lane_end(shape)):
                _extend_range(offset_range, offsets + 4 * lane, 1 if is_lane_active(shape, lane) else 0)
    return offset_range


def _gather_row(core: Core, destination: int, source: int, offsets: int) -> None:
    """Gather one repeat through scratch memory, because the destination may overlap the source or the offsets."""
    shape = core.instruction.shape
    staged = get_scratch_address(core, 0)
    bits = core.instruction.dst.bits
    if shape.prefix_count > 0:
        _gather_elements(staged, source, offsets, shape.prefix_count, bits)
        memmove(destination, staged, shape.prefix_count * bits >> 3)
        return
    size = get_lane_end(shape) * bits >> 3
    memmove(staged, destination, size)
    for lane in range(get_lane_end(shape)):
        if is_lane_active(shape, lane):
            _gather_elements(staged + (lane * bits >> 3), source, offsets + 4 * lane, 1, bits)
    memmove(destination, staged, size)


@cold
def _check_moved_lanes(core: Core, tensor: Operand, bits: int) -> None:
    """Check the write of an in-place Gather. A lane that selects itself is unchanged, so it cannot race."""
    count = core.instruction.shape.prefix_count
    lanes_per_block = 8 * DATA_BLOCK_BYTES // bits
    moved_lanes = 0
    for lane in range(count):
        is_moved = load32(core.instruction.b.address, lane) != lane * bits >> 3
        moved_lanes |= (1 if is_moved else 0) << (lane & (lanes_per_block - 1))
    if moved_lanes == 0 or count & (lanes_per_block - 1) != 0:
        check_lane_access(core, tensor, core.instruction.dst, bits, AccessType.WRITE)
        return
    span = get_next_span(core)
    set_run(span, tensor.address, DATA_BLOCK_BYTES)
    span.lane_bits = bits
    span.mask_low = moved_lanes
    span.mask_high = 0
    repeat_span(span, count // lanes_per_block, DATA_BLOCK_BYTES)
    core.instruction.dst.address = check_local_access(core, tensor, AccessType.WRITE, DATA_BLOCK_BYTES)
    core.instruction.dst.bits = bits


def _gather_repeats(core: Core, record: VectorRecord) -> None:
    """Gather the repeats of the current shape."""
    dst = core.instruction.dst
    table = core.instruction.b
    bits = core.variant.dst_bits
    record.src1.block_stride = 1
    record.src1.repeat_stride = core.instruction.shape.lane_count >> 3
    check_lane_access(core, record.src1, table, 32, AccessType.READ)
    require_initialized(core, Fault.UNINITIALIZED_ADDRESS)
    if core.stopped:
        return
    source = _check_offset_range(core, record.src0, record.value, _get_active_offset_range(core), bits >> 3)
    in_place = record.dst.address == record.src0.address + record.value
    if in_place and core.instruction.shape.repeat_count == 1 and core.instruction.shape.first_repeat == 0:
        _check_moved_lanes(core, record.dst, bits)
    else:
        check_lane_access(core, record.dst, dst, bits, AccessType.WRITE)
    pass_count = 0 if core.stopped else begin_passes(core)
    for pass_index in range(pass_count):
        shadow_offset = get_pass_offset(pass_index, pass_count)
        for row in range(core.instruction.shape.repeat_count):
            destination = dst.address + shadow_offset + row * dst.repeat_stride
            _gather_row(core, destination, source + shadow_offset, table.address + row * table.repeat_stride)
    end_passes(core)


@exported
def execute_gather(core: Core, record: VectorRecord) -> None:
    """Execute Gather."""
    lanes_per_repeat = get_lanes_per_repeat(core.variant.dst_bits)
    record.dst.block_stride = 1
    begin_vector_instruction(
        core, record, lanes_per_repeat, is_contiguous(record, record.dst, core.variant.dst_bits, lanes_per_repeat)
    )
    while core.instruction.shape.repeat_count > 0 and core.stopped == 0:
        _gather_repeats(core, record)
        advance_to_tail(core)
