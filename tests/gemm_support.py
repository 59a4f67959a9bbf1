"""Runs a tiling in the library's matmul kernel, and computes the tiling of CANN's published heuristic."""

import ml_dtypes
import numpy as np

import ascendsim
from ascendsim import chips, ops
from ascendsim.chips import costs
from ascendsim.ops.products import with_tiling
from ascendsim.support.rounding import ceil_div, round_up
from ascendsim.tiling.cube_tiling import CubeTiling

NUMPY_DTYPES = {"bf16": ml_dtypes.bfloat16, "fp16": np.float16, "fp32": np.float32, "int8": np.int8}


def simulate_tiling_us(tiling, dtype, transpose_b, soc, l2, batch=1):
    """Return the simulated time of `tiling`. Assert that the result equals NumPy's, and that there are no findings."""
    rng = np.random.default_rng(0)
    m = tiling.m
    k = tiling.k_a
    n = tiling.n
    batches = (batch,) if batch > 1 else ()
    a, b = (rng.integers(-3, 4, (*batches, *shape), np.int8) for shape in ((m, k), (n, k) if transpose_b else (k, n)))
    b = b.swapaxes(-1, -2) if transpose_b else b
    with ascendsim.Device(soc=soc, profile=True, l2=l2), ops.recording() as launches:
        c = with_tiling(a.astype(NUMPY_DTYPES[dtype]), b.astype(NUMPY_DTYPES[dtype]), tiling)
    assert np.array_equal(c, (a.astype(np.float32) @ b.astype(np.float32)).astype(c.dtype))
    assert [launch.findings for launch in launches] == [[]] * len(launches)
    return compute_elapsed_us(launches, soc)


def compute_elapsed_us(launches, soc):
    """Return the time of consecutive `launches`, including the gaps between them."""
    return (
        sum(launch.profile.duration_us for launch in launches)
        + (len(launches) - 1) * costs.get_costs(soc).launch_gap_us
    )


def make_vendor_tiling(m, k, n, dtype, soc):
    """Return a tiling with blocks of 128 x 256 x 128 B, half of L1 per operand, and the partition that loads least."""
    cores = chips.get(soc).cube_cores
    base_k = 128 // np.dtype(NUMPY_DTYPES[dtype]).itemsize

    def get_single_core_shape(m_splits):
        return min(round_up(ceil_div(m, m_splits), 16), m), min(round_up(ceil_div(n, cores // m_splits), 16), n)

    def score_partition(m_splits):
        rows, columns = get_single_core_shape(m_splits)
        cycles = ceil_div(rows, 16) * ceil_div(columns, 16)
        loaded = rows * ceil_div(columns, 256) + columns * ceil_div(rows, 128)
        spread = (cores - m_splits) * 128 + (cores - cores // m_splits) * 256
        return round(np.log(cycles / loaded) * 100), -cycles, spread

    core_divisors = (divisor for divisor in range(1, cores + 1) if cores % divisor == 0)
    rows, columns = get_single_core_shape(max(core_divisors, key=score_partition))
    k_blocks = ceil_div(k, base_k)
    step_a = min(8, k_blocks)
    step_b = min(4, k_blocks)
    if ceil_div(k_blocks, step_b) % ceil_div(k_blocks, step_a):
        step_a = step_b
    return CubeTiling(
        ceil_div(m, rows) * ceil_div(n, columns), m, n, k, k, rows, columns, k, 128, 256, base_k,
        depth_a1=2 * step_a, depth_b1=2 * step_b, step_m=1, step_n=1, step_k_a=step_a, step_k_b=step_b,
        iterate_order=1 if 2 * step_b < k_blocks <= 2 * step_a else 0, db_l0a=2, db_l0b=2, db_l0c=1,
    )  # fmt: skip
