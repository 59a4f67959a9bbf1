"""Sums, means and maxima along axes."""

import math

from ascendsim.ops.core import contracts, types
from ascendsim.ops.core.definitions import NEW, Output, operator
from ascendsim.ops.core.plans import Plan
from ascendsim.ops.core.tensors import Shape, Tensor
from ascendsim.ops.core.types import BOOL, COMMON, COMPLEX, INEXACT, REAL, Type
from ascendsim.ops.core.values import load

NUMERIC = tuple(dtype for dtype in COMMON if dtype != BOOL)


def _restore_reduced_axes(result: Tensor, reduced_axes: Shape, keep_dims: bool) -> Tensor:
    """Return a view of `result` that has the rank of the input."""
    return result if keep_dims else result.unsqueeze(reduced_axes)


def _get_result_shape(self: Tensor, reduced_axes: Shape, keep_dims: bool, out: Output) -> Shape:
    """Return the expected shape of `out`. A scalar result may have the shape [1] or [], since programs use both."""
    shape = contracts.get_reduced_shape(self.shape, reduced_axes, keep_dims)
    return (1,) if not shape and out.tensor and out.tensor.shape == (1,) else shape


@operator("ReduceSum")
def reduce_sum(
    plan: Plan, self: Tensor, dims: Shape = (), keep_dims: bool = False, dtype: Type | None = None, out: Output = NEW
) -> None:
    """Sum along `dims`, or over all elements if `dims` is empty. By default, integers are summed as int64."""
    contracts.typed(COMMON, self)
    if dtype is None and out.tensor:
        dtype = out.tensor.dtype
    elif dtype is None:
        dtype = self.dtype if self.dtype in INEXACT else types.I64
    contracts.check_dtype(COMMON, dtype, "dtype")
    reduced_axes = contracts.normalize_axes(self, dims, "dims")
    result = plan.output(out, _get_result_shape(self, reduced_axes, keep_dims, out), dtype)
    if self.size == 0:
        message = f"{result} must not be complex when {self} is empty"
        contracts.check_argument(dtype not in COMPLEX or not result.size, message)
        plan.fill(result, 0)
    else:
        plan.assign(
            _restore_reduced_axes(result, reduced_axes, keep_dims), load(self).widened(dtype).sum(), reduced_axes
        )


@operator("Mean")
def mean(
    plan: Plan, self: Tensor, dim: Shape = (), keep_dim: bool = False, dtype: Type | None = None, out: Output = NEW
) -> None:
    """Average along `dim`, or over all elements if `dim` is empty. An empty mean is NaN (0 in an integer type)."""
    contracts.typed(NUMERIC, self)
    dtype = types.get_inexact_type(self.dtype) if dtype is None else dtype
    contracts.check_dtype(contracts.get_castable_dtypes(self.dtype, NUMERIC), dtype, "dtype")
    reduced_axes = contracts.normalize_axes(self, dim, "dim")
    result = plan.output(
        out, _get_result_shape(self, reduced_axes, keep_dim, out), dtype, contracts.get_castable_dtypes(dtype, NUMERIC)
    )
    if self.size == 0:
        plan.fill(result, types.convert_values(math.nan, dtype).item())
        return
    # float32 cannot represent all 32-bit and 64-bit integers.
    accumulator_dtype = types.F64 if dtype in (types.I32, types.I64) else types.get_inexact_type(dtype)
    total = load(self).to(dtype).widened(accumulator_dtype).sum()
    count = math.prod(self.shape[axis] for axis in reduced_axes)
    plan.assign(_restore_reduced_axes(result, reduced_axes, keep_dim), (total / count).to(dtype), reduced_axes)


@operator("Amax")
def amax(plan: Plan, self: Tensor, dim: Shape = (), keep_dim: bool = False, out: Output = NEW) -> None:
    """Take the maximum along `dim`, or over all elements if `dim` is empty."""
    contracts.typed(REAL, self)
    reduced_axes = contracts.normalize_axes(self, dim, "dim")
    contracts.check_argument(
        all(self.shape[axis] for axis in reduced_axes), f"{self} must not be empty along `dim`={list(dim)}"
    )
    result = plan.output(out, _get_result_shape(self, reduced_axes, keep_dim, out), self.dtype)
    plan.assign(_restore_reduced_axes(result, reduced_axes, keep_dim), load(self).widened().max(), reduced_axes)


@operator("Max")
def max_(plan: Plan, self: Tensor, out: Output = NEW) -> None:
    """Take the maximum of all elements. If `self` is empty, a provided `out` is not changed."""
    contracts.typed(REAL, self)
    reduced_axes = contracts.normalize_axes(self, (), "")
    contracts.check_argument(self.size or out.tensor, f"{self} is empty, and has no maximum")
    result = plan.output(out, (1,) * out.tensor.rank if out.tensor else (), self.dtype, REAL)
    plan.assign(result.view((), ()), load(self).widened().max().to(self.dtype), reduced_axes)
