"""Unit flags: a full/empty bit for each 512 bytes of L0C, which orders Mmad and Fixpipe without an event flag.

The engine stores the epoch of the instruction that last changed a flag: that of an Mmad if the unit is full, and the
negated epoch of a Fixpipe if it is empty.
"""

from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.engine.checker.reports import report_fatal
from ascendsim.engine.checker.vector_clock import join_clocks
from ascendsim.engine.state import INVALID_ADDRESS, UNIT_FLAG_BYTES, UNIT_FLAG_COUNT, Core
from ascendsim.isa.cube import FLIPS_UNIT_FLAG, KEEPS_UNIT_FLAG
from ascendsim.isa.enums import Pipe, TPosition
from ascendsim.jit.attributes import exported


@exported
def wait_for_unit_flags(core: Core, mode: int, start: int, run_bytes: int, run_count: int, run_stride: int) -> None:
    """Order the current Mmad or Fixpipe after the last user of its runs of L0C, from offset `start`.

    `mode` is the instruction's `unitFlag` argument. An Mmad requires empty units, and a Fixpipe requires full ones.
    """
    if mode < KEEPS_UNIT_FLAG:
        if mode != 0:
            report_fatal(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.INVALID_UNIT_FLAG, mode, 0)
        return
    pipe = core.instruction.pipe
    is_mmad = pipe == Pipe.M
    epoch = core.checker.issued.epochs[pipe]
    awaited_epoch = 0
    for run in range(run_count):
        run_start = start + run * run_stride
        first_unit = max(run_start // UNIT_FLAG_BYTES, 0)
        end_unit = min((run_start + run_bytes + UNIT_FLAG_BYTES - 1) // UNIT_FLAG_BYTES, UNIT_FLAG_COUNT)
        for unit in range(first_unit, end_unit):
            signed_epoch = core.cube.unit_flags[unit]
            is_full = signed_epoch > 0
            if is_full == is_mmad:
                fault = Fault.UNIT_FLAG_NEVER_CLEARED if is_mmad else Fault.UNIT_FLAG_NEVER_SET
                address = core.description.memories[TPosition.CO1].base + unit * UNIT_FLAG_BYTES
                report_fatal(core, fault, address, 0, 0, 0)
            awaited_epoch = max(awaited_epoch, -signed_epoch if is_mmad else signed_epoch)
            if mode == FLIPS_UNIT_FLAG:
                core.cube.unit_flags[unit] = epoch if is_mmad else -epoch
    clock = core.checker.clocks[pipe]
    other_pipe = Pipe.FIX if is_mmad else Pipe.M
    if awaited_epoch > clock.epochs[other_pipe]:
        # The other pipe's clock may have advanced since `awaited_epoch`. This can hide a race, but not invent one.
        join_clocks(clock, core.checker.clocks[other_pipe])
        clock.epochs[other_pipe] = max(clock.epochs[other_pipe], awaited_epoch)
