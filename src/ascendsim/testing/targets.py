"""What a case runs on: the operator's kernel, or a hand-written aclnn function that launches it."""

import itertools
from typing import Any, NamedTuple, Protocol

import numpy as np

from ascendsim.findings import Finding
from ascendsim.op_api import discovery
from ascendsim.projects.definitions import OperatorDefinition, TensorParameter
from ascendsim.projects.layout import Project
from ascendsim.projects.operators import Operator
from ascendsim.runtime import device
from ascendsim.support.errors import InputError, OutputRequiredError
from ascendsim.testing import argument_binding
from ascendsim.testing.cases import Case, Output, Shape, iterate_tensors, map_tensors
from ascendsim.testing.comparison import Array, is_float
from ascendsim.testing.references import ExpectedOutputs
lazy from ascendsim.op_api import python_caller


class KernelNotReachedError(InputError):
    """The case does not launch the project's kernel."""


class TargetResult(NamedTuple):
    outputs: tuple[Any, ...]
    findings: list[Finding]


class TestTarget(Protocol):
    """Something that computes the outputs of a case."""

    def get_definition(self, case: Case) -> OperatorDefinition:
        """Return a definition that lists the outputs of `case`."""

    def run(self, expected: ExpectedOutputs) -> TargetResult:
        """Run `expected.case`. The expected values supply the output shapes that are otherwise unknown."""


def _allocate_poisoned(shape: Shape, dtype: Any) -> Array:
    """Return an array with all bits set, so that an element that is never written is NaN or -1."""
    array = np.empty(shape, dtype)
    array.reshape(-1).view(np.uint8)[:] = 0xFF
    return array


class KernelTarget:
    """Runs a case on the operator's tiling function and kernel."""

    def __init__(self, operator: Operator) -> None:
        self._operator = operator
        self._definition = operator.definition

    def get_definition(self, case: Case) -> OperatorDefinition:
        return self._definition

    def _allocate_tensor(
        self, case: Case, index: int, declared: Output | None, expected: Any, include_undeclared: bool
    ) -> Array | None:
        """Return one tensor of output `index`, or None if the operator must infer it."""
        if declared is None and not include_undeclared:
            return None
        shape = declared.shape if declared and declared.shape is not None else getattr(expected, "shape", None)
        if expected is not None and not self._definition.outputs[index].shape_from_kernel and case.uses_assets:
            shape = expected.shape  # the output shapes in CSV files are often out of date
        if shape is None:
            return None
        dtype = declared.dtype if declared else None
        return _allocate_poisoned(
            shape or (), dtype or argument_binding.select_output_dtype(self._definition, case, index, expected)
        )

    def _allocate_outputs(self, expected: ExpectedOutputs, include_undeclared: bool) -> tuple[Any, ...]:
        """Return the operator's `out`: the outputs that the case declares, and all others if `include_undeclared`."""
        case = expected.case
        outputs: list[Any] = []
        for index, output in enumerate(self._definition.outputs):
            declared = case.out[index] if index < len(case.out) else None
            expected_value = expected.values[index]
            if self._definition.find_in_place_input(output) is not None:
                outputs.append(None)
            elif output.dynamic:
                pairs = itertools.zip_longest(iterate_tensors(declared), expected_value or [])
                tensors = [self._allocate_tensor(case, index, *pair, include_undeclared) for pair in pairs]
                outputs.append(tensors if tensors and all(tensor is not None for tensor in tensors) else None)
            else:
                outputs.append(self._allocate_tensor(case, index, declared, expected_value, include_undeclared))
        return tuple(outputs)

    def run(self, expected: ExpectedOutputs) -> TargetResult:
        """Run the case. If the operator cannot infer an output, retry with the shapes of the reference."""
        case = expected.case
        try:
            out = self._allocate_outputs(expected, include_undeclared=False)
            run = self._operator.run(*case.inputs, out=out, **case.attributes)
        except OutputRequiredError:
            if all(value is None for value in expected.values):
                raise
            out = self._allocate_outputs(expected, include_undeclared=True)
            run = self._operator.run(*case.inputs, out=out, **case.attributes)
        return TargetResult(run.outputs, run.launch.findings)


def _infer_result_dtype(expected: Array, case: Case) -> Any:
    """Return the type of an output whose reference `expected` was computed in a wider type.

    As in PyTorch, a floating-point result has the precision of the widest floating-point input.
    """
    if not is_float(expected.dtype):
        return expected.dtype
    float_dtypes = [tensor.dtype for tensor in iterate_tensors(case.inputs) if is_float(tensor.dtype)]
    real_dtypes = [np.empty(0, dtype).real.dtype for dtype in float_dtypes]
    widest = max(real_dtypes, key=lambda dtype: dtype.itemsize, default=np.dtype(np.float32))
    if expected.dtype.kind != "c":
        return widest
    return np.complex128 if widest == np.float64 else np.complex64


class AclnnFunctionTarget:
    """Runs a case on the project's hand-written aclnn function `name`.

    As in ATK, the parameters after the case's arguments are the outputs, and they get the reference's shapes.
    """

    def __init__(self, project: Project, name: str) -> None:
        self._project = project
        self._function = python_caller.HandWrittenFunction(project, name, device.get_current_device().chip)

    def _get_output_parameters(self, case: Case) -> list[discovery.FunctionParameter]:
        parameters = self._function.parameters
        return list(parameters[len(case.aclnn_arguments) :] or parameters[:1])

    def get_definition(self, case: Case) -> OperatorDefinition:
        outputs = tuple(
            TensorParameter(parameter.name, dynamic=parameter.type_name == "aclTensorList")
            for parameter in self._get_output_parameters(case)
        )
        return OperatorDefinition(self._function.name, (), outputs, (), ())

    def run(self, expected: ExpectedOutputs) -> TargetResult:
        """Call the function. Raise KernelNotReachedError if the call does not launch the project's kernel."""
        case = expected.case
        arguments = [argument.get_value(case) for argument in case.aclnn_arguments]
        if len(arguments) == len(self._function.parameters):  # an in-place function writes its first argument
            outputs = arguments[:1]
        elif any(value is None for value in expected.values):
            raise KernelNotReachedError(f"the output shapes come from the reference, and {expected.missing_reason}")
        else:
            outputs = map_tensors(
                expected.values, lambda array: _allocate_poisoned(array.shape, _infer_result_dtype(array, case))
            )
            arguments += outputs
        try:
            call = self._function(arguments)
        except python_caller.UnsupportedCallError as error:
            raise KernelNotReachedError(str(error)) from None
        if str(self._project.directory) not in call.origins:
            raise KernelNotReachedError(
                f"{self._function.name} does not launch the project's kernel for these arguments"
            )
        return TargetResult(tuple(map_tensors(outputs, call.read_array)), call.findings)
