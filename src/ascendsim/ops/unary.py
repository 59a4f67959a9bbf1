"""Elementwise functions and activations."""

import math
from collections.abc import Callable, Sequence

from ascendsim.ops.core import contracts, types, values
from ascendsim.ops.core.definitions import NEW, Output, operator
from ascendsim.ops.core.plans import Plan
from ascendsim.ops.core.tensors import Tensor
from ascendsim.ops.core.types import BOOL, COMMON, COMPLEX, F64, FLOATS, I8, I32, I64, INEXACT, REAL, U8, Type
from ascendsim.ops.core.values import Value, evaluate_polynomial, load, where

type UnaryFormula = Callable[[Value], Value]
TANH_SERIES_LIMIT = 0.25
TANH_SERIES = (1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835)
# A Chebyshev fit of log(erfc(z) / t) + z^2, with t = 1 / (1 + z / 2). Its relative error is 1.2e-7 for every z >= 0.
ERFC_FIT = (
    *(-1.26551223, 1.00002368, 0.37409196, 0.09678418, -0.18628806),
    *(0.27886807, -1.13520398, 1.48851587, -0.82215223, 0.17087277),
)


def _plan_same_dtype(
    plan: Plan,
    formula: UnaryFormula,
    self: Tensor,
    out: Output,
    input_dtypes: Sequence[Type],
    output_dtypes: Sequence[Type] | None = None,
) -> None:
    """Plan `out = formula(self)` in the dtype of `self`. `out` may also have a castable dtype in `output_dtypes`."""
    contracts.typed(input_dtypes, self)
    contracts.check_rank(self)
    result = plan.output(
        out, self.shape, self.dtype, output_dtypes and contracts.get_castable_dtypes(self.dtype, output_dtypes)
    )
    plan.assign(result, formula(load(self).widened()).to(self.dtype))


def _plan_floating_point(
    plan: Plan,
    formula: UnaryFormula,
    self: Tensor,
    out: Output,
    input_dtypes: Sequence[Type] = COMMON,
    output_dtypes: Sequence[Type] = INEXACT,
) -> None:
    """Plan `out = formula(self)` in a floating-point dtype. Integers are computed as float32."""
    contracts.typed(input_dtypes, self)
    contracts.check_rank(self)
    dtype = types.get_inexact_type(self.dtype)
    result = plan.output(out, self.shape, dtype, contracts.get_castable_dtypes(dtype, output_dtypes))
    plan.assign(result, formula(load(self).widened(dtype)).to(dtype))


def _compute_sigmoid(x: Value) -> Value:
    return 1 / (1 + values.exp(-x))


def _compute_tanh(x: Value) -> Value:
    """Use a Taylor series near zero, where the exponential formula suffers from cancellation."""
    return where(
        abs(x) < TANH_SERIES_LIMIT, x * evaluate_polynomial(x * x, *TANH_SERIES), 1 - 2 / (values.exp(2 * x) + 1)
    )


def _compute_gelu(x: Value) -> Value:
    """Compute the exact GELU from the tail probability erfc(|x| / sqrt(2)) / 2."""
    t = 1 / (1 + abs(x) * math.sqrt(1 / 8))
    tail = 0.5 * t * values.exp(evaluate_polynomial(t, *ERFC_FIT) + x * x * -0.5)
    return x * where(x < 0, tail, 1 - tail)


def _compute_gelu_tanh(x: Value) -> Value:
    return x * _compute_sigmoid(
        x * evaluate_polynomial(x * x, math.sqrt(8 / math.pi), 0.044715 * math.sqrt(8 / math.pi))
    )


@operator("Exp", in_place=True)
def exp(plan: Plan, self: Tensor, out: Output = NEW) -> None:
    """Compute the exponential."""
    _plan_floating_point(plan, values.exp, self, out, (*INEXACT, BOOL, I64))


@operator("Log", in_place=True)
def log(plan: Plan, self: Tensor, out: Output = NEW) -> None:
    """Compute the natural logarithm."""
    _plan_floating_point(plan, values.log, self, out)


