"""Matmul plans, compared with the simulator, CANN's heuristic, the roofline and measurements."""

import random
from dataclasses import replace

import numpy as np
import pytest
from gemm_support import NUMPY_DTYPES, compute_elapsed_us, make_vendor_tiling, simulate_tiling_us
from support import ROOT, SHARED, needs_shared

import ascendsim
from ascendsim import chips, ops, plan
from ascendsim.chips import costs
from ascendsim.ops.products import with_tiling
from ascendsim.support.errors import InputError

B1, B2, B3, B4 = (f"Ascend910B{index}" for index in range(1, 5))


def generate_random_problems(count):
    """Yield `count` argument tuples for `plan.gemm` that are small enough to simulate."""
    rng = random.Random(0)
    while count:
        m, k, n = (rng.choice([int(2 ** rng.uniform(0, 12)), 2 ** rng.randint(4, 12)]) for _ in range(3))
        batch = rng.choice([1, 1, 1, 3, 40])
        option_values = (list(NUMPY_DTYPES), [False, True], [B1, B2, B3, B4], ["cold", "warm"])
        if batch * m * k * n < 5e8 and batch * (m * k + k * n + m * n) < 1e7:
            count -= 1
            yield m, k, n, *map(rng.choice, option_values), batch


@pytest.mark.parametrize(
    "problem",
    [
        (1, 4096, 1024, "bf16", True, B2, "cold"),
        (512, 1024, 2048, "bf16", True, B2, "warm"),
        (32, 16384, 256, "bf16", True, B2, "warm"),  # a row pitch that causes address conflicts
        (64, 7168, 1024, "bf16", True, B2, "cold"),  # a large row pitch
        (1000, 33, 5121, "fp16", False, B4, "warm"),  # the last core's rows cross more line boundaries than the others'
        (2048, 182, 512, "fp32", False, B2, "warm"),  # a short last step
        (6000, 64, 8192, "int8", True, B4, "cold"),  # C is twice the size of L2
    ],
    ids=str,
)
def test_plan_runs_without_findings_within_10_percent_of_its_predicted_time(problem):
    gemm_plan = plan.gemm(*problem)
    assert simulate_tiling_us(gemm_plan.tiling, *problem[3:]) == pytest.approx(gemm_plan.predicted_us, rel=0.1)


def test_random_plans_have_a_median_error_under_3_percent():
    ratios = []
    for problem in generate_random_problems(60):
        gemm_plan = plan.gemm(*problem)
        ratios.append(simulate_tiling_us(gemm_plan.tiling, *problem[3:]) / gemm_plan.predicted_us)
    errors = np.sort(abs(np.array(ratios) - 1))
    assert np.median(errors) < 0.03 and errors[-2] < 0.1 and errors[-1] < 0.12


def test_small_m_and_n_use_split_k_and_runners_up_match_their_predicted_times():
    gemm_plan = plan.gemm(48, 30000, 40, "fp16", True)
    assert gemm_plan.split.k > 8 and gemm_plan.busy_us["reduction"] > 0 and len(gemm_plan.runners_up) == 4
    for candidate in gemm_plan, *gemm_plan.runners_up:
        assert simulate_tiling_us(candidate.tiling, "fp16", True, B1, "cold") == pytest.approx(
            candidate.predicted_us, rel=0.1
        )


@pytest.mark.parametrize(
    "problem",
    [
        (1024, 1024, 1024, "bf16", True, B2, "cold"),
        (2048, 2048, 2048, "fp16", False, B1, "warm"),
        (128, 1024, 8192, "bf16", True, B3, "cold"),
        (1000, 777, 1500, "fp16", False, B1, "cold"),
        (4096, 128, 1024, "int8", True, B2, "warm"),
        (512, 512, 2048, "fp32", False, B3, "cold"),
    ],
    ids=str,
)
def test_plan_is_no_slower_than_the_cann_heuristic(problem):
    vendor_tiling = make_vendor_tiling(*problem[:4], problem[5])
    assert simulate_tiling_us(plan.gemm(*problem).tiling, *problem[3:]) <= simulate_tiling_us(
        vendor_tiling, *problem[3:]
    )


