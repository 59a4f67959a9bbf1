"""Scalar access to global memory, through a write-back data cache that is not coherent with other cores or copies.

The engine writes values through to memory, so raw pointers see them, and reports each value that the hardware's cache
would hide or lose. Lines are direct-mapped, and an evicted line counts as flushed. This can hide a fault but cannot
cause a false report.
"""

from ascendsim.engine.checker.access_history import record_access
from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.intra_core_races import (
    SCALAR_LOG_MASK,
    WRITE_LOG_MASK,
    check_cache_line_races,
    check_global_races,
    get_allocation_slot,
)
from ascendsim.engine.checker.reports import report_fatal, report_fault, report_related_fault
from ascendsim.engine.checker.spans import find_common_byte, set_run
from ascendsim.engine.checker.vector_clock import begin_instruction, release_clock
from ascendsim.engine.memory.global_memory import (
    check_global_access,
    detect_polling,
    enter_serial_phase,
    is_byte_initialized,
    locate_tensor,
    mark_global_initialized,
)
from ascendsim.engine.scalar.element_access import read_element, write_element
from ascendsim.engine.state import (
    ALLOCATION_SHIFT,
    CACHE_LINE_BYTES,
    CACHE_LINE_COUNT,
    INVALID_ADDRESS,
    AccessType,
    CacheLineState,
    Core,
)
from ascendsim.engine.state.data_cache import CACHE_LINE_SHIFT, get_line_end, get_line_start
from ascendsim.isa.enums import CacheLine, Pipe
from ascendsim.isa.records import Record
from ascendsim.isa.scalars import ElementRecord
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import address_of, leading_zeros, shift_right_logical, struct_at, trailing_zeros

_ALLOCATION_SKEW_LINES = 67  # maps equal offsets in different allocations to different slots


@always_inline
def _get_line_slot(core: Core, address: int) -> CacheLineState:
    """Return the slot to which the checker address `address` maps. It may hold another line."""
    line_number = (address >> CACHE_LINE_SHIFT) + (address >> ALLOCATION_SHIFT) * _ALLOCATION_SKEW_LINES
    return core.cache_lines[line_number & (CACHE_LINE_COUNT - 1)]


@always_inline
def _is_cached(core: Core, address: int) -> bool:
    return _get_line_slot(core, address).address == get_line_start(address)


@always_inline
def _make_line_byte_mask(start: int, end: int) -> int:
    """Return a bit for each byte of [start, end), by its offset in the cache line."""
    return shift_right_logical(-1, CACHE_LINE_BYTES - (end - start)) << (start & (CACHE_LINE_BYTES - 1))


@always_inline
def _load_line(core: Core, address: int) -> CacheLineState:
    """Return the line that contains `address`, and load it if it is not cached."""
    line = _get_line_slot(core, address)
    if line.address != get_line_start(address):
        line.address = get_line_start(address)
        line.dirty_mask = 0
        line.stale_mask = 0
        # After an invalidation, this load may be the one that ends a polling loop, and observe this round's writes.
        line.load_round = core.launch.round_index + (1 if core.checker.has_invalidated else 0)
        core.checker.has_cached_lines = 1
    return line


@always_inline
def _check_element_access(core: Core, record: ElementRecord, access_type: int) -> int:
    """Begin a scalar access, advance `record.dst` to the element, and return its offset in the allocation."""
    element_bytes = max(core.variant.dst_bits >> 3, 1)
    begin_instruction(core, Pipe.S)
    record.dst.address += record.index * core.variant.dst_bits >> 3
    set_run(core.instruction.global_span, 0, element_bytes)
    return check_global_access(core, record.dst, access_type)


@exported
def load_global_element(core: Core, record: ElementRecord) -> None:
    """Execute GlobalTensor's GetValue, or a read that bypasses the data cache."""
    offset = _check_element_access(core, record, AccessType.READ)
    if core.stopped:
        return
    span = core.instruction.global_span
    is_certain_miss = record.bypasses_cache or (core.checker.has_invalidated and not _is_cached(core, span.start))
    access_type = AccessType.UNCACHED_READ if is_certain_miss else AccessType.READ
    if core.is_checked:
        round_index = core.launch.round_index
        if not record.bypasses_cache:
            line = _load_line(core, span.start)
            byte_mask = _make_line_byte_mask(span.start, span.end)
            if line.stale_mask & byte_mask != 0:
                report_related_fault(core, Fault.STALE_READ_AFTER_COPY, span.start, line.copy_site, line.copy_op, 0)
            if line.load_round < round_index and line.dirty_mask & byte_mask == 0:
                access_type = AccessType.POSSIBLY_STALE_READ
                round_index = line.load_round
        check_global_races(core, span, access_type, round_index)
        allocation = core.instruction.allocation
        may_be_uninitialized = allocation.initialized_end <= offset < allocation.size  # padding has its own fault
        if may_be_uninitialized and not is_byte_initialized(allocation, offset) and not is_certain_miss:
            report_fault(core, Fault.UNINITIALIZED_SCALAR, span.start, 0, 0, 0)
    is_backed = offset + span.run_bytes <= core.instruction.allocation.backed_size
    record.value = read_element(record.dst.address, core.variant.dst_bits, record.index) if is_backed else -1
    detect_polling(core, access_type)


@always_inline
def _store_in_line(core: Core, record: ElementRecord) -> None:
    """Mark the bytes of the instruction's global span as dirty, and check the later writeback of their line."""
    span = core.instruction.global_span
    line_span = core.instruction.scratch_spans[0]
    set_run(line_span, get_line_start(span.start), CACHE_LINE_BYTES)
    check_cache_line_races(core, line_span)
    line = _load_line(core, span.start)
    byte_mask = _make_line_byte_mask(span.start, span.end)
    line.dirty_mask |= byte_mask
    line.stale_mask &= ~byte_mask
    line.store_site = record.site
    line.store_op = record.op
    if line.stale_mask != 0:
        report_related_fault(core, Fault.WRITEBACK_OVERWRITES_COPY, span.start, line.copy_site, line.copy_op, 0)


