"""The conversion that Fixpipe applies to each accumulator: ReLU, then a cast or quantization."""

from ascendsim.engine.codegen.element_math import ZERO, encode_bfloat16, encode_half, to_float32
from ascendsim.engine.codegen.quantization_word import get_offset, get_scale, get_shift, has_shift, saturate_to_byte
from ascendsim.isa.cube import FRACTAL_ROWS, FixpipeRecord
from ascendsim.isa.dtypes import DType
from ascendsim.isa.enums import QuantMode_t
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import (
    float_from_bits,
    float_from_int32,
    int32_from_float,
    load64,
    make_load_function,
    make_store_function,
    rint,
)

# the range before the offset is added
MIN_QUANTIZED = to_float32(-256.0)
MAX_QUANTIZED = to_float32(255.0)
MIN_HALF = to_float32(-65504.0)
MAX_HALF = to_float32(65504.0)
MIN_INT32 = -(1 << 31)
_load_int32 = make_load_function(32, True, True)
_store8 = make_store_function(8, True)
_store16 = make_store_function(16, True)
_store32 = make_store_function(32, True)


@always_inline
def _apply_scale(bits: int, word: int, is_integer: bool) -> float:
    if is_integer and has_shift(word):
        bits = max(-32768, min(bits >> get_shift(word), 32767))
    return (float_from_int32(bits) if is_integer else float_from_bits(bits)) * get_scale(word)


@always_inline
def _clamp_float(value: float, low: float, high: float) -> float:
    """Clamp `value` to [`low`, `high`]. NaN becomes zero."""
    return low if value < low else high if value > high else value if value == value else ZERO


@always_inline
def _quantize_to_byte(value: float, word: int) -> int:
    rounded = int32_from_float(rint(_clamp_float(value, MIN_QUANTIZED, MAX_QUANTIZED)))
    return saturate_to_byte(rounded + get_offset(word), word)


@exported
def convert_panel(record: FixpipeRecord, destination: int, accumulators: int, scales: int) -> None:
    """Convert a panel of 16 columns. `scales` is the address of one quantization word per column."""
    count = record.rows * FRACTAL_ROWS
    is_integer = record.src0.dtype == DType.INT32
    lower_bound = 0 if record.relu else MIN_INT32  # the bits of a negative float are also a negative integer
    if record.mode == QuantMode_t.NoQuant:
        for index in range(count):
            _store32(destination, index, max(_load_int32(accumulators, index), lower_bound))
    elif record.mode == QuantMode_t.F322F16:
        for index in range(count):
            _store16(
                destination, index, encode_half(float_from_bits(max(_load_int32(accumulators, index), lower_bound)))
            )
    elif record.mode == QuantMode_t.F322BF16:
        for index in range(count):
            _store16(
                destination, index, encode_bfloat16(float_from_bits(max(_load_int32(accumulators, index), lower_bound)))
            )
    else:
        for index in range(count):
            word = load64(scales, index & (FRACTAL_ROWS - 1))
            value = _apply_scale(max(_load_int32(accumulators, index), lower_bound), word, is_integer)
            if record.dst.dtype == DType.FLOAT16:
                _store16(destination, index, encode_half(_clamp_float(value, MIN_HALF, MAX_HALF)))
            else:
                _store8(destination, index, _quantize_to_byte(value, word))
