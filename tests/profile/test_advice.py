"""The conditions and speedup estimates of the advice rules, on synthetic profiles."""

import pytest
from profile_samples import create_occupancy, create_simulated_kernel, write_json

from ascendsim.profile import advise, read
from ascendsim.profile.model import Core, Kernel


def advise_on_occupancy(tmp_path, *arguments, **metrics):
    return advise(read(write_json(tmp_path / "a.json", create_occupancy(*arguments, **metrics))).kernels[0])


def test_small_deviation_is_not_imbalance(tmp_path):
    assert advise_on_occupancy(tmp_path, [1_003_000] + [1_000_000] * 39) == []


@pytest.mark.parametrize(
    ("metrics", "cause"),
    [
        ({"throughput": [128] * 39 + [256]}, "data volume explains it"),
        ({"L2cache_hit_rate": [90] * 39 + [40]}, "cache misses may explain it"),
        ({}, "not explained by data volume or cache misses"),
    ],
)
def test_imbalance_names_the_core_and_its_cause(tmp_path, metrics, cause):
    (advice,) = advise_on_occupancy(tmp_path, [10_000] * 39 + [20_000], **metrics)
    assert (advice.kind, advice.speedup) == ("imbalance", pytest.approx(20_000 / 10_250))
    assert "core 19 vector1" in advice.message and cause in advice.message


@pytest.mark.parametrize(("blocks", "speedup"), [(4, 10), (50, 80 / 50)])
def test_unused_cores_and_partial_last_wave_report_idle_cores(tmp_path, blocks, speedup):
    (advice,) = advise_on_occupancy(tmp_path, [100_000] * blocks)
    assert (advice.kind, advice.speedup) == ("idle-cores", pytest.approx(speedup))


def test_saturated_memory_bandwidth_suppresses_idle_cores(tmp_path):
    # 20 cores read 1.2 GB in 200 us, which saturates the L2 bandwidth.
    assert advise_on_occupancy(tmp_path, [300_000] * 20, throughput=[60e6] * 20, L2cache_hit_rate=[100] * 20) == []


def test_barrier_does_not_hide_imbalance():
    cores = [Core(block, "vector", 0, 10_000, {"V": 4000 if block else 9900}) for block in range(48)]
    assert advise(Kernel("k", "Ascend910B1", "vector", 48, 1850, cores=cores, predicted=True))[0].kind == "imbalance"


def test_double_buffering_speedup_matches_pipelined_kernel():
    serial = create_simulated_kernel()
    pipelined = create_simulated_kernel(overlapped=True)
    advice = advise(serial)[0]
    assert advice.kind == "double-buffering"
    assert advice.speedup == pytest.approx(serial.duration_us / pipelined.duration_us, rel=0.02)
    assert [(item.kind, item.lines[0].line) for item in advise(pipelined)[:1]] == [("pipe-bound", 1)]


def test_waste_on_overlapped_pipe_is_not_reported():
    kernel = create_simulated_kernel(overlapped=True, steps=200)
    kernel.lines[1].bank_conflict_cycles = kernel.lines[1].cycles / 2
    assert "bank-conflicts" not in [advice.kind for advice in advise(kernel)]


@pytest.mark.parametrize(
    ("metrics", "kind"),
    [
        ({"busy": {"S": 95_000, "V": 2000}}, "scalar-loops"),
        ({"busy": {"V": 95_000}, "bank_conflict_cycles": 40_000}, "bank-conflicts"),
        ({"busy": {"MTE2": 95_000}, "bytes": 64_000, "copies": 1000}, "small-copies"),
    ],
)
def test_hardware_counters_give_advice_without_source_lines(metrics, kind):
    cores = [Core(block, "vector", 0, 100_000, **metrics) for block in range(48)]
    assert advise(Kernel("k", "Ascend910B1", "vector", 48, 1850, 56, cores))[0].kind == kind


@pytest.mark.parametrize(("cube_cycles", "speedups"), [(6000, [10 / 6]), (9500, [])])
def test_alternating_cube_and_vector_cores_report_double_buffering(cube_cycles, speedups):
    cores = [Core(0, "cube", 0, 10_000, {"M": cube_cycles}), Core(0, "vector", 0, 10_000, {"V": 4000})]
    results = advise(Kernel("k", op_type="mix", cores=cores, predicted=True))
    assert [advice.speedup for advice in results if advice.kind == "double-buffering"] == pytest.approx(speedups)
