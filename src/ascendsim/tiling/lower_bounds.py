"""Lower bounds on the time that `cost_model` predicts for any tiling with a given single-core shape or base block.

The search uses them to prune most candidates. Times are in cycles, unless their names end in `us`.
"""

import numpy as np

from ascendsim.tiling import cost_model, split_k, traffic
from ascendsim.tiling.candidates import PANEL_BYTES, BlockCandidates, ShapeArrays, TilingRequest, count_l0c_buffers
from ascendsim.tiling.problem import Operand, Target
from ascendsim.tiling.traffic import L2_LINE_BYTES, Extent
from ascendsim.tiling.vectorized import Numbers, compute_maximum, count_tiles


def _bound_total_us(
    request: TilingRequest, single_core: ShapeArrays, base_n: Numbers, task_cycles: Numbers, drain_cycles: Numbers
) -> Numbers:
    """Bound the time of the whole matmul.

    `task_cycles` bounds one task, without the latency of its first read and the `drain_cycles` of its last block.
    """
    gemm, _, constraints, target, _ = request
    costs = target.costs
    m_splits, n_splits, k_splits = map(count_tiles, gemm.shape, single_core, strict=True)
    task_count = m_splits * n_splits * k_splits * gemm.batch
    miss_rate = traffic.get_first_miss_rate(gemm, k_splits, target)
    hbm = miss_rate * sum(traffic.get_input_bytes(gemm)) * target.get_cycles_per_byte(costs.hbm_tb_s)
    cycles = np.maximum(count_tiles(task_count, constraints.cores) * task_cycles, hbm) + drain_cycles
    cycles += traffic.get_read_latency(miss_rate, target) + target.convert_to_cycles(costs.write_ns)
    l2_overflow = 1 - target.chip.l2_bytes / traffic.get_footprint_bytes(gemm)
    if l2_overflow > 0:
        columns = Extent(gemm.shape.n, single_core.n, base_n)
        write_back, idle_fraction = cost_model.estimate_write_backs(gemm, columns, k_splits, target)
        cycles += l2_overflow * np.maximum(hbm + write_back - (1 - idle_fraction) * cycles, 0)
    cycles += cost_model.PROLOGUE_CALLS * costs.call_cycles
    launch_us = cost_model.estimate_launch_us(task_count, constraints, target)
    return cycles / target.chip.frequency_mhz + (launch_us + split_k.estimate_reduction_us(gemm, k_splits, target))


