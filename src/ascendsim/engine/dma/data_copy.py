"""DataCopy, and the strided copies that all other transfers are built on."""

from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.reports import report_fatal, report_fault
from ascendsim.engine.checker.shadow_memory import (
    begin_passes,
    end_passes,
    fill_shadow,
    get_pass_offset,
    get_uninitialized_byte_mask,
    register_origin,
)
from ascendsim.engine.checker.spans import FULL_BYTE_MASK, bounds_overlap, find_common_byte, repeat_span, set_run
from ascendsim.engine.checker.vector_clock import begin_instruction
from ascendsim.engine.memory.data_cache import check_cache_bypass
from ascendsim.engine.memory.global_memory import (
    are_blocks_initialized,
    check_global_access,
    detect_polling,
    enter_serial_phase,
    is_byte_initialized,
    is_workspace,
    mark_global_initialized,
    mark_global_uninitialized,
    record_global_access,
)
from ascendsim.engine.memory.local_memory import check_local_rows, report_uninitialized
from ascendsim.engine.state import (
    INVALID_ADDRESS,
    INVALID_INDEX,
    MEMORY_COUNT,
    POISON_BYTE,
    SHADOW_OFFSET,
    SHADOW_STATES_OFFSET,
    AccessType,
    Core,
)
from ascendsim.isa.data_copy import BIAS_BLOCK_BYTES, FIXBUF_BLOCK_BYTES, CopyRecord
from ascendsim.isa.enums import Register, TPosition
from ascendsim.isa.records import DATA_BLOCK_BYTES, Operand, Record
from ascendsim.jit.attributes import always_inline, cold, exported
from ascendsim.jit.primitives import (
    address_of,
    call_indirect,
    copy_block,
    count_ones,
    load8,
    load64,
    memmove,
    memset,
    prefetch,
    store8,
)

PREFETCH_BYTES = 2048
PREFETCH_ROWS = 8


@always_inline
def _copy_run(destination: int, source: int, size: int, dst_prefetch_offset: int, src_prefetch_offset: int) -> None:
    """Copy `size` bytes with prefetching. For a few KiB, the C library is several times slower on some CPUs."""
    if size < DATA_BLOCK_BYTES:
        memmove(destination, source, size)
        return
    for pair in range(size >> 6):
        prefetch(source + pair * 64 + src_prefetch_offset)
        prefetch(destination + pair * 64 + dst_prefetch_offset)
        copy_block(destination + pair * 64, source + pair * 64)
        copy_block(destination + pair * 64 + DATA_BLOCK_BYTES, source + pair * 64 + DATA_BLOCK_BYTES)
    if size & DATA_BLOCK_BYTES:
        copy_block(destination + (size & -64), source + (size & -64))
    if size & (DATA_BLOCK_BYTES - 1):
        copy_block(destination + size - DATA_BLOCK_BYTES, source + size - DATA_BLOCK_BYTES)


@exported
def copy_rows(destination: int, source: int, size: int, row_count: int, dst_stride: int, src_stride: int) -> None:
    """Copy `row_count` rows of `size` bytes between host addresses, without checks."""
    if dst_stride == size and src_stride == size:
        size *= row_count
        row_count = 1
    dst_prefetch_offset = PREFETCH_BYTES
    src_prefetch_offset = PREFETCH_BYTES
    if row_count > PREFETCH_ROWS and size < PREFETCH_BYTES:
        dst_prefetch_offset = PREFETCH_ROWS * dst_stride
        src_prefetch_offset = PREFETCH_ROWS * src_stride
    for row in range(row_count):
        _copy_run(
            destination + row * dst_stride, source + row * src_stride, size, dst_prefetch_offset, src_prefetch_offset
        )


@always_inline
def begin_copy(core: Core, record: Record) -> bool:
    """Begin the instruction on the pipe that connects its two memories. If none does, report that and return False."""
    memories = core.description.memories
    src_memory = memories[record.src0.position].hardware
    dst_memory = memories[record.dst.position].hardware
    pipe = core.description.copy_pipes[src_memory * MEMORY_COUNT + dst_memory]
    if pipe == INVALID_INDEX:
        operand = record.dst if record.dst.position == TPosition.MAX else record.src0
        if operand.position == TPosition.MAX:
            report_fatal(
                core, Fault.TENSOR_NOT_ALLOCATED, INVALID_ADDRESS, address_of(operand) - address_of(core), 0, 0
            )
        report_fatal(core, Fault.UNSUPPORTED_COPY_PATH, INVALID_ADDRESS, src_memory, dst_memory, 0)
        return False
    begin_instruction(core, pipe)
    return True


