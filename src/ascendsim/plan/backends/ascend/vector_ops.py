"""The cost of a vector operator on Ascend, where each core streams tiles through its UB.

The model follows published timings of CANN's library kernels: they gain little from L2, and those that reduce rows take
about the sum of their copy time and their compute time.
"""

from collections.abc import Iterable

from ascendsim.chips import Chip
from ascendsim.chips.costs import Costs
from ascendsim.plan.dimensions import M, block_range, min_multiple_of
from ascendsim.plan.operations import BITS, OperationCost, VectorOp, find_bottleneck
from ascendsim.support.rounding import ceil_div

ELEMENTS_PER_REPEAT = 64  # in float32
PROLOGUE_US = 2  # [fit: the smallest library kernels in published profiles] a core's time before its first copy
SCRATCH_BYTES = 8  # per element of a tile: two float32 temporaries


def get_repeat_cycles(instructions: Iterable[str], costs: Costs) -> int:
    """Return the time for one float32 repeat of each of `instructions`."""
    return sum(costs.repeat_cycles.get(name, [1, 1])[1] for name in instructions)


def get_reduction_cycles(costs: Costs) -> int:
    """Return the time to reduce the last repeat of a row to one value."""
    return get_repeat_cycles(["WholeReduceSum"], costs)


def _estimate_cost(op: VectorOp, max_cores: int, chip: Chip, costs: Costs) -> OperationCost:
    """Estimate the time of `op` on at most `max_cores` vector cores."""
    spec = op.spec
    element_count = op.element_count
    cast_count = round(spec.reads + spec.writes) if spec.instructions and BITS[op.dtype] < 32 else 0
    instructions = [*spec.instructions, *["Cast"] * cast_count]

    alignment = op.width if spec.reductions else ELEMENTS_PER_REPEAT
    core_elements = min_multiple_of(ceil_div(element_count, max_cores), alignment)
    cores = ceil_div(element_count, core_elements)
    ub_elements = int(chip.ub_bytes / (2 * op.moved_bytes / element_count + SCRATCH_BYTES))
    tile_alignment = alignment if alignment <= ub_elements else ELEMENTS_PER_REPEAT  # a long row takes several tiles
    tile_elements = min(core_elements, ub_elements // tile_alignment * tile_alignment)
    tile_count = ceil_div(core_elements, tile_elements)

    arithmetic_cycles = get_repeat_cycles(instructions, costs) * core_elements / ELEMENTS_PER_REPEAT
    cycles = arithmetic_cycles + tile_count * len(instructions) * costs.vector_call_cycles
    cycles += core_elements // alignment * spec.reductions * (get_reduction_cycles(costs) + costs.vector_call_cycles)
    mte2_us = op.read_bytes * core_elements / element_count / costs.core_bytes_per_cycle / chip.frequency_mhz
    copy_bound, copy_us = find_bottleneck({"mte2": mte2_us, "hbm": op.moved_bytes / costs.hbm_tb_s / M})
    busy_us = {"vector": cycles / chip.frequency_mhz, copy_bound: copy_us}
    bound, bound_us = find_bottleneck(busy_us)
    exposed_us = min(busy_us.values()) / (1 if spec.reductions else tile_count)  # of the faster resource
    overhead_us = costs.estimate_launch_us(cores, "vector") + PROLOGUE_US
    total_us = overhead_us + bound_us + exposed_us

    ideal_us = arithmetic_cycles * element_count / core_elements / chip.vector_cores / chip.frequency_mhz
    tiling = {"cores": cores, "elements_per_core": core_elements, "elements_per_tile": tile_elements}
    return OperationCost(total_us, ideal_us / total_us, bound if bound_us > overhead_us else "latency", tiling)


def plan_vector_op(op: VectorOp, chip: Chip, costs: Costs) -> OperationCost:
    """Return the cost of `op` with the fastest core count."""
    candidates = (_estimate_cost(op, cores, chip, costs) for cores in block_range(chip.vector_cores))
    return min(candidates, key=lambda cost: cost.time_us)
