"""The supported Hugging Face architectures, and the properties that their configs do not state."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from ascendsim.plan.config_reader import ConfigReader

type Trait = bool | str  # a constant for the family, or the config key that holds the value


class Family(NamedTuple):
    """The structure that all the models of one `model_type` share.

    `defaults` are those of `transformers`, except for sizes that it takes from one particular model.
    """

    architecture: str
    defaults: Mapping[str, Any] = {}
    optional_keys: tuple[str, ...] = ()  # derived from other sizes if absent; other families require them
    aliases: Mapping[str, str] = {}  # from the standard name of a key to the family's name
    qkv_bias: Trait = "attention_bias"
    output_bias: Trait = "attention_bias"
    mlp_bias: Trait = False
    router_bias: bool = False
    qk_norm: Trait = False
    qk_norm_spans_heads: bool = False
    output_norms: bool = False  # attention and the MLP each have a norm on their output, as well as on their input
    layer_norm: bool = False  # LayerNorm with a bias replaces RMSNorm
    gated: bool = True  # the MLP has a gate projection
    gated_shared_expert: bool = False
    learned_positions: bool = False  # a position embedding replaces RoPE
    sinks: bool = False  # each head has a learned attention sink
    latent: bool = False  # multi-head latent attention
    # The layers with a sliding window, unless `layer_types` lists them. "periodic": all except every
    # `sliding_window_pattern`-th. The others require `use_sliding_window`: "late": those from `max_window_layers`;
    # "switched": all; "listed": `layer_types` is mandatory.
    windows: Literal["none", "all", "periodic", "late", "switched", "listed"] = "none"
    # The layers with experts. "stepped": every `decoder_sparse_step`-th; "after dense": those from
    # `first_k_dense_replace`.
    experts: Literal["none", "all", "stepped", "after dense"] = "none"


_KV = ("num_key_value_heads",)
_TIED = {"tie_word_embeddings": True}
_GEMMA = _TIED | {"head_dim": 256, "hidden_act": "gelu", "hidden_activation": "gelu"}
_GEMMA2 = _GEMMA | {"sliding_window": 4096, "sliding_window_pattern": 2}
# Gemma 3's published configs omit every value that equals its default.
_GEMMA3_SIZES = {"vocab_size": 262208, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26}
_GEMMA3 = _GEMMA2 | _GEMMA3_SIZES | {"sliding_window_pattern": 6, "num_attention_heads": 8, "num_key_value_heads": 4}
_GEMMA_KEYS = {"hidden_act": "hidden_activation"}
_QWEN = {"sliding_window": 4096, "max_window_layers": 28}
_GLM = {"attention_bias": True, "head_dim": 128}
_GPT2_KEYS = {
    "hidden_size": "n_embd",
    "num_attention_heads": "n_head",
    "num_hidden_layers": "n_layer",
    "intermediate_size": "n_inner",
    "max_position_embeddings": "n_positions",
    "hidden_act": "activation_function",
}

_NO_BIAS = Family("", qkv_bias=False, output_bias=False)
_LLAMA = Family("LlamaForCausalLM", optional_keys=_KV, mlp_bias="mlp_bias")
_QWEN2 = Family("Qwen2ForCausalLM", _QWEN, qkv_bias=True, output_bias=False, windows="late")
_QWEN3 = Family("Qwen3ForCausalLM", _QWEN | {"head_dim": 128}, qk_norm=True, windows="late")
_QWEN3_MOE = Family("Qwen3MoeForCausalLM", _QWEN, qk_norm=True, windows="switched", experts="stepped")
_DEEPSEEK = Family("DeepseekV3ForCausalLM", {"n_shared_experts": 1}, latent=True, experts="after dense")
_OLMO = Family("Olmo2ForCausalLM", optional_keys=_KV, qk_norm=True, qk_norm_spans_heads=True)
_UNGATED = Family("", qkv_bias=True, output_bias=True, mlp_bias=True, layer_norm=True, gated=False)

FAMILIES = {
    "llama": _LLAMA,
    "granite": _LLAMA._replace(architecture="GraniteForCausalLM"),
    "mistral": _NO_BIAS._replace(architecture="MistralForCausalLM", defaults={"sliding_window": 4096}, windows="all"),
    "mixtral": _NO_BIAS._replace(architecture="MixtralForCausalLM", windows="all", experts="all"),
    "phi3": _NO_BIAS._replace(architecture="Phi3ForCausalLM", optional_keys=_KV, windows="all"),
    "qwen2": _QWEN2,
    "qwen2_moe": _QWEN2._replace(
        architecture="Qwen2MoeForCausalLM",
        defaults={"qkv_bias": True},
        qkv_bias="qkv_bias",
        windows="listed",
        gated_shared_expert=True,
        experts="stepped",
    ),
    "qwen3": _QWEN3,
    "qwen3_moe": _QWEN3_MOE,
    "gemma": Family("GemmaForCausalLM", _GEMMA),
    "gemma2": Family("Gemma2ForCausalLM", _GEMMA2, aliases=_GEMMA_KEYS, output_norms=True, windows="periodic"),
    "gemma3_text": Family(
        "Gemma3ForCausalLM", _GEMMA3, aliases=_GEMMA_KEYS, qk_norm=True, output_norms=True, windows="periodic"
    ),
    "deepseek_v2": _DEEPSEEK._replace(architecture="DeepseekV2ForCausalLM", defaults={}),
    "deepseek_v3": _DEEPSEEK,
    "kimi_k2": _DEEPSEEK,
    "glm": Family("GlmForCausalLM", _GLM, output_bias=False),
    "glm4": Family("Glm4ForCausalLM", _GLM, output_bias=False, output_norms=True),
    "glm4_moe": Family(
        "Glm4MoeForCausalLM", {"n_shared_experts": 1}, output_bias=False, qk_norm="use_qk_norm", experts="after dense"
    ),
    "olmo2": _OLMO,
    "olmoe": _OLMO._replace(architecture="OlmoeForCausalLM", experts="all"),
    "gpt_oss": Family(
        "GptOssForCausalLM",
        {"attention_bias": True, "head_dim": 64, "sliding_window": 128, "sliding_window_pattern": 2},
        mlp_bias=True,
        sinks=True,
        router_bias=True,
        windows="periodic",
        experts="all",
    ),
    "gpt2": _UNGATED._replace(
        architecture="GPT2LMHeadModel",
        defaults=_TIED | {"activation_function": "gelu"},
        optional_keys=(*_KV, "intermediate_size"),
        aliases=_GPT2_KEYS,
        learned_positions=True,
    ),
    "starcoder2": _UNGATED._replace(
        architecture="Starcoder2ForCausalLM",
        defaults=_TIED | {"use_bias": True, "hidden_act": "gelu"},
        qkv_bias="use_bias",
        output_bias="use_bias",
        mlp_bias="use_bias",
        windows="all",
    ),
    # With a vision tower.
    "qwen2_vl": _QWEN2._replace(architecture="Qwen2VLForConditionalGeneration"),
    "qwen2_5_vl": _QWEN2._replace(architecture="Qwen2_5_VLForConditionalGeneration"),
    "qwen3_vl": _QWEN3._replace(architecture="Qwen3VLForConditionalGeneration", windows="none"),
    "qwen3_vl_moe": _QWEN3_MOE._replace(architecture="Qwen3VLMoeForConditionalGeneration", windows="none"),
}
FAMILIES["gemma3"] = FAMILIES["gemma3_text"]._replace(architecture="Gemma3ForConditionalGeneration")


def identify_model_type(config: ConfigReader) -> str:
    """Return the key of `FAMILIES` for `config`. If it has both `model_type` and `architectures`, they must agree."""
    class_names = [str(name) for name in config.get_list("architectures")]
    type_by_class = {family.architecture.lower(): model_type for model_type, family in reversed(FAMILIES.items())}
    default_type = type_by_class.get(class_names[0].lower(), class_names[0]) if class_names else None
    model_type = config.get_string("model_type", default_type)
    if model_type not in FAMILIES:
        description = repr(model_type) + "".join(f" ({name})" for name in class_names if name != model_type)
        raise config.make_error(
            f"the architecture {description} is not supported; model_type must be one of {', '.join(sorted(FAMILIES))}"
        )
    expected = FAMILIES[model_type].architecture
    for name in class_names:
        if name.lower() != expected.lower():
            raise config.make_error(f"architectures must be {expected} for the model type {model_type}, got {name!r}")
    return model_type
