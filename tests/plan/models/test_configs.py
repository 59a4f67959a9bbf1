"""Reading model configs: either the correct model, or an error that names the cause."""

import csv

import pytest
from model_samples import (
    BLOCK_CONFIG,
    DENSE_CONFIG,
    GPT2_CONFIG,
    LATENT_KEYS,
    MLA_CONFIG,
    MOE_CONFIG,
    QWEN_TOWER,
    ROUTING_KEYS,
    SHARED_EXPERT_KEYS,
    SIGLIP_TOWER,
    TILED_CHIP,
    make_config,
    make_multimodal_config,
)
from support import SHARED, needs_shared

from ascendsim import InputError, plan
from ascendsim.plan.models.families import FAMILIES

# Counted by transformers 5.27.1, on the models that it builds from these configs.
PARAMETER_COUNTS = [
    (DENSE_CONFIG, 3_136_256),
    (make_config("llama", num_key_value_heads=None, head_dim=None, tie_word_embeddings=True), 3_273_216),
    (make_config("llama", head_dim=48, attention_bias=True, mlp_bias=True), 3_473_408),
    (make_config("granite"), 3_136_256),
    (make_config("mistral", attention_bias=True), 3_136_256),
    (make_config("phi3"), 3_136_256),
    (make_config("qwen2"), 3_137_792),
    (make_config("qwen3"), 5_103_360),
    (make_config("gemma"), 7_467_520),
    (make_config("gemma2", tie_word_embeddings=False), 7_725_824),
    (make_config("gemma3_text"), 7_471_616),
    (make_config("glm"), 5_108_480),
    (make_config("glm4"), 5_110_528),
    (make_config("olmo2"), 3_137_536),
    (make_config("starcoder2"), 2_233_088),
    (GPT2_CONFIG, 439_008),
    (GPT2_CONFIG | {"n_inner": 100}, 274_572),
    (MOE_CONFIG, 16_907_008),
    (make_config("olmoe", num_experts=4, num_experts_per_tok=2), 9_039_872),
    (make_config("gpt_oss", num_local_experts=4, num_experts_per_tok=2), 9_722_672),
    (make_config("qwen2_moe", **ROUTING_KEYS, num_experts=6, shared_expert_intermediate_size=52), 3_108_096),
    (make_config("qwen3_moe", **ROUTING_KEYS, num_experts=6, decoder_sparse_step=2, mlp_only_layers=[1]), 3_088_896),
    (make_config("glm4_moe", **SHARED_EXPERT_KEYS, use_qk_norm=True, attention_bias=True), 3_881_472),
    (MLA_CONFIG, 4_109_696),
    (make_config("deepseek_v2", **LATENT_KEYS | {"q_lora_rank": None}), 4_256_768),
    (make_config("qwen2_vl", vision_config={"embed_dim": 64, "depth": 2, "hidden_size": 256}), 3_444_736),
    (make_config("qwen2_5_vl", vision_config=QWEN_TOWER), 3_437_104),
    (make_multimodal_config("qwen3_vl", QWEN_TOWER) | {"tie_word_embeddings": True}, 5_699_672),
    (make_multimodal_config("qwen3_vl_moe", QWEN_TOWER, **ROUTING_KEYS, num_experts=6), 3_798_616),
    (make_multimodal_config("gemma3", SIGLIP_TOWER | {"vision_use_head": False}), 7_602_448),
]
# The parameters of DENSE_CONFIG that can and cannot be quantized.
PROJECTION_PARAMETERS = 4 * (256 * (8 + 2 + 2) * 32 + 256 * 256 + 3 * 256 * 640)
OTHER_PARAMETERS = 2 * 1001 * 256 + 9 * 256


def plan_quickly(config, **options):
    """Plan a short sequence on a tiled chip, which is fast. Use it for results that do not depend on the chip."""
    return plan.model(config, **{"seq": 16, "soc": TILED_CHIP} | options)


