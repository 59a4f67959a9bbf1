"""A discrete-event simulation of the recordings of all cores.

A core's scalar pipe issues events into the queues of its other pipes. Each pipe starts its instructions in order, when
their dependencies have ended. A core runs ahead until it requests a shared resource: L2, a signal or the next block.
Those requests are served in order of time.
"""

from ascendsim.isa.enums import PIPE_COUNT, Pipe
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import address_of, free, prefetch, struct_at, trailing_zeros
from ascendsim.timing.events import (
    Event,
    EventType,
    clear_wait,
    find_first_awaited_pipe,
    get_amount,
    get_event_type,
    get_pipe,
    get_scalar_cycles,
    get_wait_distance,
    is_overlapping_wait,
)
from ascendsim.timing.memory import PREFETCH_DISTANCE_BYTES, compute_latency, simulate_transfer
from ascendsim.timing.state import (
    CORE_INDEX_BITS,
    MAX_PHYSICAL_CORE_COUNT,
    NEVER,
    QUEUE_SLOT_COUNT,
    TICKS_PER_CYCLE,
    CoreTimingState,
    PipeState,
    QueuedInstruction,
    TimingSimulation,
)
from ascendsim.timing.statistics import record_copy_statistics, record_statistics


@always_inline
def _get_end_time(event: Event) -> int:
    """Return the end time of `event`, or NEVER if it is not yet scheduled."""
    return ~event.waits if event.waits < 0 else NEVER


@always_inline
def _get_queued(pipe_state: PipeState, sequence_number: int) -> QueuedInstruction:
    return pipe_state.queue[sequence_number & (QUEUE_SLOT_COUNT - 1)]


@always_inline
def _resolve_dependencies(core: CoreTimingState, instruction: QueuedInstruction) -> None:
    """Convert the relative waits of `instruction` to the addresses of the events that it depends on."""
    waits = instruction.event.waits
    instruction.dependency_count = 0
    while waits != 0:
        pipe = find_first_awaited_pipe(waits)
        pipe_state = core.pipes[pipe]
        dependency = _get_queued(pipe_state, pipe_state.issued_count - get_wait_distance(waits, pipe))
        overlap_ticks = 0
        if is_overlapping_wait(waits, pipe):
            # The overlap is the duration of the Mmad, which is nearly always the shorter of the two.
            mmad = dependency if pipe == Pipe.M else instruction
            overlap_ticks = get_amount(mmad.event.header) * TICKS_PER_CYCLE
        index = instruction.dependency_count
        instruction.dependencies[index] = address_of(dependency.event)
        instruction.overlap_ticks[index] = overlap_ticks
        instruction.dependency_count = index + 1
        waits = clear_wait(waits, pipe)


@always_inline
def _compute_ready_time(instruction: QueuedInstruction, time: int) -> int:
    """Return when, at or after `time`, its dependencies let `instruction` start, or NEVER if that is not yet known."""
    for index in range(instruction.dependency_count):
        end = _get_end_time(struct_at(Event, instruction.dependencies[index]))
        time = max(time, end if end == NEVER else end - instruction.overlap_ticks[index])
    return time


@always_inline
def _commit_times(
    core: CoreTimingState, pipe_state: PipeState, instruction: QueuedInstruction, start: int, free_time: int, end: int
) -> None:
    """Store the times of the first unscheduled `instruction` of its pipe, which can start another at `free_time`."""
    core.recording.totals.busy_ticks[get_pipe(instruction.event.header)] += end - max(start, pipe_state.end_time)
    instruction.start_time = start
    instruction.event.waits = ~end
    pipe_state.free_time = free_time
    pipe_state.end_time = end
    pipe_state.scheduled_count += 1
    if pipe_state.scheduled_count == pipe_state.issued_count:
        core.pending_pipe_mask &= ~(1 << get_pipe(instruction.event.header))


@always_inline
def _schedule_pipe(simulation: TimingSimulation, core: CoreTimingState, pipe_state: PipeState) -> bool:
    """Schedule a pipe's instructions up to a global copy or an unknown dependency. Return whether it scheduled any."""
    initial_count = pipe_state.scheduled_count
    while pipe_state.scheduled_count < pipe_state.issued_count and pipe_state.copy_start_time == NEVER:
        instruction = _get_queued(pipe_state, pipe_state.scheduled_count)
        event = instruction.event
        start = _compute_ready_time(instruction, max(instruction.issue_time, pipe_state.free_time))
        if start == NEVER:
            break
        if get_event_type(event.header) == EventType.SIGNAL:
            simulation.has_new_signal = 1
            _commit_times(core, pipe_state, instruction, start, start, start)
        elif get_event_type(event.header) == EventType.LOCAL:
            start = max(start, pipe_state.end_time)
            end = start + get_amount(event.header) * TICKS_PER_CYCLE
            site = record_statistics(simulation, core, event, start, end, 1)
            site.conflict_cycles += event.detail
            _commit_times(core, pipe_state, instruction, start, end, end)
        else:
            pipe_state.copy_start_time = start
    return pipe_state.scheduled_count > initial_count


