"""The schedules of a vector operator on a tiled chip. Each core streams its elements through double buffers."""

import numpy as np

from ascendsim.plan.backends.tiled.chip import TiledChip
from ascendsim.plan.backends.tiled.schedules import Schedules, choose_fastest_schedule, generate_tile_sizes, make_grid
from ascendsim.plan.dimensions import min_multiple_of
from ascendsim.plan.operations import OperationCost, VectorOp
from ascendsim.support.rounding import ceil_div


def plan_vector_op(op: VectorOp, chip: TiledChip) -> OperationCost:
    """Return the cost of `op` with the fastest tile size."""
    alignment = op.width if op.spec.reductions else 1
    core_elements = min_multiple_of(ceil_div(op.element_count, chip.cores), alignment)
    cores = ceil_div(op.element_count, core_elements)
    (tile_elements,) = make_grid(generate_tile_sizes(core_elements, alignment))
    tile_bytes = tile_elements * op.moved_bytes / op.element_count
    schedules = Schedules(
        {"cores": cores, "elements_per_core": core_elements, "elements_per_tile": tile_elements},
        sram_bytes=2 * tile_bytes,
        gemm_us=0,
        vector_us=op.flops * core_elements / op.element_count / chip.vector_ops_per_us,
        ring_us=0,
        dram_bytes=op.moved_bytes,
        dram_accesses=2 * np.ceil(core_elements / tile_elements),
        exposed_bytes=cores * tile_bytes,
    )
    return choose_fastest_schedule([schedules], chip, chip.estimate_vector_us(op.flops))
