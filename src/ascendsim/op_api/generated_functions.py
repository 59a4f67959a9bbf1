"""The aclnn functions that CANN's build generates from an operator definition.

Their C++ bodies only forward the arguments as 64-bit words (see generated_functions.h) to the handlers here.
"""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ascendsim.acl import declarations, operators
from ascendsim.acl.descriptors import ArrayDescriptor, ScalarDescriptor, TensorDescriptor, get_descriptor, write_output
from ascendsim.acl.session import Session
from ascendsim.host_api.datatypes import DataType
from ascendsim.op_api.descriptor_queries import decode_double
from ascendsim.op_api.executors import ProjectExecutor, create_constant_tensor
from ascendsim.ops.core.status import Status, check_argument
from ascendsim.projects.definitions import Attribute, OperatorDefinition, TensorParameter
from ascendsim.projects.launch_plan import LaunchPlanner
from ascendsim.runtime.kernel_output import read_c_string
from ascendsim.support.errors import InputError

_DTYPE_BY_ARRAY_TYPE = {"aclIntArray": DataType.INT64, "aclFloatArray": DataType.FLOAT, "aclBoolArray": DataType.BOOL}
_C_TYPE_BY_ATTRIBUTE_TYPE = {
    "Int": "int64_t",
    "Float": "double",
    "Bool": "bool",
    "String": "const char*",
    "ListInt": "const aclIntArray*",
    "ListFloat": "const aclFloatArray*",
    "ListBool": "const aclBoolArray*",
}
_FIRST_PHASE_RESULTS = "uint64_t* workspaceSize, aclOpExecutor** executor"
_SECOND_PHASE_PARAMETERS = "void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream"


class _CParameter(NamedTuple):
    """A parameter of a generated phase 1 function."""

    source: TensorParameter | Attribute  # in the operator definition
    c_type: str  # for an input or output, the descriptor's struct, without `const` or `*`
    is_output: bool = False

    @property
    def is_tensor(self) -> bool:
        return self.c_type in ("aclTensor", "aclTensorList")

    @property
    def c_name(self) -> str:
        """The name with a suffix, because a name in a definition may be a C++ keyword."""
        return f"{self.source.name}_"

    @property
    def declaration(self) -> str:
        if isinstance(self.source, Attribute):
            return f"{self.c_type} {self.c_name}"
        return f"const {self.c_type}* {self.c_name}"


@dataclass(frozen=True)
class _FirstPhase:
    planner: LaunchPlanner
    definition: OperatorDefinition
    function_name: str  # of the second phase
    parameters: tuple[_CParameter, ...]


_first_phases: dict[str, _FirstPhase] = {}  # by the name of the C function


def _get_tensor_type(parameter: TensorParameter) -> str:
    return "aclTensorList" if parameter.dynamic else "aclTensor"


def _get_input_type(parameter: TensorParameter, dtype: DataType, values_as_arrays: bool) -> str:
    if parameter.scalar:
        return "aclScalar"
    if parameter.scalar_list:
        return "aclScalarList"
    if parameter.value_depend and values_as_arrays:
        array_types = (name for name, array_dtype in _DTYPE_BY_ARRAY_TYPE.items() if array_dtype is dtype)
        return next(array_types, "aclIntArray")
    return _get_tensor_type(parameter)


def _list_parameters(definition: OperatorDefinition, values_as_arrays: bool) -> Iterator[_CParameter]:
    """Yield the inputs, the attributes, and the outputs that are not also inputs.

    With `values_as_arrays`, a ValueDepend input is a host array and not a tensor.
    """
    output_names = {output.name for output in definition.outputs}
    for parameter, slot in zip(definition.inputs, definition.combinations[0].inputs, strict=True):
        c_type = _get_input_type(parameter, slot.dtype, values_as_arrays)
        yield _CParameter(parameter, c_type, is_output=parameter.name in output_names)
    for attribute in definition.attributes:
        if attribute.type not in _C_TYPE_BY_ATTRIBUTE_TYPE:
            raise InputError(
                f"aclnn has no type for `{attribute.name}` of {definition.name}, which is a {attribute.type}"
            )
        yield _CParameter(attribute, _C_TYPE_BY_ATTRIBUTE_TYPE[attribute.type])
    for output in definition.outputs:
        if definition.find_in_place_input(output) is None:
            yield _CParameter(output, _get_tensor_type(output), is_output=True)


def _register_first_phase(name: str, phase: _FirstPhase) -> dict[str, str]:
    """Register `phase` as the C function `name`, and return its body by its prototype."""
    _first_phases[name] = phase
    parameter_list = "".join(f"{parameter.declaration}, " for parameter in phase.parameters)
    argument_list = "".join(f", {parameter.c_name}" for parameter in phase.parameters)
    prototype = f"{name}({parameter_list}{_FIRST_PHASE_RESULTS})"
    return {prototype: f"call_first_phase(__func__, ASCENDSIM_CALLER, workspaceSize, executor{argument_list})"}


def register_functions(planner: LaunchPlanner, definition: OperatorDefinition, name: str) -> dict[str, str]:
    """Register the phases of the function `name`, and return the C++ expression that implements each prototype.

    An operator with a ValueDepend input has an additional first phase, which takes that input as a tensor.
    """
    second_phase_body = "call_second_phase(__func__, ASCENDSIM_CALLER, workspace, workspaceSize, executor, stream)"
    body_by_prototype = {f"{name}({_SECOND_PHASE_PARAMETERS})": second_phase_body}
    phase = _FirstPhase(planner, definition, name, tuple(_list_parameters(definition, values_as_arrays=True)))
    body_by_prototype |= _register_first_phase(f"{name}GetWorkspaceSize", phase)
    if any(parameter.value_depend for parameter in definition.inputs):
        phase = _FirstPhase(planner, definition, name, tuple(_list_parameters(definition, values_as_arrays=False)))
        body_by_prototype |= _register_first_phase(f"{name}TensorGetWorkspaceSize", phase)
    return body_by_prototype


