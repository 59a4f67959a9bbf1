"""Checks every access to a local memory for alignment, bounds, races and uninitialized bytes."""

from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.intra_core_races import check_local_races
from ascendsim.engine.checker.reports import (
    find_buffer,
    get_operand_offset,
    report_fatal,
    report_fault,
    report_related_fault,
)
from ascendsim.engine.checker.shadow_memory import (
    find_uninitialized_block,
    get_origin_id,
    get_shadow_state,
    is_range_initialized,
    poison_range,
)
from ascendsim.engine.checker.spans import bounds_overlap, find_common_byte, repeat_span, set_run
from ascendsim.engine.state import (
    INVALID_ADDRESS,
    INVALID_INDEX,
    MAX_ORIGIN_COUNT,
    AccessType,
    Core,
    LocalMemory,
    Report,
    Span,
)
from ascendsim.isa.enums import Hardware, Pipe, TPosition
from ascendsim.isa.records import DATA_BLOCK_BYTES, REPEAT_BYTES, Operand
from ascendsim.jit.attributes import always_inline, cold, exported

_POISON_CHUNK_BYTES = 4096


@always_inline
def get_next_span(core: Core) -> Span:
    """Return the span of the instruction's next operand. The caller sets it to offsets in the operand's memory."""
    return core.instruction.spans[core.instruction.span_count]


@exported
def extend_poison(core: Core, memory: LocalMemory, end: int) -> None:
    """Poison `memory` at least up to offset `end`. This is done on demand, because most kernels use a small part."""
    poisoned_end = core.checker.poisoned_bytes[memory.hardware]
    if end > poisoned_end:
        end = min((end + _POISON_CHUNK_BYTES - 1) & -_POISON_CHUNK_BYTES, memory.size)
        poison_range(core, memory.base + poisoned_end, memory.base + end)
        core.checker.poisoned_bytes[memory.hardware] = end


@always_inline
def _is_inaccessible_from_pipe(core: Core, memory: LocalMemory) -> bool:
    return core.instruction.pipe == Pipe.V and memory.hardware != Hardware.UB


def _set_current_access(report: Report, span: Span, access_type: int) -> None:
    report.current_access.span = span
    report.current_access.access_type = access_type


def _report_buffer_overrun(core: Core, tensor: Operand, span: Span, access_type: int) -> None:
    """Report that `span` leaves the buffer of `tensor`, and name the buffer that it reaches."""
    base = core.description.memories[tensor.position].base
    # Vector instructions process whole repeats, and kernels rely on being able to read the rest of the last one.
    is_vector_read = access_type == AccessType.READ and core.instruction.pipe == Pipe.V
    is_tolerated = is_vector_read and tensor.low <= span.start < tensor.high and span.end - tensor.high < REPEAT_BYTES
    fault = Fault.REPEAT_OVERREAD if is_tolerated else Fault.BUFFER_OVERRUN
    operand_offset = get_operand_offset(core, tensor)
    report = report_fault(core, fault, base + tensor.low, operand_offset, tensor.low, tensor.high - tensor.low)
    _set_current_access(report, span, access_type)
    first_outside_offset = span.start if span.start < tensor.low else max(span.start, tensor.high)
    report.related_buffer = find_buffer(core, base + first_outside_offset)
    if report.related_buffer.size == 0:
        report.related_buffer = find_buffer(core, base + span.end - 1)


@cold
def _report_invalid_access(core: Core, tensor: Operand, span: Span, access_type: int, alignment: int) -> None:
    """Report the first rule that the access to `span` violates."""
    memory = core.description.memories[tensor.position]
    buffer_address = memory.base + tensor.low
    operand_offset = get_operand_offset(core, tensor)
    if tensor.position == TPosition.MAX:
        report_fatal(core, Fault.TENSOR_NOT_ALLOCATED, INVALID_ADDRESS, operand_offset, 0, 0)
    elif memory.size == 0 or _is_inaccessible_from_pipe(core, memory):
        report_fatal(core, Fault.INACCESSIBLE_MEMORY, INVALID_ADDRESS, operand_offset, memory.hardware, 0)
    elif span.start & (alignment - 1) != 0:
        report_fatal(core, Fault.MISALIGNED_ADDRESS, buffer_address, operand_offset, span.start - tensor.low, alignment)
    elif span.start < 0 or span.end > memory.size:
        report = report_fatal(core, Fault.LOCAL_MEMORY_OVERRUN, buffer_address, operand_offset, tensor.low, memory.size)
        _set_current_access(report, span, access_type)
    elif core.is_checked:
        _report_buffer_overrun(core, tensor, span, access_type)


