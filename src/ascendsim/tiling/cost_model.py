"""The predicted time of a tiling in the library's matmul kernel: the timing model in closed form.

Each block class (see `traffic`) takes as long as its slowest pipe or shared memory. The time to fill and drain the
pipeline is added to that. The fields of a tiling may be arrays of candidates. Times are in cycles, unless their names
end in `us`.
"""

from typing import NamedTuple

import numpy as np

from ascendsim.tiling import split_k
from ascendsim.tiling.cube_tiling import CubeTiling
from ascendsim.tiling.problem import FRACTAL_ROWS, Gemm, Operand, Target, Wishes
from ascendsim.tiling.traffic import L2_LINE_BYTES, Extent, TiledOperand, Traffic, estimate_traffic, get_output_bits
from ascendsim.tiling.vectorized import Numbers, compute_maximum, count_tiles

PROLOGUE_CALLS = 28  # a core allocates and sets its event flags before its first copy


class TimeEstimate(NamedTuple):
    """The predicted time of a matmul, including its launches."""

    total_us: Numbers
    busy_us: dict[str, Numbers]  # of each pipe of the busiest core, and of each shared memory


class _ComputeTimes(NamedTuple):
    """The work from L1 to the accumulator in L0C. The first three fields are by class."""

    cube: Numbers
    mte1: Numbers
    combined: Numbers  # the elapsed time of the two pipes together
    k_steps: Numbers  # the Mmad calls for one block of C
    lookahead_steps: Numbers  # the steps by which the scalar pipe can run ahead before an instruction queue is full


class _TaskTimes(NamedTuple):
    """The times of one task."""

    elapsed: Numbers
    overlap: Numbers  # the part of `elapsed` that overlaps the next task
    mte2: Numbers


