"""Writes a core's recording while the core runs. An instruction's waits are derived from the checker's vector clocks.

The engine calls the four exported hooks, which `profiler` installs.
"""

import ctypes

from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.reports import report_fatal
from ascendsim.engine.checker.spans import is_run, merge_spans
from ascendsim.engine.state import (
    CACHE_LINE_BYTES,
    CACHE_LINE_COUNT,
    INVALID_ADDRESS,
    MAX_SYNCED_BLOCK_COUNT,
    AccessType,
    Core,
    VectorClock,
)
from ascendsim.isa.cube import FixpipeRecord, MmadRecord
from ascendsim.isa.enums import CacheMode, Pipe, TPosition
from ascendsim.isa.records import Record
from ascendsim.isa.scalars import RegisterRecord
from ascendsim.jit.attributes import always_inline, cold, exported
from ascendsim.jit.primitives import (
    address_of,
    array_at,
    fetch_and_increment,
    memset,
    realloc,
    shift_right_logical,
    struct_at,
)
from ascendsim.timing.banks import HASH_MULTIPLIER
from ascendsim.timing.durations import compute_local_copy_cycles, compute_mmad_cycles, compute_vector_cycles
from ascendsim.timing.events import (
    EVENT_BYTES,
    MAX_EVENT_AMOUNT,
    MAX_SCALAR_CYCLES,
    MAX_WAIT_DISTANCE,
    WAIT_OVERLAPS,
    CopyFlag,
    CopySegment,
    Event,
    EventType,
    get_amount,
    get_event_type,
    get_op,
    get_pipe,
    get_wait_distance,
    pack_dimension,
    pack_header,
    pack_wait,
)
from ascendsim.timing.state import (
    EVENTS_PER_PAGE,
    CostClass,
    InstructionCost,
    Recording,
    RecordingExtension,
    TimingParameters,
    TimingSimulation,
)

_PAGE_COUNT_OFFSET = TimingSimulation.members["page_count"].offset
_EXTENSION_BYTES = ctypes.sizeof(RecordingExtension)
_CACHE_MODE_DISABLE = int(CacheMode["CACHE_MODE_DISABLE"])
_MAX_LOOP_BODY_CALLS = 8  # the most scalar calls in a loop body that are merged with their earlier iterations


@always_inline
def _get_simulation(core: Core) -> TimingSimulation:
    return struct_at(TimingSimulation, core.launch.recorder.state)


@always_inline
def _get_recording(core: Core) -> Recording:
    return _get_simulation(core).recordings[core.index]


@cold
def _reserve_page(core: Core) -> None:
    """Count another page of events, and stop the launch if the recordings of all cores exceed the limit."""
    simulation = _get_simulation(core)
    if fetch_and_increment(address_of(simulation) + _PAGE_COUNT_OFFSET) >= simulation.max_page_count:
        report_fatal(core, Fault.PROFILE_TOO_LONG, INVALID_ADDRESS, simulation.max_page_count * EVENTS_PER_PAGE, 0, 0)
        core.launch.stopped = 1


@always_inline
def _append_event(core: Core, recording: Recording) -> Event:
    """Return a new, uninitialized event at the end of `recording`."""
    if (recording.event_count + 1) % EVENTS_PER_PAGE == 0:
        _reserve_page(core)
    if recording.event_count == recording.capacity:
        recording.capacity = 2 * recording.capacity + 8
        recording.events = array_at(Event, realloc(address_of(recording.events), recording.capacity * EVENT_BYTES))
    recording.event_count += 1
    return recording.events[recording.event_count - 1]


@always_inline
def _emit_event(
    core: Core, recording: Recording, event_type: int, pipe: int, op: int, amount: int, detail: int
) -> Event:
    """Append an event without waits. It takes as many of the pending scalar cycles as its header can hold."""
    event = _append_event(core, recording)
    scalar_cycles = min(recording.scalar_cycles, MAX_SCALAR_CYCLES)
    event.header = pack_header(event_type, pipe, recording.copy_flags, op, scalar_cycles, amount)
    event.site = struct_at(Record, address_of(core)).site
    event.waits = 0
    event.detail = detail
    recording.scalar_cycles -= scalar_cycles
    return event


@cold
def _get_extension(recording: Recording) -> RecordingExtension:
    """Return the extension of `recording`, which is allocated on first use."""
    if address_of(recording.extension) == 0:
        recording.extension = struct_at(RecordingExtension, memset(realloc(0, _EXTENSION_BYTES), 0, _EXTENSION_BYTES))
    return recording.extension


@always_inline
def _compute_new_waits(recording: Recording, pipe: int, clock: VectorClock) -> int:
    """Return the waits that `clock` adds for `pipe`.

    A pipe starts its instructions in order, so each needs only the waits that its predecessors did not have.
    """
    waits = 0
    awaited = recording.awaited_clocks[pipe]
    for other_pipe in range(Pipe.V, Pipe.ALL):
        epoch = min(clock.epochs[other_pipe], recording.recorded_clock.epochs[other_pipe])
        if epoch > awaited.epochs[other_pipe]:
            awaited.epochs[other_pipe] = epoch
            distance = recording.recorded_clock.epochs[other_pipe] - epoch + 1
            waits |= pack_wait(other_pipe, distance if distance <= MAX_WAIT_DISTANCE else 0)
    return waits


