"""Converts a chip's costs and the instruction table to the integer structs that compiled code reads."""

import functools
from typing import Any

from ascendsim import chips
from ascendsim.chips import costs
from ascendsim.isa.definitions import OpClass, ParamKind
from ascendsim.isa.enums import Hardware, Pipe
from ascendsim.isa.table import Op, get_instruction_table
from ascendsim.support.struct_layout import set_pointer
from ascendsim.timing.banks import set_bank_geometry
from ascendsim.timing.state import L2_LINE_BYTES, TICKS_PER_CYCLE, CostClass, InstructionCost, TimingParameters

_COST_CLASSES = {
    OpClass.ELEMENT_ACCESS: CostClass.ELEMENT_ACCESS,
    OpClass.CACHE_HINT: CostClass.CACHE_HINT,
    OpClass.SCALAR_DELAY: CostClass.SCALAR_DELAY,
    OpClass.FORMAT_COPY: CostClass.FORMAT_COPY,
    OpClass.VECTOR_MOVE: CostClass.VECTOR_MOVE,
    OpClass.VECTOR_PERMUTE: CostClass.VECTOR_MOVE,
}
# The classes whose result, and whose sources, are accessed with block and repeat strides.
_STRIDED_RESULT = {OpClass.VECTOR_ARITHMETIC, OpClass.VECTOR_MOVE}
_STRIDED_SOURCES = {*_STRIDED_RESULT, OpClass.VECTOR_PACKED_RESULT}


def _compute_instruction_cost(op: Op, chip_costs: costs.Costs) -> InstructionCost:
    """Return the cost of the overload `op`, which follows from its `OpClass` and its tensor operands."""
    op_class = op.instruction.op_class
    tensors = {
        param.field for param in op.overload.list_record_params() if param.kind in (ParamKind.LOCAL, ParamKind.GLOBAL)
    }
    if op_class is OpClass.ELEMENT_ACCESS:
        scalar_cycles = chip_costs.element_cycles
    elif op_class is OpClass.QUEUE:
        scalar_cycles = chip_costs.queue_call_cycles
    elif tensors and op.instruction.pipe is not Pipe.S:
        scalar_cycles = chip_costs.issue_cycles
    else:
        scalar_cycles = chip_costs.call_cycles
    narrow_cycles, wide_cycles = chip_costs.repeat_cycles.get(op.name, (1, 1))
    return InstructionCost(
        cost_class=_COST_CLASSES.get(op_class, CostClass.DEFAULT),
        scalar_cycles=scalar_cycles,
        narrow_repeat_cycles=narrow_cycles,
        wide_repeat_cycles=wide_cycles,
        has_mask="form" in op.overload.fixed_fields,
        banked_source_count=len(tensors & {"src0", "src1"}) if op_class in _STRIDED_SOURCES else 0,
        banked_result_count=op_class in _STRIDED_RESULT,
    )


@functools.cache
def _get_instruction_costs(soc: str) -> Any:
    """Return a ctypes array with the cost of each overload. The cache keeps it alive for the pointers to it."""
    ops = get_instruction_table(chips.get(soc).architecture).ops
    return (InstructionCost * len(ops))(*(_compute_instruction_cost(op, costs.get_costs(soc)) for op in ops))


@functools.cache
def get_timing_parameters(soc: str, frequency_mhz: float) -> TimingParameters:
    """Return the timing parameters of the chip `soc` at a clock of `frequency_mhz`."""
    chip_costs = costs.get_costs(soc)
    ticks_per_ns = TICKS_PER_CYCLE * frequency_mhz / 1000
    ticks = {
        "read_write_conflict_ticks": chip_costs.read_write_conflict_cycles * TICKS_PER_CYCLE,
        "signal_ticks": chip_costs.signal_cycles * TICKS_PER_CYCLE,
        "min_copy_ticks": chip_costs.copy_cycles * TICKS_PER_CYCLE,
        "min_format_row_ticks": chip_costs.fractal_row_cycles * TICKS_PER_CYCLE,
        "miss_ticks": chip_costs.miss_cycles * TICKS_PER_CYCLE,
        "far_miss_ticks": chip_costs.far_miss_cycles * TICKS_PER_CYCLE,
        "l2_conflict_ticks_per_cycle": chip_costs.clash_factor * TICKS_PER_CYCLE,
        "l1_sharing_ticks_per_cycle": chip_costs.l1_sharing * TICKS_PER_CYCLE,
        "read_hit_latency": chip_costs.read_hit_ns * ticks_per_ns,
        "read_miss_latency": chip_costs.read_miss_ns * ticks_per_ns,
        "loaded_latency": chip_costs.loaded_ns * ticks_per_ns,
        "load_window_ticks": chip_costs.load_window_us * 1000 * ticks_per_ns,
        "write_latency": chip_costs.write_ns * ticks_per_ns,
        "core_ticks_per_kib": 1024 / chip_costs.core_bytes_per_cycle * TICKS_PER_CYCLE,
        "fixpipe_ticks_per_kib": 1024 / chip_costs.fixpipe_bytes_per_cycle * TICKS_PER_CYCLE,
        "l2_ticks_per_kib": 1.024 / chip_costs.l2_tb_s * ticks_per_ns,
        "hbm_ticks_per_kib": 1.024 / chip_costs.hbm_tb_s * ticks_per_ns,
    }
    parameters = TimingParameters(
        queue_depth=chip_costs.queue_depth,
        scalar_miss_cycles=chip_costs.scalar_miss_cycles,
        vector_call_cycles=chip_costs.vector_call_cycles,
        mmad_call_cycles=chip_costs.mmad_call_cycles,
        load_call_cycles=chip_costs.load_call_cycles,
        write_back_bytes=round(chip_costs.write_back_factor * L2_LINE_BYTES),
        bypass_row_bytes=chip_costs.bypass_row_bytes,
        same_line_bytes=chip_costs.same_line_bytes,
        far_pitch_bytes=chip_costs.far_pitch_bytes,
        l2_conflict_pitch_bytes=chip_costs.clash_pitch_bytes,
        **{name: round(value) for name, value in ticks.items()},
    )
    for memory, bytes_per_cycle in chip_costs.local_bytes_per_cycle.items():
        parameters.local_bytes_per_cycle[Hardware[memory]] = bytes_per_cycle
    set_bank_geometry(parameters, chips.get(soc).architecture.banks)
    set_pointer(parameters, "instruction_costs", _get_instruction_costs(soc))
    return parameters
