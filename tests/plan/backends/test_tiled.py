"""Plans for tiled chips, compared with the roofline and with LLMPerf-for-TiledArch."""

import csv
import random

import pytest
from model_samples import BLOCK_CONFIG, MLA_CONFIG, MOE_CONFIG, TILED_CHIP
from support import SHARED, needs_shared

from ascendsim import InputError, plan
from ascendsim.plan.backends.tiled import TiledBackend
from ascendsim.plan.operations import MatmulOp

DATA_DIRECTORY = SHARED / "data" / "models" / "tiled"


def plan_matmul(m, k, n, chip=TILED_CHIP):
    return TiledBackend(chip).plan_operation(MatmulOp(m, k, n, "fp16", "fp16", "fp16"))


def test_no_operator_exceeds_the_roofline_or_the_sram():
    rng = random.Random(0)
    for _ in range(24):
        cores = rng.choice([1, 6, 16, 64])
        sram_mib = rng.choice([0.25, 1, 8])
        dram_gb_s = rng.choice([20, 200, 5000])
        chip = TILED_CHIP | {"TILE_NUM": cores, "SRAM(MB)": sram_mib, "DRAM_BW(GB/s)": dram_gb_s}
        options = {"batch": rng.randint(1, 5), "seq": rng.randint(1, 5000), "phase": rng.choice(["prefill", "decode"])}
        for operator in plan.model(rng.choice([BLOCK_CONFIG, MLA_CONFIG, MOE_CONFIG]), soc=chip, **options).operators:
            peak = cores * (0.125e6 if operator.kind == "vector" else 2e6)
            assert operator.predicted_us >= max(operator.flops / peak, operator.bytes / dram_gb_s / 1e3)
            assert operator.tiling["sram_bytes"] <= sram_mib * 2**20 and operator.utilisation <= 1


def test_large_matmul_is_compute_bound_and_add_is_dram_bound():
    assert plan_matmul(4096, 2048, 8192).time_us == pytest.approx(2 * 4096 * 2048 * 8192 / (8 * 2e6), rel=0.01)
    add = next(
        operator
        for operator in plan.model(BLOCK_CONFIG, seq=8192, soc=TILED_CHIP).operators
        if operator.name == "ResAdd"
    )
    assert (add.bound, add.predicted_us) == ("dram", pytest.approx(3 * 2 * 8192 * 1024 * 2 / 200e3, rel=0.03))


def test_operand_with_more_rows_is_stationary():
    assert [plan_matmul(*shape).tiling["stationary"] for shape in ((8, 1024, 8192), (8192, 1024, 8))] == [
        "weight",
        "input",
    ]


@pytest.mark.parametrize("key", TILED_CHIP)
def test_degrading_any_chip_parameter_increases_the_time(key):
    degraded_chip = TILED_CHIP | {key: TILED_CHIP[key] * 100 if "LATENCY" in key else TILED_CHIP[key] / 8}
    baseline_us = plan.model(BLOCK_CONFIG, soc=TILED_CHIP).predicted_us
    assert plan.model(BLOCK_CONFIG, soc=degraded_chip).predicted_us > baseline_us


def test_narrower_elements_reduce_the_decode_time():
    times = [plan.model(BLOCK_CONFIG | {"Q": bits}, soc=TILED_CHIP, phase="decode").predicted_us for bits in (8, 32)]
    assert times[1] > 3 * times[0]


@pytest.mark.parametrize(
    ("changes", "tp", "message"),
    [
        ({"SRAM(MB)": 0.001}, 1, r"RMSNorm \(1024 x 1024\) cannot be planned: .* need 8,192 B of SRAM"),
        ({"SRAM(MB)": None}, 1, r"the key SRAM\(MB\) is missing"),
        ({"DRAM_BW(GB/s)": 0}, 1, r"DRAM_BW\(GB/s\) must be a positive number"),
        ({}, 2, "no link between chips"),
    ],
)
def test_invalid_chip_or_tp_raises_an_error_that_names_it(changes, tp, message):
    with pytest.raises(InputError, match=message):
        plan.model(BLOCK_CONFIG, soc=TILED_CHIP | changes, tp=tp)


def read_reference_results(name):
    return list(csv.DictReader((DATA_DIRECTORY / f"results_{name}_1c8200e.csv").read_text().splitlines()))


@needs_shared
def test_compute_bound_matmuls_agree_with_llmperf():
    chip = DATA_DIRECTORY / "hardware_parameter.json"
    operators = {operator.name: operator for operator in plan.model(DATA_DIRECTORY / "input0.json", soc=chip).operators}
    reference_us = {row["op"]: 1000 * float(row["latency_ms"]) for row in read_reference_results("llama7b")}
    pairs = [
        (operator.predicted_us, reference_us[name]) for name, operator in operators.items() if operator.kind == "gemm"
    ]
    # LLMPerf-for-TiledArch omits 63/64 of the softmax.
    pairs.append((operators["Flashatten"].tiling["gemm_us"], reference_us["Flashatten"]))
    for row in read_reference_results("gemms"):
        if float(row["utilisation"]) > 0.9:
            cost = plan_matmul(int(row["B"]) * int(row["M"]), int(row["K"]), int(row["N"]), chip)
            pairs.append((cost.time_us, 1000 * float(row["latency_ms"])))
    assert len(pairs) == 9 and all(us == pytest.approx(expected, rel=0.05) for us, expected in pairs)
    assert operators["ResAdd"].predicted_us > 96 * 2**20 / 100e3 > reference_us["ResAdd"]