@always_inline
def reset_operands(core: Core) -> None:
    """Discard the operands checked so far, so that the instruction can make another transfer."""
    core.instruction.span_count = 0
    core.instruction.written_span_mask = 0
    core.instruction.origin_id = 0


@always_inline
def check_global_rows(core: Core, tensor: Operand, access_type: int, size: int, row_count: int, stride: int) -> int:
    """Check and log an access to rows of global memory. Return their offset in the allocation."""
    set_run(core.instruction.global_span, 0, size)
    repeat_span(core.instruction.global_span, row_count, stride)
    offset = check_global_access(core, tensor, access_type)
    if core.stopped == 0:
        if access_type == AccessType.READ:
            detect_polling(core, access_type)
        record_global_access(core, access_type)
        if core.checker.has_cached_lines:
            check_cache_bypass(core, access_type)
    return offset


@exported
@cold
def load_row_with_shadow(core: Core, destination: int, offset: int, size: int) -> None:
    """Copy a row that may have uninitialized bytes, or may extend into padding that has no host memory."""
    allocation = core.instruction.allocation
    backed_bytes = max(0, min(size, allocation.backed_size - offset))
    memmove(destination, allocation.start + offset, backed_bytes)
    memset(destination + backed_bytes, POISON_BYTE, size - backed_bytes)
    if core.is_checked:
        memset(destination + SHADOW_OFFSET, 0, size)
        if not are_blocks_initialized(allocation, offset, offset + size):
            for byte in range(max(0, allocation.initialized_end - offset), size):
                if not is_byte_initialized(allocation, offset + byte):
                    store8(destination + SHADOW_OFFSET, byte, 0xFF)
                    if core.instruction.origin_id == 0:
                        core.instruction.origin_id = register_origin(core, core.instruction.global_span.start)


@exported
def load_rows(
    core: Core, destination: int, src: Operand, size: int, row_count: int, dst_stride: int, src_stride: int
) -> None:
    """Copy rows from global memory to the local operand that was checked last."""
    offset = check_global_rows(core, src, AccessType.READ, size, row_count, src_stride)
    if core.stopped:
        return
    end = offset + core.instruction.global_span.end - core.instruction.global_span.start
    if end <= core.instruction.allocation.initialized_end or are_blocks_initialized(
        core.instruction.allocation, offset, end
    ):
        copy_rows(destination, src.address, size, row_count, dst_stride, src_stride)
        return
    if core.is_checked:
        fill_shadow(core, core.instruction.spans[core.instruction.span_count - 1])
    for row in range(row_count):
        load_row_with_shadow(core, destination + row * dst_stride, offset + row * src_stride, size)


@always_inline
def get_uninitialized_store_fault(core: Core, dst: Operand) -> int:
    """Return the fault for a copy of uninitialized bytes to `dst` in global memory."""
    return Fault.UNINITIALIZED_WORKSPACE_DATA if is_workspace(core, dst) else Fault.UNINITIALIZED_OUTPUT


@cold
def _report_uninitialized_store(
    core: Core, dst: Operand, source: int, size: int, row_count: int, dst_stride: int, src_stride: int
) -> None:
    """Report the uninitialized bytes in rows that are copied to global memory.

    Bytes that only complete a partly initialized block are hard to avoid, so they have a separate fault.
    """
    count = 0
    error_block = INVALID_INDEX
    tail_block = INVALID_INDEX
    offset = dst.address - core.instruction.allocation.start
    for row in range(row_count):
        start = source - core.arena + row * src_stride
        # Bytes beyond the size of the allocation are in its padding.
        row_bytes = min(size, core.instruction.allocation.size - offset - row * dst_stride)
        for block in range(start >> 5, (start + row_bytes + DATA_BLOCK_BYTES - 1) >> 5):
            if load8(core.arena + SHADOW_STATES_OFFSET, block) != 0:
                low = max(start - block * DATA_BLOCK_BYTES, 0)
                high = min(start + row_bytes - block * DATA_BLOCK_BYTES, DATA_BLOCK_BYTES)
                byte_mask = get_uninitialized_byte_mask(core, block) & ((1 << high) - (1 << low))
                count += count_ones(byte_mask)
                is_tail = high == DATA_BLOCK_BYTES and byte_mask & 1 == 0 and byte_mask != FULL_BYTE_MASK
                if byte_mask != 0 and is_tail and tail_block == INVALID_INDEX:
                    tail_block = block
                elif byte_mask != 0 and not is_tail and error_block == INVALID_INDEX:
                    error_block = block
    if error_block != INVALID_INDEX:
        report_uninitialized(core, get_uninitialized_store_fault(core, dst), error_block, count)
    elif tail_block != INVALID_INDEX:
        report_uninitialized(core, Fault.UNINITIALIZED_BLOCK_TAIL, tail_block, count)


