"""The costs of attention, vector operators and collectives on Ascend."""

import csv
import json
import math
import random
import statistics

import pytest
from model_samples import CUBE_FLOPS_PER_US, HBM_BYTES_PER_US
from support import SHARED, needs_shared

from ascendsim.plan.backends.ascend import AscendBackend
from ascendsim.plan.operations import VECTOR_OP_SPECS, AttentionOp, CollectiveOp, VectorOp


def test_attention_and_vector_ops_do_not_exceed_the_roofline():
    backend = AscendBackend("Ascend910B1")
    rng = random.Random(1)
    for _ in range(25):
        keys = rng.randint(1, 40_000)
        kv_heads = rng.choice([1, 2, 8])
        width = rng.choice([64, 80, 128, 256])
        queries, window = rng.choice([(1, None), (keys, None), (keys, keys), (keys, rng.randint(1, keys))])
        heads = kv_heads * rng.choice([1, 4, 7])
        attention = AttentionOp(rng.randint(1, 9), heads, kv_heads, queries, keys, width, width, "fp16", window)
        vector = VectorOp(rng.choice(list(VECTOR_OP_SPECS)), rng.randint(1, 9000), rng.randint(1, 50_000), "bf16")
        for op in attention, vector:
            cost = backend.plan_operation(op)
            assert cost.time_us > max(op.flops / CUBE_FLOPS_PER_US, op.moved_bytes / HBM_BYTES_PER_US)
            assert 0 <= cost.utilization < 1


def test_long_decode_context_is_split_until_hbm_is_the_bound():
    cost = AscendBackend("Ascend910B1").plan_operation(AttentionOp(1, 8, 1, 1, 65536, 128, 128, "bf16"))
    assert cost.tiling["key_splits"] > 1 and cost.bound == "hbm"


def test_all_reduce_bandwidth_depends_on_the_topology():
    def get_bus_gb_s(soc, chip_count):
        op = CollectiveOp(True, 65536, 8192, "bf16", chip_count)
        return 2 * op.moved_bytes * (chip_count - 1) / chip_count / AscendBackend(soc).plan_operation(op).time_us / 1e3

    assert [
        get_bus_gb_s("Ascend910B1", 8),
        get_bus_gb_s("Ascend910B1", 2),
        get_bus_gb_s("Ascend910_9391", 16),
    ] == pytest.approx([0.7 * 196, 0.7 * 28, 0.7 * 196], rel=0.01)
    assert get_bus_gb_s("Ascend910B1", 16) < 0.7 * get_bus_gb_s("Ascend910B1", 8)


@needs_shared
def test_vector_op_median_error_against_measurements_is_under_30_percent():
    spec_names = {
        "RmsNorm": "RMSNorm",
        "SwiGlu": "gated SiLU",
        "Gelu": "GELU",
        "Softmax": "softmax",
        "DynamicQuant": "quantize",
    }
    backend = AscendBackend("Ascend910B2")
    errors = []
    for row in csv.DictReader((SHARED / "data" / "timing" / "vector_measured.csv").read_text().splitlines()):
        if row["dataset"] == "cann_bench" and row["op"] in spec_names and "+" not in row["kernel"]:
            *rows, width = json.loads(row["input_shapes"])[0]
            if json.loads(row["attrs"]).get("dim", -1) in (-1, len(rows)):
                dtype = "fp32" if "float32" in row["dtypes"] else "bf16"
                op = VectorOp(
                    spec_names[row["op"]], math.prod(rows), width // (2 if row["op"] == "SwiGlu" else 1), dtype
                )
                errors.append(abs(backend.plan_operation(op).time_us / float(row["duration_us"]) - 1))
    assert len(errors) == 75 and statistics.median(errors) < 0.3
