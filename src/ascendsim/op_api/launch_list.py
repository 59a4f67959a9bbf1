"""Records the launches that a hand-written op_api requests: of projects' kernels, and of built-in operators.

The macros of the opdev/ headers pass their arguments one at a time, with LaunchArgument. The next call on the same
thread, such as AddLaunch, consumes them.
"""

import ctypes
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from ascendsim.acl import declarations, operators
from ascendsim.acl.descriptors import DTYPE_BY_CODE, ArrayDescriptor, ScalarDescriptor, TensorDescriptor, get_descriptor
from ascendsim.acl.session import Session
from ascendsim.host_api.datatypes import DataType
from ascendsim.op_api import builtin_l0_ops, executors
from ascendsim.op_api.descriptor_queries import decode_double, get_scalar_value, get_tensor_descriptor, read_shape
from ascendsim.op_api.errors import UnsupportedLaunchError
from ascendsim.op_api.executors import DescriptorLists, ProjectExecutor
from ascendsim.op_api.project_registry import find_planner
from ascendsim.ops.core.status import Error, Status, check_argument
from ascendsim.ops.core.tensors import Shape, get_contiguous_strides
from ascendsim.projects.arguments import resolve_attribute_value
from ascendsim.projects.definitions import OperatorDefinition, TensorParameter
from ascendsim.projects.host_code.host_library import HostError
from ascendsim.projects.launch_plan import LaunchPlanner
from ascendsim.runtime.kernel_output import read_c_string
from ascendsim.support.errors import ArgumentError, InputError

_export_function = partial(declarations.acl_function, header=declarations.NO_HEADER)
_AI_CPU_CAST_DTYPES = {DataType.DOUBLE, DataType.COMPLEX128}  # l0op::Cast uses the AI CPU for these


class _NamedTensor(NamedTuple):
    name: str
    descriptor: TensorDescriptor
    is_output: bool


@dataclass
class _ThreadState:
    """The values that one thread has passed for its next call."""

    function_name: str = ""  # the aclnn function whose first phase is running
    tensors: list[_NamedTensor] = field(default_factory=list)  # that function's arguments, for its executor
    arguments_by_role: defaultdict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))

    def take_arguments(self) -> defaultdict[str, list[Any]]:
        """Remove and return the pending arguments, by role: "input", "output", "attribute" or an unsupported one."""
        arguments_by_role = self.arguments_by_role
        self.arguments_by_role = defaultdict(list)
        return arguments_by_role


_thread_states: defaultdict[object, _ThreadState] = defaultdict(_ThreadState)


@_export_function("void FirstPhase(const char* name)")
def _begin_first_phase(session: Session, name_address: int) -> None:
    _thread_states[session.thread_state] = _ThreadState(read_c_string(name_address).removesuffix("GetWorkspaceSize"))


def _decode_argument(session: Session, type_code: str, word: int) -> Any:
    """Decode `word` according to its `type_code` from opdev/op_executor.h."""
    match type_code:
        case "d":  # a descriptor
            return session.handles.get(word)
        case "s":  # a string
            return read_c_string(word) if word else None
        case "r":  # a real number
            return decode_double(word)
        case "i":  # an integer or an enumerator
            return word
        case _:  # a C++ type that is not modeled
            return NotImplemented


@_export_function("void LaunchArgument(const char* role, char kind, int64_t word)")
def _add_argument(session: Session, role_address: int, type_code: int, word: int) -> None:
    value = _decode_argument(session, chr(type_code), word)
    _thread_states[session.thread_state].arguments_by_role[read_c_string(role_address)].append(value)


def _get_tensors(session: Session, argument: Any) -> list[TensorDescriptor]:
    """Return the tensors in `argument`, which has none unless it is a tensor or a tensor list."""
    if isinstance(argument, ArrayDescriptor) and argument.type_name == "TensorList":
        return [get_tensor_descriptor(session, handle) for handle in argument.items if handle]
    return [argument] if isinstance(argument, TensorDescriptor) else []


def _unwrap_descriptor(argument: Any) -> Any:
    """Return the items of an array, the value of a scalar, or any other `argument` unchanged."""
    if isinstance(argument, ArrayDescriptor):
        return argument.items
    if isinstance(argument, ScalarDescriptor):
        return argument.value
    return argument


@_export_function("void NameArguments(const char* names)")
def _name_arguments(session: Session, names_address: int) -> None:
    """Name the pending tensors after the comma-separated argument text of DFX_IN or DFX_OUT."""
    state = _thread_states[session.thread_state]
    names = [name.strip() for name in read_c_string(names_address).split(",")]
    for role, arguments in state.take_arguments().items():
        for name, argument in zip(names, arguments, strict=False):
            for index, tensor in enumerate(_get_tensors(session, argument)):
                label = name if tensor is argument else f"{name}[{index}]"
                state.tensors.append(_NamedTensor(label, tensor, is_output=role == "output"))


