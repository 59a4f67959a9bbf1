"""Event flags and pipe barriers. `engine.state.flags` defines how flags are numbered.

The engine executes instructions in the order of issue, so a wait that precedes its set cannot block. Instead, its pipe
is marked as stalled, and so is each pipe that waits for a stalled pipe. It is a deadlock if the set can never execute.
"""

from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.reports import report_fatal, report_fault, report_fault_at, report_related_fault
from ascendsim.engine.checker.vector_clock import acquire_clock, add_happens_before, order_all_pipes, release_clock
from ascendsim.engine.state import INVALID_ADDRESS, Core
from ascendsim.engine.state.flags import (
    get_event_id_mask,
    get_event_source,
    get_event_target,
    get_flag_bit,
    get_flag_source,
    get_flag_target,
    get_lowest_flag,
    make_flag,
)
from ascendsim.isa.enums import EVENT_ID_COUNT, PIPE_COUNT, Pipe
from ascendsim.isa.records import Record
from ascendsim.isa.sync import FlagRecord
from ascendsim.jit.attributes import always_inline, cold, exported
from ascendsim.jit.primitives import address_of, struct_at, trailing_zeros
from ascendsim.support.struct_layout import Array


@always_inline
def _contains_flag(flag_masks: Array[int], flag: int) -> bool:
    """Return whether `flag` is in `flag_masks`, which has a flag mask for each source pipe."""
    return flag_masks[get_flag_source(flag)] & get_flag_bit(flag) != 0


@always_inline
def _add_flag(flag_masks: Array[int], flag: int) -> None:
    flag_masks[get_flag_source(flag)] |= get_flag_bit(flag)


@always_inline
def _remove_flag(flag_masks: Array[int], flag: int) -> None:
    flag_masks[get_flag_source(flag)] &= ~get_flag_bit(flag)


@exported
@cold
def report_blocked_wait(core: Core, fault: int) -> None:
    """Report `fault` at the first blocked WaitFlag, and stop the core."""
    record = struct_at(Record, address_of(core))
    wait = core.state.blocked_wait
    set_site = 0 if fault == Fault.FLAG_NEVER_SET else record.site
    report = report_fault_at(core, fault, INVALID_ADDRESS, wait.site, wait.op, set_site, record.op)
    report.values[0] = wait.flag
    core.stopped = 1


@cold
def _set_awaited_flag(core: Core, flag: int) -> None:
    """Complete the blocked wait for `flag`. This is possible only if no instruction was issued behind the wait."""
    source = get_flag_source(flag)
    target = get_flag_target(flag)
    if core.state.stalled_pipes >> source & 1:
        report_blocked_wait(core, Fault.FLAG_CIRCULAR_WAIT)
    elif core.state.has_stalled_work:
        report_blocked_wait(core, Fault.FLAG_SET_AFTER_WAIT)
    else:
        add_happens_before(core, source, target)
        _remove_flag(core.state.flags_awaited, flag)
        awaited_mask = 0
        for pipe in range(PIPE_COUNT):
            awaited_mask |= core.state.flags_awaited[pipe]
        if get_event_id_mask(awaited_mask, target) == 0:
            core.state.stalled_pipes &= ~(1 << target)


@cold
def _wait_for_unset_flag(core: Core, flag: int) -> None:
    """Stall the target pipe of `flag`. A stalled scalar pipe can never issue the set, so that is a deadlock."""
    record = struct_at(Record, address_of(core))
    target = get_flag_target(flag)
    if core.state.stalled_pipes == 0:
        core.state.blocked_wait.site = record.site
        core.state.blocked_wait.op = record.op
        core.state.blocked_wait.flag = flag
    _add_flag(core.state.flags_awaited, flag)
    core.state.stalled_pipes |= 1 << target
    if target == Pipe.S:
        report_blocked_wait(core, Fault.FLAG_NEVER_SET)


@cold
def _report_set_twice(core: Core, flag: int) -> None:
    """Report a set of `flag` before the wait for its previous set.

    CANN's own kernels do this with an instruction between the sets and an idle target pipe, which can consume the
    first set immediately. That pattern is the milder FLAG_REUSED_EARLY.
    """
    source = get_flag_source(flag)
    target = get_flag_target(flag)
    previous = core.flags[flag]
    issued = core.checker.issued
    is_manual = previous.op == struct_at(Record, address_of(core)).op and not _contains_flag(
        core.state.flags_reserved, flag
    )
    has_work_between = source != Pipe.S and issued.epochs[source] > previous.clock.epochs[source]
    is_target_idle = previous.set_count == 1 and core.checker.clocks[source].epochs[target] == issued.epochs[target]
    fault = Fault.FLAG_REUSED_EARLY if is_manual and has_work_between and is_target_idle else Fault.FLAG_SET_TWICE
    report_related_fault(core, fault, INVALID_ADDRESS, previous.site, previous.op, flag)


@always_inline
def set_flag(core: Core, flag: int) -> None:
    """Set `flag`, and release the clock of its source pipe into it."""
    if core.state.stalled_pipes != 0 and _contains_flag(core.state.flags_awaited, flag):
        _set_awaited_flag(core, flag)
        return
    record = struct_at(Record, address_of(core))
    source = get_flag_source(flag)
    flag_state = core.flags[flag]
    if _contains_flag(core.state.flags_set, flag):
        if core.is_checked:
            _report_set_twice(core, flag)
        flag_state.set_count += 1
    else:
        _add_flag(core.state.flags_set, flag)
        flag_state.set_count = 1
    release_clock(core, source, flag_state.clock)
    flag_state.site = record.site
    flag_state.op = record.op
    flag_state.is_stalled = core.state.stalled_pipes >> source & 1
    core.state.has_stalled_work |= flag_state.is_stalled


