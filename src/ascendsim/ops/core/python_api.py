"""Wraps operators as Python functions on arrays, in the single-call form and in the two-phase form."""

import numbers
import operator as builtin_operators
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

import numpy as np

from ascendsim.findings import KernelError
from ascendsim.ops.core import types
from ascendsim.ops.core.definitions import NEW, Operator, OperatorParameter, Output, ParameterKind
from ascendsim.ops.core.executors import Executor
from ascendsim.ops.core.plans import WORKSPACE
from ascendsim.ops.core.status import Error, OverrunError, Status, check_argument
from ascendsim.ops.core.tensors import Tensor
from ascendsim.ops.core.types import Scalar, Type
from ascendsim.runtime import device, memory
from ascendsim.runtime.kernel import LaunchResult
from ascendsim.support.errors import ArgumentError

type Array = np.ndarray[Any, Any]
# The launch lists of the active `ops.recording` blocks.
RECORDINGS: ContextVar[tuple[list[LaunchResult], ...]] = ContextVar("recordings", default=())


def _get_address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def _check_view_bounds(array: Array, tensor: Tensor) -> None:
    """Check that `array` is inside the memory of its base array. NumPy does not check views from `as_strided`."""
    owner: Any = array
    while (base := getattr(owner, "base", None)) is not None:
        owner = base
    if owner is not array and isinstance(owner, np.ndarray) and owner.flags.owndata and tensor.size:
        start = _get_address(array) - _get_address(owner)
        byte_range = tensor.byte_range
        if start + byte_range.start < 0 or start + byte_range.stop > owner.nbytes:
            message = f"the view {tensor} needs {len(byte_range)} B, and its allocation has {owner.nbytes - start} B"
            raise OverrunError(Status.ERR_PARAM_INVALID, message)


