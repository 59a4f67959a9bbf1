"""The high-level math functions."""

import math
from functools import partial
from typing import Any

from ascendsim import asc
from ascendsim.asc import LocalTensor
from ascendsim.asc.adv import approximations, formulas
from ascendsim.asc.adv.api_support import TempBuffer, vector_api
from ascendsim.asc.adv.elementwise import define_binary_api, define_unary_api, evaluate_elementwise, resolve_count
from ascendsim.asc.adv.formulas import load_matrix, make_constant, round_to_integer
from ascendsim.isa.enums import RoundMode

_define_unary = partial(define_unary_api, __name__)
_define_binary = partial(define_binary_api, __name__)

sin = _define_unary("sin", approximations.compute_sin)
cos = _define_unary("cos", approximations.compute_cos)
tan = _define_unary("tan", approximations.compute_tan)
asin = _define_unary("asin", approximations.compute_asin)
acos = _define_unary("acos", approximations.compute_acos)
atan = _define_unary("atan", approximations.compute_atan)
sinh = _define_unary("sinh", approximations.compute_sinh)
cosh = _define_unary("cosh", approximations.compute_cosh)
tanh = _define_unary("tanh", approximations.compute_tanh)
asinh = _define_unary("asinh", approximations.compute_asinh)
acosh = _define_unary("acosh", approximations.compute_acosh)
atanh = _define_unary("atanh", approximations.compute_atanh)
erf = _define_unary("erf", approximations.compute_erf)
erfc = _define_unary("erfc", approximations.compute_erfc)
lgamma = _define_unary("lgamma", approximations.compute_lgamma)
digamma = _define_unary("digamma", approximations.compute_digamma)
frac = _define_unary("frac", approximations.compute_frac, works_in_dst=True)
sign = _define_unary("sign", approximations.compute_sign)
floor = _define_unary("floor", partial(round_to_integer, mode=RoundMode.CAST_FLOOR))
ceil = _define_unary("ceil", partial(round_to_integer, mode=RoundMode.CAST_CEIL))
round = _define_unary("round", partial(round_to_integer, mode=RoundMode.CAST_RINT))
trunc = _define_unary("trunc", partial(round_to_integer, mode=RoundMode.CAST_TRUNC))
xor = _define_binary("xor", lambda a, b: a ^ b)
fmod = _define_binary("fmod", lambda a, b: a - round_to_integer(a / b, RoundMode.CAST_TRUNC) * b, works_in_dst=True)


@vector_api
def log(
    dst: LocalTensor,
    src: LocalTensor,
    count: int | None = None,
    temp_buffer: TempBuffer = None,
    is_reuse_source: bool = False,
) -> None:
    """Compute the natural logarithm in the type of `src`."""
    asc.ln(dst, src, resolve_count(src, count))


@vector_api
def log10(dst: LocalTensor, src: LocalTensor, count: int | None = None) -> None:
    """Compute the base-10 logarithm in the type of `src`."""
    log(dst, src, count)
    asc.muls(dst, dst, 1 / math.log(10), resolve_count(src, count))


@vector_api
def log2(dst: LocalTensor, src: LocalTensor, count: int | None = None, temp_buffer: TempBuffer = None) -> None:
    """Compute the base-2 logarithm in float32. Only half needs scratch space."""
    if dst.dtype is asc.float32:
        log(dst, src, count)
        asc.muls(dst, dst, 1 / math.log(2), resolve_count(src, count))
    else:
        result = formulas.ln(load_matrix(src).as_float32) * (1 / math.log(2))
        evaluate_elementwise(dst, result, resolve_count(src, count), temp_buffer)


@vector_api
def exp(
    dst: LocalTensor,
    src: LocalTensor,
    count: int,
    taylor_expand_level: int,
    temp_buffer: TempBuffer = None,
    is_reuse_source: bool = False,
) -> None:
    """Compute the exponential by a Taylor series of degree `taylor_expand_level`, or by the Exp instruction if 0."""
    if taylor_expand_level:
        result = approximations.compute_taylor_exp(load_matrix(src).as_float32, taylor_expand_level)
        evaluate_elementwise(dst, result, count, temp_buffer)
    else:
        asc.exp(dst, src, count)


@vector_api
def power(
    dst: LocalTensor,
    src0: LocalTensor | float,
    src1: LocalTensor | float,
    count: int | None = None,
    temp_buffer: TempBuffer = None,
    is_reuse_source: bool = False,
) -> None:
    """Compute `src0 ** src1`. One of the two may be a scalar."""
    base, exponent = (
        load_matrix(src) if isinstance(src, LocalTensor) else make_constant(src, dst.dtype) for src in (src0, src1)
    )
    if dst.dtype.is_float():
        result = approximations.compute_power(base.as_float32, exponent.as_float32)
    else:
        result = approximations.compute_integer_power(base, exponent)
    tensor_operand: Any = src0 if isinstance(src0, LocalTensor) else src1
    evaluate_elementwise(dst, result, resolve_count(tensor_operand, count), temp_buffer)


@vector_api
def axpy(
    dst: LocalTensor,
    src: LocalTensor,
    scalar: float,
    count: int | None = None,
    temp_buffer: TempBuffer = None,
    is_reuse_source: bool = False,
) -> None:
    """Add `src * scalar` to `dst`. `scalar` is first rounded to the type of `src`."""
    scaled = load_matrix(src).as_float32 * make_constant(scalar, src.dtype).as_float32
    evaluate_elementwise(dst, scaled + load_matrix(dst).as_float32, resolve_count(src, count), temp_buffer)


@vector_api
def clamp_max(dst: LocalTensor, src: LocalTensor, scalar: float, count: int) -> None:
    """Compute `min(src, scalar)`."""
    asc.mins(dst, src, scalar, count)


@vector_api
def clamp_min(dst: LocalTensor, src: LocalTensor, scalar: float, count: int) -> None:
    """Compute `max(src, scalar)`."""
    asc.maxs(dst, src, scalar, count)


@vector_api
def arange(dst: LocalTensor, first_value: float, diff_value: float, count: int) -> None:
    """Set `dst[i]` to `first_value + i * diff_value`."""
    asc.create_vec_index(dst, 0, count)
    asc.muls(dst, dst, diff_value, count)
    asc.adds(dst, dst, first_value, count)