@_export_function("aclOpExecutor* CreateExecutor()")
def _create_executor(session: Session) -> int:
    state = _thread_states[session.thread_state]
    executor = ProjectExecutor.create(state.function_name.removeprefix("aclnn"), session.device.chip)
    with operators.translate_operator_errors(session, prints_error=True):
        for tensor in state.tensors:
            executor.bind_tensor(tensor.name, tensor.descriptor, tensor.is_output)
    state.tensors = []
    return session.create_handle(executor)


def _export_executor_method(prototype: str) -> Callable[[Callable[..., Any]], None]:
    """Export a function whose first C++ parameter is an executor.

    The decorated function takes the session, the executor and the other arguments. A tensor that it returns is
    converted to a handle, and an `Error` that it raises is printed and converted to a status.
    """

    def register(method: Callable[..., Any]) -> None:
        @_export_function(prototype)
        def call_method(session: Session, handle: int, *arguments: int) -> int:
            executor = get_descriptor(session, handle, ProjectExecutor, "executor")
            session.call_name = f"aclnn{executor.plan.name}GetWorkspaceSize"
            with operators.translate_operator_errors(
                session, executor, prints_error=True, misuse_identifier="non-contiguous-tensor"
            ):
                result = method(session, executor, *arguments)
            return session.create_handle(result) if isinstance(result, TensorDescriptor) else result or 0

    return register


@_export_executor_method("uint64_t ExecutorWorkspace(aclOpExecutor* executor)")
def _get_workspace_size(session: Session, executor: ProjectExecutor) -> int:
    return executor.plan.workspace_size


@_export_executor_method(
    "aclTensor* AllocTensor(aclOpExecutor* executor, Shape* storage, Shape* shape, int type, int format, int original)"
)
def _allocate_tensor(
    session: Session,
    executor: ProjectExecutor,
    storage_shape_address: int,
    shape_address: int,
    dtype: int,
    tensor_format: int,
    original_format: int,
) -> TensorDescriptor:
    shape = read_shape(shape_address)
    storage_shape = read_shape(storage_shape_address)
    check_argument(
        min((*shape, *storage_shape), default=0) >= 0 and math.prod(shape) <= session.device.chip.hbm_bytes,
        f"the shape for AllocTensor must not be negative or exceed the device memory, got {list(shape)}",
    )
    tensor = executors.create_scratch_tensor(shape, dtype, tensor_format)
    tensor.storage = storage_shape
    vars(tensor)["original_format"] = original_format  # an optional field; see descriptor_queries
    return tensor


@_export_executor_method("aclTensor* ConvertToTensor(aclOpExecutor* executor, void* values, int type)")
def _convert_descriptor(session: Session, executor: ProjectExecutor, handle: int, dtype: int) -> TensorDescriptor:
    """Convert the array or scalar `handle` to a tensor."""
    descriptor = get_descriptor(session, handle, object, "the values for a tensor")
    items = descriptor.items if isinstance(descriptor, ArrayDescriptor) else [get_scalar_value(session, handle)]
    return executors.create_constant_tensor(items, dtype)


@_export_executor_method(
    "aclTensor* ValuesToTensor(aclOpExecutor* executor, void* values, uint64_t count, int source, int type)"
)
def _convert_values(
    session: Session, executor: ProjectExecutor, address: int, count: int, source_dtype: int, dtype: int
) -> TensorDescriptor:
    """Convert the `count` values of `source_dtype` at the host `address` to a tensor of `dtype`."""
    source_type = DTYPE_BY_CODE[source_dtype]
    items = np.frombuffer(ctypes.string_at(address, count * source_type.itemsize), source_type)
    return executors.create_constant_tensor(items, dtype)


@_export_executor_method(
    "aclTensor* CreateView(aclOpExecutor* executor, aclTensor* tensor, Shape* shape, int64_t offset)"
)
def _create_view(
    session: Session, executor: ProjectExecutor, handle: int, shape_address: int, offset: int
) -> TensorDescriptor:
    return executors.create_view(get_tensor_descriptor(session, handle), read_shape(shape_address), offset)


def _report_bypassed_kernel(session: Session, executor: ProjectExecutor, planner: LaunchPlanner) -> None:
    session.print_once(
        f"for these arguments aclnn{executor.plan.name} launches {planner.name} on the AI CPU, "
        f"so the kernel in {planner.project.directory} does not run"
    )