@always_inline
def _mark_unit_flag_wait(core: Core, waits: int) -> int:
    """Return `waits` with `WAIT_OVERLAPS` set in the wait that a unit flag caused, if there is one."""
    mmad = struct_at(MmadRecord, address_of(core))
    if core.instruction.pipe == Pipe.M and mmad.unit_flag != 0 and get_wait_distance(waits, Pipe.FIX) != 0:
        return waits | pack_wait(Pipe.FIX, WAIT_OVERLAPS)
    fixpipe = struct_at(FixpipeRecord, address_of(core))
    reads_l0c = core.instruction.pipe == Pipe.FIX and fixpipe.src0.position == TPosition.CO1
    if reads_l0c and fixpipe.unit_flag != 0 and get_wait_distance(waits, Pipe.M) != 0:
        return waits | pack_wait(Pipe.M, WAIT_OVERLAPS)
    return waits


@cold
def _record_signal_waits(core: Core, recording: Recording) -> None:
    """Append a wait for the latest signal of each core with which this core has newly synchronized."""
    recording.round = core.launch.round_index
    remote_clocks = core.block.remote_clocks
    if address_of(remote_clocks) == 0:
        return
    for other_core in range(min(_get_simulation(core).recording_count, MAX_SYNCED_BLOCK_COUNT)):
        signal = remote_clocks[other_core].epochs[Pipe.ALL]
        if signal > 0 and other_core != core.index and signal > _get_extension(recording).awaited_signals[other_core]:
            recording.extension.awaited_signals[other_core] = signal
            _emit_event(core, recording, EventType.WAIT_FOR_SIGNAL, Pipe.S, 0, signal - 1, other_core)


@always_inline
def _record_new_round(core: Core, recording: Recording) -> None:
    """Record the waits of a new round. A core acquires the clocks of other cores only between rounds.

    This is deferred while segments are pending, because they must directly precede their copy.
    """
    if recording.round != core.launch.round_index and recording.segment_count == 0:
        _record_signal_waits(core, recording)


def _flush_segment(core: Core, recording: Recording) -> None:
    """Append the pending global span as a segment, and clear it."""
    segment = struct_at(CopySegment, address_of(_append_event(core, recording)))
    span = recording.pending_span
    segment.header = pack_header(EventType.SEGMENT, 0, 0, 0, 0, span.run_bytes)
    segment.address = span.start
    segment.inner = pack_dimension(span.run_count, span.run_stride)
    segment.outer = pack_dimension(span.group_count, span.group_stride)
    recording.segment_count += 1
    span.run_bytes = 0


def _record_scalar_time(core: Core, recording: Recording, op: int) -> None:
    """Record the pending scalar cycles. In a loop without waits, they are added to the same call's earlier event."""
    waits = _compute_new_waits(recording, Pipe.S, core.checker.clocks[Pipe.S])
    site = struct_at(Record, address_of(core)).site
    cycles = recording.scalar_cycles
    recording.scalar_cycles = 0
    for distance in range(min(recording.event_count, _MAX_LOOP_BODY_CALLS) if waits == 0 else 0):
        event = recording.events[recording.event_count - 1 - distance]
        if get_event_type(event.header) != EventType.LOCAL or get_pipe(event.header) != Pipe.S:
            break
        if event.site == site and get_op(event.header) == op and get_amount(event.header) + cycles < MAX_EVENT_AMOUNT:
            event.header += pack_header(0, 0, 0, 0, 0, cycles)
            event.detail += 1
            return
        if event.waits != 0:
            break
    _emit_event(core, recording, EventType.LOCAL, Pipe.S, op, cycles, 1).waits = waits


def _record_global_copy(core: Core, recording: Recording, cost: InstructionCost, op: int) -> Event:
    """Append the event of a copy to or from global memory."""
    record = struct_at(Record, address_of(core))
    span = recording.pending_span
    tensor = record.dst if recording.copy_flags & CopyFlag.WRITE else record.src0
    recording.copy_flags |= CopyFlag.BYPASS_L2 if recording.bypass_mask & _hash_to_bit(tensor.low) else 0
    recording.copy_flags |= CopyFlag.FORMAT_CONVERSION if cost.cost_class == CostClass.FORMAT_COPY else 0
    if recording.segment_count == 0 and is_run(span):
        return _emit_event(
            core, recording, EventType.CONTIGUOUS_COPY, core.instruction.pipe, op, span.run_bytes, span.start
        )
    _flush_segment(core, recording)
    return _emit_event(core, recording, EventType.SEGMENTED_COPY, core.instruction.pipe, op, recording.segment_count, 0)


