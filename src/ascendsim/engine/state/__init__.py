"""The engine's state, as structs that the runtime allocates and reads.

This package exports the structs and their constants. Import the functions for bit fields from their modules. In every
struct, a `site` identifies a call in the user's source, and an `op` is the index of an overload.
"""

from ascendsim.engine.state.accesses import LOG_COUNT, Access, AccessHistory, AccessLog, AccessType, Span, VectorClock
from ascendsim.engine.state.addresses import (
    ALLOCATION_SHIFT,
    ARENA,
    INVALID_ADDRESS,
    INVALID_INDEX,
    OFFSET_MASK,
    POISON_BYTE,
    SCRATCH_OFFSET,
    SCRATCH_SLOT_BYTES,
    SHADOW_OFFSET,
    SHADOW_STATES_OFFSET,
    SPARSE_INDEXES_OFFSET,
)
from ascendsim.engine.state.buffers import (
    MAX_POOL_COUNT,
    MAX_QUEUE_COUNT,
    MAX_STATIC_BUFFER_COUNT,
    Buffer,
    BufferPool,
    Queue,
)
from ascendsim.engine.state.core import (
    POLL_SLOT_COUNT,
    RELEASE_CLOCK_COUNT,
    ArchitecturalState,
    CheckerState,
    Core,
    InstructionState,
    SchedulingState,
)
from ascendsim.engine.state.cube import UNIT_FLAG_BYTES, UNIT_FLAG_COUNT, CubeState, FeatureMap, MmadOperands
from ascendsim.engine.state.data_cache import CACHE_LINE_BYTES, CACHE_LINE_COUNT, CacheLineState
from ascendsim.engine.state.description import MEMORY_COUNT, CoreDescription, LocalMemory, QueueRoute
from ascendsim.engine.state.dispatch_entries import MAX_LIMIT_COUNT, DispatchEntry, ParameterLimit, Variant
from ascendsim.engine.state.flags import BlockedWait, EventFlag
from ascendsim.engine.state.launch import (
    MAX_POLL_SITE_COUNT,
    Allocation,
    BlockSummary,
    HostRequest,
    Launch,
    RecorderCallbacks,
)
from ascendsim.engine.state.origins import MAX_ORIGIN_COUNT, Origin, UninitializedRead
from ascendsim.engine.state.reports import MAX_SYNCED_BLOCK_COUNT, REPORT_VALUE_COUNT, Report, ReportList
from ascendsim.engine.state.vector import LaneShape, LoopArguments, OperandStream

__all__ = [
    "ALLOCATION_SHIFT",
    "ARENA",
    "CACHE_LINE_BYTES",
    "CACHE_LINE_COUNT",
    "INVALID_ADDRESS",
    "INVALID_INDEX",
    "LOG_COUNT",
    "MAX_LIMIT_COUNT",
    "MAX_ORIGIN_COUNT",
    "MAX_POLL_SITE_COUNT",
    "MAX_POOL_COUNT",
    "MAX_QUEUE_COUNT",
    "MAX_STATIC_BUFFER_COUNT",
    "MAX_SYNCED_BLOCK_COUNT",
    "MEMORY_COUNT",
    "OFFSET_MASK",
    "POISON_BYTE",
    "POLL_SLOT_COUNT",
    "RELEASE_CLOCK_COUNT",
    "REPORT_VALUE_COUNT",
    "SCRATCH_OFFSET",
    "SCRATCH_SLOT_BYTES",
    "SHADOW_OFFSET",
    "SHADOW_STATES_OFFSET",
    "SPARSE_INDEXES_OFFSET",
    "UNIT_FLAG_BYTES",
    "UNIT_FLAG_COUNT",
    "Access",
    "AccessHistory",
    "AccessLog",
    "AccessType",
    "Allocation",
    "ArchitecturalState",
    "BlockSummary",
    "BlockedWait",
    "Buffer",
    "BufferPool",
    "CacheLineState",
    "CheckerState",
    "Core",
    "CoreDescription",
    "CubeState",
    "DispatchEntry",
    "EventFlag",
    "FeatureMap",
    "HostRequest",
    "InstructionState",
    "LaneShape",
    "Launch",
    "LocalMemory",
    "LoopArguments",
    "MmadOperands",
    "OperandStream",
    "Origin",
    "ParameterLimit",
    "Queue",
    "QueueRoute",
    "RecorderCallbacks",
    "Report",
    "ReportList",
    "SchedulingState",
    "Span",
    "UninitializedRead",
    "Variant",
    "VectorClock",
]
