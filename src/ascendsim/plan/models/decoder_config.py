"""Reads a Hugging Face config into a description of its decoder."""

from collections import Counter
from typing import NamedTuple

from ascendsim.plan.config_reader import ConfigReader
from ascendsim.plan.models.families import FAMILIES, Family, Trait
from ascendsim.plan.models.vision_towers import PARAMETER_COUNTERS

MAX_LAYER_COUNT = 100_000
EXPERT_COUNT_KEYS = ("n_routed_experts", "num_experts", "num_local_experts")
# Keys that add components which no supported family has.
UNSUPPORTED_KEYS = (
    "index_topk", "block_configs", "hybrid_override_pattern", "add_cross_attention", "cross_attention_layers",
    "is_encoder_decoder", "use_bidirectional_attention", "audio_config", "num_shared_experts", "moe_num_experts",
)  # fmt: skip
_ACTIVATION_BY_SUBSTRING = {"silu": "SiLU", "swish": "SiLU", "gelu": "GELU", "relu": "ReLU"}


class Heads(NamedTuple):
    """Multi-head or grouped-query attention."""

    query_heads: int
    kv_heads: int
    width: int
    qkv_bias: bool
    output_bias: bool
    qk_norm: bool
    soft_cap: bool


class LatentHeads(NamedTuple):
    """Multi-head latent attention."""

    query_heads: int
    query_rank: int  # 0 if the queries are not compressed
    kv_rank: int
    nope_width: int  # the part of a key without rotary position embedding
    rope_width: int
    value_width: int
    bias: bool


class Experts(NamedTuple):
    """A mixture of experts."""

    total: int
    per_token: int
    width: int
    shared_width: int = 0  # of all the shared experts together
    has_shared_gate: bool = False


class Layer(NamedTuple):
    """The properties in which the layers of one decoder can differ."""

    window: int | None  # of sliding-window attention
    experts: Experts | None
    mlp_width: int  # 0 if the layer has experts


class Decoder(NamedTuple):
    """A decoder-only transformer."""

    family: Family
    hidden_size: int
    vocabulary_size: int
    max_positions: int  # 0 if the config has no limit
    has_tied_embeddings: bool
    heads: Heads | LatentHeads
    layer_counts: dict[Layer, int]
    activation: str  # a key of VECTOR_OP_SPECS
    mlp_bias: bool
    logit_soft_cap: bool
    vision_parameters: int
    mtp_layer_count: int  # the additional layers for multi-token prediction


