"""The engine's entry points: executes one instruction, and starts, pauses and finishes a block on a core."""

import ctypes

from ascendsim.engine.checker.access_history import shrink_global_logs
from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.reports import report_fatal
from ascendsim.engine.checker.vector_clock import acquire_clock
from ascendsim.engine.memory.buffer_allocator import drain_all_queues
from ascendsim.engine.scalar.special_registers import reset_mask
from ascendsim.engine.state import (
    CACHE_LINE_COUNT,
    INVALID_ADDRESS,
    LOG_COUNT,
    POLL_SLOT_COUNT,
    ArchitecturalState,
    CacheLineState,
    CheckerState,
    Core,
    CubeState,
    HostRequest,
    Launch,
    SchedulingState,
)
from ascendsim.engine.sync.event_flags import drain_all_pipes, report_flags_set_at_exit
from ascendsim.engine.variants import get_variant_index
from ascendsim.isa.enums import Pipe, Register, TPosition
from ascendsim.isa.records import Operand, Record
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import (
    PyLong_AsLong,
    PyLong_FromLong,
    address_of,
    array_at,
    call_indirect,
    fetch_and_increment,
    memset,
    struct_at,
)
from ascendsim.support.struct_layout import WORD_BYTES

INITIAL_POLL_THRESHOLD = 64
_OPERAND_COUNT = 4
_DST_OPERAND_BIT = 1
_NEXT_BLOCK_OFFSET = Launch.members["next_block"].offset
_ARCHITECTURAL_STATE_BYTES = ctypes.sizeof(ArchitecturalState)
_CHECKER_STATE_BYTES = ctypes.sizeof(CheckerState)
_SCHEDULING_STATE_BYTES = ctypes.sizeof(SchedulingState)
_CUBE_STATE_BYTES = ctypes.sizeof(CubeState)
_POLL_TABLE_BYTES = POLL_SLOT_COUNT * WORD_BYTES
_DATA_CACHE_STATE_BYTES = CACHE_LINE_COUNT * ctypes.sizeof(CacheLineState)


def _is_for_other_core_type(core: Core, record: Record) -> bool:
    """Return whether all local operands of `record` are in memories of the other core type of a mixed kernel."""
    operand_mask = core.launch.local_operands[record.op]
    memories = core.description.memories
    for index in range(_OPERAND_COUNT):
        position = array_at(Operand, address_of(record.dst))[index].position
        if operand_mask >> index & 1 and (position == TPosition.MAX or memories[position].size > 0):
            return False
    return operand_mask != 0


@exported
def execute_instruction(core: Core) -> int:
    """Execute the record of `core`. Return 0 if the kernel may continue."""
    record = struct_at(Record, address_of(core))
    launch = core.launch
    if address_of(launch.local_operands) != 0 and _is_for_other_core_type(core, record):
        if launch.local_operands[record.op] & _DST_OPERAND_BIT and record.dst.position == TPosition.TSCM:
            call_indirect(launch.host_callback, address_of(core), HostRequest.FORWARD_COPY)
        record.value = 0
        return core.stopped | launch.stopped
    op = record.op  # the handler of a traced call overwrites the record
    entry = launch.entries[op]
    if address_of(entry.variants) == 0:
        call_indirect(launch.host_callback, address_of(core), HostRequest.OPEN_ENTRY)
    for index in range(entry.limit_count):
        limit = entry.limits[index]
        value = core.record[limit.word_index]
        if not limit.minimum <= value <= limit.maximum:
            report_fatal(core, Fault.PARAMETER_OUT_OF_RANGE, INVALID_ADDRESS, limit.word_index, value, 0)
            return core.stopped
    if core.stopped == 0:
        variant = entry.variants[get_variant_index(entry, record, core.state.registers[Register.SATURATION])]
        if variant.handler == 0:
            call_indirect(launch.host_callback, address_of(core), HostRequest.LINK_VARIANT)
        if core.stopped == 0:
            core.variant = variant
            call_indirect(variant.handler, address_of(core), address_of(core))
            if launch.recorder.on_instruction:
                call_indirect(launch.recorder.on_instruction, address_of(core), op)
    return core.stopped | launch.stopped


