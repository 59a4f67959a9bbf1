"""The host handlers of the instructions that synchronize cores, each expressed as a barrier of `cross_core_sync`.

CANN implements several of them by polling a workspace in global memory. Here they are primitives, which check their
workspaces but do not write them.
"""

import ctypes
from collections.abc import Callable, Hashable, Sequence
from functools import partial

import numpy as np

from ascendsim.engine import dispatch
from ascendsim.engine.checker import inter_core_races
from ascendsim.engine.state import MAX_SYNCED_BLOCK_COUNT, VectorClock
from ascendsim.engine.sync import event_flags
from ascendsim.isa.enums import Pipe
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.isa.sync import CrossCoreRecord
from ascendsim.jit.loader import get_native_function
from ascendsim.runtime.core_context import CoreContext
from ascendsim.runtime.cross_core_sync import BarrierWait, ClockTable, ConditionWait, CrossCoreWait, Signal
from ascendsim.runtime.diagnostics.messages import cross_core_sync as messages
from ascendsim.runtime.host_calls import register_handler

FLAG_ID_COUNT = 16
# The modes of CrossCoreSetFlag. Mode 2 synchronizes the cube core of a block with its vector cores.
_MODE_ALL_CORES_OF_TYPE = 0
_MODE_VECTOR_CORES_OF_BLOCK = 1
_COUNTER_BYTES = 4  # the int32 at the start of a core's slot in a workspace


def _check_can_synchronize(context: CoreContext) -> bool:
    """Report a core that has no vector clock, and return whether the core is still running."""
    if context.core.index >= MAX_SYNCED_BLOCK_COUNT:
        context.report_error(messages.describe_too_many_cores(MAX_SYNCED_BLOCK_COUNT))
    return not context.core.stopped


def release_clock(context: CoreContext, pipe: Pipe = Pipe.ALL) -> ClockTable:
    """Return the clock for a signal that the core sends on `pipe`: everything that happens before the signal."""
    pipe_clock = VectorClock.from_address(
        get_native_function(inter_core_races.release_remote_clock)(context.address, pipe)
    )
    vector_clocks = context.scheduler.vector_clocks
    if not _check_can_synchronize(context):
        return np.zeros(vector_clocks.shape[1:], np.int64)
    core_index = context.core.index
    released: ClockTable = vector_clocks[core_index].copy()
    np.maximum(released[core_index], np.frombuffer(bytes(pipe_clock), np.int64), out=released[core_index])
    return released


def wait_until(
    context: CoreContext, poll: Callable[[], ClockTable | None], description: str | Callable[[], messages.WaitTarget]
) -> None:
    """Pause the core until `poll` returns a clock, and acquire it. A deadlock finding shows `description`."""
    _pause_and_acquire(context, ConditionWait(poll, description))


def _send_signal(context: CoreContext, channel: Hashable, is_exclusive: bool = False) -> None:
    signal = Signal(context.core.index, channel, release_clock(context), is_exclusive)
    if not context.core.stopped:
        context.scheduler.cross_core_sync.post_signal(signal)


def _drain_pipes(context: CoreContext) -> None:
    get_native_function(event_flags.drain_all_pipes)(context.address)


def _pause_and_acquire(context: CoreContext, wait: CrossCoreWait) -> None:
    if _check_can_synchronize(context):
        context.pause_block(wait)
        get_native_function(dispatch.acquire_remote_clock)(context.address)
        context.core.stopped |= context.scheduler.launch.stopped


def _check_workspace_slot(context: CoreContext, api_name: str, address: int) -> None:
    """Check that the data block at `address` is in global memory, and that its counter is 0."""
    scheduler = context.scheduler
    if not scheduler.launch.is_checked:
        return
    if scheduler.count_accessible_bytes(address) < DATA_BLOCK_BYTES:
        context.report_error(messages.describe_small_workspace(api_name, DATA_BLOCK_BYTES))
    elif any(ctypes.string_at(address, _COUNTER_BYTES)):
        context.report_error(messages.describe_nonzero_workspace(api_name), stop_core=False)


@register_handler
def sync_all(context: CoreContext, record: CrossCoreRecord) -> None:
    """Execute SyncAll. `record.id` is nonzero for the software overload, which takes a workspace."""
    geometry = context.scheduler.geometry
    core_index = context.core.index
    is_software = bool(record.id)
    is_vector_only = is_software or record.vector_only
    if is_vector_only and context.is_cube:
        _drain_pipes(context)
        return
    cores = geometry.get_cores_of_same_type(core_index) if is_vector_only else range(geometry.core_count)
    cores = cores[: record.cores or None]
    if is_software:
        slot_address = record.dst.address + geometry.get_index_within_type(core_index) * DATA_BLOCK_BYTES
        _check_workspace_slot(context, "SyncAll", slot_address)
    elif not is_vector_only and not geometry.core_ratio.is_mixed:
        context.report_error(messages.describe_missing_core_type("vector" if context.is_cube else "cube"))
    channel = "all", record.dst.address if is_software else 0, record.vector_only
    core_count = record.cores or len(cores)
    _send_signal(context, channel)
    _pause_and_acquire(context, BarrierWait(channel, core_count, core_count, messages.SYNC_ALL, cores))


