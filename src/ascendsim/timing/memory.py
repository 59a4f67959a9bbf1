"""The model of L2 and HBM, which all cores share. L2 is a write-back cache with LRU replacement.

L2 and HBM each serve whole copies, in order of start time, at a fixed bandwidth. A transfer ends when both have served
the copy and its core's port has transferred it. The copy completes after a further latency, for which the next copies
on its pipe do not wait.
"""

from enum import IntEnum

from ascendsim.engine.state import ALLOCATION_SHIFT, OFFSET_MASK
from ascendsim.isa.enums import Pipe
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import address_of, prefetch, struct_at
from ascendsim.timing.events import (
    EVENT_BYTES,
    CopyFlag,
    CopySegment,
    Event,
    EventType,
    get_amount,
    get_copy_flags,
    get_count,
    get_event_type,
    get_pipe,
    get_stride,
)
from ascendsim.timing.state import L2_LINE_BYTES, TICKS_PER_CYCLE, TimingSimulation

PREFETCH_DISTANCE_BYTES = 128  # the host's hardware prefetcher cannot follow one stream for each simulated core
_FULL_UTILIZATION = 1024  # 100% in fixed point


class LineState(IntEnum):
    ABSENT = 0
    CLEAN = 1
    DIRTY = 2


@always_inline
def _unlink_line(simulation: TimingSimulation, index: int) -> None:
    older = simulation.lines[index].older
    newer = simulation.lines[index].newer
    simulation.lines[older].newer = newer
    simulation.lines[newer].older = older


@always_inline
def _access_line(simulation: TimingSimulation, index: int, is_write: bool) -> bool:
    """Make line `index` the most recently used, evicting a line if necessary. Return whether it was a hit."""
    lines = simulation.lines
    line = lines[index]
    is_hit = line.state != LineState.ABSENT
    if is_hit:
        _unlink_line(simulation, index)
    elif simulation.free_line_count > 0:
        simulation.free_line_count -= 1
    else:
        oldest = lines[0].newer
        if lines[oldest].state == LineState.DIRTY:
            simulation.traffic.hbm_bytes += simulation.parameters.write_back_bytes
        lines[oldest].state = LineState.ABSENT
        _unlink_line(simulation, oldest)
    newest = lines[0].older
    line.state = LineState.DIRTY if is_write else max(line.state, LineState.CLEAN)
    line.older = newest
    line.newer = 0
    lines[newest].newer = index
    lines[0].older = index
    return is_hit


@exported
def preload_lines(simulation: TimingSimulation, first: int, end: int) -> None:
    """Load the lines from `first` up to, but excluding, `end` into L2."""
    for index in range(first, end):
        _access_line(simulation, index, False)


@always_inline
def _bypass_l2(simulation: TimingSimulation, first_line: int, size_bytes: int, core_index: int, now: int) -> None:
    """Add the HBM traffic of a row that bypasses L2. It is higher if another core has just requested the same line."""
    parameters = simulation.parameters
    line = simulation.lines[first_line]
    simulation.traffic.hbm_bytes += size_bytes + parameters.bypass_row_bytes
    is_recent = line.bypass_time != 0 and now - line.bypass_time < parameters.read_miss_latency
    if is_recent and line.bypass_core != core_index:
        simulation.traffic.hbm_bytes += parameters.same_line_bytes
    line.bypass_core = core_index
    line.bypass_time = now + 1