@always_inline
def _compute_l1_delay(simulation: TimingSimulation, core: CoreTimingState, event: Event) -> int:
    """Return the ticks that contention adds to each cycle of the copy `event`.

    A copy into L1 shares the port with MTE1, for the fraction of the time that MTE1 has been busy so far.
    """
    totals = core.recording.totals
    if get_pipe(event.header) != Pipe.MTE2 or totals.busy_ticks[Pipe.MTE1] == 0:
        return 0
    elapsed_ticks = core.pipes[Pipe.MTE1].end_time - totals.start
    return simulation.parameters.l1_sharing_ticks_per_cycle * totals.busy_ticks[Pipe.MTE1] // elapsed_ticks


def _schedule_copy(simulation: TimingSimulation, core: CoreTimingState, pipe_state: PipeState) -> None:
    """Schedule the global copy at the head of a pipe's queue."""
    instruction = _get_queued(pipe_state, pipe_state.scheduled_count)
    start = pipe_state.copy_start_time
    event = instruction.event
    l1_delay = _compute_l1_delay(simulation, core, event)
    free_time = simulate_transfer(simulation, event, core.recording_index, start, l1_delay)
    end = max(free_time + compute_latency(simulation, event), pipe_state.end_time)
    busy_start = max(start, pipe_state.end_time)
    site = record_statistics(simulation, core, event, busy_start, end, 1)
    record_copy_statistics(simulation, core, event, site, free_time - start, end - busy_start)
    pipe_state.copy_start_time = NEVER
    _commit_times(core, pipe_state, instruction, start, free_time, end)


def _schedule_scalar(simulation: TimingSimulation, core: CoreTimingState, event: Event) -> bool:
    """Schedule `event` on the scalar pipe. Return False if it depends on an event that is not yet scheduled."""
    instruction = core.pipes[Pipe.S].queue[0]
    time = core.time + get_scalar_cycles(event.header) * TICKS_PER_CYCLE
    if get_event_type(event.header) == EventType.WAIT_FOR_SIGNAL:
        signal_time = _get_end_time(simulation.recordings[event.detail].events[get_amount(event.header)])
        core.is_waiting_for_signal = signal_time == NEVER
        if core.is_waiting_for_signal:
            return False
        core.time = max(time, signal_time + simulation.parameters.signal_ticks)
        return True
    instruction.event = event
    _resolve_dependencies(core, instruction)
    start = _compute_ready_time(instruction, time)
    if start == NEVER:
        return False
    core.time = start + get_amount(event.header) * TICKS_PER_CYCLE
    core.recording.totals.busy_ticks[Pipe.S] += core.time - start
    record_statistics(simulation, core, event, start, core.time, event.detail)
    return True


@always_inline
def _enqueue_event(simulation: TimingSimulation, core: CoreTimingState, event: Event) -> bool:
    """Issue `event` into its pipe's queue. Return False if the queue is full."""
    pipe_state = core.pipes[get_pipe(event.header)]
    depth = simulation.parameters.queue_depth
    if pipe_state.issued_count - pipe_state.scheduled_count >= depth:
        return False
    # The queue has a free slot from the start of the instruction that was issued `depth` earlier.
    slot_time = 0
    if pipe_state.issued_count >= depth:
        slot_time = _get_queued(pipe_state, pipe_state.issued_count - depth).start_time
    core.time = max(core.time + get_scalar_cycles(event.header) * TICKS_PER_CYCLE, slot_time)
    instruction = _get_queued(pipe_state, pipe_state.issued_count)
    instruction.event = event
    instruction.issue_time = core.time
    _resolve_dependencies(core, instruction)
    pipe_state.issued_count += 1
    core.pending_pipe_mask |= 1 << get_pipe(event.header)
    if pipe_state.issued_count - pipe_state.scheduled_count == 1:
        _schedule_pipe(simulation, core, pipe_state)
    return True


def _issue_events(simulation: TimingSimulation, core: CoreTimingState) -> None:
    """Issue the events of `core` until its scalar pipe blocks or its recording ends."""
    recording = core.recording
    while core.next_event_index < recording.event_count:
        event = recording.events[core.next_event_index]
        prefetch(address_of(event) + PREFETCH_DISTANCE_BYTES)
        if get_event_type(event.header) != EventType.SEGMENT:
            if get_pipe(event.header) == Pipe.S:
                is_issued = _schedule_scalar(simulation, core, event)
            else:
                is_issued = _enqueue_event(simulation, core, event)
            if not is_issued:
                return
            recording.totals.busy_ticks[Pipe.S] += get_scalar_cycles(event.header) * TICKS_PER_CYCLE
        core.next_event_index += 1