@cold
def _propagate_shadow_to_global(
    core: Core, source: int, offset: int, size: int, row_count: int, dst_stride: int, src_stride: int
) -> None:
    """Mark the bytes that were copied from uninitialized ones as uninitialized in global memory.

    Kernels copy padded tiles through their workspace. The padding is an error only if it is used later.
    """
    allocation = core.instruction.allocation
    begin_passes(core)
    for row in range(row_count):
        shadow = source + SHADOW_OFFSET + row * src_stride
        start = offset + row * dst_stride
        backed_bytes = min(size, allocation.backed_size - start)
        for word in range((backed_bytes + 7) >> 3):
            if load64(shadow, word):
                for byte in range(8 * word, min(8 * word + 8, backed_bytes)):
                    if load8(shadow, byte):
                        mark_global_uninitialized(allocation, start + byte)


@always_inline
def has_global_shadow(core: Core, dst: Operand) -> bool:
    """Return whether uninitialized bytes are tracked at `dst`. That requires workspace that the host has not filled."""
    allocation = core.instruction.allocation
    return is_workspace(core, dst) and dst.address - allocation.start >= allocation.initialized_end


@exported
def store_rows(
    core: Core, dst: Operand, source: int, size: int, row_count: int, dst_stride: int, src_stride: int
) -> None:
    """Copy rows from the host address `source` to global memory, with the atomic operation if one is enabled."""
    atomic = core.state.registers[Register.ATOMIC] != 0
    if atomic:
        enter_serial_phase(core)
    offset = check_global_rows(
        core, dst, AccessType.ATOMIC if atomic else AccessType.WRITE, size, row_count, dst_stride
    )
    if core.stopped:
        return
    allocation = core.instruction.allocation
    end = offset + core.instruction.global_span.end - core.instruction.global_span.start
    is_tracked = (atomic or core.instruction.origin_id != 0) and has_global_shadow(core, dst)
    if core.instruction.origin_id != 0 and not is_tracked:
        _report_uninitialized_store(core, dst, source, size, row_count, dst_stride, src_stride)
    if not atomic and end <= allocation.initialized_end:
        copy_rows(dst.address, source, size, row_count, dst_stride, src_stride)
        return
    for row in range(row_count):
        start = offset + row * dst_stride
        backed_bytes = max(0, min(size, allocation.backed_size - start))
        if atomic:
            _apply_atomic(core, start, source + row * src_stride, backed_bytes, is_tracked)
        else:
            copy_rows(allocation.start + start, source + row * src_stride, backed_bytes, 1, 0, 0)
        if start + backed_bytes > allocation.initialized_end and not (atomic and is_tracked):
            mark_global_initialized(allocation, start, start + backed_bytes)
    if is_tracked and core.instruction.origin_id != 0:
        _propagate_shadow_to_global(core, source, offset, size, row_count, dst_stride, src_stride)


