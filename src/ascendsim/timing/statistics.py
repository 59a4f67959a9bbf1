"""Adds each scheduled instruction to the statistics of its core and its call site, and to the timeline."""

from typing import Any

from ascendsim.isa.enums import Pipe
from ascendsim.jit.attributes import always_inline
from ascendsim.jit.primitives import shift_right_logical
from ascendsim.timing.banks import HASH_MULTIPLIER
from ascendsim.timing.events import CopyFlag, Event, get_copy_flags, get_op, get_pipe
from ascendsim.timing.state import MAX_SITE_COUNT, CoreTimingState, SiteStatistics, TimingSimulation

LARGE_COPY_BYTES = 16 << 10  # from this size, the fixed cost of a copy is not reported as overhead


@always_inline
def _pack_timeline_key(recording_index: int, site_index: int, pipe: int) -> int:
    return recording_index << 24 | site_index << 8 | pipe


def unpack_timeline_keys(keys: Any) -> tuple[Any, Any, Any]:
    """Return the recording indexes, site indexes and pipes of a NumPy array of `keys`. This is not compiled."""
    return keys >> 24, keys >> 8 & 0xFFFF, keys & 0xFF


@always_inline
def _get_site_index(simulation: TimingSimulation, event: Event) -> int:
    """Return the index in `simulation.sites` for `event`. When that table is full, new sites share its last entry."""
    op = get_op(event.header)
    pipe = get_pipe(event.header)
    slot = shift_right_logical((event.site + op) * HASH_MULTIPLIER, 40)
    while True:
        slot &= 2 * MAX_SITE_COUNT - 1
        index = simulation.site_slots[slot] - 1
        if index < 0:
            break
        entry = simulation.sites[index]
        if entry.site == event.site and entry.op == op and entry.pipe == pipe:
            return index
        slot += 1
    if simulation.site_count == MAX_SITE_COUNT:
        return MAX_SITE_COUNT - 1
    entry = simulation.sites[simulation.site_count]
    entry.site = event.site
    entry.op = op
    entry.pipe = pipe
    simulation.site_count += 1
    simulation.site_slots[slot] = simulation.site_count
    return simulation.site_count - 1


@always_inline
def record_statistics(
    simulation: TimingSimulation, core: CoreTimingState, event: Event, start: int, end: int, call_count: int
) -> SiteStatistics:
    """Add `event` to its site and to the timeline, and return the site's statistics.

    `start` is the time from which the pipe's busy time is attributed to this instruction.
    """
    index = _get_site_index(simulation, event)
    pipe = get_pipe(event.header)
    entry = simulation.sites[index]
    entry.call_count += call_count
    entry.ticks += end - start
    if simulation.slice_count < simulation.max_slice_count:
        timeline_slice = simulation.slices[simulation.slice_count]
        timeline_slice.key = _pack_timeline_key(core.recording_index, index, pipe)
        timeline_slice.start = start
        timeline_slice.end = end
    simulation.slice_count += 1
    return entry


def record_copy_statistics(
    simulation: TimingSimulation,
    core: CoreTimingState,
    event: Event,
    entry: SiteStatistics,
    transfer_ticks: int,
    busy_ticks: int,
) -> None:
    """Add the latest copy to the totals. Of its `busy_ticks`, it transferred data for `transfer_ticks`."""
    traffic = simulation.traffic
    totals = core.recording.totals
    if get_copy_flags(event.header) & CopyFlag.WRITE:
        totals.written_bytes += traffic.copied_bytes
    else:
        totals.read_bytes += traffic.copied_bytes
    totals.hit_count += traffic.hit_count
    totals.miss_count += traffic.miss_count
    if get_pipe(event.header) != Pipe.FIX:
        totals.copy_count += 1
    entry.copied_bytes += traffic.copied_bytes
    transfer_ticks = min(transfer_ticks, busy_ticks)
    # The fixed cost is the latency, and the time by which the transfer is shorter than the minimum for a copy.
    idle_ticks = max(0, simulation.parameters.min_copy_ticks - traffic.transfer_ticks)
    fixed_ticks = min(busy_ticks, busy_ticks - transfer_ticks + idle_ticks)
    if traffic.copied_bytes < LARGE_COPY_BYTES:
        entry.small_copy_ticks += fixed_ticks * (LARGE_COPY_BYTES - traffic.copied_bytes) // LARGE_COPY_BYTES
    if traffic.wasted_bytes > 0:
        entry.misaligned_ticks += (busy_ticks - fixed_ticks) * traffic.wasted_bytes // traffic.l2_bytes