def _add_project_cast(
    executor: ProjectExecutor, planner: LaunchPlanner, tensor: TensorDescriptor, dtype: int
) -> TensorDescriptor:
    """Launch a project's Cast kernel, since CANN's l0op::Cast launches any kernel that is installed under that name."""
    if tensor.dtype == dtype:
        return tensor
    result = executors.create_scratch_tensor(tensor.shape, dtype)
    attributes = planner.get_definition(executor.plan.chip).attributes
    executor.add_launch(planner, [[tensor]], [[result]], {attributes[0].name: dtype} if attributes else {})
    return result


@_export_executor_method("aclTensor* BasicOperator(aclOpExecutor* executor, const char* name)")
def _call_l0_function(session: Session, executor: ProjectExecutor, name_address: int) -> TensorDescriptor:
    """Handle a call from builtin_l0_ops.cpp. A project's kernel of the same name is never bypassed silently."""
    name = read_c_string(name_address)
    arguments = _thread_states[session.thread_state].take_arguments()["input"]
    check_argument(None not in arguments, f"an argument of {name} is null", Status.ERR_INNER_NULLPTR)
    if planner := find_planner(name, executor.plan.chip):
        if name != "Cast":
            raise UnsupportedLaunchError(
                f"{planner.project.directory} has a kernel for {name}, but no op_api source defines "
                f"l0op::{name} to launch it",
                "the built-in function cannot replace it",
            )
        tensor, dtype = arguments
        if _AI_CPU_CAST_DTYPES.isdisjoint({tensor.dtype, dtype}):
            return _add_project_cast(executor, planner, tensor, dtype)
        _report_bypassed_kernel(session, executor, planner)
    return builtin_l0_ops.L0_FUNCTIONS[name](executor, *map(_unwrap_descriptor, arguments))


def _match_tensors(
    session: Session, operator: str, parameters: Sequence[TensorParameter], arguments: list[Any]
) -> DescriptorLists:
    """Return the tensors for each of `parameters`. Missing `arguments` count as null, and extra ones must be null."""
    if any(arguments[len(parameters) :]):
        names = ", ".join(parameter.name for parameter in parameters)
        raise InputError(f"the op_api passes {len(arguments)} tensors to {operator}, whose definition has only {names}")
    tensor_lists = []
    for parameter, argument in zip_longest(parameters, arguments[: len(parameters)]):
        tensors = _get_tensors(session, argument)
        check_argument(
            tensors or parameter.optional or parameter.dynamic,
            f"`{parameter.name}` of {operator} is null",
            Status.ERR_INNER_NULLPTR,
        )
        tensor_lists.append(tensors)
    return tensor_lists


def _take_project_arguments(
    session: Session, definition: OperatorDefinition
) -> tuple[DescriptorLists, DescriptorLists, dict[str, Any]]:
    """Consume the pending arguments, and return them as the inputs, outputs and attributes of `definition`."""
    arguments_by_role = _thread_states[session.thread_state].take_arguments()
    operator = definition.name
    if unsupported_roles := arguments_by_role.keys() - {"input", "output", "attribute"}:
        raise InputError(f"the op_api launches {operator} with {min(unsupported_roles)}, which is not modeled")
    attributes = {}
    attribute_arguments = arguments_by_role["attribute"][: len(definition.attributes)]
    for attribute, argument in zip_longest(definition.attributes, attribute_arguments):
        try:
            attributes[attribute.name] = resolve_attribute_value(attribute, _unwrap_descriptor(argument))
        except ArgumentError as error:
            raise InputError(f"in the op_api's launch of {operator}, {error}") from None
    inputs = _match_tensors(session, operator, definition.inputs, arguments_by_role["input"])
    outputs = _match_tensors(session, operator, definition.outputs, arguments_by_role["output"])
    return inputs, outputs, attributes


def _take_builtin_arguments(session: Session, executor: ProjectExecutor, operator: str) -> list[TensorDescriptor]:
    """Consume the pending arguments of a built-in `operator`, and return its input tensors followed by its outputs."""
    arguments_by_role = _thread_states[session.thread_state].take_arguments()
    arguments = (*arguments_by_role["input"], *arguments_by_role["output"])
    tensors = [tensor for argument in arguments for tensor in _get_tensors(session, argument)]
    if operator not in builtin_l0_ops.BUILTIN_KERNELS:
        raise UnsupportedLaunchError(
            f"aclnn{executor.plan.name} launches the operator {operator}, which is not in this project",
            "if another project has its kernel for this chip, add that project with --project",
        )
    return tensors


def _add_builtin_launch(session: Session, executor: ProjectExecutor, operator: str) -> None:
    tensors = _take_builtin_arguments(session, executor, operator)
    builtin_l0_ops.BUILTIN_KERNELS[operator](executor, *tensors)


