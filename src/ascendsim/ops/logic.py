"""Logical operators, comparisons and selection."""

from collections.abc import Callable, Sequence

from ascendsim.ops.core import contracts, types
from ascendsim.ops.core.definitions import NEW, Output, operator
from ascendsim.ops.core.plans import Plan
from ascendsim.ops.core.tensors import Tensor
from ascendsim.ops.core.types import ALL, BOOL, COMMON, REAL, UNSIGNED, Scalar, Type
from ascendsim.ops.core.values import Value, create_constant, load, where

ORDERED = (*REAL, *UNSIGNED)  # the dtypes that support < and >
type Relation = Callable[[Value, Value], Value]


def _prepare_logical_operands(
    plan: Plan, self: Tensor, other: Tensor, out: Output, allowed: Sequence[Type]
) -> tuple[Value, Value, Tensor]:
    """Check the arguments, and return both operands as Booleans, and the output, whose dtype must be in `allowed`."""
    contracts.typed(COMMON, self, other)
    contracts.check_rank(self, other)
    result = plan.output(out, contracts.broadcast(self, other), BOOL, allowed)
    return load(self).to(BOOL), load(other).to(BOOL), result


@operator("LogicalXor")
def logical_xor(plan: Plan, self: Tensor, other: Tensor, out: Output = NEW) -> None:
    """Test whether exactly one operand is nonzero. NaN and subnormals are true, and -0.0 is false."""
    a, b, result = _prepare_logical_operands(plan, self, other, out, COMMON)
    if result.size:
        # CANN views a complex input as pairs of real numbers, which uses one of the eight dimensions.
        complex_inputs = [tensor for tensor in (self, other) if tensor.dtype in types.COMPLEX]
        contracts.check_rank(*complex_inputs, max_rank=contracts.MAX_RANK - 1)
    plan.assign(result, (a | b) & ~(a & b))


@operator("LogicalAnd", in_place=True)
def logical_and(plan: Plan, self: Tensor, other: Tensor, out: Output = NEW) -> None:
    """Test whether both operands are nonzero."""
    a, b, result = _prepare_logical_operands(plan, self, other, out, ALL)
    plan.assign(result, a & b)


@operator("LogicalOr", in_place=True)
def logical_or(plan: Plan, self: Tensor, other: Tensor, out: Output = NEW) -> None:
    """Test whether at least one operand is nonzero."""
    a, b, result = _prepare_logical_operands(plan, self, other, out, ALL)
    plan.assign(result, a | b)


@operator("LogicalNot", in_place=True)
def logical_not(plan: Plan, self: Tensor, out: Output = NEW) -> None:
    """Test whether `self` is zero."""
    contracts.typed(REAL, self)
    contracts.check_rank(self)
    plan.assign(plan.output(out, self.shape, BOOL, REAL), ~load(self))


def _plan_comparison(
    plan: Plan, relation: Relation, self: Tensor, other: Tensor | Scalar, out: Output, allowed: Sequence[Type]
) -> None:
    """Plan `out = relation(self, other)` in the promoted dtype. The operands' dtypes must be in `allowed`."""
    tensors = [self, other] if isinstance(other, Tensor) else [self]
    contracts.typed(allowed, *tensors)
    contracts.check_rank(*tensors)
    if isinstance(other, Tensor):
        dtype = contracts.promoted(self, other)
        right = load(other)
    else:
        dtype = _get_comparison_dtype(self.dtype, other)
        contracts.check_dtype(allowed, dtype, "other")
        right = create_constant(other.value, dtype)
    result = plan.output(out, contracts.broadcast(*tensors), BOOL, COMMON if allowed is COMMON else ALL)
    plan.assign(result, relation(load(self).widened(dtype), right.widened(dtype)))


def _get_comparison_dtype(tensor_dtype: Type, scalar: Scalar) -> Type:
    """Return the dtype in which to compare. It is widened if the integer `scalar` would wrap in `tensor_dtype`."""
    dtype = contracts.promote_with_scalar(tensor_dtype, scalar, "other", None)
    if dtype in types.INEXACT or create_constant(scalar.value, dtype).number == scalar.value:
        return dtype
    return types.I64 if tensor_dtype != types.U64 and scalar.dtype != types.U64 else types.F64


@operator("EqTensor", in_place=True)
def eq_tensor(plan: Plan, self: Tensor, other: Tensor, out: Output = NEW) -> None:
    """Compute self == other."""
    _plan_comparison(plan, Value.equals, self, other, out, COMMON)


@operator("NeTensor", in_place=True)
def ne_tensor(plan: Plan, self: Tensor, other: Tensor, out: Output = NEW) -> None:
    """Compute self != other."""
    _plan_comparison(plan, lambda a, b: ~a.equals(b), self, other, out, COMMON)


@operator("LtTensor", in_place=True)
def lt_tensor(plan: Plan, self: Tensor, other: Tensor, out: Output = NEW) -> None:
    """Compute self < other."""
    _plan_comparison(plan, lambda a, b: a < b, self, other, out, ORDERED)


@operator("LeTensor", in_place=True)
def le_tensor(plan: Plan, self: Tensor, other: Tensor, out: Output = NEW) -> None:
    """Compute self <= other."""
    _plan_comparison(plan, lambda a, b: a <= b, self, other, out, (*REAL, types.U16))


@operator("GtTensor", in_place=True)
def gt_tensor(plan: Plan, self: Tensor, other: Tensor, out: Output = NEW) -> None:
    """Compute self > other."""
    _plan_comparison(plan, lambda a, b: a > b, self, other, out, ORDERED)


@operator("GeTensor", in_place=True)
def ge_tensor(plan: Plan, self: Tensor, other: Tensor, out: Output = NEW) -> None:
    """Compute self >= other."""
    _plan_comparison(plan, lambda a, b: a >= b, self, other, out, ORDERED)


@operator("EqScalar", in_place=True)
def eq_scalar(plan: Plan, self: Tensor, other: Scalar, out: Output = NEW) -> None:
    """Compute self == other, where `other` is a scalar."""
    _plan_comparison(plan, Value.equals, self, other, out, COMMON)


@operator("GtScalar", in_place=True)
def gt_scalar(plan: Plan, self: Tensor, other: Scalar, out: Output = NEW) -> None:
    """Compute self > other, where `other` is a scalar."""
    _plan_comparison(plan, lambda a, b: a > b, self, other, out, ORDERED)


@operator("SWhere")
def s_where(plan: Plan, condition: Tensor, self: Tensor, other: Tensor, out: Output = NEW) -> None:
    """Select `self` where `condition` is true, and `other` elsewhere."""
    contracts.typed((BOOL, types.U8), condition)
    contracts.typed(ALL, self, other)
    dtype = contracts.promoted(self, other)
    contracts.check_rank(condition, self, other)
    result = plan.output(out, contracts.broadcast(condition, self, other), dtype, ALL)
    plan.assign(result, where(load(condition), load(self).widened(dtype), load(other).widened(dtype)).to(dtype))
