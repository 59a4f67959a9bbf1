"""Argument checks for operator definitions. Each failure raises `status.Error` and names the argument."""

import itertools
from collections.abc import Sequence

from ascendsim.ops.core import types
from ascendsim.ops.core.status import Error, Status
from ascendsim.ops.core.status import check_argument as check_argument
from ascendsim.ops.core.tensors import Shape, Tensor
from ascendsim.ops.core.types import Scalar, Type

MAX_RANK = 8


def check_dtype(allowed: Sequence[Type], dtype: Type, name: str) -> None:
    """Check that `dtype`, which belongs to the parameter `name`, is in `allowed`."""
    if dtype not in allowed:
        expected = ", ".join(map(str, allowed))
        raise Error(Status.ERR_PARAM_INVALID, f"the dtype of `{name}` must be in [{expected}], got {dtype}")


def typed(allowed: Sequence[Type], *tensors: Tensor) -> None:
    """Check that the dtype of each tensor is in `allowed`."""
    for tensor in tensors:
        check_dtype(allowed, tensor.dtype, tensor.name)


def check_rank(*tensors: Tensor, max_rank: int = MAX_RANK) -> None:
    """Check that each tensor has at most `max_rank` dimensions."""
    for tensor in tensors:
        if tensor.rank > max_rank:
            message = f"{tensor} must have at most {max_rank} dimensions, got {tensor.rank}"
            raise Error(Status.ERR_PARAM_INVALID, message)


def check_shape(tensor: Tensor, shape: Shape, status: int = Status.ERR_PARAM_INVALID) -> None:
    """Check that `tensor` has `shape`, and raise an error with `status` otherwise."""
    if tensor.shape != shape:
        raise Error(status, f"`{tensor.name}` must have the shape {list(shape)}, got {list(tensor.shape)}")


def promoted(first: Tensor, second: Tensor) -> Type:
    """Return the dtype to which both tensors are promoted."""
    dtypes = (first.dtype, second.dtype)
    if first.dtype != second.dtype and any(dtype in types.UNSIGNED for dtype in dtypes):
        raise Error(Status.ERR_PARAM_INVALID, f"{first} and {second} have no common dtype")
    return types.promote_types(*dtypes)


def promote_with_scalar(tensor_dtype: Type, scalar: Scalar, name: str, output_dtype: Type | None) -> Type:
    """Return the promoted dtype of a tensor and `scalar`, which is the parameter `name`."""
    try:
        return types.promote_scalar(tensor_dtype, scalar.dtype, output_dtype)
    except Error as error:
        raise Error(error.status, f"`{name}` has an incompatible dtype: {error.message}") from None


def get_castable_dtypes(dtype: Type, allowed: Sequence[Type] = types.ALL) -> list[Type]:
    """Return the dtypes in `allowed` in which a result of `dtype` may be stored."""
    return [target for target in allowed if types.can_cast(dtype, target)]


def broadcast(*tensors: Tensor) -> Shape:
    """Return the shape to which all `tensors` broadcast."""
    reversed_axes = itertools.zip_longest(*(reversed(tensor.shape) for tensor in tensors), fillvalue=1)
    distinct_lengths = [set(lengths) - {1} or {1} for lengths in reversed_axes]
    if any(len(lengths) > 1 for lengths in distinct_lengths):
        raise Error(Status.ERR_PARAM_INVALID, f"{' and '.join(map(str, tensors))} cannot be broadcast together")
    return tuple(lengths.pop() for lengths in reversed(distinct_lengths))


def normalize_axes(tensor: Tensor, dims: Sequence[int], name: str) -> Shape:
    """Check the parameter `name`, and return its `dims` as sorted, non-negative axes of `tensor`.

    An empty `dims` selects all axes. A zero-dimensional tensor accepts 0 and -1.
    """
    check_rank(tensor)
    rank = max(tensor.rank, 1)
    for dim in dims:
        check_argument(-rank <= dim < rank, f"`{name}` must be from {-rank} to {rank - 1} for {tensor}, got {dim}")
    selected = {dim % rank for dim in dims}
    check_argument(len(selected) == len(dims), f"`{name}` must not repeat a dimension, got {list(dims)}")
    return tuple(axis for axis in range(tensor.rank) if axis in selected or not dims)


def get_reduced_shape(shape: Shape, reduced_axes: Shape, keep_dims: bool = True) -> Shape:
    """Return `shape` after a reduction. With `keep_dims`, each reduced axis remains with length 1."""
    if keep_dims:
        return tuple(1 if axis in reduced_axes else length for axis, length in enumerate(shape))
    return tuple(length for axis, length in enumerate(shape) if axis not in reduced_axes)
