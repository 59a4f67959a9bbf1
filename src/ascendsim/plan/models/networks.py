"""One description of a model, read from either a Hugging Face config or a block file."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ascendsim.plan.config_reader import ConfigReader
from ascendsim.plan.models import block_files, decoder_graph
from ascendsim.plan.models.decoder_config import get_text_config, read_decoder
from ascendsim.plan.models.families import identify_model_type
from ascendsim.plan.models.precision import (
    FLOATS,
    Precision,
    choose_precision,
    read_quantization_config,
    read_stored_dtype,
)
from ascendsim.plan.models.stages import Stage, Workload

DEFAULT_SEQ = 1024
DEFAULT_DTYPE = "bf16"


class Network(NamedTuple):
    """The properties of a model that the planner uses."""

    architecture: str
    build_stages: Callable[[Workload], list[Stage]]
    precision: Precision
    query_heads: int
    default_batch: int
    default_seq: int
    assumptions: dict[str, str]
    notes: list[str]
    max_positions: int = 0  # 0 if there is no limit
    vision_parameters: int = 0


def _read_block_network(config: ConfigReader, dtype: str | None, weight_dtype: str | None) -> Network:
    block = block_files.read_block(config)
    assumption = "Layers only, with no embedding or LM head. Attention has no causal mask, and includes RoPE."
    return Network(
        "Llama block",
        partial(block_files.build_stages, block),
        choose_precision(block_files.read_dtype(config), dtype, weight_dtype),
        block.head_count,
        default_batch=config.get_size("B"),
        default_seq=config.get_size("S"),
        assumptions={"Model": assumption},
        notes=[],
    )


def _resolve_precision(
    sections: list[ConfigReader], dtype: str | None, weight_dtype: str | None, notes: list[str]
) -> Precision:
    """Return the precision from the options and the config's `sections`, and append any warning to `notes`.

    Either of `dtype` and `weight_dtype` overrides the config's quantization.
    """
    if {dtype, weight_dtype} & {*FLOATS, *FLOATS.values()}:  # a floating-point option also replaces the config's type
        return choose_precision(DEFAULT_DTYPE, dtype, weight_dtype)
    stored_dtype = read_stored_dtype(*sections)
    if not stored_dtype:
        notes.append(f"The config has no dtype, so {DEFAULT_DTYPE} is assumed. Use --dtype to specify another.")
        stored_dtype = DEFAULT_DTYPE
    if dtype is None and weight_dtype is None:
        for section in sections:
            for key in "quantization_config", "compression_config":
                if section.values.get(key):
                    return read_quantization_config(section.get_section(key), stored_dtype)
            for key in "quantize", "quantization":
                if value := section.values.get(key):
                    raise section.make_error(f"{key} = {value!r} is not supported; specify --dtype or --weight-dtype")
    return choose_precision(stored_dtype, dtype, weight_dtype)


def _read_decoder_network(config: ConfigReader, dtype: str | None, weight_dtype: str | None) -> Network:
    model_type = identify_model_type(config)
    decoder = read_decoder(config, model_type)
    notes: list[str] = []
    precision = _resolve_precision([config, get_text_config(config, model_type)], dtype, weight_dtype, notes)
    assumptions = {
        "Model": "Attention is causal. Logits are computed only for the last token of each sequence. Sampling is not "
        "counted."
    }
    if any(layer.experts for layer in decoder.layer_counts):
        assumptions["Experts"] = (
            "Tokens are routed uniformly at random. Each chip holds a slice of every expert, and reads only the "
            "experts that receive a token."
        )
    if any(layer.window for layer in decoder.layer_counts):
        assumptions["Windows"] = "A layer with a sliding window caches only the tokens in the window."
    if decoder.vision_parameters:
        notes.append(
            f"The vision tower's {decoder.vision_parameters:,} parameters are counted, and replicated on each chip. "
            "The times are for text only: the tower is not run."
        )
    if decoder.mtp_layer_count:
        notes.append(f"The layers of num_nextn_predict_layers ({decoder.mtp_layer_count}) are neither counted nor run.")
    return Network(
        model_type,
        partial(decoder_graph.build_stages, decoder),
        precision,
        decoder.heads.query_heads,
        default_batch=1,
        default_seq=min(DEFAULT_SEQ, decoder.max_positions or DEFAULT_SEQ),
        assumptions=assumptions,
        notes=notes,
        max_positions=decoder.max_positions,
        vision_parameters=decoder.vision_parameters,
    )


def read_network(config: ConfigReader, dtype: str | None, weight_dtype: str | None) -> Network:
    """Read the model that `config` describes. `dtype` and `weight_dtype`, unless None, override its types."""
    if block_files.is_block_file(config):
        return _read_block_network(config, dtype, weight_dtype)
    return _read_decoder_network(config, dtype, weight_dtype)
