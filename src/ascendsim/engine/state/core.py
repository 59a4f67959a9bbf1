"""The state of one simulated core."""

from typing import Annotated

from ascendsim.engine.state.accesses import AccessHistory, Span, VectorClock
from ascendsim.engine.state.buffers import (
    MAX_POOL_COUNT,
    MAX_QUEUE_COUNT,
    MAX_STATIC_BUFFER_COUNT,
    Buffer,
    BufferPool,
    Queue,
)
from ascendsim.engine.state.cube import CubeState
from ascendsim.engine.state.data_cache import CACHE_LINE_COUNT, CacheLineState
from ascendsim.engine.state.description import MEMORY_COUNT, CoreDescription
from ascendsim.engine.state.dispatch_entries import Variant
from ascendsim.engine.state.flags import FLAG_COUNT, BlockedWait, EventFlag
from ascendsim.engine.state.launch import Allocation, BlockSummary, Launch
from ascendsim.engine.state.origins import MAX_ORIGIN_COUNT, Origin, UninitializedRead
from ascendsim.engine.state.reports import ReportList
from ascendsim.engine.state.vector import LaneShape, LoopArguments, OperandStream
from ascendsim.isa.enums import PIPE_COUNT, REGISTER_COUNT
from ascendsim.isa.records import RECORD_WORDS
from ascendsim.support.struct_layout import Array, Ref, Struct, define_layout

ALLOCATION_SLOT_COUNT = 64
MAX_SPAN_COUNT = 40
POLL_SLOT_COUNT = 509  # prime, so that evenly spaced addresses use different slots
RELEASE_CLOCK_COUNT = 32


@define_layout
class ArchitecturalState(Struct):
    """A core's registers, event flags and buffer allocator. Each block starts with all fields 0."""

    registers: Annotated[Array[int], REGISTER_COUNT]
    compare_mask: Annotated[Array[int], 4]  # two words, then their shadow
    atomic_loop: int  # the element loop of the current atomic operation
    atomic_bits: int  # its element width

    # Each of these holds a flag mask for each source pipe.
    flags_set: Annotated[Array[int], PIPE_COUNT]
    flags_awaited: Annotated[Array[int], PIPE_COUNT]  # their wait was issued before their set
    exempt_flags: Annotated[Array[int], PIPE_COUNT]  # the Matmul API's flags, which may still be set at exit
    flags_reserved: Annotated[Array[int], PIPE_COUNT]  # their event ID is allocated
    stalled_pipes: int  # a bit for each pipe that waits for a flag that is not set
    blocked_wait: BlockedWait  # the first such wait
    has_stalled_work: int  # an instruction was issued to a stalled pipe

    queue_count: int
    pool_count: int
    static_buffer_count: int
    is_pipe_open: int  # a TPipe exists
    pipe_pools: Annotated[Array[BufferPool], MEMORY_COUNT]  # the TPipe's pool in each memory


@define_layout
class CheckerState(Struct):
    """A core's vector clocks, and its tracking of uninitialized data. Each block starts with all fields 0."""

    issued: VectorClock  # the epoch of each pipe's latest instruction
    clocks: Annotated[Array[VectorClock], PIPE_COUNT]  # for each pipe, what happens before its next instruction
    scalar_epoch: int  # no clock distinguishes the scalar accesses after this epoch
    release_count: int  # of clocks released to other cores
    # For each slot of allocations, a bit for each log of the block that holds an access to one of them.
    global_log_masks: Annotated[Array[int], ALLOCATION_SLOT_COUNT]
    has_cached_lines: int
    has_invalidated: int  # the block has called DataCacheCleanAndInvalid

    poisoned_bytes: Annotated[Array[int], MEMORY_COUNT]  # the prefix of each memory that has been poisoned
    has_raw_pointer: int  # the kernel holds a raw pointer to a local memory
    compare_origin_id: int  # of the uninitialized bits in the compare mask
    origin_count: int
    uninitialized_read: UninitializedRead


@define_layout
class SchedulingState(Struct):
    """What the scheduler needs to serialize a core, and to detect polling. Each block starts with all fields 0."""

    is_serialized: int  # the core is in the serial phase, where no other core runs
    has_waited: int
    poll_count: int  # consecutive reads of global addresses that the block has read before
    poll_threshold: int  # the core yields when `poll_count` reaches this
    has_poll_addresses: int
    poll_access_type: int
    global_write_count: int


@define_layout
class InstructionState(Struct):
    """The working values of the current instruction. A handler sets each field before it reads it."""

    pipe: int
    shape: LaneShape
    loop_arguments: LoopArguments
    runs_by_repeat: int  # repeats depend on each other, so they execute one at a time
    dst: OperandStream
    a: OperandStream
    b: OperandStream
    c: OperandStream
    span_count: int
    written_span_mask: int  # a bit for each of `spans` that the instruction writes
    origin_id: int  # of the uninitialized bytes that the instruction reads, or 0
    global_span: Span  # the instruction's access to global memory
    allocation: Ref[Allocation]  # contains `global_span`
    scratch_spans: Annotated[Array[Span], 2]
    spans: Annotated[Array[Span], MAX_SPAN_COUNT]  # the instruction's accesses to local memories


@define_layout
class Core(Struct):
    """One simulated core.

    The order of the fields aligns the clocks to cache lines and keeps the first spans in the first page, because a
    store across two lines or pages is slow.
    """

    record: Annotated[Array[int], RECORD_WORDS]  # first, so that a core's address is also its record's
    launch: Ref[Launch]
    description: Ref[CoreDescription]
    block: Ref[BlockSummary]
    variant: Ref[Variant]  # of the current instruction
    arena: int  # a host address
    index: int  # of the current block in `launch.blocks`
    stopped: int
    is_checked: int
    checker: CheckerState
    instruction: InstructionState
    state: ArchitecturalState
    scheduling: SchedulingState

    # These are too large to clear for each block. Counts and bit masks say which entries are in use.
    history: AccessHistory  # of local memories
    reports: ReportList
    release_clocks: Annotated[Array[VectorClock], RELEASE_CLOCK_COUNT]  # a ring of the latest releases to other cores
    pools: Annotated[Array[BufferPool], MAX_POOL_COUNT]
    static_buffers: Annotated[Array[Buffer], MAX_STATIC_BUFFER_COUNT]  # a ring of the latest static tensors
    poll_addresses: Annotated[Array[int], POLL_SLOT_COUNT]  # a direct-mapped table of recently read global addresses
    origins: Annotated[Array[Origin], MAX_ORIGIN_COUNT]
    cube: CubeState
    flags: Annotated[Array[EventFlag], FLAG_COUNT]
    cache_lines: Annotated[Array[CacheLineState], CACHE_LINE_COUNT]
    queues: Annotated[Array[Queue], MAX_QUEUE_COUNT]
