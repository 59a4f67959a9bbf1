"""The search and its lower bounds, compared with brute force."""

import itertools
import math
import random

import numpy as np
import pytest

from ascendsim.support.rounding import ceil_div
from ascendsim.tiling import candidates, cost_model, lower_bounds, rules
from ascendsim.tiling.candidates import ShapeArrays, TilingRequest
from ascendsim.tiling.cube_tiling import CubeTiling
from ascendsim.tiling.problem import Axes, Gemm, Operand, Space, Target, Wishes
from ascendsim.tiling.search import rank_tilings

SOCS = ["Ascend910B1", "Ascend910B2", "Ascend910B3", "Ascend910B4"]


def make_random_request(rng, max_sizes):
    """Return a request for the library's kernel, in which each of M, N and K is at most one of `max_sizes`."""
    bits = rng.choice([4, 8, 16, 16, 16, 32])
    shape = Axes(*(rng.choice([rng.randint(1, size), size]) for size in rng.choices(max_sizes, k=3)))
    gemm = Gemm(
        shape,
        a=Operand(bits, rng.random() < 0.8),
        b=Operand(bits, rng.random() < 0.5),
        c_bits=rng.choice([16, 32]),
        batch=rng.choice([1, 1, 1, 5]),
        stored_b_bits=rng.choice([0, 0, 4]) % bits,
    )
    target = Target(rng.choice(SOCS), warm_l2=rng.random() < 0.5)
    cores = rng.choice([1, 4, 6, target.chip.cube_cores])
    constraints = Wishes(cores, allow_split_k=True, n_first=None, unknown_kernel=False)
    return TilingRequest(gemm, Space.of(target.chip), constraints, target)


def estimate_legal_tilings(request, tilings):
    """Return those of `tilings` that are legal, and their predicted times."""
    legal_indexes = np.flatnonzero(rules.compute_legal_mask(tilings, request.gemm, request.capacity))
    tilings = candidates.select_tilings(tilings, legal_indexes)
    return tilings, cost_model.estimate_time(tilings, request.gemm, request.target, request.constraints).total_us


@pytest.mark.parametrize(
    ("max_sizes", "request_count", "exhaustive"), [((16, 64, 256), 100, False), ((16, 256, 1024, 16384), 20, True)]
)
def test_search_finds_the_fastest_candidate_and_lower_bounds_hold(max_sizes, request_count, exhaustive):
    rng = random.Random(0)
    for _ in range(request_count):
        request = make_random_request(rng, max_sizes)._replace(exhaustive=exhaustive)
        partitions = candidates.generate_partitions(request)
        all_blocks = candidates.generate_blocks(request, partitions, np.arange(len(partitions.m)))
        tilings, _ = candidates.generate_tilings(request, all_blocks)
        tilings, times_us = estimate_legal_tilings(request, tilings)
        best = rank_tilings(request)[0]
        assert best.estimate.total_us == pytest.approx(times_us.min(), rel=1e-8), request
        rules.check_tiling(best.tiling, request.gemm, request.capacity)

        single_core = ShapeArrays(tilings.single_core_m, tilings.single_core_n, tilings.single_core_k)
        blocks = candidates.make_blocks(request, single_core, np.arange(len(times_us)), tilings.base_m, tilings.base_n)
        assert np.all(lower_bounds.bound_partition_us(request, single_core) <= times_us * (1 + 1e-9)), request
        assert np.all(lower_bounds.bound_block_us(request, blocks) <= times_us * (1 + 1e-9)), request


def enumerate_all_tilings(shape, cores):
    """Return every tiling in whole fractals, with any steps along K, any buffer counts and either iteration order."""
    sizes_by_axis = []
    for size in shape:
        lengths = range(16, size + 16, 16)
        sizes_by_axis.append([(min(length, size), base) for length in lengths for base in lengths if base <= length])
    rows = []
    for (m, base_m), (n, base_n), (k, base_k) in itertools.product(*sizes_by_axis):
        used_cores = math.prod(map(ceil_div, shape, (m, n, k), strict=True))
        if used_cores > cores:
            continue
        steps = range(1, ceil_div(k, base_k) + 1)
        choices = itertools.product(steps, steps, *[(1, 2)] * 4, (0, 1))
        for step_a, step_b, a_buffers, b_buffers, db_l0, db_l0c, order in choices:
            sizes = (m, n, k, base_m, base_n, base_k, step_a * a_buffers, step_b * b_buffers)
            rows.append((used_cores, *sizes, step_a, step_b, db_l0, db_l0c, order))
    used_cores, *sizes, step_a, step_b, db_l0, db_l0c, order = np.array(rows).T
    steps = {"step_m": 1, "step_n": 1, "step_k_a": step_a, "step_k_b": step_b}
    buffers = {"db_l0a": db_l0, "db_l0b": db_l0, "db_l0c": db_l0c}
    return CubeTiling(used_cores, *shape, shape.k, *sizes, **steps, **buffers, iterate_order=order)


def test_best_candidate_is_within_2_percent_of_the_best_legal_tiling_of_a_small_matmul():
    rng = random.Random(1)
    for _ in range(25):
        request = make_random_request(rng, (32, 48, 64))
        a, b = (operand._replace(bits=16) for operand in (request.gemm.a, request.gemm.b))
        request = request._replace(gemm=request.gemm._replace(a=a, b=b))
        all_tilings = enumerate_all_tilings(request.gemm.shape, request.constraints.cores)
        _, times_us = estimate_legal_tilings(request, all_tilings)
        assert rank_tilings(request)[0].estimate.total_us <= 1.02 * times_us.min(), request
