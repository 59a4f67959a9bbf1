"""Small model configs and chip parameters for the planner's tests."""

DENSE_CONFIG = {
    "model_type": "llama",
    "hidden_size": 256,
    "intermediate_size": 640,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "num_hidden_layers": 4,
    "vocab_size": 1001,
    "torch_dtype": "bfloat16",
    "pad_token_id": 0,
}
ROUTING_KEYS = {"num_experts_per_tok": 2, "moe_intermediate_size": 96}
SHARED_EXPERT_KEYS = ROUTING_KEYS | {"n_routed_experts": 8, "n_shared_experts": 2, "first_k_dense_replace": 1}
LATENT_KEYS = SHARED_EXPERT_KEYS | {
    "q_lora_rank": 96,
    "kv_lora_rank": 64,
    "qk_nope_head_dim": 32,
    "qk_rope_head_dim": 16,
    "v_head_dim": 48,
}
QWEN_TOWER = {"hidden_size": 64, "intermediate_size": 72, "depth": 3, "num_heads": 4, "out_hidden_size": 256}
SIGLIP_TOWER = {"hidden_size": 64, "intermediate_size": 72, "num_hidden_layers": 2, "num_attention_heads": 4}


def make_config(model_type, **changes):
    """Return the sizes of `DENSE_CONFIG` for `model_type`, with `changes` applied."""
    return DENSE_CONFIG | {"model_type": model_type} | changes


def make_multimodal_config(model_type, tower, **changes):
    """Return a config with a `text_config` section, to which `changes` apply, and the vision config `tower`."""
    return {
        "model_type": model_type,
        "text_config": make_config(f"{model_type}_text", **changes),
        "vision_config": tower,
    }


MOE_CONFIG = make_config("mixtral", num_local_experts=8, num_experts_per_tok=2)
MLA_CONFIG = make_config("deepseek_v3", **LATENT_KEYS)
GPT2_CONFIG = {"model_type": "gpt2", "n_embd": 96, "n_head": 4, "n_layer": 3, "n_positions": 77, "vocab_size": 999}
BLOCK_CONFIG = {"B": 2, "S": 512, "H": 1024, "A": 8, "L": 3, "H'": 2048, "Q": 16}
TILED_CHIP = {
    "TILE_NUM": 8,
    "SRAM(MB)": 2,
    "NOC_BW(GB/s)": 64,
    "DRAM_BW(GB/s)": 200,
    "DRAM_LATENCY(us)": 0.2,
    "GEMM(TFLOPS)": 2,
    "VECTOR(TOPS)": 0.125,
    "HOP_LATENCY(us)": 0.02,
}

# The peak rates of an Ascend910B1.
CUBE_FLOPS_PER_US = 24 * 2 * 16**3 * 1850
HBM_BYTES_PER_US = 1.6e6