@pytest.mark.parametrize(
    ("config", "count"), PARAMETER_COUNTS, ids=[config["model_type"] for config, _ in PARAMETER_COUNTS]
)
def test_parameter_count_matches_transformers_in_both_phases(config, count):
    assert [plan_quickly(config, phase=phase).parameters for phase in ("prefill", "decode")] == [count, count]


def test_every_family_has_an_expected_parameter_count():
    assert set(FAMILIES) - {config["model_type"] for config, _ in PARAMETER_COUNTS} == {"kimi_k2"}


@needs_shared
def test_published_configs_match_their_published_parameter_counts():
    directory = SHARED / "data" / "models"
    rows = list(csv.DictReader((directory / "SOURCES.csv").read_text().splitlines()))
    assert len(rows) == 10
    for row in rows:
        model_plan = plan_quickly(directory / row["file"])
        assert model_plan.parameters == int(row["stated_exact"] or row["recount_total"])
        assert model_plan.active_parameters == int(row["recount_active"] or row["recount_total"])


def test_architectures_replaces_a_missing_model_type_and_unknown_keys_are_ignored():
    config = DENSE_CONFIG | {
        "model_type": None,
        "architectures": ["LLaMAForCausalLM"],
        "notes": {"L": 1},
        "num_experts": None,
    }
    assert plan_quickly(config).parameters == PROJECTION_PARAMETERS + OTHER_PARAMETERS


def test_both_block_file_formats_give_the_same_plan():
    explicit_widths = {"B": 2, "S": 512, "L": 3, "Q": 16, "N_A": 8, "H_A": 128, "H_FU": 2048, "D_FD": 2048}
    explicit_widths |= dict.fromkeys(["D_QKV", "H_QKV", "D_O", "H_O", "D_FU", "H_FD"], 1024)
    expected = plan.model(BLOCK_CONFIG, soc=TILED_CHIP)
    assert (expected.batch, expected.seq, expected.parameters) == (
        2,
        512,
        3 * (4 * 1024**2 + 3 * 1024 * 2048 + 2 * 1024),
    )
    assert plan.model(explicit_widths, soc=TILED_CHIP) == expected


@pytest.mark.parametrize(
    ("config", "cached_tokens"),
    [
        (make_config("mistral", sliding_window=10), [10] * 4),
        (make_config("mistral", sliding_window=None), [64] * 4),
        (make_config("qwen2", sliding_window=10, use_sliding_window=False, max_window_layers=0), [64] * 4),
        (make_config("qwen2", sliding_window=10, use_sliding_window=True, max_window_layers=3), [64, 64, 64, 10]),
        (make_config("gemma2", head_dim=32, sliding_window=10), [10, 64, 10, 64]),
        (make_config("gemma3_text", head_dim=32, sliding_window=10, sliding_window_pattern=3), [10, 10, 64, 10]),
        (
            make_config("mistral", sliding_window=10, layer_types=["sliding_attention", *["full_attention"] * 3]),
            [10, 64, 64, 64],
        ),
    ],
)
def test_sliding_window_limits_the_kv_cache_of_its_layers(config, cached_tokens):
    assert plan_quickly(config, seq=64, phase="decode").memory.kv_cache_bytes == sum(cached_tokens) * 2 * 2 * 32 * 2


def make_compressed_config(weights, inputs=None):
    groups = {"group_0": {"targets": ["Linear"], "weights": weights, "input_activations": inputs}}
    return {"quant_method": "compressed-tensors", "config_groups": groups, "ignore": ["lm_head", "re:.*mlp.gate$"]}


