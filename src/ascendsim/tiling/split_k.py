"""The reduction launch of a split-K matmul: the vector cores add the partial sums and convert them to the type of C."""

import functools

import numpy as np

from ascendsim.tiling.problem import ACCUMULATOR_BYTES, Gemm, Target
from ascendsim.tiling.traffic import L2_LINE_BYTES, get_first_miss_rate, get_read_latency
from ascendsim.tiling.vectorized import Numbers, count_tiles

TILE_ALIGNMENT = 256  # elements: whole L2 lines, both of partial sums and of a 16-bit C
ELEMENTS_PER_REPEAT = 64


def _get_read_cycles_per_byte(miss_rate: Numbers, target: Target) -> Numbers:
    return 1 / target.costs.core_bytes_per_cycle + miss_rate * target.costs.miss_cycles / L2_LINE_BYTES


def plan_reduction(gemm: Gemm, k_splits: Numbers, target: Target) -> tuple[Numbers, Numbers]:
    """Return the core count and the elements per tile for adding `k_splits` partial sums.

    More cores read faster but take longer to launch. The core count minimizes the sum of the two times.
    """
    chip = target.chip
    element_count = float(gemm.batch * gemm.shape.m * gemm.shape.n)
    cycles_per_byte = _get_read_cycles_per_byte(get_first_miss_rate(gemm, k_splits, target), target)
    single_core_us = element_count * ACCUMULATOR_BYTES * cycles_per_byte / chip.frequency_mhz * k_splits
    cores = np.clip(np.rint(np.sqrt(single_core_us / target.costs.launch_us_per_core)), 1, chip.vector_cores)
    max_units_per_tile = chip.ub_bytes // (ACCUMULATOR_BYTES * TILE_ALIGNMENT * (k_splits + 1))
    units_per_core = count_tiles(element_count, TILE_ALIGNMENT * cores)
    tile_length = count_tiles(units_per_core, count_tiles(units_per_core, max_units_per_tile)) * TILE_ALIGNMENT
    return np.minimum(cores, count_tiles(element_count, tile_length)), tile_length


@functools.lru_cache(64)
def tabulate_reduction_us(gemm: Gemm, max_k_splits: int, target: Target) -> Numbers:
    """Return the time of the reduction for each split count from 1 to `max_k_splits`."""
    costs = target.costs
    element_count = float(gemm.batch * gemm.shape.m * gemm.shape.n)
    k_splits = np.arange(1, max_k_splits + 1)
    cores, tile_length = plan_reduction(gemm, k_splits, target)
    tiles_per_core = count_tiles(element_count, cores * tile_length)
    tile_length = np.minimum(tile_length, element_count)

    # Cycles for one tile. Reads are limited by the core, or by the memory that all cores share.
    miss_rate = get_first_miss_rate(gemm, k_splits, target)
    read_bytes = tile_length * k_splits * ACCUMULATOR_BYTES
    core_read = read_bytes * _get_read_cycles_per_byte(miss_rate, target)
    shared_tb_s = np.where(miss_rate > 0, costs.hbm_tb_s, costs.l2_tb_s)
    shared_read = read_bytes * cores * target.get_cycles_per_byte(shared_tb_s)
    # The two sources of an Add have a bank conflict.
    add = k_splits * costs.vector_call_cycles + (2 * k_splits - 1) * tile_length / ELEMENTS_PER_REPEAT
    latency = target.convert_to_cycles(costs.write_ns) + get_read_latency(miss_rate, target)
    after_read = add + tile_length * gemm.c_bits / 8 / costs.core_bytes_per_cycle + latency

    cycles = np.maximum(tiles_per_core * (core_read + after_read), tiles_per_core * shared_read + after_read)
    total_us = costs.launch_gap_us + costs.estimate_launch_us(cores, "vector") + cycles / target.chip.frequency_mhz
    return np.where(k_splits > 1, total_us, 0)


def estimate_reduction_us(gemm: Gemm, k_splits: Numbers, target: Target) -> Numbers:
    """Return the time of the reduction, including its launch; 0 where `k_splits` is 1."""
    max_k_splits = target.chip.vector_cores
    return tabulate_reduction_us(gemm, max_k_splits, target)[np.minimum(k_splits, max_k_splits).astype(np.int64) - 1]