@always_inline
def clear_flag(core: Core, flag: int) -> None:
    """Clear `flag` without ordering any pipes."""
    _remove_flag(core.state.flags_set, flag)


@always_inline
def wait_flag(core: Core, flag: int) -> None:
    """Consume one set of `flag`, and acquire its clock on the target pipe."""
    if not _contains_flag(core.state.flags_set, flag):
        _wait_for_unset_flag(core, flag)
        return
    target = get_flag_target(flag)
    flag_state = core.flags[flag]
    acquire_clock(core, target, flag_state.clock)
    flag_state.set_count -= 1
    if flag_state.set_count == 0:
        clear_flag(core, flag)
    if flag_state.is_stalled:
        core.state.stalled_pipes |= 1 << target
        if target == Pipe.S:
            report_blocked_wait(core, Fault.FLAG_NEVER_SET)


@always_inline
def find_free_event_id(core: Core, event: int) -> int:
    """Return the lowest ID of `event` that is not reserved. If there is none, stop the core and return 0."""
    reserved_ids = get_event_id_mask(core.state.flags_reserved[get_event_source(event)], get_event_target(event))
    event_id = trailing_zeros(~reserved_ids)
    if event_id >= EVENT_ID_COUNT:
        report_fatal(core, Fault.EVENT_IDS_EXHAUSTED, INVALID_ADDRESS, event, 0, 0)
        return 0
    return event_id


@always_inline
def reserve_event_id(core: Core, flag: int) -> None:
    """Mark the event ID of `flag` as allocated."""
    _add_flag(core.state.flags_reserved, flag)


@always_inline
def release_event_id(core: Core, flag: int) -> None:
    """Mark the event ID of `flag` as free."""
    _remove_flag(core.state.flags_reserved, flag)


def _check_event(core: Core, event: int) -> bool:
    """Stop the core if `event` is invalid. Return whether it connects two different pipes of this core type."""
    source = get_event_source(event)
    target = get_event_target(event)
    if source == Pipe.ALL or target == Pipe.ALL or source == target == Pipe.S:
        report_fatal(core, Fault.INVALID_EVENT, INVALID_ADDRESS, event, 0, 0)
        return False
    pipe_mask = core.description.pipe_mask
    return source != target and pipe_mask >> source & pipe_mask >> target & 1 != 0


@exported
def execute_set_flag(core: Core, record: FlagRecord) -> None:
    """Execute SetFlag. An event within one pipe is a barrier, and one of the other core type has no effect."""
    if _check_event(core, record.event):
        set_flag(core, make_flag(record.event, record.id))
    elif get_event_source(record.event) == get_event_target(record.event):
        pipe = get_event_target(record.event)
        add_happens_before(core, pipe, pipe)


@exported
def execute_wait_flag(core: Core, record: FlagRecord) -> None:
    """Execute WaitFlag."""
    if _check_event(core, record.event):
        wait_flag(core, make_flag(record.event, record.id))


@exported
def execute_fetch_event_id(core: Core, record: FlagRecord) -> None:
    """Execute FetchEventID, which returns a free ID without reserving it."""
    record.value = find_free_event_id(core, record.event)


@exported
def execute_alloc_event_id(core: Core, record: FlagRecord) -> None:
    """Execute AllocEventID."""
    record.value = find_free_event_id(core, record.event)
    reserve_event_id(core, make_flag(record.event, record.value))


@exported
def execute_release_event_id(core: Core, record: FlagRecord) -> None:
    """Execute ReleaseEventID."""
    flag = make_flag(record.event, record.id)
    if core.is_checked and not _contains_flag(core.state.flags_reserved, flag):
        report_fault(core, Fault.EVENT_ID_NOT_ALLOCATED, INVALID_ADDRESS, flag, 0, 0)
    release_event_id(core, flag)


@exported
def drain_all_pipes(core: Core) -> None:
    """Wait for all pipes, like PipeBarrier<PIPE_ALL>. It is a deadlock if one is stalled."""
    if core.state.stalled_pipes != 0:
        report_blocked_wait(core, Fault.FLAG_NEVER_SET)
    order_all_pipes(core)


@exported
def execute_pipe_barrier(core: Core, record: FlagRecord) -> None:
    """Execute PipeBarrier for the pipe in `record.event`."""
    pipe = record.event
    if pipe == Pipe.ALL:
        drain_all_pipes(core)
    elif pipe == Pipe.S:
        report_fatal(core, Fault.SCALAR_PIPE_BARRIER, INVALID_ADDRESS, 0, 0, 0)
    else:
        core.checker.clocks[pipe].epochs[pipe] = core.checker.issued.epochs[pipe]


@exported
def report_flags_set_at_exit(core: Core) -> None:
    """Report each flag that is still set, because a WaitFlag in the next kernel would return early."""
    for source in range(PIPE_COUNT):
        flag_mask = core.state.flags_set[source] & ~core.state.exempt_flags[source]
        while flag_mask != 0:
            flag = get_lowest_flag(source, flag_mask)
            flag_mask &= flag_mask - 1
            last_set = core.flags[flag]
            report = report_fault_at(core, Fault.FLAG_SET_AT_EXIT, INVALID_ADDRESS, last_set.site, last_set.op, 0, 0)
            report.values[0] = flag
