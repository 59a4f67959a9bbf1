"""Creates the functions that decode an element's bits to a value, and encode a value with a rounding mode.

Floats of every width are computed as float32. For the basic operations, a second rounding to 16 bits gives the
correctly rounded result, because float32 has more than twice as many digits.
"""

from collections.abc import Callable
from typing import Any

from ascendsim.engine.codegen.element_math import (
    TWO_TO_23,
    ZERO,
    decode_bfloat16,
    decode_half,
    encode_bfloat16,
    encode_half,
    to_float32,
)
from ascendsim.isa.dtypes import BF16, F16, F32, I64, DType
from ascendsim.isa.enums import RoundMode, Saturation
from ascendsim.jit.attributes import always_inline
from ascendsim.jit.primitives import (
    bits_of_float,
    ceil,
    fabs,
    float_from_bits,
    float_from_int32,
    float_from_int64,
    floor,
    int32_from_float,
    int64_from_float,
    rint,
    round_away,
    trunc,
)

NEAREST_MODES = (RoundMode.CAST_NONE, RoundMode.CAST_RINT)
ROUNDING_FUNCTIONS = (rint, rint, floor, ceil, round_away, trunc)  # indexed by RoundMode
TWO_TO_63 = to_float32(2.0**63)
_DECODERS = {F16: decode_half, BF16: decode_bfloat16, F32: float_from_bits}
_ENCODERS = {F16: encode_half, BF16: encode_bfloat16, F32: bits_of_float}
_MAX_FINITE = {F16: 65504.0, BF16: 3.3895313892515355e38}


@always_inline
def return_unchanged(value: int) -> int:
    """Return `value`, for types that need no conversion."""
    return value


def create_decoder(dtype: DType) -> Callable[[int], Any]:
    """Create the function that converts the bits of `dtype` to a float32 or an int64."""
    if dtype.is_float:
        return _DECODERS[dtype]
    unused_bits = 64 - dtype.bits
    signed = dtype.is_signed
    mask = (1 << dtype.bits) - 1 if unused_bits else -1

    @always_inline
    def decode_integer(bits: int) -> int:
        return bits << unused_bits >> unused_bits if signed else bits & mask

    return decode_integer


def _get_integer_range(dtype: DType) -> tuple[int, int]:
    return (-(1 << dtype.bits - 1), (1 << dtype.bits - 1) - 1) if dtype.is_signed else (0, (1 << dtype.bits) - 1)


def _create_rounding_adjuster(mode: int) -> Callable[[int, int, bool, bool], int]:
    """Create the function that converts the bits of the nearest float to those for the RoundMode `mode`.

    Its parameter `error` has the sign of |nearest| - |exact|.
    """

    @always_inline
    def adjust_rounding(nearest: int, error: int, negative: bool, tie: bool) -> int:
        truncated = nearest - (error > 0)
        inexact = error != 0
        if mode == RoundMode.CAST_FLOOR:
            return truncated + (inexact and negative)
        if mode == RoundMode.CAST_CEIL:
            return truncated + (inexact and not negative)
        if mode == RoundMode.CAST_ROUND:
            return nearest + (error < 0 and tie)
        if mode == RoundMode.CAST_ODD:
            return truncated | inexact
        return truncated

    return adjust_rounding


def create_float_encoder(dtype: DType, mode: int, saturation: int) -> Callable[[float], int]:
    """Create the function that converts a float32 to the bits of the float type `dtype`."""
    encode_nearest = _ENCODERS[dtype]
    decode = _DECODERS[dtype]
    adjust_rounding = _create_rounding_adjuster(mode)

    @always_inline
    def encode_directed(x: float) -> int:
        bits = encode_nearest(x)
        magnitude = fabs(x)
        rounded_magnitude = fabs(decode(bits))
        tie = magnitude - rounded_magnitude == fabs(decode(bits + 1)) - magnitude
        error = 1 if rounded_magnitude > magnitude else -1 if rounded_magnitude < magnitude else 0
        return adjust_rounding(bits, error, x < ZERO, tie)

    encode = encode_nearest if dtype is F32 or mode in NEAREST_MODES else encode_directed
    if dtype is F32 or not saturation & Saturation.CLAMP_FLOATS:
        return encode
    largest = to_float32(_MAX_FINITE[dtype])

    @always_inline
    def encode_clamped(x: float) -> int:
        return encode(largest if x > largest else -largest if x < -largest else x if x == x else ZERO)

    return encode_clamped


