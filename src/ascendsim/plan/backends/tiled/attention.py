"""The schedules of flash attention on a tiled chip.

Each core of a group holds one tile of query rows, and the keys and values of one head circulate on the group's ring. In
decode, several groups may divide the keys of a head; their partial outputs are merged through DRAM.
"""

import numpy as np

from ascendsim.plan.backends.tiled.chip import ACCUMULATOR_BYTES, TiledChip
from ascendsim.plan.backends.tiled.schedules import (
    TILE_ALIGNMENT,
    Schedules,
    choose_fastest_schedule,
    generate_tile_sizes,
    make_grid,
)
from ascendsim.plan.dimensions import block_range, dim_norm
from ascendsim.plan.operations import BITS, VECTOR_OP_SPECS, AttentionOp, OperationCost


def plan_attention(op: AttentionOp, chip: TiledChip, fused_us: float) -> OperationCost:
    """Return the cost of the fastest schedule of `op`, with `fused_us` of additional vector work on all the cores."""
    heads = op.batch * op.kv_heads
    rows = op.group_size * op.queries
    core_divisors = block_range(chip.cores)
    tile_sizes = map(generate_tile_sizes, dim_norm([rows, op.keys], TILE_ALIGNMENT))
    split_counts = core_divisors if op.queries == 1 else [1]
    group_cores, key_splits, tile_rows, tile_keys = make_grid(core_divisors, split_counts, *tile_sizes)
    task_count = heads * np.ceil(rows / (group_cores * tile_rows)) * key_splits
    waves = np.ceil(task_count * group_cores / chip.cores)

    # The mask applies to squares of `tile_keys`. A group streams every key that is visible to any of its queries.
    count_visible_keys = np.vectorize(lambda queries: op.count_visible_keys(int(queries)), otypes=[float])
    computed_keys = np.maximum(count_visible_keys(tile_keys) / key_splits, TILE_ALIGNMENT)
    streamed_keys = count_visible_keys(np.ceil(group_cores * tile_rows / op.group_size)) / key_splits
    steps = np.ceil(streamed_keys / tile_keys)

    flops_per_score = VECTOR_OP_SPECS["softmax"].flops + (VECTOR_OP_SPECS["soft cap"].flops if op.soft_cap else 0)
    padded_width = sum(dim_norm([op.key_width, op.value_width], TILE_ALIGNMENT))
    key_tile_bytes = tile_keys * op.bytes_per_key
    row_tile_bytes = tile_rows * (op.key_width + op.value_width) * (BITS[op.dtype] / 8)  # queries and outputs
    accumulator_bytes = tile_rows * (tile_keys + op.value_width) * ACCUMULATOR_BYTES
    merge_bytes = np.where(key_splits > 1, 2 * heads * rows * op.value_width * ACCUMULATOR_BYTES * key_splits, 0)
    dram_bytes = op.activation_bytes + task_count * streamed_keys * op.bytes_per_key + merge_bytes
    softmax_us = waves * np.minimum(tile_rows, rows) * computed_keys * flops_per_score / chip.vector_ops_per_us
    schedules = Schedules(
        {"team": group_cores, "query_rows": tile_rows, "keys": tile_keys, "key_splits": key_splits},
        sram_bytes=2 * row_tile_bytes + 3 * key_tile_bytes + accumulator_bytes,
        gemm_us=waves * 2 * tile_rows * computed_keys * padded_width / chip.gemm_flops_per_us,
        vector_us=softmax_us + fused_us,
        ring_us=chip.estimate_ring_us(waves * streamed_keys * op.bytes_per_key, waves * steps, group_cores),
        dram_bytes=np.maximum(dram_bytes, op.moved_bytes),
        dram_accesses=waves * (np.ceil(steps / group_cores) + 2),
        exposed_bytes=np.minimum(task_count * group_cores, chip.cores) * (row_tile_bytes + key_tile_bytes),
    )
    ideal_softmax_us = chip.estimate_vector_us(heads * rows * op.count_visible_keys() * flops_per_score)
    ideal_us = op.flops / chip.cores / chip.gemm_flops_per_us + ideal_softmax_us + fused_us
    return choose_fastest_schedule([schedules], chip, ideal_us)