@_export_executor_method("aclnnStatus AddLaunch(aclOpExecutor* executor, const char* name)")
def _add_ai_core_launch(session: Session, executor: ProjectExecutor, name_address: int) -> None:
    operator = read_c_string(name_address)
    if planner := find_planner(operator, executor.plan.chip):
        executor.add_launch(planner, *_take_project_arguments(session, planner.get_definition(executor.plan.chip)))
    else:
        _add_builtin_launch(session, executor, operator)


@_export_executor_method("aclnnStatus AddAiCpuLaunch(aclOpExecutor* executor, const char* name)")
def _add_ai_cpu_launch(session: Session, executor: ProjectExecutor, name_address: int) -> None:
    """Launch the built-in kernel. A chip does the same, unless the project has its own AI CPU kernel."""
    operator = read_c_string(name_address)
    planner = find_planner(operator, executor.plan.chip)
    has_ai_cpu_kernel = planner and (planner.project.directory / "op_kernel_aicpu").is_dir()
    if operator not in builtin_l0_ops.BUILTIN_KERNELS or has_ai_cpu_kernel:
        raise UnsupportedLaunchError(
            f"for these arguments aclnn{executor.plan.name} launches {operator} on the AI CPU, which is not simulated",
            "see its op_api for the data types that run on the AI Core",
        )
    if planner:
        _report_bypassed_kernel(session, executor, planner)
    _add_builtin_launch(session, executor, operator)


@_export_function("void OpApiLacks(const char* name)")
def _reject_undefined_function(session: Session, name_address: int) -> None:
    """Handle a call of a stub that `package_builder` generated for an undefined function."""
    caller = _thread_states[session.thread_state].function_name or "the op_api"
    raise InputError(
        f"{caller} calls {read_c_string(name_address)}, which is neither modeled "
        "nor defined by a buildable source of the repository"
    )


def _infer_project_shapes(
    session: Session, executor: ProjectExecutor, planner: LaunchPlanner, operator: str
) -> list[tuple[TensorDescriptor, Shape]]:
    """Run the project's InferShape on the pending arguments, and return each output tensor with its shape."""
    chip = executor.plan.chip
    definition = planner.get_definition(chip)
    inputs, outputs, attributes = _take_project_arguments(session, definition)
    check_argument(
        planner.host.has_function(operator, "InferShape"),
        f"{operator} has no InferShape function",
        Status.ERR_INNER_INFERSHAPE_ERROR,
    )
    # create_call allocates its tensors, and the outputs must not be allocated before their shapes are known.
    output_copies = [[replace(tensor) for tensor in tensors] for tensors in outputs]
    call = executors.create_call(definition, inputs, output_copies, attributes)
    try:
        inferred_outputs = planner.host.infer_shapes(operator, call, chip)
    except HostError as error:
        raise Error(Status.ERR_INNER_INFERSHAPE_ERROR, str(error)) from None
    return [
        (tensor, inferred.shape)
        for tensors, inferred_tensors in zip(outputs, inferred_outputs, strict=True)
        for tensor, inferred in zip(tensors, inferred_tensors, strict=True)
    ]


@_export_executor_method("aclnnStatus InferShapes(aclOpExecutor* executor, const char* name)")
def _infer_shapes(session: Session, executor: ProjectExecutor, name_address: int) -> None:
    """Set the shapes of the pending outputs, for INFER_SHAPE."""
    operator = read_c_string(name_address)
    if planner := find_planner(operator, executor.plan.chip):
        output_shapes = _infer_project_shapes(session, executor, planner, operator)
    else:
        *inputs, output = _take_builtin_arguments(session, executor, operator)
        output_shapes = [(output, builtin_l0_ops.infer_output_shape(operator, inputs))]
    for tensor, shape in output_shapes:
        check_argument(
            min(shape, default=0) >= 0,
            f"the shape that {operator} infers must not be negative, got {list(shape)}",
            Status.ERR_INNER_INFERSHAPE_ERROR,
        )
        if tensor.shape != shape:
            tensor.shape = shape
            tensor.storage = shape
            tensor.strides = get_contiguous_strides(shape)


@_export_function(
    "aclnnStatus CommonOpExecutorRun(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream)"
)
def _run_executor(session: Session, workspace: int, workspace_size: int, handle: int, stream: int) -> None:
    executor = session.handles.get(handle)
    name = executor.plan.name if isinstance(executor, ProjectExecutor) else ""
    if name:
        session.call_name = f"aclnn{name}"
    operators.run_second_phase(session, name, workspace, workspace_size, handle, stream)
