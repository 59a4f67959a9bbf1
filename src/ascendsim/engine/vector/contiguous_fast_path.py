"""The fast path for the most common elementwise call: a count of contiguous elements with no partial overlap.

It bypasses the setup of shapes and streams, which is much of the cost of a small call.
"""

from ascendsim.engine.checker.shadow_memory import (
    end_passes,
    fill_shadow,
    is_range_initialized,
    mark_initialized,
    update_shadow_states,
)
from ascendsim.engine.checker.spans import set_run
from ascendsim.engine.checker.vector_clock import begin_instruction
from ascendsim.engine.memory.local_memory import check_local_run
from ascendsim.engine.scalar.special_registers import reset_mask
from ascendsim.engine.state import SHADOW_OFFSET, AccessType, Core, Span
from ascendsim.isa.enums import Pipe, Register
from ascendsim.isa.records import MaskForm, Operand, VectorRecord
from ascendsim.jit.attributes import always_inline, cold
from ascendsim.jit.primitives import address_of, call_indirect

CHUNK_ELEMENTS = 256  # a whole number of data blocks for every element type


@always_inline
def _is_disjoint_or_identical(dst: Operand, dst_size: int, source: Operand, src_size: int) -> bool:
    distance = source.address - dst.address
    return distance >= dst_size or -distance >= src_size or (distance == 0 and src_size == dst_size)


@always_inline
def can_use_fast_path(core: Core, record: VectorRecord) -> bool:
    """Return whether the call has a count, and each source is disjoint from the destination or identical to it."""
    variant = core.variant
    if record.form != MaskForm.COUNT or not record.sets_mask or record.mask == 0:
        return False
    dst_size = record.mask * variant.dst_bits >> 3
    src_size = record.mask * variant.src_bits >> 3
    if variant.source_count > 0 and not _is_disjoint_or_identical(record.dst, dst_size, record.src0, src_size):
        return False
    return variant.source_count < 2 or _is_disjoint_or_identical(record.dst, dst_size, record.src1, src_size)


@always_inline
def _get_subspan(core: Core, operand_index: int, first: int, count: int) -> Span:
    """Return a temporary span for `count` elements of a checked operand, from element `first`."""
    bits = core.variant.src_bits if operand_index < core.variant.source_count else core.variant.dst_bits
    start = core.instruction.spans[operand_index].start + (first * bits >> 3)
    set_run(core.instruction.scratch_spans[0], start, count * bits >> 3)
    return core.instruction.scratch_spans[0]


def _count_initialized_prefix(core: Core, count: int) -> int:
    """Return how many leading elements are initialized in every operand that is read, in whole chunks."""
    for first in range(0, count - CHUNK_ELEMENTS, CHUNK_ELEMENTS):
        for operand_index in range(core.instruction.span_count - 1):
            span = _get_subspan(core, operand_index, first, CHUNK_ELEMENTS)
            if not is_range_initialized(core, span.start, span.end):
                return first
    return (count - 1) & -CHUNK_ELEMENTS


@cold
def _compute_with_shadow(core: Core, count: int) -> None:
    """Run both passes. Uninitialized bytes are usually at the end of a tile, so the shadow pass skips the start."""
    rows = core.instruction.loop_arguments
    variant = core.variant
    dst_index = core.instruction.span_count - 1
    first = _count_initialized_prefix(core, count)
    for operand_index in range(core.instruction.span_count):
        fill_shadow(core, _get_subspan(core, operand_index, first, count - first))
    destination = rows.dst
    a = rows.a
    b = rows.b
    scalar = rows.scalar
    rows.dst += SHADOW_OFFSET + (first * variant.dst_bits >> 3)
    rows.a += SHADOW_OFFSET + (first * variant.src_bits >> 3)
    rows.b += SHADOW_OFFSET + (first * variant.src_bits >> 3)
    rows.element_count = count - first
    rows.scalar = 0
    call_indirect(variant.shadow_loop, address_of(rows), 0)
    rows.dst = destination
    rows.a = a
    rows.b = b
    rows.element_count = count
    rows.scalar = scalar
    call_indirect(variant.element_loop, address_of(rows), 0)
    mark_initialized(core, _get_subspan(core, dst_index, 0, first))
    update_shadow_states(core, _get_subspan(core, dst_index, first, count - first), core.instruction.origin_id)


@always_inline
def run_fast_path(core: Core, record: VectorRecord) -> None:
    """Execute a call that qualifies for the fast path."""
    variant = core.variant
    rows = core.instruction.loop_arguments
    dst_size = record.mask * variant.dst_bits >> 3
    src_size = record.mask * variant.src_bits >> 3
    begin_instruction(core, Pipe.V)
    reset_mask(core)
    rows.a = check_local_run(core, record.src0, AccessType.READ, src_size) if variant.source_count > 0 else 0
    rows.b = check_local_run(core, record.src1, AccessType.READ, src_size) if variant.source_count > 1 else 0
    if variant.reads_dst:
        check_local_run(core, record.dst, AccessType.READ, dst_size)
    rows.dst = check_local_run(core, record.dst, AccessType.WRITE, dst_size)
    if core.stopped:
        return
    rows.row_count = 1
    rows.element_count = record.mask
    rows.index = 0
    rows.scalar = record.value
    rows.scale = core.state.registers[Register.DEQ_SCALE]
    if core.instruction.origin_id != 0:
        _compute_with_shadow(core, record.mask)
    else:
        call_indirect(variant.element_loop, address_of(rows), 0)
        end_passes(core)
