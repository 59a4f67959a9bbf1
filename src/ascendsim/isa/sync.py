"""Flags and barriers, within a core and between cores."""

from ascendsim.isa.definitions import (
    COUNT_RANGE,
    Instruction,
    Overload,
    Param,
    array_param,
    bool_param,
    define_instruction,
    enum_param,
    global_param,
    int_param,
    local_param,
)
from ascendsim.isa.enums import HardEvent, Pipe
from ascendsim.isa.records import Record
from ascendsim.support.struct_layout import define_layout


@define_layout
class FlagRecord(Record):
    """An event flag or a barrier within a core. `event` is a HardEvent, or the Pipe of a barrier."""

    event: int
    id: int


@define_layout
class CrossCoreRecord(Record):
    """A barrier, signal or flag between cores."""

    vector_only: int
    cores: int
    waiters: int
    block: int
    id: int
    pipe: int
    scope: int


def _define_event_instruction(
    name: str, handler: str, *params: Param, return_type: str = "void", is_method: bool = False
) -> Instruction:
    """Define an instruction on a HardEvent, which is the first argument of a method, or else a template argument."""
    event = enum_param("event", HardEvent, "event")
    if is_method:
        return define_instruction(
            name, handler, FlagRecord, event, *params, pipe=None, return_type=return_type, is_method=True
        )
    return define_instruction(name, handler, FlagRecord, *params, template=[event], pipe=None, return_type=return_type)


_ID = int_param("eventID", "id", (0, 7))
_VECTOR_ONLY = bool_param("isAIVOnly", "vector_only", True)
_WORKSPACES = (global_param("gmWorkspace", "dst", "int32_t"), local_param("ubWorkspace", "src0", "int32_t"))
_SIGNAL = (*_WORKSPACES, int_param("blockIdx", "block", COUNT_RANGE), int_param("eventID", "id", COUNT_RANGE))
_GROUP = (
    array_param("groupWorkspace", "id", "uint8_t"),
    int_param("arriveSize", "cores", (1, 128)),
    int_param("waitSize", "waiters", (1, 128)),
    int_param("index", "block", (0, 127)),
)

INSTRUCTIONS = [
    _define_event_instruction("SetFlag", "sync.event_flags.execute_set_flag", _ID),
    _define_event_instruction("WaitFlag", "sync.event_flags.execute_wait_flag", _ID),
    _define_event_instruction("SetFlag", "sync.event_flags.execute_set_flag", _ID, is_method=True),
    _define_event_instruction("WaitFlag", "sync.event_flags.execute_wait_flag", _ID, is_method=True),
    _define_event_instruction(
        "AllocEventID", "sync.event_flags.execute_alloc_event_id", return_type="int8_t", is_method=True
    ),
    _define_event_instruction(
        "FetchEventID", "sync.event_flags.execute_fetch_event_id", return_type="int8_t", is_method=True
    ),
    _define_event_instruction("ReleaseEventID", "sync.event_flags.execute_release_event_id", _ID, is_method=True),
    define_instruction(
        "PipeBarrier",
        "sync.event_flags.execute_pipe_barrier",
        FlagRecord,
        template=[enum_param("pipe", Pipe, "event")],
        pipe=None,
    ),
    define_instruction(
        "PipeBarrier",
        "sync.event_flags.execute_pipe_barrier",
        FlagRecord,
        enum_param("pipe", Pipe, "event"),
        pipe=None,
        is_method=True,
    ),
    Instruction(
        "SyncAll",
        "host.sync_all",
        Pipe.ALL,
        CrossCoreRecord,
        (
            Overload((_VECTOR_ONLY,), (), {"cores": 0, "id": 0}),
            Overload((_VECTOR_ONLY,), (*_WORKSPACES, int_param("usedCores", "cores", COUNT_RANGE, 0)), {"id": 1}),
        ),
    ),
    define_instruction(
        "IBSet", "host.set_inter_block_flag", CrossCoreRecord, *_SIGNAL, template=[_VECTOR_ONLY], pipe=Pipe.ALL
    ),
    define_instruction(
        "IBWait", "host.wait_inter_block_flag", CrossCoreRecord, *_SIGNAL, template=[_VECTOR_ONLY], pipe=Pipe.ALL
    ),
    define_instruction(
        "InitDetermineComputeWorkspace",
        "host.sync_all",
        CrossCoreRecord,
        *_WORKSPACES,
        pipe=Pipe.ALL,
        vector_only=1,
        cores=0,
        id=0,
    ),
    define_instruction("WaitPreBlock", "host.wait_previous_block", CrossCoreRecord, *_WORKSPACES, pipe=Pipe.ALL),
    define_instruction("NotifyNextBlock", "host.notify_next_block", CrossCoreRecord, *_WORKSPACES, pipe=Pipe.ALL),
    define_instruction(
        "Arrive", "host.arrive_at_group_barrier", CrossCoreRecord, *_GROUP, pipe=Pipe.ALL, is_method=True
    ),
    define_instruction("Wait", "host.wait_on_group_barrier", CrossCoreRecord, *_GROUP, pipe=Pipe.ALL, is_method=True),
    define_instruction(
        "CrossCoreSetFlag",
        "host.set_cross_core_flag",
        CrossCoreRecord,
        int_param("flagId", "id", (0, 65535)),
        template=[int_param("modeId", "scope", (0, 2)), enum_param("pipe", Pipe, "pipe")],
        pipe=None,
    ),
    define_instruction(
        "CrossCoreSetFlag",
        "host.set_cross_core_flag",
        CrossCoreRecord,
        int_param("modeId", "scope", (0, 2)),
        enum_param("pipe", Pipe, "pipe"),
        int_param("flagId", "id"),
        pipe=None,
        is_method=True,
    ),
    define_instruction(
        "CrossCoreWaitFlag",
        "host.wait_cross_core_flag",
        CrossCoreRecord,
        int_param("flagId", "id", (0, 65535)),
        template=[int_param("modeId", "", default=0), enum_param("pipe", Pipe, "", Pipe.S)],
    ),
]
