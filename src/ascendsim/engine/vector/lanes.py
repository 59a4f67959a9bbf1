"""Converts a mask, a repeat count and strides into spans for the checker, and into rows for an element loop.

A lane is one element position in a repeat, and is active if the mask selects it. A mask is either a prefix
(`Shape.prefix` leading lanes) or, if `Shape.prefix` is 0, a bit mask.
"""

from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.engine.checker.reports import report_fatal
from ascendsim.engine.checker.spans import repeat_span, set_run
from ascendsim.engine.checker.vector_clock import begin_instruction
from ascendsim.engine.memory.local_memory import check_local_access, check_local_run, get_next_span
from ascendsim.engine.scalar.special_registers import load_mask, make_low_mask, reset_mask
from ascendsim.engine.state import (
    INVALID_ADDRESS,
    SCRATCH_OFFSET,
    SCRATCH_SLOT_BYTES,
    AccessType,
    Core,
    LaneShape,
    OperandStream,
    Span,
)
from ascendsim.isa.enums import MaskMode, Pipe, Register
from ascendsim.isa.records import DATA_BLOCK_BYTES, REPEAT_BYTES, MaskForm, Operand, VectorRecord
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import (
    address_of,
    call_indirect,
    count_ones,
    leading_zeros,
    shift_right_logical,
    trailing_zeros,
)

REPEAT_BITS = 8 * REPEAT_BYTES
BLOCK_BITS = 8 * DATA_BLOCK_BYTES


@always_inline
def get_lanes_per_repeat(bits: int) -> int:
    """Return the number of lanes in a repeat, for elements of `bits` bits."""
    return REPEAT_BITS >> trailing_zeros(bits)


@always_inline
def set_prefix_mask(shape: LaneShape, prefix: int, repeat_count: int) -> None:
    """Make the first `prefix` lanes active in each of `repeat_count` repeats."""
    shape.prefix_count = prefix
    shape.repeat_count = repeat_count if prefix > 0 else 0
    shape.first_repeat = 0
    shape.tail_count = 0


@always_inline
def get_mask_counter(core: Core) -> int:
    """Return the element count that the mask register holds in counter mode."""
    return core.state.registers[Register.MASK_LOW] & 0xFFFFFFFF