@exported
def store_global_element(core: Core, record: ElementRecord) -> None:
    """Execute GlobalTensor's SetValue, or a write that bypasses the data cache."""
    enter_serial_phase(core)
    access_type = AccessType.UNCACHED_STORE if record.bypasses_cache else AccessType.CACHED_STORE
    offset = _check_element_access(core, record, access_type)
    if core.stopped:
        return
    span = core.instruction.global_span
    if core.is_checked:
        if access_type == AccessType.CACHED_STORE:
            _store_in_line(core, record)
        check_global_races(core, span, access_type, core.launch.round_index)
        if access_type == AccessType.UNCACHED_STORE:
            release_clock(core, Pipe.S, core.block.flushed)
    allocation = core.instruction.allocation
    end = offset + span.run_bytes
    if end <= allocation.backed_size:
        write_element(record.dst.address, core.variant.dst_bits, record.index, record.value)
        if end > allocation.initialized_end:
            mark_global_initialized(allocation, offset, end)


def _flush_line(core: Core, line: CacheLineState) -> None:
    if line.dirty_mask != 0:
        release_clock(core, Pipe.S, core.block.flushed)
    line.address = 0
    line.dirty_mask = 0


@exported
def clean_and_invalidate(core: Core, record: Record) -> None:
    """Execute DataCacheCleanAndInvalid for one line or for the entire cache."""
    core.checker.has_invalidated = 1
    if record.mode != CacheLine.ENTIRE_DATA_CACHE:
        address = locate_tensor(core, record.dst)
        if address != INVALID_ADDRESS and _is_cached(core, address):
            _flush_line(core, _get_line_slot(core, address))
    elif core.checker.has_cached_lines:
        for index in range(CACHE_LINE_COUNT):
            _flush_line(core, core.cache_lines[index])


def _get_copied_byte_mask(core: Core, line: CacheLineState) -> int:
    """Return a bit for each byte of `line` that is in the instruction's global span."""
    probe = core.instruction.scratch_spans[0]
    byte_mask = 0
    set_run(probe, line.address, CACHE_LINE_BYTES)
    if find_common_byte(probe, core.instruction.global_span) != INVALID_ADDRESS:
        for byte_index in range(CACHE_LINE_BYTES):
            set_run(probe, line.address + byte_index, 1)
            if find_common_byte(probe, core.instruction.global_span) != INVALID_ADDRESS:
                byte_mask |= 1 << byte_index
    return byte_mask


@exported
def check_cache_bypass(core: Core, access_type: int) -> None:
    """Check a copy, which bypasses the data cache: a read misses dirty bytes, and a write makes cached bytes stale."""
    span = core.instruction.global_span
    is_read = access_type == AccessType.READ
    conflicting_logs = SCALAR_LOG_MASK & WRITE_LOG_MASK if is_read else SCALAR_LOG_MASK
    if core.checker.global_log_masks[get_allocation_slot(span.start)] & conflicting_logs == 0:
        return
    record = struct_at(Record, address_of(core))
    line_count = (get_line_end(span.end) - get_line_start(span.start)) >> CACHE_LINE_SHIFT
    for index in range(min(line_count, CACHE_LINE_COUNT)):
        line = _get_line_slot(core, span.start + index * CACHE_LINE_BYTES)
        if not span.start - CACHE_LINE_BYTES < line.address < span.end or (is_read and line.dirty_mask == 0):
            continue
        copied_mask = _get_copied_byte_mask(core, line)
        if is_read:
            if line.dirty_mask & copied_mask != 0:
                fault = Fault.COPY_READS_UNFLUSHED_STORE
                report_related_fault(core, fault, line.address, line.store_site, line.store_op, 0)
        elif copied_mask != 0:
            line.stale_mask |= copied_mask
            line.copy_site = record.site
            line.copy_op = record.op
            if line.dirty_mask != 0:
                fault = Fault.WRITEBACK_OVERWRITES_COPY
                report_related_fault(core, fault, line.address, line.store_site, line.store_op, 0)


@exported
def record_dirty_lines(core: Core) -> None:
    """Record the unflushed stores as writes that are still in progress after the core has signaled other cores."""
    record = struct_at(Record, address_of(core))
    signal_site = record.site
    signal_op = record.op
    span = core.instruction.global_span
    begin_instruction(core, Pipe.S)
    for index in range(CACHE_LINE_COUNT if core.checker.has_cached_lines else 0):
        line = core.cache_lines[index]
        if line.dirty_mask != 0:
            dirty_start = trailing_zeros(line.dirty_mask)
            dirty_end = CACHE_LINE_BYTES - leading_zeros(line.dirty_mask)
            set_run(span, line.address + dirty_start, dirty_end - dirty_start)
            record.site = line.store_site  # `record_access` attributes the access to the record
            record.op = line.store_op
            record_access(core, core.block.history, span, AccessType.UNFLUSHED_STORE, core.launch.round_index)
    record.site = signal_site
    record.op = signal_op


@exported
def get_declared_size(core: Core, record: Record) -> None:
    """Execute GlobalTensor's GetSize: return the number of elements up to the end that SetGlobalBuffer declared."""
    if record.dst.high == 0:
        report_fatal(core, Fault.TENSOR_SIZE_NOT_SET, INVALID_ADDRESS, 0, 0, 0)
    record.value = (record.dst.high - record.dst.address) * 8 // core.variant.dst_bits