class _DecoderReader:
    """Reads the config of a language model with the defaults and key names of its family."""

    def __init__(self, text_config: ConfigReader, family: Family) -> None:
        self.family = family
        self.config = text_config.with_defaults(family.defaults)
        # For the few keys that consult this set, null disables a feature instead of selecting the default.
        self._null_keys = {key for key, value in text_config.values.items() if value is None}

    def resolve_key(self, key: str) -> str:
        """Return the family's alias for `key`, unless the config has only the standard name."""
        alias = self.family.aliases.get(key, key)
        return key if alias not in self.config and key in self.config else alias

    def get_size(self, key: str, default: int | None = None) -> int:
        """Return a positive integer. `default` applies only if `key` is null, or is optional in this family."""
        is_optional = key in self.family.optional_keys or key in self._null_keys
        return self.config.get_size(self.resolve_key(key), default if is_optional else None)

    def get_required_count(self, key: str) -> int:
        """Return a non-negative integer. `key` must be present, and null means 0."""
        return 0 if key in self._null_keys else self.config.get_size(key, minimum=0)

    def has_trait(self, trait: Trait) -> bool:
        """Return the value of `trait` for this model."""
        return self.config.get_flag(trait) if isinstance(trait, str) else trait

    def reject_unsupported_keys(self) -> None:
        """Raise `InputError` if the config enables a component that its family does not have."""
        family = self.family
        keys = list(UNSUPPORTED_KEYS)
        if family.experts == "none":
            keys += EXPERT_COUNT_KEYS
        if family.experts != "after dense":
            keys.append("n_shared_experts")
        if not family.gated_shared_expert:
            keys.append("shared_expert_intermediate_size")
        keys.append("mlp_bias" if family.latent else "kv_lora_rank")
        for key in keys:
            if self.config.values.get(key):
                raise self.config.make_error(f"{self.config.prefix}{key} is not supported for {family.architecture}")

    def read_heads(self, hidden_size: int) -> Heads | LatentHeads:
        """Return the description of the attention heads."""
        config = self.config
        family = self.family
        query_heads = self.get_size("num_attention_heads")
        if family.latent:
            return LatentHeads(
                query_heads,
                kv_rank=config.get_size("kv_lora_rank"),
                nope_width=config.get_size("qk_nope_head_dim"),
                rope_width=config.get_size("qk_rope_head_dim"),
                value_width=config.get_size("v_head_dim"),
                query_rank=self.get_required_count("q_lora_rank"),
                bias=self.has_trait(family.qkv_bias),
            )
        kv_heads = self.get_size("num_key_value_heads", query_heads)
        if query_heads % kv_heads:
            raise config.make_error(
                f"num_key_value_heads must divide the {query_heads} attention heads, got {kv_heads}"
            )
        if "head_dim" not in config and hidden_size % query_heads:
            raise config.make_error(
                f"the key {config.prefix}head_dim is missing, and {query_heads} heads do not divide the hidden size "
                f"{hidden_size}"
            )
        return Heads(
            query_heads,
            kv_heads,
            qkv_bias=self.has_trait(family.qkv_bias),
            output_bias=self.has_trait(family.output_bias),
            width=config.get_size("head_dim", hidden_size // query_heads),
            qk_norm=self.has_trait(family.qk_norm),
            soft_cap="attn_logit_softcapping" in config,
        )

    def _find_sliding_layers(self, layer_count: int) -> list[bool]:
        """Return whether each layer uses sliding-window attention."""
        config = self.config
        rule = self.family.windows
        layer_types = config.get_list("layer_types")
        supported = ("full_attention",) if rule == "none" else ("full_attention", "sliding_attention")
        if unsupported := [layer_type for layer_type in layer_types if layer_type not in supported]:
            raise config.make_error(
                f"the layer type {unsupported[0]!r} is not supported for {self.family.architecture}"
            )
        if rule == "none" or (rule in ("late", "switched", "listed") and not config.get_flag("use_sliding_window")):
            return [False] * layer_count
        if layer_types:
            if len(layer_types) != layer_count:
                raise config.make_error(f"layer_types must have {layer_count} entries, got {len(layer_types)}")
            return [layer_type == "sliding_attention" for layer_type in layer_types]
        if rule == "listed":
            raise config.make_error("the key layer_types is missing, and use_sliding_window requires it")
        if rule == "periodic":
            period = config.get_size("sliding_window_pattern")
            return [(index + 1) % period > 0 for index in range(layer_count)]
        first_index = config.get_count("max_window_layers") if rule == "late" else 0
        return [index >= first_index for index in range(layer_count)]

    def read_windows(self, layer_count: int) -> list[int | None]:
        """Return the sliding window of each layer, or None for a layer with full attention."""
        sliding_layers = self._find_sliding_layers(layer_count)
        has_window = any(sliding_layers) and "sliding_window" not in self._null_keys
        window = self.config.get_count("sliding_window") if has_window else 0
        return [window if is_sliding and window else None for is_sliding in sliding_layers]

    def read_experts(self, layer_count: int) -> list[Experts | None]:
        """Return the experts of each layer, or None for a dense layer."""
        config = self.config
        rule = self.family.experts
        if rule == "none":
            return [None] * layer_count
        family_key = {"after dense": "n_routed_experts", "stepped": "num_experts", "all": "num_local_experts"}[rule]
        count_key = next((key for key in (family_key, *EXPERT_COUNT_KEYS) if key in config), family_key)
        total = config.get_size(count_key) if rule == "all" else self.get_required_count(count_key)
        if not total:
            return [None] * layer_count
        per_token = config.get_size("num_experts_per_tok")
        if per_token > total:
            raise config.make_error(f"num_experts_per_tok must be at most {count_key} = {total}, got {per_token}")
        if rule == "all":
            return [Experts(total, per_token, config.get_size("intermediate_size"))] * layer_count
        width = config.get_size("moe_intermediate_size")
        if rule == "after dense":
            experts = Experts(total, per_token, width, width * self.get_required_count("n_shared_experts"))
            first_index = self.get_required_count("first_k_dense_replace")
            period = config.get_size("moe_layer_freq", 1)
            return [experts if index >= first_index and index % period == 0 else None for index in range(layer_count)]
        has_shared = self.family.gated_shared_expert
        shared_width = self.get_required_count("shared_expert_intermediate_size") if has_shared else 0
        experts = Experts(total, per_token, width, shared_width, has_shared)
        dense = config.get_list("mlp_only_layers")
        period = config.get_size("decoder_sparse_step", 1)
        return [experts if index not in dense and (index + 1) % period == 0 else None for index in range(layer_count)]

    def count_layers(self, hidden_size: int) -> dict[Layer, int]:
        """Return each distinct layer and its number of occurrences."""
        layer_count = self.config.get_size(self.resolve_key("num_hidden_layers"), maximum=MAX_LAYER_COUNT)
        default_width = None if self.family.gated else 4 * hidden_size
        layers = (
            Layer(window, experts, 0 if experts else self.get_size("intermediate_size", default_width))
            for window, experts in zip(self.read_windows(layer_count), self.read_experts(layer_count), strict=True)
        )
        return dict(Counter(layers))

    def read_activation(self) -> str:
        """Return the key in `VECTOR_OP_SPECS` of the MLP's activation."""
        key = self.resolve_key("hidden_act")
        name = self.config.get_string(key, "silu")
        for substring, activation in _ACTIVATION_BY_SUBSTRING.items():
            if substring in name and name != "prelu":
                return f"gated {activation}" if self.family.gated else activation
        raise self.config.make_error(f"{key} must be a variant of silu, gelu or relu, got {name!r}")


def get_text_config(config: ConfigReader, model_type: str) -> ConfigReader:
    """Return the part of `config` that describes the language model."""
    if "text_config" not in config or model_type not in PARAMETER_COUNTERS:
        return config
    text_config = config.get_section("text_config")
    text_type = text_config.get_string("model_type", model_type)
    if text_type.removesuffix("_text") != model_type:
        raise config.make_error(f"the architecture {text_type!r} is not supported as the text model of {model_type}")
    return text_config


def read_decoder(config: ConfigReader, model_type: str) -> Decoder:
    """Read `config`, whose family is `FAMILIES[model_type]`."""
    family = FAMILIES[model_type]
    count_tower_parameters = PARAMETER_COUNTERS.get(model_type)
    for key in ("text_config", "vision_config"):
        if config.values.get(key) and not count_tower_parameters:
            raise config.make_error(f"{key} is not supported for {family.architecture}")
    if model_type == "gemma3":
        config.get_section("text_config")  # every size has a default, so no later check detects its absence
    reader = _DecoderReader(get_text_config(config, model_type), family)
    reader.reject_unsupported_keys()
    text = reader.config
    hidden_size = reader.get_size("hidden_size")
    layer_counts = reader.count_layers(hidden_size)
    is_tied = text.get_flag("tie_word_embeddings")
    if not (is_tied and model_type.startswith("qwen2")):  # in Qwen2-VL, either level of the config can tie them
        is_tied = config.get_flag("tie_word_embeddings", is_tied)
    positions_key = reader.resolve_key("max_position_embeddings")
    return Decoder(
        family,
        hidden_size,
        vocabulary_size=text.get_size("vocab_size"),
        max_positions=text.get_size(positions_key) if family.learned_positions else text.get_count(positions_key),
        has_tied_embeddings=is_tied,
        heads=reader.read_heads(hidden_size),
        layer_counts=layer_counts,
        activation=reader.read_activation(),
        mlp_bias=reader.has_trait(family.mlp_bias),
        logit_soft_cap="final_logit_softcapping" in text,
        vision_parameters=(
            count_tower_parameters(config.get_section("vision_config"), hidden_size) if count_tower_parameters else 0
        ),
        mtp_layer_count=text.get_count("num_nextn_predict_layers"),
    )