@always_inline
def _compute_row_ticks(
    simulation: TimingSimulation, size_bytes: int, missed_bytes: int, pitch_bytes: int, copy_flags: int
) -> int:
    """Return the ticks that a row adds to its core's transfer. `missed_bytes` of it must come from HBM."""
    parameters = simulation.parameters
    hit_ticks = size_bytes * simulation.traffic.ticks_per_kib >> 10
    if not copy_flags & CopyFlag.FORMAT_CONVERSION:
        return hit_ticks + missed_bytes * parameters.miss_ticks // L2_LINE_BYTES
    if pitch_bytes != 0 and pitch_bytes % parameters.l2_conflict_pitch_bytes == 0:
        hit_ticks = hit_ticks * parameters.l2_conflict_ticks_per_cycle // TICKS_PER_CYCLE
    miss_ticks = parameters.far_miss_ticks if pitch_bytes > parameters.far_pitch_bytes else parameters.miss_ticks
    return max(hit_ticks + missed_bytes * miss_ticks // L2_LINE_BYTES, parameters.min_format_row_ticks)


@always_inline
def _access_row(
    simulation: TimingSimulation,
    address: int,
    size_bytes: int,
    pitch_bytes: int,
    copy_flags: int,
    core_index: int,
    now: int,
) -> None:
    """Access one contiguous row at the global `address`, and add its cost to `simulation.traffic`."""
    traffic = simulation.traffic
    offset = address & OFFSET_MASK
    base_line = simulation.first_lines[(address >> ALLOCATION_SHIFT) - 1]
    first_line = base_line + offset // L2_LINE_BYTES
    last_line = base_line + (offset + size_bytes - 1) // L2_LINE_BYTES
    is_write = copy_flags & CopyFlag.WRITE != 0
    miss_count = 0
    prefetch(address_of(simulation.lines[last_line]) + PREFETCH_DISTANCE_BYTES)
    if copy_flags & CopyFlag.BYPASS_L2:
        miss_count = last_line - first_line + 1
        _bypass_l2(simulation, first_line, size_bytes, core_index, now)
    else:
        for index in range(first_line, last_line + 1):
            if not _access_line(simulation, index, is_write):
                miss_count += 1
        traffic.hbm_bytes += 0 if is_write else miss_count * L2_LINE_BYTES
    # A misaligned row that covers one more line than its size needs transfers all of that line too.
    wasted_bytes = L2_LINE_BYTES if (last_line - first_line) * L2_LINE_BYTES >= size_bytes else 0
    traffic.hbm_bytes += wasted_bytes if miss_count > 0 and not is_write else 0
    traffic.wasted_bytes += wasted_bytes
    traffic.l2_bytes += size_bytes + wasted_bytes
    traffic.copied_bytes += size_bytes
    traffic.hit_count += last_line - first_line + 1 - miss_count
    traffic.miss_count += miss_count
    missed_bytes = 0 if is_write else miss_count * L2_LINE_BYTES
    if copy_flags & CopyFlag.BYPASS_L2:
        missed_bytes = min(missed_bytes, size_bytes)
    row_ticks = _compute_row_ticks(simulation, size_bytes + wasted_bytes, missed_bytes, pitch_bytes, copy_flags)
    traffic.transfer_ticks += row_ticks


def _access_segment(
    simulation: TimingSimulation, segment: CopySegment, copy_flags: int, core_index: int, now: int
) -> None:
    row_bytes = get_amount(segment.header)
    pitch_bytes = get_stride(segment.inner)
    for group in range(get_count(segment.outer)):
        for row in range(get_count(segment.inner)):
            address = segment.address + group * get_stride(segment.outer) + row * pitch_bytes
            _access_row(simulation, address, row_bytes, pitch_bytes, copy_flags, core_index, now)


@always_inline
def _occupy_hbm(simulation: TimingSimulation, start: int, busy_ticks: int) -> None:
    """Occupy HBM for `busy_ticks` from `start` or later, and update the moving average of its load."""
    window_ticks = simulation.parameters.load_window_ticks
    idle_ticks = max(start - simulation.hbm_free_time, 0)
    load_ticks = simulation.hbm_load_ticks
    load_ticks -= load_ticks * min(idle_ticks, window_ticks) // window_ticks
    load_ticks += (window_ticks - load_ticks) * min(busy_ticks, window_ticks) // window_ticks
    simulation.hbm_load_ticks = load_ticks
    simulation.hbm_free_time += idle_ticks + busy_ticks


@exported
def simulate_transfer(
    simulation: TimingSimulation, event: Event, core_index: int, start: int, delay_ticks_per_cycle: int
) -> int:
    """Simulate the copy `event` from `start`, and return the time at which it sends its last request.

    Contention for L1 adds `delay_ticks_per_cycle` to each cycle. The copy's totals are left in `simulation.traffic`.
    """
    parameters = simulation.parameters
    traffic = simulation.traffic
    copy_flags = get_copy_flags(event.header)
    traffic.copied_bytes = 0
    traffic.transfer_ticks = 0
    traffic.l2_bytes = 0
    traffic.hbm_bytes = 0
    traffic.wasted_bytes = 0
    traffic.hit_count = 0
    traffic.miss_count = 0
    is_fixpipe = get_pipe(event.header) == Pipe.FIX
    traffic.ticks_per_kib = parameters.fixpipe_ticks_per_kib if is_fixpipe else parameters.core_ticks_per_kib
    if get_event_type(event.header) == EventType.CONTIGUOUS_COPY:
        _access_row(simulation, event.detail, get_amount(event.header), 0, copy_flags, core_index, start)
    else:
        segment_count = get_amount(event.header)
        for index in range(segment_count):
            segment = struct_at(CopySegment, address_of(event) - (segment_count - index) * EVENT_BYTES)
            _access_segment(simulation, segment, copy_flags, core_index, start)
    traffic.transfer_ticks += traffic.transfer_ticks * delay_ticks_per_cycle // TICKS_PER_CYCLE
    l2_ticks = traffic.l2_bytes * parameters.l2_ticks_per_kib >> 10
    simulation.l2_free_time = max(simulation.l2_free_time, start) + l2_ticks
    end = max(start + max(traffic.transfer_ticks, parameters.min_copy_ticks), simulation.l2_free_time)
    if traffic.hbm_bytes > 0:
        _occupy_hbm(simulation, start, traffic.hbm_bytes * parameters.hbm_ticks_per_kib >> 10)
        end = max(end, simulation.hbm_free_time)
    return end


@always_inline
def compute_latency(simulation: TimingSimulation, event: Event) -> int:
    """Return the ticks from the last request of the copy that was just simulated to its completion."""
    parameters = simulation.parameters
    if get_copy_flags(event.header) & CopyFlag.WRITE:
        return parameters.write_latency
    if simulation.traffic.miss_count == 0:
        return parameters.read_hit_latency
    # Requests of different cores conflict in HBM's banks, so the latency of a miss grows with the utilization.
    utilization = simulation.hbm_load_ticks * _FULL_UTILIZATION // parameters.load_window_ticks
    added_latency = parameters.loaded_latency * utilization * utilization // (_FULL_UTILIZATION * _FULL_UTILIZATION)
    return parameters.read_miss_latency + added_latency
