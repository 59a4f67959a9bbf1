"""The cost of flash attention on Ascend.

A task is one tile of query rows against a range of keys, on one cube core and its vector cores. The two types of core
share no local memory, so scores, probabilities and partial outputs all pass through L2.
"""

import itertools
import math
from typing import NamedTuple

from ascendsim.chips import Chip
from ascendsim.chips.costs import Costs
from ascendsim.plan.backends.ascend import vector_ops
from ascendsim.plan.dimensions import KB, M, block_range, dim_norm, min_multiple_of
from ascendsim.plan.operations import BITS, VECTOR_OP_SPECS, AttentionOp, OperationCost, VectorOp, find_bottleneck
from ascendsim.support.rounding import ceil_div
from ascendsim.tiling.problem import ACCUMULATOR_BYTES, FRACTAL_ROWS
from ascendsim.tiling.rules import TilingError

SCORE_CHUNK_BYTES = 16 * KB  # the scores that a vector core processes at once; its UB holds four such chunks
SCORE_INSTRUCTIONS = ("Muls", "Max", "Sub", "Exp", "Add", "Cast")
OUTPUT_INSTRUCTIONS = ("Mul", "Add")


class AttentionTiling(NamedTuple):
    """The tile sizes of flash attention. The field names are JSON keys."""

    query_rows: int  # counted over all the query heads that share a key-value head
    keys: int
    key_splits: int  # the tasks that divide the keys of one query tile; their outputs are merged afterwards


def _fits_in_buffers(op: AttentionOp, tiling: AttentionTiling, chip: Chip) -> bool:
    """Return whether L1 holds the queries and two tiles each of keys, values and probabilities, and UB the output."""
    l1_bytes = tiling.query_rows * (op.key_width + 2 * tiling.keys) * BITS[op.dtype] // 8
    l1_bytes += 2 * tiling.keys * op.bytes_per_key
    output_bytes = tiling.query_rows * op.value_width * ACCUMULATOR_BYTES * chip.cube_cores // chip.vector_cores
    return l1_bytes <= chip.l1_bytes and output_bytes + 4 * SCORE_CHUNK_BYTES <= chip.ub_bytes


