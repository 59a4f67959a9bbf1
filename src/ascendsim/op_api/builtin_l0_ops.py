"""CANN's small operators, which a hand-written op_api calls before and after its own kernel.

Each one either creates a view, or adds kernels of the built-in operator library to the executor.
"""

import ctypes
import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ascendsim.acl.descriptors import DTYPE_BY_CODE, TensorDescriptor
from ascendsim.op_api.executors import ProjectExecutor, create_scratch_tensor, create_view, get_storage_address
from ascendsim.ops.arithmetic import ONE
from ascendsim.ops.core import contracts
from ascendsim.ops.core.definitions import Output, get_operators
from ascendsim.ops.core.status import check_argument
from ascendsim.ops.core.tensors import Shape

# For each elementwise operator without attributes: its name in the built-in library, and the arguments that the
# library takes after the inputs (alpha).
_ELEMENTWISE_OPERATORS = {
    "Abs": ("abs", ()),
    "Add": ("add", (ONE,)),
    "Equal": ("eq_tensor", ()),
    "Greater": ("gt_tensor", ()),
    "GreaterEqual": ("ge_tensor", ()),
    "Less": ("lt_tensor", ()),
    "LessEqual": ("le_tensor", ()),
    "LogicalAnd": ("logical_and", ()),
    "LogicalNot": ("logical_not", ()),
    "LogicalOr": ("logical_or", ()),
    "Maximum": ("maximum", ()),
    "Minimum": ("minimum", ()),
    "Mul": ("mul", ()),
    "Neg": ("neg", ()),
    "NotEqual": ("ne_tensor", ()),
    "RealDiv": ("div", ()),
    "SelectV2": ("s_where", ()),
    "Sub": ("sub", (ONE,)),
}
# For each operator whose output shape is the value of an input, the index of that input.
_SHAPE_INPUT_INDEX = {"BroadcastTo": 1, "Fill": 0}


def _create_strided_view(tensor: TensorDescriptor, shape: Shape, strides: Shape, offset: int = 0) -> TensorDescriptor:
    """Return a view that starts `offset` elements after `tensor`."""
    view = create_view(tensor, shape, tensor.offset + offset)
    view.strides = strides
    view.storage = tensor.storage
    return view


def _cast_tensor(executor: ProjectExecutor, tensor: TensorDescriptor, dtype: int) -> TensorDescriptor:
    if tensor.dtype == dtype:
        return tensor
    return executor.add_copy("Cast", create_scratch_tensor(tensor.shape, dtype, tensor.format), tensor)


