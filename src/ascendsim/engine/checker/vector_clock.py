"""The happens-before order of a core's pipes, as a vector clock for each pipe."""

from ascendsim.engine.state import Core, VectorClock
from ascendsim.isa.enums import PIPE_COUNT, Pipe
from ascendsim.jit.attributes import always_inline, exported


@always_inline
def begin_instruction(core: Core, pipe: int) -> None:
    """Issue an instruction that accesses memory on `pipe`: advance the pipe's epoch, and clear the list of spans."""
    core.instruction.pipe = pipe
    core.checker.issued.epochs[pipe] += 1
    core.instruction.span_count = 0
    core.instruction.written_span_mask = 0
    core.instruction.origin_id = 0
    core.state.has_stalled_work |= core.state.stalled_pipes >> pipe & 1


@always_inline
def join_clocks(clock: VectorClock, other: VectorClock) -> None:
    """Set `clock` to the elementwise maximum of `clock` and `other`."""
    for pipe in range(PIPE_COUNT):
        clock.epochs[pipe] = max(clock.epochs[pipe], other.epochs[pipe])


@always_inline
def release_clock(core: Core, pipe: int, clock: VectorClock) -> None:
    """Store in `clock` what has finished once all instructions issued to `pipe` have finished."""
    pipe_clock = core.checker.clocks[pipe]
    for other in range(PIPE_COUNT):
        clock.epochs[other] = core.checker.issued.epochs[other] if other == pipe else pipe_clock.epochs[other]
    if pipe == Pipe.S:
        core.checker.scalar_epoch = core.checker.issued.epochs[Pipe.S]


@always_inline
def acquire_clock(core: Core, pipe: int, clock: VectorClock) -> None:
    """Order the later instructions of `pipe` after `clock`."""
    join_clocks(core.checker.clocks[pipe], clock)
    if pipe == Pipe.S:  # the scalar pipe issues every later instruction
        for other in range(1, PIPE_COUNT):
            join_clocks(core.checker.clocks[other], clock)


@exported
def add_happens_before(core: Core, source: int, target: int) -> None:
    """Order the later instructions of pipe `target` after the earlier ones of pipe `source`.

    This is the effect of a SetFlag followed by its WaitFlag or, if the pipes are equal, of a PipeBarrier.
    """
    scratch_clock = core.checker.clocks[Pipe.ALL]
    release_clock(core, source, scratch_clock)
    acquire_clock(core, target, scratch_clock)


@exported
def order_all_pipes(core: Core) -> None:
    """Order all later instructions after all earlier ones."""
    for pipe in range(PIPE_COUNT):
        core.checker.clocks[pipe] = core.checker.issued
    core.checker.scalar_epoch = core.checker.issued.epochs[Pipe.S]