@exported
def execute_for_python(module: int, core_address: int) -> int:
    """Call `execute_instruction` as a function of Python's C API. The parameters and the result are objects."""
    return PyLong_FromLong(execute_instruction(struct_at(Core, PyLong_AsLong(core_address))))


@always_inline
def _assign_core_type(core: Core) -> None:
    """Set the description and the identity registers of `core` from its index. In a block, cube cores come first."""
    launch = core.launch
    registers = core.state.registers
    cores_per_block = launch.cubes_per_block + launch.vectors_per_block
    block_index = core.index // cores_per_block
    index_in_block = core.index % cores_per_block
    registers[Register.BLOCK_COUNT] = launch.block_count // cores_per_block
    if index_in_block < launch.cubes_per_block:
        core.description = launch.cube_description
        registers[Register.IS_CUBE] = 1
        registers[Register.BLOCK_INDEX] = block_index
        registers[Register.SUB_BLOCK_COUNT] = 1
        memset(address_of(core.cube), 0, _CUBE_STATE_BYTES)
    else:
        sub_block_index = index_in_block - launch.cubes_per_block
        core.description = launch.vector_description
        registers[Register.SUB_BLOCK_INDEX] = sub_block_index
        registers[Register.SUB_BLOCK_COUNT] = launch.vectors_per_block
        registers[Register.BLOCK_INDEX] = block_index * launch.vectors_per_block + sub_block_index


@always_inline
def _reset_core(core: Core) -> None:
    """Clear the state that the previous block left on `core`. Its reports are kept."""
    if core.scheduling.has_poll_addresses:
        memset(address_of(core.poll_addresses), 0, _POLL_TABLE_BYTES)
    if core.checker.has_cached_lines:
        memset(address_of(core.cache_lines), 0, _DATA_CACHE_STATE_BYTES)
    memset(address_of(core.state), 0, _ARCHITECTURAL_STATE_BYTES)
    memset(address_of(core.checker), 0, _CHECKER_STATE_BYTES)
    memset(address_of(core.scheduling), 0, _SCHEDULING_STATE_BYTES)
    core.stopped = 0
    core.instruction.pipe = Pipe.S
    core.history.log_mask = 0
    for log_index in range(LOG_COUNT):
        core.history.logs[log_index].count = 0


@exported
def start_block(core: Core) -> bool:
    """Assign the launch's next block to `core`. Return False if no block can start."""
    launch = core.launch
    index = fetch_and_increment(address_of(launch) + _NEXT_BLOCK_OFFSET)
    if index >= launch.block_limit or launch.stopped:
        return False
    _reset_core(core)
    core.index = index
    core.block = launch.blocks[index]
    core.is_checked = launch.is_checked
    core.scheduling.poll_threshold = INITIAL_POLL_THRESHOLD
    core.state.registers[Register.WORKSPACE] = launch.workspace
    _assign_core_type(core)
    reset_mask(core)
    return True


@exported
def pause_block(core: Core) -> None:
    """Publish the block's epochs before it waits, so that its accesses can be compared with those of other blocks."""
    core.block.issued = core.checker.issued
    core.checker.scalar_epoch = core.checker.issued.epochs[Pipe.S]


@exported
def acquire_remote_clock(core: Core) -> None:
    """After a wait, acquire the part of the block's own clock that came back with the signals of other blocks.

    A signal that responds to one of this core's signals proves that the instructions before the latter have finished.
    """
    acquire_clock(core, Pipe.S, core.block.remote_clocks[core.index])


@exported
def finish_block(core: Core) -> None:
    """End the current block: wait for its queues and pipes, report flags that are still set, and publish its state."""
    if core.stopped == 0 and core.launch.stopped == 0:
        drain_all_queues(core)
        drain_all_pipes(core)
        if core.is_checked and core.stopped == 0:
            report_flags_set_at_exit(core)
    core.block.ended = 1
    core.block.failed = core.stopped
    pause_block(core)
    shrink_global_logs(core)


@exported
def run_blocks(core: Core) -> None:
    """Run blocks of a compiled kernel on `core`, until none remains or a block has waited for another core."""
    while start_block(core):
        body = core.launch.cube_body if core.state.registers[Register.IS_CUBE] else core.launch.body
        call_indirect(body, address_of(core), core.launch.closure)
        finish_block(core)
        if core.scheduling.has_waited:
            return
