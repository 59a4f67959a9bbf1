"""`ascendsim.load_operator`: an operator project as a function of arrays."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ascendsim.chips import Chip
from ascendsim.findings import Finding, FindingKind, KernelError, Severity
from ascendsim.projects import arguments, arrays, layout
from ascendsim.projects.arguments import TensorArgument
from ascendsim.projects.arrays import BoundTensor
from ascendsim.projects.definitions import OperatorDefinition, TensorParameter, TensorType, TypeCombination
from ascendsim.projects.host_code.contexts import OperatorCall
from ascendsim.projects.host_code.host_library import Tiling
from ascendsim.projects.kernel_code.kernel_options import KernelOptions, read_kernel_options
from ascendsim.projects.launch_plan import LaunchPlanner
from ascendsim.projects.output_inference import OutputInference
from ascendsim.projects.plan_execution import execute_plan_on_arrays
from ascendsim.runtime import device, memory
from ascendsim.runtime.kernel import LaunchResult
from ascendsim.support.auto_sync import AutoSyncSetting
from ascendsim.support.errors import InputError

type PathLike = str | os.PathLike[str]

# An InferShape function that sets nothing infers a scalar. Its author may not know, since aclnn does not call it.
_INFERRED_SCALAR_NOTE = " (inferred to be a scalar)"


@dataclass(frozen=True)
class OperatorRun:
    """The results of `Operator.run`."""

    outputs: tuple[Any, ...]  # in the definition's order; a list for a dynamic output
    launch: LaunchResult  # it has 0 blocks if all outputs are empty
    tiling: Tiling
    source: Path | None  # of the kernel
    auto_sync: AutoSyncSetting = field(default_factory=AutoSyncSetting)


def _format_tensor_name(parameter: TensorParameter, index: int) -> str:
    return f"`{parameter.name}[{index}]`" if parameter.dynamic else f"`{parameter.name}`"


def _bind_tensors(
    parameter: TensorParameter, tensor_type: TensorType, tensors: list[TensorArgument]
) -> list[BoundTensor]:
    return [
        arrays.bind_array(
            tensor.convert_to(tensor_type.dtype),
            tensor.logical_shape,
            parameter,
            tensor_type._replace(format=tensor.format or tensor_type.format),
            _format_tensor_name(parameter, index),
        )
        for index, tensor in enumerate(tensors)
    ]


def _trim_array(array: Any, shape: tuple[int, ...], output: TensorParameter) -> Any:
    """Return the first elements of `array` with the `shape` that the kernel computed."""
    if math.prod(shape) > math.prod(array.shape):
        raise InputError(
            f"the kernel computed the shape {shape} for `{output.name}`, "
            f"which has more elements than the array's shape {tuple(array.shape)}"
        )
    return array.reshape(-1)[: math.prod(shape)].reshape(shape)


def _make_unwritten_output_finding(region: memory.Region, uninitialized_bytes: int, kernel_name: str) -> Finding:
    return Finding(
        FindingKind.UNINITIALIZED,
        Severity.WARNING,
        f"the kernel leaves {uninitialized_bytes} of the {region.allocation.size} B of {region.name} uninitialized",
        "check the element counts of the last core and the last tile; if the caller initializes the output, give out=.",
        kernel=kernel_name,
        identifier="output-not-written",
        fields={
            "buffer": region.name,
            "uninitialized_bytes": uninitialized_bytes,
            "buffer_bytes": region.allocation.size,
        },
    )


class _BoundCall:
    """The arguments of one Python call, mapped into device memory."""

    def __init__(
        self, definition: OperatorDefinition, positional: Sequence[Any], keywords: dict[str, Any], out: Any
    ) -> None:
        self._definition = definition
        inputs, self._attributes = arguments.parse_inputs_and_attributes(definition, positional, keywords)
        outputs = arguments.parse_outputs(definition, out, inputs)
        self._candidates = arguments.find_best_combinations(definition, inputs, outputs)
        self.combination = self._candidates[0]
        self._inputs = list(map(_bind_tensors, definition.inputs, self.combination.inputs, inputs, strict=False))
        self._outputs: list[list[BoundTensor]] = []
        self._output_values = [[tensor.value for tensor in tensors] for tensors in outputs]
        self._omitted_indexes: list[int] = []
        for index, output in enumerate(definition.outputs):
            if (input_index := definition.find_in_place_input(output)) is not None:
                self._outputs.append(self._inputs[input_index])
                continue
            self._outputs.append(_bind_tensors(output, self.combination.outputs[index], outputs[index]))
            if not outputs[index]:
                self._omitted_indexes.append(index)

    def describe_call(self) -> OperatorCall:
        """Return the call as host code and the kernel see it."""
        inputs = [[tensor.descriptor for tensor in tensors] for tensors in self._inputs]
        outputs = [[tensor.descriptor for tensor in tensors] for tensors in self._outputs]
        return OperatorCall(inputs, outputs, self._attributes)

    def list_regions(self) -> list[memory.Region]:
        """Return the distinct memory regions of all tensors."""
        return list(dict.fromkeys(tensor.region for tensors in (*self._inputs, *self._outputs) for tensor in tensors))

    def _matches_bound_inputs(self, candidate: TypeCombination) -> bool:
        return all(
            (actual.dtype, actual.format) == (expected.dtype, expected.format)
            for actual, expected, tensors in zip(candidate.inputs, self.combination.inputs, self._inputs, strict=True)
            if tensors
        )

    def allocate_omitted_outputs(self, planner: LaunchPlanner, chip: Chip) -> None:
        """Infer and allocate the outputs that are not in `out=`. This may change the output types of `combination`."""
        if not self._omitted_indexes:
            return
        candidates = list(filter(self._matches_bound_inputs, self._candidates))
        inference = OutputInference(planner, chip, self._omitted_indexes)
        self.combination, descriptors = inference.infer_outputs(self.describe_call(), candidates)
        for index in self._omitted_indexes:
            output = self._definition.outputs[index]
            for list_index, descriptor in enumerate(descriptors[index]):
                name = _format_tensor_name(output, list_index) + ("" if descriptor.shape else _INFERRED_SCALAR_NOTE)
                array, bound = arrays.allocate_output(descriptor.shape, output, self.combination.outputs[index], name)
                self._output_values[index].append(array)
                self._outputs[index].append(bound)

    def copy_outputs_back(self) -> None:
        """Update the output arrays that the kernel accessed through a copy."""
        for tensors in self._outputs:
            for tensor in tensors:
                if tensor.copy_back:
                    tensor.copy_back()

    def find_unwritten_outputs(self, kernel_name: str) -> Iterator[Finding]:
        """Yield a warning for each allocated output of a fixed shape that the kernel did not write completely."""
        for index in self._omitted_indexes:
            if self._definition.outputs[index].shape_from_kernel:
                continue
            for tensor in self._outputs[index]:
                if uninitialized_bytes := arrays.count_uninitialized_bytes(tensor.region):
                    yield _make_unwritten_output_finding(tensor.region, uninitialized_bytes, kernel_name)

    def collect_outputs(self, computed_shapes: Sequence[tuple[int, ...]]) -> tuple[Any, ...]:
        """Return the value of each output. Those with OutputShapeDependOnCompute get the `computed_shapes`."""
        remaining_shapes = iter(computed_shapes)
        results = []
        for output, values in zip(self._definition.outputs, self._output_values, strict=True):
            if output.shape_from_kernel and (shape := next(remaining_shapes, None)) is not None:
                values = [_trim_array(array, shape, output) for array in values]
            results.append(values if output.dynamic else next(iter(values), None))
        return tuple(results)


class Operator:
    """A loaded operator. A call takes inputs by position or by name, attributes by keyword, and optionally `out=`."""

    def __init__(self, planner: LaunchPlanner) -> None:
        self.planner = planner
        self.project = planner.project
        self._kernel_options: dict[str, KernelOptions] = {}  # by series name

    def __reduce__(self) -> tuple[Any, ...]:
        project = self.project
        options = (project.extra_include_dirs, dict(project.defines), project.third_party)
        return load_operator, (project.directory, self.planner.name, *options)

    def __repr__(self) -> str:
        return f"<operator {self.planner.name} from {self.project.directory}>"

    @property
    def definition(self) -> OperatorDefinition:
        """The definition for the current device's chip."""
        return self.planner.get_definition(device.get_current_device().chip)

    def get_auto_sync(self) -> AutoSyncSetting:
        """Return the auto-sync setting of this operator's kernel on the current device, and its source."""
        settings = device.get_current_device()
        series_name = settings.chip.series.name
        if series_name not in self._kernel_options:
            self._kernel_options[series_name] = read_kernel_options(self.project, self.planner.name, series_name)
        return self._kernel_options[series_name].get_auto_sync().apply_device(settings.auto_sync)

    def __call__(self, /, *inputs: Any, out: Any = None, **keywords: Any) -> Any:
        """Run the operator, and return its output, or a tuple if it has several."""
        outputs = self.run(*inputs, out=out, **keywords).outputs
        return outputs[0] if len(outputs) == 1 else outputs

    def run(self, /, *inputs: Any, out: Any = None, **keywords: Any) -> OperatorRun:
        """Run the operator, and return its outputs with the tiling and the launch, which has warnings and a profile."""
        settings = device.get_current_device()
        bound_call = _BoundCall(self.definition, inputs, keywords, out)
        bound_call.allocate_omitted_outputs(self.planner, settings.chip)
        call = bound_call.describe_call()
        plan = self.planner.plan_launch(call, settings.chip, bound_call.combination)
        result, computed_shapes = execute_plan_on_arrays(plan, call, bound_call.list_regions(), settings)
        result.footprints.clear()  # they would keep the arrays alive
        bound_call.copy_outputs_back()
        if result.failed:
            raise KernelError(result.findings)
        if settings.check:
            result.findings += bound_call.find_unwritten_outputs(result.kernel)
        source = plan.variant.source if plan.variant else None
        return OperatorRun(
            bound_call.collect_outputs(computed_shapes), result, plan.tiling, source, self.get_auto_sync()
        )


def load_operator(
    folder: PathLike,
    name: str | None = None,
    include_dirs: Sequence[PathLike] = (),
    defines: Mapping[str, object] | None = None,
    third_party: PathLike | None = None,
) -> Operator:
    """Build the host code of the project in `folder`, or take it from the cache, and return its operator.

    `name` selects the operator if the project defines several. `include_dirs` are searched first, and `defines` apply
    to host code and kernels. `third_party` is a directory with checkouts of opbase, ops-tensor or catlass; it defaults
    to ASCENDSIM_THIRD_PARTY.
    """
    paths = [include_dirs] if isinstance(include_dirs, str | os.PathLike) else include_dirs
    for path in paths:
        if not os.path.isdir(path):
            raise InputError(f"{path}: no such include directory")
    directories = tuple(Path(path).resolve() for path in paths)
    project = layout.find_project(folder, directories, tuple((defines or {}).items()), third_party)
    planner = LaunchPlanner(project, name)
    planner.get_definition(device.get_current_device().chip)  # raises if the operator is not defined for this chip
    return Operator(planner)
