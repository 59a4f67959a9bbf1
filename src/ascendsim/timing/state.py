"""The structs of the recorder and of the replay. Times in the replay are in ticks, a fixed fraction of a cycle."""

from enum import IntEnum
from typing import Annotated

from ascendsim.engine.state import CACHE_LINE_COUNT, MAX_SYNCED_BLOCK_COUNT, MEMORY_COUNT, Span, VectorClock
from ascendsim.isa.enums import PIPE_COUNT
from ascendsim.support.struct_layout import Array, Ref, Struct, define_layout
from ascendsim.timing.events import MAX_WAIT_DISTANCE, Event

TICKS_PER_CYCLE = 1024
NEVER = 1 << 55  # a time that is not yet known
CORE_INDEX_BITS = 7
MAX_PHYSICAL_CORE_COUNT = 1 << CORE_INDEX_BITS
QUEUE_SLOT_COUNT = MAX_WAIT_DISTANCE + 1
PATTERN_CACHE_SIZE = 1 << 12
EVENTS_PER_PAGE = 4096  # the unit in which cores count their events against the launch's limit
MAX_SITE_COUNT = 1 << 15
L2_LINE_BYTES = 512


class CostClass(IntEnum):
    """The groups of `OpClass` that the recorder distinguishes."""

    DEFAULT = 0
    ELEMENT_ACCESS = 1  # GetValue or SetValue
    CACHE_HINT = 2  # SetL2CacheHint
    FORMAT_COPY = 3  # a copy between the ND and NZ formats
    VECTOR_MOVE = 4  # a vector instruction that does no arithmetic
    SCALAR_DELAY = 5  # takes only scalar time


@define_layout
class InstructionCost(Struct):
    """The cost of one overload."""

    cost_class: int  # a CostClass
    scalar_cycles: int
    narrow_repeat_cycles: int  # for elements of up to 16 bits
    wide_repeat_cycles: int
    has_mask: int  # its record is a VectorRecord, which gives the repeat count
    banked_source_count: int  # how many of src0 and src1 are read with block and repeat strides
    banked_result_count: int


@define_layout
class TimingParameters(Struct):
    """A chip's costs at one clock frequency. `chips/timings/` documents them. Latencies are in ticks."""

    instruction_costs: Ref[Array[InstructionCost]]  # by overload index
    queue_depth: int
    scalar_miss_cycles: int
    vector_call_cycles: int
    mmad_call_cycles: int
    load_call_cycles: int
    bank_group_mask: int  # the number of bank groups of UB, minus 1
    bank_shift: int  # from an address to its bank within a group
    local_bytes_per_cycle: Annotated[Array[int], MEMORY_COUNT]

    read_write_conflict_ticks: int
    signal_ticks: int
    min_copy_ticks: int
    min_format_row_ticks: int
    miss_ticks: int
    far_miss_ticks: int
    l2_conflict_ticks_per_cycle: int
    l1_sharing_ticks_per_cycle: int
    read_hit_latency: int
    read_miss_latency: int
    loaded_latency: int
    load_window_ticks: int
    write_latency: int
    core_ticks_per_kib: int
    fixpipe_ticks_per_kib: int
    l2_ticks_per_kib: int
    hbm_ticks_per_kib: int

    write_back_bytes: int
    bypass_row_bytes: int
    same_line_bytes: int
    far_pitch_bytes: int
    l2_conflict_pitch_bytes: int
    pattern_cache: Annotated[Array[int], PATTERN_CACHE_SIZE]  # see `banks`


@define_layout
class RecordingExtension(Struct):
    """The large parts of a recording's state that few kernels need. They are allocated on first use."""

    awaited_signals: Annotated[
        Array[int], MAX_SYNCED_BLOCK_COUNT
    ]  # for each other core, its latest signal that this one awaited
    cached_lines: Annotated[Array[int], CACHE_LINE_COUNT]  # the tags of the scalar unit's data cache


@define_layout
class CoreTotals(Struct):
    """The statistics of one core of one block."""

    start: int
    end: int
    busy_ticks: Annotated[Array[int], PIPE_COUNT]
    read_bytes: int
    written_bytes: int
    hit_count: int
    miss_count: int
    copy_count: int
    operation_count: int
    conflict_cycles: int


