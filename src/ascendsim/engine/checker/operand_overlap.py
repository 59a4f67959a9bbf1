"""Checks source operands that share bytes with the destination of a vector instruction."""

from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.reports import get_operand_offset, report_fault
from ascendsim.engine.checker.spans import bounds_overlap, find_common_byte, set_run
from ascendsim.engine.state import INVALID_ADDRESS, SHADOW_OFFSET, Core, LaneShape, OperandStream, Span
from ascendsim.engine.vector.lanes import get_lane_end, get_scratch_address, set_lane_span
from ascendsim.isa.records import DATA_BLOCK_BYTES, REPEAT_BYTES, Operand
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import memmove

_NO_FAULT = 0
_SRC1_SPAN_INDEX = 1
_BITS_PER_BLOCK_SHIFT = 8


@always_inline
def may_repeats_overlap(core: Core, stream: OperandStream) -> bool:
    """Return whether two repeats of the operand `stream` may access the same bytes."""
    shape = core.instruction.shape
    if shape.repeat_count < 2:
        return False
    lane_count = shape.prefix_count if shape.prefix_count > 0 else shape.lane_count
    block_count = (lane_count * stream.bits + 8 * DATA_BLOCK_BYTES - 1) >> _BITS_PER_BLOCK_SHIFT
    if (
        stream.repeat_stride >= (block_count - 1) * stream.block_stride + DATA_BLOCK_BYTES
    ):  # each repeat follows the previous one
        return False
    return not 0 < stream.repeat_stride * shape.repeat_count <= stream.block_stride  # all fit between two blocks


@always_inline
def is_same_stream(a: OperandStream, b: OperandStream, repeat_count: int) -> bool:
    """Return whether two operands have each lane of `repeat_count` repeats at the same address."""
    is_same_first_repeat = a.address == b.address and a.bits == b.bits and a.block_stride == b.block_stride
    return is_same_first_repeat and (repeat_count == 1 or a.repeat_stride == b.repeat_stride)


@always_inline
def _has_fused_repeats(shape: LaneShape) -> bool:
    """Return whether `shape` represents several contiguous repeats as one long repeat."""
    return shape.prefix_count > shape.lane_count and shape.repeat_count == 1


def _set_span_to_repeats(core: Core, span: Span, stream: OperandStream, first_repeat: int, repeat_count: int) -> None:
    """Set `span` to `repeat_count` of the hardware's repeats of `stream`, from `first_repeat` on."""
    shape = core.instruction.shape
    start = stream.address - core.arena
    if _has_fused_repeats(shape):
        first_lane = first_repeat * shape.lane_count
        lane_count = min(shape.prefix_count - first_lane, repeat_count * shape.lane_count)
        set_run(span, start + (first_lane * stream.bits >> 3), lane_count * stream.bits >> 3)
    else:
        set_lane_span(span, shape, stream, start + first_repeat * stream.repeat_stride, repeat_count)


def _repeats_overlap(core: Core, source: OperandStream, source_repeat: int, first_repeat: int, count: int) -> bool:
    """Return whether `source_repeat` of `source` overlaps `count` repeats of the destination from `first_repeat` on."""
    source_span = core.instruction.scratch_spans[0]
    dst_span = core.instruction.scratch_spans[1]
    _set_span_to_repeats(core, source_span, source, source_repeat, 1)
    _set_span_to_repeats(core, dst_span, core.instruction.dst, first_repeat, count)
    return bounds_overlap(source_span, dst_span) and find_common_byte(source_span, dst_span) != INVALID_ADDRESS


def _classify_overlap(core: Core, source: OperandStream) -> int:
    """Return the fault for the overlap of `source` and the destination, or _NO_FAULT if the overlap is legal."""
    shape = core.instruction.shape
    dst = core.instruction.dst
    is_fused = _has_fused_repeats(shape)
    if is_fused and dst.address <= source.address and dst.bits <= source.bits:  # the writes stay behind the reads
        is_within_repeat = dst.bits == source.bits and source.address - dst.address < REPEAT_BYTES
        return Fault.PARTIAL_OVERLAP if is_within_repeat else _NO_FAULT
    lanes_per_block = shape.lane_count >> 3
    has_different_layout = dst.block_stride != source.block_stride and get_lane_end(shape) > lanes_per_block
    is_partial = dst.bits > source.bits and dst.address == source.address
    repeat_count = (shape.prefix_count + shape.lane_count - 1) // shape.lane_count if is_fused else shape.repeat_count
    for repeat in range(repeat_count):
        if repeat > 0 and _repeats_overlap(core, source, repeat, 0, repeat):
            return Fault.READ_AFTER_WRITE_OVERLAP
        distance = source.address - dst.address + repeat * (source.repeat_stride - dst.repeat_stride)
        if dst.bits == source.bits and (distance != 0 or has_different_layout):
            is_partial = is_partial or _repeats_overlap(core, source, repeat, repeat, 1)
    return Fault.PARTIAL_OVERLAP if is_partial else _NO_FAULT


@exported
def resolve_operand_overlap(core: Core, tensor: Operand, source: OperandStream, span_index: int) -> None:
    """Report an illegal overlap of the source with span `span_index` and the destination, which has the last span.

    The hardware reads all of a repeat before it writes. So if a repeat reads the results of an earlier one, the
    instruction runs repeat by repeat. Otherwise `source` is redirected to a copy in scratch space.
    """
    instruction = core.instruction
    span = instruction.spans[span_index]
    address = find_common_byte(span, instruction.spans[instruction.span_count - 1])
    if address == INVALID_ADDRESS:
        return
    fault = _classify_overlap(core, source)
    reads_results = fault == Fault.READ_AFTER_WRITE_OVERLAP
    if reads_results and core.variant.accumulates and (source.repeat_stride == 0 or instruction.dst.repeat_stride == 0):
        fault = _NO_FAULT if span_index == _SRC1_SPAN_INDEX else Fault.ACCUMULATION_IN_SRC0
    if fault != _NO_FAULT and core.is_checked:
        report_fault(core, fault, address, get_operand_offset(core, tensor), 0, 0)
    if reads_results:
        instruction.runs_by_repeat = 1
    else:
        copy_address = get_scratch_address(core, span_index)
        memmove(copy_address, source.address, span.end - span.start)
        if instruction.origin_id != 0:
            memmove(copy_address + SHADOW_OFFSET, source.address + SHADOW_OFFSET, span.end - span.start)
        source.address = copy_address