def estimate_cube_cycles(gemm: Gemm, m: Numbers, n: Numbers, k: Numbers) -> Numbers:
    """Return the Mmad time for `m` x `n` x `k`, without call overhead: 1 cycle per fractal pair, 2 in float32."""
    n_alignment = gemm.b.outer_alignment
    c_fractals = count_tiles(m, FRACTAL_ROWS) * count_tiles(n, n_alignment) * (n_alignment // FRACTAL_ROWS)
    cycles_per_pair = 2 if gemm.a.bits == 32 else 1
    return c_fractals * (count_tiles(k, gemm.a.c0 * gemm.sparsity_factor) * cycles_per_pair)


def estimate_load_cycles(operand: Operand, memory: str, outer: Numbers, k: Numbers, target: Target) -> Numbers:
    """Return the MTE1 time to load `outer` x `k` elements into `memory` (L0A or L0B), without call overhead."""
    alignment = operand.outer_alignment
    size_bytes = count_tiles(outer, alignment) * count_tiles(k, operand.c0) * (alignment * 32)
    return size_bytes / target.costs.local_bytes_per_cycle[memory]


def _count_load_calls(operand: Operand, k: Numbers) -> Numbers:
    """Return the calls that load one base block into L0: one, unless it transposes elements of 8 bits or fewer."""
    return 1 if operand.k_major or operand.bits >= 16 else count_tiles(k, operand.c0)


def add_l1_contention(mte2_cycles: Numbers, mte1_cycles: Numbers, target: Target) -> Numbers:
    """Return the time of an MTE2 pipe that is never idle, and is slower while MTE1 reads L1."""
    return (mte2_cycles + np.sqrt(mte2_cycles * (mte2_cycles + 4 * target.costs.l1_sharing * mte1_cycles))) / 2


def estimate_launch_us(task_count: Numbers, constraints: Wishes, target: Target) -> Numbers:
    """Return the time to start the cube cores that have a task."""
    return target.costs.estimate_launch_us(np.minimum(task_count, constraints.cores), "cube")


def _overlap_loads(cube: Numbers, mte1: Numbers, k_steps: Numbers, step_fraction: Numbers) -> Numbers:
    """Return the elapsed time, by class, if the loads of each step overlap the previous Mmad.

    A step covers `step_fraction` of K, except that the last step of a block may be shorter.
    """
    slower = np.maximum(cube, mte1)
    tail_fraction = 1 - (k_steps - 1) * step_fraction
    elapsed = (
        (k_steps - 2) * step_fraction * slower
        + np.maximum(cube * step_fraction, mte1 * tail_fraction)
        + np.maximum(cube * tail_fraction, mte1 * step_fraction)
    )
    elapsed[0, 0] = slower[0, 0]  # the first block has no previous block
    return elapsed


def _estimate_compute(
    tiling: CubeTiling, gemm: Gemm, a: TiledOperand, b: TiledOperand, target: Target
) -> _ComputeTimes:
    """Estimate the cube and MTE1 times of one task."""
    costs = target.costs
    k = tiling.single_core_k
    k_steps = count_tiles(k, tiling.base_k)
    step_k = np.minimum(tiling.base_k, k)
    mmad_counts = a.block_counts * k_steps * b.block_counts
    cube = a.fractions * estimate_cube_cycles(gemm, a.outer.per_core, b.outer.per_core, k) * b.fractions
    cube += mmad_counts * costs.mmad_call_cycles

    calls_per_step = _count_load_calls(gemm.a, step_k) + _count_load_calls(gemm.b, step_k)
    a_loads = a.fractions * estimate_load_cycles(gemm.a, "L0A", a.outer.per_core, k, target) * b.block_counts
    b_loads = b.fractions * estimate_load_cycles(gemm.b, "L0B", b.outer.per_core, k, target) * a.block_counts
    mte1 = a_loads + b_loads + mmad_counts * (calls_per_step * costs.load_call_cycles)

    is_serial = (tiling.db_l0a == 1) | (tiling.db_l0b == 1)
    combined = np.where(is_serial, cube + mte1, _overlap_loads(cube, mte1, k_steps, step_k / k))
    return _ComputeTimes(cube, mte1, combined, k_steps, costs.queue_depth / calls_per_step)


def _sum_classes(by_class: Numbers) -> Numbers:
    return by_class.sum((0, 1))


def _overlap_stores(tiling: CubeTiling, compute: _ComputeTimes, stores: Numbers, latencies: Numbers) -> Numbers:
    """Return the elapsed time of computing and storing, by class.

    With one buffer in L0C, unit flags let Fixpipe overlap the last Mmad of its block and the first of the next.
    """
    serial = compute.combined + stores + latencies
    single_buffered = np.maximum(serial - np.minimum(2 / compute.k_steps, 1) * compute.combined, stores + latencies)
    return compute_maximum(compute.combined, stores, np.where(tiling.db_l0c == 1, single_buffered, serial / 2))


def _estimate_queueing_delay(hbm_busy: Numbers, elapsed: Numbers, target: Target) -> Numbers:
    """Return the additional latency of a miss if HBM is busy for `hbm_busy` of `elapsed` cycles.

    The load on HBM is a moving average that starts at 0.
    """
    window = target.convert_to_cycles(1000 * target.costs.load_window_us)
    load = hbm_busy / elapsed * -np.expm1(-elapsed / window)
    return target.convert_to_cycles(target.costs.loaded_ns) * load * load


def _estimate_task(
    tiling: CubeTiling, traffic: Traffic, compute: _ComputeTimes, active_cores: Numbers, target: Target
) -> _TaskTimes:
    """Estimate one task while `active_cores` cores share L2 and HBM."""
    costs = target.costs
    a, b, *_ = traffic
    fetches = traffic.fetches
    write_latency = target.convert_to_cycles(costs.write_ns)
    stores = traffic.stores.get_elapsed_cycles(active_cores, target)
    consume = _overlap_stores(tiling, compute, stores, a.block_counts * b.block_counts * write_latency)

    # A first estimate of the task's time determines the contention for L1 and HBM.
    shared = fetches.combine_with(traffic.stores).get_shared_cycles(active_cores, target)
    mte1 = _sum_classes(compute.mte1)
    rough_elapsed = compute_maximum(
        add_l1_contention(_sum_classes(fetches.cycles), mte1, target), _sum_classes(consume), _sum_classes(shared)
    )
    mte2 = fetches.cycles * (1 + costs.l1_sharing * mte1 / rough_elapsed)
    fetch = np.maximum(mte2, fetches.get_shared_cycles(active_cores, target))
    hbm_busy = _sum_classes(fetches.hbm_bytes) * active_cores * target.get_cycles_per_byte(costs.hbm_tb_s)
    queueing_delay = _estimate_queueing_delay(hbm_busy, rough_elapsed, target)
    read_latencies = traffic.read_latency + np.where(fetches.hbm_bytes > 0, queueing_delay, 0)

    # Filling, awaiting and consuming one buffer in L1 are serial. A copy also waits for the scalar pipe to issue it.
    serial = fetch + traffic.panel_counts * read_latencies + consume
    a_panels, b_panels = (np.where(tiled.is_resident, 1, tiling.single_core_k / tiled.k.per_copy) for tiled in (a, b))
    panel_steps = np.maximum(compute.k_steps / np.maximum(a_panels, b_panels), 1)
    lookahead = compute.lookahead_steps
    issue_limit = np.where(lookahead <= panel_steps, serial - compute.combined * (lookahead / panel_steps), 0)
    buffer_limit = np.where(traffic.is_single_buffered, serial, serial / 2)
    elapsed = compute_maximum(fetch, shared, consume, buffer_limit, issue_limit)

    # The first block also fills the pipeline. It represents the last block in the time to drain the pipeline.
    read_latency = read_latencies[0, 0]
    first_fetch = fetch[0, 0]
    first_compute = compute.combined[0, 0]
    fill = traffic.first_panels.get_elapsed_cycles(active_cores, target)
    panel_fraction = np.minimum(np.minimum(a.k.per_copy, b.k.per_copy) / tiling.single_core_k, 1)
    tail_fraction = 1 - (np.ceil(1 / panel_fraction - 1e-9) - 1) * panel_fraction
    has_several_panels = panel_fraction < 1
    last_two_panels = first_compute * (panel_fraction + tail_fraction) - first_fetch * tail_fraction
    after_fetch = np.maximum(first_compute * tail_fraction, np.where(has_several_panels, last_two_panels, 0))
    first_serial = first_fetch + first_compute + (traffic.panel_counts[0, 0] - 1) * read_latency
    first_limit = np.maximum(serial[0, 0] / 2, np.where(has_several_panels, issue_limit[0, 0], 0))
    first_block = compute_maximum(
        first_fetch + after_fetch,
        fill + first_compute,
        np.where(traffic.is_single_buffered[0, 0], first_serial, 0),
        first_limit - (consume[0, 0] - first_compute) - read_latency,
    )
    first_block += read_latency + np.minimum(compute.cube[0, 0], compute.mte1[0, 0]) / compute.k_steps
    hidden_store = np.where(tiling.db_l0c == 1, compute.cube[0, 0] / compute.k_steps, 0)
    drain = np.maximum(stores[0, 0] - hidden_store, 0) + write_latency
    return _TaskTimes(
        elapsed=_sum_classes(elapsed) - elapsed[0, 0] + first_block + drain,
        overlap=np.minimum(drain, fill + read_latency),
        mte2=_sum_classes(mte2),
    )


def _estimate_waves(
    tiling: CubeTiling, traffic: Traffic, compute: _ComputeTimes, cores: int, target: Target
) -> tuple[Numbers, Numbers]:
    """Return the elapsed time of all the tasks of one core, and the MTE2 time of one task."""
    waves = count_tiles(traffic.task_count, cores)
    task = _estimate_task(tiling, traffic, compute, np.minimum(traffic.task_count, cores), target)
    if not np.any(waves > 1):
        return task.elapsed, task.mte2
    last_task = _estimate_task(tiling, traffic, compute, traffic.task_count - (waves - 1) * cores, target)
    return (waves - 1) * (task.elapsed - task.overlap) + last_task.elapsed, task.mte2


def estimate_write_backs(gemm: Gemm, columns: Extent, k_splits: Numbers, target: Target) -> tuple[Numbers, Numbers]:
    """Return the HBM time to write C if L2 is always full, and the fraction of the work with no write-back.

    Only the first block that writes to a line evicts another line, so HBM is idle while narrow blocks fill the rest.
    """
    costs = target.costs
    element_bytes = get_output_bits(gemm, k_splits) / 8
    c_bytes = gemm.batch * float(gemm.shape.m * gemm.shape.n) * k_splits * element_bytes
    unfilled_fraction = np.maximum(1 - columns.per_copy * element_bytes / L2_LINE_BYTES, 0)
    idle_fraction = np.where(columns.per_copy < columns.per_core, unfilled_fraction, 0)
    return c_bytes * costs.write_back_factor * target.get_cycles_per_byte(costs.hbm_tb_s), idle_fraction


def estimate_time(tiling: CubeTiling, gemm: Gemm, target: Target, constraints: Wishes) -> TimeEstimate:
    """Estimate the time of `tiling`. The tasks of the whole batch are assigned round-robin to `constraints.cores`."""
    costs = target.costs
    frequency_mhz = target.chip.frequency_mhz
    traffic = estimate_traffic(tiling, gemm, target, constraints.cores)
    compute = _estimate_compute(tiling, gemm, traffic.a, traffic.b, target)
    task_count = traffic.task_count
    waves = count_tiles(task_count, constraints.cores)
    elapsed, mte2 = _estimate_waves(tiling, traffic, compute, constraints.cores, target)
    transfers = traffic.fetches.combine_with(traffic.stores)
    hbm = task_count * _sum_classes(transfers.hbm_bytes) * target.get_cycles_per_byte(costs.hbm_tb_s)
    if np.any(traffic.l2_overflow):
        write_back, idle_fraction = estimate_write_backs(gemm, traffic.b.outer, traffic.k_splits, target)
        elapsed = elapsed + traffic.l2_overflow * np.maximum(hbm + write_back - (1 - idle_fraction) * elapsed, 0)
        hbm = hbm + traffic.l2_overflow * write_back
    busy_cycles = {
        "cube": waves * _sum_classes(compute.cube),
        "mte1": waves * _sum_classes(compute.mte1),
        "mte2": waves * mte2,
        "fixpipe": waves * _sum_classes(traffic.stores.cycles),
        "l2": task_count * _sum_classes(transfers.l2_bytes) * target.get_cycles_per_byte(costs.l2_tb_s),
        "hbm": hbm,
    }
    overhead_us = {
        "launch": estimate_launch_us(task_count, constraints, target),
        "reduction": split_k.estimate_reduction_us(gemm, traffic.k_splits, target),
    }
    total_us = (elapsed + PROLOGUE_CALLS * costs.call_cycles) / frequency_mhz + sum(overhead_us.values())
    return TimeEstimate(total_us, {name: cycles / frequency_mhz for name, cycles in busy_cycles.items()} | overhead_us)
