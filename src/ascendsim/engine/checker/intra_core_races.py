"""Detects races between the pipes of one core, and within one pipe."""

from ascendsim.engine.checker.access_history import PIPE_QUEUE_DEPTH, record_access
from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.reports import report_related_fault
from ascendsim.engine.checker.spans import bounds_overlap, find_common_byte, is_run
from ascendsim.engine.checker.vector_clock import add_happens_before
from ascendsim.engine.state import (
    ALLOCATION_SHIFT,
    INVALID_ADDRESS,
    INVALID_INDEX,
    LOG_COUNT,
    Access,
    AccessHistory,
    AccessLog,
    AccessType,
    Core,
    Span,
)
from ascendsim.engine.state.accesses import get_log_index, get_log_pipe, is_write_log
from ascendsim.engine.state.addresses import get_allocation_index
from ascendsim.engine.state.core import ALLOCATION_SLOT_COUNT
from ascendsim.isa.enums import Pipe
from ascendsim.jit.attributes import always_inline, cold, exported
from ascendsim.jit.primitives import address_of, call_indirect, trailing_zeros

WRITE_LOG_MASK = sum(1 << log_index for log_index in range(LOG_COUNT) if is_write_log(log_index))
SCALAR_LOG_MASK = sum(1 << log_index for log_index in range(LOG_COUNT) if get_log_pipe(log_index) == Pipe.S)
# An access is compared with only this many entries of its own pipe, so that a loop without synchronization takes
# linear time. A pipe's instruction queue is far shorter.
_MAX_SAME_PIPE_ENTRIES = 64


@always_inline
def get_allocation_slot(address: int) -> int:
    """Return the index in `CheckerState.global_log_masks` for the checker address `address`."""
    return address >> ALLOCATION_SHIFT & (ALLOCATION_SLOT_COUNT - 1)


@always_inline
def _is_auto_synced(core: Core, source: int, target: int) -> bool:
    return core.launch.auto_sync != 0 and core.description.auto_sync_pipes[source] >> target & 1 != 0


@always_inline
def _find_conflict(core: Core, previous: Access, span: Span, access_type: int) -> int:
    """Return an address at which the current access conflicts with `previous`, or INVALID_ADDRESS.

    The caller checks that one of the accesses is a write, and that they are unordered.
    """
    are_both_atomic = access_type == AccessType.ATOMIC and previous.access_type == access_type
    if are_both_atomic or not bounds_overlap(previous.span, span) or previous.access_type == AccessType.UNFLUSHED_STORE:
        return INVALID_ADDRESS
    pipe = core.instruction.pipe
    if previous.pipe == pipe and previous.epoch == core.checker.issued.epochs[pipe]:
        return INVALID_ADDRESS  # `previous` is another operand of the current instruction
    if is_run(span) and is_run(previous.span):
        return max(span.start, previous.span.start)
    return find_common_byte(previous.span, span)


def _is_implied_race(core: Core, history: AccessHistory, previous: Access, span: Span, access_type: int) -> bool:
    """Return whether the current access also races with a third pipe, and that race's fix also orders `previous`."""
    clocks = core.checker.clocks
    current_pipe = core.instruction.pipe
    for log_index in range(LOG_COUNT):
        pipe = get_log_pipe(log_index)
        if pipe == previous.pipe or pipe == current_pipe or clocks[pipe].epochs[previous.pipe] < previous.epoch:
            continue
        is_error = is_write_log(log_index) or (access_type >= AccessType.WRITE and pipe != Pipe.S)
        if is_error and not _is_auto_synced(core, pipe, current_pipe):
            log = history.logs[log_index]
            ordered_epoch = max(clocks[current_pipe].epochs[pipe], clocks[previous.pipe].epochs[pipe])
            for index in range(log.count):
                entry = log.entries[index]
                if entry.epoch > ordered_epoch and _find_conflict(core, entry, span, access_type) != INVALID_ADDRESS:
                    return True
    return False