def _read_attribute(session: Session, attribute: Attribute, word: int) -> Any:
    """Decode the argument `word`. A null string or array selects the attribute's default."""
    if attribute.type in ("Int", "Bool"):
        return word
    if attribute.type == "Float":
        return decode_double(word)
    if not word:
        check_argument(attribute.default is not None, f"`{attribute.name}` is null", Status.ERR_PARAM_NULLPTR)
        return attribute.default
    if attribute.type == "String":
        return read_c_string(word)
    return get_descriptor(session, word, ArrayDescriptor, attribute.name).items


def _bind_tensors(
    session: Session, executor: ProjectExecutor, parameter: _CParameter, handle: int
) -> list[TensorDescriptor]:
    """Bind the tensor or tensor list `handle` to `executor`, and return its tensors."""
    name = parameter.source.name
    if parameter.c_type == "aclTensor":
        handle_by_label = {name: handle}
    else:
        items = get_descriptor(session, handle, ArrayDescriptor, name).items
        handle_by_label = {f"{name}[{index}]": item for index, item in enumerate(items)}
    for label, tensor_handle in handle_by_label.items():
        executor.bind_tensor(
            label, get_descriptor(session, tensor_handle, TensorDescriptor, label), parameter.is_output
        )
    return [executor.bindings[label] for label in handle_by_label]


def _convert_array(session: Session, parameter: _CParameter, handle: int) -> TensorDescriptor:
    items = get_descriptor(session, handle, ArrayDescriptor, parameter.source.name).items
    return create_constant_tensor(items, _DTYPE_BY_ARRAY_TYPE[parameter.c_type])


def _convert_scalars(
    session: Session, parameter: TensorParameter, handle: int, tensors_by_name: dict[str, list[TensorDescriptor]]
) -> TensorDescriptor:
    """Convert the scalar or scalar list `handle` to a tensor. Its data type may follow one of `tensors_by_name`."""
    name = parameter.name
    handles = [handle] if parameter.scalar else get_descriptor(session, handle, ArrayDescriptor, name).items
    scalars = [get_descriptor(session, scalar_handle, ScalarDescriptor, name) for scalar_handle in handles]
    check_argument(
        scalars and all(scalar.value is not None for scalar in scalars),
        f"`{name}` is empty, or has an unsupported data type",
    )
    dtype = scalars[0].dtype if parameter.converted_to is None else parameter.converted_to
    if isinstance(dtype, str):  # the name of another parameter
        check_argument(tensors_by_name.get(dtype), f"`{name}` takes its data type from `{dtype}`, which is absent")
        dtype = tensors_by_name[dtype][0].dtype
    return create_constant_tensor([scalar.value for scalar in scalars], dtype)


def _create_executor(session: Session, phase: _FirstPhase, words: list[int]) -> ProjectExecutor:
    """Decode the arguments `words` of `phase`, and return an executor with the operator's launch."""
    executor = ProjectExecutor.create(phase.function_name.removeprefix("aclnn"), session.device.chip)
    tensors_by_name: dict[str, list[TensorDescriptor]] = {}
    attributes = {}
    # Tensors are decoded first, because a scalar may take its data type from one.
    arguments = sorted(zip(phase.parameters, words, strict=True), key=lambda argument: not argument[0].is_tensor)
    for parameter, word in arguments:
        source = parameter.source
        if isinstance(source, Attribute):
            attributes[source.name] = _read_attribute(session, source, word)
        elif not word:
            check_argument(source.optional or source.dynamic, f"`{source.name}` is null", Status.ERR_PARAM_NULLPTR)
            tensors_by_name[source.name] = []
        elif parameter.is_tensor:
            tensors_by_name[source.name] = _bind_tensors(session, executor, parameter, word)
        elif parameter.c_type in _DTYPE_BY_ARRAY_TYPE:
            tensors_by_name[source.name] = [_convert_array(session, parameter, word)]
        else:
            tensors_by_name[source.name] = [_convert_scalars(session, source, word, tensors_by_name)]
    inputs = [tensors_by_name[source.name] for source in phase.definition.inputs]
    outputs = [tensors_by_name[source.name] for source in phase.definition.outputs]
    executor.add_launch(phase.planner, inputs, outputs, attributes)
    return executor


@declarations.acl_function(
    "ProjectFirstPhase(const char* name, void* size, void* executor, void* words)", header=declarations.NO_HEADER
)
def _run_first_phase(
    session: Session, name_address: int, size_address: int, executor_address: int, words_address: int
) -> None:
    session.call_name = read_c_string(name_address)
    phase = _first_phases[session.call_name]
    with operators.translate_operator_errors(session, prints_error=True, misuse_identifier="non-contiguous-tensor"):
        check_argument(
            size_address and executor_address, "`workspaceSize` or `executor` is null", Status.ERR_PARAM_NULLPTR
        )
        words = (ctypes.c_int64 * len(phase.parameters)).from_address(words_address)[:]
        executor = _create_executor(session, phase, words)
    write_output(session, size_address, executor.plan.workspace_size, "workspaceSize")
    write_output(session, executor_address, session.create_handle(executor), "executor")


@declarations.acl_function(
    f"ProjectSecondPhase(const char* name, {_SECOND_PHASE_PARAMETERS})", header=declarations.NO_HEADER
)
def _run_second_phase(session: Session, name_address: int, *arguments: int) -> None:
    session.call_name = read_c_string(name_address)
    operators.run_second_phase(session, session.call_name.removeprefix("aclnn"), *arguments)
