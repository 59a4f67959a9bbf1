"""Arithmetic on one element, without branches that would prevent vectorization of the element loop.

The semantics of an instruction definition can refer to any name in this module.
"""

import platform

import numpy as np

from ascendsim.jit.attributes import always_inline, from_llvm_ir
from ascendsim.jit.primitives import (
    bits_of_float,
    fabs,
    float_from_bits,
    float_from_int32,
    fma,
    native_float_to_half,
    native_half_to_float,
)
from ascendsim.jit.units import get_target_cpu


def to_float32(value: float) -> float:
    """Return `value` as a constant that Numba types as float32."""
    return np.float32(value)  # type: ignore[return-value]


ZERO, HALF, ONE, INFINITY, NAN = map(to_float32, (0, 0.5, 1, np.inf, np.nan))
LOG2E, LN2_HIGH, LN2_LOW = map(to_float32, (1.4426950408889634, 0.693359375, -2.12194440e-4))
ROUNDING_BIAS = to_float32(1.5 * 2**23)  # adding it leaves the nearest integer in the low bits
EXP_LOW = to_float32(-104.5)
EXP_HIGH = to_float32(89.0)
# Minimax fits of (exp(r) - 1 - r) / r^2 on |r| <= ln(2) / 2, and of (log1p(f) - f + f^2 / 2) / f^3 on
# sqrt(1/2) <= 1 + f <= sqrt(2), lowest power first.
E0, E1, E2, E3, E4 = map(to_float32, (0.499999934, 0.166665205, 0.0416683899, 0.00836873577, 0.00138145577))
L0, L1, L2, L3, L4, L5, L6, L7, L8 = map(
    to_float32,
    (
        0.333333126,
        -0.250000096,
        0.200021191,
        -0.166679963,
        0.142195443,
        -0.124055738,
        0.118882092,
        -0.116757718,
        0.0674668442,
    ),
)
SMALLEST_NORMAL, TWO_TO_23, TWO_TO_17, TWO_TO_112 = map(to_float32, (2.0**-126, 2.0**23, 2.0**17, 2.0**112))
SQRT_HALF_BITS = 0x3F3504F3


@from_llvm_ir("%r = call float @llvm.maximum.f32(float %a, float %b); ret float %r")
def float_maximum(a: float, b: float) -> float:
    """Return the IEEE 754 maximum: NaN propagates, and +0 is greater than -0."""


@from_llvm_ir("%r = call float @llvm.minimum.f32(float %a, float %b); ret float %r")
def float_minimum(a: float, b: float) -> float:
    """Return the IEEE 754 minimum: NaN propagates, and -0 is less than +0."""


@always_inline
def float_relu(x: float) -> float:
    """Return +0 if `x` is zero or negative, else `x`. NaN propagates."""
    return ZERO if x <= ZERO else x


@from_llvm_ir(
    # x * 2^n, where `rounded` is n + ROUNDING_BIAS. Two steps keep subnormal and overflowing results correct.
    "%bits = bitcast float %rounded to i32; %n = sub i32 %bits, 1262485504; %low = ashr i32 %n, 1;"
    "%high = sub i32 %n, %low; %l = shl i32 %low, 23; %h = shl i32 %high, 23; %xb = bitcast float %x to i32;"
    "%yb = add i32 %xb, %l; %y = bitcast i32 %yb to float; %sb = add i32 %h, 1065353216;"
    "%s = bitcast i32 %sb to float; %r = fmul float %y, %s; ret float %r"
)
def _scale_by_power_of_two(x: float, rounded: float) -> float: ...


@always_inline
def exp(x: float) -> float:
    """Return e^x, computed as 2^n * e^r with |r| <= ln(2) / 2."""
    clamped = x if x > EXP_LOW else EXP_LOW
    clamped = clamped if clamped < EXP_HIGH else EXP_HIGH
    rounded = fma(clamped, LOG2E, ROUNDING_BIAS)
    n = ROUNDING_BIAS - rounded
    r = fma(n, LN2_LOW, fma(n, LN2_HIGH, clamped))
    series = fma(fma(fma(fma(fma(fma(E4, r, E3), r, E2), r, E1), r, E0), r, ONE), r, ONE)
    result = _scale_by_power_of_two(series, rounded)
    return result if x == x else x