def _describe_array(array: Array, name: str, is_output: bool) -> Tensor:
    """Check the array argument `name`, and return its layout."""
    item_size = array.itemsize
    if array.dtype not in types.ALL:
        raise Error(Status.ERR_PARAM_INVALID, f"`{name}` has the dtype {array.dtype}, which no operator supports")
    if any(stride % item_size for stride in array.strides):
        message = f"the strides of `{name}` must be multiples of {item_size} B, got {list(array.strides)}"
        raise Error(Status.ERR_PARAM_INVALID, message)
    check_argument(array.flags.writeable or not is_output, f"`{name}` must be writable, got a read-only array")
    canonical_dtype = types.ALL[types.ALL.index(array.dtype)]
    tensor = Tensor(name, canonical_dtype, array.shape, tuple(stride // item_size for stride in array.strides))
    _check_view_bounds(array, tensor)
    return tensor


def _convert_scalar(value: Any) -> Scalar:
    if isinstance(value, Scalar):
        return value
    array = np.asarray(value)
    if array.shape or array.dtype not in types.ALL:
        raise TypeError("expected a number of at most 64 bits")
    return Scalar(array.item(), array.dtype)


def _convert_integers(value: Any) -> tuple[int, ...]:
    return tuple(map(builtin_operators.index, value if isinstance(value, Iterable) else [value]))


def _convert_dtype(value: Any) -> Type:
    dtype: Type = np.dtype(str(value).removeprefix("torch.") if type(value).__module__ == "torch" else value)
    return dtype


def _convert_double(value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError("expected a real number")
    return float(value)


_CONVERTERS: dict[ParameterKind, Callable[[Any], Any]] = {
    ParameterKind.SCALAR: _convert_scalar,
    ParameterKind.INTEGER_ARRAY: _convert_integers,
    ParameterKind.DTYPE: _convert_dtype,
    ParameterKind.INTEGER: builtin_operators.index,
    ParameterKind.INT8: builtin_operators.index,
    ParameterKind.BOOLEAN: bool,
    ParameterKind.DOUBLE: _convert_double,
}


def _convert_argument(parameter: OperatorParameter, value: Any, arrays: dict[str, Array]) -> Any:
    """Convert `value` to the type that the operator's definition takes. An array is also added to `arrays`."""
    name = parameter.name
    is_output = parameter.kind is ParameterKind.OUTPUT
    if value is None:
        return None
    try:
        if parameter.kind in _CONVERTERS:
            return _CONVERTERS[parameter.kind](value)
        arrays[name] = np.asarray(value) if isinstance(value, np.generic) else memory.view_as_array(value, f"`{name}`")
    except ArgumentError as error:
        raise Error(Status.ERR_PARAM_INVALID, str(error)) from None
    except (TypeError, ValueError) as error:
        raise Error(Status.ERR_PARAM_INVALID, f"`{name}` has the invalid value {value!r}: {error}") from None
    tensor = _describe_array(arrays[name], name, is_output)
    return Output(name, tensor) if is_output else tensor


def _bind_arguments(operator: Operator, positional: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    try:
        bound = operator.signature.bind(*positional, **named)
    except TypeError as error:
        raise ArgumentError(f"{operator.python_name}: {error}") from None
    bound.apply_defaults()
    return bound.arguments


def _create_executor(operator: Operator, provided: dict[str, Any], allocates_outputs: bool) -> Executor:
    """Run phase 1. An omitted output is a new array if `allocates_outputs` is set, and a null argument otherwise."""
    arrays: dict[str, Array] = {}
    arguments = []
    for parameter in operator.parameters:
        value = provided[parameter.name]
        if parameter.kind is ParameterKind.OUTPUT and (value is None or value is NEW):
            arguments.append(Output(parameter.name) if allocates_outputs else None)
        else:
            arguments.append(_convert_argument(parameter, value, arrays))
    executor = operator.create_executor(arguments, device.get_current_device())
    executor.bindings = arrays
    return executor


def _run_executor(executor: Executor, workspace: memory.Region | None) -> list[LaunchResult]:
    """Run phase 2 on the arrays that are bound to `executor`. Raise `KernelError` if a launch fails."""
    addresses = {name: _get_address(array) for name, array in executor.bindings.items()}
    regions = [
        memory.map_host_memory(
            addresses[name] + byte_range.start, len(byte_range), name in executor.plan.outputs, f"`{name}`", executor
        )
        for name, tensor in executor.tensors.items()
        if (byte_range := tensor.byte_range)
    ]
    if workspace:
        addresses[WORKSPACE] = workspace.start
        regions.append(workspace)
    tasks, addresses, regions = executor.schedule_tasks(addresses, memory.merge_overlapping_regions(regions))
    launches = []
    for task in tasks:
        launch = task.run(addresses, regions)
        launches.append(launch)
        launch.footprints.clear()  # the footprints would keep the arrays alive
        for recording in RECORDINGS.get():
            recording.append(launch)
        if launch.failed:
            raise KernelError(launch.findings)
    return launches


def _set_metadata(
    function: Callable[..., Any], operator: Operator, name: str, copy_signature: bool
) -> Callable[..., Any]:
    """Set the name and docstring of `function`, and optionally the signature of `operator`, for `help`."""
    function.__name__ = name
    function.__qualname__ = name
    function.__doc__ = operator.body.__doc__
    if copy_signature:
        parameters = []
        for parameter in operator.signature.parameters.values():
            default = None if parameter.default is NEW else parameter.default
            parameters.append(parameter.replace(annotation=parameter.empty, default=default))
        vars(function)["__signature__"] = operator.signature.replace(parameters=parameters)
    return function


def create_single_call(operator: Operator) -> Callable[..., Any]:
    """Create `ops.<name>`, which runs both phases and allocates the workspace and the omitted outputs."""

    def run_operator(*positional: Any, **named: Any) -> Any:
        provided = _bind_arguments(operator, positional, named)
        executor = _create_executor(operator, provided, allocates_outputs=True)
        results = []
        for name, tensor in executor.plan.outputs.items():
            if name not in executor.bindings:
                provided[name] = np.empty(tensor.shape, tensor.dtype, "C" if tensor.is_contiguous else "F")
                executor.bindings[name] = provided[name]
            results.append(provided[name])
        size = executor.plan.workspace_size
        _run_executor(executor, memory.allocate_region(size, "`workspace`") if size else None)
        return results[0] if len(results) == 1 else tuple(results)

    return _set_metadata(run_operator, operator, operator.python_name, copy_signature=True)


def create_first_phase(operator: Operator) -> Callable[..., Any]:
    """Create `aclnn.<name>_get_workspace_size`, which returns the workspace size in bytes and an executor."""

    def get_workspace_size(*positional: Any, **named: Any) -> tuple[int, Executor]:
        executor = _create_executor(operator, _bind_arguments(operator, positional, named), allocates_outputs=False)
        return executor.plan.workspace_size, executor

    return _set_metadata(
        get_workspace_size, operator, f"{operator.python_name}_get_workspace_size", copy_signature=True
    )


def _map_workspace(executor: Executor, workspace: Any, size: int) -> memory.Region | None:
    """Check the `workspace` array and its `size` in bytes. Return its region, or None if no workspace is used."""
    try:
        region = (
            None
            if workspace is None
            else memory.map_array(memory.view_as_array(workspace, "`workspace`"), "`workspace`")
        )
        size = builtin_operators.index(size)
    except TypeError as error:
        raise Error(Status.ERR_PARAM_INVALID, f"`workspace` or `size` is invalid: {error}") from None
    executor.check_workspace(region.start if region else 0, size)
    if region is None or size == 0:
        return None
    message = f"`workspace` must have at least size={size} B, got {region.allocation.size} B"
    check_argument(region.allocation.size >= size, message)
    check_argument(region.allocation.writable, "`workspace` must be writable, got a read-only array")
    return region


def create_second_phase(operator: Operator) -> Callable[..., Any]:
    """Create `aclnn.<name>`, which runs an executor and returns its launches."""

    def run_operator(workspace: Any, size: int, executor: Executor, stream: None = None) -> list[LaunchResult]:
        check_argument(executor is not None, "`executor` is null", Status.ERR_PARAM_NULLPTR)
        message = f"`executor` must be an Executor from phase 1, got {type(executor).__name__}"
        check_argument(isinstance(executor, Executor), message)
        check_argument(stream is None, f"`stream` must be None, because Python calls are synchronous; got {stream!r}")
        executor.begin_run(operator.name)
        return _run_executor(executor, _map_workspace(executor, workspace, size))

    return _set_metadata(run_operator, operator, operator.python_name, copy_signature=False)