@exported
def check_local_access(core: Core, tensor: Operand, access_type: int, alignment: int) -> int:
    """Check the access to `tensor` that the caller has set in `get_next_span`, and add it to the instruction's spans.

    `alignment` is in bytes. Return the host address of the span's start, or 0 if the core has stopped. On return, the
    span holds arena offsets.
    """
    instruction = core.instruction
    span = get_next_span(core)
    memory = core.description.memories[tensor.position]
    is_in_bounds = tensor.low <= span.start and span.end <= min(tensor.high, memory.size)
    if not is_in_bounds or span.start & (alignment - 1) != 0 or _is_inaccessible_from_pipe(core, memory):
        _report_invalid_access(core, tensor, span, access_type, alignment)
    if core.stopped:
        return 0
    if span.end > core.checker.poisoned_bytes[memory.hardware]:
        extend_poison(core, memory, span.end)
    span.start += memory.base
    span.end += memory.base
    is_write = access_type >= AccessType.WRITE
    if is_write:
        instruction.written_span_mask |= 1 << instruction.span_count
    instruction.span_count += 1
    if core.is_checked:
        check_local_races(core, span, access_type)
        if not is_write and instruction.origin_id == 0 and not is_range_initialized(core, span.start, span.end):
            instruction.origin_id = get_origin_id(core, span)
    return core.arena + span.start


@always_inline
def check_local_rows(
    core: Core, tensor: Operand, access_type: int, alignment: int, row_bytes: int, row_count: int, row_stride: int
) -> int:
    """Call `check_local_access` for `row_count` rows that are `row_stride` bytes apart, from the start of `tensor`."""
    span = get_next_span(core)
    set_run(span, tensor.address, row_bytes)
    repeat_span(span, row_count, row_stride)
    return check_local_access(core, tensor, access_type, alignment)


@always_inline
def check_local_run(core: Core, tensor: Operand, access_type: int, size: int) -> int:
    """Call `check_local_access` for `size` bytes from the start of `tensor`, which must be aligned to a data block."""
    set_run(get_next_span(core), tensor.address, size)
    return check_local_access(core, tensor, access_type, DATA_BLOCK_BYTES)


@exported
def report_uninitialized(core: Core, fault: int, block: int, byte_count: int) -> None:
    """Report the use of uninitialized bytes of data block `block`, with their origin if they have one."""
    state = get_shadow_state(core, block)
    if state <= MAX_ORIGIN_COUNT:
        origin = core.origins[state - 1]
        report = report_related_fault(core, fault, block * DATA_BLOCK_BYTES, origin.site, origin.op, byte_count)
        report.origin_address = origin.address
        report.related_buffer = find_buffer(core, origin.address)
    else:
        report_fault(core, fault, block * DATA_BLOCK_BYTES, byte_count, 0, 0)


@exported
def require_initialized(core: Core, fault: int) -> None:
    """Report `fault` if the instruction's last span, which holds addresses or control values, is uninitialized."""
    if core.instruction.origin_id != 0:
        block = find_uninitialized_block(core, core.instruction.spans[core.instruction.span_count - 1])
        if block != INVALID_INDEX:
            report_uninitialized(core, fault, block, 0)
            if fault == Fault.UNINITIALIZED_ADDRESS:
                core.stopped = 1


@exported
def forbid_overlap(core: Core) -> None:
    """Stop the core if the last span overlaps an earlier span of an instruction that cannot operate in place."""
    if core.stopped == 0:
        last_span = core.instruction.spans[core.instruction.span_count - 1]
        for index in range(core.instruction.span_count - 1):
            span = core.instruction.spans[index]
            address = find_common_byte(span, last_span) if bounds_overlap(span, last_span) else INVALID_ADDRESS
            if address != INVALID_ADDRESS:
                report_fatal(core, Fault.FORBIDDEN_OVERLAP, address, 0, 0, 0)
