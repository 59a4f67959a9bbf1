"""The model files of LLMPerf-for-TiledArch: a stack of Llama blocks, with that tool's operators, names and fusions."""

from typing import NamedTuple

from ascendsim.plan.config_reader import ConfigReader
from ascendsim.plan.models.stages import Stage, StageBuilder, Workload
from ascendsim.plan.operations import VectorOp

DTYPE_BY_BITS = {32: "fp32", 16: "fp16", 8: "int8"}
_IDENTIFYING_KEYS = ("L", "Q", "H'", "D_QKV", "N_A")


class Projection(NamedTuple):
    """The widths of a linear layer."""

    inputs: int
    outputs: int


class LlamaBlock(NamedTuple):
    """The sizes in a block file."""

    layer_count: int
    head_count: int
    head_width: int
    qkv: Projection  # each of the three
    output: Projection
    up: Projection  # the gate has the same widths
    down: Projection


def is_block_file(config: ConfigReader) -> bool:
    """Return whether `config` is a block file, and not a Hugging Face config."""
    is_hugging_face = "model_type" in config or "architectures" in config
    return not is_hugging_face and any(key in config for key in _IDENTIFYING_KEYS)


def read_dtype(config: ConfigReader) -> str:
    """Return the element type, which the key Q gives as a number of bits."""
    bits = config.get_size("Q")
    if bits not in DTYPE_BY_BITS:
        raise config.make_error(f"Q, the bits per element, must be 8, 16 or 32, got {bits}")
    return DTYPE_BY_BITS[bits]


def read_block(config: ConfigReader) -> LlamaBlock:
    """Read either format of block file: with the widths of each projection, or with one hidden size."""
    if "B_spt" in config:
        raise config.make_error("the architecture STDiT (video diffusion, with keys such as B_spt) is not supported")
    if any(key in config for key in ("D_QKV", "H_QKV", "N_A")):
        qkv, output, up, down = (
            Projection(config.get_size(f"D_{name}"), config.get_size(f"H_{name}")) for name in ("QKV", "O", "FU", "FD")
        )
        return LlamaBlock(config.get_size("L"), config.get_size("N_A"), config.get_size("H_A"), qkv, output, up, down)
    hidden_size = config.get_size("H")
    head_count = config.get_size("A")
    ffn_width = config.get_size("H'")
    if hidden_size % head_count:
        raise config.make_error(f"A, the head count, must divide H = {hidden_size}, got {head_count}")
    return LlamaBlock(
        config.get_size("L"),
        head_count,
        hidden_size // head_count,
        qkv=Projection(hidden_size, hidden_size),
        output=Projection(hidden_size, hidden_size),
        up=Projection(hidden_size, ffn_width),
        down=Projection(ffn_width, hidden_size),
    )


def build_stages(block: LlamaBlock, workload: Workload) -> list[Stage]:
    """Return the single stage of `block`, as one chip runs it for `workload`."""
    builder = StageBuilder(workload)
    heads = builder.get_shard_size(block.head_count, "the attention heads")
    ffn_width = builder.get_shard_size(block.up.outputs, "the FFN width")
    builder.add_vector_op("RMSNorm", "RMSNorm", block.qkv.inputs, parameters=block.qkv.inputs)
    builder.add_linear("QKV_fusion", block.qkv.inputs, 3 * builder.get_shard_size(block.qkv.outputs, "H_QKV"))
    attention = builder.add_attention(heads, heads, block.head_width, block.head_width)
    rope = VectorOp("RoPE", workload.tokens, 2 * heads * block.head_width, builder.dtype)
    builder.update_last_step(name="Flashatten", operation=attention._replace(causal_window=None), fused=rope)
    builder.add_linear("Linear", builder.get_shard_size(block.output.inputs, "D_O"), block.output.outputs)
    builder.add_collective("Linear", block.output.outputs)
    builder.add_vector_op("ResAdd", "add", block.output.outputs)
    builder.add_vector_op("RMSNorm2", "RMSNorm", block.up.inputs, parameters=block.up.inputs)
    builder.add_linear("FFNup&SiLU", block.up.inputs, ffn_width)
    builder.update_last_step(fused=VectorOp("SiLU", workload.tokens, ffn_width, builder.dtype))
    builder.add_linear("FFNgate", block.up.inputs, ffn_width)
    builder.add_vector_op("Hadamard", "multiply", ffn_width)
    builder.add_linear("FFNdown", builder.get_shard_size(block.down.inputs, "D_FD"), block.down.outputs)
    builder.add_collective("FFNdown", block.down.outputs)
    builder.add_vector_op("ResAdd2", "add", block.down.outputs)
    return [Stage("layer", block.layer_count, builder.steps)]