def _apply_atomic(core: Core, offset: int, source: int, size: int, is_tracked: bool) -> None:
    """Apply the atomic operation to `size` bytes at `offset` in the allocation."""
    allocation = core.instruction.allocation
    rows = core.instruction.loop_arguments
    if core.is_checked and not are_blocks_initialized(allocation, offset, offset + size):
        for byte in range(offset, min(offset + size, allocation.size)):
            if not is_byte_initialized(allocation, byte):
                if is_tracked:
                    mark_global_uninitialized(allocation, byte)
                    continue
                report_fault(
                    core, Fault.UNINITIALIZED_ATOMIC_DESTINATION, core.instruction.global_span.start, byte, 0, 0
                )
                break
    rows.dst = allocation.start + offset
    rows.a = allocation.start + offset
    rows.b = source
    rows.row_count = 1
    rows.element_count = size * 8 // core.state.atomic_bits
    call_indirect(core.state.atomic_loop, address_of(rows), 0)


@always_inline
def _get_unit_size(record: Record) -> int:
    """Return the unit of lengths and gaps in the destination's memory, in bytes."""
    position = record.dst.position
    return (
        BIAS_BLOCK_BYTES
        if position == TPosition.C2
        else FIXBUF_BLOCK_BYTES
        if position == TPosition.C2PIPE2GM
        else DATA_BLOCK_BYTES
    )


def _copy_local_rows(core: Core, record: Record, size: int, row_count: int, dst_stride: int, src_stride: int) -> None:
    """Copy rows between local memories, and report a destination that overlaps source bytes before they are read."""
    source = check_local_rows(core, record.src0, AccessType.READ, DATA_BLOCK_BYTES, size, row_count, src_stride)
    destination = check_local_rows(
        core, record.dst, AccessType.WRITE, _get_unit_size(record), size, row_count, dst_stride
    )
    if core.stopped:
        return
    src_span = core.instruction.spans[core.instruction.span_count - 2]
    dst_span = core.instruction.spans[core.instruction.span_count - 1]
    if (
        destination > source
        and bounds_overlap(src_span, dst_span)
        and find_common_byte(src_span, dst_span) != INVALID_ADDRESS
    ):
        report_fault(
            core, Fault.READ_AFTER_WRITE_OVERLAP, dst_span.start, address_of(record.src0) - address_of(core), 0, 0
        )
    pass_count = begin_passes(core)
    for pass_index in range(pass_count):
        shadow_offset = get_pass_offset(pass_index, pass_count)
        copy_rows(destination + shadow_offset, source + shadow_offset, size, row_count, dst_stride, src_stride)


@exported
def transfer_rows(core: Core, record: Record, size: int, row_count: int, dst_stride: int, src_stride: int) -> None:
    """Copy rows from src0 to dst, in any pair of memories, as part of the current instruction."""
    reset_operands(core)
    if size == 0 or row_count == 0 or core.stopped:
        return
    if record.src0.position == TPosition.GM:
        destination = check_local_rows(
            core, record.dst, AccessType.WRITE, DATA_BLOCK_BYTES, size, row_count, dst_stride
        )
        if core.stopped == 0:
            load_rows(core, destination, record.src0, size, row_count, dst_stride, src_stride)
    elif record.dst.position == TPosition.GM:
        source = check_local_rows(core, record.src0, AccessType.READ, DATA_BLOCK_BYTES, size, row_count, src_stride)
        if core.stopped == 0:
            store_rows(core, record.dst, source, size, row_count, dst_stride, src_stride)
        return
    else:
        _copy_local_rows(core, record, size, row_count, dst_stride, src_stride)
    if core.stopped == 0:
        end_passes(core)


@exported
def execute_element_copy(core: Core, record: CopyRecord) -> None:
    """Execute DataCopy with an element count, which is rounded down to whole data blocks."""
    size = record.length * core.variant.dst_bits >> 3
    if begin_copy(core, record):
        if size & (DATA_BLOCK_BYTES - 1) != 0 and core.is_checked:
            report_fault(
                core, Fault.SIZE_ROUNDED_DOWN, INVALID_ADDRESS, size, size & -DATA_BLOCK_BYTES, DATA_BLOCK_BYTES
            )
        transfer_rows(core, record, size & -DATA_BLOCK_BYTES, 1, 0, 0)


@exported
def execute_block_copy(core: Core, record: CopyRecord) -> None:
    """Execute DataCopy with DataCopyParams."""
    unit_bytes = _get_unit_size(record)
    size = record.length * unit_bytes
    if begin_copy(core, record):
        transfer_rows(
            core,
            record,
            size,
            record.rows,
            size + record.dst_gap * unit_bytes,
            size + record.src_gap * DATA_BLOCK_BYTES,
        )