@pytest.mark.parametrize(
    ("quantization", "options", "types", "bits"),
    [
        (None, {}, ("bf16", "bf16"), 16),
        (None, {"weight_dtype": "int4"}, ("bf16", "int4"), 4),
        (None, {"dtype": "int8"}, ("int8", "int8"), 8),
        ({"quant_method": "fp8"}, {}, ("bf16", "fp8"), 8),
        ({"quant_method": "fp8"}, {"weight_dtype": "float16"}, ("fp16", "fp16"), 16),
        ({"quant_method": "awq", "bits": 4, "group_size": 128}, {}, ("bf16", "int4"), 4 + 20 / 128),
        ({"quant_method": "gptq", "bits": 8, "group_size": -1}, {}, ("bf16", "int8"), 8),
        ({"load_in_4bit": True}, {}, ("bf16", "fp4"), 4.5),
        (
            make_compressed_config({"num_bits": 8, "type": "int"}, {"num_bits": 8, "type": "int"}),
            {},
            ("int8", "int8"),
            8,
        ),
        (make_compressed_config({"num_bits": 4, "type": "int", "group_size": 128}), {}, ("bf16", "int4"), 4.125),
        ({"quant_method": "aqlm"}, {"weight_dtype": "int8"}, ("bf16", "int8"), 8),
    ],
)
def test_dtype_options_override_the_quantization_config(quantization, options, types, bits):
    model_plan = plan_quickly(DENSE_CONFIG | {"quantization_config": quantization}, **options)
    assert (model_plan.dtype, model_plan.weight_dtype) == types
    assert model_plan.memory.weight_bytes == PROJECTION_PARAMETERS * bits / 8 + OTHER_PARAMETERS * 2


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (make_config("mamba"), "'mamba' is not supported"),
        (make_config("llama", architectures=["LlamaForSequenceClassification"]), "LlamaForSequenceClassification"),
        ({"architectures": ["BertModel"]}, "BertModel"),
        (make_config("llama", num_local_experts=8), "num_local_experts"),
        (MLA_CONFIG | {"index_topk": 2048}, "index_topk"),
        (make_config("qwen3", layer_types=["linear_attention"] * 4), "linear_attention"),
        (make_config("llama", vision_config=QWEN_TOWER), "vision_config"),
        (
            make_multimodal_config("qwen3_vl", QWEN_TOWER) | {"text_config": DENSE_CONFIG},
            "'llama' is not supported as the text model",
        ),
        (make_config("llama", quantization_config={"quant_method": "aqlm"}), "aqlm"),
        (make_config("llama", quantization_config={"quant_method": "gptq", "bits": 3}), "3 bits"),
        (make_config("llama", quantization_config={"quant_method": "fp8", "ignored_layers": ["o_proj"]}), "o_proj"),
        (make_config("llama", torch_dtype="float64"), "float64"),
        (make_config("llama", hidden_act="xielu"), "xielu"),
        (make_config("llama", hidden_size="256"), "hidden_size must be an integer"),
        (make_config("llama", num_hidden_layers=0), "num_hidden_layers"),
        (make_config("llama", num_key_value_heads=3), "num_key_value_heads must divide .*, got 3"),
        (MOE_CONFIG | {"num_experts_per_tok": 9}, "num_experts_per_tok must be at most .*, got 9"),
        (BLOCK_CONFIG | {"B_spt": 30}, "STDiT"),
        (BLOCK_CONFIG | {"Q": 12}, "Q, the bits per element, must be 8, 16 or 32, got 12"),
        (make_multimodal_config("qwen3_vl", QWEN_TOWER, hidden_size=None), "text_config.hidden_size is missing"),
    ],
)
def test_unsupported_config_raises_an_error_that_names_the_cause(config, message):
    with pytest.raises(InputError, match=message):
        plan_quickly(config)


@pytest.mark.parametrize("config", [MOE_CONFIG, MLA_CONFIG, GPT2_CONFIG, BLOCK_CONFIG])
def test_missing_key_raises_an_error_that_names_it(config):
    optional_keys = {"torch_dtype", "pad_token_id"}
    if config is MLA_CONFIG:
        optional_keys |= {"n_shared_experts", "num_key_value_heads"}
    for missing in config.keys() - optional_keys:
        with pytest.raises(InputError, match=f"the key {missing} is missing"):
            plan_quickly({name: value for name, value in config.items() if name != missing})