def _bound_read_pass(
    operand: Operand, outer: Extent, k: Extent, is_exact: Numbers, target: Target
) -> tuple[Numbers, Numbers]:
    """Bound the time to read a core's part of `operand` once, and the additional time if every line misses.

    The copies are assumed to have their maximum length. Where that length `is_exact`, the bound includes the cost of
    rows that cross line boundaries.
    """
    if operand.in_l1:
        return 0, 0
    row, row_count = (k, outer.per_core) if operand.k_major else (outer, k.per_core)
    size_bytes = outer.per_core * (k.per_core * (operand.bits / 8))
    cycles = size_bytes / traffic.get_read_bytes_per_cycle(row, operand.bits, target)
    line_penalty = traffic.get_miss_cycles(row, operand.bits, target)
    is_aligned = operand.k_major and row.total * operand.bits % (8 * L2_LINE_BYTES) == 0
    if not is_aligned and np.any(is_exact):
        copy = traffic.estimate_read(row, row_count, operand.bits, target)
        cycles = np.where(is_exact, copy.cycles, cycles)
        # Panels with rows of half a line take little longer, and hide part of each miss.
        row_bytes = np.minimum(copy.row_bytes, L2_LINE_BYTES // 2) if operand.k_major else copy.row_bytes
        line_penalty = line_penalty - traffic.get_hidden_miss_cycles(row_bytes, target)
    return cycles, size_bytes * (line_penalty / L2_LINE_BYTES)


def _get_max_panel_length(
    request: TilingRequest, k: Numbers, outer: Numbers, other_outer: Numbers
) -> tuple[Numbers, Numbers]:
    """Return the maximum length along K of a panel of `outer` rows, and whether that length is exact.

    `other_outer` is the other operand's size in the base block. If L1 cannot hold all of `k`, the length must be a
    power of two, and is then exact.
    """
    gemm = request.gemm
    l1_elements = 8 * request.capacity.l1 // gemm.a.bits
    # The other operand's panel is at least as long, or half as long if that operand is the wider one.
    other_rows = np.where(outer <= other_outer, other_outer / 2, other_outer)
    other_rows = np.where((other_outer * k <= l1_elements) | gemm.a.in_l1 | gemm.b.in_l1, 0, other_rows)
    power_of_two = 2 ** np.floor(np.log2(np.maximum(l1_elements / (2 * (outer + other_rows)), 1)))
    is_exact = (outer * k > l1_elements) & (power_of_two * gemm.a.bits >= 8 * L2_LINE_BYTES)
    length = np.where(is_exact, power_of_two, l1_elements // outer)
    return np.minimum(length, 8 * PANEL_BYTES[-1] // gemm.a.bits), is_exact


def _bound_reads(
    request: TilingRequest, single_core: ShapeArrays, base: ShapeArrays | None = None
) -> tuple[Numbers, Numbers, Numbers]:
    """Bound the MTE2 time for one pass over a task's A, for one pass over its B, and for their L2 misses."""
    gemm = request.gemm
    passes = []
    for axis, operand in enumerate((gemm.a, gemm.b)):
        if base and operand.k_major:
            panel_length, is_exact = _get_max_panel_length(request, single_core.k, base[axis], base[1 - axis])
        else:
            panel_length = 8 * PANEL_BYTES[-1] // gemm.a.bits
            is_exact = base is not None
        outer = Extent(gemm.shape[axis], single_core[axis], (base or single_core)[axis])
        k = Extent(gemm.shape.k, single_core.k, panel_length)
        passes.append(_bound_read_pass(operand, outer, k, is_exact, request.target))
    (a_pass, a_misses), (b_pass, b_misses) = passes
    misses = a_misses / count_tiles(gemm.shape.n, single_core.n)
    if not gemm.stored_b_bits:  # otherwise the vector cores incur the misses of B
        misses = misses + b_misses / count_tiles(gemm.shape.m, single_core.m)
    return a_pass, b_pass, misses * traffic.get_first_miss_rate(gemm, 1, request.target)


def bound_partition_us(request: TilingRequest, single_core: ShapeArrays) -> Numbers:
    """Return a lower bound for the tilings that have each shape in `single_core`."""
    gemm, _, _, target, _ = request
    cube = cost_model.estimate_cube_cycles(gemm, *single_core)
    mte1 = cost_model.estimate_load_cycles(gemm.a, "L0A", single_core.m, single_core.k, target)
    mte1 += cost_model.estimate_load_cycles(gemm.b, "L0B", single_core.n, single_core.k, target)
    mte2 = cost_model.add_l1_contention(sum(_bound_reads(request, single_core)), mte1, target)
    return _bound_total_us(request, single_core, single_core.n, compute_maximum(cube, mte1, mte2), 0)


def bound_block_us(request: TilingRequest, blocks: BlockCandidates) -> Numbers:
    """Return a lower bound for the tilings that have each single-core shape and base block in `blocks`."""
    gemm, capacity, _, target, _ = request
    _, single_core, base = blocks
    costs = target.costs
    m_blocks = count_tiles(single_core.m, base.m)
    n_blocks = count_tiles(single_core.n, base.n)
    mmad_count = m_blocks * n_blocks * count_tiles(single_core.k, np.minimum(base.k, single_core.k))
    cube = cost_model.estimate_cube_cycles(gemm, *single_core) + mmad_count * costs.mmad_call_cycles
    a_loads = cost_model.estimate_load_cycles(gemm.a, "L0A", single_core.m, single_core.k, target) * n_blocks
    b_loads = cost_model.estimate_load_cycles(gemm.b, "L0B", single_core.n, single_core.k, target) * m_blocks
    mte1 = a_loads + (b_loads + mmad_count * (2 * costs.load_call_cycles))

    # One of the operands is read only once if L1 can hold all of its K.
    a_pass, b_pass, misses = _bound_reads(request, single_core, base)
    a_saving = np.where(base.m * (single_core.k * (gemm.a.bits / 8)) <= capacity.l1, a_pass * (n_blocks - 1), 0)
    b_saving = np.where(base.n * (single_core.k * (gemm.b.bits / 8)) <= capacity.l1, b_pass * (m_blocks - 1), 0)
    reads = a_pass * n_blocks + b_pass * m_blocks - np.maximum(a_saving, b_saving) + misses
    mte2 = cost_model.add_l1_contention(reads, mte1, target)

    block_fraction = np.minimum(base.m / single_core.m, 1) * np.minimum(base.n / single_core.n, 1)
    c_bits = traffic.get_output_bits(gemm, count_tiles(gemm.shape.k, single_core.k))
    fixpipe = traffic.estimate_store(Extent(gemm.shape.n, single_core.n, base.n), single_core.m, c_bits, target).cycles
    task_cycles = compute_maximum(cube, mte1, mte2, fixpipe * (1 - block_fraction) + cube * block_fraction)
    drain_cycles = np.where(count_l0c_buffers(request, blocks) > 1, fixpipe * block_fraction, 0)
    return _bound_total_us(request, single_core, base.n, task_cycles, drain_cycles)
