"""The state that all cores of a launch share."""

from enum import IntEnum
from typing import Annotated

from ascendsim.engine.state.accesses import AccessHistory, VectorClock
from ascendsim.engine.state.description import CoreDescription
from ascendsim.engine.state.dispatch_entries import DispatchEntry
from ascendsim.engine.state.reports import ReportList
from ascendsim.support.struct_layout import Array, Ref, Struct, define_layout

MAX_POLL_SITE_COUNT = 32


class HostRequest(IntEnum):
    """The reason why compiled code calls the runtime."""

    OPEN_ENTRY = 0  # the record's overload is executed for the first time
    LINK_VARIANT = 1  # the record's overload has no code for these types yet
    ENTER_SERIAL_PHASE = 2  # the result of the next operation depends on its order among cores
    POLL = 3  # the core repeatedly reads the same global addresses
    FORWARD_COPY = 4  # a vector core copies into TSCM, so its cube core must execute the copy


@define_layout
class Allocation(Struct):
    """An allocation in global memory, and which of its bytes are initialized. Sizes and offsets are in bytes."""

    start: int  # a host address
    size: int
    padded_size: int  # includes the device allocator's padding
    backed_size: int  # the part of `padded_size` that has host memory
    writable: int
    initialized_end: int  # all bytes before this offset are initialized; the two tables describe the rest
    initialized_blocks: int  # the address of a byte for each data block, which is 1 once all of it is initialized
    byte_states: int  # the address of a `global_memory.ByteState` for each byte
    is_modified: int  # by this launch
    read_low: int  # the launch read within [read_low, read_high)
    read_high: int
    write_low: int  # the launch wrote within [write_low, write_high)
    write_high: int


@define_layout
class BlockSummary(Struct):
    """The state of a block that other blocks are checked against. It outlives the block's execution on a core."""

    history: AccessHistory  # of global memory
    remote_clocks: Ref[Array[VectorClock]]  # for each block, the instructions that happen before this block's next
    compared: VectorClock  # accesses up to these epochs have been compared with those of other blocks
    issued: VectorClock
    flushed: VectorClock  # what had finished when the block last made a scalar store visible
    ended: int
    failed: int
    serial_round: int  # 1 plus the index of the round in which the block last entered the serial phase, or 0
    serial_epoch: int  # its scalar epoch at that point


@define_layout
class RecorderCallbacks(Struct):
    """The functions that a profiled launch calls, each with the core and one more argument. Otherwise all are 0."""

    on_instruction: int  # after each instruction, with its overload index
    on_local_access: int  # with the AccessType of the instruction's last span
    on_global_access: int  # with the AccessType of the instruction's `global_span`
    on_signal: int  # with the address of the clock that the core releases to other cores
    state: int  # the address of the recorder's own state


@define_layout
class Launch(Struct):
    """One kernel launch. The engine counts each core of a mixed kernel's block as a block of its own."""

    entries: Ref[Array[DispatchEntry]]
    host_callback: int  # takes (core, HostRequest)
    body: int  # the kernel; takes (core, closure)
    cube_body: int
    closure: int
    cubes_per_block: int
    vectors_per_block: int
    cube_description: Ref[CoreDescription]
    vector_description: Ref[CoreDescription]
    local_operands: Ref[Array[int]]  # `DispatchTable.local_operands` in a mixed kernel, otherwise 0
    blocks: Ref[Array[BlockSummary]]
    block_count: int
    allocations: Ref[Array[Allocation]]  # sorted by address
    allocation_count: int
    is_checked: int
    auto_sync: int
    workspace: int
    stopped: int
    round_index: int
    poll_site_count: int
    poll_sites: Annotated[Array[int], MAX_POLL_SITE_COUNT]  # the sites of the reads in polling loops
    next_block: int
    block_limit: int  # blocks from this index on have no cores yet
    reports: ReportList  # of faults across cores
    recorder: RecorderCallbacks
