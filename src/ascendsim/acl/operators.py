"""The two C functions of each operator, generated from its definition, and the functions that act on an executor."""

import dataclasses
import functools
import itertools
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ascendsim.acl.constants import DataType
from ascendsim.acl.declarations import acl_function, to_unsigned
from ascendsim.acl.descriptors import (
    DTYPE_BY_CODE,
    ArrayDescriptor,
    ScalarDescriptor,
    TensorDescriptor,
    aclnn_function,
    get_descriptor,
    write_output,
)
from ascendsim.acl.session import AclError, RelatedSite, Session
from ascendsim.findings import FindingKind
from ascendsim.ops.core.definitions import Operator, OperatorParameter, Output, ParameterKind, get_operators
from ascendsim.ops.core.executors import Executor
from ascendsim.ops.core.plans import WORKSPACE, Task
from ascendsim.ops.core.status import UNUSED_STATUS_CODES, Error, OverrunError, Status, UncheckedError, check_argument
from ascendsim.ops.core.tensors import Tensor
from ascendsim.ops.core.types import Scalar, Type
from ascendsim.runtime.kernel import LaunchResult
from ascendsim.runtime.memory import Region
from ascendsim.support.errors import InputError

STATUS_CODES = {status.name: status.value for status in Status} | UNUSED_STATUS_CODES
LIBRARY_ORIGIN = "the built-in library"
PROJECT_FUNCTION_NAMES: set[str] = set()  # the aclnn functions that the program's operator projects define
# The parameters whose arguments are handles.
_HANDLE_KINDS = (ParameterKind.TENSOR, ParameterKind.OUTPUT, ParameterKind.SCALAR, ParameterKind.INTEGER_ARRAY)


@contextmanager
def translate_operator_errors(
    session: Session, executor: Executor | None = None, prints_error: bool = False, misuse_identifier: str = ""
) -> Iterator[None]:
    """Convert an operator's exception in the `with` block into an AclError.

    An error that CANN does not detect is also a finding, which has `misuse_identifier` unless it is an overrun. With
    `prints_error`, the message of any other error is printed.
    """
    try:
        yield
    except UncheckedError as error:
        kind = FindingKind.API_MISUSE
        identifier = misuse_identifier
        if isinstance(error, OverrunError):
            kind = FindingKind.OUT_OF_BOUNDS
            identifier = "workspace-too-small" if error.tensor in ("", WORKSPACE) else "tensor-view-overrun"
        descriptor = executor.bindings.get(error.tensor) if executor else None
        related = RelatedSite(descriptor.site, "described here") if descriptor else None
        message = f"{session.call_name}: {error.message}"
        raise session.reject_call(
            error.status, kind, identifier, message, error.hint, related, parameter=error.tensor, detail=error.message
        ) from None
    except Error as error:
        message = f"{session.call_name}: {error.message}"
        if prints_error:
            session.print_once(message)
        raise AclError(error.status, message) from None


def _convert_dtype(code: int, name: str) -> Type:
    """Return the type for the aclDataType `code` of the argument `name`."""
    if code not in DTYPE_BY_CODE:
        code_name = next((f"ACL_{member.name}" for member in DataType if member == code), code)
        raise Error(Status.ERR_PARAM_INVALID, f"`{name}` has the type {code_name}, which no operator supports")
    return DTYPE_BY_CODE[code]


def _convert_tensor(descriptor: TensorDescriptor, name: str) -> Tensor:
    dtype = _convert_dtype(descriptor.dtype, name)
    check_argument(
        min((*descriptor.shape, *descriptor.strides, descriptor.offset)) >= 0,
        f"the shape, strides and offset of `{name}` must not be negative, "
        f"got {list(descriptor.shape)}, {list(descriptor.strides)} and {descriptor.offset}",
    )
    return Tensor(name, dtype, descriptor.shape, descriptor.strides, descriptor.offset * dtype.itemsize)