def _estimate_cube_cycles(op: AttentionOp, rows: int, keys: float) -> float:
    """Return the time of both matmuls for `rows` queries and `keys` keys, without call overhead."""
    bits = BITS[op.dtype]
    macs_per_cycle = FRACTAL_ROWS**2 * (4 if bits == 32 else 256 // bits)
    return rows * keys * sum(dim_norm([op.key_width, op.value_width])) / macs_per_cycle


def _estimate_vector_cycles(op: AttentionOp, rows: int, keys: int, steps: int, costs: Costs) -> float:
    """Return the time of the online softmax of `rows` queries on one vector core, in `steps` tiles of keys."""
    score_instructions = SCORE_INSTRUCTIONS + (VECTOR_OP_SPECS["soft cap"].instructions if op.soft_cap else ())
    score_cycles = keys * vector_ops.get_repeat_cycles(score_instructions, costs)
    output_cycles = steps * op.value_width * vector_ops.get_repeat_cycles(OUTPUT_INSTRUCTIONS, costs)
    reduction_cycles = steps * 2 * vector_ops.get_reduction_cycles(costs)
    row_cycles = (score_cycles + output_cycles) / vector_ops.ELEMENTS_PER_REPEAT + reduction_cycles
    chunk_count = steps * math.ceil(rows * keys / steps * ACCUMULATOR_BYTES / SCORE_CHUNK_BYTES)
    call_count = chunk_count * (len(score_instructions) + len(OUTPUT_INSTRUCTIONS))
    return rows * row_cycles + call_count * costs.vector_call_cycles


def _estimate_task_cycles(
    op: AttentionOp, rows: int, keys: int, steps: int, chip: Chip, costs: Costs
) -> dict[str, float]:
    """Return the busy time of each pipe, and of L2, for one task of `rows` queries and `keys` keys in `steps` tiles."""
    element_bytes = BITS[op.dtype] / 8
    padded_rows = min_multiple_of(rows)
    rows_per_vector_core = ceil_div(rows, chip.vector_cores // chip.cube_cores)
    l1_bytes = rows * (op.key_width + keys) * element_bytes + keys * op.bytes_per_key
    l0a_bytes = padded_rows * (keys + steps * op.key_width) * element_bytes
    l0b_bytes = keys * (op.key_width + op.value_width) * element_bytes
    l0c_bytes = rows * (keys + steps * op.value_width) * ACCUMULATOR_BYTES
    l2_bytes = l1_bytes + 2 * l0c_bytes + rows * (keys + op.value_width) * element_bytes
    return {
        "cube": _estimate_cube_cycles(op, padded_rows, keys) + 2 * steps * costs.mmad_call_cycles,
        "vector": _estimate_vector_cycles(op, rows_per_vector_core, keys, steps, costs),
        "mte1": l0a_bytes / costs.local_bytes_per_cycle["L0A"] + l0b_bytes / costs.local_bytes_per_cycle["L0B"],
        "mte2": l1_bytes / costs.core_bytes_per_cycle,
        "fixpipe": l0c_bytes / costs.core_bytes_per_cycle,
        "l2": l2_bytes / (costs.l2_tb_s * M) * chip.frequency_mhz,  # at the full bandwidth of L2
    }


def _estimate_cost(op: AttentionOp, tiling: AttentionTiling, chip: Chip, costs: Costs) -> OperationCost:
    """Estimate the time of `op` with `tiling`."""
    group_rows = op.group_size * op.queries
    task_count = op.batch * op.kv_heads * ceil_div(group_rows, tiling.query_rows) * tiling.key_splits
    cores = min(task_count, chip.cube_cores)
    visible_keys = op.count_visible_keys(ceil_div(tiling.query_rows, op.group_size))
    task_keys = min_multiple_of(math.ceil(visible_keys / tiling.key_splits))
    steps = ceil_div(task_keys, tiling.keys)
    task_cycles = _estimate_task_cycles(op, min(group_rows, tiling.query_rows), task_keys, steps, chip, costs)
    l2_cycles = task_cycles.pop("l2")
    busy_us = {pipe: cycles * ceil_div(task_count, cores) / chip.frequency_mhz for pipe, cycles in task_cycles.items()}
    busy_us["l2"] = l2_cycles * task_count / chip.frequency_mhz
    busy_us["hbm"] = op.moved_bytes / costs.hbm_tb_s / M
    bound, steady_us = find_bottleneck(busy_us)

    # The first step passes through every pipe, and three times between the cube core and the vector cores.
    fill_cycles = (sum(task_cycles.values()) - max(task_cycles.values())) / steps + 3 * costs.signal_cycles
    overhead_us = costs.estimate_launch_us(cores, "mix") + vector_ops.PROLOGUE_US + fill_cycles / chip.frequency_mhz
    query_count = op.batch * op.heads * op.queries
    if tiling.key_splits > 1:
        merge = VectorOp("weighted sum", query_count * tiling.key_splits, op.value_width, "fp32", tiling.key_splits)
        overhead_us += vector_ops.plan_vector_op(merge, chip, costs).time_us
    total_us = overhead_us + steady_us
    ideal_us = _estimate_cube_cycles(op, query_count, op.count_visible_keys()) / chip.cube_cores / chip.frequency_mhz
    fields = {"cores": cores, "tasks": task_count, **tiling._asdict()}
    return OperationCost(total_us, ideal_us / total_us, bound if steady_us > overhead_us else "latency", fields)


def plan_attention(op: AttentionOp, chip: Chip, costs: Costs) -> OperationCost:
    """Return the cost of the fastest tiling of `op`. The keys are split between cores only in decode."""
    key_splits = block_range(chip.cube_cores) if op.queries == 1 else [1]
    sizes = itertools.product(block_range(256, FRACTAL_ROWS), block_range(2048, FRACTAL_ROWS), key_splits)
    tilings = [tiling for tiling in itertools.starmap(AttentionTiling, sizes) if _fits_in_buffers(op, tiling, chip)]
    if not tilings:
        raise TilingError(
            f"a head width of {op.key_width} is too large for L1 ({chip.l1_bytes} B) or UB ({chip.ub_bytes} B)"
        )
    return min((_estimate_cost(op, tiling, chip, costs) for tiling in tilings), key=lambda cost: cost.time_us)