@exported
def begin_vector_instruction(core: Core, record: VectorRecord, lanes_per_repeat: int, contiguous: bool) -> LaneShape:
    """Begin an instruction on the V pipe, update the mask register, and return the instruction's shape.

    If all operands are `contiguous`, full repeats are merged into one long repeat.
    """
    shape = core.instruction.shape
    registers = core.state.registers
    begin_instruction(core, Pipe.V)
    shape.lane_count = lanes_per_repeat
    if record.sets_mask:
        if record.form == MaskForm.COUNT:
            reset_mask(core)
            set_prefix_mask(shape, record.mask, 1)
            return shape
        load_mask(core, record, lanes_per_repeat, registers[Register.MASK_MODE] == MaskMode.COUNTER)
    low = registers[Register.MASK_LOW]
    repeat_count = 1 if record.form == MaskForm.COUNT else record.repeats
    if registers[Register.MASK_MODE] == MaskMode.COUNTER:
        count = get_mask_counter(core)
        if contiguous or count <= lanes_per_repeat:
            set_prefix_mask(shape, count, 1)
        else:
            set_prefix_mask(shape, lanes_per_repeat, count // lanes_per_repeat)
            shape.tail_count = count % lanes_per_repeat
        return shape
    low = low & make_low_mask(lanes_per_repeat)
    high = registers[Register.MASK_HIGH] & make_low_mask(lanes_per_repeat - 64)
    count = count_ones(low) + count_ones(high)
    if count == lanes_per_repeat and contiguous:
        set_prefix_mask(shape, count * repeat_count, 1)
    else:
        set_prefix_mask(shape, count, repeat_count)
        if low != make_low_mask(count) or high != make_low_mask(count - 64):
            shape.prefix_count = 0
            shape.mask_low = low
            shape.mask_high = high
    return shape


@always_inline
def advance_to_tail(core: Core) -> None:
    """Advance to the final, partial repeat of counter mode. If there is none, the repeat count becomes 0."""
    shape = core.instruction.shape
    shape.first_repeat = shape.repeat_count
    shape.prefix_count = shape.tail_count
    shape.repeat_count = min(shape.tail_count, 1)
    shape.tail_count = 0
    core.instruction.span_count = 0
    core.instruction.written_span_mask = 0
    core.instruction.origin_id = 0


@always_inline
def is_contiguous(record: VectorRecord, tensor: Operand, bits: int, lanes_per_repeat: int) -> bool:
    """Return whether the repeats of `tensor` have no gaps. In the count form, first set its implied strides."""
    if record.form == MaskForm.COUNT:
        tensor.block_stride = 1
        tensor.repeat_stride = lanes_per_repeat * bits >> 8
    return tensor.block_stride == 1 and tensor.repeat_stride << 8 == lanes_per_repeat * bits


@always_inline
def get_active_lane_mask(shape: LaneShape, first: int) -> int:
    """Return a bit for each active lane from `first`. For a bit mask, the result ends at the next multiple of 64."""
    if shape.prefix_count > 0:
        return make_low_mask(shape.prefix_count - first)
    return shift_right_logical(shape.mask_low if first < 64 else shape.mask_high, first & 63)


@always_inline
def is_lane_active(shape: LaneShape, lane: int) -> bool:
    """Return whether the mask selects `lane`."""
    return get_active_lane_mask(shape, lane) & 1 != 0


@always_inline
def count_span_lanes(shape: LaneShape, count: int, strided: bool) -> int:
    """Return how many of `count` lanes fit in one span: whole blocks if the row is `strided` and exceeds a repeat."""
    return count & -(shape.lane_count >> 3) if strided and count > shape.lane_count else count


@always_inline
def get_lane_end(shape: LaneShape) -> int:
    """Return the index of the last active lane, plus one."""
    if shape.prefix_count > 0:
        return shape.prefix_count
    return 128 - leading_zeros(shape.mask_high) if shape.mask_high != 0 else 64 - leading_zeros(shape.mask_low)


@always_inline
def get_lane_offset(stream: OperandStream, lane: int) -> int:
    """Return the byte offset of `lane` from the start of its repeat."""
    bit_offset = lane * stream.bits
    return (bit_offset >> 8) * stream.block_stride + ((bit_offset & (BLOCK_BITS - 1)) >> 3)


@always_inline
def set_lane_span(span: Span, shape: LaneShape, stream: OperandStream, start: int, repeat_count: int) -> None:
    """Set `span` to the bytes of the active lanes in `repeat_count` repeats of `stream`, from address `start`."""
    size = (get_lane_end(shape) * stream.bits + 7) >> 3
    if shape.prefix_count > 0 and (stream.block_stride == DATA_BLOCK_BYTES or size <= DATA_BLOCK_BYTES):
        set_run(span, start, size)
    elif shape.prefix_count > 0 and (stream.block_stride == 0 or size & (DATA_BLOCK_BYTES - 1) == 0):
        set_run(span, start, min(size, DATA_BLOCK_BYTES))
        repeat_span(span, size >> 5, stream.block_stride)
    else:
        set_run(span, start, DATA_BLOCK_BYTES)
        span.run_count = (size + DATA_BLOCK_BYTES - 1) >> 5
        span.run_stride = stream.block_stride
        span.lane_bits = stream.bits
        span.mask_low = make_low_mask(shape.prefix_count) if shape.prefix_count > 0 else shape.mask_low
        span.mask_high = make_low_mask(shape.prefix_count - 64) if shape.prefix_count > 0 else shape.mask_high
        span.end = start + (span.run_count - 1) * stream.block_stride + ((size - 1) & (DATA_BLOCK_BYTES - 1)) + 1
        if stream.block_stride == 0 and span.run_count > 1:
            span.end = start + DATA_BLOCK_BYTES
    repeat_span(span, repeat_count, stream.repeat_stride)


@exported
def check_lane_access(core: Core, tensor: Operand, stream: OperandStream, bits: int, access_type: int) -> None:
    """Check the access to the active lanes of `tensor`, and point `stream` at them."""
    shape = core.instruction.shape
    stream.bits = bits
    stream.block_stride = tensor.block_stride * DATA_BLOCK_BYTES
    stream.repeat_stride = tensor.repeat_stride * DATA_BLOCK_BYTES
    set_lane_span(
        get_next_span(core),
        shape,
        stream,
        tensor.address + shape.first_repeat * stream.repeat_stride,
        shape.repeat_count,
    )
    stream.address = check_local_access(core, tensor, access_type, DATA_BLOCK_BYTES)


@always_inline
def check_temporary_buffer(core: Core, tensor: Operand, size: int) -> None:
    """Check a write to a library routine's temporary buffer. Its values are undefined, so it is left unchanged."""
    written_spans = core.instruction.written_span_mask
    check_local_run(core, tensor, AccessType.WRITE, size)
    core.instruction.written_span_mask = written_spans


@always_inline
def get_scratch_address(core: Core, slot: int) -> int:
    """Return the host address of a slot in the simulator's scratch memory."""
    return core.arena + SCRATCH_OFFSET + slot * SCRATCH_SLOT_BYTES


@exported
def bind_scratch_stream(core: Core, stream: OperandStream, slot: int, bits: int) -> int:
    """Point `stream` at a scratch slot that holds all repeats contiguously. Return the number of hardware repeats."""
    shape = core.instruction.shape
    repeat_count = shape.repeat_count * ((get_lane_end(shape) + shape.lane_count - 1) // shape.lane_count)
    stream.address = get_scratch_address(core, slot)
    stream.bits = bits
    stream.block_stride = DATA_BLOCK_BYTES
    stream.repeat_stride = shape.lane_count * bits >> 3
    if repeat_count * stream.repeat_stride > SCRATCH_SLOT_BYTES:
        report_fatal(core, Fault.UNSUPPORTED_ARGUMENTS, INVALID_ADDRESS, Rule.UNSUPPORTED_REPEAT_COUNT, repeat_count, 0)
    return repeat_count


@always_inline
def clear_stream(stream: OperandStream) -> None:
    """Reset the strides of a stream that the instruction does not use."""
    stream.bits = 0
    stream.block_stride = DATA_BLOCK_BYTES
    stream.repeat_stride = 0


@always_inline
def _call_element_loop(
    core: Core, element_loop: int, shadow_offset: int, lane: int, count: int, first_repeat: int
) -> None:
    """Call `element_loop` for `count` lanes from `lane`, starting at repeat `first_repeat`."""
    rows = core.instruction.loop_arguments
    dst = core.instruction.dst
    a = core.instruction.a
    b = core.instruction.b
    c = core.instruction.c
    rows.dst = dst.address + shadow_offset + first_repeat * dst.repeat_stride + get_lane_offset(dst, lane)
    rows.a = a.address + shadow_offset + first_repeat * a.repeat_stride + get_lane_offset(a, lane)
    rows.b = b.address + shadow_offset + first_repeat * b.repeat_stride + get_lane_offset(b, lane)
    rows.c = c.address + shadow_offset + first_repeat * c.repeat_stride + get_lane_offset(c, lane)
    rows.element_count = count
    rows.index = (core.instruction.shape.first_repeat + first_repeat) * core.instruction.shape.lane_count + lane
    call_indirect(element_loop, address_of(rows), 0)


@always_inline
def _find_run_end(shape: LaneShape, lane: int, is_active: bool) -> int:
    """Return the first lane from `lane` whose state is not `is_active`, or else the next multiple of 64."""
    word = get_active_lane_mask(shape, lane)
    return min(lane + trailing_zeros(~word if is_active else word), (lane | 63) + 1)


@exported
def run_element_loop(core: Core, element_loop: int, shadow_offset: int) -> None:
    """Call `element_loop` on each run of active lanes that is contiguous in every operand.

    One call covers all repeats, unless they must execute in order.
    """
    shape = core.instruction.shape
    rows = core.instruction.loop_arguments
    dst = core.instruction.dst
    a = core.instruction.a
    b = core.instruction.b
    rows.dst_stride = dst.repeat_stride
    rows.a_stride = a.repeat_stride
    rows.b_stride = b.repeat_stride
    rows.c_stride = core.instruction.c.repeat_stride
    rows.index_stride = shape.lane_count
    rows.row_count = 1 if core.instruction.runs_by_repeat else shape.repeat_count
    contiguous = (
        dst.block_stride == DATA_BLOCK_BYTES
        and a.block_stride == DATA_BLOCK_BYTES
        and b.block_stride == DATA_BLOCK_BYTES
    )
    if contiguous and shape.prefix_count > 0 and not core.instruction.runs_by_repeat:
        _call_element_loop(core, element_loop, shadow_offset, 0, shape.prefix_count, 0)
        return
    end = get_lane_end(shape)
    lanes_per_block = shape.lane_count >> 3
    for first_repeat in range(shape.repeat_count if core.instruction.runs_by_repeat else 1):
        lane = 0
        while lane < end:
            if is_lane_active(shape, lane):
                run_end = end if shape.prefix_count > 0 else _find_run_end(shape, lane, True)
                run_end = run_end if contiguous else min(run_end, (lane | (lanes_per_block - 1)) + 1)
                _call_element_loop(core, element_loop, shadow_offset, lane, run_end - lane, first_repeat)
                lane = run_end
            else:
                lane = _find_run_end(shape, lane, False)