@always_inline
def _record_instruction(core: Core, parameters: TimingParameters, recording: Recording, op: int) -> Event:
    """Append the event of an instruction on a pipe other than the scalar pipe."""
    cost = parameters.instruction_costs[op]
    earlier_conflict_cycles = recording.totals.conflict_cycles
    if recording.pending_span.run_bytes != 0:
        return _record_global_copy(core, recording, cost, op)
    if core.instruction.pipe == Pipe.V:
        cycles = compute_vector_cycles(core, parameters, cost, recording)
    elif core.instruction.pipe == Pipe.M:
        cycles = compute_mmad_cycles(core, parameters, recording)
    else:
        cycles = compute_local_copy_cycles(core, parameters, recording)
    conflict_cycles = recording.totals.conflict_cycles - earlier_conflict_cycles
    return _emit_event(core, recording, EventType.LOCAL, core.instruction.pipe, op, cycles, conflict_cycles)


@always_inline
def _hash_to_bit(pointer: int) -> int:
    """Hash a tensor's `pointer` to a mask with one bit set."""
    return 1 << shift_right_logical(pointer * HASH_MULTIPLIER, 58)


@exported
def record_call(core: Core, op: int) -> None:
    """Record the call of overload `op` that `core` has just executed."""
    parameters = _get_simulation(core).parameters
    recording = _get_recording(core)
    record = struct_at(Record, address_of(core))
    cost = parameters.instruction_costs[op]
    pipe = core.instruction.pipe
    recorded = recording.recorded_clock
    _record_new_round(core, recording)
    recording.scalar_cycles += cost.scalar_cycles
    if cost.cost_class == CostClass.SCALAR_DELAY:
        recording.scalar_cycles += struct_at(RegisterRecord, address_of(core)).value2
    if cost.cost_class == CostClass.CACHE_HINT:
        bit = _hash_to_bit(record.dst.low)
        if record.mode == _CACHE_MODE_DISABLE:
            recording.bypass_mask |= bit
        else:
            recording.bypass_mask &= ~bit
    if pipe != Pipe.S and core.checker.issued.epochs[pipe] > recorded.epochs[pipe] and core.stopped == 0:
        waits = _compute_new_waits(recording, pipe, core.checker.clocks[pipe])
        _record_instruction(core, parameters, recording, op).waits = _mark_unit_flag_wait(core, waits)
        recorded.epochs[pipe] += 1
        while recorded.epochs[pipe] < core.checker.issued.epochs[pipe]:  # the call issued several instructions
            cycles = parameters.vector_call_cycles if pipe == Pipe.V else 0
            _emit_event(core, recording, EventType.LOCAL, pipe, op, cycles, 0)
            recorded.epochs[pipe] += 1
    if cost.cost_class == CostClass.ELEMENT_ACCESS or recording.scalar_cycles > MAX_SCALAR_CYCLES:
        _record_scalar_time(core, recording, op)
    recording.local_written_bytes = 0
    recording.pending_span.run_bytes = 0
    recording.segment_count = 0
    recording.copy_flags = 0


@exported
def record_local_access(core: Core, access_type: int) -> None:
    """Count the bytes that the current instruction writes to local memory."""
    span = core.instruction.spans[core.instruction.span_count - 1]
    if access_type >= AccessType.WRITE:
        _get_recording(core).local_written_bytes += span.run_bytes * span.run_count * span.group_count


@exported
def record_global_access(core: Core, access_type: int) -> None:
    """Record an access to global memory. Scalar accesses use a direct-mapped model of the data cache."""
    recording = _get_recording(core)
    if core.instruction.pipe == Pipe.S:
        line = core.instruction.global_span.start // CACHE_LINE_BYTES
        cached_lines = _get_extension(recording).cached_lines
        if (
            cached_lines[line % CACHE_LINE_COUNT] != line
            or access_type == AccessType.UNCACHED_READ
            or access_type == AccessType.UNCACHED_STORE
        ):
            cached_lines[line % CACHE_LINE_COUNT] = line
            recording.scalar_cycles += _get_simulation(core).parameters.scalar_miss_cycles
        return
    _record_new_round(core, recording)
    recording.copy_flags = CopyFlag.WRITE if access_type >= AccessType.WRITE else 0
    if recording.pending_span.run_bytes != 0:
        if merge_spans(recording.pending_span, core.instruction.global_span):
            return
        _flush_segment(core, recording)
    recording.pending_span = core.instruction.global_span


@exported
def record_signal(core: Core, clock: VectorClock) -> None:
    """Record a signal to other cores. The `Pipe.ALL` slot of `clock` carries its event index, plus 1, to them."""
    recording = _get_recording(core)
    _record_new_round(core, recording)
    event = _emit_event(core, recording, EventType.SIGNAL, Pipe.ALL, 0, 0, 0)
    event.waits = _compute_new_waits(recording, Pipe.ALL, clock)
    clock.epochs[Pipe.ALL] = recording.event_count
