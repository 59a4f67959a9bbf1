"""Checks every access to global memory, and tracks which of its bytes are initialized.

Bounds are checked even when the checker is off, so the engine never accesses host memory outside an allocation.
"""

from enum import IntEnum

from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.intra_core_races import check_global_races
from ascendsim.engine.checker.reports import get_operand_offset, report_fatal, report_fault
from ascendsim.engine.state import (
    INVALID_ADDRESS,
    INVALID_INDEX,
    POLL_SLOT_COUNT,
    AccessType,
    Allocation,
    Core,
    HostRequest,
    Launch,
)
from ascendsim.engine.state.addresses import DATA_BLOCK_SHIFT, POISON_WORD32, count_data_blocks, make_checker_address
from ascendsim.isa.enums import Pipe, Register
from ascendsim.isa.records import DATA_BLOCK_BYTES, Operand
from ascendsim.jit.attributes import always_inline, cold, exported
from ascendsim.jit.primitives import address_of, call_indirect, load8, load32, memset, store8

MAX_POLL_BYTES = 4096  # a larger read is never part of a polling loop
# A stray pointer is attributed to the preceding allocation if its offset is at most this multiple of the size.
_MAX_OVERRUN_FACTOR = 4


class ByteState(IntEnum):
    """An entry of `Allocation.byte_states`."""

    UNTRACKED = 0  # no instruction has written the byte
    INITIALIZED = 1
    UNINITIALIZED = 2  # an instruction has written uninitialized bits to the byte


@always_inline
def _find_allocation(launch: Launch, address: int) -> int:
    """Return the index of the last allocation that starts at or before the host `address`, or INVALID_INDEX."""
    low = 0
    count = launch.allocation_count
    while count > 1:
        half = count >> 1
        low = low + half if launch.allocations[low + half].start <= address else low
        count -= half
    return low if count > 0 and launch.allocations[low].start <= address else INVALID_INDEX


@always_inline
def _contains_pointer(launch: Launch, index: int, address: int) -> bool:
    """Return whether `address` is in, or just past the end of, the allocation that `_find_allocation` returned."""
    if index == INVALID_INDEX:
        return False
    return address - launch.allocations[index].start <= launch.allocations[index].padded_size


@exported
def locate_tensor(core: Core, tensor: Operand) -> int:
    """Set the instruction's `allocation` to that of `tensor`, and return its checker address or INVALID_ADDRESS.

    The allocation is the one to which the tensor was bound, so an index that reaches another one is still an overrun.
    """
    launch = core.launch
    index = _find_allocation(launch, tensor.low)
    if not _contains_pointer(launch, index, tensor.low):
        index_by_address = _find_allocation(launch, tensor.address)
        if _contains_pointer(launch, index_by_address, tensor.address):
            index = index_by_address
        if index == INVALID_INDEX:
            return INVALID_ADDRESS
        nearest = launch.allocations[index]
        if tensor.address - nearest.start > _MAX_OVERRUN_FACTOR * nearest.padded_size:
            return INVALID_ADDRESS
    core.instruction.allocation = launch.allocations[index]
    return make_checker_address(index, tensor.address - core.instruction.allocation.start)


@cold
def _report_invalid_access(core: Core, access_type: int, offset: int) -> None:
    """Report the instruction's global span, which starts at `offset` of its allocation, as read-only or outside it."""
    allocation = core.instruction.allocation
    span = core.instruction.global_span
    end = offset + span.end - span.start
    allocation_address = span.start - offset
    if access_type >= AccessType.WRITE and not allocation.writable:
        report_fatal(core, Fault.READ_ONLY_WRITE, allocation_address, 0, 0, 0)
    elif offset < 0 or end > allocation.padded_size:
        report_fatal(core, Fault.ALLOCATION_OVERRUN, allocation_address, offset, end, access_type)
    elif core.is_checked:
        report_fault(core, Fault.ALLOCATION_PADDING_ACCESS, allocation_address, offset, end, access_type)


@exported
def check_global_access(core: Core, tensor: Operand, access_type: int) -> int:
    """Check the bounds of the instruction's `global_span`, and return the offset of its start in the allocation.

    The caller sets the span relative to the start of `tensor`. On return, it holds checker addresses.
    """
    span = core.instruction.global_span
    tensor_address = locate_tensor(core, tensor)
    if tensor_address == INVALID_ADDRESS:
        fault = Fault.TENSOR_NOT_ALLOCATED if tensor.low == 0 else Fault.INVALID_GLOBAL_ADDRESS
        report_fatal(core, fault, INVALID_ADDRESS, get_operand_offset(core, tensor), tensor.address, 0)
        return 0
    allocation = core.instruction.allocation
    offset = tensor.address - allocation.start + span.start
    span.start += tensor_address
    span.end += tensor_address
    is_write = access_type >= AccessType.WRITE
    if offset < 0 or offset + span.end - span.start > allocation.size or (is_write and not allocation.writable):
        _report_invalid_access(core, access_type, offset)
    if is_write:
        core.scheduling.global_write_count += 1
        core.scheduling.poll_count = 0
        if not allocation.is_modified:  # host threads share this field, so avoid a store
            allocation.is_modified = 1
    return offset