def _convert_argument(
    session: Session, parameter: OperatorParameter, word: int, bindings: dict[str, TensorDescriptor]
) -> Any:
    """Return the operator's argument for the C argument `word`. The descriptor of a tensor is added to `bindings`."""
    name = parameter.name
    if parameter.kind in _HANDLE_KINDS and not word:
        return None
    match parameter.kind:
        case ParameterKind.TENSOR | ParameterKind.OUTPUT:
            bindings[name] = get_descriptor(session, word, TensorDescriptor, name)
            tensor = _convert_tensor(bindings[name], name)
            return Output(name, tensor) if parameter.kind is ParameterKind.OUTPUT else tensor
        case ParameterKind.SCALAR:
            scalar = get_descriptor(session, word, ScalarDescriptor, name)
            return Scalar(scalar.value, _convert_dtype(scalar.dtype, name))
        case ParameterKind.INTEGER_ARRAY:
            return get_descriptor(session, word, ArrayDescriptor, name).items
        case ParameterKind.DOUBLE:
            return struct.unpack("d", struct.pack("q", word))[0]
        case ParameterKind.DTYPE:
            return _convert_dtype(word, name)
        case ParameterKind.BOOLEAN:
            return bool(word)
    return word


def _run_first_phase(
    session: Session, operator: Operator, words: list[int], size_pointer: int, executor_pointer: int
) -> None:
    """Check the arguments `words` of `operator`, and store its workspace size and a new executor."""
    arguments = list(zip(operator.parameters, words, strict=True))
    required_pointers = [
        (parameter.name, word)
        for parameter, word in arguments
        if parameter.kind in _HANDLE_KINDS and not parameter.optional
    ]
    bindings: dict[str, TensorDescriptor] = {}
    with translate_operator_errors(session):
        for name, word in (*required_pointers, ("workspaceSize", size_pointer), ("executor", executor_pointer)):
            check_argument(word, f"`{name}` is null", Status.ERR_PARAM_NULLPTR)
        values = [_convert_argument(session, parameter, word, bindings) for parameter, word in arguments]
        executor = operator.create_executor(values, session.device)
    executor.bindings = bindings
    write_output(session, size_pointer, executor.plan.workspace_size, "workspaceSize")
    write_output(session, executor_pointer, session.create_handle(executor), "executor")


def _get_executor(session: Session, handle: int) -> Executor:
    if handle and not isinstance(session.handles.get(handle), Executor):
        message = f"{session.call_name}: `executor` has been freed; phase 2 frees an executor that is not repeatable"
        hint = "call phase 1 again, or call aclSetAclOpExecutorRepeatable before the first run."
        raise session.reject_call(
            Status.ERR_PARAM_INVALID, FindingKind.API_MISUSE, "executor-already-freed", message, hint
        )
    return get_descriptor(session, handle, Executor, "executor")


def _run_task(session: Session, task: Task, addresses: dict[str, int], regions: list[Region]) -> LaunchResult:
    """Run `task`. The findings of a built-in kernel start with the caller's line, as its own lines say little."""
    result = task.run(addresses, regions)
    if result.origin:
        return result
    result.origin = LIBRARY_ORIGIN
    result.findings = [
        dataclasses.replace(finding, locations=(*session.get_locations(), *finding.locations))
        for finding in result.findings
    ]
    return result


def run_second_phase(
    session: Session, operator_name: str, workspace: int, workspace_size: int, executor_handle: int, stream_handle: int
) -> None:
    """Check the memory that is bound to an executor of `operator_name`, and launch its kernels."""
    executor = _get_executor(session, executor_handle)
    if not executor.repeatable:
        del session.handles[executor_handle]
    regions = session.device_heap.regions
    addresses = {name: descriptor.data for name, descriptor in executor.bindings.items()} | {WORKSPACE: workspace}
    with translate_operator_errors(session, executor, misuse_identifier="invalid-handle"):
        executor.begin_run(operator_name)
    with translate_operator_errors(session, executor, misuse_identifier="not-device-memory"):
        executor.check_workspace(workspace, to_unsigned(workspace_size))
        stream = session.get_stream(stream_handle)
        executor.check_bounds(addresses, regions)
    session.name_regions(addresses)
    results = []
    with session.device:
        tasks, addresses, regions = executor.schedule_tasks(addresses, regions)
        for task in tasks:
            run_task = functools.partial(_run_task, session, task, addresses, regions)
            results.append(session.run_launch(stream, session.call_name, run_task))
            if results[-1].aborted:
                break
    kernels = dict.fromkeys(f"{result.kernel} from {result.origin}" for result in results)
    session.print_once(f"{session.call_name} ran {', then '.join(kernels) or 'no kernel'}")


def _format_parameter(parameter: OperatorParameter) -> str:
    """Return the C declaration of `parameter`. CANN declares some outputs const, so every tensor is const."""
    kind = ParameterKind.TENSOR if parameter.kind is ParameterKind.OUTPUT else parameter.kind
    return f"{kind.value} {parameter.name}"


