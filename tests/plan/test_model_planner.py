"""The operators, times and memory usage of a model on Ascend."""

import pytest
from model_samples import (
    BLOCK_CONFIG,
    CUBE_FLOPS_PER_US,
    DENSE_CONFIG,
    HBM_BYTES_PER_US,
    MLA_CONFIG,
    MOE_CONFIG,
    make_config,
)

from ascendsim import InputError, plan

LARGE_CONFIG = DENSE_CONFIG | {
    "hidden_size": 8192,
    "intermediate_size": 28672,
    "num_attention_heads": 64,
    "num_hidden_layers": 80,
}


def index_operators(model_plan):
    return {operator.name: operator for operator in model_plan.operators}


def sum_over_kind(model_plan, kind, get_value):
    return sum(get_value(operator) for operator in model_plan.operators if operator.kind == kind)


@pytest.mark.parametrize("config", [DENSE_CONFIG, MOE_CONFIG, MLA_CONFIG, BLOCK_CONFIG])
@pytest.mark.parametrize("phase", ["prefill", "decode"])
def test_totals_are_consistent_and_no_operator_exceeds_the_peak_rate(config, phase):
    model_plan = plan.model(config, batch=2, seq=300, phase=phase, tp=2)
    for entries in model_plan.operators, model_plan.layers:
        assert model_plan.predicted_us == pytest.approx(sum(entry.count * entry.predicted_us for entry in entries))
    assert model_plan.us_per_token == model_plan.predicted_us / (600 if phase == "prefill" else 2)
    for operator in model_plan.operators:
        assert operator.predicted_us > operator.flops / CUBE_FLOPS_PER_US
        assert 0 <= operator.utilisation <= 1


def test_dense_prefill_matches_the_analytical_flop_count():
    model_plan = plan.model(DENSE_CONFIG, batch=2, seq=300)
    flops = {kind: sum_over_kind(model_plan, kind, lambda op: op.flops * op.count) for kind in ("gemm", "attention")}
    weights = 4 * (2 * 256 * 256 + 2 * 256 * 64 + 3 * 256 * 640)
    assert flops == {"gemm": 2 * 600 * weights + 2 * 2 * 256 * 1001, "attention": 4 * 2 * 4 * 256 * 300 * 301 // 2}
    assert model_plan.memory.kv_cache_bytes == 4 * 600 * 2 * 64 * 2
    down = index_operators(model_plan)["MLP down"]
    gemm_plan = plan.gemm(600, 640, 256, transpose_b=True)
    assert (down.predicted_us, plan.CubeTiling(**down.tiling)) == (gemm_plan.predicted_us, gemm_plan.tiling)


def test_decode_time_is_close_to_the_time_to_read_the_weights():
    model_plan = plan.model(LARGE_CONFIG, phase="decode", seq=128)
    assert 1 < model_plan.predicted_us / (2 * model_plan.parameters / HBM_BYTES_PER_US) < 1.6


def test_model_that_exceeds_memory_has_a_note_with_the_required_tp():
    model_plan = plan.model(LARGE_CONFIG, phase="decode", seq=128)
    assert model_plan.memory.weight_bytes == 2 * model_plan.parameters > 64 * 2**30 and model_plan.memory.fits is False
    assert "does not fit" in model_plan.notes[0] and "--tp 2" in model_plan.notes[0]
    sharded_plan = plan.model(LARGE_CONFIG, phase="decode", seq=128, tp=2)
    assert (sharded_plan.memory.fits, sharded_plan.notes, sharded_plan.parameters) == (True, [], model_plan.parameters)


def test_tensor_parallelism_shards_heads_and_replicates_indivisible_caches():
    plans = [plan.model(DENSE_CONFIG, seq=64, phase="decode", tp=tp) for tp in (1, 2, 8)]
    shapes = [index_operators(model_plan)["qkv projection"].shape for model_plan in plans]
    assert shapes == [f"1 x 256 x {32 * heads}" for heads in (8 + 2 * 2, 4 + 2, 1 + 2)]
    cache_bytes = [model_plan.memory.kv_cache_bytes for model_plan in plans]
    assert cache_bytes == [4 * 64 * 2 * 32 * 2 * kv_heads for kv_heads in (2, 1, 1)]
    collective_counts = [sum_over_kind(model_plan, "communication", lambda op: op.count) for model_plan in plans]
    assert collective_counts == [0, 2 * 4 + 2, 2 * 4 + 2]
    for phase in "prefill", "decode":
        model_plan = plan.model(MLA_CONFIG, batch=2, seq=300, phase=phase, tp=2)
        assert model_plan.memory.kv_cache_bytes == 4 * 600 * (64 + 16) * 2


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        (
            DENSE_CONFIG,
            {"tp": 3},
            r"tp = 3 does not divide the attention heads \(8\); for this model, tp must be one of 1, 2, 4, 8$",
        ),
        (make_config("llama", intermediate_size=642), {"tp": 4}, r"MLP width \(642\).* 1, 2$"),
        (make_config("llama", hidden_size=384, num_attention_heads=12, num_key_value_heads=4), {"tp": 6}, "key-value"),
        (DENSE_CONFIG, {"batch": 0}, "batch must be"),
        (DENSE_CONFIG, {"seq": 1.5}, "seq must be"),
        (DENSE_CONFIG, {"phase": "train"}, "phase must be 'prefill' or 'decode', got 'train'"),
        (DENSE_CONFIG, {"soc": "A100"}, "unknown chip 'A100'"),
        (DENSE_CONFIG, {"weight_dtype": "int3"}, "weight_dtype must be one of .*, got 'int3'"),
        (DENSE_CONFIG, {"dtype": "int8", "weight_dtype": "bf16"}, "equal to or narrower"),
        (make_config("llama", head_dim=8192), {"phase": "decode"}, "attention .* too large for L1"),
    ],
)
def test_invalid_option_raises_an_error_that_names_it(config, options, message):
    with pytest.raises(InputError, match=message):
        plan.model(config, **options)