def _reshape_tensor(executor: ProjectExecutor, tensor: TensorDescriptor, shape: Shape) -> TensorDescriptor:
    """Return a view of `tensor`, or of a contiguous copy, with `shape`. A size of -1 is inferred."""
    element_count = math.prod(tensor.shape)
    explicit_count = math.prod(size for size in shape if size != -1)
    output_shape = tuple(element_count // max(explicit_count, 1) if size == -1 else size for size in shape)
    check_argument(math.prod(output_shape) == element_count, f"cannot reshape {list(tensor.shape)} to {list(shape)}")
    contiguous = executor.make_contiguous(tensor)
    return create_view(contiguous, output_shape, contiguous.offset)


def _copy_to_view(executor: ProjectExecutor, source: TensorDescriptor, target: TensorDescriptor) -> TensorDescriptor:
    check_argument(
        source.dtype == target.dtype,
        f"the tensors of ViewCopy must have the same aclDataType, got {source.dtype} and {target.dtype}",
    )
    if source.shape != target.shape:
        source = _reshape_tensor(executor, source, target.shape)
    if executor.get_tensor(source) == executor.get_tensor(target):
        return target
    return executor.add_copy("ViewCopy", target, source)


def _reformat_tensor(executor: ProjectExecutor, tensor: TensorDescriptor, tensor_format: int) -> TensorDescriptor:
    """Return a view of `tensor` that is labeled with `tensor_format`. No data is moved."""
    view = _create_strided_view(tensor, tensor.shape, tensor.strides)
    view.format = tensor_format
    return view


def _transpose_tensor(executor: ProjectExecutor, tensor: TensorDescriptor, permutation: Shape) -> TensorDescriptor:
    rank = len(tensor.shape)
    axes = [axis + rank if axis < 0 else axis for axis in permutation]
    check_argument(
        sorted(axes) == list(range(rank)), f"Transpose requires a permutation of {rank} axes, got {list(permutation)}"
    )
    shape = tuple(tensor.shape[axis] for axis in axes)
    strides = tuple(tensor.strides[axis] for axis in axes)
    view = _create_strided_view(tensor, shape, strides)
    return executor.add_copy("Transpose", create_scratch_tensor(shape, tensor.dtype), view)


def _slice_tensor(executor: ProjectExecutor, tensor: TensorDescriptor, starts: Shape, sizes: Shape) -> TensorDescriptor:
    """Copy a slice of `tensor`. A size of -1 extends to the end of its axis."""
    message = f"the slice must be within the shape {list(tensor.shape)}, got sizes {list(sizes)} at {list(starts)}"
    check_argument(len(starts) == len(sizes) == len(tensor.shape), message)
    max_sizes = [extent - start for extent, start in zip(tensor.shape, starts, strict=True)]
    shape = tuple(max_size if size == -1 else size for size, max_size in zip(sizes, max_sizes, strict=True))
    check_argument(all(start >= 0 for start in starts), message)
    check_argument(all(0 <= size <= max_size for size, max_size in zip(shape, max_sizes, strict=True)), message)
    offset = sum(start * stride for start, stride in zip(starts, tensor.strides, strict=True))
    view = _create_strided_view(tensor, shape, tensor.strides, offset)
    return executor.add_copy("Slice", create_scratch_tensor(shape, tensor.dtype), view)


# The l0op functions that CANN defines. Each takes the executor and the C++ arguments, and returns the result.
L0_FUNCTIONS: dict[str, Callable[..., TensorDescriptor]] = {
    "Cast": _cast_tensor,
    "Contiguous": ProjectExecutor.make_contiguous,
    "ReFormat": _reformat_tensor,
    "Reshape": _reshape_tensor,
    "Slice": _slice_tensor,
    "Transpose": _transpose_tensor,
    "ViewCopy": _copy_to_view,
}


def _add_broadcast(
    executor: ProjectExecutor, source: TensorDescriptor, _shape: object, target: TensorDescriptor
) -> None:
    shape = contracts.broadcast(executor.get_tensor(source), executor.get_tensor(target))
    check_argument(shape == target.shape, f"cannot broadcast {list(source.shape)} to {list(target.shape)}")
    executor.add_copy("BroadcastTo", target, source)


def _add_fill(executor: ProjectExecutor, _shape: object, value: TensorDescriptor, target: TensorDescriptor) -> None:
    executor.add_copy("Fill", target, create_view(value, (), value.offset))


def _add_constant_fill(
    name: str, value: int, executor: ProjectExecutor, _like: object, target: TensorDescriptor
) -> None:
    executor.add_builtin_tasks(name, lambda plan: plan.fill(executor.get_tensor(target), value))


def _add_elementwise(name: str, executor: ProjectExecutor, *tensors: TensorDescriptor) -> None:
    *inputs, output = map(executor.get_tensor, tensors)
    library_name, extra_arguments = _ELEMENTWISE_OPERATORS[name]
    body = get_operators()[library_name].body
    executor.add_builtin_tasks(name, lambda plan: body(plan, *inputs, *extra_arguments, Output(output.name, output)))


# Operators of other projects that the built-in library can run. Each takes the executor, the inputs and the output.
BUILTIN_KERNELS: dict[str, Callable[..., None]] = {
    "BroadcastTo": _add_broadcast,
    "Fill": _add_fill,
    "OnesLike": partial(_add_constant_fill, "OnesLike", 1),
    "ZerosLike": partial(_add_constant_fill, "ZerosLike", 0),
    **{name: partial(_add_elementwise, name) for name in _ELEMENTWISE_OPERATORS},
}


def infer_output_shape(name: str, inputs: list[TensorDescriptor]) -> Shape:
    """Return the output shape of the operator `name`, which is one of `BUILTIN_KERNELS`."""
    if name not in _SHAPE_INPUT_INDEX:
        return tuple(np.broadcast_shapes(*(tensor.shape for tensor in inputs)))
    shape_tensor = inputs[_SHAPE_INPUT_INDEX[name]]
    dtype = DTYPE_BY_CODE[shape_tensor.dtype]
    address = get_storage_address(shape_tensor) + shape_tensor.offset * dtype.itemsize
    data = ctypes.string_at(address, math.prod(shape_tensor.shape) * dtype.itemsize)
    return tuple(np.frombuffer(data, dtype).tolist())
