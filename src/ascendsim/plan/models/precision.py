"""The types in which a model is stored and computed: from the user's options, or otherwise from the config."""

import re
from typing import NamedTuple

from ascendsim.plan.config_reader import ConfigReader
from ascendsim.plan.gemm_planner import DTYPE_ALIASES
from ascendsim.plan.operations import BITS
from ascendsim.support.errors import InputError

FLOATS = {name: DTYPE_ALIASES[name] for name in ("float32", "float16", "bfloat16")}
DTYPES = (*FLOATS.values(), "int8")
SCALE_BITS = 16
# The modules that a plan never quantizes, so that a config may exclude them without effect.
_UNQUANTIZED_MODULES = re.compile(
    r"lm_head|embed|wte|wpe|norm|router|gate\W*$|visual|vision|projector|e_score|eh_proj|shared_head"
)


class Precision(NamedTuple):
    """The element types of a model."""

    dtype: str  # of activations, the KV cache and unquantized weights
    matmul_dtype: str  # of the inputs of the layers' projections
    weight_dtype: str  # of the weights of those projections
    scale_bits: float = 0  # the storage for scales and zero points, per quantized weight
    experts_only: bool = False  # only the projections of experts are quantized


def choose_precision(stored_dtype: str, dtype: str | None, weight_dtype: str | None) -> Precision:
    """Apply the options `dtype` and `weight_dtype` to a model whose config has the type `stored_dtype`."""
    dtype, weight_dtype = (name and FLOATS.get(name, name) for name in (dtype, weight_dtype))
    for option, name, choices in ("dtype", dtype, DTYPES), ("weight_dtype", weight_dtype, tuple(BITS)):
        if name is not None and name not in choices:
            raise InputError(f"{option} must be one of {', '.join(choices)}, got {name!r}")
    dtype = dtype or (weight_dtype if weight_dtype in FLOATS.values() else None) or stored_dtype
    weight_dtype = weight_dtype or dtype
    if weight_dtype != dtype and BITS[weight_dtype] >= BITS[dtype]:
        raise InputError(f"weight_dtype must be equal to or narrower than dtype ({dtype}), got {weight_dtype}")
    return Precision(dtype if dtype in FLOATS.values() else stored_dtype, dtype, weight_dtype)


def read_stored_dtype(*sections: ConfigReader) -> str | None:
    """Return the first type that the `sections` of a config specify, if any."""
    for section in sections:
        for key in "dtype", "torch_dtype":
            name = section.get_string(key, "auto").removeprefix("torch.")
            if name == "auto":
                continue
            if name not in (*FLOATS, *FLOATS.values()):
                raise section.make_error(
                    f"{section.prefix}{key} must be one of {', '.join(FLOATS)}, got {name!r}; specify --dtype"
                )
            return FLOATS.get(name, name)
    return None


def _make_unsupported_error(config: ConfigReader, feature: str) -> InputError:
    return config.make_error(f"quantization_config: {feature} is not supported; specify --weight-dtype")


def _get_quantized_dtype(config: ConfigReader, bits: int, is_float: bool = False) -> str:
    if bits not in (4, 8):
        raise _make_unsupported_error(config, f"a weight of {bits} bits")
    return f"fp{bits}" if is_float else f"int{bits}"


def _get_scale_bits_per_weight(config: ConfigReader, bits_per_group: int) -> float:
    """Divide `bits_per_group` by the config's group size. Scales per channel or per tensor are not counted."""
    group_size = config.get_size("group_size", -1, minimum=-1)
    return bits_per_group / group_size if group_size > 0 else 0


def _read_compressed_tensors(config: ConfigReader, dtype: str) -> Precision:
    """Read a compressed-tensors config, all of whose groups must have the same scheme."""
    groups = config.get_section("config_groups")
    schemes = set()
    for group in map(groups.get_section, groups.values):
        targets = group.get_list("targets")
        if targets not in ([], ["Linear"]):
            raise _make_unsupported_error(config, f"the target {targets[0]!r}")
        weights = group.get_section("weights")
        bits = weights.get_size("num_bits")
        weight_dtype = _get_quantized_dtype(config, bits, is_float=weights.get_string("type", "int") == "float")
        inputs = group.get_section("input_activations").values if "input_activations" in group else {}
        has_int8_inputs = inputs.get("num_bits") == 8 and inputs.get("type", "int") == "int"
        scale_bits = _get_scale_bits_per_weight(weights, SCALE_BITS)
        schemes.add(Precision(dtype, "int8" if has_int8_inputs else dtype, weight_dtype, scale_bits))
    if len(schemes) != 1:
        raise _make_unsupported_error(config, f"a combination of {len(schemes)} schemes")
    return schemes.pop()


def read_quantization_config(config: ConfigReader, dtype: str) -> Precision:
    """Read the `quantization_config` section of a model whose unquantized type is `dtype`."""
    is_bitsandbytes = config.get_flag("load_in_4bit") or config.get_flag("load_in_8bit")
    method = config.get_string("quant_method", "bitsandbytes" if is_bitsandbytes else "none").lower()
    if method == "mxfp4":
        return Precision(dtype, dtype, "fp4", scale_bits=8 / 32, experts_only=True)
    for key in "modules_to_not_convert", "ignore", "ignored_layers", "llm_int8_skip_modules":
        if excluded := [module for module in config.get_list(key) if not _UNQUANTIZED_MODULES.search(str(module))]:
            raise _make_unsupported_error(config, f"excluding {excluded[0]!r} from quantization")
    for key in "dynamic", "lm_head", "kv_cache_scheme", "modules_in_block_to_quantize":
        if config.values.get(key):
            raise _make_unsupported_error(config, key)
    match method:
        case "fp8" | "fbgemm_fp8":
            return Precision(dtype, dtype, "fp8")
        case "gptq" | "awq":
            bits = config.get_size("w_bit" if "w_bit" in config else "bits")
            weight_dtype = _get_quantized_dtype(config, bits)
            return Precision(dtype, dtype, weight_dtype, _get_scale_bits_per_weight(config, SCALE_BITS + bits))
        case "bitsandbytes" if config.get_flag("load_in_4bit"):
            bits_per_group = 8 if config.get_flag("bnb_4bit_use_double_quant") else 32
            return Precision(dtype, dtype, "fp4", scale_bits=bits_per_group / 64)
        case "bitsandbytes":
            return Precision(dtype, "int8", "int8")
        case "compressed-tensors":
            return _read_compressed_tensors(config, dtype)
    raise _make_unsupported_error(config, f"the method {method!r}")