def _declare_operator(operator: Operator) -> None:
    name = f"aclnn{operator.name}"
    header = f"aclnn_{operator.header}.h"
    parameters = [*map(_format_parameter, operator.parameters), "uint64_t* workspaceSize", "aclOpExecutor** executor"]

    @acl_function(f"{name}GetWorkspaceSize({', '.join(parameters)})", header=header)
    def handle_first_phase(session: Session, *words: int) -> None:
        if name in PROJECT_FUNCTION_NAMES:
            raise InputError(f"{name} is the project's, but the program includes the built-in one, from {header}")
        *arguments, size_pointer, executor_pointer = words
        _run_first_phase(session, operator, arguments, size_pointer, executor_pointer)

    @acl_function(
        f"{name}(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream)", header=header
    )
    def handle_second_phase(session: Session, *words: int) -> None:
        run_second_phase(session, operator.name, *words)


@functools.cache
def declare_library_operators() -> None:
    """Declare the two functions of every operator of the built-in library, once."""
    for operator in get_operators().values():
        _declare_operator(operator)


def _get_required_executor(session: Session, handle: int) -> Executor:
    """Like `_get_executor`, for the functions whose status for a null handle is ACLNN_ERR_INNER_NULLPTR."""
    if not handle:
        raise AclError(Status.ERR_INNER_NULLPTR, f"{session.call_name}: `executor` is null")
    return _get_executor(session, handle)


@aclnn_function("aclSetAclOpExecutorRepeatable(aclOpExecutor* executor)")
def _set_executor_repeatable(session: Session, handle: int) -> None:
    _get_required_executor(session, handle).repeatable = True


@aclnn_function("aclDestroyAclOpExecutor(aclOpExecutor* executor)")
def _destroy_executor(session: Session, handle: int) -> None:
    _get_required_executor(session, handle)
    del session.handles[handle]


def _set_tensor_address(
    session: Session, executor_handle: int, index: int, tensor_handle: int, address: int, *, role: str
) -> None:
    """Bind a tensor of an executor to `address`.

    `index` counts the tensors that phase 1 received and that have `role`: "Input", "Output", or "" for the inputs
    followed by the outputs.
    """
    executor = _get_executor(session, executor_handle)
    descriptor = get_descriptor(session, tensor_handle, TensorDescriptor, "tensor")
    outputs = [name for name in executor.bindings if name in executor.plan.outputs]
    inputs = [name for name in executor.bindings if name not in outputs]
    names = {"Input": inputs, "Output": outputs, "": inputs + outputs}[role]
    with translate_operator_errors(session):
        check_argument(address, "`addr` is null", Status.ERR_PARAM_NULLPTR)
        message = f"`index` must be less than {len(names)} for {executor.plan.name}, got {to_unsigned(index)}"
        check_argument(0 <= index < len(names), message)
    descriptor.data = address
    executor.bindings[names[index]] = descriptor


# Each function below has a name for every combination of a prefix and a role.
_PREFIXES_AND_ROLES = tuple(itertools.product(("acl", "Acl"), ("Input", "Output", "")))

for _prefix, _role in _PREFIXES_AND_ROLES:
    _prototype = f"{_prefix}Set{_role}TensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor, void* addr)"
    aclnn_function(_prototype, role=_role)(_set_tensor_address)


@aclnn_function(
    *(
        f"{prefix}SetDynamic{role}TensorAddr(aclOpExecutor* executor, size_t irIndex, size_t relativeIndex, "
        "aclTensorList* tensors, void* addr)"
        for prefix, role in _PREFIXES_AND_ROLES
    )
)
def _set_list_member_address(
    session: Session, executor_handle: int, ir_index: int, index: int, list_handle: int, address: int
) -> None:
    """Bind member `index` of a list that phase 1 received to `address`. The list makes `ir_index` redundant."""
    executor = _get_executor(session, executor_handle)
    with translate_operator_errors(session):
        has_list = any("[" in name for name in executor.bindings)  # members are bound as NAME[INDEX]
        check_argument(has_list, f"{executor.plan.name} takes no list of tensors")
        check_argument(address, "`addr` is null", Status.ERR_PARAM_NULLPTR)
        member_handles = get_descriptor(session, list_handle, ArrayDescriptor, "tensors").items
        message = f"`relativeIndex` must be less than the list's length of {len(member_handles)}, got {index}"
        check_argument(0 <= index < len(member_handles), message)
        member: Any = session.handles.get(member_handles[index])
        check_argument(member in executor.bindings.values(), "`tensors` must be a list that phase 1 received")
    member.data = address
