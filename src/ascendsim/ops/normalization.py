"""Softmax, RMS normalization and layer normalization."""

import math
from collections.abc import Callable, Sequence

from ascendsim.ops.core import contracts
from ascendsim.ops.core.definitions import NEW, Output, operator
from ascendsim.ops.core.plans import Plan
from ascendsim.ops.core.status import Status
from ascendsim.ops.core.tensors import Shape, Tensor
from ascendsim.ops.core.types import F32, F64, FLOATS, Type
from ascendsim.ops.core.values import Value, exp, load, log, sqrt

RMS_NORM_SHAPE_ERROR = Status.ERR_INNER_TILING_ERROR  # in CANN, the tiling function of RmsNorm checks the shapes


def _compute_softmax(x: Value) -> Value:
    exponentials = exp(x - x.max())
    return exponentials / exponentials.sum()


def _compute_log_softmax(x: Value) -> Value:
    shifted = x - x.max()
    return shifted - log(exp(shifted).sum())


def _plan_along_axis(
    plan: Plan, formula: Callable[[Value], Value], self: Tensor, dim: int, out: Output, allowed: Sequence[Type]
) -> None:
    """Plan `out = formula(self)`, where the reductions in `formula` are along the axis `dim`."""
    contracts.typed(allowed, self)
    reduced_axes = contracts.normalize_axes(self, [dim], "dim")
    plan.assign(plan.output(out, self.shape, self.dtype, allowed), formula(load(self).widened()), reduced_axes)


@operator("ColumnSoftmax")
def column_softmax(plan: Plan, x: Tensor, out: Output = NEW) -> None:
    """Compute softmax along axis -2: over each column of a matrix, or of a batch of matrices. `out` may be `x`."""
    contracts.check_argument(x.rank >= 2, f"{x} must have at least 2 dimensions, got {x.rank}")
    _plan_along_axis(plan, _compute_softmax, x, -2, out, FLOATS)


@operator("Softmax")
def softmax(plan: Plan, self: Tensor, dim: int = -1, out: Output = NEW) -> None:
    """Compute exp(self) / sum(exp(self)) along `dim`."""
    _plan_along_axis(plan, _compute_softmax, self, dim, out, (*FLOATS, F64))


@operator("LogSoftmax", header="logsoftmax")
def log_softmax(plan: Plan, self: Tensor, dim: int = -1, out: Output = NEW) -> None:
    """Compute the logarithm of softmax along `dim`."""
    _plan_along_axis(plan, _compute_log_softmax, self, dim, out, (*FLOATS, F64))


def _get_trailing_axes(x: Tensor, shape: Shape, name: str, status: int) -> Shape:
    """Check that `shape`, from the parameter `name`, equals the last dimensions of `x`, and return those axes."""
    contracts.check_rank(x)
    is_suffix = shape and x.shape[-len(shape) :] == shape
    contracts.check_argument(is_suffix, f"`{name}` must match the last dimensions of {x}, got {list(shape)}", status)
    return tuple(range(x.rank - len(shape), x.rank))


def _compute_mean(x: Value, shape: Shape) -> Value:
    return x.sum() / math.prod(shape)


def _store_results(plan: Plan, x: Tensor, results: dict[Tensor, Value], reduced_axes: Shape) -> None:
    """Store `results`. If the input `x` is empty, its statistics are undefined, so store NaN."""
    if x.size:
        plan.assign_all(results, reduced_axes)
    else:
        for tensor in results:
            plan.fill(tensor, math.nan)


def _compute_rms_norm(x: Value, gamma: Tensor, epsilon: float) -> tuple[Value, Value]:
    """Return the normalized value and the reciprocal of the root mean square."""
    rstd = 1 / sqrt(_compute_mean(x * x, gamma.shape) + epsilon)
    return x * rstd * load(gamma).widened(), rstd


@operator("RmsNorm")
def rms_norm(
    plan: Plan, x: Tensor, gamma: Tensor, epsilon: float = 1e-6, y_out: Output = NEW, rstd_out: Output = NEW
) -> None:
    """Compute x * rstd * gamma, where rstd = 1 / sqrt(mean(x^2) + epsilon) over the dimensions of `gamma`."""
    contracts.typed(FLOATS, x)
    contracts.typed((x.dtype, F32), gamma)
    reduced_axes = _get_trailing_axes(x, gamma.shape, "gamma", RMS_NORM_SHAPE_ERROR)
    y_tensor = plan.output(y_out, x.shape, x.dtype, status=RMS_NORM_SHAPE_ERROR)
    rstd_tensor = plan.output(
        rstd_out, contracts.get_reduced_shape(x.shape, reduced_axes), F32, status=RMS_NORM_SHAPE_ERROR
    )
    y, rstd = _compute_rms_norm(load(x).widened(), gamma, epsilon)
    _store_results(plan, x, {y_tensor: y, rstd_tensor: rstd}, reduced_axes)


@operator("AddRmsNorm")
def add_rms_norm(
    plan: Plan,
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    epsilon: float = 1e-6,
    y_out: Output = NEW,
    rstd_out: Output | None = NEW,
    x_out: Output | None = NEW,
) -> None:
    """Compute RmsNorm of x1 + x2, and store the sum in `x_out`."""
    contracts.typed(FLOATS, x1)
    contracts.typed([x1.dtype], x2, gamma)
    contracts.check_shape(x2, x1.shape)
    reduced_axes = _get_trailing_axes(x1, gamma.shape, "gamma", Status.ERR_PARAM_INVALID)
    total = load(x1).widened() + load(x2).widened()
    y, rstd = _compute_rms_norm(total, gamma, epsilon)
    results = {plan.output(y_out, x1.shape, x1.dtype): y}
    if rstd_out:
        results[plan.output(rstd_out, contracts.get_reduced_shape(x1.shape, reduced_axes), F32)] = rstd
    if x_out:
        results[plan.output(x_out, x1.shape, x1.dtype)] = total
    _store_results(plan, x1, results, reduced_axes)


@operator("LayerNorm")
def layer_norm(
    plan: Plan,
    input: Tensor,
    normalized_shape: Shape,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    out: Output = NEW,
    mean_out: Output | None = NEW,
    rstd_out: Output | None = NEW,
) -> None:
    """Compute (input - mean) * rstd * weight + bias, with rstd = 1 / sqrt(variance + eps) over `normalized_shape`."""
    contracts.typed(FLOATS, input)
    affine = [tensor for tensor in (weight, bias) if tensor]
    contracts.typed((input.dtype, F32), *affine)
    reduced_axes = _get_trailing_axes(input, normalized_shape, "normalized_shape", Status.ERR_PARAM_INVALID)
    for tensor in affine:
        contracts.typed([affine[0].dtype], tensor)
        contracts.check_shape(tensor, normalized_shape)
    x = load(input).widened()
    mean = _compute_mean(x, normalized_shape)
    centered = x - mean
    rstd = 1 / sqrt(_compute_mean(centered * centered, normalized_shape) + eps)
    y = centered * rstd
    if weight:
        y *= load(weight).widened()
    if bias:
        y += load(bias).widened()
    results = {plan.output(out, input.shape, input.dtype, FLOATS): y}
    for output, value in ((mean_out, mean), (rstd_out, rstd)):
        if output:
            results[plan.output(output, contracts.get_reduced_shape(input.shape, reduced_axes), F32, FLOATS)] = value
    _store_results(plan, input, results, reduced_axes)