@operator("Sqrt", in_place=True)
def sqrt(plan: Plan, self: Tensor, out: Output = NEW) -> None:
    """Compute the square root."""
    _plan_floating_point(plan, values.sqrt, self, out)


@operator("Rsqrt", in_place=True)
def rsqrt(plan: Plan, self: Tensor, out: Output = NEW) -> None:
    """Compute 1 / sqrt(self)."""
    _plan_floating_point(plan, lambda x: 1 / values.sqrt(x), self, out)


@operator("Reciprocal", in_place=True)
def reciprocal(plan: Plan, self: Tensor, out: Output = NEW) -> None:
    """Compute 1 / self."""
    _plan_floating_point(plan, lambda x: 1 / x, self, out)


@operator("Tanh", in_place=True)
def tanh(plan: Plan, self: Tensor, out: Output = NEW) -> None:
    """Compute the hyperbolic tangent."""
    _plan_floating_point(plan, _compute_tanh, self, out, (*FLOATS, *types.INTEGERS, BOOL), FLOATS)


@operator("Sigmoid", in_place=True)
def sigmoid(plan: Plan, self: Tensor, out: Output = NEW) -> None:
    """Compute 1 / (1 + exp(-self))."""
    _plan_floating_point(plan, _compute_sigmoid, self, out)


@operator("Silu")
def silu(plan: Plan, self: Tensor, out: Output = NEW) -> None:
    """Compute self * sigmoid(self)."""
    _plan_floating_point(plan, lambda x: x * _compute_sigmoid(x), self, out, FLOATS, FLOATS)


@operator("Abs")
def abs_(plan: Plan, self: Tensor, out: Output = NEW) -> None:
    """Compute the absolute value. A complex input gives a real result."""
    contracts.typed((*REAL, types.C64), self)
    contracts.check_rank(self)
    dtype = types.F32 if self.dtype == types.C64 else self.dtype
    plan.assign(plan.output(out, self.shape, dtype), abs(load(self).widened()))


@operator("Neg", in_place=True)
def neg(plan: Plan, self: Tensor, out: Output = NEW) -> None:
    """Compute -self."""
    _plan_same_dtype(plan, lambda x: -x, self, out, (*FLOATS, F64, I8, I32, I64, *COMPLEX), COMMON)


@operator("Relu", in_place=True)
def relu(plan: Plan, self: Tensor, out: Output = NEW) -> None:
    """Compute max(self, 0)."""
    _plan_same_dtype(plan, lambda x: values.maximum(x, 0), self, out, (*FLOATS, I8, U8, I32, I64))


@operator("Gelu")
def gelu(plan: Plan, self: Tensor, out: Output = NEW) -> None:
    """Compute self * Phi(self), where Phi is the standard normal cumulative distribution function."""
    _plan_same_dtype(plan, _compute_gelu, self, out, FLOATS)


@operator("GeluV2")
def gelu_v2(plan: Plan, x: Tensor, approximate: int = 0, y: Output = NEW) -> None:
    """Compute GELU: the exact form if `approximate` is 0, and the tanh approximation if it is 1."""
    contracts.check_argument(approximate in (0, 1), f"`approximate` must be 0 or 1, got {approximate}")
    _plan_same_dtype(plan, _compute_gelu_tanh if approximate else _compute_gelu, x, y, FLOATS)


@operator("SwiGlu")
def swi_glu(plan: Plan, x: Tensor, dim: int = -1, out: Output = NEW) -> None:
    """Compute silu(a) * b, where a and b are the two halves of `x` along `dim`."""
    contracts.typed(FLOATS, x)
    contracts.check_argument(x.rank, f"{x} must have at least 1 dimension")
    (axis,) = contracts.normalize_axes(x, [dim], "dim")
    half, remainder = divmod(x.shape[axis], 2)
    contracts.check_argument(not remainder, f"{x} must have an even length along `dim`, got {x.shape[axis]}")
    shape = (*x.shape[:axis], half, *x.shape[axis + 1 :])
    a, b = (load(x.view(shape, x.strides, start * x.strides[axis])).widened() for start in (0, half))
    plan.assign(plan.output(out, shape, x.dtype), a * _compute_sigmoid(a) * b)