@always_inline
def _pack_request(time: int, core_index: int) -> int:
    """Pack a request of physical core `core_index`. The results sort by time, and then by core."""
    return time << CORE_INDEX_BITS | core_index


@always_inline
def _get_request_time(request: int) -> int:
    return request >> CORE_INDEX_BITS


@always_inline
def _get_request_core(request: int) -> int:
    return request & (MAX_PHYSICAL_CORE_COUNT - 1)


@always_inline
def _set_request_time(simulation: TimingSimulation, core_index: int, time: int) -> None:
    """Set the time of the next request of core `core_index`, and update its ancestors in the tournament tree."""
    node = MAX_PHYSICAL_CORE_COUNT + core_index
    earliest = _pack_request(time, core_index)
    while node > 0:
        simulation.request_tree[node] = earliest
        earliest = min(earliest, simulation.request_tree[node ^ 1])
        node >>= 1


def _advance_core(simulation: TimingSimulation, core_index: int) -> None:
    """Run a core until it requests a shared resource, and store the time of that request."""
    core = simulation.cores[core_index]
    has_progressed = True
    request_time = NEVER
    while has_progressed:
        _issue_events(simulation, core)
        has_progressed = False
        request_time = NEVER
        pipe_mask = core.pending_pipe_mask
        while pipe_mask != 0:
            pipe_state = core.pipes[trailing_zeros(pipe_mask)]
            pipe_mask &= pipe_mask - 1
            has_progressed |= _schedule_pipe(simulation, core, pipe_state)
            request_time = min(request_time, pipe_state.copy_start_time)
    if core.pending_pipe_mask == 0 and core.next_event_index == core.recording.event_count:
        request_time = core.time + core.recording.scalar_cycles * TICKS_PER_CYCLE
        for pipe in range(Pipe.V, PIPE_COUNT):
            request_time = max(request_time, core.pipes[pipe].end_time)
    _set_request_time(simulation, core_index, request_time)


def _start_block(simulation: TimingSimulation, core_index: int, time: int) -> None:
    """Start the next block, if one remains, on physical core `core_index` at `time`."""
    core = simulation.cores[core_index]
    core.recording_index = simulation.next_block[core.index_in_block] * simulation.cores_per_block + core.index_in_block
    _set_request_time(simulation, core_index, NEVER)
    if core.recording_index < simulation.recording_count:
        simulation.next_block[core.index_in_block] += 1
        core.recording = simulation.recordings[core.recording_index]
        core.recording.totals.start = time
        core.time = time
        core.next_event_index = 0
        for pipe in range(PIPE_COUNT):
            pipe_state = core.pipes[pipe]
            pipe_state.issued_count = 0
            pipe_state.scheduled_count = 0
            pipe_state.free_time = time
            pipe_state.end_time = time
            pipe_state.copy_start_time = NEVER
        _advance_core(simulation, core_index)


def _serve_request(simulation: TimingSimulation, core_index: int, time: int) -> None:
    """Serve a core's request at `time`: a global copy, or else the end of its block."""
    core = simulation.cores[core_index]
    for pipe in range(Pipe.V, PIPE_COUNT):
        if core.pipes[pipe].copy_start_time == time:
            _schedule_copy(simulation, core, core.pipes[pipe])
            _advance_core(simulation, core_index)
            return
    core.recording.totals.end = time
    simulation.ended_count += 1
    core.recording.totals.busy_ticks[Pipe.S] += core.recording.scalar_cycles * TICKS_PER_CYCLE
    _start_block(simulation, core_index, time)


@exported
def replay_recordings(simulation: TimingSimulation) -> None:
    """Schedule every event of every recording, and fill in the totals, the site statistics and the timeline."""
    for node in range(2 * MAX_PHYSICAL_CORE_COUNT):
        simulation.request_tree[node] = _pack_request(NEVER, 0)
    for core_index in range(simulation.core_count):
        simulation.cores[core_index].index_in_block = core_index % simulation.cores_per_block
        _start_block(simulation, core_index, 0)
    while True:
        while simulation.has_new_signal:
            simulation.has_new_signal = 0
            for core_index in range(simulation.core_count):
                if simulation.cores[core_index].is_waiting_for_signal:
                    _advance_core(simulation, core_index)
        request = simulation.request_tree[1]
        if _get_request_time(request) == NEVER:
            return
        _serve_request(simulation, _get_request_core(request), _get_request_time(request))


@exported
def free_recordings(simulation: TimingSimulation) -> None:
    """Free the memory that the recorder allocated."""
    for index in range(simulation.recording_count):
        free(address_of(simulation.recordings[index].events))
        free(address_of(simulation.recordings[index].extension))