@pytest.mark.parametrize(("shape", "launch_count"), [((200, 300, 400), 1), ((16, 20000, 16), 2)])
def test_ops_matmul_uses_the_planned_tiling(shape, launch_count):
    m, k, n = shape
    with ascendsim.Device(soc=B3, profile=True, l2="warm"), ops.recording() as launches:
        ops.matmul(np.ones((m, k), np.float16), np.ones((n, k), np.float16).T)
    gemm_plan = plan.gemm(m, k, n, "fp16", True, B3, "warm")
    assert len(launches) == launch_count
    assert compute_elapsed_us(launches, B3) == simulate_tiling_us(gemm_plan.tiling, "fp16", True, B3, "warm")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"base_n": 4096}, "L0B has 65536"),
        ({"single_core_k": 0}, "singleCoreK must be positive"),
        ({"m": 65}, "shapes"),
    ],
)
def test_with_tiling_rejects_an_illegal_tiling(change, message):
    a = np.ones((64, 64), np.float16)
    with pytest.raises(ascendsim.aclnn.Error, match=message):
        with_tiling(a, a, replace(plan.gemm(64, 64, 64).tiling, **change))


def test_predicted_time_respects_the_roofline():
    rng = random.Random(2)
    bits = {"fp32": 32, "bf16": 16, "int8": 8, "int4": 4}
    macs_per_cycle = {"fp32": 1024, "bf16": 4096, "int8": 8192, "int4": 16384}
    for _ in range(200):
        m, k, n = (int(2 ** rng.uniform(0, 15)) for _ in range(3))
        dtype = rng.choice(list(bits))
        soc = rng.choice([B1, B2, B3, B4])
        l2 = rng.choice(["cold", "warm"])
        batch = rng.choice([1, 1, 7])
        chip = chips.get(soc)
        gemm_plan = plan.gemm(m, k, n, dtype, rng.random() < 0.5, soc, l2, batch)
        compute_us = batch * m * k * n / (macs_per_cycle[dtype] * chip.cube_cores * chip.frequency_mhz)
        input_bytes = batch * (m + n) * k * bits[dtype] / 8
        hbm_bytes = input_bytes if l2 == "cold" else input_bytes - chip.l2_bytes
        hbm_us = hbm_bytes / costs.get_costs(soc).hbm_tb_s / 1e6
        l2_us = input_bytes / costs.get_costs(soc).l2_tb_s / 1e6
        assert gemm_plan.predicted_us > max(compute_us, hbm_us, l2_us)
        assert gemm_plan.utilisation == pytest.approx(compute_us / gemm_plan.predicted_us)
        times_us = [candidate.predicted_us for candidate in (gemm_plan, *gemm_plan.runners_up)]
        assert times_us == pytest.approx(sorted(times_us))
        assert gemm_plan.cores <= chip.cube_cores


def test_every_parameter_changes_the_predicted_time():
    base = {"m": 64, "k": 4096, "n": 4096}
    changes = [{}, {"m": 500}, {"k": 500}, {"n": 500}, {"dtype": "int8"}, {"transpose_b": True}, {"soc": B4}]
    changes += [{"l2": "warm"}, {"batch": 2}, {"weight_dtype": "int4"}]
    assert len({plan.gemm(**base | change).predicted_us for change in changes}) == len(changes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"m": 0}, "M must be an integer of at least 1, got 0"),
        ({"k": 2.5}, "K must be an integer"),
        ({"n": 2**31}, "must be at most 2147483647 to fit a TCubeTiling"),
        ({"dtype": "fp8"}, "dtype of a matmul must be one of .*, got 'fp8'"),
        ({"dtype": "int8", "weight_dtype": "bf16"}, "wider than"),
        ({"l2": "hot"}, "l2 must be 'cold' or 'warm', got 'hot'"),
        ({"soc": "A100"}, "unknown chip"),
    ],
)
def test_invalid_parameter_raises_an_error_that_names_it(change, message):
    with pytest.raises(InputError, match=message):
        plan.gemm(**{"m": 16, "k": 16, "n": 16} | change)


@needs_shared
def test_errors_against_measurements_match_the_manual(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks import gemm_accuracy  # importable only with ROOT in sys.path

    shapes, measured = gemm_accuracy.read_measurements(SHARED / "data" / "timing" / "gemm_measured.csv")
    errors = abs((gemm_accuracy.predict_times(shapes) + gemm_accuracy.TIMER_US) / measured - 1)
    row = f"| All | {len(errors)} | {np.median(errors):.1%} | {np.percentile(errors, 90):.1%} |"
    assert row in (ROOT / "docs" / "validation.md").read_text()