def _get_inter_block_channel(record: CrossCoreRecord) -> Hashable:
    return "inter-block", record.dst.address, record.block, record.id


@register_handler
def set_inter_block_flag(context: CoreContext, record: CrossCoreRecord) -> None:
    """Execute IBSet, which a cube core ignores."""
    if not context.is_cube:
        geometry = context.scheduler.geometry
        slot_index = record.id * geometry.block_count * geometry.core_ratio.vector_count + record.block
        _check_workspace_slot(context, "IBSet", record.dst.address + slot_index * DATA_BLOCK_BYTES)
        _send_signal(context, _get_inter_block_channel(record), is_exclusive=True)


@register_handler
def wait_inter_block_flag(context: CoreContext, record: CrossCoreRecord) -> None:
    """Execute IBWait, which a cube core ignores."""
    if not context.is_cube:
        description = messages.format_ib_set(record.block, record.id)
        _drain_pipes(context)
        _pause_and_acquire(context, BarrierWait(_get_inter_block_channel(record), 1, 1, description, is_exclusive=True))


@register_handler
def notify_next_block(context: CoreContext, record: CrossCoreRecord) -> None:
    """Execute NotifyNextBlock, which a cube core ignores."""
    if not context.is_cube:
        _send_signal(context, ("next", context.core.index))


@register_handler
def wait_previous_block(context: CoreContext, record: CrossCoreRecord) -> None:
    """Execute WaitPreBlock. A cube core and the first vector core only drain their pipes."""
    geometry = context.scheduler.geometry
    index_within_type = geometry.get_index_within_type(context.core.index)
    _drain_pipes(context)
    if not context.is_cube and index_within_type > 0:
        previous = geometry.get_cores_of_same_type(context.core.index)[index_within_type - 1]
        _pause_and_acquire(context, BarrierWait(("next", previous), 1, 1, messages.NOTIFY_NEXT_BLOCK, [previous]))


@register_handler
def arrive_at_group_barrier(context: CoreContext, record: CrossCoreRecord) -> None:
    """Execute GroupBarrier::Arrive."""
    _send_signal(context, ("group", record.id))


@register_handler
def wait_on_group_barrier(context: CoreContext, record: CrossCoreRecord) -> None:
    """Execute GroupBarrier::Wait."""
    wait = BarrierWait(("group", record.id), record.cores, record.waiters, messages.GROUP_BARRIER)
    _drain_pipes(context)
    _pause_and_acquire(context, wait)


def _get_flag_participants(context: CoreContext, mode: int) -> tuple[Sequence[int], Sequence[int]]:
    """Return the cores that must all set a flag in `mode`, and the cores that receive it (none if it is invalid)."""
    geometry = context.scheduler.geometry
    core_index = context.core.index
    if mode == _MODE_ALL_CORES_OF_TYPE:
        cores = geometry.get_cores_of_same_type(core_index)
        return cores, cores
    block_index = geometry.get_block_index(core_index)
    cube_cores = geometry.get_cube_cores(block_index)
    vector_cores = geometry.get_vector_cores(block_index)
    if mode == _MODE_VECTOR_CORES_OF_BLOCK:
        return vector_cores, vector_cores if cube_cores and not context.is_cube else ()
    return (cube_cores, vector_cores) if context.is_cube else (vector_cores, cube_cores)


@register_handler
def set_cross_core_flag(context: CoreContext, record: CrossCoreRecord) -> None:
    """Execute CrossCoreSetFlag. The signal follows only the earlier instructions of `record.pipe`."""
    flag_id = record.id % FLAG_ID_COUNT
    mode = record.scope
    pipe = Pipe(record.pipe)
    setters, receivers = _get_flag_participants(context, mode)
    if pipe in (Pipe.S, Pipe.ALL):
        context.report_error(messages.describe_invalid_flag_pipe(pipe))
    elif not receivers:
        context.report_error(messages.describe_invalid_flag_mode(mode, mode == _MODE_VECTOR_CORES_OF_BLOCK))
    vector_clock = release_clock(context, pipe)
    if not context.core.stopped:
        channel = "flag", flag_id, mode, setters[0] if setters else 0
        signal = Signal(
            context.core.index,
            channel,
            vector_clock,
            flag_id=flag_id,
            site=record.site,
            setters=setters,
            receivers=receivers,
        )
        context.scheduler.cross_core_sync.post_signal(signal)


@register_handler
def wait_cross_core_flag(context: CoreContext, record: CrossCoreRecord) -> None:
    """Execute CrossCoreWaitFlag."""
    flag_id = record.id % FLAG_ID_COUNT
    core_index = context.core.index
    scheduler = context.scheduler

    def describe_wait() -> messages.WaitTarget:
        missing = scheduler.cross_core_sync.list_missing_setters(core_index, flag_id)
        return messages.describe_wait_for_flag(flag_id, scheduler.geometry.format_cores(missing) if missing else "")

    wait_until(context, partial(scheduler.cross_core_sync.consume_flag, core_index, flag_id), describe_wait)