@exported
def enter_serial_phase(core: Core) -> None:
    """Wait until this core runs alone, after all cores of lower index, so that results do not depend on threads."""
    if not core.scheduling.is_serialized and core.launch.block_count > 1:
        call_indirect(core.launch.host_callback, address_of(core), HostRequest.ENTER_SERIAL_PHASE)
        core.scheduling.is_serialized = 1
        core.scheduling.has_waited = 1
        core.checker.scalar_epoch = core.checker.issued.epochs[Pipe.S]
        core.block.serial_epoch = core.checker.scalar_epoch
        core.block.serial_round = core.launch.round_index + 1
        core.stopped |= core.launch.stopped


@always_inline
def detect_polling(core: Core, access_type: int) -> None:
    """Count the current read of global memory, and yield to other cores if this core only rereads addresses."""
    scheduling = core.scheduling
    address = core.instruction.global_span.start
    if core.instruction.global_span.end - address > MAX_POLL_BYTES:
        scheduling.poll_count = 0
    elif core.poll_addresses[address % POLL_SLOT_COUNT] != address:
        core.poll_addresses[address % POLL_SLOT_COUNT] = address
        scheduling.has_poll_addresses = 1
        scheduling.poll_count = 0
    else:
        scheduling.poll_count += 1
        if scheduling.poll_count >= scheduling.poll_threshold:
            scheduling.poll_access_type = access_type
            call_indirect(core.launch.host_callback, address_of(core), HostRequest.POLL)
            scheduling.is_serialized = 0
            scheduling.has_waited = 1


@always_inline
def record_global_access(core: Core, access_type: int) -> None:
    """If the checker is on, check the instruction's `global_span` for races and record it."""
    if core.is_checked:
        check_global_races(core, core.instruction.global_span, access_type, core.launch.round_index)


@exported
def is_workspace(core: Core, tensor: Operand) -> bool:
    """Return whether `tensor` starts at or after the kernel's workspace, in the same allocation."""
    workspace = core.state.registers[Register.WORKSPACE]
    if locate_tensor(core, tensor) == INVALID_ADDRESS:
        return False
    return core.instruction.allocation.start <= workspace <= tensor.address


@exported
def mark_global_initialized(allocation: Allocation, low: int, high: int) -> None:
    """Mark the offsets [low, high) as initialized. It only stores constants, so concurrent calls are safe."""
    low = max(low, allocation.initialized_end)
    high = min(high, allocation.backed_size)
    first_whole_block = count_data_blocks(low)
    end_whole_block = high >> DATA_BLOCK_SHIFT
    if first_whole_block < end_whole_block:
        memset(allocation.initialized_blocks + first_whole_block, 1, end_whole_block - first_whole_block)
    for offset in range(low, min(high, first_whole_block * DATA_BLOCK_BYTES)):
        store8(allocation.byte_states, offset, ByteState.INITIALIZED)
    for offset in range(max(low, end_whole_block * DATA_BLOCK_BYTES), high):
        store8(allocation.byte_states, offset, ByteState.INITIALIZED)


@always_inline
def mark_global_uninitialized(allocation: Allocation, offset: int) -> None:
    """Record that uninitialized bits were written to the byte at `offset`."""
    block = offset >> DATA_BLOCK_SHIFT
    if load8(allocation.initialized_blocks, block):
        memset(allocation.byte_states + block * DATA_BLOCK_BYTES, ByteState.INITIALIZED, DATA_BLOCK_BYTES)
        store8(allocation.initialized_blocks, block, 0)
    store8(allocation.byte_states, offset, ByteState.UNINITIALIZED)


@exported
def is_byte_initialized(allocation: Allocation, offset: int) -> bool:
    """Return whether the byte at `offset` of `allocation` is initialized."""
    if offset < allocation.initialized_end or offset >= allocation.backed_size:
        return offset < allocation.initialized_end
    if load8(allocation.initialized_blocks, offset >> DATA_BLOCK_SHIFT):
        return True
    if load8(allocation.byte_states, offset) == ByteState.INITIALIZED:
        return True
    # A write through a raw pointer leaves a 32-bit word whose bytes are all untracked, and that is no longer poison.
    word_index = offset >> 2
    return load32(allocation.byte_states, word_index) == 0 and load32(allocation.start, word_index) != POISON_WORD32


@exported
def are_blocks_initialized(allocation: Allocation, low: int, high: int) -> bool:
    """Return True if the offsets [low, high) are in fully initialized data blocks.

    This is a fast test. If it returns False, `is_byte_initialized` can still be True for each byte.
    """
    if high <= allocation.initialized_end or high > allocation.backed_size:
        return high <= allocation.initialized_end
    combined_states = 1
    for block in range(max(low, allocation.initialized_end) >> DATA_BLOCK_SHIFT, count_data_blocks(high)):
        combined_states &= load8(allocation.initialized_blocks, block)
    return combined_states != 0


@exported
def zero_uninitialized_bytes(allocation: Allocation, low: int, high: int, copy_address: int) -> int:
    """Count the uninitialized bytes in [low, high). Zero them in the range's copy at `copy_address`, unless it is 0."""
    count = 0
    for block in range(max(low, allocation.initialized_end) >> DATA_BLOCK_SHIFT, count_data_blocks(high)):
        if not load8(allocation.initialized_blocks, block):
            for offset in range(max(low, block * DATA_BLOCK_BYTES), min(high, (block + 1) * DATA_BLOCK_BYTES)):
                if not is_byte_initialized(allocation, offset):
                    count += 1
                    if copy_address:
                        store8(copy_address, offset - low, 0)
    return count