@define_layout
class Recording(Struct):
    """The events of one core of one block, and the recorder's state for it."""

    totals: CoreTotals
    events: Ref[Array[Event]]
    event_count: int
    capacity: int
    extension: Ref[RecordingExtension]
    scalar_cycles: int  # since the last event
    round: int  # the last scheduler round whose signals are recorded
    bypass_mask: int  # a bit for the hashed pointer of each tensor that bypasses L2
    local_written_bytes: int  # by the current call
    segment_count: int  # of the current call
    copy_flags: int
    pending_span: Span  # what the current call has copied since its last segment; empty if its size is 0
    recorded_clock: VectorClock  # the number of recorded instructions on each pipe
    awaited_clocks: Annotated[
        Array[VectorClock], PIPE_COUNT
    ]  # for each pipe, what its recorded instructions already wait for


@define_layout
class QueuedInstruction(Struct):
    """An instruction in its pipe's queue."""

    event: Ref[Event]
    issue_time: int
    start_time: int
    dependency_count: int
    overlap_ticks: Annotated[Array[int], PIPE_COUNT]  # how long before the end of each dependency it can start
    dependencies: Annotated[Array[int], PIPE_COUNT]  # addresses of events


@define_layout
class PipeState(Struct):
    """One pipe of a physical core. An instruction is scheduled when its start and end times are known."""

    issued_count: int
    scheduled_count: int
    free_time: int  # when it can start another instruction
    end_time: int  # of its latest scheduled instruction
    copy_start_time: int  # of a global copy that L2 has not yet served, or NEVER
    queue: Annotated[Array[QueuedInstruction], QUEUE_SLOT_COUNT]


@define_layout
class CoreTimingState(Struct):
    """A physical core, which replays one recording after another."""

    index_in_block: int  # which of a block's cores it runs
    recording_index: int
    recording: Ref[Recording]
    next_event_index: int
    time: int  # of the scalar pipe
    pending_pipe_mask: int  # a bit for each pipe that has unscheduled instructions
    is_waiting_for_signal: int
    pipes: Annotated[Array[PipeState], PIPE_COUNT]


@define_layout
class L2Line(Struct):
    """A line of global memory. Those in L2 form a circular LRU list, whose sentinel is line 0."""

    older: int
    newer: int
    state: int  # a LineState; the links of an absent line are stale
    bypass_core: int  # the core that last bypassed L2 for this line
    bypass_time: int  # the time of that access plus 1, or 0 if there was none


@define_layout
class SiteStatistics(Struct):
    """The totals of one overload at one call site, on one pipe."""

    site: int
    op: int
    pipe: int
    call_count: int
    ticks: int
    copied_bytes: int
    conflict_cycles: int
    small_copy_ticks: int
    misaligned_ticks: int


@define_layout
class TimelineSlice(Struct):
    """An instruction on the timeline."""

    key: int  # its core, site and pipe: see `statistics`
    start: int
    end: int


@define_layout
class CopyTraffic(Struct):
    """The demand of the current copy on the memory system."""

    copied_bytes: int
    transfer_ticks: int  # without contention from other cores
    l2_bytes: int
    hbm_bytes: int
    ticks_per_kib: int  # of its pipe's port
    wasted_bytes: int  # of misaligned rows
    hit_count: int
    miss_count: int


@define_layout
class TimingSimulation(Struct):
    """The state of one profiled launch."""

    parameters: Ref[TimingParameters]
    recordings: Ref[Array[Recording]]
    recording_count: int
    page_count: int  # of events, in all recordings
    max_page_count: int
    cores: Ref[Array[CoreTimingState]]
    core_count: int
    # A tournament tree of each core's next request for a shared resource. Node 1 holds the earliest.
    request_tree: Annotated[Array[int], 2 * MAX_PHYSICAL_CORE_COUNT]
    cores_per_block: int
    next_block: Annotated[Array[int], 3]  # by `index_in_block`
    ended_count: int  # of recordings
    has_new_signal: int

    lines: Ref[Array[L2Line]]
    first_lines: Ref[Array[int]]  # for each allocation, the index of its first line
    free_line_count: int  # in L2
    l2_free_time: int
    hbm_free_time: int
    hbm_load_ticks: int  # its busy time within the last `load_window_ticks`, as a moving average
    traffic: CopyTraffic

    sites: Ref[Array[SiteStatistics]]
    site_count: int
    site_slots: Ref[Array[int]]  # a hash table with linear probing: an index into `sites` plus 1, or 0
    slices: Ref[Array[TimelineSlice]]
    slice_count: int  # includes those beyond `max_slice_count`, which are not stored
    max_slice_count: int
