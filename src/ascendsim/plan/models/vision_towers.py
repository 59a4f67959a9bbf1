"""The parameter counts of vision towers. A tower uses memory, but a plan is for text and does not run it."""

from collections.abc import Callable
from itertools import pairwise

from ascendsim.plan.config_reader import ConfigReader


def _count_linear_chain(*widths: int) -> int:
    """Count the parameters of consecutive linear layers with biases, from the first of `widths` to the last."""
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))


def _count_attention(width: int) -> int:
    return 4 * _count_linear_chain(width, width)


def _count_block(width: int, mlp_width: int) -> int:
    """Count the parameters of a transformer block with two LayerNorms and an ungated MLP."""
    return 4 * width + _count_attention(width) + _count_linear_chain(width, mlp_width, width)


def _get_qwen_patch_elements(config: ConfigReader, default_patch_size: int) -> int:
    channels = config.get_size("in_channels", 3) * config.get_size("temporal_patch_size", 2)
    return channels * config.get_size("patch_size", default_patch_size) ** 2


def _get_qwen_merged_width(config: ConfigReader, width: int) -> int:
    return width * config.get_size("spatial_merge_size", 2) ** 2


def _count_qwen2_tower(config: ConfigReader, text_width: int) -> int:
    width = config.get_size("embed_dim", 1280)
    merged_width = _get_qwen_merged_width(config, width)
    blocks = config.get_size("depth", 32) * _count_block(width, width * config.get_size("mlp_ratio", 4))
    embeddings = _get_qwen_patch_elements(config, 14) * width
    merger = 2 * width + _count_linear_chain(merged_width, merged_width, config.get_size("hidden_size", text_width))
    return embeddings + blocks + merger


def _count_qwen2_5_tower(config: ConfigReader, text_width: int) -> int:
    width = config.get_size("hidden_size")
    mlp_width = config.get_size("intermediate_size", 3420)
    gated_mlp = _count_linear_chain(width, mlp_width) + _count_linear_chain(width, mlp_width, width)
    block = 2 * width + _count_attention(width) + gated_mlp
    merged_width = _get_qwen_merged_width(config, width)
    merger = width + _count_linear_chain(merged_width, merged_width, config.get_size("out_hidden_size", text_width))
    return _get_qwen_patch_elements(config, 14) * width + config.get_size("depth", 32) * block + merger


def _count_qwen3_tower(config: ConfigReader, text_width: int) -> int:
    width = config.get_size("hidden_size")
    embeddings = _count_linear_chain(_get_qwen_patch_elements(config, 16), width)
    embeddings += config.get_size("num_position_embeddings", 2304) * width
    blocks = config.get_size("depth") * _count_block(width, config.get_size("intermediate_size"))
    merged_width = _get_qwen_merged_width(config, width)
    merger = _count_linear_chain(merged_width, merged_width, config.get_size("out_hidden_size", text_width))
    deepstack = config.with_defaults({"deepstack_visual_indexes": [8, 16, 24]}).get_list("deepstack_visual_indexes")
    return embeddings + blocks + 2 * width + merger + len(deepstack) * (2 * merged_width + merger)


def _count_gemma3_tower(config: ConfigReader, text_width: int) -> int:
    """Count the parameters of SigLIP and of the projection of its output."""
    width = config.get_size("hidden_size")
    block = _count_block(width, config.get_size("intermediate_size"))
    patch_size = config.get_size("patch_size", 16)
    embeddings = _count_linear_chain(config.get_size("num_channels", 3) * patch_size**2, width)
    embeddings += (config.get_size("image_size", 224) // patch_size) ** 2 * width
    pooling = block - width if config.get_flag("vision_use_head", True) else 0
    return embeddings + config.get_size("num_hidden_layers") * block + pooling + width * (3 + text_width)


# By model type: a function of the `vision_config` section and the hidden size of the language model.
PARAMETER_COUNTERS: dict[str, Callable[[ConfigReader, int], int]] = {
    "qwen2_vl": _count_qwen2_tower,
    "qwen2_5_vl": _count_qwen2_5_tower,
    "qwen3_vl": _count_qwen3_tower,
    "qwen3_vl_moe": _count_qwen3_tower,
    "gemma3": _count_gemma3_tower,
}
