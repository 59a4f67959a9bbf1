"""The schedules of a matmul on a tiled chip.

The rows of the stationary operand are distributed to the cores in several passes. In each pass the other operand is
streamed: every core loads one tile of it, and the tiles circulate on the ring. Partial sums never leave the SRAM, so a
core retains either all of K for its rows, or the partial sums of one band of columns. In the second case it reads its
rows again for each band.
"""

from collections.abc import Iterator

import numpy as np

from ascendsim.plan.backends.tiled.chip import ACCUMULATOR_BYTES, TiledChip
from ascendsim.plan.backends.tiled.schedules import (
    TILE_ALIGNMENT,
    Schedules,
    choose_fastest_schedule,
    generate_tile_sizes,
    make_grid,
)
from ascendsim.plan.dimensions import dim_norm, min_multiple_of
from ascendsim.plan.operations import BITS, MatmulOp, OperationCost
from ascendsim.support.rounding import ceil_div

MAX_ENUMERATED_PASSES = 16  # for more passes, the row counts come only from `generate_tile_sizes`


def _generate_schedules(op: MatmulOp, stationary: str, chip: TiledChip, fused_us: float) -> Iterator[Schedules]:
    """Yield the schedules in which the operand `stationary`, "input" or "weight", remains in its core."""
    operands = [(op.m, BITS[op.dtype] / 8), (op.n, BITS[op.weight_dtype] / 8)]
    if stationary == "weight":
        operands.reverse()
    (rows, stationary_element_bytes), (columns, streamed_element_bytes) = operands
    output_element_bytes = BITS[op.output_dtype] / 8
    stationary_bytes = rows * op.k * stationary_element_bytes
    streamed_bytes = op.k * columns * streamed_element_bytes
    output_bytes = rows * columns * output_element_bytes

    # The padded sizes for one core.
    cores = min(chip.cores, ceil_div(rows, TILE_ALIGNMENT))
    m, k, n = dim_norm([ceil_div(rows, cores), op.k, columns], TILE_ALIGNMENT)
    equal_m = {min_multiple_of(ceil_div(m, passes), TILE_ALIGNMENT) for passes in range(1, MAX_ENUMERATED_PASSES + 1)}
    m_sizes = sorted({*equal_m, *generate_tile_sizes(m)})
    tile_m, tile_k, tile_n = make_grid(m_sizes, generate_tile_sizes(k), generate_tile_sizes(n))
    passes = np.ceil(m / tile_m)
    k_tiles = np.ceil(k / tile_k)
    n_tiles = np.ceil(n / tile_n)
    streamed_tiles = op.batch * passes * k_tiles * n_tiles

    stationary_tile_bytes = tile_m * tile_k * stationary_element_bytes
    streamed_tile_bytes = tile_k * tile_n * streamed_element_bytes
    accumulator_tile_bytes = tile_m * tile_n * ACCUMULATOR_BYTES
    output_tile_bytes = tile_m * tile_n * output_element_bytes
    buffer_bytes = 3 * streamed_tile_bytes + output_tile_bytes  # one tile in use, one from the ring, one from DRAM

    # With resident rows, one circuit of the ring may span several tiles of columns.
    tiles_per_circuit = np.minimum(np.ceil(cores / k_tiles), n_tiles)
    resident_rows_bytes = tile_m * k * stationary_element_bytes + accumulator_tile_bytes * tiles_per_circuit
    # With resident partial sums, the columns form equal bands that are as wide as the SRAM allows.
    free_bytes = chip.sram_bytes - buffer_bytes - 2 * stationary_tile_bytes
    band_count = np.ceil(n_tiles / np.clip(free_bytes // accumulator_tile_bytes, 1, n_tiles))
    resident_sums_bytes = 2 * stationary_tile_bytes + accumulator_tile_bytes * np.ceil(n_tiles / band_count)

    for resident, resident_bytes, bands in ("rows", resident_rows_bytes, 1), ("sums", resident_sums_bytes, band_count):
        yield Schedules(
            {"stationary": stationary, "resident": resident, "cores": cores, "passes": passes, "bands": bands}
            | {"tile_m": tile_m, "tile_k": tile_k, "tile_n": tile_n},
            sram_bytes=resident_bytes + buffer_bytes,
            gemm_us=2 * op.batch * m * k * n / chip.gemm_flops_per_us,
            vector_us=fused_us * chip.cores / cores,
            ring_us=chip.estimate_ring_us(op.batch * passes * streamed_bytes, streamed_tiles, cores),
            dram_bytes=op.batch * (stationary_bytes * bands + streamed_bytes * passes + output_bytes),
            dram_accesses=streamed_tiles / cores + op.batch * passes * (k_tiles * bands + n_tiles),
            exposed_bytes=cores * (stationary_tile_bytes + streamed_tile_bytes + output_tile_bytes),
        )


def plan_matmul(op: MatmulOp, chip: TiledChip, fused_us: float) -> OperationCost:
    """Return the cost of the fastest schedule of `op`, with `fused_us` of additional vector work on all the cores."""
    families = [*_generate_schedules(op, "input", chip, fused_us), *_generate_schedules(op, "weight", chip, fused_us)]
    return choose_fastest_schedule(families, chip, op.flops / chip.cores / chip.gemm_flops_per_us + fused_us)