def _create_float_to_int_encoder(dtype: DType, mode: int, saturation: int) -> Callable[[float], int]:
    """Create the function that rounds a float32 to the integer type `dtype`, and saturates or wraps."""
    round_to_integral = ROUNDING_FUNCTIONS[mode]
    minimum, maximum = _get_integer_range(dtype)
    low = to_float32(minimum)
    high = to_float32(min(maximum, 2**31 - 128))
    int32_limit = to_float32(2.0**31)
    exceeds_float = dtype.bits >= 32  # float32 cannot represent the type's maximum

    @always_inline
    def encode_saturating(x: float) -> int:
        # Without the addition, LLVM rounds half inputs in half precision and does not vectorize the loop.
        value = round_to_integral(x + ZERO) if x == x else ZERO
        bounded = value if value > low else low
        result = int32_from_float(bounded if bounded < high else high)
        return maximum if exceeds_float and value >= int32_limit else result

    @always_inline
    def encode_int64(x: float) -> int:
        return int64_from_float(round_to_integral(x))

    @always_inline
    def encode_wrapping(x: float) -> int:
        if fabs(x) < TWO_TO_63:
            return int64_from_float(round_to_integral(x))
        return 0 if x - x == ZERO else encode_saturating(x)  # the low bits of a larger finite float are zero

    if dtype is I64:
        return encode_int64
    return encode_wrapping if saturation & Saturation.WRAP_CASTS else encode_saturating


def _create_int_to_float_encoder(dtype: DType, source: DType, mode: int, saturation: int) -> Callable[[int], int]:
    """Create the function that converts an integer of type `source` to the bits of the float type `dtype`."""
    encode = create_float_encoder(dtype, mode, saturation)
    adjust_rounding = _create_rounding_adjuster(mode)
    convert = float_from_int64 if source is I64 else float_from_int32

    @always_inline
    def encode_nearest(value: int) -> int:
        return encode(convert(value))

    @always_inline
    def encode_directed(value: int) -> int:
        nearest_float = float_from_int64(value)
        if fabs(nearest_float) < TWO_TO_23:  # the conversion is exact, which is the common case
            return bits_of_float(nearest_float)
        bits = bits_of_float(nearest_float)
        successor = float_from_bits(bits + 1)
        # The conversion to int64 saturates at 2^63 - 1.
        nearest_error = int64_from_float(nearest_float) - value + (nearest_float >= TWO_TO_63)
        successor_error = int64_from_float(successor) - value + (successor >= TWO_TO_63)
        error = -nearest_error if value < 0 else nearest_error
        return adjust_rounding(bits, error, value < 0, nearest_error + successor_error == 0)

    @always_inline
    def encode_int32_directed(value: int) -> int:
        """Both 16-bit halves of `value` are exact floats, so the rounding error of their sum is also exact."""
        high = float_from_int32(value & -0x10000)
        low = float_from_int32(value & 0xFFFF)
        nearest_float = high + low
        bits = bits_of_float(nearest_float)
        excess = nearest_float - high - low
        error = excess if nearest_float > ZERO else -excess
        tie = fabs(float_from_bits(bits + 1) - nearest_float) == -(error + error)
        return adjust_rounding(bits, 1 if error > ZERO else -1 if error < ZERO else 0, nearest_float < ZERO, tie)

    if source.bits <= 16 or mode in NEAREST_MODES:
        return encode_nearest
    return encode_directed if source is I64 else encode_int32_directed


def create_encoder(dtype: DType, is_float: bool, source: DType, mode: int, saturation: int) -> Callable[[Any], int]:
    """Create the function that converts a result to the bits of `dtype`.

    The result was computed from operands of type `source`. It is a float32 if `is_float`, else an int64.
    """
    if is_float and dtype.is_float:
        return create_float_encoder(dtype, mode, saturation)
    if is_float:
        return _create_float_to_int_encoder(dtype, mode, saturation)
    if dtype.is_float:
        return _create_int_to_float_encoder(dtype, source, mode, saturation)
    if dtype.bits >= source.bits or saturation & Saturation.WRAP_CASTS:
        return return_unchanged
    minimum, maximum = _get_integer_range(dtype)

    @always_inline
    def encode_saturating(value: int) -> int:
        return max(minimum, min(maximum, value))

    return encode_saturating