@cold
def _report_race(core: Core, previous: Access, span: Span, access_type: int, address: int) -> None:
    """Report a race with `previous` at `address`, unless a blocked wait or another race explains it."""
    is_local = get_allocation_index(address) == INVALID_INDEX
    history = core.history if is_local else core.block.history
    if core.state.stalled_pipes != 0 or _is_implied_race(core, history, previous, span, access_type):
        return
    pipe = core.instruction.pipe
    fault = Fault.DATA_RACE
    if previous.access_type < AccessType.WRITE and (previous.pipe == Pipe.S or previous.pipe == pipe):
        fault = Fault.WRITE_AFTER_READ
    elif previous.pipe == pipe and core.checker.issued.epochs[pipe] - previous.epoch > PIPE_QUEUE_DEPTH:
        fault = Fault.DISTANT_DATA_RACE
    elif previous.pipe == Pipe.S and is_local and core.checker.clocks[pipe].epochs[Pipe.V] > previous.vector_epoch:
        fault = Fault.SCALAR_STORE_RACE  # a vector instruction that was issued after the store has finished
    report = report_related_fault(core, fault, address, previous.site, previous.op, 0)
    report.previous_access = previous
    report.current_access.span = span
    report.current_access.access_type = access_type


def _check_log(core: Core, log: AccessLog, log_pipe: int, span: Span, access_type: int) -> None:
    """Compare the current access with the entries of `log` that do not happen before it, newest first."""
    ordered_epoch = core.checker.clocks[core.instruction.pipe].epochs[log_pipe]
    entry_count = min(log.count, _MAX_SAME_PIPE_ENTRIES) if log_pipe == core.instruction.pipe else log.count
    for age in range(entry_count):
        previous = log.entries[log.count - 1 - age]
        if previous.epoch <= ordered_epoch:
            return
        address = _find_conflict(core, previous, span, access_type)
        if address != INVALID_ADDRESS:
            if _is_auto_synced(core, log_pipe, core.instruction.pipe):
                add_happens_before(core, log_pipe, core.instruction.pipe)
                return
            _report_race(core, previous, span, access_type, address)


@always_inline
def _check_history(core: Core, history: AccessHistory, log_mask: int, span: Span, access_type: int) -> None:
    """Compare the current access with the logs of `history` that `log_mask` selects."""
    if access_type < AccessType.WRITE:
        log_mask &= WRITE_LOG_MASK
    if core.instruction.pipe == Pipe.S:  # scalar instructions execute in order
        log_mask &= ~SCALAR_LOG_MASK
    clock = core.checker.clocks[core.instruction.pipe]
    while log_mask != 0:
        log_index = trailing_zeros(log_mask)
        log_mask &= log_mask - 1
        log = history.logs[log_index]
        log_pipe = get_log_pipe(log_index)
        if log.newest_epoch > clock.epochs[log_pipe] and log.low < span.end and span.start < log.high:
            _check_log(core, log, log_pipe, span, access_type)


@exported
def check_local_races(core: Core, span: Span, access_type: int) -> None:
    """Check the current instruction's access to `span` in the arena for races, and record it."""
    _check_history(core, core.history, core.history.log_mask, span, access_type)
    record_access(core, core.history, span, access_type, 0)
    if core.launch.recorder.on_local_access:
        call_indirect(core.launch.recorder.on_local_access, address_of(core), access_type)


@exported
def check_global_races(core: Core, span: Span, access_type: int, round_index: int) -> None:
    """Check an access to `span` in global memory for races within the core, and record it.

    `round_index` is the scheduler round whose data the access observes.
    """
    slot = get_allocation_slot(span.start)
    _check_history(core, core.block.history, core.checker.global_log_masks[slot], span, access_type)
    core.checker.global_log_masks[slot] |= 1 << get_log_index(core.instruction.pipe, access_type)
    record_access(core, core.block.history, span, access_type, round_index)
    if core.launch.recorder.on_global_access:
        call_indirect(core.launch.recorder.on_global_access, address_of(core), access_type)


@exported
def check_cache_line_races(core: Core, line_span: Span) -> None:
    """Check that a scalar store is ordered after all copies to `line_span`, since its writeback covers the line."""
    log_mask = core.checker.global_log_masks[get_allocation_slot(line_span.start)] & WRITE_LOG_MASK
    _check_history(core, core.block.history, log_mask, line_span, AccessType.CACHED_STORE)