@from_llvm_ir(
    "%b = bitcast float %x to i32; %d = sub i32 %b, 1060439283; %e = ashr i32 %d, 23;"
    "%r = sitofp i32 %e to float; ret float %r"
)
def _get_exponent(x: float) -> float: ...


@always_inline
def log(x: float) -> float:
    """Return the natural logarithm of `x`, computed as exponent * ln(2) + log1p(f)."""
    is_subnormal = x < SMALLEST_NORMAL
    normal = x * (TWO_TO_23 if is_subnormal else ONE)
    exponent = _get_exponent(normal) - float_from_int32(23 if is_subnormal else 0)
    f = float_from_bits(((bits_of_float(normal) - SQRT_HALF_BITS) & 0x7FFFFF) + SQRT_HALF_BITS) - ONE
    series = fma(fma(fma(fma(fma(fma(fma(fma(L8, f, L7), f, L6), f, L5), f, L4), f, L3), f, L2), f, L1), f, L0)
    result = fma(exponent, LN2_HIGH, f + fma(exponent, LN2_LOW, f * f * fma(series, f, -HALF)))
    result = result if x < INFINITY else x
    return result if x > ZERO else -INFINITY if x == ZERO else NAN


@always_inline
def _decode_half_in_software(bits: int) -> float:
    absolute_bits = (bits & 0x7FFF) << 13
    magnitude = (
        absolute_bits | 0x7F800000
        if absolute_bits >= 0x0F800000
        else bits_of_float(float_from_bits(absolute_bits) * TWO_TO_112)
    )
    return float_from_bits(magnitude | (bits & 0x8000) << 16)


@always_inline
def _encode_half_in_software(x: float) -> int:
    absolute_bits = bits_of_float(fabs(x))
    normal = (absolute_bits - 0x38000000 + 0xFFF + (absolute_bits >> 13 & 1)) >> 13
    subnormal = bits_of_float(fabs(x) + HALF) - 0x3F000000
    magnitude = (
        0x7E00 if absolute_bits > 0x7F800000 else subnormal if absolute_bits < 0x38800000 else min(normal, 0x7C00)
    )
    return magnitude | bits_of_float(x) >> 16 & 0x8000


_HAS_HALF_CONVERSION = platform.machine() in ("aarch64", "arm64") or "+f16c" in get_target_cpu()[1]
decode_half = native_half_to_float if _HAS_HALF_CONVERSION else _decode_half_in_software
encode_half = native_float_to_half if _HAS_HALF_CONVERSION else _encode_half_in_software


@always_inline
def decode_bfloat16(bits: int) -> float:
    """Return the value of the bfloat16 `bits`."""
    return float_from_bits(bits << 16)


@from_llvm_ir(
    "%b = bitcast float %x to i32; %h = lshr i32 %b, 16; %odd = and i32 %h, 1; %bias = add i32 %odd, 32767;"
    "%sum = add i32 %b, %bias; %near = lshr i32 %sum, 16; %quiet = or i32 %h, 64; %nan = fcmp uno float %x, %x;"
    "%v = select i1 %nan, i32 %quiet, i32 %near; %r = zext i32 %v to i64; ret i64 %r"
)
def encode_bfloat16(x: float) -> int:
    """Return the bits of the nearest bfloat16, with ties to even. NaN becomes a quiet NaN."""


@always_inline
def dequantize(value: int, register: int) -> float:
    """Return `value` times the half in `register`. The hardware divides by 2^17 first to prevent overflow."""
    return float_from_int32(value) / TWO_TO_17 * decode_half(register & 0xFFFF) * TWO_TO_17


@always_inline
def dequantize_relu(value: int, register: int) -> float:
    """Return the ReLU of the dequantized `value`."""
    return float_relu(dequantize(value, register))
