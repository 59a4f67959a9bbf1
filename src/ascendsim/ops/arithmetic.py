"""Binary arithmetic, conversions and copies."""

from collections.abc import Callable, Sequence

from ascendsim.ops.core import contracts, types, values
from ascendsim.ops.core.definitions import NEW, Output, operator
from ascendsim.ops.core.plans import Plan
from ascendsim.ops.core.status import Status
from ascendsim.ops.core.tensors import Tensor
from ascendsim.ops.core.types import ALL, BOOL, COMMON, REAL, Scalar, Type
from ascendsim.ops.core.values import Value, create_constant, load

ONE = Scalar(1, types.I64)
type BinaryFormula = Callable[[Value, Value], Value]


def _plan_binary(
    plan: Plan,
    formula: BinaryFormula,
    self: Tensor,
    other: Tensor | Scalar,
    out: Output,
    alpha: Scalar = ONE,
    allowed: Sequence[Type] = COMMON,
    is_division: bool = False,
) -> None:
    """Plan `out = formula(self, alpha * other)` in the promoted dtype. A division promotes integers to float32."""
    tensors = [self, other] if isinstance(other, Tensor) else [self]
    contracts.typed(allowed, *tensors)
    if isinstance(other, Tensor):
        dtype = contracts.promoted(self, other)
    else:
        dtype = contracts.promote_with_scalar(self.dtype, other, "other", None if is_division else out.dtype)
    dtype = types.get_inexact_type(dtype) if is_division else dtype
    can_scale = types.can_cast(alpha.dtype, types.I64 if dtype == BOOL else dtype)
    contracts.check_argument(can_scale, f"`alpha` must be castable to {dtype}, got {alpha.dtype}")
    contracts.check_rank(*tensors)
    result = plan.output(out, contracts.broadcast(*tensors), dtype, contracts.get_castable_dtypes(dtype, allowed))
    if isinstance(other, Tensor):
        right = load(other).widened(dtype)
    else:
        right = create_constant(other.value, types.get_compute_type(dtype))
    scaled = right if alpha.value == 1 else right * alpha.value
    plan.assign(result, formula(load(self).widened(dtype), scaled).to(dtype))


@operator("Add", in_place=True)
def add(plan: Plan, self: Tensor, other: Tensor, alpha: Scalar = ONE, out: Output = NEW) -> None:
    """Compute self + alpha * other."""
    _plan_binary(plan, lambda a, b: a + b, self, other, out, alpha)


@operator("Adds", header="add", in_place=True)
def adds(plan: Plan, self: Tensor, other: Scalar, alpha: Scalar = ONE, out: Output = NEW) -> None:
    """Compute self + alpha * other, where `other` is a scalar."""
    _plan_binary(plan, lambda a, b: a + b, self, other, out, alpha)


@operator("Sub", in_place=True)
def sub(plan: Plan, self: Tensor, other: Tensor, alpha: Scalar = ONE, out: Output = NEW) -> None:
    """Compute self - alpha * other."""
    _plan_binary(plan, lambda a, b: a - b, self, other, out, alpha)


@operator("Subs", header="sub", in_place=True)
def subs(plan: Plan, self: Tensor, other: Scalar, alpha: Scalar = ONE, out: Output = NEW) -> None:
    """Compute self - alpha * other, where `other` is a scalar."""
    _plan_binary(plan, lambda a, b: a - b, self, other, out, alpha)


@operator("Mul", in_place=True)
def mul(plan: Plan, self: Tensor, other: Tensor, out: Output = NEW) -> None:
    """Compute self * other."""
    _plan_binary(plan, lambda a, b: a * b, self, other, out)


@operator("Muls", header="mul", in_place=True)
def muls(plan: Plan, self: Tensor, other: Scalar, out: Output = NEW) -> None:
    """Compute self * other, where `other` is a scalar."""
    _plan_binary(plan, lambda a, b: a * b, self, other, out)


@operator("Div", in_place=True)
def div(plan: Plan, self: Tensor, other: Tensor, out: Output = NEW) -> None:
    """Compute self / other. Integer operands give float32."""
    _plan_binary(plan, lambda a, b: a / b, self, other, out, is_division=True)


@operator("Divs", header="div", in_place=True)
def divs(plan: Plan, self: Tensor, other: Scalar, out: Output = NEW) -> None:
    """Compute self / other, where `other` is a scalar. Integer operands give float32."""
    _plan_binary(plan, lambda a, b: a / b, self, other, out, is_division=True)


@operator("Maximum")
def maximum(plan: Plan, self: Tensor, other: Tensor, out: Output = NEW) -> None:
    """Compute the elementwise maximum. The result is NaN if either operand is NaN."""
    _plan_binary(plan, values.maximum, self, other, out, allowed=REAL)


@operator("Minimum")
def minimum(plan: Plan, self: Tensor, other: Tensor, out: Output = NEW) -> None:
    """Compute the elementwise minimum. The result is NaN if either operand is NaN."""
    _plan_binary(plan, values.minimum, self, other, out, allowed=REAL)


@operator("Cast")
def cast(plan: Plan, self: Tensor, dtype: Type, out: Output = NEW) -> None:
    """Convert `self` to `dtype`. A conversion to an integer truncates floats, maps NaN to 0, and wraps integers."""
    contracts.typed(ALL, self)
    contracts.check_dtype(ALL, dtype, "dtype")
    contracts.check_rank(self)
    plan.assign(plan.output(out, self.shape, dtype, ALL), load(self).to(dtype))


@operator("InplaceCopy", header="copy")
def inplace_copy(plan: Plan, self_ref: Output, src: Tensor) -> None:
    """Copy `src` into `self_ref`, with broadcasting and dtype conversion."""
    contracts.check_argument(self_ref.tensor, "`self_ref` is null", Status.ERR_PARAM_NULLPTR)
    contracts.typed(ALL, src)
    contracts.check_rank(src)
    shape = contracts.broadcast(self_ref.tensor or src, src)
    plan.assign(plan.output(self_ref, shape, src.dtype, ALL), load(src))
